//! What a term says when the base has been taken off the counters that it reads.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::{Op, Sort, TermId, Terms};

use super::families::period;

/// Where `is_sure` holds, the input's term is `value` plus `bases` times the base.
#[derive(Clone, Copy)]
pub struct Reading {
    pub value: TermId,
    /// An integer, or a vector of them. `None` is zero.
    pub bases: Option<TermId>,
    pub is_sure: TermId,
}

pub struct Reader {
    /// It starts with the counters.
    pub known: FxHashMap<TermId, Reading>,
    pub period: u64,
    /// Otherwise the base is zero.
    pub has_base: TermId,
}

impl Reader {
    pub fn read(&mut self, terms: &mut Terms, root: TermId) -> Reading {
        for term in terms.subterms([root]) {
            if !self.known.contains_key(&term) {
                let operands = terms.operands(term).iter().map(|operand| self.known[operand]).collect_vec();
                let reading = self.combine(terms, terms.op(term).clone(), &operands);
                self.known.insert(term, reading);
            }
        }
        self.known[&root]
    }

    fn combine(&self, terms: &mut Terms, op: Op, operands: &[Reading]) -> Reading {
        let values = operands.iter().map(|operand| operand.value).collect_vec();
        let value = terms.apply(op.clone(), &values);
        let is_flat = |term: &TermId| bases_sort(terms.sort(*term)).is_some();
        let is_flat = is_flat(&value) && values.iter().skip(usize::from(op == Op::Ite)).all(is_flat);
        let has_bases = operands.iter().any(|operand| operand.bases.is_some());
        let (bases, condition) = match (&op, operands) {
            _ if !has_bases => (None, Terms::TRUE),
            (Op::Add | Op::BvAdd, _) => (Some(terms.sum(operands.iter().filter_map(|it| it.bases))), Terms::TRUE),
            (Op::Sub | Op::BvSub, [a, b]) => (Some(excess(terms, a, b)), Terms::TRUE),
            (Op::Ite | Op::Select | Op::Store | Op::Vector | Op::Fill(_), _) if is_flat => {
                moved(terms, &op, operands, value)
            }
            (Op::Eq | Op::Lt | Op::Le, [a, b]) if *terms.sort(a.value) == Sort::Int => (None, keeps_order(terms, a, b)),
            (Op::Eq, [a, b]) => {
                let [a, b] = [a, b].map(|side| side.bases_or_zero(terms));
                (None, terms.equal(a, b))
            }
            (_, [a, ..]) if period(terms, &op, &values).is_some_and(|it| self.period.is_multiple_of(it)) => {
                (None, if op == Op::Rem { keeps_sign(terms, a) } else { Terms::TRUE })
            }
            _ => {
                let plain = operands.iter().map(|operand| operand.has_no_base(terms)).collect_vec();
                (None, terms.and(plain))
            }
        };
        let sure = [are_sure(terms, &op, operands), condition];
        let mut is_sure = terms.and(sure);
        if matches!(op, Op::ForallIn(_) | Op::Forall(_)) && is_sure != Terms::TRUE {
            is_sure = terms.not(self.has_base);
        }
        Reading { value, bases, is_sure }
    }
}

impl Reading {
    pub fn bases_or_zero(&self, terms: &mut Terms) -> TermId {
        let sort = bases_sort(terms.sort(self.value)).unwrap_or(Sort::Int);
        self.bases.unwrap_or_else(|| terms.constant(sort.default_value()))
    }

    pub fn has_no_base(&self, terms: &mut Terms) -> TermId {
        let Some(bases) = self.bases else { return Terms::TRUE };
        let zero = terms.constant(terms.sort(bases).default_value());
        terms.equal(bases, zero)
    }
}

fn bases_sort(sort: &Sort) -> Option<Sort> {
    match sort {
        Sort::Int | Sort::BitVec(_) => Some(Sort::Int),
        Sort::Vector { len, element } if element.index_and_element().is_none() => {
            Some(Sort::vector(*len, bases_sort(element)?))
        }
        _ => None,
    }
}

/// An operand counts only if it decides, since a guard may read a counter that means nothing at the time.
fn are_sure(terms: &mut Terms, op: &Op, operands: &[Reading]) -> TermId {
    let all = terms.and(operands.iter().map(|operand| operand.is_sure));
    match (op, operands) {
        (Op::And | Op::Or, _) => {
            let deciding = operands.iter().map(|operand| {
                let decides = if *op == Op::And { terms.not(operand.value) } else { operand.value };
                terms.and([operand.is_sure, decides])
            });
            let deciding = deciding.chain([all]).collect_vec();
            terms.or(deciding)
        }
        (Op::Ite, [condition, then, otherwise]) => {
            let taken = terms.ite(condition.value, then.is_sure, otherwise.is_sure);
            terms.and([condition.is_sure, taken])
        }
        _ => all,
    }
}

/// These operators only move values about, and so move their bases alike. An index must have none.
fn moved(terms: &mut Terms, op: &Op, operands: &[Reading], value: TermId) -> (Option<TermId>, TermId) {
    let (op, selector) = match op {
        Op::Ite => (Op::Ite, Some(0)),
        Op::Fill(_) => (Op::Fill(bases_sort(terms.sort(value)).expect("the result is flat")), None),
        _ => (op.clone(), (*op != Op::Vector).then_some(1)),
    };
    let parts = operands.iter().enumerate().map(|(position, operand)| {
        if selector == Some(position) { operand.value } else { operand.bases_or_zero(terms) }
    });
    let parts = parts.collect_vec();
    (Some(terms.apply(op, &parts)), selector.map_or(Terms::TRUE, |position| operands[position].has_no_base(terms)))
}

fn excess(terms: &mut Terms, a: &Reading, b: &Reading) -> TermId {
    let sides = [a, b].map(|side| side.bases_or_zero(terms));
    terms.apply(Op::Sub, &sides)
}

/// An integer base is not negative, so it can only widen a gap in its own direction.
fn keeps_order(terms: &mut Terms, a: &Reading, b: &Reading) -> TermId {
    let ways = [(a, b), (b, a)].map(|(low, high)| {
        let [low_bases, high_bases] = [low, high].map(|side| side.bases_or_zero(terms));
        let (is_level, is_below) = (terms.at_most(high_bases, low_bases), terms.less(low.value, high.value));
        terms.or([is_level, is_below])
    });
    terms.and(ways)
}

fn keeps_sign(terms: &mut Terms, number: &Reading) -> TermId {
    let (zero, bases) = (terms.int(0), number.bases_or_zero(terms));
    let signs = [terms.at_most(zero, number.value), terms.at_most(zero, bases)];
    let ways = [terms.and(signs), number.has_no_base(terms)];
    terms.or(ways)
}
