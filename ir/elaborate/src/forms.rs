//! Puts each form of an obligation to each solver, in growing slices of time, and has the steps that
//! led to a refuted form checked.

use std::time::{Duration, Instant};

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::logic::reduction::{Reduction, counterexample};
use tribunal_ir::logic::step::fresh;
use tribunal_ir::logic::words::Style;
use tribunal_ir::solver::Answer;
use tribunal_ir::symbolic::{Form, Lean, Shortcuts, forms, hide, substitute, try_lean};
use tribunal_ir::{Fact, Op, Rewriter, Sort, TermId, Terms};
use tribunal_kernel::{Failure, Instance, Judge, Obligation};

use crate::batches::Batches;

const FIRST_SLICE: Duration = Duration::from_millis(300);
const SHORTCUT_TIME: Duration = Duration::from_secs(2);
const PROMPT: Duration = Duration::from_millis(100);
const LEAN_ROUNDS: u32 = 3;
const GROWTH: u32 = 3;

pub struct Prover<'a, 's> {
    pub judge: &'a mut Judge<'s>,
    pub terms: &'a mut Terms,
    pub batches: &'a mut Batches,
    /// Proved for all values of their variables.
    pub lemmas: Vec<TermId>,
    pub shortcuts: Shortcuts,
    /// Once the first solver has been slow on a lean form, those go to the next.
    pub is_first_slow: bool,
    /// For each sort, the variables to which premises are renamed.
    pub names: FxHashMap<Sort, Vec<TermId>>,
}

impl Prover<'_, '_> {
    pub fn add_lemma(&mut self, lemma: &Fact) -> Result<(), Failure> {
        let (goal, fault) = (substitute(self.terms, lemma.term, []), format!("the lemma `{}` is false", lemma.name));
        let obligation = Obligation::new(Terms::TRUE, goal, fault);
        self.prove(&obligation)?;
        // An instance rests on the whole lemma, and so far only its conjuncts are proved.
        let denial = self.terms.not(goal);
        let mut whole = Reduction::new(self.terms, denial);
        self.terms.conjuncts(goal).into_iter().for_each(|part| whole.cite(self.terms, part, &[], None));
        self.refute(&obligation, &[Form::exact(whole)])?;
        self.lemmas.push(goal);
        Ok(())
    }

    pub fn prove(&mut self, obligation: &Obligation) -> Result<(), Failure> {
        if obligation.is_rewrite {
            return self.batches.add_up_or_discharge(self.judge, self.terms, std::slice::from_ref(obligation));
        }
        for goal in self.terms.conjuncts(obligation.goal) {
            let formula = counterexample(self.terms, obligation.premise, goal);
            if !self.judge.has_refuted(self.terms, formula) {
                self.settle(obligation, formula)?;
            }
        }
        Ok(())
    }

    fn settle(&mut self, obligation: &Obligation, formula: TermId) -> Result<(), Failure> {
        let (judge, mut refuted) = (&mut *self.judge, Vec::new());
        let mut ask = |terms: &mut Terms, form: &Form, limit: Duration| {
            let mut answer = Answer::Unknown("there is no solver".into());
            for position in (0..judge.solvers()).sorted_by_key(|position| *position == 0 && self.is_first_slow) {
                if matches!(answer, Answer::Unknown(_)) {
                    let (limit, started) = (judge.time_left()?.map_or(limit, |left| left.min(limit)), Instant::now());
                    answer = judge.ask(terms, Instance::Fresh(position), form.formula(), Some(limit));
                    if self.is_first_slow {
                        break;
                    }
                    self.is_first_slow = started.elapsed() > PROMPT;
                }
            }
            refuted.extend((answer == Answer::Unsat).then(|| form.clone()));
            Ok::<_, Failure>(answer)
        };
        if let Lean::Refuted = try_lean(self.terms, formula, LEAN_ROUNDS, &mut ask)? {
            return refuted.into_iter().try_for_each(|form| self.refute(obligation, &[form]));
        }
        let forms = self.shortcut(formula)?.map_or_else(|| forms(self.terms, formula, &self.lemmas), |it| vec![it]);
        self.refute(obligation, &forms)
    }

    /// A small form that the first solver refutes.
    fn shortcut(&mut self, formula: TermId) -> Result<Option<Form>, Failure> {
        let Some(form) = self.shortcuts.find(self.terms, formula).filter(|_| self.judge.solvers() > 0) else {
            return Ok(None);
        };
        let limit = self.judge.time_left()?.map_or(SHORTCUT_TIME, |left| left.min(SHORTCUT_TIME));
        let is_refuted = self.judge.ask(self.terms, Instance::Fresh(0), form.formula(), Some(limit)) == Answer::Unsat;
        self.shortcuts.note(is_refuted);
        Ok(is_refuted.then_some(form))
    }

