"""Marks damaged or misaddressed Ethernet frames, so that `FrameBuffer` drops them.

LiteEth's UDP stack ignores a frame's checksum, and its Etherbone hangs on a corrupted word count.
The stack also ignores the destination's MAC address, and by default its IP address.
"""

from collections.abc import Mapping, Sequence
from ipaddress import IPv4Address

from liteeth.common import eth_phy_description
from liteeth.mac.crc import LiteEthMACCRC32, LiteEthMACCRCEngine
from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import Case, If, Signal

#: The bytes that a frame must have, keyed by their offsets from the start of its Ethernet header.
Pattern = Mapping[int, int]

#: The delimiter byte that ends an Ethernet frame's preamble.
START_OF_FRAME = 0xD5
#: The least length of a valid Ethernet frame in bytes, with its checksum.
SHORTEST_FRAME = 64
#: The byte offsets of fields in an Ethernet frame.
DESTINATION, TYPE, IPV4_DESTINATION, ARP_TARGET = 0, 12, 30, 38
#: The EtherTypes of IPv4 and ARP.
IPV4, ARP = b"\x08\x00", b"\x08\x06"


def addressed_to(mac: int, ip: str) -> list[Pattern]:
    """Patterns that match IPv4 packets for `mac` and `ip`, and ARP packets for `ip`."""
    address = IPv4Address(ip).packed
    kinds = [
        {DESTINATION: mac.to_bytes(6, "big"), TYPE: IPV4, IPV4_DESTINATION: address},
        {TYPE: ARP, ARP_TARGET: address},
    ]
    return [
        {at: byte for start, field in kind.items() for at, byte in enumerate(field, start)}
        for kind in kinds
    ]


class FrameFilter(LiteXModule):
    """Sets `error` on the last byte of a frame that is damaged, short, or fits none of `patterns`.

    Like a PHY, the filter takes no back-pressure, and it leaves an idle cycle between two frames.
    """

    def __init__(self, patterns: Sequence[Pattern] = ({},)) -> None:
        self.sink = sink = stream.Endpoint(eth_phy_description(8))
        self.source = source = stream.Endpoint(eth_phy_description(8))
        self.crc = crc = LiteEthMACCRCEngine(8, LiteEthMACCRC32.width, LiteEthMACCRC32.polynom)

        # `length` counts the frame's bytes so far, including the start-of-frame delimiter. So it is
        # the offset in the frame of the byte that follows the one now on `sink`.
        length, in_frame = Signal(max=2 * SHORTEST_FRAME), Signal()
        remainder, differs = Signal(32, reset=LiteEthMACCRC32.init), Signal(len(patterns))
        advances = sink.valid & (in_frame | (sink.data == START_OF_FRAME))
        self.comb += [sink.ready.eq(1), crc.data.eq(sink.data), crc.crc_prev.eq(remainder)]
        for index, pattern in enumerate(patterns):
            # Look up the pattern's expected byte one byte early, to meet timing at 125 MHz.
            expected, matters = Signal(8), Signal()
            lookup: dict[int | str, object] = {"default": matters.eq(0)}
            for at, byte in pattern.items():
                lookup[at] = [expected.eq(byte), matters.eq(1)]
            self.sync += [
                If(advances, Case(length, lookup)),
                If(
                    sink.valid & in_frame & matters & (sink.data != expected),
                    differs[index].eq(1),
                ),
            ]

        valid, last, data, is_long = Signal(), Signal(), Signal(8), Signal()
        is_good = (
            is_long & (remainder == LiteEthMACCRC32.check) & (differs != 2 ** len(differs) - 1)
        )
        per_frame = (length, in_frame, remainder, differs, is_long)
        self.sync += [
            If(advances, in_frame.eq(1), If(length < SHORTEST_FRAME, length.eq(length + 1))),
            If(
                sink.valid & in_frame,
                remainder.eq(crc.crc_next),
                is_long.eq(length == SHORTEST_FRAME),
            ),
            [valid.eq(sink.valid), last.eq(sink.valid & sink.last), data.eq(sink.data)],
            [source.valid.eq(valid), source.last.eq(last), source.data.eq(data)],
            source.error.eq(last & ~is_good),
            If(last, [signal.eq(signal.reset) for signal in per_frame]),
        ]
