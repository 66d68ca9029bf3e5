//! The start and the end of each hart's code.

use super::{Draft, values};
use crate::{
    anchor::control,
    emit::{
        Label,
        map::{
            CONSTANTS_OF_A_KIND, CONSTANTS_OFFSET, FRAME_TAG_OFFSET, NOISE_OFFSET, SCRATCH_OFFSET,
        },
        tape::Start,
    },
    isa::{Csr, Extension, File, Inst, Interrupt, Mode, Op, Reg, status},
    program::layout,
};

/// The kinds of operand in a hart's table of constants, in their order there.
#[derive(Clone, Copy)]
pub enum Constant {
    Integer,
    Single,
    Double,
}

impl Draft<'_> {
    pub(super) fn set_up(&mut self) {
        for &frame in &self.b.map.frames {
            let tag = self.b.dice.bits();
            self.b.preset(frame + FRAME_TAG_OFFSET, &tag.to_le_bytes());
        }
        self.each_hart(|g| {
            g.preset_data();
            g.preset_test_pages();
        });
        self.each_hart(|g| {
            g.piece(Label::Setup, Self::set_up_hart);
        });
    }

    fn set_up_hart(&mut self) {
        self.define_registers();
        if self.b.profile.has_traps() {
            self.define_csrs();
        }
        if self.b.profile.isa.has(Extension::F) {
            self.b.define_registers(File::Float, |b| {
                let value = b.dice.pick(&[values::single, values::double]);
                value(&mut b.dice)
            });
        }
        self.seed_skew();
        if let Some(start) = self.b.start_of_cut() {
            self.restore(&start);
        }
    }

    /// Brings the selected hart to the state in which the first code that is left of it began.
    fn restore(&mut self, start: &Start) {
        for segment in &start.memory {
            self.b.preset(segment.address, &segment.bytes);
        }
        for &(csr, value) in &start.csrs {
            let write = Inst::csr(Op::Csrrw, Reg::ZERO, csr, self.b.roles.link);
            if self.b.csr(csr) != value && !self.b.avoids(write, None) {
                self.write_legal(csr, value);
            }
        }
        if self.b.pages.is_some() {
            self.b.emit(Inst::new(Op::SfenceVma));
        }
        if start.mode != Mode::Machine {
            self.enter_mode(start.mode);
        }
    }

    /// The offset of a random constant from the data register.
    pub(super) fn constant(&mut self, kind: Constant) -> i32 {
        let index =
            kind as u64 * CONSTANTS_OF_A_KIND + self.b.dice.multiple_below(1, CONSTANTS_OF_A_KIND);
        (CONSTANTS_OFFSET + 8 * index) as i32
    }

    fn preset_data(&mut self) {
        let (hart, b) = (self.b.hart_id(), &mut self.b);
        let own = b.map.own[hart].start;
        for address in b
            .map
            .private(hart)
            .chain(b.map.guarded_part(hart))
            .step_by(8)
        {
            let value = values::integer(&mut b.dice);
            b.preset(address, &value.to_le_bytes());
        }
        let kinds = [values::integer, values::single, values::double];
        for index in 0..3 * CONSTANTS_OF_A_KIND {
            let value = kinds[(index / CONSTANTS_OF_A_KIND) as usize](&mut b.dice);
            b.preset(own + CONSTANTS_OFFSET + 8 * index, &value.to_le_bytes());
        }
        for offset in [NOISE_OFFSET, SCRATCH_OFFSET] {
            let value = b.dice.bits();
            b.preset(own + offset as u64, &value.to_le_bytes());
        }
    }

    fn define_registers(&mut self) {
        let (roles, hart) = (self.b.roles, self.b.hart_id());
        self.b.load_address(roles.data, self.b.map.own[hart].start);
        self.b.load_address(roles.log, self.b.map.logs[hart].start);
        self.b.load_immediate(roles.resume, 0);
        self.b.emit(Inst::i(
            self.b.xlen.load(),
            roles.signature,
            roles.data,
            SCRATCH_OFFSET,
        ));
        self.b
            .define_registers(File::Int, |b| values::integer(&mut b.dice));
    }

    /// Reset defines few CSRs, so every one that is read later is written here.
    fn define_csrs(&mut self) {
        self.b.update_csr(Op::Csrrw, Csr::MIE, 0);
        self.set_vector(Mode::Machine);
        self.write_legal(Csr::MSTATUS, status::FS | status::SUM);
        let zeroed = [
            Csr::MIP,
            Csr::MSCRATCH,
            Csr::MEPC,
            Csr::MCAUSE,
            Csr::MTVAL,
            Csr::MCOUNTINHIBIT,
            Csr::SSCRATCH,
            Csr::SEPC,
            Csr::SCAUSE,
            Csr::STVAL,
            Csr::SATP,
            Csr::FCSR,
        ];
        for csr in zeroed {
            self.write_legal(csr, 0);
        }
        for csr in [Csr::MEDELEG, Csr::MIDELEG, Csr::MCOUNTEREN, Csr::SCOUNTEREN] {
            let value = self.b.dice.bits() & super::csr::free_bits(csr);
            self.write_legal(csr, value);
        }
        self.define_pmp();
        if self.b.profile.has_mode(Mode::Supervisor) {
            self.set_vector(Mode::Supervisor);
        }
        if self.b.profile.choices.timer {
            control::stop_timer(&mut self.b);
        }
        self.b
            .update_csr(Op::Csrrs, Csr::MIE, Interrupt::MachineSoftware.bit());
    }

    /// Writes the legal value nearest to `value`, if the core has the CSR.
    pub(super) fn write_legal(&mut self, csr: Csr, value: u64) {
        if self.b.iss().has_csr(csr) {
            self.b
                .update_csr(Op::Csrrw, csr, self.b.iss().legal_write(csr, value));
        }
    }

    /// Mixes the run's timing seed into the state of the hart's skew generator.
    fn seed_skew(&mut self) {
        let b = &mut self.b;
        let (state, link, data) = (b.roles.firmware[0], b.roles.link, b.roles.data);
        b.load_address(link, b.map.base + layout::TIMING_SEED_OFFSET);
        b.emit_waiting(Inst::i(Op::Lw, link, link, 0));
        b.emit_waiting(Inst::i(b.xlen.load(), state, data, NOISE_OFFSET));
        b.emit_waiting(Inst::r(Op::Xor, state, state, link));
        b.emit_waiting(Inst::i(Op::Ori, state, state, 1));
        b.emit_waiting(Inst::s(b.xlen.store(), data, state, NOISE_OFFSET));
    }

    pub(super) fn wind_down(&mut self) {
        if !self.b.takes_part(self.b.hart_id()) {
            return;
        }
        self.b.scaffold(|b| {
            if b.profile.has_traps() {
                b.climb_to_machine_mode();
                b.update_csr(Op::Csrrc, Csr::MSTATUS, status::MIE);
            }
            b.check_signature();
        });
    }
}
