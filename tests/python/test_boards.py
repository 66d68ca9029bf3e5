"""Boards, up to the point where the FPGA tools take over."""

import json

import pytest

from hartfuzz_soc import bitstream, export
from hartfuzz_soc.boards import BoardSoc
from hartfuzz_soc.errors import BuildError, InputError
from hartfuzz_soc.gateware.wishbone_cluster import AddressMap
from hartfuzz_soc.vexriscv import VexRiscv

# Reserved for documentation. Nothing is sent anywhere.
IP = "192.0.2.50"


def board(name, **changes):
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
    assert json.loads((tmp_path / "csr.json").read_text())["constants"]["hartfuzz_harts"] == 2


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("arty", {}, "such as digilent_arty"),
        ("ulx3s", {"ip": IP}, "no Ethernet PHY"),
        ("ulx3s", {"options": {"device": "big"}}, "refuses the options"),
        ("ecpix5", {"ip": IP, "clock": 16_000_000}, "needs a clock of 32 MHz"),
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
