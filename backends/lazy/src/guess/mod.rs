//! Candidate invariants, filtered in the manner of Houdini.
//!
//! An attempt starts from the strongest candidates that hold in the sampled states. Whenever an
//! edge leads out of them, they are weakened just enough to admit the state that it leads to. What
//! is left is inductive. Each attempt divides the states into phases in another way.

mod grid;
mod region;
mod templates;

use std::collections::BTreeSet;

use itertools::Itertools;
use tribunal_ir::{IBig, TermId, Terms, Value};
use tribunal_symbolic::{Constraint, Relation};

use crate::automaton::{Automaton, ERROR, EdgeId, PointId};
use crate::context::{Context, Result, Session, Stop, wrong_model};
use crate::deep::Walker;
use region::{Observation, Partition, Style};
use templates::{Source, Template};

const MAX_PHASES: usize = 48;
const MAX_JOINT_TESTS: usize = 12;
const MAX_SEPARATE_TESTS: usize = 12;
/// How far a run is followed from a state that a candidate had to admit.
const FOLLOWED_STEPS: usize = 6;

#[derive(Clone, Copy, Debug)]
enum Phases {
    /// One for each outcome of all the tests up to this source.
    Joint(Option<Source>),
    /// Two or three for each test on its own.
    Separate,
}

/// In order, with whether congruences are tried.
const ATTEMPTS: [(Phases, bool); 6] = [
    (Phases::Joint(None), false),
    (Phases::Joint(None), true),
    (Phases::Joint(Some(Source::Loop)), true),
    (Phases::Joint(Some(Source::Assertion)), true),
    (Phases::Separate, false),
    (Phases::Joint(Some(Source::Neighbour)), true),
];

pub struct Guesser<'a, 'h> {
    automaton: &'a Automaton,
    session: Session<'h>,
    templates: Vec<Template>,
    constants: Vec<IBig>,
    attempts: std::array::IntoIter<(Phases, bool), 6>,
    /// The tests of the attempts so far, to skip one that would repeat another.
    tried: Vec<(Vec<Vec<Vec<TermId>>>, bool)>,
    current: Option<Attempt>,
}

struct Attempt {
    style: Style,
    /// For each point.
    partitions: Vec<Vec<Partition>>,
    known: Vec<Vec<TermId>>,
    /// Edges that may lead out of the candidates.
    unchecked: BTreeSet<EdgeId>,
    asserted: Option<EdgeId>,
    round: usize,
}

impl<'a, 'h> Guesser<'a, 'h> {
    pub fn new(cx: &mut Context<'h>, automaton: &'a Automaton) -> Result<Guesser<'a, 'h>> {
        Ok(Guesser {
            automaton,
            session: Session::open(cx)?,
            templates: templates::templates(cx, automaton),
            constants: automaton.constants(&cx.terms),
            attempts: ATTEMPTS.into_iter(),
            tried: Vec::new(),
            current: None,
        })
    }

    /// Gives the new invariants, when an attempt ends. `invariants` has the known ones of each point.
    pub fn step(
        &mut self,
        cx: &mut Context<'h>,
        walker: &mut Walker<'_, 'h>,
        invariants: impl Fn() -> Vec<Vec<TermId>>,
    ) -> Result<Vec<(PointId, TermId)>> {
        let Some(mut attempt) = self.current.take() else {
            self.current = self.begin(cx, walker, invariants())?;
            return Ok(Vec::new());
        };
        let Some(edge) =
            attempt.asserted.filter(|edge| attempt.unchecked.contains(edge)).or(attempt.unchecked.first().copied())
        else {
            return self.conclude(cx, attempt);
        };
        self.check(cx, walker, &mut attempt, edge)?;
        let target = &attempt.partitions[self.automaton.edges[edge].target];
        if target.iter().all(|partition| partition.phase_count() <= MAX_PHASES) {
            self.current = Some(attempt);
        }
        Ok(Vec::new())
    }

    fn begin(&mut self, cx: &mut Context, walker: &Walker, known: Vec<Vec<TermId>>) -> Result<Option<Attempt>> {
        let (phases, congruences) = self.attempts.next().ok_or_else(|| Stop::Failed("no guess is left".into()))?;
        let tests = self.templates.iter().map(|template| tests(&mut cx.terms, template, phases)).collect_vec();
        if self.tried.contains(&(tests.clone(), congruences)) {
            return Ok(None);
        }
        self.tried.push((tests.clone(), congruences));
        tracing::debug!(?phases, congruences, work = cx.work, "guessing");
        let near = self.constants.iter().flat_map(|constant| [constant.clone(), -constant]).chain([IBig::ZERO]);
        let thresholds = near.flat_map(|constant| [&constant - 1, &constant + 1, constant]).sorted().dedup().collect();
        let period = if congruences { templates::period(&self.constants) } else { IBig::ONE };
        let mut attempt = Attempt {
            style: Style { thresholds, period },
            partitions: tests.into_iter().map(|tests| tests.into_iter().map(Partition::new).collect()).collect(),
            known,
            unchecked: self.automaton.edges.iter().positions(|edge| edge.target != ERROR).collect(),
            asserted: None,
            round: 0,
        };
        for (point, samples) in walker.samples.iter().enumerate() {
            for sample in samples {
                self.admit(cx, &mut attempt, point, sample)?;
            }
        }
        Ok(Some(attempt))
    }

