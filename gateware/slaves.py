"""Drives a CPU's slave buses: a CLINT that the SoC must loop back, or a coherent port."""

from typing import Any

from litex.gen import LiteXModule
from litex.soc.interconnect import axi, wishbone
from migen import If, Mux, log2_int

from .memory import Port


class SlavePort(LiteXModule):
    """Passes the accesses of `port` on to `bus`: Wishbone, AXI4 or AXI-Lite of any width."""

    def __init__(self, port: Port, bus: Any) -> None:
        width = len(port.read_data)
        own, sized = (
            wishbone.Interface(data_width=bits, address_width=32, addressing="word")
            for bits in (width, bus.data_width)
        )
        self.comb += [own.stb.eq(own.cyc), port.ready.eq(own.cyc & own.ack)]
        self.sync += [
            If(
                ~own.cyc & (port.read | (port.write_mask != 0)),
                own.cyc.eq(1),
                own.adr.eq(port.address[log2_int(width // 8) :]),
                own.we.eq(~port.read),
                own.sel.eq(Mux(port.read, (1 << width // 8) - 1, port.write_mask)),
                own.dat_w.eq(port.write_data),
            ),
            If(port.ready, own.cyc.eq(0), If(port.read, port.read_data.eq(own.dat_r))),
        ]
        self.converter = wishbone.Converter(own, sized)
        if isinstance(bus, axi.AXIInterface):
            self.bridge = axi.Wishbone2AXI(sized, bus)
        elif isinstance(bus, axi.AXILiteInterface):
            self.bridge = axi.Wishbone2AXILite(sized, bus)
        else:
            shift = log2_int(bus.data_width // 8) if bus.addressing == "byte" else 0
            self.comb += [sized.connect(bus, omit={"adr"}), bus.adr.eq(sized.adr << shift)]
