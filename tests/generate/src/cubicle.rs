//! Random systems of any number of processes, as Cubicle text.

use fastrand::Rng;

pub fn cubicle(rng: &mut Rng) -> String {
    let state = |rng: &mut Rng| ["A", "B", "C", "D"][rng.usize(..4)];
    let test = |rng: &mut Rng, who: &str| match rng.u8(..8) {
        0 => format!("Flag = {}", ["True", "False"][rng.usize(..2)]),
        1 => format!("Turn {} {who}", ["=", "<>"][rng.usize(..2)]),
        2..5 => format!("S[{who}] = {}", state(rng)),
        _ => format!("S[{who}] <> {}", state(rng)),
    };
    let mut text = String::from("type s = A | B | C | D var Flag : bool var Turn : proc array S[proc] : s\n");
    text += &format!(
        "init (p) {{ S[p] = A && Flag = False }} unsafe (p q) {{ S[p] = D && S[q] = {} }}\n",
        ["C", "D"][rng.usize(..2)]
    );
    for (number, (from, to)) in
        [("A", "B"), ("B", "C"), ("C", "D"), ("D", "A"), (state(rng), state(rng))].into_iter().enumerate()
    {
        let (names, guard) = match rng.u8(..6) {
            0 => ("p q", test(rng, "q")),
            1 => ("p", test(rng, "p")),
            2 => ("p", format!("forall_other r. r {} p || {}", ["<", ">"][rng.usize(..2)], test(rng, "r"))),
            _ => ("p", format!("forall_other r. {}", test(rng, "r"))),
        };
        let update = match rng.u8(..3) {
            0 => format!("S[r] := case | r = p : {to} | {} : {} | _ : S[r]", test(rng, "r"), state(rng)),
            _ => format!("S[p] := {to}"),
        };
        let more = ["", "Flag := True", "Flag := False", "Turn := p", "Turn := ."][rng.usize(..5)];
        text +=
            &format!("transition t{number} ({names}) requires {{ S[p] = {from} && {guard} }} {{ {update}; {more} }}\n");
    }
    text
}
