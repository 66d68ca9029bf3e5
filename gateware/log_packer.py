"""Compresses the logs of reruns without loss, for a slow link to the host.

A racing load has few possible values, and mostly reads what it read in the run before. So each word
of each log has a history: its last few distinct values, the latest first. The host keeps the same
histories, in src/backend/litex/packed_logs.rs. The stream is these bits, from bit 0 of each word:

| Bits | Meaning |
|---|---|
| 1, then a label | a log starts |
| 0; or 1, then a number | the log is of the same run as the log before; or of the run so numbered |
| k ones, then 0 | the next word is number k of its history, and moves to the front |
| as many ones as the history has values, then 32 bits | the next word is new, and joins the front |

Zeros fill the last word. The histories and the stream lie in RAM after the script, where the harts
cannot write, so packing takes no block RAM of its own. Packing goes on while the harts run.
"""

from litex.gen import LiteXModule
from migen import FSM, C, Cat, If, Mux, NextState, NextValue, Signal, log2_int

from .bus import ADDRESS_BITS, inner_bus
from .registers import HF, word


class BitWriter(LiteXModule):
    """Gathers bits into words, and stores those in a ring of `size` bytes at the word `base`."""

    def __init__(self, size: int) -> None:
        self.bus = bus = inner_bus()
        self.base = Signal(ADDRESS_BITS)
        #: `head` counts the words stored in the ring, and `tail` those that the host has read.
        self.head, self.tail = Signal(32), Signal(32)
        #: `push` appends `bit` to the stream. It must stay low unless `ready` is high.
        self.push, self.bit, self.ready = Signal(), Signal(), Signal()
        self.full, self.empty = Signal(), Signal()
        #: While `clear` is high, the writer finishes a store that it has begun and drops all else.
        self.clear = Signal()

        bits, count = log2_int(word(size)), Signal(6)
        used, has_word = Signal(bits + 1), count[5]
        self.comb += [
            [used.eq(self.head - self.tail), self.full.eq(used[bits])],
            [self.ready.eq(~has_word), self.empty.eq(count == 0)],
            [bus.stb.eq(bus.cyc), bus.we.eq(1), bus.sel.eq(0b1111)],
            bus.adr.eq(Cat(self.head[:bits], self.base[bits:])),
        ]
        self.sync += [
            If(self.push, bus.dat_w.eq(Cat(bus.dat_w[1:], self.bit)), count.eq(count + 1)),
            If(bus.ack, bus.cyc.eq(0), count.eq(0), self.head.eq(self.head + 1))
            .Elif(self.clear & ~bus.cyc, count.eq(0), self.head.eq(0))
            .Elif(has_word & ~self.full, bus.cyc.eq(1)),
        ]


