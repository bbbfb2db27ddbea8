//! The check of a cover, for any number of threads.
//!
//! It is an inductive invariant: the state is in no element, and each budget is kept. The elements
//! hold the bad states, so no run meets one. An advisor says what to try for each obligation.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_core::{IBig, Id, LocationId, Op, Pattern, Rewriter, RuleId, Scope, Sort, Table, Task, TermId, Terms};
use tribunal_logic::linear::Linear;
use tribunal_logic::rewriting::{Atom, Rewrite, Rewriting};
use tribunal_logic::step::{fit, fresh};

use crate::{Advisor, Judge, Obligation, Result, named, rejected, require};

/// So many obligations are kept before they are shown.
const BATCH: usize = 4096;

/// A cover in the arena of the task's [`Rewriting`].
pub struct Closure {
    /// Each reads shared variables and the locals of its threads. It may also bind variables that
    /// the advisor declared, and read others of those as witnesses: some value must satisfy it.
    pub elements: Vec<Pattern>,
    pub budgets: Vec<Budget>,
}

/// A weighted sum of shared integers and of numbers of threads, which never exceeds `most`.
pub struct Budget {
    pub name: String,
    pub weights: Vec<(TermId, IBig)>,
    pub most: IBig,
}

/// The parts of a closure that bear on some states.
#[derive(Default)]
pub struct Hints {
    pub budgets: Vec<usize>,
    pub matches: Vec<Match>,
}

/// An element, a position among the states' threads for each of its own, and variables to take for its witnesses.
pub type Match = (usize, Vec<usize>, Vec<(TermId, TermId)>);

/// States with these threads, under this formula.
#[derive(Clone, Copy)]
pub struct States<'a> {
    pub threads: &'a [LocationId],
    pub formula: TermId,
    /// The rule that leads from them into the element at this position, if that is what they are.
    pub before: Option<(RuleId, usize)>,
}

/// The closure's elements, with the advisor's variables in them.
struct Elements {
    patterns: Vec<Pattern>,
    /// The variables from this one on are the advisor's.
    first_own: usize,
    /// Those that some element binds, and for each element the others that it reads.
    bound: FxHashSet<usize>,
    witnesses: Vec<Vec<TermId>>,
}

struct Checker<'a, 's> {
    view: Rewriting<'a>,
    /// For each location, a variable for the number of atoms there.
    counts: Table<LocationId, TermId>,
    elements: &'a Elements,
    /// For each budget, its sum and its limit.
    limits: Vec<(TermId, TermId)>,
    /// Says that the shared variables are within their sorts.
    is_well_sorted: TermId,
    obligations: Vec<Obligation>,
    judge: &'a mut Judge<'s>,
    advisor: &'a mut dyn Advisor,
}

