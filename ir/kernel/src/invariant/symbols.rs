//! Symbolic states, and the terms of the model and of the evidence as read in them.
//!
//! Every free variable here is declared by the kernel. Those of the model and of the evidence are
//! replaced, or else are bound where they stand, so nothing is ever captured.

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::{Id, LocationId, Model, Op, ProcedureId, Rewriter, Scope, Sort, TermId, Terms, VarId};

use super::flow::Flow;

/// The states in which `reached` holds for some values of its variables.
#[derive(Clone)]
pub struct States {
    pub reached: TermId,
    /// The globals, then the top frame's locals. At a call site the arguments follow. At a return
    /// the results take the place of the locals.
    pub values: Vec<TermId>,
}

/// What a term may read.
#[derive(Clone, Copy, Default)]
pub struct View<'a> {
    /// The globals, then any locals.
    pub values: &'a [TermId],
    /// Where the top frame is, unless the thread has ended.
    pub at: Option<LocationId>,
    /// Choices or results.
    pub extra: (&'a [VarId], &'a [TermId]),
    /// A callee, with the globals and the arguments of its call. Otherwise the top frame's own.
    pub entered: Option<(ProcedureId, &'a [TermId])>,
}

pub struct Symbols<'a> {
    model: &'a Model,
    pub terms: Terms,
    /// Variables from this position on are the kernel's.
    first_own: usize,
    global_slots: FxHashMap<VarId, usize>,
    local_slots: FxHashMap<(ProcedureId, VarId), usize>,
    /// The locals that a waiting frame may have.
    buried: FxHashSet<VarId>,
    called: FxHashSet<ProcedureId>,
    /// For each of the model's variables, one that stands for its value on entry.
    entry: FxHashMap<VarId, TermId>,
    /// Whether a term read a frame below the top one, whose values are not tracked.
    pub is_approximate: bool,
}

