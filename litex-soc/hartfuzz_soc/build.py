"""Builds a simulator or a bitstream: `python -m hartfuzz_soc.build REQUEST.json`.

The build uses the current folder, which must be empty, for its scratch files.
hartfuzz writes the request, and reads the lines that `tools.announce` and `tools.report` print.
"""

import functools
import hashlib
import json
import logging
import shlex
import shutil
import sys
from pathlib import Path

from litex.soc.integration.soc import SoC

from . import export, instruments, rtl, user_modules, verilate
from .attach import outline
from .attach.survey import Survey, SurveyedCpu
from .cpus import checked_cluster
from .errors import BuildError, InputError
from .executables import compile_shared, quick_or_tuned
from .gateware.cluster import Cluster
from .gateware.registers import HF
from .mutants import choose
from .request import (
    BoardRequest,
    Request,
    SurveyRequest,
    attachment_of,
    read_request,
)
from .sim_soc import ORIGIN, POWER_CYCLE_ADDRESS, SimSoc
from .tools import announce, report, run

#: The length in cycles of a profile-guided build's training run.
TRAINING_CYCLES = 40_000
#: The cycles that pass in each of the reads of `HF.WAIT` that make up the training run.
WAIT_CYCLES = 4000
#: The compiler's flags for a quick build of the simulated board, whose links need many cycles.
QUICK_BOARD_FLAGS = "-O1"


