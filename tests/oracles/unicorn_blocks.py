"""Runs the programs of `hartfuzz gen` in Unicorn and compares the registers at every block.

    python-with-unicorn unicorn_blocks.py FOLDER

Unicorn has one hart and takes no traps, so the programs must be generated from the
unicorn-*.toml profiles in this folder.
Exit status 1 means that some program differs.
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import unicorn
from unicorn import riscv_const

Json = dict[str, Any]

# The `ram_size` of both profiles. All of it is mapped, since some workloads use RAM outside the
# program's segments.
RAM_BYTES = 512 << 10
#: The offset, from the start of RAM, of the address that a hart reaches when its program ends.
EXIT_OFFSET = 0x40
#: The name and Unicorn's register number of each floating-point CSR, by its CSR number.
FLOAT_CSRS = {
    1: ("fflags", riscv_const.UC_RISCV_REG_FFLAGS),
    2: ("frm", riscv_const.UC_RISCV_REG_FRM),
    3: ("fcsr", riscv_const.UC_RISCV_REG_FCSR),
}


class Mismatch(Exception):
    """Unicorn's state is not the one that the program expects."""


def unprivileged(register: Json) -> tuple[str, int] | None:
    """The name and Unicorn's number of a register that user code can see."""
    match register:
        case {"x": number}:
            return f"x{number}", riscv_const.UC_RISCV_REG_X0 + number
        case {"f": number}:
            return f"f{number}", riscv_const.UC_RISCV_REG_F0 + number
    return FLOAT_CSRS.get(register["csr"])


class Emulation:
    """One program in a new Unicorn."""

    def __init__(self, program: Json) -> None:
        (self.plan,) = program["harts"]
        self.segments = program["image"]["segments"]
        self.limit = 100 * program["image"]["length"]
        self.base = self.segments[0]["address"]
        self.expected: dict[tuple[str, int], tuple[int, int]] = {}
        self.blocks_reached = 0
        mode = unicorn.UC_MODE_RISCV64 if program["xlen"] == "rv64" else unicorn.UC_MODE_RISCV32
        self.cpu = unicorn.Uc(unicorn.UC_ARCH_RISCV, mode)

    def check(self) -> None:
        """Runs the program, and raises `Mismatch` if its path, registers or memory differ."""
        self.load()
        for pc in {block["pc"] for block in self.plan["blocks"]}:
            self.cpu.hook_add(unicorn.UC_HOOK_CODE, self.at_block, begin=pc, end=pc)
        self.cpu.emu_start(self.base, self.base + EXIT_OFFSET, count=self.limit)
        ended = self.cpu.reg_read(riscv_const.UC_RISCV_REG_PC) == self.base + EXIT_OFFSET
        if not ended or self.blocks_reached != len(self.plan["blocks"]):
            raise Mismatch(f"stopped after {self.blocks_reached} blocks")
        self.expected.clear()
        self.compare(self.plan["end"], "at the end")
        for segment in self.plan["private"]:
            expected = bytes.fromhex(segment["bytes"])
            if self.cpu.mem_read(segment["address"], len(expected)) != expected:
                raise Mismatch(f"the memory at {segment['address']:#x} differs")

    def load(self) -> None:
        """Maps RAM in Unicorn, and copies the program's segments into it."""
        self.cpu.mem_map(self.base, RAM_BYTES)
        for segment in self.segments:
            self.cpu.mem_write(segment["address"], bytes.fromhex(segment["bytes"]))

    def at_block(self, _cpu: unicorn.Uc, pc: int, _size: int, _data: None) -> None:
        """Unicorn's hook at the start of a block: checks its order and the registers."""
        index, blocks = self.blocks_reached, self.plan["blocks"]
        if index < len(blocks) and pc == blocks[index]["pc"]:
            self.compare(blocks[index]["changes"], f"at block {index} ({pc:#x})")
            self.blocks_reached += 1
        # Any other pc is wrong, except the start of the current block, to which a loop may return.
        elif pc != blocks[index - 1]["pc"]:
            raise Mismatch(f"came to {pc:#x} in place of block {index}")

    def compare(self, changes: Iterable[Json], place: str) -> None:
        """Applies `changes` to the expected registers, and compares all of them with Unicorn's."""
        for change in changes:
            if register := unprivileged(change["register"]):
                self.expected[register] = change["value"], change["mask"]
        for (name, number), (value, mask) in self.expected.items():
            seen = self.cpu.reg_read(number)
            if (seen ^ value) & mask:
                raise Mismatch(f"{place}, {name} is {seen:#x}, not {value:#x}")


def main(folder: Path) -> int:
    """Checks each program in `folder`, prints the counts as JSON, and returns the exit status."""
    paths = sorted(folder.glob("*.json"))
    blocks = instructions = differing = 0
    for path in paths:
        program = json.loads(path.read_bytes())
        emulation = Emulation(program)
        try:
            emulation.check()
        except (Mismatch, unicorn.UcError) as error:
            differing += 1
            agreed = emulation.blocks_reached
            print(f"{path.name}: {error}; {agreed} blocks agreed", file=sys.stderr)
        blocks += emulation.blocks_reached
        instructions += program["instructions"]
    counts = {"blocks": blocks, "instructions": instructions, "differing": differing}
    print(json.dumps({"programs": len(paths), **counts}))
    return 1 if differing or not paths else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
