//! Tries each thing that hartfuzz needs of a SoC with a program of a few instructions.

use super::run_loop::Runner;
use crate::{
    backend::{BackendError, Snapshots},
    isa::{Interrupt, Symbols, assemble},
    profile::{Feature, Profile},
    program::{Ending, Image, Observation, Segment, layout},
};

const SOURCE: &str = include_str!("../../firmware/hooks.s");

/// A hook's name, and what was seen to work or what is wrong.
pub type HookResult = (&'static str, Result<String, HookError>);

#[derive(Debug, thiserror::Error)]
pub enum HookError {
    #[error(
        "the harts do not all run a few instructions after each reset. Check the reset, the boot \
         address, the hart ids and the way to RAM"
    )]
    Reset,
    #[error("the host does not see each hart's store. A write-back cache needs a coherent port")]
    Memory,
    #[error("a hart does not halt, or shows wrong registers")]
    Debug,
    #[error(
        "a hart never sees another's store. Caches that are not coherent need memory.uncached_base"
    )]
    Sharing,
    #[error("mip never shows the {0}. Check memory.clint_base and the wire")]
    Interrupt(Interrupt),
}

/// The address of the words to which each hart stores its id plus one.
fn answers_address(profile: &Profile) -> u64 {
    profile.memory.ram_base + layout::IMAGE_OFFSET
}

/// A program in which the harts answer, then wait for `line`, or with `shared` for each other.
fn image(profile: &Profile, line: Option<Interrupt>, shared: bool) -> Image {
    let memory = profile.memory;
    let answers = Segment {
        address: answers_address(profile),
        bytes: vec![0; 4 * layout::MAX_HARTS],
    };
    let shared = shared.then(|| memory.sync_address(answers.address));
    let symbols = Symbols::default()
        .value("ANSWERS", answers.address)
        .value("SHARED", shared.unwrap_or(0))
        .value("HARTS", profile.harts as u64)
        .value("LINE", line.map_or(0, Interrupt::bit))
        .value("SOFTWARE", Interrupt::MachineSoftware.bit())
        .value("TIMER", Interrupt::MachineTimer.bit())
        .value("MSIP", memory.msip(0))
        .value("MTIMECMP", memory.mtimecmp(0))
        .value("MSIP_SHIFT", memory.msip_shift())
        .value("MTIMECMP_SHIFT", memory.mtimecmp_shift())
        .value("START", answers.range().end)
        .value("EXIT", memory.ram_base + layout::EXIT_OFFSET)
        .value("FINISHED", layout::EXIT_FINISHED);
    let code = |source, address| {
        let assembled = assemble(source, address, profile.xlen(), &symbols);
        let mut bytes = assembled.expect("the firmware assembles").bytes;
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        Segment { address, bytes }
    };
    let entry = code("j START", memory.ram_base + layout::ENTRY_OFFSET);
    let body = code(SOURCE, answers.range().end);
    Image {
        results: vec![answers.range()],
        length: body.bytes.len() as u64 / 4,
        segments: vec![entry, answers, body],
        csrs: Vec::new(),
        checkpoints: Vec::new(),
    }
}

fn check(holds: bool, seen: impl Into<String>, error: HookError) -> Result<String, HookError> {
    holds.then(|| seen.into()).ok_or(error)
}

fn finished(seen: &Observation) -> bool {
    matches!(seen.ending, Ending::Finished | Ending::Wedged)
}

/// Tries each hook. If the reset does not work, the others cannot be tried.
pub async fn try_hooks(
    runner: &mut Runner,
    profile: &Profile,
) -> Result<Vec<HookResult>, BackendError> {
    tracing::info!("trying the hooks of {}", profile.name);
    let mut run = async |line, shared| {
        let image = image(profile, line, shared);
        runner.run_image(&image, 0, Snapshots::End).await
    };
    let (first, seen) = (run(None, false).await?, run(None, false).await?);
    let harts = profile.harts;
    let reset = check(
        finished(&first) && finished(&seen) && seen.test_cycles > 0,
        format!(
            "{harts} harts boot and finish in {} cycles",
            seen.test_cycles
        ),
        HookError::Reset,
    );
    if reset.is_err() {
        return Ok(vec![("reset", reset)]);
    }
    let answer = |hart: usize| Some(hart as u64 + 1);
    let stored =
        |hart: usize| seen.read(answers_address(profile) + 4 * hart as u64, 4) == answer(hart);
    let shown = |hart: usize| seen.harts[hart].as_ref().map(|s| s.gprs[10]) == answer(hart);
    let memory = check(
        (0..harts).all(stored),
        "the host sees each hart's store",
        HookError::Memory,
    );
    let debug = check(
        (0..harts).all(shown),
        "each hart shows its registers",
        HookError::Debug,
    );
    let sharing = check(
        finished(&run(None, true).await?),
        "each hart sees every other's store",
        HookError::Sharing,
    );
    let mut hooks = vec![
        ("reset", reset),
        ("memory", memory),
        ("debug", debug),
        ("sharing", sharing),
    ];
    let timer = profile.choices.timer && profile.weight(Feature::Timers) > 0.0;
    for (name, line, used) in [
        (
            "msip",
            Interrupt::MachineSoftware,
            profile.weight(Feature::Ipis) > 0.0,
        ),
        ("mtimecmp", Interrupt::MachineTimer, timer),
    ] {
        if used {
            let result = check(
                finished(&run(Some(line), false).await?),
                "the CLINT raises each hart's line",
                HookError::Interrupt(line),
            );
            hooks.push((name, result));
        }
    }
    Ok(hooks)
}
