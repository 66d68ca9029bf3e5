//! Compiles a test into an image that runs it many times, and reads the final states back.

use std::ops::Range;

use super::test::{Place, State, Test, Thread, variable_address};
use crate::isa::{self, Class, Inst, Op, Reg, Symbols, Xlen, encode, fence};
use crate::profile::Profile;
use crate::program::{
    Image, Observation, Segment,
    layout::{self, LONGEST_SKEW},
};

const START: &str = include_str!("../../firmware/start.s");
const BARRIER: &str = include_str!("../../firmware/barrier.s");
const THREAD: &str = include_str!("../../firmware/litmus.s");

/// More rounds in one image would only make an upload longer.
const MAX_ROUNDS: u64 = 1000;
/// An upper estimate of the instructions that firmware adds to a round, and to each variable.
const ROUND_LENGTH: u64 = 300;
const VARIABLE_LENGTH: u64 = 16;

/// Why a test cannot run on a SoC.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfit {
    #[error("it has {threads} threads, and the SoC has {harts} harts")]
    Threads { threads: usize, harts: usize },
    #[error("the SoC cannot run the `{op}` of line {line}")]
    Instruction { op: Op, line: usize },
    #[error("line {0} holds or takes an address in code")]
    CodeAddress(usize),
    #[error("P{0} leaves fewer than 3 registers unused")]
    Registers(usize),
    #[error("it does not fit in the SoC's memory")]
    Memory,
}

pub struct Harness<'a> {
    test: &'a Test,
    xlen: Xlen,
    pub image: Image,
    /// How often one run of the image runs the test.
    pub rounds: u64,
    map: Map,
}

/// Where the data lies.
struct Map {
    /// A line for the barrier's words, then one for each thread's noise.
    arrivals: u64,
    line: u64,
    /// The first round's copy of the first variable, and the steps to the next of each.
    copies: u64,
    stride: u64,
    variable_pitch: u64,
    /// What the harts add to the address of a copy.
    alias: u64,
    /// For each thread, its log and the registers that a round adds to it.
    logs: Vec<(Range<u64>, Vec<Reg>)>,
}

impl Map {
    fn new(test: &Test, profile: &Profile, rounds: u64) -> Self {
        let line = profile.cache.line_bytes.max(64);
        let arrivals = profile.memory.ram_base + profile.memory.ram_size / 4 / line * line;
        let copies = arrivals + line * (1 + test.threads.len() as u64);
        let stride = Self::stride(test);
        let variable_pitch = (rounds * stride).next_multiple_of(line);
        let mut end = copies + variable_pitch * test.variables.len() as u64;
        let log = |number| {
            let observed = test.places.iter().filter_map(|place| match *place {
                Place::Register { thread, register } if thread == number => Some(register),
                _ => None,
            });
            let observed: Vec<_> = observed.collect();
            let log = end..end + rounds * 8 * observed.len() as u64;
            end = log.end.next_multiple_of(line);
            (log, observed)
        };
        Self {
            arrivals,
            line,
            copies,
            stride,
            variable_pitch,
            alias: profile.memory.for_races(copies).wrapping_sub(copies),
            logs: (0..test.threads.len()).map(log).collect(),
        }
    }

    fn stride(test: &Test) -> u64 {
        8 + test
            .variables
            .iter()
            .map(|variable| variable.size().next_multiple_of(8))
            .max()
            .unwrap_or(8)
    }

    fn end(&self) -> u64 {
        self.logs.last().map_or(self.copies, |(log, _)| log.end)
    }

    fn copy(&self, variable: usize, round: u64) -> u64 {
        self.copies + variable as u64 * self.variable_pitch + round * self.stride
    }

    /// A value of the test as it is in a round: an address moves to that round's copy.
    fn relocate(&self, test: &Test, value: u64, round: u64) -> u64 {
        test.variable_at(value).map_or(value, |(variable, offset)| {
            self.copy(variable, round).wrapping_add(self.alias) + offset
        })
    }

    fn restore(&self, test: &Test, value: u64, round: u64) -> u64 {
        let restored = |variable| {
            let offset = value
                .checked_sub(self.copy(variable, round).wrapping_add(self.alias))
                .filter(|&offset| offset < self.stride)?;
            Some(variable_address(variable) + offset)
        };
        (0..test.variables.len())
            .find_map(restored)
            .unwrap_or(value)
    }
}

