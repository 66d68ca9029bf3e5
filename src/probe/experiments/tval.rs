//! What each kind of exception writes to `mtval`.

use crate::{
    isa::{
        Cause::{self, *},
        Mode,
    },
    probe::{
        answer::{Answer, Snippet, unanimous},
        error::Result,
        facts::FoundErratum,
        prober::Prober,
    },
};

/// Each `choices.tval` key of a profile, with the exceptions that it covers.
#[rustfmt::skip]
const KEYS: [(&str, &[Cause]); 5] = [
    ("choices.tval.illegal_instruction", &[IllegalInstruction]),
    ("choices.tval.breakpoint", &[Breakpoint]),
    ("choices.tval.misaligned", &[LoadMisaligned, StoreMisaligned, FetchMisaligned]),
    ("choices.tval.access_fault", &[LoadAccessFault, StoreAccessFault, FetchAccessFault]),
    ("choices.tval.page_fault", &[LoadPageFault, StorePageFault, FetchPageFault]),
];

/// An exception that was raised correctly, as a sample of what `mtval` holds after it.
pub struct Sample {
    pub cause: Cause,
    /// The only value other than zero that `mtval` may hold.
    pub informative: u64,
    /// The code that raised the exception.
    pub snippet: Snippet,
    /// What the hart recorded, with the value of `mtval`.
    pub answer: Answer,
}

impl Sample {
    /// The profile's word for what `mtval` held: `zero`, `informative` or `unknown`.
    fn choice(&self) -> &'static str {
        match self.answer.trap.map(|trap| trap.tval) {
            Some(0) => "zero",
            Some(tval) if tval == self.informative => "informative",
            _ => "unknown",
        }
    }
}

/// Learns what each kind of exception writes to `mtval`. `samples` covers the faulting accesses,
/// and illegal instructions and a breakpoint are tried here.
pub async fn learn(p: &mut Prober<'_>, mut samples: Vec<Sample>) -> Result {
    if !p.frame.reads_mtval {
        return Ok(());
    }
    // Each snippet leaves in a4 the one non-zero value that `mtval` may hold.
    let illegal = |setup: &str, instruction: &str| {
        let read = "la t0, 1f; lhu a4, 2(t0); slli a4, a4, 16; lhu t0, 0(t0); or a4, a4, t0";
        (
            IllegalInstruction,
            format!("{read}; {setup}; 1: @{instruction}; ecall"),
        )
    };
    let mut cases = vec![
        (Breakpoint, "la a4, 1f; 1: @ebreak".to_owned()),
        illegal("nop", "csrw mhartid, zero"),
        illegal("nop", "csrr t0, 0x3ff"),
    ];
    if p.known().has_mode(Mode::User) {
        cases.extend(["mret", "csrr t0, mstatus"].map(|code| illegal("jal to_user", code)));
    }
    let snippet = |(_, code): &(_, String)| Snippet::from(format!("jal fill_mtval; {code}"));
    let answers = p.ask_each(cases.iter().map(snippet)).await?;
    for (case, answer) in cases.iter().zip(answers) {
        if answer.exception() == Some(case.0) {
            samples.push(Sample {
                cause: case.0,
                informative: answer.a4,
                snippet: snippet(case),
                answer,
            });
        }
    }

    for (key, causes) in KEYS {
        let own = samples
            .iter()
            .filter(|sample| causes.contains(&sample.cause));
        let choice = unanimous(own.map(Sample::choice));
        p.facts.learn(key, choice.unwrap_or("unknown"));
    }
    for sample in samples.iter().filter(|sample| sample.choice() == "unknown") {
        let code = sample.cause as u8;
        p.facts.add_erratum(FoundErratum::new(
            &format!("wrong-mtval-of-cause-{code}"),
            &format!(
                "mtval is neither zero nor informative after this exception: {}",
                sample.cause
            ),
            &format!("cause = {code}, spoils = \"mtval\""),
            &sample.snippet,
            &sample.answer,
        ));
    }
    Ok(())
}
