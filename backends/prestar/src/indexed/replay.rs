//! Concrete states for symbolic ones, by the solver, in instances that are as small as can be.

use itertools::Itertools;
use tribunal_ir::{Op, Rewriter, Scope, TermId, Terms};
use tribunal_plugin::Unknown;

use super::cells::past_writes;
use super::instance::SMALL;
use super::predecessors::Move;
use super::{Element, Indexed};
use crate::domain::StateId;
use crate::multisets::configuration::find_matching;
use crate::multisets::constraints::Constraints;
use crate::multisets::states::{Scene, State};
use crate::unrolled::instances;

/// How many processes an initial state may have besides those that an element names.
const SPARE: usize = 3;

impl Indexed<'_> {
    pub(super) fn start_instances(&mut self) -> Result<(), Unknown> {
        for size in [SMALL, SMALL - 1, SMALL + 1] {
            if let Some(start) = self.start(self.view.initial_constraint, size)? {
                self.instance.offer(&self.view, start, &[]);
            }
        }
        Ok(())
    }

    /// An initial state that satisfies a formula, with so many processes if their number is free.
    fn start(&mut self, formula: TermId, size: usize) -> Result<Option<State>, Unknown> {
        let (view, solver) = (&mut self.view, &mut self.solver);
        let free = self.extent.filter(|extent| view.unknowns.contains(extent));
        let fixed = free.map(|extent| (extent, view.terms.int(size)));
        let formula = Rewriter::from_iter(fixed).rewrite(&mut view.terms, formula, instances);
        let size = fixed.map_or(Terms::TRUE, |(extent, size)| view.terms.equal(extent, size));
        let formula = view.terms.and([formula, size]);
        let values = solver.solve(&mut view.terms, formula, &view.unknowns)?;
        Ok(values.and_then(|values| self.instance.semantics.start(view, &values)))
    }

    /// Keeps an initial state of the element, if it has one.
    pub(super) fn initial(&mut self, element: &Element) -> Result<Option<StateId>, Unknown> {
        let (offered, mut found) = (self.view.initial_atoms.iter().map(|it| it.1.location).collect_vec(), None);
        let real = self.real(&element.threads);
        let named = element.threads.len() - real.len();
        find_matching(real, &offered, |picks| {
            if picks.len() < real.len() {
                return Ok(true);
            }
            let formula = self.initially(element, picks);
            if formula == Terms::FALSE || self.cases(&element.threads, formula, false, 1)?.is_empty() {
                return Ok::<_, Unknown>(false);
            }
            let is_free = self.extent.is_some_and(|extent| self.view.unknowns.contains(&extent));
            for size in named.max(1)..=named.max(1) + if is_free { SPARE } else { 0 } {
                found = if found.is_none() { self.start(formula, size)? } else { break };
            }
            Ok(found.is_some())
        })?;
        Ok(found.map(|start| self.instance.keep(&self.view, start, &[])))
    }

    /// Says that an initial state is in the element, with these of its threads.
    fn initially(&mut self, element: &Element, picks: &[usize]) -> TermId {
        let (distinct, view) = (self.distinct(&element.threads), &mut self.view);
        let mut rewriter = Rewriter::from_iter(view.shared.iter().copied().zip(view.initial_values.iter().copied()));
        for (position, pick) in picks.iter().enumerate() {
            let atom = view.initial_atoms[*pick].1.clone();
            view.atom(atom.location, position)
                .values
                .into_iter()
                .zip(atom.values)
                .for_each(|it| rewriter.set(it.0, it.1));
        }
        self.effort += 2000 + 20 * view.shared.len() as u64;
        let inside = view.terms.and(element.cube.iter().copied());
        let inside =
            rewriter.rewrite(&mut view.terms, inside, |terms, op, it| past_writes(terms, &Default::default(), op, it));
        view.terms.and([view.initial_constraint, distinct, inside])
    }

    /// `None` if the state cannot take the step, as when a process that the element left out is in the way.
    pub(super) fn take(&mut self, id: StateId, step: &Move) -> Result<Option<StateId>, Unknown> {
        let (distinct, real) = (self.distinct(&step.threads), self.real(&step.threads));
        let (view, instance, solver, mut choices) = (&mut self.view, &mut self.instance, &mut self.solver, None);
        let (state, condition) = (&instance.states[id], view.terms.and([step.condition, distinct]));
        let variant = &self.variants[step.variant];
        let picks = find_matching(real, &state.locations, |picks| {
            if picks.len() == real.len() {
                let mut rewriter = Rewriter::default();
                for leaf in view.terms.subterms([condition]) {
                    let is_index =
                        matches!(*view.terms.op(leaf), Op::Var(Scope::Mover(it), _) if it as usize >= real.len());
                    let value = instance.semantics.leaf(view, Scene::new(state, picks), view.terms.op(leaf)).cloned();
                    value.filter(|_| !is_index).into_iter().for_each(|it| rewriter.set(leaf, view.terms.constant(it)));
                }
                let formula = rewriter.rewrite(&mut view.terms, condition, instances);
                choices = solver.solve(&mut view.terms, formula, &variant.rewrite.choices)?;
            }
            Ok::<_, Unknown>(picks.len() < real.len() || choices.is_some())
        })?;
        let next = picks.zip(choices).and_then(|(picks, choices)| {
            let values = variant.made.iter().zip(choices).map(|(made, found)| made.clone().unwrap_or(found)).collect();
            instance.after(view, id, &picks[..variant.rewrite.consumed.len()], variant, values)
        });
        Ok(next.map(|next| instance.keep(view, next, &[])))
    }
}
