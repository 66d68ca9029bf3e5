"""Compiles a SoC's Verilog into a simulator."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .compilers import MERGED_PROFILE, Clang, Compiler, Gcc, fastest
from .tools import announce, run, verilator

#: The folder of this package, which also holds the C++ harnesses.
ROOT = Path(__file__).resolve().parent
#: The files of the C++ harness that drives the SoC's bus directly.
DIRECT = [
    "sim/main.cpp",
    "sim/endpoint.h",
    "sim/instruments.h",
    "etherbone/etherbone.c",
    "etherbone/etherbone.h",
    "gateware/registers.h",
]
#: The files of the simulated board's C++ harness, which drives the UART and Ethernet pins.
BOARD = ["sim/board.cpp", "sim/ethernet.h", "sim/uart.h"]
#: The files of the C++ harness for attach/survey.py, which runs a CPU before it has a SoC.
SURVEY = ["sim/survey.cpp"]
#: The name of the symbolic link in obj_dir by which make reaches Verilator's installation.
VERILATOR_ROOT_LINK = "verilator_root"
#: The name of the file of bus accesses that a profile-guided build's training run replays.
TRAINING_SCRIPT = "training.txt"

#: Verilator's configuration file. It makes the memories public, so that the harness writes them
#: directly and uploads cost no cycles.
CONFIGURATION = """`verilator_config
public_flat_rw -module "sim" -var "hartfuzz_ram"
public_flat_rw -module "sim" -var "hartfuzz_monitor"
public_flat_rw -module "sim" -var "hartfuzz_log"
"""

#: Verilator's options that silence warnings which third-party cores commonly raise.
SILENCED_WARNINGS = [
    f"-Wno-{name}" for name in ("fatal", "lint", "style", "COMBDLY", "BLKANDNBLK", "ENUMVALUE")
]
#: The options that Verilator gets for every simulator.
VERILATOR_OPTIONS = [
    *("--cc", "--exe", "--top-module", "sim", "--no-MMD", "--no-timing", "-O3"),
    *("--x-assign", "fast", "--x-initial", "0", "--unroll-count", "256"),
    *("-CFLAGS", "-std=gnu++17"),
    *("--output-split", "40000", "--output-split-cfuncs", "2000"),
    *SILENCED_WARNINGS,
]
#: The C++ compiler's flags for a fully optimised simulator.
OPTIMISE = "-O2 -march=native -fno-stack-protector"
#: The C++ compiler's flag for a simulator that runs too briefly to be worth optimising.
UNOPTIMISED = "-O0"
#: The files of Verilator's run-time library that a simulator with no instruments may need.
RUNTIME = ["verilated", "verilated_dpi", "verilated_threads"]
#: Unoptimised C++ of up to this many bytes compiles soonest as one file, since the headers take
#: most of the time.
ONE_FILE_BYTES = 20_000_000
#: How long the compiler's profile is reused. It fits less well the more the RTL has changed.
PROFILE_LIFE_SECONDS = 24 * 3600


def prepare(harness: list[str], directory: Path) -> list[str]:
    """Copies the C++ `harness` files to `directory`, and returns the names to give Verilator."""
    for name in [*harness, "sim/host.h"]:
        shutil.copy(ROOT / name, directory)
    (directory / "sim.vlt").write_text(
        CONFIGURATION if harness is DIRECT else "`verilator_config\n"
    )
    return ["sim.vlt", "sim.v", *(Path(name).name for name in harness if not name.endswith(".h"))]


def make(directory: Path, compiler: Compiler, flags: str, link_flags: str = "") -> None:
    """Compiles the C++ that Verilator has generated in `directory`, with `flags` to optimise."""
    run(make_command(compiler, flags, link_flags), directory / "obj_dir")


def make_command(compiler: Compiler, flags: str, link_flags: str = "") -> list[str]:
    """The command that runs Verilator's makefile in obj_dir."""
    library = flags if flags == UNOPTIMISED else "-O1"
    # Pass optimisation flags in these variables: in CFLAGS, Verilator's own -Os would override
    # them.
    variables = [f"OPT_FAST={flags}", "OPT_SLOW=-O0", f"OPT_GLOBAL={library}"]
    tools = [f"CXX={compiler.name}", f"LINK={compiler.name} {link_flags}", "AR=ar", "OBJCACHE="]
    tools += [f"VERILATOR_ROOT={VERILATOR_ROOT_LINK}", *compiler.variables]
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    return ["make", jobs, "-f", "Vsim.mk", *variables, *tools]


def translate(directory: Path, arguments: list[str]) -> Path:
    """Translates the Verilog into C++ with Verilator, and returns the folder of that C++."""
    announce("translating the Verilog with Verilator")
    return run_verilator(directory, arguments)


