//! Writes whole programs: the set-up, sections until the program is long enough, and the exit.

use super::{
    focus::{self, FOCUSES},
    harts,
    private_code::PrivateCode,
    section, setup,
};
use crate::{
    anchor::sync,
    emit::{
        Emitter,
        finish::{self, Emitted},
        firmware, fragment, interrupt_handler,
        ram_map::RamTooSmall,
        supported::Supported,
    },
    isa::Extension,
    profile::{Feature, Profile},
    program::{KeptFragments, Program, ProgramStats, RateFactors},
    random::Rng,
    recording::{DebugInfo, FragmentKind, Pass, Recording},
};

/// How many instructions each hart runs at a `length` weight of one. It is large enough that
/// reading back the final state takes a small share of a run.
const USUAL_INSTRUCTIONS_PER_HART: f64 = 14_000.0;

/// The first key of the random stream that programs are drawn from.
const PROGRAM_STREAM: u64 = 0;
/// The first key of the random stream of timing seeds, which keeps them independent of programs.
const TIMING_STREAM: u64 = 1;
/// The first key of the random stream that orders the programs' focuses.
const FOCUS_STREAM: u64 = 2;

/// The timing seed of a run of a program.
pub fn timing_seed(seed: u64, index: u64, run: u32) -> u32 {
    Rng::new(&[TIMING_STREAM, seed, index, run.into()]).bits() as u32
}

/// Generates the random programs for one profile.
#[derive(Clone)]
pub struct Generator {
    /// The profile, with the instructions and the memory map that its programs may use.
    pub(super) supported: Supported,
    /// The same for each of the [`FOCUSES`], with its weights.
    focused: Vec<Supported>,
}

impl Generator {
    pub fn new(profile: &Profile) -> Result<Self, RamTooSmall> {
        let focused = FOCUSES.iter().map(|f| Supported::new(&f.apply(profile)));
        Ok(Self {
            supported: Supported::new(profile)?,
            focused: focused.collect::<Result<_, _>>()?,
        })
    }

    pub fn profile(&self) -> &Profile {
        &self.supported.profile
    }

    /// The timing seed of a program's first run. Without timing noise it is 0, which stalls
    /// nothing.
    pub fn timing_seed(&self, seed: u64, index: u64) -> u32 {
        match self.profile().weight(Feature::TimingNoise) > 0.0 {
            true => timing_seed(seed, index, 0),
            false => 0,
        }
    }

    /// Whether a program's first run is worth the cycles that a SoC's memory stalls cost.
    pub fn wants_stalls(&self, seed: u64, index: u64) -> bool {
        let focus = FOCUSES[focus::turn(FOCUS_STREAM, seed, index)];
        focus.wants_stalls || self.profile().generator == 1
    }

    /// A program with the profile's own rates.
    pub fn program(&self, seed: u64, index: u64) -> (Program, ProgramStats) {
        self.program_with_rates(seed, index, &RateFactors::default())
    }

    /// A program whose rates are scaled as coverage feedback asks.
    pub fn program_with_rates(
        &self,
        seed: u64,
        index: u64,
        rate_factors: &RateFactors,
    ) -> (Program, ProgramStats) {
        let emitted = self.write(seed, index, rate_factors, Pass::Generate);
        (emitted.program, emitted.stats)
    }

    /// Generates the program `of` again, unreduced, from its seed and index, and records its
    /// fragments (the parts that the reducer can leave out).
    pub fn record(&self, of: &Program) -> (Program, DebugInfo) {
        let emitted = self.write(of.seed, of.index, &of.origin.mix, Pass::Record);
        (emitted.program, emitted.debug_info)
    }

    /// Generates the program `of` again with only the `kept` fragments (removable parts), which
    /// must include some test code.
    pub fn reduced(
        &self,
        of: &Program,
        recording: &Recording,
        kept: &[bool],
        layout_seed: u64,
    ) -> (Program, DebugInfo) {
        self.reduced_with_fences(of, recording, kept, layout_seed, 0)
    }

    /// The program `of` with only the `kept` fragments, and a full fence before each racing access
    /// of the harts in the bit mask `fenced_harts`. The program's `origin` does not record those
    /// fences, so never store the result.
    pub fn reduced_with_fences(
        &self,
        of: &Program,
        recording: &Recording,
        kept: &[bool],
        layout_seed: u64,
        fenced_harts: u32,
    ) -> (Program, DebugInfo) {
        let pass = Pass::Reduce {
            recording,
            kept,
            layout_seed,
            fenced_harts,
        };
        let mut emitted = self.write(of.seed, of.index, &of.origin.mix, pass);
        let kept = (0..kept.len()).filter(|&number| kept[number]).collect();
        emitted.program.origin.cut = Some(KeptFragments { kept, layout_seed });
        (emitted.program, emitted.debug_info)
    }

    /// Writes the whole program for `seed` and `index`. `pass` says whether to record or reduce it.
    fn write(&self, seed: u64, index: u64, rate_factors: &RateFactors, pass: Pass) -> Emitted {
        let turn = focus::turn(FOCUS_STREAM, seed, index);
        let (focus, supported) = (FOCUSES[turn], &self.focused[turn]);
        let rng = Rng::new(&[PROGRAM_STREAM, seed, index]);
        let mut emitter = Self::begin(supported, rng, rate_factors, pass);
        let e = &mut emitter;
        let private_code = PrivateCode::draw(e);
        let length = (USUAL_INSTRUCTIONS_PER_HART * self.profile().weight(Feature::Length)) as u64;
        let mut number = 0;
        loop {
            let opening = focus.opening(self.profile(), number);
            number += 1;
            fragment::write(e, FragmentKind::Section, |e| {
                section::write(e, &private_code, opening)
            });
            let mut is_long_enough = false;
            harts::for_each(e, |e| is_long_enough |= e.executed() >= length);
            // When reducing, write as many sections as the whole program had, however short they
            // now are.
            let has_more = e.recorder().has_more_children().unwrap_or(!is_long_enough);
            if !has_more || !harts::all_have_room(e) {
                return Self::end(emitter, seed, index);
            }
        }
    }

    /// An emitter with the firmware and every hart's set-up written.
    pub(super) fn begin<'a>(
        supported: &'a Supported,
        rng: Rng,
        rate_factors: &'a RateFactors,
        pass: Pass<'a>,
    ) -> Emitter<'a> {
        let mut e = Emitter::new(supported, rate_factors, rng, pass);
        firmware::link(&mut e);
        interrupt_handler::link(&mut e);
        if supported.profile.isa.has(Extension::C) {
            let share = e.rng().pick(&[0.1, 0.5, 0.9]);
            let layout_seed = match pass {
                Pass::Reduce { layout_seed, .. } => layout_seed,
                _ => 0,
            };
            let weight = supported.profile.weight(Feature::Compressed);
            e.set_compression(
                match layout_seed & (KeptFragments::UNCOMPRESSED | KeptFragments::COMPRESSED) {
                    KeptFragments::UNCOMPRESSED => 0.0,
                    KeptFragments::COMPRESSED if weight > 0.0 => 1.0,
                    _ => share * weight,
                },
            );
        }
        setup::write(&mut e);
        e
    }

    /// Ends the last section, writes each hart's exit, and builds the finished program.
    pub(super) fn end(mut e: Emitter, seed: u64, index: u64) -> Emitted {
        sync::end_sections(&mut e);
        harts::for_each(&mut e, setup::prepare_exit);
        finish::finish(e, seed, index)
    }
}
