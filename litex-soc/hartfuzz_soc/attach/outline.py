"""Chooses a memory map for a CPU from what its class declares and what a survey shows."""

from collections.abc import Callable, Iterable
from typing import TypedDict

from ..errors import BuildError, InputError
from ..gateware import clint
from ..gateware.masters import RAM_SPAN
from .cluster import USUAL_BOOT_ADDRESS
from .core import ClassCore, TopCore
from .survey import LAST_HART_CYCLES, MHARTID, MISA, MSTATUS, Region, Survey, SurveyedCpu

ALL_REGIONS = range(0, 1 << 32, 1 << 28)
USUAL_RAM_BASES = [0x8000_0000, 0x4000_0000]
USUAL_UNCACHED_BASE = 0xC000_0000
#: Where SiFive's cores and LiteX's have a CLINT.
USUAL_CLINT_BASES = [0x0200_0000, 0xF001_0000]
#: hartfuzz's own CLINT is this far from the boot address.
CLINT_OFFSET = 0x10_0000
CACHED = (Region.WRITE_THROUGH, Region.WRITE_BACK)
EXTENSIONS = "mafdc"


class Outline(TypedDict):
    """What src/soc/outline.rs makes a bare profile from."""

    isa: str
    harts: int
    has_traps: bool
    has_ipis: bool
    copy_per_hart: bool
    reset_vector: int
    boot_address: int
    read_back: str
    ram_base: int
    uncached_base: int | None
    clint_base: int
    clint_stride: int | None
    #: What was recognised, for the user.
    notes: list[str]


def advice(cpu: SurveyedCpu) -> str:
    roles = ", ".join(f"{port} as {role}" for port, role in cpu.core.roles.items())
    return (
        f"Recognised by name: {roles or 'no signal'}.\n"
        f"Tied low: {', '.join(cpu.core.tied_low) or 'no input'}.\n"
        "`--port PORT=VALUE` ties an input, or says what it is, such as reset_n"
    )


def first(bases: Iterable[int], suits: Callable[[int], bool]) -> int | None:
    return next(filter(suits, dict.fromkeys(bases)), None)


def extensions(declared: str | None, misa: int) -> str:
    """Those that the class compiles for, or else those in `misa`."""
    if declared is None:
        return "".join(name for name in EXTENSIONS if misa >> ord(name) - ord("a") & 1)
    parts = [
        part for part in declared[4:].replace("g", "imafd").split("_") if part[:1] not in "zxs"
    ]
    return "".join(name for name in EXTENSIONS if name in "".join(parts))


def choose_memory(cpu: SurveyedCpu, survey: Survey) -> tuple[int, int]:
    """The base of RAM, which is cached if anything is, and an uncached boot address."""
    core, vector = cpu.core, survey.reset_vector
    declared = [core.made.ram_base] if isinstance(core, ClassCore) else []
    io = [*core.cpu.io_regions] if isinstance(core, ClassCore) else []
    # RAM moves out of the way of a reset vector in it.
    bases = [
        base + RAM_SPAN * (base <= vector < base + RAM_SPAN)
        for base in [*declared, *USUAL_RAM_BASES, *ALL_REGIONS[1:]]
    ]
    ram = first(bases[: len(declared)], lambda base: survey.region(base) != Region.UNREACHABLE)
    ram = first(bases, lambda base: survey.region(base) in CACHED) if ram is None else ram
    ram = first(bases, lambda base: survey.region(base) == Region.UNCACHED) if ram is None else ram
    if ram is None:
        raise survey.failure("runs code, but its loads reach no bus at any multiple of 256 MiB")
    around_vector = vector & -(1 << 16)
    candidates = [USUAL_BOOT_ADDRESS, *io, around_vector, around_vector + (1 << 17), *ALL_REGIONS]
    boot = first(
        candidates,
        lambda base: (
            not ram <= base < ram + RAM_SPAN
            and not base < vector < base + (1 << 17)
            and survey.region(base) == Region.UNCACHED
        ),
    )
    if boot is None:
        raise BuildError(
            "the CPU has no uncached address that reaches a bus, at any multiple of 256 MiB. "
            "hartfuzz needs 128 KiB: write a profile that gives them as litex.boot_address"
        )
    return ram, boot


