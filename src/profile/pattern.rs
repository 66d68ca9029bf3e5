//! The parsed form of an erratum's `avoid` table, and how instructions are matched against it.

use serde::{Deserialize, Serialize};

use crate::isa::{Cause, Class, Csr, Inst, Mode, Op, Reg, RegFile, fence};

/// What an instruction does to a CSR or to memory. An AMO does both, and so does most of Zicsr.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Read,
    Write,
}

impl Direction {
    /// Whether `inst` accesses its CSR or memory in this direction.
    fn matches(self, inst: Inst) -> bool {
        match (self, inst.op.class()) {
            (Direction::Read, Class::Csr) => {
                inst.rd != Reg::ZERO || !matches!(inst.op, Op::Csrrw | Op::Csrrwi)
            }
            (Direction::Write, Class::Csr) => inst.writes_csr(),
            (_, Class::Amo | Class::Cas) => true,
            (Direction::Read, class) => matches!(class, Class::Load | Class::Lr),
            (Direction::Write, class) => matches!(class, Class::Store | Class::Sc),
        }
    }
}

/// An entry of an erratum's list of instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mnemonic {
    /// Exactly this instruction.
    Op(Op),
    /// Any instruction of this class. `Class::Amo` matches `amocas` too.
    Class(Class),
    /// An atomic with exactly these `aq` and `rl` bits.
    Ordered(Op, bool, bool),
    /// Any access with the `aq` bit.
    Acquire,
    /// Any access with the `rl` bit.
    Release,
    /// A fence with exactly these predecessors and successors.
    Fence(u8, u8),
}

impl Mnemonic {
    /// Reads `mul`, `amo`, `lr.w.aq` or `fence w,r`.
    pub(super) fn parse(text: &str) -> Option<Mnemonic> {
        let text = text.trim().to_ascii_lowercase();
        let class = match text.as_str() {
            "load" => Class::Load,
            "store" => Class::Store,
            "amo" => Class::Amo,
            "lr" => Class::Lr,
            "sc" => Class::Sc,
            "branch" => Class::Branch,
            "acquire" => return Some(Mnemonic::Acquire),
            "release" => return Some(Mnemonic::Release),
            _ => {
                let op = Op::from_mnemonic(&text).map(Mnemonic::Op);
                return op
                    .or_else(|| Self::parse_ordered(&text))
                    .or_else(|| Self::parse_fence(&text));
            }
        };
        Some(Mnemonic::Class(class))
    }

    /// Parses an atomic with an ordering suffix, such as `lr.w.aq`.
    fn parse_ordered(text: &str) -> Option<Mnemonic> {
        let (name, suffix) = text.rsplit_once('.')?;
        let op = Op::from_mnemonic(name)?;
        let is_atomic = matches!(op.class(), Class::Amo | Class::Cas | Class::Lr | Class::Sc);
        (is_atomic && matches!(suffix, "aq" | "rl" | "aqrl"))
            .then(|| Mnemonic::Ordered(op, suffix != "rl", suffix != "aq"))
    }

    /// Parses a fence with its two sets, such as `fence w,r`.
    fn parse_fence(text: &str) -> Option<Mnemonic> {
        let set = |letters: &str| {
            let bit = |letter| match letter {
                'i' => Some(fence::I),
                'o' => Some(fence::O),
                'r' => Some(fence::R),
                'w' => Some(fence::W),
                _ => None,
            };
            let set = (letters.trim().chars()).try_fold(0, |set, letter| Some(set | bit(letter)?));
            set.filter(|&set| set != 0)
        };
        let (before, after) = text.strip_prefix("fence ")?.split_once(',')?;
        Some(Mnemonic::Fence(set(before)?, set(after)?))
    }

    /// Whether `inst` is one of the instructions that this entry stands for.
    fn matches(self, inst: Inst) -> bool {
        match self {
            Mnemonic::Op(op) => inst.op == op,
            Mnemonic::Class(Class::Amo) => matches!(inst.op.class(), Class::Amo | Class::Cas),
            Mnemonic::Class(class) => inst.op.class() == class,
            Mnemonic::Ordered(op, aq, rl) => (inst.op, inst.aq, inst.rl) == (op, aq, rl),
            Mnemonic::Acquire => inst.aq,
            Mnemonic::Release => inst.rl,
            Mnemonic::Fence(before, after) => {
                inst.op == Op::Fence && inst.fence_sets() == (before, after)
            }
        }
    }
}

/// The conditions under which an instruction would run, for matching against errata. An unknown
/// `mode` or alignment matches every erratum.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances {
    /// The exception that the instruction would raise, if any.
    pub raises: Option<Cause>,
    /// The privilege mode in which the instruction would run. `None` if it is unknown.
    pub mode: Option<Mode>,
    /// Whether the address of an access is misaligned. For `jalr`, that is the target before bit 0
    /// is cleared. `None` if it is unknown.
    pub is_misaligned: Option<bool>,
    /// Whether the instruction is in a loop that waits for an interrupt.
    pub may_be_interrupted: bool,
}

