//! Tests that probing the model recovers the profile that it runs under, for random legal profiles.

use super::{FixedCore, MEMORY, first_finding, model_of, probe, programs};
use crate::{
    backend::{
        Backend,
        model::{FaultSet, Model},
    },
    isa::{Extension, Mode},
    profile::{Misaligned, Paging, Profile},
    random::Rng,
};

/// The TOML of a random legal profile. It fixes every behaviour that the probe can observe, so that
/// the model picks none of them at random.
fn random_core(rng: &mut Rng) -> String {
    let xlen = rng.pick(&[32, 64]);
    let modes = rng.pick(&["none", "m", "mu", "msu", "msu"]);
    let mut isa = format!("rv{xlen}i");
    let float: &[&str] = if modes == "none" {
        &[""]
    } else {
        &["", "_f", "_d"]
    };
    for options in [
        &["", "_zmmul", "_m"],
        &["", "_a", "_zaamo", "_zalrsc"][..],
        float,
        &["", "_c"],
        &["", "_zifencei"],
    ] {
        isa += rng.pick(options);
    }
    let harts = rng.within(1..=3);
    let text = format!("version = 1\nisa = '{isa}'\nharts = {harts}\nmodes = '{modes}'\n");
    if modes == "none" {
        return text + "choices.misaligned = 'work'\n" + MEMORY;
    }
    let paging = match (modes == "msu" && rng.chance(0.8), xlen) {
        (false, _) => "none",
        (true, 32) => "sv32",
        (true, _) if harts == 2 => "sv48",
        (true, _) => "sv39",
    };
    let mut text = format!("{text}paging = '{paging}'\n{MEMORY}");
    text += [
        "",
        "boot_is_io = true\n",
        "boot_is_io = true\ncoherent_dma = true\n",
    ][harts as usize % 3];
    let mut one_of =
        |key: &str, values: &[&str]| text += &format!("{key} = {}\n", rng.pick(values));
    one_of("[pmp]\nregions", &["0", "1", "4", "16", "64"]);
    one_of("granularity", &["4", "64", "4096"]);
    one_of(
        "[choices]\nmisaligned",
        &["'trap'", "'trap'", "'access_fault'", "'work'"],
    );
    one_of(
        "misaligned_atomics",
        &["'trap'", "'trap'", "'access_fault'"],
    );
    one_of("misaligned_priority", &["'first'", "'last'"]);
    one_of("accessed_dirty", &["'fault'", "'update'"]);
    one_of("medeleg", &["0", "0xb15d", "0xb3ff"]);
    one_of("mideleg", &["0", "0x22", "0x222"]);
    one_of(
        "mie",
        if modes == "msu" {
            &["0x88", "0x8a", "0xaaa"]
        } else {
            &["0x8", "0x888"]
        },
    );
    one_of("counteren", &["0", "5", "7"]);
    one_of(
        "counters",
        &[
            "[]",
            "['mcycle', 'minstret']",
            "['minstret', 'instret', 'time', 'mcountinhibit']",
        ],
    );
    one_of("asid_bits", &["0", "4", "9"]);
    one_of("physical_address_bits", &["32", "34"]);
    one_of("reservation_bytes", &["8", "64", "512"]);

    one_of("cbie", &["[]", "[1]", "[1, 3]"]);
    one_of("tvec_alignment", &["4"]);
    one_of(
        "direct",
        &[
            "true\nvectored = false",
            "true\nvectored = true",
            "false\nvectored = true",
        ],
    );
    for key in ["clint_subword", "timer", "clint_atomics"] {
        one_of(key, &["true", "false"]);
    }
    for key in [
        "illegal_instruction",
        "breakpoint",
        "misaligned",
        "access_fault",
        "page_fault",
    ] {
        one_of(&format!("tval.{key}"), &["'zero'", "'informative'"]);
    }
    text
}

