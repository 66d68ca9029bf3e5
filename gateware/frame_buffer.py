"""Keeps LiteEth from wedging when packets crowd in.

A PHY cannot wait. While Etherbone is busy, LiteEth loses bytes from the middle of a frame, and
once it has missed a frame's end it takes no packet again. This drops whole frames instead.
"""

from liteeth.common import eth_phy_description
from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import READ_FIRST, Cat, ClockDomainsRenamer, If, Memory, Signal

SIZE = 4096
#: How many Etherbone packets it holds.
PACKETS = 8


class FrameBuffer(LiteXModule):
    def __init__(self, size: int = SIZE) -> None:
        self.sink = sink = stream.Endpoint(eth_phy_description(8))
        self.output = output = stream.Buffer(eth_phy_description(8))
        self.source = output.source

        storage = Memory(9, size, name="hartfuzz_frames")
        writer = storage.get_port(write_capable=True)
        reader = storage.get_port(has_re=True, mode=READ_FIRST)
        self.specials += storage, writer, reader
        head, whole, tail, used = (Signal(max=size) for _ in range(4))
        crowded, dropping = Signal(), Signal()
        self.comb += [
            sink.ready.eq(1),
            [writer.adr.eq(head), writer.dat_w.eq(Cat(sink.data, sink.last))],
            writer.we.eq(sink.valid & ~crowded & ~dropping),
            reader.adr.eq(tail),
            reader.re.eq((tail != whole) & (~output.sink.valid | output.sink.ready)),
            Cat(output.sink.data, output.sink.last).eq(reader.dat_r),
        ]
        self.sync += [
            # Two cycles late, to keep the paths short at 125 MHz.
            used.eq(head - tail),
            crowded.eq(used >= size - 8),
            If(writer.we, head.eq(head + 1), If(sink.last, whole.eq(head + 1))).Elif(
                sink.valid, head.eq(whole), dropping.eq(~sink.last)
            ),
            If(output.sink.ready, output.sink.valid.eq(0)),
            If(reader.re, output.sink.valid.eq(1), tail.eq(tail + 1)),
        ]


def buffered(phy: LiteXModule) -> LiteXModule:
    """Gives an 8-bit LiteEth PHY the buffer. Pass `PACKETS` to `add_hartfuzz` then."""
    phy.frames = ClockDomainsRenamer("eth_rx")(FrameBuffer())
    phy.frames.autocsr_exclude = set(vars(phy.frames))
    phy.comb += phy.source.connect(phy.frames.sink)
    phy.source = phy.frames.source
    return phy
