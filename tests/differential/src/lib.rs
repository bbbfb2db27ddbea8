//! Differential testing: every bundled backend takes the same random task, by its own route, and the
//! kernel checks each claim. It all runs in one process, which is far quicker than workers.

mod case;
#[cfg(test)]
mod mutation;
mod panel;

pub use case::Case;
pub use panel::{Fault, Panel, Tally};

/// Has the panel try the model of one seed. A fault comes with the smallest model found that still has it.
pub fn try_seed(panel: &Panel, seed: u64, tally: &mut Tally) -> Result<(), Box<(Fault, Case)>> {
    let case = Case::random(seed);
    let task = case.task().unwrap_or_else(|| panic!("the model of seed {seed} is refused:\n{}", case.text));
    let Err(fault) = panel.hear(&task, seed, tally) else { return Ok(()) };
    let persists = |task: &_| panel.hear(task, seed, &mut Tally::default()).is_err_and(|it| it.kind == fault.kind);
    let small = case.shrink(persists);
    Err((fault, small).into())
}

#[cfg(test)]
mod tests {
    use tribunal_ir::evidence::Evidence;

    use super::*;

    #[test]
    fn backends_agree_on_random_models_of_each_language() {
        let (panel, mut tally) = (Panel::bundled(), Tally::default());
        for seed in 0..64 {
            if let Err(failure) = try_seed(&panel, seed, &mut tally) {
                panic!("seed {seed}: {}\n{}", failure.0, failure.1.text);
            }
        }
        let has_both_verdicts = |verdicts: &[u64; 3]| verdicts[0] >= 5 && verdicts[1] >= 5;
        assert!(tally.backends.len() == 6 && tally.backends.values().all(has_both_verdicts), "{tally}");
    }

    #[test]
    fn a_model_shrinks_to_the_lines_that_matter() {
        let text = "var x: 0..3 = 0;\nvar y: 0..3 = 0;\ny := 1;\nif * {\ny := 2;\nx := 3;\n}\ny := 0;\ninvariant low: x < 3;\n";
        let case = Case { extension: "imp", text: text.into(), property: "low".into() };
        let is_violated = |task: &_| {
            tribunal_elaborate::check(task, &Evidence::Exhaustion { states: 0 }, &[], Default::default()).is_err()
        };
        assert_eq!(case.shrink(is_violated).text, "var x: 0..3 = 0;\nx := 3;\ninvariant low: x < 3;\n");
    }
}
