//! What the CPU last did on its buses, as the gateware saw it from outside the core.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The transfers of a run that the watchdog ended. Addresses are physical.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BusTrace {
    /// The last cycle in which the CPU read a part of RAM for the first time, or wrote a new value
    /// to RAM.
    pub last_progress: u64,
    /// The latest parts of RAM that were read for the first time, oldest first. Each has
    /// [`Self::READ_BYTES`] bytes.
    pub new_reads: Vec<u64>,
    /// The recent activity on each of the CPU's master buses.
    pub buses: Vec<BusHistory>,
}

impl BusTrace {
    /// The size of each part of RAM in `new_reads`.
    pub const READ_BYTES: u64 = 16;
}

/// The recent activity on one of the CPU's master buses, or on one direction of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BusHistory {
    pub name: String,
    /// The only hart that uses the bus, if there is one.
    pub hart: Option<usize>,
    /// The latest transfers on the bus, oldest first. A burst counts once.
    pub transfers: Vec<Transfer>,
    /// Whether nothing had changed on the bus for the last thousand cycles.
    pub is_still: bool,
    /// The transfer on which the bus is stuck, if any.
    pub stall: Option<Stall>,
}

/// One read or write on a bus of the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    pub address: u64,
    pub is_write: bool,
}

/// A transfer that does not end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stall {
    /// The stuck transfer. If several have been accepted, this is the latest.
    pub transfer: Transfer,
    pub reason: StallReason,
}

/// Why a bus transfer does not end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StallReason {
    /// No slave accepts the request.
    NotAccepted,
    /// The CPU holds Wishbone's CYC high and STB low.
    NoStrobe,
    /// The request was accepted, but no response comes.
    NoResponse,
    /// The CPU gave the address of a write, but not its data.
    NoWriteData,
    /// The CPU does not accept the response.
    ResponseRefused,
}

impl BusHistory {
    /// Whether the bus has seen no transfer, not even a stuck one.
    pub fn is_unused(&self) -> bool {
        self.transfers.is_empty() && self.stall.is_none()
    }

    /// The bus's name for a report, with its hart if it has one.
    pub fn title(&self) -> String {
        match self.hart {
            Some(hart) => format!("{} of hart {hart}", self.name),
            None => self.name.clone(),
        }
    }

    /// The transfers as text. Those to consecutive words are joined into a range, and repeats are
    /// counted.
    fn history(&self) -> String {
        let follows = |a: &Transfer, b: &Transfer| {
            a.is_write == b.is_write && a.address.wrapping_add(4) == b.address
        };
        let stretches: Vec<_> = self.transfers.chunk_by(follows).collect();
        let describe = |repeats: &[&[Transfer]]| {
            let range = match repeats[0] {
                [_, .., last] => format!("..{:#x}", last.address),
                _ => String::new(),
            };
            match repeats.len() {
                1 => format!("{}{range}", repeats[0][0]),
                count => format!("{}{range} ({count} times)", repeats[0][0]),
            }
        };
        Vec::from_iter(stretches.chunk_by(|a, b| a == b).map(describe)).join(", ")
    }
}

impl fmt::Display for BusHistory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.title())?;
        match self.stall {
            Some(Stall { transfer, reason }) => write!(f, "waits on its {transfer}: {reason}.")?,
            None if self.is_unused() => f.write_str("made no transfer.")?,
            None if self.is_still => f.write_str("is idle.")?,
            None => f.write_str("is still busy.")?,
        }
        match self.transfers.is_empty() {
            true => Ok(()),
            false => write!(f, " Its last transfers: {}.", self.history()),
        }
    }
}

impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_write { "write to" } else { "read of" };
        write!(f, "{kind} {:#x}", self.address)
    }
}

impl fmt::Display for StallReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotAccepted => "no slave takes it",
            Self::NoStrobe => "the CPU holds CYC high and STB low",
            Self::NoResponse => "it was accepted, and no response comes",
            Self::NoWriteData => "the CPU gave the address, and does not give the data",
            Self::ResponseRefused => "the CPU does not take the response",
        })
    }
}
