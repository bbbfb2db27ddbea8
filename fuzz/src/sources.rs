//! The input languages. A target gives its bytes to several parsers, most of which stop at the first word.

use std::io::{Cursor, Write};
use std::path::Path;
use std::sync::LazyLock;

use tribunal_ir::{Program, text, validate_program, validate_task};
use tribunal_passes::{Pass, Route};
use tribunal_syntax::{Diagnostic, Lowered, Source};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// For the files that a source names. A static is never dropped, so it stays.
static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
const ELF_SPEC: &str = "machine rv32;\nprogram \"input\";\ndelta d { pre pc == f; post true; mod a0; }\n";

/// IMP, DVE and the IR's own text.
pub fn programs(bytes: &[u8]) {
    let source = source(bytes);
    examine(&source, tribunal_imp::lower(&source, &Default::default()));
    examine(&source, tribunal_dve::lower(&source, &Default::default()));
    if let Ok(program) = text::parse(source.name(), source.text()) {
        examine_program(&program);
    }
}

/// Promela. A directive could make the preprocessor read any file, so there is none.
pub fn promela(bytes: &[u8]) {
    let source = source(bytes);
    if !source.text().contains(['#', '\\']) {
        let requested = vec!["progress".into(), "accept".into()];
        let options = tribunal_promela::Options { is_fair: bytes.len() % 2 == 1, requested, macros: Vec::new() };
        examine(&source, tribunal_promela::lower(&source, FOLDER.path(), &options));
    }
}

/// C, likewise with no directive.
pub fn c(bytes: &[u8]) {
    let source = source(bytes);
    if !["#", "\\", "%:", "??"].iter().any(|it| source.text().contains(it)) {
        let (requested, is_ilp32) = (vec!["termination".into()], bytes.len() % 2 == 1);
        let options = tribunal_c::Options { requested, is_ilp32, ..Default::default() };
        examine(&source, tribunal_c::lower(&source, FOLDER.path(), &options));
    }
}

/// TDL, counter nets and Horn clauses.
pub fn rules(bytes: &[u8]) {
    let source = source(bytes);
    for lower in [tribunal_tdl::lower, tribunal_nets::lower, tribunal_horn::lower] {
        examine(&source, lower(&source));
    }
}

pub fn msr(bytes: &[u8]) {
    let source = source(bytes);
    examine(&source, tribunal_tdl::lower_msr(&source));
}

pub fn cubicle(bytes: &[u8]) {
    let source = source(bytes);
    examine(&source, tribunal_cubicle::lower(&source, &[]));
}

/// Call-transfer graphs, class files and jars.
pub fn applets(bytes: &[u8]) {
    let binary = [(&b"\xca\xfe"[..], "input.class"), (b"PK", "input.jar")];
    let source = match binary.into_iter().find(|(magic, _)| bytes.starts_with(magic)) {
        Some((_, name)) => {
            save(name, bytes);
            source(format!("load \"{name}\";").as_bytes())
        }
        None => source(bytes),
    };
    if stays_in_folder(&source) {
        examine(&source, tribunal_ctg::lower(&source, FOLDER.path()));
    }
}

/// CAP files and export files. The input is zipped here, since a changed byte would otherwise only fail a checksum.
/// Each entry is a line `== NAME` and the bytes up to the next.
pub fn caps(bytes: &[u8]) {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut entries: Vec<(&[u8], Vec<&[u8]>)> = Vec::new();
    for line in bytes.split(|byte| *byte == b'\n') {
        match (line.strip_prefix(b"== "), entries.last_mut()) {
            (Some(name), _) => entries.push((name, Vec::new())),
            (None, Some((_, lines))) => lines.push(line),
            (None, None) => {}
        }
    }
    for (name, lines) in entries {
        if zip.start_file(String::from_utf8_lossy(name), options).is_ok() {
            zip.write_all(&lines.join(&b'\n')).unwrap();
        }
    }
    save("input.cap", zip.finish().unwrap().get_ref());
    let source = source(b"load \"input.cap\";");
    examine(&source, tribunal_ctg::lower(&source, FOLDER.path()));
}

/// State deltas and assembly; after a form feed, the machine description `toy.isa`; or an ELF file or an archive.
pub fn machines(bytes: &[u8]) {
    let source = if bytes.starts_with(b"\x7fELF") || bytes.starts_with(b"!<arch>") {
        save("input", bytes);
        source(ELF_SPEC.as_bytes())
    } else {
        let mut parts = bytes.splitn(2, |byte| *byte == b'\x0c');
        let spec = source(parts.next().unwrap_or_default());
        save("toy.isa", parts.next().unwrap_or_default());
        spec
    };
    if stays_in_folder(&source) {
        examine(&source, tribunal_isa::lower(&source, FOLDER.path()));
    }
}

fn source(bytes: &[u8]) -> Source {
    Source::new("input", &String::from_utf8_lossy(bytes))
}

fn save(name: impl AsRef<Path>, bytes: &[u8]) {
    std::fs::write(FOLDER.path().join(name), bytes).unwrap();
}

fn stays_in_folder(source: &Source) -> bool {
    ["\"/", "\".", "/.."].iter().all(|path| !source.text().contains(path))
}

/// A diagnostic must point into the source.
fn examine(source: &Source, lowered: Result<Lowered, Diagnostic>) {
    let diagnostics = lowered.map_or_else(
        |error| vec![error],
        |lowered| {
            examine_program(&lowered.program);
            lowered.warnings
        },
    );
    for range in diagnostics.into_iter().filter_map(|diagnostic| diagnostic.range) {
        assert!(source.text().is_char_boundary(range.start), "{range:?}");
    }
}

/// What a frontend accepts is valid, survives printing, and stays valid when simplified.
fn examine_program(program: &Program) {
    validate_program(program).unwrap();
    text::parse("printed", &text::print(program)).unwrap();
    if let Some(Ok(route)) = program.tasks().last().map(|task| Route::apply(task, &[Pass::Simplify])) {
        validate_task(route.task()).unwrap();
    }
}
