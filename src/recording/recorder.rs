//! Tracks which fragment (removable part of a program) is being written, and records or replays the
//! choices made in it.

use std::sync::Arc;

use super::{
    debug_info::{DebugInfo, InitialRegister, InstructionOrigin},
    fragment::{Fragment, FragmentKind, Operand, Recording, StartState},
};
use crate::{
    isa::{Reg, RegFile},
    profile::Feature,
    program::Place,
    random::Rng,
};

/// Why the generator is writing a program.
#[derive(Clone, Copy)]
pub enum Pass<'a> {
    /// To run the program. Nothing is recorded.
    Generate,
    /// To get the program's [`Recording`]. The code is the same as with `Generate`.
    Record,
    /// To get a smaller program, which has only the `kept` fragments.
    Reduce {
        recording: &'a Recording,
        kept: &'a [bool],
        /// Seeds the random choices of layout, so that the same fragments can be placed
        /// differently.
        layout_seed: u64,
        /// A bit for each hart that gets a full fence before each of its racing accesses.
        fenced_harts: u32,
    },
}

/// The recorder's state for the fragment that is being written.
#[derive(Clone, Copy, Default)]
struct OpenFragment {
    /// Each child's random stream is made from this seed and the child's position.
    child_seed: u64,
    /// How many fragments have been opened directly inside this one so far.
    children_begun: usize,
    /// The fragment's number in the recording.
    number: usize,
    /// How many of the fragment's recorded destination registers have been replayed so far.
    destinations_replayed: usize,
    /// How many of the fragment's recorded source registers have been replayed so far.
    sources_replayed: usize,
    /// The feature of the outermost test fragment that is open.
    feature: Option<Feature>,
    /// Whether the code being written only sets up or checks the test.
    is_bookkeeping: bool,
}

/// The saved state of a parent fragment, which [`Recorder::close`] restores.
pub struct EnclosingFragment {
    /// The recorder's state for the parent.
    fragment: OpenFragment,
    /// The parent's random stream, where it left off.
    rng: Rng,
}

/// Gives each fragment of a program its random stream, and records or replays its register choices.
pub struct Recorder<'a> {
    /// Whether the program is being generated, recorded or reduced.
    pass: Pass<'a>,
    /// The innermost fragment that is being written.
    open: OpenFragment,
    /// The random stream of the open fragment.
    rng: Rng,
    /// What has been recorded so far of the program's fragments and instructions.
    info: DebugInfo,
}

impl<'a> Recorder<'a> {
    /// Opens the root fragment, which draws from `rng`.
    pub fn new(pass: Pass<'a>, mut rng: Rng, harts: usize) -> Self {
        let mut info = DebugInfo::default();
        match pass {
            Pass::Generate => {}
            Pass::Record => drop(info.recording.begin(FragmentKind::Program, 0, Vec::new())),
            Pass::Reduce {
                recording, kept, ..
            } => {
                let start_state = |hart| recording.first_start_state(kept, hart);
                info.start_states = (0..harts).map(start_state).collect();
            }
        }
        let open = OpenFragment {
            child_seed: rng.bits(),
            ..OpenFragment::default()
        };
        Self {
            pass,
            open,
            rng,
            info,
        }
    }

    /// Whether this pass records the program's fragments and register choices for the reducer.
    pub fn is_recording(&self) -> bool {
        matches!(self.pass, Pass::Record)
    }

    /// Whether this pass writes a recorded program again, with fragments left out.
    pub fn is_reducing(&self) -> bool {
        matches!(self.pass, Pass::Reduce { .. })
    }

    /// Whether this pass puts a full fence before each racing access of `hart`.
    pub fn is_fenced(&self, hart: usize) -> bool {
        matches!(self.pass, Pass::Reduce { fenced_harts, .. } if fenced_harts >> hart & 1 == 1)
    }

    /// The random stream of the open fragment.
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    /// The number of the open fragment. `None` unless the pass records or reduces.
    pub fn fragment_number(&self) -> Option<usize> {
        (!matches!(self.pass, Pass::Generate)).then_some(self.open.number)
    }

    /// The feature that the code being written tests, if it is test code.
    pub fn feature(&self) -> Option<Feature> {
        self.open.feature
    }

    /// Whether the code being written only sets up or checks the test, and is not itself under
    /// test.
    pub fn is_bookkeeping(&self) -> bool {
        self.open.is_bookkeeping
    }

    /// Sets whether the code that follows only sets up or checks the test.
    pub fn set_bookkeeping(&mut self, is_bookkeeping: bool) {
        self.open.is_bookkeeping = is_bookkeeping;
    }

