//! What is left of a finding's program after reduction, and which bug that points to.

use std::collections::BTreeSet;

use super::{
    landings::may_have_late_result,
    pairs::InstructionPair,
    pattern::{BugPattern, StaleEntry},
    reading::{self, family, is_comparing_amo, is_division},
};
use crate::{
    finding::{Cause, Finding},
    generate::Generator,
    isa::{self, Class, Csr, Inst, Op},
    profile::Feature,
    program::{EntryChange, Expectation, Place, Program},
    recording::{DebugInfo, Recording, reduced_listing},
};

/// A program of this many test instructions holds little that its failure does not need.
pub const SMALL_INSTRUCTIONS: u64 = 24;

/// The name of all instructions of the M extension in a bug's title.
pub const MUL_DIV: &str = "a multiplication or division";

/// The name in a bug's title of a load that follows an AMO or SC at once.
pub const LOAD_AFTER_ATOMIC: &str = "a load just after an atomic";

/// A reduced finding, with the instructions and kinds of code that are left in its program.
pub struct ReducedFinding {
    /// The failure of the reduced program.
    pub finding: Finding,
    /// The reduced program's assembly listing.
    pub listing: String,
    /// The test instructions, each with the kind of code that it is part of.
    instructions: Vec<(Feature, Inst)>,
    /// The hart of each of `instructions`.
    harts: Vec<usize>,
    /// The kinds of code, the most specific first.
    pub features: Vec<Feature>,
    /// The generator's choices for the whole program, from which the reduced one is generated
    /// again.
    recording: Recording,
    /// For each fragment (removable part) of `recording`, whether the reduced program has it.
    kept: Vec<bool>,
    /// The seed that decided where the reduced program's code lies, and what of it is compressed.
    layout_seed: u64,
}

impl ReducedFinding {
    /// Lists the code that is left in a reduced finding. `None` if its program is not a reduced
    /// one.
    pub fn new(generator: &Generator, finding: Finding, info: &DebugInfo) -> Option<Self> {
        let program = &finding.program;
        let cut = program.origin.cut.as_ref()?;
        let recording = generator.record(program).1.recording;
        let fragments = recording.fragments();
        let mut kept = vec![false; fragments.len()];
        cut.kept.iter().for_each(|&number| kept[number] = true);
        let tests = info
            .instructions
            .iter()
            .filter(|origin| !origin.is_bookkeeping);
        let instructions = tests.filter_map(|origin| {
            let inst = isa::decode(program.code_at(origin.place.pc)?, program.xlen)?;
            let feature = fragments[origin.fragment].kind().feature()?;
            Some(((feature, inst), origin.place.hart))
        });
        let (instructions, harts): (Vec<_>, _) = instructions.unzip();
        // A feature counts if one of its code fragments is kept, even one that only set something
        // up. Smaller fragments (details) count only if they emitted a test instruction.
        let code = cut.kept.iter().map(|&number| fragments[number].kind());
        let features = code
            .filter(|kind| kind.is_code())
            .filter_map(|kind| kind.feature());
        let features = features.chain(instructions.iter().map(|&(feature, _)| feature));
        let mut features = Vec::from_iter(BTreeSet::from_iter(features));
        features.sort_by_key(|&feature| Cause::tested_by(feature));
        Some(Self {
            listing: reduced_listing(program, info),
            layout_seed: cut.layout_seed,
            finding,
            instructions,
            harts,
            features,
            recording,
            kept,
        })
    }

    /// Wraps a finding that has not been reduced, so the lists of needed code are empty.
    pub fn unreduced(finding: Finding) -> Self {
        Self {
            finding,
            listing: String::new(),
            instructions: Vec::new(),
            harts: Vec::new(),
            features: Vec::new(),
            recording: Recording::default(),
            kept: Vec::new(),
            layout_seed: 0,
        }
    }

    /// Regenerates the reduced program, with full fences on the harts in the mask `fenced_harts`.
    /// `layout` 0 keeps its code layout, and other values give new ones.
    pub fn variant(&self, generator: &Generator, layout: u64, fenced_harts: u32) -> Program {
        let (program, seed) = (&self.finding.program, self.layout_seed + layout);
        generator
            .reduced_with_fences(program, &self.recording, &self.kept, seed, fenced_harts)
            .0
    }

