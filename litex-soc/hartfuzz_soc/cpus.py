"""Makes the cluster that a build request asks for."""

from .errors import InputError
from .gateware.cluster import Cluster
from .gateware.harness import RAM_SIZES
from .gateware.wishbone_cluster import RAM_SPAN, AddressMap
from .request import SocRequest


def address_map(request: SocRequest) -> AddressMap:
    places = AddressMap(
        ram_base=request["ram_base"],
        uncached_base=request["uncached_base"],
        clint_base=request["clint_base"],
    )
    taken = {places.boot_address // RAM_SPAN: "the boot code"}
    for key in ("ram_base", "uncached_base", "clint_base"):
        address, alignment = getattr(places, key), 1 << 16 if key == "clint_base" else RAM_SPAN
        if address is None:
            continue
        if address % alignment or address >> 32:
            raise InputError(f"memory.{key} must be a 32-bit multiple of {alignment:#x}")
        if other := taken.get(address // RAM_SPAN):
            raise InputError(f"memory.{key} is within 4 MiB of {other}")
        taken[address // RAM_SPAN] = f"memory.{key}"
    return places


def make_cluster(request: SocRequest) -> Cluster:
    if request["ram_size"] not in RAM_SIZES:
        size = request["ram_size"]
        raise InputError(f"memory.ram_size is {size:#x}, not a power of two from 64 KiB to 4 MiB")
    # Each core is imported on demand: a user's own LiteX need not have the other cores.
    if request["cpu"] == "rocket":
        from .rocket import Rocket

        rocket, name = Rocket(request["variant"]), request["variant"]
        if request["harts"] != rocket.harts:
            raise InputError(f"harts is {request['harts']}, but {name} has {rocket.harts}")
        if request["ram_base"] != rocket.ram_base:
            raise InputError(f"memory.ram_base must be {rocket.ram_base:#x} for {name}")
        return rocket
    if request["cpu"] == "vexriscv" and "Debug" in request["variant"]:
        from .vexriscv import VexRiscv

        return VexRiscv(request["variant"], request["harts"], address_map(request))
    from .litex_cpu import LitexCpus

    return LitexCpus(request, address_map(request))
