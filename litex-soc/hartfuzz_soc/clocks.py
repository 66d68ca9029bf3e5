"""The boards' default clocks and baud rates, from boards.toml."""

from configparser import ConfigParser
from pathlib import Path

# Read boards.toml with ConfigParser: Python 3.10 has no TOML parser, and a user's own LiteX
# installation need not have one.
_tables = ConfigParser()
_tables.read_string(Path(__file__).with_name("boards.toml").read_text())

DEFAULT_HZ = _tables.getint("clocks", "default_hz")
ECP5_HZ = _tables.getint("clocks", "ecp5_hz")
SLOW_ECP5_PERCENT = _tables.getint("clocks", "slow_ecp5_percent")
ECP5_HZ_BY_CPU = {cpu: int(hertz) for cpu, hertz in _tables.items("ecp5_hz_by_cpu")}
HIGHEST_BAUD = {board: int(baud) for board, baud in _tables.items("highest_baud")}
