//! Turns one hart's events into a thread of an exported test.

use std::collections::BTreeMap;

use super::error::ExportError;
use super::memory::{Memory, literal};
use crate::rvwmo::{Access, AccessKind, DependencyKind, Event, expand_to_bits};

/// The scratch register for an address.
const ADDRESS: &str = "x29";
/// The scratch register for a value to store.
const DATA: &str = "x30";
/// The scratch register for a zero that carries a dependency.
const ZERO: &str = "x31";
/// How many registers, from `x1` up, are left for results and constants.
const FREE_REGISTERS: usize = 28;

/// Builds one thread of an exported litmus test from a hart's events.
#[derive(Default)]
pub struct ThreadWriter {
    /// The thread's number: 0 for `P0`.
    pub number: usize,
    /// This thread's declarations for the test's initial state.
    pub init: Vec<String>,
    /// The thread's column of the test: its heading, and then an instruction or label per row.
    pub code: Vec<String>,
    /// This thread's terms of the final condition.
    pub condition: Vec<String>,
    /// The number of registers allocated so far.
    registers: usize,
    /// The name of each register that the initial state sets to a constant, keyed by the constant.
    constants: BTreeMap<String, String>,
    /// The name of the register that holds each access's result, keyed by the event's index.
    results: BTreeMap<u32, String>,
}

impl ThreadWriter {
    /// A thread with only its heading, such as `P0`.
    pub fn new(number: usize) -> Self {
        Self {
            number,
            code: vec![format!("P{number}")],
            ..Self::default()
        }
    }

    /// Appends the instructions for `event`, which is at `index` in its hart's program order.
    pub fn add(&mut self, index: u32, event: &Event, memory: &Memory) -> Result<(), ExportError> {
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
        if access.kind.is_atomic() && access.kind != AccessKind::Amo && access.size < 4 {
            return Err(ExportError::NarrowAtomic);
        }
        let variable = memory.variable(access.address);
        let mut base = self.constant("", variable.name.clone())?;
        let mut offset = access.address - variable.address;
        if (access.kind.is_atomic() || access.rcsc) && offset != 0 {
            self.code.push(format!("addi {ADDRESS},{base},{offset}"));
            (base, offset) = (ADDRESS.into(), 0);
        }
        let mut data = DATA.to_string();
        if access.kind.writes() {
            data = self.value(memory.renumber(access, access.written))?;
        }
        for dependency in &access.dependencies {
            let (operand, scratch) = match dependency.kind {
                DependencyKind::Address => (&mut base, ADDRESS),
                DependencyKind::Data => (&mut data, DATA),
                DependencyKind::Time => return Err(ExportError::Timestamps),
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
        if access.kind == AccessKind::Store {
            self.code.push(format!("s{suffix} {data},{offset}({base})"));
            return Ok(());
        }
        let result = self.allocate_register()?;
        self.code.push(match access.kind {
            AccessKind::Amo => format!("amoswap.{suffix} {result},{data},0({base})"),
            AccessKind::StoreConditional => format!("sc.{suffix} {result},{data},0({base})"),
            AccessKind::LoadReserved => format!("lr.{suffix} {result},0({base})"),
            AccessKind::Load | AccessKind::Store => format!("l{suffix} {result},{offset}({base})"),
        });
        let all = u64::MAX >> (64 - 8 * access.size);
        let known = if access.kind.reads() {
            expand_to_bits(access.known) & all
        } else {
            all
        };
        if known != 0 {
            if known != all {
                // Mask off the unknown bytes. The mask can omit each byte's top bit, which no
                // renumbered value sets.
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

    /// Allocates the next free register, and returns its name.
    fn allocate_register(&mut self) -> Result<String, ExportError> {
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

    /// A register that the initial state sets to `value`, with the type `declared_as`.
    fn constant(&mut self, declared_as: &str, value: String) -> Result<String, ExportError> {
        if !self.constants.contains_key(&value) {
            let register = self.allocate_register()?;
            self.init
                .push(format!("{declared_as}{}:{register}={value};", self.number));
            self.constants.insert(value.clone(), register);
        }
        Ok(self.constants[&value].clone())
    }
}
