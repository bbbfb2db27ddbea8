//! Candidate invariants, filtered in the manner of Houdini.
//!
//! An attempt starts from the strongest candidates that hold in the sampled states. Whenever an
//! edge leads out of them, they are weakened just enough to admit the state that it leads to. What
//! is left is inductive. Each attempt divides the states into phases in another way.

mod grid;
mod recipes;
mod region;
mod templates;

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::{IBig, Op, TermId, Terms, Value};
use tribunal_symbolic::{free_variables, normalise};

use crate::automaton::{Automaton, ERROR, EdgeId, PointId};
use crate::context::{Context, NEXT, Result, Stop, pairing};
use crate::deep::Walker;
use crate::session::{Session, wrong_model};
use crate::technique::{Findings, Outcome, Technique};
use recipes::{INDEX_RECIPES, RECIPES, Recipe, tests};
use region::{Observation, Partition, Style};
use templates::Template;

const MAX_PHASES: usize = 48;

/// How far a run is followed from a state that a candidate had to admit.
const FOLLOWED_STEPS: usize = 6;

pub struct Guesser<'a, 'h> {
    automaton: &'a Automaton,
    session: Session<'h>,
    walker: Walker<'a, 'h>,
    templates: Vec<Template>,
    constants: Vec<IBig>,
    /// Arithmetic edges with the same ends are checked together.
    bundles: Vec<Vec<EdgeId>>,
    recipes: std::slice::Iter<'static, Recipe>,
    /// The tests of the attempts so far, to skip one that would repeat another.
    tried: Vec<(Vec<Vec<TermId>>, bool, bool)>,
    current: Option<Attempt>,
}

struct Attempt {
    style: Style,
    /// For each point.
    partitions: Vec<Partition>,
    known: Vec<Vec<TermId>>,
    /// Bundles that may lead out of the candidates.
    unchecked: BTreeSet<usize>,
    asserted: Option<usize>,
    /// Whether the candidates are known to allow the error.
    allows_error: bool,
    /// Whether it is worth finishing even so, for the lemmas.
    is_cheap: bool,
    round: usize,
}

impl<'h> Technique<'h> for Guesser<'_, 'h> {
    /// Adds the new invariants, when an attempt ends.
    fn step(&mut self, cx: &mut Context<'h>, findings: &mut Findings) -> Result<Option<Outcome>> {
        let Some(mut attempt) = self.current.take() else {
            self.current = self.begin(cx, findings)?;
            return Ok(None);
        };
        let unfinished = attempt.asserted.filter(|bundle| attempt.unchecked.contains(bundle));
        let Some(bundle) = unfinished.or(attempt.unchecked.first().copied()) else {
            for (point, invariant) in self.conclude(cx, attempt)? {
                tracing::trace!("at {point} always {}", cx.show(&[invariant]));
                findings.invariants[point].push(invariant);
            }
            return Ok(None);
        };
        self.check(cx, &mut attempt, bundle)?;
        let target = &attempt.partitions[self.automaton.edges[self.bundles[bundle][0]].target];
        if (attempt.is_cheap || !attempt.allows_error) && target.phase_count() <= MAX_PHASES {
            self.current = Some(attempt);
        }
        Ok(None)
    }
}

impl<'a, 'h> Guesser<'a, 'h> {
    pub fn new(cx: &mut Context<'h>, automaton: &'a Automaton) -> Result<Guesser<'a, 'h>> {
        let mut bundles = automaton.bundles();
        bundles.retain(|bundle| automaton.edges[bundle[0]].target != ERROR);
        Ok(Guesser {
            automaton,
            bundles: if automaton.is_arithmetic(&cx.terms) {
                bundles
            } else {
                bundles.concat().into_iter().map(|edge| vec![edge]).collect()
            },
            session: Session::open(cx)?,
            walker: Walker::new(cx, automaton),
            templates: templates::templates(cx, automaton),
            constants: automaton.constants(&cx.terms),
            recipes: if automaton.index.is_some() { INDEX_RECIPES } else { RECIPES }.iter(),
            tried: Vec::new(),
            current: None,
        })
    }

    fn begin(&mut self, cx: &mut Context, findings: &Findings) -> Result<Option<Attempt>> {
        let &Recipe { phases, light, congruences } =
            self.recipes.next().ok_or(Stop::Failed("it has made every guess".into()))?;
        let tests = self.templates.iter().map(|template| tests(&mut cx.terms, template, phases)).collect_vec();
        let is_cheap = light || tests.iter().all(Vec::is_empty);
        if self.tried.contains(&(tests.clone(), light, congruences)) {
            return Ok(None);
        }
        self.tried.push((tests.clone(), light, congruences));
        tracing::debug!(?phases, light, congruences, work = cx.work, "guessing");
        let constants = self.constants.iter().filter(|_| !light);
        let near = constants.flat_map(|constant| [constant.clone(), -constant]).chain([IBig::ZERO]);
        let thresholds = near.flat_map(|constant| [&constant - 1, &constant + 1, constant]).sorted().dedup().collect();
        let period = if congruences { templates::period(&self.constants) } else { IBig::ONE };
        let mut attempt = Attempt {
            style: Style { thresholds, period, light },
            partitions: tests.into_iter().map(Partition::new).collect(),
            known: findings.invariants.clone(),
            unchecked: (0..self.bundles.len()).collect(),
            allows_error: false,
            is_cheap,
            asserted: None,
            round: 0,
        };
        for (point, samples) in findings.samples.iter().enumerate() {
            for sample in samples {
                self.admit(cx, &mut attempt, point, sample)?;
            }
        }
        Ok(Some(attempt))
    }

