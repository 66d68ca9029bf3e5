"""Recognises a core's clocks, resets, interrupt lines and debug ports by their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from migen import Cat, ClockSignal, Record, ResetSignal, Signal

from ..gateware.debug_bridge import DMI_LAYOUT, VEXRISCV_LAYOUT
from ..gateware.jtag_scanner import JTAG_LAYOUT
from .pins import Pins

#: Each role that an input may have, and a pattern for its name as `plain_name` simplifies it. The
#: first match counts.
ROLES = {
    "reset_vector": r".*((reset|rst|boot)(vec|vector|addr|address|pc)|pcrstval)\d*",
    "hart_id": r".*(hart|core|cpu)id(base)?",
    "software": r"m?(software|soft|sw)|.*(msip|ipi|(irq|int|interrupts?)m?(software|soft|sw)"
    r"|(?<!s)(software|soft|sw)(irq|int|interrupt))\d*",
    "timer": r"m?timer|.*(mtip|(irq|int|interrupts?)m?timer?|(?<!s)timer?(irq|int|interrupt))\d*",
    "enable": r".*(fetch|clk|clock)(en|enable)",
    "real_time_clock": r".*rtc(clk|clock|tick|toggle)?",
    "idle": r".*(jtag|tck).*(clk|clock)|.*(reset|rst)(req|request|ack|halt).*",
    "reset_low": r".*(reset|rst)[nbl]\d*|n(reset|rst)",
    "reset": r".*(reset|(?<!bu)(?<!fi)rst)\d*|(reset|rst)(sys|core|cpu)",
    "clock": r".*(clk|clock)\d*|(clk|clock)(sys|core|cpu)",
}
#: The roles that an input can have only if it is one bit wide.
SINGLE_BIT_ROLES = ("reset_low", "reset", "clock", "real_time_clock")
#: Matches the simplified name of a reset input that belongs to the core's debug logic.
DEBUG_NAME = re.compile("debug|dbg|dmi|jtag|trst$|trstn$")


@dataclass(frozen=True)
class SocSignals:
    """The signals and constants that the SoC offers to one instance of a core."""

    first_hart: int
    reset_vector: int
    software: Sequence[Signal]
    timer: Sequence[Signal]
    #: Resets the debug module, which must keep running while the harts are reset.
    debug_reset: Signal


def role_of(name: str, width: int) -> str | None:
    """The key of `ROLES` that an input's simplified `name` matches, if any."""
    role = next((role for role, pattern in ROLES.items() if re.fullmatch(pattern, name)), None)
    return None if role in SINGLE_BIT_ROLES and width > 1 else role


def value_of(role: str, name: str, lines: SocSignals, pins: Pins) -> Any:
    """What drives the input called `name`, which has `role`."""
    if role in ("software", "timer"):
        per_hart = getattr(lines, role)
        # A number at the end of the name selects the hart. Without a number, bit n is for hart n.
        hart = re.search(r"\d+$", name)
        return Cat(per_hart[int(hart[0]) % len(per_hart) :] if hart else per_hart)
    if role == "real_time_clock":
        divider = Signal(4)
        pins.sync += divider.eq(divider + 1)
        return divider[-1]
    values = {"reset_vector": lines.reset_vector, "hart_id": lines.first_hart, "enable": 1}
    return (values | {"reset": ResetSignal(), "reset_low": ~ResetSignal()}).get(role, 0)


def connect_signals(pins: Pins, lines: SocSignals, has_debug: bool) -> dict[str, str]:
    """Connects the unconnected inputs that their names identify, and returns each one's role."""
    found = [(port, role_of(pins.plain[port.name], port.width)) for port in pins.free_inputs()]
    roles = {port.name: role for port, role in found if role}
    resets = [name for name, role in roles.items() if role in ("reset", "reset_low")]
    for_debug = [name for name in resets if has_debug and DEBUG_NAME.search(pins.plain[name])]
    for name, role in roles.items():
        if role == "clock":
            pins.wires[name] = ClockSignal()
        elif name in for_debug and for_debug != resets:
            pins.drive(pins.ports[name], lines.debug_reset ^ (role == "reset_low"))
        else:
            pins.drive(pins.ports[name], value_of(role, pins.plain[name], lines, pins))
    return roles


def connect_record(pins: Pins, prefix_pattern: str, layout: list[tuple[str, int]]) -> Record | None:
    """Connects the ports named after the fields of `layout`, whose first field is an input.

    The ports' common prefix must match `prefix_pattern`. Returns `None` if there is none.
    """
    first = layout[0][0].replace("_payload", "").replace("_", "")
    prefix = next(
        (p for p in pins.prefixes(first, is_input=True) if re.search(prefix_pattern, p)), None
    )
    if prefix is None:
        return None
    record = Record(layout)
    for field, _ in layout:
        name = field.replace("_payload", "").replace("_", "")
        is_input = pins.find(prefix, name, is_input=True) is not None
        pins.connect(prefix, f"{name} {name}data", is_input, getattr(record, field))
    pins.connect(prefix, "respready", is_input=True, signal=1)
    return record


def connect_debug(pins: Pins) -> tuple[str, Record] | None:
    """Connects the core's debug port, if it has one, and returns the port's kind and signals."""
    for prefix in pins.prefixes("dmactiveack", is_input=True):
        if active := pins.find(prefix, "dmactive", is_input=False):
            pins.connect(prefix, "dmactiveack", is_input=True, signal=pins.output(active))
    for kind, prefix_pattern, layout in [
        ("dmi", "dmi$", DMI_LAYOUT),
        ("vexriscv", "debugbus$", VEXRISCV_LAYOUT),
        ("jtag", "", JTAG_LAYOUT),
    ]:
        if (record := connect_record(pins, prefix_pattern, layout)) is not None:
            return kind, record
    return None
