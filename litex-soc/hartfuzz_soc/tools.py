"""Runs outside programs and reports progress to hartfuzz."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from .errors import BuildError

SHOWN_LINES = 12


def announce(step: str) -> None:
    print(f"step: {step}", flush=True)


def report(line: str) -> None:
    """A line for the user to keep."""
    print(f"report: {line}", flush=True)


def run(command: Sequence[str], directory: Path) -> str:
    """Returns what the command printed on stdout, or raises with its most telling lines."""
    done = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode == 0:
        return done.stdout
    lines = done.stderr.splitlines() or done.stdout.splitlines()
    first_error = next((i for i, line in enumerate(lines) if "error" in line.lower()), None)
    shown = lines[-SHOWN_LINES:] if first_error is None else lines[first_error:][:SHOWN_LINES]
    raise BuildError("\n".join([f"{command[0]} failed with status {done.returncode}:", *shown]))
