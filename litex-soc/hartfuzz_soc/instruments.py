"""What Verilator needs to build a simulator with assertions, waveforms or coverage."""

import re
from collections.abc import Iterator
from pathlib import Path

from .request import Instruments
from .rtl import ENCODING

#: The C++ compiler's flag for an instrumented model, which is too large to compile with -O2.
OPTIMISE = "-O1"

#: Verilator's command-line options for each instrument: assertions, waveforms and coverage.
OPTIONS = {
    "assertions": [
        *("--assert", "--x-initial", "unique"),
        *("-CFLAGS", "-DVL_USER_STOP", "-CFLAGS", "-DVL_USER_FINISH"),
    ],
    "trace": ["--trace-fst", "--vpi", "--timescale-override", "1ns/1ns"],
    "coverage": ["--coverage-line"],
}
#: The lines that each instrument adds to Verilator's configuration file, sim.vlt.
CONFIGURATION = {
    "assertions": [],
    # Make the pc signals readable, so that the harness can see when a finding's instructions run.
    "trace": [f'public_flat_rd -module "*" -var "{name}"' for name in ("pc", "*_pc", "*_PC")],
    "coverage": ['coverage_off -file "sim.v"'],
}

#: Matches a Verilog statement that can stop the simulation.
STOP = re.compile(r"\$(?:fatal|error|stop|finish)\b|\bassert\b")
#: Matches the string literal that holds an assertion's failure message.
MESSAGE = re.compile(r'"((?:Assertion failed|FAILURE|ERROR)(?:\\.|[^"\\])*)"')
#: The lines, relative to a `$stop`, in which to look for the assertion's message: Chisel prints it
#: after the stop, and SpinalHDL just before.
NEARBY_LINES = [0, -1, *range(1, 17)]
#: Matches the `line directive that gives the original name of a copied Verilog file.
ORIGIN = re.compile(r'`line 1 "(.*)" 0')


def assertions(path: Path) -> Iterator[tuple[str, int, str]]:
    """The file, line and text of each statement that can stop the simulation."""
    lines, name = path.read_text(ENCODING).split("\n"), path.name
    if origin := ORIGIN.fullmatch(lines[0]):
        lines, name = lines[1:], origin[1]
    for index, line in enumerate(lines):
        if STOP.search(re.sub(r'"[^"]*"', "", line)):
            nearby = (lines[index + step] for step in NEARBY_LINES if index + step < len(lines))
            message = next(filter(None, map(MESSAGE.search, nearby)), None)
            text = message[1].replace("\\n", " ") if message else line
            yield name, index + 1, " ".join(text.split())


def c_string(text: str) -> str:
    """`text` as a C string literal, with unusual characters as octal escapes."""
    return '"' + re.sub(r"[^\w .,:()/-]", lambda c: f"\\{ord(c[0]):03o}", text, flags=re.A) + '"'


def prepare(wanted: Instruments, directory: Path) -> list[str]:
    """Writes what the harness needs beside the Verilog, and returns Verilator's arguments."""
    chosen = [name for name, is_wanted in wanted.items() if is_wanted]
    sources = sorted(directory.glob("*.sv")) if wanted["assertions"] else []
    rows = [
        f"{{{c_string(name)}, {line}, {c_string(text)}}},\n"
        for path in sources
        for name, line, text in assertions(path)
    ]
    (directory / "assertions.h").write_text("".join(rows))
    options = [option for name in chosen for option in OPTIONS[name]]
    lines = [line for name in chosen for line in CONFIGURATION[name]]
    with (directory / "sim.vlt").open("a") as configuration:
        # Record the options in a comment of sim.vlt. That file is part of the cache key, so builds
        # with different options do not share a simulator.
        configuration.write("\n".join([*lines, f"// {options} {OPTIMISE}\n"]))
    return options
