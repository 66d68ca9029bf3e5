//! Tests that each check of `doctor` fails when it should, on the model with one simulated defect.

use async_trait::async_trait;

use super::{
    RunError, RunStats, Runner,
    bring_up_error::BringUpError,
    bring_up_programs::{self, BringUpProgram},
    doctor::{CheckResult, Checklist},
};
use crate::{
    backend::{
        Backend, BackendError, BackendLauncher, Capabilities, Job, JobResult, LogSink,
        PreparedTarget, Snapshots, WrongBitstream, model::Model,
    },
    finding::TargetSetup,
    generate::Generator,
    isa::{self, Csr, Inst, Interrupt, Op, Reg},
    profile::Profile,
    program::{BusHistory, BusTrace, Ending, Image, Observation},
};

/// A wiring mistake or other defect that the mock SoC simulates.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Defect {
    /// The SoC is healthy.
    None,
    /// The board does not answer.
    NoLink,
    /// The board holds a bitstream other than the one described.
    OtherBitstream,
    StuckAddressBit,
    NoClock,
    WrongResetVector,
    /// Hart 1 never runs.
    DeadHart,
    ResetNotWired,
    CacheNotReset,
    /// A hart's store stays in its cache, where the host does not see it.
    WriteBackCache,
    /// The port through which the host reads the caches does not answer.
    DeadCoherentPort,
    /// A hart's snapshot lacks its CSRs.
    NoCsrs,
    /// The debug module cannot halt hart 1.
    NeverHalts,
    /// A hart never sees another hart's store.
    NotCoherent,
    /// A store to the CLINT hangs the hart.
    NoClint,
    /// The interrupt lines are stuck low.
    LinesLow,
    /// The interrupt lines are stuck high.
    LinesHigh,
    /// An interrupt line stays high once it has been raised.
    LinesLatched,
    /// A hart sees another hart's interrupt line.
    LinesJoined,
    /// `mtime` does not advance.
    NoRealTimeClock,
    /// A bug of the CPU: it hangs in any long program.
    Deadlock,
}

/// A mock SoC: the model, with one defect.
#[derive(Clone)]
struct MockSoc {
    profile: Profile,
    defect: Defect,
}

#[async_trait(?Send)]
impl BackendLauncher for MockSoc {
    async fn start(&self, _: &Profile) -> Result<Box<dyn Backend>, BackendError> {
        let (target, found, expected) = (String::new(), 1, 2);
        let cause = match self.defect {
            Defect::NoLink => "no answer".into(),
            Defect::OtherBitstream => WrongBitstream { found, expected }.into(),
            _ => return Ok(Box::new(self.clone())),
        };
        Err(BackendError::Lost { target, cause })
    }
}

impl MockSoc {
    fn new(defect: Defect) -> Self {
        let profile = Profile::load("rocket2").unwrap();
        Self { profile, defect }
    }

    /// Simulates the defect by replacing some of the image's instructions with others.
    fn miswire(&self, image: &Image) -> Image {
        let (t1, t2, a2) = (Reg(6), Reg(7), Reg(12));
        let read_mip = Inst::csr(Op::Csrrs, t2, Csr::MIP, Reg::ZERO);
        let constant = |rd, value| Inst::i(Op::Addi, rd, Reg::ZERO, value);
        let (from, to, skipped) = match self.defect {
            Defect::NotCoherent => (Inst::i(Op::Lw, t2, t1, 0), constant(t2, 0), 0),
            Defect::LinesLow => (read_mip, constant(t2, 0), 0),
            Defect::LinesHigh => (read_mip, constant(t2, -1), 0),
            Defect::LinesLatched => (read_mip, constant(t2, -1), 1),
            Defect::LinesJoined => (read_mip, constant(t2, -1), 4),
            Defect::NoRealTimeClock => {
                (Inst::i(Op::Lw, t2, a2, 0), Inst::i(Op::Addi, t2, t1, 0), 0)
            }
            Defect::NoClint => (Inst::s(Op::Sw, a2, t1, 0), Inst::jal(Reg::ZERO, 0), 0),
            _ => return image.clone(),
        };
        let mut image = image.clone();
        let words = image.segments[2].bytes.as_chunks_mut().0.iter_mut();
        let matching = words.filter(|word| u32::from_le_bytes(**word) == isa::encode(from));
        matching
            .skip(skipped)
            .for_each(|word| *word = isa::encode(to).to_le_bytes());
        image
    }
}

