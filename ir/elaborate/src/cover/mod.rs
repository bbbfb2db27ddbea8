//! Restates a [`Cover`] as the kernel's [`Closure`], and finds the parts of it that each obligation needs.

mod configurations;
mod facts;
mod index;
mod indexed;
mod order;
mod regions;
mod shapes;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::cover::{Cover, Elements};
use tribunal_ir::view::{Bounds, MAX_CONSTANT, Net, Region, Rewriting, UNBOUNDED, thread_counts};
use tribunal_ir::{LocationId, Model, Op, Pattern, Rewriter, Sort, Table, Task, TermId, Terms};
use tribunal_kernel::{Closure, Failure, Hints, States};

use self::configurations::Configurations;
use self::facts::Known;
use self::index::Index;
use self::indexed::Indexed;
use self::shapes::Shapes;

pub struct Guide<'a> {
    model: &'a Model,
    /// The number of each variable that the facts speak of.
    counters: FxHashMap<TermId, u32>,
    known: Known,
    /// Of the regions, or of the configurations' numbers of threads.
    index: Index,
    kind: Kind<'a>,
}

enum Kind<'a> {
    Regions,
    Configurations(Configurations),
    Shapes(Shapes),
    Indexed(Indexed<'a>),
}

fn rejected(reason: impl Into<String>) -> Failure {
    Failure::Rejected(reason.into())
}

fn malformed(position: usize) -> Failure {
    rejected(format!("element {position} of the cover is malformed"))
}

impl<'a> Guide<'a> {
    pub fn new(
        task: &'a Task,
        cover: &'a Cover,
        terms: &mut Terms,
        counts: &Table<LocationId, TermId>,
    ) -> Result<(Guide<'a>, Closure), Failure> {
        let (model, first_own) = (&task.model, terms.variables().len());
        let (net, counters, elements, index): (_, _, Vec<Pattern>, _);
        match &cover.elements {
            Elements::Regions(regions) => {
                net = Net::of(task).ok_or_else(|| rejected("the cover is for a counter net, and the task is none"))?;
                counters = model.globals.iter().map(|var| terms.var(*var)).collect_vec();
                let element = |(position, region): (usize, &Region)| {
                    pattern(terms, &counters, region).ok_or_else(|| malformed(position))
                };
                elements = regions.iter().enumerate().map(element).try_collect()?;
                index = Index::new(regions.iter().map(Vec::as_slice));
            }
            Elements::Configurations { terms: given, patterns } | Elements::Indexed { terms: given, patterns, .. } => {
                let view = Rewriting::of(task).map_err(rejected)?;
                if !given.extends(&view.terms) {
                    return Err(rejected("the cover has other variables than the model"));
                }
                (net, counters) = (Net::skeleton(&view), counts.values().copied().collect_vec());
                elements = import(given, view.terms.variables().len(), patterns, terms)?;
                let counted = elements.iter().map(|element| thread_counts(&element.threads)).collect_vec();
                index = Index::new(counted.iter().map(Vec::as_slice));
            }
        }
        let (known, mut budgets) = Known::new(&net, &cover.facts, &counters)?;
        let kind = match &cover.elements {
            Elements::Regions(_) => Kind::Regions,
            Elements::Configurations { .. } if terms.variables().values().any(|it| it.sort == Sort::Term) => {
                Kind::Shapes(Shapes::new(model, terms, &elements))
            }
            Elements::Configurations { .. } => Kind::Configurations(Configurations::new(terms, &elements)),
            Elements::Indexed { supports, tallies, .. } => {
                let always = indexed::add_tallies(terms, counts, tallies, &mut budgets)?;
                Kind::Indexed(Indexed::new(model, terms, first_own, &elements, supports, always))
            }
        };
        let counters = counters.into_iter().zip(0..).collect();
        Ok((Guide { model, counters, known, index, kind }, Closure { elements, budgets }))
    }

    pub fn is_indexed(&self) -> bool {
        matches!(self.kind, Kind::Indexed(_))
    }

