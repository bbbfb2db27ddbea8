//! Applets whose verdicts are known.

use tribunal_ir::evidence::Evidence;

use crate::{decide, judge, tasks, verdicts};

const PURSE: &str = include_str!("../../../../examples/ctg/purse.ctg");
const FIXED: &str = include_str!("../../../../examples/ctg/purse_fixed.ctg");
const WEAK: &str = include_str!("../../../../examples/ctg/purse_weak.ctg");

#[track_caller]
fn check(text: &str, expected: &str) {
    assert_eq!(verdicts(tasks(text)), expected);
}

#[test]
fn the_examples() {
    check(PURSE, "private_log=violated spec.Purse=holds spec.AirFrance=holds spec.RentACar=violated by_parts=holds");
    check(FIXED, "private_log=holds spec.Purse=holds spec.AirFrance=holds spec.RentACar=holds by_parts=holds");
    check(WEAK, "by_parts=violated");
    check(
        include_str!("../../../../examples/ctg/patterns.ctg"),
        "confidential=holds exclusive=holds segregated=violated authenticated=holds never_wipes=violated",
    );
}

#[test]
fn within_matches_on_the_stack_where_the_call_site_ends_it_too_early() {
    // The inner call of `m` returns to the same site as the outer, which then calls `x`.
    check(
        "applet A {
           method top { a: call step -> b; b: return; }
           private method step { a: call m -> b; b: return; }
           private method m { a: return; a -> c; c: call step -> d; d: call x -> e; e: return; }
           private method x { a: return; }
         }
         property stack: [_ call? A.top] [_ call _] within A.m cannotcall A A.x;
         property site: [_ call? A.top] [_ call _] forall s. [s call A.m]
           nu X. cannotcall A A.x && [tau] X && [_ call _] X && forall w. [_ ret w] (w = s || X);",
        "stack=violated site=holds",
    );
}

#[test]
fn an_exception_closes_within_and_does_not_satisfy_before() {
    check(
        "applet A {
           method careful { a: call check -> b else c catch c; b: call key -> c; c: return; }
           method deaf { a: call check -> b; b: call key -> c; c: return; }
           method rash { a: call check -> c catch b; b: call key -> c; c: return; }
           private method check { a: return true; a: return false; a: throw; }
           private method key { a: return; }
         }
         property careful: A.careful never triggers A.key before A.check returns true;
         property called: A.deaf never triggers A.key before A.check;
         property deaf: A.deaf never triggers A.key before A.check returns true;
         property rash: A.rash never triggers A.key before A.check;
         property closed: A.check never triggers A.key;",
        "careful=holds called=holds deaf=violated rash=violated closed=holds",
    );
}

#[test]
fn an_open_applet_does_whatever_its_spec_allows() {
    let system = "applet Host { method run { a: call Guest.visit -> b; b: return; } method secret { a: return; } }
                  open applet Guest { method visit; }
                  property p: Host.run never triggers Host.secret;";
    check(system, "p=violated");
    check(&format!("{system} spec Guest: always within Guest.visit callsextonly {{}};"), "p=holds");
    // A further private method is the applet's too.
    check(&format!("{system} spec Guest: always [Guest.visit call! _] false;"), "p=violated");
}

#[test]
fn a_spec_sees_only_its_own_applet() {
    check(
        "applet A { method m { a: call B.n -> b; b: return; } method k { a: return; } }
         applet B { method n { a: return; } method o { a: return; } }
         applet C { method m { a: call B.n -> b; b: return; } }
         spec A: A.m never triggers B.o;
         spec A: always [_ call! B.n] (!active && [_ ret? _] active);
         spec C: always within C.m [_ call? _] false;",
        "spec.A=holds spec.C=violated",
    );
}

#[test]
fn an_assumption_about_unknown_points_proves_nothing() {
    let spec = "always forall s. [s call! _] [s call? _] false";
    check(
        &format!("open applet A {{ method m; }} spec A: {spec}; decomposition d: true; decomposition e: [*] false;"),
        "d=unknown e=violated",
    );
}

#[test]
fn the_proof_of_a_decomposition_outlasts_the_code_and_not_the_specs() {
    let last = |text: &str| tasks(text).pop().unwrap();
    let before = WEAK.to_owned() + "spec Purse: always within Purse.getTrs callsextonly {};";
    let proof = decide(&last(&before.replace("method refresh;", "")));
    assert!(matches!(proof, Evidence::Sequents(_)));
    assert_eq!(judge(&last(PURSE), &proof), Ok(()));
    assert_eq!(judge(&last(FIXED), &proof), Ok(()));
    assert!(
        judge(&last(&FIXED.replace("getBalance callsextonly {}", "getBalance callsextonly {Purse.getTrs}")), &proof)
            .is_err()
    );
}

#[test]
fn the_proof_grows_in_step_with_the_graph() {
    let size = |methods: usize| {
        let method = |n| {
            format!(
                "private method m{n} {{ a -> c; a -> b; b: call m{} -> d; d: call m{} -> c; c: return; }}\n",
                (n + 1) % methods,
                n / 2
            )
        };
        let text = format!(
            "applet A {{ method top {{ a: call m0 -> b; b: return; }} private method key {{ a: return; }} {} }}
             property p: A.m1 never triggers A.key;",
            String::from_iter((0..methods).map(method))
        );
        let Evidence::Sequents(proof) = decide(&tasks(&text)[0]) else { panic!("it holds") };
        proof.lemmas.concat().len()
    };
    assert!(size(20_000) <= 10 * size(2000));
}

#[test]
fn a_deep_scenario_replays() {
    let chain = (0..50_000).map(|n| format!("private method m{n} {{ a: call m{} -> b; b: return; }}\n", n + 1));
    let text = format!(
        "applet A {{ method top {{ a: call m0 -> a; }} {} private method m50000 {{ a: return; }} }}
         property p: A.top never triggers A.m50000;",
        String::from_iter(chain)
    );
    assert_eq!(decide(&tasks(&text)[0]).trace().map(|trace| trace.steps.len()), Some(50_002));
}
