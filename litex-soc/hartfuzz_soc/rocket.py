"""Rocket, as pythondata-cpu-rocket packages it.

LiteX's own wrapper is not used, because it ties off the debug module and does not reset its bus
bridges with the CPU.
"""

import re
from pathlib import Path

import pythondata_cpu_rocket
from litex.soc.interconnect.axi import AXIInterface
from migen import ClockSignal, Instance, Signal

from .clocks import ECP5_HZ_BY_CPU
from .errors import InputError
from .gateware.axi_cluster import AxiCluster
from .gateware.debug_bridge import DmiBridge
from .gateware.external_lines import Plic

#: The name of Rocket's top Verilog module.
TOP = "ExampleRocketSystem"
#: The folder of the Verilog in the package pythondata-cpu-rocket.
DATA = Path(pythondata_cpu_rocket.data_location)
#: The start of the file name of each of Rocket's packaged netlists.
PREFIX = "freechips.rocketchip.system."

#: The payload fields of an AXI address channel.
ADDRESS_FIELDS = ["id", "addr", "len", "size", "burst", "lock", "cache", "prot", "qos"]
#: The payload fields of each AXI channel among Rocket's ports.
AXI_FIELDS = {
    "aw": ADDRESS_FIELDS,
    "w": ["data", "strb", "last"],
    "b": ["id", "resp"],
    "ar": ADDRESS_FIELDS,
    "r": ["id", "data", "resp", "last"],
}


def axi_ports(prefix: str, axi: AXIInterface, cpu_is_master: bool) -> dict[str, Signal]:
    """The arguments of Migen's `Instance` that connect `axi` to Rocket's bus `prefix`."""
    ports = {}
    for name, fields in AXI_FIELDS.items():
        channel = getattr(axi, name)
        forward, back = "oi" if cpu_is_master == (name in ("aw", "w", "ar")) else "io"
        ports[f"{forward}_{prefix}_{name}_valid"] = channel.valid
        ports[f"{back}_{prefix}_{name}_ready"] = channel.ready
        for field in fields:
            ports[f"{forward}_{prefix}_{name}_bits_{field}"] = getattr(channel, field)
    return ports


def packaged_sources(variant: str) -> list[Path]:
    """The Verilog files of a Rocket `variant` in pythondata-cpu-rocket."""
    generated = DATA / "generated-src"
    known = sorted(
        path.name.removeprefix(PREFIX).removesuffix("Config.v")
        for path in generated.glob(f"{PREFIX}*Config.v")
    )
    if variant not in known:
        raise InputError(f"Rocket has no variant `{variant}`; choose one of {', '.join(known)}")
    return [
        generated / f"{PREFIX}{variant}Config.v",
        generated / f"{PREFIX}{variant}Config.behav_srams.v",
        DATA / "vsrc" / "plusarg_reader.v",
        DATA / "vsrc" / "AsyncResetReg.v",
        DATA / "vsrc" / "EICG_wrapper.v",
    ]


class Rocket(AxiCluster):
    """The cluster of a packaged Rocket netlist, with its debug module, PLIC and coherent port."""

    debug_kind = "riscv"
    ecp5_clock = ECP5_HZ_BY_CPU["rocket"]
    boot_address = 0x1000_0000
    line_size = 64
    ram_base = 0x8000_0000

    def __init__(self, variant: str) -> None:
        self.sources = packaged_sources(variant)
        verilog = self.sources[0].read_text()
        header = verilog.partition(f"module {TOP}(")[2].partition(");")[0]
        self.harts = header.count("resetctrl_hartIsInReset_")
        [top_bit] = re.findall(r"\[(\d+):0\] +mem_axi4_0_w_bits_data", header)

        memory = AXIInterface(data_width=int(top_bit) + 1, id_width=4)
        io = AXIInterface(data_width=64, id_width=4)
        super().__init__(memory, io)
        self.coherent = AXIInterface(data_width=64, id_width=8)
        self.bridge = DmiBridge()
        self.debug = self.bridge.bus
        [top_line] = re.findall(r"\[(\d+):0\] +interrupts\b", header)
        self.external = Signal(int(top_line) + 1)
        self.plic = Plic(0x0C00_0000, contexts_per_hart=2 if "interrupts_seip" in verilog else 1)

        clock, dmi, active = ClockSignal(), self.bridge.dmi, Signal()
        self.specials += Instance(
            TOP,
            i_clock=clock,
            i_reset=self.reset,
            i_interrupts=self.external,
            i_debug_clock=clock,
            i_debug_reset=self.debug_reset,
            o_debug_ndreset=Signal(),
            o_debug_dmactive=active,
            i_debug_dmactiveAck=active,
            i_debug_clockeddmi_dmiClock=clock,
            i_debug_clockeddmi_dmiReset=self.debug_reset,
            i_debug_clockeddmi_dmi_req_valid=dmi.req_valid,
            o_debug_clockeddmi_dmi_req_ready=dmi.req_ready,
            i_debug_clockeddmi_dmi_req_bits_addr=dmi.req_addr,
            i_debug_clockeddmi_dmi_req_bits_op=dmi.req_op,
            i_debug_clockeddmi_dmi_req_bits_data=dmi.req_data,
            o_debug_clockeddmi_dmi_resp_valid=dmi.resp_valid,
            i_debug_clockeddmi_dmi_resp_ready=1,
            o_debug_clockeddmi_dmi_resp_bits_data=dmi.resp_data,
            o_debug_clockeddmi_dmi_resp_bits_resp=Signal(2),
            **{f"i_resetctrl_hartIsInReset_{hart}": self.reset for hart in range(self.harts)},
            **axi_ports("mem_axi4_0", memory, cpu_is_master=True),
            **axi_ports("mmio_axi4_0", io, cpu_is_master=True),
            **axi_ports("l2_frontend_bus_axi4_0", self.coherent, cpu_is_master=False),
        )
