//! The frontend for `.sd` files: state deltas over machine code, or over bare axioms.

mod assembly;
mod axioms;
mod delta;
mod elf;
mod evaluated;
mod expr;
mod facts;
mod files;
mod finish;
mod image;
mod lexer;
mod machine;
mod memory;
mod spec;
mod words;

use std::path::Path;

use itertools::Itertools;
use tribunal_ir::{Model, Program, System};
use tribunal_syntax::{Diagnostic, Lowered, Source};

/// Lowers each delta to a system of its own. Paths in the source are relative to `folder`.
pub fn lower(source: &Source, folder: &Path) -> Result<Lowered> {
    lower_as(source, folder, false)
}

/// The same with all of the stack in memory and no globals for arguments: the models of evidence from release 0.1.
pub fn lower_plainly(source: &Source, folder: &Path) -> Result<Lowered> {
    lower_as(source, folder, true)
}

fn lower_as(source: &Source, folder: &Path, is_plain: bool) -> Result<Lowered> {
    let spec = spec::parse(source, folder)?;
    let mut repeated = spec.deltas.iter().map(|delta| &delta.name).duplicates_by(|name| &name.text);
    if let Some(name) = repeated.next() {
        return Err(name.error("another delta has this name"));
    }
    let (places, mut warnings) = (axioms::Places::new(&spec)?, Vec::new());
    let lower_delta = |(position, delta): (usize, &spec::Delta)| match (&spec.machine, &spec.image) {
        (Some(machine), Some(image)) => {
            delta::lower(delta::Setting { source, spec: &spec, machine, image, is_plain }, position, &mut warnings)
        }
        (Some(_), None) => Err(delta.name.error("this file has a machine but no `program`")),
        (None, _) => axioms::lower(source, &places, delta),
    };
    let mut systems = spec.deltas.iter().enumerate().map(lower_delta).collect::<Result<Vec<_>>>()?;
    if systems.is_empty() {
        let model = Model { files: vec![source.name().to_owned()], ..Model::default() };
        systems.push(System::new(model, Vec::new()));
    }
    Ok(Lowered { program: Program { systems }, warnings })
}

type Result<T, E = Diagnostic> = std::result::Result<T, E>;
