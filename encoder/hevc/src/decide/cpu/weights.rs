//! Written by `fit-weights`: see "Choosing trials" in docs/compression.md.

use super::prospects::Clue::*;
use super::prospects::{Footing, Trial, Weights};

/// The built-in weights.
#[rustfmt::skip]
pub static WEIGHTS: Weights = Weights::new(&[
    (Footing::IntraPicture, Trial::Whole, &[
        (Constant, 281), (SmallerNeighbours, -170),
    ]),
    (Footing::IntraPicture, Trial::Split, &[
        (Constant, -421), (Is32, -163), (Is8, 242), (SmallerNeighbours, 123),
        (LargerNeighbours, -81), (Cost, 123), (Cheapness, -285), (Roughness, -89),
    ]),
    (Footing::OwnSearch, Trial::Whole, &[
        (Constant, 168), (Is64, -168), (SmallerNeighbours, -113), (LargerNeighbours, 48),
        (IntraNeighbours, 83), (HasParent, 227), (ParentCost, -25), (ParentMotionSaving, -9),
        (HintedCost, -32), (Distance, 40),
    ]),
    (Footing::OwnSearch, Trial::BeyondSkip, &[
        (Constant, -268), (Is64, -231), (Is32, -124), (Is8, 240),
        (SmallerNeighbours, -14), (SkippedNeighbours, -23), (HasParent, 187), (ParentCost, -19),
        (ParentIsSkipped, -227), (Cost, 153), (Cheapness, -139), (Imbalance, 21),
        (Excess, -60), (HintedCost, -71), (SplitPromise, 8), (IntraRatio, -14),
        (Roughness, -44),
    ]),
    (Footing::OwnSearch, Trial::OwnMotion, &[
        (Constant, 28), (Is64, -183), (Is32, -66), (Is8, 212),
        (SkippedNeighbours, -29), (IntraNeighbours, -67), (Cheapness, -133), (IsSkipped, -117),
        (Saving, -18), (Imbalance, 16), (HintedCost, -23), (IntraRatio, 35),
    ]),
    (Footing::OwnSearch, Trial::TwoParts, &[
        (Constant, -429), (Is64, -196), (Is32, -133), (IntraNeighbours, -50),
        (Cost, 94), (Cheapness, -140), (IsSkipped, -84), (Saving, -14),
        (MotionSaving, 18), (IsUnsearched, 160), (Excess, -94), (HintedCost, -92),
        (SplitPromise, 17),
    ]),
    (Footing::OwnSearch, Trial::TransformSplit, &[
        (Constant, 11), (Is8, 378), (Cheapness, -243), (HintedCost, -56),
    ]),
    (Footing::OwnSearch, Trial::Intra, &[
        (Constant, -27), (SmallerNeighbours, -64), (SkippedNeighbours, -56), (Saving, 42),
        (Imbalance, -16), (Disagreement, 21), (SplitPromise, -15), (IntraRatio, -53),
        (Roughness, -52),
    ]),
    (Footing::OwnSearch, Trial::Split, &[
        (Constant, -635), (Is64, -205), (Is32, -126), (Is8, 561),
        (SmallerNeighbours, 19), (SkippedNeighbours, 44), (HasParent, -237), (ParentCost, 20),
        (Cost, 202), (Cheapness, -208), (IsSkipped, -105), (IsIntra, -72),
        (HasLevels, 61), (Saving, -22), (Imbalance, 38), (IsUnsearched, 95),
        (Excess, -57), (HintedCost, -82), (IntraRatio, 28), (Roughness, -82),
    ]),
    (Footing::Hinted, Trial::Whole, &[
        (Constant, 233), (Is64, -123), (SmallerNeighbours, -116), (IntraNeighbours, 54),
        (HintedCost, -23), (SplitPromise, -15), (HintedSplit, -108), (IntraRatio, -24),
        (Distance, 47),
    ]),
    (Footing::Hinted, Trial::BeyondSkip, &[
        (Constant, -40), (Is64, -209), (Is32, -97), (Is8, 222),
        (IsBasePicture, 26), (SmallerNeighbours, -38), (SkippedNeighbours, -41), (ParentCost, -6),
        (ParentIsSkipped, -210), (Cost, 182), (Cheapness, -147), (Imbalance, 19),
        (MergeGap, 3), (Excess, -92), (HintedCost, -115), (SplitPromise, -6),
        (IntraRatio, -17), (Roughness, -38),
    ]),
    (Footing::Hinted, Trial::OwnMotion, &[
        (Constant, -230), (Is64, -257), (Is32, -122), (Is8, 105),
        (IntraNeighbours, -92), (Cheapness, -88), (IsSkipped, -164), (HasLevels, -93),
        (MotionSaving, 12), (SplitPromise, -15), (IntraRatio, 61),
    ]),
    (Footing::Hinted, Trial::TwoParts, &[
        (Constant, -423), (Is64, -95), (IntraNeighbours, -91), (HintedSplit, 98),
    ]),
    (Footing::Hinted, Trial::TransformSplit, &[
        (Constant, -239), (IsUnsearched, -270),
    ]),
    (Footing::Hinted, Trial::Intra, &[
        (Constant, -136), (SmallerNeighbours, -81), (IntraNeighbours, 80), (Saving, 25),
        (SplitPromise, -31), (HintedSplit, -141), (IntraRatio, -168),
    ]),
    (Footing::Hinted, Trial::Split, &[
        (Constant, -454), (Is64, -185), (Is32, -109), (Is8, 490),
        (SmallerNeighbours, 23), (SkippedNeighbours, 32), (HasParent, -48), (Cost, 185),
        (Cheapness, -237), (IsSkipped, -173), (IsIntra, -67), (Saving, -22),
        (Imbalance, 38), (IsUnsearched, 119), (HintedCost, -112), (SplitPromise, 11),
        (Roughness, -54),
    ]),
]);
