//! The long flags of `encode` as a program's keywords: `min_keyint=5` is `--min-keyint 5`.

use std::ffi::OsString;
use std::sync::LazyLock;

use anyhow::Result;
use clap::{Arg, Args, Command, FromArgMatches};
use hevc_me::{Backend, Coder, SearchSettings, Settings, SettingsBuilder};
use hevc_me_media::{OddSize, Size, StreamOptions, Tags, Usage};

use crate::encode::{EncodeFlags, apply, check_settings};
use crate::flags::{CodingFlags, ColourFlags, SearchFlags};
use crate::{Stderr, x265};

static ENCODE: LazyLock<Command> = LazyLock::new(|| {
    let mut encode = x265::add_flags(EncodeFlags::augment_args(Command::new("encode")).args_override_self(true));
    encode.build();
    encode
});

/// What a keyword is given.
pub enum Value {
    /// Only its name is checked.
    Unset,
    /// True gives a switch, and false its `no-` form if it has one.
    Switch(bool),
    /// As on the command line.
    Text(OsString),
}

/// What the keywords are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A stream, from frames that the program has.
    Encoding,
    /// Their motion.
    Searching,
}

/// A keyword that is no flag, or not one for its purpose.
#[derive(Debug, thiserror::Error)]
#[error("unexpected keyword '{0}': {1}")]
pub struct UnknownKeyword(String, &'static str);

/// Keywords that have been checked, as far as they can be without a frame.
pub struct Keywords {
    flags: EncodeFlags,
    search: SearchSettings,
}

fn find(long: &str) -> Option<&'static Arg> {
    let has_name =
        |flag: &&Arg| flag.get_long() == Some(long) || flag.get_all_aliases().is_some_and(|all| all.contains(&long));
    ENCODE.get_arguments().find(has_name)
}

impl Purpose {
    fn takes(self, flag: &Arg) -> bool {
        fn is_in<Group: Args>(flag: &Arg) -> bool {
            Group::augment_args(Command::new("")).get_arguments().any(|own| own.get_id() == flag.get_id())
        }
        let id = flag.get_id().as_str();
        let shapes_stream = || {
            // The hidden ones are x265's others.
            ["coder", "fps", "odd_size"].contains(&id)
                || flag.is_hide_set()
                || is_in::<CodingFlags>(flag)
                || is_in::<ColourFlags>(flag)
        };
        id == "threads" || is_in::<SearchFlags>(flag) || (self == Self::Encoding && shapes_stream())
    }

    /// The argument that a keyword stands for, if it needs one.
    fn argument(self, keyword: String, value: Value) -> Result<Option<OsString>> {
        let long = keyword.replace('_', "-");
        let Some(flag) = find(&long) else {
            return Err(UnknownKeyword(keyword, "`hevc-me encode --help` lists no such flag").into());
        };
        if !self.takes(flag) {
            return Err(UnknownKeyword(keyword, "that flag has no meaning here").into());
        }
        let opposite = long.strip_prefix("no-").map_or(format!("no-{long}"), String::from);
        Ok(match (value, flag.get_action().takes_values()) {
            (Value::Unset, _) => None,
            (Value::Switch(true), false) => Some(format!("--{long}").into()),
            (Value::Switch(false), _) if find(&opposite).is_some_and(|flag| !flag.get_action().takes_values()) => {
                Some(format!("--{opposite}").into())
            }
            (Value::Switch(false), false) => None,
            (Value::Switch(is_on), true) if long == "hash" => Some(format!("--hash={}", u8::from(is_on)).into()),
            (Value::Switch(_), true) => return Err(Usage(format!("{keyword} takes a value, not True or False")).into()),
            (Value::Text(_), false) => return Err(Usage(format!("{keyword} takes True or False")).into()),
            (Value::Text(text), true) => Some([format!("--{long}=").into(), text].into_iter().collect()),
        })
    }
}

impl Keywords {
    /// A later keyword overrules an earlier one. Warnings go where [`crate::collect_notices`] says.
    pub fn parse(keywords: impl IntoIterator<Item = (String, Value)>, purpose: Purpose) -> Result<Self> {
        let mut arguments = vec![OsString::from("encode"), "-".into()];
        for (keyword, value) in keywords {
            arguments.extend(purpose.argument(keyword, value)?);
        }
        let matches = ENCODE.clone().try_get_matches_from(arguments).map_err(|error| {
            let text = error.to_string();
            let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            Usage(cause.split_whitespace().collect::<Vec<_>>().join(" "))
        })?;
        x265::check_flags(&matches)?;
        let flags = EncodeFlags::from_arg_matches(&matches)?;
        let search = flags.search.settings()?;
        check_settings(&flags, search.clone())?;
        Ok(Self { flags, search })
    }

    /// Worker threads, or 0 for one for each core.
    pub fn threads(&self) -> usize {
        self.flags.coding.threads.unwrap_or(0)
    }

    /// The stream's depth, if a keyword gives it.
    pub fn depth(&self) -> Result<Option<u32>> {
        self.flags.coding.depth()
    }

    /// Whether the planes are to be kept exactly.
    pub fn is_lossless(&self) -> bool {
        self.flags.coding.lossless
    }

    /// How an odd side is made even, if it may be.
    pub fn odd_size(&self) -> Option<OddSize> {
        self.flags.reading.options().odd_size
    }

    /// Who searches, and how.
    pub fn search(&self) -> SearchSettings {
        self.search.clone()
    }

    /// Keeps `auto` from looking for a GPU. Returns false if the keywords insist on one.
    pub fn keep_to_cpu(&mut self) -> bool {
        let is_open = self.search.backend() == Backend::Auto && self.search.device().is_none();
        if is_open {
            self.search = self.search().with_backend(Backend::Cpu);
        }
        self.search.backend() == Backend::Cpu && self.flags.coder != Coder::Gpu
    }

    /// The frames' own tags, as the keywords overrule them.
    pub fn tags(&self, own: Tags) -> Tags {
        self.flags.colour.overrule(own)
    }

    /// The settings for frames of this size, with these [tags](Self::tags).
    pub fn settings(&self, size: Size, tags: Tags) -> Result<SettingsBuilder> {
        let builder = Settings::builder(size.width, size.height);
        let builder = match self.flags.reading.options().fps {
            Some(rate) => builder.frame_rate(rate.numerator, rate.denominator),
            None => builder,
        };
        apply(&self.flags, builder, tags, self.search())
    }

    /// How the file is written.
    pub fn stream_options(&self) -> StreamOptions {
        let coding = &self.flags.coding;
        let (keeps_level, no_high_tier) = (coding.level().is_some(), coding.no_high_tier);
        StreamOptions { keeps_level, no_high_tier, front_end: &Stderr, ..StreamOptions::default() }
    }
}
