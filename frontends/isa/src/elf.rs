//! Loading a linked ELF file.

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use object::{Endianness, FileKind};
use rustc_hash::FxHashSet;

use crate::image::{Image, Kind, Region, Role, Symbol};
use crate::machine::{Machine, ones};

/// Only the loader writes to these.
const FIXED_BY_LINKING: [&[u8]; 2] = [b".got", b".data.rel.ro"];

type Fault = Box<dyn std::error::Error>;

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(&elf::ELFMAG) || bytes.starts_with(b"!<arch>\n")
}

pub fn load(machine: &Machine, bytes: &[u8]) -> Result<Image, Fault> {
    match FileKind::parse(bytes) {
        Ok(FileKind::Elf32) => load_as::<FileHeader32<Endianness>>(machine, bytes, 32),
        Ok(FileKind::Elf64) => load_as::<FileHeader64<Endianness>>(machine, bytes, 64),
        _ => Err("it is not a linked ELF file".into()),
    }
}

fn load_as<Elf: FileHeader<Endian = Endianness>>(machine: &Machine, bytes: &[u8], bits: u32) -> Result<Image, Fault> {
    let header = Elf::parse(bytes)?;
    let (endian, memory) = (header.endian()?, machine.memory);
    let built_for = (Some(header.e_machine(endian).0), bits, 8, header.is_big_endian());
    if built_for != (machine.elf, memory.address_bits, memory.cell_bits, memory.is_big_endian) {
        return Err(
            format!("it is for another machine ({bits} bits, ELF machine {})", header.e_machine(endian).0).into()
        );
    }
    if header.e_type(endian) != elf::ET_EXEC {
        return Err("it is not linked at fixed addresses; link it statically first".into());
    }
    let sections = header.sections(endian, bytes)?;
    let (mut image, mut regions, mut loaded) = (Image::default(), Vec::new(), 0);
    for section in sections.iter() {
        let flags = section.sh_flags(endian);
        if !flags.contains(elf::SHF_ALLOC) || flags.contains(elf::SHF_TLS) {
            continue;
        }
        let (start, data): (u64, _) = (section.sh_addr(endian).into(), section.data(endian, bytes)?);
        let end = start.checked_add(section.sh_size(endian).into()).filter(|end| *end <= ones(bits.min(63)));
        loaded += data.len();
        let end = end.filter(|_| loaded <= bytes.len()).ok_or("a section lies outside memory or the file")?;
        let is_fixed = FIXED_BY_LINKING.contains(&sections.section_name(endian, section)?);
        let kind = match () {
            () if data.is_empty() => Kind::Data,
            () if flags.contains(elf::SHF_EXECINSTR) => Kind::Code,
            () if flags.contains(elf::SHF_WRITE) && !is_fixed => Kind::Data,
            () => Kind::ReadOnly,
        };
        regions.push(Region { range: start..end, kind, cells: data.iter().map(|byte| u32::from(*byte)).collect() });
    }
    image.set_regions(regions).map_err(|address| format!("two sections overlap at {address:#x}"))?;
    add_symbols(&mut image, &sections, endian, bytes)?;
    Ok(image)
}

fn add_symbols<Elf: FileHeader>(
    image: &mut Image,
    sections: &SectionTable<Elf>,
    endian: Elf::Endian,
    bytes: &[u8],
) -> Result<(), Fault> {
    let table = sections.symbols(endian, bytes, elf::SHT_SYMTAB)?;
    let mut globals = FxHashSet::default();
    // Global symbols come last, and win.
    for entry in table.iter().rev() {
        let name = String::from_utf8_lossy(table.symbol_name(endian, entry)?).into_owned();
        let (address, size): (u64, u64) = (entry.st_value(endian).into(), entry.st_size(endian).into());
        let is_place = [elf::STT_NOTYPE, elf::STT_FUNC, elf::STT_OBJECT].contains(&entry.st_type());
        if !is_place || entry.is_undefined(endian) || name.is_empty() || name.starts_with('$') {
            continue;
        }
        let role = match image.kind_at(address).filter(|_| !entry.is_absolute(endian)) {
            Some(Kind::Code) if entry.st_type() != elf::STT_OBJECT => Role::Code,
            Some(_) => Role::Data,
            None => Role::Constant,
        };
        let size = image.region_at(address).map_or(0, |region| size.min(region.range.end - address));
        if role != Role::Constant && size > 0 {
            image.labels.insert(address, name.clone());
            image.extents.insert(address, address + size);
        } else if role != Role::Constant {
            image.labels.entry(address).or_insert_with(|| name.clone());
        }
        let symbol = Symbol { value: address as i64, size, role };
        let kept = image.symbols.entry(name.clone()).or_insert(symbol);
        if !entry.is_local() {
            globals.insert(name);
        } else if kept.value != symbol.value && !globals.contains(&name) {
            kept.role = Role::Ambiguous;
        }
    }
    Ok(())
}
