"""What hartfuzz asks to have built. It writes this as JSON."""

from typing import TypedDict

from .rtl import UserRtl


class SocRequest(TypedDict):
    """The parts of a profile that shape the hardware."""

    cpu: str
    variant: str
    options: dict[str, bool | int | str]
    software_interrupt: str | None
    timer_interrupt: str | None
    harts: int
    ram_base: int
    ram_size: int
    uncached_base: int | None
    clint_base: int


class BoardRequest(TypedDict):
    name: str
    #: Arguments of the litex-boards platform.
    options: dict[str, str]
    #: In hertz. Where these are None, the board and the CPU decide.
    clock: int | None
    baud: int | None
    #: With an address, the board gets Etherbone.
    ip: str | None
    load: bool


class Instruments(TypedDict):
    """What a simulator can do beside running. Each makes it slower."""

    assertions: bool
    trace: bool
    coverage: bool


class Request(TypedDict):
    soc: SocRequest
    board: BoardRequest | None
    #: Asks for no build, but for `rtl.describe` of these in modules.txt.
    modules: list[str] | None
    rtl: UserRtl
    #: The names of the faults to plant.
    faults: list[str]
    instruments: Instruments
    #: Whether LiteX's own flow makes the simulator.
    baseline: bool
    #: Names the compilers and the processor that they compile for.
    toolchain: str
    #: Gets csr.json, and build.json or what is made for a board.
    output: str
    #: Holds the executables of all builds.
    simulators: str
