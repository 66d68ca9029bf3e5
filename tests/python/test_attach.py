"""Tests of how `hartfuzz_soc.attach` reads a CPU's port names, sources and LiteX class."""

import copy
import re
from pathlib import Path

import pytest
from litex.soc.cores import cpu as litex_cpus
from litex.soc.interconnect import wishbone
from migen import Signal

from hartfuzz_soc import hdl, rtl
from hartfuzz_soc.attach import buses
from hartfuzz_soc.attach.cluster import AttachedCluster, layout_of
from hartfuzz_soc.attach.design import collect
from hartfuzz_soc.attach.pins import Pins, plain_name
from hartfuzz_soc.attach.ports import VerilogPort
from hartfuzz_soc.attach.signals import role_of
from hartfuzz_soc.boards import BoardSoc
from hartfuzz_soc.errors import InputError
from hartfuzz_soc.request import NO_ATTACHMENT, read_request

#: The SoC part of the sample build request.
SAMPLE = read_request(Path(__file__).with_name("request.json"))["soc"]


def request(attach=(), **keys):
    """The sample SoC request, with `attach` as its attachment and `keys` replaced."""
    plain = {"options": {}, "software_interrupt": None, "attach": NO_ATTACHMENT | dict(attach)}
    return SAMPLE | plain | keys


def recognised_buses(outputs, inputs, aliases=()):
    """Describes the buses recognised among these ports, each given as `NAME` or `NAME:WIDTH`."""
    ports = [
        VerilogPort(word.partition(":")[0], is_input, int(word.partition(":")[2] or 1))
        for words, is_input in [(outputs, False), (inputs, True)]
        for word in words.split()
    ]
    return [str(bus) for bus in buses.recognise(Pins(ports, dict(aliases)))]


@pytest.mark.parametrize(
    ("outputs", "inputs", "bus"),
    [
        ("wbm_cyc_o wbm_adr_o:32 wbm_dat_o:32", "wbm_ack_i wbm_dat_i:32", "32-bit Wishbone master"),
        ("dBus_CYC dBus_ADR:29", "dBus_ACK dBus_DAT_MISO:64", "64-bit Wishbone master `dbus`"),
        ("dma_ack dma_dat_r:64", "dma_cyc dma_adr:29", "64-bit Wishbone slave `dma`"),
        ("M_ARVALID M_ARADDR:32", "M_ARREADY M_RVALID M_RDATA:512", "512-bit AXI master `m`"),
        (
            "io_m_ar_valid io_m_ar_bits_addr:32",
            "io_m_ar_ready io_m_r_valid io_m_r_bits_data:64",
            "64-bit AXI master `m`",
        ),
        (
            "d_cmd_valid d_cmd_payload_addr:26 d_wdata_valid",
            "d_rdata_payload_data:128",
            "128-bit LiteDRAM master `d`",
        ),
        ("data_req_o data_addr_o:32", "data_gnt_i data_rdata_i:32", "32-bit OBI master `data`"),
        ("mem_valid mem_addr:32 mem_wstrb:4", "mem_rdata:32", "32-bit valid/ready master `mem`"),
    ],
)
def test_a_bus_is_recognised_in_each_style_of_spelling(outputs, inputs, bus):
    [found] = recognised_buses(outputs, inputs)
    assert found.startswith(bus)


def test_a_port_of_an_unknown_name_is_asked_for_and_can_be_renamed():
    ports = ("b_cyc b_adr:30", "b_done b_dat_r:32")
    with pytest.raises(InputError, match="the bus `b` has no input `ack`"):
        recognised_buses(*ports)
    assert recognised_buses(*ports, {"b_done": "b_ack"}) == ["32-bit Wishbone master `b`"]


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("clock", "clk clk_i wb_clk_i i_clk aclk clock"),
        ("reset", "rst reset wb_rst_i i_rst resetctrl_hartIsInReset_1"),
        ("reset_low", "rst_n rst_ni resetn aresetn nreset"),
        ("reset_vector", "boot_addr_i externalResetVector io_reset_vector"),
        ("hart_id", "hart_id_i mhartid core_id"),
        ("software", "irq_software_i softwareInterrupt msip ipi_i"),
        ("timer", "irq_timer_i timerInterrupt mtip_1 i_timer_irq"),
        (None, "burst first irq_external_i test_en_i stimer_irq"),
    ],
)
def test_a_signal_is_recognised_by_its_name(role, names):
    for name in names.split():
        assert role_of(plain_name(name), 1) == role, name


