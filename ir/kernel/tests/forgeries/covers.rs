//! Covers of violated properties, from an advisor that will say anything.

use tribunal_elaborate::Plain;
use tribunal_ir::logic::rewriting::{Participant, Rewriting};
use tribunal_ir::logic::step::fresh;
use tribunal_ir::{Id, LocationId, Pattern, Scope, Sort, Table, Task, TermId, Terms};
use tribunal_kernel::{Advisor, Budget, Closure, Exhibit, Failure, Hints, Judge, Limits, Obligation, States};
use tribunal_z3::Z3;

use crate::{Verdict, assert_refused, task};

/// It puts all states in its first element, if it has one.
#[derive(Default)]
struct Forger {
    elements: Vec<Pattern>,
    /// It says that this term stays at zero or below.
    weighed: Option<TermId>,
    is_dead: bool,
    /// A witness joins the first element, and the hints give the first of these the value of the second.
    exchanged: Option<(TermId, TermId)>,
}

impl Advisor for Forger {
    fn discharge(&mut self, judge: &mut Judge, terms: &mut Terms, list: &[Obligation]) -> Result<(), Failure> {
        Plain.discharge(judge, terms, list)
    }

    fn restate(&mut self, terms: &mut Terms, _: &Table<LocationId, TermId>) -> Result<Closure, Failure> {
        if let Some((_, value)) = self.exchanged {
            let witness = fresh(terms, "witness", Sort::Int);
            let either = [terms.at_most(witness, value), terms.at_most(value, witness)];
            let parts = [self.elements[0].constraint, terms.or(either)];
            self.elements[0].constraint = terms.and(parts);
        }
        let budget = |term| Budget { name: "it".into(), weights: vec![(term, 1.into())], most: 0.into() };
        Ok(Closure { elements: self.elements.clone(), budgets: self.weighed.map(budget).into_iter().collect() })
    }

    fn is_dead(&self, _: &Terms, _: &[LocationId], _: TermId) -> bool {
        self.is_dead
    }

    fn hints(&self, _: &mut Terms, States { threads, .. }: States, _: Option<TermId>) -> Hints {
        let picks = Vec::from_iter(0..threads.len());
        let matches = Vec::from_iter(self.elements.first().map(|_| (0, picks, Vec::from_iter(self.exchanged))));
        Hints { budgets: self.weighed.iter().map(|_| 0).collect(), matches }
    }
}

fn prove(task: &Task, mut forger: Forger) -> Verdict {
    tribunal_kernel::check(task, Exhibit::Cover, &[&Z3], Limits::default(), &mut forger).map(|accepted| accepted.holds)
}

/// Its elements are the property's subjects, or else its bad states.
fn forger(task: &Task) -> Forger {
    let elements = task.property.subjects.first().map_or(task.property.claim.patterns(), |subject| subject);
    Forger { elements: elements.into(), ..Forger::default() }
}

fn global(task: &mut Task, position: usize) -> TermId {
    task.model.terms.var(task.model.globals[position])
}

const THREAD: &str = "global x: int  procedure p (n: int) locals (k: int) location a location b
    procedure q locals (other: int) location c  thread t runs p  init x = 0";

#[test]
fn an_element_may_hold_no_initial_state() {
    let starting = |constraint: &str, bad: &str| {
        let task = task(&format!("{THREAD} initially {constraint} property p unreachable {{ at (a) when {bad} }}"));
        prove(&task, forger(&task))
    };
    assert_eq!(starting("(= t.n 1)", "(= n 2)"), Ok(true));
    assert_eq!(starting("true", "(= k 1)"), Ok(true));
    assert_eq!(starting("(or (at t b) (= x 1) (= t.other 1))", "true"), Ok(true));
    for constraint in ["true", "(= t.n 1)", "(at t a)", "(not (at t b))", "(= x t.other)"] {
        assert_refused(starting(constraint, "(= n 1)"), "has an initial state");
    }
}

#[test]
fn a_wrong_match_meets_no_demand() {
    let bad_at = |place: &str| {
        format!("property p unreachable {{ at ({place}) when (= x 1) }} subject {{ at () when (= x 1) }}")
    };
    let idle = task(&format!("{THREAD} {}", bad_at("a")));
    assert_refused(prove(&idle, forger(&idle)), "other threads");
    let rising = task(&format!("{THREAD} rule {{ from a goto b set x = 1 }} {}", bad_at("")));
    assert_refused(prove(&rising, Forger { is_dead: true, ..forger(&rising) }), "other threads");
    let mut rising = task(&format!(
        "{THREAD} rule {{ from a goto b set x = 1 }} property p unreachable {{ at () when (= x 1) }} subject {{ at () when false }}"
    ));
    let weighed = Some(global(&mut rising, 0));
    assert_refused(prove(&rising, Forger { weighed, ..forger(&rising) }), "other threads");
}

#[test]
fn a_cover_reads_and_weighs_only_the_state() {
    let mut task =
        task(&format!("{THREAD} global on: bool  property p unreachable {{ }} subject {{ at () when (at t b) }}"));
    assert_refused(prove(&task, forger(&task)), "malformed");
    for weighed in [global(&mut task, 1), fresh(&mut task.model.terms, "stranger", Sort::Int)] {
        assert_refused(prove(&task, Forger { weighed: Some(weighed), ..Forger::default() }), "no counter");
    }
}

#[test]
fn only_a_witness_may_be_given_a_value() {
    let mut task = task(
        "global x: int  global y: int  init x = 0  init y = 5
        property p unreachable { at () when (= y 5) } subject { at () when (= x 5) }",
    );
    let exchanged = Some((global(&mut task, 0), global(&mut task, 1)));
    assert_refused(prove(&task, Forger { exchanged, ..forger(&task) }), "leaves out a bad state");
}

#[test]
fn an_early_fault_is_not_forgotten() {
    let patterns = format!("at () {}", "at () when false ".repeat(5000));
    assert_refused(prove(&task(&format!("property p unreachable {{ {patterns} }}")), Forger::default()), "leaves out");
}

#[test]
fn a_cover_says_nothing_of_calls() {
    let calling = "location wait in p calls q resume b  rule { from a call wait } property p unreachable { at (c) }";
    let task = task(&format!("{THREAD} {calling}"));
    assert_refused(prove(&task, forger(&task)), "has calls");
}

#[test]
fn a_named_mover_has_its_own_locals_beside_a_nameless_one() {
    let meeting = |guard: &str, value: &str| {
        let task = task(&format!(
            "{THREAD} thread u runs p  init t.n = 1  init u.n = 0
            rule {{ from a goto a from a goto a when {guard} set x = {value} }}
            property p unreachable {{ at () when (and (at t a) (= x 1)) }}"
        ));
        let view = Rewriting::of(&task).unwrap();
        let rewrite = view.rewrites.iter().find(|it| matches!(it.participants[0], Participant::Named(_))).unwrap();
        let reads = view.terms.reads(rewrite.updates.iter().map(|update| update.1).chain([rewrite.guard]));
        Vec::from_iter(reads.into_iter().map(|(scope, _)| scope).filter(|scope| *scope != Scope::Shared))
    };
    assert_eq!(meeting("true", "n"), [Scope::Thread(Id::new(0))]);
    assert_eq!(meeting("(= 1.n 0)", "t.other"), [Scope::Mover(0)]);
}
