"""The constants of registers.h, as attributes of `HF`."""

import re
from pathlib import Path
from types import SimpleNamespace

HEADER = Path(__file__).with_name("registers.h").read_text()
DEFINES = re.findall(r"^#define HF_(\w+) (\w+)$", HEADER, re.MULTILINE)
HF = SimpleNamespace(**{name: int(value, 0) for name, value in DEFINES})


def word(offset: int) -> int:
    return offset // 4
