"""The SoC for a real board of litex-boards: clocks, links to the host, and the test hardware."""

import importlib
import inspect
import pkgutil

import litedram.modules
import litex_boards.platforms
from litedram.phy import GENSDRPHY
from liteeth.phy import LiteEthPHY, LiteEthPHYRMII
from litex.build.generic_platform import ConstraintError, GenericPlatform
from litex.build.io import CRG, DDROutput
from litex.gen import LiteXModule
from litex.soc.cores.clock import ECP5PLL, S7IDELAYCTRL, S7PLL
from litex.soc.integration.soc import SoC
from litex.soc.integration.soc_core import SoCMini
from litex.soc.interconnect import wishbone
from migen import ClockDomain, ClockSignal, ResetSignal
from migen.genlib.resetsync import AsyncResetSynchronizer

from .board_target import BoardTarget
from .clocks import DEFAULT_HZ, HIGHEST_BAUD, SLOW_ECP5_PERCENT
from .errors import InputError
from .gateware.cluster import Cluster
from .gateware.frame_buffer import PACKETS, filtered
from .gateware.frame_filter import addressed_to
from .gateware.harness import add_hartfuzz
from .gateware.queued_uart import CYCLES_PER_BIT, add_queued_uartbone
from .gateware.sdram import MIN_REFRESH_CYCLES, Sdram
from .request import BoardRequest

#: The short names that --board takes, each with its litex-boards platform and default options.
READY = {
    "arty-a7-35": ("digilent_arty", {"variant": "a7-35"}),
    "arty-a7-100": ("digilent_arty", {"variant": "a7-100"}),
    "ecpix5": ("lambdaconcept_ecpix5", {"device": "85F"}),
    "ulx3s": ("radiona_ulx3s", {"device": "LFE5U-85F"}),
}
#: A board's entry here overrides the RGMII delays that its target in litex-boards sets.
RGMII_DELAYS: dict[str, dict[str, float]] = {}
#: The size in words of the buffer of a board's Etherbone.
ETHERBONE_DEPTH = 255
#: The SoC bus's timeout in cycles: longer than any wait in the link guard, and far shorter than
#: UARTBone's own timeout.
BUS_TIMEOUT = 8192
#: The default baud rate of a board that boards.toml does not list.
USUAL_BAUD = 1_000_000
#: A board's MAC address is this plus the last byte of its IP address.
FIRST_MAC_ADDRESS = 0x10E2_D500_0000


def make_platform(request: BoardRequest) -> tuple[str, GenericPlatform]:
    """The litex-boards name of the requested board, and its platform with the given options."""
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
    except OSError as error:
        raise InputError(f"{name} needs its vendor's tools: {error}") from error


def family(platform: GenericPlatform) -> str:
    """The FPGA's family: "ecp5", "xc7" (Xilinx 7-series) or "other"."""
    device = platform.device.lower()
    return "ecp5" if device.startswith("lfe5u") else "xc7" if device.startswith("xc7") else "other"


def usual_clock(platform: GenericPlatform, cluster: Cluster) -> int:
    """The SoC's default clock in hertz for `cluster` on this FPGA."""
    if family(platform) != "ecp5":
        return DEFAULT_HZ
    is_fastest = "5g" in platform.device.lower()
    return cluster.ecp5_clock if is_fastest else cluster.ecp5_clock * SLOW_ECP5_PERCENT // 100


