//! What there is to draw from on a core.

use super::csr::free_bits;
use crate::{
    isa::{Class, Compressed, Csr, Extension, Op},
    iss::Hart,
    profile::{Feature, Pattern, Profile},
};

#[derive(Clone)]
pub struct Menu {
    pub alu: Vec<Op>,
    pub mul_div: Vec<Op>,
    pub float: Vec<Op>,
    pub loads: Vec<Op>,
    pub stores: Vec<Op>,
    pub amos: Vec<Op>,
    /// Each LR with its SC.
    pub reservations: Vec<(Op, Op)>,
    pub compressed: Vec<Compressed>,
    /// Those that exist.
    pub csrs: Vec<Csr>,
    /// Those of which random code may change some bits.
    pub writable_csrs: Vec<Csr>,
    pub snapshot_csrs: Vec<Csr>,
    pub errata: Vec<Pattern>,
}

impl Menu {
    pub fn new(profile: &Profile) -> Self {
        let isa = profile.isa;
        let allowed =
            |op: Op| isa.supports(op) && feature_of(op).is_none_or(|f| profile.weight(f) > 0.0);
        let of = |classes: &[Class]| -> Vec<Op> {
            isa.ops()
                .filter(|&op| allowed(op) && classes.contains(&op.class()))
                .collect()
        };
        let hart = Hart::new(profile, 0);
        let snapshot_csrs = [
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
        Self {
            alu: of(&[Class::Alu, Class::Upper]),
            mul_div: of(&[Class::MulDiv]),
            float: of(&[Class::Float]),
            loads: of(&[Class::Load]),
            stores: of(&[Class::Store]),
            amos: of(&[Class::Amo]),
            reservations: of(&[Class::Lr]).into_iter().zip(of(&[Class::Sc])).collect(),
            compressed: Compressed::all(isa.xlen)
                .filter(|form| isa.has(Extension::C) && allowed(form.op()))
                .collect(),
            csrs: hart.csrs(),
            writable_csrs: hart
                .csrs()
                .into_iter()
                .filter(|&csr| free_bits(csr) != 0)
                .collect(),
            snapshot_csrs: snapshot_csrs
                .into_iter()
                .filter(|&csr| hart.has_csr(csr))
                .collect(),
            errata: profile
                .errata
                .iter()
                .filter_map(|erratum| erratum.pattern().ok()?)
                .collect(),
        }
    }
}

/// The feature that switches an instruction off.
fn feature_of(op: Op) -> Option<Feature> {
    match op.class() {
        Class::MulDiv => Some(Feature::MulDiv),
        Class::Amo => Some(Feature::Amos),
        Class::Lr | Class::Sc => Some(Feature::LrSc),
        _ => matches!(op.extension(), Extension::F | Extension::D).then_some(Feature::Float),
    }
}
