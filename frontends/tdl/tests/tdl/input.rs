//! Faulty, untidy and large files.

use itertools::Itertools;
use tribunal_ir::validate_program;
use tribunal_syntax::Source;
use tribunal_tdl::{lower, lower_msr};

use crate::examples::example;
use crate::search::{Frontend, system, verdicts};

/// `^` stands before the place of the fault.
#[track_caller]
fn assert_refused(frontend: Frontend, marked: &str, cause: &str) {
    let error = frontend(&Source::new("model", &marked.replace('^', ""))).unwrap_err();
    assert!(error.message.contains(cause), "{marked}: {error}");
    assert_eq!(error.range.map(|range| range.start), marked.find('^'), "{marked}");
}

#[test]
fn faults_in_tdl_are_located() {
    for (body, cause) in [
        ("x := ^z;", "not a constant, a local of `T` or a name received"),
        ("^c := x;", "not a local of `T`"),
        ("c ? <m>; ^m := x;", "not a local of `T`"),
        ("^m ? <m>;", "not a constant"),
        ("x := c, ^x := c;", "two values"),
        ("c ! <x>; ^c ? <x>;", "at most one send or receive"),
        ("run T; ^run T;", "at most one `run`"),
        ("run ^U;", "no thread `U`"),
        ("run T with ^y := x;", "not a local of `T`"),
        ("when x = ^new;", "can only be assigned"),
        ("c ? <^new>;", "reserved"),
        ("c ! <^_>;", "no value"),
        ("x := ^1;", "no numbers"),
        ("x ^= c;", "expected `:=`"),
    ] {
        assert_refused(lower, &format!("const c; thread T(x) {{ s -> t {{ {body} }} }} start T;"), cause);
    }
    for (rest, cause) in [
        ("^", "expected a `start`"),
        ("start T; const ^c;", "a constant already"),
        ("start T; thread ^T() {}", "a thread `T` already"),
        ("start T; thread U(^c) {}", "a constant already"),
        ("start T; thread U(y, ^y) {}", "a local `y` already"),
        ("start T; unsafe u: T.^v;", "no location `v`"),
        ("start T; unsafe u: T.^s(a, b);", "has 1 local, and the pattern lists 2"),
        ("start T; unsafe u: T.s(a) : a != ^b;", "neither a constant nor an argument"),
        ("start T; unsafe u: T.s(a) : a != ^_;", "cannot be compared"),
        ("start T; unsafe u: T.s; unsafe ^u: T.t;", "a property `u` already"),
    ] {
        assert_refused(lower, &format!("const c; thread T(x) {{ s -> t {{}} }} {rest}"), cause);
    }
}

#[test]
fn faults_in_msr_are_located() {
    for (text, cause) in [
        ("p -> q.^", "expected a `start`"),
        ("start p. ^start q.", "a `start` already"),
        ("start p(0). ^p(x, y) -> q.", "has 1 argument on line 1, and 2 here"),
        ("start p. unsafe u: ^q.", "no rule mentions `q`"),
        ("start p(x) : x > ^y.", "neither a constant nor an argument"),
        ("start p(0). p(x) -> p(y) : y = x ^+ 1.", "expected `.`"),
        ("start p(^1z).", "not a number"),
    ] {
        assert_refused(lower_msr, text, cause);
    }
}

#[test]
fn a_port_with_no_partner_gets_a_warning() {
    let text = "const c; thread T(x) { s -> t { c ! <x>; } s -> t { c ? <x, _>; } } start T, T;";
    let warnings = lower(&Source::new("model", text)).unwrap().warnings;
    let expected = ["nothing receives 1 name on this channel", "nothing sends 2 names on this channel"];
    assert_eq!(warnings.iter().map(|warning| &warning.message).collect_vec(), expected);
}

#[test]
fn an_untidy_file_means_the_same() {
    for (name, threads) in [("session_bug.tdl", 2), ("ticket_bug.msr", 4)] {
        let (frontend, text) = example(name);
        let untidy = text.trim_end().replace('\n', "\r\n").replace("  ", "\t").replace("wait", "waït");
        assert_eq!(verdicts(frontend, &format!("\u{feff}{untidy}"), threads), verdicts(frontend, &text, threads));
    }
}

#[test]
fn a_damaged_file_is_refused_or_lowers_to_a_valid_model() {
    let mut rng = fastrand::Rng::with_seed(4);
    let mut accepted = 0;
    for (frontend, text) in ["coherence.tdl", "broker.tdl", "challenge.msr"].map(example) {
        let words = text.split_inclusive(|c: char| !c.is_alphanumeric()).collect_vec();
        for _ in 0..2000 {
            let mut damaged = words.clone();
            damaged[rng.usize(..words.len())] = if rng.bool() { words[rng.usize(..words.len())] } else { "" };
            if let Ok(lowered) = frontend(&Source::new("model", &damaged.concat())) {
                assert_eq!(validate_program(&lowered.program), Ok(()), "{}", damaged.concat());
                accepted += 1;
            }
        }
    }
    assert!(accepted > 500);
}

#[test]
fn long_files_are_lowered() {
    let count = 50_000;
    let constants = (0..count).map(|n| format!("c{n}")).join(", ");
    let arrows = (0..count).map(|n| format!("s{n} -> t {{ c{n} ! <new>; }}\nt -> s{n} {{ c{n} ? <x>; }}")).join("\n");
    let text = format!("const {constants}; thread T(x) {{ {arrows} }} start T, T;");
    assert_eq!(system(lower, &text).model.rules.len(), count);

    let chain = (0..count).map(|n| format!("x{n} = x{}", n + 1)).join(", ");
    let model = system(lower_msr, &format!("start p(0). p(x{count}) -> p(x0) : {chain}.")).model;
    assert!(model.rules.values().exactly_one().is_ok_and(|rule| rule.choices.is_empty()));
}

#[test]
fn too_many_pairs_are_refused() {
    let text = format!("thread T(x) {{ {} }} start T;", "s -> s { x ! <>; } s -> s { x ? <>; }".repeat(20_000));
    assert!(lower(&Source::new("model", &text)).unwrap_err().message.contains("more than 4000000 parts"));
}
