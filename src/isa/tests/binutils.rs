//! The assembler, decoder and disassembler against GNU binutils.

use std::{fmt::Write, fs, path::Path, process::Command};

use super::*;

/// The ISA with all the tested extensions that binutils 2.40 knows.
fn binutils_isa(xlen: Xlen) -> Isa {
    format!("rv{}gc{KNOWN_TO_BINUTILS}", xlen.bits())
        .parse()
        .unwrap()
}

/// Runs a tool of binutils in `folder`, and returns its output.
fn binutils(tool: &str, arguments: &[&str], folder: &Path) -> String {
    let output = Command::new(format!("riscv64-unknown-elf-{tool}"))
        .args(arguments)
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// The bytes that GNU `as` makes of `source`, and `objdump`'s text for each instruction.
fn assemble_with_binutils(source: &str, xlen: Xlen) -> (Vec<u8>, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("a.s"), source).unwrap();
    binutils(
        "as",
        &[
            &format!("-march={}", binutils_isa(xlen)),
            "-mno-relax",
            "a.s",
            "-o",
            "a.o",
        ],
        folder,
    );
    let emulation = format!("elf{}lriscv", xlen.bits());
    binutils(
        "ld",
        &[
            "-m",
            &emulation,
            "-Ttext=0x40000000",
            "-e0",
            "a.o",
            "-o",
            "a",
        ],
        folder,
    );
    binutils("objcopy", &["-Obinary", "a", "a.bin"], folder);
    // Disassemble the ELF, since only its attributes tell `objdump` the extensions. Strip it first,
    // or its symbols would mark some of the code as data.
    binutils("strip", &["a"], folder);
    let listing = binutils("objdump", &["-dz", "-Mno-aliases", "a"], folder);
    let lines = listing
        .lines()
        .filter_map(|line| line.splitn(3, '\t').nth(2));
    let texts = lines
        .map(|text| text.split(" #").next().unwrap().to_owned())
        .collect();
    (fs::read(folder.join("a.bin")).unwrap(), texts)
}

/// The address at which `assemble_with_binutils` links the code.
const GNU_ORIGIN: u64 = 0x4000_0000;

#[test]
#[ignore = "needs binutils"]
fn binutils_agree_on_every_instruction() {
    for xlen in XLENS {
        let mut insts = samples(xlen, 60);
        // Drop what GNU syntax cannot express: an empty fence set, or a rounding mode on an exact
        // conversion.
        insts.retain(|inst| match inst.op {
            Op::Fence => inst.fence_sets().0 != 0 && inst.fence_sets().1 != 0,
            Op::FcvtDS | Op::FcvtDW | Op::FcvtDWu => inst.rm == 0,
            // Binutils 2.40 has no name for this CSR.
            _ if inst.accessed_csr() == Some(Csr::MNSTATUS) => false,
            op => binutils_isa(xlen).supports(op),
        });
        assert!(
            binutils_isa(xlen)
                .ops()
                .all(|op| insts.iter().any(|inst| inst.op == op))
        );
        let source = insts
            .iter()
            .fold(".option norvc\n".to_owned(), |source, inst| {
                source + &format!("{inst}\n")
            });
        let (bytes, texts) = assemble_with_binutils(&source, xlen);
        assert_eq!((bytes.len(), texts.len()), (4 * insts.len(), insts.len()));
        for (index, (&inst, text)) in insts.iter().zip(&texts).enumerate() {
            assert_eq!(
                bytes.as_chunks().0[index],
                encode(inst).to_le_bytes(),
                "{inst}"
            );
            // `objdump` knows more CSRs by name than the table does.
            let unnamed_csr = |_: &str| {
                inst.accessed_csr()
                    .filter(|csr| csr.to_string().starts_with("0x"))
                    .map(|csr| csr.0.into())
            };
            let read = parse_instruction(text, GNU_ORIGIN + 4 * index as u64, xlen, unnamed_csr);
            assert_eq!(read.as_deref(), Ok(&[inst][..]), "{text}");
        }
    }
}

/// Spells out the operands that a compressed instruction leaves implicit.
fn expand_text(name: &str, operands: &str) -> String {
    let first = operands.split(',').next().unwrap();
    match &name[2..] {
        "nop" | "ebreak" | "j" | "jal" | "jr" | "jalr" | "beqz" | "bnez" | "lui" | "li" => {
            format!("{} {operands}", &name[2..])
        }
        "mv" => format!("add {}", operands.replace(',', ",zero,")),
        "addi4spn" => format!("addi {operands}"),
        "addi16sp" => format!("addi sp,{operands}"),
        access if operands.contains('(') => format!("{} {operands}", access.trim_end_matches("sp")),
        arithmetic => format!("{} {first},{operands}", arithmetic),
    }
}

#[test]
#[ignore = "needs binutils"]
fn binutils_agree_on_every_halfword() {
    for xlen in XLENS {
        let halves: Vec<u16> = (1..=u16::MAX).filter(|half| half & 3 != 3).collect();
        let mut source = String::new();
        halves
            .iter()
            .for_each(|half| writeln!(source, ".half {half}").unwrap());
        let (_, texts) = assemble_with_binutils(&source, xlen);
        assert_eq!(texts.len(), halves.len());
        for (index, (&half, text)) in halves.iter().zip(&texts).enumerate() {
            let (name, operands) = text.split_once('\t').unwrap_or((text, ""));
            let decoded = Compressed::decode(half, xlen);
            let Some((form, inst)) = decoded.filter(|(form, _)| form.is_in(binutils_isa(xlen)))
            else {
                // `objdump` shows some reserved halfwords as instructions.
                let wide_shift = xlen == Xlen::Rv32
                    && matches!(name, "c.slli" | "c.srli" | "c.srai")
                    && half & 0x1000 != 0;
                assert!(
                    name.starts_with('.') || wide_shift || text == "c.addi16sp\tsp,0",
                    "{half:#x} is {text}"
                );
                continue;
            };
            let text = match name.strip_suffix("64") {
                Some(shift_by_zero) => expand_text(shift_by_zero, &format!("{operands},0")),
                None => expand_text(name, operands),
            };
            let read = parse_instruction(&text, GNU_ORIGIN + 2 * index as u64, xlen, |_| None);
            assert_eq!(read.as_deref(), Ok(&[inst][..]), "{half:#x} is {text}");
            assert!(
                name.starts_with(form.name()) || form.name() == "c.nop",
                "{half:#x} is {name}"
            );
        }
    }
}
