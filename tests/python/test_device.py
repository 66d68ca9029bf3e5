"""The device with side effects and its DMA master, in Migen's simulator."""

import random
import re
from pathlib import Path

import pytest
from litex.gen import LiteXModule
from litex.gen.sim import run_simulation
from litex.soc.interconnect.axi import AXIInterface
from test_ports import receive, send, serve, word_of

from hartfuzz_soc.gateware.axi_cluster import BurstPort
from hartfuzz_soc.gateware.device import Device
from hartfuzz_soc.gateware.dma import Dma
from hartfuzz_soc.gateware.memory import Port

#: The text of the firmware's header, which describes the device's registers.
HEADER = (Path(__file__).parents[2] / "firmware/layout.h").read_text()
#: The value of each constant of firmware/layout.h, by its name without `HF_`.
HF = {name: int(value, 0) for name, value in re.findall(r"#define HF_(\w+) (\w+)\n", HEADER)}
#: The addresses of the device and of RAM, and what a read outside the device gives.
BASE, RAM, OTHER_DATA = 0x9000_E000, 0x8000_0000, 0x1234
#: The address of the DMA master's registers.
DMA = BASE + HF["DEVICE_DMA_CHANNEL"] * HF["DEVICE_CHANNEL_BYTES"]


class Bench(LiteXModule):
    """A testbench: the device on a port of `width` bits, and its DMA master with a RAM."""

    def __init__(self, width):
        self.port, self.axi = Port(width), AXIInterface(data_width=64)
        self.dma, self.bursts = Dma(self.axi), BurstPort(self.axi)
        self.device = Device(self.port, BASE, self.dma)
        self.comb += [self.device.other.ready.eq(1), self.device.other.read_data.eq(OTHER_DATA)]
        self.ram = {}

    def run(self, hart):
        """Simulates until the generator `hart`, which plays a hart's accesses, has ended."""
        run_simulation(self, [hart, serve(self.bursts.port, self.ram, random.Random(1))])

    def write(self, address, value, size=4):
        """Writes `size` bytes, one beat a cycle. The byte lanes that are not written hold ones."""
        port, lanes = self.port, len(self.port.write_mask)
        for start in range(0, size, lanes):
            count, lane = min(size, lanes), (address + start) % lanes
            ones = (1 << 8 * count) - 1
            data = (value >> 8 * start & ones) << 8 * lane | ~(ones << 8 * lane)
            yield [port.address.eq(address + start), port.write_data.eq(data)]
            yield port.write_mask.eq((1 << count) - 1 << lane)
            yield
        yield port.write_mask.eq(0)

    def read(self, address):
        """Reads `address` on the device's port, and checks that the data hold for a cycle more."""
        yield [self.port.address.eq(address), self.port.read.eq(1)]
        yield
        yield self.port.read.eq(0)
        yield
        value = yield self.port.read_data
        yield
        assert (yield self.port.read_data) == value
        return value

    def start(self, address, stride, value, lanes, **fields):
        """Starts a DMA transfer. `lanes` and `fields` are the fields of its command register."""
        command = lanes + sum(n << HF[f"DMA_{name.upper()}_SHIFT"] for name, n in fields.items())
        words = {"ADDRESS": address, "STRIDE": stride, "VALUE": value, "COMMAND": command}
        for name, word in words.items():
            yield from self.write(DMA + HF[f"DMA_{name}"], word)

    def wait(self):
        """Polls until the DMA master has no bursts left, and returns its status register."""
        for _ in range(100):
            status = yield from self.read(DMA + HF["DMA_COMMAND"])
            if not status & HF["DMA_BURSTS_LEFT"]:
                return status
        raise AssertionError("the DMA master does not finish")


def channel_state_after(state, register, term, reads=0, writes=0):
    """A device channel's state after an access to `register` that adds `term` to its hash."""
    hashed = state & 0xFFFF
    if register >= HF["DEVICE_HASH"]:
        hashed = hashed * 0x1_0001 >> 16 - HF["DEVICE_ROTATION"]
    counts = [(state >> 16) + reads & 0xFF, (state >> 24) + writes & 0xFF]
    return hashed + term & 0xFFFF | counts[0] << 16 | counts[1] << 24


