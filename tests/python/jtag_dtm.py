"""A JTAG DTM for tests, after the RISC-V debug specification. Its DMI is a Wishbone master."""

from litex.gen import LiteXModule
from migen import C, Case, Cat, If, Mux, Signal

from hartfuzz_soc.gateware.bus import inner_bus

#: The arbitrary value of the model's JTAG IDCODE register.
IDCODE = 0x1234_5679
# Each TAP state's successors, with TMS low and high. The model powers up in the first state.
TAP = {
    "pause-ir": ("pause-ir", "exit2-ir"),
    "reset": ("idle", "reset"),
    "idle": ("idle", "select-dr"),
    "select-dr": ("capture-dr", "select-ir"),
    "select-ir": ("capture-ir", "reset"),
}
for side in ("dr", "ir"):
    TAP |= {
        f"capture-{side}": (f"shift-{side}", f"exit1-{side}"),
        f"shift-{side}": (f"shift-{side}", f"exit1-{side}"),
        f"exit1-{side}": (f"pause-{side}", f"update-{side}"),
        f"pause-{side}": (f"pause-{side}", f"exit2-{side}"),
        f"exit2-{side}": (f"shift-{side}", f"update-{side}"),
        f"update-{side}": ("idle", "select-dr"),
    }
#: The number that encodes each TAP state, by the state's name.
CODE = {name: code for code, name in enumerate(TAP)}


class Dtm(LiteXModule):
    """A JTAG DTM whose operations stay busy for `latency` clocks of TCK and until `dmi` answers."""

    def __init__(self, pads, ir_length=5, abits=7, idle=0, latency=0, version=1):
        self.dmi = dmi = inner_bus()
        self.busy_captures = Signal(16)
        state, last_tck = Signal(4), Signal()
        ir, ir_shift, dr = Signal(ir_length), Signal(ir_length), Signal(abits + 34)
        error, remaining, result = Signal(2), Signal(16), Signal(32)
        busy = dmi.cyc | (remaining != 0)
        status = Mux((error == 0) & busy, C(3, 2), error)
        dtmcs = Cat(C(version, 4), C(abits, 6), error, C(idle, 3))

        def shift(length):
            """The statement that shifts TDI into a data register of `length` bits."""
            return dr.eq(Cat(dr[1:length], pads.tdi) if length > 1 else pads.tdi)

        capture_dmi = [
            dr.eq(Cat(status, result)),
            error.eq(status),
            If(busy, self.busy_captures.eq(self.busy_captures + 1)),
        ]
        update_dmi = If(
            (error == 0) & (dr[:2] != 0),
            [dmi.cyc.eq(1), dmi.we.eq(dr[1]), dmi.dat_w.eq(dr[2:34]), dmi.adr.eq(dr[34:])],
            remaining.eq(latency),
        )
        update_dtmcs = [If(dr[16] | dr[17], error.eq(0)), If(dr[17], dmi.cyc.eq(0))]
        actions = {
            "reset": ir.eq(1),
            "capture-ir": ir_shift.eq(1),
            "shift-ir": ir_shift.eq(Cat(ir_shift[1:], pads.tdi)),
            "update-ir": ir.eq(ir_shift),
            "capture-dr": Case(
                ir, {1: dr.eq(IDCODE), 0x10: dr.eq(dtmcs), 0x11: capture_dmi, "default": dr.eq(0)}
            ),
            "shift-dr": Case(
                ir, {1: shift(32), 0x10: shift(32), 0x11: shift(len(dr)), "default": shift(1)}
            ),
            "update-dr": Case(ir, {0x10: update_dtmcs, 0x11: update_dmi}),
        }
        steps = {
            CODE[name]: [actions.get(name, []), state.eq(Mux(pads.tms, CODE[high], CODE[low]))]
            for name, (low, high) in TAP.items()
        }
        self.comb += dmi.stb.eq(dmi.cyc)
        self.sync += [
            last_tck.eq(pads.tck),
            If(dmi.ack | dmi.err, dmi.cyc.eq(0), result.eq(dmi.dat_r), If(dmi.err, error.eq(2))),
            If(
                pads.tck & ~last_tck,
                If(remaining != 0, remaining.eq(remaining - 1)),
                Case(state, steps),
            ),
            If(
                ~pads.tck & last_tck,
                pads.tdo.eq(Mux(state == CODE["shift-ir"], ir_shift[0], dr[0])),
            ),
        ]
