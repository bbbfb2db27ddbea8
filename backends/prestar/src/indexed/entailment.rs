//! Whether an element lies within another, or within several together.

use std::convert::Infallible;

use itertools::Itertools;
use tribunal_ir::{Op, TermId, Terms};
use tribunal_plugin::Unknown;

use super::{Element, Indexed};
use crate::multisets::configuration::find_matching;

impl Indexed<'_> {
    /// A literal of another element, said of the threads that were picked for it, and its truth in this one.
    fn matched(&mut self, element: &Element, literal: TermId, picks: &[usize]) -> (TermId, Option<bool>) {
        self.effort += 50;
        let terms = &mut self.view.terms;
        let literal =
            self.literals.rename(terms, literal, |thread| Some(picks[thread])).expect("its threads are matched");
        (literal, element.case.truth(self.splitter.fact(terms, literal)))
    }

    pub(super) fn is_within(&mut self, element: &Element, general: &Element) -> bool {
        let Ok(matching) = find_matching(&general.threads, &element.threads, |picks| {
            let mut literals = general.stages[picks.len()].iter();
            Ok::<_, Infallible>(literals.all(|literal| self.matched(element, *literal, picks).1 == Some(true)))
        });
        matching.is_some()
    }

    /// Some of the others that together include it, by the solver.
    pub(super) fn coverers<'e>(
        &mut self,
        element: &Element,
        others: impl Iterator<Item = (usize, &'e Element)>,
    ) -> Result<Option<Vec<usize>>, Unknown> {
        let mut denials = Vec::new();
        for (id, other) in others {
            let Ok(_) = find_matching(&other.threads, &element.threads, |picks| {
                let mut literals = other.stages[picks.len()].iter();
                let is_possible = literals.all(|literal| self.matched(element, *literal, picks).1 != Some(false));
                if is_possible && picks.len() == other.threads.len() {
                    let open =
                        other.cube.iter().map(|it| self.matched(element, *it, picks)).filter(|it| it.1.is_none());
                    let open = open.map(|(literal, _)| literal).collect_vec();
                    denials.push((id, open));
                }
                Ok::<_, Infallible>(is_possible && picks.len() < other.threads.len())
            });
        }
        self.drop_escapable(element, &mut denials);
        if denials.is_empty() && element.case.others.iter().all(|it| self.is_proposition(it.0)) {
            return Ok(None);
        }
        let known =
            [self.counted(&element.threads), vec![self.distinct(&element.threads)], element.cube.clone()].concat();
        let terms = &mut self.view.terms;
        let outside = |terms: &mut Terms, open: &[TermId]| {
            let inside = terms.and(open.iter().copied());
            terms.not(inside)
        };
        let (known, assumed) = (terms.and(known), denials.iter().map(|it| outside(terms, &it.1)).collect_vec());
        self.effort += 3000 * assumed.len() as u64;
        let Some(core) = self.solver.core(terms, known, &assumed.iter().copied().unique().collect_vec())? else {
            return Ok(None);
        };
        let owner = |part: &TermId| assumed.iter().position(|it| it == part).map(|position| denials[position].0);
        Ok(Some(core.iter().filter_map(owner).unique().collect()))
    }

    fn is_proposition(&self, atom: TermId) -> bool {
        matches!(self.view.terms.op(atom), Op::Var(..) | Op::Select)
    }

    /// Empties the list if falsifying one literal of each in turn meets no clash, which is the usual case.
    fn drop_escapable(&mut self, element: &Element, denials: &mut Vec<(usize, Vec<TermId>)>) {
        denials.sort_by_key(|(_, open)| open.len());
        let mut case = (*element.case).clone();
        let bounds = self.counted(&element.threads);
        let mut is_clear = bounds.into_iter().all(|bound| case.assume(self.splitter.fact(&mut self.view.terms, bound)));
        for (_, open) in denials.iter() {
            self.effort += 100 * open.len() as u64;
            let facts =
                open.iter().map(|literal| self.splitter.fact(&mut self.view.terms, *literal).negated()).collect_vec();
            if is_clear && facts.iter().all(|fact| case.truth(*fact) != Some(true)) {
                is_clear =
                    facts.into_iter().find(|fact| case.truth(*fact).is_none()).is_some_and(|fact| case.assume(fact));
            }
        }
        if is_clear && case.others.iter().all(|it| self.is_proposition(it.0)) {
            denials.clear();
        }
    }
}
