"""The adapter of release 8820027 for LiteX's CPUs, on top of `hartfuzz_soc.attach`."""

from litex.soc.cores.cpu import CPU
from litex.soc.interconnect import wishbone

from hartfuzz_soc.attach.cluster import AttachedCluster
from hartfuzz_soc.attach.litex_class import cpu_class
from hartfuzz_soc.gateware.wishbone_cluster import AddressMap
from hartfuzz_soc.request import SocRequest, attachment_of

__all__ = ["LitexCpus", "cpu_class", "masters"]


def masters(cpu: CPU) -> list[wishbone.Interface]:
    """All the master buses of a LiteX CPU."""
    return [*cpu.periph_buses, *cpu.memory_buses]


class LitexCpus(AttachedCluster):
    """The cluster of a LiteX CPU class at the addresses in `places`, as in release 8820027."""

    def __init__(self, request: SocRequest, places: AddressMap) -> None:
        placed = request.copy()
        placed["ram_base"], placed["uncached_base"] = places.ram_base, places.uncached_base
        placed["clint_base"], placed["attach"] = places.clint_base, attachment_of(request).copy()
        placed["attach"]["boot_address"] = places.boot_address
        super().__init__(placed)
