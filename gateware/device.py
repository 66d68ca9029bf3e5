"""A device for the harts whose reads and writes have side effects.

firmware/layout.h describes its registers. Each of its channels counts and hashes the accesses that
reach it. What an access does is the same on a bus of any width: only the first word of a register
has a side effect on reads, and a doubleword is written as two words.
"""

from litex.gen import LiteXModule
from migen import Array, C, Cat, If, Memory, Mux, Replicate, Signal, log2_int

from .dma import Dma, selected_bytes
from .memory import Port

#: The offset of the device's page from the boot address. It lies past the end of the largest
#: monitor memory (the memory for boot code and register dumps).
PAGE_OFFSET = 0xE000
#: These are the `HF_DEVICE_` constants of firmware/layout.h.
CHANNEL_BYTES, REGISTER_BYTES, DMA_CHANNEL = 0x80, 0x20, 31
#: The byte offsets of a channel's registers.
STATE, SUM, HASH = 0x00, 0x20, 0x40
#: `ROTATION` is the number of bits by which an access to `HASH` rotates a channel's hash.
#: `READ_TERM` is the constant that a read adds to the hash.
ROTATION, READ_TERM = 5, 0x9E37
#: The device's page is 4 KiB.
PAGE_BITS = 12


class Device(LiteXModule):
    """Answers the accesses of `port` within the page at `base`, and passes the rest on to `other`.

    `other` must always be ready.
    """

    def __init__(self, port: Port, base: int, dma: Dma | None = None) -> None:
        self.other = other = Port(len(port.write_data))
        is_addressed, answers, held = Signal(), Signal(), Signal(32)
        # These registers delay each access by a cycle, to keep the hash's adders out of the bus's
        # timing paths.
        channel, register = Signal(max=DMA_CHANNEL + 1), Signal(2)
        read, mask, data, value = Signal(), Signal(8), Signal(64), Signal(32)
        self.comb += [
            is_addressed.eq(port.address[PAGE_BITS:] == base >> PAGE_BITS),
            [other.address.eq(port.address), other.write_data.eq(port.write_data)],
            other.read.eq(port.read & ~is_addressed),
            other.write_mask.eq(Mux(is_addressed, 0, port.write_mask)),
            port.ready.eq(other.ready),
            port.read_data.eq(Mux(answers, Mux(read, value, held), other.read_data)),
        ]
        word, is_narrow = port.address[2 : log2_int(REGISTER_BYTES)], len(port.write_data) == 32
        shift = Cat(C(0, 2), word[0]) if is_narrow else 0
        self.sync += [
            channel.eq(port.address[log2_int(CHANNEL_BYTES) :]),
            register.eq(port.address[log2_int(REGISTER_BYTES) :]),
            read.eq(is_addressed & port.read & (word == 0)),
            mask.eq(Mux(is_addressed & (word < 2), port.write_mask << shift, 0)),
            data.eq(Replicate(port.write_data, 2)),
            If(read, held.eq(value)),
            If(port.read, answers.eq(is_addressed), held.eq(0)),
        ]
        self.comb += value.eq(self.add_channels(channel, register, read, mask, data))
        if dma is not None:
            self.comb += [
                If(channel == DMA_CHANNEL, value.eq(Array(dma.readable)[register])),
                dma.write.eq((channel == DMA_CHANNEL) & mask[0]),
                [dma.register.eq(register), dma.write_data.eq(data)],
            ]

    def add_channels(
        self, channel: Signal, register: Signal, read: Signal, mask: Signal, data: Signal
    ) -> Signal:
        """Adds the channels, each a hash and two access counts that a program sets before use.

        Returns the state that `channel` had before the access.
        """
        # An asynchronous read port puts the states in distributed RAM, which saves a block RAM.
        states = Memory(32, DMA_CHANNEL + 1, name="hartfuzz_channels")
        entry = states.get_port(write_capable=True, async_read=True)
        self.specials += states, entry

        hashed, reads, writes = entry.dat_r[:16], entry.dat_r[16:24], entry.dat_r[24:]
        new_hash, new_reads, new_writes = Signal(16), Signal(8), Signal(8)
        low, high, written = Signal(16), Signal(16), selected_bytes(data, mask)
        rotated = Cat(hashed[-ROTATION:], hashed[:-ROTATION])
        is_state = register == STATE // REGISTER_BYTES
        self.comb += [
            low.eq(written[:16] ^ written[16:32] ^ Replicate(Cat(mask[:4], C(0, 4)), 2)),
            high.eq(written[32:48] ^ written[48:] ^ Replicate(Cat(C(0, 4), mask[4:]), 2)),
            new_hash.eq(
                Mux(register >= HASH // REGISTER_BYTES, rotated, hashed)
                + Mux(read, READ_TERM, low)
                + high
            ),
            new_reads.eq(reads + read),
            new_writes.eq(writes + (mask[:4] != 0) + (mask[4:] != 0)),
            entry.adr.eq(channel),
            entry.we.eq(Mux(is_state, mask[0], read | (mask != 0))),
            entry.dat_w.eq(Mux(is_state, data[:32], Cat(new_hash, new_reads, new_writes))),
        ]
        return entry.dat_r
