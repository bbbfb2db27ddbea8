//! Small weakenings of an obligation about pointers, most of which suffice and take a solver far less time.

use std::time::Duration;

use dashu_int::IBig;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_logic::linear::{Linear, number};
use tribunal_logic::reduction::Reduction;

use super::forms::{Form, hide, is_hard_for_words, over_integers, solve_equations};
use super::ground::{Effort, ground};
use super::normal::{bytewise, linear_form, sum_term};
use super::reads;
use crate::solver::Answer;
use crate::{Op, Rewriter, Sort, TermId, Terms};

const SLICE: Duration = Duration::from_millis(900);
const SLICE_BEFORE_SPLIT: Duration = Duration::from_millis(120);
const GROWTH: u32 = 3;
const MAX_SPLITS: usize = 48;

const MAX_REBASED: usize = 6;

pub enum Lean {
    Refuted,
    /// Each weakening has a model, so the formula likely has one too.
    Doubted,
    Undecided,
}

/// Puts a form to a solver, for at most so long.
pub type Ask<'a, E> = &'a mut dyn FnMut(&mut Terms, &Form, Duration) -> Result<Answer, E>;

struct Attempt<'a, E> {
    ask: Ask<'a, E>,
    denial: TermId,
    efforts: &'a [Option<Effort>],
    splits_left: usize,
    rounds: u32,
}

/// Puts weakenings of the formula to `ask`, the smallest first. Each is asked in up to `rounds` growing slices of
/// time; with none, only the smallest is, and briefly. A form may have premises
/// that were refuted as earlier ones.
pub fn try_lean<E>(terms: &mut Terms, formula: TermId, rounds: u32, ask: Ask<E>) -> Result<Lean, E> {
    let parts = terms.subterms([formula]);
    let ranges_over_words =
        |part: &TermId| terms.op(*part).binder().is_some_and(|var| matches!(terms.variable(var).sort, Sort::BitVec(_)));
    let applies = parts.iter().any(ranges_over_words) && !parts.iter().any(|part| is_hard_for_words(terms, *part));
    let Some(&denial) = terms.conjuncts(formula).last().filter(|_| applies) else { return Ok(Lean::Undecided) };
    let efforts = [None, Some(Effort::Sparse), Some(Effort::Dense)];
    let efforts =
        if rounds == 0 { &efforts[..1] } else { &efforts[usize::from(!about_memory(terms, denial).is_empty())..] };
    let splits_left = if rounds == 0 { 0 } else { MAX_SPLITS };
    Attempt { ask, denial, efforts, splits_left, rounds }.refute(terms, formula, &[])
}

