//! Loops: unrolling, and induction with the largest set of candidate invariants that holds.

use itertools::Itertools;
use tribunal_ir::evidence::{Anchor, Induction, Inference};
use tribunal_ir::lemmas::{Lemma, Site};
use tribunal_ir::logic::step::decreases;
use tribunal_ir::symbolic::State;
use tribunal_ir::{Claim, LocationId, LocationKind, Op, Rewriter, Scope, TermId, Terms, VarId};

use crate::flow::Writes;
use crate::guess::{Guesses, Round, guess, place_term};
use crate::prover::Need;
use crate::script::{Node, Origin, Trial};
use crate::search::{Outcome, Policy, Search, Stop};

/// So many rounds that constants decide count as one that needs a solver.
const CONCRETE_ROUNDS: usize = 64;
/// In the first rounds, the solver is asked for a state that a round leaves as it is.
const LASSO_ROUNDS: usize = 4;

const MAX_PUBLISHED_SIZE: usize = 200;

/// A loop that is being proved by induction.
pub struct Loop {
    pub at: LocationId,
    writes: Writes,
    pub changed: Vec<VarId>,
    anchors: Vec<Anchor>,
    anchor_values: Vec<(VarId, TermId)>,
    aimed: Vec<TermId>,
}

impl Search<'_, '_> {
    /// From a state at a loop's head, the states that have left the loop.
    pub fn run_loop(&mut self, mut node: Node, at: LocationId) -> Outcome<Vec<Node>> {
        self.has_choice = true;
        let hints = &self.model.locations[at].hints;
        let has_hints = !hints.invariants.is_empty() || hints.measure.is_some();
        match self.policy {
            Policy::Survey => {
                self.machine.forget(&mut node.state, &self.flow.written_in_loop(at).into_keys().collect_vec());
                Ok(self.run_round(node)?.out)
            }
            Policy::Unroll { rounds } => {
                let (out, rest) = self.unroll(node, rounds)?;
                if let Some(rest) = rest {
                    self.try_to_refute(rest.id, rest.state.reached, None)?;
                    let reason = format!("the loop {} may take more than {rounds} rounds", self.place(Some(at)));
                    self.attempt.gap.get_or_insert(reason);
                }
                Ok(out)
            }
            Policy::Cover => self.induct(node, at, true),
            Policy::Induct { is_thorough, .. } if has_hints => self.induct(node, at, is_thorough),
            Policy::Induct { rounds, .. } => {
                let trial = self.attempt.script.begin_trial();
                if let (out, None) = self.unroll(node.clone(), rounds)? {
                    self.attempt.script.keep(trial);
                    return self.discharge().map(|()| out);
                }
                self.attempt.script.take_back(trial);
                self.induct(node, at, true)
            }
        }
    }

    /// The states that leave the loop within so many rounds, and the state that may go on.
    fn unroll(&mut self, mut node: Node, rounds: usize) -> Outcome<(Vec<Node>, Option<Node>)> {
        let (mut out, mut spent) = (Vec::new(), 0);
        while spent <= rounds * CONCRETE_ROUNDS {
            let before = node.clone();
            let ends = self.run_round(node)?;
            out.extend(ends.out);
            let Some(next) = self.join(ends.back) else { return Ok((out, None)) };
            node = next;
            let is_concrete = node.state.reached == before.state.reached;
            if !is_concrete && self.is_finished(&node.state, if rounds > 1 { Need::Guess } else { Need::Shortcut })? {
                self.close(node);
                return Ok((out, None));
            }
            if spent < LASSO_ROUNDS * CONCRETE_ROUNDS && !is_concrete && matches!(self.policy, Policy::Unroll { .. }) {
                self.try_lasso(&before, &node)?;
            }
            spent += if is_concrete { 1 } else { CONCRETE_ROUNDS };
        }
        Ok((out, Some(node)))
    }

