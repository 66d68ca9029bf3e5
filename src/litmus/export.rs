//! Writes a forbidden execution as a litmus test whose condition is that execution.
//!
//! Only equality of values matters to a memory model, so they are renumbered from 0, the initial
//! value. That keeps the test short and clear of sign extension. An AMO becomes a swap of what it
//! wrote.

use std::collections::{BTreeMap, BTreeSet};

use crate::profile::MemoryModel;
use crate::rvwmo::{Access, Event, Execution, Explanation, Kind, Through, lane_bits, model_name};

/// Scratch registers, for an address, a value to store, and a zero that carries a dependency.
const ADDRESS: &str = "x29";
const DATA: &str = "x30";
const ZERO: &str = "x31";
const FREE_REGISTERS: usize = 28;
const MAX_FINAL_VALUES: usize = 256;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExportError {
    #[error("it needs more registers or values than a litmus test has")]
    TooLarge,
    #[error("it rests on timestamps, which no instruction expresses")]
    Timestamps,
    #[error("it has an atomic of fewer than 4 bytes")]
    NarrowAtomic,
}

pub fn export(explanation: &Explanation, name: &str) -> Result<String, ExportError> {
    let execution = explanation.execution();
    let memory = Memory::new(execution)?;
    let mut init: Vec<_> = memory
        .variables
        .iter()
        .map(|v| format!("uint{}_t {};", v.size * 8, v.name))
        .collect();
    let (mut columns, mut condition, mut harts) = (Vec::new(), Vec::new(), Vec::new());
    for (hart, events) in execution
        .harts
        .iter()
        .enumerate()
        .filter(|(_, events)| !events.is_empty())
    {
        let mut thread = Thread {
            number: columns.len(),
            ..Thread::default()
        };
        thread.code.push(format!("P{}", thread.number));
        for (index, event) in events.iter().enumerate() {
            thread.add(index as u32, event, &memory)?;
        }
        harts.push(format!("P{} is hart {hart}", thread.number));
        init.push(thread.init.join(" "));
        condition.extend(thread.condition);
        columns.push(thread.code);
    }
    if columns.is_empty() {
        columns.push(vec!["P0".into()]);
    }
    for variable in &memory.variables {
        condition.extend(variable.final_condition(execution)?);
    }

    let name = name.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"+-._".contains(c),
        "_",
    );
    let mut lines = vec![
        format!("RISCV {name}"),
        format!("\"{}\"", explanation.summary()),
    ];
    if memory
        .variables
        .iter()
        .any(|variable| variable.runs.len() > 1)
    {
        let has_amo = execution
            .accesses()
            .any(|(_, access)| access.kind == Kind::Amo);
        lines.push(format!(
            "Variant=mixed{}",
            if has_amo { ",splittedrmw" } else { "" }
        ));
    }
    let places = memory
        .variables
        .iter()
        .map(|v| format!("{} is at {:#x}", v.name, v.address));
    lines.push(format!(
        "(* {}. Values are renumbered. *)",
        harts
            .into_iter()
            .chain(places)
            .collect::<Vec<_>>()
            .join(", ")
    ));
    if explanation.model() != MemoryModel::Rvwmo {
        lines.push(format!(
            "(* Check it under {}: RVWMO may allow it. *)",
            model_name(explanation.model())
        ));
    }
    lines.push(format!("{{\n{}\n}}", init.join("\n")));
    let widths: Vec<_> = columns
        .iter()
        .map(|code| code.iter().map(String::len).max().unwrap_or(0))
        .collect();
    for row in 0..columns.iter().map(Vec::len).max().unwrap_or(0) {
        let cells = columns
            .iter()
            .zip(&widths)
            .map(|(code, width)| format!(" {:width$} ", code.get(row).map_or("", String::as_str)));
        lines.push(cells.collect::<Vec<_>>().join("|") + ";");
    }
    lines.push(format!("exists ({})\n", condition.join(" /\\ ")));
    Ok(lines.join("\n"))
}

/// Bytes that no access splits, and the values that they take, the initial one first.
struct Run {
    address: u64,
    size: u64,
    values: Vec<u64>,
}

/// Bytes that overlapping accesses tie together.
struct Variable {
    name: String,
    address: u64,
    size: u64,
    runs: Vec<Run>,
}

struct Memory {
    variables: Vec<Variable>,
}

impl Run {
    /// This run's part of a value of `size` bytes at `address`, if the value covers it.
    fn part_of(&self, address: u64, size: u8, value: u64) -> Option<u64> {
        let offset = self
            .address
            .checked_sub(address)
            .filter(|&offset| offset < size.into())?;
        Some(value >> (8 * offset) & u64::MAX >> (64 - 8 * self.size))
    }