class LogPacker(LiteXModule):
    """Compresses a `LogBuffer` of `log_size` bytes into a script area of `area_size` bytes."""

    def __init__(self, log_size: int, area_size: int) -> None:
        self.bus = bus = inner_bus()
        self.writer = writer = BitWriter(area_size // HF.PACKED_SHARE)
        #: Packing runs from a pulse of `start` to a pulse of `stop`. `table` is the offset of the
        #: table that describes each log: see `HF_PACK_TABLE` in registers.h.
        self.table, self.start, self.stop = Signal(32), Signal(), Signal()
        self.enabled, self.busy = Signal(), Signal()
        #: `logged` counts the words in the `LogBuffer`'s finished logs (its `head`), and `taken`
        #: the words that the packer has read (its `tail`).
        log_bits = log2_int(word(log_size))
        self.logged, self.taken = Signal(log_bits + 1), Signal(log_bits + 1)
        #: High when no further log will come, so that the last word is padded with zeros.
        self.flush = Signal()

        area_bits = log2_int(word(area_size))
        area = self.table[2 + area_bits : 2 + ADDRESS_BITS]
        value, carried, displaced = Signal(32), Signal(32), Signal(32)
        run, has_logs, is_hit = Signal(32 - HF.LABEL_BITS), Signal(), Signal()
        history, slot = Signal(area_bits), Signal(area_bits)
        words_left, bits_left = Signal(HF.PACK_LENGTH_BITS), Signal(6)
        way, last_way = Signal(HF.PACK_WAY_BITS), Signal(HF.PACK_WAY_BITS)

        def take(*then: object) -> list[object]:
            """FSM statements that read the log buffer's next word into `value`, then do `then`."""
            address = Cat(self.taken[:log_bits], C(word(HF.LOG) >> log_bits))
            taken = [NextValue(value, bus.dat_r), NextValue(self.taken, self.taken + 1)]
            return [bus.cyc.eq(1), bus.adr.eq(address), If(bus.ack, taken, *then)]

        def access(offset: Signal, *then: object) -> list[object]:
            """FSM statements that access the word `offset` of the script area, then do `then`."""
            return [bus.cyc.eq(1), bus.adr.eq(Cat(offset[:area_bits], area)), If(bus.ack, *then)]

        def emit(bit: Signal | int, *then: object) -> If:
            """An FSM statement that appends `bit` to the packed stream, then does `then`."""
            # Only a state that emits a bit can wait for the host, and such a state has no bus
            # access under way. So it is safe to stop here when packing is disabled.
            pushed = If(writer.ready, writer.push.eq(1), writer.bit.eq(bit), *then)
            return If(self.enabled, pushed).Else(NextState("IDLE"))

        def emit_value(state: str) -> If:
            """An FSM statement that emits `bits_left` bits of `value`, then goes to `state`."""
            shift = [NextValue(value, value[1:]), NextValue(bits_left, bits_left - 1)]
            return emit(value[0], shift, If(bits_left == 1, NextState(state)))

        def then_bits(count: int, state: str) -> list[object]:
            """FSM statements that go to `state`, which is to emit `count` bits of `value`."""
            return [NextValue(bits_left, count), NextState(state)]

        self.fsm = fsm = FSM(reset_state="IDLE")
        entry = Signal(area_bits)
        self.comb += [
            [bus.stb.eq(bus.cyc), bus.sel.eq(0b1111), bus.dat_w.eq(carried)],
            entry.eq(self.table[2:] + value[: HF.LABEL_BITS]),
            writer.base.eq(Cat(C((1 << area_bits) - 1, area_bits), area)),
            writer.clear.eq(~self.enabled),
            has_logs.eq(self.taken != self.logged),
            self.busy.eq(self.enabled & (has_logs | ~fsm.ongoing("IDLE") | ~writer.empty)),
        ]
        self.sync += self.enabled.eq(Mux(self.stop, 0, self.enabled | self.start))
        fsm.act(
            "IDLE",
            If(~self.enabled, NextValue(self.taken, 0), NextValue(run, 0))
            .Elif(has_logs, emit(1, NextState("HEADER")))
            .Elif(self.flush & ~writer.empty, emit(0)),
        )
        fsm.act("HEADER", take(NextState("ENTRY")))
        fsm.act(
            "ENTRY",
            access(
                entry,
                NextValue(history, bus.dat_r[: HF.PACK_OFFSET_BITS]),
                NextValue(words_left, bus.dat_r[HF.PACK_OFFSET_BITS :]),
                NextValue(last_way, bus.dat_r[-HF.PACK_WAY_BITS :]),
                then_bits(HF.LABEL_BITS, "LABEL"),
            ),
        )
        fsm.act("LABEL", emit_value("RUN"))
        is_new_run = value[: len(run)] != run
        fsm.act(
            "RUN",
            emit(
                is_new_run,
                NextValue(run, value),
                If(is_new_run, then_bits(len(run), "WHOLE")).Else(NextState("NEXT")),
            ),
        )
        fsm.act("WHOLE", emit_value("NEXT"))
        fsm.act(
            "NEXT",
            [NextValue(words_left, words_left - 1), NextValue(way, 0), NextValue(slot, history)],
            NextValue(history, history + last_way + 1),
            If(words_left == 0, NextState("IDLE")).Else(NextState("LOAD")),
        )
        fsm.act("LOAD", take(NextValue(carried, bus.dat_r), NextState("RECALL")))
        fsm.act("RECALL", access(slot, NextValue(displaced, bus.dat_r), NextState("COMPARE")))
        fsm.act(
            "COMPARE",
            NextValue(is_hit, displaced == value),
            If((displaced == value) & (way == 0), NextState("TELL")).Else(NextState("MOVE")),
        )
        fsm.act("MOVE", bus.we.eq(1), access(slot, NextState("TELL")))
        fsm.act(
            "TELL",
            emit(
                ~is_hit,
                [NextValue(carried, displaced), NextValue(way, way + 1), NextValue(slot, slot + 1)],
                If(is_hit, NextState("NEXT"))
                .Elif(way == last_way, then_bits(32, "WHOLE"))
                .Else(NextState("RECALL")),
            ),
        )
