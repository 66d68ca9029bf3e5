//! Tests the RISC-V debug driver against mock debug modules. The LiteX backend's tests run it on a
//! real module.

use super::{
    mock::{CODE, DUMP, Features, Hart, Jumps, Mock},
    module::DebugModule,
    poll::Transport,
    registers::DPC,
    riscv::RiscvDebugger,
    trigger::{TDATA1, TDATA2, TSELECT},
    *,
};
use crate::{isa::Csr, profile::Profile, program::Snapshot};

/// The optional features that Rocket's debug module has.
const LIKE_ROCKET: Features = Features {
    progbufsize: 16,
    impebreak: false,
    jumps: Jumps::Work,
    abstract_all: false,
    abstract_dpc: false,
    haltsum: true,
    trigger_type: Some(2),
};
/// The CSRs that the tests' snapshots include.
const CSRS: [Csr; 3] = [Csr::FCSR, Csr::MSTATUS, Csr::MEPC];

/// Rocket's debug module, and legal variants that each differ from it in an optional feature.
fn legal_modules() -> Vec<Features> {
    let changes: [fn(&mut Features); 8] = [
        |_| {},
        |f| f.jumps = Jumps::Trap,
        |f| f.jumps = Jumps::AreIgnored,
        |f| f.progbufsize = 2,
        |f| (f.progbufsize, f.impebreak, f.abstract_dpc) = (1, true, true),
        |f| (f.progbufsize, f.abstract_all) = (0, true),
        |f| (f.abstract_dpc, f.haltsum) = (true, false),
        |f| f.trigger_type = Some(6),
    ];
    let changed = |change: fn(&mut Features)| {
        let mut features = LIKE_ROCKET;
        change(&mut features);
        features
    };
    changes.map(changed).into()
}

/// A hart whose FPU is off, and whose registers each hold a distinct value.
fn hart(id: u64) -> Hart {
    let csrs = [Csr::FCSR, Csr::MSTATUS, Csr::MEPC, DPC];
    let values = csrs.into_iter().zip((0x10 * (id + 1)..).step_by(2));
    Hart {
        gprs: std::array::from_fn(|n| n as u64 * (1 << 40 | (id + 1))),
        fprs: std::array::from_fn(|n| !(100 * id + n as u64)),
        csrs: values
            .chain([TSELECT, TDATA1, TDATA2].map(|csr| (csr, 0)))
            .collect(),
        ..Hart::default()
    }
}

/// The snapshot that a correct debugger takes of `hart`.
fn state_of(hart: &Hart, csrs: &[Csr]) -> Snapshot {
    Snapshot {
        pc: hart.csrs[&DPC],
        gprs: hart.gprs,
        fprs: hart.fprs.into(),
        csrs: csrs.iter().map(|csr| (*csr, hart.csrs[csr])).collect(),
    }
}

/// A debugger that reads `csrs`, and a two-hart mock module with `features` for it to drive.
fn attach(features: Features, csrs: &[Csr]) -> (RiscvDebugger, Mock) {
    let dump = DumpArea {
        isa: Profile::load("rocket4").unwrap().isa,
        csrs: csrs.to_vec(),
        address: DUMP.into(),
        window: DUMP,
    };
    let (window, transport) = (0, Transport::Parallel);
    let module = DebugModule { window, transport };
    let debugger = RiscvDebugger::new(module, 2, dump, CODE.into()).unwrap();
    let mock = Mock::new(features, vec![hart(0), hart(1)], &debugger.code);
    (debugger, mock)
}

#[tokio::test]
async fn every_legal_module_gives_the_same_snapshots() {
    for features in legal_modules() {
        let (mut debugger, mut bus) = attach(features, &CSRS);
        for id in [1, 0] {
            let snapshot = debugger.snapshot(&mut bus, id).await.unwrap();
            assert_eq!(snapshot, state_of(&hart(id as u64), &CSRS), "{features:?}");
        }
    }
}

