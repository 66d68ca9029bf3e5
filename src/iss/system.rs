//! The exceptions that CSR and system instructions raise, by privilege mode.

use super::{csr_access::check_csr_access, csr_file::CsrFile, exception::Exception};
use crate::isa::{Cause, Inst, Mode, Op, status};
use crate::profile::Paging;

/// Returns the exception, if any, that `inst` raises at `pc` in `mode`. `bits` is its encoding.
pub fn check_system_instruction(
    csrs: &CsrFile,
    mode: Mode,
    pc: u64,
    inst: Inst,
    bits: u32,
) -> Result<(), Exception> {
    let profile = &csrs.profile;
    let is_trapped = |trap_bit: u64| {
        mode == Mode::User || mode == Mode::Supervisor && csrs.status & trap_bit != 0
    };
    let certain = match inst.op {
        Op::Ecall => {
            let cause = match mode {
                Mode::User => Cause::UserEcall,
                Mode::Supervisor => Cause::SupervisorEcall,
                Mode::Machine => Cause::MachineEcall,
            };
            return Err(Exception::new(csrs, cause, 0, true));
        }
        Op::Ebreak => return Err(Exception::new(csrs, Cause::Breakpoint, pc, true)),
        Op::Mret if mode != Mode::Machine => true,
        Op::Sret if !profile.has_mode(Mode::Supervisor) => false,
        Op::Sret if is_trapped(status::TSR) => true,
        Op::SfenceVma | Op::SinvalVma | Op::SfenceWInval | Op::SfenceInvalIr
            if profile.paging == Paging::None =>
        {
            false
        }
        Op::SfenceVma | Op::SinvalVma if is_trapped(status::TVM) => true,
        Op::SfenceWInval | Op::SfenceInvalIr if mode == Mode::User => true,
        // `wrs.nto` traps only if it waits too long, but may stop waiting at any time, so no trap
        // is certain.
        Op::WrsNto if mode != Mode::Machine && csrs.status & status::TW != 0 => false,
        Op::Wfi if mode != Mode::Machine && csrs.status & status::TW != 0 => {
            profile.choices.wfi_traps
        }
        Op::Wfi if mode == Mode::User && profile.has_mode(Mode::Supervisor) => {
            profile.choices.wfi_traps
        }
        _ => match inst
            .accessed_csr()
            .map(|csr| check_csr_access(csrs, mode, csr, inst.writes_csr()))
        {
            Some(Err(illegal)) => illegal.certain,
            _ => return Ok(()),
        },
    };
    Err(Exception::illegal_instruction(csrs, bits, certain))
}
