//! A cut's invariants say where the model allows more than can happen. A run that breaks one refutes nothing.

use rustc_hash::FxHashMap;
use tribunal_ir::evidence::Evidence;
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::{Id, LocationId, LocationKind, Model, Op, TermId, ThreadId};

/// By the one location that each speaks of, if it does.
pub struct Cautions(FxHashMap<Option<LocationId>, Vec<TermId>>);

impl Cautions {
    pub fn of(model: &Model) -> Cautions {
        let cuts = model.locations.values().filter(|location| matches!(location.kind, LocationKind::Cut(_)));
        let (terms, mut all) = (&model.terms, FxHashMap::<_, Vec<_>>::default());
        for &caution in cuts.flat_map(|cut| &cut.hints.invariants) {
            let at = terms.subterms([caution]).into_iter().find_map(|part| match terms.op(part) {
                Op::At(_, location) => Some(*location),
                _ => None,
            });
            all.entry(at).or_default().push(caution);
        }
        Cautions(all)
    }

    pub fn at(&self, location: Option<LocationId>) -> impl Iterator<Item = TermId> {
        [None].into_iter().chain(location.map(Some)).filter_map(|at| self.0.get(&at)).flatten().copied()
    }

    pub fn allow(&self, interpreter: &Interpreter, run: &Evidence) -> bool {
        let (Evidence::Trace(trace) | Evidence::Lasso { trace, .. }) = run else { return true };
        let Ok(mut state) = interpreter.start(&trace.start) else { return false };
        let is_exact = |state: &tribunal_ir::interpreter::State| {
            self.at(state.location(ThreadId::new(0))).all(|caution| interpreter.holds(state, &[], caution) == Ok(true))
        };
        self.0.is_empty()
            || is_exact(&state)
                && trace.steps.iter().all(|step| interpreter.step(&mut state, step).is_ok() && is_exact(&state))
    }
}
