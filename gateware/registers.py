"""The constants of registers.h, as attributes of `HF`."""

import re
from pathlib import Path
from types import SimpleNamespace

#: The text of registers.h, the register map that the gateware shares with the host.
HEADER = Path(__file__).with_name("registers.h").read_text()
#: The name, without `HF_`, and the value's text of each `#define` in registers.h.
DEFINES = re.findall(r"^#define HF_(\w+) (\w+)$", HEADER, re.MULTILINE)
#: The value of each constant of registers.h, by its name without `HF_`.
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
#: The constants of registers.h: `HF.LOG` is `HF_LOG`. The names of release 8820027 work too.
HF = SimpleNamespace(**VALUES, **{old: VALUES[new] for old, new in RENAMED.items()})


def word(offset: int) -> int:
    """The word address of the byte `offset`."""
    return offset // 4
