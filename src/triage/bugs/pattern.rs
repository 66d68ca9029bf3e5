//! Bug patterns: the conditions under which a failure occurs. Findings with the same pattern are
//! treated as one bug.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

use crate::{
    finding::Cause,
    isa::{Csr, status},
    profile::Feature,
    rvwmo::Rule,
};

/// The ordering rules, sorted by how likely each is to be the broken one in a forbidden cycle, the
/// likeliest first. A test of an early rule uses later rules to close its cycle, so the later rules
/// often appear in a cycle without being broken.
pub(super) const RULES_BY_SUSPICION: [Rule; 15] = [
    Rule::ReadsAtomic,
    Rule::ReadsDependentStore,
    Rule::Rcsc,
    Rule::Acquire,
    Rule::Release,
    Rule::StoreAfterAddress,
    Rule::Control,
    Rule::Data,
    Rule::Address,
    Rule::ReadRead,
    Rule::Fence,
    Rule::OverlappingStore,
    Rule::Paired,
    Rule::Tso,
    Rule::Sc,
];

/// What a failure needs in order to occur. It names the bug, and findings are grouped by it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BugPattern {
    /// A CSR holds a wrong value. An S-mode CSR is recorded as its M-mode counterpart. `field` is
    /// the mask of the wrong field of `mstatus`, 1 for bit 0 of `mepc`, and otherwise 0.
    Csr { csr: Csr, field: u64 },
    /// `minstret` miscounts.
    Counter,
    /// An instruction of the named family, such as "a load", raises no exception or a wrong one.
    Exception(String),
    /// An instruction of the named family traps when it must not.
    UnplannedTrap(String),
    /// An interrupt that is already pending is not taken as soon as it is enabled.
    PendingInterrupt,
    /// An interrupt that is due is never taken.
    LostInterrupt,
    /// An interrupt is taken that was not due.
    StrayInterrupt,
    /// An interrupt is lost or doubled in a window. The window's handler keeps its books in shared
    /// memory, so a bug of the caches can do that too.
    WindowInterrupt,
    /// Pending interrupts are taken in the wrong order.
    InterruptPriority,
    /// An interrupt corrupts the hart's state. The text names the slow instruction during which it
    /// must arrive, if any.
    ImpreciseInterrupt(Option<String>),
    /// An SC succeeds without a reservation.
    UnreservedSc,
    /// An LR/SC pair is not atomic.
    Atomicity,
    /// An AMO and an LR/SC pair are not atomic with each other. Either may be at fault.
    AtomicsOverlap,
    /// An LR/SC loop never succeeds.
    Starvation,
    /// A rule of preserved program order is broken, and a full fence cures the failure.
    Ordering {
        /// The rule of preserved program order that is broken.
        rule: Rule,
        /// The earlier instruction without which the core does not reorder the loads, if one is
        /// needed.
        after: Option<Prelude>,
    },
    /// A load is stale, even between full fences.
    StaleLoad,
    /// A store is lost or wrong, even between full fences.
    LostStore {
        /// Whether the reduced program has an AMO or a compare-and-swap.
        has_amo: bool,
    },
    /// A page-table entry is still used after it has been changed and fenced.
    StaleTranslation(StaleEntry),
    /// A lock, a counter or a queue goes wrong. Any bug of ordering or coherence can do that.
    Workload,
    /// A pass over more memory than the caches hold reads wrong data.
    Stream {
        /// Whether that needs a second hart.
        is_shared: bool,
    },
    /// An instruction of `family` gives a wrong result. With `is_sequence`, it fails only together
    /// with later instructions.
    Instruction { family: String, is_sequence: bool },
    /// A result is wrong, and no one instruction stands out in this kind of code.
    Code(Cause),
    /// A hang, with the most specific kind of code that it needs, if known.
    Hang(Option<Feature>),
    /// A hang that needs one kind of instruction shortly after another. Both are named as in an
    /// erratum, such as `store` and `fence`.
    HangOfPair { first: String, second: String },
    /// Only before a reduction: a forbidden execution, with all that may be to blame.
    Cycle {
        /// The ordering rules on the edges of the forbidden cycle.
        rules: BTreeSet<Rule>,
        /// The fence instructions that the cycle needs, as an erratum names them.
        fences: BTreeSet<String>,
        /// The LRs, wider stores and divisions that come shortly before the cycle's loads.
        preludes: BTreeSet<Prelude>,
    },
    /// Only before a reduction: a wrong result, with the kind of code that it seems to need.
    WrongValue(Cause),
}

/// An earlier instruction that may be what makes the core reorder two loads of the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Prelude {
    /// A store to the same doubleword that is wider than the load.
    WiderStore,
    /// A division on which a load's address depends.
    Division,
    /// An LR as the first of the two loads.
    Lr,
}

