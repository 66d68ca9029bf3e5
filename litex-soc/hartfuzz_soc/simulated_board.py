"""A board in Verilator: its clock runs freely, and the host connects to the pins of real links.

A SoC script takes `Platform`, adds UARTBone or Etherbone (on `mii_phy`), and calls `build`.
"""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from litedram.modules import MT48LC16M16
from litedram.phy.model import SDRAMPHYModel
from liteeth.phy.mii import LiteEthPHYMII
from litex.build.generic_platform import Pins, Subsignal
from litex.build.io import CRG
from litex.build.sim import SimPlatform
from litex.soc.integration.soc import SoC
from litex.soc.integration.soc_core import SoCMini
from litex.soc.interconnect import wishbone

from . import export, rtl, verilate
from .boards import BUS_TIMEOUT, ETHERBONE_DEPTH, FIRST_MAC_ADDRESS, add_filtered_etherbone
from .gateware.cluster import Cluster
from .gateware.frame_buffer import PACKETS
from .gateware.harness import add_hartfuzz
from .gateware.queued_uart import add_queued_uartbone
from .gateware.sdram import Sdram

#: The simulated board's nominal clock in hertz, and its baud rate. The clock is low so that the
#: links' timeouts last few cycles.
CLOCK, BAUD = 400_000, 100_000
#: The loopback address at which the simulated board's Etherbone answers.
IP_ADDRESS = "127.0.0.2"
#: The clock in hertz that the SDRAM model's timings assume, and the width of its data bus.
DRAM_CLOCK, DRAM_PINS = 32e6, 16


def pins(**widths: int) -> list[Subsignal]:
    """A LiteX subsignal for each keyword argument, whose value is its number of pins."""
    return [Subsignal(name, Pins(width)) for name, width in widths.items()]


class Platform(SimPlatform):
    """The simulated board's LiteX platform: a clock, a UART, MII Ethernet and a `busy` pin."""

    def __init__(self) -> None:
        pads = [
            ("sys_clk", 0, Pins(1)),
            ("busy", 0, Pins(1)),
            ("serial", 0, *pins(tx=1, rx=1)),
            ("eth_clocks", 0, *pins(tx=1, rx=1)),
            ("eth", 0, *pins(rx_dv=1, rx_data=4, tx_en=1, tx_data=4)),
        ]
        super().__init__("SIM", pads)


def mii_phy(platform: Platform) -> LiteEthPHYMII:
    """An MII PHY at half the SoC's clock, as with 100 Mbit Ethernet on a board at 50 MHz."""
    clock_pads, pads = platform.request("eth_clocks"), platform.request("eth")
    return LiteEthPHYMII(clock_pads, pads, with_hw_init_reset=False)


class SimulatedBoard(SoCMini):
    """The SoC of `--board sim`: `cluster` under test, behind both UARTBone and Etherbone."""

    def __init__(self, cluster: Cluster, ram_size: int, clock: int, baud: int) -> None:
        platform = Platform()
        super().__init__(platform, clock, with_ctrl=False, bus_timeout=BUS_TIMEOUT)
        self.crg = CRG(platform.request("sys_clk"))
        add_queued_uartbone(self, baud)
        add_filtered_etherbone(
            self, mii_phy(platform), IP_ADDRESS, FIRST_MAC_ADDRESS, with_timing_constraints=False
        )
        add_hartfuzz(
            self,
            cluster,
            ram_size,
            self.add_memory(len(cluster.ram.write_data)),
            etherbone_depth=ETHERBONE_DEPTH,
            etherbone_packets=PACKETS,
        )

    def add_memory(self, data_width: int) -> wishbone.Interface | None:
        """Adds and returns the memory that serves as the harts' RAM, or `None` for block RAM."""
        return None


class SimulatedDramBoard(SimulatedBoard):
    """A board with LiteDRAM's model of the ULX3S's SDRAM, timed in cycles of `DRAM_CLOCK`."""

    def add_memory(self, data_width: int) -> wishbone.Interface:
        """Adds the SDRAM model, and returns its Wishbone bus of `data_width` bits."""
        chip = MT48LC16M16(DRAM_CLOCK, "1:1")
        phy = SDRAMPHYModel(chip, data_width=DRAM_PINS, clk_freq=DRAM_CLOCK)
        self.dram = Sdram(phy, chip, data_width)
        return self.dram.bus


def write_design(soc: SoC, baud: int, faults: Sequence[str], directory: Path) -> None:
    """Writes the board's top Verilog module, and constants.h for its C++ harness."""
    harness, platform = soc.hartfuzz, soc.platform
    soc.comb += platform.request("busy").eq(harness.sequencer.busy | harness.control.running)
    # Request the pins of both links even if the SoC lacks one, because the harness drives them all.
    for name in ("serial", "eth_clocks", "eth"):
        platform.request(name, loose=True)
    export.write_simulation(soc, directory)
    constants = {"CLOCK": int(soc.sys_clk_freq), "BAUD": baud}
    (directory / "constants.h").write_text(
        f'{export.header(constants)}#define FAULTS " {" ".join(faults)} "\n'
    )


def build(soc: SoC, output: Path, baud: int = BAUD, faults: Sequence[str] = ()) -> None:
    """Leaves `board` and csr.json in `output`. `board --fault NAME` switches one of `faults` on."""
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="hartfuzz-") as scratch:
        directory = Path(scratch)
        write_design(soc, baud, faults, directory)
        core = rtl.arguments(soc.hartfuzz.cluster, rtl.NO_USER_RTL, faults, directory)
        arguments = verilate.prepare(verilate.BOARD, directory) + core
        shutil.copy(verilate.compile_once(directory, arguments), output / "board")
    export.write_description(soc, output)
