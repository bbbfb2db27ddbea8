//! Random terms of a given sort.

use fastrand::Rng;
use tribunal_ir::{Model, Op, Scope, Sort, TermId, Terms, Value, VarId};

use crate::{Options, one_in, pick};

const WIDTHS: [u32; 8] = [1, 2, 3, 8, 31, 32, 33, 64];

/// A few levels deep, over `leaves`.
pub struct TermMaker<'a> {
    pub rng: &'a mut Rng,
    pub terms: &'a mut Terms,
    pub options: Options,
    pub leaves: Vec<TermId>,
}

pub fn reads(terms: &mut Terms, scope: Scope, vars: &[VarId]) -> Vec<TermId> {
    vars.iter().map(|var| terms.read(scope, *var)).collect()
}

/// Each named thread's own locals, and a test of one of its locations.
pub fn named_reads(rng: &mut Rng, model: &mut Model) -> Vec<TermId> {
    let mut leaves = Vec::new();
    for (id, thread) in model.threads.iter() {
        leaves.extend(reads(&mut model.terms, Scope::Thread(id), &model.procedures[thread.procedure].locals));
        let location = pick(rng, &crate::model::resting_places(model, thread.procedure));
        leaves.push(model.terms.at(id, location));
    }
    leaves
}

pub fn member(rng: &mut Rng, sort: &Sort) -> Value {
    sort.member(rng.u64(..sort.size().expect("variables are finite")))
}

