//! Assembles a test's threads with the firmware that repeats them, and decodes the results.

use std::ops::Range;

use super::error::HarnessError;
use super::lower::lower;
use super::memory_map::MemoryMap;
use crate::isa;
use crate::isa::{Reg, Symbols, Xlen, encode};
use crate::litmus::test::{Location, State, Test, Thread};
use crate::profile::Profile;
use crate::program::layout::{self, MAX_SKEW};
use crate::program::{Image, Observation, Segment};

const START_SOURCE: &str = include_str!("../../../firmware/start.s");
const BARRIER_SOURCE: &str = include_str!("../../../firmware/barrier.s");
const THREAD_SOURCE: &str = include_str!("../../../firmware/litmus.s");

/// The most repetitions of the test in one image. More would only make the upload longer.
const MAX_ROUNDS: u64 = 1000;
/// An upper estimate of the instructions that the firmware adds to each repetition of the test.
const INSTRUCTIONS_PER_ROUND: u64 = 300;
/// An upper estimate of the instructions that the firmware adds to a repetition for each variable.
const INSTRUCTIONS_PER_VARIABLE: u64 = 16;

/// A litmus test assembled into an image that repeats it on a SoC.
pub struct Harness<'a> {
    test: &'a Test,
    xlen: Xlen,
    /// The code and data to load into the SoC.
    pub image: Image,
    /// How many times one run of the image runs the test.
    pub rounds: u64,
    /// Where the image keeps each repetition's variables and logged registers.
    map: MemoryMap,
}

impl<'a> Harness<'a> {
    /// Builds an image that repeats the test at most `rounds` times. The first thread runs on
    /// `first_hart`, and the others on the harts after it.
    pub fn new(
        test: &'a Test,
        profile: &Profile,
        rounds: u64,
        first_hart: usize,
    ) -> Result<Self, HarnessError> {
        if test.threads.len() > profile.harts {
            return Err(HarnessError::Threads {
                threads: test.threads.len(),
                harts: profile.harts,
            });
        }
        let (xlen, base) = (profile.xlen(), profile.memory.ram_base);
        let memory = profile.memory;
        let end = memory.ram().end - layout::reserved_bytes(memory.ram_size);
        let mut rounds = rounds.min(MAX_ROUNDS);
        let map = loop {
            let map = MemoryMap::new(test, profile, rounds);
            match rounds {
                _ if map.end() <= end => break map,
                1 => return Err(HarnessError::Memory),
                _ => rounds /= 2,
            }
        };
        // The shift amounts of a full-period xorshift generator, which gives the random delays.
        let (right, left) = if xlen == Xlen::Rv32 { (17, 5) } else { (7, 17) };
        let symbols = Symbols::default()
            .with_value("EXIT", base + layout::EXIT_OFFSET)
            .with_value("EXIT_FINISHED", layout::EXIT_FINISHED)
            .with_value("EXIT_STRAY_TRAP", layout::EXIT_STRAY_TRAP)
            .with_value("TIMING_SEED", base + layout::TIMING_SEED_OFFSET)
            .with_value("VECTOR_ALIGNMENT", profile.choices.handler_alignment())
            .with_value("VECTOR_MODE", (!profile.choices.direct).into())
            .with_value("SLEEPS", profile.firmware_sleeps().into())
            .with_value("SHIFT_RIGHT", right)
            .with_value("SHIFT_LEFT", left)
            .with_value("HAS_TRAPS", profile.has_traps().into())
            .with_value("SKEW", MAX_SKEW)
            .with_value("NOISE", 0)
            .with_value("ARRIVALS", memory.sync_address(map.barrier_words))
            .with_value("COPIES", memory.shared_address(map.copies))
            .with_value("VARIABLES", test.variables.len() as u64)
            .with_value("VARIABLE_PITCH", map.variable_spacing)
            .with_value("STRIDE", map.stride)
            .with_value("ROUNDS", rounds);
        // Everything else has been checked, so assembly can fail only on an address out of reach.
        let assemble = |source: &str, origin, symbols: &Symbols| {
            isa::assemble(source, origin, xlen, symbols).map_err(|_| HarnessError::Memory)
        };

        let origin = base + layout::IMAGE_OFFSET;
        let start_symbols = symbols
            .clone()
            .with_value("HARTS", profile.harts as u64)
            .with_register("a", Reg(1))
            .with_register("b", Reg(2));
        let start = assemble(
            &format!("{START_SOURCE}\nspare: li x31, EXIT_FINISHED\nj EXIT"),
            origin,
            &start_symbols,
        )?;
        let mut code = start.bytes;
        let mut entries = vec![start.labels["spare"]; profile.harts];
        for (number, thread) in test.threads.iter().enumerate() {
            let (log, observed) = &map.logs[number];
            let used = used_registers(thread, observed);
            // Pick the firmware's registers, starting with those that the test does not use. The
            // first three must be such registers. The others may be the test's, because the
            // firmware clobbers them only between rounds.
            let mut registers: Vec<_> = (1..32).map(Reg).collect();
            registers.sort_by_key(|register| used.contains(register));
            if used.contains(&registers[2]) {
                return Err(HarnessError::Registers(number));
            }
            let roles = ["data", "offset", "log", "a", "b", "c", "link"]
                .into_iter()
                .zip(registers);
            let symbols = roles
                .fold(symbols.clone(), |symbols, (role, register)| {
                    symbols.with_register(role, register)
                })
                .with_value("HARTS", test.threads.len() as u64)
                .with_value(
                    "ARRIVAL",
                    memory.sync_address(map.barrier_words) + 4 * number as u64,
                )
                .with_value(
                    "STATE",
                    map.barrier_words + map.line_bytes * (1 + number as u64),
                )
                .with_value("SALT", 0x2545_f492 * (1 + number as u64) % (1 << 31))
                .with_value("LOG", log.start)
                .with_value("LOG_STRIDE", 8 * observed.len() as u64);

            let mut lines = vec![BARRIER_SOURCE.to_string(), THREAD_SOURCE.into()];
            lines.extend(used.iter().map(|register| {
                match (register.index(), thread.registers[register.index()]) {
                    (x, value) if test.variable_at(value).is_some() => {
                        format!(
                            "la x{x}, {}\nadd x{x}, x{x}, offset",
                            map.relocate(test, value, 0)
                        )
                    }
                    (x, value) => format!("li x{x}, {}", xlen.signed(value)),
                }
            }));
            lines.extend(
                lower(thread, test.needs_zalasr, profile)?
                    .into_iter()
                    .map(|inst| format!(".word {}", encode(inst))),
            );
            lines.extend(
                observed
                    .iter()
                    .enumerate()
                    .map(|(slot, register)| format!("sx x{}, {}(log)", register.index(), 8 * slot)),
            );
            lines.push("j next_round".into());
            let assembled = assemble(&lines.join("\n"), origin + code.len() as u64, &symbols)?;
            entries[(first_hart + number) % profile.harts] = assembled.labels["thread"];
            code.extend(assembled.bytes);
        }
        for (slot, entry) in (start.labels["first_blocks"]..).step_by(4).zip(entries) {
            let jump = assemble(&format!("j {entry}"), slot, &symbols)?.bytes;
            code[(slot - origin) as usize..][..4].copy_from_slice(&jump);
        }
        code.resize(code.len().next_multiple_of(8), 0);
        if origin + code.len() as u64 > map.barrier_words {
            return Err(HarnessError::Memory);
        }
        let mut entry = assemble(
            &format!("j {origin}"),
            base + layout::ENTRY_OFFSET,
            &symbols,
        )?
        .bytes;
        entry.resize(layout::EXIT_OFFSET as usize, 0);

        let longest = test
            .threads
            .iter()
            .map(|thread| thread.code.len() as u64)
            .max()
            .unwrap_or(0);
        let image = Image {
            segments: vec![
                Segment {
                    address: base,
                    bytes: entry,
                },
                Segment {
                    address: origin,
                    bytes: code,
                },
                data_segment(test, &map, rounds),
            ],
            results: result_ranges(test, &map),
            csrs: match profile.has_traps() {
                true => vec![isa::Csr::MEPC, isa::Csr::MCAUSE],
                false => Vec::new(),
            },
            length: rounds
                * (INSTRUCTIONS_PER_ROUND
                    + INSTRUCTIONS_PER_VARIABLE * test.variables.len() as u64
                    + 8 * longest),
            checkpoints: vec![Vec::new(); profile.harts],
        };
        Ok(Self {
            test,
            xlen,
            image,
            rounds,
            map,
        })
    }

