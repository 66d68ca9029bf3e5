"""Coherent read-back."""

from litex.gen import LiteXModule
from litex.soc.interconnect.axi import BURST_INCR, AXIInterface
from litex.soc.interconnect.csr import CSRStorage
from migen import Array, Cat, If, Signal, log2_int


class Sweep(LiteXModule):
    """Copies lines from the CPU's coherent port into RAM, where the host then reads them.

    Bursts make this some twenty times cheaper than reading the port word by word, and the host's
    bus never waits on the CPU: a wedged port just leaves `busy` high. The harts must be at rest.
    """

    def __init__(self, axi: AXIInterface, line_size: int) -> None:
        self.start = CSRStorage(32, name="start", description="The first line's address.")
        self.lines = CSRStorage(24, name="lines", description="Writing starts the copy.")
        self.reset = Signal()
        self.busy = Signal()
        #: The port refused a read since the last reset.
        self.failed = Signal()
        self.fill = Signal()
        self.fill_address = Signal(32)
        self.fill_data = Signal(64)

        assert axi.data_width == 64
        # A burst is in flight on each of two AXI ids, which may answer in any order.
        cursors = Array(Signal(32) for _ in range(2))
        in_flight = Array(Signal() for _ in range(2))
        lane, remaining = Signal(), Signal(24)
        self.comb += [
            axi.ar.valid.eq((remaining != 0) & ~in_flight[lane]),
            axi.ar.id.eq(lane),
            axi.ar.len.eq(line_size // 8 - 1),
            axi.ar.size.eq(log2_int(8)),
            axi.ar.burst.eq(BURST_INCR),
            axi.r.ready.eq(1),
            self.busy.eq(self.lines.re | (remaining != 0) | (Cat(*in_flight) != 0) | self.fill),
        ]
        self.sync += [
            If(self.lines.re, axi.ar.addr.eq(self.start.storage), remaining.eq(self.lines.storage)),
            If(
                axi.ar.valid & axi.ar.ready,
                cursors[lane].eq(axi.ar.addr),
                in_flight[lane].eq(1),
                lane.eq(~lane),
                axi.ar.addr.eq(axi.ar.addr + line_size),
                remaining.eq(remaining - 1),
            ),
            self.fill.eq(axi.r.valid),
            If(
                axi.r.valid,
                self.fill_address.eq(cursors[axi.r.id[0]]),
                self.fill_data.eq(axi.r.data),
                cursors[axi.r.id[0]].eq(cursors[axi.r.id[0]] + 8),
                If(axi.r.last, in_flight[axi.r.id[0]].eq(0)),
                If(axi.r.resp != 0, self.failed.eq(1)),
            ),
            If(
                self.reset,
                [signal.eq(0) for signal in (lane, remaining, self.fill, self.failed, *in_flight)],
            ),
        ]
