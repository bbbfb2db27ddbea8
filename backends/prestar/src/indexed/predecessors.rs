//! The states from which a step leads into an element.

use itertools::Itertools;
use tribunal_ir::{LocationId, Op, Rewriter, Scope, TermId, Terms};
use tribunal_plugin::Unknown;

use super::cells::past_writes;
use super::{Element, Indexed};
use crate::multisets::configuration::partial_matchings;

/// A variant, seen from the element that it leads into.
#[derive(Clone)]
pub struct Move {
    pub variant: usize,
    pub was_exact: bool,
    /// The consumed atoms, and then the threads and indices that only stand by.
    pub threads: Vec<LocationId>,
    /// Says of these and the choices that the step is enabled and leads there.
    pub condition: TermId,
}

impl Indexed<'_> {
    pub(super) fn before(&mut self, after: &Element) -> Result<Vec<(Move, Element)>, Unknown> {
        let (read, mut found) = (self.view.terms.subterms(after.cube.iter().copied()), Vec::new());
        for variant in 0..self.variants.len() {
            let rewrite = &self.variants[variant].rewrite;
            let updates = rewrite.updates.iter().any(|(variable, _)| read.binary_search(variable).is_ok());
            let produced = rewrite.produced.iter().map(|(_, atom)| atom.location).collect_vec();
            for matches in partial_matchings(&after.threads, &produced) {
                if updates || matches.iter().any(Option::is_some) {
                    self.by_variant(after, variant, &matches, &mut found)?;
                }
            }
        }
        found.sort_by_key(|(_, before)| (before.threads.len(), before.cube.len()));
        Ok(found)
    }

    /// Each thread of `after` is the produced atom that it is matched with, or else stands by.
    fn by_variant(
        &mut self,
        after: &Element,
        variant: usize,
        matches: &[Option<usize>],
        found: &mut Vec<(Move, Element)>,
    ) -> Result<(), Unknown> {
        let bystanders = after.threads.iter().zip(matches).filter(|(_, matched)| matched.is_none()).map(|it| it.0);
        let threads = self.variants[variant].rewrite.consumed.iter().chain(bystanders).copied().collect_vec();
        if self.is_excluded(&threads) {
            return Ok(());
        }
        let arrival = self.arrival(after, variant, matches, true);
        let condition = self.view.terms.and([self.variants[variant].condition, arrival]);
        if condition == Terms::FALSE {
            return Ok(());
        }
        let unchanged = matches.iter().all(Option::is_none).then(|| self.arrival(after, variant, matches, false));
        let (hidden, was_exact) = (self.variants[variant].hidden.clone(), self.variants[variant].is_exact);
        // What the element kept whole stays so.
        let is_exact =
            was_exact || after.case.others.iter().any(|it| matches!(self.view.terms.op(it.0), Op::ForallIn(_)));
        let step = Move { variant, was_exact, threads, condition };
        let asked = if is_exact { self.variants[variant].processes.clone() } else { Vec::new() };
        for (threads, mut placement) in self.placements(&step.threads, condition, &hidden, &asked) {
            // A step that touches nothing of the element starts inside it.
            if ![unchanged, Some(Terms::FALSE)].contains(&Some(self.placed(&mut placement, arrival))) {
                let formula = self.placed(&mut placement, condition);
                found.extend(
                    self.elements(&threads, formula, &hidden, is_exact)?.into_iter().map(|it| (step.clone(), it)),
                );
            }
        }
        Ok(())
    }

    /// Says of the state before the step that the element holds after it, or without `updates` before it.
    fn arrival(&mut self, after: &Element, variant: usize, matches: &[Option<usize>], updates: bool) -> TermId {
        let (variant, model) = (&self.variants[variant], self.view.model);
        let (rewrite, mut literals) = (&variant.rewrite, Vec::new());
        let mut rewriter = Rewriter::from_iter(rewrite.updates.iter().copied().filter(|_| updates));
        let rule = |terms: &mut Terms, op: &Op, operands: &[TermId]| {
            let Op::Var(Scope::Mover(thread), var) = *op else {
                return past_writes(terms, &variant.definitions, op, operands);
            };
            let Some(produced) = matches[thread as usize] else {
                let earlier = matches[..thread as usize].iter().filter(|matched| matched.is_none()).count();
                return Some(terms.read(Scope::Mover((rewrite.consumed.len() + earlier) as u32), var));
            };
            let atom = &rewrite.produced[produced].1;
            Some(atom.values[model.procedure_at(atom.location).locals.iter().position(|local| *local == var)?])
        };
        for literal in &after.cube {
            self.effort += 250;
            match rewriter.rewrite(&mut self.view.terms, *literal, rule) {
                Terms::FALSE => return Terms::FALSE,
                literal => literals.push(literal),
            }
        }
        self.view.terms.and(literals)
    }
}
