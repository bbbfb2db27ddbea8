//! What each construct means.

use tribunal_tdl::{lower, lower_msr};

use crate::search::verdicts;

/// Whether `P(x, y)` takes this transition, with `Q(x, y)` offering that one, and then meets the constraint.
/// There `x` and `y` are the locals of `P`, and `u` and `v` those of `Q`.
fn can(body: &str, offer: &str, constraint: &str) -> bool {
    let text = format!(
        "const a, b; thread P(x, y) {{ s -> t {{ {body} }} }} thread Q(x, y) {{ s -> s {{ {offer} }} }} start P, Q;
         unsafe it: P.t(x, y) | Q.s(u, v) : {constraint};"
    );
    verdicts(lower, &text, 3) == "it=violated"
}

#[test]
fn statements_run_in_order_and_a_list_of_assignments_at_once() {
    assert!(can("", "", "x = bot, y = bot"));
    assert!(can("x := a; y := x;", "", "x = a, y = a"));
    assert!(can("x := a, y := b; x := y, y := x", "", "x = b, y = a"));
    assert!(can("when x = bot; x := a; when x = a, x != b;", "", "true"));
    assert!(!can("x := a; when x = bot;", "", "true"));
    assert!(!can("when a = b;", "", "true"));
}

#[test]
fn a_new_name_is_like_no_other() {
    assert!(can("x := new, y := new;", "x := new;", "x != y, u != bot"));
    for clash in ["x = y", "x = a", "x = b", "x = bot", "x = u", "y = u", "y < x"] {
        assert!(!can("x := new, y := new;", "x := new;", clash), "{clash}");
    }
    assert!(can("a ! <new>; x := new;", "a ? <x>; y := new;", "u < x, x < v"));
    assert!(!can("a ! <new>; x := new;", "a ? <x>; y := new;", "x = v"));
}

#[test]
fn a_rendezvous_needs_two_threads_one_channel_and_one_length() {
    assert!(can("a ! <a, b>;", "a ? <y, x>;", "u = b, v = a"));
    assert!(can("x ! <>;", "bot ? <>;", "true"));
    assert!(can("x := a; x ! <b>;", "a ? <m>; x := m;", "u = b"));
    assert!(can("a ? <x>; when x != bot;", "x := new; a ! <x>;", "x = u"));
    assert!(!can("a ! <a>;", "b ? <x>;", "true"));
    assert!(!can("a ! <a>;", "x ? <x>;", "true"));
    assert!(!can("a ! <a>;", "a ? <x, y>;", "true"));
    let alone = "thread P() { s -> t { bot ! <>; } s -> t { bot ? <>; } } unsafe it: P.t; start P";
    assert_eq!(verdicts(lower, &format!("{alone};"), 2), "it=vacuous");
    assert_eq!(verdicts(lower, &format!("{alone}, P;"), 2), "it=violated");
}

#[test]
fn a_receive_can_test_its_message() {
    assert!(can("a ? <b, _, m, m>;", "a ! <b, b, a, a>;", "true"));
    assert!(can("when m = b; a ? <m>;", "a ! <b>;", "true"));
    assert!(!can("a ? <b>;", "a ! <a>;", "true"));
    assert!(!can("a ? <m, m>;", "a ! <a, b>;", "true"));
    assert!(!can("a ? <m>; when m != b;", "a ! <b>;", "true"));
}

#[test]
fn a_spawned_thread_starts_with_what_it_is_given() {
    let text = "const a; thread M(x) { s -> t { x := new; run W with y := x; x := a; } } thread W(x, y) {} start M;
        unsafe given: W.init(bot, y) | M.t(a) : y != bot, y != a; unsafe stale: W.init(_, a); unsafe two: W.init | W.init;";
    assert_eq!(verdicts(lower, text, 4), "given=violated stale=holds two=holds");
}

#[test]
fn keywords_can_name_locations_and_locals() {
    let text = "thread T(run, when) { start -> new { run := new; when := run; } new -> thread; } start T;
        unsafe it: T.thread(x, x) : x != bot;";
    assert_eq!(verdicts(lower, text, 1), "it=violated");
}

#[test]
fn rewriting_matches_repeated_variables_and_constants() {
    let rules = "p(x) | q(x) -> same. p(0) -> zero. unsafe same: same. unsafe zero: zero.";
    assert_eq!(verdicts(lower_msr, &format!("start p(0) | q(0). {rules}"), 2), "same=violated zero=violated");
    assert_eq!(verdicts(lower_msr, &format!("const c. start p(c), q(1). {rules}"), 2), "same=vacuous zero=vacuous");
    assert_eq!(verdicts(lower_msr, &format!("start p(x) | q(y) : x > y. {rules}"), 2), "same=vacuous zero=vacuous");
    assert_eq!(verdicts(lower_msr, &format!("start p(x) | q(x) : x > 0. {rules}"), 2), "same=violated zero=vacuous");
}

#[test]
fn the_order_is_dense_and_starts_at_zero() {
    let text = "start s. s -> p(x, y) : 1 < x, x < y, y < 0x2. s -> q(x) : x < 0. s -> r(_, z).
        unsafe between: p(_, _). unsafe below: q(_). unsafe free: r(x, y) : x > y, y > 2.";
    assert_eq!(verdicts(lower_msr, text, 1), "between=violated below=vacuous free=violated");
}

#[test]
fn equations_define_new_variables_in_any_order() {
    let text = "start p(1, 2). p(x, y) -> q(a, b, c, d) : a = m, m = y, x = b, c = d.
        unsafe swapped: q(2, 1, z, z). unsafe apart: q(_, _, c, d) : c != d. unsafe kept: q(a, _, _, _) : a != 2.";
    assert_eq!(verdicts(lower_msr, text, 1), "swapped=violated apart=holds kept=holds");
    let clash = "start p(1, 2). p(x, y) -> q(a) : a = x, a = y. unsafe it: q(_).";
    assert_eq!(verdicts(lower_msr, clash, 1), "it=vacuous");
}
