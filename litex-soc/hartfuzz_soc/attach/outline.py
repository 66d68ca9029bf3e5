"""Chooses a CPU's memory map from what its LiteX class declares and what survey.py finds out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypedDict

from ..errors import BuildError, InputError
from ..gateware import clint
from ..gateware.masters import RAM_SPAN
from .cluster import USUAL_BOOT_ADDRESS
from .core import ClassCore, Core, TopCore
from .survey import LAST_HART_CYCLES, MHARTID, MISA, MSTATUS, Region, Survey, SurveyedCpu

#: The base of each 256 MiB region of the 32-bit address space.
ALL_REGIONS = range(0, 1 << 32, 1 << 28)
#: The addresses to try for RAM before any others, unless the CPU's class declares one that works.
USUAL_RAM_BASES = [0x8000_0000, 0x4000_0000]
#: The address to try first for an uncached alias of RAM.
USUAL_UNCACHED_BASE = 0xC000_0000
#: The addresses at which CPUs usually have a CLINT.
USUAL_CLINT_BASES = [0x0200_0000, 0xF001_0000, 0x0030_0000]
#: The usual distances in bytes between the CLINTs of a CPU that has one for each hart.
USUAL_CLINT_STRIDES = [1 << 16, 1 << 20, 1 << 24]
#: hartfuzz's own CLINT is this far from the boot address.
CLINT_OFFSET = 0x10_0000
#: The kinds of address region that the CPU caches.
CACHED = (Region.WRITE_THROUGH, Region.WRITE_BACK)
#: The single-letter ISA extensions, besides I, that a CPU's first profile can state.
EXTENSIONS = "mafdc"


class Outline(TypedDict):
    """The facts about a CPU from which src/soc/outline.rs makes its first profile."""

    isa: str
    harts: int
    has_traps: bool
    has_ipis: bool
    has_debug_port: bool
    copy_per_hart: bool
    reset_vector: int
    boot_address: int
    read_back: str
    ram_base: int
    uncached_base: int | None
    clint_base: int
    clint_stride: int | None
    #: Lines that tell the user which buses, signals and memories were recognised.
    notes: list[str]


def boot_advice(cpu: SurveyedCpu) -> str:
    """The hint for a CPU that does not boot: which ports were recognised, and which tied low."""
    roles = ", ".join(f"{port} as {role}" for port, role in cpu.core.roles.items())
    return (
        f"Recognised by name: {roles or 'no signal'}.\n"
        f"Tied low: {', '.join(cpu.core.tied_low) or 'no input'}.\n"
        "`--port PORT=VALUE` ties an input, or says what it is, such as reset_n"
    )


def first_suitable(bases: Iterable[int], suits: Callable[[int], bool]) -> int | None:
    """The first of `bases` for which `suits` is true, or `None`."""
    return next(filter(suits, dict.fromkeys(bases)), None)


def extensions(declared: str | None, misa: int) -> str:
    """The CPU's extension letters, from the `-march` string `declared`, or else from `misa`."""
    if declared is None:
        return "".join(name for name in EXTENSIONS if misa >> ord(name) - ord("a") & 1)
    parts = [
        part for part in declared[4:].replace("g", "imafd").split("_") if part[:1] not in "zxs"
    ]
    return "".join(name for name in EXTENSIONS if name in "".join(parts))


def choose_memory(cpu: SurveyedCpu, survey: Survey) -> tuple[int, int]:
    """Chooses the base of RAM, in a cached region if there is one, and an uncached boot address."""
    core, vector = cpu.core, survey.reset_vector
    declared = [core.made.ram_base] if isinstance(core, ClassCore) else []
    io = [*core.cpu.io_regions] if isinstance(core, ClassCore) else []
    # If a candidate range for RAM contains the reset vector, move it up by `RAM_SPAN`.
    bases = [
        base + RAM_SPAN * (base <= vector < base + RAM_SPAN)
        for base in [*declared, *USUAL_RAM_BASES, *ALL_REGIONS[1:]]
    ]
    ram = first_suitable(
        bases[: len(declared)], lambda base: survey.region(base) != Region.UNREACHABLE
    )
    ram = first_suitable(bases, lambda base: survey.region(base) in CACHED) if ram is None else ram
    ram = (
        first_suitable(bases, lambda base: survey.region(base) == Region.UNCACHED)
        if ram is None
        else ram
    )
    if ram is None:
        raise survey.failure("runs code, but its loads reach no bus at any multiple of 256 MiB")
    around_vector = vector & -(1 << 16)
    candidates = [USUAL_BOOT_ADDRESS, *io, around_vector, around_vector + (1 << 17), *ALL_REGIONS]
    candidates += [1 << bit for bit in range(20, 28)]
    given = core.attachment["boot_address"]
    boot = first_suitable(
        candidates if given is None else [given],
        lambda base: (
            not ram <= base < ram + RAM_SPAN
            and not base < vector < base + (1 << 17)
            and survey.region(base) == Region.UNCACHED
        ),
    )
    if boot is None:
        raise BuildError(
            "the CPU has no uncached address that reaches a bus, among those that were tried. "
            "hartfuzz needs 128 KiB of them: give their start with --boot-address"
        )
    return ram, boot


