"""An external interrupt line for each hart, which rises on request after a seeded random delay."""

from dataclasses import dataclass

from litex.gen import LiteXModule
from migen import If, Signal

from .xorshift import xorshift

#: The offset in the monitor memory of the register through which harts raise and lower the lines.
#: It equals `HF_LINES_REGISTER_OFFSET` in firmware/layout.h, which gives the register's format.
REGISTER_OFFSET = 0x7F8
#: The widths in bits of the two fields of a request for an interrupt: the hart's number, and the
#: mask that limits the random delay.
HART_BITS, DELAY_BITS = 8, 12
#: Xored into the seed, so that the delays differ from the timing noise, which has the same seed.
SALT = 0x5BD1_E995


@dataclass(frozen=True)
class Plic:
    """A PLIC between the lines and the harts. Hart n's line is source n + 1."""

    base: int
    #: 1, or 2 if an S-mode context follows each hart's M-mode context.
    contexts_per_hart: int


class ExternalLines(LiteXModule):
    """Raises or lowers a hart's external interrupt line when `request` is written.

    A request holds a hart's number, and above it a mask. If the mask is zero, the hart's line
    falls. If not, the line rises after a random number of cycles within the mask, and stays high.

    The delays depend only on `seed`, and on the cycles from the end of `reset` to each request.
    """

    def __init__(self, harts: int) -> None:
        self.reset, self.seed = Signal(), Signal(32)
        self.write, self.request = Signal(), Signal(HART_BITS + DELAY_BITS)
        self.lines = Signal(harts)

        state, mask = Signal(32), self.request[HART_BITS:]
        stepped = xorshift(self, state, 32)
        self.sync += If(self.reset, state.eq(self.seed ^ SALT)).Else(state.eq(stepped))
        for hart in range(harts):
            armed, remaining, line = Signal(), Signal(DELAY_BITS), self.lines[hart]
            self.sync += [
                If(remaining != 0, remaining.eq(remaining - 1)).Else(line.eq(armed)),
                If(
                    self.write & (self.request[:HART_BITS] == hart),
                    [armed.eq(mask != 0), remaining.eq(state & mask), line.eq(0)],
                ),
                If(self.reset, armed.eq(0), line.eq(0)),
            ]