    /// Regenerates the reduced program without its interrupt windows. `None` if no code is left.
    pub fn without_windows(&self, generator: &Generator) -> Option<Program> {
        let mut kept = self.kept.clone();
        for fragment in self.recording.fragments() {
            if fragment.kind().feature() == Some(Feature::InterruptsAnywhere) {
                kept[fragment.subtree()].fill(false);
            }
        }
        let program = &self.finding.program;
        (self.recording.has_code(&kept)).then(|| {
            generator
                .reduced(program, &self.recording, &kept, self.layout_seed)
                .0
        })
    }

    /// Whether more than one hart still has test code.
    pub fn needs_several_harts(&self) -> bool {
        let fragments = self.recording.fragments().iter().zip(&self.kept);
        let has_code = |&hart: &usize| {
            let mut fragments = fragments.clone();
            fragments.any(|(fragment, &kept)| kept && fragment.is_code_of(hart))
        };
        (0..self.finding.program.harts.len())
            .filter(has_code)
            .count()
            > 1
    }

    /// Whether the reduced program is a test of paging that writes an entry and then fences.
    fn changes_page_tables(&self) -> bool {
        let of_paging = |(feature, _): &&(Feature, Inst)| *feature == Feature::Paging;
        let ops = Vec::from_iter(self.instructions.iter().filter(of_paging).map(|(_, i)| i));
        // An entry is written whole, at offset 0 of a register that holds its address.
        let store = Op::store_xlen(self.finding.program.xlen);
        let mut from_store = ops.iter().skip_while(|i| i.op != store || i.imm != 0);
        self.features.contains(&Feature::Shootdowns) || from_store.any(|i| i.op == Op::SfenceVma)
    }

    /// Whether the reduced program points an entry from one table to another. Other changes of a
    /// pointer may only set up a superpage, so they count if the failing access missed that change.
    fn changes_pointer(&self) -> bool {
        self.entry_changes()
            .any(|change| change.old.is_pointer() && change.new_entry().is_pointer())
    }

    /// The writes to page-table entries whose effect the reduced program checks.
    fn entry_changes(&self) -> impl Iterator<Item = &EntryChange> {
        let plans = self.finding.program.harts.iter();
        (plans.flat_map(|plan| &plan.translations)).flat_map(|t| &t.change)
    }

    /// Whether `mip` was zero in the end, on the hart that the failure is about.
    fn has_nothing_pending(&self) -> bool {
        let Finding {
            observation,
            diagnosis,
            ..
        } = &self.finding;
        let snapshot = |place: &Place| observation.harts.get(place.hart)?.as_ref();
        let snapshot = diagnosis.places.last().and_then(snapshot);
        snapshot.is_some_and(|snapshot| snapshot.csrs.get(&Csr::MIP) == Some(&0))
    }

    /// The most specific kind of code that the failure needs.
    pub fn cause(&self) -> Cause {
        let named = &self.finding.diagnosis.cause;
        match self.features.first() {
            Some(&feature) if *named == Cause::NotIsolated => Cause::tested_by(feature),
            _ => named.clone(),
        }
    }

    /// Whether the program is short enough to hold little that its failure does not need.
    pub fn is_small(&self) -> bool {
        self.finding.program.listed_instructions() <= SMALL_INSTRUCTIONS
    }

    /// The test instructions that are left in the reduced program.
    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = Inst> {
        self.instructions.iter().map(|&(_, inst)| inst)
    }

    /// The test instructions that are left on each hart.
    pub fn code_of_harts(&self) -> Vec<Vec<Inst>> {
        let mut code = vec![Vec::new(); self.finding.program.harts.len()];
        for (&hart, inst) in self.harts.iter().zip(self.instructions()) {
            code[hart].push(inst);
        }
        code
    }