#[tokio::test]
async fn a_hart_that_can_jump_out_of_the_buffer_takes_one_command() {
    let (mut debugger, mut bus) = attach(LIKE_ROCKET, &CSRS);
    debugger.snapshot(&mut bus, 0).await.unwrap();
    bus.commands = 0;
    debugger.snapshot(&mut bus, 1).await.unwrap();
    assert_eq!(bus.commands, 1);
}

#[tokio::test]
async fn a_csr_that_traps_is_left_out_and_corrupts_no_other_register() {
    let (mut debugger, mut bus) = attach(LIKE_ROCKET, &[Csr::MEPC, Csr::SATP]);
    let snapshot = debugger.snapshot(&mut bus, 0).await.unwrap();
    assert_eq!(snapshot, state_of(&hart(0), &[Csr::MEPC]));
}

#[tokio::test]
async fn a_minimal_module_still_gives_the_pc_and_the_gprs() {
    let mut features = LIKE_ROCKET;
    (features.progbufsize, features.abstract_dpc) = (0, true);
    let (mut debugger, mut bus) = attach(features, &CSRS);
    let mut expected = state_of(&hart(0), &[]);
    expected.fprs.clear();
    assert_eq!(debugger.snapshot(&mut bus, 0).await.unwrap(), expected);
}

#[tokio::test]
async fn a_checkpoint_changes_only_the_trigger_and_resumes_only_its_hart() {
    for features in legal_modules() {
        let (mut debugger, mut bus) = attach(features, &CSRS);
        let mut expected = hart(0);
        expected.csrs.insert(TSELECT, 1);
        let tdata1 = features.trigger_type.unwrap() << 60 | 1 << 59 | 0x105c;
        for (next, tdata1, tdata2) in [(Some(4), tdata1, 4), (Some(8), tdata1, 8), (None, 0, 8)] {
            debugger.request_halt(&mut bus, &[0, 1]).await.unwrap();
            let snapshot = debugger.pass_checkpoint(&mut bus, 0, next).await.unwrap();
            assert_eq!(snapshot, state_of(&hart(0), &[]), "{features:?}");
            assert_eq!(debugger.halted(&mut bus).await.unwrap(), [1]);
            expected.csrs.extend([(TDATA1, tdata1), (TDATA2, tdata2)]);
            assert_eq!(bus.harts[0], expected, "{features:?}");
            assert!(bus.harts[1].halt_requested);
        }
    }
}

#[tokio::test]
async fn a_hart_with_no_fitting_trigger_cannot_pass_a_checkpoint() {
    for trigger_type in [None, Some(3)] {
        let mut features = LIKE_ROCKET;
        features.trigger_type = trigger_type;
        let (mut debugger, mut bus) = attach(features, &CSRS);
        let result = debugger.pass_checkpoint(&mut bus, 0, Some(4)).await;
        assert!(matches!(result, Err(DebugError::NoTrigger)));
    }
}

#[tokio::test]
async fn a_broken_hart_does_not_hide_the_next() {
    for ignores_halts in [true, false] {
        let (mut debugger, mut bus) = attach(LIKE_ROCKET, &[]);
        (bus.harts[0].ignores_halts, bus.harts[0].never_returns) = (ignores_halts, true);
        let snapshot = debugger.snapshot(&mut bus, 0).await;
        assert_eq!(unless_unresponsive(snapshot).unwrap(), None);
        assert!(!bus.harts[0].halt_requested);
        let snapshot = debugger.snapshot(&mut bus, 1).await.unwrap();
        assert_eq!(snapshot, state_of(&hart(1), &[]));
    }
}

#[tokio::test]
async fn a_broken_link_is_not_taken_for_a_broken_hart() {
    let (mut debugger, mut bus) = attach(LIKE_ROCKET, &[]);
    bus.link_is_down = true;
    assert!(unless_unresponsive(debugger.snapshot(&mut bus, 0).await).is_err());
}

#[test]
fn the_longest_routine_fits_the_monitor() {
    let (debugger, _) = attach(LIKE_ROCKET, &[Csr::MSCRATCH; DumpArea::MAX_CSRS]);
    assert!(debugger.code.len() <= 0x800 - 0x60);
}
