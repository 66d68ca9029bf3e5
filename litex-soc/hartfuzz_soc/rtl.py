"""Assembles the core's Verilog from the packaged files, the user's modules and planted faults."""

import difflib
import json
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from litex.build.generic_platform import GenericPlatform

from . import hdl
from .errors import InputError
from .gateware.cluster import Cluster
from .hdl import ENCODING as ENCODING
from .request import NO_USER_RTL as NO_USER_RTL
from .request import UserRtl
from .tools import run, verilator

#: UTF-8's byte-order mark, as it reads in Latin-1.
BYTE_ORDER_MARK = "\xef\xbb\xbf"
#: The pattern of what comes before the name in a Verilog module's declaration.
MODULE_HEADER = r"\b(?:macro)?module\s+(?:automatic\s+|static\s+)?"
# Matches `verilator public` pragmas, which are removed: a public signal slows the model, and moves
# the memories that the harness accesses directly.
PUBLIC = re.compile(r"/\*\s*verilator\s+public\w*\s*\*/")
#: Verilator's defines for a usual build. SYNTHESIS leaves out the core's assertions, printing and
#: random start state.
DEFINES = ["-DSYNTHESIS"]
#: Verilator's defines for a build with assertions: no SYNTHESIS, and none of the printing that
#: Chisel does each cycle.
CHECKED_DEFINES = ["-DPRINTF_COND=0"]
#: The prefix of the name under which each packaged file is copied to the build's folder.
PACKAGED_PREFIX = "core"


class Patch(TypedDict):
    """The changes that a planted fault makes to the text of one Verilog module."""

    module: str
    #: Pairs of a text that occurs once in the module, and its replacement.
    replace: list[tuple[str, str]]
    #: Verilog to add at the module's end.
    append: str


class Fault(TypedDict):
    """A bug that can be planted in a core's Verilog, from a file in litex-soc/faults/."""

    name: str
    patch: list[Patch]


@dataclass
class Source:
    """A Verilog file's path, and its text, which may have been edited since it was read."""

    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> "Source":
        return cls(path, path.read_text(ENCODING).removeprefix(BYTE_ORDER_MARK))

    def write(self, path: Path) -> None:
        """Writes a copy whose errors Verilator reports under the original's name."""
        # Verilator cuts the name in a `line directive at a space, so show a name with none.
        shown = self.path.name.replace(" ", "_") if " " in str(self.path) else str(self.path)
        name = shown.encode(errors="surrogateescape").decode(ENCODING)
        origin = "" if set(name) & set('"\\\n') else f'`line 1 "{name}" 0\n'
        path.write_text(origin + PUBLIC.sub("", self.text), ENCODING)


def module_pattern(name: str) -> re.Pattern[str]:
    """A pattern for a whole Verilog module whose name, group 1, matches the regex `name`."""
    return re.compile(rf"^[ \t]*{MODULE_HEADER}({name})\b.*?\bendmodule\b", re.M | re.S)


def preprocessor_options(user: UserRtl, checked: bool) -> list[str]:
    """Verilator's defines and include folders for `user`. `checked` keeps the assertions."""
    folders = [*user["include_folders"], *(str(Path(file).parent) for file in user["files"])]
    return [
        "--relative-includes",
        *(CHECKED_DEFINES if checked else DEFINES),
        *(f"-D{define}" for define in user["defines"]),
        *(f"-I{folder}" for folder in dict.fromkeys(folders)),
    ]


def core_options(include_folders: Sequence[Path], defines: Sequence[str]) -> list[str]:
    """Verilator's -I and -D options for the core's own include folders and defines."""
    return [*(f"-I{folder}" for folder in include_folders), *(f"-D{name}" for name in defines)]


def modules_in(preprocessed: str) -> set[str]:
    """The names of the modules that preprocessed Verilog defines."""
    return set(re.findall(MODULE_HEADER + r"(\w+)", hdl.code_of(preprocessed)))


def remove_modules(packaged: list[Source], names: set[str]) -> int:
    """Blanks out the modules in `names`, keeping line numbers. Returns how many it removed."""
    removed = 0

    def blank(module: re.Match[str]) -> str:
        """Only the line breaks of `module` if it is to be removed, and otherwise its text."""
        nonlocal removed
        if module[1] not in names:
            return module[0]
        removed += 1
        return "\n" * module[0].count("\n")

    for source in packaged:
        source.text = module_pattern(r"\w+").sub(blank, source.text)
    return removed


def describe(core: Sequence[Path], names: Sequence[str]) -> str:
    """The Verilog of the modules in `names`. If `names` is empty, a list of all modules."""
    pattern = module_pattern(r"\w+")
    texts = {found[1]: found[0] for p in core for found in pattern.finditer(Source.read(p).text)}
    for name in names:
        if name not in texts:
            spelling = {known.lower(): known for known in texts}
            alike = [spelling[near] for near in difflib.get_close_matches(name.lower(), spelling)]
            hint = f"Did you mean {' or '.join(alike)}?" if alike else "Name none to list them."
            raise InputError(f"the core has no module `{name}`. {hint}")
    lines = [texts[name] for name in dict.fromkeys(names)] or sorted(texts)
    return "".join(f"{line}\n" for line in lines)


