//! A rule of the ISA manual that leaves the core no choice, with code that shows whether it holds.

use crate::{
    isa::Cause,
    probe::{
        answer::{Answer, Snippet},
        error::Result,
        facts::FoundErratum,
        prober::Prober,
    },
};

/// A requirement of the ISA manual, with code that tests it and the erratum for a core that fails.
pub struct Rule {
    /// The name of the erratum of a core that breaks the rule. Rules may share one.
    pub name: &'static str,
    /// What a core that breaks the rule does. It becomes the erratum's note.
    pub note: &'static str,
    /// The contents of the erratum's `avoid` table, as TOML.
    pub avoid: &'static str,
    /// Whether the rule can be tested on the core, as far as it is known.
    pub applies: fn(&Prober) -> bool,
    /// What each snippet does on a core that obeys the rule.
    pub expects: Expectation,
    /// Snippets, each of which must meet the expectation.
    pub code: &'static [&'static str],
}

/// What a rule's snippet does on a correct core.
#[derive(Clone, Copy)]
pub enum Expectation {
    /// The snippet runs to its end, and leaves zero in a1.
    Zero,
    /// The instruction under test raises this exception.
    Raises(Cause),
}

impl Expectation {
    fn is_met_by(self, answer: &Answer) -> bool {
        match self {
            Self::Zero => answer.value() == Some(0),
            Self::Raises(cause) => answer.exception() == Some(cause),
        }
    }
}

/// Runs the snippets of each rule that applies, and records an erratum for each broken rule.
pub async fn check(p: &mut Prober<'_>, rules: &[Rule]) -> Result {
    let applicable = rules.iter().filter(|rule| (rule.applies)(p));
    let cases: Vec<_> = applicable
        .flat_map(|rule| rule.code.iter().map(move |&code| (rule, code)))
        .collect();
    let answers = p.ask_each(cases.iter().map(|&(_, code)| code)).await?;
    for ((rule, code), answer) in cases.into_iter().zip(answers) {
        // Ask `applies` again, since an erratum from an earlier rule may explain this answer.
        if !rule.expects.is_met_by(&answer) && (rule.applies)(p) {
            let (name, snippet) = (rule.name, Snippet::from(code));
            let erratum = FoundErratum::new(name, rule.note, rule.avoid, &snippet, &answer);
            p.facts.add_erratum(erratum);
        }
    }
    Ok(())
}

/// Whether the core has not shown the erratum of this name.
pub fn lacks_erratum(p: &Prober, name: &str) -> bool {
    p.facts.errata().iter().all(|erratum| erratum.name != name)
}
