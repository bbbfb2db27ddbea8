//! Concrete states of a rewriting system, and what terms are worth in them.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::hash::{Hash, Hasher};

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHasher};
use tribunal_ir::evidence::{Binding, Step, Trace};
use tribunal_ir::view::{Participant, Rewrite, Rewriting};
use tribunal_ir::{Evaluator, Id, LocationId, Op, RBig, Scope, TermId, ThreadId, Value, VarId};

use super::configuration::{Picks, find_matching};
use super::glance::glance;
use crate::domain::StateId;

#[derive(Clone)]
pub struct State {
    pub shared: Vec<Value>,
    /// These three have an entry for each atom.
    pub locations: Vec<LocationId>,
    pub locals: Vec<Vec<Value>>,
    threads: Vec<ThreadId>,
    /// How many threads the run has had.
    started: usize,
    pub depth: usize,
    pub origin: Origin,
}

#[derive(Clone)]
pub enum Origin {
    Start(Vec<Binding>),
    Step(StateId, Step),
}

pub struct Semantics {
    slots: FxHashMap<(Scope, VarId), usize>,
    /// The constant names, if nothing but the order of names matters.
    constants: Option<Vec<RBig>>,
    evaluator: RefCell<Evaluator>,
    effort: Cell<u64>,
}

/// A state, with the atoms and the choices that a term reads.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub state: &'a State,
    pub picks: &'a [usize],
    pub choices: (&'a [TermId], &'a [Value]),
}

impl<'a> Scene<'a> {
    pub fn new(state: &'a State, picks: &'a [usize]) -> Scene<'a> {
        Scene { state, picks, choices: (&[], &[]) }
    }
}

/// The run that led to one of the states.
pub fn trace(states: &[State], mut state: StateId) -> Trace {
    let mut steps = Vec::new();
    loop {
        match &states[state].origin {
            Origin::Start(start) => {
                return Trace { start: start.clone(), steps: steps.into_iter().rev().collect() };
            }
            Origin::Step(earlier, step) => {
                steps.push(step.clone());
                state = *earlier;
            }
        }
    }
}

impl Semantics {
    pub fn new(view: &Rewriting, constants: Option<Vec<RBig>>) -> Semantics {
        let slots = view.shared.iter().filter_map(|variable| view.terms.as_var(*variable)).zip(0..).collect();
        Semantics { slots, constants, evaluator: RefCell::default(), effort: Cell::new(0) }
    }

    pub fn effort(&self) -> u64 {
        self.effort.get()
    }

    pub fn spend(&self, effort: u64) {
        self.effort.set(self.effort.get() + effort);
    }

