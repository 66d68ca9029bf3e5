//! The fragments (removable parts) that are left of a failing program, and the smaller programs
//! made from them.

use std::collections::BTreeSet;

use super::search::FailureSearch;
use crate::{
    finding::{Diagnosis, Finding, Kind},
    generate::Generator,
    program::{KeptFragments, Program},
    random::Rng,
    recording::{DebugInfo, Fragment, FragmentKind, InstructionOrigin, Recording},
};

/// The most test instructions of a program that may stand in for a smaller one that seldom fails.
const MAX_FALLBACK_INSTRUCTIONS: u64 = 100;

/// This generator does not produce the finding's program again, so the program cannot be reduced.
#[derive(Debug, thiserror::Error)]
#[error(
    "this hartfuzz does not generate that program from its seed, so it cannot take it apart. \
     `replay` still runs it; to reduce it, use the release that found it"
)]
pub struct NotRegenerable;

/// A flag for each fragment of the recording, which is set if a program has that fragment.
pub type KeptFlags = Vec<bool>;

/// Generates and tries smaller versions of a failing program, and remembers the best.
pub struct Candidates<'a> {
    generator: &'a Generator,
    /// The finding that is being reduced.
    original: &'a Finding,
    /// The generator's choices for the whole program, divided into fragments that can be left out.
    recording: Recording,
    /// The fragments of the smallest program that has failed.
    pub kept: KeptFlags,
    /// The failure of that smallest program. `None` until a candidate has failed.
    pub best: Option<(Finding, DebugInfo)>,
    /// The failures of the short programs that `best` has replaced, the smallest last.
    pub earlier: Vec<(Finding, DebugInfo)>,
    /// The fragment number of the section in which the latest failure showed.
    section: Option<usize>,
    /// The fragments whose instructions the latest diagnosis names.
    blamed: BTreeSet<usize>,
    /// Decides where an attempt's code lies. Each attempt lays its code out anew, which is one more
    /// way to vary the timing.
    layout_seed: u64,
    /// The bits of the layout seed that chose the compressed instructions when the failure first
    /// came back. `None` until it has.
    compression: Option<u64>,
}

impl<'a> Candidates<'a> {
    pub fn new(generator: &'a Generator, original: &'a Finding) -> Result<Self, NotRegenerable> {
        let program = &original.program;
        let (mut again, mut debug_info) = generator.record(program);
        let recording = std::mem::take(&mut debug_info.recording);
        let mut kept = recording.keep_all();
        if let Some(cut) = &program.origin.cut {
            for (number, fragment) in recording.fragments().iter().enumerate() {
                kept[number] &= kept[fragment.parent()] && cut.kept.binary_search(&number).is_ok();
            }
            if !recording.has_code(&kept) {
                return Err(NotRegenerable);
            }
            (again, debug_info) = generator.reduced(program, &recording, &kept, cut.layout_seed);
        }
        if again.image != program.image {
            return Err(NotRegenerable);
        }
        let mut candidates = Self {
            generator,
            original,
            recording,
            kept,
            best: None,
            earlier: Vec::new(),
            section: None,
            blamed: BTreeSet::new(),
            layout_seed: 0,
            compression: None,
        };
        candidates.focus(&original.diagnosis, &debug_info.instructions);
        Ok(candidates)
    }

    /// Notes the section and the fragments that a diagnosis points at.
    fn focus(&mut self, diagnosis: &Diagnosis, origins: &[InstructionOrigin]) {
        let sections = self.select(|fragment| fragment.kind() == FragmentKind::Section);
        self.section = diagnosis.section.and_then(|n| sections.get(n).copied());
        let blamed = origins
            .iter()
            .filter(|m| diagnosis.places.contains(&m.place));
        let is_test = |&fragment: &usize| {
            self.recording.fragments()[fragment]
                .kind()
                .feature()
                .is_some()
        };
        self.blamed = blamed
            .map(|origin| origin.fragment)
            .filter(is_test)
            .collect();
    }

    /// The bits of the next layout seed that say which instructions are compressed.
    ///
    /// A random mix would hide a bug of one encoding in most attempts, so the first attempts
    /// compress either no instruction or all. The first choice that makes the program fail is kept.
    /// Uncompressed code is tried most often, as it is easier to read.
    fn compression(&self) -> u64 {
        let (none, all, mixed) = (KeptFragments::UNCOMPRESSED, KeptFragments::COMPRESSED, 0);
        match (self.compression, self.layout_seed) {
            (Some(settled), _) => settled,
            (None, ..=2) => none,
            (None, 3) => all,
            (None, attempt @ ..16) => Rng::new(&[attempt]).pick(&[none, all]),
            (None, attempt) => Rng::new(&[attempt]).pick(&[none, all, mixed]),
        }
    }

    /// Turns compressed instructions off for all later attempts. Returns false if they were off.
    pub fn stop_compressing(&mut self) -> bool {
        self.compression.replace(KeptFragments::UNCOMPRESSED) != self.compression
    }

    /// The number of harts in the original program.
    pub fn harts(&self) -> usize {
        self.original.program.harts.len()
    }

    /// The number of fragments (removable parts) in the smallest program that has failed.
    pub fn fragments_left(&self) -> usize {
        self.kept.iter().filter(|&&kept| kept).count()
    }

    /// The number of test instructions in the smallest program that has failed.
    pub fn instructions(&self) -> u64 {
        let best = self.best.as_ref().map(|(finding, _)| finding);
        best.unwrap_or(self.original).program.listed_instructions()
    }