impl<E> Attempt<'_, E> {
    /// `ways` are conjuncts of the formula that say which path was taken.
    fn refute(&mut self, terms: &mut Terms, formula: TermId, ways: &[TermId]) -> Result<Lean, E> {
        let (mut common, mut open, mut tried) = (Reduction::new(terms, formula), Vec::new(), Vec::new());
        let mut denial = self.denial;
        for &way in ways {
            let (condition, truth) =
                if *terms.op(way) == Op::Not { (terms.operands(way)[0], false) } else { (way, true) };
            let (op, operands) = (terms.op(condition).clone(), terms.operands(condition).to_vec());
            let known = |_: &mut Terms, other: &Op, others: &[TermId]| {
                (*other == op && others == operands).then(|| Terms::bool(truth))
            };
            common.rewrite(terms, &[way], known);
            denial = Rewriter::default().rewrite(terms, denial, known);
        }
        let join = last_join(terms, denial).filter(|_| self.splits_left > 0);
        let fork = join.map(|join| terms.operands(join)[0]);
        // Integers cope with a choice between memories. One between addresses hides which cells are read.

        let joins_memories = join.is_some_and(|join| terms.sort(join).index_and_element().is_some());
        let joins_data =
            join.is_some_and(|join| terms.operands(join)[1..].iter().any(|side| *terms.op(*side) == Op::Concat));
        let is_quantified = terms.subterms([denial]).into_iter().any(|part| terms.op(part).binder().is_some());
        if let Some(condition) = fork.filter(|_| !ways.is_empty() && !joins_memories && !joins_data && !is_quantified) {
            return self.split(terms, formula, ways, condition);
        }
        let slice = if self.rounds == 0 || fork.is_some() && !joins_memories { SLICE_BEFORE_SPLIT } else { SLICE };
        let checks = passed_checks(terms, common.formula(), denial);
        hide(terms, &mut common, &checks);
        solve_equations(terms, &mut common);
        rebase(terms, &mut common);
        for effort in self.efforts {
            let Some(words) = weakened(terms, common.clone(), *effort) else { continue };
            let parts = terms.subterms([words.formula()]);
            if tried.contains(&parts.len()) {
                continue;
            }
            tried.push(parts.len());
            let mut undecided = Vec::new();
            for is_over_integers in if suits_words(terms, &parts) { [false, true] } else { [true, false] } {
                let form = if is_over_integers { over_integers(terms, &words, &parts).0 } else { words.clone() };
                let (is_exact, form) = (form.is_faithful, Form { is_faithful: false, ..form });
                match ((self.ask)(terms, &form, slice)?, fork) {
                    (Answer::Unsat, _) => return Ok(Lean::Refuted),
                    (Answer::Sat, _) if is_exact => {
                        undecided.clear();
                        break;
                    }
                    (Answer::Sat, _) => {}
                    (Answer::Unknown(_), Some(condition)) => return self.split(terms, formula, ways, condition),
                    (Answer::Unknown(_), None) => undecided.push(form),
                }
            }
            open.append(&mut undecided);
        }
        for (round, form) in (1..self.rounds).cartesian_product(&open) {
            if (self.ask)(terms, form, SLICE * GROWTH.pow(round))? == Answer::Unsat {
                return Ok(Lean::Refuted);
            }
        }
        match fork {
            Some(condition) => self.split(terms, formula, ways, condition),
            None => Ok(if open.is_empty() { Lean::Doubted } else { Lean::Undecided }),
        }
    }

    fn split(&mut self, terms: &mut Terms, formula: TermId, ways: &[TermId], condition: TermId) -> Result<Lean, E> {
        let mut whole = Reduction::new(terms, formula);
        self.splits_left -= 1;
        for way in [condition, terms.not(condition)] {
            let case = terms.and([formula, way]);
            match self.refute(terms, case, &[ways, &[way]].concat())? {
                Lean::Refuted => {}
                other => return Ok(other),
            }
            let lemma = terms.not(case);
            whole.cite(terms, lemma, &[], None);
        }
        let atom = |fact| if *terms.op(fact) == Op::Not { terms.operands(fact)[0] } else { fact };
        let facts = terms.conjuncts(formula).into_iter().chain([condition]).map(atom).unique().collect_vec();
        hide(terms, &mut whole, &facts);
        let answer = (self.ask)(terms, &Form { is_faithful: false, ..Form::exact(whole) }, SLICE)?;
        Ok(if answer == Answer::Unsat { Lean::Refuted } else { Lean::Undecided })
    }
}

/// The last choice, as a join of paths leaves it.
fn last_join(terms: &Terms, denial: TermId) -> Option<TermId> {
    let binders = terms.subterms([denial]).into_iter().filter_map(|part| terms.op(part).binder()).collect_vec();
    let is_join = |part: &TermId| {
        *terms.op(*part) == Op::Ite
            && *terms.sort(*part) != Sort::Bool
            && terms.reads([terms.operands(*part)[0]]).iter().all(|(_, var)| !binders.contains(var))
    };
    terms.subterms([denial]).into_iter().rfind(is_join)
}

/// With no effort, all that is said of memory is left out.
fn weakened(terms: &mut Terms, mut reduction: Reduction, effort: Option<Effort>) -> Option<Form> {
    if let Some(effort) = effort {
        ground(terms, &mut reduction, effort);
        reduction.rewrite(terms, &[], bytewise);
        reads::eliminate(terms, &mut reduction)?;
    } else {
        let atoms = about_memory(terms, reduction.formula());
        hide(terms, &mut reduction, &atoms);
    }
    Some(Form { keeps_variables: false, ..Form::exact(reduction) })
}

/// Whether it computes with the bits of its data.
fn suits_words(terms: &Terms, parts: &[TermId]) -> bool {
    parts.iter().any(|part| *terms.op(*part) == Op::Concat)
}

