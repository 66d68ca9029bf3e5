"""Replacing and patching the core's modules."""

from pathlib import Path

import pytest

from hartfuzz_soc import rtl, user_modules
from hartfuzz_soc.errors import InputError

#: The Verilog of a packaged core with two modules, the name of one a prefix of the other's.
CORE = "module A(\n);\n wire x = 1;\nendmodule\nmodule A_1();\n wire x = 1;\nendmodule\n"
#: A fault that patches module A of the core.
FAULT = {"name": "f-g", "patch": [{"module": "A", "replace": [["= 1", "= ~FAULT"]], "append": ""}]}


def assemble(folder: Path, text: str, defines=(), faults=()):
    """Assembles `CORE` with `text` as the user's Verilog, and returns the written files' texts."""
    (folder / "core.v").write_text(CORE)
    (folder / "mine.sv").write_text(text, "utf-8")
    user = {"files": [str(folder / "mine.sv")], "include_folders": [], "defines": list(defines)}
    names = rtl.assemble([folder / "core.v"], user, list(faults), folder)
    return [(folder / name).read_text() for name in names]


def test_only_modules_that_survive_the_preprocessor_replace_the_cores(tmp_path):
    text = "\ufeff// module A_1\r\n`ifdef MINE\r\nmodule automatic A; endmodule\r\n`endif\r\n"
    _, core = assemble(tmp_path, text, defines=["MINE"])
    assert "module A(" not in core
    assert core.splitlines()[5] == "module A_1();"
    with pytest.raises(InputError, match="define no module of the core"):
        assemble(tmp_path, text)


def test_a_fault_goes_into_the_users_copy_of_its_module(tmp_path):
    mine, core = assemble(tmp_path, "module A; wire y = 1; endmodule\n", faults=[FAULT])
    assert "y = ~fault_f_g" in mine and '"fault:f-g;"' in mine
    assert "fault" not in core


def test_a_fault_that_does_not_fit_is_refused(tmp_path):
    with pytest.raises(InputError, match="`f-g` does not fit this RTL: module A has `= 1` 0 times"):
        assemble(tmp_path, "module A; endmodule\n", faults=[FAULT])


#: The Verilog of a packaged core whose `Top` instantiates `Used`, but not `Harness` or `Spare`.
PACKAGED = "module Top; Used a(); endmodule module Harness; Top a(); Spare b(); endmodule "


def classify(own: str):
    """Sorts the modules of the user's Verilog `own` into replacing, unused and repeated ones."""
    names = {"Top", "Used", "Harness", "Spare"}
    return user_modules.classify(["Top"], own, own + PACKAGED, names)


def test_the_users_modules_are_sorted_by_what_becomes_of_them():
    own = "module Used; Helper h(); endmodule module Helper; endmodule module Usde; endmodule "
    own += "module Spare; endmodule module Used; Usde u(); endmodule "
    own += "module Bound; endmodule bind Top Bound b(); "
    expected = {"replacing": ["Used"], "unused": ["Spare", "Usde"], "repeated": ["Used"]}
    assert classify(own) == expected


def test_replacing_only_what_the_soc_leaves_out_is_refused():
    with pytest.raises(InputError, match=r"would change nothing.*\(Spare\)"):
        classify("module Spare; endmodule ")
