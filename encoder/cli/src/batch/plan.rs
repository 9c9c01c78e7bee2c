//! Gives each input of a batch an output of its own, which is no input and no file of the user's.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hevc_me_media::{Input, Outputs, common_stem};

use super::ledger::{Ledger, Recipe, Standing, key};
use crate::encode::EncodeFlags;
use crate::log;

/// One file to encode.
pub struct Task<'a> {
    pub input: &'a Path,
    pub recipe: Recipe,
    /// In the folder.
    pub name: PathBuf,
    pub standing: Standing,
}

#[derive(Default)]
pub struct Plan<'a> {
    pub tasks: Vec<Task<'a>>,
    /// It protects every input.
    pub outputs: Outputs,
    /// The inputs that could not even be looked at. They have been reported.
    pub failures: Vec<&'a Path>,
}

impl<'a> Plan<'a> {
    pub fn new(flags: &'a EncodeFlags, folder: &Path, ledger: &Ledger, settings: &str) -> Self {
        let (mut plan, mut recipes, mut seen) = (Self::default(), Vec::new(), HashSet::new());
        for input in flags.inputs() {
            plan.outputs.protect(input, "an input");
            match plan.recipe(folder, input, settings) {
                Ok(recipe) if seen.insert(recipe.input.clone()) => recipes.push((input.as_path(), recipe)),
                Ok(_) => {}
                Err(error) => {
                    log::error(format_args!("{error:#}"));
                    plan.failures.push(input);
                }
            }
        }
        // With the outputs beside the inputs, `*.mp4` names both on a second run.
        let is_made = |(input, recipe): &mut (&Path, Recipe)| {
            ledger.source_of(input, recipe).is_some_and(|source| seen.contains(source))
        };
        let made: HashSet<_> = recipes.extract_if(.., is_made).map(|(_, recipe)| recipe.input).collect();
        let mut earlier = HashMap::<_, HashSet<_>>::new();
        ledger.pairs().for_each(|(input, output)| _ = earlier.entry(input).or_default().insert(output));

        let mut names = Names { taken: HashSet::new(), ledger, folder, outputs: &plan.outputs, made: &made };
        let mut places = vec![None; recipes.len()];
        // An input keeps the name that it had. Then each has first call on its own name, and only then are numbers added.
        for round in 0..3 {
            for ((input, recipe), place) in recipes.iter().zip(&mut places).filter(|(_, place)| place.is_none()) {
                let mut candidates = (1..).map(|number| name_for(input, flags.out_format.as_deref(), number));
                let mut claim = |name: PathBuf| names.claim(&name, recipe).map(|standing| (name, standing));
                *place = match (round, earlier.get(&recipe.input[..])) {
                    (0, None) => None,
                    (0, Some(own)) => {
                        let mut numbers: Vec<_> = own.iter().map(|name| number_in(name)).chain([1]).collect();
                        numbers.sort_unstable();
                        let again =
                            numbers.into_iter().map(|number| name_for(input, flags.out_format.as_deref(), number));
                        again.filter(|name| own.contains(&key(name)[..])).find_map(claim)
                    }
                    (1, _) => candidates.next().and_then(claim),
                    _ => candidates.find_map(&mut claim).inspect(|(name, _)| {
                        let own = name_for(input, flags.out_format.as_deref(), 1);
                        let [input, name, own] =
                            [input, &*folder.join(name), &own].map(|path| path.display().to_string());
                        log::warning(format_args!("{input} becomes {name}, since the name {own} is taken"));
                    }),
                };
            }
        }
        let task = |((input, recipe), (name, standing))| Task { input, recipe, name, standing };
        plan.tasks = recipes.into_iter().zip(places.into_iter().flatten()).map(task).collect();
        plan
    }

    fn recipe(&mut self, folder: &Path, input: &Path, settings: &str) -> Result<Recipe> {
        let files = Input::files(input)?;
        files.iter().for_each(|file| self.outputs.protect(file, "an input"));
        Recipe::new(folder, input, &files, settings).with_context(|| format!("cannot read {}", input.display()))
    }
}

struct Names<'a> {
    /// In lower case, since many file systems ignore it.
    taken: HashSet<String>,
    ledger: &'a Ledger,
    folder: &'a Path,
    outputs: &'a Outputs,
    /// Earlier outputs that were named as inputs. They are safe from being replaced, but may count as finished.
    made: &'a HashSet<String>,
}

impl Names<'_> {
    fn claim(&mut self, name: &Path, recipe: &Recipe) -> Option<Standing> {
        let standing = self.ledger.standing(name, recipe);
        let is_input = self.outputs.role_of(&self.folder.join(name)).is_some();
        let is_usable = match standing {
            Standing::Foreign => false,
            Standing::Finished => !is_input || self.made.contains(&key(name)),
            Standing::Free | Standing::Stale | Standing::Irreplaceable => !is_input,
        };
        (is_usable && self.taken.insert(key(name).to_lowercase())).then_some(standing)
    }
}

/// `clip.mp4`, and from `number` 2 on `clip-2.mp4`.
fn name_for(input: &Path, format: Option<&str>, number: u64) -> PathBuf {
    let is_matroska =
        ["mkv", "webm"].iter().any(|known| input.extension().is_some_and(|own| own.eq_ignore_ascii_case(known)));
    let mut name: OsString = match common_stem(input) {
        Some(stem) if stem.is_empty() => input.parent().and_then(Path::file_name).unwrap_or("images".as_ref()).into(),
        Some(stem) => stem.into(),
        None => input.file_stem().unwrap_or("video".as_ref()).into(),
    };
    name.push(if number > 1 { format!("-{number}.") } else { ".".into() });
    name.push(format.unwrap_or(if is_matroska { "mkv" } else { "mp4" }));
    name.into()
}

/// The number that [`name_for`] may have been given.
fn number_in(name: &str) -> u64 {
    name.rsplit(['.', '-']).nth(1).and_then(|number| number.parse().ok()).unwrap_or(1)
}
