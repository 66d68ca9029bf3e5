//! Probes the CLINT: its interrupt lines, its timer, and the kinds of access that it takes.

use crate::{
    isa::{Extension, Interrupt, Xlen},
    probe::{answer::Snippet, document::hex, error::Result, prober::Prober},
};

/// How often `mip` is read before a line counts as stuck.
const POLLS: u64 = 300;

/// Code that waits for the bit `line` of `mip` to be set or clear, and counts a failure in a1.
fn wait_for(line: &str, set: bool) -> String {
    let branch = if set { "bnez" } else { "beqz" };
    format!(
        "fence; li t2, {POLLS}
         1: csrr t3, mip; andi t3, t3, {line}; {branch} t3, 2f; addi t2, t2, -1; bnez t2, 1b
         addi a1, a1, 1
         2:\n"
    )
}

/// Whether `code`, run on all harts at once, leaves zero in a1 on each.
async fn works_on_all_harts(p: &mut Prober<'_>, code: String) -> Result<bool> {
    let answers = p.ask_all_harts(Snippet::looping(code, 5 * POLLS)).await?;
    Ok(answers.iter().all(|answer| answer.value() == Some(0)))
}

/// Distances between the harts' CLINTs, for a core that has one in each tile.
const STRIDES: [u64; 3] = [1 << 16, 1 << 20, 1 << 24];

/// Whether `msip` raises and lowers the interrupt on every hart. Also finds the CLINTs' stride.
async fn software_interrupt(p: &mut Prober<'_>) -> Result<bool> {
    let (raised, lowered) = (wait_for("MSIP_BIT", true), wait_for("MSIP_BIT", false));
    let code = format!(
        "csrwi mie, MSIP_BIT; csrr a1, mie; andi a1, a1, MSIP_BIT; seqz a1, a1
         li t0, 1; sw t0, 0(s8); {raised} sw zero, 0(s8); {lowered}"
    );
    if works_on_all_harts(p, code.clone()).await? {
        return Ok(true);
    }
    let alone = p.ask(Snippet::looping(&code, 5 * POLLS)).await?;
    if alone.value() != Some(0) || p.known().memory.clint_stride.is_some() {
        return Ok(false);
    }
    for stride in STRIDES {
        if p.facts.accepts("memory.clint_stride", hex(stride)) {
            p.facts.learn("memory.clint_stride", hex(stride));
            if works_on_all_harts(p, code.clone()).await? {
                return Ok(true);
            }
        }
    }
    p.facts.learn("memory.clint_stride", "none");
    Ok(false)
}

/// Whether an IPI that one run leaves pending is still there in the next.
pub async fn ipi_survives_reset(p: &mut Prober<'_>) -> Result<bool> {
    if !p.known().choices.software_interrupt {
        return Ok(false);
    }
    let lines = std::mem::take(&mut p.frame.lines);
    p.ask("jal raise_msip").await?;
    let answer = p.ask("lw a1, 0(s8); sw zero, 0(s8)").await?;
    p.frame.lines = lines;
    Ok(answer.a1 & 1 != 0)
}

/// Learns whether the CLINT's software and timer interrupts reach every hart.
pub async fn lines(p: &mut Prober<'_>) -> Result {
    let has_msip = software_interrupt(p).await?;
    p.facts.learn("choices.software_interrupt", has_msip);
    if has_msip {
        p.frame.lines |= Interrupt::MachineSoftware.bit();
    } else {
        p.facts.note("the CLINT's msip does not reach every hart, so there are no IPIs. Check memory.clint_base and the wire");
    }

    // The snippet's last part sets `mtimecmp` just ahead of `mtime`, as programs do, and so also
    // checks that `mtime` advances.
    let (raised, lowered) = (wait_for("MTIP_BIT", true), wait_for("MTIP_BIT", false));
    let stop = format!("li t0, -1; sw t0, 4(s9); {lowered}");
    let timer = format!(
        "sw zero, 0(s9); sw zero, 4(s9); {raised} {stop}
         bnez a1, 4f
         li t1, MTIME; .if MSIP_STRIDE > 4; li t1, MTIME - MTIMECMP; add t1, t1, s9; .endif
         lw t0, 0(t1); addi t0, t0, 2; sw t0, 0(s9); lw t0, 4(t1); sw t0, 4(s9)
         3: csrr t0, mip; andi t0, t0, MTIP_BIT; beqz t0, 3b
         {stop} 4:"
    );
    let has_timer = works_on_all_harts(p, timer).await?;
    p.facts.learn("choices.timer", has_timer);
    if has_timer {
        p.frame.lines |= Interrupt::MachineTimer.bit();
    }
    Ok(())
}

