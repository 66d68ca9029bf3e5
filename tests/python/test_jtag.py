"""The JTAG bridge in Migen's simulator, against DTMs of several shapes."""

import pytest
from jtag_dtm import IDCODE, Dtm
from litex.gen.sim import run_simulation
from migen import Module, passive

from hartfuzz_soc.boards import BUS_TIMEOUT
from hartfuzz_soc.gateware.jtag_bridge import JtagBridge
from hartfuzz_soc.gateware.registers import HF, word

#: The DMI addresses at which the test's debug module answers with an error, and not at all.
FAILS, NEVER_ANSWERS = 0x50, 0x51


def simulate(host, **shape):
    """Runs `host` against a debug module that is a plain memory. Returns what was written to it."""
    top, memory, writes = Module(), {0x7F: 0xCAFE_F00D}, []
    top.submodules.bridge = bridge = JtagBridge()
    top.submodules.dtm = dtm = Dtm(bridge.pads, **shape)

    @passive
    def module():
        """Plays the debug module: a memory on the DMI that records the addresses written."""
        dmi = dtm.dmi
        while True:
            yield
            if (yield dmi.cyc) and (address := (yield dmi.adr)) != NEVER_ANSWERS:
                if (yield dmi.we):
                    memory[address] = yield dmi.dat_w
                    writes.append(address)
                done = dmi.err if address == FAILS else dmi.ack
                yield [dmi.dat_r.eq(memory.get(address, 1)), done.eq(1)]
                yield
                yield done.eq(0)

    run_simulation(top, [host(bridge, dtm), module()])
    return writes


def read_bridge_register(bridge, offset):
    """Reads one of the JTAG bridge's own registers, at the byte `offset` of registers.h."""
    return (yield from bridge.bus.read(word(offset)))


@pytest.mark.parametrize(
    ("shape", "is_busy"),
    [
        ({"ir_length": 5, "abits": 7, "idle": 7, "latency": 9}, False),
        ({"ir_length": 38, "abits": 32, "idle": 0, "latency": 6}, True),
    ],
    ids=["usual", "long and busy"],
)
def test_each_access_happens_once_whatever_the_dtm(shape, is_busy):
    def host(bridge, dtm):
        """Plays the host: accesses the debug module, and reads what the bridge has measured."""
        yield from bridge.bus.write(0x10, 0x8000_0001)
        assert (yield from bridge.bus.read(0x7F)) == 0xCAFE_F00D
        captures = yield dtm.busy_captures
        assert (captures > 0) == is_busy
        assert (yield from bridge.bus.read(0x10)) == 0x8000_0001
        assert (yield dtm.busy_captures) == captures, "the bridge has learnt how long to idle"
        assert (yield from read_bridge_register(bridge, HF.JTAG_IDCODE)) == IDCODE
        assert (yield from read_bridge_register(bridge, HF.JTAG_IR_LENGTH)) == shape["ir_length"]
        assert (yield from read_bridge_register(bridge, HF.JTAG_DTMCS)) >> 4 & 63 == shape["abits"]

    assert simulate(host, **shape) == [0x10]


def test_an_access_that_fails_reads_as_zero_in_time_and_the_next_works():
    def host(bridge, dtm):
        """Plays the host: a read that gets no answer, one that fails, and one that works."""
        bus = bridge.bus
        yield [bus.adr.eq(NEVER_ANSWERS), bus.cyc.eq(1), bus.stb.eq(1)]
        cycles = 0
        while not (yield bus.ack):
            cycles += 1
            yield
        assert (yield bus.dat_r) == 0 and cycles < BUS_TIMEOUT
        assert (yield from bus.read(FAILS)) == 0
        assert (yield from bus.read(0x7F)) == 0xCAFE_F00D

    simulate(host)


def test_a_tap_that_is_no_dtm_gets_no_request_and_a_reset_holds_up_no_access():
    def host(bridge, dtm):
        """Plays the host: accesses the bridge during its reset, and after it."""
        yield bridge.reset.eq(1)
        assert (yield from read_bridge_register(bridge, HF.JTAG_IDCODE)) == 0
        yield bridge.reset.eq(0)
        yield from bridge.bus.write(0x10, 1)
        assert (yield from bridge.bus.read(0x7F)) == 0
        assert (yield from read_bridge_register(bridge, HF.JTAG_IDCODE)) == IDCODE

    assert simulate(host, version=15) == []
