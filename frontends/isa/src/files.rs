//! Files that a source names.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use tribunal_syntax::{Diagnostic, MAX_SOURCE_BYTES, Source};

use crate::Result;
use crate::expr::Name;

pub fn read(folder: &Path, path: &Name) -> Result<Vec<u8>> {
    let (full, mut bytes) = (folder.join(&path.text), Vec::new());
    let failure = |cause: String| path.error(format!("cannot read {}: {cause}", full.display()));
    // Opening a pipe or a device could block for ever.
    if !full.metadata().map_err(|error| failure(error.to_string()))?.is_file() {
        return Err(failure("it is not a file".into()));
    }
    let length = File::open(&full).and_then(|file| file.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes));
    if length.map_err(|error| failure(error.to_string()))? > MAX_SOURCE_BYTES {
        return Err(failure(format!("it is larger than {} MiB", MAX_SOURCE_BYTES >> 20)));
    }
    Ok(bytes)
}

pub fn source(path: &Name, bytes: &[u8]) -> Source {
    Source::new(&path.text, &String::from_utf8_lossy(bytes))
}

/// `file:line:column: message`, for a fault outside the file that is being checked.
pub fn locate(source: &Source, diagnostic: &Diagnostic) -> String {
    let span = source.span(diagnostic.range.as_ref().map_or(0, |range| range.start));
    format!("{}:{}:{}: {diagnostic}", source.name(), span.line, span.column)
}
