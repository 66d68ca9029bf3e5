//! The tree of fragments that a recorded program consists of.

use std::{ops::Range, sync::Arc};

use crate::{
    isa::{Csr, Mode, Reg, RegFile},
    profile::Feature,
    program::Segment,
};

/// What a fragment, a part of a program that the reducer can leave out, consists of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FragmentKind {
    /// The root of the tree.
    Program,
    /// The code that a hart runs before its test.
    Setup,
    /// All harts' code between two barriers.
    Section,
    /// Fragments that the reducer should first try to drop together.
    Group,
    /// A shared word, with the code that stores its first value.
    SharedWord,
    /// Test code that starts and ends with all registers free for other code to use.
    Code(Feature),
    /// An optional part of a `Code` fragment, such as one access or one fence.
    Detail(Feature),
}

impl FragmentKind {
    /// The feature that the fragment tests. `None` unless it is `Code` or `Detail`.
    pub fn feature(self) -> Option<Feature> {
        match self {
            Self::Code(feature) | Self::Detail(feature) => Some(feature),
            _ => None,
        }
    }

    /// Whether the kind is `Code`: a whole piece of test code, not a group or a detail of one.
    pub fn is_code(self) -> bool {
        matches!(self, Self::Code(_))
    }
}

/// A part of a program that the reducer can leave out.
#[derive(Clone, Debug)]
pub struct Fragment {
    kind: FragmentKind,
    /// The number of the enclosing fragment. The root has its own number, 0.
    parent: usize,
    /// The numbers of this fragment and of all fragments inside it.
    subtree: Range<usize>,
    /// The numbers of the fragments directly inside this one, in order.
    children: Vec<usize>,
    /// A bit for each hart that got code from this fragment or from one inside it.
    hart_mask: u32,
    /// The destination registers that the fragment chose, in order.
    destinations: Vec<(RegFile, Reg)>,
    /// The source registers that the fragment read, with their values, in order.
    sources: Vec<Operand>,
    /// Each hart's state when a `Code` fragment began. Empty for other kinds.
    start_states: Vec<Arc<StartState>>,
}

impl Fragment {
    pub fn kind(&self) -> FragmentKind {
        self.kind
    }

    /// The number of the enclosing fragment. The root has its own number, 0.
    pub fn parent(&self) -> usize {
        self.parent
    }

    /// The numbers of this fragment and of all fragments inside it.
    pub fn subtree(&self) -> Range<usize> {
        self.subtree.clone()
    }

    /// Whether this is a `Code` fragment that gave `hart` any instruction.
    pub fn is_code_of(&self, hart: usize) -> bool {
        self.kind.is_code() && self.hart_mask >> hart & 1 == 1
    }

    /// The numbers of the fragments directly inside this one, in order.
    pub(super) fn children(&self) -> &[usize] {
        &self.children
    }

    /// The destination registers that the fragment chose, in order.
    pub(super) fn destinations(&self) -> &[(RegFile, Reg)] {
        &self.destinations
    }

    /// The source registers that the fragment read, in order.
    pub(super) fn sources(&self) -> &[Operand] {
        &self.sources
    }
}

/// A source register, with the value that a fragment read from it.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub hart: usize,
    /// Whether the register is an integer or a floating-point one.
    pub file: RegFile,
    pub reg: Reg,
    pub value: u64,
    /// The number of the fragment that had written the value.
    pub writer: usize,
}

/// A hart's mode, CSRs and private memory at the start of a fragment.
#[derive(Debug, PartialEq, Eq)]
pub struct StartState {
    pub mode: Mode,
    /// The CSRs that a reduced program must restore to reach this state, with their values.
    pub csrs: Vec<(Csr, u64)>,
    /// The contents of the hart's private memory, and of the page-table entries that it changes.
    pub memory: Vec<Segment>,
}

/// All fragments of a program, numbered in the order in which they begin.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    /// Indexed by fragment number.
    fragments: Vec<Fragment>,
}

impl Recording {
    /// All fragments, indexed by their numbers.
    pub fn fragments(&self) -> &[Fragment] {
        &self.fragments
    }

    /// A `kept` list that leaves nothing out: for each fragment, true unless it wrote no code.
    pub fn keep_all(&self) -> Vec<bool> {
        let mut kept = vec![true; self.fragments.len()];
        for (number, fragment) in self.fragments.iter().enumerate() {
            let holds_code = fragment.kind.is_code() || fragment.kind == FragmentKind::Group;
            let is_empty = holds_code && fragment.hart_mask == 0;
            kept[number] = kept[fragment.parent] && !is_empty;
        }
        kept
    }

    /// Whether any test code is among the `kept` fragments.
    pub fn has_code(&self, kept: &[bool]) -> bool {
        let mut fragments = self.fragments.iter().zip(kept);
        fragments.any(|(fragment, &kept)| kept && fragment.kind.is_code())
    }

    /// The state in which `hart` began its first `kept` fragment of test code. `None` if it has
    /// none.
    pub(super) fn first_start_state(&self, kept: &[bool], hart: usize) -> Option<Arc<StartState>> {
        let mut fragments = self.fragments.iter().zip(kept);
        let (first, _) = fragments.find(|(fragment, kept)| **kept && fragment.is_code_of(hart))?;
        Some(first.start_states[hart].clone())
    }

    /// Adds a fragment inside `parent`, and gives its number.
    pub(super) fn begin(
        &mut self,
        kind: FragmentKind,
        parent: usize,
        start_states: Vec<Arc<StartState>>,
    ) -> usize {
        let number = self.fragments.len();
        if let Some(parent) = self.fragments.get_mut(parent) {
            parent.children.push(number);
        }
        self.fragments.push(Fragment {
            kind,
            parent,
            subtree: number..number + 1,
            children: Vec::new(),
            hart_mask: 0,
            destinations: Vec::new(),
            sources: Vec::new(),
            start_states,
        });
        number
    }

    /// Marks the fragment `number` as complete, and extends its parent's subtree and harts with its
    /// own.
    pub(super) fn end(&mut self, number: usize) {
        let (end, parent) = (self.fragments.len(), self.fragments[number].parent);
        self.fragments[number].subtree.end = end;
        self.fragments[parent].subtree.end = end;
        self.fragments[parent].hart_mask |= self.fragments[number].hart_mask;
    }

    /// Records that the fragment `number` wrote code for `hart`.
    pub(super) fn add_hart(&mut self, number: usize, hart: usize) {
        self.fragments[number].hart_mask |= 1 << hart;
    }

    /// Records that the fragment `number` chose `reg` as a destination.
    pub(super) fn add_destination(&mut self, number: usize, file: RegFile, reg: Reg) {
        self.fragments[number].destinations.push((file, reg));
    }

    /// Records that the fragment `number` read `operand`.
    pub(super) fn add_source(&mut self, number: usize, operand: Operand) {
        self.fragments[number].sources.push(operand);
    }
}
