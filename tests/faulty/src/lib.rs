//! A backend that misbehaves in the way that its property is named, or that `FAULTY` says.

use tribunal_plugin::ir::evidence::{Evidence, Invariant, Step, Trace};
use tribunal_plugin::ir::{Feature, Id, RuleId, Task, Terms, ThreadId};
use tribunal_plugin::{Backend, Capabilities, Host, Unknown};

struct Faulty;

fn is_told(fault: &str) -> bool {
    std::env::var("FAULTY").is_ok_and(|told| told == fault)
}

impl Backend for Faulty {
    fn describe(&self) -> Capabilities {
        assert!(!is_told("panics on loading"), "no description");
        Capabilities::new("faulty", "misbehaves", [Feature::Unreachability, Feature::BitVectors])
    }

    fn decide(&self, task: &Task, host: &Host) -> Result<Evidence, Unknown> {
        host.report(&[("attempts", 7)]);
        let trace = |steps| Ok(Evidence::Trace(Trace { start: Vec::new(), steps }));
        match &task.property.name[..] {
            _ if is_told("refuses") => Err(Unknown::Unsupported("not this one".into())),
            "panics" => panic!("out of ideas"),
            "aborts" => std::process::abort(),
            "exits" => std::process::exit(0),
            "spins" => loop {
                std::hint::spin_loop();
            },
            "eats_memory" => loop {
                std::hint::black_box(vec![1u8; 1 << 20].leak());
            },
            "chatters" => {
                println!("{{ not a message");
                tracing::info!("thinking aloud");
                Err(Unknown::gave_up("nothing to add"))
            }
            "false_trace" => trace(Vec::new()),
            "wild_trace" => {
                trace(vec![Step { rule: RuleId::new(9999), threads: vec![ThreadId::new(77)], choices: Vec::new() }])
            }
            "false_exhaustion" => Ok(Evidence::Exhaustion { states: 1 }),
            "huge_exhaustion" => Ok(Evidence::Exhaustion { states: u64::MAX }),
            _ => Ok(Evidence::Invariant(Invariant {
                terms: Terms::with_variables_of(&task.model.terms),
                ..Invariant::default()
            })),
        }
    }
}

tribunal_plugin::export_backend!(Faulty);
