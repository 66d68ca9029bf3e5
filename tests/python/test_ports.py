"""Each shape of port that an attached CPU may have, in Migen's simulator."""

import random

import pytest
from litedram.common import LiteDRAMNativePort
from litex.gen import LiteXModule
from litex.gen.sim import run_simulation
from litex.soc.interconnect import wishbone
from litex.soc.interconnect.axi import (
    BURST_INCR,
    BURST_WRAP,
    AXI2Wishbone,
    AXIInterface,
    AXILite2Wishbone,
    AXILiteInterface,
)
from migen import passive

from hartfuzz_soc.gateware.hart_readback import CLAIM, DATA, LINE_BYTES
from hartfuzz_soc.gateware.masters import Master, MasterPort, ObiInterface
from hartfuzz_soc.gateware.uncore import HART_ID_OFFSET, READBACK_OFFSET, Layout, Slave, Uncore

#: The addresses of RAM, the boot code, the reset vector, the CLINT and a slave of the CPU.
RAM, BOOT, VECTOR, CLINT, DEVICE = 0x4000_0000, 0x9000_0000, 0x80, 0xF001_0000, 0xF0C0_0000
#: The harts' address map in these tests.
LAYOUT = Layout(RAM, None, BOOT, VECTOR, CLINT)
#: How long a test waits for a handshake on a bus before it fails.
TIMEOUT_CYCLES = 400


def wait_until_high(signal):
    for _ in range(TIMEOUT_CYCLES):
        yield
        if (yield signal):
            return
    raise AssertionError("a bus gets no answer")


def send(channel, **fields):
    """Makes one transfer with `fields` on a valid/ready channel, and waits until it is taken."""
    for name, value in fields.items():
        yield getattr(channel, name).eq(value)
    yield channel.valid.eq(1)
    yield from wait_until_high(channel.ready)
    yield channel.valid.eq(0)


def receive(channel, field):
    """Takes one transfer from a valid/ready channel, and returns its `field`."""
    yield channel.ready.eq(1)
    yield from wait_until_high(channel.valid)
    yield channel.ready.eq(0)
    return (yield getattr(channel, field))


