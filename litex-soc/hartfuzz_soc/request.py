"""Reads the build request, which src/soc/request.rs defines, documents and writes as JSON.

tests/python/request.json is a sample that the tests of both sides are held to.
"""

import json
from pathlib import Path
from typing import TypedDict


class SocRequest(TypedDict):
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
    options: dict[str, str]
    clock: int | None
    baud: int | None
    ip: str | None
    load: bool


class UserRtl(TypedDict):
    files: list[str]
    include_folders: list[str]
    defines: list[str]
    digest: str


class Instruments(TypedDict):
    assertions: bool
    trace: bool
    coverage: bool


class Request(TypedDict):
    soc: SocRequest
    board: BoardRequest | None
    modules: list[str] | None
    rtl: UserRtl
    faults: list[str]
    instruments: Instruments
    baseline: bool
    toolchain: str
    training_writes: list[list[int]]
    output: str
    simulators: str


def read_request(path: Path) -> Request:
    request: Request = json.loads(path.read_bytes())
    return request
