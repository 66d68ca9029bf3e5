//! Synchronous exceptions, and how much of each one the profile determines.

use super::csr_file::CsrFile;
use crate::isa::{self, Cause, Mode};
use crate::profile::Tval;

/// A synchronous exception, and how much of it is the same on every core that fits the profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exception {
    pub cause: Cause,
    /// The value that the trap writes to `mtval` or `stval`.
    pub tval: u64,
    /// Whether every core that fits the profile traps here, with this cause and this `epc`.
    pub certain: bool,
    /// Whether every such core also writes this `tval`.
    pub tval_known: bool,
}

impl Exception {
    /// Creates an exception whose `tval` follows the profile. `information` is the faulting address
    /// or instruction, and `exact` says whether every core's `tval` can hold it.
    #[cold]
    pub(super) fn new(csrs: &CsrFile, cause: Cause, information: u64, exact: bool) -> Exception {
        let (tval, tval_known) = match csrs.profile.choices.tval.of(cause) {
            Tval::Zero => (0, true),
            Tval::Informative => (information, exact),
            Tval::Unknown => (information, false),
        };
        Exception {
            cause,
            tval,
            certain: true,
            tval_known,
        }
    }

    /// An exception that reports `address`. The manual lets `tval` and `epc` hold another value in
    /// place of an address that is invalid in `mode`.
    #[cold]
    pub(super) fn at_address(csrs: &CsrFile, cause: Cause, address: u64, mode: Mode) -> Exception {
        let valid = match csrs.is_translated(mode) {
            true => csrs.canonical(address) == address,
            false => address >> csrs.profile.choices.physical_address_bits == 0,
        };
        let sets_epc = matches!(cause, Cause::FetchAccessFault | Cause::FetchPageFault);
        Exception::new(csrs, cause, address, valid).certain_if(valid || !sets_epc)
    }

    /// The illegal-instruction exception for the encoding `bits`. `certain` says whether every core
    /// that fits the profile raises it.
    #[cold]
    pub(super) fn illegal_instruction(csrs: &CsrFile, bits: u32, certain: bool) -> Exception {
        let bits = if isa::length(bits) == 2 {
            bits & 0xffff
        } else {
            bits
        };
        // `tval` is unknown for an instruction of all ones, because cores differ on its length.
        let exact = bits != u32::MAX;
        Exception::new(csrs, Cause::IllegalInstruction, bits.into(), exact).certain_if(certain)
    }

    /// Marks the exception as one that not every core raises, unless `certain` is true.
    pub(super) fn certain_if(self, certain: bool) -> Exception {
        Exception {
            certain: self.certain && certain,
            ..self
        }
    }
}
