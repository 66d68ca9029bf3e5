"""Keeps LiteEth from hanging when packets arrive faster than Etherbone serves them.

A PHY cannot wait. While Etherbone is busy, LiteEth loses bytes from the middle of a frame, and
once it has missed a frame's end it takes no packet again. This buffer drops whole frames:
those that find no room, and those whose last byte has `error` set.
"""

from collections.abc import Sequence

from liteeth.common import eth_phy_description
from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import READ_FIRST, Cat, ClockDomainsRenamer, If, Memory, Signal

from .frame_filter import FrameFilter, Pattern

#: The buffer's size in bytes.
SIZE = 4096
#: How many Etherbone packets the buffer holds.
PACKETS = 8


class FrameBuffer(LiteXModule):
    """A queue of `size` bytes for received Ethernet frames. It passes on only whole frames."""

    def __init__(self, size: int = SIZE) -> None:
        self.sink = sink = stream.Endpoint(eth_phy_description(8))
        self.output = output = stream.Buffer(eth_phy_description(8))
        self.source = output.source

        storage = Memory(9, size, name="hartfuzz_frames")
        writer = storage.get_port(write_capable=True)
        reader = storage.get_port(has_re=True, mode=READ_FIRST)
        self.specials += storage, writer, reader
        head, frame_end, tail, used = (Signal(max=size) for _ in range(4))
        nearly_full, dropping = Signal(), Signal()
        self.comb += [
            sink.ready.eq(1),
            [writer.adr.eq(head), writer.dat_w.eq(Cat(sink.data, sink.last))],
            writer.we.eq(sink.valid & ~sink.error & ~nearly_full & ~dropping),
            reader.adr.eq(tail),
            reader.re.eq((tail != frame_end) & (~output.sink.valid | output.sink.ready)),
            Cat(output.sink.data, output.sink.last).eq(reader.dat_r),
        ]
        self.sync += [
            # Register the fill level, to meet timing at 125 MHz. `nearly_full` is therefore two
            # cycles late.
            used.eq(head - tail),
            nearly_full.eq(used >= size - 8),
            If(writer.we, head.eq(head + 1), If(sink.last, frame_end.eq(head + 1))).Elif(
                sink.valid, head.eq(frame_end), dropping.eq(~sink.last)
            ),
            If(output.sink.ready, output.sink.valid.eq(0)),
            If(reader.re, output.sink.valid.eq(1), tail.eq(tail + 1)),
        ]


def filtered(phy: LiteXModule, patterns: Sequence[Pattern]) -> LiteXModule:
    """Makes an 8-bit LiteEth PHY queue its undamaged frames that match one of `patterns`.

    All other frames are dropped. Returns the same `phy`.
    """
    phy.filter = ClockDomainsRenamer("eth_rx")(FrameFilter(patterns))
    phy.frames = ClockDomainsRenamer("eth_rx")(FrameBuffer())
    phy.frames.autocsr_exclude = set(vars(phy.frames))
    phy.comb += [phy.source.connect(phy.filter.sink), phy.filter.source.connect(phy.frames.sink)]
    phy.source = phy.frames.source
    return phy


def buffered(phy: LiteXModule) -> LiteXModule:
    """Makes an 8-bit LiteEth PHY queue its undamaged frames, and returns the same `phy`.

    With this PHY, pass `PACKETS` to `add_hartfuzz` as `etherbone_packets`.
    """
    return filtered(phy, [{}])
