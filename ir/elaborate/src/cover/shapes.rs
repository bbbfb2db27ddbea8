//! Finds the configuration with function symbols that some states match.

use tribunal_ir::symbolic::shapes::{Shape, find_match};
use tribunal_ir::{LocationId, Model, Pattern, TermId, Terms};
use tribunal_kernel::Match;

/// For each element, its shape, unless that is empty or says less than the element.
pub struct Shapes(Vec<Option<Shape>>);

impl Shapes {
    pub fn new(model: &Model, terms: &Terms, elements: &[Pattern]) -> Shapes {
        let is_formed = |element: &Pattern| element.threads.iter().all(|at| model.locations.get(*at).is_some());
        let read = |it: &Pattern| is_formed(it).then(|| Shape::read(model, terms, &it.threads, it.constraint))?;
        Shapes(elements.iter().map(|element| read(element).filter(|it| it.1).map(|it| it.0)).collect())
    }

    /// One match of a candidate that has all the states, or none if there are no states.
    pub fn matches(
        &self,
        model: &Model,
        terms: &Terms,
        candidates: &[usize],
        threads: &[LocationId],
        states: TermId,
    ) -> Vec<Match> {
        let Some((Shape { atoms, facts, .. }, _)) = Shape::read(model, terms, threads, states) else {
            return Vec::new();
        };
        let matched =
            |at: &usize| Some((*at, find_match(self.0[*at].as_ref()?, (&atoms, &facts), |_, _| true)?, Vec::new()));
        candidates.iter().find_map(matched).into_iter().collect()
    }
}
