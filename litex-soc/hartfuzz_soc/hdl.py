"""What a Verilog or SystemVerilog file defines and uses, as its text shows before preprocessing."""

import re
from collections.abc import Sequence

#: Latin-1 carries any bytes through unchanged.
ENCODING = "latin-1"
SUFFIXES = (".sv", ".v", ".svh", ".vh")

COMMENT_OR_STRING = re.compile(r'"(?:\\.|[^"\\\n])*"|/\*.*?\*/|//[^\n]*', re.S)
DEFINITION = re.compile(
    r"^[ \t]*(module|macromodule|interface|package)\s+(?:automatic\s+|static\s+)?(\w+)", re.M
)
INCLUDE = re.compile(r'^[ \t]*`include\s*"([^"\n]+)"', re.M)
PACKAGE_USE = re.compile(r"\b(\w+)\s*::")
#: A name where a module is instantiated, or where a port is of an interface's type.
MODULE_USE = re.compile(r"\b([A-Za-z_]\w*)(?=\s*#|\s+\w+\s*[(\[]|\.\w+\s+\w)")


def code_of(text: str) -> str:
    return COMMENT_OR_STRING.sub(" ", text)


def definitions(code: str) -> set[str]:
    return {name for _, name in DEFINITION.findall(code)}


def uses(code: str) -> set[str]:
    """The packages, modules and interfaces that `code` names, among other words."""
    return {*PACKAGE_USE.findall(code), *MODULE_USE.findall(code)}


def compile_order(texts: Sequence[str]) -> list[int]:
    """The indices of `texts`, with each package moved ahead of the first file that uses it."""
    if not any("endpackage" in text for text in texts):
        return list(range(len(texts)))
    codes = [code_of(text) for text in texts]
    defined = [DEFINITION.findall(code) for code in codes]
    homes: dict[str, int] = {}
    for index, found in reversed([*enumerate(defined)]):
        homes |= {name: index for kind, name in found if kind == "package"}
    order: list[int] = []
    seen: set[int] = set()

    def visit(index: int) -> None:
        if index not in seen:
            seen.add(index)
            for home in sorted(
                homes.get(name, index) for name in PACKAGE_USE.findall(codes[index])
            ):
                visit(home)
            order.append(index)

    # A file of macros alone stays ahead of the packages, which may need it.
    only_macros = [i for i, code in enumerate(codes) if not defined[i] and "`define" in code]
    for index in [*only_macros, *sorted(homes.values()), *range(len(texts))]:
        visit(index)
    return order
