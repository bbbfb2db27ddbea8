//! Lemmas to and from the other backends. One that comes in counts only once it is proved here.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::lemmas::{Lemma, Site};
use tribunal_ir::{Model, Op, Rewriter, TermId, Terms};
use tribunal_symbolic::free_variables;

use crate::automaton::{Automaton, ERROR, EdgeId, PointId};
use crate::blocks::{Graph, Role};
use crate::context::{Context, Result, Stop};
use crate::lower::{self, Cells};
use crate::session::{Session, wrong_model};

pub struct Exchange<'a> {
    model: &'a Model,
    cells: &'a Cells,
    automaton: &'a Automaton,
    sites: Vec<(PointId, Site)>,
    /// Every lemma that came in. One that fails now may hold together with a later one.
    offered: Vec<(PointId, TermId)>,
    /// What the others have been told, or have told.
    common: FxHashSet<(PointId, TermId)>,
}

impl<'a> Exchange<'a> {
    pub fn new(model: &'a Model, graph: &Graph, cells: &'a Cells, automaton: &'a Automaton) -> Exchange<'a> {
        let sites = automaton.points.iter().filter_map(|&point| match graph.points[point].role {
            Role::At(location) => Some((point, Site::At(location))),
            Role::Returns(procedure) => Some((point, Site::Returns(procedure))),
            _ => None,
        });
        Exchange { model, cells, automaton, sites: sites.collect(), offered: Vec::new(), common: FxHashSet::default() }
    }

    /// `invariants` has a list for each point.
    pub fn publish(&mut self, cx: &Context, invariants: &[Vec<TermId>]) {
        let all =
            self.sites.iter().flat_map(|&(point, site)| invariants[point].iter().map(move |it| (point, site, *it)));
        let new = all.filter(|(point, _, invariant)| self.common.insert((*point, *invariant))).collect_vec();
        if new.is_empty() {
            return;
        }
        let (mut terms, mut rewriter) = (Terms::with_variables_of(&self.model.terms), Rewriter::default());
        for cell in free_variables(&cx.terms, new.iter().map(|(.., invariant)| *invariant)) {
            let Some(meaning) = self.cells.meaning(&mut terms, cell) else { return };
            rewriter.set(cell, meaning);
        }
        let restate = |(_, site, it)| Lemma { site, formula: rewriter.copy(&cx.terms, &mut terms, it, |_, _, _| None) };
        let lemmas = new.into_iter().map(restate).collect_vec();
        cx.host.publish(self.model, &terms, lemmas);
    }

    /// The lemmas that have come in and are inductive, given the `known` invariants of each point.
    pub fn receive(&mut self, cx: &mut Context, known: &[Vec<TermId>]) -> Result<Vec<(PointId, TermId)>> {
        let before = self.offered.len();
        for Lemma { site, formula } in cx.host.lemmas(self.model, &mut cx.terms) {
            let Some(formula) = self.over_cells(&mut cx.terms, formula) else { continue };
            let reads = free_variables(&cx.terms, [formula]);
            for &(point, _) in self.sites.iter().filter(|(_, own)| site == Site::Everywhere || site == *own) {
                let is_readable = reads.iter().all(|read| self.automaton.variables[point].contains(read));
                if is_readable && self.common.insert((point, formula)) {
                    self.offered.push((point, formula));
                }
            }
        }
        if self.offered.len() == before {
            return Ok(Vec::new());
        }
        let mut candidates = vec![Vec::new(); known.len()];
        let unknown = self.offered.iter().filter(|(point, formula)| !known[*point].contains(formula));
        unknown.for_each(|(point, formula)| candidates[*point].push(*formula));
        match self.keep_inductive(cx, known, &mut candidates) {
            Err(Stop::Undecided(_) | Stop::Failed(_)) => return Ok(Vec::new()),
            other => other?,
        }
        let proved =
            candidates.into_iter().enumerate().flat_map(|(point, all)| all.into_iter().map(move |it| (point, it)));
        Ok(proved.collect())
    }

    /// `None` for a formula with quantifiers, which would make every query hard.
    fn over_cells(&self, terms: &mut Terms, formula: TermId) -> Option<TermId> {
        let mut rewriter = Rewriter::default();
        for term in terms.subterms([formula]) {
            match *terms.op(term) {
                Op::Forall(_) | Op::ForallIn(_) => return None,
                Op::Var(scope, var) => rewriter.set(term, self.cells.known_value((scope, var))?),
                _ => {}
            }
        }
        Some(rewriter.rewrite(terms, formula, |terms, op, operands| Some(lower::apply(terms, op, operands))))
    }

    fn keep_inductive(&self, cx: &mut Context, known: &[Vec<TermId>], candidates: &mut [Vec<TermId>]) -> Result<()> {
        let (automaton, mut session) = (self.automaton, Session::open(cx)?);
        let mut unchecked: Vec<EdgeId> = (0..automaton.edges.len()).rev().collect();
        while let Some(id) = unchecked.pop() {
            let edge = &automaton.edges[id];
            if edge.target == ERROR || candidates[edge.target].is_empty() {
                continue;
            }
            let after = automaton.before(cx, id, &candidates[edge.target]);
            let mut query = vec![edge.guard, cx.negation(&after)];
            for (copy, &source) in edge.sources.iter().enumerate() {
                let assumed = [&known[source][..], &candidates[source]].concat();
                query.extend(cx.shift(&assumed, &automaton.variables[source], 0, copy));
            }
            let query = cx.terms.and(query);
            session.clear()?;
            session.assert(cx, query)?;
            if session.satisfiable(cx, &[])? {
                let kept = session.values(cx, &after)?;
                if kept.iter().all(|truth| truth.is_true()) {
                    return Err(wrong_model());
                }
                let mut kept = kept.iter();
                candidates[edge.target].retain(|_| kept.next().is_some_and(|truth| truth.is_true()));
                let again = automaton.outgoing[edge.target].iter().copied().chain([id]).unique();
                unchecked.extend(again.filter(|edge| !unchecked.contains(edge)).collect_vec());
            }
        }
        Ok(())
    }
}
