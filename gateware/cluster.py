"""`Cluster`, the interface between a CPU and the test hardware.

The subclasses `AxiCluster` and `WishboneCluster` implement most of it.
"""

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
    #: A digest of the user's RTL that replaces modules of `sources`. Empty if there is no such RTL.
    changes = ""
    #: A clock frequency, in hertz, at which the cluster meets timing on the fastest ECP5 grade.
    ecp5_clock = ECP5_HZ
    #: Where the harts fetch first. The monitor memory, which holds the boot code, is mapped at this
    #: address and must not be cached.
    boot_address: int
    ram_base: int
    #: The ports on which the harts access RAM and the monitor memory (which holds the boot code).
    ram: Port
    monitor: Port
    #: Where a hart reads its own number, on cores whose `mhartid` does not give it.
    hart_id_address: int | None = None
    #: Observers of the CPU's master buses. The report of a hang shows their last transfers.
    taps: Sequence[Tap] = ()
    #: Which of the host's debug drivers uses the bus `debug`: "riscv", "jtag", "vexriscv" or
    #: "none".
    debug_kind = "none"
    debug: wishbone.Interface | None = None
    #: For write-back caches: a slave port whose reads see cached data, and the caches' line size.
    coherent: AXIInterface | None = None
    line_size = 0
    #: The address of `HartReadback`'s registers, if the CPU has no coherent port of its own and its
    #: harts serve `coherent` after they exit.
    hart_readback_address: int | None = None
    #: Each hart's machine external interrupt input, one bit a hart. `None` if they are not wired.
    external: Signal | None = None
    plic: Plic | None = None

    def __init__(self) -> None:
        #: Holds the whole cluster in reset, except for its debug bus.
        self.reset = Signal()
        self.debug_reset = Signal()
        #: Driven by `TimingNoise`: `stall` stops the memory, and `delay` holds back one access.
        self.stall = Signal()
        self.delay = Signal(DELAY_BITS)
