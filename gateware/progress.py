"""Distinguishes RAM accesses that show progress from those of a hart that spins.

A read is "new" unless its 16 bytes were read recently. A write is new unless the same data were
written there recently. A table of tags holds the recent accesses. An access whose tag was evicted
counts as new again, which only makes the watchdog wait longer.
"""

from functools import reduce
from operator import xor

from litex.gen import LiteXModule
from migen import READ_FIRST, C, Cat, If, Memory, Mux, Signal, log2_int

from .memory import Port
from .registers import HF

#: The table of recent accesses has 2^10 entries.
INDEX_BITS = 10
#: The width of a tag in the table of recent accesses. It is prime, so that data repeated in each
#: lane of a wide bus do not cancel out when `fold` xors them together.
TAG_BITS = 17
#: The width of the run number that is mixed into each tag.
RUN_BITS = 8
#: Xored into the table index of a write, so that writes and reads of a word use different entries.
WRITE_INDEX = 0x2A5


def fold(value: Signal, width: int) -> Signal:
    """Xors together all slices of `width` bits of `value`."""
    return reduce(xor, [value[start : start + width] for start in range(0, len(value), width)])


class ProgressFilter(LiteXModule):
    """Sets `is_new` for an access that was not made recently, two cycles after `port` made it."""

    def __init__(self, port: Port, ram_size: int, clear: Signal, enable: Signal) -> None:
        chunk_bits = log2_int(HF.TRACE_READ_BYTES)
        self.is_new, self.is_write = Signal(), Signal()
        #: The access's offset in RAM, in units of `HF.TRACE_READ_BYTES`.
        self.chunk = Signal(log2_int(ram_size) - chunk_bits)

        table = Memory(TAG_BITS, 1 << INDEX_BITS, name="hartfuzz_accesses")
        entry = table.get_port(write_capable=True, has_re=True, mode=READ_FIRST)
        self.specials += table, entry

        # Each tag holds the number of its run, so the table needs no clearing.
        run, was_clear = Signal(RUN_BITS, reset=1), Signal(reset=1)
        valid, write, data = Signal(), Signal(), Signal(TAG_BITS)
        chunk, word = Signal.like(self.chunk), Signal(chunk_bits - 2)
        compare, tag = Signal(), Signal(TAG_BITS)
        of_write = Cat(C(0, INDEX_BITS - len(word)), word) ^ WRITE_INDEX
        self.comb += [
            entry.adr.eq(fold(chunk, INDEX_BITS) ^ Mux(write, of_write, 0)),
            entry.dat_w.eq(Cat(run, write, chunk[INDEX_BITS:]) ^ data),
            [entry.we.eq(valid), entry.re.eq(valid)],
            self.is_new.eq(compare & (entry.dat_r != tag)),
        ]
        self.sync += [
            was_clear.eq(clear),
            If(clear & ~was_clear, run.eq(run + 1)),
            valid.eq(0),
            If(
                enable & port.ready & (port.read | (port.write_mask != 0)),
                [valid.eq(1), write.eq(~port.read)],
                [chunk.eq(port.address[chunk_bits:]), word.eq(port.address[2:])],
                If(port.read, data.eq(0)).Else(data.eq(fold(port.write_data, TAG_BITS))),
            ),
            compare.eq(valid),
            If(valid, tag.eq(entry.dat_w), self.chunk.eq(chunk), self.is_write.eq(write)),
        ]
