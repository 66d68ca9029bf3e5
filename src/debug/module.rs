//! The debug module of RISC-V External Debug Support 0.13, through a window of its DMI registers.

use super::{error::DebugError, poll::poll};
use crate::{
    isa::Xlen,
    link::{Bus, LinkError},
};

pub const DATA0: u32 = 0x04;
pub const DMCONTROL: u32 = 0x10;
pub const DMSTATUS: u32 = 0x11;
pub const ABSTRACTCS: u32 = 0x16;
pub const COMMAND: u32 = 0x17;
pub const PROGBUF0: u32 = 0x20;
pub const HALTSUM0: u32 = 0x40;

pub const DMACTIVE: u32 = 1;
pub const HARTSEL_SHIFT: u32 = 16;
pub const RESUMEREQ: u32 = 1 << 30;
pub const HALTREQ: u32 = 1 << 31;

pub const ALLHALTED: u32 = 1 << 9;
pub const ALLRESUMEACK: u32 = 1 << 17;

pub const DATACOUNT: u32 = 0xf;
pub const CMDERR_SHIFT: u32 = 8;
pub const CMDERR: u32 = 7 << CMDERR_SHIFT;
pub const BUSY: u32 = 1 << 12;

pub const WRITE: u32 = 1 << 16;
pub const TRANSFER: u32 = 1 << 17;
pub const POSTEXEC: u32 = 1 << 18;
const AARSIZE_SHIFT: u32 = 20;
/// The number of `s0` in an abstract command.
const REGNO_S0: u32 = 0x1008;

#[derive(Clone, Copy)]
pub struct DebugModule {
    /// The bus address of DMI register 0.
    pub window: u32,
    pub xlen: Xlen,
}

impl DebugModule {
    fn address(self, register: u32) -> u32 {
        self.window + 4 * register
    }

    async fn write(self, bus: &mut impl Bus, register: u32, value: u32) -> Result<(), LinkError> {
        tracing::debug!("dmi write {register:#04x} = {value:#010x}");
        bus.write(self.address(register), &[value]).await
    }

    async fn poll(
        self,
        bus: &mut impl Bus,
        register: u32,
        done: impl Fn(u32) -> bool + Send,
    ) -> Result<u32, DebugError> {
        let value = poll(bus, self.address(register), done).await?;
        tracing::debug!("dmi read {register:#04x} = {value:#010x}");
        Ok(value)
    }

    async fn control(self, bus: &mut impl Bus, hart: usize, request: u32) -> Result<(), LinkError> {
        let value = DMACTIVE | (hart as u32) << HARTSEL_SHIFT | request;
        self.write(bus, DMCONTROL, value).await
    }

    pub async fn activate(self, bus: &mut impl Bus) -> Result<(), DebugError> {
        self.control(bus, 0, 0).await?;
        self.poll(bus, ABSTRACTCS, |value| value & DATACOUNT != 0)
            .await
            .map(drop)
    }

    /// Abandons a command that will never end. Halted harts stay halted.
    pub async fn restart(self, bus: &mut impl Bus) -> Result<(), DebugError> {
        self.write(bus, DMCONTROL, 0).await?;
        self.poll(bus, DMCONTROL, |value| value & DMACTIVE == 0)
            .await?;
        self.activate(bus).await
    }

    /// Asks `hart` to halt. The request persists when another hart is selected, and through a reset
    /// of the hart.
    pub async fn request_halt(self, bus: &mut impl Bus, hart: usize) -> Result<(), LinkError> {
        self.control(bus, hart, HALTREQ).await
    }

    /// Halts and selects `hart`.
    pub async fn halt(self, bus: &mut impl Bus, hart: usize) -> Result<(), DebugError> {
        self.request_halt(bus, hart).await?;
        self.poll(bus, DMSTATUS, |value| value & ALLHALTED != 0)
            .await?;
        Ok(self.control(bus, hart, 0).await?)
    }

    /// A bit for each hart that is halted.
    pub async fn halted(self, bus: &mut impl Bus) -> Result<u32, LinkError> {
        bus.read_word(self.address(HALTSUM0)).await
    }

    pub async fn resume(self, bus: &mut impl Bus, hart: usize) -> Result<(), DebugError> {
        self.control(bus, hart, RESUMEREQ).await?;
        self.poll(bus, DMSTATUS, |value| value & ALLRESUMEACK != 0)
            .await
            .map(drop)
    }

    /// Saves the selected hart's `s0`, which it returns, and then has the hart run `program`.
    pub async fn execute(self, bus: &mut impl Bus, program: &[u32]) -> Result<u64, DebugError> {
        tracing::debug!("dmi program buffer = {program:08x?}");
        bus.write(self.address(PROGBUF0), program).await?;
        self.access_s0(bus, POSTEXEC).await?;
        let data = [self.address(DATA0), self.address(DATA0 + 1)];
        let words = bus.read(&data[..self.xlen.bytes() / 4]).await?;
        Ok(words
            .iter()
            .rfold(0, |high, &low| high << 32 | u64::from(low)))
    }

    /// Gives `s0` back the value that the last [`Self::execute`] saved.
    pub async fn restore_s0(self, bus: &mut impl Bus) -> Result<(), DebugError> {
        self.access_s0(bus, WRITE).await
    }

    async fn access_s0(self, bus: &mut impl Bus, flags: u32) -> Result<(), DebugError> {
        let size = self.xlen.bytes().ilog2() << AARSIZE_SHIFT;
        self.write(bus, COMMAND, size | TRANSFER | flags | REGNO_S0)
            .await?;
        // A bridge that times out gives zero, which must not pass for success.
        let idle = |value| value & BUSY == 0 && value & DATACOUNT != 0;
        match (self.poll(bus, ABSTRACTCS, idle).await? & CMDERR) >> CMDERR_SHIFT {
            0 => Ok(()),
            error => {
                self.write(bus, ABSTRACTCS, CMDERR).await?;
                Err(DebugError::Refused(error))
            }
        }
    }
}
