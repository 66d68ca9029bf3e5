//! The `Key=value` header lines that change the meaning of a litmus test.

/// The header line that makes the `aq` and `rl` of loads and stores RCsc. herd7 ignores it.
pub const ZALASR: Setting = Setting("Extension", "Zalasr");
/// The header line that forbids splitting aligned accesses, as the ISA manual does. herd7 ignores
/// it.
pub const WHOLE_ACCESSES: Setting = Setting("Accesses", "whole");

/// A `Key=value` line of a litmus test's header.
#[derive(Clone, Copy)]
pub struct Setting(&'static str, &'static str);

impl Setting {
    /// Whether the test's text `source` has this `Key=value` line, ignoring case.
    pub fn is_in(self, source: &str) -> bool {
        let is = |text: &str, wanted| text.trim().eq_ignore_ascii_case(wanted);
        let mut pairs = (source.split(['\n', '\r'])).filter_map(|line| line.split_once('='));
        pairs.any(|(key, value)| is(key, self.0) && is(value, self.1))
    }
}

impl std::fmt::Display for Setting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}={}", self.0, self.1)
    }
}