    pub fn is_dead(&self, terms: &Terms, threads: &[LocationId], guard: TermId) -> bool {
        match self.kind {
            Kind::Regions => {
                regions::read(terms, &self.counters, guard).is_some_and(|it| self.known.needs_empty(&it.0).is_some())
            }
            _ => self.known.needs_empty(&thread_counts(threads)).is_some(),
        }
    }

    pub fn hints(&self, terms: &mut Terms, given: States, goal: Option<TermId>) -> Hints {
        let (States { threads, formula: states, .. }, mut hints) = (given, Hints::default());
        let (counts, is_net) = (thread_counts(threads), matches!(self.kind, Kind::Regions));
        if !is_net && goal.is_none() {
            let candidates = self.index.including(&counts).collect_vec();
            match &self.kind {
                _ if self.known.excludes(&counts, &mut hints.budgets) => {}
                Kind::Indexed(indexed) => hints = indexed.hints(terms, &candidates, given),
                Kind::Configurations(it) => hints.matches = it.matches(self.model, terms, &candidates, threads, states),
                Kind::Shapes(it) => hints.matches = it.matches(self.model, terms, &candidates, threads, states),
                Kind::Regions => {}
            }
            return hints;
        }
        let case = regions::read(terms, &self.counters, states).filter(|_| goal.is_none());
        if let Some(case) = case.clone().filter(|_| is_net) {
            regions::account_for(case, &self.index, &self.known, &mut hints);
        }
        // What the bounds of the states themselves leave open of their counters.
        let is_plain = case.is_some_and(|case| case.1.is_empty()) && hints.matches.len() <= 1;
        let read = terms.subterms(goal.into_iter().chain([states])).into_iter().filter_map(|it| self.counters.get(&it));
        read.for_each(|counter| hints.budgets.extend(self.known.limits_of(*counter, !is_plain)));
        hints.budgets = hints.budgets.into_iter().unique().collect();
        hints
    }
}

fn pattern(terms: &mut Terms, counters: &[TermId], region: &[Bounds]) -> Option<Pattern> {
    region.is_sorted_by(|a, b| a.counter < b.counter).then_some(())?;
    let mut literals = Vec::new();
    for &Bounds { counter, least, most } in region {
        let is_small = |bound, from| (from..=MAX_CONSTANT + 1).contains(&bound);
        (is_small(least, 0) && (most == UNBOUNDED || is_small(most, least))).then_some(())?;
        let (counter, [low, high]) = (*counters.get(counter as usize)?, [least, most].map(|bound| terms.int(bound)));
        literals.extend((least > 0).then(|| terms.at_most(low, counter)));
        literals.extend((most < UNBOUNDED).then(|| terms.at_most(counter, high)));
    }
    Some(Pattern { threads: Vec::new(), constraint: terms.and(literals) })
}

/// The variables of `given` from `first_own` on are declared anew.
fn import(given: &Terms, first_own: usize, patterns: &[Pattern], terms: &mut Terms) -> Result<Vec<Pattern>, Failure> {
    let own = given.variables().iter().skip(first_own).map(|(var, it)| (var, terms.declare(&it.name, it.sort.clone())));
    let (own, mut copier) = (FxHashMap::from_iter(own), Rewriter::default());
    let rename = |terms: &mut Terms, op: &Op, operands: &[TermId]| {
        let var = *own.get(&op.variable()?)?;
        Some(match op {
            Op::Var(scope, _) => terms.read(*scope, var),
            Op::ForallIn(_) => terms.apply(Op::ForallIn(var), operands),
            _ => terms.apply(Op::Forall(var), operands),
        })
    };
    let import = |(position, Pattern { threads, constraint }): (usize, &Pattern)| {
        if !given.contains(*constraint) || *given.sort(*constraint) != Sort::Bool {
            return Err(malformed(position));
        }
        Ok(Pattern { threads: threads.clone(), constraint: copier.copy(given, terms, *constraint, rename) })
    };
    patterns.iter().enumerate().map(import).collect()
}
