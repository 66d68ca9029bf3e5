//! Parsers for the values of options that several commands have.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::profile::{MemoryModel, parse_number};

/// The longest duration that an option accepts. It is far beyond any real wait, yet does not
/// overflow the clock.
const MAX_YEARS: u32 = 100;
const YEAR: Duration = Duration::from_secs(31_557_600);

/// What is wrong with an option's value. clap adds the option's name and the value.
#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    /// The value is not a 64-bit number.
    #[error("a seed is a decimal or 0x number of up to 64 bits")]
    Seed,
    #[error("it must be longer than zero")]
    ZeroDuration,
    /// The duration exceeds `MAX_YEARS`.
    #[error("it must be at most {MAX_YEARS} years")]
    LongDuration,
    /// This number has the unit `M`, which means months, where minutes were likely meant.
    #[error("`{0}M` would be months; write `{0}m` for minutes")]
    Months(String),
    #[error("give a number with its unit, such as 90s, 10m or 1h30m")]
    NotADuration,
    /// The value is not a frequency from 10 kHz to 1000 MHz.
    #[error("give one from 10kHz to 1000MHz, such as 40MHz or 40e6")]
    Frequency,
    /// The value does not have the form `KEY=VALUE`.
    #[error("give it as KEY=VALUE")]
    KeyValue,
    /// The size of a reservation set is neither a power of two nor `all`.
    #[error("give a power of two, or `all`")]
    Reservation,
}

pub fn parse_seed(text: &str) -> Result<u64, ValueError> {
    parse_number(text).ok_or(ValueError::Seed)
}

/// A random seed of only 32 bits, so that it is short to type and exact in any JSON reader.
pub fn random_seed() -> u64 {
    rand::random::<u32>().into()
}

/// Parses a duration such as `90s` or `1h30m`. A bare number is seconds.
pub fn parse_time(text: &str) -> Result<Duration, ValueError> {
    let time = match text.trim().parse::<f64>() {
        Ok(seconds) if seconds.is_nan() => return Err(ValueError::NotADuration),
        Ok(seconds) => Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX),
        Err(_) => sum_of_terms(text.trim())?,
    };
    match time {
        Duration::ZERO => Err(ValueError::ZeroDuration),
        _ if time > MAX_YEARS * YEAR => Err(ValueError::LongDuration),
        _ => Ok(time),
    }
}

/// Parses a duration such as `1h30m`. `humantime` gets one term at a time, because it would read `1
/// 30m` as `130m`, and `10M` as months.
fn sum_of_terms(mut text: &str) -> Result<Duration, ValueError> {
    let mut sum = Duration::ZERO;
    loop {
        let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = &text[..text.len() - after_number.len()];
        let from_unit = after_number.trim_start();
        let rest = from_unit.trim_start_matches(char::is_alphabetic);
        let term = match &from_unit[..from_unit.len() - rest.len()] {
            unit if unit.is_empty() || number.is_empty() => Err(ValueError::NotADuration),
            "M" => Err(ValueError::Months(number.to_owned())),
            unit => match humantime::parse_duration(&format!("{number}{unit}")) {
                // `humantime` also reports a fraction of a nanosecond as an overflow, so only a
                // whole number counts as too long.
                Err(humantime::DurationError::NumberOverflow) if !number.contains('.') => {
                    Err(ValueError::LongDuration)
                }
                parsed => parsed.map_err(|_| ValueError::NotADuration),
            },
        };
        (sum, text) = (sum.saturating_add(term?), rest.trim_start());
        if text.is_empty() {
            return Ok(sum);
        }
    }
}

/// Parses a frequency such as `40MHz` or `40e6` to hertz.
pub fn parse_frequency(text: &str) -> Result<u64, ValueError> {
    let text = text.to_ascii_lowercase().replace(['_', ' '], "");
    let text = text.trim_end_matches("hz");
    let (number, unit) = match text.split_at_checked(text.len().saturating_sub(1)) {
        Some((number, "m")) => (number, 1e6),
        Some((number, "k")) => (number, 1e3),
        _ => (text, 1.0),
    };
    match number.parse::<f64>().map(|number| number * unit) {
        Ok(hertz) if (1e4..=1e9).contains(&hertz) => Ok(hertz.round() as u64),
        _ => Err(ValueError::Frequency),
    }
}

pub fn parse_key_value(text: &str) -> Result<(String, String), ValueError> {
    let (key, value) = text.split_once('=').ok_or(ValueError::KeyValue)?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

/// Parses the size in bytes of an LR's reservation set.
pub fn parse_reservation(text: &str) -> Result<u64, ValueError> {
    match text.parse::<u64>() {
        _ if text.eq_ignore_ascii_case("all") => Ok(u64::MAX),
        Ok(bytes) if bytes.is_power_of_two() => Ok(bytes),
        _ => Err(ValueError::Reservation),
    }
}

/// A clap parser for the name of a memory model: `rvwmo`, `tso` or `sc`.
pub fn model_parser() -> impl TypedValueParser<Value = MemoryModel> {
    PossibleValuesParser::new(["rvwmo", "tso", "sc"]).map(|name| {
        match name.to_lowercase().as_str() {
            "tso" => MemoryModel::Tso,
            "sc" => MemoryModel::Sc,
            _ => MemoryModel::Rvwmo,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_used_whole_or_refused() {
        for (text, seconds) in [
            ("90", 90.0),
            (" 0.5 ", 0.5),
            ("10m", 600.0),
            ("1.5h", 5400.0),
            ("1h30m", 5400.0),
            ("1 hour 30 min", 5400.0),
            ("250ms", 0.25),
            ("2days", 172_800.0),
        ] {
            assert_eq!(parse_time(text).unwrap().as_secs_f64(), seconds, "{text}");
        }
        for (cause, texts) in [
            ("`10m` for minutes", &["10M", "1h10M", "10 M"][..]),
            ("longer than zero", &["0", "0s", "0h 0m", "-1", "1e-12"]),
            (
                "at most 100 years",
                &["inf", "1e30", "101y", "99999999999999999999s"],
            ),
            ("at most 100 years", &["18446744073709551615s 1000000000ns"]),
            (
                "with its unit",
                &["", "m", "nan", "1h30", "1 30m", "1:30", "5x", "-5s", "1,5h"],
            ),
        ] {
            for text in texts {
                let error = parse_time(text).expect_err(text).to_string();
                assert!(error.contains(cause), "{text}: {error}");
            }
        }
    }
}