/// Learns whether the CLINT takes byte and halfword stores.
pub async fn subword(p: &mut Prober<'_>) -> Result {
    if !p.known().choices.software_interrupt {
        return Ok(());
    }
    let (raised, lowered) = (wait_for("MSIP_BIT", true), wait_for("MSIP_BIT", false));
    // Store zero to byte 2 of `msip`: a CLINT with no byte enables clears the whole word.
    let code = |op| {
        format!(
            "li t0, 1; {op} t0, 0(s8); {raised}
             {op} zero, 2(s8); fence; lw t1, 0(s8); xor t1, t1, t0; or a1, a1, t1
             {op} zero, 0(s8); {lowered}"
        )
    };
    let works = works_on_all_harts(p, code("sb") + &code("sh")).await?;
    p.facts.learn("choices.clint_subword", works);
    Ok(())
}

/// Learns whether `mtimecmp` reads back at every access size, and whether it takes AMOs.
pub async fn timer_register(p: &mut Prober<'_>) -> Result {
    let known = p.known();
    if !known.choices.timer {
        return Ok(());
    }
    let sizes = [
        (known.choices.clint_subword, "sb", "lb", 1),
        (known.choices.clint_subword, "sh", "lh", 2),
        (true, "sw", "lw", 4),
        (known.xlen() == Xlen::Rv64, "sd", "ld", 8),
    ];
    // Each access is made to a copy in RAM too. a1 collects the bits in which the two differ.
    let fill =
        "li t0, DATA; li t1, 0x6b5a4c3d; sw t1, 4(s9); sw t1, 4(t0); sw t1, 0(s9); sw t1, 0(t0)
         li t1, 0x71829364; fence";
    let compare = |load: &str, at: usize| {
        format!("{load} t2, {at}(s9); {load} t3, {at}(t0); xor t2, t2, t3; or a1, a1, t2\n")
    };
    let compare_words = format!("fence; {}{}", compare("lw", 0), compare("lw", 4));
    let mut accesses = Vec::new();
    for (_, store, load, size) in sizes.into_iter().filter(|&(works, ..)| works) {
        let at_offset = |at| {
            let stores = format!("{store} t1, {at}(s9); {store} t1, {at}(t0)");
            format!("{stores}; {compare_words}{}", compare(load, at))
        };
        let all_offsets: String = (0..8).step_by(size).map(at_offset).collect();
        accesses.push(format!("{fill}; {all_offsets}"));
    }
    let mut amos = Vec::new();
    if known.isa.has(Extension::Zaamo) {
        let widths = &["w", "d"][..known.xlen().bytes() / 4];
        for name in [
            "swap", "add", "xor", "and", "or", "min", "max", "minu", "maxu",
        ] {
            let on_both = |width| {
                let op = format!("amo{name}.{width}");
                format!(
                    "{fill}; {op} t2, t1, (s9); {op} t3, t1, (t0); xor t2, t2, t3; or a1, a1, t2
                     {compare_words}"
                )
            };
            amos.push(widths.iter().map(on_both).collect::<String>());
        }
    }
    // Stop at the first snippet that fails, since an access that the CLINT refuses may hang.
    let mut works = true;
    for (key, snippets) in [
        ("choices.mtimecmp_readable", accesses),
        ("choices.clint_atomics", amos),
    ] {
        works &= !snippets.is_empty();
        for (number, snippet) in snippets.into_iter().enumerate() {
            if works && p.ask(snippet).await?.value() != Some(0) {
                works = false;
                if number > 0 {
                    p.facts.note(format!(
                        "some accesses to mtimecmp work and others do not, so {key} is false. \
                         Set it to see the failure"
                    ));
                }
            }
        }
        p.facts.learn(key, works);
    }
    Ok(())
}
