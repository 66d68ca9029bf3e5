//! Requests to the simulator's instruments (assertions, line coverage and waveforms), and their
//! results. `litex-soc/sim/instruments.h` is the simulator's side.

use std::{collections::BTreeMap, fs, io, ops::RangeInclusive, path::Path};

use serde::{Deserialize, Serialize};

use crate::program::Assertion;

/// The pcs that a simulator built with `--trace` is to watch for, and the cycles that it is to
/// record as a waveform.
#[derive(Clone, Debug, Default)]
pub struct TraceRequest {
    pub watched_pcs: Vec<u64>,
    /// The cycles to record as a waveform. `None` records none.
    pub recorded_cycles: Option<RangeInclusive<u64>>,
}

impl TraceRequest {
    /// The simulator's `+watch` and `+trace` arguments for this request.
    pub(super) fn plusargs(&self) -> impl Iterator<Item = String> {
        let watches = self.watched_pcs.iter().map(|pc| format!("+watch={pc:x}"));
        let cycles = self.recorded_cycles.iter();
        watches.chain(cycles.map(|cycles| format!("+trace={}-{}", cycles.start(), cycles.end())))
    }
}

/// What the simulator's assertions, pc watches and coverage counters recorded in one job.
#[derive(Debug, Default)]
pub struct InstrumentReport {
    /// The number of cycles that were simulated.
    pub cycles: u64,
    /// The first of the RTL's own assertions that failed, if any did.
    pub assertion: Option<Assertion>,
    pub pc_hits: Vec<PcHit>,
    pub coverage: RtlCoverage,
}

/// The last cycle at which a signal of the core held a watched pc.
#[derive(Debug)]
pub struct PcHit {
    pub pc: u64,
    pub cycle: u64,
    /// The name of the RTL signal that held the pc.
    pub signal: String,
}

/// Verilator's line coverage: a count for each of its points.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RtlCoverage(BTreeMap<String, u64>);

impl RtlCoverage {
    /// Parses the text of Verilator's `coverage.dat`.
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

    /// The number of points that were hit, and of all points. `None` if the simulator counts none.
    pub fn hit_and_total(&self) -> Option<(usize, usize)> {
        let hit = self.0.values().filter(|&&count| count > 0).count();
        (!self.0.is_empty()).then_some((hit, self.0.len()))
    }

    /// The counts in the format that `verilator_coverage` reads.
    pub fn to_dat_file(&self) -> String {
        let lines = self.0.iter().map(|(key, n)| format!("C '{key}' {n}\n"));
        "# SystemC::Coverage-3\n".to_owned() + &lines.collect::<String>()
    }
}

impl InstrumentReport {
    /// Reads `notes.txt` and `coverage.dat`, which the simulator has written to `folder`.
    pub(super) fn read(folder: &Path) -> io::Result<Self> {
        let read = |name| Ok(String::from_utf8_lossy(&fs::read(folder.join(name))?).into_owned());
        let text: io::Result<_> = read("notes.txt");
        let mut report = Self {
            coverage: RtlCoverage::parse(&read("coverage.dat").unwrap_or_default()),
            ..Self::default()
        };
        for line in text?.lines() {
            let malformed = || io::Error::other(format!("it wrote `{line}`"));
            report.add_line(line).ok_or_else(malformed)?;
        }
        Ok(report)
    }

    /// Adds what one line of `notes.txt` says. `None` if the line is malformed.
    fn add_line(&mut self, line: &str) -> Option<()> {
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
            ["seen", pc, cycle, signal] => self.pc_hits.push(PcHit {
                pc: pc.parse().ok()?,
                cycle: cycle.parse().ok()?,
                signal: signal.to_owned(),
            }),
            _ => return None,
        }
        Some(())
    }
}
