//! With one thread, `atomic` must not change how a block can end. The two lowerings share little:
//! one merges paths and inlines calls, and the other makes locations and saves operands.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::search::{Graph, lower};

const PRELUDE: &str = "
    var x: 0..3; var y: -1..1; var a: [0..3; 2] = [1, 2]; var outcome = 0;
    proc f(n: int) -> 0..3 { if n < 0 { return x; } x := n % 4; if x == 1 { y := 0; return 3; } return n / 2; }";

fn number(rng: &mut Rng, depth: u32) -> String {
    match if depth == 0 { rng.u32(..4) } else { rng.u32(..10) } {
        0 => rng.u32(..3).to_string(),
        which @ 1..4 => ["x", "y", "k"][which as usize - 1].to_owned(),
        4 => format!("a[{}]", number(rng, depth - 1)),
        5 | 6 => format!("f({})", number(rng, depth - 1)),
        7 => format!(
            "(if {} {{ {} }} else {{ {} }})",
            truth(rng, depth - 1),
            number(rng, depth - 1),
            number(rng, depth - 1)
        ),
        _ => {
            format!("({} {} {})", number(rng, depth - 1), rng.choice(['+', '-', '/']).unwrap(), number(rng, depth - 1))
        }
    }
}

fn truth(rng: &mut Rng, depth: u32) -> String {
    match rng.u32(..8) {
        0 => "(*)".to_owned(),
        1..4 if depth > 0 => {
            format!("({} {} {})", truth(rng, depth - 1), rng.choice(["&&", "||", "->"]).unwrap(), truth(rng, depth))
        }
        _ => format!("{} {} {}", number(rng, depth), rng.choice(["<", "==", "!=", ">="]).unwrap(), number(rng, 0)),
    }
}

fn block(rng: &mut Rng, depth: u32) -> String {
    let statement = |rng: &mut Rng| match rng.u32(..if depth == 0 { 8 } else { 13 }) {
        0 | 1 => format!("{} := {};", rng.choice(["x", "y", "k", "a[x / 2]"]).unwrap(), number(rng, 2)),
        2 => format!("var k = {};", number(rng, 1)),
        3 => "havoc y;".to_owned(),
        4 => format!("assert {};", truth(rng, 1)),
        5 => format!("assume x != {};", rng.u32(..4)),
        6 | 7 => format!("if {} {{ {}; }}", truth(rng, 1), rng.choice(["break", "continue", "return"]).unwrap()),
        8 | 9 => format!("if {} {}", truth(rng, 1), block(rng, depth - 1)),
        _ => {
            let [first, second, third] = [(); 3].map(|()| block(rng, depth - 1));
            format!("if {} {first} else if {} {second} else {third}", truth(rng, 1), truth(rng, 0))
        }
    };
    format!("{{\n{}\n}}", (0..rng.u32(..4)).map(|_| statement(rng)).collect::<Vec<_>>().join("\n"))
}

/// The globals of each run that finishes, and the properties that are violated.
fn endings(body: &str) -> (BTreeSet<String>, String) {
    let program = lower(&format!(
        "{PRELUDE} proc p(k: int) {{ while outcome == 0 {{ outcome := 1; {body} outcome := 2; }} outcome := outcome + 10 * k + 5; }} p(1);"
    ));
    let graph = Graph::of(&program.systems[0].model);
    let finished = graph.states.iter().filter(|state| graph.interpreter.has_finished(state));
    (
        finished.map(|state| format!("{:?}", state.globals)).collect(),
        crate::search::verdicts(&program).replace("vacuous", "holds"),
    )
}

#[test]
fn atomic_blocks_end_as_their_steps_do() {
    let mut rng = Rng::with_seed(7);
    for _ in 0..400 {
        let body = block(&mut rng, 2);
        if body.matches(['*', 'h']).count() <= 6 {
            assert_eq!(endings(&format!("atomic {body}")), endings(&body), "in {body}");
        }
    }
}