    /// Begins a fragment inside the one being written, with `hart` as the selected hart. Returns
    /// the parent's saved state, or `None` if the reducer drops the new fragment.
    pub fn open(
        &mut self,
        kind: FragmentKind,
        hart: usize,
        start_states: Vec<Arc<StartState>>,
    ) -> Option<EnclosingFragment> {
        let position = self.open.children_begun;
        self.open.children_begun += 1;
        let number = match self.pass {
            Pass::Generate => 0,
            Pass::Record => self
                .info
                .recording
                .begin(kind, self.open.number, start_states),
            Pass::Reduce {
                recording, kept, ..
            } => {
                let number = *self.recorded_fragment()?.children().get(position)?;
                let is_kept = match kind {
                    FragmentKind::Setup => self.has_test_code(hart),
                    _ => kept[number],
                };
                (is_kept && recording.fragments()[number].kind() == kind).then_some(number)?
            }
        };
        let mut rng = Rng::new(&[self.open.child_seed, position as u64]);
        let child = OpenFragment {
            child_seed: rng.bits(),
            number,
            feature: self.open.feature.or(kind.feature()),
            is_bookkeeping: self.open.is_bookkeeping
                || matches!(kind, FragmentKind::Setup | FragmentKind::SharedWord),
            ..OpenFragment::default()
        };
        Some(EnclosingFragment {
            fragment: std::mem::replace(&mut self.open, child),
            rng: std::mem::replace(&mut self.rng, rng),
        })
    }

    /// Ends the open fragment, and goes back to its parent's state and random stream.
    pub fn close(&mut self, enclosing: EnclosingFragment) {
        if self.is_recording() {
            self.info.recording.end(self.open.number);
        }
        (self.open, self.rng) = (enclosing.fragment, enclosing.rng);
    }

    /// While reducing: the record of the fragment being written, as made for the unreduced program.
    fn recorded_fragment(&self) -> Option<&'a Fragment> {
        match self.pass {
            Pass::Reduce { recording, .. } => Some(&recording.fragments()[self.open.number]),
            _ => None,
        }
    }

    /// While reducing: whether, in the unreduced program, the fragment being written had more
    /// children than it has begun so far.
    pub fn has_more_children(&self) -> Option<bool> {
        Some(self.open.children_begun < self.recorded_fragment()?.children().len())
    }

    /// False if the reducer has dropped all test code of `hart`, which then goes straight to the
    /// exit.
    pub fn has_test_code(&self, hart: usize) -> bool {
        self.info.start_states.get(hart).is_none_or(Option::is_some)
    }

    /// While reducing: the state that `hart` must be in when its remaining test code starts.
    pub fn start_state(&self, hart: usize) -> Option<Arc<StartState>> {
        self.info.start_states.get(hart)?.clone()
    }

    /// Notes that the open fragment wrote the instruction at `place`, if the pass records or
    /// reduces.
    pub fn record_instruction(&mut self, place: Place) {
        let Some(fragment) = self.fragment_number() else {
            return;
        };
        if self.is_recording() {
            self.info.recording.add_hart(fragment, place.hart);
        }
        self.info.instructions.push(InstructionOrigin {
            place,
            fragment,
            is_bookkeeping: self.open.is_bookkeeping,
        });
    }

    /// While recording: notes that the open fragment chose `reg` as a destination.
    pub fn record_destination(&mut self, file: RegFile, reg: Reg) {
        if self.is_recording() {
            let number = self.open.number;
            self.info.recording.add_destination(number, file, reg);
        }
    }

    /// While recording: notes that the open fragment read `operand`.
    pub fn record_source(&mut self, operand: Operand) {
        if self.is_recording() {
            self.info.recording.add_source(self.open.number, operand);
        }
    }

    /// Notes a register value that the set-up of a reduced program loads.
    pub fn record_initial_register(&mut self, register: InitialRegister) {
        self.info.initial_registers.push(register);
    }

    /// While reducing: the next destination register that the fragment being written chose in the
    /// unreduced program.
    pub fn replay_destination(&mut self, file: RegFile) -> Option<Reg> {
        let destinations = self.recorded_fragment()?.destinations();
        let &(recorded_file, reg) = destinations.get(self.open.destinations_replayed)?;
        self.open.destinations_replayed += 1;
        (recorded_file == file).then_some(reg)
    }

    /// While reducing: the next source register that the fragment being written read in the
    /// unreduced program.
    pub fn replay_source(&mut self, file: RegFile) -> Option<Operand> {
        let &operand = self
            .recorded_fragment()?
            .sources()
            .get(self.open.sources_replayed)?;
        self.open.sources_replayed += 1;
        (operand.file == file).then_some(operand)
    }

    /// While reducing: the values that the open fragment read on `hart` from earlier fragments.
    ///
    /// The inputs of racing accesses are left out: the value that a racing store writes seldom
    /// matters to a bug, but computing it would change the timing.
    pub fn inputs(&self, hart: usize) -> Vec<Operand> {
        let Pass::Reduce {
            recording, kept, ..
        } = self.pass
        else {
            return Vec::new();
        };
        let (first, fragments) = (self.open.number, recording.fragments());
        fragments[first]
            .subtree()
            .filter(|&number| kept[number])
            .map(|number| &fragments[number])
            .filter(|fragment| !fragment.kind().feature().is_some_and(Feature::is_racing))
            .flat_map(Fragment::sources)
            .filter(|operand| operand.hart == hart && operand.writer < first)
            .copied()
            .collect()
    }

    pub fn into_debug_info(self) -> DebugInfo {
        self.info
    }
}