pub fn check(task: &Task, judge: &mut Judge, advisor: &mut dyn Advisor) -> Result {
    let mut view = Rewriting::of(task).map_err(|reason| rejected(format!("a cover does not apply: {reason}")))?;
    let (model, rewrites, terms) = (&task.model, std::mem::take(&mut view.rewrites), &mut view.terms);
    let counts = model.locations.map(|location| fresh(terms, &location.name, Sort::Int));
    let first_own = terms.variables().len();
    let Closure { elements: patterns, budgets } = advisor.restate(terms, &counts)?;
    let parts = patterns.iter().map(|element| terms.subterms([element.constraint])).collect_vec();
    let bound = FxHashSet::from_iter(parts.iter().flatten().filter_map(|it| terms.op(*it).binder().map(Id::index)));
    let index = |term: &TermId| terms.as_var(*term).map(|(_, var)| var.index());
    let is_witness = |term: &TermId| index(term).is_some_and(|var| var >= first_own && !bound.contains(&var));
    let witnesses = parts.iter().map(|parts| parts.iter().copied().filter(is_witness).collect()).collect();
    let shared = view.shared.iter().filter_map(|leaf| Some((terms.as_var(*leaf)?.1, *leaf))).collect_vec();
    let (is_well_sorted, limits, obligations) = (fit(terms, shared), Vec::new(), Vec::new());
    let elements = &Elements { patterns, first_own, bound, witnesses };
    let mut checker = Checker { view, counts, elements, limits, is_well_sorted, obligations, judge, advisor };
    checker.start(&budgets)?;
    for bad in [checker.view.bad.clone(), checker.view.cuts.clone()].concat() {
        let states = States { threads: &bad.threads, formula: bad.constraint, before: None };
        checker.demand(states, None, "the cover leaves out a bad state".into())?;
    }
    let weights = budgets.iter().enumerate().flat_map(|(at, budget)| budget.weights.iter().map(move |it| (at, it)));
    let weights = weights.map(|(budget, (counter, weight))| (*counter, (budget, weight))).into_group_map();
    // The rewrites that write each shared variable, and that add an atom to each count.
    let mut writers = FxHashMap::<TermId, Vec<usize>>::default();
    for (at, rewrite) in rewrites.iter().enumerate() {
        let rule = named::rule(model, rewrite.rule);
        let states = States { threads: &rewrite.consumed, formula: rewrite.guard, before: None };
        if checker.advisor.is_dead(&checker.view.terms, &rewrite.consumed, rewrite.guard) {
            checker.demand(states, None, format!("{rule} may be enabled"))?;
            continue;
        }
        let changes = checker.changes(rewrite);
        let weighed = changes.iter().flat_map(|(counter, change)| {
            weights.get(counter).into_iter().flatten().map(|(budget, weight)| (*budget, (*change, (*weight).clone())))
        });
        for (budget, gains) in weighed.into_group_map().into_iter().sorted_by_key(|it| it.0) {
            if Linear::of(&checker.view.terms, &gains).as_constant().is_none_or(|gain| *gain > IBig::ZERO) {
                let (terms, (sum, most)) = (&mut checker.view.terms, checker.limits[budget]);
                let gain = weighted(terms, &gains);
                let after = terms.sum([sum, gain]);
                let (goal, fault) = (terms.at_most(after, most), format!("{rule} may break {}", budgets[budget].name));
                checker.demand(states, Some((budget, goal)), fault)?;
            }
        }
        let produced = rewrite.produced.iter().map(|(_, atom)| checker.counts[atom.location]);
        produced.chain(rewrite.updates.iter().map(|it| it.0)).for_each(|it| writers.entry(it).or_default().push(at));
    }
    for (position, element) in elements.patterns.iter().enumerate() {
        let reads = &parts[position];
        let places = element.threads.iter().map(|at| checker.counts[*at]).chain(reads.iter().copied());
        for rewrite in places.filter_map(|it| writers.get(&it)).flatten().sorted().dedup().map(|it| &rewrites[*it]) {
            let matters = rewrite.updates.iter().any(|(variable, _)| reads.binary_search(variable).is_ok());
            checker.close(position, rewrite, matters)?;
        }
    }
    checker.judge.prove(checker.advisor, &mut checker.view.terms, &checker.obligations)
}

fn weighted(terms: &mut Terms, multiples: &[(TermId, IBig)]) -> TermId {
    let product = |(term, weight): &(TermId, IBig)| {
        let weight = terms.int(weight.clone());
        terms.apply(Op::Mul, &[weight, *term])
    };
    let products = multiples.iter().map(product).collect_vec();
    terms.sum(products)
}

/// Every way to give each wanted location a distinct offered one that is equal, or with
/// `is_partial` none. Each beginning of a way must be `viable`.
pub fn matchings<'a>(
    wanted: &'a [LocationId],
    offered: &'a [LocationId],
    is_partial: bool,
    viable: impl Fn(&[Option<usize>]) -> bool + 'a,
) -> impl Iterator<Item = Vec<Option<usize>>> + 'a {
    let mut open = vec![Vec::new()];
    std::iter::from_fn(move || {
        loop {
            let picked = std::iter::from_fn(|| open.pop()).find(|picked| viable(picked))?;
            let Some(next) = wanted.get(picked.len()) else { return Some(picked) };
            let free = offered.iter().positions(|at| at == next).map(Some).filter(|pick| !picked.contains(pick));
            open.extend(free.chain(is_partial.then_some(None)).map(|pick| [&picked[..], &[pick]].concat()));
        }
    })
}

