"""Drives a JTAG TAP (IEEE 1149.1) from Run-Test/Idle through one scan and back."""

from litex.gen import LiteXModule
from migen import FSM, Cat, If, NextState, NextValue, Record, ResetInserter, Signal

#: The signals of a JTAG port, with their widths.
JTAG_LAYOUT = [("tck", 1), ("tms", 1), ("tdi", 1), ("tdo", 1)]
#: TMS high for five clocks resets a TAP from any state.
RESET_CLOCKS = 5
#: To measure the length of the instruction register, this many zeros are shifted in, and then as
#: many ones. The ones leave the BYPASS instruction selected.
FLUSH_BITS = 64


class JtagScanner(LiteXModule):
    """Performs one IR or DR scan for each `start`.

    TCK has a quarter of the clock's frequency. It runs during a scan, and with TMS high in `reset`.

    The inputs must hold from `start` until `done`. A scan sends `value` and then zeros, and keeps
    the first `kept_bits` that come out, at the top of `received`.
    """

    def __init__(self, sent_bits: int, kept_bits: int) -> None:
        self.pads = pads = Record(JTAG_LAYOUT)
        self.reset, self.start, self.done = Signal(), Signal(), Signal()
        #: Makes `start` reset the TAP instead of scanning.
        self.reset_tap = Signal()
        self.is_ir = Signal()
        #: With `is_ir`, makes the scan measure `ir_length` instead of sending `value`.
        self.measure = Signal()
        self.length = Signal(max=2 * FLUSH_BITS + 1)
        self.value = Signal(sent_bits)
        #: The number of extra TCK periods to spend in Run-Test/Idle after the scan.
        self.idle_clocks = Signal(6)
        self.received = Signal(kept_bits)
        self.ir_length = Signal(max=FLUSH_BITS + 1)

        phase, count, unsent = Signal(2), Signal.like(self.length), Signal(sent_bits)
        tms, tdo, step, last = Signal(), Signal(), Signal(), Signal()
        self.fsm = fsm = ResetInserter()(FSM(reset_state="STOPPED"))
        self.comb += [
            fsm.reset.eq(self.reset),
            pads.tck.eq(phase[1]),
            step.eq(phase == 3),
            last.eq(count + 1 == self.length),
        ]

        def clock(state: str, level: object, *then: object) -> None:
            """Adds an FSM state that lasts one period of TCK, with TMS at `level`.

            TCK's rising edge finds the TAP in `state`. `then` takes effect as the period ends.
            """
            fsm.act(state, tms.eq(level), If(step, *then))

        fsm.act(
            "STOPPED",
            tms.eq(self.reset),
            NextValue(count, 0),
            If(
                self.start & (phase == 0),
                If(self.reset_tap, NextState("ANY")).Else(NextState("RUN-TEST-IDLE")),
            ),
        )
        counted = NextValue(count, count + 1)
        clock("ANY", 1, counted, If(count == RESET_CLOCKS - 1, NextState("UPDATE")))
        clock("RUN-TEST-IDLE", 1, NextState("SELECT-DR"))
        to_capture = NextState("CAPTURE")
        clock("SELECT-DR", self.is_ir, If(self.is_ir, NextState("SELECT-IR")).Else(to_capture))
        clock("SELECT-IR", 0, to_capture)
        clock("CAPTURE", 0, NextState("SHIFT"))
        clock("SHIFT", last, counted, If(last, NextState("EXIT")))
        clock("EXIT", 1, NextState("UPDATE"))
        clock("UPDATE", 0, NextValue(count, 0), NextState("REST"))
        rested = If(count == self.idle_clocks, self.done.eq(1), NextState("STOPPED"))
        clock("REST", 0, counted, rested)

        stopped, shifting = fsm.ongoing("STOPPED"), fsm.ongoing("SHIFT")
        sends_ones = self.measure & (count >= FLUSH_BITS)
        self.sync += [
            If(~stopped | self.reset | (phase != 0), phase.eq(phase + 1)),
            # TMS and TDI change while TCK is low. TDO is sampled as TCK rises.
            If(phase == 0, pads.tms.eq(tms), pads.tdi.eq(unsent[0] | sends_ones)),
            If(phase == 1, tdo.eq(pads.tdo)),
            If(stopped & self.start, unsent.eq(self.value), If(self.measure, self.ir_length.eq(0))),
            If(
                shifting & step,
                unsent.eq(unsent[1:]),
                If(count < kept_bits, self.received.eq(Cat(self.received[1:], tdo))),
                If(sends_ones & ~tdo, self.ir_length.eq(self.ir_length + 1)),
            ),
        ]
