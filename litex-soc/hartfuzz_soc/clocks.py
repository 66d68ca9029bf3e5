"""The boards' default clocks and baud rates, from boards.toml."""

from configparser import ConfigParser
from pathlib import Path

# Read boards.toml with ConfigParser: Python 3.10 has no TOML parser, and a user's own LiteX
# installation need not have one.
_tables = ConfigParser()
_tables.read_string(Path(__file__).with_name("boards.toml").read_text())

#: The SoC's default clock on any FPGA but an ECP5.
DEFAULT_HZ = _tables.getint("clocks", "default_hz")
#: The SoC's default clock on the fastest ECP5 grade, for a CPU with no figure of its own.
ECP5_HZ = _tables.getint("clocks", "ecp5_hz")
#: The default clock of the slower ECP5 grades, as a percentage of that of the fastest.
SLOW_ECP5_PERCENT = _tables.getint("clocks", "slow_ecp5_percent")
#: The default clock on the fastest ECP5 grade, for the CPUs that have a figure of their own.
ECP5_HZ_BY_CPU = {cpu: int(hertz) for cpu, hertz in _tables.items("ecp5_hz_by_cpu")}
#: The highest baud rate of each board's serial port, by its platform's name in litex-boards.
HIGHEST_BAUD = {board: int(baud) for board, baud in _tables.items("highest_baud")}
