"""The link guard: makes host accesses harmless that the link loses, repeats, delays or corrupts.

Every access of the host passes through it.

- A plain write reaches only a RAM bank that the host has opened for writes. The host closes the
  bank, and then compares the digests of its blocks with the image. So no stray write can follow
  the check.
- Any other write is given as address, data and key. The key is their digest, xored with the number
  of such writes so far. So it happens once, in order, and only if it arrived whole.
- Each read is folded into a digest with its address. Reading that digest resets it, so a read
  of it before and after a burst shows whether the burst came through.
"""

from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from migen import FSM, C, Cat, If, Mux, NextState, NextValue, ResetInserter, Signal, log2_int

from .bus import ADDRESS_BITS, inner_bus
from .registers import HF, word
from .xorshift import xorshift


class LinkGuard(LiteXModule):
    """Passes the host's accesses from `bus` to `inner`, except stray or corrupted writes."""

    def __init__(self, bank_size: int) -> None:
        self.bus = bus = wishbone.Interface(data_width=32, address_width=32, addressing="word")
        self.inner = inner = inner_bus()
        self.open_banks = Signal(2)
        self.status = Signal(32)
        #: Set when the host has work to do. It ends the host's read of `HF.WAIT` early.
        self.host_needed = Signal()

        offset = bus.adr[:ADDRESS_BITS]
        bank_bit, block_bits = log2_int(word(bank_size)), log2_int(word(HF.BLOCK_BYTES))
        wait_bits = log2_int(HF.MAX_WAIT + 1)

        def within(start: int, bits: int) -> Signal:
            """High if the host's address is in the 2^`bits` words from the byte offset `start`."""
            return bus.adr[bits:ADDRESS_BITS] == word(start) >> bits

        sequence, key, read_digest = Signal(32), Signal(32), Signal(32, reset=HF.DIGEST_START)
        address, data, waited = Signal(ADDRESS_BITS), Signal(32), Signal(wait_bits)
        sets_address = offset == word(HF.WRITE_ADDRESS)
        next_key = xorshift(self, Mux(sets_address, HF.DIGEST_START, key) ^ bus.dat_w, 32)
        next_sum = xorshift(self, bus.dat_r ^ inner.dat_r, 32)
        next_read_digest = xorshift(self, read_digest ^ bus.dat_r, 32)
        is_open = Mux(bus.adr[bank_bit], self.open_banks[1], self.open_banks[0])
        in_block = Signal(block_bits)

        # Reset the FSM when `cyc` falls, because the SoC's bus may abandon an access on a timeout.
        self.fsm = fsm = ResetInserter()(FSM(reset_state="IDLE"))
        self.comb += [fsm.reset.eq(~bus.cyc), inner.stb.eq(inner.cyc), inner.sel.eq(0b1111)]
        fsm.act(
            "IDLE", If(bus.cyc & bus.stb, If(bus.we, NextState("WRITE")).Else(NextState("READ")))
        )

        # The guard's registers, below, are updated outside the FSM, so that a reset of the FSM does
        # not clear them.
        writing, reading = fsm.ongoing("WRITE"), fsm.ongoing("READ")
        answering, has_key = fsm.ongoing("ANSWER"), Signal()
        self.comb += has_key.eq((offset == word(HF.WRITE_KEY)) & (bus.dat_w == key ^ sequence))
        self.sync += [
            If(writing & sets_address, address.eq(bus.dat_w[2:]), key.eq(next_key)),
            If(writing & (offset == word(HF.WRITE_DATA)), data.eq(bus.dat_w), key.eq(next_key)),
            If(writing & has_key, sequence.eq(sequence + 1)),
            If(
                answering & ~bus.we,
                read_digest.eq(
                    Mux(offset == word(HF.READ_DIGEST), HF.DIGEST_START, next_read_digest ^ offset)
                ),
            ),
            If(reading, waited.eq(0), in_block.eq(0)),
        ]

        fsm.act(
            "WRITE",
            NextState("ANSWER"),
            If(has_key, NextState("KEYED-WRITE")),
            If(within(HF.BANKS, bank_bit + 1) & is_open, NextState("PASS")),
        )
        fsm.act(
            "READ",
            NextState("PASS"),
            If(
                within(HF.READ_DIGEST, wait_bits),
                NextValue(bus.dat_r, Mux(bus.adr[0], sequence, read_digest)),
                NextState("ANSWER"),
            ),
            If(within(HF.WAIT, wait_bits), NextState("WAIT")),
            If(
                within(HF.CHECKSUMS, bank_bit + 1 - block_bits),
                NextValue(bus.dat_r, HF.DIGEST_START),
                NextState("CHECKSUM"),
            ),
        )
        fsm.act(
            "PASS",
            [inner.cyc.eq(1), inner.we.eq(bus.we), inner.adr.eq(offset), inner.dat_w.eq(bus.dat_w)],
            If(inner.ack, NextValue(bus.dat_r, inner.dat_r), NextState("ANSWER")),
        )
        fsm.act(
            "KEYED-WRITE",
            [inner.cyc.eq(1), inner.we.eq(1), inner.adr.eq(address), inner.dat_w.eq(data)],
            If(inner.ack, NextState("ANSWER")),
        )
        fsm.act(
            "WAIT",
            NextValue(bus.dat_r, self.status),
            If(self.host_needed | (waited == bus.adr[:wait_bits]), NextState("ANSWER")),
        )
        block = bus.adr[: bank_bit + 1 - block_bits]
        fsm.act(
            "CHECKSUM",
            inner.cyc.eq(1),
            inner.adr.eq(Cat(in_block, block) | C(word(HF.BANKS), ADDRESS_BITS)),
            If(
                inner.ack,
                NextValue(bus.dat_r, next_sum),
                If(in_block == (1 << block_bits) - 1, NextState("ANSWER")),
            ),
        )
        fsm.act("ANSWER", bus.ack.eq(1), NextState("IDLE"))
        waiting, summing = fsm.ongoing("WAIT"), fsm.ongoing("CHECKSUM")
        self.sync += [
            If(waiting, waited.eq(waited + 1)),
            If(summing & inner.ack, in_block.eq(in_block + 1)),
        ]
