"""The baseline for benchmarks: the SoC built by LiteX's own simulation flow, as in `litex_sim`."""

import os
import shutil
from pathlib import Path

from litex.build.sim.config import SimConfig
from litex.build.sim.verilator import core_directory

from .errors import BuildError
from .sim_soc import SimSoc
from .tools import announce, run
from .verilate import ROOT

#: The folder put first on PATH, so that the baseline uses the system's Verilator as LiteX advises.
SYSTEM_PROGRAMS = "/usr/bin"
#: The sources of the module that adds an Etherbone endpoint to LiteX's simulator.
MODULE = [ROOT / "sim/litex_module.cpp", ROOT / "etherbone/etherbone.c"]
#: The shell script that starts the baseline simulator from the folder of its files.
LAUNCHER = '#!/bin/sh\ncd "$0.d" && exec ./Vsim 3>&1 1>&2\n'


def compile_as_it_comes(soc: SimSoc, directory: Path, simulator: Path) -> Path:
    """Builds the simulator with LiteX's own flow, and returns a script that starts it.

    The simulator's files go to a folder beside the path `simulator`.
    """
    os.environ["PATH"] = os.pathsep.join([SYSTEM_PROGRAMS, os.environ["PATH"]])
    for source in soc.hartfuzz.cluster.sources:
        soc.platform.add_source(str(source))
    config = SimConfig(default_clk="sys_clk")
    config.add_module("endpoint", "host")
    jobs = len(os.sched_getaffinity(0))
    soc.platform.build(
        soc, build_dir=str(directory), run=False, sim_config=config, opt_level="O3", jobs=jobs
    )
    version = run(["verilator", "--version"], directory).strip()
    announce(f"compiling with LiteX's own flow and {version} (about ten CPU minutes)")
    try:
        run(["bash", "build_sim.sh"], directory)
    except BuildError as error:
        advice = "LiteX's simulator needs libevent-dev and libjson-c-dev"
        raise BuildError(f"{error}\n{advice}") from error
    includes = [f"-I{folder}" for folder in (core_directory, ROOT / "etherbone")]
    options = ["-O2", "-shared", "-fPIC", "-pthread", "-o", "modules/endpoint.so"]
    run(["g++", *options, *includes, *map(str, MODULE)], directory)

    files = simulator.with_suffix(".d")
    shutil.rmtree(files, ignore_errors=True)
    (files / "modules").mkdir(parents=True)
    for module in directory.glob("modules/*.so"):
        shutil.copy(module, files / "modules")
    for path in [
        directory / "obj_dir/Vsim",
        directory / "sim_config.js",
        *directory.glob("*.init"),
    ]:
        shutil.copy(path, files)
    launcher = directory / "launcher"
    launcher.write_text(LAUNCHER)
    launcher.chmod(0o755)
    return launcher