impl<'a> Symbols<'a> {
    pub fn new(flow: &Flow<'a>) -> Symbols<'a> {
        let model = flow.model;
        let globals = model.globals.len();
        let locals = model.procedures.iter().flat_map(|(id, procedure)| {
            procedure.locals.iter().zip(globals..).map(move |(var, slot)| ((id, *var), slot))
        });
        let sites = model.locations.iter().filter(|(id, _)| model.call_site(*id).is_some());
        let callers: FxHashSet<ProcedureId> = sites.map(|(_, site)| site.procedure).collect();
        let mut symbols = Symbols {
            model,
            terms: Terms::with_variables_of(&flow.invariant.terms),
            first_own: flow.invariant.terms.variables().len(),
            global_slots: model.globals.iter().copied().zip(0..).collect(),
            local_slots: locals.collect(),
            buried: callers.iter().flat_map(|caller| &model.procedures[*caller].locals).copied().collect(),
            called: flow.called.iter().copied().collect(),
            entry: FxHashMap::default(),
            is_approximate: false,
        };
        let parameters = model.procedures.values().flat_map(|procedure| procedure.parameters());
        for &var in model.globals.iter().chain(parameters) {
            let variable = model.terms.variable(var);
            let value = symbols.fresh(format!("{}.entry", variable.name), variable.sort.carrier());
            symbols.entry.insert(var, value);
        }
        symbols
    }

    pub fn fresh(&mut self, name: String, sort: Sort) -> TermId {
        let var = self.terms.declare(name, sort);
        self.terms.var(var)
    }

    /// New variables for these, and the fact that they are within their sorts.
    pub fn arbitrary(&mut self, vars: &[VarId]) -> States {
        let variables = vars.iter().map(|var| self.model.terms.variable(*var));
        let values: Vec<TermId> = variables.map(|var| self.fresh(var.name.clone(), var.sort.carrier())).collect();
        States { reached: self.fit(vars, &values), values }
    }

    pub fn fit(&mut self, vars: &[VarId], values: &[TermId]) -> TermId {
        let sorts = vars.iter().map(|var| &self.model.terms.variable(*var).sort);
        let facts: Vec<TermId> = sorts.zip(values).map(|(sort, value)| self.terms.within(*value, sort)).collect();
        self.terms.and(facts)
    }

    pub fn default_of(&mut self, var: VarId) -> TermId {
        self.terms.constant(self.model.terms.variable(var).sort.default_value())
    }

    pub fn on_entry(&self, vars: &[VarId]) -> Vec<TermId> {
        vars.iter().map(|var| self.entry[var]).collect()
    }

    /// The position of a global, or of one of the procedure's locals, in [`States::values`].
    pub fn slot(&self, procedure: ProcedureId, var: VarId) -> usize {
        *self.global_slots.get(&var).unwrap_or_else(|| &self.local_slots[&(procedure, var)])
    }

    pub fn read(&mut self, source: &Terms, term: TermId, view: View) -> TermId {
        self.read_all(source, [term], view)[0]
    }

    pub fn read_all(&mut self, source: &Terms, roots: impl IntoIterator<Item = TermId>, view: View) -> Vec<TermId> {
        let Symbols { model, terms, global_slots, local_slots, buried, called, entry, is_approximate, .. } = self;
        let procedure = view.at.map(|at| model.locations[at].procedure);
        let local = |var| Some(view.values[*local_slots.get(&(procedure?, var))?]);
        let extra: FxHashMap<&VarId, &TermId> = view.extra.0.iter().zip(view.extra.1).collect();
        let mut leaf = |terms: &mut Terms, op: &Op, _: &[TermId]| match *op {
            Op::At(_, location) => Some(Terms::bool(view.at == Some(location))),
            Op::Var(Scope::Shared, var) => {
                global_slots.get(&var).map(|slot| view.values[*slot]).or_else(|| extra.get(&var).map(|value| **value))
            }
            Op::Var(Scope::Mover(_), var) => Some(local(var).expect("the validator checked the frame")),
            Op::Var(Scope::Entry, var) => Some(match view.entered {
                Some((callee, values)) => {
                    values[*global_slots.get(&var).unwrap_or_else(|| &local_slots[&(callee, var)])]
                }
                None => entry[&var],
            }),
            Op::Var(Scope::Thread(_), var) => local(var).or_else(|| {
                let variable = model.terms.variable(var);
                if !buried.contains(&var) || !procedure.is_some_and(|procedure| called.contains(&procedure)) {
                    return Some(terms.constant(variable.sort.default_value()));
                }
                *is_approximate = true;
                let unknown = terms.declare(&variable.name, variable.sort.carrier());
                Some(terms.var(unknown))
            }),
            _ => None,
        };
        let mut rewriter = Rewriter::default();
        roots.into_iter().map(|root| rewriter.copy(source, terms, root, &mut leaf)).collect()
    }

    /// The union. Several ways may be open at once, so a value on which they differ becomes a new
    /// variable that each way constrains. To leave one that does not matter free only adds states.
    pub fn merge(&mut self, mut ways: Vec<States>, matters: impl Fn(usize) -> bool) -> Option<States> {
        if ways.len() <= 1 {
            return ways.pop();
        }
        let mut values = ways[0].values.clone();
        let mut facts: Vec<Vec<TermId>> = ways.iter().map(|way| vec![way.reached]).collect();
        for (slot, merged) in values.iter_mut().enumerate() {
            if ways.iter().any(|way| way.values[slot] != *merged) {
                *merged = self.fresh("joined".into(), self.terms.sort(*merged).clone());
                for (way, facts) in ways.iter().zip(&mut facts).filter(|_| matters(slot)) {
                    facts.push(self.terms.equal(*merged, way.values[slot]));
                }
            }
        }
        let ways: Vec<TermId> = facts.into_iter().map(|facts| self.terms.and(facts)).collect();
        Some(States { reached: self.terms.or(ways), values })
    }

    /// The same states over new variables, apart from those that `given` replaces.
    pub fn copy(&mut self, states: &States, mut given: Rewriter) -> States {
        let first_own = self.first_own;
        let rename = |terms: &mut Terms, op: &Op, _: &[TermId]| match *op {
            Op::Var(_, var) if var.index() >= first_own => {
                let variable = terms.variable(var).clone();
                let twin = terms.declare(variable.name, variable.sort);
                Some(terms.var(twin))
            }
            _ => None,
        };
        let mut copy = |term: &TermId| given.rewrite(&mut self.terms, *term, rename);
        States { reached: copy(&states.reached), values: states.values.iter().map(copy).collect() }
    }
}