impl TermMaker<'_> {
    /// A value that is usually, but not always, a member of `sort`.
    pub fn value_for(&mut self, sort: &Sort) -> TermId {
        let value = self.term(&sort.carrier(), 2);
        match *sort {
            Sort::Range { lo, hi } if !one_in(self.rng, 4) => {
                let (size, lo) = (self.terms.int(hi - lo + 1), self.terms.int(lo));
                let wrapped = self.terms.apply(Op::Mod, &[value, size]);
                self.terms.sum([wrapped, lo])
            }
            _ => value,
        }
    }

    /// A truth value that is rarely constant.
    pub fn condition(&mut self) -> TermId {
        for _ in 0..4 {
            let term = self.term(&Sort::Bool, 2);
            if self.terms.as_const(term).is_none() {
                return term;
            }
        }
        Terms::bool(self.rng.bool())
    }

    pub fn term(&mut self, sort: &Sort, depth: u32) -> TermId {
        if depth == 0 || one_in(self.rng, 6) {
            return self.leaf(sort);
        }
        let depth = depth - 1 + u32::from(one_in(self.rng, 5));
        if one_in(self.rng, 10) {
            return self.node(Op::Ite, &[&Sort::Bool, sort, sort], depth);
        }
        let holds_sort = |vector: &Sort| vector.index_and_element().is_some_and(|parts| parts.1 == sort);
        if let Some(vector) = self.leaf_where(holds_sort).filter(|_| one_in(self.rng, 3)) {
            let vector = self.terms.sort(vector).clone();
            return self.node(Op::Select, &[&vector, &Sort::Int], depth);
        }
        match sort {
            Sort::Bool => self.truth(depth),
            Sort::BitVec(width) => self.word(*width, depth),
            Sort::Vector { len, element } => match self.rng.u32(..6) {
                0 => self.node(Op::Fill(sort.clone()), &[element], depth),
                1 => self.node(Op::Vector, &vec![&**element; *len as usize], depth),
                _ => self.node(Op::Store, &[sort, &Sort::Int, element], depth),
            },
            _ => self.number(depth),
        }
    }

    fn node(&mut self, op: Op, sorts: &[&Sort], depth: u32) -> TermId {
        let operands = Vec::from_iter(sorts.iter().map(|sort| self.term(sort, depth)));
        self.terms.apply(op, &operands)
    }

    fn any_node(&mut self, ops: &[Op], sorts: &[&Sort], depth: u32) -> TermId {
        let op = pick(self.rng, ops);
        self.node(op, sorts, depth)
    }

    fn leaf_where(&mut self, fits: impl Fn(&Sort) -> bool) -> Option<TermId> {
        let fitting = Vec::from_iter(self.leaves.iter().copied().filter(|leaf| fits(self.terms.sort(*leaf))));
        self.rng.choice(fitting)
    }

    fn leaf(&mut self, sort: &Sort) -> TermId {
        if let Some(leaf) = self.leaf_where(|other| other == sort).filter(|_| !one_in(self.rng, 4)) {
            return leaf;
        }
        match sort {
            Sort::Bool => Terms::bool(self.rng.bool()),
            Sort::BitVec(width) if self.rng.bool() => self.node(Op::IntToBv(*width), &[&Sort::Int], 0),
            Sort::BitVec(width) => {
                let any = self.rng.u64(..);
                self.terms.bits(*width, pick(self.rng, &[0, 1, u64::MAX, 1 << (width - 1), any]))
            }
            Sort::Vector { len, element } => self.node(Op::Vector, &vec![&**element; *len as usize], 0),
            _ => self.terms.int(self.rng.i32(-1..4)),
        }
    }

    fn word_sort(&mut self) -> Sort {
        match self.leaf_where(|sort| matches!(sort, Sort::BitVec(_))) {
            Some(leaf) if self.rng.bool() => self.terms.sort(leaf).clone(),
            _ => Sort::BitVec(pick(self.rng, &WIDTHS)),
        }
    }

    fn truth(&mut self, depth: u32) -> TermId {
        match self.rng.u32(..12) {
            0 => self.node(Op::Not, &[&Sort::Bool], depth),
            1..=3 => self.any_node(&[Op::And, Op::Or], &[&Sort::Bool; 2], depth),
            4 | 5 => {
                let sort = self.leaf_where(|_| true).map_or(Sort::Bool, |leaf| self.terms.sort(leaf).clone());
                self.node(Op::Eq, &[&sort; 2], depth)
            }
            6 | 7 if self.options.bit_vectors => {
                let sort = self.word_sort();
                self.any_node(&[Op::BvUlt, Op::BvUle, Op::BvSlt, Op::BvSle, Op::Eq], &[&sort; 2], depth)
            }
            8 if self.options.quantifiers => self.quantifier(depth),
            _ => self.any_node(&[Op::Lt, Op::Le, Op::Eq], &[&Sort::Int; 2], depth),
        }
    }

    fn quantifier(&mut self, depth: u32) -> TermId {
        let sort = if self.options.bit_vectors && one_in(self.rng, 4) { Sort::BitVec(2) } else { Sort::Int };
        let (lo, hi) = (self.leaf(&sort), self.leaf(&sort));
        let var = self.terms.declare(format!("k{}", self.terms.variables().len()), sort);
        self.leaves.push(self.terms.var(var));
        let body = self.term(&Sort::Bool, depth);
        self.leaves.pop();
        self.terms.apply(Op::ForallIn(var), &[lo, hi, body])
    }

    fn number(&mut self, depth: u32) -> TermId {
        let scalings = [Op::Mul, Op::Div, Op::Mod, Op::Quot, Op::Rem];
        match self.rng.u32(..10) {
            0 => self.node(Op::Neg, &[&Sort::Int], depth),
            1 | 2 => {
                let operands = [self.term(&Sort::Int, depth), self.terms.int(self.rng.i32(-3..5))];
                self.terms.apply(pick(self.rng, &scalings), &operands)
            }
            3 | 4 if self.options.nonlinear => self.any_node(&scalings, &[&Sort::Int; 2], depth),
            5 | 6 if self.options.bit_vectors => {
                // Wide words give their low bits, so that arithmetic on the result stays small.
                let sort = self.word_sort();
                let mut word = self.term(&sort, depth);
                if matches!(sort, Sort::BitVec(9..)) {
                    word = self.terms.apply(Op::Extract { high: 3, low: 0 }, &[word]);
                }
                self.terms.apply(pick(self.rng, &[Op::UnsignedToInt, Op::SignedToInt]), &[word])
            }
            _ => self.any_node(&[Op::Add, Op::Add, Op::Sub], &[&Sort::Int; 2], depth),
        }
    }

    fn word(&mut self, width: u32, depth: u32) -> TermId {
        use Op::{BvAdd, BvAnd, BvAshr, BvLshr, BvMul, BvOr, BvSdiv, BvShl, BvSrem, BvSub, BvUdiv, BvUrem, BvXor};
        let sort = Sort::BitVec(width);
        let part = self.rng.u32(..width);
        let rest = Sort::BitVec(width - part);
        match self.rng.u32(..12) {
            0 => self.any_node(&[Op::BvNot, Op::BvNeg], &[&sort], depth),
            1 => self.node(Op::IntToBv(width), &[&Sort::Int], depth),
            2 if part > 0 => self.node(Op::Concat, &[&Sort::BitVec(part), &rest], depth),
            3 => self.any_node(&[Op::ZeroExtend(part), Op::SignExtend(part)], &[&rest], depth),
            4 | 5 => {
                let whole = pick(self.rng, &WIDTHS).max(width);
                let low = self.rng.u32(..=whole - width);
                self.node(Op::Extract { high: low + width - 1, low }, &[&Sort::BitVec(whole)], depth)
            }
            _ => {
                let ops =
                    [BvAnd, BvOr, BvXor, BvAdd, BvSub, BvMul, BvUdiv, BvUrem, BvSdiv, BvSrem, BvShl, BvLshr, BvAshr];
                self.any_node(&ops, &[&sort; 2], depth)
            }
        }
    }
}
