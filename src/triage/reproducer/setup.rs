//! Writes a reproducer's short set-up code, which initialises only the registers and CSRs that a
//! hart's remaining test code depends on.

use std::collections::BTreeSet;

use super::{
    slice::{ReducedProgram, Slice, register_bit},
    trace::Start,
};
use crate::{
    finding::Criterion,
    isa::{Class, Csr, Extension, Inst, Interrupt, Op, Reg, RegFile, Xlen, pmp, status},
    program::Register,
};

/// The bits of `mip` that software writes.
const SOFTWARE_PENDING: u64 = 0x222;

/// The features of the core that a hart's kept code uses, and that its set-up must prepare.
#[derive(Default)]
pub struct SetupNeeds {
    /// Whether the code accesses a CSR, takes a trap, or waits for one.
    pub privileged: bool,
    /// Whether the code runs, or accesses memory, in S-mode or U-mode.
    lower_modes: bool,
    /// Whether the code uses floating-point registers.
    float: bool,
    /// Whether the code has an `mret` or `sret`.
    returns: bool,
    /// The CSRs that the code accesses, or that are checked at its end.
    named: BTreeSet<Csr>,
}

impl SetupNeeds {
    /// Finds what the kept code of `hart` needs from its set-up.
    pub fn of(subject: &ReducedProgram, slice: &Slice, hart: usize) -> Self {
        let trace = &subject.traces[&hart];
        let mut needs = Self {
            lower_modes: trace.uses_lower_modes,
            ..Self::default()
        };
        for address in &slice.harts[&hart].kept {
            let visit = trace.visits.get(address).filter(|visit| !visit.is_setup);
            needs.privileged |= visit.is_some_and(|visit| !visit.traps.is_empty());
            let written = slice
                .instructions
                .get(address)
                .filter(|i| i.owner.is_some())
                .and_then(|i| i.inst);
            for inst in visit
                .iter()
                .flat_map(|visit| &visit.instructions)
                .chain(&written)
            {
                let op = inst.op;
                // Every hart ends by clearing mstatus.MIE, so that does not count as privileged
                // code.
                if *inst == Inst::csr(Op::Csrrci, Reg::ZERO, Csr::MSTATUS, Reg(status::MIE as u8)) {
                    continue;
                }
                needs.privileged |= matches!(op.class(), Class::Csr | Class::System);
                needs.float |= [op.rd(), op.rs1(), op.rs2()].contains(&Some(RegFile::Float));
                needs.returns |= matches!(op, Op::Mret | Op::Sret);
                needs.named.extend(inst.accessed_csr());
            }
        }
        if let Criterion::Registers { values, .. } = subject.criterion {
            for value in values {
                match value.register {
                    Register::Csr(csr) => drop(needs.named.insert(csr)),
                    register => needs.float |= matches!(register, Register::F(_)),
                }
            }
        }
        needs.float |= needs.named.iter().any(|csr| csr.0 <= Csr::FCSR.0)
            && subject.profile.isa.has(Extension::F);
        needs
    }

    /// Whether the set-up must write `csr`, to bring the hart to the state `start`.
    fn includes(&self, csr: Csr, start: &Start) -> bool {
        let names_pmp = self
            .named
            .iter()
            .any(|csr| csr.pmpcfg_number().or(csr.pmpaddr_number()).is_some());
        let matching = |index: usize| {
            let per_csr = start.hart.xlen().bytes();
            let csr = Csr::pmpcfg(index / per_csr * (per_csr / 4));
            let configs = if start.hart.has_csr(csr) {
                start.hart.csr(csr)
            } else {
                0
            };
            (configs >> (index % per_csr * 8)) as u8 & pmp::MATCHING
        };
        self.named.contains(&csr)
            || match csr {
                Csr::MTVEC => true,
                Csr::FCSR => self.float,
                Csr::MSTATUS => self.privileged || self.float,
                Csr::MIE | Csr::MIP | Csr::MIDELEG => self.privileged,
                Csr::MEPC | Csr::SEPC => self.returns,
                Csr::MCOUNTINHIBIT => self.named.iter().any(|csr| csr.is_counter()),
                Csr::MCOUNTEREN | Csr::SCOUNTEREN => self
                    .named
                    .iter()
                    .any(|csr| csr.is_counter() || csr.level() == 1),
                Csr::MSCRATCH
                | Csr::MCAUSE
                | Csr::MTVAL
                | Csr::SSCRATCH
                | Csr::SCAUSE
                | Csr::STVAL => false,
                Csr::MENVCFG | Csr::MENVCFGH | Csr::STIMECMP | Csr::STIMECMPH => self.privileged,
                _ => match csr.pmpaddr_number() {
                    Some(index) => {
                        names_pmp
                            || self.lower_modes
                                && (matching(index) != 0 || matching(index + 1) == pmp::TOR)
                    }
                    None => self.lower_modes || names_pmp && csr.pmpcfg_number().is_some(),
                },
            }
    }
}

