"""Starts a run, and tells when and why it ended."""

from litex.gen import LiteXModule
from migen import If, Signal

from .registers import HF

# HF_EXIT_FINISHED of firmware/layout.h.
EXIT_FINISHED = 1


class RunControl(LiteXModule):
    """Reset, watchdog and cycle counters, as registers.h describes them."""

    def __init__(self, harts: int) -> None:
        self.hold = Signal(2, reset=HF.HOLD_HARTS | HF.HOLD_DEBUG)
        self.limit = Signal(32)
        #: A hart reports its id and exit status.
        self.exit = Signal()
        self.exit_hart = Signal(8)
        self.exit_status = Signal(8)

        self.uptime, self.test_cycles, self.run_cycles = (Signal(32) for _ in range(3))
        self.running, self.finished, self.gave_up, self.expired = (Signal() for _ in range(4))
        #: The hart that exited with a status other than `EXIT_FINISHED`, and so set `gave_up`.
        self.culprit = Signal(8)

        held, done = self.hold[0], Signal(harts)
        per_run = [self.run_cycles, done, self.gave_up, self.expired, self.culprit]
        self.comb += [
            self.finished.eq(done == (1 << harts) - 1),
            self.running.eq(~held & ~self.finished & ~self.gave_up & ~self.expired),
        ]
        self.sync += [
            self.uptime.eq(self.uptime + 1),
            If(held, [signal.eq(0) for signal in per_run]),
            If(
                self.running,
                self.test_cycles.eq(self.test_cycles + 1),
                self.run_cycles.eq(self.run_cycles + 1),
                If((self.limit != 0) & (self.run_cycles >= self.limit), self.expired.eq(1))
                .Elif(
                    self.exit & (self.exit_status == EXIT_FINISHED),
                    [If(self.exit_hart == hart, done[hart].eq(1)) for hart in range(harts)],
                )
                .Elif(self.exit, self.gave_up.eq(1), self.culprit.eq(self.exit_hart)),
            ),
        ]
