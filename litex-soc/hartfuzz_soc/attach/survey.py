"""Finds out where a CPU boots, what it caches and how many harts it has, before it has a SoC.

The CPU runs a few instructions at a time in a quickly compiled simulator, whose memory answers at
every address and logs each access. sim/survey.cpp is that simulator's main loop.
"""

import enum
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from litex.build.generic_platform import Pins, Subsignal
from litex.build.io import CRG
from litex.build.sim import SimPlatform
from migen import Record

from ..errors import BuildError
from ..gateware.cluster import Cluster
from ..gateware.interconnect import Narrower, PortArbiter
from ..gateware.masters import RAM_SPAN
from ..request import SocRequest, attachment_of
from ..tools import run
from .cluster import VECTOR_ALIGNMENT, Cores, use_design_sources
from .litex_class import CpuClass

#: The signals of the memory port that sim/survey.cpp serves, with their widths in bits.
PORT_WIDTHS = {"address": 32, "read": 1, "read_data": 32, "write_mask": 4, "write_data": 32}
#: The top-level pins of the survey's simulator, in the form of a LiteX platform.
PADS = [
    ("sys_clk", 0, Pins(1)),
    ("cpu_reset", 0, Pins(1)),
    ("bus", 0, *(Subsignal(name, Pins(width)) for name, width in PORT_WIDTHS.items())),
]
#: The most cycles to wait for the CPU's first fetch, and from then for the end of a program.
BOOT_CYCLES, PROGRAM_CYCLES = 200_000, 8000
#: The cycles allowed for a store to reach the bus, and for the last hart to finish after the first.
SETTLE_CYCLES, LAST_HART_CYCLES = 300, 3000
#: A survey program ends with a jump this far past the reset vector, beyond any prefetcher's reach.
END_OFFSET = 0x600
#: The offset in a region at which survey programs load and store.
DATA_OFFSET = 0x8000
#: How many loads test whether a word is cached. More than 16, so that one refill on each of up to
#: 16 harts cannot make a cached word look uncached.
LOADS = 20
#: CSR numbers.
MSTATUS, MISA, MIP, MHARTID = 0x300, 0x301, 0x344, 0xF14
#: The numbers of the registers that survey programs use.
BASE, VALUE, SUM = 8, 9, 10


def i_type(opcode: int, funct3: int, rd: int, rs1: int, immediate: int) -> int:
    """Encodes an I-type instruction."""
    return (immediate & 0xFFF) << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | opcode


addi, slli, srli = (functools.partial(i_type, 0x13, funct3) for funct3 in (0, 1, 5))
lw, jalr = functools.partial(i_type, 0x03, 2), functools.partial(i_type, 0x67, 0)
#: The encodings of `nop`, and of a jump to itself.
NOP, SPIN = addi(0, 0, 0), 0x6F


def csrr(rd: int, csr: int) -> int:
    """Encodes `csrr rd, csr`."""
    return i_type(0x73, 2, rd, 0, csr)


def add(rd: int, rs1: int, rs2: int) -> int:
    """Encodes `add rd, rs1, rs2`."""
    return i_type(0x33, 0, rd, rs1, rs2)


def sw(rs2: int, rs1: int) -> int:
    """Encodes `sw rs2, 0(rs1)`."""
    return i_type(0x23, 2, 0, rs1, rs2)


def li(rd: int, address: int) -> list[int]:
    """Loads an even 32-bit address, on RV32 and RV64 alike."""
    half = address >> 1
    return [(half + 0x800) & 0xFFFF_F000 | rd << 7 | 0x37, addi(rd, rd, half), slli(rd, rd, 1)]


class Region(enum.Enum):
    """How the CPU accesses a region of its address space."""

    UNREACHABLE = enum.auto()
    UNCACHED = enum.auto()
    WRITE_THROUGH = enum.auto()
    WRITE_BACK = enum.auto()


@dataclass(frozen=True)
class Access:
    """One bus access of the CPU, as the survey's simulator logged it."""

    cycle: int
    address: int
    #: The word that was written, or `None` for a read.
    written: int | None


class SurveyedCpu(Cluster):
    """One instance of the CPU, with its master buses merged onto the survey simulator's pins."""

    def __init__(self, request: SocRequest, harts: int | None, cache: Path | None) -> None:
        super().__init__()
        self.platform = platform = SimPlatform("SIM", list(PADS))
        self.crg = CRG(platform.request("sys_clk"))
        self.cpu = cpu = Cores(request, self.reset, self.debug_reset)
        attachment = attachment_of(request)
        vector = attachment["reset_vector"]
        vector = None if vector is None else vector & -VECTOR_ALIGNMENT
        self.kind = None if attachment["top"] else CpuClass(request, harts)
        if self.kind is None:
            cpu.add_tops(1, 1, vector or 0, cache)
        else:
            cpu.add_class(self.kind, 1, (vector, None), cache)
        self.core = cpu.cores[0]
        use_design_sources(self, self.core.design)

        arbiter = PortArbiter([master.port for master in cpu.masters])
        narrower = Narrower(arbiter.port, arbiter.last_word)
        cpu.add("arbiter", arbiter)
        cpu.add("narrower", narrower)
        pads: Record = platform.request("bus")
        port, outputs = narrower.port, PORT_WIDTHS.keys() - {"read_data"}
        self.comb += [
            self.reset.eq(platform.request("cpu_reset")),
            self.debug_reset.eq(self.reset),
            arbiter.blocked.eq(cpu.in_reset),
            [getattr(pads, name).eq(getattr(port, name)) for name in sorted(outputs)],
            port.ready.eq(1),
        ]
        self.sync += port.read_data.eq(pads.read_data)


