//! A litmus test, with its names resolved to addresses.

use smallvec::SmallVec;

use super::condition::{Proposition, Quantifier};
use super::warning::Warning;
use crate::isa::{Inst, Reg, sign_extend};

/// The address of the first variable while a test is explored. It fits in an `int`. It is chosen to
/// be unlikely as a plain value, because a value that equals a variable's address is printed as the
/// variable's name.
pub const DATA_BASE: u64 = 0x5ad0_0000;
/// The distance in bytes between the addresses of two variables while a test is explored.
pub const VARIABLE_SPACING: u64 = 0x1000;
/// The address of the first thread's code while a test is explored.
const CODE_BASE: u64 = 0x5c00_0000;
/// The distance in bytes between the code of two threads while a test is explored.
const THREAD_SPACING: u64 = 0x1_0000;

/// A set of a thread's memory instructions, numbered in the order in which it runs them.
pub type OperationSet = u128;
/// A bit set of registers, in which bit 32 stands for the LR reservation.
pub type RegisterSet = u64;

/// A parsed litmus test: its initial state, each thread's code, and its final condition.
pub struct Test {
    pub name: String,
    /// Whether the header has `Extension=Zalasr`.
    pub needs_zalasr: bool,
    /// Whether the header has `Accesses=whole`, which forbids splitting aligned accesses.
    pub keeps_accesses_whole: bool,
    pub variables: Vec<Variable>,
    pub threads: Vec<Thread>,
    /// The registers and variables that the filter, the condition and the `locations` list name.
    pub locations: Vec<Location>,
    /// The indices of the locations that a printed state shows, in herd's order.
    pub shown: Vec<usize>,
    /// The test's `filter`: final states that do not satisfy it are ignored.
    pub filter: Proposition,
    /// Whether the final condition starts with `exists`, `~exists` or `forall`.
    pub quantifier: Quantifier,
    /// The proposition of the final condition, without its quantifier.
    pub condition: Proposition,
    pub warnings: Vec<Warning>,
}

/// A named variable or array in a litmus test's shared memory.
pub struct Variable {
    pub name: String,
    /// The type of the variable, or of each element if it is an array.
    pub ty: Type,
    pub is_array: bool,
    /// The initial value of each element.
    pub initial: Vec<u64>,
}

/// The declared C type of a register or variable in a litmus test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Type {
    /// No type was given. The value is an `int`, as in herd, unless it needs 64 bits.
    #[default]
    Undeclared,
    /// A signed integer of this many bytes.
    Signed(u8),
    /// An unsigned integer of this many bytes.
    Unsigned(u8),
}

/// One thread of a litmus test: its initial registers and its code.
#[derive(Clone, Default)]
pub struct Thread {
    /// The initial value of each register.
    pub registers: [u64; 32],
    /// The declared type of each register.
    pub types: [Type; 32],
    pub code: Vec<Statement>,
    /// Each label's name, and the index of the statement that follows it.
    pub labels: Vec<(String, usize)>,
}

/// An instruction as written in the test. It has one address, even if it expands to several
/// instructions.
#[derive(Clone)]
pub struct Statement {
    /// The statement's line number in the test's file.
    pub line: usize,
    /// The machine instructions that the statement stands for: several for some
    /// pseudo-instructions.
    pub expansion: SmallVec<[Inst; 2]>,
    /// Whether the instruction has the address of a variable as an immediate.
    pub names_variable: bool,
    /// If a loop starts here: the live registers, whose values may still be read or observed.
    pub live_at_loop_start: Option<RegisterSet>,
}

/// A thread's register, or an element of a variable, whose final value a test can observe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    Register { thread: usize, register: Reg },
    Memory { variable: usize, element: usize },
}

/// A final state: a value for each of `Test::locations`, or for each of `Test::shown`.
pub type State = Vec<i128>;

impl Type {
    /// The size in bytes. An undeclared type counts as 8.
    pub fn size(self) -> u8 {
        match self {
            Self::Undeclared => 8,
            Self::Signed(size) | Self::Unsigned(size) => size,
        }
    }

