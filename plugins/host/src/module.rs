//! The three forms of a plugin, behind the ABI's two functions.

use std::path::Path;

use abi_stable::library::{LibraryError, lib_header_from_path};
use abi_stable::std_types::RVec;
use libloading::Library;
use tribunal_ir::solver::Solvers;
use tribunal_plugin::abi::{Link, PluginRef};
use tribunal_plugin::protocol::Description;
use tribunal_plugin::{Backend, export};
use tribunal_smtlib::Program;

use crate::c::CBackend;

#[derive(Clone, Copy)]
pub enum Module {
    Rust(PluginRef),
    C(&'static CBackend),
    Program(&'static Program),
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl Module {
    pub fn load(path: &Path) -> Result<Module, String> {
        if path.extension().is_some_and(|extension| extension == tribunal_smtlib::EXTENSION) {
            return Program::read(path).map(leak).map(Module::Program);
        }
        #[allow(unsafe_code, reason = "loading a library runs its code")]
        // SAFETY: a plugin is native code that the user chose to run, and it is never unloaded.
        let library = unsafe { Library::new(path) }.map_err(|error| {
            let cause = error.to_string().replace(&format!("{}: ", path.display()), "");
            format!("it cannot be loaded: {cause}")
        })?;
        if let Some(backend) = CBackend::find(leak(library)) {
            return backend.map(leak).map(Module::C);
        }
        // `RootModule::load_from_file` would return the first plugin again for every later path.
        lib_header_from_path(path).and_then(|header| header.init_root_module()).map(Module::Rust).map_err(summarise)
    }

    pub fn describe(self) -> RVec<u8> {
        match self {
            Module::Rust(plugin) => plugin.describe()(),
            Module::C(backend) => export::describe(|| Description::Backend(backend.describe())),
            Module::Program(program) => {
                export::describe(|| Description::Solver { name: program.name().into(), summary: program.summary() })
            }
        }
    }

    pub fn run(self, request: &[u8], link: Link) -> RVec<u8> {
        match self {
            Module::Rust(plugin) => plugin.run()(request.into(), link),
            Module::C(backend) => {
                export::respond(request, link, |request, _| export::run_backend(backend, request, link))
            }
            Module::Program(program) => {
                export::respond(request, link, |request, _| export::run_solver(program, request, link))
            }
        }
    }
}

/// One line, where abi_stable prints up to a hundred and fifty.
fn summarise(error: LibraryError) -> String {
    match error {
        LibraryError::GetSymbolError { .. } => "it is not a Tribunal plugin".into(),
        LibraryError::IncompatibleVersionNumber { expected_version, actual_version, .. } => {
            format!("it has ABI version {actual_version}, and this Tribunal has {expected_version}")
        }
        LibraryError::AbiInstability(_) | LibraryError::InvalidAbiHeader(_) => "it was built for another ABI".into(),
        other => other.to_string().lines().find(|line| !line.is_empty()).unwrap_or_default().into(),
    }
}
