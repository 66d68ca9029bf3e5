"""The reader of the build request, against the sample that src/soc/request.rs writes."""

from pathlib import Path
from types import UnionType
from typing import get_args, get_origin, get_type_hints, is_typeddict

from hartfuzz_soc.build import training_script
from hartfuzz_soc.request import Request, read_request

#: The sample build request, against which the Rust writer is tested too.
SAMPLE = read_request(Path(__file__).with_name("request.json"))


def matches_type(value, kind):
    """Whether the JSON `value` has exactly the shape of the type annotation `kind`."""
    if is_typeddict(kind):
        fields = get_type_hints(kind)
        same_keys = isinstance(value, dict) and value.keys() == fields.keys()
        return same_keys and all(matches_type(value[name], fields[name]) for name in fields)
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return any(matches_type(value, choice) for choice in arguments)
    if origin is None:
        return type(value) is kind
    return isinstance(value, origin) and all(
        matches_type(item, arguments[-1]) for item in (value.values() if origin is dict else value)
    )


def test_the_reader_declares_exactly_what_hartfuzz_writes():
    assert matches_type(SAMPLE, Request)
    assert not matches_type(SAMPLE | {"new_field": 1}, Request)
    assert not matches_type(SAMPLE | {"soc": SAMPLE["soc"] | {"harts": "2"}}, Request)


def test_the_training_script_loads_the_program_and_then_waits():
    lines = training_script(SAMPLE["training_writes"]).splitlines()
    assert lines == ["w 20000008 13", *["r 20007e80 0"] * 10]
