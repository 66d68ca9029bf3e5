"""The ports of one instance of a core, looked up without regard to case or naming style."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from litex.gen import LiteXModule
from migen import Instance, Signal

from .ports import VerilogPort

#: Matches what `plain_name` strips: a mark of direction at either end of a port's name, and the
#: `bits` and `payload` that Chisel and SpinalHDL insert.
DECORATION = re.compile(r"^(io|i|o)_|_(i|o|in|out)$|(?<=_n)[io]$|_(bits|payload)(?=_)")


def plain_name(name: str) -> str:
    """A port's name without case, underscores or marks of direction, for matching.

    `mem_axi4_0_ar_bits_addr` becomes `memaxi40araddr`, and `rst_ni` becomes `rstn`.
    """
    return DECORATION.sub("", name.lower()).replace("_", "")


class Pins(LiteXModule):
    """An instance's ports and their wires. `aliases` maps a port to the name to recognise it by."""

    def __init__(self, ports: Iterable[VerilogPort], aliases: Mapping[str, str]) -> None:
        self.ports = {port.name: port for port in ports if port.width}
        self.plain = {name: plain_name(aliases.get(name, name)) for name in self.ports}
        self.by_plain = {(self.plain[name], p.is_input): p for name, p in self.ports.items()}
        #: What each connected port is connected to.
        self.wires: dict[str, Any] = {}

    def free_inputs(self) -> list[VerilogPort]:
        """The input ports that nothing drives yet."""
        return [p for name, p in self.ports.items() if p.is_input and name not in self.wires]

    def prefixes(self, ending: str, is_input: bool) -> list[str]:
        """For each port whose simplified name ends in `ending`, the part before `ending`."""
        names = [name for name, direction in self.by_plain if direction == is_input]
        return [name.removesuffix(ending) for name in names if name.endswith(ending)]

    def find(self, prefix: str, endings: str, is_input: bool) -> VerilogPort | None:
        """The port whose simplified name is `prefix` plus one of the space-separated `endings`."""
        found = (self.by_plain.get((prefix + ending, is_input)) for ending in endings.split())
        return next(filter(None, found), None)

    def output(self, port: VerilogPort) -> Signal:
        """The wire that the output `port` drives, which is created on first use."""
        return self.wires.setdefault(port.name, Signal(port.width, name=port.name))

    def connect(
        self, prefix: str, endings: str, is_input: bool, signal: Any, default: Any = None
    ) -> None:
        """Connects `signal` to the port named `prefix` plus one of `endings`.

        If the port is an output that the core lacks, `default` drives `signal` instead.
        """
        port = self.find(prefix, endings, is_input)
        if port is not None and is_input:
            self.drive(port, signal)
        elif port is not None:
            self.wires.pop(port.name, None)
            self.comb += signal.eq(self.output(port))
        elif not is_input and default is not None:
            self.comb += signal.eq(default)

    def drive(self, port: VerilogPort, value: Any) -> None:
        """Drives the input `port` with `value`."""
        self.wires[port.name] = wire = Signal(port.width, name=port.name)
        self.comb += wire.eq(value)

    def instance_items(self) -> list[Any]:
        """The instance's port connections for Migen. Inputs that nothing drives are tied low."""
        for port in self.free_inputs():
            self.drive(port, 0)
        return [
            (Instance.Input if self.ports[name].is_input else Instance.Output)(name, wire)
            for name, wire in sorted(self.wires.items())
        ]
