"""Asks Verilator for the ports of a module, with the widths that its parameters give them."""

import hashlib
import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from migen import Constant, Instance

from .. import rtl, verilate
from ..tools import announce, run, verilator
from .design import Design

#: The name of a top module that only instantiates the module whose ports are wanted.
WRAPPER = "hartfuzz_ports"
#: The first version of Verilator that can dump a design as JSON. Later ones have dropped XML.
FIRST_WITH_JSON = (5, 22)


@dataclass(frozen=True)
class VerilogPort:
    """One port of a Verilog module, with its width in bits."""

    name: str
    is_input: bool
    #: Zero for an unpacked array, which hartfuzz cannot connect.
    width: int


def literal(value: Any) -> str:
    """`value` as a Verilog literal."""
    if isinstance(value, Constant):
        return str(value.value) if value.value < 0 else f"{value.nbits}'d{value.value}"
    is_text = isinstance(value, str) and not isinstance(value, Instance.PreformattedParam)
    return f'"{value}"' if is_text else str(value)


def range_length(bounds: list[str]) -> int:
    """The length of a range whose two bounds are Verilog literals, such as 32'sh1f."""
    left, right = (int(bound.rpartition("h")[2], 16) for bound in bounds)
    return abs(left - right) + 1


def ports_in_xml(path: Path, module: str) -> Iterator[VerilogPort]:
    """The ports of `module` in the file that Verilator's --xml-only wrote."""
    root = ElementTree.parse(path).getroot()
    types = {node.get("id"): node for node in root.iterfind("netlist/typetable//*[@id]")}

    def width(node: ElementTree.Element) -> int:
        """The width in bits of the data type `node`, or 0 for an unpacked array."""
        if node.tag == "basicdtype":
            return abs(int(node.get("left", 0)) - int(node.get("right", 0))) + 1
        if node.tag in ("structdtype", "uniondtype"):
            members = [width(member) for member in node]
            return sum(members) if node.tag == "structdtype" else max(members)
        if node.tag == "unpackarraydtype" or "sub_dtype_id" not in node.attrib:
            return 0
        inner = width(types[node.get("sub_dtype_id")])
        if node.tag == "packarraydtype":
            return inner * range_length(
                [bound.attrib["name"] for bound in node.iterfind("range/const")]
            )
        return inner

    for variable in root.iterfind(f"netlist/module[@origName='{module}']/var[@dir]"):
        name, is_input = variable.attrib["name"], variable.get("dir") == "input"
        yield VerilogPort(name, is_input, width(types[variable.get("dtype_id")]))


def ports_in_json(path: Path, module: str) -> Iterator[VerilogPort]:
    """The ports of `module` in the file that Verilator's --json-only wrote."""
    root, nodes = json.loads(path.read_bytes()), {}
    pending = [root]
    while pending:
        node = pending.pop()
        nodes[node.get("addr")] = node
        pending += [child for value in node.values() if type(value) is list for child in value]

    def length(bounds: str) -> int:
        """The number of elements in a Verilog range such as `31:0`."""
        left, right = map(int, re.findall(r"-?\d+", bounds))
        return abs(left - right) + 1

    def width(node: dict[str, Any]) -> int:
        """The width in bits of the data type `node`, or 0 for an unpacked array."""
        if node["type"] == "BASICDTYPE":
            return length(node.get("range", "0:0"))
        if node["type"] in ("STRUCTDTYPE", "UNIONDTYPE"):
            members = [width(member) for member in node["membersp"]]
            return sum(members) if node["type"] == "STRUCTDTYPE" else max(members)
        inner = nodes.get(node.get("refDTypep", ""))
        if node["type"] == "UNPACKARRAYDTYPE" or inner is None:
            return 0
        return width(inner) * (length(node["declRange"]) if "declRange" in node else 1)

    for found in root["modulesp"]:
        for item in found["stmtsp"] if found.get("origName") == module else []:
            if item["type"] == "VAR" and item.get("direction", "NONE") != "NONE":
                is_input = item["direction"] == "INPUT"
                yield VerilogPort(item["name"], is_input, width(nodes[item["dtypep"]]))


def elaborate(design: Design, module: str, wrapper: str, directory: Path) -> list[VerilogPort]:
    """Runs Verilator on `wrapper`, Verilog that instantiates `module`, and returns its ports."""
    announce(f"reading the ports of {module} with Verilator")
    (directory / "wrapper.sv").write_text(wrapper)
    arguments = [
        *("--top-module", WRAPPER, "--no-timing", *verilate.SILENCED_WARNINGS, "--Mdir", "."),
        *rtl.preprocessor_options(rtl.NO_USER_RTL, checked=False),
        *rtl.core_options(design.include_folders, design.defines),
        *rtl.assemble(design.files, rtl.NO_USER_RTL, [], directory),
        "wrapper.sv",
    ]
    version = re.findall(r"\d+", run([verilator(), "--version"], directory))
    if tuple(map(int, version[:2])) >= FIRST_WITH_JSON:
        run([verilator(), "--json-only", *arguments], directory)
        return list(ports_in_json(directory / f"V{WRAPPER}.tree.json", module))
    run([verilator(), "--xml-only", *arguments], directory)
    return list(ports_in_xml(directory / f"V{WRAPPER}.xml", module))


def read_ports(
    design: Design, module: str, parameters: Mapping[str, Any], cache: Path | None
) -> list[VerilogPort]:
    """The ports of `module`, cached in the folder `cache` since elaboration takes many seconds."""
    settings = ", ".join(f".{name}({literal(value)})" for name, value in parameters.items())
    wrapper = f"module {WRAPPER}; {module} {f'#({settings})' if settings else ''} core(); endmodule"
    key = hashlib.sha256((design.digest + wrapper).encode() + Path(__file__).read_bytes())
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        kept = (cache or Path(scratch)) / f"{key.hexdigest()[:32]}.ports"
        if not kept.exists():
            ports, partial = elaborate(design, module, wrapper, Path(scratch)), Path(scratch, "new")
            partial.write_text(json.dumps([astuple(port) for port in ports]))
            partial.rename(kept)
        return [VerilogPort(*fields) for fields in json.loads(kept.read_bytes())]
