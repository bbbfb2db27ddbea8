//! The input languages. A new one is one more entry.

use std::path::Path;

use tribunal_syntax::{Diagnostic, Lowered, Source};

use crate::options::LoadOptions;

pub struct Frontend {
    /// What `--lang` takes, which are also its files' extensions. The first is the usual one.
    pub names: &'static [&'static str],
    takes_constants: bool,
    /// Also gets the file's folder.
    lower: fn(&Source, &Path, &LoadOptions) -> Result<Lowered, Diagnostic>,
}

const C: &[&str] = &["c", "i"];
const PROMELA: &[&str] = &["pml", "prom", "promela", "pr"];

pub static ALL: [Frontend; 12] = [
    Frontend { names: &["imp"], takes_constants: true, lower: imp },
    Frontend { names: C, takes_constants: true, lower: |text, folder, it| tribunal_c::lower(text, folder, &for_c(it)) },
    Frontend { names: &["ctg"], takes_constants: false, lower: |text, folder, _| tribunal_ctg::lower(text, folder) },
    Frontend { names: &["tdl"], takes_constants: false, lower: |text, _, _| tribunal_tdl::lower(text) },
    Frontend { names: &["msr"], takes_constants: false, lower: |text, _, _| tribunal_tdl::lower_msr(text) },
    Frontend { names: &["sd"], takes_constants: false, lower: sd },
    Frontend { names: &["dve"], takes_constants: true, lower: dve },
    Frontend { names: PROMELA, takes_constants: true, lower: promela },
    Frontend { names: &["smt2", "horn"], takes_constants: false, lower: |text, _, _| tribunal_horn::lower(text) },
    Frontend { names: &["spec"], takes_constants: false, lower: |text, _, _| tribunal_nets::lower(text) },
    Frontend {
        names: &["cub"],
        takes_constants: true,
        lower: |text, _, it| tribunal_cubicle::lower(text, &it.constants),
    },
    Frontend { names: &["tir"], takes_constants: false, lower: tir },
];

pub fn named(name: &str) -> Option<&'static Frontend> {
    ALL.iter().find(|frontend| frontend.names.iter().any(|known| known.eq_ignore_ascii_case(name)))
}

/// By its extension.
pub fn of_file(path: &Path) -> Option<&'static Frontend> {
    named(path.extension()?.to_str()?)
}

/// The usual name of each, for a message.
pub fn list() -> String {
    ALL.each_ref().map(|frontend| frontend.names[0]).join(", ")
}

impl Frontend {
    pub fn is_c(&self) -> bool {
        self.names == C
    }

    pub(crate) fn lower(&self, source: &Source, folder: &Path, options: &LoadOptions) -> Result<Lowered, Diagnostic> {
        if !self.takes_constants && !options.constants.is_empty() {
            let takers = ALL.iter().filter(|it| it.takes_constants).map(|it| it.names[0].to_uppercase());
            let message = format!("--set applies only to {}", Vec::from_iter(takers).join(", "));
            return Err(Diagnostic { message, range: None });
        }
        if options.is_fair && self.names != PROMELA {
            return Err(Diagnostic { message: "--fair applies only to Promela".into(), range: None });
        }
        if (options.is_ilp32 || !options.include_folders.is_empty()) && !self.is_c() {
            return Err(Diagnostic { message: "-I and --data-model apply only to C".into(), range: None });
        }
        (self.lower)(source, folder, options)
    }
}

fn imp(source: &Source, _: &Path, options: &LoadOptions) -> Result<Lowered, Diagnostic> {
    tribunal_imp::lower(source, &tribunal_imp::Options { constants: options.constants.clone() })
}

pub(crate) fn for_c(options: &LoadOptions) -> tribunal_c::Options {
    let LoadOptions { constants: macros, properties: requested, include_folders, is_ilp32, .. } = options.clone();
    tribunal_c::Options { macros, include_folders, is_ilp32, requested }
}

fn sd(source: &Source, folder: &Path, options: &LoadOptions) -> Result<Lowered, Diagnostic> {
    if options.is_plain { tribunal_isa::lower_plainly(source, folder) } else { tribunal_isa::lower(source, folder) }
}

fn dve(source: &Source, _: &Path, options: &LoadOptions) -> Result<Lowered, Diagnostic> {
    let overflow = if options.overflow_is_error { tribunal_dve::Overflow::Error } else { tribunal_dve::Overflow::Wrap };
    tribunal_dve::lower(source, &tribunal_dve::Options { constants: options.constants.clone(), overflow })
}

fn promela(source: &Source, folder: &Path, options: &LoadOptions) -> Result<Lowered, Diagnostic> {
    let LoadOptions { constants: macros, properties: requested, is_fair, .. } = options.clone();
    tribunal_promela::lower(source, folder, &tribunal_promela::Options { macros, is_fair, requested })
}

fn tir(source: &Source, _: &Path, _: &LoadOptions) -> Result<Lowered, Diagnostic> {
    let program = tribunal_ir::text::parse(source.name(), source.text());
    Ok(Lowered { program: program.map_err(|it| Diagnostic::at(it.range, it.message))?, warnings: Vec::new() })
}
