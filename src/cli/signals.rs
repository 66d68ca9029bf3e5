//! SIGINT, SIGTERM and SIGHUP.
//!
//! A signal ends the process at once, and its children with it: see `process`. A command that has
//! results to save calls [`defer`], and then ends by itself when asked to.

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

/// `timeout` and a terminal that closes each send their signal twice. Within this time, two are one.
const ECHO: Duration = Duration::from_millis(100);
/// A command that has not ended this long after a signal is stuck, as on a pipe that nobody reads.
const PATIENCE: Duration = Duration::from_secs(5);

static STOP: LazyLock<Stop> = LazyLock::new(Stop::default);
static IS_DEFERRED: AtomicBool = AtomicBool::new(false);
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Default::default);

/// Takes over the three signals. Under `nohup`, SIGHUP stays ignored.
pub fn install() -> io::Result<()> {
    let mut wanted = vec![SIGINT, SIGTERM];
    wanted.extend((!is_ignored(SIGHUP)).then_some(SIGHUP));
    for &signal in &wanted {
        flag::register_usize(signal, RECEIVED.clone(), signal as usize)?;
        flag::register(signal, STOP.flag())?;
    }
    let signals = Signals::new(wanted)?;
    thread::Builder::new().spawn(|| watch(signals)).map(drop)
}

/// From now on, the first signal only requests the stop that this returns.
pub fn defer() -> Stop {
    IS_DEFERRED.store(true, Ordering::SeqCst);
    STOP.clone()
}

/// Ends the process as the latest signal would have, so that a shell leaves its loop or script.
pub fn exit_by_signal() -> ! {
    let signal = RECEIVED.load(Ordering::SeqCst) as c_int;
    // SAFETY: the default action takes no handler.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
    let _ = low_level::raise(signal);
    // The first process of a container outlives its own signals.
    low_level::exit(128 + signal)
}

fn watch(mut signals: Signals) {
    signals.forever().next();
    let start = Instant::now();
    if IS_DEFERRED.load(Ordering::SeqCst) {
        thread::sleep(ECHO);
        signals.pending().for_each(drop);
        while start.elapsed() < PATIENCE && signals.pending().next().is_none() {
            thread::sleep(POLL_INTERVAL);
        }
    }
    exit_by_signal()
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`. With no new action, the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
