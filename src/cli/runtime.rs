//! What commands take from the process: threads and an async runtime.

use std::{io, num::NonZeroUsize, sync::LazyLock, thread};

use tokio::runtime::Runtime;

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
    // It is never dropped, since that would wait for a worker that is deep in a long run.
    static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(Runtime::new);
    match &*RUNTIME {
        Ok(runtime) => runtime.block_on(work).map_err(Failure::from),
        Err(error) => Err(Failure::environment(error)),
    }
}
