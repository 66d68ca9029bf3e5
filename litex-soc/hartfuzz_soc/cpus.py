"""Makes the cluster that a build request asks for."""

import runpy
import sys
from pathlib import Path

from .attach.cluster import AttachedCluster
from .attach.litex_class import with_explained_errors
from .errors import InputError
from .gateware.cluster import Cluster
from .gateware.harness import RAM_SIZES
from .gateware.wishbone_cluster import RAM_SPAN, AddressMap
from .request import SocRequest, attachment_of


def address_map(request: SocRequest) -> AddressMap:
    """The address map of a built-in Wishbone cluster, checked for alignment and overlaps."""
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


def own_cluster(entry: str) -> Cluster:
    """Makes the user's own cluster: `entry` is `FILE:NAME`, and NAME in that script is called."""
    file, _, name = entry.rpartition(":")
    sys.path.insert(0, str(Path(file).parent))
    with with_explained_errors(file):
        script = runpy.run_path(file)
        cluster = script[name]() if name in script else None
    if not isinstance(cluster, Cluster):
        raise InputError(f"litex.cluster: {file} has no `{name}` that gives a Cluster")
    return cluster


def choose_cluster(request: SocRequest, cache: Path | None) -> Cluster:
    """Makes the cluster that `request` names: the user's own, a built-in or an attached one."""
    cpu, variant, attachment = request["cpu"], request["variant"], attachment_of(request)
    if attachment["cluster"]:
        return own_cluster(attachment["cluster"])
    # A variant with capitals names the netlist of a built-in SoC, since LiteX's own variants are in
    # lower case. Import each core on demand: a user's own LiteX need not have the other cores.
    if cpu == "rocket" and variant != variant.lower():
        from .rocket import Rocket

        return Rocket(variant)
    if cpu == "vexriscv" and variant != variant.lower():
        from .vexriscv import VexRiscv

        return VexRiscv(variant, request["harts"], address_map(request))
    return AttachedCluster(request, cache)


def make_cluster(request: SocRequest) -> Cluster:
    """Makes the cluster that `request` asks for and checks it, with no cache of port lists."""
    return checked_cluster(request, None)


def checked_cluster(request: SocRequest, cache: Path | None) -> Cluster:
    """Makes the cluster and checks it against `request`. Port lists are cached in `cache`."""
    if request["ram_size"] not in RAM_SIZES:
        size = request["ram_size"]
        raise InputError(f"memory.ram_size is {size:#x}, not a power of two from 64 KiB to 4 MiB")
    cluster, name = choose_cluster(request, cache), request["variant"] or "the cluster"
    if request["harts"] != cluster.harts:
        raise InputError(f"harts is {request['harts']}, but {name} has {cluster.harts}")
    if request["ram_base"] != cluster.ram_base:
        raise InputError(f"memory.ram_base must be {cluster.ram_base:#x} for {name}")
    return cluster
