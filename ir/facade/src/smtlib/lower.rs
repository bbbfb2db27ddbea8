//! Rewrites terms so that SMT-LIB gives them the meaning that the evaluator does.

use dashu_int::IBig;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Op, Rewriter, Scope, Sort, TermId, Terms, Value, VarId};

/// A bounded quantifier with constant bounds is unrolled if that makes at most this many terms.
const UNROLLED_TERMS: usize = 20_000;
/// Arrays with at most this many cells are compared cell by cell, which solvers get right
/// more readily than extensionality over a finite index.
const COMPARED_CELLS: u64 = 16;

/// Copies the terms of one arena, which may grow, into an arena of its own.
///
/// That arena has only [`Scope::Shared`] variables and scalar constants. It has no vectors, `At`,
/// `Quot`, `Rem`, `SignedToInt` or `ForallIn`, and no result depends on a division by zero or on a
/// part that a term lacks. A
/// variable there is either free everywhere or [bound](Lowering::is_bound) everywhere.
///
/// A vector becomes an array whose cells beyond its length are arbitrary and never observed.
#[derive(Default)]
pub struct Lowering {
    target: Terms,
    done: FxHashMap<TermId, TermId>,
    leaves: FxHashMap<Op, TermId>,
    bound: FxHashSet<VarId>,
}

/// The sort that stands for `sort` after lowering.
fn lowered_sort(sort: &Sort) -> Sort {
    match sort.index_and_element() {
        Some((index, element)) => Sort::array(index.clone(), lowered_sort(element)),
        None => sort.carrier(),
    }
}

impl Lowering {
    /// The arena of the lowered terms.
    pub fn terms(&self) -> &Terms {
        &self.target
    }

    pub fn is_bound(&self, var: VarId) -> bool {
        self.bound.contains(&var)
    }

    /// The variable that stands for an [`Op::Var`] or an [`Op::At`], if one was lowered.
    pub fn leaf(&self, op: &Op) -> Option<TermId> {
        self.leaves.get(op).copied()
    }

    /// A cell of a lowered vector.
    pub fn cell(&mut self, vector: TermId, position: u32) -> TermId {
        let index = self.target.int(position);
        self.target.select(vector, index)
    }

    pub fn lower(&mut self, source: &Terms, root: TermId) -> TermId {
        if let Some(&lowered) = self.done.get(&root) {
            return lowered;
        }
        let mut pending = vec![root];
        while let Some(&term) = pending.last() {
            if !self.done.contains_key(&term) {
                let waiting = pending.len();
                pending.extend(source.operands(term).iter().rev().filter(|operand| !self.done.contains_key(operand)));
                if pending.len() > waiting {
                    continue;
                }
                let operands: Vec<TermId> = source.operands(term).iter().map(|operand| self.done[operand]).collect();
                let lowered = self.operator(source, term, &operands);
                self.done.insert(term, lowered);
            }
            pending.pop();
        }
        self.done[&root]
    }

    fn operator(&mut self, source: &Terms, term: TermId, operands: &[TermId]) -> TermId {
        let first_sort = || source.sort(source.operands(term)[0]);
        match (source.op(term), operands) {
            (Op::Const(value), _) => self.constant(value),
            (op @ (Op::Var(..) | Op::At(..)), _) => self.variable(source, op),
            (Op::Eq, &[a, b]) => self.equal(first_sort(), a, b),
            (op @ (Op::Div | Op::Mod), &[a, b]) => self.euclidean(op.clone(), a, b),
            (Op::Quot, &[a, b]) => self.truncated(Op::Div, a, b),
            (Op::Rem, &[a, b]) => self.truncated(Op::Mod, a, b),
            (Op::SignedToInt, &[word]) if let Sort::BitVec(width) = first_sort() => self.signed(word, *width),
            (Op::Select, &[vector, index]) if let Sort::Vector { len, element } = first_sort() => {
                let inside = self.target.between(index, 0, len - 1);
                let (cell, default) = (self.target.select(vector, index), self.default_of(element));
                self.target.ite(inside, cell, default)
            }
            (op @ (Op::NameOf | Op::First | Op::Second), &[tree]) => self.part(op.clone(), tree),
            (Op::Vector, _) => self.vector(source.sort(term), operands.iter().copied()),
            (Op::Fill(sort @ Sort::Vector { len, .. }), &[cell]) if !self.is_value(cell) => {
                self.vector(sort, (0..*len).map(|_| cell))
            }
            (Op::Fill(sort), _) => self.target.apply(Op::Fill(lowered_sort(sort)), operands),
            (Op::Forall(var), &[body]) => {
                let free = self.variable(source, &Op::Var(Scope::Shared, *var));
                let (bound, body) = self.rebind(free, body);
                self.target.apply(Op::Forall(bound), &[body])
            }
            (Op::ForallIn(var), &[lo, hi, body]) => {
                let free = self.variable(source, &Op::Var(Scope::Shared, *var));
                self.unrolled(free, lo, hi, body).unwrap_or_else(|| self.bounded(free, lo, hi, body))
            }
            (op, _) => self.target.apply(op.clone(), operands),
        }
    }

