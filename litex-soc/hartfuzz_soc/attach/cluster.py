"""The cluster of an attached CPU: one multi-core instance, or one single-core instance per hart."""

from pathlib import Path

from litex.gen import LiteXModule
from migen import Cat, ClockDomain, ClockDomainsRenamer, ClockSignal, If, Signal

from ..errors import InputError
from ..gateware import clint
from ..gateware.bus_taps import taps_of
from ..gateware.cluster import Cluster
from ..gateware.debug_bridge import DmiBridge, VexRiscvBridge
from ..gateware.hart_readback import LINE_BYTES
from ..gateware.jtag_bridge import JtagBridge
from ..gateware.masters import RAM_SPAN, Master, MasterPort
from ..gateware.uncore import HART_ID_OFFSET, MONITOR_SPAN, READBACK_OFFSET, Layout, Slave, Uncore
from ..request import SocRequest, attachment_of
from .core import ClassCore, Core, TopCore
from .design import Design, collect
from .litex_class import CpuClass, LitexCpu

#: The address of the boot code, unless the profile sets `litex.boot_address`.
USUAL_BOOT_ADDRESS = 0x9000_0000
#: The cycles by which a core's reset is extended, unless the profile sets `litex.reset_cycles`.
USUAL_RESET_CYCLES = 16
#: The alignment in bytes of the address given to a core's reset vector input. The core may add an
#: offset of its own to that address.
VECTOR_ALIGNMENT = 0x100
#: The name of the clock domain of the attached CPU.
DOMAIN = "hartfuzz_cpu"


def layout_of(request: SocRequest) -> Layout:
    """The harts' address map that `request` asks for, checked for alignment and overlaps."""
    attachment = attachment_of(request)
    boot, vector = attachment["boot_address"], attachment["reset_vector"]
    boot = USUAL_BOOT_ADDRESS if boot is None else boot
    layout = Layout(
        request["ram_base"],
        request["uncached_base"],
        boot,
        boot if vector is None else vector,
        request["clint_base"],
        attachment["clint_stride"],
    )
    areas = [
        ("memory.ram_base", layout.ram_base, RAM_SPAN, RAM_SPAN),
        ("memory.uncached_base", layout.uncached_base, RAM_SPAN, RAM_SPAN),
        ("litex.boot_address", boot, MONITOR_SPAN, 2 * MONITOR_SPAN),
        ("memory.clint_base", layout.clint_base, clint.SIZE, clint.SIZE),
        ("litex.reset_vector", None if vector == boot else vector, 4, 4),
    ]
    taken: dict[str, range] = {}
    for key, start, alignment, size in areas:
        if start is None:
            continue
        if start % alignment or start >> 32:
            raise InputError(f"{key} must be a 32-bit multiple of {alignment:#x}")
        for other, area in taken.items():
            if start < area.stop and area.start < start + size:
                raise InputError(f"{key} overlaps the {len(area) >> 10} KiB at {other}")
        taken[key] = range(start, start + size)
    return layout


class Cores(LiteXModule):
    """The core instances and their bus adapters, all in one clock domain that `reset` resets.

    The `reset` signal of a LiteX CPU class is not enough: some classes ignore it, and most do not
    reset their bus bridges.
    """

    def __init__(self, request: SocRequest, reset: Signal, debug_reset: Signal) -> None:
        self.request, self.debug_reset = request, debug_reset
        self.cores: list[Core] = []
        self.masters: list[Master] = []
        self.adapters: list[MasterPort] = []
        self.domain = ClockDomain(DOMAIN)
        cycles = attachment_of(request)["reset_cycles"] or USUAL_RESET_CYCLES
        # `held`, the cores' reset, starts low and then rises, so that an asynchronous reset behind
        # a gated clock sees an edge.
        held, remaining = Signal(reset_less=True), Signal(max=cycles + 1, reset=cycles)
        self.sync += [
            If(reset, remaining.eq(cycles)).Elif(remaining != 0, remaining.eq(remaining - 1)),
            held.eq(reset | (remaining != 0)),
        ]
        self.comb += [self.domain.clk.eq(ClockSignal()), self.domain.rst.eq(held)]
        self.in_reset = reset | held

    def add(self, name: str, module: LiteXModule) -> None:
        """Adds `module` as the submodule `name`, in the CPU's clock domain."""
        setattr(self, name, ClockDomainsRenamer(DOMAIN)(module))

    def add_core(self, core: Core, ram_base: int) -> None:
        """Adds `core`, and for each of its master buses an adapter to a memory port."""
        self.add(f"core{len(self.cores)}", core)
        self.cores.append(core)
        for name, bus in core.masters.items():
            try:
                adapter = MasterPort(bus, ram_base)
            except (AttributeError, TypeError) as error:
                raise InputError(f"the CPU's bus `{name}` cannot be attached: {error}") from error
            self.add(f"master{len(self.masters)}", adapter)
            self.adapters.append(adapter)
            hart = core.first_hart if len(core.software) == 1 else None
            self.masters.append(Master(name, bus, adapter.port, hart))
        if not self.masters:
            raise InputError("the CPU's class declares no bus in periph_buses or memory_buses")

    def add_tops(self, copies: int, harts_each: int, vector: int, cache: Path | None) -> None:
        """Adds `copies` instances of the profile's Verilog top, with the reset vector `vector`."""
        attachment = attachment_of(self.request)
        design = collect(attachment, [attachment["top"] or ""])
        for copy in range(copies):
            core = TopCore(self.request, harts_each, copy, self.debug_reset)
            core.build(design, vector, cache)
            self.add_core(core, self.request["ram_base"])

    def add_class(
        self, kind: CpuClass, copies: int, places: tuple[int | None, int | None], cache: Path | None
    ) -> None:
        """Adds `copies` instances of a LiteX CPU class.

        `places` holds the reset address and the base of RAM. `None` keeps the class's own.
        """
        design: Design | None = None
        for copy in range(copies):
            made = LitexCpu(kind, *places)
            core = ClassCore(self.request, kind.harts, copy, self.debug_reset)
            core.build(kind, made, design, cache)
            self.add_core(core, made.ram_base)
            design = core.design