    /// The value of each of the test's locations after repetition `round`. `None` if the target did
    /// not read them back.
    pub fn state(&self, observation: &Observation, round: u64) -> Option<State> {
        let value = |&location: &Location| {
            let ty = self.test.type_of(location);
            let bits = match location {
                Location::Register { thread, register } => {
                    let (log, observed) = &self.map.logs[thread];
                    let slot = round * observed.len() as u64
                        + observed.iter().position(|&other| other == register)? as u64;
                    observation.read(log.start + 8 * slot, self.xlen.bytes())?
                }
                Location::Memory { variable, element } => observation.read(
                    self.map.copy_address(variable, round) + element as u64 * u64::from(ty.size()),
                    ty.size().into(),
                )?,
            };
            Some(ty.value(self.map.restore(self.test, bits, round)))
        };
        self.test.locations.iter().map(value).collect()
    }
}

/// The image's initial data: a copy of every variable for each round, and zeros elsewhere.
fn data_segment(test: &Test, map: &MemoryMap, rounds: u64) -> Segment {
    let mut bytes = vec![0; (map.end() - map.barrier_words) as usize];
    for (number, variable) in test.variables.iter().enumerate() {
        let size = usize::from(variable.ty.size());
        for round in 0..rounds {
            let copy = &mut bytes[(map.copy_address(number, round) - map.barrier_words) as usize..];
            for (element, &value) in copy.chunks_exact_mut(size).zip(&variable.initial) {
                element.copy_from_slice(&map.relocate(test, value, round).to_le_bytes()[..size]);
            }
        }
    }
    Segment {
        address: map.barrier_words,
        bytes,
    }
}

/// The address ranges to read back after a run: the observed variables, and the register logs.
fn result_ranges(test: &Test, map: &MemoryMap) -> Vec<Range<u64>> {
    let is_observed = |number| {
        test.locations.iter().any(
            |location| matches!(*location, Location::Memory { variable, .. } if variable == number),
        )
    };
    let variables = (0..test.variables.len()).filter(|&number| is_observed(number));
    let logs = map
        .logs
        .iter()
        .map(|(log, _)| log.clone())
        .filter(|log| !log.is_empty());
    variables
        .map(|number| map.copy_address(number, 0)..map.copy_address(number + 1, 0))
        .chain(logs)
        .collect()
}

/// The registers, other than `x0`, that the thread's code names or that are in `observed`.
fn used_registers(thread: &Thread, observed: &[Reg]) -> Vec<Reg> {
    let instructions = thread
        .code
        .iter()
        .flat_map(|statement| &statement.expansion);
    let named: Vec<_> = instructions
        .flat_map(|inst| [inst.rd, inst.rs1, inst.rs2])
        .collect();
    (1..32)
        .map(Reg)
        .filter(|register| named.contains(register) || observed.contains(register))
        .collect()
}
