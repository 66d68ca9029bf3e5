//! The bytes that one command of the DMA master reads or writes.

use crate::{
    generate::{
        locks::{MAX_ARRAY_BYTES, Variable, Variables},
        workload::writer::Writer,
    },
    isa::{Op, Reg},
    program::device::{self, DmaCommand},
    random::Rng,
};

/// An aligned group of bytes in a doubleword of a DMA buffer, which a hart can access with one load
/// or store. It lies within one 32-bit word.
#[derive(Clone, Copy)]
pub struct Field {
    /// The offset of the field's first byte within its doubleword.
    pub offset: i32,
    /// In bytes.
    pub size: usize,
}

/// The memory that one DMA command covers, and the command itself.
pub struct Transfer {
    /// The first group of bytes that the transfer accesses, as a shared variable.
    pub first: Variable,
    /// The bytes that are accessed in each doubleword, in order.
    pub fields: Vec<Field>,
    /// The bytes from the start of one DMA burst to the start of the next.
    pub stride: usize,
    pub command: DmaCommand,
    /// The byte offset of the transfer's first doubleword in the memory that holds the test's
    /// variables.
    position: usize,
    /// For each byte from `position` to the end of the last burst, whether it is still free for a
    /// variable that the transfer must not touch.
    is_free: Vec<bool>,
}

impl Transfer {
    /// Draws a transfer: whole lines, bursts across two lines, single beats, or bursts with some
    /// bytes masked.
    pub fn draw(variables: &mut Variables, writes: bool) -> Self {
        let rng = variables.rng();
        let fields = draw_fields(rng);
        let beats = rng.pick(&[1, 1, 1, 1, 1, 2, 3, 4, 8, 8]);
        let stride = rng.pick(&[8 * beats, 8 * beats + 8, 64, 128]);
        let bursts = rng.pick(&[1, 1, 2, 4]);
        let bursts = bursts.min((MAX_ARRAY_BYTES - 8 * beats) / stride + 1);
        Self::place(variables, "buffer", fields, [beats, bursts, stride], writes)
    }

    /// A transfer of one word in each of `bursts` bursts. `name` names the first word's variable.
    pub fn of_words(
        variables: &mut Variables,
        name: &str,
        (bursts, stride): (usize, usize),
        writes: bool,
    ) -> Self {
        let offset = variables.rng().pick(&[0, 4]);
        let fields = vec![Field { offset, size: 4 }];
        Self::place(variables, name, fields, [1, bursts, stride], writes)
    }

    /// Reserves memory for a transfer of this shape, and draws the rest of its command. The master
    /// writes the memory if `writes`, and otherwise reads it.
    fn place(
        variables: &mut Variables,
        name: &str,
        fields: Vec<Field>,
        [beats, bursts, stride]: [usize; 3],
        writes: bool,
    ) -> Self {
        let lanes = (fields.iter()).fold(0, |all, f| all | device::lanes(f.offset, f.size));
        let rng = variables.rng();
        let is_narrow = rng.chance(0.5) && beats == 1 && fields.len() == 1;
        let command = DmaCommand {
            lanes,
            beats: beats as u32,
            size: if is_narrow { fields[0].size as u32 } else { 8 },
            writes,
            bursts: bursts as u32,
            gap: rng.pick(&[0, 0, 0, 3, 10, 40]),
        };
        let (bytes, alignment) = ((bursts - 1) * stride + 8 * beats, rng.pick(&[8, 64]));
        let mut is_free = vec![true; bytes];
        for burst in 0..bursts {
            for byte in (0..8 * beats).filter(|byte| lanes >> (byte % 8) & 1 != 0) {
                is_free[burst * stride + byte] = false;
            }
        }
        let position = variables.reserve(bytes, alignment);
        let name = format!("{name}: {}", describe(command, stride));
        let Field { offset, size } = fields[0];
        Self {
            first: variables.add_at(position + offset as usize, name, size, 0),
            fields,
            stride,
            command,
            position,
            is_free,
        }
    }

