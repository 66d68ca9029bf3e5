"""Compares hartfuzz's `rocket2` simulator with LiteX's flow as it comes: `make bench-simulator`.

Both run the same SoC and the same program, in turns. The figure is cycles a CPU second.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
from pathlib import Path

from litex.build.sim.config import SimConfig

from hartfuzz_soc import workload
from hartfuzz_soc.rocket import Rocket
from hartfuzz_soc.sim_soc import SimSoc

STOCK_CYCLES, TUNED_CYCLES = 60_000, 600_000


def build_stock(directory: Path) -> None:
    """Takes about ten CPU minutes. The options are the defaults of `litex_sim`."""
    cluster = Rocket("LitexLinux2D")
    soc = SimSoc(cluster, ram_size=0x2_0000)
    for source in cluster.sources:
        soc.platform.add_source(str(source))
    modules = directory / "extra"
    shutil.copytree(Path(__file__).parent / "player", modules / "player", dirs_exist_ok=True)
    config = SimConfig(default_clk="sys_clk")
    config.add_module("player", "host")
    soc.finalize()
    soc.platform.build(
        soc,
        build_dir=str(directory),
        run=False,
        sim_config=config,
        opt_level="O3",
        jobs=len(os.sched_getaffinity(0)),
        extra_mods=["player"],
        extra_mods_path=str(modules),
    )
    for name, cycles in [("stock.txt", STOCK_CYCLES), ("tuned.txt", TUNED_CYCLES)]:
        (directory / name).write_text(workload.script(cluster, cycles))
    with (directory / "build.log").open("w") as log:
        subprocess.run(["bash", "build_sim.sh"], cwd=directory, stdout=log, stderr=log, check=True)


def rate(command: list[str], directory: Path) -> float:
    environment = {**os.environ, "HARTFUZZ_SCRIPT": "stock.txt"}
    output = subprocess.check_output(command, cwd=directory, env=environment, text=True)
    [(cycles, seconds)] = re.findall(r"(\d+) cycles in ([\d.]+) s", output)
    return int(cycles) / float(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="where LiteX's build is made and kept")
    parser.add_argument("simulators", type=Path, nargs="*", help="from `hartfuzz soc build`")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    directory = arguments.directory.resolve()
    if not (directory / "obj_dir/Vsim").exists():
        print(f"building with LiteX's own flow; see {directory}/build.log", flush=True)
        build_stock(directory)

    commands = {"LiteX's flow": ["obj_dir/Vsim"]}
    for simulator in arguments.simulators:
        commands[str(simulator)] = [str(simulator.resolve()), "--script", "tuned.txt"]
    rounds = [[rate(c, directory) for c in commands.values()] for _ in range(arguments.rounds)]
    for index, name in enumerate(commands):
        speed = statistics.median(rates[index] for rates in rounds)
        ratio = statistics.median(rates[index] / rates[0] for rates in rounds)
        print(f"{speed:9,.0f} cycles a CPU second {ratio:5.1f}x  {name}")


if __name__ == "__main__":
    main()
