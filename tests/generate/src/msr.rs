//! Random rewriting of facts about terms, as text.

use fastrand::Rng;

use crate::{one_in, pick};

const PREDICATES: [&str; 3] = ["p", "q", "r"];

pub fn msr(rng: &mut Rng) -> String {
    let mut text = format!("const a, b.\nstart p({}) | q({}).\n", term(rng, &["a", "b"]), term(rng, &["a", "b"]));
    for _ in 0..rng.u8(1..4) {
        let read = &["x", "y"][..rng.usize(1..=2)];
        let taken = Vec::from_iter(read.iter().map(|variable| fact(rng, &[variable], &PREDICATES[..2])));
        let (is_new, mut leaves) = (one_in(rng, 3), [read, &["a"]].concat());
        leaves.extend(is_new.then_some("n"));
        let mut made = Vec::from_iter((0..rng.u8(1..3)).map(|_| fact(rng, &leaves, &PREDICATES)));
        made.extend(is_new.then(|| fact(rng, &["n"], &PREDICATES)));
        text += &format!("{} -> {}{}.\n", taken.join(" | "), made.join(" | "), if is_new { " : new n" } else { "" });
    }
    text += &format!("{} -> {}.\n", fact(rng, &["x"], &PREDICATES[..2]), fact(rng, &["x", "a"], &["r"]));
    text + &format!("unsafe bad: {} | {}.\n", fact(rng, &["x", "b"], &["r"]), fact(rng, &["x", "a"], &PREDICATES))
}

fn fact(rng: &mut Rng, leaves: &[&str], predicates: &[&str]) -> String {
    format!("{}({})", pick(rng, predicates), term(rng, leaves))
}

fn term(rng: &mut Rng, leaves: &[&str]) -> String {
    match rng.u8(..6) {
        0 => format!("f({})", pick(rng, leaves)),
        1 => format!("g({}, {})", pick(rng, leaves), pick(rng, &[leaves[0], "b"])),
        _ => pick(rng, leaves).into(),
    }
}
