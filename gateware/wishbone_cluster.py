"""Joins single cores into a multi-core cluster, by adding shared memory, a CLINT and hart ids.

One access is served at a time, so whatever no cache holds is sequentially consistent.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from migen import Array, Case, Cat, If, Mux, ResetInserter, Signal, log2_int

from . import clint
from .bus_taps import taps_of
from .cluster import Cluster
from .memory import Port
from .noise import DELAY_BITS

#: The sizes in bytes of the address ranges that select RAM and the monitor memory. Each memory
#: repeats within its range.
RAM_SPAN, MONITOR_SPAN = 1 << 22, 1 << 16


@dataclass(frozen=True)
class AddressMap:
    """The harts' address map. All but `ram_base` must be uncached. Unmapped reads give zero."""

    ram_base: int
    #: An uncached alias of RAM.
    uncached_base: int | None = None
    boot_address: int = 0x9000_0000
    hart_id_address: int = 0x9001_0000
    clint_base: int = 0xF001_0000


class RoundRobin(LiteXModule):
    """Picks one of `requests`, and holds that choice until `served`."""

    def __init__(self, count: int) -> None:
        self.requests = Signal(count)
        self.served = Signal()
        self.choice = Signal(max=max(count, 2))
        first = Signal.like(self.choice)
        for start in (0, first):
            for index in reversed(range(count)):
                self.comb += If(self.requests[index] & (index >= start), self.choice.eq(index))
        self.sync += If(self.requests != 0, first.eq(self.choice + self.served))


class Fabric(LiteXModule):
    """Serves the harts' buses, one access at a time, from RAM, the monitor memory and a CLINT."""

    def __init__(self, buses: Sequence[Sequence[wishbone.Interface]], places: AddressMap) -> None:
        self.ram, self.monitor = Port(32), Port(32)
        self.clint = clint.Clint(len(buses))
        self.stall, self.delay = Signal(), Signal(DELAY_BITS)

        masters = [bus for own in buses for bus in own]
        harts = Array(hart for hart, own in enumerate(buses) for _ in own)
        self.turn = turn = RoundRobin(len(masters))
        address, write, mask, data = Signal(32), Signal(), Signal(4), Signal(32)
        active, waiting, paused = Signal(), Signal(), Signal.like(turn.choice)
        pause = Signal(DELAY_BITS - 2)

        def chosen(values: Sequence[Signal]) -> Signal:
            """Selects the granted master's signal from `values`, which has one for each master."""
            return Array(values)[turn.choice]

        addresses = [bus.adr if bus.addressing == "word" else bus.adr[2:] for bus in masters]
        wanted = [
            bus.cyc & bus.stb & ~bus.ack & ((pause == 0) | (paused != index))
            for index, bus in enumerate(masters)
        ]
        self.comb += [
            turn.requests.eq(Mux(self.stall & ~waiting, 0, Cat(wanted))),
            active.eq(turn.requests != 0),
            address[2:].eq(chosen(addresses)),
            write.eq(chosen([bus.we for bus in masters])),
            mask.eq(chosen([bus.sel for bus in masters])),
            data.eq(chosen([bus.dat_w for bus in masters])),
        ]

        def within(base: int | None, size: int) -> Signal:
            """High if the address is in the `size` bytes at `base`. Never if `base` is `None`."""
            return 0 if base is None else address[log2_int(size) :] == base // size

        in_ram = within(places.ram_base, RAM_SPAN) | within(places.uncached_base, RAM_SPAN)
        ports = [
            (self.ram, in_ram),
            (self.monitor, within(places.boot_address, MONITOR_SPAN)),
            (self.clint.port, within(places.clint_base, clint.SIZE)),
        ]
        source, hart_id, answer = Signal(2), Signal(8), Signal(32)
        self.sync += source.eq(len(ports))
        for index, (port, selected) in enumerate(ports):
            self.comb += [
                port.address.eq(address),
                port.read.eq(active & selected & ~write),
                port.write_mask.eq(Mux(active & selected & write, mask, 0)),
                port.write_data.eq(data),
            ]
            self.sync += If(selected, source.eq(index))
        answers = {index: answer.eq(port.read_data) for index, (port, _) in enumerate(ports)}
        self.comb += [
            turn.served.eq(active & (~in_ram | self.ram.ready)),
            answer.eq(hart_id),
            Case(source, answers),
            [bus.dat_r.eq(answer) for bus in masters],
        ]
        self.sync += [
            waiting.eq(active & ~turn.served),
            hart_id.eq(Mux(address == places.hart_id_address, harts[turn.choice], 0)),
            [bus.ack.eq(turn.served & (turn.choice == i)) for i, bus in enumerate(masters)],
            # Timing noise: one access in 64 pauses the master that made it for up to 31 cycles.
            If(pause != 0, pause.eq(pause - 1)).Elif(
                turn.served & (self.delay[:2] == 0),
                pause.eq(self.delay[2:]),
                paused.eq(turn.choice),
            ),
        ]


class WishboneCluster(Cluster):
    """A cluster of cores with 32-bit Wishbone masters. `buses` lists the masters of each hart.

    A subclass wires the interrupt lines `software` and `timer` to its harts.
    """

    #: The names of a hart's buses, in the order of `buses`, for the report of a hang.
    bus_names: Sequence[str] = ()

    def __init__(self, buses: Sequence[Sequence[wishbone.Interface]], places: AddressMap) -> None:
        super().__init__()
        self.harts = len(buses)
        self.taps = [
            tap
            for hart, own in enumerate(buses)
            for index, bus in enumerate(own)
            for tap in taps_of(
                self.bus_names[index] if self.bus_names else f"bus{index}", hart, bus
            )
        ]
        self.ram_base, self.boot_address = places.ram_base, places.boot_address
        self.hart_id_address = places.hart_id_address
        self.fabric = fabric = ResetInserter()(Fabric(buses, places))
        self.ram, self.monitor = fabric.ram, fabric.monitor
        self.software, self.timer = fabric.clint.software, fabric.clint.timer
        self.comb += [
            fabric.reset.eq(self.reset),
            fabric.stall.eq(self.stall),
            fabric.delay.eq(self.delay),
        ]
