//! The command-line arguments that modify the core or say how to reach a board, shared by the
//! commands that run programs.

use std::{path::PathBuf, time::Duration};

use super::values::parse_time;
use crate::{
    backend::{CoreOptions, LinkOptions},
    report::note,
};

/// What stands in for the packaged core in the simulator.
#[derive(clap::Args)]
pub struct CoreArgs {
    /// Verilog, SystemVerilog or a .f list that stands in for the core's own (may be repeated)
    #[arg(long, value_name = "FILE")]
    rtl: Vec<PathBuf>,
    /// Plant a known fault in the packaged core or the model (may be repeated; a wrong name lists them)
    #[arg(
        long,
        value_name = "NAME",
        conflicts_with = "rtl",
        value_delimiter = ','
    )]
    fault: Vec<String>,
}

impl CoreArgs {
    pub fn options(&self) -> CoreOptions {
        CoreOptions {
            rtl: self.rtl.clone(),
            faults: self.fault.clone(),
            ..CoreOptions::default()
        }
    }
}

/// How to reach a board.
#[derive(clap::Args)]
pub struct BoardArgs {
    /// The csr.json or csr.csv of the board's bitstream
    #[arg(long, value_name = "FILE")]
    csr: Option<PathBuf>,
    /// How long to wait for a board whose link is lost
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_time)]
    patience: Duration,
    /// Reloads or power-cycles a board that stays lost; {target} stands for its address
    #[arg(long, value_name = "COMMAND", requires = "csr")]
    recover: Option<String>,
}

impl BoardArgs {
    pub fn options(&self) -> LinkOptions {
        LinkOptions {
            csr: self.csr.clone(),
            reconnect_timeout: self.patience,
            recovery_command: self.recover.clone(),
            notify: |line| note!("{line}"),
        }
    }
}
