//! Handles SIGINT, SIGTERM and SIGHUP.
//!
//! By default a signal ends the process at once, and its children with it: see `process`. A command
//! that has results to save calls [`defer`]. A signal then only asks it to stop.

use std::{
    ffi::c_int,
    io, mem, ptr,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    flag,
    iterator::Signals,
    low_level,
};

use crate::stop::{POLL_INTERVAL, Stop};

/// A second signal within this time is ignored, because `timeout` and a closing terminal each send
/// their signal twice.
const DUPLICATE_SIGNAL_WINDOW: Duration = Duration::from_millis(100);
/// How long a command gets to stop after a signal. One that takes longer is stuck, for example on a
/// pipe that nobody reads, and is ended.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// The cancellation token that the first signal triggers, once the command has called [`defer`].
static STOP: LazyLock<Stop> = LazyLock::new(Stop::default);
/// Whether the command has called [`defer`].
static IS_DEFERRED: AtomicBool = AtomicBool::new(false);
/// The number of the latest signal, or 0.
static LAST_SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Default::default);

/// Installs handlers for SIGINT, SIGTERM and SIGHUP. Under `nohup`, SIGHUP stays ignored.
pub fn install() -> io::Result<()> {
    let mut wanted = vec![SIGINT, SIGTERM];
    wanted.extend((!is_ignored(SIGHUP)).then_some(SIGHUP));
    for &signal in &wanted {
        flag::register_usize(signal, LAST_SIGNAL.clone(), signal as usize)?;
        flag::register(signal, STOP.flag())?;
    }
    let signals = Signals::new(wanted)?;
    thread::Builder::new().spawn(|| watch(signals)).map(drop)
}

/// Makes the first signal request the returned [`Stop`] instead of ending the process.
pub fn defer() -> Stop {
    IS_DEFERRED.store(true, Ordering::SeqCst);
    STOP.clone()
}

/// Ends the process by re-raising the latest signal, so that a calling shell also leaves its loop
/// or script.
pub fn exit_by_signal() -> ! {
    let signal = LAST_SIGNAL.load(Ordering::SeqCst) as c_int;
    // SAFETY: `SIG_DFL` restores the default action, so no handler code is installed.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
    let _ = low_level::raise(signal);
    // Exit explicitly if the signal had no effect, as happens to PID 1 in a container.
    low_level::exit(128 + signal)
}

/// Waits for a signal, and then ends the process. If [`defer`] has been called, it first waits for
/// a second signal or for `STOP_TIMEOUT`.
fn watch(mut signals: Signals) {
    signals.forever().next();
    let start = Instant::now();
    if IS_DEFERRED.load(Ordering::SeqCst) {
        thread::sleep(DUPLICATE_SIGNAL_WINDOW);
        signals.pending().for_each(drop);
        while start.elapsed() < STOP_TIMEOUT && signals.pending().next().is_none() {
            thread::sleep(POLL_INTERVAL);
        }
    }
    exit_by_signal()
}

/// Whether this process is set to ignore `signal`, as SIGHUP is under `nohup`.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`. With no new action, the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
