//! Parsers of values that several flags take.

use std::str::FromStr;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

/// A parser that lists `names` in the help and in completions.
pub fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err: std::error::Error + Send + Sync + 'static> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}

/// A parser for a table of values and their names. The help lists the first name of each.
pub fn named<T: Copy + Send + Sync>(table: &'static [(T, &[&str])]) -> impl TypedValueParser<Value = T> {
    let listed = table.iter().map(|(_, names)| PossibleValue::new(names[0]).aliases(&names[1..]));
    PossibleValuesParser::new(listed).map(|given| {
        let found = table.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(&given)));
        found.expect("only listed names get this far").0
    })
}
