//! Runs a simulator so that none of its processes outlives the run, not even the children of a
//! wrapper script.

use std::{
    ffi::OsString,
    fs::File,
    io,
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use tokio::process::{Child, Command};

use super::{error::ExecError, scratch::RunFolder};
use crate::process::{ProcessGroup, SHELL};

/// The time between SIGTERM and SIGKILL. Spike uses it to write the signature of an unfinished run.
const TERMINATE_GRACE: Duration = Duration::from_secs(2);
/// The unit in which a timeout is counted.
const WAIT_TICK: Duration = Duration::from_millis(100);

/// Runs the simulator, and returns its exit status, or `None` if it had to be stopped after
/// `timeout`.
pub async fn run(
    program: &Path,
    arguments: &[OsString],
    scratch: &RunFolder,
    timeout: Duration,
) -> Result<Option<ExitStatus>, ExecError> {
    let failed = |program: &Path, cause| ExecError::Start {
        program: program.display().to_string(),
        cause,
    };
    let group = ProcessGroup::with_scratch(scratch.folder())
        .map_err(|cause| failed(Path::new(SHELL), cause))?;
    let output = File::create(scratch.output())?;
    let mut command = Command::new(program);
    group.add(command.as_std_mut());
    command
        .args(arguments)
        .kill_on_drop(true)
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output);
    let supervise = async {
        let mut simulator = command.spawn()?;
        let status = wait(&mut simulator, timeout).await?;
        if status.is_none() {
            group.terminate();
            wait(&mut simulator, TERMINATE_GRACE).await?;
        }
        Ok(status)
    };
    supervise.await.map_err(|cause| failed(program, cause))
}

/// Waits up to `limit` for `child` to exit. The wait is counted in short ticks, so that time in
/// which hartfuzz is suspended does not count towards a hang.
async fn wait(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    for _ in 0..limit.as_millis().div_ceil(WAIT_TICK.as_millis()) {
        if let Ok(status) = tokio::time::timeout(WAIT_TICK, child.wait()).await {
            return status.map(Some);
        }
    }
    Ok(None)
}