    fn number(&self, part: u64) -> u64 {
        self.values
            .iter()
            .position(|&value| value == part)
            .unwrap_or(0) as u64
    }
}

impl Memory {
    fn new(execution: &Execution) -> Result<Self, ExportError> {
        let mut values: Vec<_> = execution
            .last
            .iter()
            .map(|bytes| (bytes.address, bytes.size, bytes.value))
            .collect();
        let mut bounds = BTreeSet::new();
        for (_, access) in execution.accesses() {
            values.extend(access.kind.writes().then_some((
                access.address,
                access.size,
                access.written,
            )));
            values.extend(access.kind.reads().then_some((
                access.address,
                access.size,
                access.read,
            )));
            let changes = (1..access.size).filter(|byte| {
                access.kind.reads() && (access.known ^ access.known << 1) >> byte & 1 == 1
            });
            bounds.extend(changes.map(|byte| access.address + u64::from(byte)));
        }
        bounds.extend(
            values
                .iter()
                .flat_map(|&(address, size, _)| [address, address + u64::from(size)]),
        );
        // Aligned accesses nest, so the widest at the lowest address spans a whole variable.
        let places: BTreeSet<_> = values
            .iter()
            .map(|&(address, size, _)| (address, std::cmp::Reverse(u64::from(size))))
            .collect();
        let mut variables: Vec<Variable> = Vec::new();
        for (address, std::cmp::Reverse(size)) in places {
            if variables
                .last()
                .is_some_and(|last| address < last.address + last.size)
            {
                continue;
            }
            let bounds: Vec<_> = bounds.range(address..=address + size).copied().collect();
            let mut runs = Vec::new();
            for ends in bounds.windows(2) {
                let initial = (ends[0]..ends[1]).rfold(0, |value, at| {
                    value << 8 | u64::from(execution.initial_byte(at))
                });
                let mut run = Run {
                    address: ends[0],
                    size: ends[1] - ends[0],
                    values: vec![initial],
                };
                for &(address, size, value) in &values {
                    run.values.extend(
                        run.part_of(address, size, value)
                            .filter(|part| !run.values.contains(part)),
                    );
                    if run.values.len() > i8::MAX as usize {
                        return Err(ExportError::TooLarge);
                    }
                }
                runs.push(run);
            }
            let name = ["x", "y", "z"]
                .get(variables.len())
                .map_or(format!("m{}", variables.len()), |&name| name.into());
            variables.push(Variable {
                name,
                address,
                size,
                runs,
            });
        }
        Ok(Self { variables })
    }

    fn variable(&self, address: u64) -> &Variable {
        &self.variables[self
            .variables
            .partition_point(|variable| variable.address <= address)
            - 1]
    }

    fn renumber(&self, access: &Access, value: u64) -> u64 {
        let parts = self.variable(access.address).runs.iter().filter_map(|run| {
            Some(
                run.number(run.part_of(access.address, access.size, value)?)
                    << (8 * (run.address - access.address)),
            )
        });
        parts.sum()
    }
}

impl Variable {
    /// A condition names whole variables, so one that is known in part gets a list of values.
    fn final_condition(&self, execution: &Execution) -> Result<Option<String>, ExportError> {
        let (mut values, mut constrained) = (vec![0], false);
        for run in &self.runs {
            let mut numbers: Vec<_> = (0..run.values.len() as u64).collect();
            for part in execution
                .last
                .iter()
                .filter_map(|bytes| run.part_of(bytes.address, bytes.size, bytes.value))
            {
                numbers.retain(|&number| number == run.number(part));
                constrained = true;
            }
            let shift = 8 * (run.address - self.address);
            values = values
                .iter()
                .flat_map(|value| numbers.iter().map(move |number| value | number << shift))
                .take(MAX_FINAL_VALUES + 1)
                .collect();
        }
        let terms: Vec<_> = values
            .iter()
            .map(|&value| format!("{}={}", self.name, literal(value)))
            .collect();
        match &terms[..] {
            _ if !constrained => Ok(None),
            [] => Ok(Some("false".into())),
            [term] => Ok(Some(term.clone())),
            _ if terms.len() > MAX_FINAL_VALUES => Err(ExportError::TooLarge),
            _ => Ok(Some(format!("({})", terms.join(" \\/ ")))),
        }
    }
}

