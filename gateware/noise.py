"""Seeded delays of the memory, which shift the harts' timing relative to each other."""

from litex.gen import LiteXModule
from migen import C, Cat, If, Mux, Signal

from .xorshift import xorshift

#: The upper half of the xorshift generator's first state. The seed is the lower half.
SALT = 0x9E37_79B9
#: The width of `TimingNoise.delay`, a number of cycles.
DELAY_BITS = 7


class TimingNoise(LiteXModule):
    """Random timing noise: `stall` now and then rises for up to 15 cycles.

    In one cycle out of 16, `delay` is a random number up to 127. In the others it is 0.

    The pattern depends only on `seed` and on the cycles since `enable` rose. Seed 0 gives no noise.
    """

    def __init__(self) -> None:
        self.seed = Signal(32)
        self.enable = Signal()
        self.stall = Signal()
        self.delay = Signal(DELAY_BITS)

        state, remaining = Signal(64), Signal(4)
        stepped = xorshift(self, state, 64)
        first = Cat(self.seed, Mux(self.seed == 0, 0, C(SALT, 32)))
        self.comb += self.stall.eq(remaining != 0)
        self.sync += If(
            self.enable,
            state.eq(stepped),
            self.delay.eq(Mux(state[40:44] == 0, state[56:], 0)),
            If(self.stall, remaining.eq(remaining - 1)).Elif(
                state[32:38] == 0, remaining.eq(state[48:52])
            ),
        ).Else(state.eq(first), remaining.eq(0), self.delay.eq(0))
