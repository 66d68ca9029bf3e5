"""Reads the build request, which src/soc/request.rs defines, documents and writes as JSON.

tests/python/request.json is a sample against which both the Rust and the Python are tested.
"""

import json
from pathlib import Path
from typing import TypedDict


class UserRtl(TypedDict):
    """Verilog that the user supplies, with its preprocessor settings and a digest of it all."""

    files: list[str]
    include_folders: list[str]
    defines: list[str]
    digest: str


class Attachment(TypedDict):
    """How to wire up a CPU that is not built in, mostly from the profile's `[litex]` table."""

    flags: list[str]
    cpu_folder: str | None
    top: str | None
    cluster: str | None
    sources: UserRtl
    source_folders: list[str]
    packaged_sources: list[str]
    defines: list[str]
    parameters: dict[str, bool | int | str]
    ports: dict[str, int | str]
    copy_per_hart: bool
    memory_width: int | None
    reset_vector: int | None
    reset_cycles: int | None
    boot_address: int | None
    clint_stride: int | None
    read_back: str | None
    debug: bool | None


class SocRequest(TypedDict):
    """The CPU to build a SoC around, with its number of harts and its address map."""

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
    attach: Attachment


#: The `UserRtl` of a build with no Verilog from the user.
NO_USER_RTL: UserRtl = {"files": [], "include_folders": [], "defines": [], "digest": ""}
#: The `Attachment` with every setting at its default.
NO_ATTACHMENT: Attachment = {
    "flags": [],
    "cpu_folder": None,
    "top": None,
    "cluster": None,
    "sources": NO_USER_RTL,
    "source_folders": [],
    "packaged_sources": [],
    "defines": [],
    "parameters": {},
    "ports": {},
    "copy_per_hart": False,
    "memory_width": None,
    "reset_vector": None,
    "reset_cycles": None,
    "boot_address": None,
    "clint_stride": None,
    "read_back": None,
    "debug": None,
}


def attachment_of(request: SocRequest) -> Attachment:
    """The request's `attach`, or defaults: scripts written for release 8820027 leave it out."""
    return request.get("attach", NO_ATTACHMENT)


class SurveyRequest(TypedDict):
    """Asks to find out how a new CPU boots and what it caches. `harts` is --harts, if given."""

    harts: int | None


class BoardRequest(TypedDict):
    """Asks for a build for an FPGA board, or for the simulated board if `name` is "sim"."""

    name: str
    options: dict[str, str]
    clock: int | None
    baud: int | None
    ip: str | None
    load: bool
    load_board: str | None
    load_cable: str | None
    dram: bool


class Instruments(TypedDict):
    """Whether a simulator is built with assertions, with waveforms and with line coverage."""

    assertions: bool
    trace: bool
    coverage: bool


class Mutation(TypedDict):
    """Asks for `count` random mutants of the Verilog, in the modules that `modules` matches."""

    count: int
    seed: int
    modules: list[str]


class Request(TypedDict):
    """All that hartfuzz asks of one build: the SoC, what to make of it, and where to put that."""

    soc: SocRequest
    board: BoardRequest | None
    modules: list[str] | None
    survey: SurveyRequest | None
    rtl: UserRtl
    faults: list[str]
    mutation: Mutation | None
    instruments: Instruments
    baseline: bool
    quick: bool
    quick_first: bool
    toolchain: str
    training_writes: list[list[int]]
    output: str
    simulators: str


def read_request(path: Path) -> Request:
    request: Request = json.loads(path.read_bytes())
    return request