    fn admit(&self, cx: &mut Context, attempt: &mut Attempt, point: PointId, values: &[Value]) -> Result<bool> {
        let (automaton, template) = (self.automaton, &self.templates[point]);
        let state = automaton.variables[point].iter().copied().zip(values.iter().cloned()).collect();
        let (mut seen, mut changed) = (Observation::new(&cx.terms, template, state, attempt.round)?, false);
        for partition in &mut attempt.partitions[point] {
            cx.work += 5 + template.directions.len() as u64 / 8;
            changed |= partition.add(&cx.terms, template, &attempt.style, &mut seen)?;
        }
        if changed {
            // Which congruences are stated depends on the states, so a candidate may also gain one.
            let edges = automaton.outgoing[point].iter().chain(&automaton.incoming[point]);
            attempt.unchecked.extend(edges.filter(|edge| automaton.edges[**edge].target != ERROR));
        }
        Ok(changed)
    }

    fn candidate(&self, terms: &mut Terms, attempt: &mut Attempt, point: PointId) -> TermId {
        let partitions = attempt.partitions[point].iter_mut();
        let formulas =
            partitions.map(|partition| partition.formula(terms, &self.templates[point], &attempt.style)).collect_vec();
        terms.and(formulas)
    }

    fn check(
        &mut self,
        cx: &mut Context<'h>,
        walker: &mut Walker<'_, 'h>,
        attempt: &mut Attempt,
        id: EdgeId,
    ) -> Result<()> {
        let (automaton, edge) = (self.automaton, &self.automaton.edges[id]);
        let mut query = Vec::new();
        for (copy, &source) in edge.sources.iter().enumerate() {
            let candidate = self.candidate(&mut cx.terms, attempt, source);
            query.push(automaton.shifted(cx, source, candidate, copy));
        }
        let candidate = self.candidate(&mut cx.terms, attempt, edge.target);
        let kept = automaton.shifted(cx, edge.target, candidate, crate::context::NEXT);
        query.push(cx.terms.not(kept));
        if query.contains(&Terms::FALSE) {
            attempt.unchecked.remove(&id);
            return Ok(());
        }
        if attempt.asserted.replace(id) != Some(id) || attempt.round.is_multiple_of(16) {
            self.session.clear()?;
            let mut premises = vec![automaton.relation(cx, id)];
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
        let mut state = (edge.target, self.session.values(cx, &edge.updates)?);
        if !self.admit(cx, attempt, state.0, &state.1)? {
            return Err(wrong_model());
        }
        for _ in 0..FOLLOWED_STEPS {
            let Some(next) = walker.successor(cx, &state)?.filter(|next| next.0 != ERROR) else { break };
            self.admit(cx, attempt, next.0, &next.1)?;
            state = next;
        }
        Ok(())
    }

    /// Of the lemmas that are now proved, the simplest that together say anything new.
    fn conclude(&mut self, cx: &mut Context, mut attempt: Attempt) -> Result<Vec<(PointId, TermId)>> {
        let mut found = Vec::new();
        for &point in self.automaton.points.iter().filter(|point| **point != ERROR) {
            let partitions = attempt.partitions[point].iter_mut();
            let lemmas = partitions
                .flat_map(|partition| partition.lemmas(&mut cx.terms, &self.templates[point], &attempt.style));
            let mut lemmas = lemmas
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
    let literals = if *terms.op(lemma) == tribunal_ir::Op::Or { terms.operands(lemma) } else { &[lemma] };
    let is_equation = literals.last().is_some_and(|last| *terms.op(*last) == tribunal_ir::Op::Eq);
    (literals.len(), !is_equation, terms.subterms([lemma]).len())
}

/// The tests of each partition of a point.
fn tests(terms: &mut Terms, template: &Template, phases: Phases) -> Vec<Vec<TermId>> {
    // The two sides of an equation are phases of their own, as a disequality is not convex.
    let mut split = |test: TermId| match Constraint::of(terms, test) {
        Some(Constraint { form, relation: Relation::Zero }) => {
            let form = if form.leads_negative() { form.negated() } else { form };
            [form.clone().offset(1), form].map(|form| Constraint::at_most_zero(form).term(terms)).to_vec()
        }
        _ => vec![test],
    };
    match phases {
        Phases::Joint(last) => {
            let chosen = template.tests.iter().filter(|(_, source)| Some(*source) <= last);
            vec![chosen.flat_map(|(test, _)| split(*test)).unique().take(MAX_JOINT_TESTS).collect()]
        }
        Phases::Separate if template.tests.is_empty() => vec![Vec::new()],
        Phases::Separate => template.tests.iter().take(MAX_SEPARATE_TESTS).map(|(test, _)| split(*test)).collect(),
    }
}
