"""Tests of the gateware in Migen's simulator, with stand-in CPUs that misbehave in rare ways."""

import pytest
from litex.gen.sim import run_simulation
from litex.soc.interconnect.axi import AXIInterface
from migen import Module, passive

from hartfuzz_soc.gateware.axi_cluster import BurstPort, ReadDelay
from hartfuzz_soc.gateware.cache_readback import CacheReadback
from hartfuzz_soc.gateware.debug_bridge import DMI_READ, DMI_WRITE, DmiBridge
from hartfuzz_soc.gateware.frame_buffer import FrameBuffer
from hartfuzz_soc.gateware.link_guard import LinkGuard
from hartfuzz_soc.gateware.log_buffer import LogBuffer
from hartfuzz_soc.gateware.memory import OnChipMemory, Port
from hartfuzz_soc.gateware.noise import TimingNoise
from hartfuzz_soc.gateware.registers import HF, word
from hartfuzz_soc.gateware.run_control import RunControl
from hartfuzz_soc.gateware.xorshift import digest


def idle(cycles):
    """Lets `cycles` clock cycles of the simulation pass."""
    for _ in range(cycles):
        yield


def send(channel, **fields):
    """Makes one transfer with `fields` on a valid/ready channel, and waits until it is taken."""
    for name, value in fields.items():
        yield getattr(channel, name).eq(value)
    yield channel.valid.eq(1)
    yield
    while not (yield channel.ready):
        yield
    yield channel.valid.eq(0)


def stall_patterns(seeds):
    """For each seed, the `stall` and `delay` outputs of `TimingNoise` over 800 cycles."""
    noise, patterns = TimingNoise(), []

    def bench():
        """Restarts the noise with each seed, and records its outputs in `patterns`."""
        for seed in seeds:
            yield noise.enable.eq(0)
            yield noise.seed.eq(seed)
            yield from idle(2)
            yield noise.enable.eq(1)
            patterns.append([])
            for _ in range(800):
                yield
                patterns[-1].append((yield [noise.stall, noise.delay]))

    run_simulation(noise, bench())
    return patterns


def test_noise_follows_its_seed_and_restarts():
    two, one, two_again, silent = stall_patterns([2, 1, 2, 0])
    assert two == two_again != one
    assert silent == [[0, 0]] * len(silent)
    for pattern in (two, one):
        assert 0 < sum(stall for stall, _ in pattern) / len(pattern) < 0.3
        assert 0.03 < sum(delay != 0 for _, delay in pattern) / len(pattern) < 0.1


def test_a_delayed_read_is_overtaken_only_under_another_id():
    axi, served = AXIInterface(data_width=64, id_width=4), []
    delay = ReadDelay(axi)

    def cpu():
        """Plays the CPU: a read that is delayed, one with another id, and one with the same id."""
        yield delay.delay.eq(20)
        yield from send(axi.ar, id=1, addr=0x100)
        yield delay.delay.eq(0)
        yield from send(axi.ar, id=2, addr=0x200)
        yield from send(axi.ar, id=1, addr=0x300)
        yield

    @passive
    def memory():
        """Plays the memory: accepts each read, and records its address in `served`."""
        yield delay.slave.ar.ready.eq(1)
        while True:
            yield
            if (yield delay.slave.ar.valid):
                served.append((yield delay.slave.ar.addr))

    run_simulation(delay, [cpu(), memory()])
    assert served == [0x200, 0x100, 0x300]


def report_exit(run, hart, status):
    """Tells the `RunControl` called `run` that `hart` has exited with `status`."""
    yield [run.exit.eq(1), run.exit_hart.eq(hart), run.exit_status.eq(status)]
    yield
    yield run.exit.eq(0)


def test_each_ending_of_a_run_is_reported_and_cleared_by_reset():
    run = RunControl(harts=3)

    def restart(limit):
        """Resets the harts, and starts a run whose watchdog allows `limit` cycles (0: no limit)."""
        yield [run.hold.eq(3), run.limit.eq(limit)]
        yield
        yield run.hold.eq(0)
        yield

    def ending():
        """The run's flags a cycle later: finished, aborted and expired."""
        yield
        return (yield [run.finished, run.gave_up, run.expired])

    def bench():
        """Ends one run normally, one by an abort and one by the watchdog."""
        yield from restart(0)
        for hart in (0, 2, 2):
            yield from report_exit(run, hart, 1)
        assert (yield from ending()) == [0, 0, 0]
        yield from report_exit(run, 1, 1)
        assert (yield from ending()) == [1, 0, 0]

        yield from restart(1000)
        yield from report_exit(run, 2, 2)
        yield from report_exit(run, 1, 2)
        assert (yield from ending()) == [0, 1, 0] and (yield run.culprit) == 2

        yield from restart(50)
        yield from idle(60)
        assert (yield from ending()) == [0, 0, 1] and (yield run.run_cycles) == 51

    run_simulation(run, bench())


