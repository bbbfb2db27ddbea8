//! Lists of states, with a word for each cell.

use itertools::{Itertools, iproduct};
use tribunal_elaborate::{Plain, check_states};
use tribunal_ir::evidence::{Exchange, Field, Section, StateSet, Stubborn, Words};
use tribunal_kernel::{Exhibit, Finder, Limits};

use crate::{Verdict, assert_refused, task};

fn words(values: impl IntoIterator<Item = u64>) -> Words {
    Words(values.into_iter().flat_map(u64::to_le_bytes).collect_vec().into())
}

fn listing<const CELLS: usize>(masks: [u64; CELLS], rows: &[[u64; CELLS]]) -> StateSet {
    let field = |(word, mask)| Field { word, shift: 0, mask, least: 0, turn: 0, circle: u64::MAX };
    StateSet {
        fields: masks.into_iter().enumerate().map(field).collect(),
        words: CELLS,
        rows: words(rows.iter().flatten().copied()),
        sections: vec![Section { states: rows.len(), stubborn: None }],
        ..StateSet::default()
    }
}

fn prove(model: &str, set: &StateSet) -> Verdict {
    check_states(&task(model), set, 1, None).map(|accepted| accepted.holds)
}

const GRID: &str = "global x: 0..69  global y: 0..69  init x = 0  init y = 0
    rule { set x = (+ x 1) } rule { set y = (+ y 1) }";

#[test]
fn every_state_of_a_long_list_is_looked_at() {
    let rows = iproduct!(0..70, 0..70).map(|(x, y)| [x, y]).collect_vec();
    let avoiding =
        |[x, y]: [u64; 2]| format!("{GRID} property p unreachable {{ at () when (and (= x {x}) (= y {y})) }}");
    assert_eq!(prove(&avoiding([70, 0]), &listing([127; 2], &rows)), Ok(true));
    for at in [1, 300, 2047, 2048, 3000, 4500, 4899] {
        assert_refused(prove(&avoiding(rows[at]), &listing([127; 2], &rows)), "bad");
        let fewer = [&rows[..at], &rows[at + 1..]].concat();
        assert_refused(prove(&avoiding(rows[at]), &listing([127; 2], &fewer)), "left out");
    }
    assert_refused(prove(&format!("{GRID} property p deadlock_free"), &listing([127; 2], &rows)), "deadlock");
}

#[test]
fn every_rank_of_a_long_list_is_looked_at() {
    let model = format!("{GRID} property p never {{ state s initial accepting  edge s s when (< (+ x y) 138) }}");
    let rows = iproduct!(0..70, 0..70).map(|(x, y)| [x, y, 0]).collect_vec();
    let with_flat = |flat: usize| {
        let heights = rows.iter().enumerate().map(|(at, [x, y, _])| 200 - x - y + u64::from(at == flat));
        let ranks = words(heights.map(|height| height << 32));
        prove(&model, &StateSet { ranks, modes: vec![vec![0]], ..listing([127, 127, 0], &rows) })
    };
    assert_eq!(with_flat(0), Ok(true));
    [1, 300, 2047, 2048, 4899].into_iter().for_each(|flat| assert_refused(with_flat(flat), "does not fall"));
}

#[test]
fn a_value_that_its_field_cannot_hold_is_left_out() {
    let counter = |start: u8| {
        format!(
            "global x: 0..7  init x = {start}  rule {{ set x = (+ x 1) }} property p unreachable {{ at () when (= x 7) }}"
        )
    };
    let low = listing([3], &[[0], [1], [2], [3]]);
    assert_refused(prove(&counter(0), &low), "left out");
    assert_refused(prove(&counter(4), &low), "initial state");
    let twins = "global a: 0..3  global b: 0..3  initially (= (+ a b) 1)
        rule { when (and (= a 0) (= b 1)) set a = 3 } rule { when (and (= b 0) (= a 1)) set b = 3 }
        property p unreachable { at () when (= (+ a b) 4) }";
    let swaps = vec![vec![Exchange { cells: (0, 1), values: (0, 0) }]];
    assert_refused(
        prove(twins, &StateSet { swaps, ..listing([3, 1], &[[0, 1], [1, 1]]) }),
        "a reachable state is left out",
    );
}

#[test]
fn the_finder_is_not_believed() {
    let task = task("global x: bool  init x = false  rule { set x = true } property p unreachable { at () when x }");
    let finders: [&Finder; 3] = [&|_| Some(vec![0]), &|_| Some(vec![1]), &|_| Some(Vec::new())];
    for finder in finders {
        let set = listing([1], &[[0]]);
        let outcome =
            tribunal_kernel::check(&task, Exhibit::States(&set, finder, 1), &[], Limits::default(), &mut Plain);
        assert_refused(outcome.map(|accepted| accepted.holds), "left out");
    }
}

