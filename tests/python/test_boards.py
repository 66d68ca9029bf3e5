"""Tests of the builds for real boards, without running the FPGA tools."""

import json

import pytest

from hartfuzz_soc import bitstream, export, programmer
from hartfuzz_soc.board_target import BoardTarget
from hartfuzz_soc.boards import BoardSoc, make_platform
from hartfuzz_soc.errors import BuildError, InputError
from hartfuzz_soc.gateware.wishbone_cluster import AddressMap
from hartfuzz_soc.vexriscv import VexRiscv

# This address is reserved for documentation. The tests send nothing to any network.
IP = "192.0.2.50"


def board(name, **changes):
    """The SoC of two VexRiscv harts for the board `name`, with `changes` to its request."""
    request = {"name": name, "options": {}, "clock": None, "baud": None, "ip": None} | changes
    return BoardSoc(request, VexRiscv("IMACDebug", 2, AddressMap(0x4000_0000)), 1 << 16)


@pytest.mark.parametrize(
    ("name", "ip", "project"),
    [
        ("arty-a7-35", IP, "hartfuzz.tcl"),
        ("ecpix5", IP, "hartfuzz.lpf"),
        ("ulx3s", None, "hartfuzz.lpf"),
        ("colorlight_i5", IP, "hartfuzz.lpf"),
        ("digilent_nexys4", IP, "hartfuzz.tcl"),
        ("digilent_nexys_video", IP, "hartfuzz.tcl"),
        ("terasic_de10lite", None, "hartfuzz.qsf"),
    ],
)
def test_a_project_is_generated(tmp_path, name, ip, project):
    soc = board(name, ip=ip)
    soc.finalize()
    soc.platform.build(soc, build_dir=str(tmp_path), build_name="hartfuzz", run=False)
    export.write_description(soc, tmp_path)
    verilog = (tmp_path / "hartfuzz.v").read_text()
    assert (tmp_path / project).exists() and "serial_rx" in verilog
    assert ("eth_tx_data" in verilog) == (ip is not None)
    constants = json.loads((tmp_path / "csr.json").read_text())["constants"]
    assert constants["hartfuzz_harts"] == 2
    megabaud = {"arty-a7-35": 12, "ecpix5": 12, "ulx3s": 3}.get(name, 1)
    assert constants["hartfuzz_baud"] == megabaud * 1_000_000


def test_the_ulx3s_gets_its_sdram_and_its_esp32_pins_tied_high(tmp_path):
    soc = board("ulx3s", dram=True, clock=12_800_000)
    soc.finalize()
    soc.platform.build(soc, build_dir=str(tmp_path), build_name="hartfuzz", run=False)
    verilog, pins = ((tmp_path / f"hartfuzz.{kind}").read_text() for kind in ("v", "lpf"))
    for name, site in [("wifi_gpio0", "F1"), ("esp32_gpio0", "L2")]:
        assert f"assign {name} = 1'd1;" in verilog and f'"{name}" SITE "{site}"' in pins
    assert "sdram_dq" in verilog and "hartfuzz_ram[" not in verilog