def test_bursts_and_the_host_see_one_memory():
    axi, top = AXIInterface(data_width=128, id_width=4), Module()
    top.submodules.port = port = BurstPort(axi)
    top.submodules.memory = memory = OnChipMemory("ram", 256, port.port)
    top.comb += [memory.offset.eq(port.port.address), memory.writable.eq(1)]

    def bench():
        """Mixes AXI bursts with the host's accesses, and checks that each sees the other's data."""
        for index in range(16, 24):
            yield from memory.bus.write(index, 0x1111_1100 + index)
        yield from send(axi.aw, addr=0x8000_0040, len=1, size=4, id=5)
        yield from send(axi.w, data=0xAB << 32, strb=0x10, last=0)
        yield from send(axi.w, data=0xCD, strb=0xF, last=1)
        yield
        assert (yield axi.b.valid) and (yield axi.b.id) == 5
        yield axi.b.ready.eq(1)
        assert (yield from memory.bus.read(17)) == 0x1111_11AB
        assert (yield from memory.bus.read(20)) == 0xCD

        yield from send(axi.ar, addr=0x8000_0040, len=1, size=4, id=9)
        for last, low_word in enumerate([0x1111_1110, 0xCD]):
            # The master is slow to accept, and the host reads meanwhile.
            yield from memory.bus.read(0)
            yield from idle(3)
            assert (yield [axi.r.valid, axi.r.id, axi.r.last]) == [1, 9, last]
            assert (yield axi.r.data) & 0xFFFF_FFFF == low_word
            yield axi.r.ready.eq(1)
            yield
            yield axi.r.ready.eq(0)

        yield port.stall.eq(1)
        yield
        assert not (yield axi.ar.ready)

    run_simulation(top, bench())


def start_readback(readback, address, lines):
    """Starts a `CacheReadback` of `lines` cache lines from `address`."""
    yield [readback.first.eq(address), readback.lines.eq(lines), readback.start.eq(1)]
    yield
    yield readback.start.eq(0)


def test_the_readback_takes_interleaved_answers():
    axi = AXIInterface(data_width=64, id_width=4)
    readback, filled = CacheReadback(axi, line_size=16, ram_size=4096), {}

    readback.comb += readback.bus.ack.eq(readback.bus.cyc)

    def cpu():
        """Plays the CPU's coherent port, which interleaves the beats of two bursts."""
        yield from start_readback(readback, 0x100, 4)
        for _ in range(2):
            bursts = []
            yield axi.ar.ready.eq(1)
            while len(bursts) < 2:
                yield
                if (yield axi.ar.valid):
                    bursts.insert(0, (yield [axi.ar.id, axi.ar.addr]))
            yield axi.ar.ready.eq(0)
            for beat in range(2):
                for lane, address in bursts:
                    assert (yield readback.busy)
                    yield from send(
                        axi.r,
                        id=lane,
                        data=(address + 8 * beat) * 0x1_0000_0001 + (4 << 32),
                        last=beat,
                    )
        yield from idle(3)
        assert (yield [readback.busy, readback.failed]) == [0, 0]

    @passive
    def memory():
        """Plays the RAM: records in `filled` each word that the read-back writes."""
        while True:
            if (yield readback.bus.cyc):
                filled[4 * (yield readback.bus.adr)] = yield readback.bus.dat_w
            yield

    run_simulation(readback, [cpu(), memory()])
    assert filled == {address: address for address in range(0x100, 0x140, 4)}


@pytest.mark.parametrize("refuses", [False, True])
def test_a_hung_or_refusing_port_sets_failed_until_reset(monkeypatch, refuses):
    monkeypatch.setattr("hartfuzz_soc.gateware.cache_readback.TIMEOUT_BITS", 5)
    axi = AXIInterface(data_width=64, id_width=4)
    readback = CacheReadback(axi, line_size=16, ram_size=4096)
    readback.comb += readback.bus.ack.eq(readback.bus.cyc)

    def bench():
        """Starts a read-back that gets an error or no answer, and then resets it."""
        yield axi.ar.ready.eq(1)
        yield from start_readback(readback, 0, 4)
        yield from idle(5)
        assert (yield [readback.busy, readback.failed]) == [1, 0]
        yield from send(axi.r, resp=2) if refuses else idle(40)
        yield
        assert (yield [readback.busy, readback.failed]) == [0, 1]
        yield readback.reset.eq(1)
        yield from idle(2)
        assert (yield [readback.busy, readback.failed]) == [0, 0]

    run_simulation(readback, bench())


