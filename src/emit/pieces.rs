//! Opening and closing the pieces of a program, while it is written, recorded or cut.

use std::sync::Arc;

use super::{
    Builder,
    tape::{Label, Mark, Piece, Start, Tape},
};
use crate::random::Rng;
use crate::{
    isa::{Csr, File, Inst, Reg},
    profile::Feature,
    program::{Place, Segment},
};

#[derive(Clone, Copy)]
pub enum Session<'a> {
    Plain,
    Recording,
    /// Only the pieces that are `kept` are written.
    Cutting {
        tape: &'a Tape,
        kept: &'a [bool],
        layout: u64,
    },
}

/// An open piece.
#[derive(Clone, Copy, Default)]
pub(super) struct Frame {
    seed: u64,
    children: usize,
    /// Its number on the tape.
    pub number: usize,
    pub destinations_used: usize,
    pub sources_used: usize,
    /// That of the code that it is, or is in.
    pub feature: Option<Feature>,
    pub is_scaffolding: bool,
}

impl Frame {
    pub fn root(seed: u64) -> Self {
        Self {
            seed,
            ..Self::default()
        }
    }
}

/// What [`Builder::close`] needs to go on with the piece outside.
pub struct Outside {
    frame: Frame,
    dice: Rng,
}

impl Builder<'_> {
    /// `None` if the piece is cut.
    pub fn open(&mut self, label: Label) -> Option<Outside> {
        let ordinal = self.frame.children;
        self.frame.children += 1;
        let number = match self.session {
            Session::Plain => 0,
            Session::Recording => self.record(label),
            Session::Cutting { tape, kept, .. } => {
                let number = *tape.pieces[self.frame.number].children.get(ordinal)?;
                let stays = match label {
                    Label::Setup => self.takes_part(self.current),
                    _ => kept[number],
                };
                (stays && tape.pieces[number].label == label).then_some(number)?
            }
        };
        let mut dice = Rng::new(&[self.frame.seed, ordinal as u64]);
        let frame = Frame {
            seed: dice.bits(),
            number,
            feature: self.frame.feature.or(label.feature()),
            is_scaffolding: self.frame.is_scaffolding
                || matches!(label, Label::Setup | Label::Word),
            ..Frame::default()
        };
        let outside = Outside {
            frame: std::mem::replace(&mut self.frame, frame),
            dice: std::mem::replace(&mut self.dice, dice),
        };
        if matches!(label, Label::Code(_)) {
            self.provide_operands();
        }
        Some(outside)
    }

    pub fn close(&mut self, outside: Outside) {
        if matches!(self.session, Session::Recording) {
            let pieces = &mut self.notes.tape.pieces;
            pieces[self.frame.number].end = pieces.len();
            pieces[outside.frame.number].end = pieces.len();
            pieces[outside.frame.number].harts |= pieces[self.frame.number].harts;
        }
        (self.frame, self.dice) = (outside.frame, outside.dice);
    }

    /// Writes a piece, unless it is cut.
    pub fn piece<T>(&mut self, label: Label, write: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let outside = self.open(label)?;
        let result = write(self);
        self.close(outside);
        Some(result)
    }

    /// Writes an anchor's bookkeeping, which does not count as test instructions.
    pub fn scaffold<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.frame.is_scaffolding, true);
        let result = write(self);
        self.frame.is_scaffolding = before;
        result
    }

    /// While a program is cut: whether the open piece had more pieces than it has now.
    pub fn has_more_pieces(&self) -> Option<bool> {
        let Session::Cutting { tape, .. } = self.session else {
            return None;
        };
        Some(self.frame.children < tape.pieces[self.frame.number].children.len())
    }

    /// A hart whose code is all cut goes straight to the exit.
    pub fn takes_part(&self, hart: usize) -> bool {
        self.notes.starts.get(hart).is_none_or(Option::is_some)
    }

    /// The state in which the selected hart began the first code that is left of it.
    pub fn start_of_cut(&self) -> Option<Arc<Start>> {
        self.notes.starts.get(self.current)?.clone()
    }

    /// A block snapshot can then name the register that the few instructions of a cut get wrong.
    pub fn end_block_of_cut(&mut self) {
        if matches!(self.session, Session::Cutting { .. }) && !self.is_nearly_full() {
            let next = self.plan_block(0);
            self.jump_to(next, Reg::ZERO);
        }
    }

    pub(super) fn begin_session(&mut self) {
        match self.session {
            Session::Plain => {}
            Session::Recording => drop(self.record(Label::Program)),
            Session::Cutting { tape, kept, .. } => {
                let start = |hart| Some(tape.first_code(kept, hart)?.starts[hart].clone());
                self.notes.starts = (0..self.harts.len()).map(start).collect();
            }
        }
    }

    fn record(&mut self, label: Label) -> usize {
        let harts = (0..self.harts.len()).filter(|_| matches!(label, Label::Code(_)));
        let starts = harts.map(|hart| self.note_start(hart)).collect();
        let (pieces, parent) = (&mut self.notes.tape.pieces, self.frame.number);
        let number = pieces.len();
        if let Some(parent) = pieces.get_mut(parent) {
            parent.children.push(number);
        }
        pieces.push(Piece {
            label,
            parent,
            end: number + 1,
            harts: 0,
            children: Vec::new(),
            destinations: Vec::new(),
            sources: Vec::new(),
            starts,
        });
        number
    }

    /// Most pieces change none of it, and share one copy.
    fn note_start(&mut self, hart: usize) -> Arc<Start> {
        let draft = &mut self.harts[hart];
        let csrs: Vec<_> = match &draft.last_start {
            Some(last) => last.csrs.iter().map(|&(csr, _)| csr).collect(),
            None => draft.iss.csrs(),
        };
        let is_set = |csr: &Csr| !csr.is_read_only() && !csr.is_counter();
        let csrs = csrs.into_iter().filter(is_set);
        let entries = self.pages.as_ref().map(|pages| pages.entries_of(hart));
        let ranges = [self.map.private(hart), self.map.guarded_part(hart)];
        let segment = |range: std::ops::Range<u64>| Segment {
            address: range.start,
            bytes: self.memory.bytes(range.start, range.count()).to_vec(),
        };
        let start = Start {
            mode: draft.iss.mode,
            csrs: csrs.map(|csr| (csr, draft.iss.csr(csr))).collect(),
            memory: ranges.into_iter().chain(entries).map(segment).collect(),
        };
        draft.last_start.take_if(|last| **last != start);
        draft.last_start.get_or_insert_with(|| start.into()).clone()
    }

    pub(super) fn note_code(&mut self, pc: u64) {
        self.charge(1);
        let (hart, piece) = (self.current, self.frame.number);
        match self.session {
            Session::Plain => return,
            Session::Recording => self.notes.tape.pieces[piece].harts |= 1 << hart,
            Session::Cutting { .. } => {}
        }
        self.notes.marks.push(Mark {
            place: Place { hart, pc },
            piece,
            is_scaffolding: self.frame.is_scaffolding,
        });
    }

    pub(super) fn note_registers(&mut self, inst: Inst) {
        if matches!(self.session, Session::Plain) {
            return;
        }
        let (op, piece) = (inst.op, self.frame.number);
        let files: [Option<File>; 4] = [op.rd(), op.rs1(), op.rs2(), op.rs3()];
        let taint = &mut self.hart_mut().taint;
        for (file, reg) in files
            .into_iter()
            .zip([inst.rd, inst.rs1, inst.rs2, inst.rs3])
        {
            if let Some(file) = file {
                taint[file].untouched &= !super::taint::bit(reg);
            }
        }
        if let Some(file) = op.rd() {
            taint[file].writers[inst.rd.index()] = piece;
        }
    }
}
