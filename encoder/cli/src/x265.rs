//! Standing in for x265: its way of being called, and those of its flags that hevc-me lacks.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use hevc_me_media::Usage;

use crate::log;

/// Front ends look on stderr for a line that starts with x265, and take what follows its colon.
pub const VERSION: &str = concat!("x265 [info]: hevc-me ", env!("CARGO_PKG_VERSION"), "\n");

/// What becomes of a flag that hevc-me lacks.
#[derive(Clone, Copy, PartialEq)]
enum Treatment {
    /// It changes nothing that a user relies on.
    Accept,
    /// It tunes the encode, which goes on without it.
    Warn,
    /// Going on would lose this.
    Refuse(&'static str),
}

/// Flags by their treatment. `NAME=` takes a value, `NAME#` takes a number in only some versions of x265, `NAME?` also
/// has a `no-` form, and `NAME/c` has a short form.
const LACKING: [(Treatment, &str); 6] = [
    (
        Treatment::Accept,
        "frame-threads/F= lookahead-threads= lookahead-slices= pmode? pme? wpp info? asm= copy-pic? annexb \
         analysis-reuse-file= csv-log-level= slow-firstpass? cll vui-timing-info allow-non-conformance? \
         no-interlace no-field no-dhdr10-opt threaded-me? cu-stats? analysis-reuse-mode=",
    ),
    (
        Treatment::Warn,
        "amp? analysis-load= analysis-load-reuse-level= analysis-reuse-level= analysis-save= \
         analysis-save-reuse-level= analyze-src-pics? aq-mode= aq-motion? aq-strength= auto-aq? b-adapt=? b-intra? \
         b-pyramid? bframe-bias= cbqpoffs= cip? const-vbv? constrained-intra? cplxblur= cra-nal crf-max= crf-min= \
         crqpoffs= ctu/s= ctu-info= cu-lossless? cutree? deblock=? dither? dup-threshold= dynamic-rd= dynamic-refine? \
         early-skip? eob? eos? fades? fast-cbf? fast-intra? force-flush= frame-dup? frame-rc? gop-lookahead= hdr-opt? \
         hdr10-opt? hevc-aq? hist-scenecut? hist-threshold= hme? hme-range= hme-search= hrd? hrd-concat? \
         idr-recovery-sei? intra-refresh ipratio= lambda-file= lft? limit-modes? limit-refs= limit-sao? limit-tu= \
         log-file= log-file-level= log2-max-poc-lsb= lowpass-dct masking-strength= max-ausize-factor= max-luma= \
         max-merge= max-tu-size= max-vbv-fullness= mcstf? min-cu-size= min-luma= min-vbv-fullness= \
         multi-pass-opt-analysis? multi-pass-opt-distortion? multi-pass-opt-rps? no-cll no-vui-timing-info no-wpp \
         zonefile-rc-init? nr-inter= nr-intra= opt-cu-delta-qp? opt-qp-pps? opt-ref-list-length-pps? overscan= \
         pbratio= qblur= qcomp= qg-size= qp-adaptation-range= qpfile= qpmax= qpmin= qpstep= radl= \
         ratetol= rc-grain? rc-lookahead= rd= rd-refine? rdoq=? rdoq-level=? rdpenalty= recon-depth= rect? \
         refine-analysis-type= refine-ctu-distortion= refine-inter= refine-intra= refine-mv#? rskip#? \
         rskip-edge-threshold= sao? sao-non-deblock? sbrc? scale-factor= scaling-list= scc= scenecut-aware-qp#? \
         scenecut-bias= scenecut-qp-config= selective-sao= signhide? single-sei? slices= splitrd-skip? ssim-rd? \
         strict-cbr? strong-intra-smoothing? subme/m= temporal-layers#? temporal-mvp? tskip? tskip-fast? \
         tu-inter-depth= tu-intra-depth= vbv-end= vbv-end-fr-adj= vbv-init= vbv-live-multi-pass? videoformat= \
         vui-hrd-info? weightb? weightp/w? zonefile= zones=",
    ),
    (Treatment::Refuse("Dolby Vision metadata"), "dolby-vision-profile= dolby-vision-rpu="),
    (Treatment::Refuse("HDR10+ metadata"), "dhdr10-info= dhdr10-opt"),
    (
        Treatment::Refuse("metadata"),
        "nalu-file= atc-sei= pic-struct= display-window= crop-rect= film-grain= aom-film-grain= \
         video-signal-type-preset= interlace= field",
    ),
    (
        Treatment::Refuse("what it asks for"),
        "uhd-bd chunk-start= chunk-end= abr-ladder= recon-y4m-exec= alpha num-views= multiview-config= format=",
    ),
];

/// The opposites of switches that hevc-me has: each undoes the switch with this id.
const OPPOSITES: [(&str, &str); 10] = [
    ("no-lossless", "lossless"),
    ("open-gop", "no_open_gop"),
    ("high-tier", "no_high_tier"),
    ("no-repeat-headers", "repeat_headers"),
    ("no-aud", "aud"),
    ("no-hdr10", "hdr10"),
    ("no-hdr", "hdr10"),
    ("progress", "no_progress"),
    ("no-psnr", "psnr"),
    ("no-ssim", "ssim"),
];

struct Flag {
    name: &'static str,
    short: Option<char>,
    takes_value: bool,
    may_take_number: bool,
    has_negation: bool,
    treatment: Treatment,
}

impl Flag {
    fn all() -> impl Iterator<Item = Self> {
        LACKING.into_iter().flat_map(|(treatment, list)| {
            list.split_whitespace().map(move |entry| Self {
                name: entry.split(['/', '=', '#', '?']).next().unwrap_or(entry),
                short: entry.split_once('/').and_then(|(_, rest)| rest.chars().next()),
                takes_value: entry.contains('='),
                may_take_number: entry.contains('#'),
                has_negation: entry.contains('?'),
                treatment,
            })
        })
    }