class Clocks(LiteXModule):
    """The clock domains: from a PLL on the ECP5 and Xilinx 7-series, else the bare oscillator."""

    def __init__(self, platform: GenericPlatform, frequency: int) -> None:
        oscillator = platform.request(platform.default_clk_name)
        oscillator_frequency = 1e9 / platform.default_clk_period
        self.oscillator_frequency = round(oscillator_frequency)
        if family(platform) == "other":
            self.plain = CRG(oscillator)
            self.cd_sys, self.frequency = self.plain.cd_sys, round(oscillator_frequency)
            return
        self.cd_sys, self.frequency = ClockDomain("sys"), frequency
        self.pll = ECP5PLL() if family(platform) == "ecp5" else S7PLL(speedgrade=-1)
        try:
            self.pll.register_clkin(oscillator, oscillator_frequency)
        except AssertionError as error:
            raise InputError(
                f"litex-boards states an oscillator of {oscillator_frequency:g} Hz, "
                "which the PLL does not take"
            ) from error
        self.pll.create_clkout(self.cd_sys, frequency)

    def add(self, name: str, frequency: float) -> ClockDomain:
        """Adds a clock domain that the PLL drives at `frequency` hertz."""
        domain = ClockDomain(name)
        self.clock_domains += domain
        self.pll.create_clkout(domain, frequency)
        return domain

    def add_oscillator(self, name: str) -> ClockDomain:
        """Adds a clock domain that runs from the board's oscillator itself, not from the PLL."""
        domain = ClockDomain(name)
        self.clock_domains += domain
        self.comb += domain.clk.eq(self.pll.clkin)
        self.specials += AsyncResetSynchronizer(domain, ResetSignal("sys"))
        return domain


def add_filtered_etherbone(soc: SoC, phy: LiteXModule, ip: str, mac: int, **options: bool) -> None:
    """Adds an Etherbone that sees only whole, undamaged frames that are meant for it."""
    soc.ethphy = filtered(phy, addressed_to(mac, ip))
    soc.add_etherbone(
        phy=phy,
        # An 8-bit data path is too slow for timing at 125 MHz. A 32-bit path needs a whole
        # preamble, which an MII PHY shortens, so only faster PHYs get it.
        data_width=32 if phy.rx_clk_freq > 50e6 else 8,
        ip_address=ip,
        mac_address=mac,
        buffer_depth=ETHERBONE_DEPTH,
        with_ip_broadcast=False,
        **options,
    )


