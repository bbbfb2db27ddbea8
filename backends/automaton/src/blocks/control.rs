//! Recovers control flow that a model keeps in variables, such as program counters.
//!
//! A point is replaced by one for each combination of values that its control variables can take
//! there. Large blocks, slicing and guessing then work as they do on a structured program. One that
//! starts at any value is *open* until it is first set, and stands for itself among those values.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use tribunal_ir::{Sort, TermId, Terms};

use super::counters::{Labels, control_variables, is_set, labels};
use super::{BlockId, Extent, Graph, Origin, Point, Role, Sliced, Traversal, reduce};
use crate::automaton::{ERROR, Edge, PointId};
use crate::context::{Context, Result, pairing};
use crate::session::Session;

const MAX_CASES: usize = 600;
/// A variable is data rather than control if it helps one edge to more outcomes than this.
const MAX_OUTCOMES: usize = 16;
const MAX_TRIES: usize = 4;
/// The new edges may have this many times the terms of the old, and some more.
const MAX_GROWTH: usize = 6;
const SMALL_EDGE: usize = 120;
const SPARE_TERMS: usize = 12_000;

/// A new point, for the states of an old one that meet a condition.
pub struct Case {
    pub point: PointId,
    pub original: PointId,
    pub condition: TermId,
}

enum Exploration {
    Complete(Vec<BlockId>),
    /// These variables of this point vary too freely.
    Data(PointId, Vec<TermId>),
    TooLarge,
}

struct Splitter<'a, 'h> {
    cx: &'a mut Context<'h>,
    graph: &'a mut Graph,
    sliced: &'a Sliced,
    session: Session<'h>,
    /// For each old point.
    control: Vec<Vec<TermId>>,
    /// Without these, no variable is open.
    labels: Option<Labels>,
    /// Each old point with values for its control variables, in order of discovery.
    cases: Vec<(PointId, Vec<TermId>, PointId)>,
    known: BTreeMap<(PointId, Vec<TermId>), PointId>,
}

/// Puts the cases in the place of the graph's edges. `None` if that would not help.
pub fn split(cx: &mut Context, graph: &mut Graph, sliced: &Sliced) -> Result<Option<Vec<Case>>> {
    let labels = labels(&cx.terms, &sliced.automaton);
    let [closed, open] = [None, Some(&labels)].map(|labels| control_variables(&cx.terms, &sliced.automaton, labels));
    let sets_open_one = sliced.automaton.edges.iter().filter(|edge| !edge.sources.is_empty()).any(|edge| {
        let mut updates = sliced.automaton.variables[edge.target].iter().zip(&edge.updates);
        updates.any(|(variable, update)| {
            let is_set = cx.terms.as_var(*update).is_none() || labels.contains_key(variable);
            is_set && open[edge.target].contains(variable) && !closed[edge.target].contains(variable)
        })
    });
    if sets_open_one && let Some(cases) = split_by(cx, graph, sliced, open, Some(labels))? {
        return Ok(Some(cases));
    }
    split_by(cx, graph, sliced, closed, None)
}

fn split_by(
    cx: &mut Context,
    graph: &mut Graph,
    sliced: &Sliced,
    control: Vec<Vec<TermId>>,
    labels: Option<Labels>,
) -> Result<Option<Vec<Case>>> {
    if !sliced.automaton.is_linear() || control.iter().all(Vec::is_empty) {
        return Ok(None);
    }
    let session = Session::open(cx)?;
    let mut splitter =
        Splitter { cx, graph, sliced, session, control, labels, cases: Vec::new(), known: BTreeMap::new() };
    for _ in 0..MAX_TRIES {
        match splitter.explore()? {
            Exploration::Complete(_) if splitter.cases.len() < sliced.automaton.points.len() => break,
            Exploration::Complete(blocks) if !splitter.divides(&blocks) => break,
            Exploration::Complete(blocks) => return splitter.install(&blocks).map(Some),
            Exploration::Data(point, data) => splitter.control[point].retain(|variable| !data.contains(variable)),
            Exploration::TooLarge => break,
        }
    }
    Ok(None)
}

