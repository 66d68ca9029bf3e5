//! Runs a benchmark's campaigns side by side.

use std::{
    sync::{Mutex, PoisonError},
    thread,
};

use super::error::BenchError;

/// The result of `work` on each task, in order. Up to `jobs` run at once, and none starts after an
/// error.
pub fn map<T: Sync, R: Send>(
    tasks: &[T],
    jobs: usize,
    work: impl AsyncFn(&T) -> Result<R, BenchError> + Sync,
) -> Result<Vec<R>, BenchError> {
    let mut results: Vec<_> = tasks.iter().map(|_| None).collect();
    let queue = Mutex::new(tasks.iter().zip(&mut results));
    let queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let worker = || loop {
        let Some((task, result)) = queue().next() else {
            return Ok::<_, BenchError>(());
        };
        let runtime = tokio::runtime::Runtime::new().map_err(BenchError::System)?;
        let done = runtime.block_on(work(task));
        *result = Some(done.inspect_err(|_| queue().by_ref().for_each(drop))?);
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(worker)).collect();
        let mut workers = workers.into_iter();
        workers.try_for_each(|worker| worker.join().map_err(|_| BenchError::Worker)?)
    })?;
    Ok(results.into_iter().flatten().collect())
}
