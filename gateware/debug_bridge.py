"""The RISC-V debug module's registers as a window on the host's bus."""

from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from migen import If, Mux, Record, Signal

DMI_READ, DMI_WRITE = 1, 2
WINDOW_SIZE = 4 * 128
TIMEOUT_CYCLES = 255


class DebugBridge(LiteXModule):
    """Word n of `bus` is DMI register n. An access that gets no answer in time reads as zero."""

    def __init__(self, dmi: Record) -> None:
        self.bus = bus = wishbone.Interface(data_width=32, address_width=32, addressing="word")

        patience = Signal(max=TIMEOUT_CYCLES + 1)
        self.sync += [
            bus.ack.eq(0),
            If(dmi.req_ready, dmi.req_valid.eq(0)),
            If(
                patience != 0,
                patience.eq(patience - 1),
                If(
                    dmi.resp_valid | (patience == 1),
                    patience.eq(0),
                    dmi.req_valid.eq(0),
                    bus.dat_r.eq(Mux(dmi.resp_valid, dmi.resp_data, 0)),
                    bus.ack.eq(1),
                ),
            ).Elif(
                bus.cyc & bus.stb & ~bus.ack,
                patience.eq(TIMEOUT_CYCLES),
                dmi.req_valid.eq(1),
                dmi.req_addr.eq(bus.adr),
                dmi.req_op.eq(Mux(bus.we, DMI_WRITE, DMI_READ)),
                dmi.req_data.eq(bus.dat_w),
            ),
        ]
