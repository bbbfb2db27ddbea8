//! The suite for a stranger's solver, which may decline a question but must not answer one wrongly.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::time::Duration;

use tribunal_ir::solver::{Answer, Solver, SolverError, Solvers};
use tribunal_ir::{Op, TermId, Terms, Value};

use crate::{meaning, protocol, random};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    Passed,
    /// The case ended at an error or an unknown from the solver.
    Declined(String),
    Failed(String),
}

/// Keeps the reason why each thread's latest call had no answer, if it had none.
struct Watched<'s> {
    solvers: &'s (dyn Solvers + Sync),
    refusals: Mutex<Vec<(std::thread::ThreadId, String)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Meaning,
    Protocol,
    TimeLimit,
}

type Test = Box<dyn Fn(&Watched)>;

macro_rules! tests {
    ($($group:ident in $module:ident: $($test:ident)*;)*) => {[$($((
        Group::$group,
        stringify!($test).replace('_', " "),
        Box::new(|solvers: &Watched| $module::$test(solvers)) as Test,
    ),)*)*]};
}

fn tests() -> impl Iterator<Item = (Group, String, Test)> {
    let operators = random::operators().into_iter().map(|op| {
        let name = if let Op::Fill(sort) = &op { format!("Fill {sort}") } else { format!("{op:?}") };
        (Group::Meaning, name, Box::new(move |solvers: &Watched| meaning::operator_agrees(solvers, &op)) as Test)
    });
    operators.chain(tests! {
        Meaning in meaning: random_terms_agree vectors_have_no_cells_beyond_their_length
            quantifiers_bind_only_their_bodies arrays_may_be_filled_with_a_variable;
        Protocol in protocol: scopes_nest cores_suffice models_are_complete scopes_are_distinct theories_may_come_late
            misuse_is_an_error threads_do_not_interfere deep_terms_cost_no_stack;
        TimeLimit in protocol: a_time_limit_ends_a_check;
    })
}

/// The group and the name of each.
pub fn cases() -> Vec<(Group, String)> {
    tests().map(|(group, name, _)| (group, name)).collect()
}

/// Runs the case at this position among the [`cases`].
pub fn examine(solvers: &(dyn Solvers + Sync), position: usize) -> Finding {
    let (.., case) = tests().nth(position).expect("there is such a case");
    let watched = Watched { solvers, refusals: Mutex::default() };
    let Err(panic) = catch_unwind(AssertUnwindSafe(|| case(&watched))) else { return Finding::Passed };
    let message = panic.downcast_ref::<String>().map_or("an answer was wrong", String::as_str);
    match watched.refusals.into_inner().expect("no one panics while holding it").pop() {
        Some((_, reason)) => Finding::Declined(reason),
        None => Finding::Failed(message.split_whitespace().collect::<Vec<_>>().join(" ")),
    }
}

impl Watched<'_> {
    fn note<T>(&self, result: Result<T, SolverError>, unknown: Option<String>) -> Result<T, SolverError> {
        let (mut refusals, me) = (self.refusals.lock().expect("no one panics here"), std::thread::current().id());
        refusals.retain(|(thread, _)| *thread != me);
        refusals.extend(result.as_ref().err().map(SolverError::to_string).or(unknown).map(|reason| (me, reason)));
        result
    }
}

impl Solvers for Watched<'_> {
    fn name(&self) -> &str {
        self.solvers.name()
    }

    fn open(&self) -> Result<Box<dyn Solver + '_>, SolverError> {
        Ok(Box::new(Instance(self, self.note(self.solvers.open(), None)?)))
    }
}

struct Instance<'w>(&'w Watched<'w>, Box<dyn Solver + 'w>);

impl Solver for Instance<'_> {
    fn assert(&mut self, terms: &Terms, formula: TermId) -> Result<(), SolverError> {
        self.0.note(self.1.assert(terms, formula), None)
    }

    fn push(&mut self) -> Result<(), SolverError> {
        self.0.note(self.1.push(), None)
    }

    fn pop(&mut self) -> Result<(), SolverError> {
        self.0.note(self.1.pop(), None)
    }

    fn set_time_limit(&mut self, limit: Option<Duration>) -> Result<(), SolverError> {
        self.0.note(self.1.set_time_limit(limit), None)
    }

    fn check(&mut self, terms: &Terms, assumptions: &[TermId]) -> Result<Answer, SolverError> {
        let answer = self.1.check(terms, assumptions);
        let unknown = if let Ok(Answer::Unknown(reason)) = &answer { Some(reason.clone()) } else { None };
        self.0.note(answer, unknown)
    }

    fn core(&mut self) -> Result<Vec<TermId>, SolverError> {
        self.0.note(self.1.core(), None)
    }

    fn values(&mut self, terms: &Terms, wanted: &[TermId]) -> Result<Vec<Value>, SolverError> {
        self.0.note(self.1.values(terms, wanted), None)
    }
}
