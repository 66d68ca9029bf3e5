"""Wires a cluster (all harts of a CPU) to its memories, the rerun sequencer and the host."""

import hashlib
from pathlib import Path

from litex.gen import LiteXModule
from litex.soc.integration.soc import SoC, SoCRegion
from litex.soc.interconnect import wishbone
from litex.soc.interconnect.csr import CSRStatus
from migen import C, Cat, Mux, ResetInserter, Signal, log2_int

from .bus import Arbiter, Decoder, Registers, inner_bus
from .bus_taps import describe
from .bus_trace import BusTrace
from .cache_readback import CacheReadback
from .cluster import Cluster
from .device import PAGE_OFFSET, Device
from .dma import Dma
from .external_lines import REGISTER_OFFSET, ExternalLines
from .link_guard import LinkGuard
from .log_buffer import LogBuffer
from .log_packer import LogPacker
from .memory import ExternalMemory, OnChipMemory
from .noise import TimingNoise
from .registers import HF, word
from .rerun import Sequencer
from .run_control import RunControl

#: The sizes of RAM that the gateware supports, in bytes: 64 KiB to 4 MiB.
RAM_SIZES = [1 << bits for bits in range(16, 23)]
#: The factor by which the watchdog's limit grows when the harts' RAM is outside the FPGA.
EXTERNAL_SLOWDOWN = 8


def monitor_size(cluster: Cluster) -> int:
    """The size in bytes of the monitor memory, which holds the boot code and register dumps.

    Its upper half has 1 KiB for each hart to store its registers in as it exits. A debugger uses
    the first hart's area, or over JTAG an extra area.
    """
    areas = cluster.harts + (cluster.debug_kind == "jtag")
    dumps = 1024 * max(2, areas)
    return 2 << (dumps - 1).bit_length()


def log_size(ram_size: int) -> int:
    """The log buffer's size in bytes: small with the smallest RAM, where block RAM is scarce."""
    return 0x2000 if ram_size == RAM_SIZES[0] else 0x8000