/// The instructions that must have come shortly before, for an erratum to apply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pair {
    /// The mnemonics that the earlier instruction may have.
    pub(super) first_mnemonics: Vec<Mnemonic>,
    /// Whether both instructions must have the same `rs1` and `rs2`.
    pub(super) same_sources: bool,
    /// Whether the later instruction must read the earlier one's `rd`.
    pub(super) dependent: bool,
    /// Whether the later instruction must write the earlier one's `rd`.
    pub(super) overwrites: bool,
    /// The greatest distance at which the two instructions interact. Adjacent ones have distance 1.
    pub within: u64,
}

impl Pair {
    /// Whether `first` is an earlier instruction that makes the erratum apply to `second`.
    pub fn is_formed_by(&self, first: Inst, second: Inst) -> bool {
        self.first_mnemonics.iter().any(|name| name.matches(first))
            && (!self.same_sources || (first.rs1, first.rs2) == (second.rs1, second.rs2))
            && (!self.dependent || reads_result_of(second, first))
            && (!self.overwrites || second.overwrites(first))
    }

    /// Whether the erratum forbids overwriting the result of `first`, a register of `file`.
    pub fn guards(&self, first: Inst, file: RegFile) -> bool {
        self.overwrites
            && first.op.rd() == Some(file)
            && self.first_mnemonics.iter().any(|name| name.matches(first))
    }
}

/// Whether a source of `consumer` is the register that `producer` writes.
fn reads_result_of(consumer: Inst, producer: Inst) -> bool {
    let sources = [
        (consumer.op.rs1(), consumer.rs1),
        (consumer.op.rs2(), consumer.rs2),
        (consumer.op.rs3(), consumer.rs3),
    ];
    producer.op.rd().is_some_and(|file| {
        (file, producer.rd) != (RegFile::Int, Reg::ZERO)
            && sources.contains(&(Some(file), producer.rd))
    })
}

/// An erratum's `avoid` table. An instruction matches if it meets every condition that is set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AvoidPattern {
    /// The instructions that match. If it is empty, the mnemonic does not matter.
    pub(super) mnemonics: Vec<Mnemonic>,
    /// The CSR that a matching instruction accesses.
    pub(super) csr: Option<Csr>,
    /// Whether a matching instruction reads or writes its CSR or memory.
    pub(super) access: Option<Direction>,
    /// The bytes that a matching instruction loads or stores.
    pub(super) size: Option<usize>,
    /// The exception that a matching instruction raises.
    pub(super) cause: Option<Cause>,
    /// The privilege mode in which a matching instruction runs.
    pub(super) mode: Option<Mode>,
    /// Whether only a misaligned address matches.
    pub(super) misaligned: bool,
    /// Whether only an instruction that an interrupt may hit matches.
    pub(super) interrupted: bool,
    /// The bits of `csr` that the core gets wrong.
    pub(super) bits: Option<u64>,
    /// The instruction that must come shortly before, if the erratum needs one.
    pub pair: Option<Pair>,
    /// The CSR whose value is unknown after a matching instruction.
    pub spoils: Option<Csr>,
}

impl AvoidPattern {
    /// Whether matching instructions are left out of programs altogether.
    pub fn excludes_instructions(&self) -> bool {
        self.spoils.is_none() && self.bits.is_none()
    }

    /// Whether the set-up code and the firmware must leave `inst` out, where they can do without
    /// it. A CSR access is left out only if the erratum names that CSR.
    pub fn excludes_from_firmware(&self, inst: Inst) -> bool {
        let is_named = self.csr.is_some() || inst.accessed_csr().is_none();
        let in_firmware = Circumstances {
            mode: Some(Mode::Machine),
            is_misaligned: Some(false),
            ..Circumstances::default()
        };
        is_named
            && self.pair.is_none()
            && self.excludes_instructions()
            && self.matches(inst, in_firmware)
    }

    /// The bits of `csr` that the core gets wrong, and that are never compared.
    pub fn wrong_bits(&self, csr: Csr) -> u64 {
        self.bits.filter(|_| self.csr == Some(csr)).unwrap_or(0)
    }

    /// Whether code whose neighbouring instructions are unknown must do without `inst`. Of a pair,
    /// that is the later instruction, unless that may be any which overwrites a result.
    pub fn rules_out(&self, inst: Inst, how: Circumstances) -> bool {
        match self.pair.as_ref().filter(|pair| pair.overwrites) {
            Some(pair) => inst.op.rd().is_some_and(|file| pair.guards(inst, file)),
            None => self.matches(inst, how),
        }
    }

    /// Whether `inst` meets every condition but [`Self::pair`].
    pub fn matches(&self, inst: Inst, how: Circumstances) -> bool {
        let has_address = inst.op.size() > 0 || inst.op == Op::Jalr;
        (self.mnemonics.is_empty() || self.mnemonics.iter().any(|name| name.matches(inst)))
            && self.csr.is_none_or(|csr| inst.accessed_csr() == Some(csr))
            && self.access.is_none_or(|access| access.matches(inst))
            && self.size.is_none_or(|size| inst.op.size() == size)
            && self.cause.is_none_or(|cause| how.raises == Some(cause))
            && self
                .mode
                .zip(how.mode)
                .is_none_or(|(avoided, mode)| avoided == mode)
            && (!self.misaligned || has_address && how.is_misaligned != Some(false))
            && (!self.interrupted || how.may_be_interrupted)
    }
}
