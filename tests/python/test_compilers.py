import shutil
import subprocess

import pytest

from hartfuzz_soc import compilers, verilate

#: The Verilog of a counter that adds 3 in each cycle.
DESIGN = "module sim(input clk, output reg [7:0] n); always @(posedge clk) n <= n + 3; endmodule\n"
#: A C++ harness that clocks the counter ten times and prints its value.
MAIN = """#include "Vsim.h"
int main() {
    Vsim top;
    for (int i = 0; i < 20; i++) { top.clk = i % 2; top.eval(); }
    printf("%d", top.n);
}
"""


@pytest.mark.skipif(shutil.which("verilator") is None, reason="needs Verilator")
@pytest.mark.parametrize("compiler", [compilers.Gcc(), compilers.Clang()], ids=lambda c: c.name)
def test_a_guided_build_leaves_no_instrumentation(compiler, tmp_path):
    if isinstance(compiler, compilers.Clang) and not compiler.is_complete():
        pytest.skip("needs Clang with its profiling runtime")
    (tmp_path / "sim.v").write_text(DESIGN)
    (tmp_path / "main.cpp").write_text(MAIN)
    simulator = verilate.compile_with_profile(tmp_path, ["sim.v", "main.cpp"], compiler)
    assert subprocess.check_output([simulator], cwd=tmp_path) == b"30"
    assert not any(mark in simulator.read_bytes() for mark in [b".gcda", b"__llvm_prf_cnts"])


@pytest.mark.skipif(shutil.which("verilator") is None, reason="needs Verilator")
def test_a_kept_profile_serves_an_edited_design_in_one_pass(tmp_path, capsys):
    if not compilers.Clang().is_complete():
        pytest.skip("needs Clang with its profiling runtime")
    for step, is_trained in [(3, True), (5, False)]:
        folder = tmp_path / str(step)
        folder.mkdir()
        (folder / "sim.v").write_text(DESIGN.replace("+ 3", f"+ {step}"))
        (folder / "main.cpp").write_text(MAIN)
        files, kept = ["sim.v", "main.cpp"], tmp_path / "kept.profdata"
        simulator = verilate.compile_tuned(folder, files, compilers.Clang(), kept)
        assert int(subprocess.check_output([simulator], cwd=folder)) == 10 * step
        assert ("profiling the simulator" in capsys.readouterr().out) == is_trained


@pytest.mark.skipif(shutil.which("verilator") is None, reason="needs Verilator")
@pytest.mark.parametrize("compiler", [compilers.Gcc(), compilers.Clang()], ids=lambda c: c.name)
def test_an_unoptimised_build_runs(compiler, tmp_path):
    if shutil.which(compiler.name) is None:
        pytest.skip(f"needs {compiler.name}")
    (tmp_path / "sim.v").write_text(DESIGN)
    (tmp_path / "main.cpp").write_text(MAIN)
    simulator = verilate.compile_unoptimised(tmp_path, ["sim.v", "main.cpp"], compiler)
    assert subprocess.check_output([simulator], cwd=tmp_path) == b"30"


def test_without_clang_the_compiler_is_gcc(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert compilers.fastest().name == "g++"
