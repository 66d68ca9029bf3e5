"""Finds the Python packages that hold the cores' Verilog."""

import fcntl
import importlib
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from .errors import InputError
from .tools import run

#: The RISC-V cores on PyPI that hartfuzz adds to its own environment when they are first used.
ON_DEMAND = {
    "pythondata_cpu_blackparrot": "0.0.post1817",
    "pythondata_cpu_cv32e40p": "1.0.1.post1909",
    "pythondata_cpu_cva5": "0.0.post649",
    "pythondata_cpu_ibex": "0.0.post2937",
    "pythondata_cpu_picorv32": "1.0.post218",
    "pythondata_cpu_serv": "1.2.0.post146",
}


def install_if_known(name: str) -> None:
    """Installs a package of `ON_DEMAND`, but only into hartfuzz's own Python environment."""
    marker = Path(sys.prefix) / "complete"
    if name not in ON_DEMAND or not marker.exists():
        return
    with marker.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if find_spec(name) is None:
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            run([*pip, f"{name}=={ON_DEMAND[name]}"], Path.cwd())
            importlib.invalidate_caches()


def folder(name: str) -> Path:
    """The folder with the Verilog of the `pythondata_` package `name`, installed if need be."""
    install_if_known(name)
    if not name.startswith("pythondata_") or find_spec(name) is None:
        raise InputError(
            f"there is no package `{name}`. Install it beside your own LiteX, and set "
            "HARTFUZZ_PYTHON to that Python"
        )
    return Path(importlib.import_module(name).data_location)


def roots_of(folders: Iterable[Path]) -> list[Path]:
    """The root folders of the `pythondata_cpu_` packages that contain any of `folders`."""
    ancestors = (path for folder in folders for path in [folder, *folder.parents])
    roots = (path for path in ancestors if path.name.startswith("pythondata_cpu_"))
    return list(dict.fromkeys(roots))
