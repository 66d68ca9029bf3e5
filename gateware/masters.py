"""Turns a CPU's master buses, of any protocol and width, into memory `Port`s."""

from dataclasses import dataclass
from typing import Any

from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from litex.soc.interconnect.axi import AXIInterface, AXILiteInterface
from migen import If, Mux, Record, Signal, log2_int

from .axi_cluster import BurstPort, ReadDelay
from .memory import Port
from .noise import DELAY_BITS

#: The size in bytes of the address range that selects RAM. A smaller RAM repeats within it.
RAM_SPAN = 1 << 22


class ObiInterface(Record):
    """The Open Bus Interface of the OpenHW and lowRISC cores."""

    def __init__(self, data_width: int) -> None:
        request = [("req", 1), ("gnt", 1), ("addr", 32), ("we", 1), ("be", data_width // 8)]
        super().__init__([*request, ("wdata", data_width), ("rvalid", 1), ("rdata", data_width)])
        self.data_width = data_width


@dataclass(frozen=True)
class Master:
    """One of a CPU's master buses."""

    name: str
    #: `bus` is the CPU's own interface, and `port` the memory port that it is adapted to.
    bus: Any
    port: Port
    #: The only hart that uses the bus, or `None` if harts share it.
    hart: int | None


class MasterPort(LiteXModule):
    """Adapts the CPU's master `bus`, of any supported protocol, to the memory port `port`.

    If `bus` is a LiteDRAM native port, its address 0 stands for `ram_base`.
    """

    def __init__(self, bus: Any, ram_base: int) -> None:
        #: The cycles for which an AXI read is held back. `TimingNoise` drives it.
        self.delay = Signal(DELAY_BITS)
        self.port = Port(bus.data_width)
        self.shift = log2_int(bus.data_width // 8)
        if isinstance(bus, wishbone.Interface):
            self.serve_wishbone(bus)
        elif isinstance(bus, AXIInterface):
            self.serve_axi(bus)
        elif isinstance(bus, AXILiteInterface):
            self.serve_axi(self.as_single_beats(bus))
        elif isinstance(bus, ObiInterface):
            self.serve_obi(bus)
        elif all(hasattr(bus, channel) for channel in ("cmd", "wdata", "rdata")):
            # Recognise a LiteDRAM port by its channels, since the user may have no LiteDRAM to
            # import.
            self.serve_litedram(bus, ram_base)
        else:
            raise TypeError(f"there is no adapter for a bus of type {type(bus).__name__}")

    def serve_wishbone(self, bus: wishbone.Interface) -> None:
        """Turns the CPU's Wishbone accesses into accesses of `self.port`."""
        port, request = self.port, Signal()
        self.comb += [
            request.eq(bus.cyc & bus.stb & ~bus.ack),
            port.address[self.shift if bus.addressing == "word" else 0 :].eq(bus.adr),
            port.read.eq(request & ~bus.we),
            port.write_mask.eq(Mux(request & bus.we, bus.sel, 0)),
            port.write_data.eq(bus.dat_w),
            bus.dat_r.eq(port.read_data),
        ]
        self.sync += bus.ack.eq(request & port.ready)

    def serve_obi(self, bus: ObiInterface) -> None:
        """Turns the CPU's OBI accesses into accesses of `self.port`."""
        port = self.port
        self.comb += [
            port.address.eq(bus.addr),
            port.read.eq(bus.req & ~bus.we),
            port.write_mask.eq(Mux(bus.req & bus.we, bus.be, 0)),
            port.write_data.eq(bus.wdata),
            bus.gnt.eq(bus.req & port.ready),
            bus.rdata.eq(port.read_data),
        ]
        self.sync += bus.rvalid.eq(bus.gnt)

    def serve_axi(self, bus: AXIInterface) -> None:
        """Turns the CPU's AXI bursts into accesses of `self.port`, and delays some reads."""
        self.read_delay = ReadDelay(bus)
        self.bursts = BurstPort(self.read_delay.slave)
        self.port = self.bursts.port
        self.comb += self.read_delay.delay.eq(self.delay)

    def as_single_beats(self, lite: AXILiteInterface) -> AXIInterface:
        """Adapts an AXI-Lite master to a new AXI4 interface whose bursts have one beat."""
        full = AXIInterface(data_width=lite.data_width)
        self.comb += [
            lite.aw.connect(full.aw, keep={"valid", "ready", "addr"}),
            lite.ar.connect(full.ar, keep={"valid", "ready", "addr"}),
            lite.w.connect(full.w, keep={"valid", "ready", "data", "strb"}),
            full.b.connect(lite.b, keep={"valid", "ready"}),
            full.r.connect(lite.r, keep={"valid", "ready", "data"}),
            full.w.last.eq(1),
        ]
        return full

    def serve_litedram(self, bus: Any, ram_base: int) -> None:
        """Turns the commands of a LiteDRAM native port into accesses of `self.port`."""
        port, reading, writing, done = self.port, Signal(), Signal(), Signal()
        self.comb += [
            port.read.eq(reading & (~bus.rdata.valid | bus.rdata.ready)),
            bus.rdata.data.eq(port.read_data),
            port.write_mask.eq(Mux(writing & bus.wdata.valid, bus.wdata.we, 0)),
            port.write_data.eq(bus.wdata.data),
            bus.wdata.ready.eq(writing & port.ready),
            done.eq(port.ready & (port.read | writing & bus.wdata.valid)),
            bus.cmd.ready.eq(~reading & ~writing),
        ]
        self.sync += [
            If(bus.rdata.ready, bus.rdata.valid.eq(0)),
            If(done & reading, bus.rdata.valid.eq(1)),
            If(done, reading.eq(0), writing.eq(0)),
            If(
                bus.cmd.valid & bus.cmd.ready,
                reading.eq(~bus.cmd.we),
                writing.eq(bus.cmd.we),
                port.address.eq(ram_base | (bus.cmd.addr << self.shift) & (RAM_SPAN - 1)),
            ),
        ]