#[async_trait(?Send)]
impl Backend for MockSoc {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            has_gateware: true,
            on_chip_reruns: true,
            ..Capabilities::default()
        }
    }

    async fn run_image(
        &mut self,
        image: &Image,
        seed: u32,
        snapshots: Snapshots,
    ) -> Result<Observation, BackendError> {
        let mut seen = Model::new(&self.profile).run(&self.miswire(image), seed, snapshots);
        let second = bring_up_programs::record_address(&self.profile, 1)
            - bring_up_programs::record_address(&self.profile, 0);
        let (records, second) = (&mut seen.memory[0].bytes, second as usize);
        let is_test = !image.checkpoints.is_empty();
        match self.defect {
            Defect::NoClock | Defect::WrongResetVector => records.fill(0),
            Defect::DeadHart | Defect::WriteBackCache => records[second] = 0,
            Defect::CacheNotReset if is_test => seen.ending = Ending::Watchdog,
            Defect::CacheNotReset => records[second] *= 2,
            Defect::DeadCoherentPort => (seen.ending, seen.memory) = (Ending::Wedged, Vec::new()),
            Defect::NoCsrs => seen.harts[0].as_mut().unwrap().csrs.clear(),
            Defect::NeverHalts
                if *image == bring_up_programs::image(&self.profile, BringUpProgram::Spin) =>
            {
                seen.harts[1] = None;
            }
            Defect::ResetNotWired | Defect::Deadlock if is_test => seen.ending = Ending::Watchdog,
            _ => {}
        }
        if let Defect::NoClock | Defect::WrongResetVector | Defect::DeadHart = self.defect {
            seen.ending = Ending::Watchdog;
        }
        seen.bus_trace = (self.defect == Defect::NoClock).then(|| BusTrace {
            buses: vec![BusHistory::default()],
            ..BusTrace::default()
        });
        Ok(seen)
    }

    async fn run_job(
        &mut self,
        job: &Job<'_>,
        _: Option<&Job<'_>>,
        _: LogSink<'_>,
    ) -> Result<JobResult, BackendError> {
        let mut seen = self
            .run_image(job.image, job.timing_seed, job.snapshots)
            .await?;
        let reruns = u32::from(seen.ending == Ending::Finished) * (job.runs - 1);
        if reruns > 0 && self.defect == Defect::ResetNotWired {
            seen.ending = Ending::Watchdog;
        }
        Ok(JobResult {
            earlier_runs: reruns,
            last: Some(seen),
            ..JobResult::default()
        })
    }

    async fn write_and_read_ram(
        &mut self,
        words: &[(u64, u32)],
    ) -> Result<Vec<Vec<u32>>, BackendError> {
        let stuck = u64::from(self.defect == Defect::StuckAddressBit) << 9;
        let last_write = |at: u64| words.iter().rfind(|word| word.0 & !stuck == at & !stuck);
        Ok(vec![
            words
                .iter()
                .map(|word| last_write(word.0).unwrap().1)
                .collect(),
        ])
    }

    async fn describe_debug_port(&mut self) -> Result<Option<String>, BackendError> {
        Ok(Some("a debug module".to_owned()))
    }
}

/// The subject of each check that was made, with its message if it failed.
async fn examine(defect: Defect) -> Vec<(String, Option<String>)> {
    let (soc, mut checks) = (MockSoc::new(defect), Vec::new());
    let mut sink = |subject: &str, result| {
        let failure = match result {
            CheckResult::Failed(cause) => Some(cause.to_string()),
            _ => None,
        };
        checks.push((subject.to_owned(), failure));
    };
    let mut checklist = Checklist::new(&mut sink);
    checklist
        .check_target(&soc, &soc.profile, true)
        .await
        .unwrap();
    checks
}

#[tokio::test]
async fn a_healthy_soc_passes_the_checks_in_the_order_of_bring_up() {
    let order = "link,identity,memory,reset,hart 0,hart 1,debug,sharing,msip,mtimecmp";
    let expected: Vec<_> = order
        .split(',')
        .map(|name| (name.to_owned(), None))
        .collect();
    assert_eq!(examine(Defect::None).await, expected);
}

