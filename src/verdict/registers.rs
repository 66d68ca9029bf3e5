//! Compares a snapshot's registers with the expected values, and prints those that differ.

use std::fmt::Write;

use crate::program::{Expected, Register, Snapshot};

/// A register whose value differs from the reference simulator's.
pub struct Difference {
    pub register: Register,
    /// The reference simulator's value, in the bits that are compared.
    expected: u64,
    /// The target's value, in the bits that are compared.
    seen: u64,
}

/// The registers whose value in `snapshot` differs from the expected `state`.
pub fn differences<'a>(
    state: impl IntoIterator<Item = &'a Expected>,
    snapshot: &Snapshot,
) -> Vec<Difference> {
    let differs = |&Expected {
                       register,
                       value,
                       mask,
                   }| {
        let (expected, seen) = (value & mask, register.read(snapshot)? & mask);
        (seen != expected).then_some(Difference {
            register,
            expected,
            seen,
        })
    };
    state.into_iter().filter_map(differs).collect()
}

/// The names of the first few wrong registers, and how many more there are, for a summary.
pub fn register_names(differences: &[Difference]) -> String {
    /// The most registers that are named.
    const MAX_SHOWN: usize = 4;
    let names: Vec<_> = differences
        .iter()
        .take(MAX_SHOWN)
        .map(|d| d.register.to_string())
        .collect();
    match differences.len().saturating_sub(MAX_SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// A text table of each wrong register with its expected and its seen value.
pub fn difference_table(differences: &[Difference]) -> String {
    let mut table = format!("  {:10}{:>20}{:>20}\n", "register", "expected", "seen");
    for Difference {
        register,
        expected,
        seen,
    } in differences
    {
        let _ = writeln!(table, "  {register:10}{expected:#20x}{seen:#20x}");
    }
    table
}
