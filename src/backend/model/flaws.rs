//! Bugs that can be planted in the model, to show that programs reach them.
//!
//! Five are modelled on those that HartBreaker found in real cores. The others each break one rule of
//! preserved program order, on memory that harts share.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    B1,
    N1,
    N2,
    T1,
    X1,
    Rule(u8),
}

/// Each with its name and what it does.
#[rustfmt::skip]
pub const FLAWS: [(Flaw, &str, &str); 18] = [
    (Flaw::B1, "b1", "Of three loads of one address, the youngest is not replayed when the middle one's address waited on a division"),
    (Flaw::N1, "n1", "A load that met its hart's waiting doubleword store with a smaller size replays no younger load"),
    (Flaw::N2, "n2", "A byte or halfword store to msip raises an access fault"),
    (Flaw::T1, "t1", "When mret enables a pending interrupt and the next fetch faults, the fault is taken first"),
    (Flaw::X1, "x1", "A read of mip soon after another may run ahead of it, and miss an interrupt that is pending"),
    (Flaw::Rule(1), "rule1", "A store passes an earlier load or store of the same bytes"),
    (Flaw::Rule(2), "rule2", "A load that ran ahead of another of the same bytes is never replayed"),
    (Flaw::Rule(3), "rule3", "An amoswap forwards its value before it is performed"),
    (Flaw::Rule(4), "rule4", "`fence r,r` and `fence w,w` order nothing"),
    (Flaw::Rule(5), "rule5", "Accesses pass an earlier acquire"),
    (Flaw::Rule(6), "rule6", "A release passes earlier accesses"),
    (Flaw::Rule(7), "rule7", "An acquire passes an earlier release"),
    (Flaw::Rule(8), "rule8", "An SC passes its own LR"),
    (Flaw::Rule(9), "rule9", "An address that a zero idiom ties to a load does not wait for it"),
    (Flaw::Rule(10), "rule10", "A store whose data a zero idiom ties to a load does not wait for it"),
    (Flaw::Rule(11), "rule11", "A store passes a branch whose two ways are the same"),
    (Flaw::Rule(12), "rule12", "A store whose data a zero idiom ties to a load forwards it early"),
    (Flaw::Rule(13), "rule13", "A store passes a load whose address a zero idiom ties to an earlier one"),
];

impl Flaw {
    pub fn is_of_a_rule(self) -> bool {
        matches!(self, Self::Rule(_))
    }

    fn bit(self) -> u32 {
        1 << match self {
            Self::Rule(number) => number,
            Self::B1 => 16,
            Self::N1 => 17,
            Self::N2 => 18,
            Self::T1 => 19,
            Self::X1 => 20,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flaws(u32);

impl Flaws {
    /// Names that are not in [`FLAWS`] are ignored.
    pub fn named(names: &[String]) -> Self {
        let chosen = FLAWS
            .iter()
            .filter(|(_, name, _)| names.iter().any(|n| n == name));
        Self(chosen.map(|(flaw, ..)| flaw.bit()).sum())
    }

    #[inline]
    pub fn has(self, flaw: Flaw) -> bool {
        self.0 & flaw.bit() != 0
    }

    #[inline]
    pub fn any(self) -> bool {
        self.0 != 0
    }
}
