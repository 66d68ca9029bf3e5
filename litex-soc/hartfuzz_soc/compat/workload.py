"""A training program for profile-guided builds, kept for users' scripts that import it.

hartfuzz itself uses src/soc/training.rs. The program resembles a test: cold random RV64IMA code
with private and shared accesses, branches and traps. Nothing checks its results.
"""

import random

from hartfuzz_soc.gateware.cluster import Cluster
from hartfuzz_soc.gateware.registers import HF
from hartfuzz_soc.gateware.xorshift import digest
from hartfuzz_soc.sim_soc import ORIGIN

#: The number of random instructions in the training program's loop.
INSTRUCTIONS = 6000
#: The numbers of the registers that point to the shared data, and to the hart's private data.
SHARED, PRIVATE = 30, 31
#: The offset in bytes of the shared data from the start of the program.
DATA_OFFSET = 0x8000
#: The cycles that pass in each of the script's reads of `HF.WAIT`.
WAIT_CYCLES = 4000

ECALL, MRET, FENCE = 0x0000_0073, 0x3020_0073, 0x0330_000F
MTVEC, MSCRATCH, MEPC, MHARTID = 0x305, 0x340, 0x341, 0xF14


def i_type(opcode: int, funct3: int, rd: int, rs1: int, immediate: int) -> int:
    """Encodes an I-type instruction."""
    return (immediate & 0xFFF) << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | opcode


def r_type(opcode: int, funct3: int, rd: int, rs1: int, rs2: int, funct7: int = 0) -> int:
    """Encodes an R-type instruction."""
    return i_type(opcode, funct3, rd, rs1, funct7 << 5 | rs2)


def auipc(rd: int, offset: int) -> int:
    """Encodes an `auipc` that adds `offset`, a multiple of 4096, to the pc."""
    return offset | rd << 7 | 0x17


def random_instruction(rng: random.Random) -> int:
    """The encoding of one random instruction of the training program."""
    rd, rs1, rs2 = (rng.randrange(2, SHARED) for _ in range(3))
    base, span = rng.choice([(SHARED, 256), (PRIVATE, 2048), (PRIVATE, 2048)])
    size, offset = rng.randrange(4), rng.randrange(0, span, 8)
    choices = [
        (30, r_type(0x33, rng.randrange(8), rd, rs1, rs2)),
        (25, i_type(0x13, rng.choice([0, 4, 6]), rd, rs1, rng.getrandbits(12))),
        (6, auipc(rd, rng.getrandbits(20) << 12)),
        (3, r_type(0x33, rng.randrange(8), rd, rs1, rs2, funct7=1)),
        (10, i_type(0x03, size, rd, base, offset)),
        (8, r_type(0x23, size, offset & 31, base, rs2, funct7=offset >> 5)),
        (1, r_type(0x2F, 3, rd, base, rs2, funct7=rng.randrange(8) << 4)),
        (6, r_type(0x63, rng.choice([0, 1, 4, 5]), 8, rs1, rs2)),
        (2, i_type(0x73, 1, rd, rs1, MSCRATCH)),
        (2, FENCE),
        (1, ECALL),
    ]
    return rng.choices([word for _, word in choices], [weight for weight, _ in choices])[0]


def program() -> list[int]:
    """An endless loop for any number of harts. x1 belongs to the trap handler."""
    rng = random.Random(0)
    words = [
        auipc(SHARED, DATA_OFFSET),
        i_type(0x73, 2, 1, 0, MHARTID),
        i_type(0x13, 0, 1, 1, 1),
        i_type(0x13, 1, 1, 1, 11),
        r_type(0x33, 0, PRIVATE, SHARED, 1),
        # A `jal x1` that jumps over the trap handler, and so leaves the handler's address in x1.
        20 << 20 | 1 << 7 | 0x6F,
        i_type(0x73, 2, 1, 0, MEPC),
        i_type(0x13, 0, 1, 1, 4),
        i_type(0x73, 1, 0, 1, MEPC),
        MRET,
        i_type(0x73, 1, 0, 1, MTVEC),
    ]
    words += [random_instruction(rng) for _ in range(INSTRUCTIONS)] + [FENCE]
    return [*words, auipc(1, 0), *jump_back(4 * len(words))]


def jump_back(distance: int) -> list[int]:
    """Jumps to `distance` bytes before the address in x1."""
    pages, rest = divmod(distance + 0x7FF, 0x1000)
    return [
        pages << 12 | 2 << 7 | 0x37,
        r_type(0x33, 0, 1, 1, 2, funct7=0x20),
        i_type(0x67, 0, 0, 1, 0x7FF - rest),
    ]


def script(cluster: Cluster, cycles: int) -> str:
    """Bus accesses that load and run the program, one a line: `w ADDRESS DATA` or `r ADDRESS 0`."""
    distance = (cluster.ram_base - cluster.boot_address) % (1 << 32)
    boot = [auipc(1, distance), i_type(0x67, 0, 0, 1, 0)]
    first = [*((HF.MONITOR + 4 * i, word) for i, word in enumerate(boot)), (HF.OPEN_BANKS, 1)]
    writes = [
        *(write for sequence, pair in enumerate(first) for write in keyed(sequence, *pair)),
        *((HF.BANKS + 4 * i, word) for i, word in enumerate(program())),
        *keyed(len(first), HF.HOLD, 0),
    ]
    lines = [f"w {ORIGIN + offset:x} {word:x}\n" for offset, word in writes]
    return "".join(lines) + f"r {ORIGIN + HF.WAIT + 4 * WAIT_CYCLES:x} 0\n" * (
        cycles // WAIT_CYCLES
    )


def keyed(sequence: int, offset: int, word: int) -> list[tuple[int, int]]:
    """The three writes that get one write of `word` to `offset` through the link guard."""
    key = digest([offset, word]) ^ sequence
    return [(HF.WRITE_ADDRESS, offset), (HF.WRITE_DATA, word), (HF.WRITE_KEY, key)]
