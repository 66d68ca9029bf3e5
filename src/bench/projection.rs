//! Estimates a board's speed from the simulator's cycle counts. Nothing is measured on a board.

use clap::ValueEnum;
use serde::Serialize;

use super::throughput::Measurement;
use crate::{
    profile::Profile,
    soc::{Fpga, LOG_PACKING_RATIO, boards},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum SupportedBoard {
    Ulx3s,
    Ecpix5,
    #[value(name = "arty-a7-35")]
    Arty35,
    #[value(name = "arty-a7-100")]
    Arty100,
}

/// An estimate of a board's speed, made from the simulator's cycles.
pub struct Projection {
    /// The board's name, as `--board` takes it.
    pub board: String,
    /// The clock and link of the board for which speeds are projected.
    pub assumptions: Assumptions,
    /// The simulator's reruns that the projection is made from.
    pub reruns: Measurement,
    /// The time that the board would take for `reruns`.
    pub seconds: f64,
}

/// The clock and the link that a projection assumes for a board, and which part limits its speed.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Assumptions {
    pub clock_hz: f64,
    /// The link between host and board, in words, such as `gigabit Ethernet`.
    pub link: &'static str,
    #[serde(rename = "link_bytes_a_second")]
    pub link_bytes_per_second: f64,
    /// The bottleneck: `clock`, `link` or `host`.
    pub limited_by: &'static str,
}

impl SupportedBoard {
    /// The board's name, as `--board` takes it.
    fn name(self) -> String {
        let value = self.to_possible_value().expect("no variant is skipped");
        value.get_name().to_owned()
    }

    /// The class of the board's FPGA, which sets its default clock.
    fn fpga(self) -> Fpga {
        match self {
            Self::Ecpix5 => Fpga::FastEcp5,
            Self::Ulx3s => Fpga::SlowEcp5,
            Self::Arty35 | Self::Arty100 => Fpga::Other,
        }
    }

    /// Estimates this board's time for `reruns`. Its harts, the link and the host's checker work in
    /// parallel, so the slowest sets the pace. Uploads are ignored, as many reruns share each.
    pub fn project(
        self,
        profile: &Profile,
        clock: Option<u64>,
        reruns: &Measurement,
        checking_rate: f64,
    ) -> Projection {
        /// The usable share of an Ethernet link's bandwidth. A read request is as large as its
        /// reply, and the gateware handles the two one after the other.
        const ETHERBONE_SHARE: f64 = 0.5;
        /// The lowest SoC clock, in Hz, at which the ECPIX-5 is taken to use gigabit Ethernet.
        const MIN_GIGABIT_CLOCK: f64 = 32e6;
        let default_hz = boards().default_clock_hz(self.fpga(), profile);
        let clock_hz = clock.unwrap_or(default_hz) as f64;
        let (link, link_bytes_per_second) = match self {
            Self::Ecpix5 if clock_hz >= MIN_GIGABIT_CLOCK => {
                ("gigabit Ethernet", ETHERBONE_SHARE * clock_hz.min(125e6))
            }
            Self::Ecpix5 => ("12 Mbaud UART", 1.2e6),
            Self::Ulx3s => ("3 Mbaud UART", 3e5),
            Self::Arty35 | Self::Arty100 => ("100 Mbit Ethernet", ETHERBONE_SHARE * 12.5e6),
        };
        let stats = &reruns.stats;
        let packed_bytes = reruns.log_bytes as f64 / LOG_PACKING_RATIO;
        let limits = [
            ("clock", stats.cycles as f64 / clock_hz),
            ("link", packed_bytes / link_bytes_per_second),
            ("host", reruns.shared_accesses as f64 / checking_rate),
        ];
        let slower = |a: (_, f64), b: (_, f64)| if b.1 > a.1 { b } else { a };
        let (limited_by, seconds) = limits.into_iter().fold(limits[0], slower);
        Projection {
            board: self.name(),
            assumptions: Assumptions {
                clock_hz,
                link,
                link_bytes_per_second,
                limited_by,
            },
            reruns: reruns.clone(),
            seconds,
        }
    }
}
