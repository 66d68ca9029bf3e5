"""Picks random mutants among those that affect the core as it is built.

A core's files also hold unused modules, code for other parameters and defines, and logic that
drives nothing. No test could detect a mutant there. So in a trial, Verilator translates the core
with more mutants than are needed, and a mutant counts only if its number appears in the C++.
"""

import itertools
import json
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .. import rtl, verilate
from ..errors import InputError
from ..gateware.cluster import Cluster
from ..request import Mutation, UserRtl
from ..tools import announce, run, verilator
from . import mutant
from .mutant import Mutant

#: A trial run of Verilator numbers its mutants from here, far from any likely constant of the core.
TRIAL_BASE = 0x6D70_0000
#: Matches a mutant's number in the C++ that a trial run of Verilator generates.
TRIAL_NUMBER = re.compile(rb"\b0x(6d7[0-9a-f]{5})U")
#: Matches the file and the line of an error in Verilator's output.
ERROR_PLACE = re.compile(r"^%Error[^:\n]*: ([^:\n]+):(\d+):", re.M)
#: The most mutants that one trial run of Verilator gets.
MAX_TRIAL_MUTANTS = 20_000
#: The most batches of mutants that are tried in Verilator, to find enough that it keeps.
MAX_TRIALS = 5

#: Writes the Verilog with the given mutants, numbered from the given integer, and returns
#: Verilator's arguments.
Writer = Callable[[Sequence[Mutant], int], list[str]]


def arguments(
    cluster: Cluster,
    user: UserRtl,
    wanted: Mutation,
    harness: list[str],
    directory: Path,
    list_file: Path,
) -> list[str]:
    """Writes the core's Verilog with mutants planted, and returns Verilator's arguments for it.

    `harness` holds Verilator's arguments for the rest of the SoC. The mutants are described in
    `list_file`.
    """
    options = rtl.core_options(cluster.include_folders, cluster.defines)
    own, packaged = rtl.read_core(cluster.sources, options, user, directory, checked=False)

    def write(mutants: Sequence[Mutant], first_number: int) -> list[str]:
        """Writes the Verilog with `mutants` planted, and returns Verilator's arguments for it."""
        own_copies = [mutant.planted(source, mutants, first_number) for source in own]
        copies = [mutant.planted(source, mutants, first_number) for source in packaged]
        files = rtl.write_core(own_copies, copies, directory)
        return [*rtl.preprocessor_options(user, checked=False), *options, *files]

    announce("choosing mutants")
    # If the user names no module but gives --rtl, mutate only the files of --rtl.
    sources = own if own and not wanted["modules"] else own + packaged
    drawn = mutant.in_random_order(mutant.modules_of(sources, wanted["modules"]), wanted["seed"])
    chosen = first_kept_by_verilator(
        drawn, wanted["count"], lambda *how: harness + write(*how), directory
    )
    if not chosen:
        raise InputError("those modules have no logic that is part of this core")
    paths = [*user["files"], *map(str, cluster.sources)]
    files = {id(source): path for source, path in zip(own + packaged, paths, strict=True)}
    chosen.sort(key=lambda each: (files[id(each.module.source)], each.edit))
    described = [
        each.describe(n, files[id(each.module.source)]) for n, each in enumerate(chosen, 1)
    ]
    list_file.write_text(json.dumps(described))
    return write(chosen, 1)


def first_kept_by_verilator(
    drawn: Iterator[Mutant], count: int, write: Writer, directory: Path
) -> list[Mutant]:
    """The first `count` mutants of `drawn` that Verilator accepts and does not optimise away.

    There may be fewer, if `drawn` or the allowed trials run out.
    """
    chosen: list[Mutant] = []
    size = 3 * count + 100
    for _ in range(MAX_TRIALS):
        batch = list(itertools.islice(drawn, min(size, MAX_TRIAL_MUTANTS)))
        if batch:
            chosen += kept_by_verilator(batch, write, directory)
        if len(chosen) >= count:
            break
        size *= 4
    return chosen[:count]


def kept_by_verilator(batch: list[Mutant], write: Writer, directory: Path) -> list[Mutant]:
    """The mutants of `batch` that Verilator accepts, and does not optimise away."""
    while True:
        command = [verilator(), *verilate.VERILATOR_OPTIONS, *write(batch, TRIAL_BASE)]
        done = subprocess.run(
            command, cwd=directory, capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode == 0:
            break
        places = {(Path(file).name, int(line)) for file, line in ERROR_PLACE.findall(done.stderr)}
        accepted = [each for each in batch if places.isdisjoint(lines_of(each))]
        if len(accepted) == len(batch):
            # No mutant caused the error. Run Verilator again to raise it with Verilator's message.
            run(command, directory)
        batch = accepted
    objects = directory / "obj_dir"
    numbers = {
        int(number, 16)
        for path in objects.glob("*.cpp")
        for number in TRIAL_NUMBER.findall(path.read_bytes())
    }
    shutil.rmtree(objects)
    return [each for number, each in enumerate(batch, TRIAL_BASE) if number in numbers]


def lines_of(each: Mutant) -> set[tuple[str, int]]:
    """The file and the lines by which Verilator would report an error in a mutant."""
    (start, end), source = each.span(), each.module.source
    first = each.line_of(start)
    lines = range(first, first + source.text.count("\n", start, end) + 1)
    return {(source.path.name.replace(" ", "_"), line) for line in lines}
