"""Works out and checks the openFPGALoader command of `--load`, before the long build."""

import difflib
import re
import subprocess
from collections.abc import Collection

from litex.build.generic_platform import GenericPlatform
from litex.build.openfpgaloader import OpenFPGALoader

from .bitstream import loader
from .errors import BuildError, InputError

#: The time limit for openFPGALoader to list its boards or cables.
LIST_SECONDS = 30


def loader_list(tool: str, what: str) -> dict[str, list[str]]:
    """The rows of `--list-boards` or `--list-cables`, by name. Neither touches any hardware."""
    command = [tool, f"--list-{what}"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=LIST_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BuildError(f"`{' '.join(command)}` failed: {error}") from error
    rows = [line.split() for line in done.stdout.splitlines()[1:]]
    if done.returncode != 0 or not any(rows):
        raise BuildError(f"`{' '.join(command)}` lists no {what}\n{done.stderr}".rstrip())
    return {row[0]: row[1:] for row in rows if row}


def plain_name(name: str) -> str:
    """`name` in lower case and without punctuation, for comparing board names."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


def platform_loader_options(platform: GenericPlatform) -> dict[str, str]:
    """The options of the platform's own programmer, if that is openFPGALoader."""
    try:
        programmer = platform.create_programmer()
    except (AttributeError, NameError, NotImplementedError, OSError, TypeError, ValueError):
        # Some platforms define no programmer, and a few define one that raises an error.
        return {}
    if not isinstance(programmer, OpenFPGALoader):
        return {}
    return dict(zip(programmer.cmd[1::2], programmer.cmd[2::2], strict=False))


def unknown_name_error(what: str, name: str, known: Collection[str]) -> InputError:
    """The error for a board or cable (`what`) that openFPGALoader lacks, with similar names."""
    alike = difflib.get_close_matches(name, known, n=4, cutoff=0.5)
    return InputError(
        f"this openFPGALoader knows no {what} `{name}`"
        + (f", but has {', '.join(alike)}" if alike else "")
        + f". Give --load-board or --load-cable: `openFPGALoader --list-{what}s` has the names"
    )


def command(
    name: str, platform: GenericPlatform, board: str | None, cable: str | None
) -> list[str]:
    """The command that programs the board, lacking only the bitstream's path.

    `board` and `cable` are the user's choices, if any.
    """
    tool, _, guess = loader(name)
    boards, cables = loader_list(tool, "boards"), loader_list(tool, "cables")
    options = {"--board": board} if board else platform_loader_options(platform)
    if not options:
        alike = [
            known for known in boards if plain_name(known) in (plain_name(guess), plain_name(name))
        ]
        options = {"--board": alike[0] if alike else guess}
    if cable:
        options["--cable"] = cable
        # With a cable, drop an unknown board name: openFPGALoader can ask the FPGA what it is.
        if not board and options.get("--board") not in boards:
            options.pop("--board", None)

    chosen = options.get("--board")
    if chosen is not None and chosen not in boards:
        raise unknown_name_error("board", chosen, boards)
    if "--cable" in options:
        if options["--cable"] not in cables:
            raise unknown_name_error("cable", options["--cable"], cables)
    elif chosen is None or not any(word in cables for word in boards[chosen][:1]):
        raise InputError(f"{chosen or name} has no programmer of its own: give --load-cable")
    return [tool, *(word for option in options.items() for word in option)]
