"""Starts a run, and tells when and why it ended."""

from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from litex.soc.interconnect.csr import CSRStatus, CSRStorage
from migen import C, Cat, If, Signal

# HF_EXIT_FINISHED of firmware/layout.h.
EXIT_FINISHED = 1
WAIT_BITS = 12
WINDOW_SIZE = 4 << WAIT_BITS


class RunControl(LiteXModule):
    """Reset, watchdog and cycle counters.

    A read of word n of `bus` waits up to n cycles for the run to be over and the sweep idle. So a
    simulator needs a clock only during bus accesses, and the host's pace changes nothing. It gives:

    | Bit | Meaning |
    |---|---|
    | 0 | every hart has finished |
    | 1 | a hart gave up |
    | 2 | the watchdog expired |
    | 3 | the sweep is busy |
    | 4 | the sweep failed |
    | 8 to 15 | the hart that gave up |
    """

    def __init__(self, harts: int) -> None:
        self.hold = CSRStorage(
            2, reset=0b11, name="hold", description="Resets the harts (1) and debug module (2)."
        )
        self.seed = CSRStorage(32, name="seed", description="Seeds the timing noise.")
        self.limit = CSRStorage(32, name="limit", description="The watchdog's limit in cycles.")
        self.cycles = CSRStatus(32, name="cycles", description="From reset to the run's end.")
        self.uptime = CSRStatus(32, name="uptime", description="Counts every cycle, and wraps.")
        self.bus = bus = wishbone.Interface(data_width=32, address_width=32, addressing="word")
        self.running = Signal()
        #: A hart reports its id and exit status.
        self.exit = Signal()
        self.exit_hart = Signal(8)
        self.exit_status = Signal(8)
        self.sweep_busy = Signal()
        self.sweep_failed = Signal()

        held, cycles = self.hold.storage[0], self.cycles.status
        finished, culprit = Signal(harts), Signal(8)
        all_finished, gave_up, expired = Signal(), Signal(), Signal()
        self.comb += [
            all_finished.eq(finished == (1 << harts) - 1),
            self.running.eq(~held & ~all_finished & ~gave_up & ~expired),
        ]
        self.sync += [
            self.uptime.status.eq(self.uptime.status + 1),
            If(held, [signal.eq(0) for signal in (cycles, finished, gave_up, expired, culprit)]),
            If(
                self.running,
                cycles.eq(cycles + 1),
                If(cycles >= self.limit.storage, expired.eq(1))
                .Elif(
                    self.exit & (self.exit_status == EXIT_FINISHED),
                    [If(self.exit_hart == hart, finished[hart].eq(1)) for hart in range(harts)],
                )
                .Elif(self.exit, gave_up.eq(1), culprit.eq(self.exit_hart)),
            ),
        ]

        waited = Signal(WAIT_BITS)
        flags = Cat(all_finished, gave_up, expired, self.sweep_busy, self.sweep_failed)
        self.sync += [
            bus.ack.eq(0),
            If(
                bus.cyc & bus.stb & ~bus.ack,
                waited.eq(waited + 1),
                If(
                    (waited == bus.adr[:WAIT_BITS]) | (~self.running & ~self.sweep_busy),
                    waited.eq(0),
                    bus.dat_r.eq(Cat(flags, C(0, 3), culprit)),
                    bus.ack.eq(1),
                ),
            ),
        ]
