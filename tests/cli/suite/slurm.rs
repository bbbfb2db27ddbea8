//! The Slurm executor, against scripts that stand in for Slurm and fail on cue. `tests/integrations` has a real one.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::resuming::stored;
use super::{BAD, GOOD, folder, outcomes, with_cndfs};
use crate::plugins::eventually;
use crate::support::{HOSTILE, Sandbox, assert_has};

/// Runs each task at once, unless the file `lose-SUBMISSION-TASK` exists. With `hang`, the job then stays queued.
const SBATCH: &str = r#"
echo "$@" >> submitted
for script; do :; done
last=${1#--array=0-}
for task in $(seq 0 "${last%\%*}"); do
    [ -e "lose-$(wc -l < submitted)-$task" ] || SLURM_ARRAY_TASK_ID=$task sh "$script"
done
if [ -e hang ]; then echo 1_1 > queue; fi"#;

fn cluster(files: &[&str]) -> Sandbox {
    let sandbox = folder(&[("m/a.imp", GOOD), ("m/b.imp", BAD), ("queue", "")]);
    for (program, script) in
        [("sbatch", SBATCH), ("squeue", "cat queue"), ("scancel", "echo \"$@\" > cancelled; : > queue")]
    {
        // Written by another process, since a file that this one has open when a test forks cannot be run.
        let mut write = Command::new("sh");
        write.args(["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\"", program, script]).current_dir(sandbox.path(""));
        assert!(write.status().unwrap().success());
        std::fs::set_permissions(sandbox.path(program), PermissionsExt::from_mode(0o755)).unwrap();
    }
    files.iter().for_each(|file| sandbox.write(file, ""));
    sandbox
}

fn command(sandbox: &Sandbox, results: &str, options: &[&str]) -> Command {
    let args = with_cndfs(&[&["m", "--executor", "slurm", "--json", "--results", results], options].concat());
    let mut command = sandbox.command(&args);
    command.env("PATH", format!("{}:{}", sandbox.path("").display(), std::env::var("PATH").unwrap()));
    command
}

fn summary(mut command: Command) -> Value {
    let output = command.output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

#[test]
fn names_never_reach_the_shell_and_limits_reach_sbatch() {
    let sandbox = cluster(&[]);
    sandbox.write(&format!("m/{HOSTILE}.imp"), GOOD);
    let options = ["--model-threads", "2", "--threads", "4", "--model-memory", "1G", "--sbatch=--partition=p"];
    let found = outcomes(&summary(command(&sandbox, HOSTILE, &options)));
    assert_eq!(found, format!("m/{HOSTILE}.imp=passed m/a.imp=passed m/b.imp=failed"));
    assert!(!sandbox.path("hit").exists() && !sandbox.path(&format!("{HOSTILE}.tasks")).exists());
    for option in ["--array=0-2%2 ", "--cpus-per-task=2", "--time=4", "--mem=1280M", "--partition=p"] {
        assert_has(sandbox.read("submitted"), option);
    }
}

#[test]
fn a_lost_task_is_submitted_again_but_not_for_ever() {
    let sandbox = cluster(&["lose-1-1"]);
    assert_eq!(outcomes(&summary(command(&sandbox, "r", &[]))), "m/a.imp=passed m/b.imp=failed");
    assert_has(sandbox.read("submitted").lines().nth(1).unwrap(), "--array=0-0 ");

    let sandbox = cluster(&["lose-1-1", "lose-2-0", "lose-3-0"]);
    let first = summary(command(&sandbox, "r", &[]));
    assert_eq!(outcomes(&first), "m/a.imp=passed m/b.imp=unknown");
    assert_has(first["models"][1]["reason"].as_str().unwrap(), "lost its task 3 times");
    assert_eq!(outcomes(&summary(command(&sandbox, "r", &[]))), "m/a.imp=passed m/b.imp=failed");
    assert_eq!(stored(&sandbox, "r"), ["m/a.imp", "m/b.imp"]);
}

#[test]
fn an_interrupt_cancels_the_array_and_after_a_kill_the_next_run_does() {
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let sandbox = cluster(&["lose-1-1", "hang"]);
        let mut first = command(&sandbox, "r", &[]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let is_waiting = eventually(|| stored(&sandbox, "r").len() == 1);
        kill_process(Pid::from_child(&first), signal).unwrap();
        assert_eq!((first.wait().unwrap().code().is_none(), is_waiting), (signal == Signal::KILL, true));
        assert_eq!(sandbox.path("cancelled").exists(), signal != Signal::KILL);

        let second = summary(command(&sandbox, "r", &[]));
        assert_eq!((&outcomes(&second)[..], &second["resumed"]), ("m/a.imp=passed m/b.imp=failed", &1.into()));
        assert_has(sandbox.read("cancelled"), "--name=tribunal-");
    }
}

#[test]
fn without_slurm_or_a_results_file_the_error_says_so() {
    let sandbox = cluster(&[]);
    assert_has(sandbox.run(&["suite", "m", "--executor", "slurm"]).stderr, "--results");
    let output = command(&sandbox, "r", &[]).env("PATH", "/nonexistent").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_has(String::from_utf8_lossy(&output.stderr), "cannot run squeue");
}
