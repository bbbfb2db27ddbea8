//! The domain of arrays indexed by processes, and of threads that hold numbers.
//!
//! An element speaks of some threads and some distinct indices. An index is treated as one more
//! thread, at a location of its own, whose one local is its value. Guessing from a small instance,
//! and backtracking, follow Conchon, Goel, Krstić, Mebsout and Zaïdi, FMCAD 2013.

mod cells;
mod differences;
mod elements;
mod entailment;
mod evidence;
mod guesses;
mod instance;
mod predecessors;
mod replay;
mod split;
mod tallies;
mod variants;

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::cover::{Cover, Tally};
use tribunal_ir::evidence::Trace;
use tribunal_ir::logic::step::fresh;
use tribunal_ir::view::{Bounds, Net, Rewriting, thread_counts};
use tribunal_ir::{Feature, Id, LocationId, Op, Pattern, Scope, Shape, Sort, TermId, Terms, VarId, text};
use tribunal_plugin::{Host, Unknown};

use crate::domain::{Domain, Forward, StateId};
use crate::multisets::configuration::{Configuration, Literals};
use crate::multisets::constraints::Constraints;
use crate::multisets::general::General;
use crate::multisets::sightings::Sightings;
use crate::pruning::Pruning;
use differences::Case;
use instance::Instance;
use predecessors::Move;
use split::Splitter;
use variants::Variant;

pub struct Indexed<'a> {
    view: Rewriting<'a>,
    /// An arena with the view's variables alone.
    variables: Terms,
    /// Where indices are, after all real locations, and their local.
    index_location: LocationId,
    index: VarId,
    /// What a universal guard binds when it is kept whole.
    other: TermId,
    /// The number of processes.
    extent: Option<TermId>,
    variants: Vec<Variant>,
    /// The locations at which there always is a thread.
    occupied: Vec<LocationId>,
    counting: FxHashSet<VarId>,
    /// The locals by which threads find their own cells.
    identities: FxHashSet<VarId>,
    tallies: Vec<Tally>,
    skeleton: Net,
    pruning: Pruning,
    solver: General<'a>,
    splitter: Splitter,
    literals: Literals,
    instance: Instance,
    sightings: FxHashMap<Vec<LocationId>, Sightings>,
    /// Guesses that were taken back.
    wrong: Vec<Element>,
    host: &'a Host<'a>,
    effort: u64,
}

/// Its indices come after its threads.
#[derive(Clone)]
pub struct Element {
    configuration: Rc<Configuration>,
    case: Rc<Case>,
}

impl std::ops::Deref for Element {
    type Target = Configuration;

    fn deref(&self) -> &Configuration {
        &self.configuration
    }
}

/// Whether the task needs this domain and suits it.
pub fn applies(shape: &Shape, view: &Rewriting) -> bool {
    use Feature::*;
    let terms = &view.terms;
    // It projects a choice out of a difference exactly, and out of any other sum only roughly.
    let is_difference = |term| match (terms.op(term), terms.operands(term)) {
        (Op::Add | Op::Sub, parts) => parts.iter().filter(|part| terms.as_const(**part).is_none()).count() < 2,
        (op, _) => !matches!(op, Op::Mul | Op::Div | Op::Mod | Op::Quot | Op::Rem),
    };
    let counts = shape.has(Spawning) && shape.has(Integers) && terms.ids().all(is_difference);
    let is_plain = ![BitVectors, Vectors, Nonlinear, Names].iter().any(|feature| shape.has(*feature));
    is_plain && (counts || shape.has(Quantifiers) || shape.has(Reals) || variants::extent(view).is_some())
}

impl<'a> Indexed<'a> {
    pub fn new(mut view: Rewriting<'a>, host: &'a Host<'a>) -> Result<Indexed<'a>, Unknown> {
        let (variables, skeleton) = (Terms::with_variables_of(&view.terms), Net::skeleton(&view));
        let (pruning, extent) = (Pruning::new(&skeleton), variants::extent(&view));
        let live = pruning.live().iter().map(|position| &view.rewrites[*position]);
        let variants = live.flat_map(|rewrite| Variant::all(&mut view.terms, rewrite, extent)).collect_vec();
        let stays = |at: &LocationId| {
            let mut leaving = view.rewrites.iter().filter(|rewrite| rewrite.consumed.contains(at));
            leaving.all(|rewrite| rewrite.produced.iter().any(|(_, atom)| atom.location == *at))
        };
        let mut domain = Indexed {
            occupied: view.initial_atoms.iter().map(|(_, atom)| atom.location).filter(stays).collect(),
            index_location: LocationId::new(view.model.locations.len()),
            index: view.terms.declare("i", Sort::Int),
            other: fresh(&mut view.terms, "other", Sort::Int),
            counting: variants::counting(&view, &variants),
            identities: variants::identities(&view),
            tallies: tallies::find(&view),
            solver: General::new(host.solver()?),
            splitter: Splitter::default(),
            literals: Literals::default(),
            instance: Instance::new(&view, extent),
            sightings: FxHashMap::default(),
            wrong: Vec::new(),
            effort: 0,
            view,
            variables,
            extent,
            variants,
            skeleton,
            pruning,
            host,
        };
        domain.start_instances()?;
        Ok(domain)
    }

    /// The real threads, which come first.
    fn real<'t>(&self, threads: &'t [LocationId]) -> &'t [LocationId] {
        &threads[..threads.partition_point(|at| *at != self.index_location)]
    }

    fn indices(&mut self, threads: &[LocationId]) -> Vec<TermId> {
        let positions = self.real(threads).len()..threads.len();
        positions.map(|position| self.view.terms.read(Scope::Mover(position as u32), self.index)).collect()
    }

    fn is_index(&self, term: TermId) -> bool {
        self.view.terms.as_var(term).is_some_and(|(_, var)| var == self.index)
    }

    /// Says that the indices differ.
    fn distinct(&mut self, threads: &[LocationId]) -> TermId {
        let pairs = self.indices(threads).into_iter().array_combinations();
        let apart = pairs.map(|[a, b]| self.view.terms.unequal(a, b)).collect_vec();
        self.view.terms.and(apart)
    }

    fn is_excluded(&mut self, threads: &[LocationId]) -> bool {
        self.pruning.excludes(&thread_counts(self.real(threads)))
    }

    fn of_pattern(&mut self, Pattern { threads, constraint }: &Pattern) -> Result<Vec<Element>, Unknown> {
        let (terms, mut witnesses) = (&mut self.view.terms, Vec::new());
        let formula = cells::plain(terms, &Default::default(), *constraint);
        let formula = cells::with_witnesses(terms, formula, &mut witnesses);
        let mut found = Vec::new();
        for (threads, mut rewriter) in self.placements(threads, formula, &witnesses, &[]) {
            let formula = self.placed(&mut rewriter, formula);
            found.extend(self.elements(&threads, formula, &witnesses, false)?);
        }
        Ok(found)
    }
}

