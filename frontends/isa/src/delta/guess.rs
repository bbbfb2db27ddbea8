//! Guesses at what registers hold. They choose which jump targets and tables a model spells out.
//! The model tests each choice, so a wrong guess can only lead to a cut.

use rustc_hash::FxHashMap;
use tribunal_ir::{Op, TermId};

use super::Draft;
use super::fixed::Fixed;
use crate::machine::ones;
use crate::words::Words;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guess {
    Constant(TermId),
    /// What a register held when the procedure was entered, plus a constant.
    Offset(usize, u64),
    /// This constant plus something unknown.
    Near(u64),
    /// Read from a table at this address.
    Loaded(u64),
    Unknown,
}

pub type Guesses = FxHashMap<TermId, Guess>;

impl Draft<'_> {
    pub(super) fn anchor(&self, guess: Guess) -> Option<u64> {
        match guess {
            Guess::Constant(term) => self.model.terms.small(term),
            Guess::Near(anchor) => Some(anchor),
            _ => None,
        }
    }

    /// A guess changes at most twice by joins.
    pub(super) fn join(&self, fixed: &Fixed, old: Guess, new: Guess) -> Guess {
        match (self.anchor(old), self.anchor(new)) {
            _ if old == new => old,
            (Some(old), Some(new)) if fixed.contains(old) && old.abs_diff(new) < 256 => Guess::Near(old),
            _ => Guess::Unknown,
        }
    }

    /// A guess for each part of `roots`, given one for each register.
    pub(super) fn guess(&mut self, fixed: &Fixed, registers: &[Guess], roots: Vec<TermId>) -> Guesses {
        let mut guesses = Guesses::default();
        for term in self.model.terms.subterms(roots) {
            let operands: Vec<Guess> = self.model.terms.operands(term).iter().map(|it| guesses[it]).collect();
            let guess = match self.model.terms.op(term).clone() {
                Op::Const(_) => Guess::Constant(term),
                Op::Var(..) => {
                    let register = self.now.registers.binary_search(&term).ok();
                    register.and_then(|it| registers.get(it).copied()).unwrap_or(Guess::Unknown)
                }
                op => self.combine(fixed, op, &operands),
            };
            guesses.insert(term, guess);
        }
        guesses
    }

    fn combine(&mut self, fixed: &Fixed, op: Op, operands: &[Guess]) -> Guess {
        use Guess::{Constant, Loaded, Near, Offset, Unknown};
        let constants = operands.iter().map(|it| if let Constant(term) = it { Some(*term) } else { None });
        if let Some(constants) = constants.collect::<Option<Vec<_>>>().filter(|_| op.variable().is_none()) {
            return Constant(self.model.terms.apply(op, &constants));
        }
        let memory = self.setting.machine.memory;
        let (mask, terms) = (ones(memory.address_bits), &self.model.terms);
        match (op, operands) {
            (Op::BvAdd, &[Offset(register, offset), Constant(more)] | &[Constant(more), Offset(register, offset)])
                if !terms.small(more).is_some_and(|it| fixed.contains(it)) =>
            {
                terms.small(more).map_or(Unknown, |more| Offset(register, offset.wrapping_add(more) & mask))
            }
            (Op::BvAdd, &[a, b]) => match (self.anchor(a), self.anchor(b)) {
                (Some(a), Some(b)) => {
                    let sum = a.wrapping_add(b) & mask;
                    Near([sum, a, b].into_iter().find(|it| fixed.contains(*it)).unwrap_or(sum))
                }
                (a, b) => a.or(b).map_or(Unknown, Near),
            },
            (Op::BvSub, &[a, _]) => self.anchor(a).map_or(Unknown, Near),
            // Masks that only align an address, or keep it inside memory.
            (Op::BvAnd, &[a, Constant(kept)]) if terms.small(kept).is_some_and(|it| it.count_ones() > 12) => a,
            (Op::Select, &[_, Constant(address)])
                if let Some(cell) = terms.small(address).and_then(|it| fixed.cell(it)) =>
            {
                Constant(self.model.terms.bits(memory.cell_bits, cell))
            }
            (Op::Select, &[_, Near(anchor)]) if fixed.contains(anchor) => Loaded(anchor),
            (Op::Concat, &[Loaded(a), Loaded(b)]) => Loaded(a.min(b)),
            (Op::SignExtend(32), &[loaded @ Loaded(_)]) => loaded,
            (Op::Ite, &[_, a, b]) => self.join(fixed, a, b),
            _ => Unknown,
        }
    }
}
