//! The shared variables of one lock phase: their sizes, places, and first and last values.
//!
//! They lie in two windows of the arena, often in the same cache sets. So they share lines, evict
//! each other, or neither.

use crate::{
    emit::{Emitter, constant, operand, supported::Supported},
    generate::workload::{atomics, results, sizes},
    isa::{self, Inst, Reg, RegFile},
    program::{self, Invariant},
    random::Rng,
};

const WINDOW_BYTES: usize = 512;
/// The most that an array may take.
pub const MAX_ARRAY_BYTES: usize = WINDOW_BYTES / 2;

#[derive(Clone, Copy)]
pub struct Variable {
    index: usize,
    /// The variable's place in the two windows, as if they were adjacent.
    position: usize,
    size: usize,
}

impl Variable {
    pub fn size(self) -> usize {
        self.size
    }

    pub fn window(self) -> usize {
        self.position / WINDOW_BYTES
    }

    pub fn offset(self) -> i32 {
        (self.position % WINDOW_BYTES) as i32
    }
}

struct Entry {
    variable: Variable,
    name: String,
    initial: u64,
    last: Option<u64>,
}

pub struct Variables<'a> {
    supported: &'a Supported,
    rng: Rng,
    seats: usize,
    /// The physical addresses of the windows.
    windows: [u64; 2],
    is_taken: Vec<bool>,
    /// The probabilities that a variable shares a line with an earlier one, and otherwise a set.
    share_line: f64,
    share_set: f64,
    entries: Vec<Entry>,
}

impl<'a> Variables<'a> {
    /// `seats` is the number of harts that take part, unless the reducer drops some.
    pub fn new(e: &mut Emitter<'a>, seats: usize) -> Self {
        let (arena, mut rng) = (&e.map().arena.locks, Rng::new(&[e.rng().bits()]));
        let (bytes, window) = (arena.end - arena.start, WINDOW_BYTES as u64);
        let way = e.profile().cache.way_bytes.max(window);
        let distance = match bytes / way {
            ways @ 2.. => way * (1 + rng.below(ways as usize - 1) as u64),
            _ => window,
        };
        let first = arena.start + rng.multiple_below(window, bytes - distance);
        Self {
            supported: e.supported(),
            seats,
            windows: [first, first + distance],
            is_taken: vec![false; 2 * WINDOW_BYTES],
            share_line: rng.pick(&[0.0, 0.3, 0.6, 1.0]),
            share_set: rng.pick(&[0.0, 0.2, 0.7]),
            entries: Vec::new(),
            rng,
        }
    }

    /// The random stream for the choices that all harts share.
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    pub fn supported(&self) -> &'a Supported {
        self.supported
    }

    pub fn seats(&self) -> usize {
        self.seats
    }

    /// The addresses through which harts reach the windows.
    pub fn bases(&self) -> [u64; 2] {
        let memory = self.supported.profile.memory;
        self.windows.map(|window| memory.shared_address(window))
    }

    pub fn address(&self, variable: Variable) -> u64 {
        self.windows[variable.window()] + variable.offset() as u64
    }

    /// A size for loads and stores, of at least `least` bytes.
    pub fn plain_size(&mut self, least: usize) -> usize {
        sizes::draw_size(&mut self.rng, &self.supported.profile).max(least)
    }

    /// A size for atomics, of at least `least` bytes. The core must have them for words.
    pub fn atomic_size(&mut self, least: usize) -> usize {
        let size = self.plain_size(least);
        if atomics::has_updates(self.supported, size) {
            size
        } else {
            4
        }
    }

    /// Takes `bytes` that are aligned to `alignment`, and gives their position.
    pub fn reserve(&mut self, bytes: usize, alignment: usize) -> usize {
        let line = (self.supported.profile.cache.line_bytes as usize).clamp(alignment, 256);
        let is_free = |taken: &[bool], start: usize| {
            start % WINDOW_BYTES + bytes <= WINDOW_BYTES
                && !taken[start..start + bytes].contains(&true)
        };
        let mut candidates = Vec::new();
        for _ in 0..6 {
            let other = self.entries.get(self.rng.below(self.entries.len().max(1)));
            let near = match other.map(|entry| entry.variable.position) {
                Some(position) if self.rng.chance(self.share_line) => position,
                Some(position) if self.rng.chance(self.share_set) => position ^ WINDOW_BYTES,
                _ => self.rng.below(2 * WINDOW_BYTES),
            };
            candidates.push(near / line * line + alignment * self.rng.below(line / alignment));
        }
        let anywhere = (0..2 * WINDOW_BYTES).step_by(alignment);
        let mut candidates = candidates.into_iter().chain(anywhere);
        let start = candidates.find(|&start| is_free(&self.is_taken, start));
        let start = start.expect("an array comes first, and single variables take little");
        self.is_taken[start..start + bytes].fill(true);
        start
    }

    /// A new variable at a place of its own.
    pub fn add(&mut self, name: impl Into<String>, size: usize, initial: u64) -> Variable {
        let position = self.reserve(size, size);
        self.add_at(position, name, size, initial)
    }

    /// A new variable in bytes that are reserved.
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
        self.entries.push(Entry {
            variable,
            name: name.into(),
            initial,
            last: None,
        });
        variable
    }

    pub fn find(&self, name: &str) -> Option<Variable> {
        let entry = self.entries.iter().find(|entry| entry.name == name)?;
        Some(entry.variable)
    }

    pub fn any(&self, rng: &mut Rng) -> Variable {
        self.entries[rng.below(self.entries.len())].variable
    }

    /// Changes the value that `variable` must end with, which at first is the initial one.
    pub fn expect(&mut self, variable: Variable, change: impl FnOnce(u64) -> u64) {
        let entry = &mut self.entries[variable.index];
        entry.last = Some(change(entry.last.unwrap_or(entry.initial)));
    }

    pub fn expect_no_final_values(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.last = None);
    }

    pub fn expect_added(&mut self, variable: Variable, times: u64, amount: u64) {
        self.expect(variable, |sum| sum.wrapping_add(amount.wrapping_mul(times)));
    }

    /// Has the selected hart store the first values.
    pub fn initialise(&self, e: &mut Emitter) {
        self.for_each(e, |e, entry, base| {
            let Entry { variable, .. } = *entry;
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

    /// Has the selected hart log each variable whose last value is fixed.
    pub fn check_final_values(&self, e: &mut Emitter) {
        self.for_each(e, |e, entry, base| {
            let (Some(last), link) = (entry.last, e.reserved().link) else {
                return;
            };
            let Entry { variable, .. } = *entry;
            let load = Inst::i(sizes::load_op(variable.size), link, base, variable.offset());
            let pc = e.emit_racing(load).pc;
            let last = isa::sign_extend(last, 8 * variable.size as u32) as u64;
            let variable = variable.index;
            results::log_check(e, Invariant::FinalValue { variable }, pc, link, last);
        });
    }

    /// Has `write` add code for each variable, with a register that points at its window.
    fn for_each(&self, e: &mut Emitter, mut write: impl FnMut(&mut Emitter, &Entry, Reg)) {
        let bases = self.bases().map(|base| operand::claim_pointer(e, base));
        for entry in &self.entries {
            write(e, entry, bases[entry.variable.window()]);
        }
        for base in bases {
            e.registers_mut().release(RegFile::Int, base);
        }
    }

    pub fn describe(&self) -> Vec<program::Variable> {
        let describe = |entry: &Entry| program::Variable {
            name: entry.name.clone(),
            address: self.address(entry.variable),
            size: entry.variable.size as u8,
        };
        self.entries.iter().map(describe).collect()
    }
}
