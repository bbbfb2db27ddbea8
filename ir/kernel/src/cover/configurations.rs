//! The check of a cover of constrained configurations.
//!
//! Each condition says that some atoms, under a formula, match an element. Reasoning about order
//! settles most. The rest go to a solver, with every way in which an element could match.

use std::time::Duration;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::cover::Facts;
use tribunal_ir::solver::{Answer, Solver, SolverError, Solvers};
use tribunal_ir::view::{Atom, Bounds, Region, Rewrite, Rewriting, UNBOUNDED};
use tribunal_ir::{Id, LocationId, Op, Pattern, Rewriter, Scope, Sort, TermId, Terms};

use super::facts::Known;
use super::index::Index;
use super::order::{self, Case};
use super::{Deadline, MISSES_BAD, has_initial, not_closed, rejected};
use crate::Failure;

/// A formula with more cases is left to a solver.
const MAX_CASES: usize = 4096;

pub fn check(
    mut view: Rewriting,
    terms: &Terms,
    patterns: &[Pattern],
    facts: &Facts,
    solvers: &[&dyn Solvers],
    deadline: Deadline,
) -> Result<Vec<String>, Failure> {
    let elements = import(&mut view, terms, patterns)?;
    let skeleton = view.skeleton();
    let known = Known::check(&skeleton, facts)?;
    let rewrites = std::mem::take(&mut view.rewrites).into_iter().zip(&skeleton.transitions);
    let rewrites =
        rewrites.filter(|(_, transition)| !known.is_dead(transition)).map(|(rewrite, _)| rewrite).collect_vec();
    let counts = elements.iter().map(|element| counts(&element.threads)).collect_vec();
    let subterms = view.terms.subterms(elements.iter().map(|element| element.constraint));
    let is_constant_name = |term: &TermId| view.terms.as_const(*term).is_some() && order::is_point(&view.terms, *term);
    let mut checker = Checker {
        constants: subterms.into_iter().filter(is_constant_name).collect(),
        index: Index::new(counts.iter().map(Vec::as_slice)),
        solvers: solvers.iter().map(|solvers| Member { solvers: *solvers, open: None, has_answered: false }).collect(),
        elements: &elements,
        view,
        known,
        deadline,
    };
    for bad in [checker.view.bad.clone(), checker.view.cuts.clone()].concat() {
        checker.require_covered(&bad.threads, bad.constraint, || MISSES_BAD.into())?;
    }
    for (position, element) in elements.iter().enumerate() {
        checker.require_not_initial(element, position)?;
        let reads = FxHashSet::from_iter(checker.view.terms.subterms([element.constraint]));
        for rewrite in &rewrites {
            let matters = rewrite.updates.iter().any(|(variable, _)| reads.contains(variable));
            if matters || rewrite.produced.iter().any(|(_, atom)| element.threads.contains(&atom.location)) {
                checker.require_closed(element, position, rewrite, matters)?;
            }
        }
    }
    let used = checker.solvers.iter().filter(|member| member.has_answered);
    Ok(used.map(|member| member.solvers.name().into()).collect())
}

struct Element {
    threads: Vec<LocationId>,
    constraint: TermId,
    /// The constraint's conjuncts, each under the number of threads that it needs.
    literals: Vec<Vec<TermId>>,
}

/// Copies the patterns into the view's arena, and checks that they read only the state.
fn import(view: &mut Rewriting, terms: &Terms, patterns: &[Pattern]) -> Result<Vec<Element>, Failure> {
    if terms.variables() != view.terms.variables() {
        return Err(rejected("the cover has other variables than the model"));
    }
    let (mut copier, shared) = (Rewriter::default(), FxHashSet::from_iter(view.shared.iter().copied()));
    let import = |(position, Pattern { threads, constraint }): (usize, &Pattern)| {
        let malformed = || rejected(format!("element {position} of the cover is malformed"));
        if !terms.contains(*constraint)
            || *terms.sort(*constraint) != Sort::Bool
            || threads.iter().any(|at| view.model.locations.get(*at).is_none())
        {
            return Err(malformed());
        }
        let constraint = copier.copy(terms, &mut view.terms, *constraint, |_, _, _| None);
        let mut literals = vec![Vec::new(); threads.len() + 1];
        for literal in view.terms.conjuncts(constraint) {
            let mut needs = view.terms.subterms([literal]).into_iter().map(|term| match *view.terms.op(term) {
                Op::Var(Scope::Mover(thread), var) => {
                    view.locals(*threads.get(thread as usize)?).contains(&var).then_some(thread as usize + 1)
                }
                Op::Var(..) => shared.contains(&term).then_some(0),
                Op::At(..) | Op::Forall(_) | Op::ForallIn(_) => None,
                _ => Some(0),
            });
            literals[needs.fold_options(0, usize::max).ok_or_else(malformed)?].push(literal);
        }
        Ok(Element { threads: threads.clone(), constraint, literals })
    };
    patterns.iter().enumerate().map(import).collect()
}

