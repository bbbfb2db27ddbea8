//! Random IMP programs that count for ever, and compare and copy their counters.

use fastrand::Rng;

/// Two threads, with an invariant or a fair temporal property.
pub fn counters(rng: &mut Rng) -> String {
    const STATEMENTS: [&str; 14] = [
        "X := X + 1;",
        "X := Y + 2;",
        "atomic { a := a + 1; b := b + 1; }",
        "X := Y;",
        "X := 0;",
        "await X != Y;",
        "await X - Y < 2;",
        "await X <= Y || flag;",
        "ring[(X % 2) as int] := Y;",
        "X := ring[(Y % 2) as int];",
        "flag := X % 3 == 1;",
        "flag := X + Y == 5;",
        "if flag { X := Y - 1; }",
        "assert X != Y + 3;",
    ];
    let sort = ["int", "int", "u16"][rng.usize(..3)];
    let mut text =
        format!("var a: {sort} = 0; var b: {sort} = 1; var ring: [{sort}; 2] = [0; 2]; var flag: bool = false;");
    for thread in ["p", "q"] {
        let body = String::from_iter((0..2).map(|_| {
            let [x, y] = if rng.bool() { ["a", "b"] } else { ["b", "a"] };
            STATEMENTS[rng.usize(..STATEMENTS.len())].replace('X', x).replace('Y', y)
        }));
        text += &format!("proc {thread}() {{ loop {{ {body} }} }} thread the_{thread} = {thread}();");
    }
    text + ["invariant apart: a != b + 2;", "ltl again: fair G F flag;"][rng.usize(..2)]
}
