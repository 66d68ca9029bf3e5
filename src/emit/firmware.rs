//! Linking the code in firmware/ into a program, and calling it.

use super::{
    Builder,
    map::{NOISE_OFFSET, PATCH_BYTES},
};
use crate::{
    isa::{self, Assembled, Inst, Mode, Op, Reg, Symbols, Xlen},
    profile::Feature,
    program::{Role, Routine, layout},
};

const START: &str = include_str!("../../firmware/start.s");
const VECTOR: &str = include_str!("../../firmware/vector.s");
const BARRIER: &str = include_str!("../../firmware/barrier.s");

/// One for each standard interrupt.
const VECTOR_ENTRIES: u64 = 12;
const EXIT_STATUS: Reg = Reg(31);

impl Builder<'_> {
    pub(super) fn link_firmware(&mut self) {
        let (map, roles) = (self.map, self.roles);
        // The shifts of a full-period xorshift generator.
        let (right, left) = if self.xlen == Xlen::Rv32 {
            (17, 5)
        } else {
            (7, 17)
        };
        let has_skew = self.profile.weight(Feature::TimingNoise) > 0.0;
        let symbols = Symbols::default()
            .register("a", roles.firmware[0])
            .register("b", roles.firmware[1])
            .register("c", roles.firmware[2])
            .register("data", roles.data)
            .register("link", roles.link)
            .register("resume", roles.resume)
            .value("HARTS", self.harts.len() as u64)
            .value(
                "ARRIVALS",
                self.profile.memory.for_signals(map.arrivals.start),
            )
            .value("NOISE", NOISE_OFFSET as u64)
            .value("SHIFT_RIGHT", right)
            .value("SHIFT_LEFT", left)
            .value("SKEW", if has_skew { layout::LONGEST_SKEW } else { 0 })
            .value("ENTRIES", VECTOR_ENTRIES)
            .value("EXIT", map.base + layout::EXIT_OFFSET)
            .value("EXIT_STRAY_TRAP", layout::EXIT_STRAY_TRAP);

        let first_blocks =
            self.link(Role::Start, START, map.start, &symbols).labels["first_blocks"];
        self.link(Role::Barrier, BARRIER, map.barrier, &symbols);
        let symbols = symbols.value("SUPERVISOR", 0);
        self.link(Role::MachineVector, VECTOR, map.machine_vector, &symbols);
        if self.profile.has_mode(Mode::Supervisor) {
            self.link(
                Role::SupervisorVector,
                VECTOR,
                map.supervisor_vector,
                &symbols.value("SUPERVISOR", 1),
            );
        }
        let range = map.base + layout::EXIT_OFFSET..map.base + layout::IMAGE_OFFSET;
        self.firmware.push(Routine {
            role: Role::Exit,
            range,
        });

        self.preset_jump(map.base + layout::ENTRY_OFFSET, map.start);
        for hart in 0..self.harts.len() {
            self.select(hart);
            let first = self.plan_block(0);
            self.preset_jump(first_blocks + 4 * hart as u64, first.next);
            self.hart_mut().iss.pc = first.next;
            self.enter(first);
            if !self.takes_part(hart) {
                // No barrier waits for it.
                self.preset(
                    map.arrivals.start + 4 * hart as u64,
                    &i32::MAX.to_le_bytes(),
                );
            }
        }
    }

    fn link(&mut self, role: Role, source: &str, origin: u64, symbols: &Symbols) -> Assembled {
        let assembled =
            isa::assemble(source, origin, self.xlen, symbols).expect("the firmware assembles");
        self.preset(origin, &assembled.bytes);
        self.firmware.push(Routine {
            role,
            range: origin..origin + assembled.bytes.len() as u64,
        });
        assembled
    }

    fn preset_jump(&mut self, from: u64, to: u64) {
        let jump = Inst::jal(Reg::ZERO, to.wrapping_sub(from) as i32);
        self.preset(from, &isa::encode(jump).to_le_bytes());
    }

    /// Writes a routine that the harts will rewrite, and gives its physical address. Its place in
    /// the page is the open piece's choice, and so outlasts a cut. `None` if all places are taken.
    pub fn place_patch(&mut self, code: &[Inst]) -> Option<u64> {
        let slots = self.map.patches.clone().step_by(PATCH_BYTES as usize);
        let first = self.dice.below(slots.clone().count());
        let mut slots = slots.clone().skip(first).chain(slots.take(first));
        let start = slots.find(|&slot| self.firmware.iter().all(|r| r.range.start != slot))?;
        let bytes: Vec<_> = code
            .iter()
            .flat_map(|&inst| isa::encode(inst).to_le_bytes())
            .collect();
        self.preset(start, &bytes);
        self.firmware.push(Routine {
            role: Role::Patch,
            range: start..start + bytes.len() as u64,
        });
        Some(start)
    }

    /// A `jal link` from the next instruction to a physical address.
    pub fn call_to(&mut self, address: u64) -> Inst {
        self.reserve(4);
        Inst::jal(
            self.roles.link,
            address.wrapping_sub(self.next_address()) as i32,
        )
    }

    /// Waits for every hart to make its `number`th call, counted from 1. No register may be held.
    pub fn call_barrier(&mut self, number: u64) {
        let [a, b, c] = self.roles.firmware;
        self.load_immediate(a, number);
        let arrival = self.map.arrivals.start + 4 * self.current as u64;
        self.load_address(b, self.profile.memory.for_signals(arrival));
        let call = self.call_to(self.map.barrier);
        self.emit_waiting(call);
        for reg in [a, b, c] {
            self.set_known(reg, false);
        }
    }

    pub(super) fn exit(&mut self) {
        self.emit_waiting(Inst::i(
            Op::Addi,
            EXIT_STATUS,
            Reg::ZERO,
            layout::EXIT_FINISHED as i32,
        ));
        let exit = self.map.base + layout::EXIT_OFFSET;
        self.place(Inst::jal(
            Reg::ZERO,
            exit.wrapping_sub(self.next_address()) as i32,
        ));
        self.close_block();
    }
}
