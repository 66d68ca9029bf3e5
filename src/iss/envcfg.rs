//! `menvcfg` and `senvcfg`: what they let lower modes do with cache blocks and `stimecmp`.
//!
//! Only the fields of Zicbom, Zicboz and Sstc are modelled. A core may have others, so software
//! must set and clear single fields, and never write a whole register.

use super::csr_file::CsrFile;
use crate::isa::{Csr, Extension, Mode, Op, envcfg::*};

/// The mask of the modelled fields in `csr`, which is `menvcfg`, `menvcfgh` or `senvcfg`.
pub fn known_fields(csrs: &CsrFile, csr: Csr) -> u64 {
    let with = |present: bool, fields: u64| if present { fields } else { 0 };
    let has_zicbom = csrs.isa.has(Extension::Zicbom);
    let fields = with(has_zicbom, CBCFE | CBIE)
        | with(csrs.isa.has(Extension::Zicboz), CBZE)
        | with(csrs.has(Csr::STIMECMP) && csr != Csr::SENVCFG, STCE);
    match csr {
        Csr::MENVCFGH => fields >> 32,
        _ => fields & csrs.xlen().mask(),
    }
}

/// A value near `raw` that the CSR is known to hold.
pub fn legal_value(csrs: &CsrFile, csr: Csr, raw: u64) -> u64 {
    let value = raw & known_fields(csrs, csr);
    let cbie = (value & CBIE) >> CBIE.trailing_zeros();
    match csrs.profile.choices.cbie.contains(&cbie) {
        true => value,
        false => value & !CBIE,
    }
}

/// The bits that are set in every `envcfg` register that governs `mode`. `None` if the core lacks
/// one of those.
fn enabled_fields(csrs: &CsrFile, mode: Mode) -> Option<u64> {
    let read = |csr| csrs.has(csr).then(|| csrs.read(csr));
    match mode {
        Mode::Machine => Some(u64::MAX),
        Mode::User if csrs.profile.has_mode(Mode::Supervisor) => {
            Some(read(Csr::MENVCFG)? & read(Csr::SENVCFG)?)
        }
        _ => read(Csr::MENVCFG),
    }
}

/// Whether a `cbo` instruction may run in `mode`. `None` if the profile does not tell.
pub fn allows_block_operation(csrs: &CsrFile, mode: Mode, op: Op) -> Option<bool> {
    let field = match op {
        Op::CboZero => CBZE,
        Op::CboInval => CBIE,
        _ => CBCFE,
    };
    Some(enabled_fields(csrs, mode)? & field != 0)
}

/// Whether `cbo.inval` in `mode` writes the block back first, and so loses no store.
pub fn invalidation_flushes(csrs: &CsrFile, mode: Mode) -> bool {
    enabled_fields(csrs, mode).is_some_and(|fields| fields & CBIE == CBIE_FLUSH)
}
