//! The driver against a mock debug module. The LiteX backend's tests run it on the real one.

use std::collections::HashMap;

use super::{module::*, riscv::RiscvDebugger, *};
use crate::{
    isa::Csr,
    link::{Bus, LinkError},
    profile::Profile,
};

const DUMP_WINDOW: u32 = 0x1000;

#[derive(Clone, Copy, PartialEq)]
enum Hart {
    Healthy,
    NeverHalts,
    NeverReturns,
    Traps,
}

/// Hart n has `s0` = n + 2^32, and dumps 100 n + k to slot k.
#[derive(Default)]
struct Mock {
    harts: Vec<Hart>,
    selected: usize,
    halted: u32,
    active: bool,
    status: u32,
    memory: HashMap<u32, u32>,
    commands: Vec<u32>,
    link_is_down: bool,
}

impl Mock {
    fn control(&mut self, value: u32) {
        self.active = value & DMACTIVE != 0;
        self.selected = (value >> HARTSEL_SHIFT & 0x3ff) as usize;
        if !self.active {
            self.status = 0;
        } else if value & HALTREQ != 0 && self.harts[self.selected] != Hart::NeverHalts {
            self.halted |= 1 << self.selected;
        } else if value & RESUMEREQ != 0 {
            self.halted &= !(1 << self.selected);
        }
    }

    fn command(&mut self, command: u32) {
        self.commands.push(command);
        let hart = self.selected as u32;
        match self.harts[self.selected] {
            // As the specification demands, a busy module or an uncleared error ignores commands.
            _ if self.status != 0 => {}
            Hart::NeverReturns => self.status = BUSY,
            Hart::Traps => self.status = 3 << CMDERR_SHIFT,
            _ if command & POSTEXEC != 0 => {
                self.memory.extend([(4 * DATA0, hart), (4 * DATA0 + 4, 1)]);
                let slots = (0..32).chain(34..70);
                self.memory
                    .extend(slots.map(|k| (DUMP_WINDOW + 8 * k, 100 * hart + k)));
            }
            _ => {}
        }
    }
}

impl Bus for Mock {
    async fn write_each(&mut self, writes: &[(u32, u32)]) -> Result<(), LinkError> {
        for &(address, word) in writes {
            match address / 4 {
                DMCONTROL => self.control(word),
                COMMAND => self.command(word),
                ABSTRACTCS => self.status &= !(word & CMDERR),
                _ => drop(self.memory.insert(address, word)),
            }
        }
        Ok(())
    }

    async fn read(&mut self, addresses: &[u32]) -> Result<Vec<u32>, LinkError> {
        if self.link_is_down {
            return Err(LinkError::Restarted);
        }
        let read = |address: &u32| match address / 4 {
            DMCONTROL => self.active.into(),
            DMSTATUS if self.halted >> self.selected & 1 != 0 => ALLHALTED,
            DMSTATUS => ALLRESUMEACK,
            ABSTRACTCS => self.status | 2,
            HALTSUM0 => self.halted,
            _ => self.memory.get(address).copied().unwrap_or(0),
        };
        Ok(addresses.iter().map(read).collect())
    }
}

fn debugger(soc: &str, harts: usize, csrs: &[Csr]) -> RiscvDebugger {
    let dump = DumpArea {
        isa: Profile::load(soc).unwrap().isa,
        csrs: csrs.to_vec(),
        address: 0x1000_0800,
        window: DUMP_WINDOW,
    };
    RiscvDebugger::new(0, harts, dump, 0x1000_0060).unwrap()
}

fn mock(harts: &[Hart]) -> Mock {
    Mock {
        harts: harts.to_vec(),
        ..Mock::default()
    }
}

#[tokio::test]
async fn a_snapshot_takes_one_command() {
    let debugger = debugger("rocket4", 2, &[Csr::FCSR, Csr::MSTATUS]);
    let mut bus = mock(&[Hart::Healthy; 2]);
    let snapshot = debugger.snapshot(&mut bus, 1).await.unwrap();
    assert_eq!(bus.commands, [3 << 20 | POSTEXEC | TRANSFER | 0x1008]);
    assert_eq!(snapshot.pc, 100);
    assert_eq!(
        [0, 1, 8, 31].map(|n| snapshot.gprs[n]),
        [0, 101, 1 << 32 | 1, 131]
    );
    assert_eq!(snapshot.fprs, Vec::from_iter(134..166));
    assert_eq!(
        snapshot.csrs,
        [(Csr::FCSR, 166), (Csr::MSTATUS, 167)].into()
    );
}

#[tokio::test]
async fn a_broken_hart_does_not_hide_the_next() {
    let debugger = debugger("rocket2", 2, &[]);
    for broken in [Hart::NeverHalts, Hart::NeverReturns, Hart::Traps] {
        let mut bus = mock(&[broken, Hart::Healthy]);
        assert_eq!(
            unless_unresponsive(debugger.snapshot(&mut bus, 0).await).unwrap(),
            None
        );
        assert_eq!(debugger.snapshot(&mut bus, 1).await.unwrap().pc, 100);
    }
}

#[tokio::test]
async fn a_broken_link_is_not_taken_for_a_broken_hart() {
    let debugger = debugger("rocket2", 2, &[]);
    let mut bus = mock(&[Hart::Healthy]);
    bus.link_is_down = true;
    assert!(unless_unresponsive(debugger.snapshot(&mut bus, 0).await).is_err());
}

#[tokio::test]
async fn a_checkpoint_restores_s0_and_resumes_only_its_hart() {
    let debugger = debugger("rocket2", 2, &[Csr::MSTATUS]);
    let mut bus = mock(&[Hart::Healthy; 2]);
    debugger.request_halt(&mut bus).await.unwrap();
    let snapshot = debugger
        .pass_checkpoint(&mut bus, 0, Some(0x1234))
        .await
        .unwrap();
    assert!(snapshot.csrs.is_empty());
    assert_eq!(bus.commands[1], 3 << 20 | WRITE | TRANSFER | 0x1008);
    assert_eq!(debugger.halted(&mut bus).await.unwrap(), [1]);
    let trigger = bus.read(&[0, 4, 8].map(|at| DUMP_WINDOW + 256 + at)).await;
    assert_eq!(trigger.unwrap(), [0x105c, 0x2800_0000, 0x1234]);
}

#[test]
fn the_longest_routine_fits_the_monitor() {
    assert!(
        debugger("rocket4", 1, &[Csr::MSCRATCH; DumpArea::MAX_CSRS])
            .code
            .len()
            <= 0x800 - 0x60
    );
}