@pytest.mark.parametrize("width", [32, 64])
def test_each_access_counts_once_in_its_own_channel_on_any_bus(width):
    bench, rng = Bench(width), random.Random(2)

    def hart():
        """Makes random accesses to two channels, and compares their states with a model's."""
        states = {BASE + n * HF["DEVICE_CHANNEL_BYTES"]: rng.getrandbits(32) for n in (0, 30)}
        for channel, state in states.items():
            yield from bench.write(channel + HF["DEVICE_STATE"], state)
        for _ in range(60):
            channel = rng.choice([*states])
            register = HF["DEVICE_SUM"] + rng.randrange(3) * HF["DEVICE_REGISTER_BYTES"]
            if rng.random() < 0.3:
                assert (yield from bench.read(channel + register)) == states[channel]
                assert (yield from bench.read(channel + register + 4)) == 0
                states[channel] = channel_state_after(
                    states[channel], register, HF["DEVICE_READ_TERM"], reads=1
                )
                continue
            span = 8 if register == HF["DEVICE_SUM"] else 4
            size = rng.choice([1, 2, 4, span])
            offset, value = rng.randrange(0, span, size), rng.getrandbits(8 * size)
            yield from bench.write(channel + register + offset, value, size)
            for half in {offset // 4, (offset + size - 1) // 4}:
                word = value << 8 * offset >> 32 * half
                lanes = (1 << size) - 1 << offset & 0xF << 4 * half
                term = word ^ word >> 16 ^ lanes * 0x101
                states[channel] = channel_state_after(states[channel], register, term, writes=1)
        for channel, state in [*states.items()] * 2:
            assert (yield from bench.read(channel + HF["DEVICE_STATE"])) == state
        assert (yield from bench.read(BASE - 32)) == OTHER_DATA

    bench.run(hart())


def test_the_dma_master_writes_the_selected_bytes_and_digests_what_it_reads():
    bench, first = Bench(32), 0x1122_3344
    shape = {"size": 3, "last_beat": 1, "last_burst": 2, "gap": 3}
    beats = [RAM + 0x40 * burst + 8 * beat for burst in range(3) for beat in range(2)]

    def hart():
        """Has the DMA master write some bytes and read them back, and checks both results."""
        yield from bench.start(RAM, 0x40, first, 0xF3, writes=1, **shape)
        assert (yield from bench.wait()) == 0
        assert len(bench.ram) == 6 * len(beats)
        digest = 7
        for index, address in enumerate(beats):
            low, high = (first + (2 * index + half) * HF["DMA_STEP"] for half in range(2))
            assert word_of(bench.ram, address, 8) == low & 0xFFFF | high << 32
            digest = 3 * digest + (high & 0xFF00) & 0xFFFF_FFFF
        yield from bench.start(RAM, 0x40, 7, 0x20, **shape)
        assert (yield from bench.wait()) == 0
        assert (yield from bench.read(DMA + HF["DMA_VALUE"])) == digest

    bench.run(hart())


def test_a_held_dma_master_leaves_the_port_to_the_readback_and_notes_an_overrun():
    bench = Bench(64)
    bench.ram[RAM + 8] = 0x5A

    def hart():
        """With `hold` high: starts a DMA transfer, writes a register early, and reads `other`."""
        yield bench.dma.hold.eq(1)
        yield from bench.start(RAM, 0, 1, 0x01, size=3, writes=1)
        yield from bench.write(DMA + HF["DMA_VALUE"], 2)
        yield from send(bench.dma.other.ar, addr=RAM + 8)
        assert (yield from receive(bench.dma.other.r, "data")) == 0x5A
        assert RAM not in bench.ram
        yield bench.dma.hold.eq(0)
        assert (yield from bench.wait()) == HF["DMA_OVERRUN"]
        assert bench.ram[RAM] == 1

    bench.run(hart())


@pytest.mark.parametrize("writes", [0, 1])
def test_an_error_of_the_port_is_flagged(writes):
    bench = Bench(64)

    def hart():
        """Starts a DMA transfer that the AXI port answers with an error."""
        yield [bench.axi.b.resp.eq(2), bench.axi.r.resp.eq(2)]
        yield from bench.start(RAM, 0, 0, 0xFF, size=3, writes=writes)
        assert (yield from bench.wait()) == HF["DMA_REFUSED"]

    bench.run(hart())
