"""The log packer in Migen's simulator. The host's unpacker is tested on the same sample."""

import json
from pathlib import Path

from litex.gen.sim import run_simulation
from migen import passive

from hartfuzz_soc.gateware.log_packer import LogPacker
from hartfuzz_soc.gateware.registers import HF, word

#: Sample logs, the table that describes them, and the packed stream that they must give.
SAMPLE = json.loads(Path(__file__).with_name("packed_logs.json").read_text())
#: The words of all the sample's logs, as they lie in the log buffer.
LOGGED = [value for log in SAMPLE["logs"] for value in log]
#: The offset and the size of the script area, and the size of the log buffer.
AREA, AREA_BYTES, LOG_BYTES = HF.BANKS + 0xC000, 128, 512
#: The size of the ring buffer that holds the packed stream.
RING_WORDS = word(AREA_BYTES) // HF.PACKED_SHARE


@passive
def serve(bus, memory):
    """Plays a Wishbone slave on `bus`. `memory` maps word addresses to words."""
    while True:
        yield
        if (yield bus.cyc):
            address = yield bus.adr
            if (yield bus.we):
                memory[address] = yield bus.dat_w
            yield [bus.dat_r.eq(memory.get(address, 0)), bus.ack.eq(1)]
            yield
            assert (yield bus.cyc), "an access was cut short"
            yield bus.ack.eq(0)


def pulse(signal):
    """Sets `signal` high for one cycle, and low for the next."""
    yield signal.eq(1)
    yield
    yield signal.eq(0)
    yield


def simulate(host):
    """Simulates a `LogPacker` under the generator `host(packer, start, read_all)`."""
    packer, memory = LogPacker(LOG_BYTES, AREA_BYTES), {}

    def start():
        """Loads the sample's logs and table into memory, and starts the packer."""
        memory.clear()
        memory.update(enumerate(LOGGED, word(HF.LOG)))
        memory.update(enumerate(SAMPLE["table"], word(AREA) + 1))
        yield [packer.table.eq(AREA + 4), packer.logged.eq(len(LOGGED)), packer.flush.eq(1)]
        yield from pulse(packer.start)
        yield

    def read_all():
        """Reads the packed stream, but only when the ring is full, so that the packer must wait."""
        writer, stream, is_busy = packer.writer, [], True
        ring = word(AREA + AREA_BYTES) - RING_WORDS
        while is_busy:
            while (is_busy := (yield packer.busy)) and not (yield writer.full):
                yield
            for _ in range(60):
                yield
            head = yield writer.head
            stream += [memory[ring + index % RING_WORDS] for index in range(len(stream), head)]
            yield writer.tail.eq(head)
            yield
        return stream

    slaves = [serve(bus, memory) for bus in (packer.bus, packer.writer.bus)]
    run_simulation(packer, [host(packer, start, read_all), *slaves])


def test_the_stream_matches_the_sample_even_after_a_stopped_script():
    def host(packer, start, read_all):
        """Plays the host: stops the packer midway, restarts it, and reads the whole stream."""
        yield from start()
        for _ in range(101):
            yield
        yield from pulse(packer.stop)
        for _ in range(20):
            yield
        assert (yield [packer.busy, packer.taken, packer.writer.head]) == [0, 0, 0]
        yield from start()
        assert (yield from read_all()) == SAMPLE["stream"]

    assert len(SAMPLE["stream"]) > RING_WORDS
    simulate(host)
