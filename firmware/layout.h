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
 * writes it before a run. Its bits from 12 up are the page of the lines' register. The harts write a
 * hart's number to that, and from bit 8 up a mask. With a mask of zero the hart's line falls.
 * Otherwise it rises after a random number of cycles within the mask. */
#define HF_LINES_OFFSET 0xc
#define HF_LINES_REGISTER_OFFSET 0x7f8
/* If hart n's line is source n + 1 of a PLIC, these bits of the word hold its address, shifted. */
#define HF_LINES_PLIC_PAGES 0x3ff
#define HF_LINES_PLIC_SHIFT 22
/* An S-mode context follows each hart's M-mode context in that PLIC. */
#define HF_LINES_TWO_CONTEXTS 0x400
#define HF_EXIT_OFFSET 0x40
/* The first byte after the exit area. */
#define HF_IMAGE_OFFSET 0x800

/* The hart ran its whole test. The run ends when every hart has. */
#define HF_EXIT_FINISHED 1
/* The hart took a trap that the test did not plan. The run ends at once. */
#define HF_EXIT_STRAY_TRAP 2

#endif