    fn try_lasso(&mut self, before: &Node, after: &Node) -> Outcome {
        if !self.needs_termination() {
            return Ok(());
        }
        let terms = &mut self.machine.terms;
        let same = before.state.values.iter().zip(&after.state.values).map(|(a, b)| terms.equal(*a, *b)).collect_vec();
        let repeats = terms.and([after.state.reached].into_iter().chain(same));
        self.try_to_refute(after.id, repeats, Some(before.id))
    }

    fn induct(&mut self, node: Node, at: LocationId, guesses_freely: bool) -> Outcome<Vec<Node>> {
        if self.is_finished(&node.state, Need::Shortcut)? {
            return Ok(self.close(node));
        }
        let (hints, subject) = (&self.model.locations[at].hints, self.describe_loop(&node.state, at));
        let cases = if self.policy == Policy::Cover { self.cases(&node, &subject)? } else { None };
        let are_exact = cases.as_ref().is_some_and(|cases| cases.are_exact);
        let guesses = if are_exact { Guesses::default() } else { self.survey(&node, &subject)? };
        let subject = Loop { aimed: [&guesses.aimed[..], &guesses.frames].concat(), ..subject };
        let mut candidates = hints.invariants.iter().flat_map(|hint| self.machine.terms.conjuncts(*hint)).collect_vec();
        let hinted = candidates.clone();
        candidates.extend(cases.map(|cases| cases.invariant));
        candidates.extend(guesses.equations);
        let mut held_back = Vec::new();
        if guesses_freely || hinted.is_empty() {
            candidates.extend([&guesses.others[..], &guesses.frames, &guesses.aimed].concat());
            let is_first_try = matches!(self.policy, Policy::Induct { is_thorough: false, .. });
            if is_first_try { &mut held_back } else { &mut candidates }.extend(guesses.history);
        }
        candidates.extend(self.offered_at(at));
        let candidates = candidates.into_iter().unique().collect_vec();
        let mut initial = self.holding(&subject, &candidates, &hinted, std::slice::from_ref(&node), true)?;
        let mut invariants = initial.clone();
        loop {
            if !held_back.is_empty() && !guesses.aimed.iter().any(|aimed| invariants.contains(aimed)) {
                let more = std::mem::take(&mut held_back);
                initial.extend(self.holding(&subject, &more, &hinted, std::slice::from_ref(&node), true)?);
                invariants = initial.clone();
            }
            let trial = self.attempt.script.begin_trial();
            let head = self.enter(&node, &subject, &invariants);
            let mut ends = self.run_round(head.clone())?;
            ends.back.iter_mut().for_each(|back| self.assume_unfinished(&mut back.state));
            let kept = self.holding(&subject, &invariants, &hinted, &ends.back, false)?;
            if kept.len() < invariants.len() {
                self.attempt.script.take_back(trial);
                invariants = kept;
                continue;
            }
            self.publish(&subject, &invariants);
            let measure = self.find_measure(&subject, &guesses.measures, &head.state, &ends.back)?;
            let script = &mut self.attempt.script;
            if let Inference::Induct { induction, .. } = &mut script.inferences[trial.inferences] {
                induction.measure = measure;
            }
            script.inferences.extend(ends.back.iter().map(|back| Inference::Recur { state: back.id, head: head.id }));
            script.keep(trial);
            return self.discharge().map(|()| ends.out);
        }
    }

    /// What other backends take for invariants of this loop.
    fn offered_at(&mut self, at: LocationId) -> Vec<TermId> {
        self.offered.extend(self.host.lemmas(self.model, &mut self.machine.terms));
        let here = self.offered.iter().filter(|lemma| [Site::Everywhere, Site::At(at)].contains(&lemma.site));
        let terms = &self.machine.terms;
        let is_plain = |term| !matches!(terms.op(term), Op::Forall(_) | Op::Var(Scope::Entry, _));
        here.map(|lemma| lemma.formula).filter(|formula| terms.subterms([*formula]).into_iter().all(is_plain)).collect()
    }

