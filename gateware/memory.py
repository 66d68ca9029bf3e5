"""Memory with one port for the harts and one for the inner bus, which the host uses."""

from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from migen import READ_FIRST, Array, Cat, If, Memory, Mux, Replicate, Signal, log2_int

from .bus import Arbiter, inner_bus


class Port:
    """A simple memory port. A read or write is held until `ready` is high.

    `read_data` is valid one cycle after that, and then holds its value.
    """

    def __init__(self, data_width: int) -> None:
        self.address = Signal(32)
        self.read = Signal()
        self.read_data = Signal(data_width)
        self.write_mask = Signal(data_width // 8)
        self.write_data = Signal(data_width)
        self.ready = Signal()


class HartMemory(LiteXModule):
    """A memory of `size` bytes, a power of two. The host's `bus` is not coherent with any cache."""

    def __init__(self, size: int) -> None:
        self.bus = inner_bus()
        #: The byte offset that the harts' current access goes to, and whether they may write there.
        self.offset = Signal(log2_int(size))
        self.writable = Signal()


class OnChipMemory(HartMemory):
    """Block RAM. The host's `bus` never delays the harts, and takes a write in one cycle."""

    def __init__(self, name: str, size: int, port: Port) -> None:
        super().__init__(size)
        bus, row_bytes = self.bus, len(port.write_mask)
        shift, words = log2_int(row_bytes), row_bytes // 4

        storage = Memory(8 * row_bytes, size // row_bytes, name=name)
        # Give both ports byte enables, because Vivado's template for a true dual-port block RAM
        # needs the same on both.
        harts, host = (
            storage.get_port(write_capable=True, has_re=True, we_granularity=8, mode=READ_FIRST)
            for _ in range(2)
        )
        self.specials += storage, harts, host

        self.comb += [
            port.ready.eq(1),
            harts.adr.eq(self.offset[shift:]),
            harts.re.eq(port.read),
            harts.we.eq(Mux(self.writable, port.write_mask, 0)),
            harts.dat_w.eq(port.write_data),
            port.read_data.eq(harts.dat_r),
        ]

        write, was_read, word = Signal(), Signal(), Signal(max=max(words, 2))
        self.comb += [
            write.eq(bus.cyc & bus.stb & bus.we),
            word.eq(bus.adr & (words - 1)),
            host.re.eq(bus.cyc & bus.stb & ~bus.we & ~was_read),
            host.adr.eq(bus.adr[shift - 2 :]),
            host.we.eq(Cat(Replicate(write & (word == index), 4) for index in range(words))),
            host.dat_w.eq(Replicate(bus.dat_w, words)),
            bus.dat_r.eq(Array(host.dat_r[32 * i : 32 * i + 32] for i in range(words))[word]),
            bus.ack.eq(write | was_read),
        ]
        self.sync += was_read.eq(host.re)


class ExternalMemory(HartMemory):
    """Memory at the start of the Wishbone `slave`, which must answer every access."""

    def __init__(self, slave: wishbone.Interface, size: int, port: Port) -> None:
        super().__init__(size)
        width = len(port.write_data)
        harts, host = (wishbone.Interface(data_width=bits) for bits in (width, 32))
        # The access is held in registers, so that a reset of the harts cuts no access short.
        self.sync += [
            If(
                ~harts.cyc & (port.read | (port.write_mask != 0)),
                harts.cyc.eq(1),
                harts.adr.eq(self.offset[log2_int(width // 8) :]),
                harts.we.eq(~port.read & self.writable),
                harts.sel.eq(Mux(port.read, (1 << width // 8) - 1, port.write_mask)),
                harts.dat_w.eq(port.write_data),
            ),
            If(harts.ack, harts.cyc.eq(0), If(port.read, port.read_data.eq(harts.dat_r))),
        ]
        self.comb += [
            harts.stb.eq(harts.cyc),
            port.ready.eq(harts.ack),
            self.bus.connect(host, omit={"adr"}),
            host.adr.eq(self.bus.adr[: log2_int(size // 4)]),
        ]
        masters = [wishbone.Interface.like(slave) for _ in range(2)]
        self.submodules += [
            wishbone.Converter(*pair) for pair in zip((harts, host), masters, strict=True)
        ]
        self.arbiter = Arbiter(masters, slave)
