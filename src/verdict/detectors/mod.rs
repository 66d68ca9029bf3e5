//! The detectors, in order of precedence.
//!
//! One bug trips several detectors: a wrong sum sends a branch the wrong way, which hangs the other
//! harts. So causes are listed before their effects, and the first diagnosis is the verdict.
//!
//! To add a detector, write a file here with a `detect` function of type [`Detector`], and put the
//! file's name in the list below.

use super::context::Detector;

/// Declares each module, and lists its `detect` function in `DETECTORS`.
macro_rules! detectors {
    ($($name:ident,)*) => {
        $(pub mod $name;)*
        pub const DETECTORS: &[Detector] = &[$($name::detect),*];
        const NAMES: &[&str] = &[$(stringify!($name)),*];
    };
}

detectors! {
    assertion,
    missing_logs,
    memory_order,
    block_snapshots,
    logged_values,
    window_handler,
    stray_trap,
    lost_interrupt,
    no_progress,
    hang,
    end_state,
}

/// The detectors that follow `memory_order` in the list.
pub fn after_memory_order() -> impl Iterator<Item = &'static Detector> {
    let named = NAMES.iter().zip(DETECTORS);
    let from_memory_order = named.skip_while(|(name, _)| **name != "memory_order");
    from_memory_order.skip(1).map(|(_, detect)| detect)
}