def use_design_sources(cluster: Cluster, design: Design) -> None:
    """Makes the Verilog files, headers and defines of `design` those of `cluster`."""
    cluster.sources, cluster.other_inputs = design.files, design.headers
    cluster.include_folders, cluster.defines = design.include_folders, design.defines


class AttachedCluster(Cluster):
    """A cluster built from a LiteX CPU class or a Verilog top.

    `cache` is the folder that caches the port lists which Verilator extracts from the Verilog.
    """

    def __init__(self, request: SocRequest, cache: Path | None = None) -> None:
        super().__init__()
        attachment, layout = attachment_of(request), layout_of(request)
        self.harts = harts = request["harts"]
        self.ram_base, self.boot_address = layout.ram_base, layout.boot_address
        self.cpu = cpu = Cores(request, self.reset, self.debug_reset)
        vector = layout.reset_vector & -VECTOR_ALIGNMENT
        copies = harts if attachment["copy_per_hart"] else 1
        if attachment["top"]:
            cpu.add_tops(copies, harts // copies, vector, cache)
        else:
            kind = CpuClass(request, harts // copies)
            copies = copies if kind.is_multi_core else harts
            if kind.harts * copies != harts:
                raise InputError(f"harts is {harts}, but litex.flags ask for {kind.harts}")
            cpu.add_class(kind, copies, (vector, layout.ram_base), cache)
        cores, self.masters = cpu.cores, cpu.masters
        self.taps = [
            tap
            for master in self.masters
            for tap in taps_of(master.name, master.hart, master.bus, layout.ram_base)
        ]
        use_design_sources(self, cores[0].design)
        if copies == harts:
            self.hart_id_address = layout.boot_address + HART_ID_OFFSET

        read_back, dma = attachment["read_back"], cores[0].dma
        if read_back in ("port", "harts") and copies > 1:
            raise InputError("copies of a core with a write-back cache share no memory: use 1 hart")
        if read_back == "port" and dma is None:
            raise InputError('litex.read_back is "port", but the CPU has no coherent port')
        slaves = [
            Slave(slave.origin + copy * (layout.clint_stride or 0), slave.size, slave.bus)
            for copy, core in enumerate(cores)
            for name, slave in core.slaves.items()
            if copy == 0 or name == "clint"
        ]
        uses_port = read_back != "memory" and copies == 1
        uncore = Uncore(
            cpu.masters, slaves, layout, harts, dma if uses_port else None, read_back == "harts"
        )
        cpu.add("uncore", uncore)
        self.ram, self.monitor, self.coherent = uncore.ram, uncore.monitor, uncore.coherent
        if read_back == "harts":
            self.hart_readback_address = layout.boot_address + READBACK_OFFSET
        self.line_size = 0 if self.coherent is None else LINE_BYTES
        self.comb += [
            uncore.arbiter.blocked.eq(cpu.in_reset),
            uncore.arbiter.stall.eq(self.stall),
            uncore.arbiter.delay.eq(self.delay),
            [adapter.delay.eq(self.delay) for adapter in cpu.adapters],
            Cat(line for core in cores for line in core.software).eq(Cat(uncore.software)),
            Cat(line for core in cores for line in core.timer).eq(Cat(uncore.timer)),
        ]
        self.add_debug(cores)

    def add_debug(self, cores: list[Core]) -> None:
        """Bridges the cores' debug ports to the host, if they are of a kind that it can drive."""
        ports = [core.debug[1] for core in cores if core.debug]
        kind = cores[0].debug[0] if cores[0].debug else None
        if kind == "vexriscv":
            self.bridge, self.debug_kind = VexRiscvBridge(len(cores)), "vexriscv"
            pairs = [*zip(self.bridge.ports, ports, strict=True)]
            from_core = ["cmd_ready", "rsp_data"]
        elif kind == "dmi" and len(cores) == 1:
            self.bridge, self.debug_kind = DmiBridge(), "riscv"
            pairs = [(self.bridge.dmi, ports[0])]
            from_core = ["req_ready", "resp_valid", "resp_data"]
        elif kind == "jtag" and len(cores) == 1:
            self.bridge, self.debug_kind = JtagBridge(), "jtag"
            self.comb += self.bridge.reset.eq(self.debug_reset)
            pairs, from_core = [(self.bridge.pads, ports[0])], ["tdo"]
        else:
            return
        self.debug = self.bridge.bus
        for bridge, core in pairs:
            for name, _ in bridge.layout:
                sink, source = (bridge, core) if name in from_core else (core, bridge)
                self.comb += getattr(sink, name).eq(getattr(source, name))
