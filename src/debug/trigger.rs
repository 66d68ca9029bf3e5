//! A hardware breakpoint, made from a debug trigger. Triggers are optional, and their `tdata1` has
//! two layouts.

use super::{
    error::{DebugError, unless_refused},
    registers::RegisterAccess,
};
use crate::{
    isa::{Csr, Xlen},
    link::Bus,
};

pub const TSELECT: Csr = Csr(0x7a0);
pub const TDATA1: Csr = Csr(0x7a1);
pub const TDATA2: Csr = Csr(0x7a2);

/// The values of `tdata1.type` for `mcontrol` (version 0.13) and `mcontrol6` (1.0). The bits used
/// here are the same in both.
const MCONTROL_TYPES: [u64; 2] = [2, 6];
/// The most Sdtrig triggers that are tried in the search for one that can be a breakpoint.
const MAX_TRIGGERS: u64 = 16;
/// `tdata1.action` = 1: a match enters Debug Mode.
const ENTER_DEBUG_MODE: u64 = 1 << 12;
/// The `m` bit of `tdata1`: the trigger matches in machine mode.
const MACHINE_MODE: u64 = 1 << 6;
/// The `s` and `u` bits of `tdata1`. They stay zero on a hart that lacks those modes.
const LOWER_MODES: u64 = 0b11 << 3;
/// The `execute` bit of `tdata1`: the trigger matches the address of an instruction.
const EXECUTE: u64 = 1 << 2;

/// One hart's trigger, which halts it before the instruction at an address.
#[derive(Clone, Default)]
pub struct Breakpoint {
    is_set: bool,
}

impl Breakpoint {
    /// Moves the breakpoint to `pc`, or with `None` removes it. The hart must be halted and
    /// selected.
    pub async fn move_to(
        &mut self,
        bus: &mut impl Bus,
        registers: &mut RegisterAccess,
        xlen: Xlen,
        pc: Option<u64>,
    ) -> Result<(), DebugError> {
        match (pc, self.is_set) {
            (None, false) => {}
            (None, true) => registers.write_csr(bus, TDATA1, 0).await?,
            (Some(pc), true) => registers.write_csr(bus, TDATA2, pc).await?,
            (Some(pc), false) => {
                if unless_refused(claim_trigger(bus, registers, xlen, pc).await)? != Some(true) {
                    return Err(DebugError::NoTrigger);
                }
            }
        }
        self.is_set = pc.is_some();
        Ok(())
    }
}

/// Sets a breakpoint at `pc` in the first trigger that supports one, and leaves that trigger
/// selected. False if none does.
async fn claim_trigger(
    bus: &mut impl Bus,
    registers: &mut RegisterAccess,
    xlen: Xlen,
    pc: u64,
) -> Result<bool, DebugError> {
    let (type_shift, debug_only) = (xlen.bits() - 4, 1 << (xlen.bits() - 5));
    for index in 0..MAX_TRIGGERS {
        registers.write_csr(bus, TSELECT, index).await?;
        if registers.read_csr(bus, TSELECT).await? != index {
            break;
        }
        for kind in MCONTROL_TYPES {
            let needed = debug_only | ENTER_DEBUG_MODE | MACHINE_MODE | EXECUTE;
            let wanted = kind << type_shift | needed | LOWER_MODES;
            registers.write_csr(bus, TDATA1, wanted).await?;
            let kept = registers.read_csr(bus, TDATA1).await?;
            if kept >> type_shift == kind && kept & needed == needed {
                registers.write_csr(bus, TDATA2, pc).await?;
                return Ok(true);
            }
            registers.write_csr(bus, TDATA1, 0).await?;
        }
    }
    Ok(false)
}