    fn variable(&mut self, source: &Terms, op: &Op) -> TermId {
        if let Some(known) = self.leaf(op) {
            return known;
        }
        let var = match op.variable().map(|var| source.variable(var)) {
            Some(variable) => self.target.declare(&variable.name, lowered_sort(&variable.sort)),
            None => self.target.declare("at", Sort::Bool),
        };
        let term = self.target.var(var);
        self.leaves.insert(op.clone(), term);
        term
    }

    fn constant(&mut self, value: &Value) -> TermId {
        let (default, entries): (&Value, Vec<(Value, &Value)>) = match value {
            Value::Vector(cells) => {
                let default = &cells[cells.len() - 1];
                let others = cells.iter().enumerate().filter(|(_, cell)| *cell != default);
                (default, others.map(|(position, cell)| (Value::int(position), cell)).collect())
            }
            Value::Array(array) => {
                (array.default(), array.entries().map(|(index, cell)| (index.clone(), cell)).collect())
            }
            Value::Leaf(name) => {
                let name = self.target.constant(Value::Real(name.clone()));
                return self.target.apply(Op::Leaf, &[name]);
            }
            Value::Node(node) => {
                let arguments = Vec::from_iter(node.1.iter().map(|argument| self.constant(argument)));
                return self.target.apply(Op::Node(node.0.clone()), &arguments);
            }
            scalar => return self.target.constant(scalar.clone()),
        };
        let default = self.constant(default);
        let filled = self.target.apply(Op::Fill(lowered_sort(&value.sort())), &[default]);
        entries.into_iter().fold(filled, |array, (index, cell)| {
            let (index, cell) = (self.constant(&index), self.constant(cell));
            self.target.store(array, index, cell)
        })
    }

    fn default_of(&mut self, sort: &Sort) -> TermId {
        let Some((_, element)) = sort.index_and_element() else { return self.target.constant(sort.default_value()) };
        let cell = self.default_of(element);
        self.target.apply(Op::Fill(lowered_sort(sort)), &[cell])
    }

    /// Whether every solver takes this term as the content of a constant array.
    fn is_value(&self, mut term: TermId) -> bool {
        while let Op::Fill(_) = self.target.op(term) {
            term = self.target.operands(term)[0];
        }
        self.target.as_const(term).is_some()
    }

    fn vector(&mut self, sort: &Sort, cells: impl Iterator<Item = TermId>) -> TermId {
        let blank = self.default_of(sort);
        cells.enumerate().fold(blank, |array, (position, cell)| {
            let index = self.target.int(position);
            self.target.store(array, index, cell)
        })
    }

    fn equal(&mut self, sort: &Sort, a: TermId, b: TermId) -> TermId {
        let Some((index, element)) = sort.index_and_element().filter(|_| a != b) else {
            return self.target.equal(a, b);
        };
        let indices: Vec<Value> = match (sort, index.size()) {
            (Sort::Vector { len, .. }, _) => (0..*len).map(Value::int).collect(),
            (_, Some(size @ ..=COMPARED_CELLS)) => (0..size).map(|position| index.member(position)).collect(),
            _ if lowered_sort(element) == *element => return self.target.equal(a, b),
            _ => {
                let (bound, index) = self.fresh_bound("index".into(), index.clone());
                let same = self.equal_at(element, a, b, index);
                return self.target.apply(Op::Forall(bound), &[same]);
            }
        };
        let cells: Vec<TermId> = (indices.into_iter())
            .map(|index| {
                let index = self.target.constant(index);
                self.equal_at(element, a, b, index)
            })
            .collect();
        self.target.and(cells)
    }

    fn equal_at(&mut self, element: &Sort, a: TermId, b: TermId, index: TermId) -> TermId {
        let (a, b) = (self.target.select(a, index), self.target.select(b, index));
        self.equal(element, a, b)
    }

