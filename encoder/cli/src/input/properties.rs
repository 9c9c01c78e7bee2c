//! Properties of the input parsers: good input is read exactly, and no input makes them panic.

use std::io::Cursor;

use proptest::prelude::*;

use super::*;
use crate::seeded;

fn read_all(bytes: Vec<u8>, flags: &InputFlags) -> Result<Vec<Frame>> {
    log::set_level(log::Level::None);
    let open = || {
        let opened = Stream::open(Path::new("-"), Source::pipe(Cursor::new(bytes.clone()))?, flags)?;
        Input::new(String::new(), opened, flags, None)
    };
    let frames: Result<Vec<_>> = open()?.collect();
    let read_ahead: Result<Vec<_>> = open()?.read_ahead()?.iter().flatten().collect();
    let [ahead, plain] = [&read_ahead, &frames].map(|read| read.as_ref().map_err(|error| format!("{error:#}")));
    assert_eq!(ahead, plain);
    frames
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn y4m_tags_may_come_in_any_order(
        tags in Just(vec!["W10", "H8", "F0:0", "Ip", "A0:0", "XODD=1", "Zebra"]).prop_shuffle(),
        parameters in "( [A-Za-z0-9=]{0,9}){0,3}",
        samples in proptest::collection::vec(any::<u8>(), 120),
    ) {
        let bytes = [format!("YUV4MPEG2 {}\nFRAME{parameters}\n", tags.join(" ")).as_bytes(), &samples].concat();
        let frames = read_all(bytes, &InputFlags::default()).unwrap();
        prop_assert_eq!(frames, [Frame::from_i420(10, 8, samples).unwrap()]);
    }

    #[test]
    fn every_layout_and_depth_keeps_mid_grey(
        width in 8_u32..20,
        height in 8_u32..20,
        layout in proptest::sample::select(<Layout as clap::ValueEnum>::value_variants()),
        depth in 8_u32..=16,
        pad: bool,
    ) {
        let depth = if layout == Layout::P010 { 10 } else { depth };
        let format = Format { size: Size { width, height }, layout, depth };
        let grey: u16 = if layout == Layout::P010 { 1 << 15 } else { 1 << (depth - 1) };
        let flags = InputFlags {
            input_res: Some(format.size),
            input_depth: Some(depth),
            input_csp: Some(layout),
            odd_size: Some(if pad { OddSize::Pad } else { OddSize::Crop }),
            ..InputFlags::default()
        };
        let frames = read_all(grey.to_le_bytes()[..format.sample_bytes()].repeat(format.frame_samples()), &flags).unwrap();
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
        prop_assert!(read_all(bytes, &InputFlags::default()).is_err());
    }

    #[test]
    fn a_spelled_size_is_found_in_any_name(before in "[^x×X]{0,12}", after in "[^x×X]{0,12}") {
        let hints = name::NameHints::parse(&format!("{before}_640x360_{after}"));
        prop_assert_eq!(hints.size, Some(Size { width: 640, height: 360 }));
    }
}