    /// The fragments of the smallest program that has failed, each with its number.
    pub fn kept_fragments(&self) -> impl Iterator<Item = (usize, &Fragment)> {
        let fragments = self.recording.fragments().iter().enumerate();
        fragments.filter(|&(number, _)| self.kept[number])
    }

    /// The numbers of the kept fragments that are `wanted`.
    pub fn select(&self, wanted: impl Fn(&Fragment) -> bool) -> Vec<usize> {
        let fragments = self
            .kept_fragments()
            .filter(|(_, fragment)| wanted(fragment));
        fragments.map(|(number, _)| number).collect()
    }

    /// The numbers of the kept fragments that are `wanted`, except those that hold an instruction
    /// which the diagnosis names.
    pub fn droppable(&self, wanted: impl Fn(&Fragment) -> bool) -> Vec<usize> {
        let holds_none = |&n: &usize| {
            self.blamed
                .range(self.recording.fragments()[n].subtree())
                .count()
                == 0
        };
        self.select(wanted).into_iter().filter(holds_none).collect()
    }

    /// The fragments that remain after dropping `fragments`. `None` if that drops nothing, or
    /// leaves no code.
    pub fn without(&self, fragments: &[usize]) -> Option<KeptFlags> {
        let mut kept = self.kept.clone();
        for &fragment in fragments {
            kept[self.recording.fragments()[fragment].subtree()].fill(false);
        }
        (kept != self.kept && self.recording.has_code(&kept)).then_some(kept)
    }

    /// Keeps only the section in which the failure showed, and `before` sections before it.
    pub fn last_sections(&self, before: usize) -> Option<KeptFlags> {
        let mut sections = self.select(|fragment| fragment.kind() == FragmentKind::Section);
        let last = sections.iter().position(|&n| Some(n) == self.section)?;
        sections.drain(last.saturating_sub(before)..=last);
        self.without(&sections)
    }

    /// Keeps only the kinds of code that the diagnosis names, in all sections. A race then has many
    /// chances in one short run, and the bugs of other code are out of its way.
    fn blamed_kinds(&self) -> Option<KeptFlags> {
        let fragments = self.recording.fragments();
        let is_blamed = |fragment: &Fragment| self.blamed.range(fragment.subtree()).count() > 0;
        let blamed = self.select(|fragment| fragment.kind().is_code() && is_blamed(fragment));
        let kinds = Vec::from_iter(blamed.into_iter().map(|number| fragments[number].kind()));
        self.without(
            &self.select(|fragment| fragment.kind().is_code() && !kinds.contains(&fragment.kind())),
        )
    }

    /// Subsets of the program that the diagnosis suggests, smallest first. The last keeps
    /// everything. A quick reduction also tries the blamed kinds of code, which may fail in another
    /// place than the finding did.
    pub fn guesses(&self, is_quick: bool) -> Vec<KeptFlags> {
        let mut guesses = Vec::new();
        if !self.blamed.is_empty() {
            let coarse = |fragment: &Fragment| {
                matches!(
                    fragment.kind(),
                    FragmentKind::Section | FragmentKind::Code(_)
                )
            };
            let other_accesses = |fragment: &Fragment| {
                let is_in_code = matches!(
                    self.recording.fragments()[fragment.parent()].kind(),
                    FragmentKind::Code(_)
                );
                coarse(fragment) || is_in_code
            };
            guesses.extend(self.without(&self.droppable(other_accesses)));
            guesses.extend(self.without(&self.droppable(coarse)));
            guesses.extend(self.blamed_kinds().filter(|_| is_quick));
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

    /// Whether `diagnosis` is of the original's kind and, for an RTL assertion, of the same one.
    fn is_same_failure(&self, diagnosis: &Diagnosis) -> bool {
        let first = &self.original.diagnosis;
        diagnosis.kind == first.kind
            && (first.kind != Kind::Assertion || diagnosis.symptom == first.symptom)
    }

    /// Adopts `kept` if its program fails again within `runs` runs, and returns the runs that it
    /// took.
    pub async fn attempt<R: FailureSearch>(
        &mut self,
        searcher: &mut R,
        kept: &KeptFlags,
        runs: impl Fn(&Program) -> u32,
    ) -> Result<Option<u32>, R::Error> {
        if !self.recording.has_code(kept) {
            return Ok(None);
        }
        self.layout_seed += 1;
        let (whole, compression) = (&self.original.program, self.compression());
        let (program, debug_info) =
            self.generator
                .reduced(whole, &self.recording, kept, self.layout_seed | compression);
        let runs = runs(&program);
        if runs == 0 {
            return Ok(None);
        }
        let search = searcher.search(&program, runs).await?;
        let finding = search
            .finding
            .filter(|f| self.is_same_failure(&f.diagnosis));
        Ok(finding.map(|finding| {
            self.kept.clone_from(kept);
            self.compression = Some(compression);
            self.focus(&finding.diagnosis, &debug_info.instructions);
            let is_worth_keeping = |(earlier, _): &(Finding, DebugInfo)| {
                let size = earlier.program.listed_instructions();
                size > program.listed_instructions() && size <= MAX_FALLBACK_INSTRUCTIONS
            };
            let replaced = self.best.replace((finding, debug_info));
            self.earlier.extend(replaced.filter(is_worth_keeping));
            search.runs
        }))
    }
}
