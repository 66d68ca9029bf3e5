//! Parsers for the values of options that several commands have.

use std::time::{Duration, TryFromFloatSecsError};

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::profile::{MemoryModel, parse_number};

/// What is wrong with an option's value. clap adds the option's name and the value.
#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error("a seed is a decimal or 0x number of up to 64 bits")]
    Seed,
    #[error(transparent)]
    Seconds(#[from] TryFromFloatSecsError),
    #[error(transparent)]
    Duration(#[from] humantime::DurationError),
    #[error("it must be longer than zero")]
    ZeroDuration,
    #[error("give one from 10kHz to 1000MHz, such as 40MHz or 40e6")]
    Frequency,
    #[error("give it as KEY=VALUE")]
    KeyValue,
    #[error("give a power of two, or `all`")]
    Reservation,
}

pub fn parse_seed(text: &str) -> Result<u64, ValueError> {
    parse_number(text).ok_or(ValueError::Seed)
}

/// A seed of 32 bits, which is short to type, and exact in any JSON reader.
pub fn random_seed() -> u64 {
    rand::random::<u32>().into()
}

/// Parses a duration such as `90s` or `8h`. A bare number is seconds.
pub fn parse_time(text: &str) -> Result<Duration, ValueError> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)?,
        Err(_) => humantime::parse_duration(text)?,
    };
    match time.is_zero() {
        true => Err(ValueError::ZeroDuration),
        false => Ok(time),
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

pub fn model_parser() -> impl TypedValueParser<Value = MemoryModel> {
    PossibleValuesParser::new(["rvwmo", "tso", "sc"]).map(|name| {
        match name.to_lowercase().as_str() {
            "tso" => MemoryModel::Tso,
            "sc" => MemoryModel::Sc,
            _ => MemoryModel::Rvwmo,
        }
    })
}