    /// An AMO or SC and the load just after it, if a short program reads nothing later. A wrong
    /// atomic would need no load, since the final memory is checked too.
    pub fn load_after_atomic(&self) -> Option<InstructionPair> {
        let mut pairs = InstructionPair::all_in(&self.code_of_harts()).into_iter();
        let pair = pairs.rfind(|pair| matches!(pair.kinds(), ("amo" | "sc", "load")))?;
        let last_read = |code: Vec<Inst>| code.into_iter().rfind(reads_memory);
        let is_last =
            (self.code_of_harts().into_iter().flat_map(last_read)).any(|inst| inst == pair.second);
        (self.is_small() && is_last && pair.distance <= 2).then_some(pair)
    }

    /// The AMOs that take a minimum or maximum: all of a short program, and otherwise those that
    /// the failure is about.
    pub fn comparing_amos(&self) -> Vec<Op> {
        let mut ops = match self.is_small() {
            true => Vec::from_iter(self.instructions().map(|inst| inst.op)),
            false => reading::named_amos(&self.finding),
        };
        ops.retain(|&op| is_comparing_amo(op));
        ops
    }

    /// The last test instruction of this class in the reduced program, if any.
    pub fn last_of(&self, class: Class) -> Option<Inst> {
        self.instructions().rfind(|inst| inst.op.class() == class)
    }

    /// A multiplication or division whose result a short program of one hart stores, if memory
    /// then holds a value that no store wrote. A load that missed the store would read an old one.
    fn stored_slow_result(&self) -> Option<Inst> {
        let slow = self.last_of(Class::MulDiv)?;
        let mut later = self.instructions().skip_while(|inst| *inst != slow);
        let is_stored = later.any(|inst| {
            inst.op.class() == Class::Store && (inst.op.rs2(), inst.rs2) == (slow.op.rd(), slow.rd)
        });
        let is_new_value = self.finding.diagnosis.symptom.contains("no store wrote");
        (is_stored && is_new_value && self.is_small() && !self.needs_several_harts())
            .then_some(slow)
    }

    /// The instruction that most likely computed the wrong result, if one stands out.
    pub fn suspect(&self) -> Option<Inst> {
        let division = self.instructions().find(|inst| is_division(inst.op));
        match self.cause() {
            Cause::MulDiv => division.or(self.last_of(Class::MulDiv)),
            Cause::Float => self
                .last_of(Class::Float)
                .or(self.instructions().rfind(reads_memory)),
            Cause::Memory => {
                let atomic = self.last_of(Class::Amo).or(self.last_of(Class::Cas));
                let access = self.instructions().rfind(reads_memory);
                (self.stored_slow_result().or(atomic))
                    .or(self.last_of(Class::Block))
                    .or(access)
                    .or(self.last_of(Class::Store))
            }
            Cause::Integer => self.instructions().next_back(),
            _ => None,
        }
    }

    /// The bug that the reduced program points to. A forbidden execution gives `BugPattern::Cycle`,
    /// which only further runs can narrow down.
    pub fn bug_pattern(&self) -> BugPattern {
        let checks = self
            .finding
            .program
            .harts
            .iter()
            .flat_map(|hart| &hart.checks);
        let landings = Vec::from_iter(checks.filter_map(|check| match &check.expectation {
            Expectation::Interrupt(landing) => Some(landing),
            _ => None,
        }));
        let has_window = self.features.contains(&Feature::InterruptsAnywhere);
        let are_all_pending =
            !landings.is_empty() && !has_window && landings.iter().all(|landing| landing.pending);
        let has_workload = self.features.contains(&Feature::Locks);
        match reading::suggested_pattern(&self.finding, &self.cause()) {
            // A stale pointer also hides the later changes of the leaves below it.
            BugPattern::StaleTranslation(_) if self.changes_pointer() => {
                BugPattern::StaleTranslation(StaleEntry::Pointer)
            }
            // A hart that misses a page fault goes on in the wrong mode, and may then hang.
            BugPattern::Hang(_) if self.is_small() && self.entry_changes().next().is_some() => {
                BugPattern::StaleTranslation(reading::stale_leaf(&self.finding))
            }
            // A lost result of a slow instruction is no matter of when the interrupt was enabled.
            BugPattern::WrongValue(_)
                if !landings.is_empty() && self.last_of(Class::MulDiv).is_some() =>
            {
                self.imprecise_interrupt()
            }
            // An interrupt that never showed in `mip` was lost before anything could enable it.
            BugPattern::LostInterrupt if self.has_nothing_pending() => BugPattern::LostInterrupt,
            BugPattern::WrongValue(_)
            | BugPattern::Hang(_)
            | BugPattern::UnplannedTrap(_)
            | BugPattern::LostInterrupt
                if are_all_pending =>
            {
                BugPattern::PendingInterrupt
            }
            // A landing zone's loop is checked only when its interrupt comes.
            BugPattern::ImpreciseInterrupt(_) if self.overwrites_slow_result() => {
                BugPattern::Instruction {
                    family: MUL_DIV.into(),
                    is_sequence: true,
                }
            }
            BugPattern::ImpreciseInterrupt(_) => self.imprecise_interrupt(),
            BugPattern::WrongValue(_) | BugPattern::UnplannedTrap(_) | BugPattern::Exception(_)
                if self.changes_page_tables() =>
            {
                BugPattern::StaleTranslation(reading::stale_leaf(&self.finding))
            }
            BugPattern::WrongValue(_) if !landings.is_empty() => self.imprecise_interrupt(),
            BugPattern::Hang(_) if has_workload => BugPattern::Workload,
            BugPattern::Hang(_) if landings.iter().any(|landing| landing.pending) => {
                BugPattern::PendingInterrupt
            }
            BugPattern::Hang(_) => BugPattern::Hang(self.features.first().copied()),
            BugPattern::WrongValue(_) => self.wrong_result(),
            specific => specific,
        }
    }