impl Checker<'_, '_> {
    /// Checks that the closure reads only the state, and demands that it holds at the start.
    fn start(&mut self, budgets: &[Budget]) -> Result {
        let Rewriting { terms, shared, initial_values, initial_atoms, initial_constraint, .. } = &mut self.view;
        let offered = initial_atoms.iter().map(|(_, atom)| atom.location).collect_vec();
        let shared = shared.iter().copied().zip(initial_values.clone()).collect_vec();
        let (initially, present) = (*initial_constraint, offered.iter().counts());
        let count = |at: &LocationId| present.get(at).copied().unwrap_or(0);
        let mut start = FxHashMap::from_iter(self.counts.iter().map(|(at, it)| (*it, terms.int(count(&at)))));
        start.extend(shared.iter().copied());
        for Budget { name, weights, most } in budgets {
            let is_counter = |(it, _): &(TermId, IBig)| start.contains_key(it) && *terms.sort(*it) == Sort::Int;
            require(weights.iter().all(is_counter), "a budget weighs what is no counter")?;
            let first = weighted(terms, &weights.iter().map(|(it, weight)| (start[it], weight.clone())).collect_vec());
            let (most, fault) = (terms.int(most.clone()), format!("the start breaks {name}"));
            self.limits.push((weighted(terms, weights), most));
            self.obligations.push(Obligation::new(initially, terms.at_most(first, most), fault));
        }
        let is_shared = FxHashSet::from_iter(self.view.shared.iter().copied());
        for (position, Pattern { threads, constraint }) in self.elements.patterns.iter().enumerate() {
            let (terms, has) = (&self.view.terms, |at, var| self.view.locals(at).contains(&var));
            let is_state = |term| match *terms.op(term) {
                Op::Var(Scope::Mover(it), var) => threads.get(it as usize).is_some_and(|at| has(*at, var)),
                Op::Var(Scope::Shared, var) | Op::ForallIn(var) if var.index() >= self.elements.first_own => true,
                Op::Var(..) => is_shared.contains(&term),
                Op::At(..) | Op::Forall(_) | Op::ForallIn(_) => false,
                _ => true,
            };
            let is_formula = *terms.sort(*constraint) == Sort::Bool;
            let exist = threads.iter().all(|at| self.counts.get(*at).is_some());
            let is_formed = is_formula && exist && terms.subterms([*constraint]).into_iter().all(is_state);
            require(is_formed, &format!("element {position} of the cover is malformed"))?;
            let may_fit = threads.iter().counts().into_iter().all(|(at, needed)| needed <= count(at));
            for picks in matchings(threads, &offered, false, |_| may_fit) {
                self.judge.time_left()?;
                let atoms = picks.iter().flatten().map(|pick| self.view.initial_atoms[*pick].1.clone()).collect_vec();
                let (inside, fault) = (self.instance(position, &atoms, &shared), "of the cover has an initial state");
                let goal = self.view.terms.not(inside);
                self.obligations.push(Obligation::new(initially, goal, format!("element {position} {fault}")));
            }
        }
        Ok(())
    }

    /// What the rewrite adds to each integer and each count.
    fn changes(&mut self, rewrite: &Rewrite) -> Vec<(TermId, TermId)> {
        let (terms, mut changes) = (&mut self.view.terms, Vec::new());
        for &(old, new) in &rewrite.updates {
            changes.extend((*terms.sort(old) == Sort::Int).then(|| (old, terms.apply(Op::Sub, &[new, old]))));
        }
        let moves =
            rewrite.produced.iter().map(|it| (it.1.location, 1)).chain(rewrite.consumed.iter().map(|at| (*at, -1)));
        changes.extend(moves.map(|(at, change)| (self.counts[at], terms.int(change))));
        changes
    }

    /// Before the step, each of the element's threads was either yet to be produced, or just as
    /// it is. If all were, and the step changes nothing that `matters`, the state was in the element.
    fn close(&mut self, position: usize, rewrite: &Rewrite, matters: bool) -> Result {
        let wanted = &self.elements.patterns[position].threads;
        let offered = rewrite.produced.iter().map(|it| it.1.location).collect_vec();
        for picks in matchings(wanted, &offered, true, |_| true).filter(|it| matters || it.iter().any(Option::is_some))
        {
            let mut threads = rewrite.consumed.clone();
            let atom = |(pick, at): (Option<usize>, &LocationId)| match pick {
                Some(pick) => rewrite.produced[pick].1.clone(),
                None => {
                    threads.push(*at);
                    self.view.atom(*at, threads.len() - 1)
                }
            };
            let atoms = picks.into_iter().zip(wanted).map(atom).collect_vec();
            let after = self.instance(position, &atoms, &rewrite.updates);
            let (formula, before) = (self.view.terms.and([rewrite.guard, after]), Some((rewrite.rule, position)));
            let rule = named::rule(self.view.model, rewrite.rule);
            let fault = format!("{rule} leads into element {position} of the cover from outside it");
            self.demand(States { threads: &threads, formula, before }, None, fault)?;
        }
        Ok(())
    }

