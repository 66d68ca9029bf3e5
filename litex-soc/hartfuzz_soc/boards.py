"""The SoC on a litex-boards platform: a clock, the links, and hartfuzz."""

import importlib
import inspect
import pkgutil

import litex_boards.platforms
from liteeth.phy import LiteEthPHYGMII, LiteEthPHYMII, LiteEthPHYRMII
from litex.build.generic_platform import ConstraintError, GenericPlatform
from litex.build.io import CRG
from litex.gen import LiteXModule
from litex.soc.cores.clock import ECP5PLL, S7IDELAYCTRL, S7PLL
from litex.soc.integration.soc_core import SoCMini
from migen import ClockDomain, ClockSignal

from .clocks import DEFAULT_HZ, SLOW_ECP5_PERCENT
from .errors import InputError
from .gateware.cluster import Cluster
from .gateware.frame_buffer import PACKETS, buffered
from .gateware.harness import add_hartfuzz
from .request import BoardRequest

#: The short names that --board takes, each with its litex-boards platform and default options.
READY = {
    "arty-a7-35": ("digilent_arty", {"variant": "a7-35"}),
    "arty-a7-100": ("digilent_arty", {"variant": "a7-100"}),
    "ecpix5": ("lambdaconcept_ecpix5", {"device": "85F"}),
    "ulx3s": ("radiona_ulx3s", {"device": "LFE5U-85F"}),
}
#: RGMII clock delays to turn off, on boards whose PHY or traces already delay the clock.
RGMII_DELAYS = {
    "lambdaconcept_ecpix5": {"rx_delay": 0},
    "lattice_versa_ecp5": {"rx_delay": 0, "tx_delay": 0},
    "colorlight_i5": {"tx_delay": 0},
    "colorlight_5a_75b": {"tx_delay": 0},
    "colorlight_5a_75e": {"tx_delay": 0},
}
ETHERBONE_DEPTH = 255
#: In cycles: longer than any wait in the link guard, and far shorter than UARTBone's own timeout.
BUS_TIMEOUT = 8192
USUAL_BAUD = 1_000_000


def make_platform(request: BoardRequest) -> tuple[str, GenericPlatform]:
    name, defaults = READY.get(request["name"], (request["name"], {}))
    known = [module.name for module in pkgutil.iter_modules(litex_boards.platforms.__path__)]
    if name not in known:
        alike = [other for other in known if name.replace("-", "_") in other] or ["digilent_nexys4"]
        raise InputError(
            f"there is no board `{name}`. Choose sim, {', '.join(READY)}, or a platform of "
            f"litex-boards, such as {', '.join(alike[:5])}"
        )
    kind = importlib.import_module(f"litex_boards.platforms.{name}").Platform
    try:
        return name, kind(**{**defaults, **request["options"]})
    except (AssertionError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} refuses the options {request['options']}: it takes {inspect.signature(kind)}"
        ) from error


def family(platform: GenericPlatform) -> str:
    device = platform.device.lower()
    return "ecp5" if device.startswith("lfe5u") else "xc7" if device.startswith("xc7") else "other"


def usual_clock(platform: GenericPlatform, cluster: Cluster) -> int:
    if family(platform) != "ecp5":
        return DEFAULT_HZ
    is_fastest = "5g" in platform.device.lower()
    return cluster.ecp5_clock if is_fastest else cluster.ecp5_clock * SLOW_ECP5_PERCENT // 100


class Clocks(LiteXModule):
    """The clock domains: from a PLL on the ECP5 and Xilinx 7-series, else the bare oscillator."""

    def __init__(self, platform: GenericPlatform, frequency: int) -> None:
        oscillator = platform.request(platform.default_clk_name)
        oscillator_frequency = 1e9 / platform.default_clk_period
        if family(platform) == "other":
            self.plain = CRG(oscillator)
            self.cd_sys, self.frequency = self.plain.cd_sys, round(oscillator_frequency)
            return
        self.cd_sys, self.frequency = ClockDomain("sys"), frequency
        self.pll = ECP5PLL() if family(platform) == "ecp5" else S7PLL(speedgrade=-1)
        self.pll.register_clkin(oscillator, oscillator_frequency)
        self.pll.create_clkout(self.cd_sys, frequency)

    def add(self, name: str, frequency: float) -> ClockDomain:
        domain = ClockDomain(name)
        self.clock_domains += domain
        self.pll.create_clkout(domain, frequency)
        return domain


class BoardSoc(SoCMini):
    def __init__(self, request: BoardRequest, cluster: Cluster, ram_size: int) -> None:
        name, platform = make_platform(request)
        clocks = Clocks(platform, request["clock"] or usual_clock(platform, cluster))
        super().__init__(platform, clocks.frequency, with_ctrl=False, bus_timeout=BUS_TIMEOUT)
        self.board, self.crg = name, clocks
        self.baud = request["baud"] or USUAL_BAUD
        if self.baud * 8 > clocks.frequency:
            raise InputError(f"{self.baud} baud needs a clock of 8 times that")
        try:
            self.add_uartbone(baudrate=self.baud)
        except ConstraintError as error:
            raise InputError(f"{name} has no pins named `serial`, which UARTBone needs") from error
        if request["ip"]:
            self.ethphy = buffered(self.make_phy(name))
            # The last byte of the address keeps the MAC addresses of several boards apart.
            self.add_etherbone(
                phy=self.ethphy,
                # An 8-bit path is slow at 125 MHz. 32 bits need a whole preamble, which MII cuts.
                data_width=32 if self.ethphy.rx_clk_freq > 50e6 else 8,
                ip_address=request["ip"],
                mac_address=0x10E2_D500_0000 + int(request["ip"].rpartition(".")[2]),
                buffer_depth=ETHERBONE_DEPTH,
            )
        add_hartfuzz(
            self, cluster, ram_size, etherbone_depth=ETHERBONE_DEPTH, etherbone_packets=PACKETS
        )

    def make_phy(self, board: str) -> LiteXModule:
        platform, kind = self.platform, family(self.platform)
        clock_pads, pads = (platform.request(name, loose=True) for name in ("eth_clocks", "eth"))
        if pads is None or clock_pads is None or kind == "other":
            raise InputError(f"{board} has no Ethernet PHY that hartfuzz can drive: leave out --ip")
        if hasattr(pads, "tx_ctl"):
            if self.sys_clk_freq < 32e6:
                raise InputError("gigabit Ethernet needs a clock of 32 MHz: leave out --ip")
            if kind == "xc7":
                self.idelayctrl = S7IDELAYCTRL(self.crg.add("idelay", 200e6))
            module = "ecp5rgmii" if kind == "ecp5" else "s7rgmii"
            phy = importlib.import_module(f"liteeth.phy.{module}").LiteEthPHYRGMII
            return phy(clock_pads, pads, **RGMII_DELAYS.get(board, {}))
        if len(pads.tx_data) == 2:
            self.crg.add("eth", 50e6)
        elif (reference := platform.request("eth_ref_clk", loose=True)) is not None:
            self.crg.add("eth", 25e6)
            self.comb += reference.eq(ClockSignal("eth"))
        phys = {2: LiteEthPHYRMII, 4: LiteEthPHYMII, 8: LiteEthPHYGMII}
        return phys[len(pads.tx_data)](clock_pads, pads)
