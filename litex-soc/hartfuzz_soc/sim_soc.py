"""The SoC on LiteX's simulation platform, with its bus brought out to pads."""

from litex.build.generic_platform import Pins, Subsignal
from litex.build.io import CRG
from litex.build.sim import SimPlatform
from litex.gen import LiteXModule
from litex.soc.integration.soc_core import SoCMini
from litex.soc.interconnect import wishbone
from migen import If, Record

from .gateware.cluster import Cluster
from .gateware.harness import add_hartfuzz

#: The address of hartfuzz's registers and memories on the simulated SoC's bus.
ORIGIN = 0x2000_0000
# The C++ harness intercepts accesses to this address. On a write it starts a fresh Verilated model.
# On a read it saves the assertion failures, the waveform and the coverage.
POWER_CYCLE_ADDRESS = 0x3000_0000

#: The top-level pins of the simulated SoC: its clock, and the bus that the C++ harness drives.
PADS = [
    ("sys_clk", 0, Pins(1)),
    (
        "host",
        0,
        Subsignal("start", Pins(1)),
        Subsignal("write", Pins(1)),
        Subsignal("address", Pins(32)),
        Subsignal("write_data", Pins(32)),
        Subsignal("done", Pins(1)),
        Subsignal("read_data", Pins(32)),
    ),
]


class PadMaster(LiteXModule):
    """A Wishbone master that the simulator's pads drive: one access for each pulse of `start`.

    The pads feed only registers, since Verilator evaluates logic behind an input at every edge.
    """

    def __init__(self, pads: Record) -> None:
        self.bus = bus = wishbone.Interface(data_width=32, address_width=32, addressing="word")
        self.comb += [bus.stb.eq(bus.cyc), bus.sel.eq(0b1111)]
        self.sync += [
            pads.done.eq(bus.cyc & bus.ack),
            If(bus.ack, bus.cyc.eq(0), pads.read_data.eq(bus.dat_r)),
            If(
                pads.start,
                bus.cyc.eq(1),
                bus.we.eq(pads.write),
                bus.adr.eq(pads.address[2:]),
                bus.dat_w.eq(pads.write_data),
            ),
        ]


class SimSoc(SoCMini):
    """The SoC for the simulator: `cluster` under test, and a bus that the host drives directly."""

    def __init__(self, cluster: Cluster, ram_size: int) -> None:
        platform = SimPlatform("SIM", list(PADS))
        # The bus timeout ends accesses to unmapped addresses. It exceeds any wait in the link
        # guard.
        super().__init__(platform, clk_freq=int(1e6), with_ctrl=False, bus_timeout=8192)
        self.crg = CRG(platform.request("sys_clk"))
        self.host = PadMaster(platform.request("host"))
        self.bus.add_master("host", self.host.bus)
        add_hartfuzz(self, cluster, ram_size, origin=ORIGIN)
        self.add_constant("hartfuzz_power_cycle", POWER_CYCLE_ADDRESS)
