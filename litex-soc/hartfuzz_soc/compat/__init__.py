"""Keeps the imports of release 8820027 working. hartfuzz itself uses nothing in this folder.

`gateware.X` is the module `hartfuzz_soc.gateware.X`. The other files here are retired modules.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

#: Maps the name of a gateware module in release 8820027 to today's name.
RENAMED_MODULES = {"gate": "link_guard", "sweep": "cache_readback"}
#: For each module of release 8820027, maps the old names of its members to today's names.
RENAMED_MEMBERS = {
    "gateware.gate": {"Gate": "LinkGuard"},
    "gateware.sweep": {"Sweep": "CacheReadback", "PATIENCE_BITS": "TIMEOUT_BITS"},
}


def current_name(alias: str) -> str:
    """Today's full name of the module that release 8820027 called `alias`."""
    module = alias.removeprefix("gateware.")
    return f"hartfuzz_soc.gateware.{RENAMED_MODULES.get(module, module)}"


class GatewareAliases(MetaPathFinder, Loader):
    """Imports `gateware.X` as `hartfuzz_soc.gateware.X`.

    It does so only on demand, since some modules need LiteEth, which a user may not have.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_alias = name.startswith("gateware.") and find_spec(current_name(name)) is not None
        return ModuleSpec(name, self) if is_alias else None

    def exec_module(self, module: ModuleType) -> None:
        current = importlib.import_module(current_name(module.__name__))
        for old, new in RENAMED_MEMBERS.get(module.__name__, {}).items():
            setattr(current, old, getattr(current, new))
        sys.modules[module.__name__] = current


def alias_gateware() -> None:
    """Installs the import hook that makes `gateware.X` import `hartfuzz_soc.gateware.X`."""
    sys.meta_path.insert(0, GatewareAliases())