/// The kind of page-table entry that went stale. A core keeps each in a cache of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StaleEntry {
    /// A leaf, as a load or store uses it.
    Data,
    /// A leaf, as a fetch uses it.
    Code,
    /// An entry that points to a further table.
    Pointer,
}

impl BugPattern {
    /// Whether a finding that suggests this bug pattern before reduction may be any of several
    /// bugs.
    pub fn is_vague(&self) -> bool {
        matches!(
            self,
            Self::Cycle { .. } | Self::WrongValue(_) | Self::Hang(_)
        )
    }

    /// Whether the finding's log alone shows the bug and its erratum, so that no reduction is
    /// needed.
    pub fn is_evident(&self) -> bool {
        matches!(
            self,
            Self::Csr { .. } | Self::Counter | Self::Exception(_) | Self::PendingInterrupt
        )
    }

    /// The likeliest bug of an unreduced finding that suggests this bug pattern, if one stands out.
    pub fn likeliest(&self) -> Option<Self> {
        let Self::Cycle { preludes, .. } = self else {
            return (!self.is_vague()).then(|| self.clone());
        };
        match self.rare_rules()[..] {
            [rule] => Some(Self::Ordering {
                rule,
                after: preludes.first().copied(),
            }),
            _ => None,
        }
    }

    /// The rules of a forbidden cycle, without the two that most cycles have.
    fn rare_rules(&self) -> Vec<Rule> {
        let Self::Cycle { rules, .. } = self else {
            return Vec::new();
        };
        let is_rare = |rule: &Rule| !matches!(rule, Rule::Fence | Rule::OverlappingStore);
        rules.iter().copied().filter(is_rare).collect()
    }

    /// Whether both are forbidden cycles that need one same rule which most cycles do not.
    pub fn shares_rare_rule(&self, other: &Self) -> bool {
        let others = other.rare_rules();
        self.rare_rules().iter().any(|rule| others.contains(rule))
    }

    /// Whether two unreduced findings most likely show the same bug. One bug gives forbidden cycles
    /// with many sets of rules.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Cycle { .. }, Self::Cycle { .. }) => {
                (self.likeliest(), self.needs_only_rule_1())
                    == (other.likeliest(), other.needs_only_rule_1())
            }
            _ => self == other,
        }
    }

    /// Whether this is a forbidden cycle that needs no order but that of stores to the same bytes.
    pub fn needs_only_rule_1(&self) -> bool {
        matches!(self, Self::Cycle { rules, .. } if rules.iter().all(|&rule| rule == Rule::OverlappingStore))
    }

    /// Whether the bug lies in how harts see each other's memory accesses.
    pub fn concerns_races(&self) -> bool {
        matches!(
            self,
            Self::Ordering { .. } | Self::StaleLoad | Self::LostStore { .. } | Self::Atomicity
        )
    }

    /// Whether the bug lies in how interrupts are raised or taken.
    pub fn concerns_interrupts(&self) -> bool {
        matches!(
            self,
            Self::PendingInterrupt
                | Self::LostInterrupt
                | Self::StrayInterrupt
                | Self::WindowInterrupt
                | Self::InterruptPriority
                | Self::ImpreciseInterrupt(_)
        )
    }

    /// Whether the caches are not coherent, so that any data that harts exchange may be wrong.
    pub fn breaks_coherence(&self) -> bool {
        matches!(self, Self::StaleLoad | Self::LostStore { .. })
    }

    /// Whether the bug can show in code that every program needs, whatever its errata.
    pub fn shows_in_any_code(&self) -> bool {
        self.breaks_coherence() || matches!(self, Self::HangOfPair { .. })
    }

    /// Whether this only names code that went wrong, and bugs of other patterns can be the reason.
    pub fn is_symptom(&self) -> bool {
        matches!(
            self,
            Self::Workload
                | Self::AtomicsOverlap
                | Self::WindowInterrupt
                | Self::Hang(_)
                | Self::UnplannedTrap(_)
                | Self::Code(_)
                | Self::WrongValue(_)
        )
    }

    /// Whether a core with this bug is bound to show `other` too, so that the two are one group.
    pub fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Ordering { rule, after: None }, Self::Ordering { rule: other, .. }) => {
                rule == other
                    || matches!(
                        (rule, other),
                        (Rule::Address, Rule::StoreAfterAddress)
                            | (Rule::Data, Rule::ReadsDependentStore)
                    )
            }
            (_, Self::Workload | Self::AtomicsOverlap) if self.concerns_races() => true,
            // The pair also occurs in logs and barriers, which no reduction or erratum removes.
            (Self::HangOfPair { .. }, Self::Hang(_)) => true,
            // A lost store leaves loads stale, and a stale line is written back over later stores.
            (Self::StaleLoad, Self::LostStore { has_amo: false })
            | (Self::LostStore { has_amo: false }, Self::StaleLoad) => true,
            (Self::Stream { is_shared: false }, Self::Stream { .. }) => true,
            // Locks evict lines too.
            (Self::Stream { .. }, Self::Workload) => true,
            (_, Self::WindowInterrupt) if self.breaks_coherence() => true,
            (Self::LostInterrupt | Self::StrayInterrupt, Self::WindowInterrupt)
            | (Self::ImpreciseInterrupt(None), Self::WindowInterrupt)
            | (Self::ImpreciseInterrupt(None), Self::ImpreciseInterrupt(_))
            | (Self::StaleTranslation(_), Self::Code(Cause::Translation)) => true,
            _ => self == other,
        }
    }

    /// A name for the bug's errata.
    pub(super) fn slug(&self) -> String {
        let title = self.to_string().to_lowercase();
        let words = title.split(|c: char| !c.is_ascii_alphanumeric());
        let is_filler = |word: &str| ["", "a", "an", "the", "of", "is", "that"].contains(&word);
        Vec::from_iter(words.filter(|word| !is_filler(word))).join("-")
    }
}

