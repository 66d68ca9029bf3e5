/* The start of RAM, as every image lays it out. The host reads this file through bindgen.
 *
 * All harts enter at HF_ENTRY_OFFSET in machine mode, with their id in a0. Each ends by jumping to
 * HF_EXIT_OFFSET, in machine mode with mstatus.MIE clear, its exit status in x31 and x30 free. The
 * image leaves the exit area empty: the target fills it with whatever ends a run on its platform.
 */
#ifndef HARTFUZZ_LAYOUT_H
#define HARTFUZZ_LAYOUT_H

#define HF_MAX_HARTS 16

#define HF_ENTRY_OFFSET 0x0
/* A 32-bit word that the target writes before each run. */
#define HF_TIMING_SEED_OFFSET 0x8
/* A 32-bit word that is zero in an image. A target that has an external interrupt line for each hart
 * writes it before a run. Its bits from 12 up are the page of the register that drives those lines.
 * A write to the register has a hart's number, and from bit 8 up a mask. With a mask of zero that
 * hart's line falls. Otherwise it rises after a random number of cycles within the mask. */
#define HF_LINES_OFFSET 0xc
#define HF_LINES_REGISTER_OFFSET 0x7f8
/* If hart n's line is source n + 1 of a PLIC, these bits of the word at HF_LINES_OFFSET hold the
 * PLIC's address, shifted right by HF_LINES_PLIC_SHIFT. */
#define HF_LINES_PLIC_PAGES 0x3ff
#define HF_LINES_PLIC_SHIFT 22
/* Set in the word at HF_LINES_OFFSET if the PLIC has an S-mode context after each M-mode one. */
#define HF_LINES_TWO_CONTEXTS 0x400
/* Two doublewords that are zero in an image. A target that has the test device writes the address of
 * its page to the first before a run, and to the second too if it also has the DMA master. */
#define HF_DEVICE_OFFSET 0x10
#define HF_DMA_OFFSET 0x18
#define HF_EXIT_OFFSET 0x40
/* The first byte after the exit area. */
#define HF_IMAGE_OFFSET 0x800

/* The hart ran its whole test. The run ends when every hart has. */
#define HF_EXIT_FINISHED 1
/* The hart took a trap that the test did not plan. The run ends at once. */
#define HF_EXIT_STRAY_TRAP 2

/* The device is a page of channels. Each has a state of 32 bits: a hash in bits 0 to 15, a count of
 * reads in bits 16 to 23, and above that a count of the words written. The first word of each of a
 * channel's four registers reads as its state before the access, and all other words as zero. */
#define HF_DEVICE_CHANNEL_BYTES 0x80
#define HF_DEVICE_REGISTER_BYTES 0x20
/* A word written to this register becomes the channel's state. Accesses here are not counted. */
#define HF_DEVICE_STATE 0x00
/* An access to this register is counted, and adds a term to the hash, so the order of accesses does
 * not matter. A read adds HF_DEVICE_READ_TERM. A write adds a term for each of its two words, which
 * depends on the bytes written and their places. */
#define HF_DEVICE_SUM 0x20
#define HF_DEVICE_READ_TERM 0x9e37
/* Like HF_DEVICE_SUM for accesses of up to a word, but the hash is first rotated left, so their
 * order matters. The channel's fourth register behaves the same. */
#define HF_DEVICE_HASH 0x40
#define HF_DEVICE_ROTATION 5

/* This channel holds the DMA master's registers instead, which take whole words. */
#define HF_DEVICE_DMA_CHANNEL 31
/* Registers: the physical address of the next DMA burst, and what each burst adds to it. */
#define HF_DMA_ADDRESS 0x00
#define HF_DMA_STRIDE 0x20
/* The data register. A DMA write stores its value to each word of a beat, and adds HF_DMA_STEP to it
 * after each word. A DMA read makes it a digest: for each word with selected bytes, the register is
 * tripled and those bytes are added. */
#define HF_DMA_VALUE 0x40
#define HF_DMA_STEP 0x305
/* The doorbell: writing a command here starts a transfer. Its bits 0 to 7 select the bytes of each
 * doubleword. Its other fields start at the bits below: the beats of a burst less one, AXI's size,
 * whether it writes, the bursts less one, and the idle cycles before each burst. */
#define HF_DMA_COMMAND 0x60
#define HF_DMA_LAST_BEAT_SHIFT 8
#define HF_DMA_SIZE_SHIFT 11
#define HF_DMA_WRITES_SHIFT 13
#define HF_DMA_LAST_BURST_SHIFT 14
#define HF_DMA_GAP_SHIFT 22
/* The doorbell reads as the bursts that the port has not answered yet, and two flags that last until
 * reset: the port gave an error, and a register was written while bursts were left. */
#define HF_DMA_BURSTS_LEFT 0x1ff
#define HF_DMA_REFUSED 0x200
#define HF_DMA_OVERRUN 0x400

#endif
