//! The domain of MSR with function symbols: predecessors by unification, and entailment by matching.
//!
//! A run forwards would drown in the terms that an intruder can build. So the states on which guesses are
//! tried are only those that the search has come by, in replaying its wrong guesses.

mod known;
mod rules;
mod shortening;
mod widening;

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::cover::{Cover, Elements};
use tribunal_ir::evidence::Trace;
use tribunal_ir::symbolic::shapes::{Shape, find_match};
use tribunal_ir::view::{Bounds, Net, Region, Rewriting, thread_counts};
use tribunal_ir::{RBig, Terms, Value};
use tribunal_plugin::Unknown;

use crate::domain::{Domain, Forward, StateId};
use crate::multisets::states::{Scene, Semantics};
use crate::pruning::Pruning;
use known::Known;
use rules::{Overlap, Rule};

pub struct Trees<'a> {
    view: Rewriting<'a>,
    /// Each with its position among the view's rewrites.
    rules: Vec<(usize, Rule)>,
    /// Produces the initial atoms from nothing. `None` if there is no initial state.
    start: Option<Rule>,
    /// No rule has a variable from this one on.
    first_free: u32,
    greatest_constant: RBig,
    skeleton: Net,
    pruning: Pruning,
    semantics: Semantics,
    known: Known,
    /// For each known state but the initial ones, the rewrite that led to it and the atoms that this consumed.
    arrivals: FxHashMap<StateId, (usize, Vec<usize>)>,
    effort: u64,
}

#[derive(Clone)]
pub struct Element {
    shape: Rc<Shape>,
    counts: Region,
}

/// A rule, the element that it leads into, and how the two overlap.
pub type Move = (usize, Rc<Shape>, Overlap);

impl Element {
    fn new(shape: Shape) -> Element {
        Element { counts: thread_counts(&shape.atoms.iter().map(|atom| atom.0).collect_vec()), shape: Rc::new(shape) }
    }
}

fn unsupported() -> Unknown {
    Unknown::Unsupported("with function symbols, it takes only threads that match and compare terms and names".into())
}

impl<'a> Trees<'a> {
    pub fn new(view: Rewriting<'a>) -> Result<Trees<'a>, Unknown> {
        view.shared.is_empty().then_some(()).ok_or_else(unsupported)?;
        let (skeleton, mut rules) = (Net::skeleton(&view), Vec::new());
        let pruning = Pruning::new(&skeleton);
        for &position in pruning.live() {
            rules.extend(Rule::of(&view, &view.rewrites[position])?.map(|rule| (position, rule)));
        }
        let start = Rule::start(&view)?;
        let first_free = rules.iter().map(|it| &it.1).chain(&start).map(Rule::variables).max().unwrap_or(0);
        let names = view.terms.ids().filter_map(|term| match view.terms.as_const(term)? {
            Value::Real(name) => Some(name.clone()),
            _ => None,
        });
        let (greatest_constant, semantics) = (names.max().unwrap_or_default(), Semantics::new(&view, None));
        let (known, arrivals) = Default::default();
        Ok(Trees {
            view,
            rules,
            start,
            first_free,
            greatest_constant,
            skeleton,
            pruning,
            semantics,
            known,
            arrivals,
            effort: 0,
        })
    }

    /// Keeps an initial state of the shape, if it has one.
    fn initial(&mut self, shape: &Shape) -> Result<Option<StateId>, Unknown> {
        let (Some(start), after) = (&self.start, shape.shifted(self.first_free)) else { return Ok(None) };
        let mut overlaps = start.overlaps(&after, true).into_iter();
        let Some((_, problem)) = overlaps.find(|(_, problem)| problem.clone().solve(&[]).is_some()) else {
            return Ok(None);
        };
        let values = start.choose(&self.view.terms, &self.view.unknowns, problem, self.greatest_constant.clone());
        let state = values.and_then(|values| self.semantics.start(&self.view, &values));
        Ok(Some(self.known.keep(state.ok_or_else(|| Unknown::gave_up("it finds no values for an initial state"))?)))
    }
}

impl Domain for Trees<'_> {
    type Element = Element;
    type Step = Move;

    const HEAD_START: u64 = 0;
    const WIDENING_SHARE: u64 = 4;

