//! What a broken CPU sends back. The input is a list of edits to a right run.

use std::sync::LazyLock;

use super::Input;
use crate::{
    backend::{Snapshots, exec::parse_signature, model::Model},
    generate::Generator,
    profile::{Feature, Profile},
    program::{Ending, Filter, Observation, Program, Snapshot, elf::Standalone},
    verdict::{Judge, Tally},
};

struct Run {
    profile: Profile,
    program: Program,
    observation: Observation,
}

static RUNS: LazyLock<Vec<Run>> = LazyLock::new(|| {
    let run = |(index, soc)| {
        let mut profile = Profile::load(soc).unwrap();
        profile.weights.switch_off(Feature::Length);
        let (program, _) = Generator::new(&profile).unwrap().program(1, index);
        let observation = Model::new(&profile).run(&program.image, 1, Snapshots::Block);
        Run {
            profile,
            program,
            observation,
        }
    };
    let socs = ["rocket2", "rocket2", "rocket4", "spike32", "vexriscv2"];
    (0..).zip(socs).map(run).collect()
});

/// It is judged whole, log by log, or as the signature of an outside simulator.
pub fn cpu(bytes: &[u8]) {
    let input = &mut Input(bytes);
    let run = &RUNS[input.below(RUNS.len())];
    let (program, mut observation) = (&run.program, run.observation.clone());
    let (mut judge, way) = (Judge::new(run.profile.memory_model), input.below(4));
    if way == 0 {
        observation = from_signature(run, input);
    } else if way == 1 {
        observation.blocks.clear();
    }
    while !input.is_spent() {
        edit(&mut observation, input);
    }
    if way == 2 {
        for log in Filter::new(program).logs {
            let _ = judge.judge_part(program, &observation, &log.subject, &mut Tally::default());
        }
    } else {
        let _ = judge.judge(program, &observation);
    }
}

fn from_signature(run: &Run, input: &mut Input) -> Observation {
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

fn edit(observation: &mut Observation, input: &mut Input) {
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
        3..6 => edit_state(input.pick(harts).and_then(Option::as_mut), input),
        6..9 => {
            let stops = input.pick(blocks);
            edit_state(stops.and_then(|stops| input.pick(stops)), input);
        }
        9 => {
            if let Some(stops) = input.pick(blocks) {
                stops.resize(input.below(stops.len() + 2), Snapshot::default());
            }
        }
        _ => {
            let words = input.pick(memory).map(|s| s.bytes.as_chunks_mut::<8>().0);
            let words = words.unwrap_or_default();
            // A neighbour's value is often one that some hart has stored.
            let other = input
                .pick(words)
                .map_or(0, |word| u64::from_le_bytes(*word));
            if let Some(word) = input.pick(words) {
                let own = u64::from_le_bytes(*word);
                *word = [other, input.instead_of(own)][input.below(2)].to_le_bytes();
            }
        }
    }
}

fn edit_state(state: Option<&mut Snapshot>, input: &mut Input) {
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
        *register = input.instead_of(*register);
    }
}
