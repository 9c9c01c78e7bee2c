//! `hevc-me motion`: vectors without encoding, as numbers or pictures.

mod drawing;
mod numbers;

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use hevc_me::{Frame, MotionEstimator, VectorField};
use hevc_me_media::{Input, OutputFile, Outputs, Usage, Video};

use self::drawing::Style;
use crate::flags::{InputFlags, SearchFlags, one_of};
use crate::log;

/// The arguments of `hevc-me motion`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Raw .yuv, .y4m, compressed video (through ffmpeg), or - for stdin
    input: PathBuf,

    /// .csv or .npy for all frames; .flo or .png for a numbered file for each pair; - for CSV on standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The side of a block
    #[arg(long, value_name = "N", default_value = "16", value_parser = one_of::<u32>(&["8", "16", "32", "64"]))]
    block: u32,

    /// Refine the vectors to quarter samples; a .flo is always finer
    #[arg(long)]
    quarter_pel: bool,

    /// How a .png shows the vectors
    #[arg(long, value_name = "STYLE", default_value = "arrows")]
    draw: Style,

    /// The motion that a .png draws as an arrow of one block, or in full colour [default: from each picture]
    #[arg(long, value_name = "SAMPLES", value_parser = clap::value_parser!(u16).range(1..))]
    full_scale: Option<u16>,

    /// Worker threads; 0 is one for each core
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u16).range(..=1024))]
    threads: u16,

    #[command(flatten)]
    pub log: log::LogFlags,

    #[command(flatten)]
    input_flags: InputFlags,

    #[command(flatten)]
    search: SearchFlags,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Csv,
    Npy,
    Flo,
    Png,
}

impl Format {
    fn of(path: &Path) -> Result<Self> {
        Ok(match path.extension().and_then(OsStr::to_str).map(str::to_ascii_lowercase).as_deref() {
            Some("csv") => Self::Csv,
            Some("npy") => Self::Npy,
            Some("flo") => Self::Flo,
            Some("png") => Self::Png,
            None if path == "-" || (path.exists() && !path.is_file()) => Self::Csv,
            _ => bail!(Usage(format!("{} must end in .csv, .npy, .flo or .png", path.display()))),
        })
    }

    /// These hold forward flow, in a file for each pair. The others hold a codec's vectors, all in one file.
    fn is_flow(self) -> bool {
        matches!(self, Self::Flo | Self::Png)
    }
}

/// Runs the subcommand.
pub fn run(arguments: &Arguments) -> Result<()> {
    let (format, search) = (Format::of(&arguments.output)?, arguments.search.settings()?);
    let input = Input::open(&arguments.input, &arguments.input_flags.options(), None)?;
    let video = input.video();
    let mut writer = Writer::open(arguments, format, video)?;
    let builder = MotionEstimator::builder(video.size.width, video.size.height)
        .block_size(arguments.block)
        .quarter_pel(arguments.quarter_pel)
        .flow(format == Format::Flo)
        .forward(format.is_flow())
        .threads(arguments.threads.into())
        .search(search);
    let mut estimator = video.frames.into_iter().fold(builder, |builder, count| builder.frame_count(count)).build()?;
    log::info(estimator.search_choice());

    // The vectors of the whole frames are written even if reading fails.
    let mut reading = Ok(());
    for frame in input.map_while(|frame| frame.map_err(|error| reading = Err(error)).ok()) {
        estimator.send(&frame)?;
        writer.backgrounds.extend((format == Format::Png).then_some(frame));
        writer.drain(&mut estimator)?;
    }
    estimator.finish();
    writer.drain(&mut estimator)?;
    reading?;
    ensure!(writer.pairs > 0, "motion needs two frames, and the input has one");
    log::info(format_args!("wrote the vectors of {} pairs of frames", writer.pairs));
    Ok(())
}

struct Writer<'a> {
    arguments: &'a Arguments,
    format: Format,
    video: Video,
    /// It protects the inputs.
    outputs: Outputs,
    /// The one file, or the first of the numbered ones.
    file: OutputFile,
    /// The frames that are still to be drawn on.
    backgrounds: VecDeque<Frame>,
    pairs: u64,
}

impl<'a> Writer<'a> {
    fn open(arguments: &'a Arguments, format: Format, video: Video) -> Result<Self> {
        let mut outputs = Outputs::default();
        Input::files(&arguments.input)?.iter().for_each(|path| outputs.protect(path, "the input"));
        if let Some(log) = &arguments.search.split_replay {
            outputs.protect(log, "--split-replay");
        }
        let file = open_file(&outputs, arguments, format, 0)?;
        ensure!(format != Format::Npy || file.is_regular(), Usage("a .npy cannot be written to a pipe".to_owned()));
        Ok(Self { arguments, format, video, outputs, file, backgrounds: VecDeque::new(), pairs: 0 })
    }

    fn drain(&mut self, estimator: &mut MotionEstimator) -> Result<()> {
        while let Some(field) = estimator.receive()? {
            estimator.notices().into_iter().for_each(log::warning);
            self.write(&field)?;
            self.pairs += 1;
        }
        Ok(())
    }

    fn write(&mut self, field: &VectorField) -> Result<()> {
        let Arguments { quarter_pel, draw, full_scale, .. } = *self.arguments;
        if self.format.is_flow() && self.pairs > 0 {
            self.file = open_file(&self.outputs, self.arguments, self.format, self.pairs)?;
        }
        match self.format {
            Format::Csv => {
                let header = if self.pairs == 0 { numbers::CSV_HEADER } else { "" };
                let rows = numbers::csv_rows(field, frame_number(self.arguments, field.frame()), quarter_pel);
                self.file.append([header, &rows].concat().as_bytes())
            }
            Format::Npy => numbers::append_to_npy(&mut self.file, field, self.pairs),
            Format::Flo => self.file.replace(&numbers::flo(field, self.video.size)),
            Format::Png => {
                let background = self.backgrounds.pop_front().expect("a field follows its frame");
                self.file.replace(&drawing::png(field, &background, draw, full_scale)?)
            }
        }
    }
}

/// Frames are numbered from 1 at the start of the input, as ffmpeg's `extract_mvs` numbers them.
fn frame_number(arguments: &Arguments, frame: u64) -> u64 {
    arguments.input_flags.seek.saturating_add(frame + 1)
}

/// The output that holds a frame's vectors: `OUT-000001.flo` for the first frame of a numbered format.
fn open_file(outputs: &Outputs, arguments: &Arguments, format: Format, frame: u64) -> Result<OutputFile> {
    let mut path = arguments.output.clone();
    if format.is_flow() {
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{:06}.", frame_number(arguments, frame)));
        name.push(path.extension().unwrap_or_default());
        path.set_file_name(name);
    }
    outputs.clone().open(&path, "the output")
}
