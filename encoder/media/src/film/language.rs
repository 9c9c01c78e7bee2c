//! A track's language in the formats that hold only three letters for it, as ISO 639-2 has.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use anyhow::Result;

/// Each code of ISO 639-1, and then that of ISO 639-2/T for the same language.
const TWO_AND_THREE: &str = "aaaar ababk aeave afafr akaka amamh anarg arara asasm avava ayaym azaze babak bebel bgbul \
    bibis bmbam bnben bobod brbre bsbos cacat ceche chcha cocos crcre csces cuchu cvchv cycym dadan dedeu dvdiv dzdzo \
    eeewe elell eneng eoepo esspa etest eueus fafas ffful fifin fjfij fofao frfra fyfry gagle gdgla glglg gngrn guguj \
    gvglv hahau heheb hihin hohmo hrhrv hthat huhun hyhye hzher iaina idind ieile igibo iiiii ikipk ioido isisl itita \
    iuiku jajpn jvjav kakat kgkon kikik kjkua kkkaz klkal kmkhm knkan kokor krkau kskas kukur kvkom kwcor kykir lalat \
    lbltz lglug lilim lnlin lolao ltlit lulub lvlav mgmlg mhmah mimri mkmkd mlmal mnmon mrmar msmsa mtmlt mymya nanau \
    nbnob ndnde nenep ngndo nlnld nnnno nonor nrnbl nvnav nynya ococi ojoji omorm orori ososs papan pipli plpol pspus \
    ptpor quque rmroh rnrun roron rurus rwkin sasan scsrd sdsnd sesme sgsag sisin skslk slslv smsmo snsna sosom sqsqi \
    srsrp ssssw stsot susun svswe swswa tatam tetel tgtgk ththa titir tktuk tltgl tntsn toton trtur tstso tttat twtwi \
    tytah uguig ukukr ururd uzuzb veven vivie vovol wawln wowol xhxho yiyid yoyor zazha zhzho zuzul";
/// QuickTime's number for no language.
const UNSPECIFIED: [u8; 2] = [0x7F, 0xFF];

/// The language of a tag such as `deu`, `de` or `pt-BR`, and whether that is all that the tag says.
pub fn three_letters(tag: &str) -> Option<(String, bool)> {
    let first = tag.split(['-', '_', ',']).next()?.to_ascii_lowercase();
    let is_whole = first.len() == tag.len();
    let code = match first.len() {
        2 => TWO_AND_THREE.split_whitespace().find_map(|pair| pair.strip_prefix(&first))?.into(),
        3 if first.bytes().all(|letter| letter.is_ascii_lowercase()) => first,
        _ => return None,
    };
    Some((code, is_whole))
}

/// QuickTime holds any such code, but ffmpeg writes only those that it has a Macintosh number for. This adds the others.
/// `codes` are those of the tracks whose identifiers count from 1.
pub fn complete_in_quicktime(path: &Path, codes: &[Option<String>]) -> Result<()> {
    let mut file = File::options().read(true).write(true).open(path)?;
    let whole = 0..file.metadata()?.len();
    for track in boxes(&mut file, whole, &[b"moov", b"trak"])? {
        let (Some(header), Some(media)) =
            (boxes(&mut file, track.clone(), &[b"tkhd"])?.pop(), boxes(&mut file, track, &[b"mdia", b"mdhd"])?.pop())
        else {
            continue;
        };
        // Version 1 of each box has longer times before these fields.
        let [header_version, media_version] = [&header, &media].map(|content| read(&mut file, content.start));
        let id = u32::from_be_bytes(read(&mut file, header.start + if header_version? == [0] { 12 } else { 20 })?);
        let place = media.start + if media_version? == [0] { 20 } else { 32 };
        if let Some(Some(code)) = codes.get((id as usize).wrapping_sub(1))
            && read(&mut file, place)? == UNSPECIFIED
        {
            let packed = code.bytes().fold(0, |packed, letter| packed << 5 | u16::from(letter - 0x60));
            file.seek(SeekFrom::Start(place))?;
            file.write_all(&packed.to_be_bytes())?;
        }
    }
    Ok(())
}

/// Where the content lies of each box that is reached by `kinds` from `within`.
fn boxes(file: &mut File, mut within: Range<u64>, kinds: &[&[u8; 4]]) -> Result<Vec<Range<u64>>> {
    let Some((&kind, inner)) = kinds.split_first() else { return Ok(vec![within]) };
    let mut found = Vec::new();
    while within.start + 8 <= within.end {
        let (head, size) = match u32::from_be_bytes(read(file, within.start)?) {
            1 => (16, u64::from_be_bytes(read(file, within.start + 8)?)),
            size => (8, size.into()),
        };
        let end = within.start.saturating_add(size.max(head)).min(within.end);
        if read(file, within.start + 4)? == *kind {
            found.extend(boxes(file, within.start + head..end, inner)?);
        }
        within.start = end;
    }
    Ok(found)
}

fn read<const N: usize>(file: &mut File, place: u64) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    file.seek(SeekFrom::Start(place))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}
