"""Recognises the buses of a Verilog top by the names of its ports."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from litex.soc.interconnect import stream, wishbone
from litex.soc.interconnect.axi import BURST_INCR, AXIInterface
from migen import If, Signal, log2_int

from ..errors import InputError
from ..gateware.masters import ObiInterface
from .pins import Pins
from .ports import VerilogPort

#: The names of the fields of an AXI address channel, separated by spaces.
ADDRESS_FIELDS = "valid addr id len size burst"
#: For each AXI channel, the names of the fields that its sender drives, separated by spaces.
AXI_FIELDS = {
    "aw": ADDRESS_FIELDS,
    "w": "valid data strb last",
    "b": "valid id resp",
    "ar": ADDRESS_FIELDS,
    "r": "valid data id resp last",
}
#: The names, simplified by `pins.plain_name`, that Wishbone's write data port may end in.
WISHBONE_WRITE_DATA = "dat datw datmosi data wdata datwr wdat"
#: The names, simplified by `pins.plain_name`, that Wishbone's read data port may end in.
WISHBONE_READ_DATA = "dat datr datmiso data rdata datrd rdat rdt"


@dataclass(frozen=True)
class Bus:
    """A bus that was recognised among a core's ports, and the interface connected to it."""

    #: The prefix that the names of the bus's ports share.
    name: str
    protocol: str
    #: Whether the core is the master.
    is_master: bool
    interface: Any

    def __str__(self) -> str:
        role = "master" if self.is_master else "slave"
        return f"{self.interface.data_width}-bit {self.protocol} {role} `{self.name}`"


@dataclass(frozen=True)
class BusPins:
    """The ports of one bus. A request goes from its master to its slave, a response back.

    `endings` lists, with spaces between, the names that a port may have after `prefix`.
    """

    pins: Pins
    prefix: str
    is_master: bool

    def request(self, endings: str, signal: Any, default: Any = None) -> None:
        """Connects `signal` to a master-to-slave port. `default` stands in for a missing output."""
        self.pins.connect(self.prefix, endings, not self.is_master, signal, default)

    def response(self, endings: str, signal: Any, default: Any = None) -> None:
        """Connects `signal` to a slave-to-master port. `default` stands in for a missing output."""
        self.pins.connect(self.prefix, endings, self.is_master, signal, default)

    def find(self, endings: str, is_request: bool) -> VerilogPort | None:
        """The bus's port with one of `endings`, if any. `is_request` means master to slave."""
        return self.pins.find(self.prefix, endings, is_request != self.is_master)

    def require(self, endings: str, is_request: bool) -> VerilogPort:
        """The bus's port with one of `endings`. Raises `InputError` if the core has none."""
        if port := self.find(endings, is_request):
            return port
        direction = "output" if is_request == self.is_master else "input"
        raise InputError(
            f"the bus `{self.prefix}` has no {direction} `{endings.split()[0]}`. If that port has "
            "another name, give it this one in litex.ports"
        )

    def data_width(self, endings: str) -> int:
        """The width in bits of the read data port, whose name has one of `endings`."""
        port = self.require(endings, is_request=False)
        if port.width < 8 or port.width > 1024 or port.width.bit_count() != 1:
            raise InputError(
                f"{port.name} has {port.width} bits, not a power of two from 8 to 1024"
            )
        return port.width