def test_packages_compile_before_their_users_and_after_macros():
    texts = [
        "module a; import p::*; endmodule",
        "package p; import q::*; endpackage",
        "package q; localparam W = `W; endpackage",
        "`define W 1",
    ]
    assert hdl.compile_order(texts) == [3, 2, 1, 0]


def test_code_that_synthesis_skips_becomes_conditional_unless_that_would_break_an_ifdef():
    off, on = "// synopsys translate_off\n", "  //synthesis translate_on\n"
    assert hdl.with_pragmas_as_conditions(f"{off}a\n{on}b") == "`ifndef SYNTHESIS\na\n`endif\nb"
    tangled = f"`ifdef A\n{off}`endif\n{on}"
    assert hdl.with_pragmas_as_conditions(tangled) == tangled


def test_a_design_takes_what_it_needs_from_its_folders(tmp_path):
    texts = {
        "top.sv": '`include "w.svh"\nmodule top; import p::*; alu #(1) a(); endmodule',
        "lib/types.sv": "package p; endpackage",
        "lib/deep/alu.v": "module alu; endmodule",
        "lib/inc/w.svh": "`define W 1",
        "lib/bench.sv": "module bench; top t(); endmodule",
    }
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    attachment = copy.deepcopy(NO_ATTACHMENT) | {"source_folders": [str(tmp_path / "lib")]}
    attachment["sources"]["files"] = [str(tmp_path / "top.sv")]
    design = collect(attachment, ["top"])
    assert sorted(path.name for path in design.files) == ["alu.v", "top.sv", "types.sv"]
    assert design.include_folders == [tmp_path / "lib/inc"]
    with pytest.raises(InputError, match="no source defines the module `Top`"):
        collect(attachment, ["Top"])


def test_overlapping_addresses_are_refused():
    with pytest.raises(InputError, match=r"reset_vector overlaps the 4096 KiB at memory\.ram_base"):
        layout_of(request({"reset_vector": SAMPLE["ram_base"] + 0x80}))


@pytest.fixture
def multi_core(monkeypatch):
    """Registers a fake LiteX CPU class, `multi`, with flags for its hart count and bus width."""

    class MultiCore(litex_cpus.CPU):
        """A LiteX CPU class with no logic, and one Wishbone master for each hart."""

        family, variants, count = "riscv", ("standard",), 1

        @staticmethod
        def args_fill(parser):
            """LiteX's hook by which a CPU class declares its command-line flags."""
            parser.add_argument("--cpu-count", type=int, default=1)
            parser.add_argument("--bus-width", type=int, default=32)

        @classmethod
        def args_read(cls, arguments):
            """LiteX's hook by which a CPU class takes the values of its flags."""
            cls.count, cls.width = arguments.cpu_count, arguments.bus_width

        def set_reset_address(self, address):
            self.reset_address = address

        def __init__(self, platform, variant):
            self.reset, self.memory_buses = Signal(), []
            self.periph_buses = [wishbone.Interface(self.width) for _ in range(self.count)]

    monkeypatch.setitem(litex_cpus.CPUS, "multi", MultiCore)


def test_a_class_takes_its_own_flags_and_the_number_of_harts(multi_core):
    cluster = AttachedCluster(request({"flags": ["--bus-width=64"]}, cpu="multi", harts=3))
    assert len(cluster.cpu.cores) == 1 and cluster.hart_id_address is None
    assert [master.bus.data_width for master in cluster.masters] == [64] * 3


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--fpu"], "flags of multi are: --cpu-count"), (["--cpu-count", "4"], "flags ask for 4")],
)
def test_wrong_flags_are_explained(multi_core, flags, cause):
    with pytest.raises(InputError, match=cause):
        AttachedCluster(request({"flags": flags}, cpu="multi"))


def test_an_attached_cpu_becomes_the_project_of_a_board(tmp_path):
    cluster = AttachedCluster(request(), tmp_path)
    board = {"name": "ulx3s", "options": {}, "clock": None, "baud": None, "ip": None}
    soc = BoardSoc(board, cluster, 1 << 16)
    rtl.add_to_platform(soc.platform, cluster, rtl.NO_USER_RTL, tmp_path)
    soc.platform.build(soc, build_dir=str(tmp_path), build_name="hartfuzz", run=False)
    assert len(re.findall(r"^picorv32 #", (tmp_path / "hartfuzz.v").read_text(), re.M)) == 2
    assert "module picorv32 " in (tmp_path / "core.sv").read_text()