def by_wishbone(bus, address, data, mask):
    """One Wishbone access: writes the bytes of `data` in `mask`, or reads if `mask` is 0."""
    yield bus.adr.eq(address if bus.addressing == "byte" else address * 8 // bus.data_width)
    yield [bus.cyc.eq(1), bus.stb.eq(1), bus.we.eq(mask != 0), bus.sel.eq(mask), bus.dat_w.eq(data)]
    yield from wait_until_high(bus.ack)
    yield [bus.cyc.eq(0), bus.stb.eq(0)]
    return (yield bus.dat_r)


def by_axi(bus, address, data, mask):
    """One AXI access: writes the bytes of `data` in `mask`, or reads if `mask` is 0."""
    if not mask:
        yield from send(bus.ar, addr=address)
        return (yield from receive(bus.r, "data"))
    yield from send(bus.aw, addr=address)
    yield from send(bus.w, data=data, strb=mask, last=1)
    return (yield from receive(bus.b, "resp"))


def by_obi(bus, address, data, mask):
    """One OBI access: writes the bytes of `data` in `mask`, or reads if `mask` is 0."""
    yield [bus.req.eq(1), bus.addr.eq(address), bus.we.eq(mask != 0)]
    yield [bus.be.eq(mask), bus.wdata.eq(data)]
    yield from wait_until_high(bus.gnt)
    yield bus.req.eq(0)
    yield from wait_until_high(bus.rvalid)
    return (yield bus.rdata)


def by_litedram(bus, address, data, mask):
    """One LiteDRAM access: writes the bytes of `data` in `mask`, or reads if `mask` is 0."""
    yield from send(bus.cmd, we=mask != 0, addr=(address - RAM) * 8 // bus.data_width)
    if mask:
        return (yield from send(bus.wdata, data=data, we=mask))
    return (yield from receive(bus.rdata, "data"))


#: For each protocol, a function that makes a bus of a given width, and one that accesses it.
BUS_PROTOCOLS = {
    "wishbone": (lambda bits: wishbone.Interface(bits, addressing="word"), by_wishbone),
    "wishbone-bytes": (lambda bits: wishbone.Interface(bits, addressing="byte"), by_wishbone),
    "axi": (AXIInterface, by_axi),
    "axi-lite": (AXILiteInterface, by_axi),
    "obi": (ObiInterface, by_obi),
    "litedram": (lambda bits: LiteDRAMNativePort("both", 32, bits), by_litedram),
}


def low_bits_mask(size):
    """A mask of the lowest `size` bits."""
    return (1 << size) - 1


@passive
def serve(port, memory, rng):
    """Plays a memory on `port` that stalls at random. `memory` maps addresses to bytes."""
    size = len(port.write_mask)
    while True:
        read, mask, ready = yield [port.read, port.write_mask, port.ready]
        if ready and (read or mask):
            row, data = (yield port.address) & -size, (yield port.write_data)
            if read:
                yield port.read_data.eq(sum(memory.get(row + i, 0) << 8 * i for i in range(size)))
            memory.update({row + i: data >> 8 * i & 0xFF for i in range(size) if mask >> i & 1})
        yield port.ready.eq(rng.random() < 0.7)
        yield


class Bench(LiteXModule):
    """A testbench: an `Uncore` with one hart on each of `buses`, and models of its memories."""

    def __init__(self, buses, slaves=(), **options):
        adapters = [MasterPort(bus, RAM) for bus in buses]
        self.submodules += adapters
        masters = [Master("bus", buses[i], each.port, i) for i, each in enumerate(adapters)]
        self.uncore = Uncore(masters, slaves, LAYOUT, len(buses), **options)
        self.ram, self.monitor = {}, {}

    def run(self, *harts):
        """Simulates until the generators `harts`, which play the harts' accesses, have ended."""
        rng = random.Random(1)
        memories = [(self.uncore.ram, self.ram), (self.uncore.monitor, self.monitor)]
        run_simulation(self, [*harts, *(serve(*memory, rng) for memory in memories)])


def word_of(memory, address, size):
    """The little-endian value of `size` bytes at `address`. `memory` maps addresses to bytes."""
    return int.from_bytes(bytes(memory.get(address + i, 0) for i in range(size)), "little")


def random_accesses(access, bus, base, seed, expected):
    """Writes random bytes near `base` with `access`, notes them in `expected`, and reads back."""
    rng, size = random.Random(seed), bus.data_width // 8
    for _ in range(5):
        address, data = base + size * rng.randrange(2), rng.getrandbits(8 * size)
        mask = rng.randrange(1, 1 << size)
        yield from access(bus, address, data, mask)
        expected.update({address + i: data >> 8 * i & 0xFF for i in range(size) if mask >> i & 1})
        assert (yield from access(bus, address, 0, 0)) == word_of(expected, address, size)


@pytest.mark.parametrize(
    ("shape", "bits"),
    [
        *((shape, bits) for shape in BUS_PROTOCOLS for bits in (32, 128)),
        ("litedram", 16),
        ("axi", 512),
    ],
)
def test_a_master_shares_ram_with_one_of_another_width(shape, bits):
    make, access = BUS_PROTOCOLS[shape]
    bus, other = make(bits), wishbone.Interface(64)
    bench, expected = Bench([bus, other]), {}
    bench.run(
        random_accesses(access, bus, RAM + 0x100, 1, expected),
        random_accesses(by_wishbone, other, RAM + 0x208, 2, expected),
    )
    assert bench.ram == expected != {}


@pytest.mark.parametrize(
    ("burst", "order"), [(BURST_INCR, [2, 3, 4, 5]), (BURST_WRAP, [2, 3, 0, 1])]
)
def test_a_burst_is_read_in_its_order(burst, order):
    bus = AXIInterface(64)
    bench, beats = Bench([bus]), []
    bench.ram.update({RAM + 8 * index: index for index in range(8)})

    def hart():
        """Reads one burst of four beats, and collects their data in `beats`."""
        yield from send(bus.ar, addr=RAM + 16, len=3, size=3, burst=burst)
        for _ in order:
            beats.append((yield from receive(bus.r, "data")))

    bench.run(hart())
    assert beats == order


def test_a_wide_master_reaches_the_boot_code_its_id_and_the_clint():
    bus = wishbone.Interface(128)
    bench = Bench([wishbone.Interface(), bus])
    bench.monitor.update({BOOT + i: i + 1 for i in range(16)})

    def hart():
        """Reads the boot code, its hart id and an unmapped address, and raises its own IPI."""
        assert (yield from by_wishbone(bus, VECTOR, 0, 0)) == word_of(bench.monitor, BOOT, 16)
        assert (yield from by_wishbone(bus, BOOT + HART_ID_OFFSET, 0, 0)) == 1
        assert (yield from by_wishbone(bus, 0x7000_0000, 0, 0)) == 0
        yield from by_wishbone(bus, CLINT, 1 << 32, 0xF0)
        assert (yield bench.uncore.software) == [0, 1]

    bench.run(hart())


def slave_with_memory(bench_parts, shape, bits, words):
    """A slave bus of protocol `shape` to a RAM of `words`. Its modules go into `bench_parts`."""
    inner = wishbone.Interface(bits, address_width=32)
    bus = inner if shape == "wishbone" else BUS_PROTOCOLS[shape][0](bits)
    bridges = {"axi": AXI2Wishbone, "axi-lite": AXILite2Wishbone}
    bench_parts += [bridges[shape](bus, inner)] if shape in bridges else []
    bench_parts.append(wishbone.SRAM(256, init=words, bus=inner))
    return bus


@pytest.mark.parametrize("shape", ["wishbone", "axi", "axi-lite"])
def test_a_slave_of_the_cpu_is_looped_back(shape):
    parts, bus = [], wishbone.Interface(64)
    bench = Bench([bus], [Slave(DEVICE, 256, slave_with_memory(parts, shape, 32, []))])
    bench.submodules += parts
    bench.run(random_accesses(by_wishbone, bus, DEVICE + 16, 3, {}))
    assert bench.ram == {}


def read_line(coherent, address, beats):
    """Reads a cache line from the AXI port `coherent`, and appends its 64-bit words to `beats`."""
    yield from send(coherent.ar, addr=address, len=LINE_BYTES // 8 - 1, size=3, burst=BURST_INCR)
    for _ in range(LINE_BYTES // 8):
        beats.append((yield from receive(coherent.r, "data")))


@pytest.mark.parametrize(("shape", "bits"), [("wishbone", 32), ("axi-lite", 64), ("axi", 128)])
def test_a_coherent_port_gives_whole_lines(shape, bits):
    line = random.Random(4).getrandbits(8 * LINE_BYTES)
    words = [line >> shift & low_bits_mask(bits) for shift in range(0, 8 * LINE_BYTES, bits)]
    parts, beats = [], []
    bench = Bench([wishbone.Interface()], dma=slave_with_memory(parts, shape, bits, words))
    bench.submodules += parts
    bench.run(read_line(bench.uncore.coherent, RAM, beats))
    assert sum(beat << 64 * index for index, beat in enumerate(beats)) == line


def test_a_parked_hart_reads_a_line_back_and_a_late_eviction_is_dropped():
    bus, registers, line = wishbone.Interface(64), BOOT + READBACK_OFFSET, RAM + LINE_BYTES
    bench, beats = Bench([bus], harts_read_back=True), []
    values = [0x1111_0000_2222 * index for index in range(1, 9)]

    def hart():
        """Plays a hart that has exited: claims the line, stores its data, and then evicts it."""
        while not (claimed := (yield from by_wishbone(bus, registers + CLAIM, 0, 0))):
            pass
        assert claimed == line + 1
        assert (yield from by_wishbone(bus, registers + CLAIM, 0, 0)) == 0
        for value in values:
            yield from by_wishbone(bus, registers + DATA, value, 0xFF)
        for address in (line, line + LINE_BYTES):
            yield from by_wishbone(bus, address, 7, 1)

    bench.run(hart(), read_line(bench.uncore.coherent, line, beats))
    assert beats == values
    assert bench.ram == {line + LINE_BYTES: 7}
