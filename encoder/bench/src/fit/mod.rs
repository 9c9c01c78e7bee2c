//! The fitter of the weights by which the CPU coder chooses its trials.
//!
//! Each round encodes with the latest weights, measures what trials are worth, and fits new weights to all outcomes so
//! far. Rounds are needed because what a trial is worth depends on which others are made.

mod footage;
mod regression;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use hevc_me::fitting::{Clue, Estimator, Footing, Study, Trial, WEIGHTS, Weights};
use hevc_me::{Backend, Preset, RateControl, SearchMethod, SearchSettings, SettingsBuilder, Split, Tune};
use hevc_me_media::Quality;

use self::footage::{Footage, Variant};
use self::regression::Example;
use crate::curve::{Point, bd_rate};

/// The share of the mean stream that a weight must save to be kept, with time counted as bits.
const LEAST_WORTH: f64 = 1e-4;
const CRFS: [f32; 3] = [22.0, 27.0, 32.0];

/// Fits the weights by which the CPU coder chooses its trials, starting from the built-in ones
#[derive(Debug, clap::Parser)]
#[command(name = "fit-weights")]
pub struct Fit {
    /// The clips to fit on
    #[arg(value_name = "CLIP", required = true)]
    clips: Vec<PathBuf>,

    /// Clips to keep out of the fit, on which the new weights are compared with the built-in ones
    #[arg(long, value_name = "CLIP", num_args = 1..)]
    hold_out: Vec<PathBuf>,

    /// How often to measure and fit
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..))]
    rounds: u64,

    /// The Rust file to write
    #[arg(short, long, value_name = "FILE", default_value = "encoder/hevc/src/decide/cpu/weights.rs")]
    output: PathBuf,
}

type Fitted = Vec<(Footing, Trial, Vec<(Clue, i16)>)>;

/// The outcomes so far, by footing and trial.
#[derive(Default)]
struct Findings {
    examples: BTreeMap<(usize, usize), Vec<Example>>,
    /// How many encodes have had pictures on each footing.
    encodes: [u32; Footing::ALL.len()],
}

impl Fit {
    /// Writes the weights, and tells `report` of its progress and of the clips that were held out.
    pub fn run(&self, report: &mut impl Write) -> Result<()> {
        let copies = self.clips.iter().map(|path| Footage::read(path, &Variant::ALL)).collect::<Result<Vec<_>>>()?;
        let held_out = self.hold_out.iter().map(|path| Footage::read(path, &[Variant::Plain]));
        let held_out = held_out.collect::<Result<Vec<_>>>()?;
        let (mut findings, mut weights) = (Findings::default(), WEIGHTS.clone());
        for round in 0..self.rounds {
            for (clip, copies) in (0..).zip(&copies) {
                for (variant, footage) in (0..).zip(copies) {
                    findings.measure(footage, &weights, 5 * clip + variant + 9 * round)?;
                }
            }
            let fitted = findings.fit();
            let estimators: Vec<Estimator> = fitted.iter().map(|entry| (entry.0, entry.1, &entry.2[..])).collect();
            weights = Weights::new(&estimators);
            std::fs::write(&self.output, source_of(&fitted))
                .with_context(|| format!("cannot write {}", self.output.display()))?;
            let outcomes: usize = findings.examples.values().map(Vec::len).sum();
            let count: usize = fitted.iter().map(|entry| entry.2.len()).sum();
            writeln!(report, "round {}: {count} weights from {outcomes} outcomes", round + 1)?;
        }
        for (path, footage) in self.hold_out.iter().zip(held_out.iter().flatten()) {
            let ((old, old_time), (new, new_time)) = (curve(footage, &WEIGHTS)?, curve(footage, &weights)?);
            let change =
                bd_rate(&old, &new, |point| point.psnr).map_or("unknown".into(), |rate| format!("{rate:+.1}%"));
            writeln!(report, "{}: BD-rate {change}, in {:.2} of the time", path.display(), new_time / old_time)?;
        }
        Ok(())
    }
}

impl Findings {
    /// Studies one encode. `turn` chooses its settings, whose periods have no common factor.
    fn measure(&mut self, footage: &Footage, weights: &Weights, turn: u64) -> Result<()> {
        let study = Arc::new(Study::new(weights.clone(), Some(turn)));
        let search = SearchSettings::default().with_backend(Backend::Cpu);
        let hybrid = search.clone().with_method(SearchMethod::Hybrid).with_range(16).with_split(Split::Pinned(0.1));
        let is_hinted = turn % 4 == 3;
        let (packets, _) = footage.encode(|builder| {
            builder
                .preset(if turn.is_multiple_of(5) { Preset::Slow } else { Preset::Medium })
                .tune(if turn % 7 < 4 { Tune::Psnr } else { Tune::Visual })
                .rate_control(RateControl::Crf(CRFS[turn as usize % CRFS.len()]))
                .search(if is_hinted { hybrid } else { search })
                .study(Arc::clone(&study))
        })?;
        let stream_bits = 8 * packets.iter().map(|packet| packet.data().len()).sum::<usize>();
        for outcome in study.take_outcomes() {
            let examples = self.examples.entry((outcome.footing as usize, outcome.trial as usize)).or_default();
            examples.push(Example::new(&outcome, stream_bits as f32));
        }
        for footing in [Footing::IntraPicture, if is_hinted { Footing::Hinted } else { Footing::OwnSearch }] {
            self.encodes[footing as usize] += 1;
        }
        Ok(())
    }