/// The positions at which outcomes often differ and nowhere else, or else all at which they differ.
fn least_controlling(outcomes: &[Vec<TermId>]) -> Vec<usize> {
    let differences = |[a, b]: [&Vec<TermId>; 2]| (0..a.len()).filter(|at| a[*at] != b[*at]).collect_vec();
    let differences = outcomes.iter().array_combinations().map(differences).collect_vec();
    let varying = differences.iter().flatten().copied().unique().collect_vec();
    let is_free = |at: &usize| 3 * differences.iter().filter(|places| places[..] == [*at]).count() >= outcomes.len();
    Some(varying.iter().copied().filter(is_free).collect_vec()).filter(|free| !free.is_empty()).unwrap_or(varying)
}

impl Splitter<'_, '_> {
    fn explore(&mut self) -> Result<Exploration> {
        let automaton = &self.sliced.automaton;
        let mut room = SPARE_TERMS
            + MAX_GROWTH * self.sliced.blocks.iter().map(|block| self.graph.blocks[*block].size).sum::<usize>();
        (self.cases, self.known) = Default::default();
        let (mut made, mut expanded) = (Vec::new(), 0);
        let starts = automaton.edges.iter().positions(|edge| edge.sources.is_empty());
        let mut leaving = starts.map(|edge| self.sliced.blocks[edge]).collect_vec();
        loop {
            for block in leaving {
                let outcomes = self.outcomes(block)?;
                if outcomes.len() > MAX_OUTCOMES {
                    let target = self.graph.edge(block).target;
                    let data = least_controlling(&outcomes).into_iter().map(|at| self.control[target][at]);
                    return Ok(Exploration::Data(target, data.collect()));
                }
                for values in outcomes {
                    let block = self.ending_with(block, values);
                    room = room.saturating_sub(self.graph.blocks[block].size);
                    made.push(block);
                }
            }
            if room == 0 || self.cases.len() > MAX_CASES {
                return Ok(Exploration::TooLarge);
            }
            let Some((original, values, case)) = self.cases.get(expanded).cloned() else {
                return Ok(Exploration::Complete(made));
            };
            self.cx.proceed()?;
            expanded += 1;
            let blocks = automaton.outgoing[original].iter().map(|edge| self.sliced.blocks[*edge]);
            leaving = blocks.filter_map(|block| self.starting_with(block, &values, case)).collect();
        }
    }

    /// Whether the cases share out the largest edge, rather than each getting a copy of it.
    fn divides(&self, blocks: &[BlockId]) -> bool {
        let size = |block: &BlockId| self.graph.blocks[*block].size;
        let (before, after) = (self.sliced.blocks.iter().map(size), blocks.iter().map(size));
        let shrinks = after.clone().max() <= before.clone().max().map(|before| (before * 2 / 3).max(SMALL_EDGE));
        shrinks || 2 * after.sum::<usize>() <= 3 * before.sum::<usize>()
    }

    /// The block as it leaves one case of its source.
    fn starting_with(&mut self, block: BlockId, values: &[TermId], case: PointId) -> Option<BlockId> {
        let (cx, old) = (&mut *self.cx, self.graph.edge(block));
        let mut fixed = pairing(&self.control[old.sources[0]], values);
        let guard = Some(fixed.substitute(&mut cx.terms, old.guard)).filter(|guard| *guard != Terms::FALSE)?;
        let edge = Edge { sources: vec![case], guard, updates: cx.rewrite(&old.updates, &mut fixed), ..old.clone() };
        let mut part = self.graph.as_part(cx, block);
        part.inputs = cx.rewrite(&part.inputs, &mut fixed);
        Some(self.graph.add_block(cx, edge, Origin::Parts(vec![part]), Extent::ONE_EDGE))
    }

    /// The block's updates of its target's control variables, each with when it sets the variable.
    fn control_updates(&mut self, block: BlockId) -> (Vec<TermId>, Vec<TermId>) {
        let (edge, terms, mut known) = (self.graph.edge(block), &mut self.cx.terms, FxHashMap::default());
        let updates = self.graph.variables[edge.target].iter().zip(&edge.updates);
        let with_condition = |(variable, &update): (&TermId, &TermId)| match &self.labels {
            Some(labels) if *terms.sort(update) != Sort::Bool => {
                let is_defined = !edge.sources.is_empty() && update != *variable;
                let own = labels.get(variable).filter(|_| is_defined).into_iter().flatten();
                let mut cases = own.map(|label| terms.equal(update, *label)).collect_vec();
                cases.push(is_set(terms, update, &mut known));
                (update, terms.or(cases))
            }
            _ => (update, Terms::TRUE),
        };
        updates.filter(|(variable, _)| self.control[edge.target].contains(variable)).map(with_condition).unzip()
    }

