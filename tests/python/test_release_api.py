"""Scripts written against release 8820027 keep working, from a checkout and after `pip install`.

release_api.txt lists the release's public modules and their members, with the parameters of each.
"""

import importlib
import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hartfuzz_soc.rocket import Rocket
from hartfuzz_soc.sim_soc import SimSoc

#: The root of the repository.
CHECKOUT = Path(__file__).parents[2]
#: One line for each public name of release 8820027, as `module:name(parameters)`.
RELEASE_API = Path(__file__).with_name("release_api.txt").read_text().splitlines()
#: The names of the public Python modules of release 8820027.
MODULES = sorted({line.partition(":")[0] for line in RELEASE_API})

#: A script that checks that the old and the new import paths give the same objects.
SAME_OBJECTS = """
import gateware.harness, hartfuzz_soc.gateware.harness
from gateware import gate
from gateware.sweep import Sweep
from hartfuzz_soc.gateware import cache_readback, link_guard
assert gateware.harness is hartfuzz_soc.gateware.harness
assert gate.Gate is link_guard.LinkGuard and Sweep is cache_readback.CacheReadback
"""
#: A script that checks that an installed copy of the package finds its C++ harnesses and faults.
USE_DATA_FILES = """
import pathlib
from hartfuzz_soc import rtl, verilate
assert verilate.ROOT.parent == pathlib.Path("site").resolve()
for harness in (verilate.DIRECT, verilate.BOARD):
    verilate.prepare(harness, pathlib.Path())
assert rtl.find_faults(["stale-line"])[0]["patch"]
"""


def parameters(member):
    """A function's signature without its annotations, or nothing for any other member."""
    if not inspect.isfunction(member):
        return ""
    signature = inspect.signature(member)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def run_python(script, folder, *path):
    """Runs the text `script` in a new Python in `folder`, with `path` as its PYTHONPATH."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
    subprocess.run([sys.executable, "-c", script], cwd=folder, env=environment, check=True)


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_is_there_with_its_parameters(module):
    for line in RELEASE_API:
        if line.startswith(f"{module}:"):
            member = importlib.import_module(module)
            name = line.partition(":")[2].partition("(")[0]
            for part in name.split("."):
                member = getattr(member, part)
            assert f"{module}:{name}{parameters(member)}" == line


@pytest.mark.parametrize("path", [["."], ["litex-soc"], [".", "litex-soc"]], ids=str)
def test_old_and_new_imports_give_the_same_objects(tmp_path, path):
    run_python(SAME_OBJECTS, tmp_path, *(CHECKOUT / folder for folder in path))


def test_the_harness_keeps_its_old_attribute_names():
    harness = SimSoc(Rocket("LitexLinux"), 1 << 16).hartfuzz
    assert harness.gate is harness.link_guard and harness.sweep is harness.readback


def test_a_copy_installed_by_pip_needs_no_checkout(tmp_path):
    source = tmp_path / "source"
    for folder in ("gateware", "litex-soc"):
        shutil.copytree(CHECKOUT / folder, source / folder, symlinks=True)
    for file in ("pyproject.toml", "README.md", "LICENSE-APACHE", "LICENSE-MIT"):
        shutil.copy(CHECKOUT / file, source)
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    install = ["install", "--quiet", *offline, "--target", tmp_path / "site", source]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    shutil.rmtree(source)
    script = f"import {', '.join(MODULES)}\n{SAME_OBJECTS}\n{USE_DATA_FILES}"
    run_python(script, tmp_path, tmp_path / "site")
