//! Gives coded pictures their frame numbers, from their picture order counts (H.265 8.3.1).

use anyhow::{Context, Result};

use super::bits::Bits;
use super::{Description, Nal};

/// Numbers the pictures of a stream whose order counts step by one, given in coding order.
pub struct PictureOrder {
    order_bits: u32,
    /// The bits of a slice header that the PPS adds before the order count.
    bits_before_type: u32,
    bits_after_type: u32,
    /// The order count of prevTid0Pic.
    anchor: i64,
    /// The frame number of the last IDR picture.
    origin: i64,
    pictures: i64,
}

impl PictureOrder {
    pub fn new(description: &Description) -> Result<Self> {
        // The picture parameter sets of this encoder agree in these fields.
        let pps = &mut Bits::new(description.sets_of(Nal::PPS).next().context("it has no picture parameter set")?);
        pps.skip_golomb(2)?; // the ids
        pps.skip(1)?; // dependent_slice_segments_enabled_flag
        let (bits_after_type, bits_before_type) = (pps.bits(1)?, pps.bits(3)?);
        let order_bits = description.sps.order_bits;
        Ok(Self { order_bits, bits_before_type, bits_after_type, anchor: 0, origin: 0, pictures: 0 })
    }

    /// The frame number of the picture that `slice` opens.
    pub fn frame_number(&mut self, slice: Nal) -> Result<u64> {
        let mut order = 0;
        if slice.is_idr() {
            self.origin = self.pictures;
        } else {
            let period = 1 << self.order_bits;
            let step = (i64::from(self.order_lsb(slice)?) - self.anchor).rem_euclid(period);
            order = self.anchor + if step > period / 2 { step - period } else { step };
        }
        // Leading pictures, and those that nothing refers to, are no anchor.
        if slice.temporal_id() == 0 && matches!(slice.kind(), 1 | 3 | 5 | 16..) {
            self.anchor = order;
        }
        self.pictures += 1;
        u64::try_from(self.origin + order).ok().context("a picture comes before the first frame")
    }

    /// slice_pic_order_cnt_lsb of a picture's first slice (7.3.6.1).
    fn order_lsb(&self, slice: Nal) -> Result<u32> {
        let bits = &mut Bits::new(slice);
        bits.skip(1 + u32::from(slice.is_keyframe()))?;
        bits.skip_golomb(1)?; // slice_pic_parameter_set_id
        bits.skip(self.bits_before_type)?;
        bits.skip_golomb(1)?; // slice_type
        bits.skip(self.bits_after_type)?;
        bits.bits(self.order_bits)
    }
}
