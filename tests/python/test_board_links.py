"""The gateware between a board's pins and its bus, in Migen's simulator."""

import zlib

from litedram.modules import MT48LC16M16
from litedram.phy.model import SDRAMPHYModel
from litex.gen.sim import run_simulation
from migen import Module, Record, passive

from hartfuzz_soc.gateware.frame_buffer import FrameBuffer
from hartfuzz_soc.gateware.frame_filter import FrameFilter, addressed_to
from hartfuzz_soc.gateware.queued_uart import QueuedUartBone
from hartfuzz_soc.gateware.sdram import Sdram

MAC, EVERYONE = bytes.fromhex("10e2d5000032"), b"\xff" * 6
# These addresses are reserved for documentation. The tests send nothing to any network.
IP, OTHER_IP = bytes([192, 0, 2, 50]), bytes([192, 0, 2, 51])


def frame(mac, kind, offset, address, length=60, preamble=7):
    """An Ethernet frame to `mac` of EtherType `kind`, with the IP `address` at byte `offset`."""
    body = bytearray(mac + bytes(6) + kind + bytes(length - 14))
    body[offset : offset + 4] = address
    return b"\x55" * preamble + b"\xd5" + body + zlib.crc32(body).to_bytes(4, "little")


def ipv4(mac, address, **shape):
    """An IPv4 frame to `mac` and the IP `address`. `shape` may set `length` and `preamble`."""
    return frame(mac, b"\x08\x00", 30, address, **shape)


def arp(address):
    """A broadcast ARP frame that asks for the IP `address`."""
    return frame(EVERYONE, b"\x08\x06", 38, address)


def test_only_whole_frames_for_this_board_get_through():
    top, received = Module(), [b""]
    top.submodules.filter = FrameFilter(addressed_to(int.from_bytes(MAC, "big"), "192.0.2.50"))
    top.submodules.buffer = FrameBuffer(size=256)
    top.comb += [top.filter.source.connect(top.buffer.sink), top.buffer.source.ready.eq(1)]
    sink, source = top.filter.sink, top.buffer.source
    good = [ipv4(MAC, IP), arp(IP), ipv4(MAC, IP, length=70, preamble=3)]
    flipped = good[0][:60] + b"\x01" + good[0][61:]
    bad = [
        [flipped, good[0][:-1], b"\x55\x55"],
        [ipv4(MAC, OTHER_IP), ipv4(EVERYONE, IP)],
        [arp(OTHER_IP), ipv4(MAC, IP, length=59)],
    ]

    def phy():
        """Plays the Ethernet PHY: sends each good frame after some bad ones."""
        for each in (each for some, one in zip(bad, good, strict=True) for each in [*some, one]):
            for index, byte in enumerate(each, 1):
                yield [sink.valid.eq(1), sink.data.eq(byte), sink.last.eq(index == len(each))]
                yield
            yield sink.valid.eq(0)
            yield
        for _ in range(90):
            yield

    @passive
    def mac():
        """Plays the Ethernet MAC: collects the frames that get through in `received`."""
        while True:
            if (yield source.valid):
                received[-1] += bytes([(yield source.data)])
                received.extend([b""] * (yield source.last))
            yield

    run_simulation(top, [phy(), mac()])
    assert received == [*good, b""]


def test_reads_sent_back_to_back_are_answered_at_a_rate_beyond_the_bus_clock():
    """12 Mbaud from a 100 MHz oscillator, with the bus at 16 MHz."""
    pads, answer = Record([("tx", 1), ("rx", 1)]), bytearray()
    pads.rx.reset = 1
    uart = QueuedUartBone(pads, 12_000_000, 16_000_000, "uart", 100_000_000)
    uart.comb += [uart.bus.ack.eq(uart.bus.cyc), uart.bus.dat_r.eq(~uart.bus.adr)]
    cycles_per_bit = 100 / 12

    def host_sends():
        """Sends two UARTBone read commands on the RX pin, with no gap between them."""
        request = bytes([2, 2, 0, 0, 0, 0x10, 2, 1, 0, 0, 0, 0x20])
        bits = [(1 << 9 | byte << 1) >> bit & 1 for byte in request for bit in range(10)]
        for cycle in range(int(len(bits) * cycles_per_bit)):
            yield pads.rx.eq(bits[int(cycle / cycles_per_bit)])
            yield
        for _ in range(750):
            yield

    @passive
    def host_receives():
        """Decodes the bytes on the TX pin into `answer`."""
        while True:
            while (yield pads.tx):
                yield
            levels = []
            for _ in range(int(9.5 * cycles_per_bit)):
                levels.append((yield pads.tx))
                yield
            answer.append(sum(levels[int((n + 1.5) * cycles_per_bit)] << n for n in range(8)))

    clocks = {"uart": 10, "sys": 62}
    run_simulation(uart, {"uart": [host_sends(), host_receives()]}, clocks)
    assert answer.hex() == "ffffffefffffffeeffffffdf"


class SmallChip(MT48LC16M16):
    """An SDRAM chip with few banks and columns, so that Migen simulates it quickly."""

    nbanks, nrows, ncols = 2, 2048, 8


def test_the_sdram_is_powered_up_before_its_first_access(monkeypatch):
    monkeypatch.setattr("hartfuzz_soc.gateware.sdram.POWER_UP_SECONDS", 1e-6)
    monkeypatch.setattr("hartfuzz_soc.gateware.sdram.COMMAND_SECONDS", 1e-7)
    chip, commands = SmallChip(32e6, "1:1"), []
    # Model only two of the chip's rows: all of them would take Migen minutes to simulate.
    rows = type("Rows", (SmallChip,), {"nrows": 2})(32e6, "1:1")
    rows.geom_settings.addressbits = chip.geom_settings.addressbits
    sdram = Sdram(SDRAMPHYModel(rows, data_width=16, clk_freq=32e6), chip, 128)
    pins = sdram.phy.dfi.p0
    names = {(0, 0, 0): "mode", (0, 0, 1): "refresh", (0, 1, 0): "precharge", (0, 1, 1): "activate"}

    def master():
        """Writes a word of the SDRAM, overwrites one byte of it, and reads it back."""
        yield from sdram.bus.write(1, (1 << 128) // 255 * 0x11)
        yield from sdram.bus.write(1, 0xAB << 72, sel=1 << 9)
        assert (yield from sdram.bus.read(1)) == 0x111111111111AB11_1111111111111111

    @passive
    def watch():
        """Records in `commands` each command that the SDRAM's pins show."""
        while True:
            if not (yield pins.cs_n):
                commands.append(names.get(tuple((yield [pins.ras_n, pins.cas_n, pins.we_n]))))
                assert (yield pins.cke)
            yield

    run_simulation(sdram, [master(), watch()])
    power_up = ["precharge", "mode", "precharge", "refresh", "refresh", "mode"]
    assert [name for name in commands if name][:7] == [*power_up, "activate"]