    fn key(element: &Element) -> &[Bounds] {
        &element.counts
    }

    fn entails(&mut self, special: &Element, general: &Element) -> Result<bool, Unknown> {
        self.effort += 10 * (special.shape.atoms.len() * general.shape.atoms.len()) as u64;
        Ok(find_match(&general.shape, (&special.shape.atoms, &special.shape.facts), |_, _| true).is_some())
    }

    fn bad(&mut self) -> Result<Vec<Element>, Unknown> {
        let Rewriting { model, terms, bad, .. } = &self.view;
        let shapes = bad.iter().filter_map(|bad| Shape::read(model, terms, &bad.threads, bad.constraint));
        shapes.map(|(shape, is_exact)| is_exact.then(|| Element::new(shape)).ok_or_else(unsupported)).collect()
    }

    fn predecessors(&mut self, element: &Element) -> Result<Vec<(Move, Element)>, Unknown> {
        let (after, mut found) = (element.shape.shifted(self.first_free), Vec::new());
        for (position, (_, rule)) in self.rules.iter().enumerate() {
            for (overlap, mut problem) in rule.overlaps(&after, false) {
                self.effort += 1500;
                let before = problem.solve(&rule.before(&after, &overlap)).map(Element::new);
                let before = before.filter(|before| !self.pruning.excludes(&before.counts));
                found.extend(before.map(|before| ((position, element.shape.clone(), overlap), before)));
            }
        }
        found.sort_by_key(|(_, before)| before.shape.atoms.len());
        Ok(found)
    }

    fn distance(&mut self, element: &Element) -> Option<u64> {
        self.pruning.distance(&self.skeleton, &element.counts)
    }

    fn reached(&mut self, element: &Element) -> Result<Option<StateId>, Unknown> {
        self.known.find(&element.shape).map_or_else(|| self.initial(&element.shape), |state| Ok(Some(state)))
    }

    fn guess(&mut self, element: &Element) -> Result<Option<Element>, Unknown> {
        let guess = widening::widen(&element.shape, &mut |shape| self.known.find(shape).is_some());
        Ok((guess != *element.shape).then(|| Element::new(guess)))
    }

    fn advance(&mut self, id: StateId, (position, after, overlap): &Move) -> Result<Option<StateId>, Unknown> {
        let ((rewrite, rule), after) = (&self.rules[*position], after.shifted(self.first_free));
        let (rewrite, state) = (&self.view.rewrites[*rewrite], &self.known.states[id]);
        let (atoms, greatest) = known::atoms(state, self.greatest_constant.clone());
        let Some((picks, problem)) = rule.applied(&after, overlap, &atoms) else { return Ok(None) };
        let next = rule.choose(&self.view.terms, &rewrite.choices, problem, greatest).and_then(|choices| {
            let scene = Scene { state, picks: &picks[..rewrite.consumed.len()], choices: (&rewrite.choices, &choices) };
            self.semantics.holds(&self.view, scene, rewrite.guard).then_some(())?;
            self.semantics.after(&self.view, id, scene, rewrite)
        });
        let (next, consumed) = (next.map(|next| self.known.keep(next)), picks[..rewrite.consumed.len()].to_vec());
        self.arrivals.extend(next.map(|next| (next, (self.rules[*position].0, consumed))));
        Ok(next)
    }

    fn run_forward(&mut self) -> Result<Forward, Unknown> {
        Ok(Forward::Done)
    }

    fn states(&self) -> u64 {
        self.known.states.len() as u64
    }

    fn effort(&self) -> u64 {
        self.effort + self.pruning.effort() + self.semantics.effort() + self.known.effort
    }

    fn termination(&self) -> Option<&'static str> {
        None
    }

    fn trace(&self, bad: StateId) -> Result<Trace, Unknown> {
        Ok(self.shortened(bad))
    }

    fn cover(self, elements: Vec<Element>) -> Result<Cover, Unknown> {
        let mut terms = Terms::with_variables_of(&self.view.terms);
        let patterns = elements.iter().map(|element| element.shape.pattern(self.view.model, &mut terms)).collect();
        Ok(Cover { elements: Elements::Configurations { terms, patterns }, facts: self.pruning.into_facts() })
    }
}
