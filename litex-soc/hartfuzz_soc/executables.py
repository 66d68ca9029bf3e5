"""Keeps compiled simulators in hartfuzz's cache, and chooses between a quick and a tuned build."""

import fcntl
import functools
import hashlib
import json
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from . import compilers, verilate
from .errors import BuildError
from .request import Request, attachment_of
from .tools import announce, run


def digest(parts: Iterable[bytes]) -> str:
    """A file name that depends on each of `parts`."""
    whole = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts))
    return whole.hexdigest()[:32]


def cached_path(request: Request, directory: Path) -> Path:
    """Where the cache keeps the simulator for the files in `directory`."""
    settings = [request["toolchain"], request["rtl"]["digest"], verilate.OPTIMISE]
    parts = [path.read_bytes() for path in sorted(directory.iterdir())]
    parts += [setting.encode() for setting in settings + verilate.VERILATOR_OPTIONS]
    return Path(request["simulators"]) / digest(parts)


def compile_to(simulator: Path, make: Callable[[Path], Path]) -> Path:
    """Returns `simulator`. If that file is missing, it becomes a copy of what `make` builds."""
    with simulator.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            announce("waiting for another process that compiles the same simulator")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not simulator.exists():
            partial = simulator.with_suffix(".partial")
            shutil.copy(make(simulator), partial)
            partial.rename(simulator)
    return simulator


def compile_shared(request: Request, directory: Path, make: Callable[[Path], Path]) -> Path:
    """Returns the cached simulator for the files in `directory`, and calls `make` if there is none.

    Compiling can take minutes, so requests that generate the same files share one executable.
    """
    return compile_to(cached_path(request, directory), make)


def kept_profile(request: Request, compiler_version: str) -> Path:
    """Where the compiler's profile of this core is kept. An edit of the RTL does not change it."""
    soc = request["soc"]
    core = [soc["cpu"], soc["variant"], attachment_of(soc)["top"], soc["harts"]]
    build = [request["toolchain"], compiler_version, request["faults"], request.get("mutation")]
    return Path(request["simulators"]) / f"{digest([json.dumps(core + build).encode()])}.profdata"


def quick_or_tuned(request: Request, directory: Path, arguments: list[str]) -> tuple[Path, Path]:
    """Returns the simulator to start on, and the path that the tuned one has or will have.

    Both are compiled from the same C++, so they give the same results.
    """
    compiler = compilers.fastest()
    version = run([compiler.name, "--version"], directory)
    # `cached_path` hashes every file here, so the compiler's version joins the cache key.
    (directory / "compiler.txt").write_text(version)
    tuned = cached_path(request, directory)
    # A lock file shows that a tuned build was begun. If its command ended too soon, finish it now.
    # Otherwise a user whose commands are all short would never get it.
    was_begun = tuned.with_suffix(".lock").exists()
    if request.get("quick") or (request.get("quick_first") and not was_begun):
        make = functools.partial(verilate.compile_unoptimised, directory, arguments, compiler)
        return compile_to(tuned.with_name(f"{tuned.name}-quick"), lambda _: make()), tuned
    profile = kept_profile(request, version)
    make = functools.partial(verilate.compile_tuned, directory, arguments, compiler, profile)
    try:
        return compile_to(tuned, lambda _: make()), tuned
    except BuildError:
        # Let the next command start on the quick simulator again.
        tuned.with_suffix(".lock").unlink(missing_ok=True)
        raise
