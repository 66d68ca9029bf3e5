"""What a CPU must offer to be fuzzed."""

from litex.gen import LiteXModule
from litex.soc.interconnect.axi import AXIInterface
from migen import Record, Signal

DMI_LAYOUT = [
    ("req_valid", 1),
    ("req_ready", 1),
    ("req_addr", 7),
    ("req_op", 2),
    ("req_data", 32),
    ("resp_valid", 1),
    ("resp_data", 32),
]


class Cluster(LiteXModule):
    """All the harts of a SoC, with their caches, CLINT and debug module."""

    harts: int
    #: Where the harts fetch first. The monitor memory is put there.
    boot_address: int
    #: The size of a cache line in bytes.
    line_size: int
    #: Master: cached RAM.
    memory: AXIInterface
    #: Master: uncached I/O.
    io: AXIInterface
    #: Slave: reads that see what the caches hold.
    coherent: AXIInterface

    def __init__(self) -> None:
        #: Holds all but the debug module in reset.
        self.reset = Signal()
        self.debug_reset = Signal()
        #: The RISC-V debug module interface. Responses are always accepted.
        self.dmi = Record(DMI_LAYOUT)