    fn spellings(&self) -> impl Iterator<Item = String> + use<> {
        std::iter::once(self.name.to_owned()).chain(self.has_negation.then(|| format!("no-{}", self.name)))
    }

    fn args(self) -> impl Iterator<Item = Arg> {
        self.spellings().enumerate().map(move |(index, spelling)| {
            // The names must outlive the command, which is built once.
            let spelling: &'static str = spelling.leak();
            let arg = Arg::new(spelling).long(spelling).hide(true).short(self.short.filter(|_| index == 0));
            let arg = arg.overrides_with_all(spelling.strip_prefix("no-"));
            match index {
                0 if self.takes_value => arg.allow_hyphen_values(true).value_parser(clap::value_parser!(OsString)),
                0 if self.may_take_number => arg.num_args(0..=1).require_equals(true),
                _ => arg.action(ArgAction::SetTrue),
            }
        })
    }
}

/// Whether the arguments are a call to x265: they name no subcommand, and use its name or its way to give the input.
pub fn is_call(arguments: &[OsString], command: &Command) -> bool {
    let [program, first, ..] = arguments else { return false };
    let name = Path::new(program).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut flags = arguments.iter().map(|argument| argument.to_string_lossy());
    let is_marked = flags.any(|flag| matches!(flag.split('=').next(), Some("--input" | "--fullhelp")));
    command.find_subcommand(first).is_none() && (name.starts_with("x265") || is_marked)
}

/// Turns `--NAME 2` into `--NAME=2` where the number is optional, so that a path after the flag stays a path.
pub fn attach_optional_numbers(arguments: &mut Vec<OsString>) {
    let flags: Vec<OsString> =
        Flag::all().filter(|flag| flag.may_take_number).map(|flag| format!("--{}", flag.name).into()).collect();
    arguments.dedup_by(|next, flag| {
        let number = next.to_str().filter(|text| flags.contains(flag) && text.parse::<u8>().is_ok());
        number.inspect(|number| flag.push(format!("={number}"))).is_some()
    });
}

/// Makes the `encode` command take x265's other flags.
pub fn add_flags(encode: Command) -> Command {
    let switch =
        |(name, undone)| Arg::new(name).long(name).hide(true).action(ArgAction::SetTrue).overrides_with(undone);
    let encode = encode.mut_arg("seek", |seek| seek.alias("frame-skip"));
    encode.args(Flag::all().flat_map(Flag::args)).args(OPPOSITES.map(switch))
}

/// Warns of, or refuses, each of those flags that was given.
pub fn check_flags(matches: &ArgMatches) -> Result<()> {
    for flag in Flag::all() {
        for name in flag.spellings().filter(|name| matches.value_source(name) == Some(ValueSource::CommandLine)) {
            match flag.treatment {
                Treatment::Accept => {}
                Treatment::Warn => log::warning(format_args!("--{name} is ignored: hevc-me has no such setting")),
                Treatment::Refuse(_) if is_turned_off(matches, &name) => {}
                Treatment::Refuse(lost) => {
                    bail!(Usage(format!("--{name} is not supported, and ignoring it would lose {lost}")))
                }
            }
        }
    }
    Ok(())
}

/// Whether a flag that is refused has the value with which it asks for nothing.
fn is_turned_off(matches: &ArgMatches, name: &str) -> bool {
    let is_off = |value: &OsString| ["0", "0.0", "false", "no", "prog"].iter().any(|off| value == off);
    ["interlace", "dolby-vision-profile"].contains(&name) && matches.get_one(name).is_some_and(is_off)
}

/// The end of `--fullhelp`, where front ends look for the flags that they may pass.
pub fn help() -> String {
    let list = |wanted: fn(Treatment) -> bool| -> String {
        let flags = Flag::all().filter(|flag| wanted(flag.treatment));
        let line = |flag: Flag| {
            let spellings = flag.short.map(|short| format!("-{short}")).into_iter();
            let spellings: Vec<_> = spellings.chain(flag.spellings().map(|name| format!("--{name}"))).collect();
            format!("  {}\n", spellings.join(" "))
        };
        flags.map(line).collect()
    };
    format!(
        "x265's flags that undo a switch above:\n{}\nx265's flags that are accepted and change nothing:\n{}\n\
         x265's flags that are ignored with a warning:\n{}\nx265's flags that are refused:\n{}",
        OPPOSITES.map(|(name, _)| format!("  --{name}\n")).concat(),
        list(|treatment| treatment == Treatment::Accept),
        list(|treatment| treatment == Treatment::Warn),
        list(|treatment| matches!(treatment, Treatment::Refuse(_))),
    )
}
