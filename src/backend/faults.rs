//! The faults that `--fault` can plant in a target.

use super::{TargetName, model::FLAWS};
use crate::{profile::Profile, soc};

#[derive(Clone, Copy, Debug)]
pub struct KnownFault {
    pub name: &'static str,
    /// The `litex.cpu` that it fits, or `model`.
    pub host: &'static str,
    pub area: &'static str,
    /// Whether it needs a certain set, size or value, or a coincidence of events.
    pub rare: bool,
    pub description: &'static str,
}

pub fn all_faults() -> impl Iterator<Item = KnownFault> {
    let in_rtl = soc::faults().iter().map(|fault| KnownFault {
        name: fault.name,
        host: &fault.cpu,
        area: &fault.area,
        rare: fault.rare,
        description: &fault.description,
    });
    in_rtl.chain(FLAWS.iter().map(|&(flaw, name, description)| KnownFault {
        name,
        host: "model",
        area: if flaw.is_of_a_rule() {
            "ordering"
        } else {
            "HartBreaker"
        },
        rare: !flaw.is_of_a_rule(),
        description,
    }))
}

pub fn known_faults(target: &TargetName, profile: &Profile) -> Vec<KnownFault> {
    let host = match target {
        TargetName::Sim => profile.litex.as_ref().map(|litex| litex.cpu.as_str()),
        TargetName::Model => Some("model"),
        TargetName::Board(_) | TargetName::Exec(_) => None,
    };
    all_faults()
        .filter(|fault| Some(fault.host) == host)
        .collect()
}
