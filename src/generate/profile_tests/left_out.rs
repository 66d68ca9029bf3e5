//! A profile that leaves keys out still gives programs that raise no false alarm. The model runs
//! with the full profile, and fills the CSRs that reset leaves undefined at random.

use toml::{Table, Value};

use super::random_profile;
use crate::{
    backend::{Snapshots, model::Model},
    generate::{Generator, timing_seed},
    profile::Profile,
    program::elf,
    random::Rng,
    verdict::Judge,
};

/// The keys that a core cannot be described without: the required ones, and those that say where it
/// departs from the manual or from a standard CLINT.
const REQUIRED_KEYS: &str = "version generator isa harts errata weights memory.ram_base memory.ram_size \
    memory.clint_base memory.clint_stride memory.uncached_base choices.software_interrupt \
    choices.absent_csrs memory.cache_shared_words";

/// The profile of a core that differs from the defaults wherever that can matter.
const FULL_PROFILE: &str = "version = 1
    isa = 'rv64imac'
    harts = 2
    modes = 'msu'
    paging = 'sv39'
    memory = { ram_base = 0x8000_0000, ram_size = '256K', clint_base = 0x200_0000, hole = 0x800_0000 }
    pmp = { regions = 8, granularity = 64 }
    weights = { length = 0.1, csrs = 10, privilege = 5, pmp = 10, counters = 10 }
    [choices]
    misaligned = 'work'
    accessed_dirty = 'update'
    direct = false
    vectored = true
    medeleg = 0xb3ff
    mideleg = 0x222
    mie = 0xaaa
    counteren = 7
    counters = ['minstret', 'mcountinhibit']
    physical_address_bits = 40
    reservation_bytes = '64K'
    timer = true";

/// The keys of `table` that a profile may leave out, such as `pmp.regions`.
fn optional_keys(table: &Table) -> Vec<String> {
    let is_kept = |key: &str| REQUIRED_KEYS.split(' ').any(|kept| kept == key);
    let keys = table.iter().flat_map(|(name, value)| match value {
        Value::Table(inner) if !is_kept(name) => {
            inner.keys().map(|key| format!("{name}.{key}")).collect()
        }
        _ => vec![name.clone()],
    });
    keys.filter(|key| !is_kept(key)).collect()
}

/// A copy of the profile `table` with `keys`, such as `pmp.regions`, removed.
fn without(table: &Table, keys: &[String]) -> Table {
    let mut table = table.clone();
    for key in keys {
        match key.split_once('.') {
            Some((name, key)) => table[name].as_table_mut().unwrap().remove(key),
            None => table.remove(key),
        };
    }
    table
}

/// Generates a program from the partial profile `stated`, and asserts that it passes on a model of
/// `core`. `Err` if the profile is refused.
fn run(stated: &Table, core: &Profile, seed: u64) -> Result<(), String> {
    let profile = Profile::parse(&stated.to_string(), "short").map_err(|e| e.to_string())?;
    let generator = Generator::new(&profile).map_err(|error| format!("profile short: {error}"))?;
    let program = generator.program(seed, 0).0;
    program.validate(&profile).unwrap();
    if profile.has_traps() {
        elf::export(&program.image, &profile, 0).unwrap();
    }
    let seen = Model::new(core).run(&program.image, timing_seed(seed, 0, 0), Snapshots::End);
    let verdict = Judge::new(profile.memory_model).judge(&program, &seen);
    assert_eq!(verdict.unwrap().diagnosis, None, "seed {seed} of\n{stated}");
    Ok(())
}

#[test]
fn any_one_key_or_all_may_be_left_out() {
    let (table, core) = (
        FULL_PROFILE.parse().unwrap(),
        Profile::parse(FULL_PROFILE, "full").unwrap(),
    );
    let keys = optional_keys(&table);
    assert!(keys.len() > 15);
    for (seed, key) in (0..).zip(keys.chunks(1).chain([&keys[..]])) {
        run(&without(&table, key), &core, seed).unwrap();
    }
}

/// `HARTFUZZ_CASES` sets the number of profiles, and `HARTFUZZ_FIRST_CASE` the first.
#[test]
fn a_random_profile_is_refused_by_key_or_raises_no_alarm() {
    let setting = |name, default| std::env::var(name).map_or(default, |n| n.parse().unwrap());
    let (first, cases) = (
        setting("HARTFUZZ_FIRST_CASE", 0),
        setting("HARTFUZZ_CASES", 100),
    );
    let mut accepted = 0;
    for case in first..first + cases {
        let rng = &mut Rng::new(&[case]);
        let table = random_profile::draw(rng);
        // Revision 1 of the generator assumes a value for each missing key, so it gets the whole
        // profile.
        let share = match table["generator"].as_integer() {
            Some(1) => 0.0,
            _ => rng.pick(&[0.0, 0.1, 0.5, 0.9]),
        };
        let mut keys = optional_keys(&table);
        // Keep `modes` for a core without traps: a profile that leaves it out is taken to have
        // traps.
        let has_traps = table["modes"].as_str() != Some("none");
        keys.retain(|key| rng.chance(share) && (has_traps || key != "modes"));
        // Keep `cache_block_bytes` if `line_bytes` is kept: the block size would default to the
        // line size.
        if !keys.iter().any(|key| key == "cache.line_bytes") {
            keys.retain(|key| key != "choices.cache_block_bytes");
        }
        // `zero_csrs` may list a `pmpaddr` that the core has, since `pmp.regions` overrules it. So
        // leave the two out together.
        if keys.iter().any(|key| key == "pmp.regions") {
            keys.push("choices.zero_csrs".into());
        }
        let stated = without(&table, &keys);
        println!("case {case} leaves out {keys:?} of\n{table}");
        let core = Profile::parse(&table.to_string(), "short").map_err(|e| e.to_string());
        match core.and_then(|core| run(&stated, &core, case)) {
            Ok(()) => accepted += 1,
            Err(error) => {
                let key = error.split(": ").nth(1).unwrap();
                assert!(
                    table.contains_key(key.split('.').next().unwrap()),
                    "{error}"
                );
            }
        }
    }
    println!("{accepted} of {cases} profiles were accepted");
    assert!(accepted >= cases / 2);
}
