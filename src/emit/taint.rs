//! What the generator knows of a hart's registers.
//!
//! A register is *known* while it holds a deterministic value that depends on no racing access. Only
//! known registers feed random code. A zero made from a racing value is not known, though the
//! reference simulator has it right: in the signature it would order what nothing should order.

use crate::random::Rng;
use crate::{
    isa::{Class, File, Inst, Op, Reg},
    program::StepSet,
};

/// The registers with a fixed job. They differ from program to program.
#[derive(Clone, Copy, Debug)]
pub struct Roles {
    /// Every deterministic result is folded into it.
    pub signature: Reg,
    pub log: Reg,
    /// Points at the hart's own area.
    pub data: Reg,
    /// Where the trap vector goes on, or zero if no trap is planned.
    pub resume: Reg,
    /// The return address of firmware, and a scratch register between calls.
    pub link: Reg,
    /// Ordinary registers, which the firmware clobbers.
    pub firmware: [Reg; 3],
}

impl Roles {
    pub fn draw(dice: &mut Rng) -> Self {
        // Compressed forms need x1 and x2, and the exit takes x30 and x31.
        let mut regs: Vec<_> = (3..30).map(Reg).collect();
        dice.shuffle(&mut regs);
        Self {
            signature: regs[0],
            log: regs[1],
            data: regs[2],
            resume: regs[3],
            link: regs[4],
            firmware: [regs[5], regs[6], regs[7]],
        }
    }

    /// The integer registers that random code may write.
    fn pool(&self) -> u32 {
        let fixed = [
            Reg::ZERO,
            self.signature,
            self.log,
            self.data,
            self.resume,
            self.link,
        ];
        !fixed.map(bit).iter().sum::<u32>()
    }
}

pub fn bit(reg: Reg) -> u32 {
    1 << reg.index()
}

pub fn members(mut set: u32) -> impl Iterator<Item = Reg> {
    std::iter::from_fn(move || {
        let reg = (set != 0).then(|| Reg(set.trailing_zeros() as u8))?;
        set &= set - 1;
        Some(reg)
    })
}

/// Sets of the registers of one file.
#[derive(Clone, Debug, Default)]
pub struct FileTaint {
    /// Random code may write these.
    pub pool: u32,
    /// Random code may read these, while they are known.
    pub readable: u32,
    pub known: u32,
    /// In use: not to be overwritten.
    pub held: u32,
    /// Results that have not reached the signature yet.
    pub unfolded: u32,
    /// Written since the start of the block.
    pub changed: u32,
    pub last_written: u8,
    /// While a program is cut: as the set-up left them, and not read either.
    pub untouched: u32,
    /// While a program is recorded: the piece that wrote each.
    pub writers: [usize; 32],
    /// The racing steps that each value depends on, syntactically.
    pub sources: [StepSet; 32],
}

impl FileTaint {
    pub fn free(&self) -> u32 {
        self.pool & !self.held
    }

    pub fn set_known(&mut self, reg: Reg, known: bool) {
        self.known = self.known & !bit(reg) | u32::from(known) << reg.index();
        self.unfolded = self.unfolded & !bit(reg) | bit(reg) & self.known & self.pool;
        self.changed |= bit(reg);
    }
}

#[derive(Clone, Debug)]
pub struct Taint([FileTaint; 2]);

impl std::ops::Index<File> for Taint {
    type Output = FileTaint;

    fn index(&self, file: File) -> &FileTaint {
        &self.0[file as usize]
    }
}

impl std::ops::IndexMut<File> for Taint {
    fn index_mut(&mut self, file: File) -> &mut FileTaint {
        &mut self.0[file as usize]
    }
}

impl Taint {
    /// Registers start undefined.
    pub fn new(roles: &Roles, has_float: bool) -> Self {
        let int = FileTaint {
            pool: roles.pool(),
            // A result made from the signature could cancel its error when it is folded.
            readable: !bit(roles.link) & !bit(roles.resume) & !bit(roles.signature),
            known: bit(Reg::ZERO),
            ..FileTaint::default()
        };
        let all = if has_float { u32::MAX } else { 0 };
        Self([
            int,
            FileTaint {
                pool: all,
                readable: all,
                ..FileTaint::default()
            },
        ])
    }

    /// Passes taint and dependencies from the sources of `inst` to its destination.
    /// The result is `determined` if the sources alone decide it.
    pub fn track(&mut self, inst: Inst, determined: bool) {
        let op = inst.op;
        let Some(file) = op
            .rd()
            .filter(|&file| file == File::Float || inst.rd != Reg::ZERO)
        else {
            return;
        };
        let mut known = determined;
        let mut sources = StepSet::default();
        for (source_file, reg) in [
            (op.rs1(), inst.rs1),
            (op.rs2(), inst.rs2),
            (op.rs3(), inst.rs3),
        ] {
            if let Some(source_file) = source_file {
                known &= self[source_file].known & bit(reg) != 0;
                sources = sources.union(self[source_file].sources[reg.index()]);
            }
        }
        // RVWMO lets only these carry a dependency from a source to their destination.
        if !matches!(op.class(), Class::Alu | Class::MulDiv | Class::Float) {
            sources = StepSet::default();
        }
        let taint = &mut self[file];
        if known && loses_nothing(inst) && taint.pool & bit(inst.rd) != 0 {
            taint.unfolded &= !bit(inst.rs1) & !bit(inst.rs2);
        }
        taint.set_known(inst.rd, known);
        taint.sources[inst.rd.index()] = sources;
        taint.last_written = inst.rd.0;
    }
}

/// Whether any wrong source makes the result wrong, so that folding the result is enough.
fn loses_nothing(inst: Inst) -> bool {
    matches!(inst.op, Op::Addi | Op::Xori)
        || matches!(inst.op, Op::Add | Op::Sub | Op::Xor) && inst.rs1 != inst.rs2
}
