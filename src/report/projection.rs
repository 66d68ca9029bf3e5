//! What a board would do, from the simulator's cycles. No figure here is measured on a board.

use serde::Serialize;

use crate::{campaign::Pass, profile::Profile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum ReadyBoard {
    Ulx3s,
    Ecpix5,
    #[value(name = "arty-a7-35")]
    Arty35,
    #[value(name = "arty-a7-100")]
    Arty100,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Projection {
    pub clock_hz: f64,
    pub link: &'static str,
    pub link_bytes_a_second: f64,
    /// `clock`, `link` or `host`.
    pub limited_by: &'static str,
    /// For the reruns that it is made from.
    #[serde(skip)]
    pub seconds: f64,
}

impl ReadyBoard {
    /// As `usual_clock` in `hartfuzz_soc/boards.py` has it.
    fn clock(self, profile: &Profile) -> f64 {
        let is_rocket = profile
            .litex
            .as_ref()
            .is_some_and(|litex| litex.cpu == "rocket");
        let fastest_ecp5 = if is_rocket { 16e6 } else { 40e6 };
        match self {
            Self::Ecpix5 => fastest_ecp5,
            Self::Ulx3s => fastest_ecp5 * 0.8,
            Self::Arty35 | Self::Arty100 => 50e6,
        }
    }

    /// The harts, the link and the host's checker work side by side, so the slowest sets the pace.
    /// An upload is spread over enough reruns not to count.
    pub fn project(
        self,
        profile: &Profile,
        clock: Option<u64>,
        reruns: &Pass,
        checking_rate: f64,
    ) -> Projection {
        /// A read takes a request as long as its answer, and the gateware serves them in turn.
        const ETHERBONE_SHARE: f64 = 0.5;
        const LEAST_GIGABIT_CLOCK: f64 = 32e6;
        let clock_hz = clock.map_or(self.clock(profile), |hertz| hertz as f64);
        let (link, link_bytes_a_second) = match self {
            Self::Ecpix5 if clock_hz >= LEAST_GIGABIT_CLOCK => {
                ("gigabit Ethernet", ETHERBONE_SHARE * clock_hz.min(125e6))
            }
            Self::Ecpix5 | Self::Ulx3s => ("1 Mbaud UART", 1e5),
            Self::Arty35 | Self::Arty100 => ("100 Mbit Ethernet", ETHERBONE_SHARE * 12.5e6),
        };
        let effort = &reruns.effort;
        let limits = [
            ("clock", effort.cycles as f64 / clock_hz),
            ("link", reruns.log_bytes as f64 / link_bytes_a_second),
            ("host", reruns.shared_accesses as f64 / checking_rate),
        ];
        let slower = |a: (_, f64), b: (_, f64)| if b.1 > a.1 { b } else { a };
        let (limited_by, seconds) = limits.into_iter().fold(limits[0], slower);
        Projection {
            clock_hz,
            link,
            link_bytes_a_second,
            limited_by,
            seconds,
        }
    }
}
