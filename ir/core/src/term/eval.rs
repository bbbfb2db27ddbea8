//! Evaluation of terms on an explicit stack.

use dashu_int::IBig;

use crate::{Bits, Id, Op, Scope, TermId, Terms, Value, VarId};

/// The most instances of bounded quantifiers that one evaluation tries.
pub const MAX_QUANTIFIER_STEPS: u64 = 1 << 22;
pub const MAX_QUANTIFIER_DEPTH: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    #[error("{0} has no value here")]
    Unbound(String),
    #[error("a quantifier has too many instances to evaluate")]
    Quantifier,
}

/// Scratch space for evaluation. It remembers nothing between calls, and serves any arena.
#[derive(Default)]
pub struct Evaluator {
    /// A term's value is current while its stamp equals `stamp`.
    memo: Vec<(u64, Value)>,
    stamp: u64,
    stamps_used: u64,
    /// Terms under way, each with the number of operands already started.
    pending: Vec<(TermId, usize)>,
    values: Vec<Value>,
    bound: Vec<(VarId, Value)>,
    instances: u64,
}

type Result<T> = std::result::Result<T, EvalError>;
type Leaves<'a> = dyn Fn(&Op) -> Option<Value> + 'a;

impl Evaluator {
    /// `leaves` gives the value of each free [`Op::Var`] and each [`Op::At`], in the term's sort.
    pub fn eval(&mut self, terms: &Terms, term: TermId, leaves: impl Fn(&Op) -> Option<Value>) -> Result<Value> {
        self.begin(terms);
        self.run(terms, term, &leaves)
    }

    /// Like [`Evaluator::eval`], but computes what the terms share only once.
    pub fn eval_all(
        &mut self,
        terms: &Terms,
        roots: impl IntoIterator<Item = TermId>,
        leaves: impl Fn(&Op) -> Option<Value>,
    ) -> Result<Vec<Value>> {
        self.begin(terms);
        roots.into_iter().map(|root| self.run(terms, root, &leaves)).collect()
    }

    fn begin(&mut self, terms: &Terms) {
        self.memo.resize(terms.ids().len().max(self.memo.len()), (0, Value::Bool(false)));
        self.forget();
        self.instances = 0;
        self.pending.clear();
        self.values.clear();
        self.bound.clear();
    }

    fn forget(&mut self) {
        self.stamps_used += 1;
        self.stamp = self.stamps_used;
    }

    fn run(&mut self, terms: &Terms, root: TermId, leaves: &Leaves) -> Result<Value> {
        let base = self.pending.len();
        self.start(terms, root, leaves)?;
        while self.pending.len() > base {
            let (term, started) = self.pending.pop().expect("a term is pending");
            let (op, operands) = (terms.op(term), terms.operands(term));
            let last = || self.values.last().is_some_and(Value::is_true);
            let next = match (op, started) {
                (Op::And | Op::Or, 1..) if last() == matches!(op, Op::Or) => None,
                (Op::Ite, 1) => operands.get(if last() { 1 } else { 2 }),
                (Op::Ite | Op::ForallIn(_), 2) => None,
                (Op::Forall(_), _) => return Err(EvalError::Quantifier),
                _ => operands.get(started),
            };
            if let Some(&operand) = next {
                self.pending.push((term, started + 1));
                self.start(terms, operand, leaves)?;
                continue;
            }
            let first = self.values.len() - started;
            let value = match op {
                Op::Ite => self.values[first + 1].clone(),
                Op::ForallIn(var) => self.for_all(terms, *var, operands[2], leaves)?,
                _ => op.compute(&self.values[first..]).expect("operands are well sorted"),
            };
            self.values.truncate(first);
            self.memo[term.index()] = (self.stamp, value.clone());
            self.values.push(value);
        }
        Ok(self.values.pop().expect("the root has a value"))
    }

    /// Pushes the term's value if it is at hand, and otherwise schedules the term.
    fn start(&mut self, terms: &Terms, term: TermId, leaves: &Leaves) -> Result<()> {
        let value = match terms.op(term) {
            Op::Const(value) => value.clone(),
            op @ Op::Var(scope, var) => {
                let binding = self.bound.iter().rev().find(|(bound, _)| *scope == Scope::Shared && bound == var);
                let value = binding.map(|(_, value)| value.clone()).or_else(|| leaves(op));
                value.ok_or_else(|| EvalError::Unbound(format!("`{}`", terms.variable(*var).name)))?
            }
            op @ Op::At(..) => leaves(op).ok_or_else(|| EvalError::Unbound("a thread's location".into()))?,
            _ if self.memo[term.index()].0 == self.stamp => self.memo[term.index()].1.clone(),
            _ => {
                self.pending.push((term, 0));
                return Ok(());
            }
        };
        self.values.push(value);
        Ok(())
    }

    /// The bounds are the last two values.
    fn for_all(&mut self, terms: &Terms, var: VarId, body: TermId, leaves: &Leaves) -> Result<Value> {
        let (mut next, end, width) = match &self.values[..] {
            [.., Value::Int(lo), Value::Int(hi)] => (lo.clone(), hi.clone(), None),
            [.., Value::Bits(lo), Value::Bits(hi)] => (lo.unsigned(), hi.unsigned(), Some(lo.width())),
            _ => unreachable!("bounds are well sorted"),
        };
        let (mut holds, outer_stamp) = (true, self.stamp);
        while holds && next < end {
            self.instances += 1;
            if self.instances > MAX_QUANTIFIER_STEPS || self.bound.len() >= MAX_QUANTIFIER_DEPTH {
                return Err(EvalError::Quantifier);
            }
            let value = width.map_or(Value::Int(next.clone()), |width| Value::Bits(Bits::new(width, next.clone())));
            self.bound.push((var, value));
            self.forget();
            holds = self.run(terms, body, leaves)?.is_true();
            self.bound.pop();
            next += IBig::ONE;
        }
        // What was known outside the quantifier is known again.
        self.stamp = outer_stamp;
        Ok(Value::Bool(holds))
    }
}