    /// Adds a variable, initially zero, on the first bytes that the transfer's last burst accesses.
    pub fn add_last(&self, variables: &mut Variables, name: &str) -> Variable {
        let Field { offset, size } = self.fields[0];
        let last = (self.command.bursts as usize - 1) * self.stride;
        variables.add_at(self.position + last + offset as usize, name, size, 0)
    }

    /// Adds a variable that the DMA master must leave alone, between the transfer's bytes if there
    /// is room.
    pub fn add_neighbour(
        &mut self,
        variables: &mut Variables,
        name: String,
        size: usize,
    ) -> Variable {
        let starts = (0..self.is_free.len()).step_by(size);
        let free = starts.filter(|&start| !self.is_free[start..start + size].contains(&false));
        let free: Vec<_> = free.collect();
        if free.is_empty() {
            return variables.add(name, size, 0);
        }
        let start = variables.rng().pick(&free);
        self.is_free[start..start + size].fill(false);
        variables.add_at(self.position + start, name, size, 0)
    }

    /// What the master's address register is set to.
    pub fn address(&self, variables: &Variables) -> u64 {
        variables.address(self.first) & !(u64::from(self.command.size) - 1)
    }

    /// The time that the master takes, counted in plain instructions.
    pub fn cost(&self) -> u64 {
        let DmaCommand {
            beats, bursts, gap, ..
        } = self.command;
        u64::from(bursts * (6 + 2 * beats + u32::from(gap) / 8))
    }

    /// Drafts `body` for each doubleword of the transfer, in the order in which the DMA master
    /// accesses them. `region_base` is the base register of `self.first`.
    pub fn for_each_doubleword(
        &self,
        w: &mut Writer,
        region_base: Reg,
        body: impl FnOnce(&mut Writer, Reg),
    ) {
        let DmaCommand { beats, bursts, .. } = self.command;
        w.scope(|w| {
            let pointer = w.temporary();
            w.immediate(Op::Addi, pointer, region_base, self.first.offset() & !7);
            let moved = if beats > 1 { 8 * beats as i32 } else { 0 };
            repeat(w, bursts, pointer, self.stride as i32 - moved, |w| {
                repeat(w, beats, pointer, 8, |w| body(w, pointer));
            });
        });
    }
}

/// Drafts `body` to run `count` times. If that is more than once, `pointer` advances by `step` each
/// time.
fn repeat(w: &mut Writer, count: u32, pointer: Reg, step: i32, body: impl FnOnce(&mut Writer)) {
    if count == 1 {
        return w.scope(body);
    }
    let left = w.temporary();
    w.immediate(Op::Addi, left, Reg::ZERO, count as i32);
    w.count_down(left, count.into(), |w| {
        body(w);
        w.immediate(Op::Addi, pointer, pointer, step);
    });
}

/// Draws the bytes that a transfer accesses in each doubleword: some of one word, or of both.
fn draw_fields(rng: &mut Rng) -> Vec<Field> {
    let mut within = |word: i32| {
        let size = rng.pick(&[1, 2, 4, 4]);
        let offset = word + rng.multiple_below(size as u64, 4) as i32;
        Field { offset, size }
    };
    let (low, high) = (within(0), within(4));
    match rng.below(6) {
        0 => vec![low],
        1 => vec![high],
        2 => vec![low, high],
        _ => [0, 4].map(|offset| Field { offset, size: 4 }).into(),
    }
}

/// The bursts of a DMA command, in words for a report.
fn describe(command: DmaCommand, stride: usize) -> String {
    let DmaCommand {
        lanes,
        beats,
        size,
        bursts,
        ..
    } = command;
    let burst = format!("{beats} x {size} bytes with strobes {lanes:#04x}");
    match bursts {
        1 => format!("one burst of {burst}"),
        _ => format!("{bursts} bursts of {burst}, {stride} bytes apart"),
    }
}
