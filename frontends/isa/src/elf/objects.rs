//! Linking relocatable files, without relaxation.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use object::read::elf::{ElfFile, ElfSymbol, FileHeader, SectionHeader, Sym};
use object::{
    Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionIndex, SymbolKind, SymbolSection,
    elf,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Fault;
use super::padding::Surplus;
use super::relocate::{Relocation, apply, is_jump};
use crate::image::debug::Debug;
use crate::image::{Content, Image, Kind, Region, Role, Symbol};
use crate::machine::Machine;

/// The space that a routine gets if no file defines it, so that calls of it have a target.
const UNDEFINED_BYTES: u64 = 16;
/// Every address must fit the signed immediates of `lui`.
const END_OF_MEMORY: u64 = 1 << 31;

pub struct Unit<'d, Elf: FileHeader> {
    file: ElfFile<'d, Elf>,
    /// It is a member of an archive.
    is_optional: bool,
    /// Of each section that is loaded. One with debugging information has its offset among those of its name.
    addresses: FxHashMap<SectionIndex, u64>,
    surplus: FxHashMap<SectionIndex, Surplus>,
}

struct Linker<'d, Elf: FileHeader> {
    units: Vec<Unit<'d, Elf>>,
    image: Image,
    regions: Vec<Region>,
    globals: FxHashMap<String, Symbol>,
    undefined: FxHashMap<String, i64>,
    next: u64,
}

impl<'d, Elf: FileHeader> Unit<'d, Elf> {
    pub fn new(bytes: &'d [u8], is_optional: bool) -> Result<Self, Fault> {
        Ok(Unit {
            file: ElfFile::parse(bytes)?,
            is_optional,
            addresses: FxHashMap::default(),
            surplus: FxHashMap::default(),
        })
    }

    fn offset(&self, index: SectionIndex, offset: u64) -> u64 {
        self.surplus.get(&index).map_or(offset, |surplus| surplus.offset(offset))
    }

    fn globals(&self, are_defined: bool) -> impl Iterator<Item = (String, ElfSymbol<'d, '_, Elf>)> {
        let symbols = self.file.symbols().filter(move |it| it.is_global() && it.is_undefined() != are_defined);
        symbols.filter_map(|symbol| Some((symbol.name().ok()?.to_owned(), symbol)))
    }

    /// `None` if the section is no part of the program. A thread-local one is only a pattern.
    fn kind(&self, index: SectionIndex) -> Option<Kind> {
        let section = self.file.section_by_index(index).ok().filter(|it| it.name() != Ok(".eh_frame"))?;
        let flags = section.elf_section_header().sh_flags(self.file.endian());
        let kind = match (flags.contains(elf::SHF_WRITE), flags.contains(elf::SHF_EXECINSTR)) {
            (true, true) => Kind::Mixed,
            (false, true) => Kind::Code,
            (true, false) => Kind::Data,
            (false, false) => Kind::ReadOnly,
        };
        (flags.contains(elf::SHF_ALLOC) && !flags.contains(elf::SHF_TLS)).then_some(kind)
    }

    fn own_symbol(&self, symbol: &ElfSymbol<'d, '_, Elf>) -> Option<Symbol> {
        let (base, role) = match symbol.section() {
            SymbolSection::Absolute => (0, Role::Constant),
            SymbolSection::Section(index) => match self.kind(index) {
                Some(kind) if kind.is_executable() && symbol.kind() != SymbolKind::Data => {
                    (self.addresses[&index], Role::Code)
                }
                Some(_) => (self.addresses[&index], Role::Data),
                None => (*self.addresses.get(&index)?, Role::Constant),
            },
            _ => return None,
        };
        let ends = [symbol.address(), symbol.address().saturating_add(symbol.size())];
        let [start, end] = ends.map(|offset| symbol.section_index().map_or(offset, |index| self.offset(index, offset)));
        Some(Symbol { value: base.wrapping_add(start) as i64, size: (end - start).min(END_OF_MEMORY), role })
    }
}

pub fn link<Elf: FileHeader>(machine: &Machine, units: Vec<Unit<Elf>>, wanted: Vec<String>) -> Result<Image, Fault> {
    let (image, regions, globals) =
        (Image { is_relocated: true, ..Image::default() }, Vec::new(), FxHashMap::default());
    let mut linker = Linker {
        units: needed(units, wanted),
        image,
        regions,
        globals,
        undefined: FxHashMap::default(),
        next: machine.origin,
    };
    linker.place_sections()?;
    linker.define_symbols()?;
    let debug = linker.fill_sections()?;
    let Linker { mut image, regions, .. } = linker;
    image.set_regions(regions).map_err(|address| format!("two sections overlap at {address:#x}"))?;
    image.debug = Debug::read(&image, false, |name| debug.get(name).map(Vec::as_slice));
    Ok(image)
}

