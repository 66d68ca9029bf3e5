"""A SoC script of one's own, in the manner of litex_sim: four Rocket harts behind LiteDRAM's model.

Run it with `hartfuzz soc python`. docs/cores.md shows how to start the result and attach to it.
"""

import argparse
import logging
from pathlib import Path

from litedram.core import LiteDRAMCore
from litedram.frontend.wishbone import LiteDRAMWishbone2Native
from litedram.modules import MT48LC16M16
from litedram.phy.model import SDRAMPHYModel
from litex.build.io import CRG
from litex.soc.integration.soc_core import SoCMini
from litex.soc.interconnect import wishbone

from hartfuzz_soc import simulated_board
from hartfuzz_soc.gateware.frame_buffer import PACKETS, buffered
from hartfuzz_soc.gateware.harness import add_hartfuzz
from hartfuzz_soc.rocket import Rocket

#: The clock in hertz from which the DRAM model's timings are worked out.
DRAM_CLOCK = 100e6
#: The width of the DRAM's data bus in bits.
DRAM_WIDTH = 64


class DramSoc(SoCMini):
    """A simulated board with Etherbone, whose four Rocket harts have their RAM in SDRAM."""

    def __init__(self) -> None:
        platform = simulated_board.Platform()
        super().__init__(platform, simulated_board.CLOCK)
        self.crg = CRG(platform.request("sys_clk"))
        self.ethphy = buffered(simulated_board.mii_phy(platform))
        self.add_etherbone(
            phy=self.ethphy,
            ip_address=simulated_board.IP_ADDRESS,
            buffer_depth=255,
            with_ip_broadcast=False,
            with_timing_constraints=False,
        )

        chip = MT48LC16M16(DRAM_CLOCK, "1:1")
        self.sdrphy = SDRAMPHYModel(chip, data_width=DRAM_WIDTH, clk_freq=DRAM_CLOCK)
        self.sdram = LiteDRAMCore(self.sdrphy, chip.geom_settings, chip.timing_settings, DRAM_CLOCK)
        memory = wishbone.Interface(data_width=DRAM_WIDTH)
        self.dram_port = LiteDRAMWishbone2Native(memory, self.sdram.crossbar.get_port())

        add_hartfuzz(
            self,
            Rocket("LitexLinux4"),
            256 << 10,
            memory=memory,
            etherbone_depth=255,
            etherbone_packets=PACKETS,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the folder for `board` and csr.json")
    parser.add_argument("--fault", action="append", default=[], help="a fault to plant")
    arguments = parser.parse_args()
    logging.disable(logging.INFO)
    simulated_board.build(DramSoc(), arguments.output, faults=arguments.fault)


if __name__ == "__main__":
    main()
