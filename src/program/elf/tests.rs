use super::*;
use crate::{
    isa::{self, Csr, Symbols},
    profile::Profile,
    program::{Image, Segment, layout},
};

/// An image whose harts all run `source`, which can name `EXIT` and two result ranges of 16 bytes,
/// `FIRST` and `SECOND`.
pub fn image(profile: &Profile, source: &str) -> Image {
    let base = profile.memory.ram_base;
    let (first, second) = (base + 0x2000, base + 0x3000);
    let symbols = Symbols::default()
        .with_value("EXIT", base + layout::EXIT_OFFSET)
        .with_value("SEED", base + layout::TIMING_SEED_OFFSET)
        .with_value("START", base + layout::IMAGE_OFFSET)
        .with_value("FIRST", first)
        .with_value("SECOND", second);
    let segment = |address, source: &str| {
        let assembled = isa::assemble(source, address, profile.xlen(), &symbols);
        let mut bytes = assembled.unwrap().bytes;
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        Segment { address, bytes }
    };
    Image {
        segments: vec![
            segment(base, "j START; .zero 12"),
            segment(base + layout::IMAGE_OFFSET, source),
            segment(first, ".zero 16"),
            segment(second, ".zero 16"),
        ],
        results: vec![first..first + 16, second..second + 16],
        csrs: vec![Csr::MSCRATCH, Csr::FCSR, Csr::MSTATUS, Csr::MIP],
        length: 100,
        checkpoints: vec![Vec::new(); profile.harts],
    }
}

/// The built-in profile `spike`.
fn spike() -> Profile {
    Profile::load("spike").unwrap()
}

#[test]
fn the_exit_routine_fits_its_area_unless_it_dumps_too_many_csrs() {
    let profile = Profile {
        harts: layout::MAX_HARTS,
        ..spike()
    };
    let mut image = image(&profile, "j EXIT");
    image.csrs.extend((0..64).map(Csr::pmpaddr));
    assert!(
        export(&image, &profile, 0)
            .unwrap()
            .starts_with(b"\x7fELF\x02")
    );
    image.csrs.extend([Csr::MIP; 100]);
    let error = export(&image, &profile, 0).err().unwrap();
    assert!(
        matches!(error, ExportError::RoutineTooLong { csrs: 168, .. }),
        "{error}"
    );
}

#[test]
fn an_image_that_leaves_no_room_or_has_no_entry_is_refused() {
    let profile = spike();
    let mut crowded = image(&profile, "j EXIT");
    let end = profile.memory.ram().end;
    crowded.results.push(end - 4200..end - 4192);
    let error = export(&crowded, &profile, 0).unwrap_err();
    assert!(
        matches!(error, ExportError::NoRoom { free: 4192, .. }),
        "{error}"
    );

    let mut headless = image(&profile, "j EXIT");
    headless.segments.remove(0);
    assert!(matches!(
        export(&headless, &profile, 0),
        Err(ExportError::NoEntry)
    ));
}

#[test]
fn a_blank_or_short_signature_is_no_result() {
    let profile = spike();
    let image = image(&profile, "j EXIT");
    let signature = Standalone::new(&image, &profile, 0).unwrap().signature;
    let mut bytes = vec![0; signature.range().count()];
    assert_eq!(signature.read(&bytes), None);
    bytes[..4].copy_from_slice(b"HFS1");
    assert_eq!(signature.read(&bytes), None, "no hart has left");
    bytes[64] = layout::EXIT_STRAY_TRAP as u8;
    assert!(signature.read(&bytes).is_some());
    assert_eq!(signature.read(&bytes[..bytes.len() - 1]), None);
}

#[test]
#[ignore = "needs riscv64-unknown-elf-objdump"]
fn objdump_reads_rv32_and_rv64_exports() {
    for (isa, format) in [
        ("rv32gc", "elf32-littleriscv"),
        ("rv64gc", "elf64-littleriscv"),
    ] {
        let profile = Profile {
            isa: isa.parse().unwrap(),
            ..spike()
        };
        let image = image(&profile, "mulhsu a0, a1, a2; j EXIT");
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, export(&image, &profile, 0).unwrap()).unwrap();
        let mut objdump = std::process::Command::new("riscv64-unknown-elf-objdump");
        let output = objdump.arg("-dt").arg(file.path()).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        let text = String::from_utf8_lossy(&output.stdout);
        for expected in [
            format,
            "mulhsu\ta0,a1,a2",
            "80000040 <exit>",
            "08 tohost",
            "end_signature",
        ] {
            assert!(text.contains(expected), "no {expected} in {text}");
        }
    }
}