def count_harts(survey: Survey, boot: int) -> tuple[int, int]:
    """The number of harts in one instance of the CPU, and their XLEN."""
    xlens = survey.xlens(boot)
    if not xlens:
        raise survey.failure(f"runs code, but no store to {boot:#x} reaches a bus")
    if len(xlens) > 1:
        ids = sorted(survey.read_csr(MHARTID, boot, LAST_HART_CYCLES))
        if ids != [*range(len(xlens))]:
            raise survey.failure(f"has {len(xlens)} harts whose mhartid are {ids}, not 0 upwards")
    return len(xlens), xlens[0]


@dataclass(frozen=True)
class ClintPlace:
    """Where the harts find their CLINT. `stride` is set if each hart has a CLINT of its own."""

    base: int
    stride: int | None
    #: Whether the CLINT's software interrupts reach the harts.
    has_ipis: bool
    note: str


def choose_clint(core: Core, survey: Survey, boot: int, harts: int, copies: int) -> ClintPlace:
    """Chooses which CLINT the harts use, and where. `harts` is the number in one instance."""
    ours, roles = boot + CLINT_OFFSET, {*core.roles.values()}
    if "clint" in core.slaves:
        base = core.slaves["clint"].origin if isinstance(core, ClassCore) else ours
        stride = clint.SIZE if copies > 1 else None
        return ClintPlace(
            base, stride, True, "the core's CLINT is a slave, which the SoC loops back"
        )
    if {"software", "timer"} & roles:
        return ClintPlace(ours, None, "software" in roles, "hartfuzz's CLINT drives the core")
    declared = core.made.soc.mem_map.get("clint") if isinstance(core, ClassCore) else None
    bases = [*([] if declared is None else [declared]), *USUAL_CLINT_BASES]
    # A CLINT inside the core serves only a single instance: copies cannot reach each other's.
    inside = first_suitable(
        bases if copies == 1 else [], lambda base: survey.has_msip_at(base, boot)
    )
    if inside is not None:
        steps = [4, *USUAL_CLINT_STRIDES]
        step = (
            4
            if harts == 1
            else first_suitable(steps, lambda s: survey.has_msip_at(inside + s, boot))
        )
        if step is not None:
            return ClintPlace(inside, None if step == 4 else step, True, "the core has a CLINT")
    return ClintPlace(ours, None, False, "no CLINT reaches the core, so no interrupt is tested")


def describe(core: Core, survey: Survey, ram: int) -> list[str]:
    """Lines that tell the user which buses, signals and memories the survey recognised."""
    notes = [str(bus) for bus in core.buses] if isinstance(core, TopCore) else []
    for role in dict.fromkeys(core.roles.values()):
        ports = ", ".join(port for port, its in core.roles.items() if its == role)
        notes.append(f"{role.replace('_', ' ')}: {ports}")
    if isinstance(core, TopCore) and core.tied_low:
        notes.append(f"tied low: {', '.join(core.tied_low)}")
    if core.debug is not None:
        notes.append(f"debug port: {core.debug[0]}")
    return [
        *notes,
        f"the first fetch is from {survey.reset_vector:#x}, in cycle {survey.boot_cycles}",
        f"RAM at {ram:#x} is {survey.region(ram).name.lower().replace('_', '-')}",
    ]


def outline(cpu: SurveyedCpu, survey: Survey, wanted_harts: int | None) -> Outline:
    """Surveys `cpu`, and chooses its number of harts, its memory map and its CLINT."""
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
        uncached = first_suitable(
            [USUAL_UNCACHED_BASE, *ALL_REGIONS[1:], (boot & -RAM_SPAN) + RAM_SPAN],
            lambda base: (
                all(not base <= used < base + RAM_SPAN for used in (boot, survey.reset_vector))
                and survey.region(base) == Region.UNCACHED
            ),
        )
    has_traps = bool(survey.read_csr(MSTATUS, boot))
    misa = next(iter(survey.read_csr(MISA, boot)), 0) if has_traps else 0
    letters = extensions(core.made.isa if isinstance(core, ClassCore) else None, misa)
    place = choose_clint(core, survey, boot, harts, copies)
    return {
        "isa": f"rv{xlen}i{letters}" + "_zicsr" * has_traps,
        "harts": harts * copies,
        "has_traps": has_traps,
        "has_ipis": place.has_ipis,
        "has_debug_port": core.debug is not None,
        "copy_per_hart": copies > 1,
        "reset_vector": survey.reset_vector,
        "boot_address": boot,
        "read_back": "memory" if not writes_back else "harts" if core.dma is None else "port",
        "ram_base": ram,
        "uncached_base": uncached,
        "clint_base": place.base,
        "clint_stride": place.stride,
        "notes": [*describe(core, survey, ram), *[place.note] * has_traps],
    }
