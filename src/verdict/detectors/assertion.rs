//! Detects a failed assertion in the CPU's RTL.

use crate::{
    finding::{Cause, Diagnosis, Kind},
    program::Assertion,
    verdict::{
        context::{Context, Detection},
        view::RunView,
    },
};

/// Reports an assertion of the RTL that failed during the run.
pub fn detect(run: RunView, _: &mut Context) -> Detection {
    Ok(run
        .observation
        .assertion
        .as_ref()
        .map(|assertion| failed_assertion(run, assertion)))
}

/// The diagnosis for a failed assertion of the RTL.
fn failed_assertion(run: RunView, assertion: &Assertion) -> Diagnosis {
    let Assertion {
        file,
        line,
        text,
        cycle,
    } = assertion;
    let details = format!(
        "An assertion of the RTL failed in cycle {cycle} after power-on.\n\n  {file}:{line}\n  {text}\n\n\
             The simulator went on to the end of the run.\n{}",
        run.hart_positions()
    );
    let place = format!("{file}:{line}");
    let mut diagnosis =
        Diagnosis::new(Kind::Assertion, &place, format!("{place}: {text}"), details);
    diagnosis.cause = Cause::Assertion(place);
    diagnosis
}
