/* hartfuzz's window on a SoC's bus, as byte offsets. The gateware and the host both read this file. */
#ifndef HARTFUZZ_REGISTERS_H
#define HARTFUZZ_REGISTERS_H

/* Changes whenever the host must drive the gateware differently. */
#define HF_INTERFACE_VERSION 1
#define HF_WINDOW_SIZE 0x1000000

/* The link guard, which protects the host's accesses from a faulty link: see link_guard.py. */
#define HF_READ_DIGEST 0x0
#define HF_SEQUENCE 0x4
#define HF_WRITE_ADDRESS 0x8
#define HF_WRITE_DATA 0xc
#define HF_WRITE_KEY 0x10
/* A read of word n from here returns the status word. It first waits up to n cycles for the run to
 * end or the log to fill. */
#define HF_WAIT 0x4000
#define HF_MAX_WAIT 4095
/* Word n from here is the digest of block n of the two RAM banks. */
#define HF_CHECKSUMS 0x100000
#define HF_BLOCK_BYTES 128
#define HF_DIGEST_START 0x9e3779b9

/* Registers that the host reads. The three cycle counters wrap. */
#define HF_IDENTITY 0x10000
#define HF_UPTIME 0x10004
/* The cycles spent in all runs, and in the latest run. */
#define HF_TEST_CYCLES 0x10008
#define HF_RUN_CYCLES 0x1000c
/* The number of the latest run, from 0. */
#define HF_RUN 0x10010
/* The words put in the log buffer since the script started. */
#define HF_LOG_HEAD 0x10014

/* Registers that the host or a rerun script writes. */
#define HF_LOG_TAIL 0x10018
#define HF_HOLD 0x1001c
#define HF_HOLD_HARTS 1
#define HF_HOLD_DEBUG 2
/* The watchdog's limit in cycles. 0 disables the watchdog. A slow core gets up to
 * HF_SLOW_CORE_FACTOR times as long, while it has made less than one new access (see progress.py)
 * for each HF_SLOW_CORE_CYCLES of the limit, and until cycle HF_STALL_FACTOR * HF_LAST_PROGRESS. */
#define HF_LIMIT 0x10020
#define HF_SLOW_CORE_CYCLES 4
#define HF_SLOW_CORE_FACTOR 8
/* The timing seed of the first run, and what each rerun adds to it. */
#define HF_SEED 0x10024
#define HF_SEED_STEP 0x9e3779b9
/* The number of the run after which a script stops. */
#define HF_LAST_RUN 0x10028
/* The RAM bank that the harts see, and a bit for each bank that takes the host's plain writes. */
#define HF_BANK 0x1002c
#define HF_OPEN_BANKS 0x10030
/* Writing an offset starts the rerun script at that offset. Writing 0 stops the script. */
#define HF_SCRIPT 0x10034
/* The cache read-back: the harts' address of its first line, and its number of lines. Writing the
 * number starts it. */
#define HF_READBACK_START 0x10038
#define HF_READBACK_LINES 0x1003c
/* The watchdog also expires early, at cycle HF_STALL_FACTOR * HF_LAST_PROGRESS + HF_PATIENCE. The
 * host writes HF_PATIENCE. HF_LAST_PROGRESS is the cycle of the run's latest new access. */
#define HF_PATIENCE 0x10040
#define HF_LAST_PROGRESS 0x10044
#define HF_STALL_FACTOR 4
/* A script writes the offset of a table here to have its logs compressed: see log_packer.py.
 * HF_LOG_HEAD and HF_LOG_TAIL then count the words of a ring in the last 1/HF_PACKED_SHARE of the
 * script area. The table has a word for each log's label, with three fields from bit 0: the word
 * offset of the log's histories in the script area, the log's length in words, and the number of
 * values in each history less 1. */
#define HF_PACK_TABLE 0x10048
#define HF_PACKED_SHARE 4
#define HF_PACK_OFFSET_BITS 16
#define HF_PACK_LENGTH_BITS 13
#define HF_PACK_WAY_BITS 3

/* The CPU's debug bus: see debug_bridge.py and jtag_bridge.py. */
#define HF_DEBUG 0x20000
/* The IDCODE, dtmcs and IR length that jtag_bridge.py has read from the TAP. */
#define HF_JTAG_IDCODE 0x20200
#define HF_JTAG_DTMCS 0x20204
#define HF_JTAG_IR_LENGTH 0x20208
/* The monitor: uncached memory that the harts see at the boot address. They can write only its
 * upper half, and each reports its exit by a write to the last 8 bytes. */
#define HF_MONITOR 0x30000
#define HF_LOG 0x40000
/* The bus trace. It starts with a ring of the new reads of RAM (see progress.py), as offsets in
 * units of HF_TRACE_READ_BYTES. A ring's head is the index of its next slot, plus its number of
 * slots once it has wrapped. */
#define HF_TRACE 0x70000
#define HF_TRACE_READ_SLOTS 1024
#define HF_TRACE_READ_BYTES 16
#define HF_TRACE_READ_HEAD 0x71000
/* A word for each bus: its ring's head in bits 0 to 4, an HF_WAIT_ reason in bits 5 to 7, and in
 * bit 8 whether nothing has changed on it for 1,024 cycles. */
#define HF_TRACE_BUS_STATUS 0x72000
#define HF_TRACE_MAX_BUSES 64
/* A ring for each bus, of word-aligned addresses with bit 0 set for a write. */
#define HF_TRACE_BUS_RINGS 0x73000
#define HF_TRACE_BUS_SLOTS 16
/* The two banks of RAM. The end of each holds its rerun script, and the harts cannot write
 * there. */
#define HF_BANKS 0x800000
#define HF_MAX_SCRIPT_BYTES 0x10000

/* The bits of the status word. Bits 8 to 15 hold the id of a hart that exited with an error. */
#define HF_STATUS_FINISHED 0x1
#define HF_STATUS_ABORTED 0x2
#define HF_STATUS_EXPIRED 0x4
#define HF_STATUS_READBACK_BUSY 0x8
#define HF_STATUS_READBACK_FAILED 0x10
#define HF_STATUS_SCRIPT_BUSY 0x20
#define HF_STATUS_MISMATCH 0x40

/* What a bus waits for. With HF_WAIT_ACCEPTANCE and HF_WAIT_STROBE, the pending transfer is in the
 * next slot of the bus's ring. With the other reasons it has already been accepted. */
#define HF_WAIT_ACCEPTANCE 1
#define HF_WAIT_STROBE 2
#define HF_WAIT_RESPONSE 3
#define HF_WAIT_WRITE_DATA 4
#define HF_WAIT_RESPONSE_REFUSED 5

/* A command of a script is two words: operation | count << 4, and an operand. See rerun.py. */
#define HF_OP_END 0
#define HF_OP_COPY 1
#define HF_OP_FILL 2
#define HF_OP_SEED 3
#define HF_OP_WAIT 4
#define HF_OP_END_IF_LAST 5
#define HF_OP_AGAIN 6
#define HF_OP_SUM 7
#define HF_OP_CHECK 8
#define HF_OP_OPEN 9
#define HF_OP_APPEND 10
#define HF_OP_CLOSE 11
#define HF_COUNT_BITS 16
/* A log starts with its label in these low bits, and the number of its run above them. */
#define HF_LABEL_BITS 12

#endif