/// The objects, and the first member that defines each name that they or the deltas lack.
fn needed<Elf: FileHeader>(units: Vec<Unit<Elf>>, mut wanted: Vec<String>) -> Vec<Unit<Elf>> {
    let mut definers = FxHashMap::default();
    for is_optional in [false, true] {
        for (position, unit) in units.iter().enumerate().filter(|(_, unit)| unit.is_optional == is_optional) {
            unit.globals(true).for_each(|(name, _)| _ = definers.entry(name).or_insert(position));
        }
    }
    let (mut pending, mut taken) =
        (Vec::from_iter((0..units.len()).filter(|at| !units[*at].is_optional)), FxHashSet::default());
    while let Some(position) =
        pending.pop().or_else(|| std::iter::from_fn(|| wanted.pop()).find_map(|it| definers.get(&it).copied()))
    {
        if taken.insert(position) {
            wanted.extend(units[position].globals(false).filter(|(_, it)| !it.is_weak()).map(|(name, _)| name));
        }
    }
    units.into_iter().enumerate().filter(|(position, _)| taken.contains(position)).map(|(_, unit)| unit).collect()
}

fn reserve(next: &mut u64, size: u64, alignment: u64) -> Result<u64, Fault> {
    let start = next.checked_next_multiple_of(alignment.max(1));
    let end = start.and_then(|start| start.checked_add(size)).filter(|end| *end <= END_OF_MEMORY);
    *next = end.ok_or("its sections do not fit in 2 GiB")?;
    Ok(*next - size)
}