def training_script(writes: list[list[int]]) -> str:
    """The simulator's --script for a training run: `writes`, then reads that let cycles pass."""
    load = "".join(f"w {ORIGIN + offset:x} {word:x}\n" for offset, word in writes)
    return load + f"r {ORIGIN + HF.WAIT + 4 * WAIT_CYCLES:x} 0\n" * (TRAINING_CYCLES // WAIT_CYCLES)


def write_other_inputs_digest(cluster: Cluster, directory: Path) -> str:
    """Writes a digest of the headers and defines to `directory`, for `compile_shared` to hash.

    Returns the digest, or "" if the cluster has no headers or defines.
    """
    parts = [
        *(path.read_bytes() for path in cluster.other_inputs),
        *map(str.encode, cluster.defines),
    ]
    if not parts:
        return ""
    digest = hashlib.sha256(b"\0".join(parts)).hexdigest()
    (directory / "inputs.txt").write_text(digest)
    return digest


def record_soc_contents(request: Request, soc: SoC, cluster: Cluster) -> None:
    """Records for the host what a finalized SoC contains. Refuses `--rtl` that it does not use."""
    modules = user_modules.examine(cluster, request["rtl"], request["instruments"]["assertions"])
    (Path(request["output"]) / "user_modules.json").write_text(json.dumps(modules))
    # These constants let the host detect a csr.json that describes another SoC.
    wanted = request["soc"]
    constants = {
        "cpu": wanted["cpu"] or attachment_of(wanted)["top"],
        "variant": wanted["variant"],
        "clint_base": wanted["clint_base"],
        "uncached_base": wanted["uncached_base"] or 0,
    }
    for name, value in constants.items():
        if value not in (None, ""):
            soc.add_constant(f"hartfuzz_{name}", value)


def build_outline(request: Request, wanted: SurveyRequest, directory: Path) -> None:
    """Surveys a CPU in a small simulator, and writes what it finds to outline.json."""
    # A multi-core CPU class is surveyed with two harts, unless --harts or its flags say otherwise.
    cpu = SurveyedCpu(request["soc"], wanted["harts"] or 2, Path(request["simulators"]))
    write_other_inputs_digest(cpu, directory)
    export.write_simulation(cpu, directory)
    arguments = verilate.prepare(verilate.SURVEY, directory)
    arguments += rtl.arguments(cpu, request["rtl"], [], directory)
    make = functools.partial(
        verilate.compile_in_one_pass, directory, arguments, verilate.UNOPTIMISED
    )
    simulator = compile_shared(request, directory, lambda _: make())
    announce("surveying the CPU")
    reset_cycles = attachment_of(request["soc"])["reset_cycles"] or 0
    survey = Survey(simulator, reset_cycles, outline.boot_advice(cpu))
    found = outline.outline(cpu, survey, wanted["harts"])
    (Path(request["output"]) / "outline.json").write_text(json.dumps(found))


def build_simulator(request: Request, cluster: Cluster, directory: Path) -> None:
    """Builds the Verilator simulator whose bus the host drives directly, or finds it cached."""
    soc = SimSoc(cluster, request["soc"]["ram_size"])
    export.write_simulation(soc, directory)
    record_soc_contents(request, soc, cluster)
    wanted = request["instruments"]
    constants = {
        "ORIGIN": ORIGIN,
        "POWER_CYCLE_ADDRESS": POWER_CYCLE_ADDRESS,
        "CHECKED": int(wanted["assertions"]),
    }
    (directory / "constants.h").write_text(export.header(constants))
    (directory / verilate.TRAINING_SCRIPT).write_text(
        training_script(request.get("training_writes", []))
    )
    arguments = verilate.prepare(verilate.DIRECT, directory)
    if mutation := request.get("mutation"):
        listed = Path(request["output"]) / "mutants.json"
        arguments += choose.arguments(
            cluster, request["rtl"], mutation, arguments, directory, listed
        )
    else:
        arguments += rtl.arguments(
            cluster, request["rtl"], request["faults"], directory, wanted["assertions"]
        )
    arguments += instruments.prepare(wanted, directory)
    if any(wanted.values()):
        make = functools.partial(verilate.compile_once, directory, arguments, instruments.OPTIMISE)
        record(request, soc, compile_shared(request, directory, lambda _: make()))
    else:
        record_stand_in(request, soc, *quick_or_tuned(request, directory, arguments))


def build_baseline(request: Request, cluster: Cluster, directory: Path) -> None:
    """Builds the simulator with LiteX's own flow, as a baseline for benchmarks."""
    from . import litex_flow

    soc = SimSoc(cluster, request["soc"]["ram_size"])
    soc.finalize()
    # `compile_shared` hashes every file in `directory` for its cache key. So delete csr.csv, which
    # holds the date.
    export.write_description(soc, directory)
    (directory / "csr.csv").unlink()
    for source in [*litex_flow.MODULE, Path(litex_flow.__file__), verilate.ROOT / "sim/endpoint.h"]:
        shutil.copy(source, directory)
    make = functools.partial(litex_flow.compile_as_it_comes, soc, directory)
    record(request, soc, compile_shared(request, directory, make))


def record(request: Request, soc: SimSoc, simulator: Path) -> None:
    """Writes the SoC's description and the name of its simulator to the output folder."""
    record_stand_in(request, soc, simulator, simulator)


def record_stand_in(request: Request, soc: SimSoc, simulator: Path, tuned: Path) -> None:
    """Like `record`, for a `simulator` that may be a quick build standing in for `tuned`."""
    output = Path(request["output"])
    export.write_description(soc, output)
    built = {"version": 1, "simulator": simulator.name}
    if tuned != simulator:
        built["tuned"] = tuned.name
    (output / "build.json").write_text(json.dumps(built))


def build_simulated_board(
    request: Request, board: BoardRequest, cluster: Cluster, directory: Path
) -> None:
    """Builds the simulator of `--board sim`, which the host reaches by UART or Ethernet."""
    from .simulated_board import BAUD, CLOCK, SimulatedBoard, SimulatedDramBoard, write_design

    if board["ip"] or board["load"] or board["options"]:
        raise InputError("the simulated board takes no --ip, --load or --board-option")
    clock, baud, output = board["clock"] or CLOCK, board["baud"] or BAUD, Path(request["output"])
    if clock % baud or clock < 4 * baud:
        raise InputError("the simulated board's clock must be a multiple of 4 or more of its baud")
    kind = SimulatedDramBoard if board.get("dram") else SimulatedBoard
    soc = kind(cluster, request["soc"]["ram_size"], clock, baud)
    write_design(soc, baud, request["faults"], directory)
    record_soc_contents(request, soc, cluster)
    arguments = verilate.prepare(verilate.BOARD, directory)
    arguments += rtl.arguments(cluster, request["rtl"], request["faults"], directory)
    make = functools.partial(verilate.compile_once, directory, arguments)
    if request.get("quick"):
        (directory / "compiler.txt").write_text(QUICK_BOARD_FLAGS)
        make = functools.partial(
            verilate.compile_in_one_pass, directory, arguments, QUICK_BOARD_FLAGS
        )
    made = compile_shared(request, directory, lambda _: make())
    # Unlinking first lets a simulated board that is still running keep its executable.
    (output / "board").unlink(missing_ok=True)
    shutil.copy(made, output / "board")
    export.write_description(soc, output)
    report(f"The simulated board is {output / 'board'}. It prints its targets when it starts.")


def build_board(request: Request, board: BoardRequest, cluster: Cluster) -> None:
    """Builds the bitstream for a real board, and loads it if the request says so."""
    from . import bitstream, programmer
    from .boards import BoardSoc

    output, seed = Path(request["output"]), board["options"].pop("seed", "1")
    if not seed.isdecimal():
        raise InputError(f"the board option seed is `{seed}`, not a number")
    soc = BoardSoc(board, cluster, request["soc"]["ram_size"])
    load = None
    if board["load"]:
        choices = board.get("load_board"), board.get("load_cable")
        load = programmer.command(soc.board, soc.platform, *choices)
        if bitstream.lacks_vivado(soc):
            raise BuildError("there would be no bitstream to load, since `vivado` is not on PATH")
    rtl.add_to_platform(soc.platform, cluster, request["rtl"], output)
    soc.finalize()
    record_soc_contents(request, soc, cluster)
    export.write_description(soc, output)
    made = bitstream.build(soc, output, int(seed))
    if made is not None:
        report(f"The bitstream is {made}")
    if load is not None:
        announce("programming the board with openFPGALoader")
        try:
            run([*load, str(made)], output)
        except BuildError as error:
            again = shlex.join([*load, str(made)])
            raise BuildError(f"{error}\nThe bitstream is built. To try again: {again}") from error
    targets = [f"serial:DEVICE@{soc.baud}", *([f"udp://{board['ip']}"] if board["ip"] else [])]
    report(f"Fuzz it with --csr {output / 'csr.json'} and --target {' or '.join(targets)}")
    report("`hartfuzz doctor` with the same options checks the board first.")


def build(request: Request, directory: Path) -> None:
    """Builds what `request` asks for, with `directory` for scratch files."""
    announce("generating the SoC with LiteX")
    logging.disable(logging.INFO)
    if wanted := request.get("survey"):
        build_outline(request, wanted, directory)
        return
    cluster, board = checked_cluster(request["soc"], Path(request["simulators"])), request["board"]
    cluster.changes = request["rtl"]["digest"] if request["rtl"]["files"] else ""
    cluster.changes += write_other_inputs_digest(cluster, directory)
    if request["modules"] is not None:
        text = rtl.describe(cluster.sources, request["modules"])
        (Path(request["output"]) / "modules.txt").write_text(text, rtl.ENCODING)
    elif request["baseline"]:
        build_baseline(request, cluster, directory)
    elif board is None:
        build_simulator(request, cluster, directory)
    elif board["name"] == "sim":
        build_simulated_board(request, board, cluster, directory)
    else:
        build_board(request, board, cluster)


def main() -> int:
    try:
        build(read_request(Path(sys.argv[1])), Path.cwd())
    except BuildError as error:
        print(error, file=sys.stderr)
        return error.status
    return 0


if __name__ == "__main__":
    sys.exit(main())
