//! A C program's violation, saved as the C that makes the compiled program fail in the same way.

use std::path::Path;

use itertools::Itertools;
use tribunal_protocol::witness::Witness;

use crate::error::Error;
use crate::files::Output;
use crate::finding::Finding;
use crate::frontends;
use crate::input::{self, Input};

pub fn check_language(input: &Input) -> Result<(), Error> {
    let is_c = input::frontend(&input.file, &input.options).is_ok_and(frontends::Frontend::is_c);
    is_c.then_some(()).ok_or_else(|| Error::Usage("--harness applies only to C".into()))
}

/// For the first violation. With none, the path is left as it is.
pub fn write(path: &Path, input: &Input, findings: &[Finding]) -> Result<(), Error> {
    let mut runs = findings.iter().filter_map(|finding| match finding.support()?.judgement()?.witness.as_ref()? {
        Witness::Run(story) => Some(story),
        _ => None,
    });
    let Some(story) = runs.next() else { return Ok(()) };
    let picks = story.steps.iter().flat_map(|step| &step.choices).map(|it| (&*it.variable, &*it.value)).collect_vec();
    let (source, folder) = (input::read(&input.name, &input.file)?, input.file.parent().unwrap_or(&input.file));
    let text = tribunal_c::harness(&source, folder, &frontends::for_c(&input.options), &picks);
    Output::Harness.write(path, text.map_err(|fault| Error::Source(format!("error: {fault}")))?)
}
