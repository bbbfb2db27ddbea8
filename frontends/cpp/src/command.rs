//! The call of `cpp`, and its complaints.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use tribunal_syntax::{Diagnostic, MAX_SOURCE_BYTES, Overrides, Source};

use crate::{INPUT, line_range};

const MAX_COMPLAINT_BYTES: u64 = 1 << 20;

/// The output, with its line markers.
pub fn run(
    source: &Source,
    folder: &Path,
    macros: &[(String, String)],
    flags: impl IntoIterator<Item = OsString>,
) -> Result<String, Diagnostic> {
    let mut command = Command::new("cpp");
    command.args(flags).args(["-x", "c"]).env("LC_ALL", "C").current_dir(Path::new(".").join(folder));
    for (position, (name, value)) in macros.iter().enumerate() {
        check_setting(source, name, value)?;
        if macros[position + 1..].iter().all(|(later, _)| later != name) {
            command.arg(format!("-D{name}={value}"));
        }
    }
    let input = String::from_iter(source.text().split_inclusive('\n').map(|line| without_definition(line, macros)));
    let general = |message| Diagnostic { message, range: None };
    let (succeeded, output, complaints) = converse(command.arg("-"), &input)
        .map_err(|error| general(format!("cannot run the C preprocessor, `cpp`, which this file needs: {error}")))?;
    if output.len() > MAX_SOURCE_BYTES {
        return Err(general(format!("a source has at most {} MiB once preprocessed", MAX_SOURCE_BYTES >> 20)));
    }
    for (name, _) in macros {
        let quoted = [format!("\"{name}\" redefined"), format!("'{name}' redefined")];
        if let Some(line) = complaints.lines().find(|line| quoted.iter().any(|words| line.contains(words))) {
            let file = line.split(':').next().unwrap_or_default();
            return Err(Overrides::refuse(name, &format!("{file} defines it too; put that under `#ifndef {name}`")));
        }
    }
    if succeeded { Ok(output) } else { Err(first_error(source, &complaints)) }
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn check_setting(source: &Source, name: &str, value: &str) -> Result<(), Diagnostic> {
    let mut words = source.text().split(|character| !is_in_name(character));
    if name.is_empty() || !name.chars().all(is_in_name) || value.contains(char::is_control) {
        Err(Overrides::refuse(name, "a macro is a name with a value on one line"))
    } else if !words.any(|word| word == name || word == "include") {
        Err(Overrides::refuse(name, "the model never mentions it"))
    } else {
        Ok(())
    }
}

/// Gives a definition of one of `macros` another name, which keeps its comments and continued lines whole.
fn without_definition(line: &str, macros: &[(String, String)]) -> String {
    let directive = line.trim_start().strip_prefix('#').and_then(|rest| rest.trim_start().strip_prefix("define"));
    let is_set = |rest: &&str| macros.iter().any(|(name, _)| rest.split(|it| !is_in_name(it)).next() == Some(name));
    directive.map(str::trim_start).filter(is_set).map_or(line.to_owned(), |rest| format!("#define replaced__{rest}"))
}

/// Whether it succeeded, its output up to just past the limit, and its complaints.
fn converse(command: &mut Command, input: &str) -> io::Result<(bool, String, String)> {
    fn read(stream: Option<impl Read>, limit: u64) -> io::Result<String> {
        let mut bytes = Vec::new();
        stream.expect("it is piped").take(limit).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    // Closing a pipe at its limit ends `cpp`.
    let (output, complaints) = std::thread::scope(|scope| {
        scope.spawn(|| stdin.expect("it is piped").write_all(input.as_bytes()));
        let complaints = scope.spawn(|| read(stderr, MAX_COMPLAINT_BYTES));
        (read(stdout, MAX_SOURCE_BYTES as u64 + 1), complaints.join().expect("reading does not panic"))
    });
    Ok((child.wait()?.success(), output?, complaints?))
}

fn first_error(source: &Source, complaints: &str) -> Diagnostic {
    let Some((before, after)) = complaints.split_once("error: ") else {
        return Diagnostic { message: "the C preprocessor failed, and gave no reason".into(), range: None };
    };
    let cause = after.lines().next().unwrap_or_default();
    let place = before.lines().last().unwrap_or_default().split(':').take(2).collect::<Vec<_>>();
    let message = match place[..] {
        [file, line] if file != INPUT && line.parse::<u32>().is_ok() => format!("in {file}:{line}: {cause}"),
        _ => cause.to_owned(),
    };
    let root = before.rsplit_once(INPUT).and_then(|(_, rest)| rest.split([':', ',']).nth(1)?.parse().ok());
    Diagnostic { message, range: root.map(|line| line_range(source, line)) }
}