/// The parts that are outside every quantifier.
fn closed_parts(terms: &Terms, formula: TermId, stops_at: impl Fn(TermId) -> bool) -> Vec<TermId> {
    let (mut pending, mut seen) = (vec![formula], FxHashSet::default());
    while let Some(part) = pending.pop() {
        if seen.insert(part) && terms.op(part).binder().is_none() && !stops_at(part) {
            pending.extend(terms.operands(part));
        }
    }
    seen.into_iter().sorted().collect()
}

/// The quantifiers, and the atoms that read an array.
fn about_memory(terms: &Terms, formula: TermId) -> Vec<TermId> {
    let mut found = FxHashSet::default();
    for part in terms.subterms([formula]) {
        let is_inherited = |operand: &TermId| found.contains(operand) && *terms.sort(*operand) != Sort::Bool;
        if terms.op(part).binder().is_some()
            || *terms.op(part) == Op::Select
            || terms.operands(part).iter().any(is_inherited)
        {
            found.insert(part);
        }
    }
    let is_atom = |part: TermId| found.contains(&part) && *terms.sort(part) == Sort::Bool;
    closed_parts(terms, formula, is_atom).into_iter().filter(|part| is_atom(*part)).collect()
}

/// The tests, passed on the way, that an address misses a range of constant size. One that keeps two ranges apart tests
/// each start against the other, and is none of them.
fn passed_checks(terms: &Terms, formula: TermId, denial: TermId) -> Vec<TermId> {
    let distance = |test: &TermId| match (terms.op(*test), terms.operands(*test)) {
        (Op::BvUlt, &[distance, size])
            if matches!(terms.op(distance), Op::BvAdd | Op::BvSub) && number(terms, size).is_some() =>
        {
            Some(distance)
        }
        _ => None,
    };
    let is_check = |part: &TermId| {
        let tests = if *terms.op(*part) == Op::Or { terms.operands(*part) } else { std::slice::from_ref(part) };
        let distances = tests.iter().map(distance).collect::<Option<Vec<_>>>();
        distances.is_some_and(|all| !matches!(all[..], [a, b] if Linear::of(terms, &[(a, IBig::ONE), (b, IBig::ONE)]).as_constant().is_some()))
    };
    let (own, negations) = (terms.subterms([denial]), closed_parts(terms, formula, |_| false));
    let denied = negations.into_iter().filter(|part| *terms.op(*part) == Op::Not).map(|part| terms.operands(part)[0]);
    let apart = terms.subterms([formula]).into_iter().filter(|part| *terms.op(*part) == Op::Or && !is_check(part));
    let needed = FxHashSet::from_iter(
        apart.flat_map(|part| terms.operands(part).iter().copied()).filter(|it| distance(it).is_some()),
    );
    denied.filter(|part| is_check(part) && own.binary_search(part).is_err() && !needed.contains(part)).collect()
}

/// Where a pointer's distance from another is bounded, that distance becomes the variable.
fn rebase(terms: &mut Terms, reduction: &mut Reduction) {
    let mut taken = Vec::new();
    for _ in 0..MAX_REBASED {
        let bounds = closed_parts(terms, reduction.formula(), |_| false)
            .into_iter()
            .filter(|part| *terms.op(*part) == Op::BvUle);
        let mut distances = bounds.map(|bound| Linear::of(terms, &[(terms.operands(bound)[0], IBig::ONE)]));
        let is_free = |part: &TermId| terms.as_var(*part).is_some() && !taken.contains(part);
        let is_distance = |sum: &Linear| {
            sum.parts.len() == 2 && sum.parts.keys().all(is_free) && sum.parts.values().eq([&IBig::NEG_ONE, &IBig::ONE])
        };
        let Some(distance) = distances.find(is_distance) else { break };
        let [base, pointer] = [0, 1].map(|position| *distance.parts.keys().nth(position).expect("there are two"));
        let distance = sum_term(&Linear { constant: IBig::ZERO, ..distance }, terms);
        let (same, variable) = (terms.apply(Op::BvAdd, &[base, distance]), terms.op(pointer).clone());
        reduction.rewrite(terms, &[], |_, op, _| (*op == variable).then_some(same));
        taken.extend(hide(terms, reduction, &[distance]));
        reduction.rewrite(terms, &[], linear_form);
    }
}
