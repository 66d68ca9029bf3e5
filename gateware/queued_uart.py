"""UARTBone, LiteX's bridge from a serial port to the bus, with a queue for received bytes.

LiteX's own UARTBone loses the bytes that arrive while it replies or waits for the bus. So each read
costs a round trip, which takes 1 to 16 ms on a USB serial port. With a queue, many reads share one
round trip.
"""

from litex.gen import LiteXModule
from litex.soc.cores.uart import UARTPHY, Stream2Wishbone
from litex.soc.integration.soc import SoC
from litex.soc.interconnect import stream
from migen import ClockDomainsRenamer, Record

#: The size of the receive queue, which is small enough for LUT RAM.
QUEUE_BYTES = 128
#: The fewest clock cycles that a bit may last, because LiteX's receiver samples up to three cycles
#: after the middle of a bit.
CYCLES_PER_BIT = 8
#: The layout of a LiteX stream that carries one byte at a time.
BYTE = [("data", 8)]


class QueuedUartBone(LiteXModule):
    """UARTBone with its pins in the clock `domain` at `pin_clock` Hz, its bus at `bus_clock`."""

    def __init__(
        self, pads: Record, baud: int, bus_clock: int, domain: str, pin_clock: int
    ) -> None:
        self.phy = phy = ClockDomainsRenamer(domain)(UARTPHY(pads, pin_clock, baud))
        self.bridge = bridge = Stream2Wishbone(clk_freq=bus_clock)
        self.bus = bridge.wishbone
        self.received = (
            stream.SyncFIFO(BYTE, QUEUE_BYTES)
            if domain == "sys"
            else stream.ClockDomainCrossing(BYTE, domain, "sys", QUEUE_BYTES)
        )
        self.to_send = stream.ClockDomainCrossing(BYTE, "sys", domain, 4)
        self.comb += [
            phy.source.connect(self.received.sink),
            self.received.source.connect(bridge.sink),
            bridge.source.connect(self.to_send.sink),
            self.to_send.source.connect(phy.sink),
        ]


def add_queued_uartbone(soc: SoC, baud: int, domain: str = "sys", pin_clock: int = 0) -> None:
    """Adds UARTBone on the pins `serial`. A `domain` other than "sys" needs `pin_clock`, in Hz."""
    pads, clock = soc.platform.request("serial"), soc.sys_clk_freq
    soc.uartbone = QueuedUartBone(pads, baud, clock, domain, pin_clock or clock)
    soc.uartbone.autocsr_exclude = set(vars(soc.uartbone))
    soc.bus.add_master("uartbone", soc.uartbone.bus)
    soc.add_constant("hartfuzz_baud", baud)
    soc.add_constant("hartfuzz_uart_queue", QUEUE_BYTES)
