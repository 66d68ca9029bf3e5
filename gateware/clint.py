"""A CLINT with SiFive's layout, for cores that bring none."""

from litex.gen import LiteXModule
from migen import Case, Cat, If, Replicate, Signal

from .memory import Port

#: The size in bytes of the CLINT's address range.
SIZE = 0x1_0000
#: The byte offsets of hart 0's `mtimecmp`, and of `mtime`.
MTIMECMP, MTIME = 0x4000, 0xBFF8
#: `mtime` ticks once in 2^4 cycles. It is read-only.
PRESCALER_BITS = 4


class Clint(LiteXModule):
    """The software and timer interrupts of `harts` harts, with their registers on `port`."""

    def __init__(self, harts: int) -> None:
        self.port = port = Port(32)
        self.software = [Signal() for _ in range(harts)]
        self.timer = [Signal() for _ in range(harts)]

        counter = Signal(PRESCALER_BITS + 64)
        time = counter[PRESCALER_BITS:]
        registers = {4 * hart: pending for hart, pending in enumerate(self.software)}
        for hart, due in enumerate(self.timer):
            low, high = (Signal(32, reset=0xFFFF_FFFF) for _ in range(2))
            registers |= {MTIMECMP + 8 * hart: low, MTIMECMP + 8 * hart + 4: high}
            self.sync += due.eq(time >= Cat(low, high))

        def written(register: Signal) -> Signal:
            """The value of `register` after the current write, which changes only enabled bytes."""
            lanes = Cat(Replicate(port.write_mask[lane], 8) for lane in range(4))
            return port.write_data & lanes | register & ~lanes

        index = port.address[2:16]
        writes = {offset // 4: value.eq(written(value)) for offset, value in registers.items()}
        readable = registers | {MTIME: time[:32], MTIME + 4: time[32:]}
        reads = {offset // 4: port.read_data.eq(value) for offset, value in readable.items()}
        self.sync += [
            counter.eq(counter + 1),
            If(port.write_mask != 0, Case(index, writes)),
            If(port.read, port.read_data.eq(0), Case(index, reads)),
        ]
