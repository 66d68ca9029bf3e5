//! Whether the core treats the gateware's test device as I/O, and whether DMA through its coherent
//! port is coherent. A legal core may do neither, so a failure only turns the feature off.

use std::fmt::Write;

use crate::{
    isa::{Isa, Op},
    probe::{answer::Snippet, error::Result, prober::Prober},
    program::{
        device::{self, *},
        layout::{DEVICE_OFFSET, DMA_OFFSET},
    },
};

/// The number of timing seeds under which each snippet must pass.
const RUNS: u32 = 4;
/// The iterations of the loop that accesses the test device.
const ROUNDS: u32 = 32;
/// The word that the snippet writes to the test device.
const DATA: u64 = 0x1234_5678;

/// Learns `memory.boot_is_io` and `memory.coherent_dma`, if the target has the test device.
pub async fn device_and_dma(p: &mut Prober<'_>) -> Result {
    let code = format!("li t0, RAM; lx a1, {DEVICE_OFFSET}(t0); lx a2, {DMA_OFFSET}(t0)");
    let addresses = p.ask(code).await?;
    // Address 0 means that the target has no test device, so there is nothing to learn.
    if addresses.value().unwrap_or(0) == 0 {
        return Ok(());
    }
    let is_io = passes(p, counted_accesses(p.known().isa)).await?;
    p.facts.learn("memory.boot_is_io", is_io);
    if !is_io {
        let note = "accesses at the boot address were speculated, merged, widened or passed a \
            fence, so the device and the DMA master are not used. If that is I/O, it is a bug: \
            set memory.boot_is_io to true, and fuzz";
        p.facts.note(note);
        return Ok(());
    }
    let has_port = addresses.a2 != 0;
    let is_coherent = has_port && passes(p, dma_transfers()).await?;
    p.facts.learn("memory.coherent_dma", is_coherent);
    if has_port && !is_coherent {
        p.facts.note(
            "transfers on the coherent port went wrong, so the DMA master is not used. If the \
             port is meant to take them, it is a bug: set memory.coherent_dma to true, and fuzz",
        );
    }
    Ok(())
}

/// Whether `code` leaves zero in a1 under each of the timing seeds.
async fn passes(p: &mut Prober<'_>, code: String) -> Result<bool> {
    let mut passes = true;
    for timing_seed in (0..RUNS).rev() {
        p.timing_seed = timing_seed;
        passes = passes && p.ask(Snippet::looping(&code, 2000)).await?.value() == Some(0);
    }
    Ok(passes)
}

/// Code that leaves zero in a1 if the test device saw exactly the accesses that the code makes. The
/// accesses include pairs that a core might merge, and follow a slow branch past which a core might
/// speculate.
fn counted_accesses(isa: Isa) -> String {
    use Op::*;
    let mut accesses = vec![(Lb, 1), (Lb, 1), (Lh, 2), (Lw, 0), (Lw, 0)];
    accesses.extend([
        (Sb, 0),
        (Sb, 1),
        (Sh, 2),
        (Sw, 0),
        (Sw, 0),
        (Sw, 4),
        (Lw, 0),
    ]);
    if isa.supports(Ld) {
        accesses.extend([(Sd, 0), (Ld, 0)]);
    }
    let mut body = String::new();
    for (op, offset) in &accesses {
        let reg = if op.rs2().is_some() { "t1" } else { "t4" };
        let _ = write!(body, "{op} {reg}, {}(t0); ", SUM + offset);
    }
    let mut state = ChannelState(0);
    for _ in (1..=ROUNDS).filter(|left| left % 8 != 1) {
        for &(op, offset) in &accesses {
            let lanes = device::lanes(offset, op.size());
            state = match op.rs2() {
                Some(_) => state.after_write(SUM, lanes, DATA << (8 * offset)),
                None => state.after_read(SUM),
            };
        }
    }
    let state = state.after_write(HASH, 0xf, DATA).after_read(SECOND_HASH);
    let slow_zero = match isa.supports(Remu) {
        true => "remu t3, t3, t3",
        false => "and t3, t3, zero",
    };
    format!(
        "li t0, RAM; lx t0, {DEVICE_OFFSET}(t0); li t1, {DATA}; li t2, {ROUNDS}
         sw zero, {STATE}(t0); fence
         1: lw t3, {STATE} + {CHANNEL_BYTES}(t0); {slow_zero}; add t3, t3, t2
         addi t3, t3, -1; andi t3, t3, 7; beqz t3, 2f; {body}
         2: addi t2, t2, -1; bnez t2, 1b
         fence io, o; sw t1, {HASH}(t0); fence o, i; lw t4, {SECOND_HASH}(t0); fence i, i
         lw a1, {STATE}(t0); li t1, {}; xor a1, a1, t1",
        state.0 as i32
    )
}

/// Code that leaves zero in a1 if DMA is coherent: the DMA master writes a byte of a dirty cache
/// line and two beats of a clean one, and then reads a dirty one.
fn dma_transfers() -> String {
    let run = |offset: u32, lanes, size, writes| {
        let command = DmaCommand {
            lanes,
            beats: if size == 8 { 2 } else { 1 },
            size,
            writes,
            bursts: 1,
            gap: 0,
        };
        format!(
            "addi t2, t1, {offset}; sw t2, {DMA_ADDRESS}(t0); li t2, 0x55; sw t2, {DMA_VALUE}(t0)
             li t2, {}; fence; sw t2, {DMA_COMMAND}(t0); fence
             1: lw t2, {DMA_COMMAND}(t0); andi t3, t2, {DMA_BURSTS_LEFT}; bnez t3, 1b
             or a1, a1, t2; fence\n",
            command.encode()
        )
    };
    let expect = |place: &str, value: i32| {
        format!("lw t2, {place}; li t3, {value}; xor t2, t2, t3; or a1, a1, t2\n")
    };
    [
        format!(
            "li t0, RAM; lx t0, {DMA_OFFSET}(t0); li t1, {}; add t0, t0, t1
             li t1, DATA + 0x400; li t2, -1; sw t2, 0(t1); sw t2, 4(t1); lw t2, 0x108(t1)\n",
            DMA_CHANNEL * CHANNEL_BYTES
        ),
        run(0, 0x01, 1, true),
        expect("0(t1)", -256 + 0x55),
        expect("4(t1)", -1),
        run(0x100, 0xff, 8, true),
        expect("0x108(t1)", 0x55 + 2 * DMA_STEP),
        "li t2, 7; sw t2, 4(t1)\n".to_owned(),
        run(4, 0xf0, 4, false),
        expect(&format!("{DMA_VALUE}(t0)"), 3 * 0x55 + 7),
    ]
    .concat()
}
