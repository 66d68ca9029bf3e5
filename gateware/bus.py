"""Small Wishbone parts for the inner bus, on which the host reaches memories and registers.

The host's accesses get to this bus through the link guard (link_guard.py).
"""

from collections.abc import Mapping, Sequence

from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from migen import Array, Case, If, Signal

from .registers import HF, word

#: The width of a word address on the inner bus.
ADDRESS_BITS = word(HF.WINDOW_SIZE).bit_length() - 1


def inner_bus() -> wishbone.Interface:
    """A new interface of the 32-bit Wishbone bus to the harness's memories and registers."""
    return wishbone.Interface(data_width=32, adr_width=ADDRESS_BITS, addressing="word")


class Arbiter(LiteXModule):
    """A fixed-priority arbiter that decides anew for each access. The first master wins.

    LiteX's own arbiter would let a busy master keep the bus.
    """

    def __init__(self, masters: Sequence[wishbone.Interface], slave: wishbone.Interface) -> None:
        owner, last_owner = (Signal(max=len(masters) + 1) for _ in range(2))
        unfinished = Signal()
        self.comb += [
            [If(m.cyc & m.stb, owner.eq(index)) for index, m in reversed([*enumerate(masters)])],
            If(unfinished, owner.eq(last_owner)),
            [
                getattr(slave, name).eq(Array(getattr(master, name) for master in masters)[owner])
                for name in ("cyc", "stb", "we", "adr", "sel", "dat_w")
            ],
            [master.ack.eq(slave.ack & (owner == index)) for index, master in enumerate(masters)],
            [master.dat_r.eq(slave.dat_r) for master in masters],
        ]
        self.sync += [last_owner.eq(owner), unfinished.eq(slave.cyc & slave.stb & ~slave.ack)]


class Decoder(LiteXModule):
    """Sends an access to the last slave whose offset is not above its address."""

    def __init__(
        self, master: wishbone.Interface, slaves: Mapping[int, wishbone.Interface]
    ) -> None:
        """`slaves` maps the byte offset at which each slave starts to its bus."""
        chosen, buses = Signal(max=len(slaves)), [slaves[offset] for offset in sorted(slaves)]
        page = word(HF.IDENTITY).bit_length() - 1
        for index, (offset, slave) in enumerate(zip(sorted(slaves), buses, strict=True)):
            self.comb += [
                If(master.adr[page:] >= word(offset) >> page, chosen.eq(index)),
                master.connect(slave, keep={"stb", "we", "adr", "sel", "dat_w"}),
                slave.cyc.eq(master.cyc & (chosen == index)),
            ]
        self.comb += [
            master.ack.eq(Array(slave.ack for slave in buses)[chosen]),
            master.dat_r.eq(Array(slave.dat_r for slave in buses)[chosen]),
        ]


class Registers(LiteXModule):
    """A register file. Each mapping is keyed by a register's byte offset in registers.h.

    A signal in `strobes` is high for the cycle after its register is written.
    """

    def __init__(
        self,
        readable: Mapping[int, Signal],
        writable: Mapping[int, Signal],
        strobes: Mapping[int, Signal],
    ) -> None:
        self.bus = bus = inner_bus()
        index, request = bus.adr[:5], Signal()
        self.comb += request.eq(bus.cyc & bus.stb & ~bus.ack)
        reads = {word(offset) % 32: bus.dat_r.eq(value) for offset, value in readable.items()}
        self.sync += [bus.ack.eq(request), If(request, bus.dat_r.eq(0), Case(index, reads))]
        for offset, register in writable.items():
            written = request & bus.we & (index == word(offset) % 32)
            self.sync += If(written, register.eq(bus.dat_w))
            if offset in strobes:
                self.sync += strobes[offset].eq(written)
