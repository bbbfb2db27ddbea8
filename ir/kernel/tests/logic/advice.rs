//! Bad advice makes no proof.

use tribunal_elaborate::Plain;
use tribunal_ir::evidence::{DeltaProof, Derivation, Inference};
use tribunal_ir::logic::reduction::{Reduction, counterexample};
use tribunal_ir::logic::step::fresh;
use tribunal_ir::{Id, LocationId, Op, Pattern, RuleId, Sort, Table, Task, TermId, Terms, text};
use tribunal_kernel::{
    Advisor, Budget, Closure, Exhibit, Failure, Hints, Instance, Judge, Limits, Obligation, States, check,
};
use tribunal_z3::Z3;

/// `bad` is reached, from `x == 1`.
const VIOLATED: &str = r#"tir 1
global x: int
procedure main
  location start
  location bad
thread main runs main
rule "go" {
  from start goto bad
  when (= x 1)
}
property safe unreachable { at (bad) }
"#;

fn task() -> Task {
    text::parse("model.tir", VIOLATED).unwrap().tasks().next().unwrap()
}

#[track_caller]
fn assert_refused(exhibit: Exhibit, advisor: &mut dyn Advisor, because: &str) {
    let failure = check(&task(), exhibit, &[&Z3], Limits::default(), advisor).unwrap_err();
    assert!(failure.to_string().contains(because), "{failure}");
}

/// Says that the rule is never enabled.
fn omission() -> DeltaProof {
    let derivation =
        Derivation { contract: None, inferences: vec![Inference::Apply { state: 0, rules: Vec::<RuleId>::new() }] };
    DeltaProof { terms: task().model.terms, lemmas: Vec::new(), derivations: vec![derivation] }
}

/// Changes each obligation as it likes, asks about the result, and says that all is well.
struct Meddler(fn(&mut Reduction, &mut Terms));

impl Advisor for Meddler {
    fn discharge(&mut self, judge: &mut Judge, terms: &mut Terms, list: &[Obligation]) -> Result<(), Failure> {
        for obligation in list {
            let formula = counterexample(terms, obligation.premise, obligation.goal);
            let mut reduction = Reduction::new(terms, formula);
            self.0(&mut reduction, terms);
            reduction
                .premises()
                .iter()
                .chain([&reduction.formula()])
                .for_each(|it| _ = judge.ask(terms, Instance::Kept(0), *it, None));
            judge.conclude(terms, &reduction);
        }
        Ok(())
    }
}

#[test]
fn an_obligation_is_met_only_by_sound_steps() {
    let meddlers: [fn(&mut Reduction, &mut Terms); 7] = [
        |_, _| {},
        |it, terms| it.rewrite(terms, &[], |_, op, _| (*op == Op::Eq).then_some(Terms::FALSE)),
        |it, terms| it.rewrite(terms, &[Terms::FALSE], |_, _, _| None),
        |it, terms| it.cite(terms, Terms::FALSE, &[], None),
        |it, terms| it.generalise(terms, Terms::FALSE, &[]),
        |it, terms| it.add_up(terms, &[(it.formula(), (-1).into())]),
        |it, terms| {
            let [one, zero] = [1, 0].map(|number| terms.int(number));
            let absurd = terms.intern(Op::Le, &[one, zero]).unwrap();
            it.add_up(terms, &[(absurd, 1.into())]);
        },
    ];
    for meddler in meddlers {
        assert_refused(Exhibit::DeltaProof(&omission(), |_, _, _| None), &mut Meddler(meddler), "not put to a solver");
    }
}

#[test]
fn a_rewrite_keeps_the_width() {
    let mut terms = Terms::default();
    let (x, zero, wide) = (fresh(&mut terms, "x", Sort::BitVec(8)), terms.int(0), terms.bits(16, 256));
    let nothing = terms.apply(Op::BvSub, &[x, x]);
    let number = terms.apply(Op::UnsignedToInt, &[nothing]);
    let formula = terms.equal(number, zero);
    let mut reduction = Reduction::new(&mut terms, formula);
    reduction.rewrite(&mut terms, &[], |_, op, _| (*op == Op::BvSub).then_some(wide));
    assert_eq!(reduction.formula(), formula);
}

