//! Which of the core's instructions, traps and ordering rules a campaign has exercised.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{campaign::Summary, isa::Compressed, profile::Profile};

/// The instructions, traps and ordering rules that a campaign exercised.
#[derive(Serialize)]
pub struct Reached {
    /// Every instruction and compressed form of the core, with how often it ran.
    pub instructions: BTreeMap<&'static str, u64>,
    /// How often each exception was taken, by its name.
    pub exceptions: BTreeMap<String, u64>,
    /// How often each interrupt was taken, by its name and the privilege mode.
    pub interrupts: BTreeMap<String, u64>,
    /// The numbers of the rules of preserved program order that ordered some pair of accesses.
    pub ordering_rules: Vec<usize>,
}

impl Reached {
    pub fn new(summary: &Summary, profile: &Profile) -> Self {
        let reach = &summary.reach;
        let plain = profile.isa.ops().map(|op| (op.mnemonic(), reach.of(op)));
        let compressed = Compressed::of(profile.isa).map(|form| {
            (
                form.name(),
                reach.compressed.get(&form).copied().unwrap_or(0),
            )
        });
        let interrupts = reach.interrupts.iter().map(|((interrupt, mode), &count)| {
            (
                format!("{interrupt} in {} mode", format!("{mode:?}").to_lowercase()),
                count,
            )
        });
        Self {
            instructions: plain.chain(compressed).collect(),
            exceptions: reach
                .exceptions
                .iter()
                .map(|(cause, &count)| (cause.to_string(), count))
                .collect(),
            interrupts: interrupts.collect(),
            ordering_rules: summary
                .stats
                .tally
                .rules
                .iter()
                .map(|rule| rule.number())
                .collect(),
        }
    }
}
