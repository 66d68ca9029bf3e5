//! Drives a debug module of the RISC-V debug specification, 0.13 or 1.0, whose DMI registers the
//! gateware maps onto the host's bus.

use super::{
    error::DebugError,
    poll::{Transport, poll},
};
use crate::link::{Bus, LinkError};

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
pub const IMPEBREAK: u32 = 1 << 22;

pub const DATACOUNT: u32 = 0xf;
pub const CMDERR_SHIFT: u32 = 8;
pub const CMDERR: u32 = 7 << CMDERR_SHIFT;
/// `abstractcs.busy`: an abstract command is running.
pub const BUSY: u32 = 1 << 12;
pub const PROGBUFSIZE_SHIFT: u32 = 24;
/// The `cmderr` of a command that the module does not support.
pub const NOT_SUPPORTED: u32 = 2;
/// The `cmderr` of a command that raised an exception.
pub const EXCEPTION: u32 = 3;

/// The bit of an Access Register command that makes it write the register, and not read it.
pub const WRITE: u32 = 1 << 16;
/// The bit of an Access Register command that makes it copy between the register and `data0`.
pub const TRANSFER: u32 = 1 << 17;
/// The bit of an Access Register command that makes it run the program buffer afterwards.
pub const POSTEXEC: u32 = 1 << 18;
pub const AARSIZE_SHIFT: u32 = 20;
/// The `regno` of `x0` in an abstract command. The `regno` of a CSR is simply its address.
pub const REGNO_X0: u32 = 0x1000;
/// The number of `f0` in an abstract command.
pub const REGNO_F0: u32 = 0x1020;

const MAX_PROGBUF_WORDS: u32 = 16;
const EBREAK: u32 = 0x0010_0073;

/// The size of a debug module's program buffer. It is zero if the module has none.
#[derive(Clone, Copy, Default)]
pub struct ProgramBuffer {
    words: usize,
    has_implicit_ebreak: bool,
}

impl ProgramBuffer {
    /// Whether the program buffer has room for `instructions` instructions and a final `ebreak`.
    pub fn holds(self, instructions: usize) -> bool {
        instructions + usize::from(!self.has_implicit_ebreak) <= self.words
    }
}

/// A debug module of the RISC-V debug specification, whose DMI registers are on the SoC's bus.
#[derive(Clone, Copy)]
pub struct DebugModule {
    /// The bus address of DMI register 0.
    pub window: u32,
    pub transport: Transport,
}

impl DebugModule {
    /// The bus address of the DMI `register`.
    fn address(self, register: u32) -> u32 {
        self.window + 4 * register
    }

    async fn write(self, bus: &mut impl Bus, register: u32, value: u32) -> Result<(), LinkError> {
        tracing::debug!("dmi write {register:#04x} = {value:#010x}");
        bus.write(self.address(register), &[value]).await
    }

    /// Reads the DMI `register` until `done` accepts its value.
    async fn poll(
        self,
        bus: &mut impl Bus,
        register: u32,
        done: impl Fn(u32) -> bool + Send,
    ) -> Result<u32, DebugError> {
        let value = poll(bus, self.transport, self.address(register), done).await?;
        tracing::debug!("dmi read {register:#04x} = {value:#010x}");
        Ok(value)
    }

    /// Writes `dmcontrol` to select `hart`, with the `request` bits, such as [`HALTREQ`].
    async fn write_dmcontrol(
        self,
        bus: &mut impl Bus,
        hart: usize,
        request: u32,
    ) -> Result<(), LinkError> {
        let value = DMACTIVE | (hart as u32) << HARTSEL_SHIFT | request;
        self.write(bus, DMCONTROL, value).await
    }

    /// Sets `dmactive` and waits for it. This uses only `dmcontrol`, the one register that must
    /// work while the harts are in reset.
    pub async fn activate(self, bus: &mut impl Bus) -> Result<(), DebugError> {
        self.write_dmcontrol(bus, 0, 0).await?;
        self.poll(bus, DMCONTROL, |value| value & DMACTIVE != 0)
            .await
            .map(drop)
    }

    /// Resets the debug module through `dmactive`, to abandon a command that will never end.
    pub async fn restart(self, bus: &mut impl Bus) -> Result<(), DebugError> {
        self.write(bus, DMCONTROL, 0).await?;
        self.poll(bus, DMCONTROL, |value| value & DMACTIVE == 0)
            .await?;
        self.activate(bus).await
    }

    /// Asks `hart` to halt. The request persists when another hart is selected, and through a reset
    /// of the hart.
    pub async fn request_halt(self, bus: &mut impl Bus, hart: usize) -> Result<(), LinkError> {
        self.write_dmcontrol(bus, hart, HALTREQ).await
    }

