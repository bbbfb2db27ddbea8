//! From a file to valid systems, and the questions that are asked of them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use itertools::Itertools;
use tribunal_ctg::{Card, Setup};
use tribunal_ir::{Program, Property, System};
use tribunal_protocol::memory_of;
use tribunal_syntax::{Diagnostic, Lowered, Source};

use crate::error::Error;
use crate::files;
use crate::frontends::{self, Frontend};
use crate::limits::Limits;
use crate::options::LoadOptions;
use crate::question::{Question, Shared};

/// Frontends recurse up to their stated limits of nesting.
const STACK_BYTES: usize = 256 << 20;
const MAX_MODEL_MEBIBYTES: u64 = 64;
/// Of compiled applets, which are not text and so have no entry among the frontends.
const CODE_EXTENSIONS: [&str; 3] = ["cap", "jar", "class"];
const POLL: Duration = Duration::from_millis(5);
const MAX_WARNINGS: usize = 5;
/// A longer line is not quoted in a diagnostic.
const MAX_QUOTED_BYTES: usize = 400;

pub struct Input {
    pub file: PathBuf,
    /// The file's name, without its folder.
    pub name: String,
    pub options: LoadOptions,
    pub warnings: Vec<String>,
    pub(crate) systems: Vec<Arc<Shared>>,
    /// Those that the options pick, in the file's order.
    pub(crate) asked: Vec<Question>,
    pub(crate) unasked: Vec<Question>,
    /// For applets that were loaded with a setup.
    card: Option<(Card, Setup)>,
}

impl Input {
    /// A frontend that passes a limit is left behind, and runs until it or the process ends.
    pub fn load(file: &Path, options: &LoadOptions, limits: Option<&Limits>) -> Result<Input, Error> {
        let (file, options) = (file.to_owned(), options.clone());
        Input::within(limits, move || load(file, options, None, None))
    }

    /// The same, with a setup for applets. Other languages can only take one that loads nothing.
    pub fn load_with(
        file: &Path,
        options: &LoadOptions,
        setup: Setup,
        limits: Option<&Limits>,
    ) -> Result<Input, Error> {
        let (file, options) = (file.to_owned(), options.clone());
        Input::within(limits, move || load(file, options, Some(setup), None))
    }

    /// The same `.ctg` file, with these statements at its end.
    pub(crate) fn extended(&self, statements: &str, limits: &Limits) -> Result<Input, Error> {
        let (file, options, text) =
            (self.file.clone(), self.options.clone(), format!("{}\n{statements}\n", self.card()?.text()));
        let setup = self.card.as_ref().map(|(_, setup)| setup.clone());
        Input::within(Some(limits), move || load(file, options, setup, Some(text)))
    }

    /// For state deltas, the same file with the models that evidence from release 0.1 is about, if they differ.
    pub(crate) fn plain(&self, limits: &Limits) -> Option<Input> {
        frontend(&self.file, &self.options).ok().filter(|frontend| frontend.names == ["sd"])?;
        let plain = Input::load(&self.file, &LoadOptions { is_plain: true, ..self.options.clone() }, Some(limits));
        plain.ok().filter(|plain| plain.digest() != self.digest())
    }

    pub(crate) fn card(&self) -> Result<&Card, Error> {
        let card = self.card.as_ref().map(|(card, _)| card);
        card.ok_or_else(|| Error::Usage(format!("{} is no CAP file, jar, class, folder or .ctg file", self.name)))
    }

    fn within(
        limits: Option<&Limits>,
        load: impl FnOnce() -> Result<Input, Error> + Send + 'static,
    ) -> Result<Input, Error> {
        let (sender, receiver) = mpsc::channel();
        let resident = || memory_of("self", "RssAnon");
        let ceiling = limits.map_or(u64::MAX, |limits| limits.memory.saturating_add(resident()));
        let reader = std::thread::Builder::new().stack_size(STACK_BYTES);
        let reader = reader.spawn(move || sender.send(load()).is_ok());
        reader.map_err(|error| Error::Internal(format!("cannot start a thread: {error}")))?;
        loop {
            match receiver.recv_timeout(POLL) {
                Ok(loaded) => return loaded,
                Err(RecvTimeoutError::Timeout) if limits.is_some_and(Limits::is_late) => return Err(Error::Timeout),
                Err(RecvTimeoutError::Timeout) if resident() > ceiling => return Err(Error::Memout),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Internal("the frontend panicked".into())),
            }
        }
    }

    /// The properties that are asked for, which may be none.
    pub fn asked(&self) -> &[Question] {
        &self.asked
    }

    /// The same, but there must be one.
    pub fn questions(&self) -> Result<&[Question], Error> {
        if self.asked.is_empty() {
            Err(Error::Usage(format!("{} has no property", self.name)))
        } else {
            Ok(&self.asked)
        }
    }

    /// With only what the options pick.
    pub fn to_program(&self) -> Program {
        let is_picked =
            |it: &Property| self.options.properties.is_empty() || self.options.properties.contains(&it.name);
        let picked =
            self.systems.iter().filter(|it| self.options.properties.is_empty() || it.properties.iter().any(is_picked));
        let mut systems = picked.flat_map(|it| it.with_premise().rev()).map(|it| System::clone(it)).collect_vec();
        systems.iter_mut().for_each(|system| system.properties.retain(is_picked));
        Program { systems }
    }

    /// Changes with anything in the lowered form.
    pub fn digest(&self) -> String {
        let parts = self
            .systems
            .iter()
            .flat_map(Shared::with_premise)
            .map(|it| format!("{}{:?}{:?}{:?}", it.digest(), it.properties, it.assumptions, it.stops));
        files::digest(String::from_iter(parts).as_bytes())
    }
}

