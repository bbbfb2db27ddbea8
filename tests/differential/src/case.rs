//! One property of one source text.

use std::path::Path;

use fastrand::Rng;
use tribunal_generate::{Kind, Options};
use tribunal_ir::{Program, System, Task, text};
use tribunal_syntax::Source;

/// It shares no factor with the number of solvers, or with that of the backends that take turns.
const TURNS: u64 = 9;

#[derive(Clone, Debug)]
pub struct Case {
    pub extension: &'static str,
    pub text: String,
    pub property: String,
}

impl Case {
    /// The languages take turns.
    pub fn random(seed: u64) -> Case {
        let rng = &mut Rng::with_seed(seed);
        let is_unbounded = rng.bool();
        let (extension, text) = match seed % TURNS {
            0 | 4 => ("imp", tribunal_generate::imp(rng, is_unbounded)),
            1 => ("tdl", tribunal_generate::tdl(rng, is_unbounded)),
            2 => ("ctg", tribunal_generate::ctg(rng)),
            3 => ("sd", tribunal_generate::sd(rng)),
            5 => ("imp", tribunal_generate::counters(rng)),
            6 if is_unbounded => ("msr", tribunal_generate::msr(rng)),
            6 => ("cub", tribunal_generate::cubicle(rng)),
            _ => ("tir", any_task(rng)),
        };
        let mut case = Case { extension, text, property: String::new() };
        let properties = case.program().into_iter().flat_map(|program| program.systems).flat_map(|it| it.properties);
        case.property = rng.choice(Vec::from_iter(properties)).map(|property| property.name).unwrap_or_default();
        case
    }

    fn program(&self) -> Option<Program> {
        let (source, folder) = (Source::new("random", &self.text), Path::new("."));
        let lowered = match self.extension {
            "imp" => tribunal_imp::lower(&source, &tribunal_imp::Options::default()),
            "tdl" => tribunal_tdl::lower(&source),
            "tir" => return text::parse("random", &self.text).ok(),
            "msr" => tribunal_tdl::lower_msr(&source),
            "cub" => tribunal_cubicle::lower(&source, &[]),
            "ctg" => tribunal_ctg::lower(&source, folder),
            _ => tribunal_isa::lower(&source, folder),
        };
        Some(lowered.ok()?.program)
    }

    /// `None` if the frontend refuses the text, or it has no such property.
    pub fn task(&self) -> Option<Task> {
        self.program()?.tasks().find(|task| task.property.name == self.property)
    }

    /// Drops lines for as long as the task stays `interesting`.
    pub fn shrink(mut self, mut interesting: impl FnMut(&Task) -> bool) -> Case {
        loop {
            let lines = Vec::from_iter(self.text.split_inclusive('\n'));
            let spans =
                (0..lines.len()).rev().flat_map(|gap| (0..lines.len() - gap).map(move |first| (first, first + gap)));
            // A whole span, or only its two ends, which may be the braces of a block.
            let mut smaller = spans.flat_map(|(first, last)| {
                let without = |inside: &[&str]| [&lines[..first], inside, &lines[last + 1..]].concat().concat();
                [Some(without(&[])), (last > first + 1).then(|| without(&lines[first + 1..last]))].into_iter().flatten()
            });
            let keeps = |text| {
                Some(Case { text, ..self.clone() }).filter(|it| it.task().is_some_and(|task| interesting(&task)))
            };
            match smaller.find_map(keeps) {
                Some(case) => self = case,
                None => return self,
            }
        }
    }
}

/// A model in the IR's own text, with a property of any kind.
fn any_task(rng: &mut Rng) -> String {
    let (threads, calls, is_rich) = (rng.bool(), rng.bool(), rng.bool());
    let (rendezvous, threadless_rules, nonlinear, quantifiers) = (threads, threads, is_rich, is_rich);
    let options = Options { threads, calls, rendezvous, threadless_rules, nonlinear, quantifiers, ..Options::ALL };
    let (mut model, kind) = (tribunal_generate::model(rng, &options), Kind::ALL[rng.usize(..Kind::ALL.len())]);
    let property = tribunal_generate::property(rng, &mut model, kind);
    text::print(&Program { systems: vec![System::new(model, vec![property])] })
}
