//! The ELF container: one loadable segment for each section, and a table of symbols.

use object::{
    Endianness, elf,
    write::{
        Error,
        elf::{FileHeader, ProgramHeader, SectionHeader, Sym, Writer},
    },
};

use crate::isa::{Extension, Isa, Xlen};

/// The alignment in bytes of each section and of its segment.
const ALIGNMENT: u64 = 8;

/// A section of an ELF file, which is also loaded as a segment of its own.
pub struct Section {
    name: &'static str,
    pub address: u64,
    pub bytes: Vec<u8>,
    /// Whether the section holds code.
    executable: bool,
}

impl Section {
    /// An executable section that is loaded at `address`.
    pub fn code(name: &'static str, address: u64, bytes: Vec<u8>) -> Section {
        Section {
            name,
            address,
            bytes,
            executable: true,
        }
    }

    /// A section that is loaded at `address`, and is not executable.
    pub fn data(name: &'static str, address: u64, bytes: Vec<u8>) -> Section {
        Section {
            name,
            address,
            bytes,
            executable: false,
        }
    }

    fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    /// The header of the section's loadable segment. `offset` is where its bytes lie in the file.
    fn program_header(&self, offset: u64) -> ProgramHeader {
        let data = elf::PF_R | elf::PF_W;
        ProgramHeader {
            p_type: elf::PT_LOAD,
            p_flags: if self.executable {
                data | elf::PF_X
            } else {
                data
            },
            p_offset: offset,
            p_vaddr: self.address,
            p_paddr: self.address,
            p_filesz: self.size(),
            p_memsz: self.size(),
            p_align: ALIGNMENT,
        }
    }

    /// The section's header. `name` is its offset in the string table, and `offset` that in the
    /// file.
    fn section_header(&self, name: u32, offset: u64) -> SectionHeader {
        let data = elf::SHF_ALLOC | elf::SHF_WRITE;
        SectionHeader {
            sh_name: name,
            sh_type: elf::SHT_PROGBITS,
            sh_flags: if self.executable {
                data | elf::SHF_EXECINSTR
            } else {
                data
            },
            sh_addr: self.address,
            sh_offset: offset,
            sh_size: self.size(),
            sh_link: 0,
            sh_info: 0,
            sh_addralign: ALIGNMENT,
            sh_entsize: 0,
        }
    }
}

/// An entry of an ELF file's symbol table.
pub struct Symbol {
    pub name: &'static str,
    pub address: u64,
    /// The size in bytes of what the symbol names.
    pub size: u64,
}

/// Builds an ELF executable from `sections`, in ascending order. Each symbol belongs to the last
/// section that starts at or before it.
pub fn write(
    isa: Isa,
    entry: u64,
    sections: &[Section],
    symbols: &[Symbol],
) -> Result<Vec<u8>, Error> {
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, isa.xlen == Xlen::Rv64, &mut file);

    writer.reserve_file_header();
    writer.reserve_program_headers(sections.len() as u32);
    writer.reserve_null_section_index();
    let mut placed = Vec::new();
    for section in sections {
        let name = writer.add_section_name(section.name.as_bytes());
        let offset = writer.reserve(section.size(), ALIGNMENT);
        placed.push((section, name, offset, writer.reserve_section_index()));
    }
    writer.reserve_null_symbol_index();
    let mut named = Vec::new();
    for symbol in symbols {
        let home = placed
            .iter()
            .rfind(|(section, ..)| section.address <= symbol.address);
        let index = home.map(|&(.., index)| index);
        writer.reserve_symbol_index(index);
        named.push((symbol, writer.add_string(symbol.name.as_bytes()), index));
    }
    writer.reserve_symtab_section_index();
    writer.reserve_symtab();
    writer.reserve_strtab_section_index();
    writer.reserve_strtab()?;
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();

    writer.write_file_header(&file_header(isa, entry))?;
    writer.write_align_program_headers();
    for &(section, _, offset, _) in &placed {
        writer.write_program_header(&section.program_header(offset));
    }
    for &(section, _, offset, _) in &placed {
        writer.pad_until(offset);
        writer.write(&section.bytes);
    }
    writer.write_null_symbol();
    for (symbol, name, index) in named {
        writer.write_symbol(&Sym {
            section: index.map(|index| index.0),
            st_name: writer.string_offset(Some(name)),
            st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_NOTYPE),
            st_other: Default::default(),
            st_shndx: elf::SHN_ABS,
            st_value: symbol.address,
            st_size: symbol.size,
        });
    }
    writer.write_strtab();
    writer.write_shstrtab();
    writer.write_null_section_header();
    for &(section, name, offset, _) in &placed {
        let name = writer.section_name_offset(Some(name));
        writer.write_section_header(&section.section_header(name, offset));
    }
    writer.write_symtab_section_header(1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(file)
}

fn file_header(isa: Isa, entry: u64) -> FileHeader {
    let compressed = isa.has(Extension::C);
    FileHeader {
        os_abi: elf::ELFOSABI_NONE,
        abi_version: 0,
        e_type: elf::ET_EXEC,
        e_machine: elf::EM_RISCV,
        e_entry: entry,
        e_flags: if compressed {
            elf::EF_RISCV_RVC
        } else {
            Default::default()
        },
    }
}
