//! Hash-consed expressions over words. Each is total, and knows an interval that holds its value.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Interval, Op};

/// Operands come before the expressions that use them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Expr(u32);

impl Expr {
    pub const ZERO: Expr = Expr(0);
    pub const FALSE: Expr = Expr(0);
    pub const TRUE: Expr = Expr(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

type Node = (Op, [Expr; 3]);

pub struct Exprs {
    nodes: Vec<Node>,
    intervals: Vec<Interval>,
    known: FxHashMap<Node, Expr>,
}

impl Default for Exprs {
    fn default() -> Exprs {
        let mut exprs = Exprs { nodes: Vec::new(), intervals: Vec::new(), known: FxHashMap::default() };
        exprs.constant(0);
        exprs.constant(1);
        exprs
    }
}

impl Exprs {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Operands past the operator's arity are zero.
    #[inline]
    pub fn node(&self, expr: Expr) -> &Node {
        &self.nodes[expr.index()]
    }

    pub fn operands(&self, expr: Expr) -> &[Expr] {
        let (op, operands) = self.node(expr);
        &operands[..op.arity()]
    }

    pub fn interval(&self, expr: Expr) -> Interval {
        self.intervals[expr.index()]
    }

    pub fn as_constant(&self, expr: Expr) -> Option<i64> {
        if let Op::Const(value) = self.node(expr).0 { Some(value) } else { None }
    }

    pub fn constants(&self) -> impl Iterator<Item = i64> {
        self.nodes.iter().filter_map(|node| if let Op::Const(value) = node.0 { Some(value) } else { None })
    }

    /// The number of operations in `roots`, counted no further than `most`.
    pub fn size(&self, roots: impl IntoIterator<Item = Expr>, most: usize) -> usize {
        let (mut pending, mut seen) = (Vec::from_iter(roots), FxHashSet::default());
        while let Some(expr) = pending.pop().filter(|_| seen.len() < most) {
            if self.as_constant(expr).is_none() && seen.insert(expr) {
                pending.extend(self.operands(expr));
            }
        }
        seen.len()
    }

    /// The operands of nested conjunctions of truth values, in order, each once and without `true`.
    pub fn conjuncts(&self, roots: &[Expr]) -> Vec<Expr> {
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = Vec::from_iter(roots.iter().rev().copied());
        while let Some(expr) = pending.pop() {
            match *self.node(expr) {
                _ if expr == Expr::TRUE || !seen.insert(expr) => {}
                (Op::And, [a, b, _]) if self.is_truth(a) && self.is_truth(b) => pending.extend([b, a]),
                _ => found.push(expr),
            }
        }
        found
    }

    pub fn constant(&mut self, value: i64) -> Expr {
        self.intern((Op::Const(value), [Expr::ZERO; 3]), Interval::point(value))
    }

    pub fn read(&mut self, variable: usize, of: &super::Variable, index: Expr) -> Expr {
        let index = self.clamp_index(index, of.cells);
        self.make((Op::Read(variable), [index, Expr::ZERO, Expr::ZERO]), of.range)
    }

    /// The index itself if it is below `len`, and otherwise some index that is.
    pub fn clamp_index(&mut self, index: Expr, len: usize) -> Expr {
        self.with(Op::Umin, index, len as i64 - 1)
    }

    pub fn choice(&mut self, position: usize, range: Interval) -> Expr {
        self.make((Op::Choice(position, range), [Expr::ZERO; 3]), range)
    }

    pub fn with(&mut self, op: Op, a: Expr, constant: i64) -> Expr {
        let b = self.constant(constant);
        self.binary(op, a, b)
    }

    pub fn binary(&mut self, op: Op, a: Expr, b: Expr) -> Expr {
        let (a, b) = match (self.as_constant(a), self.as_constant(b)) {
            (Some(a), Some(b)) => return self.constant(op.compute(a, b)),
            (Some(_), None) if op.commutes() => (b, a),
            _ => (a, b),
        };
        let (left, right) = (self.interval(a), self.interval(b));
        let op = match op {
            _ if left.lo < 0 || right.lo < 0 => op,
            Op::Ult => Op::Lt,
            Op::Ule => Op::Le,
            Op::Quot => Op::Udiv,
            Op::Rem => Op::Urem,
            _ => op,
        };
        self.simplify(op, a, b)
            .unwrap_or_else(|| self.make((op, [a, b, Expr::ZERO]), op.bound(left, right).unwrap_or(Interval::FULL)))
    }

    pub fn not(&mut self, a: Expr) -> Expr {
        match *self.node(a) {
            (Op::Eq, [a, b, _]) => self.binary(Op::Ne, a, b),
            (Op::Ne, [a, b, _]) => self.binary(Op::Eq, a, b),
            (Op::Lt, [a, b, _]) => self.binary(Op::Le, b, a),
            (Op::Le, [a, b, _]) => self.binary(Op::Lt, b, a),
            (Op::Ult, [a, b, _]) => self.binary(Op::Ule, b, a),
            (Op::Ule, [a, b, _]) => self.binary(Op::Ult, b, a),
            _ => self.binary(Op::Eq, a, Expr::FALSE),
        }
    }

    pub fn and(&mut self, a: Expr, b: Expr) -> Expr {
        self.binary(Op::And, a, b)
    }

    pub fn or(&mut self, a: Expr, b: Expr) -> Expr {
        self.binary(Op::Or, a, b)
    }

    pub fn all(&mut self, operands: impl IntoIterator<Item = Expr>) -> Expr {
        operands.into_iter().fold(Expr::TRUE, |all, next| self.and(all, next))
    }

    pub fn implies(&mut self, premise: Expr, conclusion: Expr) -> Expr {
        if conclusion == Expr::TRUE {
            return Expr::TRUE;
        }
        let negated = self.not(premise);
        self.or(negated, conclusion)
    }

    pub fn ite(&mut self, condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        match (condition, then, otherwise) {
            (Expr::TRUE, ..) => then,
            (Expr::FALSE, ..) => otherwise,
            _ if then == otherwise => then,
            (_, Expr::TRUE, Expr::FALSE) => condition,
            (_, Expr::FALSE, Expr::TRUE) => self.not(condition),
            _ => self.make((Op::Ite, [condition, then, otherwise]), self.interval(then).hull(self.interval(otherwise))),
        }
    }

    pub fn is_in(&mut self, value: Expr, range: Interval) -> Expr {
        let (lo, hi) = (self.constant(range.lo), self.constant(range.hi));
        let sides = [self.binary(Op::Le, lo, value), self.binary(Op::Le, value, hi)];
        self.all(sides)
    }

    fn is_truth(&self, expr: Expr) -> bool {
        self.interval(expr).is_within(Interval::BOOL)
    }

    fn simplify(&mut self, op: Op, a: Expr, b: Expr) -> Option<Expr> {
        let (left, right) = (self.interval(a), self.interval(b));
        let is_low_mask = |mask: i64| mask >= 0 && mask & mask.wrapping_add(1) == 0;
        Some(match (op, self.as_constant(b)) {
            (Op::And | Op::Or, _) if a == b => a,
            (Op::Eq | Op::Le | Op::Ule, _) if a == b => Expr::TRUE,
            (Op::Ne | Op::Lt | Op::Ult, _) if a == b => Expr::FALSE,
            (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::Lshr | Op::Ashr, Some(0)) => a,
            (Op::Mul | Op::Quot | Op::Udiv, Some(1)) | (Op::And, Some(-1)) => a,
            (Op::Or, Some(1)) if self.is_truth(a) => b,
            (Op::Eq, Some(1)) | (Op::Ne, Some(0)) if self.is_truth(a) => a,
            (Op::Eq, Some(0)) => match *self.node(a) {
                (Op::Eq, [truth, Expr::FALSE, _]) if self.is_truth(truth) => truth,
                _ => return None,
            },
            (Op::And, Some(mask)) if is_low_mask(mask) && left.is_within(Interval { lo: 0, hi: mask }) => a,
            (Op::Urem, _) if left.lo >= 0 && left.hi < right.lo => a,
            (Op::Umin, _) if left.lo >= 0 && left.hi <= right.lo => a,
            _ => return None,
        })
    }

    fn make(&mut self, node: Node, interval: Interval) -> Expr {
        if interval.span() == 0 { self.constant(interval.lo) } else { self.intern(node, interval) }
    }

    fn intern(&mut self, node: Node, interval: Interval) -> Expr {
        *self.known.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.intervals.push(interval);
            Expr(self.nodes.len() as u32 - 1)
        })
    }
}