    /// Whether `bits`, read as either a signed or an unsigned number, fits in this type's size.
    pub fn has_room_for(self, bits: u64) -> bool {
        let width = 8 * u32::from(self.size());
        bits.unbounded_shr(width) == 0 || sign_extend(bits, width) as u64 == bits
    }

    /// The number that `bits` stand for in this type, after truncation and sign extension.
    pub fn value(self, bits: u64) -> i128 {
        match self {
            Self::Undeclared => sign_extend(bits, if bits >> 32 == 0 { 32 } else { 64 }).into(),
            Self::Signed(size) => sign_extend(bits, 8 * u32::from(size)).into(),
            Self::Unsigned(size) => (bits & u64::MAX >> (64 - 8 * size)).into(),
        }
    }
}

impl Variable {
    /// The size in bytes of all the variable's elements together.
    pub fn size(&self) -> u64 {
        self.initial.len() as u64 * u64::from(self.ty.size())
    }
}

/// The address of the variable with this index while a test is explored.
pub fn variable_address(variable: usize) -> u64 {
    DATA_BASE + variable as u64 * VARIABLE_SPACING
}

/// The address of a thread's statement, given by its index, while a test is explored.
pub fn code_address(thread: usize, statement: usize) -> u64 {
    CODE_BASE + thread as u64 * THREAD_SPACING + 4 * statement as u64
}

impl Test {
    pub fn type_of(&self, location: Location) -> Type {
        match location {
            Location::Register { thread, register } => self.threads[thread].types[register.index()],
            Location::Memory { variable, .. } => self.variables[variable].ty,
        }
    }

    /// The size in bytes of each memory instruction in the test's code.
    fn access_sizes(&self) -> impl Iterator<Item = u8> {
        let statements = self.threads.iter().flat_map(|thread| &thread.code);
        let sizes = statements
            .flat_map(|statement| &statement.expansion)
            .map(|inst| inst.op.size() as u8);
        sizes.filter(|&size| size > 0)
    }

    /// The size of the narrowest access, or 8 if there is none.
    pub fn smallest_access(&self) -> u8 {
        self.access_sizes().min().unwrap_or(8)
    }

    /// Whether the test's code has memory accesses of more than one size.
    pub fn mixes_sizes(&self) -> bool {
        self.access_sizes().max() > self.access_sizes().min()
    }

    /// The variable that `address` points into or just past, and the offset from its start.
    pub fn variable_at(&self, address: u64) -> Option<(usize, u64)> {
        let offset = address.checked_sub(DATA_BASE)?;
        let variable = usize::try_from(offset / VARIABLE_SPACING).ok()?;
        let offset = offset % VARIABLE_SPACING;
        (offset <= self.variables.get(variable)?.size().max(8)).then_some((variable, offset))
    }

    /// The index of the statement of `thread` at `address`. The end of the code counts as a
    /// statement.
    pub fn statement_at(&self, thread: usize, address: u64) -> Option<usize> {
        let offset = address
            .checked_sub(code_address(thread, 0))
            .filter(|offset| offset % 4 == 0)?;
        usize::try_from(offset / 4)
            .ok()
            .filter(|&statement| statement <= self.threads[thread].code.len())
    }

    /// Reduces a state over all of `locations` to the `shown` ones. `None` if the filter rejects
    /// it.
    pub fn shown_state(&self, state: &State) -> Option<State> {
        self.filter
            .holds(&|location| state[location])
            .then(|| self.shown.iter().map(|&location| state[location]).collect())
    }

    /// Whether the final condition's proposition holds in `state`, which has a value for each of
    /// the `shown` locations.
    pub fn satisfies_condition(&self, state: &State) -> bool {
        let mut values = vec![0; self.locations.len()];
        self.shown
            .iter()
            .zip(state)
            .for_each(|(&location, &value)| values[location] = value);
        self.condition.holds(&|location| values[location])
    }
}
