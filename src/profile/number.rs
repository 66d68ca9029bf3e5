//! Numbers as people write them: `0x8000_0000`, `"0x80000000"`, `"64K"`, `"2 MiB"`.

use std::fmt;

use serde::{Deserialize, Deserializer, de};

use crate::isa::Csr;

/// Parses a number such as `4096`, `0x8000_0000`, `64K` or `2 MiB`. `None` if `text` is none.
pub fn parse(text: &str) -> Option<u64> {
    let text = text.replace(['_', ' '], "").to_ascii_lowercase();
    if let Some(digits) = text.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok();
    }
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let shift = match &text[digits.len()..] {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return None,
    };
    digits.parse::<u64>().ok()?.checked_mul(1 << shift)
}

/// Deserializes an integer, or a string that `from_text` turns into one.
struct Visitor {
    /// What the value should be, in the words of an error message.
    expected: &'static str,
    /// Turns a string into its number, or gives `None` if the string is not valid.
    from_text: fn(&str) -> Option<u64>,
}

impl de::Visitor<'_> for Visitor {
    type Value = u64;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.expected)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<u64, E> {
        Ok(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<u64, E> {
        u64::try_from(value).map_err(|_| E::invalid_value(de::Unexpected::Signed(value), &self))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<u64, E> {
        (self.from_text)(text).ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}

/// Deserializes a number from an integer, or from a string such as `"64K"`.
pub fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let expected = "a number such as 4096, 0x8000_0000 or \"64K\"";
    deserializer.deserialize_any(Visitor {
        expected,
        from_text: parse,
    })
}

/// Reads a number, or `"none"`, which clears the value that a base profile sets.
pub fn read_optional<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    // The number that represents "none" while parsing. It is not all ones, because a profile may
    // give all ones as a mask.
    const NONE: u64 = u64::MAX - 1;
    let from_text = |text: &str| {
        text.eq_ignore_ascii_case("none")
            .then_some(NONE)
            .or(parse(text))
    };
    let expected = "a number such as 0x8000_0000, or \"none\"";
    let value = deserializer.deserialize_any(Visitor {
        expected,
        from_text,
    })?;
    Ok((value != NONE).then_some(value))
}

/// Reads a list of CSRs, each by name or address.
pub fn read_csrs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Csr>, D::Error> {
    #[derive(Deserialize)]
    struct ListedCsr(#[serde(deserialize_with = "read_csr")] Csr);
    let list = Vec::<ListedCsr>::deserialize(deserializer)?;
    Ok(list.into_iter().map(|listed| listed.0).collect())
}

/// Deserializes one CSR from its name or its address.
fn read_csr<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Csr, D::Error> {
    let from_text = |text: &str| Csr::from_name(text).map(|csr| csr.0.into()).or(parse(text));
    let expected = "the name or address of a CSR";
    match deserializer.deserialize_any(Visitor {
        expected,
        from_text,
    })? {
        address @ ..0x1000 => Ok(Csr(address as u16)),
        address => Err(de::Error::custom(format!(
            "{address:#x} is above the last CSR, 0xfff"
        ))),
    }
}
