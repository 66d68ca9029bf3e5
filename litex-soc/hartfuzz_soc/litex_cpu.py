"""A cluster of any single-hart CPU that the LiteX installation knows. It has no debug bus."""

from pathlib import Path
from typing import Any

from litex.build.sim import SimPlatform
from litex.soc.cores.cpu import CPU, CPUS
from litex.soc.interconnect import wishbone

from .errors import InputError
from .gateware.wishbone_cluster import AddressMap, WishboneCluster
from .request import SocRequest


def cpu_class(request: SocRequest) -> Any:
    name, variant = request["cpu"], request["variant"]
    known = sorted(name for name, cpu in CPUS.items() if cpu.family == "riscv")
    if name not in known:
        raise InputError(f"litex.cpu is `{name}`, and this LiteX has: {', '.join(known)}")
    if variant not in CPUS[name].variants:
        variants = ", ".join(CPUS[name].variants)
        raise InputError(f"litex.variant is `{variant}`, and {name} has: {variants}")
    return CPUS[name]


def masters(cpu: CPU) -> list[wishbone.Interface]:
    buses = [*cpu.periph_buses, *cpu.memory_buses]
    if not all(isinstance(bus, wishbone.Interface) and bus.data_width == 32 for bus in buses):
        raise InputError(
            f"{cpu.name} has a bus that is not 32-bit Wishbone, so it needs a SoC script of its "
            "own: see docs/cores.md"
        )
    return buses


class LitexCpus(WishboneCluster):
    def __init__(self, request: SocRequest, places: AddressMap) -> None:
        kind, options = cpu_class(request), request["options"]
        # LiteX's CPUs take their settings as attributes of the class.
        settings = {key: value for key, value in options.items() if hasattr(kind, key)}
        for key, value in settings.items():
            setattr(kind, key, value)
        # This platform only collects the CPU's sources.
        platform = SimPlatform("SIM", [])
        try:
            cpus = [kind(platform, request["variant"]) for _ in range(request["harts"])]
            super().__init__([masters(cpu) for cpu in cpus], places)
            for hart, cpu in enumerate(cpus):
                cpu.set_reset_address(places.boot_address)
                for key in options.keys() - settings.keys():
                    cpu.cpu_params[f"p_{key}"] = options[key]
                if port := request["software_interrupt"]:
                    cpu.cpu_params[f"i_{port}"] = self.software[hart]
                if port := request["timer_interrupt"]:
                    cpu.cpu_params[f"i_{port}"] = self.timer[hart]
                self.comb += cpu.reset.eq(self.reset)
                self.submodules += cpu
                cpu.finalize()
        except ImportError as error:
            raise InputError(
                f"{' '.join(str(error).split())}\nInstall it beside your own LiteX, and set "
                "HARTFUZZ_PYTHON to that Python"
            ) from error
        self.sources = [Path(source[0]) for source in platform.sources]
        self.include_folders = [Path(folder) for folder in platform.verilog_include_paths]
