//! Properties of the stream parsers: framing loses nothing, and damage never makes them panic.

use std::io::BufReader;

use hevc_me::{Encoder, Settings};
use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::video::Size;

/// The parameter sets that the encoder writes.
pub fn headers(width: u32, height: u32, rate: u32) -> Vec<u8> {
    let search = hevc_me::SearchSettings::default().with_backend(hevc_me::Backend::Cpu);
    let settings = Settings::builder(width, height).frame_rate(rate, 1).threads(1).search(search).build().unwrap();
    Encoder::new(settings).unwrap().headers().to_vec()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn pieces_are_the_stream_and_hold_its_nal_units(stream in vec(0_u8..4, 0..200), capacity in 1_usize..9) {
        let mut reader = NalReader::new(BufReader::with_capacity(capacity, stream.as_slice()));
        let pieces: Vec<_> = std::iter::from_fn(|| reader.next_piece().unwrap()).collect();
        prop_assert_eq!(&pieces.concat(), &stream);
        prop_assert!(pieces.iter().flat_map(|piece| nal_units(piece)).eq(nal_units(&stream)));
    }

    #[test]
    fn headers_are_read_back_and_damage_is_survived(
        (width, height, rate) in (4_u32..99, 4_u32..99, 1_u32..999),
        (place, noise) in (any::<prop::sample::Index>(), any::<u8>()),
        slice in vec(any::<u8>(), 2..9),
    ) {
        let mut headers = headers(2 * width, 2 * height, rate);
        let sps = Description::parse(&headers).unwrap().sps;
        prop_assert_eq!((sps.size, sps.frame_rate.numerator), (Size { width: 2 * width, height: 2 * height }, rate));
        *place.get_mut(&mut headers) ^= noise;
        if let Ok(mut order) = Description::parse(&headers).and_then(|description| PictureOrder::new(&description)) {
            prop_assert!(order.frame_number(Nal(&slice)).ok().is_none_or(|frame| frame <= 1 << 15));
        }
    }
}