#[tokio::test]
async fn each_defect_fails_its_own_check_first() {
    for (defect, subject, words) in [
        (Defect::NoLink, "link", "power and cable"),
        (Defect::OtherBitstream, "identity", "not the one described"),
        (Defect::StuckAddressBit, "memory", "the word at 0x80000000"),
        (Defect::NoClock, "reset", "no bus transfer"),
        (Defect::WrongResetVector, "reset", "reset vector"),
        (Defect::DeadHart, "reset", "no hart with the id 1"),
        (Defect::ResetNotWired, "reset", "the reset is not wired"),
        (
            Defect::CacheNotReset,
            "reset",
            "does not empty its data cache",
        ),
        (Defect::WriteBackCache, "hart 1", "does not see its store"),
        (Defect::DeadCoherentPort, "hart 0", "cannot be read back"),
        (Defect::NoCsrs, "hart 0", "its registers cannot be read"),
        (Defect::NeverHalts, "debug", "hart 1 cannot be halted"),
        (Defect::NotCoherent, "sharing", "memory.uncached_base"),
        (Defect::NoClint, "msip", "memory.clint_base"),
        (Defect::LinesLow, "msip", "the line is not wired"),
        (Defect::LinesHigh, "msip", "pending after reset"),
        (Defect::LinesLatched, "msip", "stays pending"),
        (Defect::LinesJoined, "msip", "of another hart"),
        (Defect::NoRealTimeClock, "mtimecmp", "mtime stands still"),
    ] {
        let checks = examine(defect).await;
        let first = checks
            .iter()
            .find_map(|(name, failure)| Some((name, failure.as_ref()?)));
        let fits = |(name, message): (&String, &String)| name == subject && message.contains(words);
        assert!(first.is_some_and(fits), "{defect:?}: {checks:?}");
    }
    let timer = examine(Defect::LinesLow).await.pop().unwrap().1.unwrap();
    assert!(
        timer.contains(&Interrupt::MachineTimer.to_string()),
        "{timer}"
    );
}

async fn start_runner(soc: MockSoc) -> Runner {
    let target = PreparedTarget {
        capabilities: soc.capabilities(),
        setup: TargetSetup {
            target: String::new(),
            fault: None,
            assertions: false,
            rtl: Vec::new(),
            rtl_hash: None,
            soc: soc.profile.clone(),
        },
        launcher: Box::new(soc),
    };
    Runner::start(&target).await.unwrap()
}

#[tokio::test]
async fn a_simulated_cpu_whose_caches_survive_a_reset_starts_each_run_from_power_on() {
    let soc = MockSoc::new(Defect::CacheNotReset);
    let (program, _) = Generator::new(&soc.profile).unwrap().program(1, 0);
    let mut runner = start_runner(soc).await;
    let plan = runner.plan(program, 1, Snapshots::End, Some(4));
    let finding = runner.run(&plan, None, &mut RunStats::default()).await;
    assert_eq!(finding.unwrap().unwrap().earlier_runs, 0);
}

#[tokio::test]
async fn a_hang_is_a_finding_only_on_a_cpu_that_comes_out_of_reset() {
    let run_on = async |defect| {
        let soc = MockSoc::new(defect);
        let (program, _) = Generator::new(&soc.profile).unwrap().program(1, 0);
        let mut runner = start_runner(soc).await;
        let plan = runner.plan(program, 1, Snapshots::End, Some(1));
        runner.run(&plan, None, &mut RunStats::default()).await
    };
    assert!(run_on(Defect::Deadlock).await.unwrap().is_some());
    // Caches that are not reset cannot affect a single run from power-on, so the hang is still a
    // finding.
    assert!(run_on(Defect::CacheNotReset).await.unwrap().is_some());
    let unwired = run_on(Defect::ResetNotWired).await;
    assert!(matches!(
        unwired,
        Err(RunError::BringUp(BringUpError::NoRestart))
    ));
    let unreadable = run_on(Defect::DeadCoherentPort).await;
    assert!(matches!(
        unreadable,
        Err(RunError::BringUp(BringUpError::NoReadBack))
    ));
}
