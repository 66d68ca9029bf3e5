//! What a simulator's instruments have seen. `litex-soc/sim/instruments.h` writes it.

use std::{collections::BTreeMap, fs, io, ops::RangeInclusive, path::Path};

use serde::{Deserialize, Serialize};

use crate::program::Assertion;

/// What a simulator that was built to trace is to look for.
#[derive(Clone, Debug, Default)]
pub struct Probe {
    pub watched: Vec<u64>,
    pub traced: Option<RangeInclusive<u64>>,
}

impl Probe {
    pub(super) fn arguments(&self) -> impl Iterator<Item = String> {
        let watches = self.watched.iter().map(|pc| format!("+watch={pc:x}"));
        let cycles = self.traced.iter();
        watches.chain(cycles.map(|cycles| format!("+trace={}-{}", cycles.start(), cycles.end())))
    }
}

/// Of the latest program.
#[derive(Debug, Default)]
pub struct Notes {
    pub cycles: u64,
    pub assertion: Option<Assertion>,
    pub sightings: Vec<Sighting>,
    pub coverage: RtlCoverage,
}

/// When a signal of the core last came to a pc.
#[derive(Debug)]
pub struct Sighting {
    pub pc: u64,
    pub cycle: u64,
    pub signal: String,
}

/// Verilator's line coverage: a count for each of its points.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RtlCoverage(BTreeMap<String, u64>);

impl RtlCoverage {
    fn parse(text: &str) -> Self {
        let point = |line: &str| {
            let (key, count) = line.strip_prefix("C '")?.rsplit_once("' ")?;
            Some((key.to_owned(), count.parse().ok()?))
        };
        Self(text.lines().filter_map(point).collect())
    }

    pub fn add(&mut self, other: &Self) {
        for (key, count) in &other.0 {
            match self.0.get_mut(key) {
                Some(sum) => *sum += count,
                None => drop(self.0.insert(key.clone(), *count)),
            }
        }
    }

    /// The points that were hit, and all. `None` if the simulator counts none.
    pub fn share(&self) -> Option<(usize, usize)> {
        let hit = self.0.values().filter(|&&count| count > 0).count();
        (!self.0.is_empty()).then_some((hit, self.0.len()))
    }

    /// In the format that `verilator_coverage` reads.
    pub fn to_file(&self) -> String {
        let lines = self.0.iter().map(|(key, n)| format!("C '{key}' {n}\n"));
        "# SystemC::Coverage-3\n".to_owned() + &lines.collect::<String>()
    }
}

impl Notes {
    pub(super) fn read(folder: &Path) -> io::Result<Self> {
        let read = |name| Ok(String::from_utf8_lossy(&fs::read(folder.join(name))?).into_owned());
        let text: io::Result<_> = read("notes.txt");
        let mut notes = Self {
            coverage: RtlCoverage::parse(&read("coverage.dat").unwrap_or_default()),
            ..Self::default()
        };
        for line in text?.lines() {
            let unread = || io::Error::other(format!("it wrote `{line}`"));
            notes.add(line).ok_or_else(unread)?;
        }
        Ok(notes)
    }

    fn add(&mut self, line: &str) -> Option<()> {
        match line.splitn(5, '\t').collect::<Vec<_>>()[..] {
            ["cycles", cycles] => self.cycles = cycles.parse().ok()?,
            ["assertion", cycle, line, file, text] => {
                self.assertion = Some(Assertion {
                    file: file.to_owned(),
                    line: line.parse().ok()?,
                    text: text.to_owned(),
                    cycle: cycle.parse().ok()?,
                });
            }
            ["seen", pc, cycle, signal] => self.sightings.push(Sighting {
                pc: pc.parse().ok()?,
                cycle: cycle.parse().ok()?,
                signal: signal.to_owned(),
            }),
            _ => return None,
        }
        Some(())
    }
}
