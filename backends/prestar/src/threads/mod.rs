//! The domain of MSR(C): multisets of threads under the constraints of a system C.

mod forward;
mod graph;
mod order;

use std::ops::RangeInclusive;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::cover::{Cover, Elements};
use tribunal_ir::evidence::Trace;
use tribunal_ir::view::{Atom, Bounds, Net, Rewrite, Rewriting, thread_counts};
use tribunal_ir::{LocationId, Pattern, Rewriter, Sort, TermId, Terms, Value};
use tribunal_plugin::{Host, Unknown};

use crate::domain::{Domain, Forward, StateId};
use crate::multisets::configuration::{Configuration, Literals, find_matching, instance, partial_matchings};
use crate::multisets::constraints::{Constraints, Cube};
use crate::multisets::general::General;
use crate::multisets::sightings::Sightings;
use crate::multisets::states::{self, Scene, Semantics};
use crate::pruning::Pruning;
use forward::Run;
use order::Order;

/// The most threads in a guess.
const MAX_GUESSED: usize = 4;
/// The most parts of one size that are tried as guesses.
const MAX_PARTS: usize = 64;

pub struct Threads<'a> {
    view: Rewriting<'a>,
    /// An arena with the view's variables, before projection adds its own.
    variables: Terms,
    /// Those that are not dead.
    rewrites: Vec<Rewrite>,
    /// The rewrites by the locations that they produce, and by the shared variables that they update.
    producing: FxHashMap<LocationId, Vec<usize>>,
    updating: FxHashMap<TermId, Vec<usize>>,
    skeleton: Net,
    pruning: Pruning,
    constraints: Box<dyn Constraints + 'a>,
    literals: Literals,
    run: Run,
    /// Each with the fingerprints of its rows, since those that no term tells apart need only one.
    sightings: FxHashMap<Vec<LocationId>, (Sightings, FxHashSet<u64>)>,
    termination: Option<&'static str>,
    host: &'a Host<'a>,
    effort: u64,
}

/// A rewrite, seen from the configuration that it leads into.
#[derive(Clone)]
pub struct Move {
    rewrite: usize,
    /// The consumed atoms, and then those that only stand by.
    threads: Vec<LocationId>,
    /// Says of these and the choices that the step is enabled and leads there.
    condition: TermId,
}

