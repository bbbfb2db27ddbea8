//! The certificates of `count` and `rank`, beside an input or an output that has changed.

use tribunal_ir::{Action, Claim, Id, LocationId, LocationKind, RuleId, Task, Terms};
use tribunal_kernel::simulation::{Certificate, Numbering};
use tribunal_passes::{Pass, Route};

use crate::{assert_refused, check, restrict, tasks, var};

/// The input, the output and the certificate, which the kernel accepts.
fn passed(model: &str, pass: Pass) -> (Task, Task, Certificate) {
    let route = Route::apply(tasks(model).remove(0), &[pass]).unwrap();
    let (input, output) = (route.original().clone(), route.task().clone());
    let certificate = route.links(0).unwrap().pop().unwrap().certificate;
    assert_eq!(check(&input, &output, &certificate), Ok(()));
    (input, output, certificate)
}

const COUNTED: &str = "procedure p location a location b location c  procedure q location l location m
    thread boss runs q  thread w runs p
    rule { from l goto l spawn p } rule { from l goto m } rule { choose (v: 0..1) from a goto b when (at boss m) }
    property p unreachable { at (c) }";

#[test]
fn a_net_must_have_each_step_and_each_violation() {
    let (_, net, certificate) = passed(COUNTED, Pass::Count);
    for (old, new, because) in [
        ("from a goto b", "from a goto c", "is lost"),
        ("from l goto m", "from l exit", "is lost"),
        ("at (c)", "at (m)", "a violation is lost"),
        ("(at boss m)", "(at w a)", "cannot be counted"),
        ("v: 0..1", "v: int", "cannot be counted"),
        ("location c", "location c cut why", "cannot be counted"),
    ] {
        assert_refused(check(&tasks(&COUNTED.replace(old, new))[0], &net, &certificate), because);
    }
}

const NAMED: &str = "global x: name  global y: name  global k: 0..3
    procedure p returns (r: 0..3) locals (own: name, j: 0..3) location a location b location c
    thread t runs p  init x = 2/1  initially (< x y)
    rule { choose (n: name) from a goto b when (< x n) set x = n  set own = y }
    rule { choose (n: name) from b exit set y = n }
    property p unreachable { at () when (= x 1/1) }";

#[test]
fn numbers_need_room() {
    let (input, output, Certificate::Numbering(right)) = passed(NAMED, Pass::Rank) else { panic!("it numbers") };
    let [x, y, k] = ["x", "y", "k"].map(|name| var(&input, name));
    let renumbered = |var, number| {
        let mut numbering = right.clone();
        numbering.numbers.insert(var, number);
        numbering
    };
    let spaced = |spacing| Numbering { spacing, ..right.clone() };
    for wrong in [spaced(1), spaced(right.stride / 4 + 1), renumbered(x, right.numbers[&y]), renumbered(k, k)] {
        assert_refused(check(&input, &output, &Certificate::Numbering(wrong)), "no room");
    }
    let mut narrow = output.clone();
    restrict(&mut narrow, "k", 0, 2);
    assert_refused(check(&input, &narrow, &Certificate::Numbering(right.clone())), "no room");
    let (mut input, mut output) = (input, output);
    let range = output.model.terms.variable(right.numbers[&x]).sort.clone();
    [&mut input, &mut output].into_iter().for_each(|task| task.model.terms.restrict(k, range.clone()));
    assert_refused(check(&input, &output, &Certificate::Numbering(renumbered(x, k))), "no room");
}

#[test]
fn a_numbered_model_is_the_same_word_for_word() {
    let (input, output, certificate) = passed(NAMED, Pass::Rank);
    type Change = fn(&mut Task);
    let changes: [(Change, &str); 10] = [
        (|it| it.model.locations[LocationId::new(2)].kind = LocationKind::End, "a procedure is changed"),
        (|it| it.model.globals.reverse(), "a procedure is changed"),
        (|it| it.model.procedures.values_mut().for_each(|own| own.locals.reverse()), "a procedure is changed"),
        (|it| it.model.procedures.values_mut().for_each(|own| own.results.clear()), "a procedure is changed"),
        (|it| it.property.claim = Claim::Unreachable(Vec::new()), "the property is changed"),
        (|it| it.model.initial_constraint = Terms::FALSE, "an initial state is lost"),
        (|it| it.model.initial_values.clear(), "an initial state is lost"),
        (|it| it.model.rules[RuleId::new(0)].guard = Terms::FALSE, "is changed"),
        (|it| it.model.rules[RuleId::new(0)].assignments.clear(), "is changed"),
        (|it| it.model.rules[RuleId::new(0)].movers[0].action = Action::Exit, "is changed"),
    ];
    for (change, because) in changes {
        let mut wrong = output.clone();
        change(&mut wrong);
        assert_refused(check(&input, &wrong, &certificate), because);
    }
}

#[test]
fn only_a_plain_model_can_be_numbered() {
    let thread = "global x: name  procedure p location a location wait calls p resume a  thread t runs p";
    let numbering = Certificate::Numbering(Numbering { numbers: Default::default(), spacing: 1, stride: 1 });
    for rest in [
        "thread u runs p  property p deadlock_free",
        "rule { from a call wait } property p deadlock_free",
        "property p modal { yes = atom true }",
        "global v: [name; 2]  property p deadlock_free",
    ] {
        let task = &tasks(&format!("{thread} {rest}"))[0];
        assert_refused(check(task, task, &numbering), "cannot be numbered");
    }
    let reals = &tasks("global x: real  procedure p location a  thread t runs p  property p deadlock_free")[0];
    assert_refused(check(reals, reals, &numbering), "cannot be numbered");
    let plain = &tasks(&format!("{thread} property p deadlock_free"))[0];
    assert_refused(check(plain, reals, &numbering), "no room");
    assert_refused(check(plain, &tasks("property p deadlock_free")[0], &numbering), "cannot be numbered");
}

#[test]
fn the_last_name_needs_a_gap_and_an_idle_rule_stays_idle() {
    let (input, mut output, certificate) = passed(
        "global x: name  procedure p location a location b  procedure idle location l  thread t runs p
        rule { choose (n: name) from a goto b set x = n } rule { from l exit } property p deadlock_free",
        Pass::Rank,
    );
    let Certificate::Numbering(right) = &certificate else { panic!("it numbers") };
    let crowded = Numbering { spacing: right.stride, ..right.clone() };
    assert_refused(check(&input, &output, &Certificate::Numbering(crowded)), "no room");
    output.model.rules[RuleId::new(1)].movers[0].at = LocationId::new(1);
    assert_refused(check(&input, &output, &certificate), "is changed");
}
