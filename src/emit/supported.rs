//! What programs for one core may use, worked out once from its profile.

use super::ram_map::{RamMap, RamTooSmall};
use crate::{
    isa::{Cause, Class, Compressed, Csr, Extension, Inst, Interrupt, Op, Reg, status},
    iss::Hart,
    profile::{AvoidPattern, Circumstances, Feature, Profile},
};

/// The largest cache block that programs zero or invalidate. Private areas are multiples of it.
pub const MAX_BLOCK_BYTES: u64 = 128;

/// The CSRs that a snapshot of a hart's state holds, if the core has them.
const SNAPSHOT_CSRS: [Csr; 17] = [
    Csr::MSTATUS,
    Csr::MIE,
    Csr::MIP,
    Csr::MTVEC,
    Csr::MSCRATCH,
    Csr::MEPC,
    Csr::MCAUSE,
    Csr::MTVAL,
    Csr::MEDELEG,
    Csr::MIDELEG,
    Csr::STVEC,
    Csr::SSCRATCH,
    Csr::SEPC,
    Csr::SCAUSE,
    Csr::STVAL,
    Csr::SATP,
    Csr::FCSR,
];

/// The instructions, CSRs and RAM that programs for one core may use. The lists leave out
/// instructions whose feature has a weight of zero.
#[derive(Clone)]
pub struct Supported {
    pub profile: Profile,
    /// Where programs keep their code and data in RAM.
    pub map: RamMap,
    /// The alignment of instructions in bytes: 2 with the C extension, and else 4.
    pub instruction_alignment: u64,
    /// The integer instructions that compute a result, with `lui` and `auipc` but without M.
    pub alu: Vec<Op>,
    /// The multiplications and divisions.
    pub mul_div: Vec<Op>,
    /// The floating-point instructions, other than loads and stores.
    pub float: Vec<Op>,
    /// The plain loads, both integer and floating-point.
    pub loads: Vec<Op>,
    /// The plain stores, both integer and floating-point.
    pub stores: Vec<Op>,
    /// The loads of Zalasr, which `loads` leaves out.
    pub acquires: Vec<Op>,
    /// The stores of Zalasr, which `stores` leaves out.
    pub releases: Vec<Op>,
    /// The AMOs, other than `amocas`.
    pub amos: Vec<Op>,
    /// The `amocas` instructions.
    pub compare_swaps: Vec<Op>,
    /// The `cbo` and prefetch instructions.
    pub block_operations: Vec<Op>,
    /// Each LR with the SC of the same width.
    pub lr_sc_pairs: Vec<(Op, Op)>,
    /// The compressed forms that the core has.
    pub compressed: Vec<Compressed>,
    /// The CSRs that the core has and the ISS models.
    pub csrs: Vec<Csr>,
    /// The CSRs in which random code may change some bits: see [`scratch_bits`].
    pub writable_csrs: Vec<Csr>,
    /// The CSRs that a snapshot of a hart holds.
    pub snapshot_csrs: Vec<Csr>,
    /// The CSRs that an erratum forbids reading, even in a trap handler.
    unreadable_csrs: Vec<Csr>,
    /// The instructions and CSRs that the profile's errata describe.
    errata: Vec<AvoidPattern>,
}

impl Supported {
    pub fn new(profile: &Profile) -> Result<Self, RamTooSmall> {
        let (isa, hart) = (profile.isa, Hart::new(profile, 0));
        let allowed =
            |op: Op| isa.supports(op) && feature_of(op).is_none_or(|f| profile.weight(f) > 0.0);
        let ops_in = |classes: &[Class]| -> Vec<Op> {
            let ops = isa.ops().filter(|&op| allowed(op));
            ops.filter(|op| classes.contains(&op.class())).collect()
        };
        let is_unreadable =
            |csr| profile.firmware_avoids(Inst::csr(Op::Csrrs, Reg::RA, csr, Reg::ZERO));
        let accesses = |class, has_offset: bool| -> Vec<Op> {
            let ops = ops_in(&[class]).into_iter();
            ops.filter(|op| op.has_offset() == has_offset).collect()
        };
        let errata = profile.errata.iter();
        Ok(Self {
            profile: profile.clone(),
            map: RamMap::new(profile)?,
            instruction_alignment: if isa.has(Extension::C) { 2 } else { 4 },
            alu: ops_in(&[Class::Alu, Class::Upper]),
            mul_div: ops_in(&[Class::MulDiv]),
            float: ops_in(&[Class::Float]),
            loads: accesses(Class::Load, true),
            stores: accesses(Class::Store, true),
            acquires: accesses(Class::Load, false),
            releases: accesses(Class::Store, false),
            compare_swaps: ops_in(&[Class::Cas]),
            block_operations: (ops_in(&[Class::Block, Class::Prefetch]).into_iter())
                .filter(|&op| {
                    profile.cache_block_bytes() <= MAX_BLOCK_BYTES
                        || !matches!(op, Op::CboZero | Op::CboInval)
                })
                .collect(),
            amos: ops_in(&[Class::Amo]),
            lr_sc_pairs: std::iter::zip(ops_in(&[Class::Lr]), ops_in(&[Class::Sc])).collect(),
            compressed: Compressed::of(isa)
                .filter(|form| allowed(form.op()))
                .collect(),
            csrs: hart.csrs(),
            writable_csrs: hart
                .csrs()
                .into_iter()
                .filter(|&csr| scratch_bits(csr) != 0)
                .collect(),
            snapshot_csrs: SNAPSHOT_CSRS
                .into_iter()
                .filter(|&csr| hart.has_csr(csr) && !is_unreadable(csr))
                .collect(),
            unreadable_csrs: (hart.csrs().into_iter())
                .filter(|&csr| is_unreadable(csr))
                .collect(),
            errata: errata
                .filter_map(|erratum| erratum.pattern().ok()?)
                .collect(),
        })
    }

