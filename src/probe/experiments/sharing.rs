//! Probes memory that harts share: cache coherence, LR/SC reservations and atomicity.

use crate::{
    isa::Extension,
    probe::{
        answer::Snippet,
        document::size,
        error::{ProbeError, Result},
        facts::FoundErratum,
        prober::Prober,
    },
};

/// The size of a page, in bytes.
const PAGE: u64 = 4096;
/// The runs in which the reservation set is measured, since its size may vary.
const RESERVATION_RUNS: u32 = 6;

/// Whether all harts get through barriers whose counters are at `address`.
async fn harts_meet_at(p: &mut Prober<'_>, address: &str) -> Result<bool> {
    let code = format!("li t0, {address}; .rept 4; jal meet; .endr");
    let answers = p.ask_all_harts(Snippet::looping(code, 200)).await?;
    Ok(answers.iter().all(|answer| answer.value().is_some()))
}

/// Checks that harts see each other's stores: one that spins on a word in a cache that is not
/// coherent never sees it change.
pub async fn coherence(p: &mut Prober<'_>) -> Result {
    let memory = p.known().memory;
    if p.known().harts == 1 {
        return Ok(());
    }
    if !harts_meet_at(p, "SHARED_DATA").await? {
        let address = memory.sync_address(memory.ram_base);
        return Err(ProbeError::NothingShared { address });
    }
    if memory.uncached_base.is_some() {
        let note = match harts_meet_at(p, "DATA").await? {
            true => {
                "the caches look coherent, so memory.uncached_base may only keep races out of them"
            }
            false => "the caches are not coherent, so races go through memory.uncached_base",
        };
        p.facts.note(note);
    }
    Ok(())
}

/// Learns the size of the reservation set: how far from its LR's address an SC can succeed.
pub async fn reservation(p: &mut Prober<'_>) -> Result {
    if !p.known().isa.has(Extension::Zalrsc) {
        return Ok(());
    }
    // This code tries an SC at each power-of-two distance above and below its LR's address, and
    // leaves in a1 the OR of the distances at which the SC succeeded.
    let code = format!(
        "li t0, DATA; li t1, 8; li t5, {PAGE}
         1: add t2, t0, t1; li t3, 3
         2: lr.w t4, (t0); sc.w t4, zero, (t2); beqz t4, 3f
         lr.w t4, (t2); sc.w t4, zero, (t0); beqz t4, 3f
         addi t3, t3, -1; bnez t3, 2b; j 4f
         3: or a1, a1, t1
         4: slli t1, t1, 1; bgeu t5, t1, 1b"
    );
    let mut distances = 0;
    for timing_seed in (0..RESERVATION_RUNS).rev() {
        p.timing_seed = timing_seed;
        let answer = p.ask(Snippet::looping(&code, 400)).await?;
        distances |= answer.value().unwrap_or(PAGE);
    }
    let bytes = match distances {
        ..PAGE => (distances + 1).next_power_of_two().max(8),
        // An SC succeeded a whole page away from its LR, so the core may not compare addresses at
        // all.
        _ => 1 << 32,
    };
    let stated_value_is_valid = p.stated().choices.reservation_bytes >= bytes;
    p.facts.learn_among_valid(
        "choices.reservation_bytes",
        size(bytes),
        stated_value_is_valid,
    );
    Ok(())
}

/// A test in which all harts contend for one word atomically. Its code leaves zero in a1 if it
/// passes.
struct AtomicityTest {
    /// The extension that the test needs.
    extension: Extension,
    /// The profile's key for the weight of the feature under test.
    weight: &'static str,
    /// The name of the erratum of a core that fails the test.
    name: &'static str,
    /// What a core that fails the test does. It becomes the erratum's note.
    note: &'static str,
    /// The assembly that all harts run.
    code: &'static str,
}

const ATOMICITY_TESTS: [AtomicityTest; 2] = [
    AtomicityTest {
        extension: Extension::Zaamo,
        weight: "weights.amos",
        name: "amo-not-atomic",
        note: "AMOs of different harts lose each other's updates",
        code: "li t0, SHARED_DATA; addi a4, t0, 128; jal meet; li t1, 1; li t2, 32
               1: amoadd.w zero, t1, (a4); addi t2, t2, -1; bnez t2, 1b
               jal meet; lw a1, 0(a4); addi a1, a1, -32 * ACTIVE_HARTS",
    },
    // Hart 1 keeps storing larger values. If hart 0 loads a larger one than its LR did, its SC must
    // fail. A smaller one is a stale load, which is another bug.
    AtomicityTest {
        extension: Extension::Zalrsc,
        weight: "weights.lr_sc",
        name: "reservation-survives-store",
        note: "an SC succeeds though another hart has stored to the word since the LR",
        code: "li t0, SHARED_DATA; addi a4, t0, 128; jal meet; li t4, 32
               li t1, 1; beq a0, t1, 3f; bnez a0, 4f
               1: lr.w t1, (a4); .rept 16; nop; .endr; lw t2, 0(a4); sc.w t3, t1, (a4)
               bnez t3, 2f; bgeu t1, t2, 2f; addi a1, a1, 1
               2: addi t4, t4, -1; bnez t4, 1b
               sw a4, 64(a4); j 4f
               3: addi t1, t1, 1; sw t1, 0(a4); lw t2, 64(a4); beqz t2, 3b
               4:",
    },
];

/// Checks that AMOs and LR/SC are atomic between harts, and turns off those that are not.
pub async fn atomicity(p: &mut Prober<'_>) -> Result {
    // Separate copies of a single-hart core share no atomics, which is not a bug of that core.
    let litex = p.stated().litex.as_ref();
    let are_copies = litex.is_some_and(|litex| litex.copy_per_hart);
    for test in ATOMICITY_TESTS {
        if p.known().harts == 1 || !p.known().isa.has(test.extension) {
            continue;
        }
        if are_copies {
            p.facts.learn(test.weight, 0);
            let note = format!("{} is 0, since the harts are separate cores", test.weight);
            p.facts.note(note);
            continue;
        }
        let snippet = Snippet::looping(test.code, 1000);
        let answers = p.ask_all_harts(snippet.clone()).await?;
        let Some(answer) = answers.iter().find(|answer| answer.value() != Some(0)) else {
            continue;
        };
        let AtomicityTest {
            name, note, weight, ..
        } = test;
        if p.known().memory.uncached_base.is_some() {
            // This is no erratum: the ISA manual lets a region, such as an uncached one, lack
            // atomics.
            p.facts.learn(weight, 0);
            p.facts.note(format!(
                "{weight} is 0, since at memory.uncached_base {note}"
            ));
        } else if answers
            .iter()
            .all(|answer| answer.hung() || answer.value() == Some(0))
        {
            // Another hart's endless stores may starve a loop, and switching the feature off would
            // hide its real bugs.
            p.facts
                .note(format!("the test for `{name}` hung, and so shows nothing"));
        } else {
            let avoid = format!("feature = \"{}\"", weight.trim_start_matches("weights."));
            p.facts
                .add_erratum(FoundErratum::new(name, note, &avoid, &snippet, answer));
        }
    }
    Ok(())
}