def axi(bus: BusPins) -> AXIInterface:
    """Connects an AXI4 bus, or an AXI-Lite bus, whose missing burst ports get defaults."""
    width = bus.data_width("rdata")
    bus.require("araddr", is_request=True)
    bus.require("arready", is_request=False)
    bus.require("rvalid", is_request=False)
    ids = [port.width for name in ("arid", "awid") if (port := bus.find(name, is_request=True))]
    interface = AXIInterface(data_width=width, id_width=max(ids, default=1))
    defaults = {"size": log2_int(width // 8), "burst": BURST_INCR, "strb": (1 << width // 8) - 1}
    for name, fields in AXI_FIELDS.items():
        channel = getattr(interface, name)
        forth, back = (bus.response, bus.request) if name in "br" else (bus.request, bus.response)
        back(f"{name}ready", channel.ready, 1)
        for field in fields.split():
            forth(name + field, getattr(channel, field), (defaults | {"last": 1}).get(field))
    return interface


def wishbone_bus(bus: BusPins) -> wishbone.Interface:
    """Connects a classic or pipelined Wishbone bus to a new interface, and returns that."""
    width, address = bus.data_width(WISHBONE_READ_DATA), bus.require("adr addr", is_request=True)
    bus.require("ack", is_request=False)
    # A word address lacks the low bits, so it has a width such as 30 rather than 32 or 64.
    addressing = "byte" if address.width in (32, 64) else "word"
    interface = wishbone.Interface(data_width=width, address_width=32, addressing=addressing)
    stall, accepted = Signal(), Signal()
    bus.request("cyc", interface.cyc)
    bus.request("we", interface.we)
    bus.request("adr addr", interface.adr)
    bus.request("sel", interface.sel, (1 << width // 8) - 1)
    bus.request(WISHBONE_WRITE_DATA, interface.dat_w)
    bus.response(WISHBONE_READ_DATA, interface.dat_r)
    bus.response("ack", interface.ack)
    # Use `stall` to limit pipelined Wishbone to one access at a time.
    if bus.is_master:
        bus.request("stb", interface.stb, interface.cyc)
        bus.response("stall", ~interface.ack)
    else:
        bus.request("stb", interface.stb & ~accepted)
        bus.response("stall", stall, 1)
        bus.pins.sync += If(interface.ack, accepted.eq(0)).Elif(
            interface.cyc & interface.stb & ~stall, accepted.eq(1)
        )
    return interface


def obi(bus: BusPins) -> ObiInterface:
    """Connects an Open Bus Interface (OBI) master to a new interface, and returns that."""
    interface = ObiInterface(bus.data_width("rdata"))
    for name in ("req", "addr", "we", "be", "wdata"):
        bus.request(name, getattr(interface, name))
    for name in ("gnt", "rvalid", "rdata"):
        bus.response(name, getattr(interface, name))
    return interface


def valid_ready(bus: BusPins) -> wishbone.Interface:
    """Connects a bus like PicoRV32's native one, on which a nonzero `wstrb` marks a write."""
    interface = wishbone.Interface(data_width=bus.data_width("rdata"), addressing="byte")
    bus.request("valid", interface.cyc)
    bus.request("addr", interface.adr)
    bus.request("wstrb", interface.sel)
    bus.request("wdata", interface.dat_w)
    bus.response("ready", interface.ack)
    bus.response("rdata", interface.dat_r)
    bus.pins.comb += [interface.stb.eq(interface.cyc), interface.we.eq(interface.sel != 0)]
    return interface


class LiteDramInterface:
    """The channels of a LiteDRAM native port of `width` bits, made without importing LiteDRAM."""

    def __init__(self, width: int) -> None:
        self.data_width = width
        self.cmd = stream.Endpoint([("we", 1), ("addr", 32)])
        self.wdata = stream.Endpoint([("data", width), ("we", width // 8)])
        self.rdata = stream.Endpoint([("data", width)])


def litedram(bus: BusPins) -> LiteDramInterface:
    """Connects a core's LiteDRAM native port to a new interface, and returns that."""
    interface = LiteDramInterface(bus.data_width("rdatadata"))
    for name, fields in [("cmd", "we addr"), ("wdata", "data we"), ("rdata", "data")]:
        channel = getattr(interface, name)
        forth, back = (
            (bus.response, bus.request) if name == "rdata" else (bus.request, bus.response)
        )
        back(f"{name}ready", channel.ready, 1)
        for field in ["valid", *fields.split()]:
            forth(name + field, getattr(channel, field))
    return interface


#: For each protocol: its name, the request ports by which it is recognised, whether the core may be
#: its slave, and the function that connects it.
PROTOCOLS = [
    # `arvalid` alone would not do: with underscores removed, OBI's `data_rvalid` ends in it too.
    ("AXI", ["arvalid", "araddr"], True, axi),
    ("Wishbone", ["cyc"], True, wishbone_bus),
    ("LiteDRAM", ["cmdvalid", "cmdaddr", "wdatavalid"], False, litedram),
    ("OBI", ["req", "addr"], False, obi),
    ("valid/ready", ["valid", "addr", "wstrb"], False, valid_ready),
]


def recognise(pins: Pins) -> Iterator[Bus]:
    """Finds each bus among `pins`, connects it to a new interface, and yields it."""
    for protocol, (first, *others), may_be_slave, connect in PROTOCOLS:
        for is_master in (True, False) if may_be_slave else (True,):
            for prefix in pins.prefixes(first, is_input=not is_master):
                bus = BusPins(pins, prefix, is_master)
                is_whole = all(bus.find(name, is_request=True) for name in others)
                if is_whole and (connect is not obi or bus.find("gnt", is_request=False)):
                    yield Bus(prefix, protocol, is_master, connect(bus))
