//! Bugs that can be planted in the model, to show that programs reach them.
//!
//! Five are modelled on bugs that the HartBreaker fuzzer found in real cores. Thirteen each break
//! one rule of preserved program order, on memory that harts share. Three concern the device and
//! the DMA master. The rest are in features that Rocket lacks.

use crate::isa::Extension;
use crate::profile::{AccessedDirty, Misaligned, Profile};

/// One planted fault. [`FAULTS`] describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// HartBreaker's bug B1: a load that ran ahead of another of the same address is not replayed.
    B1,
    /// HartBreaker's bug N1: a load that overlaps a wider pending store replays no younger load.
    N1,
    /// HartBreaker's bug N2: a byte or halfword store to `msip` raises an access fault.
    N2,
    /// HartBreaker's bug T1: after `mret`, a fetch fault is taken before a pending interrupt.
    T1,
    /// HartBreaker's bug X1: two reads of `mip` are reordered.
    X1,
    /// A misaligned store writes stale values to the rest of its second doubleword.
    MisalignedMerge,
    /// Setting a page's A or D bit writes the TLB's stale copy of the page-table entry back to
    /// memory.
    StaleEntryWritten,
    /// Breaks the rule of preserved program order with this number.
    Rule(u8),
    /// An `amocas` compares with the value that memory held when it began to wait.
    CasNotAtomic,
    /// An `amocas` on a register pair compares only the low half.
    CasLowHalf,
    /// An `amocas` on a register pair writes its two halves at different times.
    CasTorn,
    /// A load-acquire passes an earlier store-release, as RCpc allows and Zalasr does not.
    ZalasrRcpc,
    /// `cbo.flush` discards the stores to its block that are still in the store buffer.
    FlushDropsStore,
    /// A load misses its own hart's `cbo.zero` while that is in the store buffer.
    ZeroNotForwarded,
    /// Another hart's store does not end a `wrs.nto`.
    WrsMissesStore,
    /// A load from the device does not wait for an earlier branch.
    DeviceSpeculated,
    /// A store to the device passes earlier stores to RAM despite `fence w,o`.
    DoorbellEarly,
    /// A write by the DMA master does not end an LR's reservation.
    DmaKeepsReservation,
}

/// Every fault, with its name for `--fault` and its description.
#[rustfmt::skip]
pub const FAULTS: [(Fault, &str, &str); 30] = [
    (Fault::B1, "b1", "Of three loads of one address, the youngest is not replayed when the middle one's address waited on a division"),
    (Fault::N1, "n1", "A load that met its hart's waiting doubleword store with a smaller size replays no younger load"),
    (Fault::N2, "n2", "A byte or halfword store to msip raises an access fault"),
    (Fault::T1, "t1", "When mret enables a pending interrupt and the next fetch faults, the fault is taken first"),
    (Fault::X1, "x1", "A read of mip soon after another may run ahead of it, and miss an interrupt that is pending"),
    (Fault::MisalignedMerge, "misaligned-merge", "A store across two doublewords writes the rest of the second back as it was when the store began"),
    (Fault::StaleEntryWritten, "stale-pte-written", "Setting A or D writes back the whole page-table entry as the TLB holds it"),
    (Fault::Rule(1), "rule1", "A store passes an earlier load or store of the same bytes"),
    (Fault::Rule(2), "rule2", "A load that ran ahead of another of the same bytes is never replayed"),
    (Fault::Rule(3), "rule3", "An amoswap forwards its value before it is performed"),
    (Fault::Rule(4), "rule4", "`fence r,r` and `fence w,w` order nothing"),
    (Fault::Rule(5), "rule5", "Accesses pass an earlier acquire"),
    (Fault::Rule(6), "rule6", "A release passes earlier accesses"),
    (Fault::Rule(7), "rule7", "An acquire passes an earlier release"),
    (Fault::Rule(8), "rule8", "An SC passes its own LR"),
    (Fault::Rule(9), "rule9", "An address that a zero idiom ties to a load does not wait for it"),
    (Fault::Rule(10), "rule10", "A store whose data a zero idiom ties to a load does not wait for it"),
    (Fault::Rule(11), "rule11", "A store passes a branch whose two ways are the same"),
    (Fault::Rule(12), "rule12", "A store whose data a zero idiom ties to a load forwards it early"),
    (Fault::Rule(13), "rule13", "A store passes a load whose address a zero idiom ties to an earlier one"),
    (Fault::CasNotAtomic, "amocas-not-atomic", "An amocas compares with what memory held when it began to wait for its line"),
    (Fault::CasLowHalf, "amocas-low-half", "An amocas on a pair of registers compares only the low half"),
    (Fault::CasTorn, "amocas-torn", "An amocas on a pair of registers leaves its high half to the store buffer"),
    (Fault::ZalasrRcpc, "zalasr-rcpc", "A load-acquire passes an earlier store-release"),
    (Fault::FlushDropsStore, "flush-drops-store", "cbo.flush discards the stores to its block that are still in the store buffer"),
    (Fault::ZeroNotForwarded, "zero-not-forwarded", "A load of shared memory misses its hart's cbo.zero while that is in the store buffer"),
    (Fault::WrsMissesStore, "wrs-misses-store", "Another hart's store does not end a wrs.nto"),
    (Fault::DeviceSpeculated, "device-speculated", "A load from the device does not wait for an earlier branch"),
    (Fault::DoorbellEarly, "doorbell-early", "A store to the device passes earlier stores to RAM despite `fence w,o`"),
    (Fault::DmaKeepsReservation, "dma-keeps-reservation", "A write of the DMA master does not end a reservation"),
];

