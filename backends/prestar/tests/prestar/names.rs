//! Threads with names, through order constraints.

use tribunal_ir::Task;
use tribunal_ir::evidence::Evidence;
use tribunal_kernel::Limits;
use tribunal_plugin::{Backend, Host, Settings};
use tribunal_prestar::Prestar;
use tribunal_syntax::Source;

/// Evidence that was found, and accepted, with no solver at hand.
fn decide_natively(task: &Task, steps: u64) -> Option<Evidence> {
    let mut settings = Settings::default();
    settings.steps = Some(steps);
    let evidence = Prestar.decide(task, &Host::new(settings, None)).ok()?;
    assert_eq!(tribunal_kernel::check(task, &evidence, &[], Limits::default()).err(), None);
    Some(evidence)
}

#[test]
fn the_protocols_hold_and_their_faulty_twins_do_not() {
    let right = ["challenge.tdl", "challenge.msr", "session.tdl", "broker.tdl", "coherence.tdl", "ticket.msr"];
    let faulty = ["challenge_public.tdl", "session_bug.tdl", "broker_bug.tdl", "coherence_bug.tdl", "ticket_bug.msr"];
    for name in right.into_iter().chain(faulty) {
        let text =
            std::fs::read_to_string(format!("{}/../../examples/tdl/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let lower = if name.ends_with("msr") { tribunal_tdl::lower_msr } else { tribunal_tdl::lower };
        let program = lower(&Source::new(name, &text)).unwrap().program;
        let verdicts = program.tasks().map(|task| decide_natively(&task, 50_000).expect(name).is_proof());
        assert_eq!(verdicts.filter(|holds| !holds).count() == 0, right.contains(&name), "{name}");
    }
}