/// The profile keys that apply to this core, and that the probe must therefore recover.
fn visible_keys(core: &Profile) -> Vec<&'static str> {
    let (choices, has_pmp) = (&core.choices, core.pmp.regions > 0);
    let pages = core.paging != Paging::None;
    let has_atomics = core.isa.has(Extension::Zaamo) || core.isa.has(Extension::Zalrsc);
    let always_traps =
        choices.misaligned == Misaligned::Trap && choices.misaligned_atomics == Misaligned::Trap;
    let groups = [
        (true, "isa harts modes paging choices/misaligned"),
        (true, "memory/boot_is_io memory/coherent_dma"),
        (
            core.has_traps(),
            "pmp/regions choices/mie choices/counters choices/direct choices/vectored choices/timer choices/clint_subword",
        ),
        (
            core.has_traps(),
            "choices/tval/illegal_instruction choices/tval/breakpoint choices/tval/access_fault",
        ),
        (
            core.isa.has(Extension::Zicbom) && core.has_mode(Mode::User),
            "choices/cbie",
        ),
        (has_pmp, "pmp/granularity choices/physical_address_bits"),
        (
            has_atomics && core.has_traps(),
            "choices/misaligned_atomics",
        ),
        (
            always_traps,
            "choices/misaligned_priority choices/tval/misaligned",
        ),
        (core.has_mode(Mode::User), "choices/counteren"),
        (
            core.has_mode(Mode::Supervisor),
            "choices/medeleg choices/mideleg",
        ),
        (
            pages,
            "choices/accessed_dirty choices/asid_bits choices/physical_address_bits choices/tval/page_fault",
        ),
    ];
    let visible = groups.into_iter().filter(|(is_visible, _)| *is_visible);
    visible.flat_map(|(_, keys)| keys.split(' ')).collect()
}

#[tokio::test]
async fn the_probe_recovers_a_random_profile_and_what_it_learns_raises_no_alarm() {
    let mut measured_reservations = 0;
    for seed in 0..16 {
        let text = random_core(&mut Rng::new(&[seed]));
        let core = Profile::parse(&text, "core").unwrap();
        let model = model_of(&core);
        let bare = format!("version = 1\nharts = {}\n{MEMORY}", core.harts);
        let completion = probe(&bare, &model).await;
        let (learned, context) = (&completion.profile, format!("{text}\n{}", completion.text));
        assert!(
            learned.errata.is_empty(),
            "{:#?}\n{context}",
            completion.errata
        );
        let [expected, found] = [&core, learned].map(|p| serde_json::to_value(p).unwrap());
        for key in visible_keys(&core) {
            let pointer = format!("/{key}");
            assert_eq!(
                found.pointer(&pointer),
                expected.pointer(&pointer),
                "{key}\n{context}"
            );
        }
        if core.isa.has(Extension::Zalrsc) {
            // The model picks each run's reservation size at random, up to the profile's.
            let [bound, bytes] = [&core, learned].map(|p| p.choices.reservation_bytes);
            assert!(bytes <= bound, "{context}");
            measured_reservations += u32::from(bytes == bound && bound > 8);
        }
        assert_eq!(
            first_finding(learned, &model, programs()).await,
            None,
            "{context}"
        );
    }
    assert!(measured_reservations >= 2);
}

#[tokio::test]
async fn a_core_that_speculates_at_the_boot_address_is_not_said_to_have_io_there() {
    let bare = format!("version = 1\nisa = 'rv64ima'\nharts = 1\n{MEMORY}");
    let core = Profile::parse(&format!("{bare}boot_is_io = true"), "core").unwrap();
    let faults = FaultSet::named(&["device-speculated".to_owned()]);
    let model = FixedCore(|| Box::new(Model::new(&core).with_faults(faults)) as Box<dyn Backend>);
    let completion = probe(&bare, &model).await;
    assert!(!completion.profile.memory.boot_is_io);
    assert!(
        completion
            .notes
            .iter()
            .any(|note| note.contains("memory.boot_is_io"))
    );
}
