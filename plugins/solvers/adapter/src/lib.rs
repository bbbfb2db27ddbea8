//! Makes a [`Solver`] of an [`Engine`], which is all that a binding to an SMT solver need be.

use std::cell::RefCell;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::smtlib::{Lowering, trees};
use tribunal_ir::solver::{Answer, Solver, SolverError};
use tribunal_ir::{ArrayValue, Bits, Evaluator, IBig, Id, Op, RBig, Sort, TermId, Terms, Value};

/// Solvers recurse over terms. Calls into them get this much stack, and more for each level of nesting.
const STACK: usize = 256 << 10;
const STACK_PER_LEVEL: usize = 4 << 10;

pub type Result<T> = std::result::Result<T, SolverError>;

/// A solver's own interface, over [lowered](Lowering) terms. The [`Adapter`] keeps calls in order.
pub trait Engine {
    type Term: Clone;

    /// Called once for each lowered term, after its operands.
    fn build(&mut self, lowering: &Lowering, term: TermId, operands: &[Self::Term]) -> Result<Self::Term>;

    /// Equal for equal terms.
    fn id(&self, term: &Self::Term) -> u64;

    fn assert(&mut self, formula: &Self::Term) -> Result<()>;

    fn push(&mut self) -> Result<()>;

    fn pop(&mut self) -> Result<()>;

    /// The limit is in milliseconds, and never zero.
    fn check(&mut self, assumptions: &[Self::Term], limit: Option<u32>) -> Result<Answer>;

    /// The ids of the assumptions that the last check needed.
    fn core(&mut self) -> Result<Vec<u64>>;

    /// The term's value in the last check's model. The sort has no vectors.
    fn value(&mut self, term: &Self::Term, sort: &Sort) -> Result<Value>;
}

pub struct Adapter<E: Engine> {
    /// Declared before the engine, so that they are dropped while it lives.
    built: Vec<Option<E::Term>>,
    engine: E,
    lowering: Lowering,
    evaluator: Evaluator,
    /// The height of each lowered term.
    heights: Vec<u32>,
    tallest: u32,
    depth: usize,
    limit: Option<u32>,
    last: Last,
}

/// What may be asked about the last check.
enum Last {
    Nothing,
    /// With the values of the variables that were asked for so far.
    Sat(FxHashMap<Op, Value>),
    Unsat(Vec<(TermId, u64)>),
}

pub fn error(message: impl ToString) -> SolverError {
    SolverError(message.to_string())
}

/// Reads a decimal integer or fraction as a value of a numeric sort.
pub fn number(text: &str, sort: &Sort) -> Result<Value> {
    let value = match sort {
        Sort::Int => text.parse().ok().map(Value::Int),
        Sort::BitVec(width) => text.parse::<IBig>().ok().map(|number| Value::Bits(Bits::new(*width, number))),
        _ => text.parse::<RBig>().ok().map(Value::Real),
    };
    value.ok_or_else(|| error(format!("the model gives {text} for a value of sort {sort}")))
}

/// The array with these writes, the latest first.
pub fn array(index: &Sort, default: Value, writes: Vec<(Value, Value)>) -> Value {
    let mut array = ArrayValue::filled(index.clone(), default);
    writes.into_iter().rev().for_each(|(index, value)| array.set(index, value));
    array.into()
}

/// The term whose constructor has these parts.
pub fn tree(parts: &[Value]) -> Result<Value> {
    match parts {
        [Value::Real(name)] => Ok(Value::Leaf(name.clone())),
        [Value::Int(code), first, second] => Ok(trees::node(code.clone(), [first.clone(), second.clone()])),
        _ => Err(error("the model has no plain term")),
    }
}

impl<E: Engine> Adapter<E> {
    pub fn new(engine: E) -> Adapter<E> {
        let (built, lowering, evaluator, heights) = Default::default();
        Adapter { built, engine, lowering, evaluator, heights, tallest: 0, depth: 0, limit: None, last: Last::Nothing }
    }

    fn formula(&mut self, terms: &Terms, formula: TermId) -> Result<E::Term> {
        if !terms.contains(formula) || *terms.sort(formula) != Sort::Bool {
            return Err(error(format!("{formula:?} is not a formula")));
        }
        let lowered = self.lowering.lower(terms, formula);
        self.build(lowered)
    }

    fn get(&self, term: TermId) -> Option<&E::Term> {
        self.built.get(term.index())?.as_ref()
    }

    fn build(&mut self, root: TermId) -> Result<E::Term> {
        if let Some(built) = self.get(root) {
            return Ok(built.clone());
        }
        let terms = self.lowering.terms();
        self.built.resize(terms.ids().len(), None);
        for term in (self.heights.len()..terms.ids().len()).map(TermId::new) {
            let below = terms.operands(term).iter().map(|operand| self.heights[operand.index()]).max();
            self.heights.push(below.map_or(0, |below| below + 1));
        }
        self.tallest = self.tallest.max(self.heights[root.index()]);
        with_stack(self.tallest, || self.build_missing(root))
    }

    fn build_missing(&mut self, root: TermId) -> Result<E::Term> {
        let terms = self.lowering.terms();
        let mut pending = vec![root];
        while let Some(&term) = pending.last() {
            if self.get(term).is_none() {
                let waiting = pending.len();
                pending.extend(terms.operands(term).iter().rev().filter(|operand| self.get(**operand).is_none()));
                if pending.len() > waiting {
                    continue;
                }
                let operands = terms.operands(term).iter().filter_map(|operand| self.get(*operand).cloned());
                let operands: Vec<E::Term> = operands.collect();
                self.built[term.index()] = Some(self.engine.build(&self.lowering, term, &operands)?);
            }
            pending.pop();
        }
        Ok(self.get(root).expect("it was just built").clone())
    }

