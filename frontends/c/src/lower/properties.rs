//! The properties of a program, and what their verdicts assume.

use indexmap::IndexMap;
use itertools::Itertools;
use tribunal_cpp::Preprocessed;
use tribunal_ir::{Claim, LocationId, Pattern, Property, Span, System, Terms};

use super::step::Sink;
use super::{Lowering, Purpose};
use crate::code::{Code, Instruction, Stop, Storage};

pub const UNREACH_CALL: &str = "unreach-call";
pub const TERMINATION: &str = "termination";
const ERRORS: &str = "errors";

pub fn assertions(text: &Preprocessed, code: &Code) -> IndexMap<(u32, u32), (Span, Vec<LocationId>)> {
    let lines = code.functions.iter().flat_map(|function| &function.body).flat_map(|body| &body.lines);
    let failures = lines.filter(|line| matches!(line.instruction, Instruction::Stop(Stop::Assertion)));
    let spans = failures.map(|line| Span { column: 1, ..text.span(line.extent.start) }).sorted();
    spans.map(|span| ((span.file, span.line), (span, Vec::new()))).collect()
}

fn at(location: &LocationId) -> Pattern {
    Pattern { threads: vec![*location], constraint: Terms::TRUE }
}

impl Lowering<'_> {
    pub(super) fn into_system(self) -> System {
        let mut properties = match self.purpose {
            Purpose::Safety { wants_unreach_call } => self.safety(wants_unreach_call),
            Purpose::Termination => {
                let note =
                    "signed integers have no bounds, and a run ends where it meets another error or waits for ever";
                let notes = Vec::from_iter((!self.known.needs_words).then(|| note.into()));
                vec![Property { notes, ..Property::new(TERMINATION, Claim::Terminates(Vec::new())) }]
            }
        };
        properties.iter_mut().for_each(|property| property.notes.extend(self.notes()));
        let stops =
            properties.iter().map(|property| property.name.clone()).filter(|name| name != TERMINATION).collect();
        System { stops, ..System::new(self.model, properties) }
    }

    fn safety(&self, wants_unreach_call: bool) -> Vec<Property> {
        let never = |name: String, is_bad: &dyn Fn(&Sink) -> bool| {
            let bad = self.sinks.iter().filter(|((_, sink), _)| is_bad(sink)).map(|it| it.1).collect_vec();
            let span = bad.iter().map(|at| self.model.locations[**at].span).min().unwrap_or_default();
            Property { span, ..Property::new(name, Claim::Unreachable(bad.into_iter().map(at).collect())) }
        };
        let assertions = self.assertions.iter().map(|(&(file, line), (span, subjects))| {
            let name = if file == 0 {
                format!("assert:{line}")
            } else {
                format!("assert:{}:{line}", self.model.files[file as usize])
            };
            let property = never(name, &|sink| *sink == Sink::Assertion(file, line));
            Property { span: *span, subjects: vec![subjects.iter().unique().map(at).collect()], ..property }
        });
        let unreach_call = (wants_unreach_call || self.code.has_error_function)
            .then(|| never(UNREACH_CALL.into(), &|sink| *sink == Sink::ReachError));
        assertions.chain(unreach_call).chain([never(ERRORS.into(), &|sink| matches!(sink, Sink::Error(_)))]).collect()
    }

    fn notes(&self) -> impl Iterator<Item = String> {
        let unknown = self.code.functions.iter().filter(|it| it.is_input && !it.name.starts_with("__VERIFIER_nondet_"));
        let allocates = self.code.variables.iter().any(|it| matches!(it.storage, Storage::Heap { .. }));
        let unknown =
            unknown.map(|it| format!("`{}` has no body, and is taken to give any result and change nothing", it.name));
        unknown.chain(allocates.then(|| "memory never runs out".into()))
    }
}
