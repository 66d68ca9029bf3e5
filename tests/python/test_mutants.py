"""Tests of the small automatic edits (mutants) that hartfuzz makes to a core's Verilog."""

import itertools
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from hartfuzz_soc import rtl
from hartfuzz_soc.errors import InputError
from hartfuzz_soc.mutants import choose, mutant


def mutants_of(body: str, modules=()):
    """The source of a Verilog module with `body`, and all its mutants."""
    source = rtl.Source(Path("m.sv"), f"module m;\n{body}\nendmodule\n")
    return source, list(mutant.in_random_order(mutant.modules_of([source], modules), 1))


def changed_lines(body: str) -> set[str]:
    """The edited line of each mutant of a Verilog module with `body`."""
    return {each.describe(1, "m.sv")["after"] for each in mutants_of(body)[1]}


def test_an_expression_gets_each_small_mistake():
    assert changed_lines("assign y = a & ~b[i+1] | c == 4'ha;") == {
        f"assign y = {right};"
        for right in [
            *("c == 4'ha", "a & ~b[i+1]", "~b[i+1] | c == 4'ha", "a | c == 4'ha"),
            *("a | ~b[i+1] | c == 4'ha", "a & ~b[i+1] & c == 4'ha", "a & ~b[i+1] | c != 4'ha"),
            *("a & b[i+1] | c == 4'ha", "a & ~b[i+1] | c == 4'hb"),
        ]
    }
    assert changed_lines("wire y = s ? {2{&a}} : 3'(b);") == {
        f"wire y = 1'b{value} ? {{2{{&a}}}} : 3'(b);" for value in (0, 1)
    }


def test_only_run_time_logic_is_mutated():
    body = """
        localparam N = 1 + 2; // assign c = a & b;
        `define BOTH assign d = a & b;
        function f(input a); if (a) f = 1; endfunction
        initial if (a) x = 1; else x = 0;
        always @(*) if (!rst_n) begin : one end : one else
            for (i = 0; i < 2; i = i + 1) if (go) q <= #1 r;
        if (N > 1) begin sub #(.P(N - 1)) u(.a(a)); end
        assign t = en ? a : 1'bz;
    """
    assert changed_lines(body) == {
        f"for (i = 0; i < 2; i = i + 1) if (1'b{value}) q <= #1 r;" for value in (0, 1)
    }


def test_planting_mutants_keeps_line_numbers():
    source, mutants = mutants_of("assign y = a // one\n  & b;\nalways @* if (a) z = b;")
    copy = mutant.planted(source, mutants, 1)
    assert copy.text.count("\n") == source.text.count("\n")
    assert copy.text.count("hartfuzz_mutant == ") == len(mutants) == 5


def test_broken_verilog_is_no_crash():
    words = ["always", "assign", "if", "(", ")", "=", "&", "?", "1", "{", "#", ";"]
    for text in itertools.product(words, repeat=3):
        changed_lines(" ".join(["always", *text]))
    assert changed_lines("assign y = " + "(" * 1100 + "a & b" + ")" * 1100 + ";") == set()


def test_modules_are_chosen_by_name():
    assert mutants_of("assign y = ~a;", ["?"])[1]
    with pytest.raises(InputError, match=r"no module `M`\. Did you mean m\?"):
        mutants_of("", ["M"])


#: Verilog with just one usable mutant. Verilator optimises away or rejects all the others.
CORE = """module sim(input [3:0] a, b, output [3:0] y, z, output reg w);
  assign y = ~a;
  wire [3:0] unused = a & b;
  if (0) assign z = a + b; else assign z = b;
`ifdef NEVER
  assign y = a | b;
`endif
  always @* case (1'b1) a <= b: w = ~a[0]; default: w = b[0]; endcase
endmodule
module spare(input a, output y); assign y = ~a; endmodule
"""


@pytest.mark.skipif(not shutil.which("verilator"), reason="needs Verilator")
def test_mutants_that_verilator_drops_or_refuses_do_not_count(tmp_path):
    (tmp_path / "core.sv").write_text(CORE)
    cluster = SimpleNamespace(sources=[tmp_path / "core.sv"], include_folders=[], defines=[])
    wanted, listed = {"count": 50, "seed": 1, "modules": []}, tmp_path / "mutants.json"
    choose.arguments(cluster, rtl.NO_USER_RTL, wanted, [], tmp_path, listed)
    assert json.loads(listed.read_text()) == [
        {
            "number": 1,
            "file": str(tmp_path / "core.sv"),
            "line": 2,
            "module": "sim",
            "before": "assign y = ~a;",
            "after": "assign y = a;",
        }
    ]
