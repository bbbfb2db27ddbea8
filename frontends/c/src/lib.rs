//! The frontend for C. `elaborate` turns the parsed file into plain [`code`], and `lower` turns that into a model.
//!
//! What is not modelled makes its path a cut. Nothing is guessed.

mod code;
mod elaborate;
mod expr;
mod harness;
mod lower;
mod parse;
mod types;

use std::ops::Range;
use std::path::{Path, PathBuf};

use tribunal_cpp::Preprocessed;
use tribunal_ir::Program;
use tribunal_syntax::{Diagnostic, Lowered, Source};

pub use self::harness::HEADING as HARNESS_HEADING;
use self::lower::Purpose;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub macros: Vec<(String, String)>,
    pub include_folders: Vec<PathBuf>,
    /// Whether `long` and pointers have 32 bits, and not 64.
    pub is_ilp32: bool,
    /// The properties that were asked for by name.
    pub requested: Vec<String>,
}

type Result<T> = std::result::Result<T, Diagnostic>;
/// Bytes of the preprocessed text.
type Extent = Range<usize>;

/// The first system is the program. With `termination`, a second has its signed integers unbounded.
pub fn lower(source: &Source, folder: &Path, options: &Options) -> Result<Lowered> {
    with_code(source, folder, options, |text, code| {
        let wants = |name: &str| options.requested.iter().any(|it| it == name);
        let safety = Purpose::Safety { wants_unreach_call: wants(lower::UNREACH_CALL) };
        let purposes = [safety].into_iter().chain(wants(lower::TERMINATION).then_some(Purpose::Termination));
        let systems = purposes.map(|purpose| lower::system(text, code, purpose)).collect::<Result<_>>()?;
        Ok(Lowered { program: Program { systems }, warnings: Vec::new() })
    })
}

/// A C file that defines the program's functions with no body. `picks` are the values chosen in a run, by name.
pub fn harness(source: &Source, folder: &Path, options: &Options, picks: &[(&str, &str)]) -> Result<String> {
    with_code(source, folder, options, |_, code| Ok(harness::write(source.name(), code, picks)))
}

fn with_code<T>(
    source: &Source,
    folder: &Path,
    options: &Options,
    work: impl FnOnce(&Preprocessed, &code::Code) -> Result<T>,
) -> Result<T> {
    let text = tribunal_cpp::preprocess_c(source, folder, &options.macros, &options.include_folders, options.is_ilp32)?;
    let unit = parse::parse(text.output().text());
    let code = unit.and_then(|unit| elaborate::elaborate(&unit, text.output().text(), options.is_ilp32));
    code.and_then(|code| work(&text, &code)).map_err(|fault| text.locate(fault))
}
