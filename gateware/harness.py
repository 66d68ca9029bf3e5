"""Wires a cluster to its memories and to the host's bus."""

from litex.soc.integration.soc import SoC, SoCRegion
from migen import ResetInserter, log2_int

from . import debug_bridge, run_control
from .cluster import Cluster
from .memory import BurstPort, SharedMemory
from .noise import ReadDelay, TimingNoise
from .sweep import Sweep

# Changes whenever the host must drive the gateware differently.
INTERFACE_VERSION = 1

# The monitor is uncached memory at the boot address. The host puts code in its lower half, which
# the harts cannot write. The upper half takes their snapshots, and its last 8 bytes their exits.
MONITOR_SIZE = 0x1000
EXIT_OFFSET = MONITOR_SIZE - 8

WINDOWS = {
    "hartfuzz_wait": 0x2000_0000,
    "hartfuzz_dmi": 0x2001_0000,
    "hartfuzz_monitor": 0x2002_0000,
    "hartfuzz_ram": 0x4000_0000,
}


def add_harness(soc: SoC, cluster: Cluster, ram_base: int, ram_size: int) -> None:
    """Adds `cluster` to a SoC whose own bus belongs to the host.

    The harts are no masters of that bus and none of its slaves waits for them, so it stays usable
    when they are wedged.
    """
    soc.cluster = cluster
    soc.run = run = run_control.RunControl(cluster.harts)
    soc.noise = noise = TimingNoise()
    soc.sweep = sweep = Sweep(cluster.coherent, cluster.line_size)
    soc.debug_bridge = bridge = debug_bridge.DebugBridge(cluster.dmi)
    # A burst that outlived a reset of the CPU would wedge the next run.
    soc.read_delay = read_delay = ResetInserter()(ReadDelay(cluster.memory))
    soc.ram_port = ram_port = ResetInserter()(BurstPort(read_delay.slave))
    soc.io_port = io_port = ResetInserter()(BurstPort(cluster.io))
    soc.ram = ram = SharedMemory("hartfuzz_ram", ram_size, ram_port)
    soc.monitor = monitor = SharedMemory("hartfuzz_monitor", MONITOR_SIZE, io_port)
    # Keeps LiteX from mapping the memories into the CSR space too.
    ram.autocsr_exclude = monitor.autocsr_exclude = set(vars(ram))

    reset_together = [cluster, read_delay, ram_port, io_port, sweep]
    half = log2_int(MONITOR_SIZE) - 1
    exit_address = cluster.boot_address + EXIT_OFFSET
    soc.comb += [
        [part.reset.eq(run.hold.storage[0]) for part in reset_together],
        cluster.debug_reset.eq(run.hold.storage[1]),
        noise.seed.eq(run.seed.storage),
        noise.enable.eq(run.running),
        ram_port.stall.eq(noise.stall),
        read_delay.delay.eq(noise.delay),
        monitor.writable.eq(io_port.address[half:] == exit_address >> half),
        run.exit.eq(io_port.write_mask[0] & (io_port.address == exit_address)),
        run.exit_hart.eq(io_port.write_data[:8]),
        run.exit_status.eq(io_port.write_data[8:16]),
        run.sweep_busy.eq(sweep.busy),
        run.sweep_failed.eq(sweep.failed),
        ram.fill.eq(sweep.fill),
        ram.fill_address.eq(sweep.fill_address),
        ram.fill_data.eq(sweep.fill_data),
    ]

    for name, bus, size in [
        ("hartfuzz_wait", run.bus, run_control.WINDOW_SIZE),
        ("hartfuzz_dmi", bridge.bus, debug_bridge.WINDOW_SIZE),
        ("hartfuzz_monitor", monitor.bus, MONITOR_SIZE),
        ("hartfuzz_ram", ram.bus, ram_size),
    ]:
        soc.bus.add_slave(name, bus, SoCRegion(origin=WINDOWS[name], size=size, cached=False))
    soc.add_constant("hartfuzz_version", INTERFACE_VERSION)
    soc.add_constant("hartfuzz_harts", cluster.harts)
    soc.add_constant("hartfuzz_boot_address", cluster.boot_address)
    soc.add_constant("hartfuzz_line_size", cluster.line_size)
    soc.add_constant("hartfuzz_ram_base", ram_base)
