//! Termination and liveness with no finite state space.

use fastrand::Rng;

use crate::support::{Sandbox, assert_has, example};

fn verdicts(model: &str, backend: &str) -> String {
    Sandbox::with("m.imp", model).verdicts(&["m.imp", "--backend", backend])
}

#[test]
fn measures_are_found_for_loops_and_recursions() {
    let nested = "proc p(a: int, b: int) ensures true { var x = a; var y = b;
        while x > 0 { if y > 0 { y := y - 1; } else { x := x - 1; havoc y; } } }";
    let phases =
        "proc p(a: int, b: int) ensures true { var x = a; var y = b; while x > 0 { x := x + y; y := y - 1; } }";
    let recursive = "proc p(n: int) -> int requires n >= 0 ensures result == 3 * n {
        if n == 0 { return 0; } return p(n - 1) + 3; }";
    for backend in ["pdr", "lazy"] {
        [nested, phases, recursive].iter().for_each(|model| assert_has(verdicts(model, backend), "p=holds"));
    }
    let hinted = nested.replace("while x > 0 {", "while x > 0 decreases x, y {");
    assert_has(verdicts(&hinted, "pdr"), "p=holds");
}

#[test]
fn a_counter_that_grows_for_ever_leaves_liveness_decidable() {
    let model = "var served = 0; var asked: bool = false;
        proc client() { loop { await !asked; asked := true; } }
        proc server() { loop { await asked && served >= 0; served := served + 1; asked := false; } }
        thread c = client(); thread s = server();
        ltl answered: fair G (asked -> F !asked);";
    assert_eq!(verdicts(model, "pdr"), "answered=holds");
    assert_eq!(verdicts(&model.replace("served >= 0", "served < 3"), "pdr"), "answered=violated");
}

#[test]
fn a_thread_that_is_cut_off_makes_no_run_fair() {
    let model = r#"tir 1
        global n: int  global done: bool
        procedure p  location a  location c cut "not modelled"
        procedure q  location b
        thread t runs p  thread u runs q
        init n = 1  init done = false
        rule { from a goto c }
        rule { from b goto b when (> n 0) set n = (+ n 1) }
        property live ltl fair { x = atom done  y = eventually x }"#;
    assert_eq!(Sandbox::with("m.tir", model).verdicts(&["m.tir", "--backend", "pdr"]), "live=unknown");
}

fn random_model(rng: &mut Rng) -> String {
    let test =
        |rng: &mut Rng| format!("{} {} {}", ["x", "y"][rng.usize(..2)], ["==", "!="][rng.usize(..2)], rng.u8(..3));
    let thread = |rng: &mut Rng, name| {
        let statements = (0..2).map(|_| match rng.u8(..4) {
            0 => format!("await {};", test(rng)),
            1 => format!("if {} {{ break; }}", test(rng)),
            2 => format!("y := {};", ["x", "0", "2"][rng.usize(..3)]),
            _ => "x := (x + 1) % 3;".into(),
        });
        format!("proc {name}() {{ loop {{ {} }} }} thread t{name} = {name}();\n", String::from_iter(statements))
    };
    let (threads, [p, q]) = ([thread(rng, "a"), thread(rng, "b")].concat(), [test(rng), test(rng)]);
    let formulas = [format!("G F {p}"), format!("F G {p}"), format!("G ({p} -> F {q})"), format!("({p}) U ({q})")];
    let fair = ["", "fair"][rng.usize(..2)];
    format!("var x: 0..2 = 0; var y: 0..2 = 0;\n{threads}ltl p: {fair} {};", formulas[rng.usize(..4)])
}

#[test]
fn liveness_by_termination_agrees_with_the_explicit_search() {
    let (mut rng, mut seen) = (Rng::with_seed(21), Vec::new());
    for _ in 0..24 {
        let model = random_model(&mut rng);
        let sandbox = Sandbox::with("m.imp", &model);
        let [explicit, symbolic] = ["cndfs", "pdr"].map(|backend| {
            sandbox.verdicts(&["m.imp", "--property", "p", "--backend", backend]).replace("vacuous", "holds")
        });
        assert_eq!(explicit, symbolic, "{model}");
        seen.push(explicit);
    }
    assert!(
        ["p=holds", "p=violated"].iter().all(|verdict| seen.iter().filter(|it| it == verdict).count() >= 4),
        "{seen:?}"
    );
}

#[test]
fn counters_that_grow_together_leave_a_finite_search() {
    let model = std::fs::read_to_string(example("imp/tickets.imp")).unwrap();
    assert_eq!(verdicts(&model, "cndfs"), "one_at_a_time=holds goes_on=holds served=holds");
    let unfair = Sandbox::with(
        "m.imp",
        model.replace("fair G", "G").replace("thread c", "proc idle() { loop { skip; } } thread i = idle(); thread c"),
    );
    assert_has(
        unfair.verdicts(&["m.imp", "--backend", "cndfs", "--property", "served", "--steps", "20000"]),
        "served=violated",
    );
}

#[test]
fn a_counter_whose_size_matters_is_not_kept_near_zero() {
    // Each fails only once a word wraps.
    for claim in ["tail <= head", "(head - tail) % 3 == (head % 3 + 3 - tail % 3) % 3", "head + head != 2 || tail < 2"]
    {
        let model = format!(
            "var head: u32 = 0; var tail: u32 = 0; invariant claim: {claim};
            loop {{ head := head + 1; tail := tail + 1; }}"
        );
        let arguments = ["m.imp", "--backend", "cndfs", "--property", "claim", "--steps", "20000"];
        assert_eq!(Sandbox::with("m.imp", &model).verdicts(&arguments), "claim=unknown", "{claim}");
    }
}