#[derive(Default)]
struct Thread {
    number: usize,
    init: Vec<String>,
    code: Vec<String>,
    condition: Vec<String>,
    registers: usize,
    /// The registers that start with a value, by that value.
    constants: BTreeMap<String, String>,
    /// The register that each event wrote.
    results: BTreeMap<u32, String>,
}

impl Thread {
    fn add(&mut self, index: u32, event: &Event, memory: &Memory) -> Result<(), ExportError> {
        match event {
            Event::Access(access) => return self.add_access(index, access, memory),
            Event::Fence(fence) => self.code.push(fence.to_string()),
            Event::Branch(sources) => {
                for source in sources {
                    let label = format!("L{}n{}", self.number, self.code.len());
                    self.code.extend([
                        format!("bne {},x0,{label}", self.results[source]),
                        format!("{label}:"),
                    ]);
                }
            }
        }
        Ok(())
    }

    fn add_access(
        &mut self,
        index: u32,
        access: &Access,
        memory: &Memory,
    ) -> Result<(), ExportError> {
        if access.kind.is_atomic() && access.size < 4 {
            return Err(ExportError::NarrowAtomic);
        }
        let variable = memory.variable(access.address);
        let mut base = self.constant("", variable.name.clone())?;
        let mut offset = access.address - variable.address;
        if access.kind.is_atomic() && offset != 0 {
            self.code.push(format!("addi {ADDRESS},{base},{offset}"));
            (base, offset) = (ADDRESS.into(), 0);
        }
        let mut data = DATA.to_string();
        if access.kind.writes() {
            data = self.value(memory.renumber(access, access.written))?;
        }
        for dependency in &access.dependencies {
            let (operand, scratch) = match dependency.through {
                Through::Address => (&mut base, ADDRESS),
                Through::Data => (&mut data, DATA),
                Through::Time => return Err(ExportError::Timestamps),
            };
            let source = &self.results[&dependency.on];
            self.code.extend([
                format!("xor {ZERO},{source},{source}"),
                format!("add {scratch},{operand},{ZERO}"),
            ]);
            *operand = scratch.into();
        }
        let width = ["b", "h", "w", "d"][access.size.ilog2() as usize];
        let suffix = format!(
            "{width}{}{}",
            if access.acquire { ".aq" } else { "" },
            if access.release { ".rl" } else { "" }
        );
        if access.kind == Kind::Store {
            self.code.push(format!("s{suffix} {data},{offset}({base})"));
            return Ok(());
        }
        let result = self.register()?;
        self.code.push(match access.kind {
            Kind::Amo => format!("amoswap.{suffix} {result},{data},0({base})"),
            Kind::StoreConditional => format!("sc.{suffix} {result},{data},0({base})"),
            Kind::LoadReserved => format!("lr.{suffix} {result},0({base})"),
            Kind::Load | Kind::Store => format!("l{suffix} {result},{offset}({base})"),
        });
        let all = u64::MAX >> (64 - 8 * access.size);
        let known = if access.kind.reads() {
            lane_bits(access.known) & all
        } else {
            all
        };
        if known != 0 {
            if known != all {
                // No renumbered value has the top bit of a byte set.
                let mask = self.value(known & 0x7f7f_7f7f_7f7f_7f7f)?;
                self.code.push(format!("and {result},{result},{mask}"));
            }
            let value = if access.kind.reads() {
                memory.renumber(access, access.read) & known
            } else {
                0
            };
            self.init
                .push(format!("uint64_t {}:{result};", self.number));
            self.condition
                .push(format!("{}:{result}={}", self.number, literal(value)));
        }
        self.results.insert(index, result);
        Ok(())
    }

    fn register(&mut self) -> Result<String, ExportError> {
        self.registers += 1;
        (self.registers <= FREE_REGISTERS)
            .then(|| format!("x{}", self.registers))
            .ok_or(ExportError::TooLarge)
    }

    /// A register that holds `value` for the next instruction.
    fn value(&mut self, value: u64) -> Result<String, ExportError> {
        if value >= 1 << 11 {
            return self.constant("uint64_t ", literal(value));
        }
        self.code.push(format!("ori {DATA},x0,{value}"));
        Ok(DATA.into())
    }

    fn constant(&mut self, declared_as: &str, value: String) -> Result<String, ExportError> {
        if !self.constants.contains_key(&value) {
            let register = self.register()?;
            self.init
                .push(format!("{declared_as}{}:{register}={value};", self.number));
            self.constants.insert(value.clone(), register);
        }
        Ok(self.constants[&value].clone())
    }
}

fn literal(value: u64) -> String {
    if value < 256 {
        value.to_string()
    } else {
        format!("{value:#x}")
    }
}
