//! A record of how a program was written, from which it can be written again with parts left out.
//!
//! A program is a tree of pieces, each with a stream of random choices of its own. A piece is sound in
//! whatever state it finds the harts, so leaving pieces out keeps every anchor valid. To keep what the
//! rest *does*, the tape also holds the registers that each piece chose, the values that it read, and
//! the state in which it started.

use std::sync::Arc;

use crate::{
    isa::{Csr, File, Mode, Reg},
    profile::Feature,
    program::{Place, Segment},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Program,
    /// What a hart runs before its test.
    Setup,
    Section,
    /// Pieces that belong together.
    Group,
    /// A shared word, with the code that sets it.
    Word,
    /// Test code that starts with no register held.
    Code(Feature),
    /// A part of such code.
    Detail(Feature),
}

impl Label {
    pub fn feature(self) -> Option<Feature> {
        match self {
            Self::Code(feature) | Self::Detail(feature) => Some(feature),
            _ => None,
        }
    }
}

/// Pieces are numbered in the order in which they begin.
#[derive(Clone, Debug)]
pub struct Piece {
    pub label: Label,
    pub parent: usize,
    /// The number after its last descendant's.
    pub end: usize,
    /// A bit for each hart for which it or a descendant wrote code.
    pub harts: u32,
    pub(super) children: Vec<usize>,
    pub(super) destinations: Vec<(File, Reg)>,
    pub(super) sources: Vec<Operand>,
    /// Each hart's, for code.
    pub(super) starts: Vec<Arc<Start>>,
}

impl Piece {
    pub fn is_code_of(&self, hart: usize) -> bool {
        matches!(self.label, Label::Code(_)) && self.harts >> hart & 1 == 1
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Operand {
    pub hart: usize,
    pub file: File,
    pub reg: Reg,
    pub value: u64,
    /// The piece that had written the register.
    pub writer: usize,
}

/// The state of a hart, bar its registers.
#[derive(Debug, PartialEq, Eq)]
pub struct Start {
    pub mode: Mode,
    pub csrs: Vec<(Csr, u64)>,
    pub memory: Vec<Segment>,
}

#[derive(Clone, Debug, Default)]
pub struct Tape {
    pub pieces: Vec<Piece>,
}

impl Tape {
    /// All pieces that have any effect, as a flag for each.
    pub fn whole(&self) -> Vec<bool> {
        let mut kept = vec![true; self.pieces.len()];
        for (number, piece) in self.pieces.iter().enumerate() {
            let is_void = piece.harts == 0 && matches!(piece.label, Label::Code(_) | Label::Group);
            kept[number] = kept[piece.parent] && !is_void;
        }
        kept
    }

    /// The first of the kept pieces that has test code for `hart`.
    pub(super) fn first_code(&self, kept: &[bool], hart: usize) -> Option<&Piece> {
        let mut pieces = self.pieces.iter().zip(kept).filter(|&(_, &kept)| kept);
        pieces.find_map(|(piece, _)| piece.is_code_of(hart).then_some(piece))
    }
}

/// An instruction in the code, and why it is there.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub place: Place,
    pub piece: usize,
    /// Set-up, or an anchor's bookkeeping.
    pub is_scaffolding: bool,
}

/// What the builder knows of a recorded or cut program beyond the program itself.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// Of a recorded program.
    pub tape: Tape,
    pub marks: Vec<Mark>,
    /// Of a cut program: for each hart that takes part, the state in which its test starts.
    pub starts: Vec<Option<Arc<Start>>>,
    /// The registers that the set-up of a cut program loads for its test.
    pub given: Vec<(usize, File, Reg, u64)>,
}
