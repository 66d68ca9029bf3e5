mod arithmetic;
mod extensions;
mod float;
mod privileged;
mod spike;

use super::*;
use crate::isa::{Cause, Csr, Mode, Symbols, assemble, status};
use crate::profile::Profile;

/// The address at which RAM starts.
const RAM: u64 = 0x8000_0000;
/// The address of the trap handler.
const HANDLER: u64 = RAM + 0x1000;

/// One hart with floating point on, and a last PMP region that allows everything.
struct Fixture {
    hart: Hart,
    memory: Memory,
}

impl Fixture {
    /// A Rocket hart whose profile is overridden by the TOML in `keys`.
    fn new(keys: &str) -> Fixture {
        let profile = Profile::parse(
            &format!("version = 1\nbase = \"rocket4\"\n{keys}"),
            "fixture",
        )
        .unwrap();
        let mut hart = Hart::new(&profile, 0);
        hart.set_csr(Csr::MTVEC, HANDLER);
        hart.set_csr(Csr::MSTATUS, status::FS);
        hart.set_csr(Csr::pmpaddr(3), u64::MAX);
        hart.set_csr(Csr::pmpcfg(0), 0x1f << 24);
        Fixture {
            hart,
            memory: Memory::new(&profile),
        }
    }

    /// A fixture whose hart is RV32IMAF with Sv32.
    fn rv32() -> Fixture {
        Fixture::new("isa = \"rv32imaf\"\npaging = \"sv32\"")
    }

    /// Assembles `source` at the hart's pc, and returns its encodings.
    fn words(&self, source: &str) -> Vec<u32> {
        let bytes = assemble(source, self.hart.pc, self.hart.xlen(), &Symbols::default())
            .unwrap()
            .bytes;
        bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u32::from_le_bytes)
            .collect()
    }

    /// Runs straight-line code that must retire on every core, and returns `a0`.
    #[track_caller]
    fn run(&mut self, source: &str) -> u64 {
        for bits in self.words(source) {
            assert_eq!(
                self.hart.predict(&self.memory, bits),
                Prediction::Retires,
                "{source}"
            );
            assert_eq!(self.hart.execute(&mut self.memory, bits), Step::Retired);
        }
        self.hart.x[10]
    }

    /// What the first instruction of `source` would do now, without running it.
    fn predict(&self, source: &str) -> Prediction {
        self.hart.predict(&self.memory, self.words(source)[0])
    }

    /// The cause if the instruction traps on every core, or `None` if it retires on every core.
    #[track_caller]
    fn cause(&self, source: &str) -> Option<Cause> {
        match self.predict(source) {
            Prediction::Retires => None,
            Prediction::Traps(exception) => Some(exception.cause),
            Prediction::Unspecified => panic!("`{source}` is unspecified"),
        }
    }

    /// Sets the hart's privilege mode and `mstatus`.
    fn in_mode(&mut self, mode: Mode, status: u64) -> &mut Fixture {
        self.hart.mode = mode;
        self.hart.set_csr(Csr::MSTATUS, status);
        self
    }
}