    /// Others can use an invariant only if each value before the first round that it reads is a constant.
    fn publish(&mut self, subject: &Loop, invariants: &[TermId]) {
        let terms = &mut self.machine.terms;
        let constants =
            subject.anchor_values.iter().filter(|(_, value)| terms.as_const(*value).is_some()).collect_vec();
        let mut rewriter: Rewriter = constants.into_iter().map(|(name, value)| (terms.var(*name), *value)).collect();
        let restate = |it: &TermId| Lemma { site: Site::At(subject.at), formula: rewriter.substitute(terms, *it) };
        let mut lemmas = invariants.iter().map(restate).collect_vec();
        lemmas.retain(|lemma| terms.subterms([lemma.formula]).len() <= MAX_PUBLISHED_SIZE);
        lemmas.retain(|lemma| !self.offered.contains(lemma) && self.published.insert(*lemma));
        self.host.publish(self.model, terms, lemmas);
    }

    fn describe_loop(&mut self, state: &State, at: LocationId) -> Loop {
        let writes = self.flow.written_in_loop(at);
        let changed = writes.keys().copied().collect_vec();
        let (mut anchors, mut anchor_values) = (Vec::new(), Vec::new());
        for &place in &changed {
            let variable = self.model.terms.variable(place);
            let name = self.machine.terms.declare(format!("first({})", variable.name), variable.sort.carrier());
            anchors.push(Anchor { name, place });
            anchor_values.push((name, state.values[self.machine.slot(state, place).expect("it is a place")]));
        }
        Loop { at, writes, changed, anchors, anchor_values, aimed: Vec::new() }
    }

    /// Runs the body once from a state in which each place holds its own name, and guesses from that.
    fn survey(&mut self, node: &Node, subject: &Loop) -> Outcome<Guesses> {
        let mut state = State { reached: Terms::TRUE, ..node.state.clone() };
        let mut places = Vec::new();
        for &var in self.model.globals.iter().chain(&self.model.procedure_at(subject.at).locals) {
            let slot = self.machine.slot(&state, var).expect("it is a place");
            state.values[slot] = place_term(&mut self.machine.terms, var, slot < self.model.globals.len());
            places.push((var, slot));
        }
        let (trial, policy) = (self.attempt.script.begin_trial(), std::mem::replace(&mut self.policy, Policy::Survey));
        let back = self.run_round(Node { id: node.id, state: state.clone() }).map(|ends| self.join(ends.back));
        let checks = self.checks_passed(trial);
        self.attempt.script.take_back(trial);
        self.policy = policy;
        let Some(mut back) = back? else { return Ok(Guesses::default()) };
        let (terms, reached) = (&mut self.machine.terms, std::mem::replace(&mut back.state.reached, Terms::TRUE));
        for fact in terms.conjuncts(reached).into_iter().filter(|fact| !checks.contains(fact)) {
            back.state.assume(terms, fact);
        }
        let (anchors, aims) = (&subject.anchors, &self.attempt.aims);
        let round = Round { places, anchors, first: &node.state, before: &state, after: &back.state, aims };
        Ok(guess(&mut self.machine, &round))
    }

    /// The guards that only keep a trial's runs from a cut, and so say nothing of when a loop ends.
    fn checks_passed(&mut self, trial: Trial) -> Vec<TermId> {
        let is_cut = |at| matches!(self.model.locations[at].kind, LocationKind::Cut(_)) || self.is_shunned(at);
        let at_cuts = self.attempt.script.duties[trial.duties..].iter().filter(|duty| duty.at.is_some_and(is_cut));
        let at_cuts = at_cuts.collect_vec().into_iter();
        let terms = &mut self.machine.terms;
        let passed = at_cuts
            .filter_map(|duty| terms.operands(duty.reached).last().copied().map(|it| terms.not(it)))
            .collect_vec();
        passed.into_iter().flat_map(|guard| terms.conjuncts(guard)).collect()
    }

