//! The examples mean what they say.

use tribunal_ir::evidence::{Binding, Step};
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::{Claim, Id, RuleId, ThreadId, Value};

use crate::support::{example, globals, inputs};

#[test]
fn abs_fails_only_for_the_least_word() {
    let systems = example("abs.sd");
    for a0 in [0, 5, -5, i32::MAX.into(), i32::MIN.into()] {
        assert_eq!(inputs(&[("a0", a0)]).run(&systems[0]).outcome, "met");
        let expected = if a0 == i32::MIN.into() { "without: #a0 >=s 0" } else { "met" };
        assert_eq!(inputs(&[("a0", a0)]).run(&systems[1]).outcome, expected);
    }
}

#[test]
fn clamp_has_one_input_and_no_other_free_place() {
    let (right, wrong) = (&example("clamp.sd")[0], &example("clamp_bug.sd")[0]);
    assert_eq!(globals(right), ["t0", "a0"]);
    assert_eq!(Interpreter::new(&right.model).free_variables().len(), 1);
    assert!((0..256).all(|a0| inputs(&[("a0", a0)]).run(right).outcome == "met"));
    assert_eq!(inputs(&[("a0", 256)]).run(right).outcome, "not a start");
    assert_eq!(inputs(&[("a0", 200)]).run(wrong).outcome, "without: #a0 <=u 100");
}

#[test]
fn fill_is_caught_outside_its_range() {
    let systems = example("fill.sd");
    let at = |a0, address| inputs(&[("a0", a0), ("a1", 0x1ff), ("a2", 4), ("any address", address)]);
    let run = at(0x500, 0x503).run(&systems[0]);
    assert_eq!((&*run.outcome, run.cell(0x503), run.cell(0x504)), ("met", 0xff, 0));
    assert_eq!(at(0x500, 0x502).run(&systems[1]).outcome, "met");
    assert_eq!(at(0x500, 0x503).run(&systems[1]).outcome, "without: memory outside mod is unchanged");
    assert_eq!(at(0xfffd, 0).run(&systems[0]).outcome, "not a start");
    let outcome = at(0xfffd, 0).run(&systems[1]).outcome;
    assert_eq!(outcome, "cut: `sb a1, 0(t0)` at 0x1000c (next+4) may store into the code or read-only data");
    let hints = systems[0].model.locations.values().find(|location| location.name == "next").map(|it| &it.hints);
    assert_eq!(hints.map(|hints| (hints.invariants.len(), hints.measure.is_some())), Some((3, true)));
}

#[test]
fn irs_skips_when_the_word_wraps() {
    let systems = example("irs.sd");
    assert_eq!(globals(&systems[0]), ["pc", "foo", ".foo"]);
    for (foo, pc) in [(7, 0o1001), (0xffff, 0o1002)] {
        let run = inputs(&[("pc", 0o1000), ("foo", foo)]).run(&systems[0]);
        assert_eq!((&*run.outcome, run.get("pc")), ("met", Some(pc)));
    }
    assert_eq!(inputs(&[("pc", 0o1000), ("foo", 0xff00)]).run(&systems[1]).outcome, "met");
}

#[test]
fn an_axiom_may_change_what_is_not_known_to_be_disjoint() {
    let system = &example("places.sd")[1];
    let (model, interpreter) = (&system.model, Interpreter::new(&system.model));
    assert_eq!(globals(system), ["pc", "x", "y"]);
    let bind = |((scope, var), value)| Binding { scope, var, value: Value::int(value) };
    let start: Vec<_> = interpreter.free_variables().into_iter().zip([972, 7, 2]).map(bind).collect();
    let Claim::Delta { goal, .. } = &system.properties[0].claim else { panic!("not a delta") };
    for y in [2, 3] {
        let mut state = interpreter.start(&start).unwrap();
        let step = Step { rule: RuleId::new(0), threads: vec![ThreadId::new(0)], choices: vec![Value::int(y)] };
        interpreter.step(&mut state, &step).unwrap();
        assert_eq!(goal.iter().all(|fact| interpreter.holds(&state, &[], fact.term).unwrap()), y == 2);
        assert_eq!(interpreter.can_move(&state, None), Ok(false));
    }
    assert_eq!(model.rules.len(), 1);
}