    pub fn leaf<'s>(&self, view: &Rewriting, Scene { state, picks, choices }: Scene<'s>, op: &Op) -> Option<&'s Value> {
        let value = match *op {
            Op::Var(Scope::Mover(mover), var) => {
                let atom = *picks.get(mover as usize)?;
                &state.locals[atom][view.locals(state.locations[atom]).iter().position(|local| *local == var)?]
            }
            Op::Var(scope, var) => match choices.0.iter().position(|choice| view.terms.op(*choice) == op) {
                Some(position) => choices.1.get(position)?,
                None => state.shared.get(*self.slots.get(&(scope, var))?)?,
            },
            _ => return None,
        };
        Some(value)
    }

    /// `None` if the term reads what the scene lacks.
    pub fn value(&self, view: &Rewriting, scene: Scene, term: TermId) -> Option<Value> {
        self.value_with(view, scene, term, &[])
    }

    /// `own` gives the values of further leaves.
    pub fn value_with(&self, view: &Rewriting, scene: Scene, term: TermId, own: &[(Op, Value)]) -> Option<Value> {
        let leaf = |op: &Op| own.iter().find(|it| it.0 == *op).map(|it| &it.1).or_else(|| self.leaf(view, scene, op));
        self.spend(20);
        glance(&view.terms, term, leaf).or_else(|| {
            self.spend(60);
            self.evaluator.borrow_mut().eval(&view.terms, term, |op| leaf(op).cloned()).ok()
        })
    }

    pub fn is_bad(&self, view: &Rewriting, state: &State) -> bool {
        view.bad.iter().any(|bad| {
            self.matchings(state, &bad.threads)
                .iter()
                .any(|picks| self.holds(view, Scene::new(state, picks), bad.constraint))
        })
    }

    pub fn holds(&self, view: &Rewriting, scene: Scene, term: TermId) -> bool {
        self.value(view, scene, term).is_some_and(|value| value.is_true())
    }

    /// Every way to pick distinct atoms at these locations.
    pub fn matchings(&self, state: &State, locations: &[LocationId]) -> Vec<Picks> {
        let mut found = Vec::new();
        let Ok(_) = find_matching(locations, &state.locations, |picks| {
            found.extend((picks.len() == locations.len()).then(|| Picks::from(picks)));
            Ok::<_, Infallible>(picks.len() < locations.len())
        });
        self.spend(10 + 10 * found.len() as u64);
        found
    }

    /// The initial state in which the unknowns have these values.
    pub fn start(&self, view: &Rewriting, values: &[Value]) -> Option<State> {
        let bind = |(unknown, value): (&TermId, &Value)| {
            let (scope, var) = view.terms.as_var(*unknown).expect("it is a variable");
            Binding { scope, var, value: value.clone() }
        };
        let bindings = view.unknowns.iter().zip(values).map(bind).collect_vec();
        let given: FxHashMap<Op, &Value> =
            bindings.iter().map(|set| (Op::Var(set.scope, set.var), &set.value)).collect();
        let eval = |terms: &[TermId]| {
            self.evaluator
                .borrow_mut()
                .eval_all(&view.terms, terms.iter().copied(), |op| given.get(op).copied().cloned())
                .ok()
        };
        eval(&[view.initial_constraint])?[0].is_true().then_some(())?;
        Some(State {
            shared: eval(&view.initial_values)?,
            locations: view.initial_atoms.iter().map(|(_, atom)| atom.location).collect(),
            locals: view.initial_atoms.iter().map(|(_, atom)| eval(&atom.values)).collect::<Option<_>>()?,
            threads: view.initial_atoms.iter().map(|(thread, _)| *thread).collect(),
            started: view.model.threads.len(),
            depth: 0,
            origin: Origin::Start(bindings),
        })
    }

    /// The state after a rewrite whose guard holds in the scene, which is of the state `from`.
    pub fn after(&self, view: &Rewriting, from: StateId, scene: Scene, rewrite: &Rewrite) -> Option<State> {
        let (state, picks) = (scene.state, scene.picks);
        let threads = rewrite.participants.iter().map(|participant| match *participant {
            Participant::Atom(position) => state.threads[picks[position]],
            Participant::Named(thread) => thread,
        });
        let step = Step { rule: rewrite.rule, threads: threads.collect(), choices: scene.choices.1.to_vec() };
        let stay = (0..state.threads.len()).filter(|atom| !picks.contains(atom));
        let mut next = State {
            shared: state.shared.clone(),
            locations: stay.clone().map(|atom| state.locations[atom]).collect(),
            locals: stay.clone().map(|atom| state.locals[atom].clone()).collect(),
            threads: stay.map(|atom| state.threads[atom]).collect(),
            started: state.started,
            depth: state.depth + 1,
            origin: Origin::Step(from, step),
        };
        for (variable, value) in &rewrite.updates {
            next.shared[self.slots[&view.terms.as_var(*variable)?]] = self.value(view, scene, *value)?;
        }
        for (continued, atom) in &rewrite.produced {
            next.locations.push(atom.location);
            next.locals.push(atom.values.iter().map(|value| self.value(view, scene, *value)).collect::<Option<_>>()?);
            next.threads.push(continued.map_or(ThreadId::new(next.started), |position| state.threads[picks[position]]));
            next.started += usize::from(continued.is_none());
        }
        self.spend(100 + 40 * next.threads.len() as u64 + 4 * next.shared.len() as u64);
        Some(next)
    }

    /// A hash of the shared values and of these atoms, alike for those that no term tells apart.
    /// With `as_multiset`, the order of the atoms does not count.
    pub fn fingerprint(&self, state: &State, picks: &[usize], as_multiset: bool) -> u64 {
        let values = state.shared.iter().chain(picks.iter().flat_map(|atom| &state.locals[*atom]));
        let mut names = Vec::new();
        if let Some(constants) = &self.constants {
            names.extend(values.filter_map(|value| if let Value::Real(name) = value { Some(name) } else { None }));
            names.extend(constants);
            names.sort_unstable();
            names.dedup();
        }
        self.spend(50 + 40 * (picks.len() + names.len()) as u64 + 4 * state.shared.len() as u64);
        let hash = |location: Option<LocationId>, values: &[Value]| {
            let mut hasher = FxHasher::default();
            location.hash(&mut hasher);
            values.iter().for_each(|value| match value {
                Value::Real(name) if self.constants.is_some() => names.binary_search(&name).hash(&mut hasher),
                _ => value.hash(&mut hasher),
            });
            hasher.finish()
        };
        let mut parts = picks.iter().map(|atom| hash(Some(state.locations[*atom]), &state.locals[*atom])).collect_vec();
        if as_multiset {
            parts.sort_unstable();
        }
        let mut hasher = FxHasher::default();
        (hash(None, &state.shared), parts).hash(&mut hasher);
        self.constants.iter().flatten().for_each(|constant| names.binary_search(&constant).hash(&mut hasher));
        hasher.finish()
    }
}
