//! What a backend can do, and what it needs.

/// What a backend supports. Callers test these flags, and never ask which backend they have. Each
/// flag is `false` by default.
///
/// A target states its capabilities before anything is built. A running backend may clear those
/// that depend on its SoC, such as `block_snapshots`.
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
    /// The CPU's wiring (reset, memory, interrupt lines) may be wrong, so `doctor` can check it.
    pub has_wiring_to_check: bool,
    /// hartfuzz's gateware surrounds the CPU: it holds the RAM, and drives the reset.
    pub has_gateware: bool,
    /// The `--target` text holds no address or command, so it is safe to use even when it comes
    /// from someone else's finding or campaign file.
    pub safe_from_untrusted_file: bool,
    /// A finding made on this target can be replayed in the RTL simulator.
    pub replays_in_simulator: bool,
    /// The target is one device, which only one worker can use at a time.
    pub single_device: bool,
    /// A run may fail because of the clock, the power or the link, and may not repeat with the same
    /// timing seed.
    pub may_glitch: bool,
    /// A hart can be halted at the start of each block of the program, to read its registers.
    pub block_snapshots: bool,
    /// The SoC can rerun a program and filter its logs without the host.
    pub on_chip_reruns: bool,
    /// One job can make several runs, and gives the whole observation of each. It may make fewer
    /// than it is asked for.
    pub packs_runs: bool,
    /// When an uploaded program is rerun, earlier runs affect the timing of later ones. To replay a
    /// run, the runs before it must therefore be repeated too.
    pub reruns_depend_on_earlier_runs: bool,
    /// Uploading a program takes far longer than running it, so by default the backend picks how
    /// many times each program runs.
    pub slow_upload: bool,
    /// The next program can be uploaded while the current one runs.
    pub preloads: bool,
}
