"""Maps a CPU's debug bus into the host's address space. A read that times out gives zero."""

from collections.abc import Sequence

from litex.gen import LiteXModule
from migen import Array, If, Mux, Record, Signal

from .bus import inner_bus

DMI_READ, DMI_WRITE = 1, 2
#: The cycles after which an unanswered access to the debug bus is ended.
TIMEOUT_CYCLES = 255

#: The signals of a RISC-V debug module interface (DMI), with their widths.
DMI_LAYOUT = [
    ("req_valid", 1),
    ("req_ready", 1),
    ("req_addr", 7),
    ("req_op", 2),
    ("req_data", 32),
    ("resp_valid", 1),
    ("resp_data", 32),
]
#: The signals of the bus of VexRiscv's DebugPlugin, with their widths.
VEXRISCV_LAYOUT = [
    ("cmd_valid", 1),
    ("cmd_ready", 1),
    ("cmd_payload_wr", 1),
    ("cmd_payload_address", 8),
    ("cmd_payload_data", 32),
    ("rsp_data", 32),
]


class Bridge(LiteXModule):
    """The base class of debug bridges: latches an access of `bus`, and raises `offered`.

    A subclass raises `accepted` when the CPU takes the access, and `answered` when it replies.
    """

    def __init__(self) -> None:
        self.bus = bus = inner_bus()
        self.offered, self.accepted, self.answered = Signal(), Signal(), Signal()
        self.address, self.write, self.data = Signal(10), Signal(), Signal(32)
        self.answer = Signal(32)

        cycles_left = Signal(max=TIMEOUT_CYCLES + 1)
        self.sync += [
            bus.ack.eq(0),
            If(self.accepted, self.offered.eq(0)),
            If(
                cycles_left != 0,
                cycles_left.eq(cycles_left - 1),
                If(
                    self.answered | (cycles_left == 1),
                    cycles_left.eq(0),
                    self.offered.eq(0),
                    bus.dat_r.eq(Mux(self.answered, self.answer, 0)),
                    bus.ack.eq(1),
                ),
            ).Elif(
                bus.cyc & bus.stb & ~bus.ack,
                cycles_left.eq(TIMEOUT_CYCLES),
                self.offered.eq(1),
                [self.address.eq(bus.adr), self.write.eq(bus.we), self.data.eq(bus.dat_w)],
            ),
        ]


class DmiBridge(Bridge):
    """Maps word n of `bus` to register n of a RISC-V debug module, through its DMI."""

    def __init__(self) -> None:
        super().__init__()
        self.dmi = dmi = Record(DMI_LAYOUT)
        self.comb += [
            dmi.req_valid.eq(self.offered),
            dmi.req_addr.eq(self.address),
            dmi.req_op.eq(Mux(self.write, DMI_WRITE, DMI_READ)),
            dmi.req_data.eq(self.data),
            self.accepted.eq(dmi.req_ready),
            self.answered.eq(dmi.resp_valid),
            self.answer.eq(dmi.resp_data),
        ]


class VexRiscvBridge(Bridge):
    """Maps the DebugPlugin of each VexRiscv hart to 256 bytes of the host's address space."""

    def __init__(self, harts: int) -> None:
        super().__init__()
        self.ports: Sequence[Record] = [Record(VEXRISCV_LAYOUT) for _ in range(harts)]
        hart = self.address[6:]
        for index, port in enumerate(self.ports):
            self.comb += [
                port.cmd_valid.eq(self.offered & (hart == index)),
                port.cmd_payload_wr.eq(self.write),
                port.cmd_payload_address[2:].eq(self.address),
                port.cmd_payload_data.eq(self.data),
            ]
        self.comb += [
            self.accepted.eq(self.offered & Array(port.cmd_ready for port in self.ports)[hart]),
            self.answer.eq(Array(port.rsp_data for port in self.ports)[hart]),
        ]
        self.sync += self.answered.eq(self.accepted)