impl<'a> Harness<'a> {
    /// Has at most `rounds` rounds. The first thread runs on `first_hart`, and the rest on the next.
    pub fn new(
        test: &'a Test,
        profile: &Profile,
        rounds: u64,
        first_hart: usize,
    ) -> Result<Self, Unfit> {
        if test.threads.len() > profile.harts {
            return Err(Unfit::Threads {
                threads: test.threads.len(),
                harts: profile.harts,
            });
        }
        let (xlen, base) = (profile.xlen(), profile.memory.ram_base);
        let memory = profile.memory;
        let end = memory.ram().end - layout::reserved_bytes(memory.ram_size);
        let mut rounds = rounds.min(MAX_ROUNDS);
        let map = loop {
            let map = Map::new(test, profile, rounds);
            match rounds {
                _ if map.end() <= end => break map,
                1 => return Err(Unfit::Memory),
                _ => rounds /= 2,
            }
        };
        // The shifts of a full-period xorshift generator.
        let (right, left) = if xlen == Xlen::Rv32 { (17, 5) } else { (7, 17) };
        let symbols = Symbols::default()
            .value("EXIT", base + layout::EXIT_OFFSET)
            .value("EXIT_FINISHED", layout::EXIT_FINISHED)
            .value("EXIT_STRAY_TRAP", layout::EXIT_STRAY_TRAP)
            .value("TIMING_SEED", base + layout::TIMING_SEED_OFFSET)
            .value("VECTOR_ALIGNMENT", profile.choices.tvec_alignment)
            .value("SHIFT_RIGHT", right)
            .value("SHIFT_LEFT", left)
            .value("HAS_TRAPS", profile.has_traps().into())
            .value("SKEW", LONGEST_SKEW)
            .value("NOISE", 0)
            .value("ARRIVALS", memory.for_signals(map.arrivals))
            .value("COPIES", memory.for_races(map.copies))
            .value("VARIABLES", test.variables.len() as u64)
            .value("VARIABLE_PITCH", map.variable_pitch)
            .value("STRIDE", map.stride)
            .value("ROUNDS", rounds);
        // All else was checked, so code that does not assemble is code out of reach.
        let assemble = |source: &str, origin, symbols: &Symbols| {
            isa::assemble(source, origin, xlen, symbols).map_err(|_| Unfit::Memory)
        };

        let origin = base + layout::IMAGE_OFFSET;
        let start_symbols = symbols
            .clone()
            .value("HARTS", profile.harts as u64)
            .register("a", Reg(1))
            .register("b", Reg(2));
        let start = assemble(
            &format!("{START}\nspare: li x31, EXIT_FINISHED\nj EXIT"),
            origin,
            &start_symbols,
        )?;
        let mut code = start.bytes;
        let mut entries = vec![start.labels["spare"]; profile.harts];
        for (number, thread) in test.threads.iter().enumerate() {
            let (log, observed) = &map.logs[number];
            let used = used_registers(thread, observed);
            // The first three must be unused. The firmware may clobber the others between rounds.
            let mut registers: Vec<_> = (1..32).map(Reg).collect();
            registers.sort_by_key(|register| used.contains(register));
            if used.contains(&registers[2]) {
                return Err(Unfit::Registers(number));
            }
            let roles = ["data", "offset", "log", "a", "b", "c", "link"]
                .into_iter()
                .zip(registers);
            let symbols = roles
                .fold(symbols.clone(), |symbols, (role, register)| {
                    symbols.register(role, register)
                })
                .value("HARTS", test.threads.len() as u64)
                .value(
                    "ARRIVAL",
                    memory.for_signals(map.arrivals) + 4 * number as u64,
                )
                .value("STATE", map.arrivals + map.line * (1 + number as u64))
                .value("SALT", 0x2545_f492 * (1 + number as u64) % (1 << 31))
                .value("LOG", log.start)
                .value("LOG_STRIDE", 8 * observed.len() as u64);

            let mut lines = vec![BARRIER.to_string(), THREAD.into()];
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
                lower(thread, profile)?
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
        if origin + code.len() as u64 > map.arrivals {
            return Err(Unfit::Memory);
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
                data(test, &map, rounds),
            ],
            results: results(test, &map),
            csrs: match profile.has_traps() {
                true => vec![isa::Csr::MEPC, isa::Csr::MCAUSE],
                false => Vec::new(),
            },
            length: rounds
                * (ROUND_LENGTH + VARIABLE_LENGTH * test.variables.len() as u64 + 8 * longest),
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

    /// A round's value for each of the test's places, if the target read them back.
    pub fn state(&self, observation: &Observation, round: u64) -> Option<State> {
        let value = |&place: &Place| {
            let ty = self.test.type_of(place);
            let bits = match place {
                Place::Register { thread, register } => {
                    let (log, observed) = &self.map.logs[thread];
                    let slot = round * observed.len() as u64
                        + observed.iter().position(|&other| other == register)? as u64;
                    observation.read(log.start + 8 * slot, self.xlen.bytes())?
                }
                Place::Memory { variable, element } => observation.read(
                    self.map.copy(variable, round) + element as u64 * u64::from(ty.size()),
                    ty.size().into(),
                )?,
            };
            Some(ty.value(self.map.restore(self.test, bits, round)))
        };
        self.test.places.iter().map(value).collect()
    }
}

fn data(test: &Test, map: &Map, rounds: u64) -> Segment {
    let mut bytes = vec![0; (map.end() - map.arrivals) as usize];
    for (number, variable) in test.variables.iter().enumerate() {
        let size = usize::from(variable.ty.size());
        for round in 0..rounds {
            let copy = &mut bytes[(map.copy(number, round) - map.arrivals) as usize..];
            for (element, &value) in copy.chunks_exact_mut(size).zip(&variable.initial) {
                element.copy_from_slice(&map.relocate(test, value, round).to_le_bytes()[..size]);
            }
        }
    }
    Segment {
        address: map.arrivals,
        bytes,
    }
}

fn results(test: &Test, map: &Map) -> Vec<Range<u64>> {
    let is_observed = |number| {
        test.places
            .iter()
            .any(|place| matches!(*place, Place::Memory { variable, .. } if variable == number))
    };
    let variables = (0..test.variables.len()).filter(|&number| is_observed(number));
    let logs = map
        .logs
        .iter()
        .map(|(log, _)| log.clone())
        .filter(|log| !log.is_empty());
    variables
        .map(|number| map.copy(number, 0)..map.copy(number + 1, 0))
        .chain(logs)
        .collect()
}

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

/// The thread's code in real instructions. An annotated load or store, which the base ISA lacks,
/// gets the fence that the manual maps it to. That orders more, and never less.
fn lower(thread: &Thread, profile: &Profile) -> Result<Vec<Inst>, Unfit> {
    let mut code = Vec::new();
    let mut starts = Vec::new();
    let mut jumps = Vec::new();
    for (index, statement) in thread.code.iter().enumerate() {
        starts.push(code.len());
        let line = statement.line;
        for &inst in &statement.expansion {
            let op = inst.op;
            if statement.names_variable
                || matches!(op, Op::Auipc | Op::Jalr)
                || (op == Op::Jal && inst.rd != Reg::ZERO)
            {
                return Err(Unfit::CodeAddress(line));
            }
            if !profile.isa.supports(op) || !op.immediates(profile.xlen()).contains(&inst.imm) {
                return Err(Unfit::Instruction { op, line });
            }
            match op.class() {
                Class::Load | Class::Store => {
                    let own = if op.class() == Class::Load {
                        fence::R
                    } else {
                        fence::W
                    };
                    code.extend(inst.rl.then_some(Inst::fence(fence::RW, own)));
                    code.push(inst.with_ordering(false, false));
                    code.extend(inst.aq.then_some(Inst::fence(own, fence::RW)));
                }
                Class::Branch | Class::Jump => {
                    jumps.push((
                        code.len(),
                        index.checked_add_signed(inst.imm as isize / 4),
                        line,
                    ));
                    code.push(inst);
                }
                // A failed SC may give any code but 0, and tests expect 1.
                Class::Sc => code.extend([inst, Inst::r(Op::Sltu, inst.rd, Reg::ZERO, inst.rd)]),
                _ => code.push(inst),
            }
        }
    }
    starts.push(code.len());
    for (at, target, line) in jumps {
        let inst = &mut code[at];
        let distance = target
            .and_then(|target| starts.get(target))
            .map(|&start| 4 * (start as i32 - at as i32));
        let distance =
            distance.filter(|distance| inst.op.immediates(profile.xlen()).contains(distance));
        inst.imm = distance.ok_or(Unfit::Instruction { op: inst.op, line })?;
    }
    Ok(code)
}
