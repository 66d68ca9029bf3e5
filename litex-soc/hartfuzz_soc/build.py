"""Builds one simulator: `python -m hartfuzz_soc.build REQUEST.json`, from an empty folder.

hartfuzz writes the request. Lines on stdout that start with `step: ` tell it the progress.
"""

import fcntl
import hashlib
import json
import logging
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from . import rtl, verilate, workload
from .errors import BuildError, InputError
from .rocket import Rocket
from .sim_soc import POWER_CYCLE_ADDRESS, SimSoc
from .tools import announce

TRAINING_CYCLES = 40_000
CPUS = {"rocket": Rocket}


class SocRequest(TypedDict):
    cpu: str
    variant: str
    harts: int
    ram_base: int
    ram_size: int


class Request(TypedDict):
    soc: SocRequest
    rtl: rtl.UserRtl
    faults: list[rtl.Fault]
    #: Names the compilers and the processor that they compile for.
    toolchain: str
    #: Gets csr.json and build.json.
    output: str
    #: Holds the executables of all builds.
    simulators: str


def make_soc(request: SocRequest) -> SimSoc:
    logging.disable(logging.INFO)
    if request["cpu"] not in CPUS:
        raise InputError(f"litex.cpu is `{request['cpu']}`; choose one of {', '.join(CPUS)}")
    cluster = CPUS[request["cpu"]](request["variant"])
    name, size = request["variant"], request["ram_size"]
    if request["harts"] != cluster.harts:
        raise InputError(f"harts is {request['harts']}, but {name} has {cluster.harts}")
    if request["ram_base"] != cluster.ram_base:
        raise InputError(f"memory.ram_base must be {cluster.ram_base:#x} for {name}")
    if size & (size - 1) or not 1 << 16 <= size <= 1 << 26:
        raise InputError(f"memory.ram_size is {size:#x}, not a power of two from 64 KiB to 64 MiB")
    return SimSoc(cluster, request["ram_base"], size)


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def addresses_header(soc: SimSoc) -> str:
    return (
        f"#define RAM_WINDOW {soc.mem_regions['hartfuzz_ram'].origin:#x}u\n"
        f"#define MONITOR_WINDOW {soc.mem_regions['hartfuzz_monitor'].origin:#x}u\n"
        f"#define POWER_CYCLE_ADDRESS {POWER_CYCLE_ADDRESS:#x}u\n"
    )


def build(request: Request, directory: Path) -> None:
    announce("generating the SoC with LiteX")
    soc, user = make_soc(request["soc"]), request["rtl"]
    (directory / "sim.v").write_text(soc.verilog())
    (directory / "addresses.h").write_text(addresses_header(soc))
    description = soc.description()
    (directory / verilate.TRAINING_SCRIPT).write_text(workload.script(description, TRAINING_CYCLES))
    arguments = [
        *rtl.preprocessor_options(user),
        *verilate.prepare(directory),
        "sim.v",
        *rtl.assemble(soc.cluster.sources, user, request["faults"], directory),
    ]

    # Compiling takes minutes, so requests that come to the same files share one executable.
    settings = [request["toolchain"], user["digest"], verilate.OPTIMISE]
    settings += verilate.VERILATOR_OPTIONS
    inputs = [path.read_bytes() for path in sorted(directory.iterdir())]
    name = digest([*inputs, *(setting.encode() for setting in settings)])[:32]
    simulator = Path(request["simulators"]) / name
    with simulator.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            announce("waiting for another process that compiles the same simulator")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not simulator.exists():
            partial = simulator.with_suffix(".partial")
            shutil.copy(verilate.compile_simulator(directory, arguments), partial)
            partial.rename(simulator)

    packaged = [path.read_bytes() for path in soc.cluster.sources]
    record = {
        "version": 1,
        "simulator": name,
        "rtl_hash": digest([*packaged, user["digest"].encode()]),
    }
    output = Path(request["output"])
    (output / "csr.json").write_text(description)
    (output / "build.json").write_text(json.dumps(record))


def main() -> int:
    try:
        build(json.loads(Path(sys.argv[1]).read_text()), Path.cwd())
    except BuildError as error:
        print(error, file=sys.stderr)
        return error.status
    return 0


if __name__ == "__main__":
    sys.exit(main())