    /// Whether the goal says in so many words that the run does not end here.
    fn is_shunned(&self, at: LocationId) -> bool {
        let (Claim::Delta { goal, .. }, terms) = (&self.task.property.claim, &self.model.terms) else { return false };
        let denials = goal.iter().map(|fact| fact.term).filter(|fact| *terms.op(*fact) == Op::Not);
        terms.subterms(denials).into_iter().any(|part| matches!(terms.op(part), Op::At(_, there) if *there == at))
    }

    /// The state of any round: what the loop writes is forgotten, and the invariants are assumed.
    pub fn enter(&mut self, node: &Node, subject: &Loop, invariants: &[TermId]) -> Node {
        let mut state = node.state.clone();
        let unknowns = self.machine.forget(&mut state, &subject.changed);
        self.note_losses(
            &node.state,
            &subject.writes,
            &unknowns,
            format!("the loop {}", self.place(Some(subject.at))),
            Some(subject.at),
        );
        let invariant = self.machine.terms.and(invariants.iter().copied());
        let assumed = self.machine.read(&state, invariant, &subject.anchor_values);
        self.machine.constrain(&mut state, &unknowns, assumed);
        let (changed, anchors) = (subject.changed.clone(), subject.anchors.clone());
        let induction = Induction { at: subject.at, changed, anchors, invariants: invariants.to_vec(), measure: None };
        self.attempt.script.inferences.push(Inference::Induct { state: node.id, induction });
        self.attempt.script.add(Origin::Summarised { parent: node.id }, state)
    }

    /// The candidates that hold in all of the states.
    fn holding(
        &mut self,
        subject: &Loop,
        candidates: &[TermId],
        hinted: &[TermId],
        nodes: &[Node],
        is_first: bool,
    ) -> Outcome<Vec<TermId>> {
        let mut kept = Vec::new();
        'candidates: for &candidate in candidates {
            let is_hint = hinted.contains(&candidate);
            for node in nodes {
                let claim = self.machine.read(&node.state, candidate, &subject.anchor_values);
                let need = if is_hint || self.policy == Policy::Cover && candidates.len() == 1 {
                    Need::Proof
                } else {
                    Need::Guess
                };
                let doubt = self.prover.doubt(&mut self.machine.terms, node.state.reached, claim, need)?;
                let Some((_, answer)) = doubt else { continue };
                tracing::debug!(dropped = self.show(candidate), is_first, ?answer);
                // A part of the claim that a round breaks points to a fault, as a broken hint does.
                if is_hint || !is_first && subject.aimed.contains(&candidate) {
                    self.sample()?;
                }
                if is_hint {
                    self.note_failed_hint(subject.at, candidate, (!is_first).then_some(&subject.writes), &answer);
                }
                continue 'candidates;
            }
            kept.push(candidate);
        }
        Ok(kept)
    }

    fn find_measure(
        &mut self,
        subject: &Loop,
        guessed: &[TermId],
        head: &State,
        back: &[Node],
    ) -> Outcome<Option<TermId>> {
        if !self.needs_termination() || back.is_empty() {
            return Ok(None);
        }
        let hint = self.model.locations[subject.at].hints.measure;
        let hint = hint.filter(|measure| self.model.terms.sort(*measure).index_and_element().is_none());
        let given = hint.iter().map(|measure| (*measure, Need::Proof));
        let guessed = guessed.iter().copied().chain([self.machine.terms.int(0)]).map(|measure| (measure, Need::Guess));
        'measures: for (measure, need) in given.chain(guessed) {
            let before = self.machine.read(head, measure, &subject.anchor_values);
            for node in back {
                let now = self.machine.read(&node.state, measure, &subject.anchor_values);
                let progress = decreases(&mut self.machine.terms, before, now);
                if !self.proves(&node.state, progress, need)? {
                    continue 'measures;
                }
            }
            return Ok(Some(measure));
        }
        Err(Stop::Stuck(self.explain_endless(subject.at, hint)))
    }
}
