//! What a task asks of a backend, computed from the task alone.

use std::collections::BTreeMap;
use std::fmt;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::{Action, Claim, Id, Model, Op, ProcedureId, Property, Sort, Span, TermId, Terms, VarId};

/// Something that a backend may or may not handle. One thread, with no calls, over bools and
/// ranges under linear arithmetic, needs no feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Feature {
    /// Anything but exactly one initial thread that alone takes every step.
    Threads,
    Spawning,
    Calls,
    Recursion,
    /// A variable or a choice of sort `int`.
    Integers,
    BitVectors,
    Names,
    Vectors,
    Arrays,
    /// A product or a quotient with no constant operand to scale by.
    Nonlinear,
    Quantifiers,
    Unreachability,
    Deadlock,
    /// LTL or a Büchi automaton.
    Liveness,
    Modal,
    Delta,
    /// An array that is indexed by arrays, anywhere in the arena: all of it has to be decoded.
    ArrayIndices,
    /// Real variables or real arithmetic, anywhere in the arena.
    Reals,
    /// Constraints of fairness, or the weak fairness of threads that are spawned.
    Fairness,
    /// Terms with function symbols, anywhere in the arena.
    Terms,
    Termination,
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Feature::Threads => "threads",
            Feature::Spawning => "spawning",
            Feature::Calls => "calls",
            Feature::Recursion => "recursion",
            Feature::Integers => "unbounded integers",
            Feature::BitVectors => "bit-vectors",
            Feature::Names => "names",
            Feature::Vectors => "fixed arrays",
            Feature::Arrays => "unbounded arrays",
            Feature::Nonlinear => "non-linear arithmetic",
            Feature::Quantifiers => "quantifiers",
            Feature::Unreachability => "unreachability",
            Feature::Deadlock => "deadlock",
            Feature::Liveness => "LTL",
            Feature::Modal => "modal formulas",
            Feature::Delta => "state deltas",
            Feature::ArrayIndices => "arrays indexed by arrays",
            Feature::Reals => "reals",
            Feature::Terms => "function symbols",
            Feature::Termination => "termination",
            Feature::Fairness => "fairness of actions, strong fairness, or fairness of spawned threads",
        })
    }
}

/// The features that a task uses, each with one place where it does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub features: BTreeMap<Feature, Span>,
}

impl Shape {
    pub fn of(model: &Model, property: Option<&Property>) -> Shape {
        let mut survey = Survey {
            terms: &model.terms,
            declared: model.declarations.iter().copied().collect(),
            seen: FxHashSet::default(),
            has_reals: model.terms.has_reals(),
            shape: Shape::default(),
        };
        survey.model(model);
        if let Some(property) = property {
            survey.property(property);
        }
        if has_array_index(&model.terms) {
            let declared =
                model.declarations.iter().find(|(var, _)| is_indexed_by_arrays(&model.terms.variable(*var).sort));
            survey.note(Feature::ArrayIndices, declared.map(|(_, span)| *span).unwrap_or_default());
        }
        let (terms, variables) = (&model.terms, model.terms.variables());
        if variables.values().any(|it| it.sort == Sort::Term) || terms.ids().any(|it| *terms.sort(it) == Sort::Term) {
            survey.note(Feature::Terms, Span::default());
        }
        if survey.has_reals {
            survey.note(Feature::Reals, Span::default());
        }
        survey.shape
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains_key(&feature)
    }
}

struct Survey<'a> {
    terms: &'a Terms,
    declared: FxHashMap<VarId, Span>,
    seen: FxHashSet<TermId>,
    has_reals: bool,
    shape: Shape,
}