impl Domain for Indexed<'_> {
    type Element = Element;
    type Step = Move;

    const HEAD_START: u64 = 10_000_000;

    fn key(element: &Element) -> &[Bounds] {
        &element.counts
    }

    fn entails(&mut self, element: &Element, general: &Element) -> Result<bool, Unknown> {
        Ok(self.is_within(element, general))
    }

    fn covered_by<'e>(
        &mut self,
        element: &Element,
        others: impl Iterator<Item = (usize, &'e Element)>,
    ) -> Result<Option<Vec<usize>>, Unknown> {
        self.coverers(element, others)
    }

    fn bad(&mut self) -> Result<Vec<Element>, Unknown> {
        let mut found = Vec::new();
        for pattern in self.view.bad.clone() {
            self.pruning.seek_traps(&self.skeleton, [&thread_counts(&pattern.threads)[..]].into_iter());
            found.extend(self.of_pattern(&pattern)?);
        }
        Ok(found)
    }

    fn hinted(&mut self) -> Result<Vec<Element>, Unknown> {
        let mut found = self.unseen_comparisons();
        for (at, location) in self.view.model.locations.iter() {
            for &hint in &location.hints.invariants {
                let is_foreign =
                    |op: &Op| matches!(op, Op::Var(Scope::Entry | Scope::Thread(_), _) | Op::At(..) | Op::Forall(_));
                if !self.view.terms.subterms([hint]).into_iter().any(|part| is_foreign(self.view.terms.op(part))) {
                    let constraint = self.view.terms.not(hint);
                    found.extend(self.of_pattern(&Pattern { threads: vec![at], constraint })?);
                }
            }
        }
        Ok(found)
    }

    fn predecessors(&mut self, element: &Element) -> Result<Vec<(Move, Element)>, Unknown> {
        self.before(element)
    }

    fn distance(&mut self, element: &Element) -> Option<u64> {
        let steps = self.pruning.distance(&self.skeleton, &thread_counts(self.real(&element.threads)))?;
        Some(steps + element.cube.len() as u64 / 4)
    }

    fn reached(&mut self, element: &Element) -> Result<Option<StateId>, Unknown> {
        self.seen(element).map_or_else(|| self.initial(element), |state| Ok(Some(state)))
    }

    fn guess(&mut self, element: &Element) -> Result<Option<Element>, Unknown> {
        let guess = self.unseen_part(element);
        if let Some(Element { configuration: it, .. }) = &guess {
            let show = |literal: &TermId| text::infix(&self.view.terms, *literal, &|_| None);
            tracing::trace!(threads = ?it.threads, "guessed that never {}", it.cube.iter().map(show).join(" && "));
        }
        Ok(guess)
    }

    fn take_back(&mut self, guess: &Element) {
        self.wrong.push(guess.clone());
    }

    fn advance(&mut self, state: StateId, step: &Move) -> Result<Option<StateId>, Unknown> {
        self.take(state, step)
    }

    fn refine(&mut self, step: &Move) -> bool {
        let variant = &mut self.variants[step.variant];
        variant.is_exact |= variant.can_refine(&self.view.terms);
        variant.is_exact && !step.was_exact
    }

    fn run_forward(&mut self) -> Result<Forward, Unknown> {
        Ok(self.instance.step(&self.view, &self.variants))
    }

    fn states(&self) -> u64 {
        self.instance.states.len() as u64
    }

    fn effort(&self) -> u64 {
        self.effort
            + self.pruning.effort()
            + self.solver.effort()
            + self.splitter.effort
            + self.instance.semantics.effort()
    }

    fn termination(&self) -> Option<&'static str> {
        None
    }

    fn trace(&self, bad: StateId) -> Result<Trace, Unknown> {
        Ok(crate::multisets::states::trace(&self.instance.states, bad))
    }

    fn cover(self, elements: Vec<Element>) -> Result<Cover, Unknown> {
        self.into_cover(&elements)
    }
}
