"""One instance of a core, wired up: from a LiteX CPU class, or from a Verilog top."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from litex.gen import LiteXModule, Open
from migen import Cat, Constant, Instance, Record, ResetSignal, Signal

from ..errors import InputError
from ..gateware import clint
from ..gateware.uncore import Slave
from ..request import SocRequest, attachment_of
from . import buses
from .design import Design, collect
from .litex_class import CpuClass, LitexCpu
from .pins import Pins, plain_name
from .ports import VerilogPort, read_ports
from .signals import SocSignals, connect_debug, connect_signals, role_of, value_of

#: Matches a key of `litex.ports` that names one bit of a port, such as `irq[3]`.
PORT_BIT = re.compile(r"(\w+)\[(\d+)\]")


def port_settings(request: SocRequest) -> dict[str, int | str]:
    """The profile's `litex.ports`, plus entries for the interrupt ports that the profile names."""
    named = {request["software_interrupt"]: "software", request["timer_interrupt"]: "timer"}
    return {port: role for port, role in named.items() if port} | attachment_of(request)["ports"]


class Core(LiteXModule):
    """One instance of a core. A subclass connects the buses, and calls `wire` for other ports."""

    design: Design

    def __init__(self, request: SocRequest, harts: int, first_hart: int, debug_reset: Signal):
        self.request, self.attachment = request, attachment_of(request)
        self.settings = port_settings(request)
        self.first_hart, self.debug_reset = first_hart, debug_reset
        self.software, self.timer = ([Signal() for _ in range(harts)] for _ in range(2))
        #: The master buses by their names.
        self.masters: dict[str, Any] = {}
        #: The core's slave buses that its own masters reach through the SoC, by their names.
        self.slaves: dict[str, Slave] = {}
        #: The core's coherent slave bus, whose reads see cached data, if it has one.
        self.dma: Any = None
        #: The kind of the debug port, and its signals.
        self.debug: tuple[str, Record] | None = None
        #: The role (see `signals.ROLES`) of each port that was recognised by its name.
        self.roles: dict[str, str] = {}
        #: The inputs that nothing drives.
        self.tied_low: list[str] = []

    def make_pins(self, module: str, ports: list[VerilogPort]) -> Pins:
        """Creates `self.pins` for `ports`, and refuses a `litex.ports` key that names no port."""
        names = [port.name for port in ports]
        for key in self.settings:
            if (name := key.partition("[")[0]) not in names:
                alike = " or ".join(difflib.get_close_matches(name, names)) or "another"
                raise InputError(
                    f"litex.ports: {module} has no port `{name}`. Did you mean {alike}?"
                )
        outputs = {port.name for port in ports if not port.is_input}
        aliases = {
            k: v for k, v in self.settings.items() if isinstance(v, str) and v not in outputs
        }
        self.pins = Pins(ports, aliases)
        return self.pins

    def wire(self, reset_vector: int) -> None:
        """Connects what is left after the buses: debug port, clocks, resets and interrupts."""
        pins = self.pins
        lines = SocSignals(
            self.first_hart, reset_vector, self.software, self.timer, self.debug_reset
        )
        # Leave the debug port unused if the harts read their caches back, which a halted hart could
        # not do.
        if self.attachment["debug"] is not False and self.attachment["read_back"] != "harts":
            self.debug = connect_debug(pins)
        self.apply_settings(lines)
        self.roles |= connect_signals(pins, lines, self.debug is not None)
        for key, value in self.settings.items():
            if key in pins.ports and key not in pins.wires:
                raise InputError(
                    f"litex.ports: `{key} = {value}` names no output of the core, and no signal "
                    "that hartfuzz recognises"
                )
        self.tied_low = [port.name for port in pins.free_inputs()]

    def apply_settings(self, lines: SocSignals) -> None:
        """Applies the `litex.ports` entries that drive an input from a constant or a signal.

        The other entries are aliases, which `Pins` handles.
        """
        pins, bits = self.pins, dict[str, dict[int, Any]]()
        for key, value in self.settings.items():
            bit = PORT_BIT.fullmatch(key)
            port = pins.ports.get(bit[1] if bit else key)
            source = pins.ports.get(value) if isinstance(value, str) else None
            driver: Any
            if isinstance(value, int):
                driver = value
            elif source is not None and not source.is_input:
                driver = pins.output(source)
            elif not bit:
                continue
            elif role := role_of(plain_name(value), 1):
                driver, self.roles[key] = value_of(role, plain_name(value), lines, pins), role
            else:
                raise InputError(f"litex.ports: `{value}` is no output and no known signal")
            if port is None or not port.is_input or (bit and int(bit[2]) >= port.width):
                raise InputError(f"litex.ports: `{key}` is not an input that can be driven")
            if bit:
                bits.setdefault(port.name, {})[int(bit[2])] = driver
            else:
                pins.drive(port, driver)
        for name, drivers in bits.items():
            wires = [Signal() for _ in range(pins.ports[name].width)]
            self.comb += [wires[index].eq(driver) for index, driver in drivers.items()]
            pins.drive(pins.ports[name], Cat(wires))


