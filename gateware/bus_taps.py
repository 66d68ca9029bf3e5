"""Describes the transfers of a CPU's master bus in one form, whatever its protocol."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from litex.soc.interconnect import wishbone
from migen import C, Cat, log2_int


@dataclass(frozen=True)
class Tap:
    """A tap: Migen expressions that passively observe one bus, or one direction of a bus."""

    name: str
    #: The number of the hart that uses the bus, or `None` if harts share it.
    hart: int | None
    address: Any
    write: Any
    requested: Any
    accepted: Any
    #: High when an accepted transfer ends. `None` if each transfer ends as it is accepted.
    ended: Any = None
    #: High while the CPU holds the bus and requests nothing: Wishbone's `cyc` without `stb`.
    no_strobe: Any = 0
    #: High while the CPU offers no data on the write channel.
    no_write_data: Any = 0
    #: High while a response is valid and the CPU is not ready for it.
    response_refused: Any = 0


def describe(taps: Sequence[Tap]) -> str:
    """Names each tap and its hart for the host, in the form `/ibus.0/dbus.0/memory`."""
    names = [re.sub(r"\W", "_", tap.name, flags=re.ASCII) for tap in taps]
    harts = ["" if tap.hart is None else f".{tap.hart}" for tap in taps]
    return "/" + "/".join(name + hart for name, hart in zip(names, harts, strict=True))


def fires(channel: Any) -> Any:
    """High when a transfer takes place on a valid/ready channel."""
    return channel.valid & channel.ready


def refused(channel: Any) -> Any:
    """High while the receiver of a valid/ready channel holds a transfer up."""
    return channel.valid & ~channel.ready


def taps_of(name: str, hart: int | None, bus: Any, ram_base: int = 0) -> list[Tap]:
    """The taps that observe `bus`: one for each direction of AXI, and otherwise one.

    `bus` is Wishbone, AXI4, AXI-Lite, OBI, or a LiteDRAM port whose address 0 is `ram_base`.
    """

    def in_bytes(words: Any) -> Any:
        """Converts a word address on `bus` to a byte address."""
        return Cat(C(0, log2_int(bus.data_width // 8)), words) if bus.data_width > 8 else words

    def tap(*signals: Any, suffix: str = "", **more: Any) -> Tap:
        """A `Tap` of this bus, with `suffix` after its name. Other arguments fill its fields."""
        return Tap(name + suffix, hart, *signals, **more)

    if isinstance(bus, wishbone.Interface):
        address = in_bytes(bus.adr) if bus.addressing == "word" else bus.adr
        strobe = bus.cyc & bus.stb
        return [tap(address, bus.we, strobe, strobe & bus.ack, no_strobe=bus.cyc & ~bus.stb)]
    if hasattr(bus, "ar"):
        is_last = bus.r.last if hasattr(bus.ar, "len") else 1
        reads = (bus.ar.addr, 0, bus.ar.valid, fires(bus.ar), fires(bus.r) & is_last)
        writes = (bus.aw.addr, 1, bus.aw.valid, fires(bus.aw), fires(bus.b))
        return [
            tap(*reads, suffix="_reads", response_refused=refused(bus.r)),
            tap(
                *writes,
                suffix="_writes",
                no_write_data=~bus.w.valid,
                response_refused=refused(bus.b),
            ),
        ]
    if hasattr(bus, "gnt"):
        return [tap(bus.addr, bus.we, bus.req, bus.req & bus.gnt)]
    request = (in_bytes(bus.cmd.addr) + ram_base, bus.cmd.we, bus.cmd.valid, fires(bus.cmd))
    ended = fires(bus.rdata) | fires(bus.wdata)
    return [
        tap(*request, ended, no_write_data=~bus.wdata.valid, response_refused=refused(bus.rdata))
    ]
