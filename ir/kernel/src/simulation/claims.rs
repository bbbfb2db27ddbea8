//! What each kind of property needs besides the simulation, so that the output's implies it.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_core::{
    Action, Claim, Fairness, LocationId, LocationKind, LtlNode, Op, Pattern, Rule, Scope, TermId, Terms,
};
use tribunal_ground::formula::{Signed, is_least, ways};
use tribunal_logic::step::decreases;

use super::relation::Pair;
use super::window::{Choices, GLOBALS, Window};
use super::{Checker, Ghost, INPUT, Key, LOST, OUTPUT, Result, beyond};

/// For each duty, whether the rest of the run meets it.
type Truths = BTreeMap<Key, TermId>;

impl<'a> Checker<'a> {
    /// The input's claim, if the output has bad states in its place.
    fn monitored(&self) -> Option<&'a Claim> {
        matches!(self.claims[OUTPUT], Claim::Unreachable(_)).then_some(self.claims[INPUT])
    }

    pub fn counts_down(&self) -> bool {
        matches!(self.monitored(), Some(Claim::Delta { .. }))
    }

    pub fn overlooks_hidden_steps(&self) -> bool {
        let meets = self.sides[INPUT].model.rules.values().any(|rule| rule.movers.len() > 1);
        match self.claims[INPUT] {
            Claim::Unreachable(bad) => {
                bad.iter().flat_map(|it| &it.threads).all(|at| !self.certificate.hidden.contains(at))
            }
            _ if self.monitored().is_some() => false,
            Claim::Ltl { formula, fair } => {
                !(*fair && meets || formula.nodes.iter().any(|it| matches!(it, LtlNode::Next(_))))
            }
            claim => matches!(claim, Claim::DeadlockFree | Claim::Delta { .. }),
        }
    }

    pub fn start_ghosts(&mut self, input: &mut Window) {
        self.count(input, self.sides[INPUT].model.threads.ids());
        let (certificate, roots) = (self.certificate, self.roots());
        let duties = certificate.duties.iter().map(|(key, ghost)| (ghost, roots.contains(key)));
        for (ghost, is_due) in duties.chain(certificate.deferred.values().map(|ghost| (ghost, false))) {
            input.written.insert((GLOBALS[INPUT], ghost.is_due), Terms::bool(is_due));
            input.written.extend(ghost.scope.map(|var| ((GLOBALS[INPUT], var), self.terms.int(0))));
        }
        input.written.extend(certificate.depth.map(|var| ((GLOBALS[INPUT], var), self.terms.int(1))));
    }

    /// What is due at the start: of a temporal formula its negation, and of a modal one itself.
    fn roots(&self) -> Vec<Key> {
        match self.monitored() {
            Some(Claim::Ltl { formula, .. }) => vec![(formula.nodes.len() - 1, false)],
            Some(Claim::Never(automaton)) => vec![(automaton.initial, true)],
            Some(Claim::Modal(it)) => it.assumed.iter().map(|root| (*root, true)).chain([(it.root(), false)]).collect(),
            _ => Vec::new(),
        }
    }

    /// Sets the ghosts after a step, and says that the step is part of a run that counts.
    pub fn watch(&mut self, before: &Pair, rule: &Rule, choices: &Choices, after: &mut Window) -> Result<TermId> {
        let (goes_on, places) = match self.monitored() {
            Some(Claim::Modal(_)) => return self.watch_modal(before, rule, choices, after),
            Some(Claim::Delta { .. }) => (self.misses_goal(&before[INPUT])?, before[OUTPUT].tops().collect()),
            Some(Claim::Ltl { .. } | Claim::Never(_)) => {
                let duties = &self.certificate.duties;
                let guess = |(key, ghost): (&Key, &Ghost)| (*key, self.terms.read(Scope::Entry, ghost.is_due));
                let mut next: Truths = duties.iter().map(guess).collect();
                let now = self.unfold(&next)?;
                let are_met = self.are_met(&now);
                next.insert(LOST, self.terms.not(are_met));
                after.written.extend(duties.iter().map(|(key, ghost)| ((GLOBALS[INPUT], ghost.is_due), next[key])));
                (Terms::TRUE, Vec::new())
            }
            _ => return Ok(Terms::TRUE),
        };
        // The output's property holds, so it is in no bad state.
        let bad = self.bad_in_output(&before[OUTPUT], &places)?;
        let bad = self.terms.or(bad);
        let parts = [goes_on, self.terms.not(bad)];
        Ok(self.terms.and(parts))
    }

    pub fn check_claim(&mut self) -> Result {
        let (model, nobody) = (self.sides[INPUT].model, Window::default());
        let Some(claim) = self.monitored() else { return self.check_same_claim() };
        if !self.roots().iter().all(|root| self.certificate.duties.contains_key(root)) {
            return beyond("the monitor leaves out the formula");
        }
        if let Claim::Unreachable(patterns) = claim {
            return self.check_patterns(patterns);
        }
        self.open(&[])?;
        let bad = match claim {
            Claim::Fair { .. } => return beyond("no monitor has fairness"),
            Claim::Delta { .. } => return self.check_ends(),
            Claim::Modal(formula) => self.violates_modal(formula)?,
            Claim::DeadlockFree => {
                let busy = model.locations.iter().filter(|(_, location)| location.kind == LocationKind::Normal);
                let busy = busy.flat_map(|(at, it)| self.runners[it.procedure].iter().map(move |thread| (*thread, at)));
                let busy = busy.sorted().map(|(thread, at)| self.is_at(INPUT, &nobody, thread, at)).collect_vec();
                let has_others = model.threads.is_empty() || model.rules.values().any(|rule| !rule.spawns.is_empty());
                let parts = [if has_others { Terms::TRUE } else { self.terms.or(busy) }, self.is_stuck()?];
                self.terms.and(parts)
            }
            _ => {
                // A least fixed point is met at once, or in the end by a last state that repeats.
                let mut truths =
                    self.unfold(&self.certificate.duties.keys().map(|key| (*key, Terms::FALSE)).collect())?;
                let at_once = self.are_met(&truths);
                for _ in 0..truths.len() {
                    truths = self.unfold(&truths)?;
                }
                let parts = [self.is_stuck()?, self.are_met(&truths)];
                let in_the_end = self.terms.and(parts);
                self.terms.or([at_once, in_the_end])
            }
        };
        self.require_bad(&nobody, vec![bad])
    }

    /// Conditions under which the output violates its property or can go to a cut, with threads at these places.
    fn bad_in_output(&mut self, output: &Window, places: &[LocationId]) -> Result<Vec<TermId>> {
        let constraints = self.patterns.get(places).cloned().unwrap_or_default();
        let mut bad = self.read(OUTPUT, output, &Choices::default(), &constraints)?;
        for id in self.answers.get(&(Vec::new(), Vec::new(), places.to_vec())).cloned().unwrap_or_default() {
            let rule = &self.sides[OUTPUT].model.rules[id];
            let (enabled, after) = self.take(OUTPUT, output, rule, &Choices::default())?;
            bad.extend((rule.movers.len() == 1 && self.is_cut(&after)).then_some(enabled));
        }
        Ok(bad)
    }

    fn require_bad(&mut self, output: &Window, mut bad: Vec<TermId>) -> Result {
        let found = self.bad_in_output(output, &output.tops().collect_vec())?;
        let same: FxHashSet<_> = found.iter().collect();
        bad.retain(|condition| !same.contains(condition));
        let [bad, found] = [bad, found].map(|conditions| self.terms.or(conditions));
        self.require(&[bad], found, || "a violation is lost".into())
    }

    fn check_patterns(&mut self, patterns: &[Pattern]) -> Result {
        let (cuts, mut groups) = (self.sides[INPUT].model.cuts(), BTreeMap::<_, Vec<_>>::new());
        for pattern in patterns.iter().chain(&cuts) {
            for (stacks, threads) in self.placings(&pattern.threads, None) {
                groups.entry(stacks).or_default().push((pattern, threads));
            }
        }
        for (stacks, instances) in groups {
            let ([input, output], mut bad) = (self.open(&stacks)?, Vec::new());
            for (pattern, threads) in instances {
                let (named, placed) = self.named_at(&threads, &pattern.threads);
                let constraint =
                    self.holds(INPUT, if threads.is_empty() { &input } else { &named }, pattern.constraint)?;
                bad.push(self.terms.and([placed, constraint]));
            }
            self.require_bad(&output, bad)?;
        }
        Ok(())
    }

    /// Both claims say the same of runs that look alike and end alike.
    fn check_same_claim(&mut self) -> Result {
        let [(mut input, atoms), (output, copies)] = self.claims.map(|claim| {
            let mut claim = claim.clone();
            if let Claim::Delta { goal, lemmas } = &mut claim {
                lemmas.clear();
                goal.iter_mut().for_each(|fact| fact.name.clear());
            }
            let atoms = claim.terms_mut().into_iter().map(|term| std::mem::replace(term, Terms::TRUE)).collect_vec();
            (claim, atoms)
        });
        if let Claim::Fair { constraints, .. } = &mut input {
            for Fairness { rules, .. } in constraints {
                let (old, origins) = (FxHashSet::from_iter(rules.drain(..)), self.certificate.origins.iter());
                rules.extend(origins.filter(|it| it.1.path.first().is_some_and(|id| old.contains(id))).map(|it| it.0));
            }
        }
        let rests = |side: usize, at: &LocationId| self.sides[side].model.locations[*at].kind == LocationKind::End;
        let mut locations = self.certificate.locations.iter();
        let rest_alike =
            locations.all(|(at, it)| it.stack.last().is_some_and(|top| rests(INPUT, top) || !rests(OUTPUT, at)));
        if input != output || matches!(input, Claim::Modal(_)) || !rest_alike {
            return beyond("the properties cannot be compared");
        }
        let ([old, new], terms) = (self.sides.each_ref().map(|side| side.model), &self.terms);
        let is_away = |part| matches!(terms.op(part), Op::At(_, at) if new.cut_reason(*at).is_none());
        let may_be_at_cut = !copies.iter().flat_map(|it| terms.conjuncts(*it)).any(is_away);
        if matches!(input, Claim::Delta { .. }) && new.cuts().len() > old.cuts().len() && may_be_at_cut {
            return beyond("the goal may be met at a cut");
        }
        let [input, output] = self.open(&[])?;
        for (atom, copy) in atoms.into_iter().zip(copies) {
            let (atom, copy) = (self.holds(INPUT, &input, atom)?, self.holds(OUTPUT, &output, copy)?);
            let same = self.terms.equal(atom, copy);
            self.require(&[], same, || "the property is changed".into())?;
        }
        self.check_no_new_steps()
    }

    /// Holds of every state of the input that has no step.
    fn is_stuck(&mut self) -> Result<TermId> {
        let mut ways = Vec::new();
        for step in self.certificate.ways.iter().filter(|_| !self.sides[INPUT].has_calls).collect_vec() {
            let rule = &self.sides[INPUT].model.rules[step.rule];
            let (window, placed) = self.named_at(&step.threads, &rule.places());
            let choices =
                rule.choices.iter().zip(&step.choices).map(|(var, it)| (*var, self.terms.constant(it.clone())));
            let choices = choices.collect();
            let (enabled, _) = self.take(INPUT, &window, rule, &choices)?;
            ways.extend(step.threads.iter().all_unique().then(|| self.terms.and([placed, enabled])));
        }
        let moves = self.terms.or(ways);
        Ok(self.terms.not(moves))
    }

    fn are_met(&mut self, truths: &Truths) -> TermId {
        let duties = self.certificate.duties.iter().map(|(key, ghost)| {
            let is_due = self.value(INPUT, &Window::default(), GLOBALS[INPUT], ghost.is_due);
            self.terms.implies(is_due, truths.get(key).copied().unwrap_or(Terms::TRUE))
        });
        let duties = duties.collect_vec();
        self.terms.and(duties)
    }

    /// Which duties the run meets from this state on, given those from the next. What a finite run cannot
    /// settle counts as met, as does an accepting state, which only adds violations.
    fn unfold(&mut self, next: &Truths) -> Result<Truths> {
        let (later, mut now) = (|key: Key| next.get(&key).copied().unwrap_or(Terms::TRUE), Truths::new());
        if let Claim::Never(automaton) = self.claims[INPUT] {
            now.extend((0..).zip(&automaton.states).map(|(state, it)| ((state, true), Terms::bool(it.accepting))));
            for edge in &automaton.edges {
                let parts = [self.holds(INPUT, &Window::default(), edge.guard)?, later((edge.to, true))];
                let parts = [now[&(edge.from, true)], self.terms.and(parts)];
                now.insert((edge.from, true), self.terms.or(parts));
            }
        }
        let nodes = if let Claim::Ltl { formula, .. } = self.claims[INPUT] { &formula.nodes[..] } else { &[] };
        let key = |signed: Signed| (signed / 2, signed % 2 == 1);
        for signed in 0..2 * nodes.len() {
            let all = |(parts, next): (Vec<_>, Option<_>)| {
                self.terms.and(parts.into_iter().map(|part| now[&key(part)]).chain(next.map(key).map(later)))
            };
            let mut options = ways(nodes, signed).into_iter().map(all).collect_vec();
            if let LtlNode::Atom(atom) = nodes[signed / 2] {
                let holds = self.holds(INPUT, &Window::default(), atom)?;
                options = vec![self.terms.equal(holds, Terms::bool(key(signed).1))];
            }
            options.push(Terms::bool(is_least(nodes, signed) == Some(false)));
            now.insert(key(signed), self.terms.or(options));
        }
        now.insert(LOST, Terms::FALSE);
        now.retain(|key, _| next.contains_key(key));
        Ok(now)
    }

    fn misses_goal(&mut self, input: &Window) -> Result<TermId> {
        let Claim::Delta { goal, .. } = self.claims[INPUT] else { return Ok(Terms::TRUE) };
        let goal = self.terms.and(goal.iter().map(|fact| fact.term));
        let met = self.holds(INPUT, input, goal)?;
        Ok(self.terms.not(met))
    }

    /// A run that stops short of a delta's goal is bad in the output.
    fn check_ends(&mut self) -> Result {
        let mut rules = self.sides[INPUT].model.rules.values();
        let can_end = rules.any(|rule| !matches!(rule.movers[0].action, Action::Goto(_)));
        let stacks = self.certificate.locations.keys().map(|at| vec![*at]).chain(can_end.then(Vec::new));
        for stack in stacks.collect_vec() {
            let [input, output] = self.open(&[stack])?;
            let moves = input.tops().next().map_or(Ok(Terms::FALSE), |at| self.can_move(&input, at))?;
            let parts = [self.misses_goal(&input)?, self.terms.not(moves)];
            let stops = self.terms.and(parts);
            self.require_bad(&output, vec![stops])?;
        }
        Ok(())
    }

    /// For a delta, says that the rank falls, so that no run goes on for ever short of the goal.
    pub fn falls(&mut self, before: &Pair, after: &Pair) -> Result<TermId> {
        let mut ranks = Vec::new();
        for pair in [before, after].into_iter().filter(|_| self.counts_down()).collect_vec() {
            if let Some(at @ [level]) = self.levels(pair).unwrap_or_default().first().map(Vec::as_slice) {
                ranks.push(self.stated(pair, at, &level.partner.rank)?);
            }
        }
        let [old, new] = &ranks[..] else { return Ok(Terms::TRUE) };
        let terms = &mut self.terms;
        let digits = old.iter().zip(new).take_while(|(old, new)| terms.sort(**old) == terms.sort(**new)).collect_vec();
        Ok(digits.into_iter().rfold(Terms::FALSE, |later_falls, (&old, &new)| {
            let is_same = terms.equal(old, new);
            let ways = [decreases(terms, old, new), terms.and([is_same, later_falls])];
            terms.or(ways)
        }))
    }
}
