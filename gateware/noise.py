"""Seeded delays of the memory, which move the harts against each other."""

from litex.gen import LiteXModule
from litex.soc.interconnect.axi import AXIInterface
from migen import C, Cat, If, Mux, Signal

# The upper half of the generator's first state, so that no seed leaves it stuck at zero.
SALT = 0x9E37_79B9
DELAY_BITS = 7


class TimingNoise(LiteXModule):
    """Now and then raises `stall` for up to 15 cycles. In 1 cycle of 16, `delay` is up to 127.

    The pattern depends only on `seed` and on the cycles since `enable` rose.
    """

    def __init__(self) -> None:
        self.seed = Signal(32)
        self.enable = Signal()
        self.stall = Signal()
        self.delay = Signal(DELAY_BITS)

        # Marsaglia's xorshift64.
        state, first, second = Signal(64), Signal(64), Signal(64)
        remaining = Signal(4)
        self.comb += [
            first.eq(state ^ Cat(C(0, 13), state[:-13])),
            second.eq(first ^ first[7:]),
            self.stall.eq(remaining != 0),
        ]
        self.sync += If(
            self.enable,
            state.eq(second ^ Cat(C(0, 17), second[:-17])),
            self.delay.eq(Mux(state[40:44] == 0, state[56:], 0)),
            If(self.stall, remaining.eq(remaining - 1)).Elif(
                state[32:38] == 0, remaining.eq(state[48:52])
            ),
        ).Else(state.eq(Cat(self.seed, C(SALT, 32))), remaining.eq(0), self.delay.eq(0))


class ReadDelay(LiteXModule):
    """Sets a read from `master` aside for `delay` cycles, and lets others pass it on to `slave`.

    A stall of the whole memory delays all harts alike, and they stay in step. This delays one.
    """

    def __init__(self, master: AXIInterface) -> None:
        self.delay = Signal(DELAY_BITS)
        self.slave = slave = AXIInterface(data_width=master.data_width, id_width=master.id_width)

        fields = ["addr", "id", "len", "size"]
        kept = {name: Signal.like(getattr(master.ar, name)) for name in fields}
        holding, remaining = Signal(), Signal(DELAY_BITS)
        take, release, passes = Signal(), Signal(), Signal()
        self.comb += [
            master.aw.connect(slave.aw),
            master.w.connect(slave.w),
            slave.b.connect(master.b),
            slave.r.connect(master.r),
            take.eq(master.ar.valid & ~holding & (self.delay != 0)),
            release.eq(holding & (remaining == 0)),
            # AXI keeps the reads of one id in order.
            passes.eq(Mux(holding, ~release & (master.ar.id != kept["id"]), ~take)),
            master.ar.ready.eq(take | passes & slave.ar.ready),
            slave.ar.valid.eq(release | passes & master.ar.valid),
            [
                getattr(slave.ar, name).eq(Mux(release, kept[name], getattr(master.ar, name)))
                for name in fields
            ],
        ]
        self.sync += [
            If(remaining != 0, remaining.eq(remaining - 1)),
            If(release & slave.ar.ready, holding.eq(0)),
            If(
                take,
                holding.eq(1),
                remaining.eq(self.delay),
                [kept[name].eq(getattr(master.ar, name)) for name in fields],
            ),
        ]