impl Fault {
    /// Whether the fault breaks one of the numbered rules of preserved program order.
    pub fn breaks_ppo_rule(self) -> bool {
        matches!(self, Self::Rule(_))
    }

    /// The ISA extension whose instructions have the fault. `None` if it needs no particular one.
    pub fn extension(self) -> Option<Extension> {
        match self {
            Self::CasNotAtomic | Self::CasLowHalf | Self::CasTorn => Some(Extension::Zacas),
            Self::ZalasrRcpc => Some(Extension::Zalasr),
            Self::FlushDropsStore => Some(Extension::Zicbom),
            Self::ZeroNotForwarded => Some(Extension::Zicboz),
            Self::WrsMissesStore => Some(Extension::Zawrs),
            _ => None,
        }
    }

    /// The part of the core that has the fault, as `hartfuzz soc faults` lists it.
    pub fn area(self) -> &'static str {
        match self {
            Self::Rule(_) => "ordering",
            Self::MisalignedMerge => "misaligned accesses",
            Self::StaleEntryWritten => "TLB",
            Self::DeviceSpeculated | Self::DoorbellEarly => "device accesses",
            Self::DmaKeepsReservation => "reservations",
            _ if self.extension().is_some() => "extensions",
            _ => "HartBreaker",
        }
    }

    /// Whether the profile's core has the feature that this fault breaks.
    pub fn fits(self, profile: &Profile) -> bool {
        match self {
            Self::MisalignedMerge => profile.choices.misaligned == Misaligned::Work,
            Self::StaleEntryWritten => profile.choices.accessed_dirty == AccessedDirty::Update,
            Self::DeviceSpeculated => profile.memory.boot_is_io,
            Self::DoorbellEarly => profile.memory.has_dma(),
            Self::DmaKeepsReservation => {
                profile.memory.has_dma() && profile.isa.has(Extension::Zalrsc)
            }
            _ => self
                .extension()
                .is_none_or(|needed| profile.isa.has(needed)),
        }
    }

    /// The fault's bit in a [`FaultSet`].
    fn bit(self) -> u32 {
        1 << match self {
            Self::Rule(number) => number,
            Self::DeviceSpeculated => 14,
            Self::DoorbellEarly => 15,
            Self::B1 => 16,
            Self::N1 => 17,
            Self::N2 => 18,
            Self::T1 => 19,
            Self::X1 => 20,
            Self::CasNotAtomic => 21,
            Self::CasLowHalf => 22,
            Self::CasTorn => 23,
            Self::ZalasrRcpc => 24,
            Self::FlushDropsStore => 25,
            Self::ZeroNotForwarded => 26,
            Self::WrsMissesStore => 27,
            Self::DmaKeepsReservation => 28,
            Self::MisalignedMerge => 30,
            Self::StaleEntryWritten => 31,
        }
    }
}

/// The faults that are planted in one model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FaultSet(u32);

impl FaultSet {
    /// The faults with these names. Names that are not in [`FAULTS`] are ignored.
    pub fn named(names: &[String]) -> Self {
        let chosen = FAULTS
            .iter()
            .filter(|(_, name, _)| names.iter().any(|n| n == name));
        Self(chosen.map(|(fault, ..)| fault.bit()).sum())
    }

    #[inline]
    pub fn has(self, fault: Fault) -> bool {
        self.0 & fault.bit() != 0
    }

    /// Whether any fault is planted.
    #[inline]
    pub fn any(self) -> bool {
        self.0 != 0
    }
}
