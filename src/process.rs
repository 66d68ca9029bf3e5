//! Makes sure that child processes end when hartfuzz does.
//!
//! Children join a process group, and so do their own children. The group's leader is a shell that
//! waits on a pipe from this process. If this process dies, even by SIGKILL, the pipe closes and
//! the shell kills the group.

use std::{
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
    path::Path,
    process::{self, Child, Command, ExitStatus, Stdio},
};

/// The shell that leads each group.
pub const SHELL: &str = "/bin/sh";
/// The script of a group's leader: when its stdin closes, it kills the group. `$1` is a folder to
/// remove, or empty. The removal is retried because a member may still be writing there.
const LEADER_SCRIPT: &str = r#"trap '' TERM HUP INT; read -r _; kill -s TERM 0
[ -z "$1" ] || for _ in 1 2 3; do rm -rf -- "$1" && break; done; kill -s KILL 0"#;

/// A process group that is killed when this value is dropped or this process dies.
///
/// The terminal's Ctrl-C does not reach the group, so the owner decides when its members stop.
#[derive(Debug)]
pub struct ProcessGroup {
    /// The shell that leads the group, and kills it if this process dies.
    leader: Child,
}

impl ProcessGroup {
    pub fn new() -> io::Result<ProcessGroup> {
        ProcessGroup::with_scratch(Path::new(""))
    }

    /// A group that also removes `folder` if this process dies. A drop leaves the folder alone.
    pub fn with_scratch(folder: &Path) -> io::Result<ProcessGroup> {
        let leader = Command::new(SHELL)
            .args(["-c", LEADER_SCRIPT, "hartfuzz-guard"])
            .arg(folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(ProcessGroup { leader })
    }

    /// Makes `command` start its process in this group. For tokio, pass `command.as_std_mut()`.
    pub fn add(&self, command: &mut Command) {
        command.process_group(self.id());
    }

    /// Asks the members to stop, with SIGTERM.
    pub fn terminate(&self) {
        self.signal(libc::SIGTERM);
    }

    /// Stops the members with SIGKILL. No command may be added afterwards.
    pub fn kill(&self) {
        self.signal(libc::SIGKILL);
    }

    /// The process group's id, which is its leader's pid.
    fn id(&self) -> libc::pid_t {
        self.leader.id() as libc::pid_t
    }

    fn signal(&self, signal: libc::c_int) {
        // SAFETY: `killpg` touches no memory. The leader is not reaped before `drop` ends, so the
        // id cannot have passed to another group.
        unsafe { libc::killpg(self.id(), signal) };
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill();
        let _ = self.leader.wait();
    }
}

/// Has the kernel send SIGTERM to the process of `command` when the thread that starts it ends.
///
/// Use this in place of a [`ProcessGroup`] for a command that may need the terminal, or may leave a
/// server running on purpose.
pub fn terminate_with_parent(command: &mut Command) {
    let parent = process::id() as libc::pid_t;
    // SAFETY: the closure makes two system calls, and neither allocates nor locks.
    unsafe {
        command.pre_exec(move || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            match libc::getppid() == parent {
                true => Ok(()),
                false => Err(io::ErrorKind::Interrupted.into()),
            }
        });
    }
}

/// Runs a command of the user's on our standard streams. It ends if this process does.
pub fn run_in_foreground(command: &mut Command) -> io::Result<ExitStatus> {
    // On a terminal, keep the command in our own process group: only that group may read the
    // terminal, and Ctrl-C then reaches all the command's children.
    if io::stdin().is_terminal() {
        terminate_with_parent(command);
        return command.status();
    }
    let group = ProcessGroup::new()?;
    group.add(command);
    command.status()
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    /// Starts a child and a grandchild that ignore SIGTERM, calls `end`, and waits for both to die.
    fn assert_members_die(group: ProcessGroup, end: impl FnOnce(ProcessGroup)) {
        let mut command = Command::new(SHELL);
        command.args(["-c", "trap '' TERM; (sleep 60; echo survived) & echo; wait"]);
        group.add(&mut command);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = child.stdout.take().unwrap();
        stdout.read_exact(&mut [0]).unwrap();
        end(group);
        assert_eq!(io::read_to_string(stdout).unwrap(), "");
        assert!(!child.wait().unwrap().success());
    }

    #[test]
    fn a_drop_kills_children_and_grandchildren() {
        assert_members_die(ProcessGroup::new().unwrap(), drop);
    }

    #[test]
    fn the_death_of_the_owner_kills_the_group_and_removes_its_scratch_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let group = ProcessGroup::with_scratch(scratch.path()).unwrap();
        assert_members_die(group, |mut group| {
            // `wait` first closes the leader's stdin, as the death of this process would.
            group.leader.wait().unwrap();
            std::mem::forget(group);
        });
        assert!(!scratch.path().exists());
    }
}
