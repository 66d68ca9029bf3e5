"""Finds which modules of `--rtl` end up in the SoC, so that none is left out unnoticed."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypedDict

from migen import Instance

from . import hdl, rtl
from .errors import InputError
from .gateware.cluster import Cluster
from .request import UserRtl
from .tools import run, verilator

#: Matches a whole Verilog module. The groups are its name and its body.
MODULE = re.compile(rf"{rtl.MODULE_HEADER}(\w+)(.*?)\bendmodule\b", re.S)
#: Matches a word of Verilog, which may be the name of a module.
WORD = re.compile(r"\w+")


class UserModules(TypedDict):
    """The modules of `--rtl`, by what became of them. src/soc/user_modules.rs reads this."""

    #: The modules that replace one of the core's, and that the SoC instantiates.
    replacing: list[str]
    #: The modules that the SoC does not instantiate.
    unused: list[str]
    #: The modules with several definitions, of which Verilator takes the first.
    repeated: list[str]


def reachable(tops: Iterable[str], code: str) -> set[str]:
    """The modules that `tops` may instantiate. Any mention of a module's name counts as a use."""
    bodies: dict[str, str] = {}
    for name, body in MODULE.findall(code):
        bodies.setdefault(name, body)
    # Start also from names outside any module: a `bind` or an interface may instantiate one too.
    pending = {*tops, *WORD.findall(MODULE.sub(" ", code))} & bodies.keys()
    found: set[str] = set()
    while pending:
        found.add(name := pending.pop())
        pending |= (set(WORD.findall(bodies[name])) & bodies.keys()) - found
    return found


def classify(tops: Iterable[str], own: str, whole: str, packaged: set[str]) -> UserModules:
    """Classifies the user's modules. `own` is their preprocessed code, `whole` all the core's."""
    defined = Counter(name for name, _ in MODULE.findall(own))
    used = reachable(tops, whole)
    replacing = sorted(defined.keys() & packaged & used)
    if not replacing:
        raise InputError(
            "--rtl would change nothing: this SoC instantiates none of the core's modules that its "
            f"files replace ({', '.join(sorted(defined.keys() & packaged))})"
        )
    return {
        "replacing": replacing,
        "unused": sorted(defined.keys() - used),
        "repeated": sorted(name for name, count in defined.items() if count > 1),
    }


def examine(cluster: Cluster, user: UserRtl, checked: bool = False) -> UserModules | None:
    """Classifies the modules of `--rtl`, or returns `None` if there are none.

    Call this once the SoC is finalized: a LiteX CPU makes its instance only then.
    """
    if not user["files"]:
        return None
    tops = {item.of for item in cluster._fragment.specials if isinstance(item, Instance)}
    texts = (rtl.Source.read(path).text for path in cluster.sources)
    packaged = {name for text in texts for name in rtl.modules_in(text)}
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        words = rtl.arguments(cluster, user, [], directory, checked)

        def code(arguments: Sequence[str]) -> str:
            """The Verilog that Verilator's `arguments` name, preprocessed and without comments."""
            return hdl.code_of(run([verilator(), "-E", "-P", *arguments], directory))

        own = [word for word in words if not word.startswith(rtl.PACKAGED_PREFIX)]
        return classify(tops, code(own), code(words), packaged)