def plant(fault: Fault, sources: list[Source]) -> None:
    """Applies a fault's patches. Their `FAULT` condition is true in runs that select the fault."""
    name = fault["name"]
    switch = "fault_" + name.replace("-", "_")
    for patch in fault["patch"]:
        pattern = module_pattern(re.escape(patch["module"]))
        misfit = f"the fault `{name}` does not fit this RTL: module {patch['module']}"
        found = [(source, match) for source in sources if (match := pattern.search(source.text))]
        if not found:
            raise InputError(f"{misfit} is missing")
        source, match = found[0]
        body = match[0].removesuffix("endmodule")
        for old, new in patch["replace"]:
            if body.count(old) != 1:
                raise InputError(f"{misfit} has `{old}` {body.count(old)} times, not once")
            body = body.replace(old, new.replace("FAULT", switch))
        body += f'  reg {switch};\n  initial {switch} = $test$plusargs("fault:{name};") != 0;\n'
        body += patch["append"].replace("FAULT", switch) + "endmodule"
        source.text = source.text[: match.start()] + body + source.text[match.end() :]


def write_sources(sources: list[Source], prefix: str, directory: Path) -> list[str]:
    """Writes `sources` to `directory` as PREFIX0.sv, PREFIX1.sv and so on. Returns the names."""
    names = [f"{prefix}{index}.sv" for index in range(len(sources))]
    for source, name in zip(sources, names, strict=True):
        source.write(directory / name)
    return names


def assemble(
    core: Sequence[Path], user: UserRtl, faults: list[Fault], directory: Path, checked: bool = False
) -> list[str]:
    """Writes the core's Verilog to `directory`, and returns the files' names in compile order."""
    return assemble_with(core, [], user, faults, directory, checked)


def assemble_with(
    core: Sequence[Path],
    options: Sequence[str],
    user: UserRtl,
    faults: list[Fault],
    directory: Path,
    checked: bool,
) -> list[str]:
    """Writes the core's Verilog with `faults` planted, and returns the names in compile order.

    `options` are the core's preprocessor options. `checked` keeps the assertions.
    """
    own, packaged = read_core(core, options, user, directory, checked)
    for fault in faults:
        plant(fault, own + packaged)
    return write_core(own, packaged, directory)


def read_core(
    core: Sequence[Path], options: Sequence[str], user: UserRtl, directory: Path, checked: bool
) -> tuple[list[Source], list[Source]]:
    """The user's files, and the packaged files without the modules that the user's replace.

    `options` are the core's preprocessor options, which the user's files may need too.
    """
    packaged = [
        Source(Path(path.name), hdl.with_pragmas_as_conditions(Source.read(path).text))
        for path in core
    ]
    own = [Source.read(Path(file)) for file in user["files"]]
    if own:
        files = write_sources(own, "user", directory)
        options = [*preprocessor_options(user, checked), *options]
        text = run([verilator(), "-E", "-P", *options, *files], directory)
        if remove_modules(packaged, modules_in(text)) == 0:
            raise InputError(
                "--rtl would change nothing: its files define no module of the core. "
                "`hartfuzz soc verilog` lists those, and prints one to start from"
            )
    return own, packaged


def write_core(own: list[Source], packaged: list[Source], directory: Path) -> list[str]:
    """Writes the user's and the packaged files, and returns their names in compile order."""
    names = write_sources(own, "user", directory)
    names += write_sources(packaged, PACKAGED_PREFIX, directory)
    return [names[index] for index in hdl.compile_order([source.text for source in own + packaged])]


def all_faults() -> list[Fault]:
    """Every fault that can be planted, from litex-soc/faults/."""
    package = Path(__file__).parent
    # The hartfuzz binary unpacks its faults as JSON, since a user's own Python may lack `tomli`.
    if (unpacked := package / "faults.json").exists():
        faults: list[Fault] = json.loads(unpacked.read_bytes())
        return faults
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    return [
        {"name": path.stem, "patch": tomllib.loads(path.read_text("utf-8"))["patch"]}
        for path in package.glob("faults/*.toml")
    ]


def find_faults(names: Sequence[str]) -> list[Fault]:
    """The named faults of litex-soc/faults/."""
    if not names:
        return []
    by_name = {fault["name"]: fault for fault in all_faults()}
    if unknown := set(names) - set(by_name):
        raise InputError(f"there is no fault {', '.join(unknown)}; see `hartfuzz soc faults`")
    return [by_name[name] for name in names]


def arguments(
    cluster: Cluster, user: UserRtl, faults: Sequence[str], directory: Path, checked: bool = False
) -> list[str]:
    """Writes the core's Verilog to `directory`, and returns Verilator's arguments for it."""
    options = core_options(cluster.include_folders, cluster.defines)
    files = assemble_with(cluster.sources, options, user, find_faults(faults), directory, checked)
    return [*preprocessor_options(user, checked), *options, *files]


def add_to_platform(
    platform: GenericPlatform, cluster: Cluster, user: UserRtl, directory: Path
) -> None:
    """Adds to `platform`, as one preprocessed file, the same Verilog that a simulator gets."""
    words = arguments(cluster, user, [], directory)
    core = directory / "core.sv"
    core.write_text(run([verilator(), "-E", "-P", *words], directory))
    for name in words:
        if not name.startswith("-"):
            (directory / name).unlink()
    platform.add_source(str(core), "systemverilog")