#[test]
fn only_an_equation_may_be_subtracted() {
    let mut terms = Terms::default();
    let (x, [zero, one]) = (fresh(&mut terms, "x", Sort::Int), [0, 1].map(|number| terms.int(number)));
    for (relation, is_refuted) in [(Op::Le, false), (Op::Eq, true)] {
        let literals = [terms.apply(relation, &[zero, x]), terms.at_most(one, x)];
        let formula = terms.and(literals);
        let mut reduction = Reduction::new(&mut terms, formula);
        reduction.add_up(&terms, &[(literals[0], (-1).into()), (literals[1], 1.into())]);
        assert_eq!(reduction.formula() == Terms::FALSE, is_refuted);
    }
}

#[test]
fn no_step_captures_a_variable() {
    let mut terms = Terms::default();
    let [i, j] = ["i", "j"].map(|name| terms.declare(name, Sort::Int));
    let ([read_i, read_j], zero) = ([i, j].map(|var| terms.var(var)), terms.int(0));
    let (differ, is_zero) = (terms.unequal(read_i, read_j), terms.equal(read_j, zero));
    let never = terms.apply(Op::Forall(j), &[differ]);
    let some_equal = terms.not(never);
    let (all, formula) = (terms.apply(Op::Forall(i), &[some_equal]), terms.and([some_equal, is_zero]));
    let mut reduction = Reduction::new(&mut terms, formula);
    assert_eq!(reduction.instantiate(&mut terms, all, Some(read_j), |_, _, _| None), None);
    reduction.cite(&mut terms, some_equal, &[(read_i, read_j)], None);
    reduction
        .rewrite(&mut terms, &[is_zero], |_, op, _| (op.variable() == Some(j) && *op != Op::Forall(j)).then_some(zero));
    assert_eq!((reduction.formula(), reduction.premises()), (formula, &[][..]));
}

#[test]
fn each_rewrite_of_a_state_is_checked() {
    let wrong = |_: &mut Terms, op: &Op, _: &[TermId]| (*op == Op::Eq).then_some(Terms::FALSE);
    assert_refused(Exhibit::DeltaProof(&omission(), wrong), &mut Plain, "a rewrite");
    assert_refused(Exhibit::DeltaProof(&omission(), tribunal_ir::symbolic::normal_form), &mut Plain, "is left out");
}

/// Its cover has the bad state alone.
#[derive(Default)]
struct Forger {
    /// The position of a count that it says stays zero.
    empty: Option<usize>,
    is_dead: bool,
    matches_anything: bool,
}

impl Advisor for Forger {
    fn discharge(&mut self, judge: &mut Judge, terms: &mut Terms, list: &[Obligation]) -> Result<(), Failure> {
        Plain.discharge(judge, terms, list)
    }

    fn restate(&mut self, _: &mut Terms, counts: &Table<LocationId, TermId>) -> Result<Closure, Failure> {
        let budget = |at| Budget { name: "it".into(), weights: vec![(counts[Id::new(at)], 1.into())], most: 0.into() };
        let elements = vec![Pattern { threads: vec![Id::new(1)], constraint: Terms::TRUE }];
        Ok(Closure { elements, budgets: self.empty.map(budget).into_iter().collect() })
    }

    fn is_dead(&self, _: &Terms, _: &[LocationId], _: TermId) -> bool {
        self.is_dead
    }

    fn hints(&self, _: &mut Terms, States { threads, .. }: States, _: Option<TermId>) -> Hints {
        let matches =
            Vec::from_iter((self.matches_anything || threads == [Id::new(1)]).then(|| (0, vec![0], Vec::new())));
        Hints { budgets: self.empty.iter().map(|_| 0).collect(), matches }
    }
}

#[test]
fn hints_for_a_cover_are_checked() {
    assert_refused(Exhibit::Cover, &mut Forger::default(), "leads into element 0");
    assert_refused(Exhibit::Cover, &mut Forger { is_dead: true, ..Forger::default() }, "may be enabled");
    assert_refused(Exhibit::Cover, &mut Forger { matches_anything: true, ..Forger::default() }, "other threads");
    assert_refused(Exhibit::Cover, &mut Forger { empty: Some(0), ..Forger::default() }, "the start breaks it");
    assert_refused(Exhibit::Cover, &mut Forger { empty: Some(1), ..Forger::default() }, "may break it");
}
