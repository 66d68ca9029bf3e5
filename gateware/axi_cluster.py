"""A cluster (all harts of a CPU) with its own caches, CLINT, debug module and AXI ports."""

from typing import Any

from litex.gen import LiteXModule
from litex.soc.interconnect.axi import BURST_WRAP, AXIInterface
from migen import If, Mux, ResetInserter, Signal

from .bus_taps import taps_of
from .cluster import Cluster
from .device import PAGE_BITS, PAGE_OFFSET
from .memory import Port
from .noise import DELAY_BITS


class BurstPort(LiteXModule):
    """Turns AXI bursts into single accesses of `port`. No burst starts while `stall` is high."""

    def __init__(self, axi: AXIInterface) -> None:
        self.stall = Signal()
        self.port = port = Port(axi.data_width)

        reading, writing, free, read, write = (Signal() for _ in range(5))
        beats_left, size, read_id = Signal(8), Signal(3), Signal(len(axi.ar.id))
        # A mask of the address bits that stay constant during a burst. For a wrapping burst, these
        # are the bits above its length in bytes. For any other burst the mask is 0.
        fixed = Signal(32)

        def start(request: Any) -> list[Any]:
            """The statements that latch the address, beat size and wrapping of an AXI request."""
            span = (request.len + 1) << request.size
            return [
                port.address.eq(request.addr),
                size.eq(request.size),
                fixed.eq(Mux(request.burst == BURST_WRAP, (1 << 32) - span, 0)),
            ]

        following = port.address & fixed | (port.address + (1 << size)) & ~fixed
        self.comb += [
            free.eq(~reading & ~writing & ~axi.b.valid & ~self.stall),
            # Writes have priority. They cannot starve reads, because each write is an eviction that
            # a read has caused.
            axi.aw.ready.eq(free),
            axi.ar.ready.eq(free & ~axi.aw.valid),
            axi.w.ready.eq(writing & port.ready),
            write.eq(axi.w.ready & axi.w.valid),
            port.write_mask.eq(Mux(writing & axi.w.valid, axi.w.strb, 0)),
            port.write_data.eq(axi.w.data),
            port.read.eq(reading & (~axi.r.valid | axi.r.ready)),
            read.eq(port.read & port.ready),
            axi.r.data.eq(port.read_data),
        ]
        self.sync += [
            If(axi.r.ready, axi.r.valid.eq(0)),
            If(axi.b.ready, axi.b.valid.eq(0)),
            If(read | write, port.address.eq(following)),
            If(
                read,
                axi.r.valid.eq(1),
                axi.r.id.eq(read_id),
                axi.r.last.eq(beats_left == 0),
                reading.eq(beats_left != 0),
                beats_left.eq(beats_left - 1),
            ),
            If(write & axi.w.last, writing.eq(0), axi.b.valid.eq(1)),
            If(
                axi.aw.valid & axi.aw.ready,
                writing.eq(1),
                start(axi.aw),
                axi.b.id.eq(axi.aw.id),
            ),
            If(
                axi.ar.valid & axi.ar.ready,
                reading.eq(1),
                start(axi.ar),
                read_id.eq(axi.ar.id),
                beats_left.eq(axi.ar.len),
            ),
        ]


class ReadDelay(LiteXModule):
    """Holds one read from `master` back for `delay` cycles, while later reads go on to `slave`.

    A stall of the whole memory delays all harts alike, so they stay in step. Holding one read back
    delays a single hart.
    """

    def __init__(self, master: AXIInterface) -> None:
        self.delay = Signal(DELAY_BITS)
        self.slave = slave = AXIInterface(data_width=master.data_width, id_width=master.id_width)

        fields = ["addr", "id", "len", "size", "burst"]
        kept = {name: Signal.like(getattr(master.ar, name)) for name in fields}
        holding, remaining = Signal(), Signal(DELAY_BITS)
        take, release, passes = Signal(), Signal(), Signal()
        self.comb += [
            master.aw.connect(slave.aw),
            master.w.connect(slave.w),
            slave.b.connect(master.b),
            slave.r.connect(master.r),
            take.eq(master.ar.valid & ~holding & (self.delay != 0)),
            release.eq(holding & (remaining == 0)),
            # A read with the same id as the held read must wait, because AXI keeps the reads of one
            # id in order.
            passes.eq(Mux(holding, ~release & (master.ar.id != kept["id"]), ~take)),
            master.ar.ready.eq(take | passes & slave.ar.ready),
            slave.ar.valid.eq(release | passes & master.ar.valid),
            [
                getattr(slave.ar, name).eq(Mux(release, kept[name], getattr(master.ar, name)))
                for name in fields
            ],
        ]
        self.sync += [
            If(remaining != 0, remaining.eq(remaining - 1)),
            If(release & slave.ar.ready, holding.eq(0)),
            If(
                take,
                holding.eq(1),
                remaining.eq(self.delay),
                [kept[name].eq(getattr(master.ar, name)) for name in fields],
            ),
        ]


class AxiCluster(Cluster):
    """A cluster with two AXI masters: `memory` to cached RAM, and `io` to the boot address."""

    def __init__(self, memory: AXIInterface, io: AXIInterface) -> None:
        super().__init__()
        self.taps = [*taps_of("memory", None, memory), *taps_of("io", None, io)]
        # Reset the bridges with the CPU: a burst left unfinished would hang the next run.
        self.read_delay = ResetInserter()(ReadDelay(memory))
        self.ram_bursts = ResetInserter()(BurstPort(self.read_delay.slave))
        self.io_bursts = ResetInserter()(BurstPort(io))
        self.ram, self.monitor = self.ram_bursts.port, self.io_bursts.port
        bridges = [self.read_delay, self.ram_bursts, self.io_bursts]
        to_device = [
            request.valid & (request.addr[PAGE_BITS:16] == PAGE_OFFSET >> PAGE_BITS)
            for request in (io.aw, io.ar)
        ]
        self.comb += [
            [bridge.reset.eq(self.reset) for bridge in bridges],
            self.ram_bursts.stall.eq(self.stall),
            # Stall accesses to the test device, to expose a fence that does not wait for them.
            # Fetches of the boot code use this port too, and are not stalled.
            self.io_bursts.stall.eq(self.stall & (to_device[0] | to_device[1])),
            self.read_delay.delay.eq(self.delay),
        ]
