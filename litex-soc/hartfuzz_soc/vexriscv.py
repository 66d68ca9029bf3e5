"""A cluster of single VexRiscv cores, as pythondata-cpu-vexriscv packages them."""

from pathlib import Path

import pythondata_cpu_vexriscv
from litex.soc.interconnect import wishbone
from migen import ClockSignal, Instance, Signal

from .errors import InputError
from .gateware.debug_bridge import VexRiscvBridge
from .gateware.wishbone_cluster import AddressMap, WishboneCluster

#: The folder of the Verilog in the package pythondata-cpu-vexriscv.
DATA = Path(pythondata_cpu_vexriscv.data_location)


def bus_ports(prefix: str, bus: wishbone.Interface) -> dict[str, Signal]:
    """The arguments of Migen's `Instance` that connect `bus` to VexRiscv's bus `prefix`."""
    outputs = {name.upper(): getattr(bus, name) for name in ("cyc", "stb", "we", "adr", "sel")}
    outputs |= {"DAT_MOSI": bus.dat_w, "CTI": bus.cti, "BTE": bus.bte}
    inputs = {"ACK": bus.ack, "DAT_MISO": bus.dat_r, "ERR": 0}
    return {
        **{f"o_{prefix}_{name}": signal for name, signal in outputs.items()},
        **{f"i_{prefix}_{name}": signal for name, signal in inputs.items()},
    }


class VexRiscv(WishboneCluster):
    """A cluster of `harts` packaged VexRiscv cores that share memory, each with a debug port."""

    debug_kind = "vexriscv"
    bus_names = ("ibus", "dbus")

    def __init__(self, variant: str, harts: int, places: AddressMap) -> None:
        known = sorted(
            path.stem.removeprefix("VexRiscv_")
            for path in DATA.glob("VexRiscv_*Debug*.v")
            if "Cfu" not in path.name
        )
        if variant not in known:
            raise InputError(
                f"VexRiscv has no variant `{variant}`; choose one of {', '.join(known)}"
            )
        buses = [(wishbone.Interface(), wishbone.Interface()) for _ in range(harts)]
        super().__init__(buses, places)
        self.sources = [DATA / f"VexRiscv_{variant}.v"]
        self.bridge = bridge = VexRiscvBridge(harts)
        self.debug = bridge.bus
        for hart, ((fetch, data), debug) in enumerate(zip(buses, bridge.ports, strict=True)):
            self.specials += Instance(
                "VexRiscv",
                i_clk=ClockSignal(),
                i_reset=self.reset,
                i_externalResetVector=places.boot_address,
                i_softwareInterrupt=self.software[hart],
                i_timerInterrupt=self.timer[hart],
                i_externalInterruptArray=0,
                i_debugReset=self.debug_reset,
                o_debug_resetOut=Signal(),
                i_debug_bus_cmd_valid=debug.cmd_valid,
                o_debug_bus_cmd_ready=debug.cmd_ready,
                i_debug_bus_cmd_payload_wr=debug.cmd_payload_wr,
                i_debug_bus_cmd_payload_address=debug.cmd_payload_address,
                i_debug_bus_cmd_payload_data=debug.cmd_payload_data,
                o_debug_bus_rsp_data=debug.rsp_data,
                **bus_ports("iBusWishbone", fetch),
                **bus_ports("dBusWishbone", data),
            )
