//! Loading ELF files: one that is linked, or objects and archives.

mod linked;
mod objects;
mod padding;
mod relocate;

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::archive::ArchiveFile;
use object::read::elf::FileHeader;
use object::{Endianness, FileKind};

use crate::Result;
use crate::expr::Name;
use crate::image::Image;
use crate::machine::Machine;
use objects::Unit;

type Fault = Box<dyn std::error::Error>;

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(&elf::ELFMAG) || bytes.starts_with(&object::archive::MAGIC)
}

/// An archive gives only the members that define one of the `wanted` names, and those that they need.
pub fn load(machine: &Machine, files: &[(Vec<u8>, Name)], wanted: Vec<String>) -> Result<Image> {
    match machine.memory.address_bits {
        64 => load_as::<FileHeader64<Endianness>>(machine, files, wanted),
        _ => load_as::<FileHeader32<Endianness>>(machine, files, wanted),
    }
}

fn load_as<Elf: FileHeader<Endian = Endianness>>(
    machine: &Machine,
    files: &[(Vec<u8>, Name)],
    wanted: Vec<String>,
) -> Result<Image> {
    let blame = |path: &Name, fault: Fault| path.error(format!("cannot load {}: {fault}", path.text));
    if let [(bytes, path)] = files
        && bytes.starts_with(&elf::ELFMAG)
        && !is_relocatable(machine, bytes).map_err(|fault| blame(path, fault))?
    {
        return linked::load::<Elf>(bytes, machine.memory.address_bits).map_err(|fault| blame(path, fault));
    }
    let mut units = Vec::new();
    for (bytes, path) in files {
        units.extend(units_of::<Elf>(machine, bytes).map_err(|fault| blame(path, fault))?);
    }
    objects::link(machine, units, wanted).map_err(|fault| blame(&files[0].1, fault))
}

fn units_of<'d, Elf: FileHeader>(machine: &Machine, bytes: &'d [u8]) -> Result<Vec<Unit<'d, Elf>>, Fault> {
    let unit = |bytes, is_optional| match is_relocatable(machine, bytes)? {
        true if machine.is_risc_v() => Unit::new(bytes, is_optional),
        true => Err("only RISC-V's relocations are known; link it statically first".into()),
        false => Err("a linked file must be the whole program".into()),
    };
    if !bytes.starts_with(&object::archive::MAGIC) {
        return Ok(vec![unit(bytes, false)?]);
    }
    ArchiveFile::parse(bytes)?.members().map(|member| unit(member?.data(bytes)?, true)).collect()
}

/// The error says that it is no ELF file for this machine.
fn is_relocatable(machine: &Machine, bytes: &[u8]) -> Result<bool, Fault> {
    fn header<Elf: FileHeader>(bytes: &[u8], bits: u32) -> Result<(u16, u32, bool, bool), Fault> {
        let header = Elf::parse(bytes)?;
        let endian = header.endian()?;
        Ok((header.e_machine(endian).0, bits, header.is_big_endian(), header.e_type(endian) == elf::ET_REL))
    }
    let (number, bits, is_big_endian, is_relocatable) = match FileKind::parse(bytes) {
        Ok(FileKind::Elf32) => header::<FileHeader32<Endianness>>(bytes, 32)?,
        Ok(FileKind::Elf64) => header::<FileHeader64<Endianness>>(bytes, 64)?,
        _ => return Err("it is not an ELF file".into()),
    };
    let memory = machine.memory;
    if (Some(number), bits, 8, is_big_endian)
        != (machine.elf, memory.address_bits, memory.cell_bits, memory.is_big_endian)
    {
        return Err(format!("it is for another machine ({bits} bits, ELF machine {number})").into());
    }
    Ok(is_relocatable)
}