    /// Demands that the states are outside the invariant, or else meet a goal that may rest on a budget.
    fn demand(&mut self, given: States, goal: Option<(usize, TermId)>, fault: String) -> Result {
        let States { threads, formula, .. } = given;
        self.judge.time_left()?;
        let atoms = threads.iter().enumerate().map(|(thread, at)| self.view.atom(*at, thread)).collect_vec();
        let locals = atoms.iter().flat_map(|it| self.view.locals(it.location).iter().copied().zip(it.values.clone()));
        let (locals, terms) = (locals.collect_vec(), &mut self.view.terms);
        let mut known = vec![formula, self.is_well_sorted, fit(terms, locals)];
        for (count, at) in threads.iter().sorted().dedup_with_count() {
            let least = terms.int(count);
            known.push(terms.at_most(least, self.counts[*at]));
        }
        let states = terms.and(known);
        let (budget, goal) = goal.unzip();
        let Hints { budgets, matches } = self.advisor.hints(terms, States { formula: states, ..given }, goal);
        let kept = budgets.into_iter().chain(budget).map(|budget| self.limits[budget]);
        let premises = kept.map(|(sum, most)| terms.at_most(sum, most)).chain([states]).collect_vec();
        let mut goals = Vec::from_iter(goal);
        for (element, picks, values) in matches {
            let fits = picks.iter().all_unique()
                && picks.iter().map(|pick| &threads[*pick]).eq(&self.elements.patterns[element].threads);
            require(fits, "the advisor matches an element with other threads")?;
            goals.push(self.inside(element, &picks.iter().map(|pick| atoms[*pick].clone()).collect_vec(), &values));
        }
        self.obligations.push(Obligation::new(self.view.terms.and(premises), self.view.terms.or(goals), fault));
        if self.obligations.len() >= BATCH {
            self.judge.prove(self.advisor, &mut self.view.terms, &std::mem::take(&mut self.obligations))?;
        }
        Ok(())
    }

    /// Implies that these atoms are in the element. A witness that is given no fit value is quantified.
    fn inside(&mut self, element: usize, atoms: &[Atom], offered: &[(TermId, TermId)]) -> TermId {
        let (terms, mut open, mut values) = (&mut self.view.terms, Vec::new(), Vec::new());
        for &witness in &self.elements.witnesses[element] {
            let (sort, bound) = (terms.sort(witness).clone(), &self.elements.bound);
            let is_free = |value| terms.as_var(value).is_some_and(|(_, var)| !bound.contains(&var.index()));
            let value = offered.iter().find(|it| it.0 == witness && *terms.sort(it.1) == sort && is_free(it.1));
            values.push(value.copied().unwrap_or_else(|| {
                open.push(terms.declare("some", sort));
                (witness, terms.var(open[open.len() - 1]))
            }));
        }
        let (inside, terms) = (self.instance(element, atoms, &values), &mut self.view.terms);
        let outside = open.into_iter().fold(terms.not(inside), |body, var| terms.apply(Op::Forall(var), &[body]));
        terms.not(outside)
    }

    /// An element's constraint, said of these atoms and these values of shared variables.
    fn instance(&mut self, element: usize, atoms: &[Atom], shared: &[(TermId, TermId)]) -> TermId {
        let mut rewriter = Rewriter::from_iter(shared.iter().copied());
        for (thread, atom) in atoms.iter().enumerate() {
            let own = self.view.atom(atom.location, thread).values;
            own.into_iter().zip(&atom.values).for_each(|(variable, value)| rewriter.set(variable, *value));
        }
        rewriter.substitute(&mut self.view.terms, self.elements.patterns[element].constraint)
    }
}
