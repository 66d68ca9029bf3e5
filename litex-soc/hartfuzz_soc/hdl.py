"""What a Verilog or SystemVerilog file defines and uses, as its text shows before preprocessing."""

import re
from collections.abc import Sequence

#: The encoding in which Verilog files are read and written: Latin-1 keeps any bytes unchanged.
ENCODING = "latin-1"
#: The file name suffixes of Verilog and SystemVerilog sources and headers.
SUFFIXES = (".sv", ".v", ".svh", ".vh")

#: Matches a Verilog comment or string literal.
COMMENT_OR_STRING = re.compile(r'"(?:\\.|[^"\\\n])*"|/\*.*?\*/|//[^\n]*', re.S)
#: Matches the start of a module, interface or package. The groups are its keyword and its name.
DEFINITION = re.compile(
    r"^[ \t]*(module|macromodule|interface|package)\s+(?:automatic\s+|static\s+)?(\w+)", re.M
)
#: Matches an `include directive. The group is the file's name.
INCLUDE = re.compile(r'^[ \t]*`include\s*"([^"\n]+)"', re.M)
#: Matches a reference into a package, such as `name::`. The group is the package's name.
PACKAGE_USE = re.compile(r"\b(\w+)\s*::")
#: A name where a module is instantiated, or where a port is of an interface's type.
MODULE_USE = re.compile(r"\b([A-Za-z_]\w*)(?=\s*#|\s+\w+\s*[(\[]|\.\w+\s+\w)")
#: The pattern of a `// synthesis translate_` comment line, with `{}` for "off" or "on".
PRAGMA = r"^[ \t]*//[ \t]*(?:synopsys|synthesis|pragma)[ \t]+translate_{}[ \t\r]*$"
#: Matches the code from a `translate_off` comment to the next `translate_on`.
NOT_FOR_SYNTHESIS = re.compile(f"{PRAGMA.format('off')}(.*?){PRAGMA.format('on')}", re.M | re.S)


def with_pragmas_as_conditions(text: str) -> str:
    """Turns `translate_off`, which Verilator ignores, into `ifndef SYNTHESIS`, line for line."""

    def guard(region: re.Match[str]) -> str:
        """The `region` under `ifndef SYNTHESIS`, or unchanged if that would break nesting."""
        code = code_of(region[1])
        depth = 0
        for directive in re.findall(r"`(ifn?def|else|elsif|endif)\b", code):
            if depth == 0 and not directive.startswith("if"):
                return region[0]
            depth += directive.startswith("if") - (directive == "endif")
        in_comment = region[1].count("/*") != region[1].count("*/")
        return region[0] if depth or in_comment else f"`ifndef SYNTHESIS{region[1]}`endif"

    return NOT_FOR_SYNTHESIS.sub(guard, text) if "translate_off" in text else text


def code_of(text: str) -> str:
    """`text` without its comments and string literals."""
    return COMMENT_OR_STRING.sub(" ", text)


def definitions(code: str) -> set[str]:
    """The names of the modules, interfaces and packages that `code` defines."""
    return {name for _, name in DEFINITION.findall(code)}


def uses(code: str) -> set[str]:
    """The packages, modules and interfaces that `code` uses. Other words may be included too."""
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
        """Appends file `index` to `order`, after the files of the packages that it uses."""
        if index not in seen:
            seen.add(index)
            for home in sorted(
                homes.get(name, index) for name in PACKAGE_USE.findall(codes[index])
            ):
                visit(home)
            order.append(index)

    # A file that only defines macros stays ahead of the packages, which may use its macros.
    only_macros = [i for i, code in enumerate(codes) if not defined[i] and "`define" in code]
    for index in [*only_macros, *sorted(homes.values()), *range(len(texts))]:
        visit(index)
    return order
