//! From a file to a valid program.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clap::ValueEnum;
use itertools::Itertools;
use tribunal_ir::{Model, Program, Property};
use tribunal_syntax::{Diagnostic, Lowered, Source};

use crate::cli::{Language, ModelArgs, Overflow};
use crate::error::Error;
use crate::limits::Limits;
use crate::{STACK_BYTES, files, warn};

const MAX_MODEL_MEBIBYTES: u64 = 64;
const POLL: Duration = Duration::from_millis(10);
const MAX_WARNINGS: usize = 5;
/// A longer line is not quoted in a diagnostic.
const MAX_QUOTED_BYTES: usize = 400;

pub struct Input {
    /// The file's name, without its folder.
    pub name: String,
    /// With only the properties that were asked for.
    pub program: Program,
}

impl Input {
    pub fn load(args: &ModelArgs, limits: Option<&Limits>) -> Result<Input, Error> {
        let (args, (sender, receiver)) = (args.clone(), mpsc::channel());
        let reader =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || sender.send(load(&args)).is_ok());
        reader.map_err(|error| Error::Internal(format!("cannot start a thread: {error}")))?;
        loop {
            match receiver.recv_timeout(POLL) {
                Ok(loaded) => return loaded,
                Err(RecvTimeoutError::Timeout) if limits.is_some_and(Limits::is_late) => return Err(Error::Timeout),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Internal("the frontend panicked".into())),
            }
        }
    }

    /// The properties, of which there must be one.
    pub fn questions(&self) -> Result<Vec<(&Model, &Property)>, Error> {
        let questions = self.properties().collect_vec();
        if questions.is_empty() { Err(Error::Usage(format!("{} has no property", self.name))) } else { Ok(questions) }
    }

    pub fn properties(&self) -> impl Iterator<Item = (&Model, &Property)> {
        self.program
            .systems
            .iter()
            .flat_map(|system| system.properties.iter().map(|property| (&system.model, property)))
    }
}

fn load(args: &ModelArgs) -> Result<Input, Error> {
    let language = language(args)?;
    let bytes = files::read(&args.file, MAX_MODEL_MEBIBYTES)?;
    let name = args.file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let source = Source::new(&name, &String::from_utf8_lossy(&bytes));
    let show = |diagnostic: &Diagnostic, kind| render(diagnostic, kind, &source, &args.file.to_string_lossy());
    let Lowered { program, warnings } =
        lower(language, &source, args).map_err(|error| Error::Source(show(&error, "error")))?;
    warnings.iter().take(MAX_WARNINGS).for_each(|warning| warn(show(warning, "warning")));
    if warnings.len() > MAX_WARNINGS {
        warn(format!("and {} more warnings", warnings.len() - MAX_WARNINGS));
    }
    tribunal_ir::validate_program(&program).map_err(|faults| {
        Error::Internal(format!("the frontend made an invalid model: {}", faults.iter().take(3).format("; ")))
    })?;
    let mut input = Input { name, program };
    select(&mut input, &args.property)?;
    Ok(input)
}

fn language(args: &ModelArgs) -> Result<Language, Error> {
    let by_extension = || Language::from_str(args.file.extension()?.to_str()?, true).ok();
    args.lang.or_else(by_extension).ok_or_else(|| {
        let names = Language::value_variants().iter().filter_map(ValueEnum::to_possible_value);
        let names = names.map(|name| name.get_name().to_owned()).join(", ");
        Error::Usage(format!(
            "the extension of {} names no language; pass --lang with one of {names}",
            args.file.display()
        ))
    })
}

fn lower(language: Language, source: &Source, args: &ModelArgs) -> Result<Lowered, Diagnostic> {
    let constants = args.set.clone();
    match language {
        Language::Imp => tribunal_imp::lower(source, &tribunal_imp::Options { constants }),
        Language::Dve => {
            let overflow = match args.overflow {
                Overflow::Wrap => tribunal_dve::Overflow::Wrap,
                Overflow::Error => tribunal_dve::Overflow::Error,
            };
            tribunal_dve::lower(source, &tribunal_dve::Options { constants, overflow })
        }
        _ if !constants.is_empty() => {
            Err(Diagnostic { message: "--set applies only to IMP and DVE".into(), range: None })
        }
        Language::Ctg => tribunal_ctg::lower(source, args.file.parent().unwrap_or(&args.file)),
        Language::Tdl => tribunal_tdl::lower(source),
        Language::Msr => tribunal_tdl::lower_msr(source),
        Language::Sd => tribunal_isa::lower(source, args.file.parent().unwrap_or(&args.file)),
        Language::Smt2 => tribunal_horn::lower(source),
        Language::Spec => tribunal_nets::lower(source),
        Language::Tir => match tribunal_ir::text::parse(source.name(), source.text()) {
            Ok(program) => Ok(Lowered { program, warnings: Vec::new() }),
            Err(error) => Err(Diagnostic::at(error.range, error.message)),
        },
    }
}

fn select(input: &mut Input, wanted: &[String]) -> Result<(), Error> {
    let names = input.properties().map(|(_, property)| &property.name).collect_vec();
    if let Some(missing) = wanted.iter().find(|name| !names.contains(name)) {
        let known = if names.is_empty() { "none".into() } else { names.iter().join(", ") };
        return Err(Error::Usage(format!("{} has no property `{missing}`; it has {known}", input.name)));
    }
    if !wanted.is_empty() {
        input
            .program
            .systems
            .iter_mut()
            .for_each(|system| system.properties.retain(|property| wanted.contains(&property.name)));
    }
    Ok(())
}

/// `file:line:column: error: cause`, then the line with the place marked.
fn render(diagnostic: &Diagnostic, kind: &str, source: &Source, path: &str) -> String {
    let Some(range) = &diagnostic.range else { return format!("{kind}: {diagnostic}") };
    let span = source.span(range.start);
    let line_start = range.start + 1 - span.column as usize;
    let line = source.text()[line_start..].lines().next().unwrap_or_default();
    let before = source.text().get(line_start..range.start).unwrap_or_default();
    let heading = format!("{path}:{}:{}: {kind}: {diagnostic}", span.line, before.chars().count() + 1);
    if line.len() > MAX_QUOTED_BYTES {
        return heading;
    }
    let blank =
        |text: &str| text.chars().map(|character| if character == '\t' { '\t' } else { ' ' }).collect::<String>();
    let marked = source.text().get(range.start..range.end.min(line_start + line.len())).unwrap_or_default();
    let number = span.line.to_string();
    let quoted = line.replace(|character: char| character.is_control() && character != '\t', "\u{fffd}");
    format!(
        "{heading}\n {number} | {quoted}\n {} | {}{}",
        blank(&number),
        blank(before),
        "^".repeat(marked.chars().count().max(1))
    )
}