impl<'a> Threads<'a> {
    pub fn new(mut view: Rewriting<'a>, host: &'a Host<'a>) -> Result<Threads<'a>, Unknown> {
        let variables = Terms::with_variables_of(&view.terms);
        let mut constraints: Box<dyn Constraints> = match Order::new(&mut view) {
            Some(order) => Box::new(order),
            None => Box::new(General::new(host.solver()?)),
        };
        let names =
            view.terms.subterms(terms_of(&view)).into_iter().filter_map(|term| match view.terms.as_const(term) {
                Some(Value::Real(name)) => Some(name.clone()),
                _ => None,
            });
        let constants = constraints.is_order().then(|| names.chain([Default::default()]).collect());
        let (skeleton, termination) = (Net::skeleton(&view), termination(&view, constraints.is_order()));
        let pruning = Pruning::new(&skeleton);
        let rewrites = pruning.live().iter().map(|position| view.rewrites[*position].clone()).collect_vec();
        let (mut producing, mut updating) = (FxHashMap::<_, Vec<_>>::default(), FxHashMap::<_, Vec<_>>::default());
        for (position, rewrite) in rewrites.iter().enumerate() {
            rewrite.produced.iter().for_each(|(_, atom)| producing.entry(atom.location).or_default().push(position));
            rewrite.updates.iter().for_each(|(variable, _)| updating.entry(*variable).or_default().push(position));
        }
        let semantics = Semantics::new(&view, constants);
        let run = Run::new(&mut view, &rewrites, semantics, &mut *constraints)?;
        let (literals, sightings) = Default::default();
        Ok(Threads {
            view,
            variables,
            rewrites,
            producing,
            updating,
            skeleton,
            pruning,
            constraints,
            literals,
            run,
            sightings,
            termination,
            host,
            effort: 0,
        })
    }

    fn configurations(
        &mut self,
        threads: &[LocationId],
        formula: TermId,
        hidden: &[TermId],
    ) -> Result<Vec<Configuration>, Unknown> {
        if formula == Terms::FALSE {
            return Ok(Vec::new());
        }
        self.host.proceed(0)?;
        let cubes = self.constraints.project(&mut self.view.terms, formula, hidden)?;
        Ok(cubes
            .into_iter()
            .map(|cube| self.literals.configuration(&self.view.terms, threads.to_vec(), cube))
            .collect())
    }

    /// The move in which each thread of `after` is the produced atom that it is matched with, or
    /// else stands by. `None` if no state has so many threads at those locations.
    fn unify(&mut self, after: &Configuration, position: usize, matches: &[Option<usize>]) -> Option<Move> {
        let rewrite = &self.rewrites[position];
        let bystanders = after.threads.iter().zip(matches).filter(|(_, matched)| matched.is_none());
        let threads = rewrite.consumed.iter().chain(bystanders.map(|(location, _)| location)).copied().collect_vec();
        self.effort += 100;
        if self.pruning.excludes(&thread_counts(&threads)) {
            return None;
        }
        let mut next = rewrite.consumed.len();
        let atoms = after.threads.iter().zip(matches).map(|(location, matched)| match matched {
            Some(produced) => rewrite.produced[*produced].1.clone(),
            None => {
                next += 1;
                self.view.atom(*location, next - 1)
            }
        });
        let atoms: Vec<Atom> = atoms.collect();
        self.effort += 200 + 100 * after.cube.len() as u64;
        let arrival = instance(&mut self.view, &after.cube, &atoms, rewrite.updates.iter().copied());
        Some(Move { rewrite: position, threads, condition: self.view.terms.and([rewrite.guard, arrival]) })
    }

    /// A part of the configuration, with as few of these numbers of threads as can be, that the
    /// forward run has not seen.
    fn unseen(&mut self, whole: &Configuration, sizes: RangeInclusive<usize>) -> Option<(Vec<LocationId>, Cube)> {
        let mut parts = sizes.flat_map(|size| (0..whole.threads.len()).combinations(size).take(MAX_PARTS));
        parts.find_map(|part| {
            let threads = part.iter().map(|thread| whole.threads[*thread]).collect_vec();
            let position = |thread| part.iter().position(|kept| *kept == thread);
            let cube =
                whole.cube.iter().filter_map(|literal| self.literals.rename(&mut self.view.terms, *literal, position));
            let cube = cube.collect_vec();
            self.effort += 50 + 15 * whole.cube.len() as u64;
            self.sighting(&threads, &cube).is_none().then_some((threads, cube))
        })
    }

    /// A state of the forward run in which the cube holds of such threads.
    fn sighting(&mut self, threads: &[LocationId], cube: &[TermId]) -> Option<StateId> {
        let (semantics, states) = (&self.run.semantics, &self.run.states);
        let (sightings, seen) = self.sightings.entry(threads.to_vec()).or_default();
        sightings.add_rows(states.len(), |id| {
            let matchings = semantics.matchings(&states[id], threads).into_iter();
            matchings.filter(|picks| seen.insert(semantics.fingerprint(&states[id], picks, false))).collect()
        });
        let holds = |id: StateId, picks: &[usize], literal| {
            semantics.holds(&self.view, Scene::new(&states[id], picks), literal)
        };
        semantics.spend(sightings.evaluate(cube, holds));
        sightings.find(cube)
    }

    fn seen(&mut self, configuration: &Configuration) -> Option<StateId> {
        // Most are told from every state by a pair of their threads, for which sightings are shared.
        if configuration.threads.len() > MAX_GUESSED || self.unseen(configuration, 0..=2).is_some() {
            return None;
        }
        self.sighting(&configuration.threads, &configuration.cube)
    }

    /// Keeps an initial state of the configuration, if it has one.
    fn initial(&mut self, configuration: &Configuration) -> Result<Option<StateId>, Unknown> {
        let (view, mut values) = (&mut self.view, None);
        let (offered, atoms): (Vec<_>, Vec<_>) =
            view.initial_atoms.iter().map(|(_, atom)| (atom.location, atom.clone())).unzip();
        let available = thread_counts(&offered);
        if configuration.counts.iter().any(|needed| needed.least > Bounds::of(needed.counter, &available).least) {
            return Ok(None);
        }
        let shared = view.shared.iter().copied().zip(view.initial_values.iter().copied()).collect_vec();
        find_matching(&configuration.threads, &offered, |picks| {
            self.effort += 200 + 50 * configuration.cube.len() as u64 + 4 * shared.len() as u64;
            let known = configuration.stages[..=picks.len()].concat();
            let inside = instance(view, &known, picks.iter().map(|pick| &atoms[*pick]), shared.iter().copied());
            if inside == Terms::FALSE || picks.len() < configuration.threads.len() {
                return Ok::<_, Unknown>(inside != Terms::FALSE);
            }
            let formula = view.terms.and([view.initial_constraint, inside]);
            values = self.constraints.solve(&mut view.terms, formula, &view.unknowns)?;
            Ok(values.is_some())
        })?;
        let start = values.map(|values| self.run.semantics.start(&self.view, &values).ok_or_else(does_not_replay));
        Ok(start.transpose()?.map(|start| self.run.keep(start)))
    }
}

impl Domain for Threads<'_> {
    type Element = Configuration;
    type Step = Move;

