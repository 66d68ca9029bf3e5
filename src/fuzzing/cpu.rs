//! Fuzzes the judge with results that a broken CPU might send back. The fuzzer's input is a list of
//! edits to the observation of a correct run.

use std::sync::LazyLock;

use super::fuzz_input::FuzzInput;
use crate::{
    backend::{Snapshots, exec::parse_signature, model::Model},
    generate::Generator,
    profile::{Feature, Profile},
    program::{Ending, Observation, Program, RerunFilter, Snapshot, elf::Standalone},
    verdict::{Judge, Tally},
};

/// A generated program and its passing run on the model, which the fuzzer's input then corrupts.
struct CorrectRun {
    profile: Profile,
    program: Program,
    /// What a run left behind: how it ended, the harts' registers and the logged results.
    observation: Observation,
}

/// Passing runs on several profiles. Each fuzz input picks one to corrupt.
static CORRECT_RUNS: LazyLock<Vec<CorrectRun>> = LazyLock::new(|| {
    let run = |(index, soc)| {
        let mut profile = Profile::load(soc).unwrap();
        profile.weights.switch_off(Feature::Length);
        let (program, _) = Generator::new(&profile).unwrap().program(1, index);
        let observation = Model::new(&profile).run(&program.image, 1, Snapshots::Block);
        CorrectRun {
            profile,
            program,
            observation,
        }
    };
    let socs = ["rocket2", "rocket2", "rocket4", "spike32", "vexriscv2"];
    (0..).zip(socs).map(run).collect()
});

/// The fuzz target for the judge. Corrupts a passing run as `bytes` dictate and judges it: whole,
/// log by log, or as read from an external simulator's signature.
pub fn cpu(bytes: &[u8]) {
    let input = &mut FuzzInput::new(bytes);
    let run = &CORRECT_RUNS[input.below(CORRECT_RUNS.len())];
    let (program, mut observation) = (&run.program, run.observation.clone());
    let (mut judge, mode) = (Judge::new(run.profile.memory_model), input.below(4));
    if mode == 0 {
        observation = from_signature(run, input);
    } else if mode == 1 {
        observation.blocks.clear();
    }
    while !input.is_empty() {
        edit(&mut observation, input);
    }
    if mode == 2 {
        for log in RerunFilter::new(program).logs {
            let _ =
                judge.judge_rerun_log(program, &observation, &log.subject, &mut Tally::default());
        }
    } else {
        let _ = judge.judge(program, &observation);
    }
}

/// The observation that results if the rest of `input` is an external simulator's memory signature.
fn from_signature(run: &CorrectRun, input: &mut FuzzInput) -> Observation {
    let signature = Standalone::new(&run.program.image, &run.profile, 1)
        .unwrap()
        .signature;
    let bytes = input.bytes(usize::MAX);
    let mut bytes = parse_signature(&String::from_utf8_lossy(bytes)).unwrap_or(bytes.to_vec());
    let range = signature.range();
    bytes.resize((range.end - range.start) as usize, 0);
    signature
        .read(&bytes)
        .unwrap_or_else(|| signature.read_unfinished(&bytes))
}

/// Makes one change, which `input` chooses, to the observation's ending, registers or memory.
fn edit(observation: &mut Observation, input: &mut FuzzInput) {
    let Observation {
        ending,
        harts,
        memory,
        blocks,
        ..
    } = observation;
    match input.below(16) {
        0 => {
            let hart = input.below(harts.len());
            *ending =
                [Ending::StrayTrap { hart }, Ending::Watchdog, Ending::Wedged][input.below(3)];
        }
        1 => *input.pick(harts).unwrap() = None,
        2 => memory.clear(),
        3..6 => edit_snapshot(input.pick(harts).and_then(Option::as_mut), input),
        6..9 => {
            let snapshots = input.pick(blocks);
            edit_snapshot(snapshots.and_then(|snapshots| input.pick(snapshots)), input);
        }
        9 => {
            if let Some(snapshots) = input.pick(blocks) {
                snapshots.resize(input.below(snapshots.len() + 2), Snapshot::default());
            }
        }
        _ => {
            let words = input.pick(memory).map(|s| s.bytes.as_chunks_mut::<8>().0);
            let words = words.unwrap_or_default();
            // Copying another logged word often gives a value that some hart did store, which takes
            // the memory-model checker further than a random value would.
            let other = input
                .pick(words)
                .map_or(0, |word| u64::from_le_bytes(*word));
            if let Some(word) = input.pick(words) {
                let own = u64::from_le_bytes(*word);
                *word = [other, input.mutate(own)][input.below(2)].to_le_bytes();
            }
        }
    }
}

/// Changes the pc or one register of a snapshot, as `input` chooses.
fn edit_snapshot(state: Option<&mut Snapshot>, input: &mut FuzzInput) {
    let Some(state) = state else { return };
    let register = match input.below(4) {
        0 => Some(&mut state.pc),
        1 => input.pick(&mut state.gprs),
        2 => input.pick(&mut state.fprs),
        _ => {
            let index = input.below(state.csrs.len());
            state.csrs.values_mut().nth(index)
        }
    };
    if let Some(register) = register {
        *register = input.mutate(*register);
    }
}