    /// Whether an erratum may apply to `inst` when it retires, in any mode and at any address.
    /// `Emitter::avoids` knows the hart's state, and so rules out less.
    pub fn avoids(&self, inst: Inst) -> bool {
        self.exclusions()
            .any(|pattern| pattern.rules_out(inst, Circumstances::default()))
    }

    /// The errata that keep instructions out of programs.
    pub(super) fn exclusions(&self) -> impl Iterator<Item = &AvoidPattern> {
        self.errata
            .iter()
            .filter(|pattern| pattern.excludes_instructions())
    }

    /// The CSRs that, by an erratum, are wrong once `inst` has retired or trapped.
    pub(super) fn corrupted_csrs(
        &self,
        inst: Inst,
        raised: Option<Cause>,
    ) -> impl Iterator<Item = Csr> {
        let errata = self.errata.iter();
        let how = Circumstances {
            raises: raised,
            ..Circumstances::default()
        };
        errata.filter_map(move |pattern| pattern.spoils.filter(|_| pattern.matches(inst, how)))
    }

    /// The bits of a CSR that, by an erratum, always read wrong.
    pub fn wrong_csr_bits(&self, csr: Csr) -> u64 {
        if self.unreadable_csrs.contains(&csr) {
            return u64::MAX;
        }
        let errata = self.errata.iter();
        errata.fold(0, |bits, pattern| bits | pattern.wrong_bits(csr))
    }
}

/// The feature whose weight can switch an instruction off.
fn feature_of(op: Op) -> Option<Feature> {
    match op.class() {
        Class::MulDiv => Some(Feature::MulDiv),
        Class::Amo | Class::Cas => Some(Feature::Amos),
        Class::Block | Class::Prefetch => Some(Feature::CacheBlocks),
        Class::Lr | Class::Sc => Some(Feature::LrSc),
        _ => matches!(op.extension(), Extension::F | Extension::D).then_some(Feature::Float),
    }
}

/// The bits of a CSR that random code may change. The other bits must keep their values, because
/// the program relies on them.
pub fn scratch_bits(csr: Csr) -> u64 {
    use status::{MIE, MPIE, MPP, MXR, SIE, SPIE, SPP, TSR, TVM, TW};
    // External interrupts stay disabled, because the ISS cannot predict when one is pending.
    let external = Interrupt::MachineExternal.bit() | Interrupt::SupervisorExternal.bit();
    match csr {
        Csr::MSTATUS | Csr::SSTATUS => SIE | MIE | SPIE | MPIE | SPP | MPP | MXR | TVM | TW | TSR,
        Csr::MIE | Csr::SIE => !external,
        // An `ecall` from S-mode is never delegated, since it is the way back to M-mode.
        Csr::MEDELEG => !Cause::SupervisorEcall.bit(),
        // A trap vector may switch between direct and vectored, but keeps its base.
        Csr::MTVEC | Csr::STVEC => 1,
        Csr::FFLAGS
        | Csr::FRM
        | Csr::FCSR
        | Csr::MIDELEG
        | Csr::MCOUNTEREN
        | Csr::SCOUNTEREN
        | Csr::STIMECMP
        | Csr::STIMECMPH
        | Csr::MSCRATCH
        | Csr::SSCRATCH
        | Csr::MEPC
        | Csr::SEPC
        | Csr::MCAUSE
        | Csr::SCAUSE
        | Csr::MTVAL
        | Csr::STVAL => u64::MAX,
        _ => 0,
    }
}