    fn key(configuration: &Configuration) -> &[Bounds] {
        &configuration.counts
    }

    fn entails(&mut self, special: &Configuration, general: &Configuration) -> Result<bool, Unknown> {
        let terms = &mut self.view.terms;
        self.constraints.assume(terms, &special.cube);
        let matching = find_matching(&general.threads, &special.threads, |picks| {
            self.effort += 20;
            for literal in &general.stages[picks.len()] {
                let literal = self
                    .literals
                    .rename(terms, *literal, |thread| Some(picks[thread]))
                    .expect("its threads are matched");
                if !self.constraints.implies(terms, literal)? {
                    return Ok::<_, Unknown>(false);
                }
            }
            Ok(true)
        });
        Ok(matching?.is_some())
    }

    fn bad(&mut self) -> Result<Vec<Configuration>, Unknown> {
        let mut found = Vec::new();
        for Pattern { threads, constraint } in self.view.bad.clone() {
            self.pruning.seek_traps(&self.skeleton, [&thread_counts(&threads)[..]].into_iter());
            found.extend(self.configurations(&threads, constraint, &[])?);
        }
        Ok(found)
    }

    fn predecessors(&mut self, after: &Configuration) -> Result<Vec<(Move, Configuration)>, Unknown> {
        let read = self.view.terms.subterms(after.cube.iter().copied());
        let updating: FxHashSet<usize> =
            read.iter().filter_map(|term| self.updating.get(term)).flatten().copied().collect();
        let producing = after.threads.iter().filter_map(|location| self.producing.get(location)).flatten();
        let mut found = Vec::new();
        for position in producing.chain(&updating).copied().sorted_unstable().dedup() {
            let produced = self.rewrites[position].produced.iter().map(|(_, atom)| atom.location).collect_vec();
            for matches in partial_matchings(&after.threads, &produced) {
                // A step that touches nothing of the configuration starts inside it.
                let touches = updating.contains(&position) || matches.iter().any(Option::is_some);
                let Some(step) = touches.then(|| self.unify(after, position, &matches)).flatten() else { continue };
                let before =
                    self.configurations(&step.threads, step.condition, &self.rewrites[position].choices.clone())?;
                found.extend(before.into_iter().map(|before| (step.clone(), before)));
            }
        }
        found.sort_by_key(|(_, before)| (before.threads.len(), before.cube.len()));
        Ok(found)
    }

    fn distance(&mut self, configuration: &Configuration) -> Option<u64> {
        self.pruning.distance(&self.skeleton, &configuration.counts)
    }

    fn reached(&mut self, configuration: &Configuration) -> Result<Option<StateId>, Unknown> {
        self.seen(configuration).map_or_else(|| self.initial(configuration), |state| Ok(Some(state)))
    }

    fn guess(&mut self, whole: &Configuration) -> Result<Option<Configuration>, Unknown> {
        let Some((threads, cube)) = self.unseen(whole, 0..=MAX_GUESSED) else { return Ok(None) };
        let cube = self.sightings[&threads].0.unseen_part(&cube);
        let is_larger = threads.len() < whole.threads.len() || cube.len() < whole.cube.len();
        Ok(is_larger.then(|| self.literals.configuration(&self.view.terms, threads, cube)))
    }

