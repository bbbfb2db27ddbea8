//! Turns the reason why one goal is unreachable into a lemma that excludes much more.

use itertools::Itertools;
use tribunal_ir::number_ops::Abs;
use tribunal_ir::{IBig, Sort, TermId, Terms};
use tribunal_symbolic::{Interpolator, Linear, inequalities, with_inequalities};

use super::arrivals::image;
use super::{Abstraction, Goal};
use crate::automaton::Automaton;
use crate::context::{Context, Result, Stop};

/// Dropping literals ends after this many in a row were needed.
const MAX_FAILURES: usize = 12;
/// An interpolant with much greater weights than its cube fits one depth and no other.
const MAX_WEIGHT_GROWTH: u32 = 16;
const WORK_PER_REAL_QUERY: u64 = 500;

/// A larger goal that is still excluded. If it has sums that are weighted for this depth, also the goal without them.
type Generalised<Place> = (Goal<Place>, Option<Goal<Place>>);

pub struct Generaliser<'a, 'h> {
    automaton: &'a Automaton,
    interpolator: Option<Interpolator<'h>>,
}

impl<'a, 'h> Generaliser<'a, 'h> {
    pub fn new(automaton: &'a Automaton) -> Self {
        Generaliser { automaton, interpolator: None }
    }

    pub fn generalise<A: Abstraction<'h>>(
        &mut self,
        cx: &mut Context<'h>,
        abstraction: &mut A,
        mut lemma: Goal<A::Place>,
    ) -> Result<Generalised<A::Place>> {
        let mut plain = None;
        let outcome = drop_literals(cx, abstraction, &mut lemma).and_then(|()| {
            plain = Some(Goal { cube: lemma.cube.clone(), place: lemma.place });
            self.interpolate(cx, abstraction, &mut lemma)
        });
        let weight = |goal: &Goal<_>| greatest_weight(&bounded_forms(&cx.terms, &goal.cube));
        let plain = plain.filter(|plain| weight(plain) < weight(&lemma));
        match outcome {
            Ok(()) | Err(Stop::Undecided(_)) => Ok((lemma, plain)),
            Err(stop) => Err(stop),
        }
    }

    /// Replaces the lemma's inequalities by fewer sums of them.
    fn interpolate<A: Abstraction<'h>>(
        &mut self,
        cx: &mut Context<'h>,
        abstraction: &mut A,
        lemma: &mut Goal<A::Place>,
    ) -> Result<()> {
        let bounds = bounded_forms(&cx.terms, &lemma.cube);
        if bounds.len() < 2 || bounds.iter().map(|bound| bound.atoms().collect_vec()).all_equal() {
            return Ok(());
        }
        let interpolator = match &mut self.interpolator {
            Some(interpolator) => interpolator,
            empty => empty.insert(Interpolator::new(cx.solver()?)),
        };
        let (automaton, queries, mut found) = (self.automaton, interpolator.queries(), None);
        let weakened = interpolator.weaken(cx, &lemma.cube, |cx, cube| -> Result<_> {
            let goal = Goal { cube: cube.to_vec(), place: lemma.place };
            found = abstraction.excludes(cx, &goal, &[])?;
            if found.is_some() {
                return Ok(None);
            }
            let (edge, model) = abstraction.arrivals(goal.place).witness(cx, automaton)?;
            let mut premises = abstraction.hypotheses(cx, &goal, edge);
            for copy in 0..automaton.edges[edge].sources.len() {
                premises.extend(abstraction.premises(cx, goal.place, edge, copy));
            }
            image(cx, automaton, edge, model, premises).map(Some)
        });
        cx.work += WORK_PER_REAL_QUERY * (interpolator.queries() - queries);
        weakened?;
        let limit = greatest_weight(&bounds) * MAX_WEIGHT_GROWTH;
        if let Some(weaker) = found.filter(|weaker| greatest_weight(&bounded_forms(&cx.terms, &weaker.cube)) <= limit) {
            *lemma = Goal { cube: with_inequalities(&mut cx.terms, weaker.cube), ..weaker };
        }
        Ok(())
    }
}

fn drop_literals<'h, A: Abstraction<'h>>(
    cx: &mut Context<'h>,
    abstraction: &mut A,
    lemma: &mut Goal<A::Place>,
) -> Result<()> {
    let mut failures = 0;
    // Bounds on single variables are the likeliest to hold only for this depth.
    let breadth =
        |literal: &TermId| bounded_forms(&cx.terms, &[*literal]).first().map_or(usize::MAX, |it| it.parts().len());
    for literal in lemma.cube.iter().copied().sorted_by_cached_key(breadth) {
        if lemma.cube.len() == 1 || failures == MAX_FAILURES {
            break;
        }
        if lemma.cube.contains(&literal) {
            let cube = lemma.cube.iter().copied().filter(|other| *other != literal).collect();
            match abstraction.excludes(cx, &Goal { cube, place: lemma.place }, &[])? {
                Some(weaker) => (*lemma, failures) = (weaker, 0),
                None => failures += 1,
            }
        }
    }
    Ok(())
}

fn bounded_forms(terms: &Terms, cube: &[TermId]) -> Vec<Linear> {
    let bounds = [Sort::Int, Sort::Real].into_iter().flat_map(|sort| inequalities(terms, cube, &sort));
    bounds.map(|bound| bound.form).collect()
}

fn greatest_weight(bounds: &[Linear]) -> IBig {
    let weights = bounds.iter().flat_map(|form| {
        let common = form.content();
        form.parts().iter().map(move |(_, weight)| weight.abs() / &common)
    });
    weights.max().unwrap_or(IBig::ONE)
}
