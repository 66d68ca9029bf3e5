"""Runs outside programs and reports progress to hartfuzz."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .errors import BuildError

#: How many lines of a failed tool's output go into the error message.
SHOWN_LINES = 12


def announce(step: str) -> None:
    """Tells hartfuzz which step of the build is starting, for its progress display."""
    print(f"step: {step}", flush=True)


def report(line: str) -> None:
    """Sends hartfuzz a line of the build's result, which it prints at the end."""
    print(f"report: {line}", flush=True)


def verilator() -> str:
    """The Verilator to run: hartfuzz passes the user's own or its pinned one."""
    return os.environ.get("HARTFUZZ_VERILATOR") or "verilator"


def run(command: Sequence[str], directory: Path) -> str:
    """Returns the command's stdout, or raises with its output from the first error on."""
    done = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode == 0:
        return done.stdout
    lines = done.stderr.splitlines() or done.stdout.splitlines()
    first_error = next((i for i, line in enumerate(lines) if "error" in line.lower()), None)
    shown = lines[-SHOWN_LINES:] if first_error is None else lines[first_error:][:SHOWN_LINES]
    raise BuildError("\n".join([f"{command[0]} failed with status {done.returncode}:", *shown]))
