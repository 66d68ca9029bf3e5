"""What a CPU must offer to be fuzzed. `AxiCluster` and `WishboneCluster` supply most of it."""

from collections.abc import Sequence
from pathlib import Path

from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from litex.soc.interconnect.axi import AXIInterface
from migen import Signal

from ..clocks import ECP5_HZ
from .bus_taps import Tap
from .external_lines import Plic
from .memory import Port
from .noise import DELAY_BITS


class Cluster(LiteXModule):
    """All the harts of a SoC, with their caches, CLINT and debug bus."""

    harts: int
    #: The core's Verilog.
    sources: Sequence[Path] = ()
    include_folders: Sequence[Path] = ()
    #: Verilog macros, each `NAME` or `NAME=VALUE`.
    defines: Sequence[str] = ()
    #: Other files that the build depends on, such as the headers that `sources` include.
    other_inputs: Sequence[Path] = ()
    #: A digest of the user's RTL that replaces modules of `sources`, or empty.
    changes = ""
    #: A clock, in hertz, at which the cluster meets timing on the fastest grade of the ECP5.
    ecp5_clock = ECP5_HZ
    #: Where the harts fetch first. The monitor memory is put there, and must not be cached.
    boot_address: int
    ram_base: int
    ram: Port
    monitor: Port
    #: Where a hart reads its own number, on cores whose `mhartid` does not give it.
    hart_id_address: int | None = None
    #: The CPU's master buses, whose last transfers a hang shows.
    taps: Sequence[Tap] = ()
    #: "riscv", "jtag", "vexriscv" or "none": the driver for the slave `debug`.
    debug_kind = "none"
    debug: wishbone.Interface | None = None
    #: For write-back caches: a slave port whose reads see cached data, and the caches' line size.
    coherent: AXIInterface | None = None
    line_size = 0
    #: Where the parked harts serve `coherent`, if the CPU has no such port of its own.
    hart_readback_address: int | None = None
    #: A bit for each hart, if the cluster wires those to the harts' machine external interrupts.
    external: Signal | None = None
    plic: Plic | None = None

    def __init__(self) -> None:
        #: Holds all but the debug bus in reset.
        self.reset = Signal()
        self.debug_reset = Signal()
        #: Driven by `TimingNoise`: stalls the memory, and delays single accesses.
        self.stall = Signal()
        self.delay = Signal(DELAY_BITS)
