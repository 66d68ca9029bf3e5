//! Misaligned loads and stores that race.
//!
//! # Why this raises no false alarm
//!
//! The manual lets a core split such an access into parts of any size, which are not ordered with
//! each other but are ordered as usual with all other accesses. Single bytes allow the most
//! outcomes, so the checker gets one access for each byte (`verdict/execution.rs`). No rule of
//! RVWMO orders two of them, since they share no byte and nothing lies between them. TSO and SC
//! would, so profiles with those models get no such races. Nor do shared words that lie in an
//! uncached region, where a core need not support them.
//!
//! Every byte of an access lies in a word of its section, and none crosses a page.

use super::extension_words;
use crate::{
    anchor::sync,
    emit::{Emitter, ram_map::PAGE},
    generate::rates,
    profile::{Feature, MemoryModel, Misaligned},
};

/// Whether the profile allows misaligned accesses to race.
fn may_race_misaligned(e: &Emitter) -> bool {
    let profile = e.profile();
    profile.weight(Feature::MisalignedRaces) > 0.0
        && profile.choices.misaligned == Misaligned::Work
        && profile.memory_model == MemoryModel::Rvwmo
        && profile.memory.uncached_base.is_none()
}

/// Draws the share of misaligned accesses among a section's accesses to words of mixed sizes.
pub fn draw_rate(e: &mut Emitter) -> f64 {
    match may_race_misaligned(e) {
        true => e.rng().pick(&[0.0, 0.2, 0.5]) * e.profile().weight(Feature::MisalignedRaces),
        false => 0.0,
    }
}

/// At times, two adjacent words near `address` for the next section's misaligned accesses to span.
/// Half of the pairs lie across two cache lines.
pub fn draw_neighbours(e: &mut Emitter, address: u64, line_bytes: u64) -> Option<[u64; 2]> {
    if !may_race_misaligned(e) || !rates::chance(e, Feature::MisalignedRaces, 0.3) {
        return None;
    }
    let first = e.rng().pick(&[address, (address | (line_bytes - 1)) - 7]);
    let pair = [first, first + 8];
    // Avoid the last line of each frame, which holds the constant that identifies the frame.
    let is_usable = |word: u64| {
        word % PAGE < PAGE - line_bytes
            && !extension_words::is_reserved(e, word)
            && sync::is_unused(e, word)
    };
    pair.into_iter().all(is_usable).then_some(pair)
}

/// Draws the size and the address of a misaligned access that starts in the word at `word`. It may
/// extend into the next word only if `has_next` says that this is a shared word too.
pub fn draw_bytes(e: &mut Emitter, word: u64, has_next: bool) -> (usize, u64) {
    let widest = e.xlen().bytes();
    let size = e.rng().pick(&[2, 4, widest]);
    let (spanning, any) = (
        8 - e.rng().within(1..=size as i32 - 1) as u64,
        e.rng().bits(),
    );
    if has_next && any & 3 != 0 {
        return (size, word + spanning);
    }
    let size = size.min(4);
    let offsets: &[u64] = if size == 2 { &[1, 3, 5] } else { &[1, 2, 3] };
    (size, word + offsets[(any >> 2) as usize % 3])
}

#[cfg(test)]
mod tests {
    use crate::{
        backend::{
            Snapshots,
            model::{FaultSet, Model},
        },
        finding::Kind,
        generate::Generator,
        profile::Profile,
        program::{Action, Observation, Program, Step},
        verdict::Judge,
    };

    /// A profile with the TOML `keys`, and weights that favour misaligned races.
    fn profile(keys: &str) -> Profile {
        let weights = "[weights]\nmisaligned_races = 2\nlength = 0.3";
        Profile::parse(
            &format!("version = 1\nname = \"test\"\n{keys}\n{weights}"),
            "test",
        )
        .unwrap()
    }

    fn is_misaligned(step: &&Step) -> bool {
        step.size > 0 && !step.address.is_multiple_of(step.size.into())
    }

    fn misaligned_steps(program: &Program) -> impl Iterator<Item = &Step> {
        let steps = program.sections.iter().flat_map(|section| &section.steps);
        steps.flatten().filter(is_misaligned)
    }

    /// Runs `program` on a model with `faults` planted. Gives what it observed, and the kind of any
    /// finding.
    fn run(profile: &Profile, program: &Program, faults: &[String]) -> (Observation, Option<Kind>) {
        let mut model = Model::new(profile).with_faults(FaultSet::named(faults));
        let observation = model.run(&program.image, 1, Snapshots::End);
        let verdict = Judge::new(profile.memory_model).judge(program, &observation);
        let verdict = verdict.unwrap();
        assert_eq!(verdict.tally.undecided, 0);
        (observation, verdict.diagnosis.map(|found| found.kind))
    }

    /// Counts the misaligned loads that read only some of their bytes from an aligned store
    /// covering them.
    fn torn_loads(program: &Program, observation: &Observation) -> usize {
        let mut torn = 0;
        for section in &program.sections {
            let steps = || section.steps.iter().flatten();
            for (load, store) in steps()
                .filter(is_misaligned)
                .flat_map(|l| steps().map(move |s| (l, s)))
            {
                let (Action::Load { log }, Action::Store { value }) = (load.action, store.action)
                else {
                    continue;
                };
                let offset = load.address.wrapping_sub(store.address);
                if load.size == 4 && store.size == 8 && offset < 4 && !is_misaligned(&store) {
                    let differing = (log.read(observation).unwrap() ^ value >> (8 * offset)) as u32;
                    let same = differing.to_le_bytes().iter().filter(|&&b| b == 0).count();
                    torn += usize::from((2..4).contains(&same));
                }
            }
        }
        torn
    }

    #[test]
    fn torn_accesses_raise_no_alarm() {
        let mut torn = 0;
        for base in ["qemu", "qemu32"] {
            let profile = profile(&format!("base = \"{base}\""));
            let (generator, mut across_lines) = (Generator::new(&profile).unwrap(), 0);
            for index in 0..5 {
                let (program, _) = generator.program(2, index);
                program.validate(&profile).unwrap();
                let (observation, finding) = run(&profile, &program, &[]);
                assert_eq!(finding, None, "{base}: {index}");
                torn += torn_loads(&program, &observation);
                let crosses = |step: &&Step| step.address % 64 + u64::from(step.size) > 64;
                across_lines += misaligned_steps(&program).filter(crosses).count();
            }
            assert!(across_lines > 0, "{base}");
        }
        assert!(torn > 0);
    }

    #[test]
    fn a_store_that_rewrites_its_neighbours_is_found() {
        let profile = profile("base = \"qemu\"");
        let (generator, fault) = (
            Generator::new(&profile).unwrap(),
            ["misaligned-merge".into()],
        );
        let mut programs = (0..20).map(|index| generator.program(2, index).0);
        let found = programs.find_map(|program| run(&profile, &program, &fault).1);
        assert_eq!(found, Some(Kind::MemoryOrder));
    }

    #[test]
    fn misaligned_accesses_do_not_race_if_they_trap_or_under_tso() {
        for keys in [
            "base = \"spike\"",
            "base = \"qemu\"\nmemory_model = \"tso\"",
        ] {
            let (program, _) = Generator::new(&profile(keys)).unwrap().program(2, 0);
            assert_eq!(misaligned_steps(&program).count(), 0, "{keys}");
        }
    }
}