fn counts(threads: &[LocationId]) -> Region {
    let counted = threads.iter().sorted().dedup_with_count();
    counted.map(|(count, at)| Bounds { counter: at.index() as u32, least: count as i64, most: UNBOUNDED }).collect()
}

/// Every way to give each wanted location a distinct offered one that is equal, or with
/// `is_partial` none. Each beginning of a way must be `viable`.
fn matchings<'a>(
    wanted: &'a [LocationId],
    offered: &'a [LocationId],
    is_partial: bool,
    viable: impl Fn(&[Option<usize>]) -> bool + 'a,
) -> impl Iterator<Item = Vec<Option<usize>>> + 'a {
    let mut open = vec![Vec::new()];
    std::iter::from_fn(move || {
        loop {
            let picked = open.pop()?;
            if !viable(&picked) {
                continue;
            }
            let Some(next) = wanted.get(picked.len()) else { return Some(picked) };
            let free = offered.iter().positions(|at| at == next).map(Some).filter(|pick| !picked.contains(pick));
            open.extend(free.chain(is_partial.then_some(None)).map(|pick| [&picked[..], &[pick]].concat()));
        }
    })
}

struct Member<'a> {
    solvers: &'a dyn Solvers,
    open: Option<Box<dyn Solver + 'a>>,
    has_answered: bool,
}

struct Checker<'a> {
    view: Rewriting<'a>,
    elements: &'a [Element],
    /// The constant names that the elements mention.
    constants: Vec<TermId>,
    index: Index,
    known: Known,
    solvers: Vec<Member<'a>>,
    deadline: Deadline,
}

