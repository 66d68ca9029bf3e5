"""Everything on an attached CPU's buses: RAM, the monitor memory, a CLINT and its own slaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from litex.gen import LiteXModule
from litex.soc.interconnect.axi import AXIInterface
from migen import Array, Cat, If, Mux, Signal, log2_int

from . import clint
from .axi_cluster import BurstPort
from .hart_readback import HartReadback
from .interconnect import Narrower, PortArbiter, PortDecoder, lanes
from .masters import RAM_SPAN, Master
from .memory import Port
from .slaves import SlavePort

#: The size in bytes of the address range that selects the monitor memory, which repeats within the
#: range. The hart id register and the registers of `HartReadback` follow the range.
MONITOR_SPAN = 1 << 16
#: The offsets, from the boot address, of the hart id register and of `HartReadback`'s registers.
HART_ID_OFFSET, READBACK_OFFSET = MONITOR_SPAN, MONITOR_SPAN + 0x100
#: This much of the monitor memory, which starts with the boot code, is mirrored at the reset
#: vector.
BOOT_CODE_BYTES = 0x400


@dataclass(frozen=True)
class Layout:
    """The harts' address map. Only `ram_base` and `reset_vector` may be cached."""

    ram_base: int
    #: An uncached alias of RAM, if there is one.
    uncached_base: int | None
    boot_address: int
    reset_vector: int
    clint_base: int
    #: The distance between the harts' CLINTs, if each has its own.
    clint_stride: int | None = None


@dataclass(frozen=True)
class Slave:
    """A slave bus of the CPU. The SoC routes the CPU's own accesses at `origin` back to it."""

    origin: int
    size: int
    bus: Any


class Uncore(LiteXModule):
    """Connects the CPU's master buses to RAM and to the devices.

    `coherent` is a port that reads through the CPU's caches. It exists with `harts_read_back`, or
    if `dma` is a coherent slave bus of the CPU.
    """

    def __init__(
        self,
        masters: Sequence[Master],
        slaves: Sequence[Slave],
        layout: Layout,
        harts: int,
        dma: Any = None,
        harts_read_back: bool = False,
    ) -> None:
        self.arbiter = arbiter = PortArbiter([master.port for master in masters])
        width = len(arbiter.port.read_data)
        self.ram, self.monitor = Port(width), Port(32)
        self.coherent: AXIInterface | None = None
        to_ram, to_devices = Port(width), Port(width)
        self.narrower = Narrower(to_devices, arbiter.last_word)
        self.devices: list[tuple[Signal, Port]] = []

        for slave in slaves:
            self.submodules += SlavePort(self.add_device(slave.origin, slave.size), slave.bus)
        self.add_monitor(layout)
        self.add_hart_ids(layout, masters)
        self.add_clints(layout, harts)
        write_mask = to_ram.write_mask
        if harts_read_back:
            self.readback = readback = HartReadback(self.add_coherent_port())
            self.add_device(layout.boot_address + READBACK_OFFSET, 16, readback.port)
            row = to_ram.address & (1 << 32) - width // 8
            write_mask = Cat(
                Mux(row + 4 * index < readback.final_below, 0, mask)
                for index, mask in enumerate(lanes(write_mask, 4))
            )
        elif isinstance(dma, AXIInterface) and dma.data_width == 64:
            self.coherent = dma
        elif dma is not None:
            self.dma = SlavePort(self.add_coherent_port(), dma)

        page = arbiter.port.address[log2_int(RAM_SPAN) :]
        bases = [base for base in (layout.ram_base, layout.uncached_base) if base is not None]
        in_ram = Cat(page == base // RAM_SPAN for base in bases) != 0
        self.decoder = PortDecoder(arbiter.port, [(in_ram, to_ram), (1, to_devices)])
        self.device_decoder = PortDecoder(self.narrower.port, self.devices)
        self.comb += [self.ram.address.eq(to_ram.address), self.ram.write_mask.eq(write_mask)]
        self.pass_on(to_ram, self.ram)

    def pass_on(self, master: Port, slave: Port) -> None:
        """Connects `master` to `slave`, except for the address and the write mask."""
        self.comb += [
            [slave.read.eq(master.read), slave.write_data.eq(master.write_data)],
            [master.ready.eq(slave.ready), master.read_data.eq(slave.read_data)],
        ]

    def within(self, origin: int, size: int) -> Signal:
        """High if the current device access falls in the `size` bytes from `origin`."""
        address = self.narrower.port.address
        return (address >= origin) & (address <= origin + size - 1)

    def add_device(self, origin: int, size: int, port: Port | None = None) -> Port:
        """Maps `port`, or a new 32-bit port, to the `size` bytes at `origin`, and returns it."""
        port = port or Port(32)
        self.devices.append((self.within(origin, size), port))
        return port

    def add_monitor(self, layout: Layout) -> None:
        """Maps the monitor memory at the boot address, and its boot code at the reset vector."""
        port, at_vector = Port(32), self.within(layout.reset_vector, BOOT_CODE_BYTES)
        self.devices.append((at_vector | self.within(layout.boot_address, MONITOR_SPAN), port))
        moved = port.address + (layout.boot_address - layout.reset_vector) % (1 << 32)
        self.comb += [
            self.monitor.address.eq(Mux(at_vector, moved, port.address)),
            self.monitor.write_mask.eq(port.write_mask),
        ]
        self.pass_on(port, self.monitor)

    def add_hart_ids(self, layout: Layout, masters: Sequence[Master]) -> None:
        """Adds a register that reads as the number of the hart whose bus makes the read."""
        port = self.add_device(layout.boot_address + HART_ID_OFFSET, 4)
        ids = Array(master.hart or 0 for master in masters)
        self.comb += port.ready.eq(1)
        self.sync += If(port.read, port.read_data.eq(ids[self.arbiter.turn.choice]))

    def add_clints(self, layout: Layout, harts: int) -> None:
        """Adds a CLINT, or one for each hart. The CPU's own CLINT has priority over these."""
        stride = layout.clint_stride
        clints = [clint.Clint(1) for _ in range(harts)] if stride else [clint.Clint(harts)]
        self.submodules += clints
        for index, each in enumerate(clints):
            self.add_device(layout.clint_base + index * (stride or 0), clint.SIZE, each.port)
            self.comb += each.port.ready.eq(1)
        self.software = [line for each in clints for line in each.software]
        self.timer = [line for each in clints for line in each.timer]

    def add_coherent_port(self) -> Port:
        """Creates the AXI slave `self.coherent`, and returns the port that must serve it."""
        self.coherent = AXIInterface(data_width=64)
        self.coherent_bursts = BurstPort(self.coherent)
        return self.coherent_bursts.port