    fn admit(&self, cx: &mut Context, attempt: &mut Attempt, point: PointId, values: &[Value]) -> Result<bool> {
        let (automaton, template) = (self.automaton, &self.templates[point]);
        let state = automaton.variables[point].iter().copied().zip(values.iter().cloned()).collect();
        let mut seen = Observation::new(&cx.terms, template, state, attempt.round)?;
        cx.work += 5 + template.directions.len() as u64 / 8;
        let changed = attempt.partitions[point].add(&cx.terms, template, &attempt.style, &mut seen)?;
        if changed {
            // Which congruences are stated depends on the states, so a candidate may also gain one.
            let edges = self.bundles.iter().map(|bundle| &automaton.edges[bundle[0]]);
            attempt.unchecked.extend(edges.positions(|edge| edge.target == point || edge.sources.contains(&point)));
        }
        Ok(changed)
    }

    fn candidate(&self, terms: &mut Terms, attempt: &mut Attempt, point: PointId) -> TermId {
        attempt.partitions[point].formula(terms, &self.templates[point], &attempt.style)
    }

    fn check(&mut self, cx: &mut Context<'h>, attempt: &mut Attempt, id: usize) -> Result<()> {
        let (automaton, edge) = (self.automaton, &self.automaton.edges[self.bundles[id][0]]);
        let mut query = Vec::new();
        for (copy, &source) in edge.sources.iter().enumerate() {
            let candidate = self.candidate(&mut cx.terms, attempt, source);
            query.push(automaton.shifted(cx, source, candidate, copy));
        }
        let candidate = self.candidate(&mut cx.terms, attempt, edge.target);
        let next = match self.bundles[id][..] {
            [_] => edge.updates.clone(),
            _ => cx.copies(&automaton.variables[edge.target], NEXT),
        };
        // Most facts are kept as a matter of algebra, which solvers are slow to see in bit-vectors.
        let given: FxHashSet<TermId> = query.iter().flat_map(|source| cx.terms.conjuncts(*source)).collect();
        let kept = pairing(&automaton.variables[edge.target], &next).rewrite(&mut cx.terms, candidate, normalise);
        let doubtful = cx.terms.conjuncts(kept).into_iter().filter(|fact| !given.contains(fact)).collect_vec();
        query.push(cx.negation(&doubtful));
        if query.contains(&Terms::FALSE) {
            attempt.unchecked.remove(&id);
            return Ok(());
        }
        if attempt.asserted.replace(id) != Some(id) || attempt.round.is_multiple_of(16) {
            self.session.clear()?;
            let relations = match &self.bundles[id][..] {
                [_] => vec![edge.guard],
                several => several.iter().map(|edge| automaton.relation(cx, *edge)).collect(),
            };
            let mut premises = vec![cx.terms.or(relations)];
            for (copy, &source) in edge.sources.iter().enumerate() {
                premises.extend(cx.shift(&attempt.known[source], &automaton.variables[source], 0, copy));
            }
            let premise = cx.terms.and(premises);
            self.session.assert(cx, premise)?;
        }
        if !self.session.satisfiable(cx, &query)? {
            attempt.unchecked.remove(&id);
            return Ok(());
        }
        attempt.round += 1;
        let mut model = self.session.model(cx, &free_variables(&cx.terms, next.iter().copied()))?;
        let mut state =
            (edge.target, next.iter().map(|value| model.value(&cx.terms, *value)).try_collect::<_, Vec<_>, _>()?);
        if !self.admit(cx, attempt, state.0, &state.1)? {
            return Err(wrong_model());
        }
        for _ in 0..FOLLOWED_STEPS {
            let Some(next) = self.walker.successor(cx, &state)? else { break };
            if next.0 == ERROR {
                attempt.allows_error = true;
                break;
            }
            self.admit(cx, attempt, next.0, &next.1)?;
            state = next;
        }
        Ok(())
    }

    /// Of the lemmas that are now proved, the simplest that together say anything new.
    fn conclude(&mut self, cx: &mut Context, mut attempt: Attempt) -> Result<Vec<(PointId, TermId)>> {
        let mut found = Vec::new();
        for &point in self.automaton.points.iter().filter(|point| **point != ERROR) {
            let lemmas = attempt.partitions[point].lemmas(&mut cx.terms, &self.templates[point], &attempt.style);
            let mut lemmas = lemmas
                .into_iter()
                .filter(|lemma| *lemma != Terms::TRUE && !attempt.known[point].contains(lemma))
                .unique()
                .collect_vec();
            lemmas.sort_by_cached_key(|lemma| complexity(&cx.terms, *lemma));
            self.session.clear()?;
            let known = cx.terms.and(attempt.known[point].iter().copied());
            self.session.assert(cx, known)?;
            while !lemmas.is_empty() {
                let some_fails = cx.negation(&lemmas);
                if !self.session.satisfiable(cx, &[some_fails])? {
                    break;
                }
                let mut model = self.session.model(cx, &self.automaton.variables[point])?;
                let fails = lemmas.iter().position(|lemma| model.holds(&cx.terms, *lemma) == Ok(false));
                let lemma = lemmas.remove(fails.ok_or_else(wrong_model)?);
                self.session.assert(cx, lemma)?;
                found.push((point, lemma));
            }
        }
        tracing::debug!(rounds = attempt.round, lemmas = found.len(), work = cx.work, "guessed");
        Ok(found)
    }
}

/// Equations come first, since each saves several bounds.
fn complexity(terms: &Terms, lemma: TermId) -> (usize, bool, usize) {
    let literals = if *terms.op(lemma) == Op::Or { terms.operands(lemma) } else { &[lemma] };
    let is_equation = literals.last().is_some_and(|last| *terms.op(*last) == Op::Eq);
    (literals.len(), !is_equation, terms.subterms([lemma]).len())
}
