//! Groups an execution's bytes into the variables of an exported test, and renumbers their values.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::error::ExportError;
use crate::rvwmo::{Access, Execution};

/// The most alternatives that the condition on one variable's final value may list.
const MAX_FINAL_VALUES: usize = 256;

/// Adjacent bytes that no access splits, with the values that they hold during the execution.
pub struct Cell {
    address: u64,
    size: u64,
    /// The distinct values that these bytes hold, the initial one first. The exported test replaces
    /// each value with its index in this list.
    values: Vec<u64>,
}

/// A variable of the test: bytes that overlapping accesses join into one range.
pub struct Variable {
    pub name: String,
    pub address: u64,
    pub size: u64,
    /// The variable's parts that no access splits, in order of address.
    pub cells: Vec<Cell>,
}

/// The memory that an execution touches, grouped into the variables of a litmus test.
pub struct Memory {
    pub variables: Vec<Variable>,
}

impl Cell {
    /// This cell's part of a value of `size` bytes at `address`, if the value covers the cell.
    fn part_of(&self, address: u64, size: u8, value: u64) -> Option<u64> {
        let offset = self
            .address
            .checked_sub(address)
            .filter(|&offset| offset < size.into())?;
        Some(value >> (8 * offset) & u64::MAX >> (64 - 8 * self.size))
    }

    /// The small number that replaces the value `part` in the exported test.
    fn number(&self, part: u64) -> u64 {
        self.values
            .iter()
            .position(|&value| value == part)
            .unwrap_or(0) as u64
    }
}

impl Memory {
    pub fn new(execution: &Execution) -> Result<Self, ExportError> {
        let mut values: Vec<_> = execution
            .final_values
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
        // Sort by address, widest access first. Aligned accesses nest, so the first of each
        // overlapping group spans a whole variable.
        let locations: BTreeSet<_> = values
            .iter()
            .map(|&(address, size, _)| (address, Reverse(u64::from(size))))
            .collect();
        let mut variables: Vec<Variable> = Vec::new();
        for (address, Reverse(size)) in locations {
            if variables
                .last()
                .is_some_and(|last| address < last.address + last.size)
            {
                continue;
            }
            let bounds: Vec<_> = bounds.range(address..=address + size).copied().collect();
            let mut cells = Vec::new();
            for ends in bounds.windows(2) {
                let initial = (ends[0]..ends[1]).rfold(0, |value, at| {
                    value << 8 | u64::from(execution.initial_byte(at))
                });
                let mut cell = Cell {
                    address: ends[0],
                    size: ends[1] - ends[0],
                    values: vec![initial],
                };
                for &(address, size, value) in &values {
                    cell.values.extend(
                        cell.part_of(address, size, value)
                            .filter(|part| !cell.values.contains(part)),
                    );
                    if cell.values.len() > i8::MAX as usize {
                        return Err(ExportError::TooLarge);
                    }
                }
                cells.push(cell);
            }
            let name = ["x", "y", "z"]
                .get(variables.len())
                .map_or(format!("m{}", variables.len()), |&name| name.into());
            variables.push(Variable {
                name,
                address,
                size,
                cells,
            });
        }
        Ok(Self { variables })
    }

    /// The variable that contains `address`.
    pub fn variable(&self, address: u64) -> &Variable {
        &self.variables[self
            .variables
            .partition_point(|variable| variable.address <= address)
            - 1]
    }

    /// Renumbers `value`, which `access` read or wrote: the part in each cell (bytes that no access
    /// splits) becomes the small number that stands for it in the exported test.
    pub fn renumber(&self, access: &Access, value: u64) -> u64 {
        let parts = self
            .variable(access.address)
            .cells
            .iter()
            .filter_map(|cell| {
                Some(
                    cell.number(cell.part_of(access.address, access.size, value)?)
                        << (8 * (cell.address - access.address)),
                )
            });
        parts.sum()
    }
}

impl Variable {
    /// The condition on this variable's final value, if there is one. A condition names whole
    /// variables, so a value that is known in part becomes a list of alternatives.
    pub fn final_condition(&self, execution: &Execution) -> Result<Option<String>, ExportError> {
        let (mut values, mut constrained) = (vec![0], false);
        for cell in &self.cells {
            let mut numbers: Vec<_> = (0..cell.values.len() as u64).collect();
            for part in execution
                .final_values
                .iter()
                .filter_map(|bytes| cell.part_of(bytes.address, bytes.size, bytes.value))
            {
                numbers.retain(|&number| number == cell.number(part));
                constrained = true;
            }
            let shift = 8 * (cell.address - self.address);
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

/// A value as a test writes it: in decimal if it is small, else in hex.
pub fn literal(value: u64) -> String {
    if value < 256 {
        value.to_string()
    } else {
        format!("{value:#x}")
    }
}