/// The statements that bring a hart to `start`. They may use a doubleword at the label `scratch`.
pub fn statements(
    subject: &ReducedProgram,
    slice: &Slice,
    hart: usize,
    start: &Start,
) -> Vec<String> {
    let (profile, needs) = (subject.profile, SetupNeeds::of(subject, slice, hart));
    let (state, inputs, mut code) = (&start.hart, slice.harts[&hart].inputs, Vec::new());
    if needs.privileged && profile.choices.timer {
        let (mtimecmp, pending) = (profile.memory.mtimecmp(hart), Interrupt::MachineTimer.bit());
        code.push(format!(
            "li t0, {mtimecmp:#x}; li t1, -1; sw t1, 4(t0); sw t1, 0(t0); fence"
        ));
        code.push(format!(
            "1: csrr t0, mip; andi t0, t0, {pending:#x}; bnez t0, 1b"
        ));
    }
    if needs.float {
        code.push(format!("li t0, {:#x}; csrs mstatus, t0", status::FS));
    }
    let read = |file| {
        (0..32)
            .map(Reg)
            .filter(move |&reg| inputs & register_bit(file, reg) != 0)
    };
    for reg in read(RegFile::Float).filter(|_| needs.float) {
        let (name, value) = (reg.name(RegFile::Float), state.f[reg.index()]);
        code.push(match (profile.isa.has(Extension::D), profile.xlen()) {
            (true, Xlen::Rv64) => format!("li t0, {value:#x}; fmv.d.x {name}, t0"),
            (true, Xlen::Rv32) => {
                format!("la t0, 1f; fld {name}, 0(t0); j 2f; .balign 8; 1: .dword {value:#x}; 2:")
            }
            (false, _) => format!("li t0, {value:#x}; fmv.w.x {name}, t0"),
        });
    }

    // PMP addresses come before their configuration, and mstatus last, since it may let interrupts
    // in.
    let mut csrs = Vec::from_iter(
        start
            .csrs
            .iter()
            .copied()
            .filter(|&csr| state.has_csr(csr) && needs.includes(csr, start)),
    );
    csrs.sort_by_key(|&csr| (csr == Csr::MSTATUS, csr.pmpcfg_number().is_some()));
    let value = |csr| {
        state.csr(csr)
            & if csr == Csr::MIP {
                SOFTWARE_PENDING
            } else {
                u64::MAX
            }
    };
    let is_early_zero = |&csr: &Csr| value(csr) == 0 && csr != Csr::MSTATUS;
    let (zeros, others): (Vec<_>, Vec<_>) = csrs.iter().copied().partition(is_early_zero);
    match &Vec::from_iter(zeros.iter().map(Csr::to_string))[..] {
        names @ [_, _, _, ..] => code.push(format!(
            ".irp csr, {}; csrw \\csr, zero; .endr",
            names.join(", ")
        )),
        names => code.extend(names.iter().map(|name| format!("csrw {name}, zero"))),
    }
    code.extend(
        others
            .iter()
            .map(|&csr| format!("li t0, {:#x}; csrw {csr}, t0", value(csr))),
    );
    if needs.lower_modes && profile.paging.levels() > 0 {
        code.push("sfence.vma".to_owned());
    }
    code.extend(read(RegFile::Int).map(|reg| format!("li {reg}, {:#x}", state.x[reg.index()])));
    code
}
