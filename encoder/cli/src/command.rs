//! The subcommands, and the way from the arguments to one of them.

use std::ffi::OsString;
use std::io::Write;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};

use crate::log::{self, Verbosity, print};
use crate::x265;

/// An HEVC encoder whose motion search runs on the GPU
#[derive(Parser)]
#[command(name = "hevc-me", version, args_override_self = true)]
enum Command {
    /// Encode video to HEVC
    Encode(Box<crate::encode::EncodeFlags>),
    /// Find motion vectors without encoding
    Motion(crate::motion::Arguments),
    /// Compare searches, presets and other encoders on this machine, and write a report
    Bench(crate::bench::BenchFlags),
    /// List the devices that can run the search, and why any backend is unavailable
    Devices,
    /// Time each launch shape on this GPU, and remember the fastest; results never depend on it
    Tune(crate::tune::Arguments),
    /// Print, as JSON, frame ranges to encode apart: they start at scene cuts and take about equal work
    Chunks(crate::chunks::ChunksFlags),
    /// Join encoded chunks into one file
    Join(crate::join::JoinFlags),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

impl Command {
    fn log_level(&self) -> Verbosity {
        match self {
            Self::Encode(flags) => flags.reports.log.log_level,
            Self::Motion(flags) => flags.log.log_level,
            Self::Chunks(flags) => flags.log.log_level,
            Self::Join(flags) => flags.log.log_level,
            _ => Verbosity::Info,
        }
    }
}

/// Parses the arguments and does what they say.
pub fn run(mut arguments: Vec<OsString>) -> Result<()> {
    let is_x265_call = x265::is_call(&arguments, &Command::command());
    if is_x265_call {
        if arguments.iter().any(|argument| argument == "--version" || argument == "-V") {
            return Ok(std::io::stderr().write_all(x265::VERSION.as_bytes())?);
        }
        arguments.insert(1, "encode".into());
    }
    x265::attach_optional_numbers(&mut arguments);
    let matches = Command::command().mut_subcommand("encode", x265::add_flags).get_matches_from(arguments);
    let command = Command::from_arg_matches(&matches)?;
    log::set_level(command.log_level());
    match command {
        Command::Encode(flags) if flags.fullhelp => print(full_help().as_bytes()),
        Command::Encode(mut flags) => {
            flags.is_x265_call = is_x265_call;
            matches.subcommand_matches("encode").map_or(Ok(()), x265::check_flags)?;
            match &flags.out_dir {
                Some(folder) => crate::batch::run(&flags, folder, given_settings(&matches)),
                None => crate::encode::run(&flags),
            }
        }
        Command::Chunks(flags) => crate::chunks::run(&flags),
        Command::Join(flags) => crate::join::run(&flags),
        Command::Motion(arguments) => crate::motion::run(&arguments),
        Command::Bench(arguments) => crate::bench::run(&arguments),
        Command::Devices => crate::devices::run(),
        Command::Tune(arguments) => crate::tune::run(&arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "hevc-me", &mut script);
            print(&script)
        }
        Command::Man => print(&man_page()?),
    }
}

/// The flags that were given to `encode` and shape its output, as text that does not depend on their order.
fn given_settings(matches: &ArgMatches) -> String {
    const OTHERS: &str =
        "paths input out_dir out_format log_level no_progress psnr ssim threads no_asm backend device sad_threads";
    let (command, Some(matches)) = (Command::command(), matches.subcommand_matches("encode")) else {
        return String::new();
    };
    let ids = command
        .find_subcommand("encode")
        .into_iter()
        .flat_map(clap::Command::get_arguments)
        .map(|flag| flag.get_id().as_str());
    let given = ids.filter(|&id| {
        matches.value_source(id) == Some(ValueSource::CommandLine) && !OTHERS.split(' ').any(|other| other == id)
    });
    let values = |id| matches.get_raw(id).into_iter().flatten().map(move |value| format!("{id}={}", value.display()));
    given.flat_map(values).collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" ")
}

fn full_help() -> String {
    let mut command = Command::command();
    command.build();
    let help = command.find_subcommand_mut("encode").map(|encode| encode.render_help()).unwrap_or_default();
    format!("{help}\n{}", x265::help())
}

/// One page, with a section for each subcommand's flags.
fn man_page() -> Result<Vec<u8>> {
    let (mut command, mut page) = (Command::command().disable_help_subcommand(true), Vec::new());
    command.build();
    let man = clap_mangen::Man::new(command.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    for subcommand in command.get_subcommands() {
        let (man, mut part) = (clap_mangen::Man::new(subcommand.clone()), Vec::new());
        man.render_synopsis_section(&mut part)?;
        man.render_description_section(&mut part)?;
        man.render_options_section(&mut part)?;
        writeln!(page, ".SH \"HEVC-ME {}\"", subcommand.get_name().to_uppercase())?;
        page.extend(String::from_utf8(part)?.replace("\n.SH ", "\n.SS ").bytes());
    }
    Ok(page)
}
