"""The constants of registers.h, as attributes of `HF`."""

import re
from pathlib import Path
from types import SimpleNamespace

HEADER = Path(__file__).with_name("registers.h").read_text()
DEFINES = re.findall(r"^#define HF_(\w+) (\w+)$", HEADER, re.MULTILINE)
VALUES = {name: int(value, 0) for name, value in DEFINES}
#: Maps a name in release 8820027 to today's name.
RENAMED = {
    "SWEEP_START": "READBACK_START",
    "SWEEP_LINES": "READBACK_LINES",
    "STATUS_SWEEP_BUSY": "STATUS_READBACK_BUSY",
    "STATUS_SWEEP_FAILED": "STATUS_READBACK_FAILED",
    "STATUS_GAVE_UP": "STATUS_ABORTED",
    "LONGEST_WAIT": "MAX_WAIT",
    "LARGEST_SCRIPT": "MAX_SCRIPT_BYTES",
}
HF = SimpleNamespace(**VALUES, **{old: VALUES[new] for old, new in RENAMED.items()})


def word(offset: int) -> int:
    """The word address of the byte `offset`."""
    return offset // 4
