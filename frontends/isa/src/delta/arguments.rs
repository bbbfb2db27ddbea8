//! A routine's arguments, by their names in its source.

use tribunal_ir::{Op, TermId, Terms};

use super::Setting;
use crate::image::debug::Scalar;
use crate::machine::State;
use crate::words::Words;

/// A narrower argument is widened to this by its own sign, and from there on as if it had one.
const INT_BITS: u32 = 32;

pub struct Argument {
    pub name: String,
    pub value: TermId,
    /// Says that the rest of its register is as the calling convention has it.
    pub is_extended: TermId,
}

/// Those that are passed in registers.
pub fn arguments(setting: Setting, routine: Option<u64>, start: &State, terms: &mut Terms) -> Vec<Argument> {
    let Setting { machine, image, .. } = setting;
    let parameters = routine.and_then(|entry| image.debug.functions.get(&entry)).map_or(&[][..], |it| &it.parameters);
    let (mut registers, bits) = (machine.convention.iter().flat_map(|it| &it.arguments), machine.memory.address_bits);
    let argument = |(name, size, kind): &(String, u64, Scalar)| {
        let width = u32::try_from(size.checked_mul(8)?).ok().filter(|width| (1..=2 * bits).contains(width))?;
        let mut next = |terms: &mut Terms| {
            Some(start.read(machine, terms, *registers.next()?)).filter(|it| terms.width(*it) == Some(bits))
        };
        let low = next(terms)?;
        if width > bits {
            let high = next(terms)?;
            return Some(Argument {
                name: name.clone(),
                value: terms.apply(Op::Concat, &[high, low]),
                is_extended: Terms::TRUE,
            });
        }
        let value = terms.resize(low, width);
        let extend = if *kind == Scalar::Signed || width >= INT_BITS { Op::SignExtend } else { Op::ZeroExtend };
        let extended = if width == bits { low } else { terms.apply(extend(bits - width), &[value]) };
        let one = terms.bits(bits, 1);
        let is_extended =
            if *kind == Scalar::Boolean { terms.word(Op::BvUle, low, one) } else { terms.equal(low, extended) };
        Some(Argument { name: name.clone(), value, is_extended })
    };
    parameters.iter().map_while(argument).collect()
}
