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

/// A bit rate or a buffer in kilobits. A bare number counts those, as in x265; with `k`, `M` or `G` it counts bits, as in ffmpeg.
pub fn parse_kilobits(text: &str) -> Result<u32, String> {
    let (number, unit) = text.trim().split_at(text.trim().find(char::is_alphabetic).unwrap_or(text.trim().len()));
    let mut letters = unit.chars();
    let factor = match letters.next().map(|prefix| prefix.to_ascii_lowercase()) {
        None | Some('k') => Some(1.0),
        Some('m') => Some(1e3),
        Some('g') => Some(1e6),
        Some(_) => None,
    };
    // A capital B would be bytes.
    let is_bits = ["", "b", "bit", "bits", "bps", "b/s", "bit/s"].contains(&letters.as_str());
    let kilobits =
        factor.filter(|_| is_bits).zip(number.trim_end().parse::<f64>().ok()).map(|(factor, count)| factor * count);
    match kilobits {
        // "3.000" is three thousand to some, and "2.5" more likely lacks its M.
        Some(kilobits) if unit.is_empty() && number.contains('.') => {
            Err(format!("without a unit, {kilobits} is ambiguous: give whole kilobits, or add k or M"))
        }
        Some(kilobits) if kilobits == 0.0 || (0.5..=u32::MAX.into()).contains(&kilobits) => Ok(kilobits.round() as u32),
        _ => Err("expected kilobits, such as 3000, 800k or 2.5M".into()),
    }
}

/// A parser for a table of values and their names. The help lists the first name of each.
pub fn named<T: Copy + Send + Sync>(table: &'static [(T, &[&str])]) -> impl TypedValueParser<Value = T> {
    let listed = table.iter().map(|(_, names)| PossibleValue::new(names[0]).aliases(&names[1..]));
    PossibleValuesParser::new(listed).map(|given| {
        let found = table.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(&given)));
        found.expect("only listed names get this far").0
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_are_read_as_people_write_them_or_refused() {
        for text in ["2500", "2500k", "2500K", "2.5M", "2.5m", " 2.5 Mbps", "2500 kb/s", "2.5Mbit/s", "0.0025G"] {
            assert_eq!(parse_kilobits(text), Ok(2500), "{text}");
        }
        for text in ["", "M", "2.5", "2.500", "2,5M", "2,500", "-3M", "3MB", "3Mi", "1e3", "0.1k", "5000G", "nan", "3é"]
        {
            assert!(parse_kilobits(text).is_err(), "{text}");
        }
    }
}