    /// The bug pattern for a wrong result: the suspect instruction, or else the kind of code.
    pub fn wrong_result(&self) -> BugPattern {
        if self.cause() == Cause::Memory && self.load_after_atomic().is_some() {
            return BugPattern::Instruction {
                family: LOAD_AFTER_ATOMIC.into(),
                is_sequence: false,
            };
        }
        if self.cause() == Cause::Memory && self.features.contains(&Feature::Footprint) {
            return BugPattern::Stream {
                is_shared: self.needs_several_harts(),
            };
        }
        let Some(inst) = self.suspect() else {
            return BugPattern::Code(self.cause());
        };
        // Only arithmetic can count as a sequence: a memory access always comes with other
        // instructions, which set it up or read it back.
        let is_sequence = inst.op.size() == 0 && self.is_overwritten(inst);
        let family = match inst.op.class() {
            // Such a hazard comes of the long latency, which multiplications and divisions share.
            Class::MulDiv if is_sequence => MUL_DIV.into(),
            _ => family(inst.op),
        };
        BugPattern::Instruction {
            family,
            is_sequence,
        }
    }

    /// Whether a later test instruction writes the destination register of `inst`.
    pub fn is_overwritten(&self, inst: Inst) -> bool {
        let mut later = self
            .instructions()
            .skip_while(|other| *other != inst)
            .skip(1);
        later.any(|other| other.overwrites(inst))
    }

    /// Whether a short program overwrites the result of a multiplication or division.
    fn overwrites_slow_result(&self) -> bool {
        let is_overwritten = |code: &Vec<Inst>| {
            let mut from_slow = code
                .iter()
                .skip_while(|inst| inst.op.class() != Class::MulDiv);
            let slow = from_slow.next();
            slow.is_some_and(|&slow| from_slow.any(|later| later.overwrites(slow)))
        };
        let in_any_code = || self.code_of_harts().iter().any(is_overwritten);
        self.is_small() && may_have_late_result(&self.finding).unwrap_or_else(in_any_code)
    }

    /// The pattern of an imprecise interrupt, with the slow instruction that is left in the
    /// program, if any.
    pub fn imprecise_interrupt(&self) -> BugPattern {
        let slow = [(Class::Amo, "an AMO"), (Class::MulDiv, MUL_DIV)];
        let during = slow
            .into_iter()
            .find(|&(class, _)| self.last_of(class).is_some());
        BugPattern::ImpreciseInterrupt(during.map(|(_, name)| name.into()))
    }
}

/// Whether `inst` accesses memory and has a result.
fn reads_memory(inst: &Inst) -> bool {
    inst.op.size() > 0 && inst.op.rd().is_some()
}
