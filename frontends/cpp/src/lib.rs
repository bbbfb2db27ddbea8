//! Runs the system's C preprocessor, and leads each place in its output back to the user's files.

mod command;
mod ilp32;

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tribunal_ir::Span;
use tribunal_syntax::{Diagnostic, Source};

/// What `cpp` calls the text that it is given.
const INPUT: &str = "<stdin>";

pub struct Preprocessed<'s> {
    original: &'s Source,
    /// With no line markers.
    output: Source,
    files: Vec<String>,
    /// For each line of the output. Empty if that is the original.
    origins: Vec<Origin>,
}

#[derive(Clone, Copy)]
struct Origin {
    file: u32,
    line: u32,
    /// The line of the original that holds or includes this one.
    root: u32,
}

/// Includes are looked for in `folder`. Each of `macros` replaces the source's own definition of its name.
///
/// A source with nothing for `cpp` to do is taken as it is, comments and all.
pub fn preprocess<'s>(
    source: &'s Source,
    folder: &Path,
    macros: &[(String, String)],
) -> Result<Preprocessed<'s>, Diagnostic> {
    let (text, files) = (source.text(), vec![source.name().to_owned()]);
    if macros.is_empty() && ["#", "\\\n", "\\\r"].iter().all(|sign| !text.contains(sign)) {
        return Ok(Preprocessed { original: source, output: Source::new("", text), files, origins: Vec::new() });
    }
    command::run(source, folder, macros, ["-std=gnu99".into()]).map(|marked| unmarked(source, &marked))
}

/// The same for C, for a machine whose `long` and pointers have 32 bits or 64.
pub fn preprocess_c<'s>(
    source: &'s Source,
    folder: &Path,
    macros: &[(String, String)],
    include_folders: &[PathBuf],
    is_ilp32: bool,
) -> Result<Preprocessed<'s>, Diagnostic> {
    let fault = |error| Diagnostic { message: format!("cannot prepare the C preprocessor: {error}"), range: None };
    // The three are plain words, which a file that is preprocessed already may use as names.
    let mut flags = Vec::from(["-std=gnu11", "-Ulinux", "-Uunix", "-Ui386", "-D_FORTIFY_SOURCE=0"].map(OsString::from));
    // The parser lacks these two types, and neither is modelled.
    flags.extend(["-D__float128=_Float128", "-D__int128=__attribute__((mode(TI))) int"].map(OsString::from));
    for folder in include_folders {
        flags.extend(["-I".into(), std::path::absolute(folder).map_err(fault)?.into()]);
    }
    let narrow = (is_ilp32 && source.text().contains('#')).then(ilp32::Headers::new).transpose().map_err(fault)?;
    flags.extend(narrow.iter().flat_map(ilp32::Headers::flags));
    command::run(source, folder, macros, flags).map(|marked| unmarked(source, &marked))
}

fn unmarked<'s>(source: &'s Source, marked: &str) -> Preprocessed<'s> {
    let mut files = vec![source.name().to_owned()];
    let (mut output, mut origins, mut next) = (String::new(), Vec::new(), Origin { file: 0, line: 1, root: 1 });
    for text in marked.lines() {
        if let Some((line, name)) = marker(text) {
            let known = if name == INPUT { Some(0) } else { files.iter().position(|file| *file == name) };
            let file = known.unwrap_or(files.len()) as u32;
            files.extend(known.is_none().then_some(name));
            next = Origin { file, line, ..next };
        } else {
            output.extend([&text.replace('\r', " "), "\n"]);
            origins.push(next);
            next.line = next.line.saturating_add(1);
        }
        if next.file == 0 {
            next.root = next.line;
        }
    }
    origins.push(origins.last().copied().unwrap_or(next));
    Preprocessed { original: source, output: Source::new("", &output), files: used(files, &mut origins), origins }
}

/// The line and the file in `# 12 "lock.h" 1`.
fn marker(text: &str) -> Option<(u32, String)> {
    let (line, rest) = text.strip_prefix("# ")?.split_once(" \"")?;
    let name = rest.rsplit_once('"')?.0.replace("\\\"", "\"").replace("\\\\", "\\");
    Some((line.parse().ok()?, name.strip_prefix("./").unwrap_or(&name).to_owned()))
}

/// Leaves out the files that gave no line, such as the compiler's own.
fn used(files: Vec<String>, origins: &mut [Origin]) -> Vec<String> {
    let mut kept = vec![0];
    for origin in origins {
        let position = kept.iter().position(|file| *file == origin.file);
        kept.extend(position.is_none().then_some(origin.file));
        origin.file = position.unwrap_or(kept.len() - 1) as u32;
    }
    kept.into_iter().map(|file| files[file as usize].clone()).collect()
}

impl Preprocessed<'_> {
    pub fn output(&self) -> &Source {
        &self.output
    }

    /// What spans refer to: the original, then what it includes, from its folder.
    pub fn files(&self) -> &[String] {
        &self.files
    }

    /// Where an offset of the output comes from. Past a macro or a comment, the column is only near.
    pub fn span(&self, offset: usize) -> Span {
        let span = self.output.span(offset);
        let origin = self.origins.get(span.line as usize - 1);
        origin.map_or(span, |origin| Span { file: origin.file, line: origin.line, ..span })
    }

    /// Turns a diagnostic about the output into one about the original.
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        let Some(range) = diagnostic.range.clone().filter(|_| !self.origins.is_empty()) else { return diagnostic };
        let span = self.output.span(range.start);
        let origin = self.origins[span.line as usize - 1];
        let line = line_range(self.original, origin.root);
        if origin.file != 0 {
            let file = &self.files[origin.file as usize];
            return Diagnostic::at(line, format!("in {file}:{}: {diagnostic}", origin.line));
        }
        let text = self.output.text();
        let (before, marked) = (&text[range.start + 1 - span.column as usize..range.start], &text[range]);
        let mut places = self.original.text()[line.clone()].match_indices(marked).filter(|_| !marked.is_empty());
        let start = places.nth(before.matches(marked).count()).map(|(column, _)| line.start + column);
        Diagnostic::at(start.map_or(line, |start| start..start + marked.len()), diagnostic.message)
    }
}

/// Without its indentation. A line past the end is the last.
fn line_range(source: &Source, number: u32) -> Range<usize> {
    let (mut range, mut start) = (0..0, 0);
    for line in source.text().split_inclusive('\n').take(number.max(1) as usize) {
        let text = line.trim_end();
        range = start + text.len() - text.trim_start().len()..start + text.len();
        start += line.len();
    }
    range
}
