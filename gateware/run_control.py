"""Starts a run, and reports when and why it ended."""

from litex.gen import LiteXModule
from migen import If, Signal, log2_int

from .registers import HF

#: The exit status of a hart that reached its program's end: HF_EXIT_FINISHED of firmware/layout.h.
EXIT_FINISHED = 1


class RunControl(LiteXModule):
    """Controls the harts' reset, and holds the watchdog and the cycle counters of registers.h."""

    def __init__(self, harts: int) -> None:
        self.hold = Signal(2, reset=HF.HOLD_HARTS | HF.HOLD_DEBUG)
        self.limit, self.patience = Signal(32), Signal(32)
        #: High when the CPU makes an access that shows progress: see progress.py.
        self.progress = Signal()
        #: High when a hart reports its exit, with `exit_hart` and `exit_status`.
        self.exit = Signal()
        self.exit_hart = Signal(8)
        self.exit_status = Signal(8)

        self.uptime, self.test_cycles, self.run_cycles = (Signal(32) for _ in range(3))
        self.running, self.finished, self.aborted, self.expired = (Signal() for _ in range(4))
        self.gave_up = self.aborted  # The attribute's name in release 8820027.
        #: The hart that exited with a status other than `EXIT_FINISHED`, and so set `aborted`.
        self.culprit = Signal(8)
        #: The value of `run_cycles` at the latest `progress`.
        self.last_progress = Signal(32)

        held, done = self.hold[0], Signal(harts)
        cycles, accesses = self.run_cycles, Signal(32)
        per_run = [cycles, done, self.aborted, self.expired, self.culprit]
        per_run += [accesses, self.last_progress]
        deadline, overdue = Signal(36), Signal()
        stall_bits = log2_int(HF.STALL_FACTOR)
        is_slow = (accesses < self.limit[log2_int(HF.SLOW_CORE_CYCLES) :]) & (
            cycles[stall_bits:] < self.last_progress
        )
        self.comb += [
            self.finished.eq(done == (1 << harts) - 1),
            self.running.eq(~held & ~self.finished & ~self.aborted & ~self.expired),
            overdue.eq(
                (self.last_progress != 0) & (cycles >= deadline)
                | (cycles >= self.limit) & ~is_slow
                | (cycles[log2_int(HF.SLOW_CORE_FACTOR) :] >= self.limit)
            ),
        ]
        self.sync += [
            self.uptime.eq(self.uptime + 1),
            # In the cycle after `progress`, `deadline` still comes from the old `last_progress`.
            # Set its top bit for that cycle, so that the watchdog cannot expire by mistake.
            deadline.eq((self.last_progress << stall_bits) + self.patience | self.progress << 35),
            If(held, [signal.eq(0) for signal in per_run]),
            If(
                self.running,
                self.test_cycles.eq(self.test_cycles + 1),
                cycles.eq(cycles + 1),
                If(self.progress, accesses.eq(accesses + 1), self.last_progress.eq(cycles)),
                If((self.limit != 0) & overdue, self.expired.eq(1))
                .Elif(
                    self.exit & (self.exit_status == EXIT_FINISHED),
                    [If(self.exit_hart == hart, done[hart].eq(1)) for hart in range(harts)],
                )
                .Elif(self.exit, self.aborted.eq(1), self.culprit.eq(self.exit_hart)),
            ),
        ]