impl<Elf: FileHeader> Linker<'_, Elf> {
    fn place_sections(&mut self) -> Result<(), Fault> {
        let mut debug_sizes = FxHashMap::<String, u64>::default();
        for kind in [Some(Kind::Code), Some(Kind::ReadOnly), Some(Kind::Mixed), Some(Kind::Data), None] {
            for unit in &mut self.units {
                for section in unit.file.sections() {
                    let (index, name) = (section.index(), section.name()?);
                    let next = match kind {
                        _ if unit.kind(index) != kind => continue,
                        Some(_) => &mut self.next,
                        None if name.starts_with(".debug_") => debug_sizes.entry(name.into()).or_default(),
                        None => continue,
                    };
                    let alignment = kind.map_or(1, |_| section.align());
                    let paddings = section
                        .relocations()
                        .filter(|(_, it)| it.flags() == RelocationFlags::Elf { r_type: elf::R_RISCV_ALIGN });
                    let surplus =
                        Surplus::of(paddings.map(|(offset, it)| (offset, it.addend() as u64)), section.data()?.len())?;
                    unit.addresses.insert(index, reserve(next, surplus.offset(section.size()), alignment)?);
                    unit.surplus.insert(index, surplus);
                }
            }
        }
        Ok(())
    }

    fn define_symbols(&mut self) -> Result<(), Fault> {
        let (mut strong, mut lacking) = (FxHashSet::default(), IndexMap::<String, Option<(u64, u64)>>::new());
        for unit in &self.units {
            for (name, symbol) in unit.globals(true) {
                match unit.own_symbol(&symbol) {
                    None if symbol.is_common() => {
                        let (size, alignment) = lacking.entry(name).or_default().get_or_insert_default();
                        (*size, *alignment) = (
                            symbol.size().max(*size),
                            symbol.elf_symbol().st_value(unit.file.endian()).into().max(*alignment),
                        );
                    }
                    None => _ = strong.insert(name),
                    Some(own) if symbol.is_weak() => _ = self.globals.entry(name).or_insert(own),
                    Some(own) if strong.insert(name.clone()) => _ = self.globals.insert(name, own),
                    Some(_) => return Err(format!("`{name}` is defined twice").into()),
                }
            }
            unit.globals(false)
                .filter(|(_, it)| !it.is_weak())
                .for_each(|(name, _)| _ = lacking.entry(name).or_default());
        }
        // A common symbol overrides a weak one.
        lacking.retain(|name, common| !strong.contains(name) && (common.is_some() || !self.globals.contains_key(name)));
        for (name, common) in lacking {
            let (size, alignment) = common.unwrap_or((UNDEFINED_BYTES, 16));
            let start = reserve(&mut self.next, size, alignment)?;
            if common.is_some() {
                self.regions.push(Region { range: start..self.next, kind: Kind::Data, content: Content::Zeros });
                self.globals.insert(name, Symbol { value: start as i64, size, role: Role::Data });
            } else {
                self.image.undefined.insert(start, name.clone());
                self.undefined.insert(name, start as i64);
            }
        }
        self.name_symbols();
        Ok(())
    }

    fn name_symbols(&mut self) {
        let locals = self.units.iter().flat_map(|unit| {
            let named = unit.file.symbols().filter(|it| it.is_local() && it.kind() != SymbolKind::File);
            named.filter_map(|symbol| Some((symbol.name().ok()?.to_owned(), unit.own_symbol(&symbol)?)))
        });
        let locals = locals.filter(|(name, _)| !name.is_empty() && !name.starts_with('$') && !name.starts_with(".L"));
        for (name, symbol) in BTreeMap::from_iter(self.globals.clone()).into_iter().chain(locals) {
            let address = symbol.value as u64;
            if symbol.role != Role::Constant && symbol.size > 0 {
                self.image.labels.insert(address, name.clone());
                self.image.extents.insert(address, address.saturating_add(symbol.size));
            } else if symbol.role != Role::Constant {
                self.image.labels.entry(address).or_insert_with(|| name.clone());
            }
            let is_global = self.globals.contains_key(&name);
            let kept = self.image.symbols.entry(name).or_insert(symbol);
            if kept.value != symbol.value && !is_global {
                kept.role = Role::Ambiguous;
            }
        }
    }

    /// Gives the sections with debugging information, by their names.
    fn fill_sections(&mut self) -> Result<FxHashMap<String, Vec<u8>>, Fault> {
        let mut debug = FxHashMap::<String, Vec<u8>>::default();
        for unit in &self.units {
            for section in unit.file.sections().filter(|section| unit.addresses.contains_key(&section.index())) {
                let (start, kind) = (unit.addresses[&section.index()], unit.kind(section.index()));
                let (mut relocations, mut lacking) = (Vec::new(), None);
                for (offset, relocation) in section.relocations() {
                    let RelocationFlags::Elf { r_type: kind } = relocation.flags() else { continue };
                    let offset = unit.offset(section.index(), offset);
                    let value = self.value_of(unit, relocation.target(), relocation.addend(), is_jump(kind));
                    if let Err(Some(name)) = &value {
                        self.image
                            .undefined
                            .extend(unit.kind(section.index()).map(|_| (start.wrapping_add(offset), name.clone())));
                        lacking = Some(format!("none of the files defines `{name}`"));
                    }
                    relocations.push(Relocation { offset, kind, value: value.ok() });
                }
                let (name, mut bytes) = (section.name()?, unit.surplus[&section.index()].remove_from(section.data()?));
                let applied = apply(&mut bytes, start, &relocations, kind == Some(Kind::Code))
                    .map_err(|it| lacking.unwrap_or(it));
                let Some(kind) = kind else {
                    bytes.iter_mut().filter(|_| applied.is_err()).for_each(|byte| *byte = 0);
                    debug.entry(name.into()).or_default().extend(bytes);
                    continue;
                };
                applied.map_err(|fault| format!("in the section `{name}`, {fault}"))?;
                let content = match bytes.is_empty() {
                    true if name.starts_with(".noinit") => Content::Unknown,
                    true => Content::Zeros,
                    false => Content::Cells(bytes.into_iter().map(u32::from).collect()),
                };
                self.regions.push(Region {
                    range: start..start + unit.offset(section.index(), section.size()),
                    kind,
                    content,
                });
            }
        }
        Ok(debug)
    }

    /// As with any linker, a weak symbol that nothing defines is zero. The error names one that no file defines.
    fn value_of(
        &self,
        unit: &Unit<Elf>,
        target: RelocationTarget,
        addend: i64,
        is_jump: bool,
    ) -> Result<i64, Option<String>> {
        let RelocationTarget::Symbol(index) = target else { return Ok(addend) };
        let symbol = unit.file.symbol_by_index(index).or(Err(None))?;
        let value = match (symbol.name().or(Err(None))?, symbol.section_index()) {
            (_, Some(section)) if symbol.kind() == SymbolKind::Section => {
                return Ok(
                    unit.addresses.get(&section).ok_or(None)?.wrapping_add(unit.offset(section, addend as u64)) as i64
                );
            }
            _ if symbol.is_local() => unit.own_symbol(&symbol).ok_or(None)?.value,
            (name, _) if let Some(defined) = self.globals.get(name) => defined.value,
            (name, _) if let Some(stand_in) = self.undefined.get(name) => {
                Some(*stand_in).filter(|_| is_jump).ok_or(Some(name.into()))?
            }
            _ => (symbol.is_weak() && symbol.is_undefined()).then_some(0).ok_or(None)?,
        };
        Ok(value.wrapping_add(addend))
    }
}
