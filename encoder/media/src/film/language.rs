//! A track's language in the formats that hold only three letters for it, as ISO 639-2 has.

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