def run_verilator(directory: Path, arguments: list[str]) -> Path:
    """Does the work of `translate`, and announces nothing."""
    run([verilator(), *VERILATOR_OPTIONS, *arguments], directory)
    # make cannot take a path with a space, and Verilator may be installed in such a path in
    # hartfuzz's cache. So make reaches the installation through a symbolic link.
    root = run([verilator(), "--getenv", "VERILATOR_ROOT"], directory).rstrip("\n")
    (directory / "obj_dir" / VERILATOR_ROOT_LINK).symlink_to(root)
    return directory / "obj_dir"


def compile_once(directory: Path, arguments: list[str], flags: str = OPTIMISE) -> Path:
    """Builds the simulator with GCC and no profiling run, and returns its executable."""
    objects = translate(directory, arguments)
    announce("compiling the simulator")
    make(directory, Gcc(), flags)
    return objects / "Vsim"


def compile_in_one_pass(directory: Path, arguments: list[str], flags: str) -> Path:
    """Builds the simulator with no profiling run, using the compiler that takes less time."""
    objects = translate(directory, arguments)
    announce("compiling the simulator")
    make(directory, fastest(), flags)
    return objects / "Vsim"


def compile_runtime(directory: Path, compiler: Compiler) -> list[Path]:
    """Compiles Verilator's run-time library, with the makefile of an empty design."""
    directory.mkdir()
    (directory / "sim.v").write_text("module sim; endmodule\n")
    objects, names = run_verilator(directory, ["sim.v"]), [f"{name}.o" for name in RUNTIME]
    # One job at a time leaves a core to Verilator.
    wanted = ["-j1", f"VM_GLOBAL_FAST={' '.join(RUNTIME)}", *names]
    run([*make_command(compiler, UNOPTIMISED), *wanted], objects)
    return [objects / name for name in names]


def compile_unoptimised(directory: Path, arguments: list[str], compiler: Compiler) -> Path:
    """Builds the simulator in the least time, and returns its executable."""
    # Verilator uses one core, so another compiles its run-time library meanwhile.
    with ThreadPoolExecutor() as pool:
        runtime = pool.submit(compile_runtime, directory / "runtime", compiler)
        objects = translate(directory, arguments)
    for path in runtime.result():
        shutil.copy(path, objects)
    announce("compiling a quick simulator")
    is_small = sum(path.stat().st_size for path in objects.glob("*.cpp")) <= ONE_FILE_BYTES
    files = f"VM_PARALLEL_BUILDS={int(not is_small)}"
    run([*make_command(compiler, UNOPTIMISED), files], objects)
    return objects / "Vsim"


def is_recent(profile: Path) -> bool:
    """Whether the compiler's `profile` exists, and is young enough to be reused."""
    return profile.exists() and time.time() - profile.stat().st_mtime < PROFILE_LIFE_SECONDS


def compile_with_profile(directory: Path, arguments: list[str], compiler: Compiler) -> Path:
    """Builds twice: a run of the first build tells the compiler which paths are hot."""
    objects = translate(directory, arguments)
    announce(f"compiling the simulator with {compiler.name} (pass 1 of 2)")
    make(directory, compiler, f"{OPTIMISE} {compiler.instrument}", "-fprofile-generate")
    announce("profiling the simulator")
    run([str(objects / "Vsim"), "--script", TRAINING_SCRIPT], directory)
    announce(f"compiling the simulator with {compiler.name} (pass 2 of 2)")
    make(directory, compiler, f"{OPTIMISE} {compiler.take_profile(objects)}")
    return objects / "Vsim"


def compile_tuned(directory: Path, arguments: list[str], compiler: Compiler, kept: Path) -> Path:
    """Builds with a profile, and saves Clang's as the file `kept`.

    A later build that finds it there compiles once: Clang ignores the profile of a function that
    has changed. GCC would refuse it.
    """
    if not isinstance(compiler, Clang):
        return compile_with_profile(directory, arguments, compiler)
    if is_recent(kept):
        objects = translate(directory, arguments)
        announce(f"compiling the simulator with {compiler.name} and an earlier build's profile")
        shutil.copy(kept, objects / MERGED_PROFILE)
        make(directory, compiler, f"{OPTIMISE} {compiler.use_profile}")
        return objects / "Vsim"
    simulator = compile_with_profile(directory, arguments, compiler)
    # Rename a finished copy, since another build may be reading `kept`.
    partial = kept.with_suffix(f".{os.getpid()}")
    shutil.copy(simulator.parent / MERGED_PROFILE, partial)
    partial.rename(kept)
    return simulator
