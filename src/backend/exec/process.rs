//! Runs a simulator so that nothing of it outlives the run.
//!
//! The simulator joins a process group of its own, and so do the children of a wrapper script. The
//! group's leader is a guard that waits on a pipe from this process. If this process dies, even by
//! SIGKILL, the pipe closes and the guard ends the group.

use std::{
    ffi::OsString,
    fs::File,
    io,
    os::unix::process::CommandExt,
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use tokio::process::{Child, Command};

use super::{ExecError, scratch::Scratch};

const GUARD: &str = r#"trap '' TERM HUP INT; read -r _; rm -rf -- "$1"; kill -s KILL 0"#;
/// The time between SIGTERM and SIGKILL, in which Spike writes the signature as it stands.
const GRACE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(100);

/// How the simulator exited, or `None` if it had to be stopped after `timeout`.
pub async fn run(
    program: &Path,
    arguments: &[OsString],
    scratch: &Scratch,
    timeout: Duration,
) -> Result<Option<ExitStatus>, ExecError> {
    let failed = |program: &Path, cause| ExecError::Start {
        program: program.display().to_string(),
        cause,
    };
    let shell = Path::new("/bin/sh");
    let group = Group::new(shell, scratch.folder()).map_err(|cause| failed(shell, cause))?;
    let output = File::create(scratch.output())?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .process_group(group.id())
        .kill_on_drop(true);
    command
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output);
    let supervise = async {
        let mut simulator = command.spawn()?;
        let status = wait(&mut simulator, timeout).await?;
        if status.is_none() {
            group.signal(libc::SIGTERM);
            wait(&mut simulator, GRACE).await?;
        }
        Ok(status)
    };
    supervise.await.map_err(|cause| failed(program, cause))
}

/// Counts ticks, so that time spent stopped or suspended does not make a hang.
async fn wait(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    for _ in 0..limit.as_millis().div_ceil(TICK.as_millis()) {
        if let Ok(status) = tokio::time::timeout(TICK, child.wait()).await {
            return status.map(Some);
        }
    }
    Ok(None)
}

struct Group {
    guard: std::process::Child,
}

impl Group {
    fn new(shell: &Path, folder: &Path) -> io::Result<Group> {
        let mut command = std::process::Command::new(shell);
        command
            .args(["-c", GUARD, "hartfuzz-guard"])
            .arg(folder)
            .process_group(0);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Ok(Group {
            guard: command.spawn()?,
        })
    }

    fn id(&self) -> libc::pid_t {
        self.guard.id() as libc::pid_t
    }

    fn signal(&self, signal: libc::c_int) {
        // SAFETY: `killpg` touches no memory. The guard is not reaped before `drop` ends, so the id
        // cannot have passed to another group.
        unsafe { libc::killpg(self.id(), signal) };
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(libc::SIGKILL);
        let _ = self.guard.wait();
    }
}
