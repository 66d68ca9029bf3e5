//! The build request: all that hartfuzz tells the Python build, which reads it as JSON in
//! `hartfuzz_soc/request.py`. Tests on both sides check the format against
//! `tests/python/request.json`.

use std::{collections::BTreeMap, net::Ipv4Addr};

use serde::Serialize;

use super::{attachment::Attachment, error::SocError, mutants::Mutation, rtl::UserRtl};
use crate::profile::{CpuOption, Litex, Profile};

/// All that the Python build is told, as it is written to `request.json`.
#[derive(Debug, Default, Serialize)]
pub struct Request {
    pub soc: SocRequest,
    /// The board to build for. With none, the build makes a simulator.
    pub board: Option<BoardOptions>,
    /// Asks for the text of these modules of the core in `modules.txt`, in place of a build.
    pub modules: Option<Vec<String>>,
    /// Asks for `outline.json`, which describes a CPU that has no profile yet, in place of a build.
    pub survey: Option<SurveyRequest>,
    pub rtl: UserRtl,
    /// The names of the faults to plant.
    pub faults: Vec<&'static str>,
    /// Asks for mutants in the simulator, and for their list in `mutants.json`.
    pub mutation: Option<Mutation>,
    /// The simulator's optional assertions, waveform and coverage.
    pub instruments: Instruments,
    /// Whether LiteX's own simulation flow makes the simulator.
    pub baseline: bool,
    /// Whether to compile the simulator with little optimisation, so that it builds sooner and runs
    /// slower.
    pub quick: bool,
    /// Whether a quick build will do, if the tuned one is not in the cache.
    pub quick_first: bool,
    /// A digest of the compilers' versions and of the processor that they compile for.
    pub toolchain: String,
    /// The writes to the gateware, as offset and word, that load and start the training program for
    /// the simulator's profile-guided optimisation.
    pub training_writes: Vec<(u32, u32)>,
    /// The folder for `csr.json`, and for `build.json` or a board's files.
    pub output: String,
    /// The folder that holds the executables of all builds.
    pub simulators: String,
}

/// The parts of a profile that shape the hardware.
#[derive(Debug, Default, Serialize)]
pub struct SocRequest {
    pub cpu: String,
    /// The variant of the LiteX CPU class.
    variant: String,
    options: BTreeMap<String, CpuOption>,
    /// The name of the core's port that the CLINT's software interrupt drives.
    software_interrupt: Option<String>,
    /// The name of the core's port that the CLINT's timer interrupt drives.
    timer_interrupt: Option<String>,
    harts: usize,
    ram_base: u64,
    ram_size: u64,
    /// The base of RAM's uncached alias, if it has one.
    uncached_base: Option<u64>,
    clint_base: u64,
    /// How to wire the CPU into the SoC.
    attach: Attachment,
}

impl SocRequest {
    pub fn new(profile: &Profile) -> Result<SocRequest, SocError> {
        let litex = profile.litex.as_ref().ok_or(SocError::NoLitexTable)?;
        Ok(SocRequest {
            harts: profile.harts,
            ram_base: profile.memory.ram_base,
            ram_size: profile.memory.ram_size,
            uncached_base: profile.memory.uncached_base,
            clint_base: profile.memory.clint_base,
            ..SocRequest::of_cpu(litex, profile.memory.clint_stride)?
        })
    }

    /// A request that describes only the CPU, and leaves the harts and the memory map unset.
    pub fn of_cpu(litex: &Litex, clint_stride: Option<u64>) -> Result<SocRequest, SocError> {
        Ok(SocRequest {
            cpu: litex.cpu.clone(),
            variant: litex.variant.clone(),
            options: litex.options.clone(),
            software_interrupt: litex.software_interrupt.clone(),
            timer_interrupt: litex.timer_interrupt.clone(),
            attach: Attachment::new(litex, clint_stride)?,
            ..SocRequest::default()
        })
    }
}

/// Asks the build to examine a CPU that has no profile yet, for `hartfuzz init`.
#[derive(Debug, Serialize)]
pub struct SurveyRequest {
    /// The number of harts that the user asks for.
    pub harts: Option<usize>,
}

/// A board to build for.
#[derive(Clone, Debug, Serialize)]
pub struct BoardOptions {
    pub name: String,
    /// Arguments of the litex-boards platform.
    pub options: BTreeMap<String, String>,
    /// The SoC's clock in hertz, in place of the one in `boards.toml`.
    pub clock: Option<u64>,
    /// UARTBone's baud rate, in place of the board's default.
    pub baud: Option<u32>,
    /// The board's IP address. If one is given, the SoC gets Etherbone.
    pub ip: Option<Ipv4Addr>,
    /// Whether to program the board with the bitstream.
    pub load: bool,
    /// openFPGALoader's name for the board, in place of the one that the build finds.
    pub load_board: Option<String>,
    /// openFPGALoader's name for the cable, in place of the one that the build finds.
    pub load_cable: Option<String>,
    /// Whether the harts' RAM is in the board's SDRAM, and not in block RAM.
    pub dram: bool,
}

impl BoardOptions {
    /// Whether the board is the one that runs in Verilator.
    pub fn is_simulated(&self) -> bool {
        self.name == "sim"
    }
}

/// A simulator's optional features. Each makes it slower, and needs a build of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Instruments {
    /// Keeps the RTL's own assertions, and starts from a random state.
    pub assertions: bool,
    /// Can record a waveform, and watch for pcs.
    pub trace: bool,
    /// Counts Verilator's line coverage.
    pub coverage: bool,
}

impl Instruments {
    /// Whether any of the features is on.
    pub fn any(self) -> bool {
        self != Self::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_written_as_the_python_reads_it() {
        let request = Request {
            soc: SocRequest {
                cpu: "picorv32".into(),
                variant: "standard".into(),
                options: [("BARREL_SHIFTER".into(), CpuOption::Number(1))].into(),
                software_interrupt: Some("softwareInterrupt".into()),
                harts: 2,
                ram_base: 0x4000_0000,
                ram_size: 0x1_0000,
                clint_base: 0x200_0000,
                ..SocRequest::default()
            },
            board: Some(BoardOptions {
                name: "ulx3s".into(),
                options: [("seed".into(), "2".into())].into(),
                clock: Some(25_000_000),
                baud: None,
                ip: Some(Ipv4Addr::new(127, 0, 0, 2)),
                load: false,
                load_board: None,
                load_cable: Some("ft231X".into()),
                dram: true,
            }),
            modules: Some(vec!["DCache".into()]),
            rtl: UserRtl {
                files: vec!["a.v".into()],
                include_folders: vec!["inc".into()],
                defines: vec!["A=1".into()],
                digest: "abc".into(),
            },
            faults: vec!["stale-line"],
            mutation: Some(Mutation {
                count: 200,
                seed: 7,
                modules: vec!["TLB*".into()],
            }),
            toolchain: "def".into(),
            training_writes: vec![(8, 19)],
            output: "out".into(),
            simulators: "simulators".into(),
            ..Request::default()
        };
        let sample = include_str!("../../tests/python/request.json");
        let sample: serde_json::Value = serde_json::from_str(sample).unwrap();
        assert_eq!(serde_json::to_value(request).unwrap(), sample);
    }
}
