//! What terms may read and do in each place where they stand.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::roles::{GLOBAL, LOCAL, Role};
use super::{Check, Checker, find};
use crate::{Fact, Id, MAX_QUANTIFIER_DEPTH, Op, ProcedureId, Scope, Set, Sort, TermId, VarId, reach};

/// What a term needs of its place, and what a place grants: a set of the flags below.
pub(super) type Needs = u8;
pub(super) const GLOBALS: Needs = 1;
const THREADS: Needs = 2;
pub(super) const STATE: Needs = GLOBALS | THREADS;
pub(super) const FORALL: Needs = 4;
/// Free variables that play no role in the model.
pub(super) const STRANGERS: Needs = 8;
/// A place grants these two leaf by leaf.
const FRAMES: Needs = 16;
const VALUES: Needs = 32;

const BOUND: Role = "a bound variable";

/// The procedures of the movers, and that whose entry values are in scope.
type Frames<Movers> = (Movers, Option<ProcedureId>);

/// What it grants, and positions in [`Seen::frames`] and [`Seen::values`].
#[derive(Clone, Copy)]
pub(super) struct Place(Needs, usize, usize);

#[derive(Default)]
pub(super) struct Seen {
    frames: Set<Frames<Vec<ProcedureId>>>,
    /// Choices or results.
    values: Set<BTreeSet<VarId>>,
    /// For each term: its needs, how deep its quantifiers nest, and its free variables that have no role.
    summaries: Vec<(Needs, usize, Vec<VarId>)>,
    /// Terms, each with as much of a place as it can tell.
    judged: FxHashSet<(TermId, Needs, usize, usize)>,
}

impl<'a> Checker<'a> {
    pub(super) fn summarise(&mut self) {
        for term in self.terms.ids() {
            let (op, operands) = (self.terms.op(term), self.terms.operands(term));
            let (mut needs, mut depth, mut free) = match *op {
                Op::Var(Scope::Shared, var) if !self.roles.contains_key(&var) => (0, 0, vec![var]),
                Op::Var(Scope::Shared, var) => (if self.roles[&var] == GLOBAL { GLOBALS } else { VALUES }, 0, vec![]),
                Op::Var(Scope::Thread(_), _) | Op::At(..) => (THREADS, 0, vec![]),
                Op::Var(..) => (FRAMES, 0, vec![]),
                _ => (if matches!(op, Op::Forall(_)) { FORALL } else { 0 }, 0, vec![]),
            };
            for (position, operand) in operands.iter().enumerate() {
                let (inner, bound) = (&self.seen.summaries[operand.index()], op.binder());
                let bound = bound.filter(|_| position + 1 == operands.len());
                (needs, depth) = (needs | inner.0, depth.max(inner.1 + usize::from(bound.is_some())));
                free.extend(inner.2.iter().filter(|var| Some(**var) != bound));
            }
            // Past the deepest possible nesting some must stay free, so the list stops there.
            let free = BTreeSet::from_iter(free).into_iter().take(MAX_QUANTIFIER_DEPTH + 1);
            self.seen.summaries.push((needs, depth, free.collect()));
        }
    }

    pub(super) fn place(&mut self, grants: Needs, frames: Frames<&[ProcedureId]>, values: &[VarId]) -> Place {
        let frames = self.seen.frames.insert_full((frames.0.into(), frames.1)).0;
        Place(grants, frames, self.seen.values.insert_full(values.iter().copied().collect()).0)
    }

    pub(super) fn facts(&mut self, kind: &str, facts: &[Fact], grants: Needs) {
        let place = self.place(grants, (&[], None), &[]);
        facts.iter().for_each(|fact| self.item(kind, &fact.name, fact.span, |it| it.conditions(place, [fact.term])));
    }

    pub(super) fn conditions(&mut self, place: Place, terms: impl IntoIterator<Item = TermId>) -> Check {
        for term in terms {
            let sort = self.term(place, term)?;
            ensure!(*sort == Sort::Bool, "a condition is {sort}, not bool");
        }
        Ok(())
    }

    /// Gives the sort of a term that may stand here.
    pub(super) fn term(&mut self, place @ Place(grants, frames, values): Place, root: TermId) -> Check<&'a Sort> {
        let (terms, mut pending) = (self.terms, vec![root]);
        ensure!(terms.contains(root), "{root:?} does not exist");
        if let Some(var) = self.seen.summaries[root.index()].2.first().filter(|_| grants & STRANGERS == 0) {
            return Err(format!("`{}` is not in scope, or is read outside its quantifier", terms.variable(*var).name));
        }
        while let Some(term) = pending.pop() {
            let needs = self.seen.summaries[term.index()].0;
            let told = |flag: Needs, position| if needs & flag == 0 { 0 } else { position };
            if self.seen.judged.insert((term, grants & needs, told(FRAMES, frames), told(VALUES, values))) {
                self.operator(place, term)?;
                pending.extend(terms.operands(term));
            }
        }
        Ok(terms.sort(root))
    }

    fn operator(&mut self, Place(grants, frames, values): Place, term: TermId) -> Check {
        let (terms, (movers, entered)) = (self.terms, &self.seen.frames[frames]);
        let name = terms.op(term).variable().map_or("", |var| &terms.variable(var).name);
        let role = terms.op(term).variable().and_then(|var| self.roles.get(&var).copied()).unwrap_or(BOUND);
        let is_granted = self.seen.summaries[term.index()].0 & !grants == 0;
        match *terms.op(term) {
            Op::At(thread, at) => {
                find(&self.model.threads, thread).and(self.top(at))?;
                ensure!(is_granted, "a thread's location cannot be read here");
            }
            Op::Var(Scope::Thread(thread), _) => {
                find(&self.model.threads, thread)?;
                ensure!(role == LOCAL, "`{name}` is not a local");
                ensure!(is_granted, "`{name}` of a named thread cannot be read here");
            }
            Op::Var(Scope::Shared, var) => {
                ensure!(role != LOCAL, "`{name}` is a local, and is read from no thread");
                ensure!(is_granted || self.seen.values[values].contains(&var), "`{name}` is not in scope");
            }
            Op::Var(Scope::Mover(mover), var) => {
                let has = movers.get(mover as usize).is_some_and(|it| self.slots.contains_key(&(Some(*it), var)));
                ensure!(has, "`{name}` is not a local of mover {mover} here");
            }
            Op::Var(Scope::Entry, var) => {
                let has = |it: ProcedureId| role == GLOBAL || self.model.procedures[it].parameters().contains(&var);
                ensure!(entered.is_some_and(has), "`{name}` has no entry value here");
            }
            Op::Forall(_) if grants & FORALL == 0 => {
                Err("only hints, lemmas and invariants may quantify without bounds")?
            }
            Op::Forall(var) | Op::ForallIn(var) => {
                let depth = |term: &TermId| self.seen.summaries[term.index()].1;
                ensure!(depth(&term) <= MAX_QUANTIFIER_DEPTH, "quantifiers nest at most {MAX_QUANTIFIER_DEPTH} deep");
                let inner = |term| terms.operands(term).iter().copied().filter(|it| depth(it) > 0);
                let below = reach(terms.operands(term).last().copied(), inner);
                let is_new = below.iter().all(|it| terms.op(*it).binder() != Some(var));
                ensure!(is_new, "`{name}` is bound again inside its own quantifier");
                self.cast(&[var], BOUND)?;
            }
            _ if !self.has_names || !terms.is_beyond_names(term) => {}
            Op::Const(_) => Err("a name is below `bot`")?,
            _ => Err("names have an order but no arithmetic")?,
        }
        Ok(())
    }
}
