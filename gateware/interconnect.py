"""Connects any number of master ports, of any widths, to RAM and to 32-bit devices.

One access is served at a time, so whatever no cache holds is sequentially consistent.
"""

from collections.abc import Sequence

from litex.gen import LiteXModule
from migen import Array, C, Cat, If, Mux, Replicate, Signal, log2_int

from .memory import Port
from .noise import DELAY_BITS
from .wishbone_cluster import RoundRobin


def is_active(port: Port) -> Signal:
    """High while `port` requests a read or a write."""
    return port.read | (port.write_mask != 0)


def lanes(value: Signal, width: int) -> list[Signal]:
    """Splits `value` into slices of `width` bits, the lowest first."""
    return [value[start : start + width] for start in range(0, len(value), width)]


def lane_at(address: Signal, narrow: int, wide: int) -> Signal:
    """The index of the `narrow`-bit lane of a `wide`-bit bus that holds the byte at `address`."""
    return address[log2_int(narrow // 8) : log2_int(wide // 8)] if narrow < wide else C(0)


class PortArbiter(LiteXModule):
    """Merges `masters` into one `port` as wide as the widest, and adds the timing noise."""

    def __init__(self, masters: Sequence[Port]) -> None:
        widths = [len(master.read_data) for master in masters]
        wide = max(32, *widths)
        self.port = port = Port(wide)
        self.stall, self.delay = Signal(), Signal(DELAY_BITS)
        #: While `blocked` is high no master is served. A CPU may still make requests in the first
        #: cycles of its reset.
        self.blocked = Signal()
        #: The number of 32-bit words in the chosen master's access, less one.
        self.last_word = Signal(max=max(wide // 32, 2))
        self.turn = turn = RoundRobin(len(masters))

        active, waiting = Signal(), Signal()
        pause, paused = Signal(DELAY_BITS - 2), Signal.like(turn.choice)
        wanted = [
            is_active(master) & ((pause == 0) | (paused != index))
            for index, master in enumerate(masters)
        ]
        self.comb += [
            turn.requests.eq(Mux(self.blocked | self.stall & ~waiting, 0, Cat(wanted))),
            active.eq(turn.requests != 0),
            turn.served.eq(active & port.ready),
        ]
        self.sync += [
            waiting.eq(active & ~turn.served),
            # Timing noise: one access in 64 pauses the master that made it for up to 31 cycles.
            If(pause != 0, pause.eq(pause - 1)).Elif(
                turn.served & (self.delay[:2] == 0),
                pause.eq(self.delay[2:]),
                paused.eq(turn.choice),
            ),
        ]
        for index, (master, width) in enumerate(zip(masters, widths, strict=True)):
            chosen, count = active & (turn.choice == index), wide // width
            lane, read_lane = lane_at(master.address, width, wide), Signal(max=max(count, 2))
            fresh, held = Signal(), Signal(width)
            self.comb += [
                If(
                    chosen,
                    port.address.eq(master.address & (1 << 32) - width // 8),
                    port.read.eq(master.read),
                    port.write_mask.eq(
                        Cat(Mux(lane == each, master.write_mask, 0) for each in range(count))
                    ),
                    port.write_data.eq(Replicate(master.write_data, count)),
                    self.last_word.eq(max(width // 32, 1) - 1),
                ),
                # A write with no byte enabled is done at once.
                master.ready.eq(chosen & port.ready | ~is_active(master)),
                master.read_data.eq(
                    Mux(fresh, Array(lanes(port.read_data, width))[read_lane], held)
                ),
            ]
            self.sync += [
                fresh.eq(chosen & port.ready & master.read),
                read_lane.eq(lane),
                If(fresh, held.eq(master.read_data)),
            ]


class Narrower(LiteXModule):
    """Splits each access of `wide` into 32-bit accesses of `port`: words 0 to `last_word`."""

    def __init__(self, wide: Port, last_word: Signal) -> None:
        self.port = port = Port(32)
        word, step = Signal.like(last_word), Signal()
        lane, read_lane = Signal.like(last_word), Signal.like(last_word)
        fresh, gathered = Signal(), Signal.like(wide.read_data)
        self.comb += [
            port.address[2:].eq(wide.address[2:] | word),
            lane.eq(lane_at(port.address, 32, len(gathered))),
            port.read.eq(wide.read),
            port.write_mask.eq(Array(lanes(wide.write_mask, 4))[lane]),
            port.write_data.eq(Array(lanes(wide.write_data, 32))[lane]),
            step.eq(is_active(wide) & (port.ready | ~is_active(port))),
            wide.ready.eq(step & (word == last_word)),
            wide.read_data.eq(
                Cat(
                    Mux(fresh & (read_lane == index), port.read_data, earlier)
                    for index, earlier in enumerate(lanes(gathered, 32))
                )
            ),
        ]
        self.sync += [
            If(step, word.eq(Mux(wide.ready, 0, word + 1))),
            fresh.eq(step & port.read),
            read_lane.eq(lane),
            If(fresh, gathered.eq(wide.read_data)),
        ]


class PortDecoder(LiteXModule):
    """Sends an access to the first slave whose condition holds. If none does, a read gives zero."""

    def __init__(self, master: Port, slaves: Sequence[tuple[Signal, Port]]) -> None:
        chosen, source = (Signal(max=len(slaves) + 1) for _ in range(2))
        self.comb += chosen.eq(len(slaves))
        for index, (selected, slave) in reversed([*enumerate(slaves)]):
            self.comb += [
                If(selected, chosen.eq(index)),
                slave.address.eq(master.address),
                slave.read.eq(master.read & (chosen == index)),
                slave.write_mask.eq(Mux(chosen == index, master.write_mask, 0)),
                slave.write_data.eq(master.write_data),
            ]
        self.comb += [
            master.ready.eq(Array([*(slave.ready for _, slave in slaves), 1])[chosen]),
            master.read_data.eq(Array([*(slave.read_data for _, slave in slaves), 0])[source]),
        ]
        self.sync += If(master.read & master.ready, source.eq(chosen))
