//! A plugin has its own copy of `tracing`, so its events reach the host only if forwarded.

use std::io::{self, Write};
use std::sync::{Once, RwLock};

use tracing::level_filters::LevelFilter;
use tracing::{Level, Metadata};
use tracing_subscriber::fmt::MakeWriter;

use crate::abi::Link;
use crate::protocol::Call;

static LATEST_RUN: RwLock<Option<Link>> = RwLock::new(None);

/// The first run in a process fixes the level.
pub fn forward_to(link: Link, level: &str) {
    static INSTALL: Once = Once::new();
    if let Ok(mut latest) = LATEST_RUN.write() {
        *latest = Some(link);
    }
    INSTALL.call_once(|| {
        let level = level.parse().unwrap_or(LevelFilter::OFF);
        let format = tracing_subscriber::fmt().without_time().with_level(false).with_max_level(level);
        // A plugin that set a subscriber of its own keeps it.
        let _ = format.with_writer(Forward(Level::INFO)).try_init();
    });
}

struct Forward(Level);

impl MakeWriter<'_> for Forward {
    type Writer = Forward;

    fn make_writer(&self) -> Forward {
        Forward(self.0)
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> Forward {
        Forward(*event.level())
    }
}

/// The formatter writes each event whole.
impl Write for Forward {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if let Some(link) = LATEST_RUN.read().ok().and_then(|latest| *latest) {
            let message = String::from_utf8_lossy(line).trim_end().into();
            link.call(&Call::Log { level: self.0.to_string(), message });
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