impl Survey<'_> {
    fn note(&mut self, feature: Feature, span: Span) {
        let place = self.shape.features.entry(feature).or_insert(span);
        if place.line == 0 {
            *place = span;
        }
    }

    fn model(&mut self, model: &Model) {
        if model.threads.len() != 1 {
            let last = model.threads.values().last();
            self.note(Feature::Threads, last.map(|thread| model.procedures[thread.procedure].span).unwrap_or_default());
        }
        self.variables(&model.globals, Span::default());
        for procedure in model.procedures.values() {
            self.variables(&procedure.locals, procedure.span);
            self.variables(&procedure.results, procedure.span);
        }
        let mut calls: Vec<(ProcedureId, ProcedureId, Span)> = Vec::new();
        for rule in model.rules.values() {
            if rule.movers.len() != 1 {
                self.note(Feature::Threads, rule.span);
            }
            if !rule.spawns.is_empty() {
                self.note(Feature::Spawning, rule.span);
            }
            for mover in &rule.movers {
                if let Action::Call { site, .. } = mover.action
                    && let Some(call) = model.call_site(site)
                {
                    self.note(Feature::Calls, rule.span);
                    calls.push((model.locations[site].procedure, call.callee, rule.span));
                }
            }
            self.variables(&rule.choices, rule.span);
            self.theories(rule.terms(), rule.span);
        }
        self.theories([model.initial_constraint], Span::default());
        if let Some(span) = recursive_call(&calls) {
            self.note(Feature::Recursion, span);
        }
    }

    fn property(&mut self, property: &Property) {
        let kind = match property.claim {
            Claim::Unreachable(_) => Feature::Unreachability,
            Claim::DeadlockFree => Feature::Deadlock,
            Claim::Ltl { .. } | Claim::Fair { .. } | Claim::Never(_) => Feature::Liveness,
            Claim::Terminates(_) => Feature::Termination,
            Claim::Modal(_) => Feature::Modal,
            Claim::Delta { .. } => Feature::Delta,
        };
        self.note(kind, property.span);
        let is_fair_to_spawned =
            matches!(property.claim, Claim::Ltl { fair: true, .. }) && self.shape.has(Feature::Spawning);
        if is_fair_to_spawned || matches!(property.claim, Claim::Fair { .. }) {
            self.note(Feature::Fairness, property.span);
        }
        self.theories(property.claim.terms(), property.span);
    }

    fn variables(&mut self, vars: &[VarId], fallback: Span) {
        for var in vars {
            let span = self.declared.get(var).copied().unwrap_or(fallback);
            let mut sort = &self.terms.variable(*var).sort;
            while let Sort::Vector { element, .. } = sort {
                sort = element;
            }
            if *sort == Sort::Int {
                self.note(Feature::Integers, span);
            }
            self.sort(&self.terms.variable(*var).sort, span);
        }
    }

    fn sort(&mut self, sort: &Sort, span: Span) {
        match sort {
            Sort::Bool | Sort::Int | Sort::Range { .. } => {}
            Sort::BitVec(_) => self.note(Feature::BitVectors, span),
            Sort::Real if self.has_reals => self.note(Feature::Reals, span),
            Sort::Name | Sort::Real => self.note(Feature::Names, span),
            Sort::Term => [Feature::Names, Feature::Terms].into_iter().for_each(|it| self.note(it, span)),
            Sort::Vector { .. } => self.note(Feature::Vectors, span),
            Sort::Array { .. } => self.note(Feature::Arrays, span),
        }
        if let Some((index, element)) = sort.index_and_element() {
            self.sort(index, span);
            self.sort(element, span);
        }
    }

    fn theories(&mut self, roots: impl IntoIterator<Item = TermId>, span: Span) {
        let terms = self.terms;
        let varies = |term: &TermId| terms.as_const(*term).is_none();
        let mut pending = Vec::from_iter(roots);
        while let Some(term) = pending.pop() {
            if !self.seen.insert(term) {
                continue;
            }
            let operands = terms.operands(term);
            match terms.op(term) {
                Op::Mul if operands.iter().filter(|factor| varies(factor)).count() > 1 => {
                    self.note(Feature::Nonlinear, span);
                }
                Op::Div | Op::Mod | Op::Quot | Op::Rem if varies(&operands[1]) => self.note(Feature::Nonlinear, span),
                Op::ForallIn(_) | Op::Forall(_) => self.note(Feature::Quantifiers, span),
                _ => {}
            }
            self.sort(terms.sort(term), span);
            pending.extend(operands);
        }
    }
}

/// A call that lies on a cycle of the call graph.
fn recursive_call(calls: &[(ProcedureId, ProcedureId, Span)]) -> Option<Span> {
    let edges = calls.iter().map(|(caller, callee, _)| (caller.index() as u32, callee.index() as u32));
    let graph = DiGraph::<(), ()>::from_edges(edges);
    let mut group = vec![0; graph.node_count()];
    for (number, members) in kosaraju_scc(&graph).iter().enumerate() {
        members.iter().for_each(|member| group[member.index()] = number);
    }
    calls.iter().find(|(caller, callee, _)| group[caller.index()] == group[callee.index()]).map(|call| call.2)
}

/// Whether any variable or term, used or not, has an array that is indexed by arrays.
pub(crate) fn has_array_index(terms: &Terms) -> bool {
    let of_terms = terms.ids().map(|term| terms.sort(term));
    terms.variables().values().map(|variable| &variable.sort).chain(of_terms).any(is_indexed_by_arrays)
}

fn is_indexed_by_arrays(sort: &Sort) -> bool {
    let parts = sort.index_and_element();
    parts.is_some_and(|(index, element)| matches!(index, Sort::Array { .. }) || is_indexed_by_arrays(element))
}