class BoardSoc(SoCMini):
    """The SoC for a real board: its clocks, its links to the host, and `cluster` under test."""

    def __init__(self, request: BoardRequest, cluster: Cluster, ram_size: int) -> None:
        name, platform = make_platform(request)
        clocks = Clocks(platform, request["clock"] or usual_clock(platform, cluster))
        super().__init__(platform, clocks.frequency, with_ctrl=False, bus_timeout=BUS_TIMEOUT)
        self.board, self.crg, self.target = name, clocks, BoardTarget(name)
        self.baud = request["baud"] or HIGHEST_BAUD.get(name, USUAL_BAUD)
        self.tie_pins()
        self.add_serial_port()
        if ip := request["ip"]:
            # Use the IP address's last byte, so that several boards get different MAC addresses.
            mac = FIRST_MAC_ADDRESS + int(ip.rpartition(".")[2])
            add_filtered_etherbone(self, self.make_phy(name), ip, mac)
        memory = (
            self.add_dram(len(cluster.ram.write_data), ram_size) if request.get("dram") else None
        )
        add_hartfuzz(
            self,
            cluster,
            ram_size,
            memory,
            etherbone_depth=ETHERBONE_DEPTH,
            etherbone_packets=PACKETS,
        )

    def tie_pins(self) -> None:
        """Drives the pins that this board needs at a constant level."""
        platform, levels = self.platform, self.target.tied_pins()
        if self.board == "radiona_ulx3s":
            # The ULX3S's ESP32 can reset the FPGA unless its enable and GPIO0 pins are both high.
            # In litex-boards, `wifi_gpio0` names GPIO0 on revision 1.7, but the enable pin on 2.0.
            older = type(platform)(revision="1.7").constraint_manager.available
            gpio0 = next(pin for pin in older if pin[0] == "wifi_gpio0")
            if gpio0 not in platform.constraint_manager.available:
                platform.add_extension([("esp32_gpio0", *gpio0[1:])])
                levels["esp32_gpio0"] = 1
        for name, level in levels.items():
            if (pin := platform.request(name, loose=True)) is not None:
                self.comb += pin.eq(level)

    def add_serial_port(self) -> None:
        """Adds UARTBone, clocked by the board's oscillator if the SoC's clock is too slow."""
        clocks, needed = self.crg, self.baud * CYCLES_PER_BIT
        domain, pin_clock = "sys", clocks.frequency
        if needed > pin_clock:
            domain, pin_clock = "uart", clocks.oscillator_frequency
            if needed > pin_clock:
                fastest = max(pin_clock, clocks.frequency) // CYCLES_PER_BIT
                raise InputError(
                    f"{self.baud} baud needs a clock of {CYCLES_PER_BIT} times that: "
                    f"give --baud {fastest} or less"
                )
            clocks.add_oscillator(domain)
            self.platform.add_false_path_constraints(clocks.cd_sys.clk, clocks.pll.clkin)
        try:
            add_queued_uartbone(self, self.baud, domain, pin_clock)
        except ConstraintError as error:
            raise InputError(
                f"{self.board} has no pins named `serial`, which UARTBone needs"
            ) from error

    def make_phy(self, board: str) -> LiteXModule:
        """Makes the Ethernet PHY that suits the board's pins, and adds the clocks that it needs."""
        platform, kind = self.platform, family(self.platform)
        clock_pads, pads = (platform.request(name, loose=True) for name in ("eth_clocks", "eth"))
        if pads is None or clock_pads is None or kind == "other":
            raise InputError(f"{board} has no Ethernet PHY that hartfuzz can drive: leave out --ip")
        if (hasattr(pads, "tx_ctl") or len(pads.tx_data) == 8) and self.sys_clk_freq < 32e6:
            raise InputError("gigabit Ethernet needs a clock of 32 MHz: leave out --ip")
        if hasattr(pads, "tx_ctl"):
            if kind == "xc7":
                self.idelayctrl = S7IDELAYCTRL(self.crg.add("idelay", 200e6))
            module = "ecp5rgmii" if kind == "ecp5" else "s7rgmii"
            phy = importlib.import_module(f"liteeth.phy.{module}").LiteEthPHYRGMII
            options = self.target.phy_options("LiteEthPHYRGMII") | RGMII_DELAYS.get(board, {})
            return phy(clock_pads, pads, **options)
        if len(pads.tx_data) == 2:
            options = self.target.phy_options("LiteEthPHYRMII")
            # If `refclk_cd` is None, the PHY supplies the reference clock and no domain is needed.
            if (domain := options.get("refclk_cd", "eth")) is not None:
                self.crg.add(domain, 50e6)
            return LiteEthPHYRMII(clock_pads, pads, **options)
        if (reference := platform.request("eth_ref_clk", loose=True)) is not None:
            self.crg.add("eth", 25e6)
            self.comb += reference.eq(ClockSignal("eth"))
        return LiteEthPHY(clock_pads, pads, clk_freq=self.sys_clk_freq)

    def add_dram(self, data_width: int, ram_size: int) -> wishbone.Interface:
        """Adds the board's SDR SDRAM, with the chip and clock phase of its litex-boards target."""
        platform, clock = self.platform, self.sys_clk_freq

        def refusal(cause: str) -> InputError:
            """The error that says why --dram does not work on this board."""
            return InputError(f"--dram cannot use the DRAM of {self.board}: {cause}")

        pads, clock_pad = (platform.request(name, loose=True) for name in ("sdram", "sdram_clock"))
        if pads is None or clock_pad is None:
            raise refusal("it has no SDR SDRAM, and DDR needs training that hartfuzz does not do")
        if not hasattr(pads, "dm"):
            raise refusal("its byte masks are not wired, so it cannot store a single byte")
        if family(platform) == "other":
            raise refusal("hartfuzz shifts its clock only on an ECP5 or a 7-series")
        kind = getattr(litedram.modules, self.target.sdram_chip() or "", None)
        if kind is None or (phase := self.target.sdram_phase()) is None:
            raise refusal("its target in litex-boards does not state one chip and one clock phase")
        chip = kind(clock, "1:1")
        if 2 * ram_size > chip.nbanks * chip.nrows * chip.ncols * len(pads.dq) // 8:
            raise refusal("it is smaller than twice memory.ram_size")
        if chip.timing_settings.tREFI < MIN_REFRESH_CYCLES:
            raise refusal("LiteDRAM cannot refresh it at so low a --clock")

        self.crg.cd_sys_ps = ClockDomain("sys_ps")
        self.crg.pll.create_clkout(self.crg.cd_sys_ps, clock, phase=phase)
        self.specials += DDROutput(1, 0, clock_pad, ClockSignal("sys_ps"))
        self.dram = Sdram(GENSDRPHY(pads, clock), chip, data_width)
        return self.dram.bus
