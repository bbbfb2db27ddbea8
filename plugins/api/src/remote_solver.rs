//! A solver on the far side of the ABI: the client that sends it terms, and the server that
//! rebuilds them.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::solver::{Answer, Solver, SolverError, Solvers};
use tribunal_ir::{TermId, Terms, Value};

use crate::protocol::{SolverCommand, SolverRequest, SolverResponse};

type Transport = dyn Fn(SolverRequest) -> Result<SolverResponse, SolverError> + Send + Sync;

pub struct RemoteSolvers {
    name: String,
    transport: Box<Transport>,
}

impl RemoteSolvers {
    pub fn new(name: String, transport: Box<Transport>) -> RemoteSolvers {
        RemoteSolvers { name, transport }
    }
}

impl Solvers for RemoteSolvers {
    fn name(&self) -> &str {
        &self.name
    }

    fn open(&self) -> Result<Box<dyn Solver + '_>, SolverError> {
        let mut client =
            Client { transport: &*self.transport, instance: 0, sent_variables: 0, sent: FxHashSet::default() };
        match client.command(SolverCommand::Open)? {
            SolverResponse::Opened(instance) => client.instance = instance,
            _ => return Err(out_of_turn()),
        }
        Ok(Box::new(client))
    }
}

struct Client<'a> {
    transport: &'a Transport,
    instance: u64,
    sent_variables: usize,
    sent: FxHashSet<TermId>,
}

fn out_of_turn() -> SolverError {
    SolverError("the solver answered another question".into())
}

impl Client<'_> {
    fn command(&self, command: SolverCommand) -> Result<SolverResponse, SolverError> {
        (self.transport)(SolverRequest { instance: self.instance, variables: Vec::new(), terms: Vec::new(), command })
    }

    fn command_on(
        &mut self,
        terms: &Terms,
        roots: &[TermId],
        command: SolverCommand,
    ) -> Result<SolverResponse, SolverError> {
        let variables = terms.variables().values().skip(self.sent_variables).cloned().collect();
        self.sent_variables = terms.variables().len();
        let (mut new, mut pending) = (Vec::new(), roots.to_vec());
        while let Some(term) = pending.pop() {
            if self.sent.insert(term) {
                new.push((term, terms.op(term).clone(), terms.operands(term).to_vec()));
                pending.extend(terms.operands(term));
            }
        }
        new.sort_unstable_by_key(|(term, ..)| *term);
        (self.transport)(SolverRequest { instance: self.instance, variables, terms: new, command })
    }
}

impl Solver for Client<'_> {
    fn assert(&mut self, terms: &Terms, formula: TermId) -> Result<(), SolverError> {
        self.command_on(terms, &[formula], SolverCommand::Assert(formula)).map(drop)
    }

    fn push(&mut self) -> Result<(), SolverError> {
        self.command(SolverCommand::Push).map(drop)
    }

    fn pop(&mut self) -> Result<(), SolverError> {
        self.command(SolverCommand::Pop).map(drop)
    }

    fn set_time_limit(&mut self, limit: Option<Duration>) -> Result<(), SolverError> {
        self.command(SolverCommand::SetTimeLimit(limit)).map(drop)
    }

    fn check(&mut self, terms: &Terms, assumptions: &[TermId]) -> Result<Answer, SolverError> {
        match self.command_on(terms, assumptions, SolverCommand::Check(assumptions.to_vec()))? {
            SolverResponse::Answer(answer) => Ok(answer),
            _ => Err(out_of_turn()),
        }
    }

    fn core(&mut self) -> Result<Vec<TermId>, SolverError> {
        match self.command(SolverCommand::Core)? {
            SolverResponse::Core(core) => Ok(core),
            _ => Err(out_of_turn()),
        }
    }

    fn values(&mut self, terms: &Terms, wanted: &[TermId]) -> Result<Vec<Value>, SolverError> {
        let fits = |(term, value): (&TermId, &Value)| terms.sort(*term).contains(value);
        match self.command_on(terms, wanted, SolverCommand::Values(wanted.to_vec()))? {
            SolverResponse::Values(values) if values.len() == wanted.len() && wanted.iter().zip(&values).all(fits) => {
                Ok(values)
            }
            _ => Err(out_of_turn()),
        }
    }
}

impl Drop for Client<'_> {
    fn drop(&mut self) {
        // A solver that cannot close has already failed a call that someone saw.
        let _ = self.command(SolverCommand::Close);
    }
}

struct Instance {
    solver: Box<dyn Solver>,
    terms: Terms,
    from_client: FxHashMap<TermId, TermId>,
    to_client: FxHashMap<TermId, TermId>,
}

thread_local! {
    /// Solver contexts are bound to their thread, and so is each client.
    static INSTANCES: RefCell<FxHashMap<u64, Instance>> = RefCell::default();
}

pub fn serve(solvers: &'static dyn Solvers, request: SolverRequest) -> Result<SolverResponse, SolverError> {
    static NEXT_INSTANCE: AtomicU64 = AtomicU64::new(1);
    INSTANCES.with_borrow_mut(|instances| match request.command {
        SolverCommand::Open => {
            let id = NEXT_INSTANCE.fetch_add(1, Ordering::Relaxed);
            let (from_client, to_client) = Default::default();
            instances.insert(id, Instance { solver: solvers.open()?, terms: Terms::default(), from_client, to_client });
            Ok(SolverResponse::Opened(id))
        }
        SolverCommand::Close => {
            instances.remove(&request.instance);
            Ok(SolverResponse::Done)
        }
        _ => instances.get_mut(&request.instance).ok_or(SolverError("no such solver is open".into()))?.serve(request),
    })
}

fn translate(ids: &FxHashMap<TermId, TermId>, terms: &[TermId]) -> Result<Vec<TermId>, SolverError> {
    terms
        .iter()
        .map(|term| ids.get(term).copied().ok_or_else(|| SolverError(format!("{term:?} was never sent"))))
        .collect()
}

impl Instance {
    fn serve(&mut self, request: SolverRequest) -> Result<SolverResponse, SolverError> {
        let Instance { solver, terms, from_client, to_client } = self;
        for variable in request.variables {
            terms.try_declare(variable).map_err(|error| SolverError(error.to_string()))?;
        }
        for (id, op, operands) in request.terms {
            let term = terms
                .intern(op, &translate(from_client, &operands)?)
                .map_err(|error| SolverError(error.to_string()))?;
            from_client.insert(id, term);
            to_client.insert(term, id);
        }
        let done = |()| SolverResponse::Done;
        match request.command {
            SolverCommand::Open | SolverCommand::Close => unreachable!("these need no instance"),
            SolverCommand::Assert(formula) => solver.assert(terms, translate(from_client, &[formula])?[0]).map(done),
            SolverCommand::Push => solver.push().map(done),
            SolverCommand::Pop => solver.pop().map(done),
            SolverCommand::SetTimeLimit(limit) => solver.set_time_limit(limit).map(done),
            SolverCommand::Check(assumed) => {
                solver.check(terms, &translate(from_client, &assumed)?).map(SolverResponse::Answer)
            }
            SolverCommand::Core => translate(to_client, &solver.core()?).map(SolverResponse::Core),
            SolverCommand::Values(wanted) => {
                solver.values(terms, &translate(from_client, &wanted)?).map(SolverResponse::Values)
            }
        }
    }
}
