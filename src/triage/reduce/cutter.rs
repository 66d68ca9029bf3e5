//! What is left of a program, and the attempts to make it less.

use std::collections::BTreeSet;

use super::Runner;
use crate::{
    emit::{
        Label, Notes,
        tape::{Mark, Piece, Tape},
    },
    finding::{Diagnosis, Finding, Kind},
    generate::Generator,
    program::Program,
};

#[derive(Debug, thiserror::Error)]
#[error(
    "this hartfuzz does not generate that program from its seed, so it cannot take it apart. \
     `replay` still runs it; to reduce it, use the release that found it"
)]
pub struct Foreign;

/// A flag for each piece of the tape.
pub type Kept = Vec<bool>;

pub struct Cutter<'a> {
    generator: &'a Generator,
    original: &'a Finding,
    tape: Tape,
    pub kept: Kept,
    pub best: Option<(Finding, Notes)>,
    /// The section in which the latest failure showed.
    section: Option<usize>,
    /// The pieces whose instructions its diagnosis names.
    named: BTreeSet<usize>,
    /// Each attempt lays its code out anew, which is one more way to vary the timing.
    layout: u64,
}

impl<'a> Cutter<'a> {
    pub fn new(generator: &'a Generator, original: &'a Finding) -> Result<Self, Foreign> {
        let program = &original.program;
        let (mut again, mut notes) = generator.record(program);
        let tape = std::mem::take(&mut notes.tape);
        let mut kept = tape.whole();
        if let Some(cut) = &program.origin.cut {
            for (number, piece) in tape.pieces.iter().enumerate() {
                kept[number] &= kept[piece.parent] && cut.kept.binary_search(&number).is_ok();
            }
            if !has_code(&tape, &kept) {
                return Err(Foreign);
            }
            (again, notes) = generator.cut(program, &tape, &kept, cut.layout);
        }
        if again.image != program.image {
            return Err(Foreign);
        }
        let mut cutter = Self {
            generator,
            original,
            tape,
            kept,
            best: None,
            section: None,
            named: BTreeSet::new(),
            layout: 0,
        };
        cutter.focus(&original.diagnosis, &notes.marks);
        Ok(cutter)
    }

    fn focus(&mut self, diagnosis: &Diagnosis, marks: &[Mark]) {
        let sections = self.select(|piece| piece.label == Label::Section);
        self.section = diagnosis.section.and_then(|n| sections.get(n).copied());
        let named = marks.iter().filter(|m| diagnosis.places.contains(&m.place));
        let is_test = |&piece: &usize| self.tape.pieces[piece].label.feature().is_some();
        self.named = named.map(|mark| mark.piece).filter(is_test).collect();
    }

    pub fn harts(&self) -> usize {
        self.original.program.harts.len()
    }

    pub fn pieces_left(&self) -> usize {
        self.kept.iter().filter(|&&kept| kept).count()
    }

    pub fn instructions(&self) -> u64 {
        let best = self.best.as_ref().map(|(finding, _)| finding);
        best.unwrap_or(self.original).program.listed_instructions()
    }

    pub fn kept_pieces(&self) -> impl Iterator<Item = (usize, &Piece)> {
        let pieces = self.tape.pieces.iter().enumerate();
        pieces.filter(|&(number, _)| self.kept[number])
    }

    /// The kept pieces that are `wanted`.
    pub fn select(&self, wanted: impl Fn(&Piece) -> bool) -> Vec<usize> {
        let pieces = self.kept_pieces().filter(|(_, piece)| wanted(piece));
        pieces.map(|(number, _)| number).collect()
    }

    /// Those of them that hold no instruction which the diagnosis names.
    pub fn loose(&self, wanted: impl Fn(&Piece) -> bool) -> Vec<usize> {
        let holds_none = |&n: &usize| self.named.range(n..self.tape.pieces[n].end).count() == 0;
        self.select(wanted).into_iter().filter(holds_none).collect()
    }

    /// `None` if that changes nothing, or leaves nothing.
    pub fn without(&self, pieces: &[usize]) -> Option<Kept> {
        let mut kept = self.kept.clone();
        for &piece in pieces {
            kept[piece..self.tape.pieces[piece].end].fill(false);
        }
        (kept != self.kept && has_code(&self.tape, &kept)).then_some(kept)
    }

    /// The section in which the failure showed, with so many before it.
    pub fn last_sections(&self, before: usize) -> Option<Kept> {
        let mut sections = self.select(|piece| piece.label == Label::Section);
        let last = sections.iter().position(|&n| Some(n) == self.section)?;
        sections.drain(last.saturating_sub(before)..=last);
        self.without(&sections)
    }

    /// Cuts that the diagnosis suggests, the boldest first. The last leaves everything.
    pub fn guesses(&self) -> Vec<Kept> {
        let mut guesses = Vec::new();
        if !self.named.is_empty() {
            let coarse = |piece: &Piece| matches!(piece.label, Label::Section | Label::Code(_));
            let other_accesses = |piece: &Piece| {
                let is_in_code = matches!(self.tape.pieces[piece.parent].label, Label::Code(_));
                coarse(piece) || is_in_code
            };
            guesses.extend(self.without(&self.loose(other_accesses)));
            guesses.extend(self.without(&self.loose(coarse)));
        }
        guesses.extend(
            [0, 1, usize::MAX]
                .map(|n| self.last_sections(n))
                .into_iter()
                .flatten(),
        );
        guesses.push(self.kept.clone());
        guesses.dedup();
        guesses
    }

    fn is_same_failure(&self, diagnosis: &Diagnosis) -> bool {
        let first = &self.original.diagnosis;
        diagnosis.kind == first.kind
            && (first.kind != Kind::Assertion || diagnosis.symptom == first.symptom)
    }

    /// Takes the cut if the failure comes back in so many `runs`, and says how many it took.
    pub async fn attempt<R: Runner>(
        &mut self,
        runner: &mut R,
        kept: &Kept,
        runs: impl Fn(&Program) -> u32,
    ) -> Result<Option<u32>, R::Error> {
        if !has_code(&self.tape, kept) {
            return Ok(None);
        }
        self.layout += 1;
        let whole = &self.original.program;
        let (program, notes) = self.generator.cut(whole, &self.tape, kept, self.layout);
        let runs = runs(&program);
        if runs == 0 {
            return Ok(None);
        }
        let search = runner.search(&program, runs).await?;
        let finding = search
            .finding
            .filter(|f| self.is_same_failure(&f.diagnosis));
        Ok(finding.map(|finding| {
            self.kept.clone_from(kept);
            self.focus(&finding.diagnosis, &notes.marks);
            self.best = Some((finding, notes));
            search.runs
        }))
    }
}

pub fn has_code(tape: &Tape, kept: &[bool]) -> bool {
    let mut pieces = tape.pieces.iter().zip(kept);
    pieces.any(|(piece, &kept)| kept && matches!(piece.label, Label::Code(_)))
}
