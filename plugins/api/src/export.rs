//! The plugin's side of the ABI, which the export macros expand to.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use abi_stable;
use abi_stable::std_types::RVec;
use tribunal_ir::solver::{SolverError, Solvers};
use tribunal_ir::wire;

use crate::abi::Link;
use crate::protocol::{Call, Description, Reply, Request, Response, Session};
use crate::remote_solver::{self, RemoteSolvers};
use crate::{Backend, Host, logging};

/// Makes this library a backend plugin. The argument is an expression of a type that implements
/// [`Backend`](crate::Backend).
#[macro_export]
macro_rules! export_backend {
    ($backend:expr) => {
        $crate::export_plugin!(
            $crate::protocol::Description::Backend($crate::Backend::describe(&$backend)),
            |request, link| $crate::export::run_backend(&$backend, request, link)
        );
    };
}

/// Makes this library a solver plugin. The arguments are a constant expression of a type that
/// implements [`Solvers`](crate::ir::solver::Solvers), and a line that describes it.
#[macro_export]
macro_rules! export_solver {
    ($solvers:expr, $summary:expr) => {
        $crate::export_plugin!(
            $crate::protocol::Description::Solver {
                name: $crate::ir::solver::Solvers::name(&$solvers).into(),
                summary: $summary.into(),
            },
            |request, link| $crate::export::run_solver(&$solvers, request, link)
        );
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_plugin {
    ($description:expr, $run:expr) => {
        #[allow(unsafe_code)]
        const _: () = {
            use abi_stable::std_types::{RSlice, RVec};
            use $crate::export::abi_stable;

            extern "C" fn tribunal_describe() -> RVec<u8> {
                $crate::export::describe(|| $description)
            }

            extern "C" fn tribunal_run(request: RSlice<'_, u8>, link: $crate::abi::Link) -> RVec<u8> {
                $crate::export::respond(&request, link, $run)
            }

            fn tribunal_plugin() -> $crate::abi::PluginRef {
                let plugin = $crate::abi::Plugin { describe: tribunal_describe, run: tribunal_run };
                abi_stable::prefix_type::PrefixTypeTrait::leak_into_prefix(plugin)
            }

            extern "C" fn tribunal_load() -> abi_stable::library::RootModuleResult {
                abi_stable::library::__call_root_module_loader(tribunal_plugin)
            }

            // What `export_root_module` writes, but without making every plugin depend on abi_stable.
            #[unsafe(export_name = "_1as_0lib_1header_0root_bmodule_bloader")]
            // SAFETY: the loader gives a `PluginRef`.
            static TRIBUNAL_HEADER: abi_stable::library::LibHeader = unsafe {
                let check = abi_stable::library::CheckTypeLayout::Yes;
                abi_stable::library::LibHeader::from_constructor::<$crate::abi::PluginRef>(tribunal_load, check)
            };
        };
    };
}

/// Runs `work` and turns a panic into its message, since one that crossed the ABI would abort.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        format!("it panicked: {}", message.unwrap_or("no message"))
    })
}

pub fn describe(description: impl FnOnce() -> Description) -> RVec<u8> {
    wire::encode(&contain(description)).into()
}

pub fn respond(request: &[u8], link: Link, run: impl FnOnce(Request, Link) -> Response) -> RVec<u8> {
    let request = wire::decode(request).map_err(|error| error.to_string());
    let response = request.and_then(|request| contain(|| run(request, link)));
    wire::encode(&response.unwrap_or_else(Response::Failed)).into()
}

pub fn run_backend(backend: &dyn Backend, request: Request, link: Link) -> Response {
    let outcome = match request {
        Request::Decide(task, session) => with_host(session, link, |host| backend.decide(&task, host))
            .map(|evidence| Response::Decided(evidence.into())),
        Request::Explore(model, session) => {
            with_host(session, link, |host| backend.explore(&model, host)).map(Response::Explored)
        }
        Request::Solver(_) => Ok(Response::Failed("a backend is no solver".into())),
    };
    outcome.unwrap_or_else(Response::Unknown)
}

thread_local! {
    /// The run that a solver last worked for on this thread.
    static CALLER: Cell<Option<Link>> = const { Cell::new(None) };
}

/// Whether the backend that asked the present question is no longer wanted.
pub fn is_cancelled() -> bool {
    CALLER.get().is_some_and(|link| link.call(&Call::IsCancelled) == Reply::Cancelled)
}

/// Publishes the solver's own counts, which users see after the backend's.
pub fn report(counts: &[(&str, u64)]) {
    if let Some(link) = CALLER.get() {
        link.call(&Call::Report(counts.iter().map(|(name, count)| (name.to_string(), *count)).collect()));
    }
}

pub fn run_solver(solvers: &'static dyn Solvers, request: Request, link: Link) -> Response {
    match request {
        Request::Solver(request) => {
            let caller = (link.run != 0).then_some(link);
            if CALLER.replace(caller).map(|last| last.run) != Some(link.run)
                && let Some(Reply::LogLevel(level)) = caller.map(|link| link.call(&Call::LogLevel))
            {
                logging::forward_to(link, &level);
            }
            Response::Solver(remote_solver::serve(solvers, request))
        }
        _ => Response::Failed("a solver is no backend".into()),
    }
}

fn with_host<T>(session: Session, link: Link, work: impl FnOnce(&Host) -> T) -> T {
    logging::forward_to(link, &session.log_level);
    let transport = move |request| match link.call(&Call::Solver(request)) {
        Reply::Solver(response) => response,
        Reply::Failed(reason) => Err(SolverError(reason)),
        _ => Err(SolverError("the host has no solver".into())),
    };
    let solvers = session.solver.map(|name| RemoteSolvers::new(name, Box::new(transport)));
    work(&Host::new(session.settings, solvers.as_ref().map(|solvers| solvers as _)).linked(link))
}
