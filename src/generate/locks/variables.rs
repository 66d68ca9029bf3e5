//! The shared variables of one lock, queue or DMA test: their sizes, places, and initial and final
//! values.
//!
//! The variables lie in two small regions of RAM, which often map to the same cache sets. So two
//! variables may share a line, evict each other, or do neither.

use crate::{
    emit::{Emitter, constant, operand, supported::Supported},
    generate::workload::{atomics, results, sizes},
    isa::{self, Inst, Reg, RegFile},
    program::{self, Invariant},
    random::Rng,
};

/// The size of each of the two memory regions that hold the variables.
const REGION_BYTES: usize = 512;
/// The largest array that may be reserved among the variables, in bytes.
pub const MAX_ARRAY_BYTES: usize = REGION_BYTES / 2;

/// A handle to one shared variable in [`Variables`].
#[derive(Clone, Copy)]
pub struct Variable {
    /// The variable's index in `Variables::entries`.
    index: usize,
    /// The variable's byte offset in the two memory regions, as if they were adjacent.
    position: usize,
    /// In bytes.
    size: usize,
}

impl Variable {
    /// In bytes.
    pub fn size(self) -> usize {
        self.size
    }

    /// Which of the two memory regions holds the variable: 0 or 1.
    pub fn region(self) -> usize {
        self.position / REGION_BYTES
    }

    /// The variable's offset from the start of its region.
    pub fn offset(self) -> i32 {
        (self.position % REGION_BYTES) as i32
    }
}

/// A shared variable, with its name for reports and its values.
struct VariableEntry {
    /// The variable's place and size.
    variable: Variable,
    name: String,
    /// The value that the variable holds before the test.
    initial: u64,
    /// The value that the variable must end with. `None` if it is not checked.
    final_value: Option<u64>,
}

/// Places the shared variables of one test in memory, and tracks the values that they must end
/// with.
pub struct Variables<'a> {
    /// The profile, with the instructions that its programs may use.
    supported: &'a Supported,
    rng: Rng,
    /// How many harts were drawn for the test, including any that the reducer drops.
    member_count: usize,
    /// The physical addresses of the two memory regions that hold the variables.
    regions: [u64; 2],
    /// For each byte of the two regions, whether it is reserved.
    is_taken: Vec<bool>,
    /// The probability that a new variable shares a cache line with an earlier one.
    share_line_rate: f64,
    /// The probability that a variable which shares no line shares a cache set with an earlier one.
    share_set_rate: f64,
    /// Every variable added so far, in that order.
    entries: Vec<VariableEntry>,
}

impl<'a> Variables<'a> {
    /// Draws the memory regions for a test of `member_count` harts, some of which the reducer may
    /// drop.
    pub fn new(e: &mut Emitter<'a>, member_count: usize) -> Self {
        let (arena, mut rng) = (&e.map().arena.locks, Rng::new(&[e.rng().bits()]));
        let (bytes, region) = (arena.end - arena.start, REGION_BYTES as u64);
        let way = e.profile().cache.way_bytes.max(region);
        let distance = match bytes / way {
            ways @ 2.. => way * (1 + rng.below(ways as usize - 1) as u64),
            _ => region,
        };
        let first = arena.start + rng.multiple_below(region, bytes - distance);
        Self {
            supported: e.supported(),
            member_count,
            regions: [first, first + distance],
            is_taken: vec![false; 2 * REGION_BYTES],
            share_line_rate: rng.pick(&[0.0, 0.3, 0.6, 1.0]),
            share_set_rate: rng.pick(&[0.0, 0.2, 0.7]),
            entries: Vec::new(),
            rng,
        }
    }

