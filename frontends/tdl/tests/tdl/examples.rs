//! Each example gives its known answer among a few threads.

use tribunal_ir::{Program, text};
use tribunal_tdl::{lower, lower_msr};

use crate::search::{Frontend, system, verdicts};

const EXAMPLES: [(&str, usize, &str); 12] = [
    ("broker.tdl", 6, "shared_job=holds misdelivery=holds"),
    ("broker_bug.tdl", 6, "shared_job=holds misdelivery=violated"),
    ("challenge.msr", 4, "mismatch=holds"),
    ("challenge.tdl", 4, "mismatch=holds"),
    ("challenge_public.tdl", 5, "mismatch=violated"),
    ("challenge_vacuous.tdl", 4, "mismatch=vacuous"),
    ("coherence.tdl", 5, "two_writers=holds stale_copy=holds"),
    ("coherence_bug.tdl", 4, "two_writers=violated stale_copy=violated"),
    ("session.tdl", 2, "mismatch=holds"),
    ("session_bug.tdl", 2, "mismatch=violated"),
    ("ticket.msr", 6, "mutex=holds"),
    ("ticket_bug.msr", 4, "mutex=violated"),
];

pub fn example(name: &str) -> (Frontend, String) {
    let text = std::fs::read_to_string(format!("{}/../../examples/tdl/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    (if name.ends_with(".msr") { lower_msr } else { lower }, text)
}

#[test]
fn a_bounded_search_gives_the_known_answers() {
    for (name, threads, expected) in EXAMPLES {
        let (frontend, text) = example(name);
        assert_eq!(verdicts(frontend, &text, threads), expected, "{name}");
    }
}

#[test]
fn the_text_form_keeps_them() {
    for (name, ..) in EXAMPLES {
        let (frontend, text) = example(name);
        let printed = text::print(&Program { systems: vec![system(frontend, &text)] });
        assert_eq!(text::print(&text::parse("printed.tir", &printed).unwrap()), printed);
    }
}
