//! Counts the final states that a target showed, and compares them with those that the model
//! allows.

use std::collections::BTreeMap;

use super::explore::AllowedStates;
use super::print;
use super::test::{State, Test};
use crate::profile::MemoryModel;
use crate::rvwmo::model_name;

/// How often a target showed each final state of a litmus test.
#[derive(Default)]
pub struct Histogram {
    /// How many runs ended in each final state.
    counts: BTreeMap<State, u64>,
}

impl Histogram {
    /// Counts one final state, which has a value for each of the test's locations, unless the
    /// test's filter rejects it.
    pub fn add(&mut self, test: &Test, state: &State) {
        if let Some(shown) = test.shown_state(state) {
            *self.counts.entry(shown).or_default() += 1;
        }
    }

    /// The observed states that are not in `allowed`, with their counts.
    fn unlisted(&self, allowed: &AllowedStates) -> impl Iterator<Item = (&State, &u64)> {
        self.counts
            .iter()
            .filter(|(state, _)| !allowed.states.contains(*state))
    }

    /// Whether the target showed a state that the model forbids. If exploring hit the unroll limit,
    /// an unlisted state may only need more iterations, and proves nothing.
    pub fn has_forbidden_state(&self, allowed: &AllowedStates) -> bool {
        !allowed.hit_unroll_limit && self.unlisted(allowed).next().is_some()
    }

    /// The histogram as litmus7 prints it, with a line for each state that the model does not
    /// allow.
    pub fn report(&self, test: &Test, allowed: &AllowedStates, model: MemoryModel) -> String {
        let total = |witness| {
            self.counts
                .iter()
                .filter(|(state, _)| test.satisfies_condition(state) == witness)
                .map(|(_, count)| count)
                .sum()
        };
        let (positive, negative) = (total(true), total(false));
        let mut lines = vec![
            print::title(test),
            format!("Histogram ({} states)", self.counts.len()),
        ];
        lines.extend(self.counts.iter().map(|(state, count)| {
            let mark = if test.satisfies_condition(state) == test.quantifier.is_existential() {
                '*'
            } else {
                ':'
            };
            format!("{count:<6}{mark}>{}", print::state_text(test, state))
        }));
        let (agreeing, others) = print::witnesses(test, positive, negative);
        let validated = if test.quantifier.holds(positive, negative) {
            "validated"
        } else {
            "NOT validated"
        };
        lines.extend([
            print::answer(test, positive, negative).into(),
            "\nWitnesses".into(),
            format!("Positive: {agreeing}, Negative: {others}"),
            format!("{} is {validated}", print::condition(test)),
            print::observation(test, positive, negative),
        ]);
        let verdict = if allowed.hit_unroll_limit {
            "Not reached within --unroll".into()
        } else {
            format!("FORBIDDEN by {}", model_name(model))
        };
        lines.extend(self.unlisted(allowed).map(|(state, count)| {
            format!(
                "{verdict}: {} (seen {count} of {} times)",
                print::state_text(test, state),
                positive + negative
            )
        }));
        lines.join("\n") + "\n\n"
    }
}
