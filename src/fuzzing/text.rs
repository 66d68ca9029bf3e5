//! The files that users write.

use std::{io::BufReader, sync::LazyLock};

use crate::{
    generate::Generator,
    litmus::{self, Harness, Options},
    profile::{Feature, MemoryModel, Profile},
    rvwmo::{self, Checker, TraceReader, Verdict},
    soc::Description,
};

static ROCKET: LazyLock<Profile> = LazyLock::new(|| Profile::load("rocket4").unwrap());

/// A litmus test is listed, and assembled for a core.
pub fn litmus(bytes: &[u8]) {
    let Ok(test) = litmus::parse(&String::from_utf8_lossy(bytes)) else {
        return;
    };
    let options = Options {
        split_accesses: bytes.len().is_multiple_of(2),
        most_work: 20_000,
        ..Options::DEFAULT
    };
    if let Ok(allowed) = litmus::explore(&test, &options, &mut Checker::default()) {
        litmus::herd_report(&test, &allowed);
        let _ = Harness::new(&test, &ROCKET, 2, 1);
    }
}

/// Traces are checked and explained. A stronger model must allow no more than a weaker one.
pub fn trace(bytes: &[u8]) {
    // A small buffer splits lines, as a pipe does.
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
        let label = &|event: rvwmo::EventId| trace.lines[event.hart][event.index].to_string();
        explanation.text(label);
        explanation.svg(label);
        if let Ok(test) = litmus::export(&explanation, "trace") {
            // It may be past the limits of a test.
            let _ = litmus::parse(&test);
        }
    }
}

/// LiteX's `csr.csv` or `csr.json`.
pub fn csr(bytes: &[u8]) {
    if let Ok(description) = Description::parse(&String::from_utf8_lossy(bytes)) {
        let _ = description.check(&ROCKET);
    }
}

/// A profile that is accepted must be stored without loss, and give a sound program.
pub fn profile(bytes: &[u8]) {
    let Ok(profile) = Profile::parse(&String::from_utf8_lossy(bytes), "core.toml") else {
        return;
    };
    let stored = serde_json::to_string(&profile).unwrap();
    serde_json::from_str::<Profile>(&stored)
        .unwrap()
        .validate()
        .unwrap();

    let mut brief = profile;
    brief.weights.switch_off(Feature::Length);
    if let Ok(generator) = Generator::new(&brief) {
        let (program, _) = generator.program(bytes.len() as u64, 0);
        program.validate(&brief).unwrap();
    }
}
