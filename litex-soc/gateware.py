"""Keeps `import gateware` working, the name that `hartfuzz_soc.gateware` had in release 8820027."""

from hartfuzz_soc.compat import alias_gateware

__path__: list[str] = []
alias_gateware()
