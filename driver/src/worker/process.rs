//! The driver's handle on one worker process.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStderr, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use tracing::level_filters::LevelFilter;
use tribunal_ir::lemmas::Lemmas;

use super::protocol::{Job, Message, frame, receive};
use crate::portfolio::Question;

/// How long the driver waits for the system to clear away a worker that it has killed.
const REAP_TIME: Duration = Duration::from_millis(100);
const MAX_LINE_BYTES: u64 = 4096;
/// A solver's short run is a quarter page faults, unless glibc grows the heap in huge pages. It does that best for
/// the first heap, which threads would have to share.
const TUNABLES: &str = "GLIBC_TUNABLES";
const HUGE_HEAP: &str = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216:glibc.malloc.mmap_threshold=33554432";
const ONE_HEAP: &str = ":glibc.malloc.arena_max=1";

pub struct Process {
    child: Child,
    is_reaped: bool,
    last_words: Receiver<String>,
    /// For the worker's standard input, which closes when this is dropped.
    input: Sender<Vec<u8>>,
}

impl Process {
    /// `deliver` gets each message, then `None` when there are no more.
    pub fn start(
        job: &Job<Question>,
        lemmas: &[&Lemmas],
        threads: usize,
        deliver: impl Fn(Option<Message>) + Send + 'static,
    ) -> io::Result<Process> {
        let verbosity = [LevelFilter::INFO, LevelFilter::DEBUG, LevelFilter::TRACE];
        let verbosity = verbosity.iter().filter(|level| **level <= LevelFilter::current()).map(|_| "--verbose");
        // This names the running program even if its file has been replaced.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("tribunal").arg("worker").args(verbosity).process_group(0);
        if std::env::var_os(TUNABLES).is_none() {
            command.env(TUNABLES, [HUGE_HEAP, if threads == 1 { ONE_HEAP } else { "" }].concat());
        }
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut stdin, stdout), stderr) = pipes.expect("all three are piped");

        let (job, (input, frames)) = (frame(&(job, lemmas)), mpsc::channel());
        thread::spawn(move || [job].into_iter().chain(frames).try_for_each(|frame| stdin.write_all(&frame)));
        thread::spawn(move || {
            let mut stdout = BufReader::new(stdout);
            while let Ok(message) = receive(&mut stdout) {
                deliver(Some(message));
            }
            deliver(None);
        });
        let (teller, last_words) = mpsc::channel();
        thread::spawn(move || teller.send(relay(stderr)));
        Ok(Process { child, is_reaped: false, last_words, input })
    }

    pub fn tell(&self, lemmas: &Lemmas) {
        // A worker that no longer reads is about to be found dead.
        let _ = self.input.send(frame(lemmas));
    }

    pub fn resident_bytes(&self) -> u64 {
        memory_of(&self.child.id().to_string(), "VmRSS")
    }

    pub fn set_paused(&self, paused: bool) {
        self.signal(if paused { Signal::STOP } else { Signal::CONT });
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    /// Ends a worker that stopped talking, and says what became of it.
    pub fn post_mortem(mut self) -> String {
        let last_words = self.last_words.recv_timeout(REAP_TIME).unwrap_or_default();
        let cause = match self.end().map(|status| (status.signal(), status.code())) {
            Some((Some(signal), _)) if signal == Signal::ABORT.as_raw() => "it aborted".into(),
            Some((Some(signal), _)) if signal == Signal::SEGV.as_raw() => "it had a segmentation fault".into(),
            Some((Some(signal), _)) => format!("it was ended by signal {signal}"),
            Some((_, Some(code))) => format!("it exited with code {code} and no answer"),
            _ => "it stopped answering".into(),
        };
        if last_words.is_empty() { cause } else { format!("{cause}: {last_words}") }
    }

    fn signal(&self, signal: Signal) {
        // The group is gone only if its worker is, which the pool finds out by the closed pipe.
        let _ = kill_process_group(Pid::from_child(&self.child), signal);
    }

    fn end(&mut self) -> Option<ExitStatus> {
        // Once a process is reaped, its id may be another's.
        if !self.is_reaped {
            self.kill();
        }
        let started = Instant::now();
        while started.elapsed() < REAP_TIME {
            if let Some(status) = self.child.try_wait().ok()? {
                self.is_reaped = true;
                return Some(status);
            }
            thread::sleep(Duration::from_micros(100));
        }
        None
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

/// Passes a worker's standard error on if logging is on, and returns its last telling line.
fn relay(stderr: ChildStderr) -> String {
    let (mut stderr, mut last, mut line) = (BufReader::new(stderr), String::new(), Vec::new());
    while stderr.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        let text = String::from_utf8_lossy(&line).trim().to_owned();
        if LevelFilter::current() != LevelFilter::OFF {
            crate::warn(&text);
        }
        if !text.is_empty() && !text.starts_with("note:") {
            last = text;
        }
        line.clear();
    }
    last
}

/// A field of a process's status, in bytes. Zero if the process is gone.
pub fn memory_of(process: &str, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1)?.parse::<u64>().ok());
    kibibytes.unwrap_or(0) << 10
}
