//! Each model gets a process of its own, so that nothing in it can harm another's row.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clap::Parser;
use serde::{Deserialize, Serialize};
use tribunal_ir::wire;

use super::plan::Job;
use super::row::{Outcome, Row};
use crate::cache;
use crate::cli::Check;
use crate::commands::{check, compare};
use crate::error::{Error, Exit};
use crate::input::Input;
use crate::limits::Limits;
use crate::report::{self, Verdict};
use crate::worker::Status;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub job: Job,
    pub threads: usize,
    pub memory: Option<u64>,
    /// Less than the job's own if the suite's time is running out.
    pub time: Duration,
    pub cache: Option<OsString>,
    /// Only the row's fingerprint is wanted.
    pub only_reads: bool,
}

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    check: Check,
}

pub fn run(request: &Request) -> Row {
    let started = Instant::now();
    let ask = || -> io::Result<Row> {
        // In a group of its own, an interrupt ends it through this process and so leaves no row.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("tribunal").args(["suite", "serve-model"]).process_group(0);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut lifeline = child.stdin.take().expect("it is piped");
        lifeline.write_all((serde_json::to_string(request)? + "\n").as_bytes())?;
        let output = child.wait_with_output()?;
        let said = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        let row = serde_json::from_slice(&output.stdout)
            .map_err(|_| io::Error::other(format!("its process ended with {}\n{said}", output.status)))?;
        Ok(Row { warnings: Some(said).filter(|said| !said.is_empty()), ..row })
    };
    let row = ask().unwrap_or_else(|error| Row::unreported(&request.job, Outcome::Fault, error));
    Row { seconds: report::seconds(started.elapsed()), ..row }
}

/// The other side of [`run`]. It ends, and its workers with it, when its standard input closes.
pub fn serve(started: Instant) -> Result<(), Error> {
    let line = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    let request: Request = serde_json::from_str(&line).map_err(|error| Error::Internal(error.to_string()))?;
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(Exit::Unknown as i32)
    });
    let row = decide(&request, started).unwrap_or_else(|error| {
        let outcome = match error.exit() {
            Exit::Unknown if request.job.allows_unknown => Outcome::Allowed,
            Exit::Unknown => Outcome::Unknown,
            Exit::Internal => Outcome::Fault,
            _ => Outcome::Error,
        };
        Row::unreported(&request.job, outcome, error)
    });
    report::print_json(&row)
}

fn decide(request: &Request, started: Instant) -> Result<Row, Error> {
    let job = &request.job;
    let words = ["tribunal"].into_iter().chain(job.options.iter().map(String::as_str)).chain(["--"]);
    let options = Options::try_parse_from(words.map(OsString::from).chain([job.file.clone()]));
    let mut args = options.map_err(|error| Error::Source(error.to_string()))?.check;
    (args.limits.timeout, args.limits.memory) = (Some(request.time), request.memory);
    let limits = Limits { threads: request.threads, ..Limits::new(&args.limits, started) };
    // For a path that cannot be read, this says more than a complaint about its extension.
    let file = &args.model.file;
    let opened = if file.is_dir() { file.read_dir().map(drop) } else { file.metadata().map(drop) };
    opened.map_err(|error| Error::Usage(format!("cannot read {}: {error}", file.display())))?;
    let input = std::mem::ManuallyDrop::new(Input::load(&args.model, Some(&limits))?);
    let fingerprint = cache::digest(&wire::encode(&(env!("CARGO_PKG_VERSION"), job, &input.program)));
    if request.only_reads {
        return Ok(Row { fingerprint: Some(fingerprint), ..Row::unreported(job, Outcome::Unknown, "only read") });
    }
    let check::Decided { report, ending } = if job.compares {
        compare::decide(&mut args, &input, limits, started)
    } else {
        check::decide(&args, request.cache.as_ref().map(AsRef::as_ref), &input, limits, started)
    }?;
    let is_undecided = job.compares || report.properties.iter().any(|property| property.verdict == Verdict::Unknown);
    let was_hindered = report.runs.iter().any(|run| match run.status {
        Status::Timeout => request.time < job.timeout,
        status => status == Status::Crashed,
    });
    let row = Row::judged(job, report);
    Ok(match ending {
        Ok(()) => Row { fingerprint: (!(is_undecided && was_hindered)).then_some(fingerprint), ..row },
        Err(error) => Row { outcome: Outcome::Fault, reason: Some(error.to_string()), ..row },
    })
}