class Survey:
    """Runs small test programs on the `simulator` of a `SurveyedCpu`.

    `advice` is appended to each error message.
    """

    def __init__(self, simulator: Path, reset_cycles: int, advice: str) -> None:
        self.simulator, self.advice = simulator, advice
        first = self.simulate(reset_cycles + BOOT_CYCLES, "any", 0, [])
        if not first:
            raise self.failure(f"makes no bus access in {BOOT_CYCLES} cycles after its reset")
        self.reset_vector, self.boot_cycles = first[0].address, first[0].cycle
        self.end = self.reset_vector + END_OFFSET
        self.regions: dict[int, Region] = {}
        if not self.has_ended(self.execute([])):
            raise self.failure(
                f"reads {self.reset_vector:#x} after its reset, but does not run the code there"
            )

    def failure(self, problem: str) -> BuildError:
        """The error for a CPU that does not boot. `problem` continues the sentence "it ..."."""
        return BuildError(f"the CPU does not boot: it {problem}.\n{self.advice}")

    def simulate(self, cycles: int, stop: str, linger: int, words: Iterable[str]) -> list[Access]:
        """Runs the simulator for at most `cycles`, and returns the CPU's bus accesses.

        It stops `linger` cycles after an access to `stop`, a hex address or "any". Each of `words`
        sets a word of memory, as `ADDRESS=VALUE` in hex.
        """
        command = [str(self.simulator), str(cycles), stop, str(linger), *words]
        lines = [
            line.split()[1:] for line in run(command, Path.cwd()).split("\n") if line[:2] == "@ "
        ]
        return [
            Access(int(cycle), int(address, 16), int(data[0], 16) if data else None)
            for cycle, address, *data in lines
        ]

    def execute(self, code: Sequence[int], linger: int = SETTLE_CYCLES) -> list[Access]:
        """Runs `code` on every hart, and returns the bus accesses.

        The final jump adds the register `SUM` to its target, so that it waits for any loads that
        feed `SUM`. `code` must therefore leave zero in `SUM`.
        """
        program = [addi(SUM, 0, 0), *code, *li(BASE, self.end), add(BASE, BASE, SUM)]
        words = dict(enumerate([*program, jalr(0, BASE, 0), *[SPIN] * 8]))
        words |= {END_OFFSET // 4 + index: SPIN for index in range(8)}
        memory = [f"{self.reset_vector + 4 * index:x}={word:x}" for index, word in words.items()]
        return self.simulate(self.boot_cycles + PROGRAM_CYCLES, f"{self.end:x}", linger, memory)

    def has_ended(self, log: Sequence[Access]) -> bool:
        """Whether `log` shows that a hart reached the end of the survey program."""
        return any(access.address == self.end for access in log)

    def region(self, base: int) -> Region:
        """Tests with loads and a store whether the CPU reaches and caches the region at `base`."""
        if base not in self.regions:
            loads = [lw(VALUE, BASE, 0), add(SUM, SUM, VALUE)] * LOADS
            log = self.execute([*li(BASE, base + DATA_OFFSET), *loads, sw(0, BASE)])
            # Compare only the low bits, since a LiteDRAM port does not show an address's upper
            # bits.
            seen = [a for a in log if a.address % RAM_SPAN == (base + DATA_OFFSET) % RAM_SPAN]
            reads = sum(access.written is None for access in seen)
            # With several harts, a write-back cache shows on the bus too: harts that store to one
            # line take it from each other, which writes the whole line back, neighbours included.
            neighbour = (base + DATA_OFFSET + 8) % RAM_SPAN
            is_line_written = any(
                a.written is not None and a.address % RAM_SPAN == neighbour for a in log
            )
            if reads == 0 or not self.has_ended(log):
                self.regions[base] = Region.UNREACHABLE
            elif reads == len(seen) or is_line_written:
                self.regions[base] = Region.WRITE_BACK
            else:
                self.regions[base] = Region.UNCACHED if reads >= LOADS else Region.WRITE_THROUGH
        return self.regions[base]

    def values(self, code: Sequence[int], uncached: int, linger: int = SETTLE_CYCLES) -> list[int]:
        """Runs `code`, and returns the register `VALUE` of each hart that completes the code."""
        address = uncached + DATA_OFFSET
        log = self.execute([*code, *li(BASE, address), sw(VALUE, BASE)], linger)
        return [a.written for a in log if a.address == address and a.written is not None]

    def xlens(self, uncached: int) -> list[int]:
        """The XLEN of each hart."""
        code = [addi(VALUE, 0, -1), srli(VALUE, VALUE, 31)]
        return [32 if top == 1 else 64 for top in self.values(code, uncached, LAST_HART_CYCLES)]

    def read_csr(self, csr: int, uncached: int, linger: int = SETTLE_CYCLES) -> list[int]:
        """The value of `csr` on each hart. Empty if the read traps.

        0x7ff is loaded first, to detect a trap that only skips the instruction.
        """
        found = self.values([addi(VALUE, 0, 0x7FF), csrr(VALUE, csr)], uncached, linger)
        return [value for value in found if value != 0x7FF]

    def has_msip_at(self, address: int, uncached: int) -> bool:
        """Whether a store of 1 to `address` makes some hart's software interrupt pending."""
        store = [*li(BASE, address), addi(VALUE, 0, 1), sw(VALUE, BASE), lw(VALUE, BASE, 0)]
        code = [*store, add(VALUE, VALUE, VALUE), *[NOP] * 32, csrr(VALUE, MIP)]
        return any(pending & 8 for pending in self.values(code, uncached, LAST_HART_CYCLES))
