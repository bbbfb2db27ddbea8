//! Loading a linked ELF file.

use std::collections::BTreeSet;
use std::ops::Range;

use object::Endianness;
use object::elf;
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use rustc_hash::FxHashSet;

use super::Fault;
use crate::image::debug::Debug;
use crate::image::{Content, Image, Kind, Region, Role, Symbol, merged};
use crate::machine::ones;

/// Only the loader writes to these.
const FIXED_BY_LINKING: [&str; 2] = [".got", ".data.rel.ro"];

pub fn load<Elf: FileHeader<Endian = Endianness>>(bytes: &[u8], bits: u32) -> Result<Image, Fault> {
    let header = Elf::parse(bytes)?;
    let endian = header.endian()?;
    if header.e_type(endian) != elf::ET_EXEC {
        return Err("it is not linked at fixed addresses; link it statically first".into());
    }
    let (sections, segments) = (header.sections(endian, bytes)?, header.program_headers(endian, bytes)?);
    require_finished(&sections, segments, endian, bytes)?;
    let routines = routines(&sections, endian, bytes)?;
    let (mut image, mut regions, mut loaded) = (Image::default(), Vec::new(), 0);
    for section in sections.iter() {
        let flags = section.sh_flags(endian);
        // A thread-local section is only the pattern for each thread's own copy.
        if !flags.contains(elf::SHF_ALLOC) || flags.contains(elf::SHF_TLS) {
            continue;
        }
        let (start, data): (u64, _) = (section.sh_addr(endian).into(), section.data(endian, bytes)?);
        let end = start.checked_add(section.sh_size(endian).into()).filter(|end| *end <= ones(bits.min(63)));
        loaded += data.len();
        let range = start..end.filter(|_| loaded <= bytes.len()).ok_or("a section lies outside memory or the file")?;
        let name = String::from_utf8_lossy(sections.section_name(endian, section)?);
        if data.is_empty() {
            let is_cleared = !name.starts_with(".noinit") && is_cleared::<Elf>(segments, endian, bytes, &range);
            let content = if is_cleared { Content::Zeros } else { Content::Unknown };
            regions.push(Region { range, kind: Kind::Data, content });
            continue;
        }
        if !is_loaded::<Elf>(segments, endian, &range, section.sh_offset(endian).into()) {
            return Err(format!("its segments do not put the section `{name}` at its address, {start:#x}").into());
        }
        let kind = match (flags.contains(elf::SHF_WRITE), flags.contains(elf::SHF_EXECINSTR)) {
            (true, true) => Kind::Mixed,
            (false, true) => Kind::Code,
            (true, false) if !FIXED_BY_LINKING.contains(&&*name) => Kind::Data,
            (_, false) => Kind::ReadOnly,
        };
        let mut add = |range: Range<u64>, kind| {
            let cells = &data[(range.start - start) as usize..(range.end - start) as usize];
            regions.push(Region {
                range,
                kind,
                content: Content::Cells(cells.iter().map(|it| (*it).into()).collect()),
            });
        };
        let mut next = start;
        for routine in routines.iter().filter(|it| kind == Kind::Mixed && start <= it.start && it.end <= range.end) {
            add(next..routine.start, kind);
            add(routine.clone(), Kind::Code);
            next = routine.end;
        }
        add(next..range.end, kind);
    }
    image.set_regions(regions).map_err(|address| format!("two sections overlap at {address:#x}"))?;
    add_symbols(&mut image, &sections, endian, bytes)?;
    let content = |name: &str| {
        let (_, section) = sections.section_by_name(endian, name.as_bytes())?;
        section.data(endian, bytes).ok().filter(|_| !section.sh_flags(endian).contains(elf::SHF_COMPRESSED))
    };
    image.debug = Debug::read(&image, header.is_big_endian(), content);
    Ok(image)
}

