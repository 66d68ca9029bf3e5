"""The bus trace and the watchdog that it feeds, in Migen's simulator."""

import pytest
from litedram.common import LiteDRAMNativePort
from litex.gen.sim import run_simulation
from litex.soc.interconnect import wishbone
from litex.soc.interconnect.axi import AXIInterface, AXILiteInterface

from hartfuzz_soc.gateware import bus_trace
from hartfuzz_soc.gateware.bus_taps import taps_of
from hartfuzz_soc.gateware.bus_trace import BusTrace
from hartfuzz_soc.gateware.memory import Port
from hartfuzz_soc.gateware.registers import HF, word
from hartfuzz_soc.gateware.run_control import RunControl

#: The base address of RAM.
RAM = 0x4000_0000


def idle(cycles):
    """Lets `cycles` clock cycles of the simulation pass."""
    for _ in range(cycles):
        yield


def hold(*signals):
    """Sets `signals` high, leaves them so, and lets one cycle pass."""
    yield [signal.eq(1) for signal in signals]
    yield


def pulse(*signals):
    """Sets `signals` high for one cycle."""
    yield from hold(*signals)
    yield [signal.eq(0) for signal in signals]


def test_only_new_accesses_are_progress_and_each_run_starts_afresh():
    ram = Port(128)
    trace, new = BusTrace([], ram, 1 << 16), []

    def access(address, data=None):
        """Reads RAM at the offset `address`, or writes `data`, and records `is_new` in `new`."""
        yield [ram.address.eq(RAM + address), ram.write_data.eq(data or 0)]
        yield from pulse(ram.read if data is None else ram.write_mask)
        new.append((yield trace.filter.is_new))

    def bench():
        """Makes the same accesses in two runs, and checks which of them count as new."""
        yield [ram.ready.eq(1), trace.enable.eq(1)]
        lanes = sum(1 << shift for shift in range(0, 128, 32))
        for _ in range(2):
            yield from pulse(trace.clear)
            for address in (0, 4, 0x1230, 0, 0x1234):
                yield from access(address)
            for data in (lanes, lanes, 2 * lanes):
                yield from access(0x1230, data)
            for _ in range(3):
                yield from access(0x1230)
            assert new[2:] == [1, 0, 1, 0, 0, 1, 0, 1, 0]
            new.clear()
            assert (yield from trace.bus.read(word(HF.TRACE_READ_HEAD))) == 2
            assert (yield from trace.bus.read(word(HF.TRACE) + 1)) == 0x123

    run_simulation(trace, bench())


def unanswered_wishbone(bus):
    """Plays a CPU that overfills the trace's ring, and then waits on a write with no `ack`."""
    for address in range(HF.TRACE_BUS_SLOTS + 2):
        yield bus.adr.eq(address)
        yield from pulse(bus.cyc, bus.stb, bus.ack)
    yield bus.adr.eq(word(RAM + 0x40))
    yield from hold(bus.cyc, bus.stb, bus.we)


def wishbone_with_no_strobe(bus):
    """Plays a CPU that holds Wishbone's `cyc` and never raises `stb`."""
    yield bus.adr.eq(word(RAM + 0x40))
    yield from hold(bus.cyc)


def unfinished_read_burst(bus):
    """Plays an AXI read that gets one beat, which is not marked as the last."""
    yield bus.ar.addr.eq(RAM + 0x40)
    yield from pulse(bus.ar.valid, bus.ar.ready)
    yield from pulse(bus.r.valid, bus.r.ready)


def refused_response(bus):
    """Plays a CPU that never accepts the second beat of an AXI read."""
    yield from unfinished_read_burst(bus)
    yield from hold(bus.r.valid)


def address_with_no_data(bus):
    """Plays a CPU that sends an AXI write's address, and never its data."""
    yield bus.aw.addr.eq(RAM + 0x40)
    yield from pulse(bus.aw.valid, bus.aw.ready)


def command_with_no_data(bus):
    """Plays a CPU that sends a LiteDRAM write command, and never its data."""
    yield bus.cmd.addr.eq(4)
    yield from pulse(bus.cmd.valid, bus.cmd.ready, bus.cmd.we)


@pytest.mark.parametrize(
    ("bus", "cpu", "tap", "head", "wait", "slot", "is_write"),
    [
        (wishbone.Interface(), unanswered_wishbone, 0, 18, HF.WAIT_ACCEPTANCE, 2, 1),
        (wishbone.Interface(), wishbone_with_no_strobe, 0, 0, HF.WAIT_STROBE, 0, 0),
        (AXIInterface(), unfinished_read_burst, 0, 1, HF.WAIT_RESPONSE, 0, 0),
        (AXILiteInterface(), unfinished_read_burst, 0, 1, 0, 0, 0),
        (AXIInterface(), refused_response, 0, 1, HF.WAIT_RESPONSE_REFUSED, 0, 0),
        (AXIInterface(), address_with_no_data, 1, 1, HF.WAIT_WRITE_DATA, 0, 1),
        (LiteDRAMNativePort("both", 24, 128), command_with_no_data, 0, 1, HF.WAIT_WRITE_DATA, 0, 1),
    ],
)
def test_a_bus_shows_what_it_waits_for(monkeypatch, bus, cpu, tap, head, wait, slot, is_write):
    monkeypatch.setattr(bus_trace, "STILL_BITS", 3)
    trace = BusTrace(taps_of("bus", 0, bus, RAM), Port(32), 1 << 16)

    def bench():
        """Lets `cpu` stall the bus, and checks the status and the transfer that the trace shows."""
        status = word(HF.TRACE_BUS_STATUS) + tap
        yield trace.enable.eq(1)
        yield from cpu(bus)
        assert (yield from trace.bus.read(status)) >> 8 == 0
        yield from idle(12)
        assert (yield from trace.bus.read(status)) == head | wait << 5 | 1 << 8
        entry = word(HF.TRACE_BUS_RINGS) + tap * HF.TRACE_BUS_SLOTS + slot
        assert (yield from trace.bus.read(entry)) == RAM + 0x40 + is_write

    run_simulation(trace, bench())


@pytest.mark.parametrize(
    ("progress", "expiry"),
    [
        ([], 100),
        ([2, 5], 4 * 5 + 30),
        ([40], 160),
        (range(0, 2000, 2), 100),
        (range(0, 2000, 10), 241),
        (range(5, 2000, 40), 800),
    ],
    ids=["never boots", "stalls", "stalls late", "runs away", "slow core", "slow for ever"],
)
def test_the_watchdog_deadline_depends_on_progress(progress, expiry):
    run = RunControl(harts=1)

    def bench():
        """Signals progress in the cycles of `progress`, and checks when the watchdog expires."""
        yield [run.limit.eq(100), run.patience.eq(30)]
        yield from idle(2)
        yield run.hold.eq(0)
        for cycle in range(expiry + 4):
            yield run.progress.eq(cycle in progress)
            yield
        assert (yield [run.expired, run.run_cycles]) == [1, expiry + 1]

    run_simulation(run, bench())
