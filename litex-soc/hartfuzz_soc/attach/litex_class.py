"""Instantiates a LiteX CPU class, in a stub SoC that only records the buses that the class adds."""

import argparse
import contextlib
import difflib
import os
import re
import subprocess
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

from litex.build.sim import SimPlatform
from litex.soc.cores import cpu as litex_cpus
from litex.soc.integration.soc import LiteXSoC, SoCRegion
from migen import Instance, Signal

from .. import packages
from ..errors import BuildError, InputError
from ..gateware.masters import RAM_SPAN
from ..gateware.uncore import Slave
from ..request import SocRequest, attachment_of

#: Matches the command-line flag by which a LiteX CPU class takes its number of harts.
HART_COUNT_FLAG = re.compile(r"--(cpu-)?((cpu|core|hart)-count|(num-|n)(cpu|core|hart)s|harts)")
#: LiteX's default addresses, for regions that a CPU class's `mem_map` leaves out.
USUAL_MAP = {"rom": 0, "sram": 0x0100_0000, "main_ram": 0x4000_0000}
#: The width in bits of a CPU class's memory bus, unless the profile sets `litex.memory_width`.
USUAL_MEMORY_WIDTH = 128


class FlagParser(argparse.ArgumentParser):
    """Parses `litex.flags` for a LiteX CPU class. A bad flag raises `InputError`."""

    def error(self, message: str) -> NoReturn:
        known = " ".join(self._option_string_actions) or "none"
        raise InputError(f"litex.flags: {message}. The flags of {self.prog} are: {known}")


def closest_netlists(cpu: str, command: str) -> str:
    """A hint that lists packaged netlists whose names resemble a word of the shell `command`."""
    package = sys.modules.get(f"pythondata_cpu_{cpu}")
    names = [path.stem for path in Path(package.data_location).glob("*.v")] if package else []
    words = re.findall(r"\w+", command)
    close = [name for word in words for name in difflib.get_close_matches(word, names, 2, 0.85)]
    return f", such as {' or '.join(close)}" if close else ""


@contextlib.contextmanager
def with_explained_errors(name: str) -> Iterator[None]:
    """Turns whatever LiteX or the class raises into an error that names the cause."""
    stderr = sys.stderr
    try:
        yield
    except BuildError:
        raise
    except ImportError as error:
        raise InputError(
            f"{' '.join(str(error).split())}\nInstall it beside your own LiteX, and set "
            "HARTFUZZ_PYTHON to that Python"
        ) from error
    except subprocess.CalledProcessError as error:
        raise BuildError(
            f"{name} has no ready netlist for these flags, and its generator failed with status "
            f"{error.returncode}: {error.cmd}\nInstall the generator, or give the flags of a "
            f"netlist that its package holds{closest_netlists(name, str(error.cmd))}"
        ) from error
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {str(error) or place.line}"
        raise InputError(f"{name} fails at {place.filename}:{place.lineno}: {cause}") from error
    finally:
        # Restore stderr, which LiteX's SoCError sets to None.
        sys.stderr = stderr


def cpu_class(request: SocRequest) -> Any:
    """The LiteX CPU class that `request` names. Refuses an unknown CPU or variant."""
    name, variant = request["cpu"], request["variant"] or "standard"
    if folder := attachment_of(request)["cpu_folder"]:
        # LiteX looks for NAME/core.py in the working folder.
        before = Path.cwd()
        with with_explained_errors(name):
            os.chdir(folder)
            litex_cpus.CPUS.update(litex_cpus.collect_cpus())
        os.chdir(before)
    known = sorted(name for name, cpu in litex_cpus.CPUS.items() if cpu.family == "riscv")
    if name not in known:
        raise InputError(
            f"litex.cpu is `{name}`, and this LiteX has: {', '.join(known)}. HARTFUZZ_PYTHON "
            "names the Python of another LiteX"
        )
    kind = litex_cpus.CPUS[name]
    if variant not in kind.variants:
        raise InputError(
            f"litex.variant is `{variant}`, and {name} has: {', '.join(kind.variants)}"
        )
    return kind


