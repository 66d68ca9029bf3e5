"""Reaches a RISC-V debug module through its JTAG DTM, as the debug specification 0.13 and 1.0 say.

The first access after a reset measures the IR, and reads IDCODE and `dtmcs`. Each access is then
two scans of `dmi`: the request, and a no-op that collects the result. A busy DTM is cleared and
asked again, with more idle clocks from then on. The TAP must be alone on its chain.
"""

from litex.gen import LiteXModule
from migen import FSM, Array, C, Cat, If, Mux, NextState, NextValue, ResetInserter, Signal

from .bus import inner_bus
from .debug_bridge import DMI_READ, DMI_WRITE
from .jtag_scanner import FLUSH_BITS, JtagScanner
from .registers import HF, word

#: The JTAG instructions that select the DTM's `dtmcs` and `dmi` registers.
IR_DTMCS, IR_DMI = 0x10, 0x11
#: The least length in bits of a DTM's JTAG instruction register, by the debug specification.
MIN_IR_LENGTH = 5
#: The `version` field of `dtmcs` for the debug specifications 0.13 and 1.0.
DTM_VERSION = 1
#: The bits of `dtmcs` that clear a DMI error, and that abort the DMI's current operation.
DMIRESET, DMIHARDRESET = 1 << 16, 1 << 17
#: The value of `dmi.op` by which the DTM says that its last operation is still in progress.
DMI_BUSY = 3
#: The widths of the fields of the DTM's `dmi` register: the operation (2 bits) and the data (32
#: bits) together, and the address above them.
RESULT_BITS, ADDRESS_BITS = 34, 7
#: The most retries of one access on a busy DTM. With this limit the longest access takes some 5,000
#: cycles, and so ends before the SoC's bus times out.
MAX_RETRIES = 6


class JtagBridge(LiteXModule):
    """Maps word n of `bus` to register n of the debug module. A read that fails gives zero.

    A write is acknowledged at once, since UARTBone loses the bytes that arrive during an access.
    """

    def __init__(self) -> None:
        self.bus = bus = inner_bus()
        #: Must be high while the DTM is in reset.
        self.reset = Signal()
        self.scanner = scanner = JtagScanner(RESULT_BITS + ADDRESS_BITS, RESULT_BITS)
        self.pads = scanner.pads

        address, write, data = Signal(ADDRESS_BITS + 1), Signal(), Signal(32)
        pending, finish, answer = Signal(), Signal(), Signal(32)
        self.sync += [
            bus.ack.eq(0),
            If(
                pending,
                If(finish | self.reset, pending.eq(0), bus.ack.eq(~write & bus.cyc)),
                bus.dat_r.eq(answer),
            ).Elif(
                bus.cyc & bus.stb & ~bus.ack,
                [pending.eq(1), bus.ack.eq(bus.we)],
                [address.eq(bus.adr), write.eq(bus.we), data.eq(bus.dat_w)],
            ),
        ]

        idcode, dtmcs, idle_clocks = Signal(32), Signal(15), Signal.like(scanner.idle_clocks)
        known, issued, failed = Signal(), Signal(), Signal()
        retries = Signal(max=MAX_RETRIES + 1)
        version, abits, idle_hint = dtmcs[:4], dtmcs[4:10], dtmcs[12:]
        status, result = scanner.received[:2], scanner.received[2:]
        self.fsm = fsm = ResetInserter()(FSM(reset_state="IDLE"))
        self.comb += [fsm.reset.eq(self.reset), scanner.reset.eq(self.reset)]

        def scan(state: str, settings: dict[str, object], *then: object) -> None:
            """Adds an FSM state that runs a JTAG scan, with `settings` as the scanner's inputs.

            The statements in `then` take effect when the scan is done.
            """
            inputs = [getattr(scanner, name).eq(value) for name, value in settings.items()]
            fsm.act(state, scanner.start.eq(1), inputs, If(scanner.done, *then))

        def ir(instruction: int) -> dict[str, object]:
            """The scanner's settings that load `instruction` into the JTAG instruction register."""
            return {"is_ir": 1, "length": scanner.ir_length, "value": instruction}

        dmi = {"length": abits + RESULT_BITS, "idle_clocks": idle_clocks | idle_hint}
        dispatch, clear = NextState("DISPATCH"), NextState("SELECT-DTMCS")
        retry = [
            If(retries == MAX_RETRIES, NextValue(failed, 1)),
            NextValue(retries, retries + 1),
            NextValue(idle_clocks, Cat(1, idle_clocks)),
            clear,
        ]
        fsm.act(
            "IDLE",
            [NextValue(signal, 0) for signal in (issued, failed, retries)],
            If(pending, If(known, dispatch).Else(NextState("RESET"))),
        )
        scan("RESET", {"reset_tap": 1}, NextValue(known, 1), NextState("IDCODE"))
        scan("IDCODE", {"length": 32}, NextValue(idcode, result), NextState("MEASURE"))
        scan("MEASURE", {"is_ir": 1, "measure": 1, "length": 2 * FLUSH_BITS}, NextState("MEASURED"))
        has_ir = (scanner.ir_length >= MIN_IR_LENGTH) & (scanner.ir_length < FLUSH_BITS)
        fsm.act("MEASURED", If(has_ir, clear).Else(dispatch))
        scan("SELECT-DTMCS", ir(IR_DTMCS), NextState("DTMCS"))
        scan(
            "DTMCS",
            {"length": 32, "value": Mux(failed, DMIRESET | DMIHARDRESET, DMIRESET)},
            NextValue(dtmcs, result),
            NextState("SELECT-DMI"),
        )
        scan("SELECT-DMI", ir(IR_DMI), dispatch)

        own = {HF.JTAG_IDCODE: idcode, HF.JTAG_DTMCS: dtmcs, HF.JTAG_IR_LENGTH: scanner.ir_length}
        assert [word(offset - HF.DEBUG) for offset in own] == [0x80, 0x81, 0x82]
        end = [finish.eq(1), NextState("IDLE")]
        fsm.act(
            "DISPATCH",
            If(address[ADDRESS_BITS], answer.eq(Array(own.values())[address[:2]]), end)
            .Elif(failed | (version != DTM_VERSION), end)
            .Elif(issued, NextState("RESULT"))
            .Else(NextState("REQUEST")),
        )
        operation = Mux(write, C(DMI_WRITE, 2), C(DMI_READ, 2))
        # While the DTM reports an error it ignores the request that is scanned in, so retry it.
        scan(
            "REQUEST",
            dmi | {"value": Cat(operation, data, address[:ADDRESS_BITS])},
            If(status == 0, NextValue(issued, 1), NextState("RESULT")).Else(retry),
        )
        # If the DTM is busy here it has already taken the request. Repeat only the no-op, so that a
        # write happens once.
        scan(
            "RESULT",
            dmi,
            If(status == 0, answer.eq(result), end)
            .Elif(status == DMI_BUSY, retry)
            .Else(NextValue(failed, 1), clear),
        )
