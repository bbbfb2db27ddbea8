//! Which moves a stubborn set cannot do without.

use tribunal_ground::{Dependence, Ground};

use crate::task;

fn analysed<T>(rules: &[&str], ask: impl Fn(&Ground, &Dependence) -> T) -> T {
    let rules = String::from_iter(rules.iter().map(|rule| format!("rule {{ {rule} }} ")));
    let task = task(&format!(
        "global x: 0..2  global y: 0..2  global z: 0..2  procedure p location a location b  thread t runs p
        {rules} property p deadlock_free"
    ));
    let ground = Ground::new(&task.model, &task.property.claim, &[]).unwrap();
    ask(&ground, &Dependence::new(&ground))
}

/// Whether a set that takes the first move needs the second.
fn conflict(rules: &[&str]) -> bool {
    analysed(rules, |_, dependence| dependence.conflicts(&[0]).contains(&1))
}

#[test]
fn moves_conflict_if_one_writes_what_the_other_uses() {
    assert!(!conflict(&["set x = z", "set y = z"]));
    assert!(!conflict(&["when (= x 0) set x = 2", "when (= x 1) set y = 1"]));
    for rules in [
        ["set x = 1", "set x = 2"],
        ["set x = 1", "set y = x"],
        ["set y = x", "set x = 1"],
        ["set x = 1", "when (< x 1) set y = 1"],
        ["when (= z 0) set x = 2", "when (= x 1) set y = 1"],
    ] {
        assert!(conflict(&rules), "{rules:?}");
    }
}

#[test]
fn another_move_may_close_a_gate_only_if_all_that_follows_needs_it() {
    let (gated, closing) = ("when (= x 0) set y = 1", "set x = 1");
    assert!(!conflict(&[gated, closing, "when (= x 0) set z = y"]));
    assert!(conflict(&[gated, closing, "set z = y"]));
    assert!(conflict(&[gated, closing, "when (< z 2) set z = y"]));
    assert!(conflict(&["when (= x y) set y = 1", closing]));
    let is_shared = |dependence: &Dependence| dependence.conflicts(&[0, 2]).contains(&1);
    assert!(analysed(&[gated, closing, "set z = 1"], |_, dependence| is_shared(dependence)));
}

#[test]
fn a_test_is_enabled_by_each_move_that_may_make_it_true() {
    let rules = ["when (= x 1)", "set x = 2", "set x = 1", "set x = y", "set z = x"];
    assert_eq!(analysed(&rules, |ground, dependence| dependence.enablers(ground.moves[0].tests[0]).to_vec()), [2, 3]);
}

#[test]
fn a_move_climbs_only_to_a_greater_height() {
    let climbs = |own: [u32; 2]| {
        analysed(&["from a goto b"], |_, dependence| dependence.climbs(0, &[vec![], vec![], vec![], own.into()]))
    };
    assert_eq!([[1, 2], [1, 1], [2, 1]].map(climbs), [true, false, false]);
}