/// Refuses a file whose bytes are not yet those that run, or that does not say which are constant.
fn require_finished<Elf: FileHeader>(
    sections: &SectionTable<Elf>,
    segments: &[Elf::ProgramHeader],
    endian: Elf::Endian,
    bytes: &[u8],
) -> Result<(), Fault> {
    // The relocations that `--emit-relocs` keeps have been applied, and are not allocated.
    let pending = sections.iter().find(|section| {
        [elf::SHT_REL, elf::SHT_RELA, elf::SHT_RELR].contains(&section.sh_type(endian))
            && section.sh_flags(endian).contains(elf::SHF_ALLOC)
            && section.data(endian, bytes).is_ok_and(|data| !data.is_empty())
    });
    if let Some(section) = pending {
        let name = String::from_utf8_lossy(sections.section_name(endian, section)?);
        let advice = "link it statically, and without indirect functions";
        return Err(format!("the dynamic relocations in `{name}` have yet to be applied; {advice}").into());
    }
    if segments.iter().any(|segment| [elf::PT_DYNAMIC, elf::PT_INTERP].contains(&segment.p_type(endian))) {
        return Err("it is finished by a dynamic loader; link it statically".into());
    }
    if sections.is_empty() {
        return Err("it has no section headers, which tell code and constants from variables".into());
    }
    Ok(())
}

/// The loaded segments that share an address with this range, each with where it runs.
fn segments_over<'s, Elf: FileHeader>(
    segments: &'s [Elf::ProgramHeader],
    endian: Elf::Endian,
    range: &Range<u64>,
) -> Vec<(&'s Elf::ProgramHeader, Range<u64>)> {
    let placed = segments.iter().filter(|segment| segment.p_type(endian) == elf::PT_LOAD).map(|segment| {
        let start: u64 = segment.p_vaddr(endian).into();
        (segment, start..start.saturating_add(segment.p_memsz(endian).into()))
    });
    placed.filter(|(_, own)| own.start.max(range.start) < own.end.min(range.end)).collect()
}

/// Whether a loader, which reads only segments, puts the file's bytes from `offset` on in this range.
fn is_loaded<Elf: FileHeader>(
    segments: &[Elf::ProgramHeader],
    endian: Elf::Endian,
    range: &Range<u64>,
    offset: u64,
) -> bool {
    let [(segment, own)] = &segments_over::<Elf>(segments, endian, range)[..] else { return false };
    let (start, length) = segment.file_range(endian);
    own.start <= range.start
        && range.end <= own.end.min(own.start.saturating_add(length))
        && start.checked_add(range.start - own.start) == Some(offset)
}

/// Whether a loader puts zeros there.
fn is_cleared<Elf: FileHeader>(
    segments: &[Elf::ProgramHeader],
    endian: Elf::Endian,
    bytes: &[u8],
    range: &Range<u64>,
) -> bool {
    let [(segment, own)] = &segments_over::<Elf>(segments, endian, range)[..] else { return false };
    let Ok(data) = segment.data(endian, bytes) else { return false };
    let offset = |address: u64| (address - own.start).min(data.len() as u64) as usize;
    own.start <= range.start
        && range.end <= own.end
        && data[offset(range.start)..offset(range.end)].iter().all(|it| *it == 0)
}

/// The functions that have a size and hold no data, which `$d` or an object's symbol would mark.
fn routines<Elf: FileHeader>(
    sections: &SectionTable<Elf>,
    endian: Elf::Endian,
    bytes: &[u8],
) -> Result<Vec<Range<u64>>, Fault> {
    let (table, mut routines, mut data) =
        (sections.symbols(endian, bytes, elf::SHT_SYMTAB)?, Vec::new(), BTreeSet::new());
    for entry in table.iter() {
        let start: u64 = entry.st_value(endian).into();
        if entry.st_type() == elf::STT_FUNC {
            routines.push(start..start.saturating_add(entry.st_size(endian).into()));
        } else if entry.st_type() == elf::STT_OBJECT || table.symbol_name(endian, entry)?.starts_with(b"$d") {
            data.insert(start);
        }
    }
    Ok(merged(routines.into_iter().filter(|it| !it.is_empty() && data.range(it.clone()).next().is_none())))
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
        let section =
            entry.st_shndx(endian).index().and_then(|it| sections.section(object::SectionIndex(it.into())).ok());
        let is_unloaded = section.is_some_and(|section| !section.sh_flags(endian).contains(elf::SHF_ALLOC));
        let role = match image.kind_at(address).filter(|_| !entry.is_absolute(endian) && !is_unloaded) {
            Some(Kind::Mixed) if entry.st_type() == elf::STT_FUNC => Role::Code,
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
