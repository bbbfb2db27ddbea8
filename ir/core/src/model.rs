//! Models: globals, procedures, threads, and the rules that move them.

use rustc_hash::FxHashMap;

use crate::{ComponentId, LocationId, ProcedureId, RuleId, Scope, Table, TermId, Terms, ThreadId, Value, VarId};

/// A place in the source. Lines and columns count from one; line zero means nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// A position in [`Model::files`].
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// A transition system. Its states are the values of the globals and a multiset of threads, each
/// a stack of frames.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Model {
    /// The source files that spans refer to.
    pub files: Vec<String>,
    pub terms: Terms,
    pub globals: Vec<VarId>,
    pub components: Table<ComponentId, Component>,
    pub procedures: Table<ProcedureId, Procedure>,
    pub locations: Table<LocationId, Location>,
    /// The threads of the initial state. Only these have an identity that terms can name.
    pub threads: Table<ThreadId, Thread>,
    pub rules: Table<RuleId, Rule>,
    /// Closed terms for globals and for the locals of named threads ([`Scope::Thread`]). A global
    /// or a thread's parameter that is not listed starts at any value of its sort; any other
    /// local starts at its sort's default.
    pub initial_values: Vec<Assignment>,
    /// Holds in every initial state.
    pub initial_constraint: TermId,
    /// Where variables are declared, for messages. Any may be missing.
    pub declarations: Vec<(VarId, Span)>,
    pub legend: Legend,
}

/// The position of each global, and of each local among those of a procedure.
#[doc(hidden)]
pub type Slots = FxHashMap<(Option<ProcedureId>, VarId), usize>;

/// How to show a run to a person. It never changes what the model does, and a pass may drop it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Legend {
    /// What the source calls its constants of sort [`Name`](crate::Sort::Name).
    pub names: Vec<(String, Value)>,
    /// Variables that the frontend keeps for itself.
    pub hidden: Vec<VarId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Component {
    pub name: String,
    /// Its code stands for any code that meets its specification.
    pub open: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Procedure {
    pub name: String,
    pub component: Option<ComponentId>,
    /// The parameters, then the other locals. Several procedures may list one variable; each
    /// frame has its own copy.
    pub locals: Vec<VarId>,
    pub parameter_count: u32,
    /// What a normal return gives. These are not part of a frame: they name and sort the values.
    pub results: Vec<VarId>,
    pub entry: LocationId,
    pub span: Span,
    pub contracts: Vec<Contract>,
}

/// A hint: from an entry at which `requires` holds, the procedure returns normally, meeting no
/// cut, and all of `ensures` holds then. A prover may use it at a call once it has proved it. A
/// pass may drop it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contract {
    pub name: String,
    /// Reads only [`Scope::Entry`] values.
    pub requires: TermId,
    /// These read the globals after the return, the results, and [`Scope::Entry`] values.
    pub ensures: Vec<TermId>,
}