class CpuClass:
    """A LiteX CPU class, set up with the profile's flags and options.

    `harts` is the number of harts in one instance of the class.
    """

    def __init__(self, request: SocRequest, harts: int | None) -> None:
        self.name, self.variant = request["cpu"], request["variant"] or "standard"
        self.attachment = attachment_of(request)
        self.kind = kind = cpu_class(request)
        packages.install_if_known(f"pythondata_cpu_{self.name}")
        parser = FlagParser(prog=self.name, add_help=False)
        with with_explained_errors(self.name):
            if hasattr(kind, "args_fill"):
                kind.args_fill(parser)
            count = next(filter(HART_COUNT_FLAG.fullmatch, parser._option_string_actions), None)
            self.is_multi_core = count is not None
            flags = [count, str(harts)] if count and harts else []
            # Also supply LiteX's own `cpu_type` and `cpu_variant`, which some CPU classes read.
            common = argparse.Namespace(cpu_type=self.name, cpu_variant=self.variant)
            arguments = parser.parse_args([*flags, *self.attachment["flags"]], common)
            if hasattr(kind, "args_read"):
                kind.args_read(arguments)
        self.harts = int(getattr(arguments, count[2:].replace("-", "_"))) if count else 1
        #: The parameters for the core's Verilog: those of the profile's options that are not
        #: attributes of the CPU class.
        self.parameters = {}
        for key, value in request["options"].items():
            if hasattr(kind, key):
                setattr(kind, key, value)
            else:
                self.parameters[key] = value


class LitexCpu:
    """One finalized instance of a CPU class. With no `reset_address` it boots at LiteX's ROM."""

    def __init__(self, kind: CpuClass, reset_address: int | None, ram_base: int | None) -> None:
        self.masters: list[Any] = []
        self.slaves: dict[str, Slave] = {}
        self.platform = SimPlatform("SIM", [])
        # Some classes write their Verilog to `output_dir`. Put it beside the build's own folder,
        # which must hold no subfolder because its files are hashed.
        self.platform.output_dir = str(Path.cwd().parent / "litex")
        with with_explained_errors(kind.name):
            self.soc = soc = self.make_soc()
            soc.add_cpu(kind.name, kind.variant, reset_address)
            self.cpu = cpu = soc.cpu
            self.reset_address = soc.mem_map["rom"] if reset_address is None else reset_address
            self.ram_base = soc.mem_map["main_ram"] if ram_base is None else ram_base
            # Declare ROM and RAM, because a core's generator may build them into the netlist.
            soc.bus.regions["rom"] = SoCRegion(self.reset_address, 1 << 16, mode="rx")
            soc.bus.regions["main_ram"] = SoCRegion(self.ram_base, RAM_SPAN, mode="rwx")
            if hasattr(cpu, "add_memory_buses"):
                width = kind.attachment["memory_width"] or USUAL_MEMORY_WIDTH
                cpu.add_memory_buses(address_width=32, data_width=width)
            self.masters += cpu.memory_buses
            cpu.finalize()
            march = re.search(r"-march=(\w+)", cpu.gcc_flags or "")
        self.isa = march[1] if march else None
        self.dma = getattr(cpu, "dma_bus", None)
        self.instances = sorted(
            (special for special in cpu._fragment.specials if isinstance(special, Instance)),
            key=lambda instance: (-len(instance.items), instance.duid),
        )

    def make_soc(self) -> LiteXSoC:
        """Makes a stub SoC that only records the buses that the CPU adds to it."""

        def add_master(name: str | None = None, master: Any = None, **_: Any) -> None:
            """Replaces LiteX's `bus.add_master`: only records the CPU's master bus."""
            self.masters.append(master)

        def add_slave(name: str, slave: Any, region: SoCRegion, **_: Any) -> None:
            """Replaces LiteX's `bus.add_slave`: only records the CPU's slave bus and its region."""
            self.slaves[name] = Slave(region.origin, region.size, slave)
            soc.bus.regions[name] = region

        soc = LiteXSoC(self.platform, sys_clk_freq=int(50e6))
        soc.mem_map = dict(USUAL_MAP)
        soc.bus.add_master, soc.bus.add_slave = add_master, add_slave
        # A dummy reset generator, so that a debug module's request to reset the SoC does nothing.
        soc.crg = SimpleNamespace(rst=Signal(), cd_sys=SimpleNamespace(rst=Signal()))
        return soc

    @property
    def sources(self) -> list[Path]:
        """The HDL files that the CPU class has added to its platform."""
        return [Path(source[0]) for source in self.platform.sources]

    @property
    def include_folders(self) -> list[Path]:
        """The Verilog include folders that the CPU class has added to its platform."""
        return [Path(folder) for folder in self.platform.verilog_include_paths]