def as_parameters(values: Mapping[str, Any]) -> list[Instance.Parameter]:
    """Makes Verilog parameters of `values`. A number gets at least 32 bits, as in Verilog."""
    return [
        Instance.Parameter(name, Constant(value, max(32, value.bit_length())))
        if type(value) is int and value >= 0
        else Instance.Parameter(name, value)
        for name, value in values.items()
    ]


class TopCore(Core):
    """A core that is given as a Verilog top module."""

    def build(self, design: Design, reset_vector: int, cache: Path | None) -> None:
        """Instantiates the top module of `design`, and connects its ports by their names."""
        top, self.design = self.attachment["top"] or "", design
        parameters = as_parameters(self.request["options"] | self.attachment["parameters"])
        ports = read_ports(design, top, {each.name: each.value for each in parameters}, cache)
        pins = self.make_pins(top, ports)
        self.buses = list(buses.recognise(pins))
        for bus in self.buses:
            if bus.is_master:
                self.masters[bus.name] = bus.interface
            elif "clint" in bus.name:
                self.slaves["clint"] = Slave(self.request["clint_base"], clint.SIZE, bus.interface)
            elif self.dma is None and not re.search("plic|debug|dbg", bus.name):
                self.dma = bus.interface
        self.wire(reset_vector)
        names = ", ".join(port.name for port in ports[:24]) + ", ..." * (len(ports) > 24)
        for what, is_there, advice in [
            ("master bus", self.masters, "a name of Wishbone, AXI4, AXI-Lite, OBI or LiteDRAM"),
            ("clock", "clock" in self.roles.values(), '"clock"'),
            ("reset", {"reset", "reset_low"} & {*self.roles.values()}, '"reset" or "reset_n"'),
        ]:
            if not is_there:
                raise InputError(
                    f"{top} has no {what} that hartfuzz recognises among its ports: {names}\n"
                    f"litex.ports, or `init --port PORT=NAME`, can give a port {advice}"
                )
        self.specials += Instance(top, *parameters, *pins.instance_items())


class ClassCore(Core):
    """A core from a LiteX CPU class. Ports that the class ties low or omits are wired by name."""

    def build(
        self, kind: CpuClass, made: LitexCpu, design: Design | None, cache: Path | None
    ) -> None:
        """Takes over the buses of the LiteX CPU `made`, and rewires its Verilog instance.

        `design` is the Verilog of an earlier copy of the core, or `None` to collect it.
        """
        self.made, self.cpu = made, made.cpu
        self.masters = {self.name_of(bus, index): bus for index, bus in enumerate(made.masters)}
        self.slaves, self.dma = made.slaves, made.dma
        if hasattr(made.cpu, "reset"):
            self.comb += made.cpu.reset.eq(ResetSignal())
        if not made.instances:
            # A CPU with no Verilog instance is written in Migen, and so has no source files.
            self.design = Design([], [], [], [])
            return
        instance, modules = made.instances[0], [each.of for each in made.instances]
        self.design = design or collect(
            self.attachment, modules, made.sources, made.include_folders
        )
        given = [item for item in instance.items if isinstance(item, Instance.Parameter)]
        given += as_parameters(kind.parameters | self.attachment["parameters"])
        parameters = {each.name: each for each in given}
        values = {name: each.value for name, each in parameters.items()}
        pins = self.make_pins(instance.of, read_ports(self.design, instance.of, values, cache))
        ties = {}
        # Drop a pin that the Verilog lacks, because a LiteX class may be written for another
        # version of the core than its package holds.
        for item in instance.items:
            if item.name not in pins.ports or item.name in self.settings or item in given:
                continue
            is_debug_reset = re.fullmatch("(debug|dbg).*reset", pins.plain[item.name])
            if isinstance(item.expr, Constant) and item.expr.value == 0:
                continue
            if is_debug_reset:
                ties[item.name] = item.expr
            elif not isinstance(item.expr, Open):
                pins.wires[item.name] = item.expr
        self.wire(made.reset_address)
        for name, expression in ties.items():
            has_own_driver = self.debug is not None and self.debug[0] != "jtag"
            if has_own_driver:
                pins.drive(pins.ports[name], self.debug_reset)
            else:
                pins.wires[name] = expression
        instance.items = [*parameters.values(), *pins.instance_items()]
        if self.debug is not None:
            self.slaves = {name: s for name, s in self.slaves.items() if "debug" not in name}

    def name_of(self, bus: Any, index: int) -> str:
        """The name of the CPU's attribute that holds `bus`, or else "bus" followed by `index`."""
        return next((name for name, it in vars(self.cpu).items() if it is bus), f"bus{index}")
