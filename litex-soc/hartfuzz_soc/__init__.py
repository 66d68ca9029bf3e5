"""Builds the LiteX SoCs that hartfuzz runs its programs on.

In a checkout, `gateware`, `sim`, `etherbone`, `faults` and `boards.toml` are symbolic links here,
so the package has the same layout there, after `pip install`, and in hartfuzz's cache.
"""

from pathlib import Path

# Put compat/ on the package's path, so that its retired modules can be imported under their old
# names, such as `hartfuzz_soc.workload`.
__path__.append(str(Path(__file__).with_name("compat")))