    fn fit(&self) -> Fitted {
        let fit = |(&(footing, trial), examples): (&(usize, usize), &Vec<Example>)| {
            let least_worth = LEAST_WORTH * f64::from(self.encodes[footing]);
            (Footing::ALL[footing], Trial::ALL[trial], regression::fit(examples, least_worth))
        };
        self.examples.iter().map(fit).collect()
    }
}

/// The rate and PSNR of `medium` with these weights, and its seconds.
fn curve(footage: &Footage, weights: &Weights) -> Result<(Vec<Point>, f64)> {
    let (mut points, mut total) = (Vec::new(), 0.0);
    for crf in CRFS {
        let (packets, seconds) = footage.encode(|builder: SettingsBuilder| {
            let builder = builder.search(SearchSettings::default().with_backend(Backend::Cpu)).tune(Tune::Psnr);
            let study = Arc::new(Study::new(weights.clone(), None));
            builder.rate_control(RateControl::Crf(crf)).keep_reconstruction(true).study(study)
        })?;
        let (mut quality, mut bytes) = (Quality::default(), 0);
        for packet in packets {
            let decoded = packet.reconstruction().context("the reconstruction was asked for")?;
            quality += Quality::between(footage.frame(packet.pts()), decoded);
            bytes += packet.data().len() as u64;
        }
        let (psnr, psnr_luma, ssim) = (quality.psnr_yuv(), quality.psnr()[0], quality.ssim_decibels());
        points.push(Point { setting: crf.into(), bytes, psnr, psnr_luma, ssim });
        total += seconds;
    }
    Ok((points, total))
}

/// The encoder's `weights.rs`.
fn source_of(fitted: &Fitted) -> String {
    let mut source = String::from(
        "//! Written by `fit-weights`: see \"Choosing trials\" in docs/compression.md.\n\n\
         use super::prospects::Clue::*;\nuse super::prospects::{Footing, Trial, Weights};\n\n\
         /// The built-in weights.\n#[rustfmt::skip]\npub static WEIGHTS: Weights = Weights::new(&[\n",
    );
    for (footing, trial, terms) in fitted {
        source += &format!("    (Footing::{footing:?}, Trial::{trial:?}, &[\n");
        for line in terms.chunks(4) {
            let line: Vec<_> = line.iter().map(|term| format!("{term:?},")).collect();
            source += &format!("        {}\n", line.join(" "));
        }
        source += "    ]),\n";
    }
    source + "]);\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_study_changes_no_byte_and_finds_that_costly_squares_are_worth_more_trials() {
        let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/city_416x240_25.yuv");
        let footage = &Footage::read(sample.as_ref(), &[Variant::Shrunk]).unwrap()[0];
        let study = Arc::new(Study::new(WEIGHTS.clone(), Some(1)));
        let bytes = |study: Arc<Study>| {
            let search = SearchSettings::default().with_backend(Backend::Cpu);
            let (packets, _) = footage.encode(|builder| builder.search(search).study(study)).unwrap();
            packets.into_iter().flat_map(hevc_me::Packet::into_data).collect::<Vec<_>>()
        };
        assert!(bytes(Arc::clone(&study)) == bytes(Arc::new(Study::new(WEIGHTS.clone(), None))));
        let mut splits = study.take_outcomes();
        splits.retain(|outcome| outcome.trial == Trial::Split);
        splits.sort_by(|a, b| a.clues[Clue::Cost as usize].total_cmp(&b.clues[Clue::Cost as usize]));
        let halves = splits.split_at(splits.len() / 2);
        let [cheap, costly] = [halves.0, halves.1].map(|half| half.iter().map(|outcome| outcome.bits).sum::<f32>());
        assert!(costly > 2.0 * cheap.max(0.0), "splits save {cheap} and {costly} bits");
    }

    #[test]
    fn the_source_names_each_weight() {
        let source = source_of(&vec![(Footing::Hinted, Trial::Intra, vec![(Clue::Constant, -8), (Clue::Cost, 20)])]);
        assert!(
            source.ends_with("(Footing::Hinted, Trial::Intra, &[\n        (Constant, -8), (Cost, 20),\n    ]),\n]);\n")
        );
    }
}