impl Checker<'_> {
    fn require_not_initial(&mut self, element: &Element, position: usize) -> Result<(), Failure> {
        let offered = self.view.initial_atoms.iter().map(|(_, atom)| atom.location).collect_vec();
        if element
            .threads
            .iter()
            .counts()
            .into_iter()
            .any(|(at, count)| offered.iter().filter(|other| *other == at).count() < count)
        {
            return Ok(());
        }
        let shared = self.view.shared.iter().copied().zip(self.view.initial_values.iter().copied()).collect_vec();
        for picks in matchings(&element.threads, &offered, false, |_| true) {
            self.deadline.left()?;
            let atoms = picks.iter().flatten().map(|pick| self.view.initial_atoms[*pick].1.clone()).collect_vec();
            let inside = self.instance(element, &atoms, &shared);
            let formula = self.view.terms.and([self.view.initial_constraint, inside]);
            if order::cases(&self.view.terms, formula).next().is_some() {
                self.refute(formula, || has_initial(position))?;
            }
        }
        Ok(())
    }

    /// Before the step, each of the element's threads was either yet to be produced, or just as
    /// it is. If all were, and the step changes nothing that `matters`, the state was in the element.
    fn require_closed(
        &mut self,
        element: &Element,
        position: usize,
        rewrite: &Rewrite,
        matters: bool,
    ) -> Result<(), Failure> {
        let offered = rewrite.produced.iter().map(|(_, atom)| atom.location).collect_vec();
        for picks in matchings(&element.threads, &offered, true, |_| true) {
            self.deadline.left()?;
            let bystanders = element.threads.iter().zip(&picks).filter(|(_, pick)| pick.is_none()).map(|(at, _)| at);
            let threads = rewrite.consumed.iter().chain(bystanders).copied().collect_vec();
            if !matters && picks.iter().all(Option::is_none) || self.known.excludes(&counts(&threads)) {
                continue;
            }
            let mut bystanders = rewrite.consumed.len()..;
            let atoms = picks.iter().map(|pick| match pick {
                Some(pick) => rewrite.produced[*pick].1.clone(),
                None => self.atom(&threads, bystanders.next().expect("the range has no end")),
            });
            let atoms = atoms.collect_vec();
            let after = self.instance(element, &atoms, &rewrite.updates);
            let formula = self.view.terms.and([rewrite.guard, after]);
            let model = self.view.model;
            self.require_covered(&threads, formula, || not_closed(model, position, rewrite.rule))?;
        }
        Ok(())
    }

    fn require_covered(
        &mut self,
        threads: &[LocationId],
        formula: TermId,
        fault: impl Fn() -> String,
    ) -> Result<(), Failure> {
        let counts = counts(threads);
        if formula == Terms::FALSE || self.known.excludes(&counts) {
            return Ok(());
        }
        let atoms = (0..threads.len()).map(|thread| self.atom(threads, thread)).collect_vec();
        let mut parts = vec![formula];
        for &variable in self.view.shared.iter().chain(atoms.iter().flat_map(|atom| &atom.values)) {
            let (_, var) = self.view.terms.as_var(variable).expect("the state is made of variables");
            let sort = self.view.terms.variable(var).sort.clone();
            parts.push(self.view.terms.within(variable, &sort));
        }
        let formula = self.view.terms.and(parts);
        let candidates = self.index.including(&counts).map(|position| &self.elements[position]).collect_vec();
        let is_covered = |(number, mut case): (usize, Case)| {
            self.constants.iter().for_each(|constant| _ = case.mention(&self.view.terms, *constant));
            number < MAX_CASES && candidates.iter().any(|element| self.matches(element, threads, &atoms, &case))
        };
        if order::cases(&self.view.terms, formula).enumerate().all(is_covered) {
            return Ok(());
        }
        let mut parts = vec![formula];
        for element in candidates {
            for picks in matchings(&element.threads, threads, false, |_| true) {
                self.deadline.left()?;
                let picked = picks.iter().flatten().map(|pick| atoms[*pick].clone()).collect_vec();
                let inside = self.instance(element, &picked, &[]);
                parts.push(self.view.terms.not(inside));
            }
        }
        let escape = self.view.terms.and(parts);
        self.refute(escape, fault)
    }

    fn matches(&self, element: &Element, threads: &[LocationId], atoms: &[Atom], case: &Case) -> bool {
        let terms = &self.view.terms;
        let viable = |picks: &[Option<usize>]| {
            let rename = |leaf| match terms.as_var(leaf) {
                Some((Scope::Mover(thread), var)) => {
                    let atom = &atoms[picks[thread as usize].expect("the matching is total")];
                    let slot = self.view.locals(atom.location).iter().position(|local| *local == var);
                    atom.values[slot.expect("the element was checked to read only locals")]
                }
                _ => leaf,
            };
            element.literals[picks.len()].iter().all(|literal| case.implies(terms, *literal, rename))
        };
        matchings(&element.threads, threads, false, viable).next().is_some()
    }

    /// A thread of a configuration, with its locals as variables.
    fn atom(&mut self, threads: &[LocationId], thread: usize) -> Atom {
        let locals = self.view.locals(threads[thread]).iter();
        Atom {
            location: threads[thread],
            values: locals.map(|var| self.view.terms.read(Scope::Mover(thread as u32), *var)).collect(),
        }
    }

    /// The element's constraint, said of these atoms and these values of shared variables.
    fn instance(&mut self, element: &Element, atoms: &[Atom], shared: &[(TermId, TermId)]) -> TermId {
        let mut rewriter = Rewriter::from_iter(shared.iter().copied());
        for (thread, atom) in atoms.iter().enumerate() {
            let own = self.atom(&element.threads, thread);
            own.values.iter().zip(&atom.values).for_each(|(variable, value)| rewriter.set(*variable, *value));
        }
        rewriter.substitute(&mut self.view.terms, element.constraint)
    }

    fn refute(&mut self, formula: TermId, fault: impl Fn() -> String) -> Result<(), Failure> {
        if formula == Terms::FALSE {
            return Ok(());
        }
        let mut reasons = Vec::new();
        let (count, terms) = (self.solvers.len(), &self.view.terms);
        for (position, member) in self.solvers.iter_mut().enumerate() {
            let share = self.deadline.left()?.map(|left| left / (count - position) as u32);
            match member.ask(terms, formula, share) {
                Ok(Answer::Unsat) => return Ok(()),
                Ok(Answer::Sat) => return Err(rejected(fault())),
                Ok(Answer::Unknown(reason)) | Err(SolverError(reason)) => reasons.push(reason),
            }
        }
        let reason = if reasons.is_empty() { "there is no solver".into() } else { reasons.join(", ") };
        Err(Failure::Undecided(format!("it is open whether {}: {reason}", fault())))
    }
}

impl Member<'_> {
    /// An instance that failed may still hold the formula, so it is not used again.
    fn ask(&mut self, terms: &Terms, formula: TermId, limit: Option<Duration>) -> Result<Answer, SolverError> {
        let mut solver = self.open.take().map_or_else(|| self.solvers.open(), Ok)?;
        solver.set_time_limit(limit)?;
        solver.push()?;
        solver.assert(terms, formula)?;
        let answer = solver.check(terms, &[])?;
        solver.pop()?;
        self.has_answered |= answer == Answer::Unsat;
        self.open = Some(solver);
        Ok(answer)
    }
}
