//! Arithmetic that is the same for integers and words.

use tribunal_ir::symbolic::{Linear, substitute, sum_term};
use tribunal_ir::{IBig, Op, Sort, TermId};

use super::Guesser;

impl Guesser<'_> {
    pub(super) fn is_number(&self, term: TermId) -> bool {
        matches!(self.terms.sort(term), Sort::Int | Sort::BitVec(_))
    }

    pub(super) fn pick(&self, like: TermId, for_integers: Op, for_words: Op) -> Op {
        if *self.terms.sort(like) == Sort::Int { for_integers } else { for_words }
    }

    pub(super) fn constant(&mut self, like: TermId, value: impl Into<IBig>) -> TermId {
        match *self.terms.sort(like) {
            Sort::BitVec(width) => self.terms.bits(width, value),
            _ => self.terms.int(value),
        }
    }

    pub(super) fn sum(&mut self, multiples: &[(TermId, IBig)]) -> TermId {
        sum_term(&Linear::of(self.terms, multiples), self.terms)
    }

    pub(super) fn minus(&mut self, a: TermId, b: TermId) -> TermId {
        sum_term(&Linear::difference(self.terms, a, b), self.terms)
    }

    pub(super) fn times(&mut self, a: TermId, b: TermId) -> TermId {
        self.terms.apply(self.pick(a, Op::Mul, Op::BvMul), &[a, b])
    }

    pub(super) fn at_most(&mut self, a: TermId, b: TermId) -> TermId {
        let plain = self.terms.apply(self.pick(a, Op::Le, Op::BvUle), &[a, b]);
        substitute(self.terms, plain, [])
    }
}