    /// A solver's selector may give anything for a term of the other constructor.
    fn part(&mut self, selector: Op, tree: TermId) -> TermId {
        let name = self.target.apply(Op::NameOf, &[tree]);
        let leaf = self.target.apply(Op::Leaf, &[name]);
        let (is_leaf, part) = (self.target.equal(tree, leaf), self.target.apply(selector.clone(), &[tree]));
        let default = self.constant(&self.target.sort(part).default_value());
        if selector == Op::NameOf {
            self.target.ite(is_leaf, part, default)
        } else {
            self.target.ite(is_leaf, default, part)
        }
    }

    fn euclidean(&mut self, op: Op, a: TermId, b: TermId) -> TermId {
        let zero = self.target.int(0);
        let by_zero = if op == Op::Div { zero } else { a };
        let (is_zero, result) = (self.target.equal(b, zero), self.target.apply(op, &[a, b]));
        self.target.ite(is_zero, by_zero, result)
    }

    /// Truncating division agrees with Euclid's on dividends from zero up, and is odd in them.
    fn truncated(&mut self, op: Op, a: TermId, b: TermId) -> TermId {
        let (zero, opposite) = (self.target.int(0), self.target.apply(Op::Neg, &[a]));
        let (direct, mirrored) = (self.euclidean(op.clone(), a, b), self.euclidean(op, opposite, b));
        let (natural, mirrored) = (self.target.at_most(zero, a), self.target.apply(Op::Neg, &[mirrored]));
        self.target.ite(natural, direct, mirrored)
    }

    fn signed(&mut self, word: TermId, width: u32) -> TermId {
        let (zero, wrap) = (self.target.bits(width, 0), self.target.int(-(IBig::ONE << width as usize)));
        let negative = self.target.apply(Op::BvSlt, &[word, zero]);
        let unsigned = self.target.apply(Op::UnsignedToInt, &[word]);
        let wrapped = self.target.sum([unsigned, wrap]);
        self.target.ite(negative, wrapped, unsigned)
    }

    fn fresh_bound(&mut self, name: String, sort: Sort) -> (VarId, TermId) {
        let var = self.target.declare(name, sort);
        self.bound.insert(var);
        (var, self.target.var(var))
    }

    fn replaced(&mut self, body: TermId, free: TermId, by: TermId) -> TermId {
        Rewriter::from_iter([(free, by)]).rewrite(&mut self.target, body, |_, _, _| None)
    }

    /// Gives a quantifier a variable of its own, so that it captures nothing in its bounds.
    fn rebind(&mut self, free: TermId, body: TermId) -> (VarId, TermId) {
        let (_, var) = self.target.as_var(free).expect("leaves are variables");
        let variable = self.target.variable(var).clone();
        let (bound, read) = self.fresh_bound(variable.name, variable.sort);
        (bound, self.replaced(body, free, read))
    }

    fn unrolled(&mut self, free: TermId, lo: TermId, hi: TermId, body: TermId) -> Option<TermId> {
        let (lo, hi, width) = match (self.target.as_const(lo)?, self.target.as_const(hi)?) {
            (Value::Bits(lo), Value::Bits(hi)) => (lo.unsigned(), hi.unsigned(), Some(lo.width())),
            (lo, hi) => (lo.as_int()?.clone(), hi.as_int()?.clone(), None),
        };
        let count = usize::try_from((hi - &lo).max(IBig::ZERO)).ok()?;
        if count.saturating_mul(self.target.subterms([body]).len()) > UNROLLED_TERMS {
            return None;
        }
        let instances: Vec<TermId> = (0..count)
            .map(|offset| {
                let value = match width {
                    Some(width) => self.target.bits(width, &lo + offset),
                    None => self.target.int(&lo + offset),
                };
                self.replaced(body, free, value)
            })
            .collect();
        Some(self.target.and(instances))
    }

    fn bounded(&mut self, free: TermId, lo: TermId, hi: TermId, body: TermId) -> TermId {
        let (bound, body) = self.rebind(free, body);
        let terms = &mut self.target;
        let (at_most, less) = if *terms.sort(lo) == Sort::Int { (Op::Le, Op::Lt) } else { (Op::BvUle, Op::BvUlt) };
        let read = terms.var(bound);
        let limits = [terms.apply(at_most, &[lo, read]), terms.apply(less, &[read, hi])];
        let inside = terms.and(limits);
        let body = terms.implies(inside, body);
        terms.apply(Op::Forall(bound), &[body])
    }
}
