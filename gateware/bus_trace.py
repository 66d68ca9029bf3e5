"""What the CPU last did on its buses, kept for the host to read after a hang.

The trace works with any core, since it only observes buses. registers.h gives its layout.
"""

from collections.abc import Sequence

from litex.gen import LiteXModule
from migen import Array, C, Cat, If, Memory, Signal, log2_int

from .bus import inner_bus
from .bus_taps import Tap
from .memory import Port
from .progress import ProgressFilter
from .registers import HF, word

#: A bus counts as stalled after 2^10 cycles with no change. The injected timing noise delays a bus
#: for far fewer cycles.
STILL_BITS = 10


class BusHistory(LiteXModule):
    """A ring buffer of the latest transfers that were accepted on one observed bus.

    The slot after the newest holds the transfer that is requested but not yet accepted.
    """

    def __init__(self, tap: Tap, clear: Signal, enable: Signal, slot: Signal) -> None:
        """Records while `enable` is high. `slot` selects the entry that `transfer` shows."""
        ring = Memory(31, HF.TRACE_BUS_SLOTS, name="hartfuzz_transfers")
        writer, reader = ring.get_port(write_capable=True), ring.get_port(async_read=True)
        self.specials += ring, writer, reader

        head, wrapped = Signal(max=HF.TRACE_BUS_SLOTS), Signal()
        address, write, accepted, ended = Signal(32), Signal(), Signal(), Signal()
        unfinished, writing = Signal(6), Signal()
        wait, next_wait, still = Signal(3), Signal(3), Signal(STILL_BITS + 1)
        self.comb += [
            [address.eq(tap.address), write.eq(tap.write), accepted.eq(tap.accepted)],
            ended.eq(accepted if tap.ended is None else tap.ended),
            [writer.adr.eq(head), writer.dat_w.eq(Cat(write, address[2:]))],
            writer.we.eq(enable & (tap.requested | tap.no_strobe)),
            reader.adr.eq(slot),
            If(tap.response_refused, next_wait.eq(HF.WAIT_RESPONSE_REFUSED))
            .Elif((unfinished != 0) & writing & tap.no_write_data, next_wait.eq(HF.WAIT_WRITE_DATA))
            .Elif(unfinished != 0, next_wait.eq(HF.WAIT_RESPONSE))
            .Elif(tap.requested, next_wait.eq(HF.WAIT_ACCEPTANCE))
            .Elif(tap.no_strobe, next_wait.eq(HF.WAIT_STROBE)),
        ]
        self.sync += If(
            clear, [signal.eq(0) for signal in (head, wrapped, unfinished, wait, still)]
        ).Elif(
            enable,
            If(accepted, head.eq(head + 1), writing.eq(write)),
            If(accepted & (head == HF.TRACE_BUS_SLOTS - 1), wrapped.eq(1)),
            [] if tap.ended is None else unfinished.eq(unfinished + accepted - ended),
            wait.eq(next_wait),
            If(accepted | ended | (wait != next_wait), still.eq(0)).Elif(
                ~still[STILL_BITS], still.eq(still + 1)
            ),
        )
        self.transfer = Cat(reader.dat_r[0], C(0, 1), reader.dat_r[1:])
        self.status = Cat(head, wrapped, wait, still[STILL_BITS])


class BusTrace(LiteXModule):
    """Records the last transfers of each bus while `enable` is high. `clear` empties the record.

    Harts that share a bus soon push each other out of its short history. So a second, long ring
    keeps only those reads of RAM that were not made recently: a hart that spins adds nothing to it.
    """

    def __init__(self, taps: Sequence[Tap], ram: Port, ram_size: int) -> None:
        self.bus = bus = inner_bus()
        self.clear, self.enable = Signal(), Signal()
        self.filter = progress = ProgressFilter(ram, ram_size, self.clear, self.enable)

        slot_bits, read_bits = log2_int(HF.TRACE_BUS_SLOTS), log2_int(HF.TRACE_READ_SLOTS)
        slot = bus.adr[:slot_bits]
        histories = [BusHistory(tap, self.clear, self.enable, slot) for tap in taps]
        self.submodules += histories

        ring = Memory(len(progress.chunk), HF.TRACE_READ_SLOTS, name="hartfuzz_reads")
        # An asynchronous read makes this distributed RAM: an Arty A7-35 has no block RAM to spare.
        writer, reader = ring.get_port(write_capable=True), ring.get_port(async_read=True)
        self.specials += ring, writer, reader
        head, wrapped = Signal(read_bits), Signal()
        request, answer = Signal(), bus.dat_r
        self.comb += [
            [writer.adr.eq(head), writer.dat_w.eq(progress.chunk)],
            writer.we.eq(progress.is_new & ~progress.is_write),
            request.eq(bus.cyc & bus.stb & ~bus.ack),
            reader.adr.eq(bus.adr),
        ]

        def in_page(offset: int) -> Signal:
            """High if `bus` addresses the page of the trace that starts at the byte `offset`."""
            return bus.adr[read_bits : read_bits + 2] == word(offset - HF.TRACE) >> read_bits

        def chosen(values: list[Signal], index: Signal) -> Signal:
            """A multiplexer that gives `values[index]`, or 0 if there are no values."""
            return Array(values)[index] if values else 0

        self.sync += [
            If(writer.we, head.eq(head + 1), If(head == HF.TRACE_READ_SLOTS - 1, wrapped.eq(1))),
            If(self.clear, head.eq(0), wrapped.eq(0)),
            bus.ack.eq(request),
            If(
                request,
                If(in_page(HF.TRACE), answer.eq(reader.dat_r))
                .Elif(in_page(HF.TRACE_READ_HEAD), answer.eq(Cat(head, wrapped)))
                .Elif(
                    in_page(HF.TRACE_BUS_STATUS),
                    answer.eq(chosen([each.status for each in histories], bus.adr[:6])),
                )
                .Else(
                    answer.eq(
                        chosen([each.transfer for each in histories], bus.adr[slot_bits:read_bits])
                    )
                ),
            ),
        ]
