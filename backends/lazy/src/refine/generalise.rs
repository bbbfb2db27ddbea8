//! Turns the reason why one goal is unreachable into a lemma that excludes much more.

use itertools::Itertools;
use tribunal_ir::number_ops::Abs;
use tribunal_ir::{IBig, TermId, Terms};
use tribunal_symbolic::{Constraint, Interpolator, Relation};

use super::{Goal, Post, Tree, with_inequalities};
use crate::context::{Context, Result, Stop};

/// Dropping literals ends after this many in a row were needed.
const MAX_FAILURES: usize = 12;
/// An interpolant with much greater weights than its cube fits one depth and no other.
const MAX_WEIGHT_GROWTH: u32 = 16;
const WORK_PER_REAL_QUERY: u64 = 500;

#[derive(Default)]
pub struct Refiner<'h> {
    interpolator: Option<Interpolator<'h>>,
}

impl<'h> Refiner<'h> {
    pub fn generalise(
        &mut self,
        cx: &mut Context<'h>,
        post: &mut Post<'_, 'h>,
        tree: &Tree,
        mut lemma: Goal,
    ) -> Result<Goal> {
        let improved =
            drop_literals(cx, post, tree, &mut lemma).and_then(|()| self.interpolate(cx, post, tree, &mut lemma));
        match improved {
            Ok(()) | Err(Stop::Undecided(_)) => Ok(lemma),
            Err(stop) => Err(stop),
        }
    }

    /// Replaces the lemma's inequalities by fewer sums of them.
    fn interpolate(
        &mut self,
        cx: &mut Context<'h>,
        post: &mut Post<'_, 'h>,
        tree: &Tree,
        lemma: &mut Goal,
    ) -> Result<()> {
        let bounds = inequalities(&cx.terms, &lemma.cube);
        if bounds.len() < 2 || bounds.iter().map(|bound| bound.form.atoms().collect_vec()).all_equal() {
            return Ok(());
        }
        let interpolator = match &mut self.interpolator {
            Some(interpolator) => interpolator,
            empty => empty.insert(Interpolator::new(cx.solver()?)),
        };
        let (queries, mut found) = (interpolator.queries(), None);
        let weakened = interpolator.weaken(cx, &lemma.cube, |cx, cube| -> Result<_> {
            let goal = Goal { cube: cube.to_vec(), ..*lemma };
            found = post.excludes(cx, tree, &goal)?;
            if found.is_some() {
                return Ok(None);
            }
            let (edge, model) = post.witness(cx, goal.point)?;
            let mut premises = Vec::new();
            for (copy, source) in post.automaton.edges[edge].sources.iter().enumerate() {
                premises.extend(post.source_label(cx, tree, edge, copy, goal.depth));
                if *source == goal.point {
                    let outside = cx.negation(cube);
                    premises.push(post.automaton.shifted(cx, goal.point, outside, copy));
                }
            }
            post.image(cx, edge, model, premises).map(Some)
        });
        cx.work += WORK_PER_REAL_QUERY * (interpolator.queries() - queries);
        weakened?;
        let limit = greatest_weight(&bounds) * MAX_WEIGHT_GROWTH;
        if let Some(weaker) = found.filter(|weaker| greatest_weight(&inequalities(&cx.terms, &weaker.cube)) <= limit) {
            *lemma = Goal { cube: with_inequalities(&mut cx.terms, weaker.cube), ..weaker };
        }
        Ok(())
    }
}

/// Generalisation by relative induction.
fn drop_literals<'h>(cx: &mut Context<'h>, post: &mut Post<'_, 'h>, tree: &Tree, lemma: &mut Goal) -> Result<()> {
    let mut failures = 0;
    // Bounds on single variables are the likeliest to hold only for this depth.
    let breadth =
        |literal: &TermId| Constraint::of(&cx.terms, *literal).map_or(usize::MAX, |bound| bound.form.parts().len());
    for literal in lemma.cube.iter().copied().sorted_by_key(breadth) {
        if lemma.cube.len() == 1 || failures == MAX_FAILURES {
            break;
        }
        if lemma.cube.contains(&literal) {
            let cube = lemma.cube.iter().copied().filter(|other| *other != literal).collect();
            match post.excludes(cx, tree, &Goal { cube, ..*lemma })? {
                Some(weaker) => (*lemma, failures) = (weaker, 0),
                None => failures += 1,
            }
        }
    }
    Ok(())
}

fn inequalities(terms: &Terms, cube: &[TermId]) -> Vec<Constraint> {
    let constraints = cube.iter().filter_map(|literal| Constraint::of(terms, *literal));
    constraints.filter(|constraint| constraint.relation == Relation::AtMostZero).collect()
}

fn greatest_weight(bounds: &[Constraint]) -> IBig {
    bounds.iter().flat_map(|bound| bound.form.parts()).map(|(_, weight)| weight.abs()).max().unwrap_or(IBig::ONE)
}