    fn leaf_value(&mut self, terms: &Terms, leaf: &Op) -> Result<Value> {
        let sort = leaf.variable().map_or(Sort::Bool, |var| terms.variable(var).sort.carrier());
        match self.lowering.leaf(leaf).filter(|lowered| self.get(*lowered).is_some()) {
            Some(lowered) => self.value(lowered, &sort),
            None => Ok(sort.default_value()),
        }
    }

    fn value(&mut self, lowered: TermId, sort: &Sort) -> Result<Value> {
        if let Sort::Vector { len, element } = sort {
            let cells = (0..*len).map(|position| {
                let cell = self.lowering.cell(lowered, position);
                self.value(cell, element)
            });
            return cells.collect::<Result<_>>().map(Value::Vector);
        }
        let term = self.build(lowered)?;
        let value = with_stack(self.tallest, || self.engine.value(&term, self.lowering.terms().sort(lowered)))?;
        Ok(if sort.index_and_element().is_some() { with_vectors(&value, sort) } else { value })
    }
}

fn with_stack<T>(height: u32, call: impl FnOnce() -> T) -> T {
    let needed = STACK + STACK_PER_LEVEL * height as usize;
    stacker::maybe_grow(needed, needed + 32 * STACK, call)
}

/// Undoes the lowering of the vectors within a value.
fn with_vectors(value: &Value, sort: &Sort) -> Value {
    match (value, sort) {
        (Value::Array(cells), Sort::Vector { len, element }) => {
            Value::Vector((0..*len).map(|position| with_vectors(cells.get(&Value::int(position)), element)).collect())
        }
        (Value::Array(cells), Sort::Array { index, element }) => {
            let writes = cells.entries().map(|(index, cell)| (index.clone(), with_vectors(cell, element)));
            array(index, with_vectors(cells.default(), element), writes.collect())
        }
        _ => value.clone(),
    }
}

impl<E: Engine> Solver for Adapter<E> {
    fn assert(&mut self, terms: &Terms, formula: TermId) -> Result<()> {
        self.last = Last::Nothing;
        let formula = self.formula(terms, formula)?;
        with_stack(self.tallest, || self.engine.assert(&formula))
    }

    fn push(&mut self) -> Result<()> {
        self.last = Last::Nothing;
        with_stack(self.tallest, || self.engine.push())?;
        self.depth += 1;
        Ok(())
    }

    fn pop(&mut self) -> Result<()> {
        self.last = Last::Nothing;
        self.depth = self.depth.checked_sub(1).ok_or_else(|| error("a pop has no push"))?;
        with_stack(self.tallest, || self.engine.pop())
    }

    fn set_time_limit(&mut self, limit: Option<Duration>) -> Result<()> {
        self.limit = limit.and_then(|limit| u32::try_from(limit.as_millis().max(1)).ok());
        Ok(())
    }

    fn check(&mut self, terms: &Terms, assumptions: &[TermId]) -> Result<Answer> {
        self.last = Last::Nothing;
        let built: Vec<E::Term> = assumptions.iter().map(|term| self.formula(terms, *term)).collect::<Result<_>>()?;
        let answer = with_stack(self.tallest, || self.engine.check(&built, self.limit))?;
        self.last = match answer {
            Answer::Sat => Last::Sat(FxHashMap::default()),
            Answer::Unsat => Last::Unsat(
                assumptions.iter().zip(&built).map(|(term, built)| (*term, self.engine.id(built))).collect(),
            ),
            Answer::Unknown(_) => Last::Nothing,
        };
        Ok(answer)
    }

    fn core(&mut self) -> Result<Vec<TermId>> {
        let Last::Unsat(assumed) = &self.last else { return Err(error("a core needs an unsatisfiable check")) };
        if assumed.is_empty() {
            return Ok(Vec::new());
        }
        let mut needed = FxHashSet::from_iter(with_stack(self.tallest, || self.engine.core())?);
        let core = assumed.iter().filter(|(_, id)| needed.remove(id)).map(|(term, _)| *term).collect();
        // If the solver named something that it was not given, only all the assumptions are sure to suffice.
        Ok(if needed.is_empty() { core } else { assumed.iter().map(|(term, _)| *term).collect() })
    }

    /// Only variables are looked up in the solver's model. The evaluator is quicker at the rest.
    fn values(&mut self, terms: &Terms, wanted: &[TermId]) -> Result<Vec<Value>> {
        let Last::Sat(known) = &mut self.last else { return Err(error("values need a satisfiable check")) };
        let (known, mut evaluator) = (std::mem::take(known), std::mem::take(&mut self.evaluator));
        let state = RefCell::new((&mut *self, known, None));
        let values = evaluator.eval_all(terms, wanted.iter().copied(), |leaf| {
            let (adapter, known, failure) = &mut *state.borrow_mut();
            if !known.contains_key(leaf) {
                let value = adapter.leaf_value(terms, leaf).map_err(|error| *failure = Some(error)).ok()?;
                known.insert(leaf.clone(), value);
            }
            known.get(leaf).cloned()
        });
        let (_, known, failure) = state.into_inner();
        (self.last, self.evaluator) = (Last::Sat(known), evaluator);
        values.map_err(|unevaluated| failure.unwrap_or_else(|| error(unevaluated)))
    }
}
