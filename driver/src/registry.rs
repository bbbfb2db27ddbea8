//! The plugins that a command may use, known by their descriptions. The driver loads none itself.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use tribunal_ir::wire;
use tribunal_plugin::Capabilities;
use tribunal_plugin::protocol::Description;

use crate::error::Error;
use crate::limits::Limits;
use crate::worker::{self, Job, Outcome};
use crate::{files, warn};

const PROBE_TIME: Duration = Duration::from_secs(10);

pub struct Plugin {
    pub path: PathBuf,
    pub description: Description,
    pub bundled: bool,
}

#[derive(Clone, Copy)]
pub struct Backend<'r> {
    pub plugin: &'r Plugin,
    pub capabilities: &'r Capabilities,
}

pub struct Registry {
    plugins: Vec<Plugin>,
}

impl Registry {
    /// Looks in the bundle, the user's plugin folder and `extra`, and nowhere else. A library
    /// that is of no use gets a warning, and the others go on working.
    pub fn discover(extra: &[PathBuf], time: Option<Duration>) -> Result<Registry, Error> {
        let bundle = tribunal_bundle::unpack()
            .map_err(|error| Error::Internal(format!("cannot unpack the plugins: {error}")))?;
        let others = user_plugins().into_iter().chain(extra.iter().cloned()).map(|path| (path, false));
        let limits = Limits::brief(time.unwrap_or(PROBE_TIME).min(PROBE_TIME));
        let mut plugins: Vec<Plugin> = Vec::new();
        for (path, bundled) in bundle.plugins.into_iter().map(|path| (path, true)).chain(others) {
            // The loader would search the system's folders for a bare file name.
            let found = std::path::absolute(&path).map_err(|error| error.to_string()).and_then(|path| {
                let description = if bundled { remembered(&path, limits) } else { probe(&path, limits) }?;
                match plugins.iter().find(|known| known.description.name() == description.name()) {
                    Some(known) => {
                        Err(format!("the name `{}` is taken by {}", description.name(), known.path.display()))
                    }
                    None => Ok(Plugin { path, description, bundled }),
                }
            });
            match found {
                Ok(plugin) => plugins.push(plugin),
                Err(reason) => warn(format!("warning: skipping the plugin {}: {reason}", path.display())),
            }
        }
        Ok(Registry { plugins })
    }

    pub fn backends(&self) -> impl Iterator<Item = Backend<'_>> {
        self.plugins.iter().filter_map(|plugin| match &plugin.description {
            Description::Backend(capabilities) => Some(Backend { plugin, capabilities }),
            Description::Solver { .. } => None,
        })
    }

    pub fn solvers(&self) -> impl Iterator<Item = &Plugin> {
        self.plugins.iter().filter(|plugin| matches!(plugin.description, Description::Solver { .. }))
    }

    pub fn backend(&self, name: &str) -> Result<Backend<'_>, Error> {
        let found = self.backends().find(|backend| backend.capabilities.name == name);
        found.ok_or_else(|| missing("backend", name, self.backends().map(|backend| backend.plugin)))
    }

    pub fn solver(&self, name: &str) -> Result<&Plugin, Error> {
        self.solvers()
            .find(|solver| solver.description.name() == name)
            .ok_or_else(|| missing("solver", name, self.solvers()))
    }

    /// The solvers that the kernel may ask, in order: only bundled ones.
    pub fn kernel_solvers(&self, is_last: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let bundled = self.solvers().filter(|solver| solver.bundled);
        bundled.sorted_by_key(|solver| is_last(solver.description.name())).map(|solver| solver.path.clone()).collect()
    }
}

fn missing<'r>(kind: &str, name: &str, known: impl Iterator<Item = &'r Plugin>) -> Error {
    Error::Usage(format!(
        "there is no {kind} `{name}`; there are: {}",
        known.map(|plugin| plugin.description.name()).join(", ")
    ))
}

fn user_plugins() -> Vec<PathBuf> {
    let entries = dirs::data_dir().and_then(|data| data.join("tribunal/plugins").read_dir().ok());
    let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == std::env::consts::DLL_EXTENSION))
        .sorted()
        .collect()
}

fn probe(path: &Path, limits: Limits) -> Result<Description, String> {
    match worker::run_alone("loading a plugin", Job::Describe(path.into()), limits).outcome {
        Ok(Outcome::Described(description)) => Ok(description),
        Ok(_) => Err("it did not describe itself".into()),
        Err(stop) => Err(stop.reason),
    }
}

/// Keeps the description beside the library, since loading a solver takes longer than a small check.
fn remembered(path: &Path, limits: Limits) -> Result<Description, String> {
    let note = path.with_extension("description");
    let stamp = path.metadata().and_then(|library| library.modified()).map_err(|error| error.to_string())?;
    let noted = std::fs::read(&note).ok().and_then(|bytes| wire::decode::<(SystemTime, Description)>(&bytes).ok());
    if let Some((_, description)) = noted.filter(|(noted_stamp, _)| *noted_stamp == stamp) {
        return Ok(description);
    }
    let description = probe(path, limits)?;
    // A folder that cannot be written costs only time.
    let _ = files::write(&note, &wire::encode(&(stamp, &description)));
    Ok(description)
}