    /// The random stream for the choices that all harts share.
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    /// The profile, with the instructions that its programs may use.
    pub fn supported(&self) -> &'a Supported {
        self.supported
    }

    /// How many harts were drawn for the test, including any that the reducer drops.
    pub fn member_count(&self) -> usize {
        self.member_count
    }

    /// The addresses through which harts reach the two regions, which may be uncached aliases.
    pub fn bases(&self) -> [u64; 2] {
        let memory = self.supported.profile.memory;
        self.regions.map(|region| memory.shared_address(region))
    }

    /// The physical address of `variable`.
    pub fn address(&self, variable: Variable) -> u64 {
        self.regions[variable.region()] + variable.offset() as u64
    }

    /// Draws the size of a variable for plain loads and stores, of at least `least` bytes.
    pub fn plain_size(&mut self, least: usize) -> usize {
        sizes::draw_size(&mut self.rng, &self.supported.profile).max(least)
    }

    /// Draws the size of a variable for atomics, of at least `least` bytes. The core must have
    /// 32-bit atomics.
    pub fn atomic_size(&mut self, least: usize) -> usize {
        let size = self.plain_size(least);
        if atomics::has_updates(self.supported, size) {
            size
        } else {
            4
        }
    }

    /// Reserves `bytes` aligned to `alignment`, and gives their position in the two regions.
    pub fn reserve(&mut self, bytes: usize, alignment: usize) -> usize {
        let line = (self.supported.profile.cache.line_bytes as usize).clamp(alignment, 256);
        let is_free = |taken: &[bool], start: usize| {
            start % REGION_BYTES + bytes <= REGION_BYTES
                && !taken[start..start + bytes].contains(&true)
        };
        let mut candidates = Vec::new();
        for _ in 0..6 {
            let other = self.entries.get(self.rng.below(self.entries.len().max(1)));
            let near = match other.map(|entry| entry.variable.position) {
                Some(position) if self.rng.chance(self.share_line_rate) => position,
                Some(position) if self.rng.chance(self.share_set_rate) => position ^ REGION_BYTES,
                _ => self.rng.below(2 * REGION_BYTES),
            };
            candidates.push(near / line * line + alignment * self.rng.below(line / alignment));
        }
        let anywhere = (0..2 * REGION_BYTES).step_by(alignment);
        let mut candidates = candidates.into_iter().chain(anywhere);
        let start = candidates.find(|&start| is_free(&self.is_taken, start));
        let start = start.expect("an array comes first, and single variables take little");
        self.is_taken[start..start + bytes].fill(true);
        start
    }

    /// Reserves room for a new variable, and adds it.
    pub fn add(&mut self, name: impl Into<String>, size: usize, initial: u64) -> Variable {
        let position = self.reserve(size, size);
        self.add_at(position, name, size, initial)
    }

    /// Adds a variable at `position`, in bytes that [`Self::reserve`] has given.
    pub fn add_at(
        &mut self,
        position: usize,
        name: impl Into<String>,
        size: usize,
        initial: u64,
    ) -> Variable {
        let index = self.entries.len();
        let variable = Variable {
            index,
            position,
            size,
        };
        self.entries.push(VariableEntry {
            variable,
            name: name.into(),
            initial,
            final_value: None,
        });
        variable
    }

    /// The variable that was added under `name`, if any.
    pub fn find(&self, name: &str) -> Option<Variable> {
        let entry = self.entries.iter().find(|entry| entry.name == name)?;
        Some(entry.variable)
    }

    /// A random one of the variables.
    pub fn any(&self, rng: &mut Rng) -> Variable {
        self.entries[rng.below(self.entries.len())].variable
    }

    /// Applies `change` to the final value expected of `variable`, which starts as its initial
    /// value.
    pub fn expect(&mut self, variable: Variable, change: impl FnOnce(u64) -> u64) {
        let entry = &mut self.entries[variable.index];
        entry.final_value = Some(change(entry.final_value.unwrap_or(entry.initial)));
    }

    /// Drops the check of the final value of every variable added so far.
    pub fn expect_no_final_values(&mut self) {
        self.entries
            .iter_mut()
            .for_each(|entry| entry.final_value = None);
    }

    /// Raises the final value expected of `variable` by `times` additions of `amount`.
    pub fn expect_added(&mut self, variable: Variable, times: u64, amount: u64) {
        self.expect(variable, |sum| sum.wrapping_add(amount.wrapping_mul(times)));
    }

    /// Has the selected hart store the variables' initial values.
    pub fn initialise(&self, e: &mut Emitter) {
        self.for_each(e, |e, entry, base| {
            let VariableEntry { variable, .. } = *entry;
            let value = match entry.initial {
                0 => Reg::ZERO,
                initial => {
                    constant::load_immediate(e, e.reserved().link, initial);
                    e.reserved().link
                }
            };
            let op = sizes::store_op(variable.size);
            e.emit(Inst::s(op, base, value, variable.offset()));
        });
    }

    /// Has the selected hart log each variable whose final value is known, for the host to check.
    pub fn check_final_values(&self, e: &mut Emitter) {
        self.for_each(e, |e, entry, base| {
            let (Some(final_value), link) = (entry.final_value, e.reserved().link) else {
                return;
            };
            let VariableEntry { variable, .. } = *entry;
            let load = Inst::i(sizes::load_op(variable.size), link, base, variable.offset());
            let pc = e.emit_racing(load).pc;
            let final_value = isa::sign_extend(final_value, 8 * variable.size as u32) as u64;
            let variable = variable.index;
            results::log_check(e, Invariant::FinalValue { variable }, pc, link, final_value);
        });
    }

    /// Has `write` add code for each variable, given the base register of the variable's region.
    fn for_each(&self, e: &mut Emitter, mut write: impl FnMut(&mut Emitter, &VariableEntry, Reg)) {
        let bases = self.bases().map(|base| operand::claim_pointer(e, base));
        for entry in &self.entries {
            write(e, entry, bases[entry.variable.region()]);
        }
        for base in bases {
            e.registers_mut().release(RegFile::Int, base);
        }
    }

    /// The name, address and size of each variable, as the program keeps them for reports.
    pub fn describe(&self) -> Vec<program::Variable> {
        let describe = |entry: &VariableEntry| program::Variable {
            name: entry.name.clone(),
            address: self.address(entry.variable),
            size: entry.variable.size as u8,
        };
        self.entries.iter().map(describe).collect()
    }
}
