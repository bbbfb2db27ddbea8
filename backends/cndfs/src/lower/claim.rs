//! Properties as actions: tests for bad states, or the edges of a Büchi automaton.

use rustc_hash::FxHashMap;
use tribunal_ir::{Claim, Pattern, Property, TermId};
use tribunal_plugin::Unknown;

use super::Lowering;
use super::term::Context;
use crate::automaton::{self, Automaton};
use crate::program::{Effect, Expr, Fairness, Observer};

/// The most states of an automaton that is made on the fly.
const MAX_MODES: usize = 1 << 20;

impl Lowering<'_> {
    /// For a claim about infinite runs, returns the automaton's variables and its initial state.
    pub(super) fn claim(
        &mut self,
        property: &Property,
        watched: Option<&[TermId]>,
    ) -> Result<Option<(Observer, usize)>, Unknown> {
        self.span = property.span;
        if let Some(watched) = watched {
            return self.watch(watched).map(|observer| Some((observer, 0)));
        }
        let (automaton, valid) = match &property.claim {
            Claim::Unreachable(patterns) => {
                return patterns.iter().try_for_each(|pattern| self.pattern(pattern)).map(|()| None);
            }
            Claim::DeadlockFree => return Ok(None),
            Claim::Fair { .. } => unreachable!("its automaton is made on the fly"),
            Claim::Terminates(_) => return Err(self.unsupported("termination is not supported")),
            Claim::Modal(_) => return Err(self.unsupported("modal formulas are not supported")),
            Claim::Ltl { formula, .. } => {
                let (atoms, valid) = self.atoms(property.claim.terms())?;
                (automaton::of_negation(formula, &atoms, &mut self.exprs)?, valid)
            }
            Claim::Never(never) => {
                let (guards, valid) = self.atoms(property.claim.terms())?;
                let mut automaton = Automaton::new(never.states.iter().map(|state| state.accepting), never.initial);
                for edge in &never.edges {
                    automaton.connect(edge.from, guards[&edge.guard], edge.to, &mut self.exprs);
                }
                (automaton, valid)
            }
            Claim::Delta { goal, .. } => {
                let (facts, valid) = self.atoms(goal.iter().map(|fact| fact.term).collect())?;
                let met = self.exprs.all(goal.iter().map(|fact| facts[&fact.term]));
                let mut automaton = Automaton::new([true], 0);
                automaton.connect(0, self.exprs.not(met), 0, &mut self.exprs);
                (automaton, valid)
            }
        };
        let is_fair = matches!(property.claim, Claim::Ltl { fair: true, .. });
        Ok(Some((self.observer(&automaton, valid, is_fair), automaton.initial)))
    }

    /// Notes each atom that holds, and after them that all are exact.
    fn watch(&mut self, watched: &[TermId]) -> Result<Observer, Unknown> {
        let (atoms, valid) = self.atoms(watched.to_vec())?;
        for (position, holds) in watched.iter().map(|atom| atoms[atom]).chain([valid]).enumerate() {
            self.add(&[holds], Effect::Edge(position));
        }
        Ok(Observer { state: self.declare_control(MAX_MODES), accepting: Vec::new(), fairness: None })
    }

    fn observer(&mut self, automaton: &Automaton, valid: Expr, is_fair: bool) -> Observer {
        let (state, threads) = (self.declare_control(automaton.accepting.len()), self.threads.len());
        for (from, edges) in automaton.edges.iter().enumerate() {
            let is_there = self.has_value(state, from);
            edges.iter().for_each(|(to, guard)| self.add(&[is_there, valid, *guard], Effect::Edge(*to)));
        }
        let fairness = is_fair.then(|| Fairness { turn: self.declare_control(threads + 1), threads });
        Observer { state, accepting: automaton.accepting.clone(), fairness }
    }

    fn pattern(&mut self, pattern: &Pattern) -> Result<(), Unknown> {
        for threads in self.teams(pattern.threads.iter().copied())? {
            let mut context = Context::of(&threads);
            let (holds, valid) = self.scalar(&mut context, pattern.constraint)?;
            let places =
                Vec::from_iter(threads.iter().zip(&pattern.threads).map(|(thread, at)| self.is_at(*thread, *at)));
            self.add(&[&places[..], &[valid, holds]].concat(), Effect::Bad);
            self.doubt_if_inexact(&context, &places, valid);
        }
        Ok(())
    }

    /// The terms' expressions, and the condition that all are exact.
    fn atoms(&mut self, terms: Vec<TermId>) -> Result<(FxHashMap<TermId, Expr>, Expr), Unknown> {
        let (mut context, mut atoms, mut all_valid) = (Context::default(), FxHashMap::default(), Expr::TRUE);
        for term in terms {
            let (holds, valid) = self.scalar(&mut context, term)?;
            atoms.insert(term, holds);
            all_valid = self.exprs.and(all_valid, valid);
        }
        self.doubt_if_inexact(&context, &[], all_valid);
        Ok((atoms, all_valid))
    }

    fn doubt_if_inexact(&mut self, context: &Context, places: &[Expr], valid: Expr) {
        let inexact = self.exprs.not(valid);
        self.add(&[places, &[inexact]].concat(), Effect::Doubt(self.inexact(context, None)));
    }
}
