//! The options `-v` and `-vv`, which turn on logging to stderr.

use tracing::{Level, Subscriber};
use tracing_subscriber::fmt::{MakeWriter, time::uptime};

#[derive(clap::Args)]
pub struct Verbosity {
    /// Say on stderr what the command does; -vv shows the traffic to the target too
    #[arg(short, long, action = clap::ArgAction::Count, global = true, display_order = 900)]
    verbose: u8,
}

impl Verbosity {
    /// A `tracing` subscriber that writes log lines to `writer`. `None` without `-v`.
    pub fn subscriber<W>(&self, writer: W) -> Option<impl Subscriber + Send + Sync + use<W>>
    where
        W: for<'a> MakeWriter<'a> + Send + Sync + 'static,
    {
        let level = match self.verbose {
            0 => return None,
            1 => Level::INFO,
            _ => Level::DEBUG,
        };
        let subscriber = tracing_subscriber::fmt()
            .with_writer(writer)
            .with_max_level(level)
            .with_timer(uptime())
            .with_target(false)
            // Ignore errors in writing the log, so that a closed stderr does not end a campaign.
            .log_internal_errors(false);
        Some(subscriber.finish())
    }
}