def count_harts(survey: Survey, boot: int) -> tuple[int, int]:
    """The number of harts in the instance, and their XLEN."""
    xlens = survey.xlens(boot)
    if not xlens:
        raise survey.failure(f"runs code, but no store to {boot:#x} reaches a bus")
    if len(xlens) > 1:
        ids = sorted(survey.read_csr(MHARTID, boot, LAST_HART_CYCLES))
        if ids != [*range(len(xlens))]:
            raise survey.failure(f"has {len(xlens)} harts whose mhartid are {ids}, not 0 upwards")
    return len(xlens), xlens[0]


def choose_clint(cpu: SurveyedCpu, survey: Survey, boot: int) -> tuple[int, str]:
    """The CLINT's address, and whose it is."""
    core = cpu.core
    if "clint" in core.slaves:
        origin = core.slaves["clint"].origin if isinstance(core, ClassCore) else boot + CLINT_OFFSET
        return origin, "looped back"
    if not {"software", "timer"} & {*core.roles.values()}:
        declared = core.made.soc.mem_map.get("clint") if isinstance(core, ClassCore) else None
        bases = [*([] if declared is None else [declared]), *USUAL_CLINT_BASES]
        inside = first(bases, lambda base: survey.has_clint_at(base, boot))
        if inside is not None:
            return inside, "the core's"
    return boot + CLINT_OFFSET, "hartfuzz's"


def outline(cpu: SurveyedCpu, survey: Survey, wanted_harts: int | None) -> Outline:
    core = cpu.core
    ram, boot = choose_memory(cpu, survey)
    harts, xlen = count_harts(survey, boot)
    writes_back = survey.region(ram) == Region.WRITE_BACK
    if cpu.kind is not None and cpu.kind.harts != harts:
        raise survey.failure(f"should have {cpu.kind.harts} harts, but {harts} run")
    if harts > 1 or writes_back or (cpu.kind is not None and cpu.kind.is_multi_core):
        copies = 1
    else:
        copies = wanted_harts or (1 if cpu.kind is None else 2)
    if wanted_harts not in (None, harts * copies):
        why = "has a write-back cache, so copies of it share no memory. It " * (harts == 1)
        raise InputError(f"--harts is {wanted_harts}, but the CPU {why}has {harts}")

    uncached = None
    if copies > 1 and survey.region(ram) in CACHED:
        uncached = first(
            [USUAL_UNCACHED_BASE, *ALL_REGIONS[1:], (boot & -RAM_SPAN) + RAM_SPAN],
            lambda base: (
                all(not base <= used < base + RAM_SPAN for used in (boot, survey.reset_vector))
                and survey.region(base) == Region.UNCACHED
            ),
        )
    has_traps = bool(survey.read_csr(MSTATUS, boot))
    misa = next(iter(survey.read_csr(MISA, boot)), 0) if has_traps else 0
    letters = extensions(core.made.isa if isinstance(core, ClassCore) else None, misa)
    clint_base, owner = choose_clint(cpu, survey, boot)
    notes = [str(bus) for bus in core.buses] if isinstance(core, TopCore) else []
    notes += [f"{port} is the {role.replace('_', ' ')}" for port, role in core.roles.items()]
    notes += [f"the first fetch is from {survey.reset_vector:#x}, {survey.boot_cycles} cycles in"]
    notes += [
        f"RAM is {survey.region(ram).name.lower().replace('_', '-')}",
        f"the CLINT is {owner}",
    ]
    return {
        # The copies' atomics know nothing of each other.
        "isa": f"rv{xlen}i{letters.replace('a', '') if copies > 1 else letters}"
        + "_zicsr" * has_traps,
        "harts": harts * copies,
        "has_traps": has_traps,
        "has_ipis": owner != "hartfuzz's" or "software" in core.roles.values(),
        "copy_per_hart": copies > 1,
        "reset_vector": survey.reset_vector,
        "boot_address": boot,
        "read_back": "memory" if not writes_back else "harts" if core.dma is None else "port",
        "ram_base": ram,
        "uncached_base": uncached,
        "clint_base": clint_base,
        "clint_stride": clint.SIZE if copies > 1 and "clint" in core.slaves else None,
        "notes": notes,
    }
