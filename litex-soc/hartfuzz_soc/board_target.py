"""Reads a board's settings, such as PHY delays, from its SoC script ("target") in litex-boards.

The target is parsed and not run, because most targets import packages that hartfuzz does not
install.
"""

import ast
import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import Any

#: Stands for an argument whose value is neither a literal nor a parameter with a literal default.
UNKNOWN = object()


def callee_name(call: ast.Call) -> str:
    """The name of the function that `call` calls, without its module or object."""
    return ast.unparse(call.func).rpartition(".")[2]


def imports_platform(tree: ast.Module, platform: str) -> bool:
    """Whether the parsed script `tree` imports the litex-boards platform called `platform`."""
    return any(
        isinstance(node, ast.ImportFrom)
        and node.module == "litex_boards.platforms"
        and platform in (alias.name for alias in node.names)
        for node in tree.body
    )


def find_target(platform: str) -> ast.Module:
    """Parses the target named `platform`, or else the first that imports it. Empty if none does."""
    package = importlib.util.find_spec("litex_boards.targets")
    folders = package.submodule_search_locations if package else None
    paths = [path for folder in folders or [] for path in Path(folder).glob("*.py")]
    for path in sorted(paths, key=lambda path: (path.stem != platform, path)):
        text = path.read_text(encoding="utf-8")
        if platform in text and imports_platform(tree := ast.parse(text), platform):
            return tree
    return ast.parse("")


class BoardTarget:
    """The parsed SoC script that litex-boards has for `platform`, which it calls a target."""

    def __init__(self, platform: str) -> None:
        self.tree = find_target(platform)

    def calls(self, name: str) -> Iterator[ast.Call]:
        """Each call in the script of a function or method called `name`."""
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Call) and callee_name(node) == name:
                yield node

    def constructor(self, class_name: str) -> ast.FunctionDef | None:
        """The `__init__` of the script's class `class_name`, if it has one."""
        for node in self.tree.body:
            if isinstance(node, ast.ClassDef) and node.name == class_name:
                methods = (each for each in node.body if isinstance(each, ast.FunctionDef))
                return next((each for each in methods if each.name == "__init__"), None)
        return None

    def value(self, node: ast.expr) -> Any:
        """The value of `node`: a literal, or the default of a parameter of `BaseSoC`.

        Anything else gives `UNKNOWN`.
        """
        if isinstance(node, ast.Name) and (soc := self.constructor("BaseSoC")):
            names = (parameter.arg for parameter in reversed(soc.args.args))
            node = dict(zip(names, reversed(soc.args.defaults), strict=False)).get(node.id, node)
        try:
            return ast.literal_eval(node)
        except ValueError:
            return UNKNOWN

    def phy_options(self, class_name: str) -> dict[str, Any]:
        """The constant arguments, such as delays, that the target gives the PHY `class_name`."""
        for call in self.calls(class_name):
            values = {each.arg: self.value(each.value) for each in call.keywords if each.arg}
            return {name: value for name, value in values.items() if value is not UNKNOWN}
        return {}

    def tied_pins(self) -> dict[str, int]:
        """The pins that the target's clock generator always drives with a constant."""
        clocks, pins = self.constructor("_CRG"), {}
        for statement in clocks.body if clocks else []:
            match statement:
                case ast.AugAssign(
                    value=ast.Call(
                        func=ast.Attribute(
                            value=ast.Call(args=[ast.Constant(value=str(pin))]) as request,
                            attr="eq",
                        ),
                        args=[ast.Constant(value=int(level))],
                    )
                ) if callee_name(request) == "request":
                    pins[pin] = level
        return pins

    def sdram_chip(self) -> str | None:
        """The name of the DRAM's class in `litedram.modules`, if the target has just one."""
        chips = set()
        for keyword in (each for call in self.calls("add_sdram") for each in call.keywords):
            if keyword.arg == "module" and isinstance(keyword.value, ast.Call):
                match keyword.value.func:
                    case ast.Call(func=ast.Name(id="getattr"), args=[_, name]):
                        chips.add(str(self.value(name)))
                    case _:
                        chips.add(callee_name(keyword.value))
        return chips.pop() if len(chips) == 1 else None

    def sdram_phase(self) -> float | None:
        """The phase shift, in degrees, of the clock of an SDRAM that runs at the SoC's rate."""
        for call in self.calls("create_clkout"):
            if call.args and ast.unparse(call.args[0]) == "self.cd_sys_ps":
                phases = (self.value(each.value) for each in call.keywords if each.arg == "phase")
                return next((phase for phase in phases if phase is not UNKNOWN), None)
        return None
