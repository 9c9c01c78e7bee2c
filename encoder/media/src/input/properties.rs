//! Properties of the input parsers: good input is read exactly, and no input makes them panic.

use std::io::{Cursor, Write};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::source::Source;
use super::*;
use crate::seeded;
use crate::y4m::FRAME_LINE;

fn read_all(bytes: Vec<u8>, options: &InputOptions) -> Result<Vec<Frame>> {
    let open = || {
        let opened = Stream::of_source(Path::new("-"), Source::pipe(Cursor::new(bytes.clone()))?, options)?;
        Input::new(String::new(), opened, options, None)
    };
    let frames: Result<Vec<_>> = open()?.collect();
    let read_ahead: Result<Vec<_>> = open()?.read_ahead()?.iter().flatten().collect();
    let [ahead, plain] = [&read_ahead, &frames].map(|read| read.as_ref().map_err(|error| format!("{error:#}")));
    assert_eq!(ahead, plain);
    frames
}

#[test]
fn large_frames_of_a_file_come_in_order_from_several_threads_up_to_where_it_is_cut() {
    let frames = (0..7).map(|number| Vec::from_iter((0..1026 * 1100 * 3 / 2).map(|at: u32| (at % 251 + number) as u8)));
    let mut file = tempfile::NamedTempFile::with_suffix(".y4m").unwrap();
    file.write_all(b"YUV4MPEG2 W1026 H1100 F25:1\n").unwrap();
    frames.clone().for_each(|samples| file.write_all(&[&b"FRAME\n"[..], &samples].concat()).unwrap());
    file.write_all(b"FRAME\nshort").unwrap();
    let input = Input::open(file.path(), &InputOptions::default(), None).unwrap();
    let mut read: Vec<_> = input.read_ahead().unwrap().iter().flatten().collect();
    let error = format!("{:#}", read.pop().unwrap().unwrap_err());
    assert!(error.contains("frame 7") && error.contains("ends after 5 of the frame's 1692900 bytes"), "{error}");
    assert!(
        read.into_iter().map(Result::unwrap).eq(frames.map(|samples| Frame::from_i420(1026, 1100, samples).unwrap()))
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn y4m_tags_may_come_in_any_order(
        tags in Just(vec!["W10", "H8", "F0:0", "Ip", "A0:0", "XODD=1", "Zebra"]).prop_shuffle(),
        parameters in "( [A-Za-z0-9=]{0,9}){0,3}",
        samples in vec(any::<u8>(), 120),
    ) {
        let bytes = [format!("YUV4MPEG2 {}\nFRAME{parameters}\n", tags.join(" ")).as_bytes(), &samples].concat();
        let frames = read_all(bytes, &InputOptions::default()).unwrap();
        prop_assert_eq!(frames, [Frame::from_i420(10, 8, samples).unwrap()]);
    }

    #[test]
    fn every_layout_and_depth_keeps_mid_grey(
        width in 8_u32..20,
        height in 8_u32..20,
        layout in select(Layout::NAMES).prop_map(|(layout, _)| layout),
        depth in 8_u32..=16,
        pad: bool,
    ) {
        let depth = if layout == Layout::P010 { 10 } else { depth };
        let format = Format { size: Size { width, height }, layout, depth };
        let grey: u16 = if layout == Layout::P010 { 1 << 15 } else { 1 << (depth - 1) };
        let options = InputOptions {
            input_res: Some(format.size),
            input_depth: Some(depth),
            input_csp: Some(layout),
            odd_size: Some(if pad { OddSize::Pad } else { OddSize::Crop }),
            ..InputOptions::default()
        };
        let frames = read_all(grey.to_le_bytes()[..format.sample_bytes()].repeat(format.frame_samples()), &options).unwrap();
        let [width, height] = [width, height].map(|side| (side + u32::from(pad)) & !1);
        let count = (width * height * 3 / 2) as usize;
        let expected = match depth {
            8 => Frame::from_i420(width, height, vec![128; count]),
            _ => Frame::from_i420_10(width, height, vec![512; count]),
        };
        prop_assert_eq!(frames, [expected.unwrap()]);
    }

    #[test]
    fn a_header_without_whole_frames_is_an_error(
        header in "( [WHFACIX](-?[0-9]{1,11}(:[0-9]{1,11})?|420p?[0-9]{0,3}|mono|\\PC{0,4})){0,7}",
        body in "(FRAME)?[ \n]?\\PC{0,9}",
    ) {
        let bytes = format!("YUV4MPEG2{header}\n{body}").into_bytes();
        prop_assert!(read_all(bytes, &InputOptions::default()).is_err());
    }

    #[test]
    fn a_spelled_size_is_found_in_any_name(before in "[^x×X]{0,12}", after in "[^x×X]{0,12}") {
        let hints = name::NameHints::parse(&format!("{before}_640x360_{after}"));
        prop_assert_eq!(hints.size, Some(Size { width: 640, height: 360 }));
    }

    #[test]
    fn damaged_y4m_gives_no_more_samples_than_it_holds(
        edits in vec((any::<Index>(), prop_oneof![any::<u8>(), select(b"0189 :\n-p".as_slice())], any::<bool>()), 0..5),
        cut in proptest::option::of(any::<Index>()),
    ) {
        let frame = [FRAME_LINE, &[1; 120]].concat();
        let mut bytes = [b"YUV4MPEG2 W10 H8 F25:1 A1:1 C420p8 XLENGTH=2\n".as_slice(), &frame, &frame].concat();
        for (at, byte, inserts) in &edits {
            // The header and the first FRAME line.
            let at = at.index(52);
            bytes.splice(at..at + usize::from(!inserts), [*byte]);
        }
        bytes.truncate(cut.map_or(usize::MAX, |at| at.index(bytes.len())));
        let length = bytes.len();
        match read_all(bytes, &InputOptions::default()) {
            Ok(frames) => {
                let samples: u32 = frames.iter().map(|frame| frame.width() * frame.height()).sum();
                prop_assert!((1..length).contains(&(samples as usize)) && (cut.is_none() || !edits.is_empty()));
            }
            Err(error) => prop_assert!(cut.is_some() || !edits.is_empty(), "{error:#}"),
        }
    }

    #[test]
    fn any_name_gives_hints_within_the_limits(
        name in "(\\PC|[0-9]{1,11}|[x×._p-]|yuvj?|gray|rgb|420|le|be|fps|bit|cif|İ){0,24}",
    ) {
        let hints = name::NameHints::parse(&name);
        prop_assert!(hints.size.is_none_or(|size| Size::new(size.width, size.height).is_ok()));
        prop_assert!(hints.frame_rate.is_none_or(|rate| rate.value().is_normal()));
        prop_assert!(hints.depth.is_none_or(|depth| (8..=16).contains(&depth)));
    }

    #[test]
    fn any_bytes_after_a_containers_magic_get_a_verdict(
        magic in select(vec![
            b"\0\0\0\x08ftyp".as_slice(), b"\0\0\0\x01mdat", b"RIFF\0\0\0\0AVI LIST", b"FLV\x01", b"OggS\0", b"DKIF\0",
            b"FLV\x01\0\x08filesize\0", b"\x06\x0e\x2b\x34", b"\x30\x26\xb2\x75", b"GIF89a", b"\x89PNG",
        ]),
        rest in vec(prop_oneof![any::<u8>(), select(b"\0\0\0\x01\x09\x88\xff!,".as_slice())], 0..99),
    ) {
        let mut container = container::Container::new(Cursor::new([magic, &rest].concat())).unwrap();
        prop_assert!(container.is_cut().is_ok() && !container.ends_blank().unwrap());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..seeded() })]

    #[test]
    fn any_raw_file_is_read_to_its_last_byte_or_refused(
        pattern in vec(any::<u8>(), 1..300),
        (width, height) in prop_oneof![(8_u32..24, 8_u32..24), Just((128, 96))],
        (frames, stray_bytes) in (1_u32..5, select([0, 0, 1].as_slice())),
        is_stated: bool,
    ) {
        let length = (frames * width * height * 3 / 2 + stray_bytes) as usize;
        let mut file = tempfile::Builder::new().suffix(".yuv").tempfile().unwrap();
        file.write_all(&pattern.repeat(length.div_ceil(pattern.len()))[..length]).unwrap();
        let input_res = is_stated.then_some(Size { width, height });
        let options = InputOptions { input_res, odd_size: Some(OddSize::Pad), ..InputOptions::default() };
        let read = Input::open(file.path(), &options, None).and_then(|input| {
            let stride = input.stream.stride() as usize;
            Ok(input.collect::<Result<Vec<_>>>()?.len() * stride)
        });
        prop_assert!(read.is_err() || read.unwrap() == length);
    }
}
