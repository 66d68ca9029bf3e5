//! The first runs, which find the XLEN and the number of harts, as all later experiments need.

use std::time::{Duration, Instant};

use super::{
    draft::Draft,
    error::{ProbeError, Result},
    prober::Prober,
};
use crate::{backend::BackendLauncher, isa::Xlen, profile::Profile, program::layout::MAX_HARTS};

/// An external simulator gets this long for an experiment, plus [`TIMEOUT_FACTOR`] times the time
/// that its first run took.
const BASE_TIMEOUT: Duration = Duration::from_secs(10);
/// An experiment on an external simulator may take this many times as long as its first run.
const TIMEOUT_FACTOR: u32 = 30;
/// The default timeout while the XLEN is a guess: code for the wrong one may hang a simulator.
const GUESS_TIMEOUT_SECONDS: u64 = 60;

/// Starts the core with the first of the candidate profiles under which all its harts answer.
pub async fn boot<'a>(launcher: &'a dyn BackendLauncher, draft: &Draft) -> Result<Prober<'a>> {
    let mut first_error = None;
    for mut profile in draft.candidates()? {
        if draft.get("isa").is_none() {
            let exec = profile.exec.get_or_insert_default();
            exec.timeout_seconds.get_or_insert(GUESS_TIMEOUT_SECONDS);
        }
        let harts = profile.harts;
        let facts = draft.initial_facts(&profile)?;
        let mut prober = Prober::new(launcher, profile, facts);
        let start = Instant::now();
        let error = match all_harts_answer(&mut prober).await {
            Ok(true) => {
                shorten_timeout(&mut prober, start.elapsed());
                if draft.get("harts").is_none() {
                    count_harts(&mut prober).await?;
                }
                return Ok(prober);
            }
            Ok(false) => ProbeError::DoesNotBoot { harts },
            Err(error) => error,
        };
        first_error.get_or_insert(error);
    }
    Err(first_error.expect("there is a candidate"))
}

/// Whether every hart runs a short snippet and reports the result that the assumed XLEN gives.
async fn all_harts_answer(prober: &mut Prober<'_>) -> Result<bool> {
    let (xlen, harts) = (prober.known().xlen(), prober.known().harts);
    tracing::info!("trying {harts} harts of RV{}", xlen.bits());
    // RV32 code stores only the low half of a register. So shift the top bits down, where they show
    // whether the core is really RV64.
    let snippet = "li a1, -1; srli a1, a1, 31; srli a1, a1, 31".into();
    let expected = if xlen == Xlen::Rv64 { 3 } else { 0 };
    let answers = prober.run(&[snippet], harts).await?;
    Ok(answers.iter().all(|a| a.value() == Some(expected)))
}

/// Lowers the simulator's timeout. Some experiments hang a legal core, and a timeout that suits
/// whole programs would waste hours on them.
fn shorten_timeout(prober: &mut Prober, start_time: Duration) {
    let mut profile = prober.stated().clone();
    let seconds = (BASE_TIMEOUT + start_time * TIMEOUT_FACTOR).as_secs();
    let limit = &mut profile.exec.get_or_insert_default().timeout_seconds;
    *limit = Some(limit.unwrap_or(seconds).min(seconds));
    prober.restart(profile);
}

/// Counts the harts by the CLINT's writable `msip` words. Falls back on one hart unless all of
/// those harts then answer.
async fn count_harts(prober: &mut Prober<'_>) -> Result {
    let mut counted = 1;
    while counted < MAX_HARTS {
        let code = format!(
            "li t0, MSIP + {counted} * MSIP_STRIDE; li t1, 1; sw t1, 0(t0); fence; lw a1, 0(t0); sw zero, 0(t0)"
        );
        if prober.ask(code).await?.value() != Some(1) {
            break;
        }
        counted += 1;
    }
    for harts in [counted, 1] {
        prober.facts.learn("harts", harts as i64);
        let profile = Profile {
            harts: prober.known().harts,
            ..prober.stated().clone()
        };
        prober.restart(profile);
        if matches!(all_harts_answer(prober).await, Ok(true)) {
            break;
        }
    }
    Ok(())
}