    /// Says that updates have this outcome.
    fn gives(&mut self, (updates, are_set): &(Vec<TermId>, Vec<TermId>), outcome: &[TermId]) -> Vec<TermId> {
        let terms = &mut self.cx.terms;
        let parts = izip!(updates, are_set, outcome).map(|(update, is_set, value)| {
            let same = terms.as_const(*value).is_some().then(|| terms.equal(*update, *value));
            if let Some(same) = same { terms.and([*is_set, same]) } else { terms.not(*is_set) }
        });
        parts.collect()
    }

    /// The values that the block can give to its target's control variables, or one too many of them.
    fn outcomes(&mut self, block: BlockId) -> Result<Vec<Vec<TermId>>> {
        let (updates, edge) = (self.control_updates(block), self.graph.edge(block));
        let (target, mut wanted) = (edge.target, vec![edge.guard]);
        if wanted[0] != Terms::FALSE && updates.0.iter().all(|update| self.cx.terms.as_const(*update).is_some()) {
            return Ok(vec![updates.0]);
        }
        let mut outcomes = Vec::new();
        while outcomes.len() <= MAX_OUTCOMES && self.session.satisfiable(self.cx, &wanted)? {
            let (values, are_set) =
                (self.session.values(self.cx, &updates.0)?, self.session.values(self.cx, &updates.1)?);
            let outcome = izip!(values, are_set, &self.control[target])
                .map(
                    |(value, is_set, variable)| {
                        if is_set.is_true() { self.cx.terms.constant(value) } else { *variable }
                    },
                )
                .collect_vec();
            let same = self.gives(&updates, &outcome);
            wanted.push(self.cx.negation(&same));
            outcomes.push(outcome);
        }
        Ok(outcomes)
    }

    /// The block as it enters one case of its target.
    fn ending_with(&mut self, block: BlockId, values: Vec<TermId>) -> BlockId {
        let (old, updates) = (self.graph.edge(block).clone(), self.control_updates(block));
        let mut guards = self.gives(&updates, &values);
        guards.push(old.guard);
        let (variables, updates) = (self.graph.variables[old.target].iter().copied().zip(old.updates))
            .filter(|(variable, _)| !self.control[old.target].contains(variable) || values.contains(variable))
            .unzip();
        let target = match self.known.get(&(old.target, values.clone())) {
            _ if old.target == ERROR => ERROR,
            Some(case) => *case,
            None => {
                let case = self.graph.add_point(Point { role: Role::Case, pinned: false }, variables);
                self.graph.hints[case] =
                    self.cx.substitute(&self.graph.hints[old.target], &self.control[old.target], &values);
                self.cases.push((old.target, values.clone(), case));
                *self.known.entry((old.target, values)).or_insert(case)
            }
        };
        let edge = Edge { target, guard: self.cx.terms.and(guards), updates, ..old };
        let part = self.graph.as_part(self.cx, block);
        self.graph.add_block(self.cx, edge, Origin::Parts(vec![part]), Extent::ONE_EDGE)
    }

    fn install(self, blocks: &[BlockId]) -> Result<Vec<Case>> {
        let Splitter { cx, graph, sliced, control, cases, .. } = self;
        graph.incoming.iter_mut().chain(&mut graph.outgoing).for_each(|blocks| blocks.clear());
        // The proof must speak of eliminated cases too, which takes quantifier elimination.
        let is_arithmetic = sliced.automaton.is_arithmetic(&cx.terms);
        let (mut next, mut roots) = (vec![Vec::new(); graph.points.len()], Vec::new());
        for &block in blocks {
            graph.connect(block);
            let edge = &graph.blocks[block].edge;
            edge.sources.first().map_or(&mut roots, |source| &mut next[*source]).push(edge.target);
            if let Some(&source) = edge.sources.first() {
                graph.points[source].pinned |=
                    !is_arithmetic && edge.choices.iter().any(|choice| *cx.terms.sort(*choice) != Sort::Bool);
            }
        }
        let Traversal { mut order, is_head } = Traversal::new(&next, roots.into_iter());
        order.retain(|point| cases.first().is_some_and(|first| *point >= first.2));
        order.iter().for_each(|point| graph.points[*point].pinned |= is_head[*point]);
        reduce(cx, graph, order)?;
        let cases = cases.into_iter().map(|(original, values, point)| {
            let equalities = cx.equalities(&control[original], &values);
            Case { point, original, condition: cx.terms.and(equalities) }
        });
        Ok(cases.collect())
    }
}
