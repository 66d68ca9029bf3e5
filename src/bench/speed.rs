//! `bench`: the speed of each target, of the host's checker, and of boards by projection.

use super::{
    error::BenchError,
    host::checking_rate,
    projection::{Projection, SupportedBoard},
    throughput::{MeasuredTarget, Measurement, TargetRole, TargetSpeed, measure_program},
};
use crate::{
    backend::{BackendError, BuildProgress, CoreOptions, LinkOptions, PreparedTarget, TargetName},
    generate::Generator,
};

/// The number of programs that is enough to time the host's checker.
const CHECKER_PROGRAMS: u64 = 8;

/// The options of the benchmark that measures how fast each target runs programs.
pub struct SpeedBench {
    pub generator: Generator,
    pub targets: Vec<TargetName>,
    /// The changes to the core under test, such as the user's RTL and planted faults.
    pub core: CoreOptions,
    /// How to reach and describe a board.
    pub link: LinkOptions,
    /// Whether LiteX's own simulation flow is measured too.
    pub baseline: bool,
    /// The boards whose speed is projected.
    pub boards: Vec<SupportedBoard>,
    /// The clock of the projections, if not each board's usual one.
    pub clock_hz: Option<u64>,
    pub seed: u64,
    /// The number of programs that are measured on each target.
    pub programs: u64,
    /// The runs of each program after its first. With `None`, each target picks a number.
    pub reruns: Option<u32>,
}

/// The results of the speed benchmark: measured on targets, and projected for boards.
pub struct Speeds {
    /// The name of the SoC's profile.
    pub soc: String,
    pub seed: u64,
    /// The number of programs that were measured on each target.
    pub programs: u64,
    pub targets: Vec<TargetSpeed>,
    /// The logged accesses that the host checks in a second.
    pub checking_rate: f64,
    /// The estimated speed of each board that was asked for.
    pub projections: Vec<Projection>,
}

impl Speeds {
    /// The speed of the first measured target that has this role, if any.
    pub fn with_role(&self, role: TargetRole) -> Option<&TargetSpeed> {
        self.targets.iter().find(|target| target.role == role)
    }

    /// The number of measurements that ended in a finding.
    pub fn findings(&self) -> u64 {
        let targets = self.targets.iter();
        let all = targets.flat_map(|target| target.first_runs.iter().chain(&target.reruns));
        all.map(|measurement| measurement.findings).sum()
    }
}

impl SpeedBench {
    /// Builds the targets, and adds the simulator if a baseline or a projection needs it.
    pub fn prepare(
        &self,
        progress: BuildProgress,
    ) -> Result<Vec<(PreparedTarget, TargetRole)>, BackendError> {
        let (mut targets, simulator) = (self.targets.clone(), TargetName::default());
        if (self.baseline || !self.boards.is_empty()) && !targets.contains(&simulator) {
            targets.push(simulator.clone());
        }
        // Give `core` and `link` only to the targets that use them. If none does, give them to all,
        // so that the user gets an error.
        let any_builds_rtl = targets.iter().any(|t| t.capabilities().builds_rtl);
        let any_needs_csr = targets.iter().any(|t| t.capabilities().needs_csr);
        let (stock_core, no_link) = (CoreOptions::default(), LinkOptions::default());
        let own_core = CoreOptions {
            tuned_only: true,
            ..self.core.clone()
        };
        let (profile, mut prepared) = (self.generator.profile(), Vec::new());
        for target in &targets {
            let capabilities = target.capabilities();
            let (core, role) = match (capabilities.builds_rtl, any_builds_rtl) {
                (true, _) => (&own_core, TargetRole::Simulator),
                (false, false) => (&own_core, TargetRole::Other),
                (false, true) => (&stock_core, TargetRole::Other),
            };
            let link = match capabilities.needs_csr || !any_needs_csr {
                true => &self.link,
                false => &no_link,
            };
            prepared.push((
                PreparedTarget::new(target, profile, core, link, progress)?,
                role,
            ));
        }
        if self.baseline {
            let core = CoreOptions {
                baseline: true,
                ..stock_core
            };
            let baseline = PreparedTarget::new(&simulator, profile, &core, &no_link, progress)?;
            prepared.push((baseline, TargetRole::Baseline));
        }
        Ok(prepared)
    }

    /// Measures the targets that `prepare` gave. `on_program` receives each program's index as it
    /// starts.
    pub async fn run(
        &self,
        prepared: Vec<(PreparedTarget, TargetRole)>,
        on_program: &mut dyn FnMut(u64),
    ) -> Result<Speeds, BenchError> {
        let (generator, profile) = (&self.generator, self.generator.profile());
        let mut measured = Vec::new();
        for (target, role) in prepared {
            measured.push(MeasuredTarget::start(target, role).await?);
        }
        for index in 0..self.programs {
            on_program(index);
            measure_program(&mut measured, generator, self.seed, index, self.reruns).await?;
        }
        let targets = measured.into_iter().map(|target| target.speed).collect();

        tracing::info!("timing the host's checker");
        let checking_rate =
            checking_rate(generator, self.seed, self.programs.min(CHECKER_PROGRAMS))?;
        let mut speeds = Speeds {
            soc: profile.name.clone(),
            seed: self.seed,
            programs: self.programs,
            targets,
            checking_rate,
            projections: Vec::new(),
        };
        let simulator = speeds.with_role(TargetRole::Simulator);
        let reruns = Measurement::sum(simulator.map_or(&[], |target| &target.reruns));
        let project =
            |board: &SupportedBoard| board.project(profile, self.clock_hz, &reruns, checking_rate);
        speeds.projections = self.boards.iter().map(project).collect();
        Ok(speeds)
    }
}
