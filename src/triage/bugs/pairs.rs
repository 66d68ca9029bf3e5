//! Finds the pairs of nearby instructions that a reduced program's failure may need.
//!
//! A load/store unit is most likely to go wrong where a rare instruction, such as a fence or an
//! atomic, meets an ordinary access. An erratum for that pair leaves both in races and in
//! private code, where it can keep them apart.

use std::{collections::BTreeSet, num::NonZeroU16};

use super::pattern::BugPattern;
use crate::{
    isa::{self, Class, Inst, Op, Xlen},
    profile::Avoid,
};

/// The least distance within which an erratum keeps a pair apart.
const MIN_DISTANCE: u16 = 8;

/// A fence or an atomic, with an access that follows it on the same hart.
#[derive(Clone, Copy)]
pub struct InstructionPair {
    pub first: Inst,
    pub second: Inst,
    /// How many instructions later `second` comes. Adjacent ones have distance 1.
    pub distance: u16,
}

impl InstructionPair {
    /// Each fence and atomic in the code of each hart, with the access that comes next.
    pub fn all_in(code_of_harts: &[Vec<Inst>]) -> Vec<Self> {
        let mut pairs = Vec::new();
        for code in code_of_harts {
            for (index, &first) in code.iter().enumerate() {
                let is_rare = !matches!(kind(first), None | Some("load" | "store"));
                let mut later = (1..).zip(&code[index + 1..]);
                let next = later
                    .find(|(_, inst)| inst.op.size() > 0)
                    .filter(|_| is_rare);
                pairs.extend(next.map(|(distance, &second)| Self {
                    first,
                    second,
                    distance,
                }));
            }
        }
        pairs
    }

    /// The kinds of the two instructions, as an erratum names them.
    pub fn kinds(self) -> (&'static str, &'static str) {
        let name = |inst: Inst| kind(inst).unwrap_or(inst.op.mnemonic());
        (name(self.first), name(self.second))
    }

    /// The pattern of a hang that needs this pair.
    pub fn hang(self) -> BugPattern {
        let (first, second) = self.kinds();
        BugPattern::HangOfPair {
            first: first.into(),
            second: second.into(),
        }
    }

    /// Errata that keep the instructions of each of `pairs` apart, from the narrowest to the
    /// widest. The pairs must be of the same kinds.
    pub fn errata(pairs: &[Self]) -> Vec<Avoid> {
        let Some(farthest) = pairs.iter().max_by_key(|pair| pair.distance) else {
            return Vec::new();
        };
        let (first, second) = farthest.kinds();
        let within = MIN_DISTANCE.max(2 * farthest.distance);
        let avoid = |after: &[&str], factor: u16| avoid_pair(&[second], after, factor * within);
        match first {
            "fence" => {
                let seen = BTreeSet::from_iter(pairs.iter().map(|pair| fence_name(pair.first)));
                let seen = Vec::from_iter(seen.iter().map(String::as_str));
                let all = [Op::Fence, Op::FenceTso].map(Op::mnemonic);
                vec![avoid(&seen, 1), avoid(&all, 1), avoid(&all, 4)]
            }
            // A core most likely writes the results of an AMO and an SC in the same way.
            "amo" | "sc" => {
                vec![avoid(&["amo", "sc"], 1), avoid(&["amo", "sc"], 4)]
            }
            _ => vec![avoid(&[first], 1), avoid(&[first], 4)],
        }
    }
}

/// Avoids any of `seconds` that comes at most `within` instructions after any of `firsts`.
pub fn avoid_pair(seconds: &[&str], firsts: &[&str], within: u16) -> Avoid {
    let owned = |names: &[&str]| names.iter().map(|&name| name.into()).collect();
    Avoid {
        instructions: owned(seconds),
        after: owned(firsts),
        within: NonZeroU16::new(within),
        ..Avoid::default()
    }
}

/// A fence with its two sets, as an erratum names it.
pub fn fence_name(fence: Inst) -> String {
    isa::disassemble(isa::encode(fence), 0, Xlen::Rv64).replace(", ", ",")
}

/// The name in errata for the kind of a memory instruction. `None` for any other instruction.
fn kind(inst: Inst) -> Option<&'static str> {
    Some(match inst.op.class() {
        Class::Load => "load",
        Class::Store => "store",
        Class::Amo | Class::Cas => "amo",
        Class::Lr => "lr",
        Class::Sc => "sc",
        _ if matches!(inst.op, Op::Fence | Op::FenceTso) => "fence",
        Class::Fence | Class::Block => inst.op.mnemonic(),
        _ => return None,
    })
}
