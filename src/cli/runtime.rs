//! What commands take from the process: threads, an async runtime and signals.

use std::{io, num::NonZeroUsize, thread};

use tokio::signal::unix::{SignalKind, signal};

use super::failure::Failure;

/// The value of `--jobs`, or else the number of cores.
pub fn jobs_or_cores(jobs: Option<u16>) -> usize {
    let cores = || thread::available_parallelism().map_or(1, NonZeroUsize::get);
    jobs.map_or_else(cores, usize::from)
}

/// Drives the async part of a command. Commands that need none start no runtime.
pub fn block_on<T, E>(work: impl Future<Output = Result<T, E>>) -> Result<T, Failure>
where
    Failure: From<E>,
{
    let runtime = tokio::runtime::Runtime::new();
    match runtime {
        Ok(runtime) => runtime.block_on(work).map_err(Failure::from),
        Err(error) => Err(Failure::environment(error)),
    }
}

/// Completes on Ctrl-C or on a CI runner's SIGTERM. From this call on, neither ends the process.
pub fn interrupt() -> io::Result<impl Future<Output = ()>> {
    let mut ctrl_c = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = ctrl_c.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
