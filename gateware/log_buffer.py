"""Buffers the logs of reruns until the host has read them, and drops repeated logs."""

from litex.gen import LiteXModule
from migen import If, Memory, Mux, Signal, log2_int

from .bus import inner_bus
from .xorshift import xorshift

#: The table of log hashes has 2^10 entries.
INDEX_BITS = 10
#: The initial value of each log's hash.
FIRST_HASH = 0x9E37_79B9_7F4A_7C15


class LogBuffer(LiteXModule):
    """A ring buffer of logs, written word by word. A log whose hash was seen before is dropped.

    A hash is forgotten when another takes its entry in the table, and its log may then be sent
    twice. Two different logs share a hash with a chance of 1 in 2^64.
    """

    def __init__(self, size: int) -> None:
        self.bus = bus = inner_bus()
        #: `head` counts the words of all finished logs, and `tail` the words that the host has
        #: read.
        self.head = Signal(32)
        self.tail = Signal(32)
        self.clear = Signal()
        self.full = Signal()
        #: `append` adds `data` to the current log and `identity` to its hash. It must stay low
        #: while `full` is high.
        self.append = Signal()
        self.data = Signal(32)
        self.identity = Signal(32)
        #: `close` ends the current log. It must come at least two cycles after the last `append`.
        self.close = Signal()

        bits = log2_int(size // 4)
        ring = Memory(32, size // 4, name="hartfuzz_log")
        seen = Memory(64 - INDEX_BITS, 1 << INDEX_BITS, name="hartfuzz_seen")
        writer, reader = ring.get_port(write_capable=True), ring.get_port(has_re=True)
        entry = seen.get_port(write_capable=True)
        self.specials += ring, seen, writer, reader, entry

        length, end, used, request = Signal(bits + 1), Signal(32), Signal(bits + 1), Signal()
        state = Signal(64, reset=FIRST_HASH)
        stepped = xorshift(self, state ^ self.identity, 64)
        self.comb += [
            end.eq(self.head + length),
            used.eq(end - self.tail),
            self.full.eq(used[bits]),
            [writer.adr.eq(end), writer.dat_w.eq(self.data), writer.we.eq(self.append)],
            [entry.adr.eq(state), entry.dat_w.eq(state[INDEX_BITS:]), entry.we.eq(self.close)],
            request.eq(bus.cyc & bus.stb & ~bus.ack),
            [reader.adr.eq(bus.adr), reader.re.eq(request), bus.dat_r.eq(reader.dat_r)],
        ]
        self.sync += [
            bus.ack.eq(request),
            If(self.append, length.eq(length + 1), state.eq(stepped)),
            If(self.close, self.head.eq(Mux(entry.dat_r == entry.dat_w, self.head, end))),
            If(self.close | self.clear, length.eq(0), state.eq(FIRST_HASH)),
            If(self.clear, self.head.eq(0)),
        ]
