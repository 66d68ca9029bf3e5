"""Reads back what a CPU's write-back caches hold, so that the host sees the true final memory."""

from litex.gen import LiteXModule
from litex.soc.interconnect.axi import BURST_INCR, AXIInterface
from migen import Array, Cat, If, Mux, Signal, log2_int

from .bus import ADDRESS_BITS, inner_bus

#: The port times out after 2^14 cycles. A healthy Rocket answers within about 50.
TIMEOUT_BITS = 14


class CacheReadback(LiteXModule):
    """Copies lines from the CPU's coherent port into RAM, where they can then be read.

    Bursts make this some twenty times cheaper than reading the port word by word, and no bus waits
    on the CPU: a hung port just raises `failed`. The harts must be stopped.
    """

    def __init__(self, axi: AXIInterface, line_size: int, ram_size: int) -> None:
        self.bus = bus = inner_bus()
        #: The word address, on `bus`, of the RAM bank that the harts use.
        self.bank = Signal(ADDRESS_BITS)
        self.first, self.lines, self.start = Signal(32), Signal(24), Signal()
        self.reset = Signal()
        self.busy = Signal()
        #: Set if the coherent port has refused a read, or timed out, since the last reset.
        self.failed = Signal()

        assert axi.data_width == 64
        # The RAM word that each of the two AXI ids fills next. Each id can have one burst in
        # flight, and the two bursts may be answered in any order.
        cursors = Array(Signal(log2_int(ram_size // 4)) for _ in range(2))
        in_flight = Array(Signal() for _ in range(2))
        next_id, remaining, upper = Signal(), Signal(24), Signal()
        idle_cycles, working = Signal(TIMEOUT_BITS + 1), Signal()
        response_id = axi.r.id[0]
        self.comb += [
            axi.ar.valid.eq((remaining != 0) & ~in_flight[next_id]),
            axi.ar.id.eq(next_id),
            axi.ar.len.eq(line_size // 8 - 1),
            axi.ar.size.eq(log2_int(8)),
            axi.ar.burst.eq(BURST_INCR),
            [bus.cyc.eq(axi.r.valid), bus.stb.eq(bus.cyc), bus.we.eq(1), bus.sel.eq(0b1111)],
            bus.adr.eq(self.bank | cursors[response_id]),
            bus.dat_w.eq(Mux(upper, axi.r.data[32:], axi.r.data[:32])),
            axi.r.ready.eq(bus.ack & upper),
            working.eq(self.start | (remaining != 0) | (Cat(*in_flight) != 0)),
            self.busy.eq(working & ~self.failed),
        ]
        self.sync += [
            If(self.start, axi.ar.addr.eq(self.first), remaining.eq(self.lines)),
            If(
                axi.ar.valid & axi.ar.ready,
                cursors[next_id].eq(axi.ar.addr[2:]),
                in_flight[next_id].eq(1),
                next_id.eq(~next_id),
                axi.ar.addr.eq(axi.ar.addr + line_size),
                remaining.eq(remaining - 1),
            ),
            idle_cycles.eq(Mux(self.busy & ~bus.ack, idle_cycles + 1, 0)),
            If(idle_cycles[TIMEOUT_BITS], self.failed.eq(1)),
            If(
                bus.ack,
                upper.eq(~upper),
                cursors[response_id].eq(cursors[response_id] + 1),
                If(upper & axi.r.last, in_flight[response_id].eq(0)),
                If(axi.r.resp != 0, self.failed.eq(1)),
            ),
            If(
                self.reset,
                [signal.eq(0) for signal in (next_id, remaining, upper, self.failed, *in_flight)],
            ),
        ]