impl Procedure {
    pub fn parameters(&self) -> &[VarId] {
        &self.locals[..self.parameter_count as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub name: String,
    pub procedure: ProcedureId,
    pub kind: LocationKind,
    pub hints: Hints,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LocationKind {
    Normal,
    /// A thread that stays here has finished, and is no part of a deadlock.
    End,
    /// The model does not say what happens from here, for this reason. No rule leaves it, and
    /// no property holds of a model that can reach it. Its invariants say where the model is
    /// exact: a run refutes a delta only if they hold in all its states.
    Cut(String),
    /// A frame waits here for its callee. It is never the top frame, so no rule, pattern or
    /// term mentions it, other than the calls that enter it.
    Waiting(CallSite),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallSite {
    pub callee: ProcedureId,
    /// The caller's locals that take the results: one for each, or none to drop them all.
    pub receivers: Vec<VarId>,
    pub resume: LocationId,
    /// Where an exceptional return resumes. Without one, such a return is disabled.
    pub handler: Option<LocationId>,
}

/// Advice for provers. It never changes what the model does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    pub invariants: Vec<TermId>,
    /// An integer or an unsigned bit-vector that should decrease on every way back here. A vector of
    /// them should do so lexicographically.
    pub measure: Option<TermId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread {
    pub name: String,
    /// It starts at this procedure's entry.
    pub procedure: ProcedureId,
}

/// One atomic step. Every term in it reads the state before the step.
///
/// The step is disabled if any assigned value, argument or result is outside the sort that
/// receives it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rule {
    /// What the step does, in the source's words.
    pub label: String,
    pub span: Span,
    /// The distinct threads that take part.
    pub movers: Vec<Mover>,
    /// Variables that take any value of their sort for this step.
    pub choices: Vec<VarId>,
    pub guard: TermId,
    /// Simultaneous, to distinct globals and movers' locals.
    pub assignments: Vec<Assignment>,
    pub spawns: Vec<Spawn>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mover {
    pub at: LocationId,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// To a location of the same procedure.
    Goto(LocationId),
    /// Leaves the frame at a [`LocationKind::Waiting`] location and enters that site's callee.
    Call { site: LocationId, arguments: Vec<TermId> },
    /// Pops the frame and resumes the caller; from the last frame it ends the thread. An
    /// exceptional return has no results.
    Return { results: Vec<TermId>, exceptional: bool },
    /// Ends the thread, whatever its stack holds.
    Exit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub scope: Scope,
    pub var: VarId,
    pub value: TermId,
}

/// Starts a nameless thread at a procedure's entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spawn {
    pub procedure: ProcedureId,
    pub arguments: Vec<TermId>,
}

impl Action {
    pub fn terms(&self) -> &[TermId] {
        match self {
            Action::Call { arguments: terms, .. } | Action::Return { results: terms, .. } => terms,
            Action::Goto(_) | Action::Exit => &[],
        }
    }

    fn terms_mut(&mut self) -> &mut [TermId] {
        match self {
            Action::Call { arguments: terms, .. } | Action::Return { results: terms, .. } => terms,
            Action::Goto(_) | Action::Exit => &mut [],
        }
    }
}

impl Rule {
    /// A rule that is always enabled and only moves its threads.
    pub fn new(label: impl Into<String>, span: Span, movers: Vec<Mover>) -> Rule {
        Rule { label: label.into(), span, movers, ..Rule::default() }
    }

    /// Where its movers are.
    pub fn places(&self) -> Vec<LocationId> {
        self.movers.iter().map(|mover| mover.at).collect()
    }

    /// The guard, the assigned values, the movers' arguments and results, and the spawns'
    /// arguments, in that order.
    pub fn terms(&self) -> impl Iterator<Item = TermId> {
        let assigned = self.assignments.iter().map(|assignment| &assignment.value);
        let passed = self.movers.iter().flat_map(|mover| mover.action.terms());
        let spawned = self.spawns.iter().flat_map(|spawn| &spawn.arguments);
        [&self.guard].into_iter().chain(assigned).chain(passed).chain(spawned).copied()
    }

    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut TermId> {
        let assigned = self.assignments.iter_mut().map(|assignment| &mut assignment.value);
        let passed = self.movers.iter_mut().flat_map(|mover| mover.action.terms_mut());
        let spawned = self.spawns.iter_mut().flat_map(|spawn| &mut spawn.arguments);
        [&mut self.guard].into_iter().chain(assigned).chain(passed).chain(spawned)
    }
}

impl Model {
    /// Adds a procedure with no variables, and its entry location.
    pub fn add_procedure(&mut self, name: impl Into<String>, entry_name: impl Into<String>, span: Span) -> ProcedureId {
        let procedure = crate::Id::new(self.procedures.len());
        let entry = self.add_location(procedure, entry_name, span);
        let (name, (component, locals, parameter_count, results, contracts)) = (name.into(), Default::default());
        self.procedures.push(Procedure { name, component, locals, parameter_count, results, entry, span, contracts })
    }

    pub fn add_location(&mut self, procedure: ProcedureId, name: impl Into<String>, span: Span) -> LocationId {
        let kind = LocationKind::Normal;
        self.locations.push(Location { name: name.into(), procedure, kind, hints: Hints::default(), span })
    }

    pub fn procedure_at(&self, location: LocationId) -> &Procedure {
        &self.procedures[self.locations[location].procedure]
    }

    pub fn call_site(&self, location: LocationId) -> Option<&CallSite> {
        if let LocationKind::Waiting(site) = &self.locations[location].kind { Some(site) } else { None }
    }

    /// # Panics
    /// If the location is no call site.
    pub fn site(&self, location: LocationId) -> &CallSite {
        self.call_site(location).expect("callers wait at call sites")
    }

    /// The procedure that a call site waits for.
    pub fn callee(&self, site: LocationId) -> &Procedure {
        &self.procedures[self.site(site).callee]
    }

    /// Why the model does not say what happens from here, if it does not.
    pub fn cut_reason(&self, location: LocationId) -> Option<&str> {
        if let LocationKind::Cut(reason) = &self.locations[location].kind { Some(reason) } else { None }
    }

    /// The states in which a thread is at a cut.
    pub fn cuts(&self) -> Vec<crate::Pattern> {
        let cuts = self.locations.ids().filter(|at| self.cut_reason(*at).is_some());
        cuts.map(|at| crate::Pattern { threads: vec![at], constraint: Terms::TRUE }).collect()
    }

    /// For each call site, its own procedure and its callee.
    pub fn calls(&self) -> impl Iterator<Item = (ProcedureId, ProcedureId)> {
        self.locations.iter().filter_map(|(id, at)| Some((at.procedure, self.call_site(id)?.callee)))
    }

    pub fn has_calls(&self) -> bool {
        self.rules.values().flat_map(|rule| &rule.movers).any(|mover| matches!(mover.action, Action::Call { .. }))
    }

    #[doc(hidden)]
    pub fn slots(&self) -> Slots {
        let owners = self.procedures.iter().map(|(id, it)| (Some(id), &it.locals)).chain([(None, &self.globals)]);
        owners.flat_map(|(owner, vars)| vars.iter().map(move |var| (owner, *var)).zip(0..)).collect()
    }

    /// Whether there is one thread, and it alone takes every step.
    pub fn is_sequential(&self) -> bool {
        self.threads.len() == 1 && self.rules.values().all(|rule| rule.movers.len() == 1 && rule.spawns.is_empty())
    }

    /// For each location, the rules whose first mover is there.
    pub fn rules_by_location(&self) -> Table<LocationId, Vec<RuleId>> {
        let mut rules = self.locations.map(|_| Vec::new());
        for (id, rule) in self.rules.iter() {
            rule.movers.first().into_iter().for_each(|first| rules[first.at].push(id));
        }
        rules
    }

    /// Every term that the model mentions, hints included.
    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut TermId> {
        let hints = self.locations.values_mut().map(|location| &mut location.hints);
        let hints = hints.flat_map(|hints| hints.invariants.iter_mut().chain(&mut hints.measure));
        let initial = self.initial_values.iter_mut().map(|assignment| &mut assignment.value);
        let contracts = self.procedures.values_mut().flat_map(|procedure| &mut procedure.contracts);
        let contracts = contracts.flat_map(|it| [&mut it.requires].into_iter().chain(&mut it.ensures));
        let rules = self.rules.values_mut().flat_map(Rule::terms_mut);
        initial.chain([&mut self.initial_constraint]).chain(rules).chain(hints).chain(contracts)
    }

    /// `file:line`, or `None` for a span that points nowhere.
    pub fn describe(&self, span: Span) -> Option<String> {
        let file = self.files.get(span.file as usize).filter(|_| span.line > 0)?;
        Some(format!("{file}:{}", span.line))
    }
}
