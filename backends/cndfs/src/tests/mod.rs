//! The backend against the interpreter and the kernel, neither of which shares code with it.

mod limits;
mod random;

use tribunal_ir::Task;
use tribunal_ir::evidence::Evidence;
use tribunal_plugin::{Backend, Host, Settings, Unknown};

use crate::{Cndfs, Tuning};

/// Compiles at once, with no walks to guess the layout from.
const EAGER: Cndfs = Cndfs { tuning: Tuning { patience: (0, 0), walk: 0 } };

fn host(change: impl FnOnce(&mut Settings)) -> Host<'static> {
    let mut settings = Settings::default();
    change(&mut settings);
    Host::new(settings, None)
}

/// Decides the task, and has the kernel replay any violation.
fn decide(backend: &Cndfs, task: &Task, host: &Host) -> Result<Evidence, Unknown> {
    let evidence = backend.decide(task, host)?;
    if !evidence.is_proof() {
        let checked = tribunal_kernel::check(task, &evidence, &[], Default::default());
        assert!(checked.is_ok(), "{checked:?} for {evidence:?}");
    }
    Ok(evidence)
}