#[test]
fn no_modes_or_ranks_hide_an_accepting_cycle() {
    let model = "rule { } property p never { state s initial  state u accepting  edge s u  edge u s }";
    let forged = |mask, modes: &[u32], tails: &[&[u32]]| {
        let rows = (0..tails.len() as u64).map(|mode| [mode]).collect_vec();
        let (ranks, modes) = (words(0..tails.len() as u64), modes.iter().map(|mode| vec![*mode]).collect());
        let tails = tails.iter().map(|tail| tail.to_vec()).collect();
        prove(model, &StateSet { ranks, modes, tails, ..listing([mask], &rows) })
    };
    assert_refused(forged(0, &[0, 1], &[&[0]]), "left out");
    assert_refused(forged(1, &[5, 7], &[&[0], &[0]]), "initial state");
    assert_refused(forged(1, &[0, 1], &[&[0, 0], &[0, 1]]), "does not fall");
    assert_refused(forged(1, &[0, 1], &[&[5], &[5]]), "does not fall");
}

#[test]
fn a_list_proves_no_modal_formula_and_reduces_only_what_cannot_count_steps() {
    let thread = "procedure p location a  thread t runs p";
    assert_refused(
        prove(&format!("{thread} property p modal {{ no = atom false }}"), &listing([1], &[[0]])),
        "no modal",
    );
    let sections = vec![Section { states: 0, stubborn: Some(Stubborn::default()) }];
    let set = StateSet { sections, ..listing([1, 1], &[]) };
    for claim in ["ltl { a = atom true  b = next a }", "ltl fair { a = atom true }", "never { state s initial }"] {
        assert_refused(prove(&format!("{thread} property p {claim}"), &set), "allows no stubborn set");
    }
    assert_refused(prove(&format!("{thread} property p ltl {{ a = atom true }}"), &set), "initial state");
}

#[test]
fn a_cut_is_bad_and_an_end_is_no_deadlock() {
    let thread = "procedure p returns (r: 0..1) location a location gone cut why  thread t runs p";
    let model = |action: &str| format!("{thread} rule {{ from a {action} }} property p deadlock_free");
    assert_eq!(prove(&model("return (1)"), &listing([3], &[[0], [2]])), Ok(true));
    assert_refused(prove(&model("return (2)"), &listing([3], &[[0], [2]])), "deadlock");
    assert_refused(prove(&model("goto gone"), &listing([3], &[[0], [1]])), "leaves what is modelled");
    assert_refused(prove(&model("goto a spawn p"), &listing([3], &[[0]])), "calls or spawns");
    let calls = model("call wait").replace("location a", "location a location wait calls p resume a");
    assert_refused(prove(&calls, &listing([3], &[[0], [3]])), "calls or spawns");
}

#[test]
fn a_number_that_outgrows_a_word_settles_nothing() {
    let (large, never) = (1 << 40, "property p unreachable { at () when (= x 1) }");
    for rest in [
        format!("rule {{ when (< 0 (* x x)) set x = 1 }} {never}"),
        format!("rule {{ when (= (* x x) 0) }} rule {{ when (= (* x x) 1) }} {never}"),
        format!("rule {{ set x = (* x x) }} {never}"),
    ] {
        assert_refused(
            prove(&format!("global x: int  init x = {large} {rest}"), &listing([u64::MAX], &[[large]])),
            "outgrows",
        );
    }
    let watched = "property p never { state s initial accepting  edge s s when (< 0 (* x x)) }";
    let set = StateSet { ranks: words([0]), modes: vec![vec![0]], ..listing([u64::MAX, 0], &[[large, 0]]) };
    assert_refused(prove(&format!("global x: int  init x = {large} {watched}"), &set), "outgrows");
}

#[test]
fn each_successor_gets_the_automatons_next_mode() {
    let model = "global x: 0..3  rule { } property p never { state s initial accepting  state u  edge s u  edge u u }";
    let rows = iproduct!(0..2, 0..4).map(|(mode, x)| [x, mode]).collect_vec();
    let (ranks, modes) = (words(rows.iter().map(|[_, mode]| (1 - mode) << 32)), vec![vec![0], vec![1]]);
    assert_eq!(prove(model, &StateSet { ranks, modes, tails: vec![vec![0]], ..listing([3, 1], &rows) }), Ok(true));
}

#[test]
fn a_thread_has_its_own_locations_and_its_locals_may_change() {
    let threads =
        "procedure p (n: 0..1) location a location b  procedure q location elsewhere  thread t runs p  init t.n = 0";
    let model = |bad: &str| format!("{threads} rule {{ from a goto b set n = 1 }} property p unreachable {{ {bad} }}");
    assert_eq!(prove(&model("at () when (at t elsewhere)"), &listing([3, 1], &[[0, 0], [1, 1]])), Ok(true));
    assert_refused(prove(&model("at (b) when (= n 1)"), &listing([3, 1], &[[0, 0], [1, 0]])), "left out");
}
