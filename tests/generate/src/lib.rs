//! Seeded random models and properties: in the IR, with small finite state spaces, and in each language.

mod counters;
mod ctg;
mod cubicle;
mod imp;
pub mod large;
mod modal;
mod model;
mod msr;
mod property;
mod sd;
mod tdl;
mod term;
mod walk;

pub use counters::counters;
pub use ctg::{APPLETS, METHODS, applets, ctg};
pub use cubicle::cubicle;
pub use imp::imp;
pub use modal::modal;
pub use model::model;
pub use msr::msr;
pub use property::{Kind, property};
pub use sd::sd;
pub use tdl::tdl;
pub use walk::walk;

/// What a model may use. The default is one thread over bools and ranges under linear arithmetic.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub threads: bool,
    /// Several threads may run one procedure.
    pub shared_procedures: bool,
    pub rendezvous: bool,
    pub threadless_rules: bool,
    pub choices: bool,
    /// Free globals and thread parameters, and an initial constraint.
    pub free_initial_values: bool,
    pub bit_vectors: bool,
    pub vectors: bool,
    pub nonlinear: bool,
    pub quantifiers: bool,
    /// Threads may exit, or return from their last frame.
    pub endings: bool,
    pub end_locations: bool,
    /// Rules may read named threads' locations and locals.
    pub named_reads: bool,
    /// Calls without recursion, with results and exceptional returns.
    pub calls: bool,
}

impl Options {
    pub const ALL: Options = Options {
        threads: true,
        shared_procedures: true,
        rendezvous: true,
        threadless_rules: true,
        choices: true,
        free_initial_values: true,
        bit_vectors: true,
        vectors: true,
        nonlinear: true,
        quantifiers: true,
        endings: true,
        end_locations: true,
        named_reads: true,
        calls: true,
    };
}

fn pick<T: Clone>(rng: &mut fastrand::Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

fn one_in(rng: &mut fastrand::Rng, n: u32) -> bool {
    rng.u32(..n) == 0
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use tribunal_ir::interpreter::Interpreter;
    use tribunal_ir::{Claim, Shape};

    use super::*;

    #[test]
    fn default_options_need_no_feature() {
        for seed in 0..100 {
            let model = model(&mut fastrand::Rng::with_seed(seed), &Options::default());
            assert_eq!(Shape::of(&model, None), Shape::default(), "seed {seed}");
        }
    }

    #[test]
    fn state_spaces_are_small_and_both_verdicts_are_frequent() {
        let (mut violated, mut sizes) = (0, Vec::new());
        for seed in 0..200 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let mut model = model(rng, &Options::ALL);
            let Claim::Unreachable(patterns) = property(rng, &mut model, Kind::Unreachable).claim else { panic!() };
            let interpreter = Interpreter::new(&model);
            let mut pending = Vec::from_iter(interpreter.initial_states().unwrap().into_iter().map(|start| start.1));
            let mut seen = HashSet::new();
            while let Some(state) = pending.pop() {
                if seen.insert(state.clone()) {
                    pending.extend(interpreter.successors(&state).unwrap().into_iter().map(|step| step.1));
                }
            }
            let is_bad = |state| patterns.iter().any(|bad| interpreter.find_match(state, bad).unwrap().is_some());
            violated += usize::from(seen.iter().any(is_bad));
            sizes.push(seen.len());
        }
        sizes.sort_unstable();
        assert!((50..150).contains(&violated), "{violated}");
        assert!(sizes[100] >= 10 && sizes[199] < 50_000, "{sizes:?}");
    }
}
