"""The rerun loop: a sequencer that follows a script, which the host uploads with each program.

The sequencer needs no hart, since the CPU is under test, and acts only while the harts are stopped.

| Operation | Does |
|---|---|
| END | stops |
| COPY | writes the `count` words that follow the command to the offset `operand` |
| FILL | writes the one word that follows the command to the offset `operand`, `count` times |
| SEED | writes the run's timing seed to the offset `operand` |
| WAIT | waits for the run and the cache read-back, and stops unless both succeeded |
| END_IF_LAST | stops after the last run, whose state is left for the host to check |
| AGAIN | goes on at the offset `operand` with the next run and seed |
| SUM | folds `count` words into the digest |
| CHECK | stops with a mismatch unless the digest is `operand`, and resets the digest |
| OPEN, APPEND, CLOSE | start a log, add `count` words, end it. OPEN's operand: label and salt |
"""

from litex.gen import LiteXModule
from migen import FSM, Case, Cat, If, Mux, NextState, NextValue, Signal

from .bus import ADDRESS_BITS, inner_bus
from .log_buffer import LogBuffer
from .registers import HF
from .xorshift import xorshift


class Sequencer(LiteXModule):
    """Runs a rerun script as a master of the inner bus, and appends its logs to `log`."""

    def __init__(self, log: LogBuffer) -> None:
        self.bus = bus = inner_bus()
        #: A pulse of `restart` starts the script at the offset `script`, or stops if that is 0.
        self.script = Signal(32)
        self.restart = Signal()
        self.first_seed = Signal(32)
        self.last_run = Signal(32 - HF.LABEL_BITS)
        #: `at_rest`: the run and the cache read-back have ended. `went_well`: both have succeeded.
        self.at_rest = Signal()
        self.went_well = Signal()

        self.seed = Signal(32)
        self.run = run = Signal.like(self.last_run)
        self.busy = Signal()
        self.mismatch = Signal()

        pc, operation, count = Signal(ADDRESS_BITS), Signal(4), Signal(HF.COUNT_BITS)
        operand, value, seed_offset = Signal(32), Signal(32), Signal(32)
        digest, pending = Signal(32), Signal()
        next_digest = xorshift(self, digest ^ bus.dat_r, 32)
        fetch = [bus.cyc.eq(1), bus.adr.eq(pc), If(bus.ack, NextValue(pc, pc + 1))]
        advance = [NextValue(operand, operand + 4), NextValue(count, count - 1)]
        stop, next_command = NextState("IDLE"), NextState("OPERATION")

        self.fsm = fsm = FSM(reset_state="IDLE")
        self.comb += [
            [bus.stb.eq(bus.cyc), bus.sel.eq(0b1111), bus.dat_w.eq(value)],
            self.seed.eq(self.first_seed + seed_offset),
            self.busy.eq(~fsm.ongoing("IDLE") | pending | self.restart),
        ]
        # A restart waits for the end of a command, so that no access is cut short.
        self.sync += If(self.restart, pending.eq(1)).Elif(fsm.ongoing("IDLE"), pending.eq(0))
        fsm.act(
            "IDLE",
            If(
                pending & (self.script != 0),
                NextValue(pc, self.script[2:]),
                [NextValue(signal, 0) for signal in (run, seed_offset, self.mismatch)],
                NextValue(digest, HF.DIGEST_START),
                log.clear.eq(1),
                next_command,
            ),
        )
        fsm.act(
            "OPERATION",
            fetch,
            If(bus.ack, NextValue(operation, bus.dat_r), NextValue(count, bus.dat_r[4:])),
            If(bus.ack, NextState("OPERAND")),
        )
        fsm.act("OPERAND", fetch, If(bus.ack, NextValue(operand, bus.dat_r), NextState("DECODE")))
        actions = {
            HF.OP_COPY: NextState("LOAD"),
            HF.OP_FILL: NextState("LOAD"),
            HF.OP_SEED: [NextValue(value, self.seed), NextState("STORE")],
            HF.OP_WAIT: If(self.at_rest, If(self.went_well, next_command).Else(stop)),
            HF.OP_END_IF_LAST: If(run == self.last_run, stop).Else(next_command),
            HF.OP_AGAIN: [
                NextValue(pc, operand[2:]),
                NextValue(run, run + 1),
                NextValue(seed_offset, seed_offset + HF.SEED_STEP),
                next_command,
            ],
            HF.OP_SUM: NextState("GATHER"),
            HF.OP_CHECK: [
                NextValue(digest, HF.DIGEST_START),
                If(digest == operand, next_command).Else(NextValue(self.mismatch, 1), stop),
            ],
            HF.OP_OPEN: If(~log.full, log.append.eq(1), next_command),
            HF.OP_APPEND: NextState("GATHER"),
            HF.OP_CLOSE: [log.close.eq(1), next_command],
            "default": stop,
        }
        fsm.act("DECODE", If(pending, stop).Else(Case(operation, actions)))
        fsm.act("LOAD", fetch, If(bus.ack, NextValue(value, bus.dat_r), NextState("STORE")))
        fsm.act(
            "STORE",
            [bus.cyc.eq(1), bus.we.eq(1), bus.adr.eq(operand[2:])],
            If(
                bus.ack,
                advance,
                If(count == 1, next_command).Elif(operation == HF.OP_COPY, NextState("LOAD")),
            ),
        )
        appending, opening = operation == HF.OP_APPEND, operation == HF.OP_OPEN
        fsm.act(
            "GATHER",
            bus.adr.eq(operand[2:]),
            If(appending & log.full, If(pending, stop)).Else(
                bus.cyc.eq(1),
                If(
                    bus.ack,
                    advance,
                    If(appending, log.append.eq(1)).Else(NextValue(digest, next_digest)),
                    If(count == 1, next_command),
                ),
            ),
        )
        self.comb += [
            log.data.eq(Mux(opening, Cat(operand[: HF.LABEL_BITS], run), bus.dat_r)),
            log.identity.eq(Mux(opening, operand, bus.dat_r)),
        ]
