//! Video usability information (H.265 E.2.1): sample shape, colour and frame rate.

use super::bits::BitWriter;
use crate::api::settings::{Colour, Ratio, Settings};

const SQUARE_SAMPLES: u32 = 1;
const EXTENDED_SAR: u32 = 255;
const UNSPECIFIED_VIDEO_FORMAT: u32 = 5;

/// vui_parameters
pub(crate) fn write_vui(writer: &mut BitWriter, settings: &Settings) {
    write_aspect_ratio(writer, settings.sample_aspect_ratio);
    writer.flag(false); // overscan_info_present_flag
    write_colour(writer, settings.colour);
    writer.flag(false); // neutral_chroma_indication_flag
    writer.flag(false); // field_seq_flag
    writer.flag(false); // frame_field_info_present_flag
    writer.flag(false); // default_display_window_flag
    writer.flag(true); // vui_timing_info_present_flag
    writer.bits(settings.frame_rate.denominator, 32); // vui_num_units_in_tick
    writer.bits(settings.frame_rate.numerator, 32); // vui_time_scale
    writer.flag(false); // vui_poc_proportional_to_timing_flag
    writer.flag(false); // vui_hrd_parameters_present_flag
    writer.flag(false); // bitstream_restriction_flag
}

fn write_aspect_ratio(writer: &mut BitWriter, ratio: Option<Ratio>) {
    writer.flag(ratio.is_some());
    match ratio {
        None => {}
        Some(Ratio { numerator: 1, denominator: 1 }) => writer.bits(SQUARE_SAMPLES, 8),
        Some(Ratio { numerator, denominator }) => {
            writer.bits(EXTENDED_SAR, 8);
            writer.bits(numerator, 16);
            writer.bits(denominator, 16);
        }
    }
}

fn write_colour(writer: &mut BitWriter, colour: Colour) {
    writer.flag(true); // video_signal_type_present_flag
    writer.bits(UNSPECIFIED_VIDEO_FORMAT, 3);
    writer.flag(colour.full_range);
    writer.flag(colour.is_described());
    if colour.is_described() {
        for code in [colour.primaries, colour.transfer, colour.matrix] {
            writer.bits(code.into(), 8);
        }
    }
    writer.flag(colour.chroma_location.is_some());
    if let Some(location) = colour.chroma_location {
        writer.ue(location.into()); // top field
        writer.ue(location.into()); // bottom field
    }
}
