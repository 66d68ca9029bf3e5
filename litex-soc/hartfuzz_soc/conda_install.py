"""Installs one program from conda-forge, with no root and no conda.

`python -m hartfuzz_soc.conda_install NAME VERSION FOLDER` leaves FOLDER/NAME, a script that starts
the program. It needs py-rattler, and uses the current folder for downloads.
"""

import asyncio
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from rattler import Gateway, MatchSpec, RepoDataRecord, VirtualPackage, install, solve

#: Dependencies that hartfuzz takes from the system or never uses. They would add over 1 GB.
LEFT_OUT = ("flex", "graphviz", "gxx_impl", "make", "perl", "python")

#: The packages to install beside a program. With jemalloc, Verilator takes half the time.
COMPANIONS = {"verilator": ["libjemalloc"], "yosys": []}

#: The shell command that starts each program, with `$here` for its folder.
COMMANDS = {
    # Bypass Verilator's wrapper script, which needs Perl modules. These lines do the same job.
    # LD_PRELOAD cannot hold a path with a space, so the program's own RPATH finds jemalloc.
    "verilator": "ulimit -s unlimited 2>/dev/null\n"
    'export LD_PRELOAD=libjemalloc.so.2 VERILATOR_ROOT="$here/conda/share/verilator"\n'
    'exec "$here/conda/bin/verilator_bin" "$@"',
    "yosys": 'exec "$here/conda/bin/yosys" "$@"',
}


def needed_by(name: str, solved: Sequence[RepoDataRecord]) -> list[RepoDataRecord]:
    """The package `name`, its companions and what they depend on, apart from `LEFT_OUT`."""
    unused = {record.name.normalized: record for record in solved}
    needed, wanted = [], [name, *COMPANIONS[name]]
    while wanted:
        name = wanted.pop()
        if not name.startswith(LEFT_OUT) and (record := unused.pop(name, None)):
            needed.append(record)
            wanted += [dependency.split()[0] for dependency in record.depends]
    return needed


async def fetch(name: str, version: str, prefix: Path) -> None:
    channel = os.environ.get("HARTFUZZ_CONDA_CHANNEL") or "conda-forge"
    solved = await solve(
        [channel],
        [MatchSpec(f"{name} =={version}"), *map(MatchSpec, COMPANIONS[name])],
        gateway=Gateway(cache_dir=Path.cwd() / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    packages = Path.cwd() / "packages"
    await install(needed_by(name, solved), prefix, cache_dir=packages, show_progress=False)


def main() -> None:
    name, version, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    try:
        asyncio.run(fetch(name, version, folder / "conda"))
    except Exception as error:  # py-rattler's exceptions have no common base class.
        sys.exit(str(error))
    script = folder / name
    script.write_text(f"#!/bin/sh\nhere=${{0%/*}}\n{COMMANDS[name]}\n")
    script.chmod(0o755)


if __name__ == "__main__":
    main()