/// Compiled applets are read as an empty `.ctg` file that loads them and uses every ready rule.
fn load(
    file: PathBuf,
    options: LoadOptions,
    mut setup: Option<Setup>,
    mut text: Option<String>,
) -> Result<Input, Error> {
    let has_extension = |wanted: &&str| file.extension().is_some_and(|it| it.eq_ignore_ascii_case(wanted));
    let is_code = options.language.is_none() && (CODE_EXTENSIONS.iter().any(has_extension) || file.is_dir());
    if is_code && text.is_none() {
        let setup = setup.get_or_insert_default();
        setup.loads.insert(0, file.clone());
        (setup.has_ready_rules, text) = (true, Some(String::new()));
    }
    let frontend =
        if is_code { frontends::named("ctg").expect("it is a language") } else { frontend(&file, &options)? };
    let name = file.file_name().unwrap_or(file.as_os_str()).to_string_lossy().into_owned();
    let source = match text {
        Some(text) => Source::new(&name, &text),
        None => read(&name, &file)?,
    };
    let show = |diagnostic: &Diagnostic, kind| render(diagnostic, kind, &source, &file.to_string_lossy());
    let folder = file.parent().unwrap_or(&file);
    let card = match setup {
        Some(setup) if frontend.names == ["ctg"] && options.constants.is_empty() => {
            Some((Card::read(&source, folder, &setup).map_err(|error| Error::Source(show(&error, "error")))?, setup))
        }
        Some(setup) if !setup.loads.is_empty() && frontend.names != ["ctg"] => {
            return Err(Error::Usage(format!("{name} is no .ctg file, so it cannot load code")));
        }
        _ => None,
    };
    let lowered = card.as_ref().map_or_else(|| frontend.lower(&source, folder, &options), |(card, _)| card.lower());
    let Lowered { program, warnings } = lowered.map_err(|error| Error::Source(show(&error, "error")))?;
    let more = (warnings.len() > MAX_WARNINGS).then(|| format!("and {} more warnings", warnings.len() - MAX_WARNINGS));
    let warnings = warnings.iter().take(MAX_WARNINGS).map(|warning| show(warning, "warning")).chain(more).collect();
    tribunal_ir::validate_program(&program).map_err(|faults| {
        Error::Internal(format!("the frontend made an invalid model: {}", faults.iter().take(3).format("; ")))
    })?;

    let (mut rest, is_premise) =
        (program.systems.into_iter().peekable(), |it: &System| it.properties.is_empty() && !it.assumptions.is_empty());
    let systems = std::iter::from_fn(|| Some(Shared::new(rest.next()?, rest.next_if(is_premise)))).collect_vec();
    let all = systems.iter().flat_map(|system| system.properties.iter().map(|it| Question::new(system, it.clone())));
    let (all, wanted) = (all.collect_vec(), &options.properties);
    if let Some(missing) = wanted.iter().find(|name| all.iter().all(|question| question.name() != *name)) {
        let known = if all.is_empty() { "none".into() } else { all.iter().map(Question::name).join(", ") };
        return Err(Error::Usage(format!("{name} has no property `{missing}`; it has {known}")));
    }
    let (asked, unasked) = all.into_iter().partition(|it| wanted.is_empty() || wanted.contains(&it.property.name));
    Ok(Input { file, name, options, warnings, systems, asked, unasked, card })
}

pub(crate) fn read(name: &str, file: &Path) -> Result<Source, Error> {
    Ok(Source::new(name, &String::from_utf8_lossy(&files::read(file, MAX_MODEL_MEBIBYTES)?)))
}

pub(crate) fn frontend(file: &Path, options: &LoadOptions) -> Result<&'static Frontend, Error> {
    let known = frontends::list();
    let found = match &options.language {
        Some(name) => frontends::named(name).ok_or(format!("there is no language `{name}`; there are: {known}")),
        None => frontends::of_file(file)
            .ok_or(format!("the extension of {} names no language; pass --lang with one of {known}", file.display())),
    };
    found.map_err(Error::Usage)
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
