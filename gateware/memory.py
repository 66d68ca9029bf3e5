"""On-chip memory with one port for the harts and one for the host."""

from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from litex.soc.interconnect.axi import AXIInterface
from migen import READ_FIRST, Array, If, Memory, Mux, Replicate, Signal, log2_int


class BurstPort(LiteXModule):
    """Turns incrementing AXI bursts into one access of a synchronous memory a cycle.

    `read_data` must follow `read` by one cycle and then hold. No burst starts during `stall`.
    """

    def __init__(self, axi: AXIInterface) -> None:
        self.stall = Signal()
        self.address = Signal(32)
        self.read = Signal()
        self.read_data = axi.r.data
        self.write_mask = Signal(axi.data_width // 8)
        self.write_data = axi.w.data

        reading, writing, free, write = Signal(), Signal(), Signal(), Signal()
        beats_left, size, read_id = Signal(8), Signal(3), Signal(len(axi.ar.id))
        self.comb += [
            free.eq(~reading & ~writing & ~axi.b.valid & ~self.stall),
            # Writes go first. They are evictions, so they cannot starve the reads that cause them.
            axi.aw.ready.eq(free),
            axi.ar.ready.eq(free & ~axi.aw.valid),
            axi.w.ready.eq(writing),
            write.eq(writing & axi.w.valid),
            self.read.eq(reading & (~axi.r.valid | axi.r.ready)),
            self.write_mask.eq(Mux(write, axi.w.strb, 0)),
        ]
        self.sync += [
            If(axi.r.ready, axi.r.valid.eq(0)),
            If(axi.b.ready, axi.b.valid.eq(0)),
            If(self.read | write, self.address.eq(self.address + (1 << size))),
            If(
                self.read,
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
                self.address.eq(axi.aw.addr),
                size.eq(axi.aw.size),
                axi.b.id.eq(axi.aw.id),
            ),
            If(
                axi.ar.valid & axi.ar.ready,
                reading.eq(1),
                self.address.eq(axi.ar.addr),
                size.eq(axi.ar.size),
                read_id.eq(axi.ar.id),
                beats_left.eq(axi.ar.len),
            ),
        ]


class SharedMemory(LiteXModule):
    """`size` bytes, a power of two, behind `port`. Addresses wrap.

    The host's `bus` is not coherent with any cache. It never delays the harts, and answers while
    they are in reset. `fill` writes 64 bits through the same port: leave `bus` idle meanwhile.
    """

    def __init__(self, name: str, size: int, port: BurstPort) -> None:
        row_bytes = len(port.write_mask)
        shift = log2_int(row_bytes)
        self.bus = bus = wishbone.Interface(data_width=32, address_width=32, addressing="word")
        self.writable = Signal(reset=1)
        self.fill = Signal()
        self.fill_address = Signal(32)
        self.fill_data = Signal(64)

        storage = Memory(8 * row_bytes, size // row_bytes, name=name)
        harts = storage.get_port(write_capable=True, has_re=True, we_granularity=8, mode=READ_FIRST)
        host = storage.get_port(write_capable=True, has_re=True, we_granularity=32, mode=READ_FIRST)
        self.specials += storage, harts, host

        self.comb += [
            harts.adr.eq(port.address[shift:]),
            harts.re.eq(port.read),
            harts.we.eq(Mux(self.writable, port.write_mask, 0)),
            harts.dat_w.eq(port.write_data),
            port.read_data.eq(harts.dat_r),
        ]

        request, word, fill_word = Signal(), Signal(shift - 2), Signal(shift - 2)
        words = row_bytes // 4
        self.comb += [
            request.eq(bus.cyc & bus.stb & ~bus.ack),
            word.eq(bus.adr),
            fill_word.eq(self.fill_address[2:]),
            host.re.eq(request),
            host.adr.eq(Mux(self.fill, self.fill_address[shift:], bus.adr[shift - 2 :])),
            host.we.eq(Mux(self.fill, 0b11 << fill_word, (request & bus.we) << word)),
            host.dat_w.eq(
                Replicate(Mux(self.fill, self.fill_data, Replicate(bus.dat_w, 2)), words // 2)
            ),
            bus.dat_r.eq(Array(host.dat_r[32 * i : 32 * i + 32] for i in range(words))[word]),
        ]
        self.sync += bus.ack.eq(request)
