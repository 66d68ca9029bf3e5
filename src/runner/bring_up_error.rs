//! The errors in a CPU's wiring that the bring-up checks detect. Each message says what to try.

use super::bring_up_programs::LineFault;
use crate::{backend::BackendError, isa::Interrupt};

/// A wiring fault that a check of `hartfuzz doctor` has found.
#[derive(Debug, thiserror::Error)]
pub enum BringUpError {
    #[error(transparent)]
    Backend(#[from] BackendError),
    /// RAM returned a word other than the one that the host wrote.
    #[error(
        "the word at {address:#x} reads {found:#010x} after the host wrote {written:#010x}. Check \
         that the memory is initialised, meets timing, and holds twice memory.ram_size"
    )]
    Memory {
        address: u64,
        written: u32,
        found: u32,
    },
    /// The CPU makes no bus transfer after reset.
    #[error(
        "the CPU makes no bus transfer after reset. Check that the clock and the reset reach it, the \
         reset's polarity and length (litex.reset_cycles), and any enable input (litex.ports)"
    )]
    Silent,
    /// The CPU does not get through a very short program after reset.
    #[error(
        "the CPU does not get through a very short program after reset. Check that the \
         reset reaches it, its reset vector (litex.reset_vector), `isa` and memory.ram_base{buses}"
    )]
    NoBoot {
        /// The last activity of each bus, one line for each, with a line break before it.
        buses: String,
    },
    #[error(
        "no hart with the id {hart} runs, though others do. Check `harts`, the harts' ids, and that \
         each gets the clock and the reset"
    )]
    MissingHart { hart: usize },
    /// The harts run once, but do not start again after a second reset.
    #[error(
        "the harts run once, and do not start again: the reset is not wired, or does not reach all \
         of the CPU. Wire it to each hart and its bus bridges, and hold it long enough \
         (litex.reset_cycles)"
    )]
    NoRestart,
    /// The reset does not empty the hart's data cache.
    #[error(
        "hart {hart} reads what it stored before the reset: the reset does not empty its data \
         cache. Wire it to the caches too"
    )]
    CacheKept { hart: usize },
    /// A hart's store does not reach the memory that the host reads.
    #[error(
        "the host does not see its store. A write-back cache needs a coherent port, or \
         litex.read_back = \"harts\""
    )]
    StoreUnseen,
    /// The harts finish, but the host cannot read their caches back.
    #[error(
        "the harts finish, and their caches cannot be read back. Check the wiring and the reset of \
         the coherent port, or set litex.read_back = \"harts\""
    )]
    NoReadBack,
    #[error(
        "hart {hart} finishes, and its registers cannot be read or are wrong. Check the clock and \
         the reset of the debug module, or set litex.debug = false"
    )]
    Registers { hart: usize },
    #[error(
        "hart {hart} cannot be halted and read through {port}. Check that it is a RISC-V debug \
         module 0.13 or 1.0, with a clock, and out of reset. Or set litex.debug = false"
    )]
    Debug { hart: usize, port: String },
    /// A hart never sees another hart's store.
    #[error(
        "a hart never sees another's store. Caches that are not coherent need memory.uncached_base"
    )]
    Sharing,
    /// The harts do not finish once they use the CLINT and `mip`.
    #[error(
        "the harts do not finish once they use the CLINT and mip. Check memory.clint_base, and that \
         it is not cached"
    )]
    ClintHangs,
    /// One of the hart's interrupt lines misbehaves.
    #[error("hart {hart}: {}", line_advice(*.line, *.fault))]
    Line {
        hart: usize,
        line: Interrupt,
        fault: LineFault,
    },
}

/// Describes the `fault` of an interrupt `line` for the user, with what to check.
fn line_advice(line: Interrupt, fault: LineFault) -> String {
    let without = match line {
        Interrupt::MachineTimer => "choices.timer = false",
        _ => "weights.ipis = 0",
    };
    match fault {
        LineFault::StartsHigh => format!(
            "its {line} is pending after reset. Check the wire's polarity, and that the reset \
             reaches the CLINT"
        ),
        LineFault::NeverRises => format!(
            "mip never shows its {line}: the line is not wired. Check memory.clint_base and the \
             core's input (litex.ports). A core that has none needs {without}"
        ),
        LineFault::NeverFalls => format!(
            "its {line} stays pending after the CLINT has cleared it. The core's input must follow \
             the level, and not latch it"
        ),
        LineFault::MtimeStuck => {
            format!("mtime stands still. Wire the CLINT's real-time clock, or set {without}")
        }
        LineFault::SeenByOther => {
            format!("it sees the {line} of another hart. Each hart needs a line of its own")
        }
    }
}
