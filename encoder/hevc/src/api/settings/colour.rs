//! What the samples mean: colour description and HDR metadata. None of it changes a sample.

/// The video signal type and chroma location of H.265 E.3.1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Colour {
    pub primaries: u8,
    pub transfer: u8,
    pub matrix: u8,
    pub full_range: bool,
    pub chroma_location: Option<u8>,
}

impl Colour {
    /// The code point that says nothing, in all three tables.
    const UNSPECIFIED: u8 = 2;
    const BT709: u8 = 1;

    /// What RGB is converted to. If no matrix is named, all that is unspecified becomes BT.709.
    pub fn for_rgb(self) -> Self {
        let named =
            |code| if code == Self::UNSPECIFIED && self.matrix == Self::UNSPECIFIED { Self::BT709 } else { code };
        Self { primaries: named(self.primaries), transfer: named(self.transfer), matrix: named(self.matrix), ..self }
    }

    pub fn is_described(&self) -> bool {
        [self.primaries, self.transfer, self.matrix] != [Self::UNSPECIFIED; 3]
    }
}

impl Default for Colour {
    fn default() -> Self {
        let unspecified = Self::UNSPECIFIED;
        Self {
            primaries: unspecified,
            transfer: unspecified,
            matrix: unspecified,
            full_range: false,
            chroma_location: None,
        }
    }
}

/// The display that HDR video was mastered on (SMPTE ST 2086).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MasteringDisplay {
    /// Green, blue, red and the white point.
    pub(crate) chromaticities: [(u16, u16); 4],
    pub(crate) max_luminance: u32,
    pub(crate) min_luminance: u32,
}

impl MasteringDisplay {
    /// Chromaticities are CIE 1931 (x, y) in units of 0.00002, and luminances are in units of 0.0001 cd/m².
    pub fn new(
        green: (u16, u16),
        blue: (u16, u16),
        red: (u16, u16),
        white_point: (u16, u16),
        max_luminance: u32,
        min_luminance: u32,
    ) -> Self {
        Self { chromaticities: [green, blue, red, white_point], max_luminance, min_luminance }
    }
}

/// MaxCLL and MaxFALL, in cd/m².
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ContentLight {
    pub brightest_sample: u16,
    pub brightest_frame: u16,
}
