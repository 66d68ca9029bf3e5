//! The number of worker threads, and the async runtime that commands share.

use std::{io, num::NonZeroUsize, sync::LazyLock, thread};

use tokio::runtime::Runtime;

use super::failure::Failure;

/// The value of `--jobs`, or else the number of cores.
pub fn jobs_or_cores(jobs: Option<u16>) -> usize {
    let cores = || thread::available_parallelism().map_or(1, NonZeroUsize::get);
    jobs.map_or_else(cores, usize::from)
}

/// Runs the async part of a command to completion. The runtime is started on the first call.
pub fn block_on<T, E>(work: impl Future<Output = Result<T, E>>) -> Result<T, Failure>
where
    Failure: From<E>,
{
    // The runtime is a static so that it is never dropped: a drop would wait for any worker that is
    // in the middle of a long run.
    static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(Runtime::new);
    match &*RUNTIME {
        Ok(runtime) => runtime.block_on(work).map_err(Failure::from),
        Err(error) => Err(Failure::environment(error)),
    }
}
