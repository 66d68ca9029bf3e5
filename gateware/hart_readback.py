"""Uses the harts to emulate a coherent port, for a CPU with write-back caches that has none.

A hart that has exited polls `CLAIM`. When a line is wanted, one hart reads the line's address plus
1 from `CLAIM`. That hart loads the line through its caches and stores it to `DATA`, 8 bytes at a
time. The harts' side is in firmware/litex_exit.s.
"""

from litex.gen import LiteXModule
from migen import Cat, If, Signal, log2_int

from .memory import Port

#: The byte offsets of the two registers through which the harts hand over cache lines.
CLAIM, DATA = 0, 8
#: The size of the cache lines that are read back.
LINE_BYTES = 64


class HartReadback(LiteXModule):
    """Answers 64-bit reads on the port `wanted` with data that the harts store to `DATA`.

    The reads must cover whole cache lines.
    """

    def __init__(self, wanted: Port) -> None:
        self.port = port = Port(32)
        #: The address up to which memory has been read back, in ascending order. A write-back below
        #: this address must be dropped, because an outer cache may still evict an older copy.
        self.final_below = Signal(32)

        claimed, low, stored, offered = Signal(), Signal(32), Signal(), Signal()
        register, line_bits = port.address[:4], log2_int(LINE_BYTES)
        self.comb += [
            stored.eq((port.write_mask != 0) & (register == DATA + 4) & claimed),
            offered.eq(wanted.read & ~claimed & (register == CLAIM)),
            port.ready.eq(~stored | wanted.read),
            wanted.ready.eq(stored),
        ]
        self.sync += [
            If(port.read, port.read_data.eq(0)),
            If(port.read & offered, port.read_data.eq(wanted.address | 1), claimed.eq(1)),
            If((port.write_mask != 0) & (register == DATA), low.eq(port.write_data)),
            If(
                stored & wanted.read,
                wanted.read_data.eq(Cat(low, port.write_data)),
                If(wanted.address[:line_bits] == LINE_BYTES - 8, claimed.eq(0)),
                If(wanted.address >= self.final_below, self.final_below.eq(wanted.address + 8)),
            ),
        ]
