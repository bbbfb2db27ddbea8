//! Loads plugins into this process and serves their calls.
//!
//! Loading runs foreign code, so the driver does it only in workers.

mod callbacks;

use std::path::Path;
use std::sync::Arc;

use abi_stable::library::{LibraryError, lib_header_from_path};
use tribunal_ir::solver::{SolverError, Solvers};
use tribunal_ir::wire;
use tribunal_plugin::abi::PluginRef;
use tribunal_plugin::protocol::{Description, Request, Response, SolverRequest, SolverResponse};
use tribunal_plugin::remote_solver::RemoteSolvers;

pub use callbacks::Services;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(String);

/// A loaded library. It is never unloaded.
#[derive(Clone)]
pub struct Plugin {
    module: PluginRef,
    description: Description,
}

impl Plugin {
    pub fn load(path: &Path) -> Result<Plugin, LoadError> {
        // `RootModule::load_from_file` would return the first plugin again for every later path.
        let module: PluginRef =
            lib_header_from_path(path).and_then(|header| header.init_root_module()).map_err(summarise)?;
        let description: Result<Description, String> =
            wire::decode(&module.describe()()).map_err(|error| LoadError(error.to_string()))?;
        Ok(Plugin { module, description: description.map_err(LoadError)? })
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    /// Has a backend answer the request, with `services` at its call.
    pub fn run(&self, request: &Request, services: Services) -> Response {
        let registration = callbacks::register(Arc::new(services));
        self.send(request, registration.link())
    }

    /// This plugin as a solver, if it is one.
    pub fn into_solvers(self) -> Option<impl Solvers + Sync> {
        let Description::Solver { name, .. } = self.description.clone() else { return None };
        Some(RemoteSolvers::new(name, Box::new(move |request| self.solve(request))))
    }

    fn solve(&self, request: SolverRequest) -> Result<SolverResponse, SolverError> {
        match self.send(&Request::Solver(request), callbacks::NO_RUN) {
            Response::Solver(response) => response,
            Response::Failed(reason) => Err(SolverError(reason)),
            _ => Err(SolverError("the plugin is no solver".into())),
        }
    }

    fn send(&self, request: &Request, link: tribunal_plugin::abi::Link) -> Response {
        let response = self.module.run()(wire::encode(request).as_slice().into(), link);
        wire::decode(&response).unwrap_or_else(|error| Response::Failed(error.to_string()))
    }
}

/// One line, where abi_stable prints up to a hundred and fifty.
fn summarise(error: LibraryError) -> LoadError {
    LoadError(match error {
        LibraryError::OpenError { err, .. } => format!("it cannot be loaded: {err}"),
        LibraryError::GetSymbolError { .. } => "it is not a Tribunal plugin".into(),
        LibraryError::IncompatibleVersionNumber { expected_version, actual_version, .. } => {
            format!("it has ABI version {actual_version}, and this Tribunal has {expected_version}")
        }
        LibraryError::AbiInstability(_) | LibraryError::InvalidAbiHeader(_) => "it was built for another ABI".into(),
        other => other.to_string().lines().find(|line| !line.is_empty()).unwrap_or_default().into(),
    })
}
