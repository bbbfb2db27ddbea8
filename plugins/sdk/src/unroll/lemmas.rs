//! Keeps those of some guessed invariants that are inductive together.

use std::time::Duration;

use tribunal_ir::lemmas::{Lemma, Site};
use tribunal_ir::solver::Answer;
use tribunal_ir::{Scope, TermId, Terms};

use super::Unrolling;
use crate::{Host, Unknown};

/// A guess that takes longer than this is dropped.
const CHECK_TIME: Duration = Duration::from_secs(1);

impl Unrolling<'_> {
    /// Takes the model's hints, and the lemmas that other backends have offered, and proves as many
    /// as it can. The result says that those hold in state 0. It may be asserted, since
    /// [`induction`](Unrolling::induction) includes them. Call it again for later offers.
    pub fn strengthen(&mut self, host: &Host) -> Result<TermId, Unknown> {
        let (model, known) = (self.system.model, self.guesses.len());
        let hints = self.system.rules.keys().flat_map(|at| {
            let conjuncts = model.locations[*at].hints.invariants.iter().flat_map(|hint| model.terms.conjuncts(*hint));
            conjuncts.map(|formula| Lemma { site: Site::At(*at), formula })
        });
        let mut guesses = Vec::from_iter(hints.chain(host.lemmas(model, &mut self.terms)));
        if !guesses.is_empty() {
            guesses.extend(self.start_values());
        }
        for guess in guesses {
            let reads_entry = self.terms.reads([guess.formula]).iter().any(|(scope, _)| *scope == Scope::Entry);
            if matches!(guess.site, Site::At(_) | Site::Everywhere) && !reads_entry && !self.guesses.contains(&guess) {
                self.guesses.push(guess);
            }
        }
        if self.guesses.len() == known {
            return Ok(Terms::TRUE);
        }
        for lemma in Unrolling::over(self.system.clone(), self.terms.clone()).inductive(&self.guesses, host)? {
            if !self.lemmas.contains(&lemma) {
                self.lemmas.push(lemma);
            }
        }
        let facts: Vec<_> = self.lemmas.clone().into_iter().map(|lemma| self.states_lemma(0, lemma)).collect();
        Ok(self.terms.and(facts))
    }

    /// A hint at a loop may rest on what the globals are at the entry.
    fn start_values(&mut self) -> Vec<Lemma> {
        let globals = self.system.model.initial_values.iter().filter(|start| start.scope == Scope::Shared);
        let lemmas = globals.map(|start| {
            let variable = self.terms.var(start.var);
            Lemma { site: Site::At(self.system.entry), formula: self.terms.equal(variable, start.value) }
        });
        lemmas.collect()
    }

    fn states_lemma(&mut self, state: usize, Lemma { site, formula }: Lemma) -> TermId {
        let there = if let Site::At(location) = site { self.at(state, location) } else { Terms::TRUE };
        let holds = self.read(state, formula);
        self.terms.implies(there, holds)
    }

    fn inductive(mut self, guesses: &[Lemma], host: &Host) -> Result<Vec<Lemma>, Unknown> {
        let (well_formed, initial, step) = (self.well_formed(), self.initial(), self.extend());
        let mut kept: Vec<_> =
            guesses.iter().map(|guess| (*guess, [0, 1].map(|state| self.states_lemma(state, *guess)))).collect();
        let mut solver = host.solver()?;
        solver.set_time_limit(Some(CHECK_TIME))?;
        loop {
            let (count, before) = (kept.len(), self.terms.and(kept.iter().map(|(_, [now, _])| *now)));
            for (guess, holds) in std::mem::take(&mut kept) {
                host.proceed(0)?;
                let [fails_now, fails_next] = holds.map(|holds| self.terms.not(holds));
                if solver.check(&self.terms, &[initial, fails_now])? == Answer::Unsat
                    && solver.check(&self.terms, &[well_formed, before, step, fails_next])? == Answer::Unsat
                {
                    kept.push((guess, holds));
                }
            }
            if kept.len() == count {
                return Ok(kept.into_iter().map(|(guess, _)| guess).collect());
            }
        }
    }
}
