"""The gateware in Migen's simulator, against CPUs that misbehave as a real one seldom does."""

from litex.gen.sim import run_simulation
from litex.soc.interconnect.axi import AXIInterface
from migen import Module, Record, passive

from gateware.cluster import DMI_LAYOUT
from gateware.debug_bridge import DMI_READ, DMI_WRITE, DebugBridge
from gateware.memory import BurstPort, SharedMemory
from gateware.noise import ReadDelay, TimingNoise
from gateware.run_control import RunControl
from gateware.sweep import Sweep

FINISHED, GAVE_UP, EXPIRED, SWEEP_BUSY = 1, 2, 4, 8


def idle(cycles):
    for _ in range(cycles):
        yield


def send(channel, **fields):
    for name, value in fields.items():
        yield getattr(channel, name).eq(value)
    yield channel.valid.eq(1)
    yield
    while not (yield channel.ready):
        yield
    yield channel.valid.eq(0)


def stall_patterns(seeds):
    noise, patterns = TimingNoise(), []

    def bench():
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
    zero, one, zero_again = stall_patterns([0, 1, 0])
    assert zero == zero_again != one
    for pattern in (zero, one):
        assert 0 < sum(stall for stall, _ in pattern) / len(pattern) < 0.3
        assert 0.03 < sum(delay != 0 for _, delay in pattern) / len(pattern) < 0.1


def test_a_delayed_read_is_overtaken_only_under_another_id():
    axi, served = AXIInterface(data_width=64, id_width=4), []
    delay = ReadDelay(axi)

    def cpu():
        yield delay.delay.eq(20)
        yield from send(axi.ar, id=1, addr=0x100)
        yield delay.delay.eq(0)
        yield from send(axi.ar, id=2, addr=0x200)
        yield from send(axi.ar, id=1, addr=0x300)
        yield

    @passive
    def memory():
        yield delay.slave.ar.ready.eq(1)
        while True:
            yield
            if (yield delay.slave.ar.valid):
                served.append((yield delay.slave.ar.addr))

    run_simulation(delay, [cpu(), memory()])
    assert served == [0x200, 0x100, 0x300]


def report_exit(run, hart, status):
    yield [run.exit.eq(1), run.exit_hart.eq(hart), run.exit_status.eq(status)]
    yield
    yield run.exit.eq(0)


def test_each_ending_is_told_and_reset_forgets_it():
    run = RunControl(harts=3)

    def restart(limit):
        yield [run.hold.storage.eq(3), run.limit.storage.eq(limit)]
        yield
        yield run.hold.storage.eq(0)
        yield

    def bench():
        yield from restart(1000)
        for hart in (0, 2, 2):
            yield from report_exit(run, hart, 1)
        assert (yield from run.bus.read(10)) == 0
        yield from report_exit(run, 1, 1)
        assert (yield from run.bus.read(10)) == FINISHED

        yield from restart(1000)
        yield from report_exit(run, 2, 2)
        yield from report_exit(run, 1, 2)
        assert (yield from run.bus.read(10)) == GAVE_UP | 2 << 8

        yield from restart(50)
        before = yield run.uptime.status
        assert (yield from run.bus.read(4000)) == EXPIRED
        assert (yield run.uptime.status) - before < 60
        assert (yield run.cycles.status) == 51

        yield run.sweep_busy.eq(1)
        assert (yield from run.bus.read(20)) == EXPIRED | SWEEP_BUSY

    run_simulation(run, bench())


def test_bursts_and_the_host_see_one_memory():
    axi, top = AXIInterface(data_width=128, id_width=4), Module()
    top.submodules.port = port = BurstPort(axi)
    top.submodules.memory = memory = SharedMemory("ram", 256, port)

    def bench():
        for word in range(16, 24):
            yield from memory.bus.write(word, 0x1111_1100 + word)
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


def start_sweep(sweep, address, lines):
    yield [sweep.start.storage.eq(address), sweep.lines.storage.eq(lines), sweep.lines.re.eq(1)]
    yield
    yield sweep.lines.re.eq(0)


def test_the_sweep_takes_interleaved_answers():
    axi = AXIInterface(data_width=64, id_width=4)
    sweep, filled = Sweep(axi, line_size=16), {}

    def cpu():
        yield from start_sweep(sweep, 0x100, 4)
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
                    assert (yield sweep.busy)
                    yield from send(axi.r, id=lane, data=address + 8 * beat + 1, last=beat)
        yield from idle(3)
        assert (yield [sweep.busy, sweep.failed]) == [0, 0]

    @passive
    def memory():
        while True:
            if (yield sweep.fill):
                filled[(yield sweep.fill_address)] = yield sweep.fill_data
            yield

    run_simulation(sweep, [cpu(), memory()])
    assert filled == {address: address + 1 for address in range(0x100, 0x140, 8)}


def test_a_wedged_or_refusing_port_shows_until_reset():
    axi = AXIInterface(data_width=64, id_width=4)
    sweep = Sweep(axi, line_size=16)

    def bench():
        yield axi.ar.ready.eq(1)
        yield from start_sweep(sweep, 0, 4)
        yield from idle(5)
        yield from send(axi.r, resp=2)
        yield from idle(50)
        assert (yield [sweep.busy, sweep.failed]) == [1, 1]
        yield sweep.reset.eq(1)
        yield from idle(2)
        assert (yield [sweep.busy, sweep.failed]) == [0, 0]

    run_simulation(sweep, bench())


def test_the_debug_bridge_outlives_its_debug_module():
    dmi, requests = Record(DMI_LAYOUT), []
    bridge = DebugBridge(dmi)

    def module_that_answers_twice():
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
        yield from bridge.bus.write(0x10, 1)
        assert (yield from bridge.bus.read(0x11)) == 0x55
        assert (yield from bridge.bus.read(0x11)) == 0

    run_simulation(bridge, [module_that_answers_twice(), host()])
    assert requests == [[DMI_WRITE, 0x10], [DMI_READ, 0x11]]
