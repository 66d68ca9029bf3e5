"""A DMA master on the CPU's coherent port, which harts start through device.py's registers.

firmware/layout.h describes those registers. The master has one burst under way at a time, and
counts a burst as done when the port has answered it.
"""

from litex.gen import LiteXModule
from litex.soc.interconnect.axi import BURST_INCR, AXIInterface
from migen import C, Case, Cat, If, Mux, Record, Replicate, Signal

#: The numbers of the DMA master's registers. These, `COMMAND_FIELDS` and `STEP` mirror the
#: `HF_DMA_` constants of firmware/layout.h.
ADDRESS, STRIDE, VALUE, COMMAND = range(4)
#: The fields of the DMA command register, from bit 0 up, each with its width in bits.
COMMAND_FIELDS = [
    ("lanes", 8),
    ("last_beat", 3),
    ("size", 2),
    ("writes", 1),
    ("last_burst", 8),
    ("gap", 8),
]
#: Each word that the DMA master writes is this much greater than the word before.
STEP = 0x305
#: The width of the stride register, which holds the distance in bytes between two bursts.
STRIDE_BITS = 22


def selected_bytes(data: Signal, mask: Signal) -> Signal:
    """`data` with zero in each byte whose bit in `mask` is clear."""
    return data & Cat(Replicate(mask[lane], 8) for lane in range(len(mask)))


class Dma(LiteXModule):
    """A DMA master on the 64-bit `port`. Between bursts, a second master may read via `other`."""

    def __init__(self, port: AXIInterface) -> None:
        #: No DMA burst starts while `hold` is high. Keep `hold` high while `other` is in use.
        self.hold = Signal()
        self.write, self.register, self.write_data = Signal(), Signal(2), Signal(32)
        self.other = other = AXIInterface(data_width=64, id_width=len(port.ar.id))

        address, stride, value = Signal(32), Signal(STRIDE_BITS), Signal(32)
        command, written = Record(COMMAND_FIELDS), Record(COMMAND_FIELDS)
        bursts_left, refused, overrun = Signal(9), Signal(), Signal()
        self.readable = [C(0, 32), C(0, 32), value, Cat(bursts_left, refused, overrun)]

        active, requesting, upper, done = Signal(), Signal(), Signal(), Signal()
        beat, pause, word, lanes = Signal(3), Signal(8), Signal(32), Signal(4)

        def request(channel: Record, wanted: Signal) -> list[object]:
            """The statements that drive the next burst on an AXI address channel, if `wanted`."""
            return [
                [channel.valid.eq(requesting & wanted), channel.addr.eq(address)],
                [channel.len.eq(command.last_beat), channel.size.eq(command.size)],
                channel.burst.eq(BURST_INCR),
            ]

        self.comb += [
            written.raw_bits().eq(self.write_data),
            request(port.aw, command.writes),
            [port.w.data[:32].eq(value), port.w.data[32:].eq(value + STEP)],
            [port.w.strb.eq(command.lanes), port.w.last.eq(beat == command.last_beat)],
            port.b.ready.eq(1),
            If(active, request(port.ar, ~command.writes), port.r.ready.eq(upper)).Else(
                other.ar.connect(port.ar), port.r.connect(other.r)
            ),
            lanes.eq(Mux(upper, command.lanes[4:], command.lanes[:4])),
            word.eq(selected_bytes(Mux(upper, port.r.data[32:], port.r.data[:32]), lanes)),
            done.eq(active & (port.b.valid | port.r.valid & port.r.last & upper)),
        ]
        accepted = port.aw.valid & port.aw.ready | port.ar.valid & port.ar.ready
        start = [
            command.eq(written),
            bursts_left.eq(written.last_burst + 1),
            pause.eq(written.gap),
        ]
        writes = {
            ADDRESS: address.eq(self.write_data),
            STRIDE: stride.eq(self.write_data),
            VALUE: value.eq(self.write_data),
            COMMAND: start,
        }
        self.sync += [
            If(accepted, requesting.eq(0)),
            If(pause != 0, pause.eq(pause - 1)).Elif(
                (bursts_left != 0) & ~active & ~self.hold,
                [active.eq(1), requesting.eq(1), port.w.valid.eq(command.writes), beat.eq(0)],
            ),
            If(
                port.w.valid & port.w.ready,
                [value.eq(value + 2 * STEP), beat.eq(beat + 1), port.w.valid.eq(~port.w.last)],
            ),
            If(
                active & port.r.valid,
                upper.eq(~upper),
                If(lanes != 0, value.eq(value + (value << 1) + word)),
                If(port.r.resp != 0, refused.eq(1)),
            ),
            If(port.b.valid & (port.b.resp != 0), refused.eq(1)),
            If(
                done,
                [active.eq(0), bursts_left.eq(bursts_left - 1)],
                [address.eq(address + stride), pause.eq(command.gap)],
            ),
            If(self.write, If(bursts_left == 0, Case(self.register, writes)).Else(overrun.eq(1))),
        ]
