//! Fuzzes the parsers of the text files that users bring.

use std::{io::BufReader, sync::LazyLock};

use crate::{
    generate::Generator,
    litmus::{self, Harness, Options},
    profile::{Feature, MemoryModel, Profile},
    rvwmo::{self, Checker, TraceReader, Verdict},
    soc::Description,
};

/// The profile of a four-hart Rocket SoC, for the fuzz targets that need some profile.
static ROCKET: LazyLock<Profile> = LazyLock::new(|| Profile::load("rocket4").unwrap());

/// The fuzz target for litmus tests: parses one, lists its final states, and assembles it.
pub fn litmus(bytes: &[u8]) {
    let Ok(test) = litmus::parse(&String::from_utf8_lossy(bytes)) else {
        return;
    };
    let options = Options {
        split_accesses: bytes.len().is_multiple_of(2),
        max_steps: 300_000,
        ..Options::DEFAULT
    };
    if let Ok(allowed) = litmus::explore(&test, &options, &mut Checker::default()) {
        litmus::herd_report(&test, &allowed);
        let _ = Harness::new(&test, &ROCKET, 2, 1);
    }
}

/// The fuzz target for memory traces: checks and explains each. A stronger model must allow no more
/// than a weaker one.
pub fn trace(bytes: &[u8]) {
    // Use a small buffer, so that lines arrive in pieces, as they do from a pipe.
    let mut reader = TraceReader::new(BufReader::with_capacity(61, bytes));
    let mut checker = Checker::default();
    while let Ok(Some(trace)) = reader.next_trace() {
        let models = [MemoryModel::Rvwmo, MemoryModel::Tso, MemoryModel::Sc];
        let verdicts = models.map(|model| checker.check(&trace.execution, model));
        let Some(first) = verdicts.iter().position(|&v| v == Verdict::Forbidden) else {
            continue;
        };
        assert!(!verdicts[first..].contains(&Verdict::Allowed));
        let explanation = rvwmo::explain(&trace.execution, models[first]).expect("it is forbidden");
        let label = &|event| trace.origin(event);
        explanation.text(label);
        explanation.svg(label);
        if let Ok(test) = litmus::export(&explanation, "trace") {
            // The exported test may exceed the parser's limits, so an error is acceptable.
            let _ = litmus::parse(&test);
        }
    }
}

/// The fuzz target for the parser of LiteX's `csr.csv` and `csr.json`.
pub fn csr(bytes: &[u8]) {
    if let Ok(description) = Description::parse(&String::from_utf8_lossy(bytes)) {
        let _ = description.check(&ROCKET);
    }
}

/// The fuzz target for profiles. A profile that parses must stay valid through a JSON round trip,
/// and the generator must make a valid program from it.
pub fn profile(bytes: &[u8]) {
    let Ok(profile) = Profile::parse(&String::from_utf8_lossy(bytes), "core.toml") else {
        return;
    };
    let stored = serde_json::to_string(&profile).unwrap();
    serde_json::from_str::<Profile>(&stored)
        .unwrap()
        .validate()
        .unwrap();

    let mut short_programs = profile;
    short_programs.weights.switch_off(Feature::Length);
    if let Ok(generator) = Generator::new(&short_programs) {
        let (program, _) = generator.program(bytes.len() as u64, 0);
        program.validate(&short_programs).unwrap();
    }
}
