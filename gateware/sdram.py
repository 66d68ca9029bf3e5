"""SDR SDRAM behind LiteDRAM, as the `memory` of `add_hartfuzz`.

LiteX leaves a DRAM's power-up to its BIOS, and here no CPU is trusted to run one. SDR needs only
a few commands, which the gateware gives. DDR would need its delays trained.
"""

import math
from typing import Any

from litedram.core import LiteDRAMCore
from litedram.frontend.wishbone import LiteDRAMWishbone2Native
from litedram.init import get_sdram_phy_init_sequence
from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from migen import Case, If, Signal

#: How long the SDRAM's clock must run after power-up before the first command.
POWER_UP_SECONDS = 200e-6
#: The time between two power-up commands, which is longer than any of them takes.
COMMAND_SECONDS = 1e-6
#: The fewest clock cycles between two refreshes that LiteDRAM accepts.
MIN_REFRESH_CYCLES = 100


class PowerUp(LiteXModule):
    """Plays LiteDRAM's own power-up sequence on a DFI phase, and then sets `done`."""

    def __init__(self, phase: Any, sequence: list[tuple[Any, ...]], clock: float) -> None:
        """`sequence` is LiteDRAM's list of initialisation commands. `clock` is in hertz."""
        self.done = Signal()
        gap = math.ceil(COMMAND_SECONDS * clock)
        wait = Signal(32, reset=math.ceil(POWER_UP_SECONDS * clock))
        commands = [
            [
                phase.address.eq(address),
                phase.bank.eq(bank),
                *(
                    getattr(phase, f"{pin.lower()}_n").eq(f"DFII_COMMAND_{pin}" not in flags)
                    for pin in ("CS", "RAS", "CAS", "WE")
                ),
            ]
            for _, address, bank, flags, _ in sequence
            if "DFII_COMMAND" in flags
        ]
        step = Signal(max=len(commands) + 2)
        self.comb += [phase.cke.eq(1), If(wait == 0, Case(step, dict(enumerate(commands))))]
        self.sync += (
            If(wait != 0, wait.eq(wait - 1))
            .Elif(step == len(commands), self.done.eq(1))
            .Else(step.eq(step + 1), wait.eq(gap))
        )


class Sdram(LiteXModule):
    """SDRAM on the Wishbone `bus`, whose accesses wait for the power-up to end.

    `chip` is one of LiteDRAM's SDRAM modules, made with the rate 1:1.
    """

    def __init__(self, phy: Any, chip: Any, data_width: int) -> None:
        self.phy, self.bus = phy, wishbone.Interface(data_width=data_width)
        self.core = core = LiteDRAMCore(
            phy, chip.geom_settings, chip.timing_settings, chip.clk_freq
        )
        sequence, _ = get_sdram_phy_init_sequence(phy.settings, chip.timing_settings)
        self.power_up = PowerUp(core.dfii.ext_dfi.p0, sequence, chip.clk_freq)
        inner = wishbone.Interface(data_width=data_width)
        self.port = LiteDRAMWishbone2Native(inner, core.crossbar.get_port())
        self.comb += [
            core.dfii.ext_dfi_sel.eq(~self.power_up.done),
            self.bus.connect(inner, omit={"cyc", "stb"}),
            inner.cyc.eq(self.bus.cyc & self.power_up.done),
            inner.stb.eq(self.bus.stb & self.power_up.done),
        ]
        # Keep LiteDRAM's controls out of the CSR space, where a write that the link has corrupted
        # could reach them.
        self.autocsr_exclude = set(vars(self))
