"""Clusters for the profiles in tests/fixtures/clusters."""

from jtag_dtm import Dtm
from migen import If, Signal

from hartfuzz_soc.gateware.jtag_bridge import JtagBridge
from hartfuzz_soc.gateware.wishbone_cluster import AddressMap
from hartfuzz_soc.rocket import Rocket
from hartfuzz_soc.vexriscv import VexRiscv

ABSTRACTCS, HALTSUM0 = 0x16, 0x40


def rocket_behind_jtag():
    """Rocket behind a JTAG DTM, with a debug module cut down to test the driver's fallbacks.

    The module appears to have only two words of program buffer, and no `haltsum0`.
    """
    rocket = Rocket("LitexLinux2D")
    module = rocket.bridge.bus
    rocket.jtag = jtag = JtagBridge()
    rocket.dtm = dtm = Dtm(jtag.pads, ir_length=6, abits=9, idle=1, latency=7)
    rocket.debug, rocket.debug_kind = jtag.bus, "jtag"
    rocket.comb += [
        jtag.reset.eq(rocket.debug_reset),
        dtm.dmi.connect(module),
        If(module.adr == ABSTRACTCS, dtm.dmi.dat_r[24:].eq(2)),
        If(module.adr == HALTSUM0, dtm.dmi.dat_r.eq(0)),
    ]
    return rocket


def vexriscv_reset_only_at_power_on():
    """A miswired one-hart VexRiscv, which the reset between two runs does not reach."""
    places = AddressMap(ram_base=0x4000_0000, uncached_base=0xC000_0000)
    cluster = VexRiscv("IMACDebug", 1, places)
    wired, was_released = cluster.reset, Signal(name="was_released")
    cluster.reset = Signal(name="unwired_reset")
    cluster.sync += If(~cluster.reset, was_released.eq(1))
    cluster.comb += wired.eq(cluster.reset & ~was_released)
    return cluster
