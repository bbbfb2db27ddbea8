//! The relocations of RISC-V's psABI.

use object::elf::{self, RelocationType};
use rustc_hash::FxHashMap;

use crate::machine::ones;

pub struct Relocation {
    pub offset: u64,
    pub kind: RelocationType,
    /// Its symbol plus its addend, if the symbol has an address.
    pub value: Option<i64>,
}

/// Where an immediate's bits go: the highest, the lowest, and the position of that in the instruction.
type Layout = &'static [(u32, u32, u32)];

const I_TYPE: Layout = &[(11, 0, 20)];
const S_TYPE: Layout = &[(11, 5, 25), (4, 0, 7)];
const U_TYPE: Layout = &[(31, 12, 12)];
const B_TYPE: Layout = &[(12, 12, 31), (10, 5, 25), (4, 1, 8), (11, 11, 7)];
const J_TYPE: Layout = &[(20, 20, 31), (10, 1, 21), (11, 11, 20), (19, 12, 12)];
const CB_TYPE: Layout = &[(8, 8, 12), (4, 3, 10), (7, 6, 5), (2, 1, 3), (5, 5, 2)];
const CJ_TYPE: Layout = &[(11, 11, 12), (4, 4, 11), (9, 8, 9), (10, 10, 8), (6, 6, 7), (7, 7, 6), (3, 1, 3), (5, 5, 2)];
/// The low part of an address is signed, and the high part makes up for that.
const ROUNDING: i64 = 0x800;

pub fn is_jump(kind: RelocationType) -> bool {
    [elf::R_RISCV_CALL, elf::R_RISCV_CALL_PLT, elf::R_RISCV_JAL].contains(&kind)
}

/// In code, an instruction whose relocation is not known becomes zeros, which is one that is not modelled.
pub fn apply(bytes: &mut [u8], start: u64, relocations: &[Relocation], is_code: bool) -> Result<(), String> {
    let here = |relocation: &Relocation| start.wrapping_add(relocation.offset) as i64;
    let highs = relocations.iter().filter(|it| it.kind == elf::R_RISCV_PCREL_HI20);
    let distances = FxHashMap::from_iter(highs.filter_map(|it| Some((here(it), it.value?.wrapping_sub(here(it))))));
    for relocation in relocations {
        let rest = usize::try_from(relocation.offset).ok().and_then(|offset| bytes.get_mut(offset..));
        let rest = rest.ok_or("a relocation lies outside it")?;
        if relocate(rest, relocation, here(relocation), &distances).is_none() {
            let size = if rest.first().is_some_and(|first| first & 3 == 3) { 4 } else { 2 };
            let instruction = rest.get_mut(..size).filter(|_| is_code);
            instruction.ok_or_else(|| format!("a relocation of type {} cannot be applied", relocation.kind.0))?.fill(0);
        }
    }
    Ok(())
}

fn relocate(bytes: &mut [u8], relocation: &Relocation, here: i64, distances: &FxHashMap<i64, i64>) -> Option<()> {
    if [elf::R_RISCV_NONE, elf::R_RISCV_RELAX, elf::R_RISCV_ALIGN].contains(&relocation.kind) {
        return Some(());
    }
    let value = relocation.value?;
    let distance = value.wrapping_sub(here);
    let signed = |number: i64, bits: u32| Some(number).filter(|number| matches!(number >> (bits - 1), 0 | -1));
    let jump = |bits| signed(distance, bits).filter(|distance| distance % 2 == 0);
    let high = |number: i64| signed(number.wrapping_add(ROUNDING), 32);
    match relocation.kind {
        elf::R_RISCV_HI20 => scatter(bytes, U_TYPE, high(value)?),
        elf::R_RISCV_LO12_I => scatter(bytes, I_TYPE, value),
        elf::R_RISCV_LO12_S => scatter(bytes, S_TYPE, value),
        elf::R_RISCV_PCREL_HI20 => scatter(bytes, U_TYPE, high(distance)?),
        elf::R_RISCV_PCREL_LO12_I => scatter(bytes, I_TYPE, *distances.get(&value)?),
        elf::R_RISCV_PCREL_LO12_S => scatter(bytes, S_TYPE, *distances.get(&value)?),
        elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT => {
            scatter(bytes, U_TYPE, high(distance)?)?;
            scatter(bytes.get_mut(4..)?, I_TYPE, distance)
        }
        elf::R_RISCV_BRANCH => scatter(bytes, B_TYPE, jump(13)?),
        elf::R_RISCV_JAL => scatter(bytes, J_TYPE, jump(21)?),
        elf::R_RISCV_RVC_BRANCH => scatter(bytes, CB_TYPE, jump(9)?),
        elf::R_RISCV_RVC_JUMP => scatter(bytes, CJ_TYPE, jump(12)?),
        elf::R_RISCV_32_PCREL => update(bytes, 32, |_| distance as u64),
        kind => {
            let widths = |kinds: [RelocationType; 4]| Some(8 << kinds.iter().position(|it| *it == kind)?);
            let set = widths([elf::R_RISCV_SET8, elf::R_RISCV_SET16, elf::R_RISCV_SET32, elf::R_RISCV_64]);
            let add = widths([elf::R_RISCV_ADD8, elf::R_RISCV_ADD16, elf::R_RISCV_ADD32, elf::R_RISCV_ADD64]);
            let sub = widths([elf::R_RISCV_SUB8, elf::R_RISCV_SUB16, elf::R_RISCV_SUB32, elf::R_RISCV_SUB64]);
            match (set.or((kind == elf::R_RISCV_32).then_some(32)), add, sub) {
                (Some(bits), ..) => update(bytes, bits, |_| value as u64),
                (_, Some(bits), _) => update(bytes, bits, |old| old.wrapping_add(value as u64)),
                (.., Some(bits)) => update(bytes, bits, |old| old.wrapping_sub(value as u64)),
                _ if kind == elf::R_RISCV_SET_ULEB128 => update_leb(bytes, |_| value as u64),
                _ if kind == elf::R_RISCV_SUB_ULEB128 => update_leb(bytes, |old| old.wrapping_sub(value as u64)),
                _ => None,
            }
        }
    }
}

fn scatter(bytes: &mut [u8], layout: Layout, immediate: i64) -> Option<()> {
    let place = |word: u64, &(high, low, position): &(u32, u32, u32)| {
        let mask = ones(high - low + 1);
        word & !(mask << position) | (immediate as u64 >> low & mask) << position
    };
    update(bytes, if bytes.first()? & 3 == 3 { 32 } else { 16 }, |word| layout.iter().fold(word, place))
}

fn update(bytes: &mut [u8], bits: usize, change: impl Fn(u64) -> u64) -> Option<()> {
    let (field, mut word) = (bytes.get_mut(..bits / 8)?, [0; 8]);
    word[..field.len()].copy_from_slice(field);
    field.copy_from_slice(&change(u64::from_le_bytes(word)).to_le_bytes()[..bits / 8]);
    Some(())
}

/// The number keeps its length.
fn update_leb(bytes: &mut [u8], change: impl Fn(u64) -> u64) -> Option<()> {
    let length = bytes.iter().position(|byte| byte & 0x80 == 0)? + 1;
    let mut number = change(bytes[..length].iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)));
    for byte in &mut bytes[..length] {
        (*byte, number) = (*byte & 0x80 | number as u8 & 0x7f, number >> 7);
    }
    Some(())
}