def test_the_debug_bridge_times_out_when_its_debug_module_stops_answering():
    bridge, requests = DmiBridge(), []
    dmi = bridge.dmi

    def module_that_answers_twice():
        """Plays a debug module that answers two DMI requests, and then no more."""
        for _ in range(2):
            while not (yield dmi.req_valid):
                yield
            requests.append((yield [dmi.req_op, dmi.req_addr]))
            yield dmi.req_ready.eq(1)
            yield
            yield [dmi.req_ready.eq(0), dmi.resp_valid.eq(1), dmi.resp_data.eq(0x55)]
            yield
            yield dmi.resp_valid.eq(0)

    def host():
        """Plays the host: a write, a read that is answered, and a read that times out."""
        yield from bridge.bus.write(0x10, 1)
        assert (yield from bridge.bus.read(0x11)) == 0x55
        assert (yield from bridge.bus.read(0x11)) == 0

    run_simulation(bridge, [module_that_answers_twice(), host()])
    assert requests == [[DMI_WRITE, 0x10], [DMI_READ, 0x11]]


def test_the_link_guard_ignores_stray_repeated_and_corrupt_writes():
    guard = LinkGuard(bank_size=256)
    guard.memory = memory = OnChipMemory("banks", 512, Port(32))
    guard.comb += guard.inner.connect(memory.bus)
    bus, second_bank = guard.bus, word(HF.BANKS + 256)

    def keyed(offset, value, sequence, garbled=0):
        """Makes write number `sequence` with its key. `garbled` flips bits of the data."""
        yield from bus.write(word(HF.WRITE_ADDRESS), offset)
        yield from bus.write(word(HF.WRITE_DATA), value ^ garbled)
        yield from bus.write(word(HF.WRITE_KEY), digest([offset, value]) ^ sequence)

    def bench():
        """Plays the host: makes good and bad writes, and checks which of them took effect."""
        yield guard.open_banks.eq(0b10)
        for address in (word(HF.BANKS), word(HF.MONITOR), second_bank):
            yield from bus.write(address, 7)
        assert (yield from bus.read(word(HF.BANKS))) == 0
        assert (yield from bus.read(word(HF.CHECKSUMS) + 2)) == digest([7] + [0] * 31)

        yield from keyed(HF.BANKS, 1, sequence=0)
        yield from keyed(HF.BANKS, 2, sequence=1)
        # The guard must ignore a keyed write that is repeated, one that is early and one that is
        # corrupt.
        yield from keyed(HF.BANKS, 1, sequence=0)
        yield from keyed(HF.BANKS, 3, sequence=3)
        yield from keyed(HF.BANKS, 4, sequence=2, garbled=1 << 20)
        assert (yield from bus.read(word(HF.SEQUENCE))) == 2

        yield from bus.read(word(HF.READ_DIGEST))
        assert (yield from bus.read(word(HF.BANKS))) == 2
        assert (yield from bus.read(word(HF.READ_DIGEST))) == digest([2]) ^ word(HF.BANKS)

    run_simulation(guard, bench())


def test_the_log_buffer_drops_only_repeats_and_stalls_when_full():
    log = LogBuffer(size=32)

    def put(*words):
        """Appends one log of `words` to the buffer, and returns the buffer's `head`."""
        for value in words:
            assert not (yield log.full)
            yield [log.append.eq(1), log.data.eq(value), log.identity.eq(value)]
            yield
            yield log.append.eq(0)
            yield from idle(2)
        yield log.close.eq(1)
        yield
        yield log.close.eq(0)
        yield from idle(2)
        return (yield log.head)

    def bench():
        """Fills the buffer with logs, some of them repeated, and checks what it keeps."""
        heads = []
        for words in [(1, 2), (1, 2), (2, 1), (1, 2), (1, 2, 0, 0)]:
            heads.append((yield from put(*words)))
        assert heads == [2, 2, 4, 4, 8] and (yield log.full)
        yield log.tail.eq(2)
        yield
        assert (yield from put(5, 6)) == 10
        ring = []
        for address in range(8):
            ring.append((yield from log.bus.read(address)))
        assert ring == [5, 6, 2, 1, 1, 2, 0, 0]

    run_simulation(log, bench())


def test_frames_that_find_no_room_are_dropped_whole():
    buffer, received = FrameBuffer(size=32), []

    def frame(byte, length):
        """Sends the buffer a frame of `length` copies of `byte`."""
        for index in range(length):
            yield from send(buffer.sink, data=byte, last=index == length - 1)
        yield from idle(4)

    def phy():
        """Plays the Ethernet PHY: sends more than the buffer holds, and then lets it drain."""
        for byte, length in [(1, 12), (2, 20), (3, 6)]:
            yield from frame(byte, length)
        yield buffer.source.ready.eq(1)
        yield from idle(30)
        yield from frame(4, 20)
        yield from idle(30)

    @passive
    def mac():
        """Plays the Ethernet MAC: collects the bytes that get through in `received`."""
        while True:
            if (yield buffer.source.valid) and (yield buffer.source.ready):
                received.append((yield buffer.source.data))
            yield

    run_simulation(buffer, [phy(), mac()])
    assert received == [1] * 12 + [3] * 6 + [4] * 20