    pub fn refute(&mut self, obligation: &Obligation, forms: &[Form]) -> Result<(), Failure> {
        let reduction = race(self.judge, self.terms, forms)?.map_err(|answer| obligation.failure(answer))?;
        let fault = "a step in simplifying an obligation is wrong";
        let step =
            |premise: &TermId| Obligation { is_rewrite: true, ..Obligation::new(*premise, Terms::FALSE, fault.into()) };
        let open =
            reduction.premises().iter().unique().filter(|premise| !self.judge.has_refuted(self.terms, **premise));
        let renamed = open.collect_vec().into_iter().map(|premise| self.renamed(*premise)).collect_vec();
        let steps = renamed.iter().map(Reduction::formula).unique().map(|formula| step(&formula)).collect_vec();
        // The proof is not at fault for that.
        self.batches
            .add_up_or_discharge(self.judge, self.terms, &steps)
            .map_err(|it| Failure::Undecided(it.to_string()))?;
        renamed.iter().chain([reduction]).for_each(|reduction| self.judge.conclude(self.terms, reduction));
        Ok(())
    }

    /// Each lifting makes its own variables. Under standard names, obligations along a path share premises.
    fn renamed(&mut self, premise: TermId) -> Reduction {
        let (terms, mut taken) = (&mut *self.terms, FxHashMap::<Sort, usize>::default());
        let mut reduction = Reduction::new(terms, premise);
        let parts = terms.subterms([premise]);
        if parts
            .iter()
            .any(|part| !matches!(terms.sort(*part), Sort::Int | Sort::Bool) || terms.op(*part).binder().is_some())
        {
            return reduction;
        }
        let mut values = Vec::new();
        for variable in parts.into_iter().filter(|part| terms.as_var(*part).is_some()).collect_vec() {
            let sort = terms.sort(variable).clone();
            let (names, position) =
                (self.names.entry(sort.clone()).or_default(), taken.entry(sort.clone()).or_default());
            names.extend((names.len() == *position).then(|| fresh(terms, "any", sort)));
            values.push((names[*position], variable));
            *position += 1;
        }
        let general =
            Rewriter::from_iter(values.iter().map(|(name, it)| (*it, *name))).substitute(terms, reduction.formula());
        reduction.generalise(terms, general, &values);
        reduction
    }
}

/// For the denial of a rewrite that a solver does not see through at once. These forms have no premises.
pub fn refute_rewrite(judge: &mut Judge, terms: &mut Terms, formula: TermId) -> Result<Answer, Failure> {
    let plain = Reduction::new(terms, formula);
    let is_opaque = |op: &Op| {
        use Op::*;
        matches!(
            op,
            Ite | Select | BvAnd | BvOr | BvXor | BvUdiv | BvUrem | BvSdiv | BvSrem | BvLshr | BvAshr | Div | Mod
        )
    };
    let (mut hidden, parts) = (plain.clone(), terms.subterms([formula]));
    let compared = parts.iter().rfind(|part| *terms.op(**part) == Op::Eq).map_or(&[][..], |it| terms.operands(*it));
    let opaque =
        parts.iter().copied().filter(|part| is_opaque(terms.op(*part)) && !compared.contains(part)).collect_vec();
    hide(terms, &mut hidden, &opaque);
    let mut lifted = hidden.clone();
    lifted.lift(terms, &Style { reduces_late: true, ..Style::default() });
    let weaker = |reduction| Form { is_faithful: false, ..Form::exact(reduction) };
    let forms = [weaker(hidden), weaker(lifted), Form::exact(plain)];
    let refuted = race(judge, terms, &forms)?.inspect(|reduction| judge.conclude(terms, reduction));
    Ok(refuted.err().unwrap_or(Answer::Unsat))
}

/// The way to the first form that is refuted, or else what the solvers say.
fn race<'f>(judge: &mut Judge, terms: &Terms, forms: &'f [Form]) -> Result<Result<&'f Reduction, Answer>, Failure> {
    if let Some(form) = forms.iter().find(|form| judge.has_refuted(terms, form.formula())) {
        return Ok(Ok(&form.reduction));
    }
    let mut attempts = forms.iter().cartesian_product(0..judge.solvers()).collect_vec();
    let (mut slice, mut reason) = (FIRST_SLICE, String::from("there is no solver"));
    let mut satisfied = FxHashSet::default();
    while !attempts.is_empty() {
        for (form, position) in std::mem::take(&mut attempts) {
            let (left, started) = (judge.time_left()?.unwrap_or(Duration::MAX), Instant::now());
            if satisfied.contains(&form.formula()) {
                continue;
            }
            let slice = if form.formula() == forms[0].formula() { slice } else { slice / GROWTH };
            match judge.ask(terms, Instance::Fresh(position), form.formula(), Some(slice.min(left))) {
                Answer::Unsat => return Ok(Ok(&form.reduction)),
                Answer::Sat if form.is_faithful && !form.is_instantiated => return Ok(Err(Answer::Sat)),
                Answer::Sat => drop(satisfied.insert(form.formula())),
                Answer::Unknown(_) if started.elapsed() > slice / 2 => attempts.push((form, position)),
                Answer::Unknown(why) => reason = why,
            }
        }
        slice = slice.saturating_mul(GROWTH);
    }
    Ok(Err(Answer::Unknown(reason)))
}