    /// Halts and selects `hart`. The request is withdrawn even if the hart does not halt, because a
    /// module that is not reset with the harts would halt it in the next run.
    pub async fn halt(self, bus: &mut impl Bus, hart: usize) -> Result<(), DebugError> {
        self.request_halt(bus, hart).await?;
        let is_halted = |value| value & ALLHALTED != 0;
        let halted = self.poll(bus, DMSTATUS, is_halted).await;
        self.write_dmcontrol(bus, hart, 0).await?;
        halted.map(drop)
    }

    /// Whether `hart` is halted. Selecting the hart also writes its `haltreq`, so `requests_halt`
    /// says whether that is to be set.
    pub async fn is_halted(
        self,
        bus: &mut impl Bus,
        hart: usize,
        requests_halt: bool,
    ) -> Result<bool, LinkError> {
        let request = if requests_halt { HALTREQ } else { 0 };
        self.write_dmcontrol(bus, hart, request).await?;
        Ok(bus.read_word(self.address(DMSTATUS)).await? & ALLHALTED != 0)
    }

    /// Reads `haltsum0`, which has a bit for each halted hart. The register is optional, and reads
    /// as zero if absent.
    pub async fn halt_summary(self, bus: &mut impl Bus) -> Result<u32, LinkError> {
        bus.read_word(self.address(HALTSUM0)).await
    }

    pub async fn resume(self, bus: &mut impl Bus, hart: usize) -> Result<(), DebugError> {
        self.write_dmcontrol(bus, hart, RESUMEREQ).await?;
        self.poll(bus, DMSTATUS, |value| value & ALLRESUMEACK != 0)
            .await
            .map(drop)
    }

    /// Asks the module for the size of its program buffer.
    pub async fn program_buffer(self, bus: &mut impl Bus) -> Result<ProgramBuffer, LinkError> {
        let addresses = [ABSTRACTCS, DMSTATUS].map(|register| self.address(register));
        let values = bus.read(&addresses).await?;
        Ok(ProgramBuffer {
            words: (values[0] >> PROGBUFSIZE_SHIFT & 0x1f).min(MAX_PROGBUF_WORDS) as usize,
            has_implicit_ebreak: values[1] & IMPEBREAK != 0,
        })
    }

    /// Puts `program` in `buffer`, for a command with [`POSTEXEC`] to run.
    pub async fn load_program(
        self,
        bus: &mut impl Bus,
        buffer: ProgramBuffer,
        program: &[u32],
    ) -> Result<(), DebugError> {
        if !buffer.holds(program.len()) {
            return Err(DebugError::Refused(NOT_SUPPORTED));
        }
        tracing::debug!("dmi program buffer = {program:08x?}");
        let mut words = [program, &[EBREAK]].concat();
        words.truncate(buffer.words);
        Ok(bus.write(self.address(PROGBUF0), &words).await?)
    }

    /// Reads the selected hart's register `number`, which is `bytes` wide. `flags` may hold
    /// [`POSTEXEC`].
    pub async fn read_register(
        self,
        bus: &mut impl Bus,
        (number, bytes): (u32, usize),
        flags: u32,
    ) -> Result<u64, DebugError> {
        self.command(bus, bytes, TRANSFER | flags | number).await?;
        Ok(self.read_data(bus, bytes).await?)
    }

    /// The value that the latest command has read.
    pub async fn read_data(self, bus: &mut impl Bus, bytes: usize) -> Result<u64, LinkError> {
        let data = [self.address(DATA0), self.address(DATA0 + 1)];
        let words = bus.read(&data[..bytes / 4]).await?;
        let join = |high, &low| high << 32 | u64::from(low);
        Ok(words.iter().rfold(0, join))
    }

    pub async fn write_register(
        self,
        bus: &mut impl Bus,
        (number, bytes): (u32, usize),
        value: u64,
        flags: u32,
    ) -> Result<(), DebugError> {
        let words = [value as u32, (value >> 32) as u32];
        bus.write(self.address(DATA0), &words[..bytes / 4]).await?;
        self.command(bus, bytes, TRANSFER | WRITE | flags | number)
            .await
    }

    /// Runs an Access Register command on a register that is `bytes` wide, and waits for its end.
    pub async fn command(
        self,
        bus: &mut impl Bus,
        bytes: usize,
        fields: u32,
    ) -> Result<(), DebugError> {
        self.write(bus, COMMAND, bytes.ilog2() << AARSIZE_SHIFT | fields)
            .await?;
        // Also require a nonzero `datacount`: a bus bridge that times out returns zero, which would
        // look like success.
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