    fn advance(&mut self, id: StateId, step: &Move) -> Result<Option<StateId>, Unknown> {
        let (state, rewrite, mut choices) = (&self.run.states[id], &self.rewrites[step.rewrite], None);
        let picks = find_matching(&step.threads, &state.locations, |picks| {
            let condition = self.run.specialise(&mut self.view, Scene::new(state, picks), step.condition);
            if condition == Terms::FALSE || picks.len() < step.threads.len() {
                return Ok::<_, Unknown>(condition != Terms::FALSE);
            }
            choices = self.constraints.solve(&mut self.view.terms, condition, &rewrite.choices)?;
            Ok(choices.is_some())
        })?;
        let (picks, choices) = picks.zip(choices).ok_or_else(does_not_replay)?;
        let scene = Scene { state, picks: &picks[..rewrite.consumed.len()], choices: (&rewrite.choices, &choices) };
        let next = self.run.semantics.after(&self.view, id, scene, rewrite).ok_or_else(does_not_replay)?;
        Ok(Some(self.run.keep(next)))
    }

    fn run_forward(&mut self) -> Result<Forward, Unknown> {
        self.run.step(&mut self.view, &self.rewrites, &mut *self.constraints)
    }

    fn states(&self) -> u64 {
        self.run.states.len() as u64
    }

    fn effort(&self) -> u64 {
        self.effort + self.pruning.effort() + self.constraints.effort() + self.run.semantics.effort()
    }

    fn termination(&self) -> Option<&'static str> {
        self.termination
    }

    fn trace(&self, bad: StateId) -> Result<Trace, Unknown> {
        Ok(states::trace(&self.run.states, bad))
    }

    fn cover(self, configurations: Vec<Configuration>) -> Result<Cover, Unknown> {
        let (mut terms, mut copier) = (self.variables, Rewriter::default());
        let pattern = |Configuration { threads, cube, .. }| {
            let cube = cube
                .iter()
                .map(|literal| copier.copy(&self.view.terms, &mut terms, *literal, |_, _, _| None))
                .collect_vec();
            Pattern { threads, constraint: terms.and(cube) }
        };
        let patterns = configurations.into_iter().map(pattern).collect();
        Ok(Cover { elements: Elements::Configurations { terms, patterns }, facts: self.pruning.into_facts() })
    }
}

fn does_not_replay() -> Unknown {
    Unknown::gave_up("a symbolic step has no concrete counterpart")
}

/// Every term that a state or a step of the view is made of.
fn terms_of<'v>(view: &'v Rewriting) -> impl Iterator<Item = TermId> + 'v {
    let produced = view.rewrites.iter().flat_map(|rewrite| &rewrite.produced).map(|(_, atom)| atom);
    let atoms = produced.chain(view.initial_atoms.iter().map(|(_, atom)| atom)).flat_map(|atom| &atom.values);
    let of_rewrites = view.rewrites.iter().flat_map(|rewrite| {
        rewrite.updates.iter().map(|(_, value)| value).chain(&rewrite.choices).chain([&rewrite.guard])
    });
    let of_start = view.shared.iter().chain(&view.initial_values).chain([&view.initial_constraint]);
    atoms.chain(of_rewrites).chain(of_start).chain(view.bad.iter().map(|bad| &bad.constraint)).copied()
}

/// Entailment is a well-quasi-order in these classes. Wider ones, such as constraints that keep
/// argument positions apart, can grow for ever.
fn termination(view: &Rewriting, is_order: bool) -> Option<&'static str> {
    let sort = |var| &view.terms.variable(var).sort;
    let procedures = || view.model.procedures.values();
    let locals = procedures().flat_map(|procedure| &procedure.locals);
    if view.model.globals.iter().chain(locals).all(|var| sort(*var).size().is_some()) {
        return Some("all data is finite");
    }
    let is_monadic =
        procedures().all(|procedure| procedure.locals.iter().filter(|var| *sort(**var) == Sort::Name).count() <= 1);
    (is_order && is_monadic).then_some("each thread holds at most one name")
}
