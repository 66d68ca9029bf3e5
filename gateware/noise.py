"""Seeded stalls of the memory, which move the harts against each other."""

from litex.gen import LiteXModule
from migen import C, Cat, If, Signal

# The upper half of the generator's first state, so that no seed leaves it stuck at zero.
SALT = 0x9E37_79B9


class TimingNoise(LiteXModule):
    """Raises `stall` often for up to 15 cycles, and seldom for up to 127.

    The pattern depends only on `seed` and on the cycles since `enable` rose.
    """

    def __init__(self) -> None:
        self.seed = Signal(32)
        self.enable = Signal()
        self.stall = Signal()

        # Marsaglia's xorshift64.
        state, first, second = Signal(64), Signal(64), Signal(64)
        remaining = Signal(7)
        self.comb += [
            first.eq(state ^ Cat(C(0, 13), state[:-13])),
            second.eq(first ^ first[7:]),
            self.stall.eq(remaining != 0),
        ]
        self.sync += If(
            self.enable,
            state.eq(second ^ Cat(C(0, 17), second[:-17])),
            If(self.stall, remaining.eq(remaining - 1))
            .Elif(state[32:42] == 0, remaining.eq(state[48:55]))
            .Elif(state[32:37] == 1, remaining.eq(state[48:52])),
        ).Else(state.eq(Cat(self.seed, C(SALT, 32))), remaining.eq(0))
