"""Writes a SoC's Verilog and its csr.json and csr.csv."""

import inspect
import re
from collections.abc import Mapping
from pathlib import Path

from litex.gen.fhdl import verilog
from litex.soc.integration.export import get_csr_csv, get_csr_json
from litex.soc.integration.soc import SoC


def write_simulation(soc: SoC, directory: Path) -> None:
    """Writes the top module, `sim`. Its text is reproducible. Call this once for a SoC."""
    soc.finalize()
    fragment = soc.get_fragment()
    soc.platform.finalize(fragment)
    # LiteX 2024.12 can write combinational logic in a style that suits simulators: ask for it.
    has_styles = "regular_comb" in inspect.signature(verilog.convert).parameters
    style = {"regular_comb": False} if has_styles else {}
    output = soc.platform.get_verilog(fragment, name="sim", **style)
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", output.main_source, flags=re.DOTALL)
    # Use `always_comb`, because newer Verilators never run an `always @(*)` that reads only
    # constants.
    (directory / "sim.v").write_text(text.replace("always @(*)", "always_comb"))


def write_description(soc: SoC, directory: Path) -> None:
    """Writes csr.json and csr.csv, which list the SoC's registers, constants and regions."""
    parts = {name: getattr(soc, name) for name in ("csr_regions", "constants", "mem_regions")}
    (directory / "csr.json").write_text(get_csr_json(**parts))
    (directory / "csr.csv").write_text(get_csr_csv(**parts))


def header(constants: Mapping[str, int]) -> str:
    """The text of a C header that defines `constants`."""
    return "".join(f"#define {name} {value:#x}u\n" for name, value in constants.items())