/// The title of a group.
impl fmt::Display for BugPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Csr { csr, field: 0 } => write!(f, "wrong {csr}"),
            Self::Csr { csr, field } => {
                match STATUS_FIELDS.iter().find(|(bits, _)| bits == field) {
                    Some((_, name)) => write!(f, "wrong {csr}.{name}"),
                    None => write!(f, "wrong bit {} of {csr}", field.trailing_zeros()),
                }
            }
            Self::Counter => f.write_str("minstret miscounts"),
            Self::Exception(family) => write!(f, "missing or wrong exception of {family}"),
            Self::UnplannedTrap(family) => write!(f, "unplanned trap of {family}"),
            Self::PendingInterrupt => f.write_str("a pending interrupt is not taken at once"),
            Self::LostInterrupt => f.write_str("lost interrupt"),
            Self::StrayInterrupt => f.write_str("an interrupt that was not due"),
            Self::WindowInterrupt => f.write_str("lost or doubled interrupt in a window"),
            Self::InterruptPriority => f.write_str("interrupts out of turn"),
            Self::ImpreciseInterrupt(None) => f.write_str("imprecise interrupt"),
            Self::ImpreciseInterrupt(Some(family)) => write!(f, "imprecise interrupt of {family}"),
            Self::UnreservedSc => f.write_str("SC succeeds with no reservation"),
            Self::Atomicity => f.write_str("LR/SC is not atomic"),
            Self::AtomicsOverlap => f.write_str("an AMO and an LR/SC pair overlap"),
            Self::Starvation => f.write_str("LR/SC loop starves"),
            Self::Ordering { rule, after } => {
                let after = match after {
                    None => "",
                    Some(Prelude::Lr) => ", after an LR",
                    Some(Prelude::WiderStore) => ", after a wider store",
                    Some(Prelude::Division) => ", after a division",
                };
                write!(f, "broken {rule}{after}")
            }
            Self::StaleLoad => f.write_str("stale load despite fences"),
            Self::LostStore { has_amo: false } => f.write_str("lost or wrong store"),
            Self::LostStore { has_amo: true } => f.write_str("lost or wrong AMO"),
            Self::StaleTranslation(entry) => f.write_str(match entry {
                StaleEntry::Data => "stale translation of data",
                StaleEntry::Code => "stale translation of code",
                StaleEntry::Pointer => "stale non-leaf page-table entry",
            }),
            Self::Stream { is_shared: true } => {
                f.write_str("wrong data in a stream that harts share")
            }
            Self::Stream { .. } => f.write_str("wrong data in a stream of one hart"),
            Self::Workload => f.write_str("a lock or queue goes wrong"),
            Self::Instruction {
                family,
                is_sequence: false,
            } => write!(f, "wrong result of {family}"),
            Self::Instruction { family, .. } => {
                write!(f, "wrong result of a sequence with {family}")
            }
            Self::Code(cause) | Self::WrongValue(cause) => write!(f, "wrong result in {cause}"),
            Self::Hang(None) => f.write_str("hang"),
            Self::Hang(Some(feature)) => write!(f, "hang in {feature}"),
            Self::HangOfPair { first, second } => write!(f, "hang at {second} after {first}"),
            Self::Cycle { .. } => f.write_str("forbidden execution"),
        }
    }
}

/// The mask and the name of each field of `mstatus`. An interrupt enable and its saved copy count
/// as one field, because traps and returns move the bit between them.
pub(super) const STATUS_FIELDS: [(u64, &str); 11] = [
    (status::SIE | status::SPIE, "SIE or SPIE"),
    (status::MIE | status::MPIE, "MIE or MPIE"),
    (status::SPP, "SPP"),
    (status::MPP, "MPP"),
    (status::FS, "FS"),
    (status::MPRV, "MPRV"),
    (status::SUM, "SUM"),
    (status::MXR, "MXR"),
    (status::TVM, "TVM"),
    (status::TW, "TW"),
    (status::TSR, "TSR"),
];
