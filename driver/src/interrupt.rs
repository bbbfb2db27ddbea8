//! Ctrl-C and `SIGTERM` use up the command's time, so that it ends with the results so far.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

/// A command that is stuck, as on a pipe that nobody reads, is ended by the signal after this long.
const GRACE: Duration = Duration::from_secs(10);

static HAS_COME: AtomicBool = AtomicBool::new(false);

pub fn catch() -> std::io::Result<()> {
    // Once `SIGXFSZ` is caught, a write past the file size limit fails as one to a full disk does.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ])?;
    thread::Builder::new().spawn(move || {
        let signal = signals.forever().find(|signal| *signal != SIGXFSZ)?;
        HAS_COME.store(true, Ordering::Relaxed);
        thread::sleep(GRACE);
        signal_hook::low_level::emulate_default_handler(signal).ok()
    })?;
    Ok(())
}

pub fn has_come() -> bool {
    HAS_COME.load(Ordering::Relaxed)
}
