//! The control-flow automaton that the search runs on.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::{Evaluator, IBig, Op, TermId, Terms, Value, VarId};

use crate::context::{Context, NEXT, Result};
use crate::session::is_arithmetic;

/// A place with a set of states: a location, the entry or the exit of a procedure, or [`ERROR`].
pub type PointId = usize;
pub type EdgeId = usize;

/// Has no variables, and is reachable only if the property fails or the model is cut short.
pub const ERROR: PointId = 0;

/// Given a state of each source, yields a state of the target. An edge with no source starts a
/// run, and one with several joins a caller's state with what its callees can return.
#[derive(Clone, Debug)]
pub struct Edge {
    pub sources: Vec<PointId>,
    pub target: PointId,
    /// Like the updates, it reads the choices and copy `n` of the variables of source `n`.
    pub guard: TermId,
    /// One for each variable of the target.
    pub updates: Vec<TermId>,
    pub choices: Vec<TermId>,
}

impl Edge {
    pub fn terms(&self) -> impl Iterator<Item = TermId> {
        [self.guard].into_iter().chain(self.updates.iter().copied())
    }

    /// The variables of each source in turn, then the choices.
    pub fn inputs(&self, cx: &mut Context, variables: &[Vec<TermId>]) -> Vec<TermId> {
        let sources = self.sources.iter().enumerate();
        let mut inputs: Vec<TermId> = sources.flat_map(|(copy, source)| cx.copies(&variables[*source], copy)).collect();
        inputs.extend(&self.choices);
        inputs
    }
}

pub struct Automaton {
    /// For each point. Points may share variables.
    pub variables: Vec<Vec<TermId>>,
    /// For each point, formulas that the model's author expects to hold there.
    pub hints: Vec<Vec<TermId>>,
    pub edges: Vec<Edge>,
    /// For each edge, its [`Edge::inputs`].
    pub inputs: Vec<Vec<TermId>>,
    pub incoming: Vec<Vec<EdgeId>>,
    pub outgoing: Vec<Vec<EdgeId>>,
    /// The points that have edges.
    pub points: Vec<PointId>,
    /// A variable of every point that starts at any value and keeps it, so that invariants hold for all.
    pub index: Option<TermId>,
}

impl Automaton {
    pub fn new(cx: &mut Context, variables: Vec<Vec<TermId>>, hints: Vec<Vec<TermId>>, edges: Vec<Edge>) -> Automaton {
        let (mut incoming, mut outgoing) = (vec![Vec::new(); variables.len()], vec![Vec::new(); variables.len()]);
        for (id, edge) in edges.iter().enumerate() {
            incoming[edge.target].push(id);
            for source in &edge.sources {
                if outgoing[*source].last() != Some(&id) {
                    outgoing[*source].push(id);
                }
            }
        }
        let points = (0..variables.len()).filter(|point| !incoming[*point].is_empty()).collect();
        let inputs = edges.iter().map(|edge| edge.inputs(cx, &variables)).collect();
        Automaton { variables, hints, edges, inputs, incoming, outgoing, points, index: None }
    }

    /// The edge as a formula over its inputs and the [`NEXT`] copy of its target's variables.
    pub fn relation(&self, cx: &mut Context, edge: EdgeId) -> TermId {
        let edge = &self.edges[edge];
        let next = cx.copies(&self.variables[edge.target], NEXT);
        let updates = cx.equalities(&next, &edge.updates);
        cx.terms.and([edge.guard].into_iter().chain(updates))
    }

    /// A formula about `point`, said of one copy of its variables.
    pub fn shifted(&self, cx: &mut Context, point: PointId, formula: TermId, copy: usize) -> TermId {
        cx.shift(&[formula], &self.variables[point], 0, copy)[0]
    }

    /// Formulas about the edge's target, said of its inputs.
    pub fn before(&self, cx: &mut Context, edge: EdgeId, formulas: &[TermId]) -> Vec<TermId> {
        let edge = &self.edges[edge];
        cx.substitute(formulas, &self.variables[edge.target], &edge.updates)
    }

    /// The numbers that the edges mention, in increasing order.
    pub fn constants(&self, terms: &Terms) -> Vec<IBig> {
        let subterms = terms.subterms(self.edges.iter().flat_map(Edge::terms));
        let numbers = subterms.into_iter().filter_map(|term| match terms.as_const(term)? {
            Value::Int(number) => Some(number.clone()),
            Value::Real(number) => Some(number.floor()),
            Value::Bits(bits) => Some(bits.signed()),
            _ => None,
        });
        numbers.sorted().dedup().collect()
    }

    /// Whether the edges use only truth values and linear arithmetic.
    pub fn is_arithmetic(&self, terms: &Terms) -> bool {
        terms.subterms(self.edges.iter().flat_map(Edge::terms)).into_iter().all(|term| is_arithmetic(terms, term))
    }

    /// The edges, in groups that have the same sources and the same target.
    pub fn bundles(&self) -> Vec<Vec<EdgeId>> {
        let ends = |edge: &EdgeId| (self.edges[*edge].target, &self.edges[*edge].sources);
        let edges = (0..self.edges.len()).sorted_by_key(ends).collect_vec();
        edges.chunk_by(|a, b| ends(a) == ends(b)).map(<[_]>::to_vec).collect()
    }

    /// Whether no edge has several sources.
    pub fn is_linear(&self) -> bool {
        self.edges.iter().all(|edge| edge.sources.len() <= 1)
    }
}

/// How a state is reached: uses of edges, each after those that give its sources. The last one
/// reaches [`ERROR`].
pub type Derivation = Vec<Firing>;

#[derive(Clone, Debug)]
pub struct Firing {
    pub edge: EdgeId,
    pub choices: Vec<Value>,
    /// For each source, a position in the derivation.
    pub premises: Vec<usize>,
}

impl Firing {
    /// Adds an edge that goes on from the end of the derivation, or starts it.
    pub fn extend(derivation: &mut Derivation, edge: EdgeId, choices: Vec<Value>) {
        let premises = derivation.len().checked_sub(1).into_iter().collect();
        derivation.push(Firing { edge, choices, premises });
    }
}

/// Evaluates terms again and again over one list of variables.
pub struct Frame {
    slots: FxHashMap<VarId, usize>,
}

impl Frame {
    pub fn new(terms: &Terms, variables: &[TermId]) -> Frame {
        let slots = variables.iter().enumerate().filter_map(|(slot, term)| Some((terms.as_var(*term)?.1, slot)));
        Frame { slots: slots.collect() }
    }

    /// Any other variable has its sort's default.
    pub fn evaluate(
        &self,
        evaluator: &mut Evaluator,
        terms: &Terms,
        roots: &[TermId],
        values: &[Value],
    ) -> Result<Vec<Value>> {
        let leaf = |op: &Op| {
            let var = op.variable()?;
            let default = || terms.variable(var).sort.default_value();
            Some(self.slots.get(&var).map_or_else(default, |slot| values[*slot].clone()))
        };
        Ok(evaluator.eval_all(terms, roots.iter().copied(), leaf)?)
    }
}
