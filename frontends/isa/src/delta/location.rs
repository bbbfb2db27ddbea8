//! Reading a variable of the source where DWARF says that it is.

use tribunal_ir::{TermId, Terms};

use crate::image::debug::{Operation, Variable};
use crate::machine::{Machine, State};
use crate::words::Words;

impl Variable {
    /// `start` is the state in which its function was entered.
    pub fn read(
        &self,
        how: &[Operation],
        machine: &Machine,
        terms: &mut Terms,
        [start, now]: [&State; 2],
    ) -> Option<TermId> {
        let (mut stack, bits) = (Vec::new(), machine.memory.address_bits);
        let register = |terms: &mut Terms, state: &State, number: usize| {
            machine.registers.get(number).filter(|it| it.bits == bits).map(|_| state.read(machine, terms, number))
        };
        for operation in how {
            let pushed = match operation {
                Operation::Register(number) => register(terms, now, *number)?,
                Operation::EntryRegister(number) => register(terms, start, *number)?,
                Operation::Frame(offset) => {
                    terms.offset(start.registers[machine.convention.as_ref()?.stack_pointer], *offset as u64)
                }
                Operation::Constant(value) => terms.bits(bits, *value),
                Operation::Unary(op) => terms.apply(op.clone(), &[stack.pop()?]),
                Operation::Binary(op) => {
                    let (second, first) = (stack.pop()?, stack.pop()?);
                    terms.word(op.clone(), first, second)
                }
                Operation::IsValue => {
                    let width = self.size.checked_mul(8).filter(|width| (1..=bits.into()).contains(width))?;
                    return Some(terms.resize(stack.pop()?, width as u32));
                }
            };
            stack.push(pushed);
        }
        let address = stack.pop().filter(|_| (1..=8).contains(&self.size))?;
        Some(machine.memory.load(terms, now.memory, address, self.size))
    }
}
