//! What a backend can do, and what it needs.

/// The answers that callers get in place of a backend's identity. Each is `false` by default.
///
/// A target states them before anything is built. A running backend may withdraw those that
/// depend on its SoC, such as `block_snapshots`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capabilities {
    /// Programs run on a CPU under test, and not on hartfuzz's own model of one.
    pub real_core: bool,
    /// The target is built from Verilog, so it takes `--rtl`, counts cycles, and can have
    /// assertions, line coverage and waveforms.
    pub builds_rtl: bool,
    /// The target takes `--fault`.
    pub plants_faults: bool,
    /// The target takes `--csr`, the description of the bitstream that is loaded.
    pub needs_csr: bool,
    /// A user has attached the CPU, so `doctor` has something to try.
    pub has_hooks: bool,
    /// hartfuzz's gateware surrounds the CPU: it holds the RAM, and drives the reset.
    pub has_gateware: bool,
    /// The target's name holds no address or command, so it is safe to take from someone else's file.
    pub self_contained: bool,
    /// A finding made on this target can be replayed in the RTL simulator.
    pub replays_in_simulator: bool,
    /// The target is one device, which only one worker can use at a time.
    pub exclusive: bool,
    /// A run may fail through the clock, the power or the link, and need not repeat with its seed.
    pub may_glitch: bool,
    /// A hart can be halted at each block for a snapshot.
    pub block_snapshots: bool,
    /// The SoC can rerun a program and filter its logs without the host.
    pub on_chip_reruns: bool,
    /// The earlier runs of an upload affect the timing of a later one, so a replay repeats them.
    pub stateful_reruns: bool,
    /// An upload costs far more than a run, so the backend picks the number of runs by default.
    pub slow_upload: bool,
    /// The next program can be uploaded while the current one runs.
    pub preloads: bool,
}