def test_delays_and_chips_come_from_the_boards_own_target():
    def delays(name):
        """The RGMII delays that the litex-boards target of the board `name` sets."""
        return BoardTarget(name).phy_options("LiteEthPHYRGMII")

    assert delays("gsd_butterstick") == {"rx_delay": 0}
    assert delays("colorlight_5a_75e") == {"tx_delay": 0}
    assert delays("aliexpress_xc7k70t") == {"tx_delay": 1.417e-9, "rx_delay": 1.417e-9}
    assert delays("digilent_nexys_video") == delays("no_such_board") == {}
    for name, chip, phase in [
        ("radiona_ulx3s", "MT48LC16M16", 90),
        ("muselab_icesugar_pro", "IS42S16160", 180),
    ]:
        target = BoardTarget(name)
        assert (target.sdram_chip(), target.sdram_phase()) == (chip, phase)


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("arty", {}, "such as digilent_arty"),
        ("ulx3s", {"ip": IP}, "no Ethernet PHY"),
        ("ulx3s", {"options": {"device": "big"}}, "refuses the options"),
        ("ecpix5", {"ip": IP, "clock": 16_000_000}, "needs a clock of 32 MHz"),
        ("ecpix5", {"dram": True}, "no SDR SDRAM"),
        ("colorlight_i5", {"dram": True}, "byte masks are not wired"),
        ("ulx3s", {"dram": True, "clock": 10_000_000}, "so low a --clock"),
        ("ulx3s", {"baud": 9_000_000}, "needs a clock of 8 times"),
    ],
)
def test_what_a_board_cannot_do_is_refused(name, changes, cause):
    with pytest.raises(InputError, match=cause):
        board(name, **changes)


def test_a_design_that_is_too_large_or_too_slow_fails():
    log = "Info: \t DP16KD:  193/  108  178%\nInfo: \t TRELLIS_COMB:  26647/  43848  60%\n"
    with pytest.raises(BuildError, match=r"(?s)does not fit 45F.*block RAMs +193 of 108"):
        bitstream.check_area(bitstream.ecp5_usage(log), "45F")
    with pytest.raises(BuildError, match=r"(?s)does not fit.*LUTs +20,804 of 20,800"):
        usage = bitstream.xc7_usage({"LUT6": 20_800, "RAM32M": 1}, "xc7a35ticsg324-1L")
        bitstream.check_area(usage, "A7-35")
    with pytest.raises(BuildError, match=r"(?s)misses timing.*sys: reaches 37\.5 MHz"):
        bitstream.check_clocks({"$glbnet$sys": {"achieved": 37.5, "constraint": 40}})


def test_the_loader_is_told_the_board(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BuildError, match="apt-get install openfpgaloader"):
        bitstream.loader("radiona_ulx3s")
    (tmp_path / "openFPGALoader").touch(0o755)
    assert bitstream.loader("radiona_ulx3s") == ["openFPGALoader", "--board", "ulx3s"]


#: A script that stands in for openFPGALoader, and only lists some boards and cables.
FAKE_LOADER = """#!/bin/sh
case $1 in
--list-boards) printf 'board name  cable_name\\nulx3s ft231X\\necpix5 ecpix5-debug\\n'
    printf 'ecpix5_r03 ft4232\\nnexysVideo digilent\\nacornCle215 Undefined xc7a200t\\n' ;;
--list-cables) printf 'cable name  vid:pid\\nft231X\\necpix5-debug\\nft4232\\ndigilent\\n' ;;
*) exit 1 ;;
esac
"""


def test_the_loaders_options_are_checked_against_its_lists(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "openFPGALoader").write_text(FAKE_LOADER)
    (tmp_path / "openFPGALoader").chmod(0o755)

    def options(name, board=None, cable=None):
        """The options that openFPGALoader would get for the board `name`, as one string."""
        platform = make_platform({"name": name, "options": {}})
        return " ".join(programmer.command(*platform, board, cable)[1:])

    assert options("ulx3s") == "--board ulx3s"
    assert options("digilent_nexys_video") == "--board nexysVideo"
    assert options("litex_acorn_baseboard") == "--board ecpix5"
    assert options("ecpix5", "ecpix5_r03") == "--board ecpix5_r03"
    assert options("trellisboard", cable="ft4232") == "--cable ft4232"
    for arguments, cause in [
        (["gsd_butterstick"], "knows no board `butterstick`"),
        (["ecpix5", "ecpix5_r3"], "but has ecpix5_r03"),
        (["ulx3s", None, "ft231"], "knows no cable `ft231`"),
        (["sqrl_acorn", "acornCle215"], "give --load-cable"),
    ]:
        with pytest.raises(InputError, match=cause):
            options(*arguments)