def script_size(ram_size: int) -> int:
    """The size in bytes of the rerun script's area at the end of RAM, which harts cannot write."""
    return int(min(ram_size // 4, HF.MAX_SCRIPT_BYTES))


def has_dma(cluster: Cluster) -> bool:
    """Whether the SoC gets a DMA master, which needs a coherent port of the CPU's own.

    A port that the harts emulate (`HartReadback`) cannot take writes.
    """
    return cluster.coherent is not None and cluster.hart_readback_address is None


class Harness(LiteXModule):
    """All the test hardware around a cluster.

    No hart is a master of the harness's inner bus, so the host keeps its access if the harts hang.
    """

    def __init__(
        self, cluster: Cluster, ram_size: int, memory: wishbone.Interface | None, identity: int
    ) -> None:
        """`memory` holds the harts' RAM, or is `None` for block RAM.

        `identity` is a hash of the build, which the host compares with the one in csr.json.
        """
        self.cluster = cluster
        self.link_guard = guard = LinkGuard(ram_size)
        self.__dict__["gate"] = guard  # The attribute's name in release 8820027.
        self.control = control = RunControl(cluster.harts)
        self.noise = noise = TimingNoise()
        self.log = log = LogBuffer(log_size(ram_size))
        self.sequencer = sequencer = Sequencer(log)
        self.packer = packer = LogPacker(log_size(ram_size), script_size(ram_size))
        packed = packer.writer
        self.trace = trace = BusTrace(cluster.taps[: HF.TRACE_MAX_BUSES], cluster.ram, ram_size)
        self.bank = Signal()
        dma = ResetInserter()(Dma(cluster.coherent)) if has_dma(cluster) else None
        self.device = Device(cluster.monitor, cluster.boot_address + PAGE_OFFSET, dma)
        self.add_memories(ram_size, memory)
        if cluster.external is not None:
            self.add_external_lines(cluster.external)

        readable = {
            HF.IDENTITY: C(identity, 32),
            HF.UPTIME: control.uptime,
            HF.TEST_CYCLES: control.test_cycles,
            HF.RUN_CYCLES: control.run_cycles,
            HF.RUN: sequencer.run,
            HF.LOG_HEAD: Mux(packer.enabled, packed.head, log.head),
            HF.LAST_PROGRESS: control.last_progress,
        }
        writable = {
            HF.LOG_TAIL: packed.tail,
            HF.PACK_TABLE: packer.table,
            HF.HOLD: control.hold,
            HF.LIMIT: control.limit,
            HF.PATIENCE: control.patience,
            HF.SEED: sequencer.first_seed,
            HF.LAST_RUN: sequencer.last_run,
            HF.BANK: self.bank,
            HF.OPEN_BANKS: guard.open_banks,
            HF.SCRIPT: sequencer.script,
        }
        strobes = {HF.SCRIPT: sequencer.restart, HF.PACK_TABLE: packer.start}
        masters = [guard.inner, sequencer.bus]
        readback_busy, readback_failed = Signal(), Signal()
        if cluster.coherent is not None:
            port = cluster.coherent if dma is None else dma.other
            self.readback = readback = CacheReadback(port, cluster.line_size, ram_size)
            readback_busy, readback_failed = readback.busy, readback.failed
            writable |= {HF.READBACK_START: readback.first, HF.READBACK_LINES: readback.lines}
            strobes |= {HF.READBACK_LINES: readback.start}
            masters.append(readback.bus)
            self.__dict__["sweep"] = readback  # The attribute's name in release 8820027.
            self.comb += [
                readback.reset.eq(cluster.reset),
                readback.bank.eq(Cat(C(0, log2_int(word(ram_size))), self.bank) | word(HF.BANKS)),
            ]
        if dma is not None:
            self.dma = dma
            self.comb += [
                dma.reset.eq(cluster.reset),
                dma.hold.eq(noise.stall | ~control.running | readback_busy),
            ]
        self.registers = Registers(readable, writable, strobes)
        slaves = {
            HF.IDENTITY: self.registers.bus,
            HF.MONITOR: self.monitor.bus,
            HF.LOG: log.bus,
            HF.TRACE: trace.bus,
            HF.BANKS: self.ram.bus,
        }
        if cluster.debug is not None:
            slaves[HF.DEBUG] = cluster.debug
        shared = inner_bus()
        self.arbiter = Arbiter([*masters, packed.bus, packer.bus], shared)
        self.decoder = Decoder(shared, slaves)

        endings = [control.finished, control.aborted, control.expired]
        script_busy, is_full = (
            sequencer.busy | packer.busy,
            Mux(packer.enabled, packed.full, log.full),
        )
        flags = Cat(*endings, readback_busy, readback_failed, script_busy, sequencer.mismatch)
        self.comb += [
            cluster.reset.eq(control.hold[0]),
            cluster.debug_reset.eq(control.hold[1]),
            [noise.seed.eq(sequencer.seed), noise.enable.eq(control.running)],
            [cluster.stall.eq(noise.stall), cluster.delay.eq(noise.delay)],
            [trace.clear.eq(cluster.reset), trace.enable.eq(control.running)],
            control.progress.eq(trace.filter.is_new),
            sequencer.at_rest.eq(~control.running & ~readback_busy),
            sequencer.went_well.eq(control.finished & ~readback_failed),
            guard.status.eq(Cat(flags, C(0, 8 - len(flags)), control.culprit)),
            guard.host_needed.eq(sequencer.at_rest & ~script_busy | is_full),
            [packer.logged.eq(log.head), packer.flush.eq(~sequencer.busy)],
            packer.stop.eq(sequencer.restart | log.clear),
            log.tail.eq(Mux(packer.enabled, packer.taken, packed.tail)),
        ]

    def add_memories(self, ram_size: int, memory: wishbone.Interface | None) -> None:
        """Adds the two RAM banks, in `memory` or else on the chip, and the monitor memory."""
        ram_port, monitor_port, control = self.cluster.ram, self.device.other, self.control
        self.ram = ram = (
            OnChipMemory("hartfuzz_ram", 2 * ram_size, ram_port)
            if memory is None
            else ExternalMemory(memory, 2 * ram_size, ram_port)
        )
        size = monitor_size(self.cluster)
        self.monitor = monitor = OnChipMemory("hartfuzz_monitor", size, monitor_port)

        script_bits = log2_int(script_size(ram_size))
        ram_bits, half = log2_int(ram_size), log2_int(size) - 1
        exit_address = self.cluster.boot_address + size - 8
        self.comb += [
            ram.offset.eq(Cat(ram_port.address[:ram_bits], self.bank)),
            ram.writable.eq(
                ram_port.address[script_bits:ram_bits] != (ram_size - 1) >> script_bits
            ),
            monitor.offset.eq(monitor_port.address),
            monitor.writable.eq(monitor_port.address[half:] == exit_address >> half),
            control.exit.eq(monitor_port.write_mask[0] & (monitor_port.address == exit_address)),
            control.exit_hart.eq(monitor_port.write_data[:8]),
            control.exit_status.eq(monitor_port.write_data[8:16]),
        ]

    def add_external_lines(self, external: Signal) -> None:
        """Adds the external interrupt lines, which harts control by writing to a register.

        The register lies in the lower half of the monitor memory, where the harts' writes do not
        change the memory itself.
        """
        cluster, port = self.cluster, self.cluster.monitor
        self.external_lines = lines = ExternalLines(cluster.harts)
        is_addressed = port.address == cluster.boot_address + REGISTER_OFFSET
        self.comb += [
            [lines.reset.eq(cluster.reset), lines.seed.eq(self.sequencer.seed)],
            [lines.write.eq(port.write_mask[0] & is_addressed), lines.request.eq(port.write_data)],
            external.eq(lines.lines),
        ]


def add_hartfuzz(
    soc: SoC,
    cluster: Cluster,
    ram_size: int,
    memory: wishbone.Interface | None = None,
    origin: int = 0x2000_0000,
    etherbone_depth: int = 16,
    etherbone_packets: int = 1,
) -> None:
    """Adds `cluster` and the hardware that tests it to `soc`, as one slave of 16 MiB at `origin`.

    The harts see `ram_size` bytes of RAM, which is double-buffered. Both banks are on the chip, or
    at the start of `memory`, a slave on no other bus. `etherbone_depth` is the `buffer_depth`
    of the SoC's Etherbone, and `etherbone_packets` how many packets it can queue.
    """
    if ram_size not in RAM_SIZES:
        raise ValueError(f"ram_size is {ram_size:#x}, not a power of two from 64 KiB to 4 MiB")
    rtl = hashlib.sha256(b"".join(path.read_bytes() for path in cluster.sources))
    rtl.update(cluster.changes.encode())
    if etherbone_packets > 1:
        # LiteEth's single Etherbone buffer takes in up to three packets at a time, and hangs if it
        # is full when a packet ends. So limit each packet to less than a third of the buffer.
        etherbone_depth = etherbone_depth // 3 - 2
    constants = {
        "version": HF.INTERFACE_VERSION,
        "harts": cluster.harts,
        "boot_address": cluster.boot_address,
        "hart_id_address": cluster.hart_id_address or 0,
        "hart_readback_address": cluster.hart_readback_address or 0,
        "external_lines": int(cluster.external is not None),
        "device_address": cluster.boot_address + PAGE_OFFSET,
        "dma": int(has_dma(cluster)),
        "plic_base": cluster.plic.base if cluster.plic else 0,
        "plic_contexts": cluster.plic.contexts_per_hart if cluster.plic else 0,
        "debug": cluster.debug_kind,
        "traced_buses": describe(cluster.taps),
        "line_size": cluster.line_size,
        "ram_base": cluster.ram_base,
        "ram_size": ram_size,
        "monitor_size": monitor_size(cluster),
        "log_size": log_size(ram_size),
        "packed_logs": 1,
        "slowdown": 1 if memory is None else EXTERNAL_SLOWDOWN,
        "etherbone_depth": etherbone_depth,
        "etherbone_packets": etherbone_packets,
        "rtl_hash": "sha256-" + rtl.hexdigest(),
    }
    gateware = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    everything = hashlib.sha256(b"".join([repr(constants).encode(), *gateware]))
    constants["identity"] = identity = int.from_bytes(everything.digest()[:4], "big")

    soc.hartfuzz = harness = Harness(cluster, ram_size, memory, identity)
    # Keeps LiteX from mapping the memories, or a core's own registers, into the CSR space.
    harness.autocsr_exclude = set(vars(harness))
    # This CSR is for LiteX's own tools. hartfuzz reads another copy of `identity`, through the link
    # guard, which detects corrupted reads.
    harness.identity = CSRStatus(32, reset=identity, name="identity")
    region = SoCRegion(origin=origin, size=HF.WINDOW_SIZE, cached=False)
    soc.bus.add_slave("hartfuzz", harness.link_guard.bus, region)
    for name, value in constants.items():
        soc.add_constant(f"hartfuzz_{name}", value)
