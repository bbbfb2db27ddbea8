//! Random modal formulas.

use fastrand::Rng;
use tribunal_ir::{Claim, Event, EventKind, Modal, ModalNode, Model, Property, Reach, Scope, Terms, Value};

use crate::term::{TermMaker, reads};
use crate::{Options, one_in, pick};

const GROUPS: usize = 3;

/// A formula for a model with one thread. Its terms are added to the model's arena.
pub fn modal(rng: &mut Rng, model: &mut Model) -> Property {
    let mut formula = Modal { groups: vec![Vec::new(); GROUPS], ..Modal::default() };
    for location in model.locations.ids() {
        formula.groups.get_mut(rng.usize(..=GROUPS)).into_iter().for_each(|group| group.push(location));
    }
    let leaves = reads(&mut model.terms, Scope::Shared, &model.globals);
    let mut maker = TermMaker { rng, terms: &mut model.terms, options: Options::default(), leaves };
    let atoms = [maker.condition(), maker.condition()];
    formula.nodes = vec![ModalNode::Atom(Terms::FALSE), ModalNode::Atom(atoms[0])];
    if one_in(rng, 3) {
        let root = part(rng, &mut formula, atoms[1]);
        formula.assumed.push(root);
    }
    part(rng, &mut formula, atoms[1]);
    Property::new("random", Claim::Modal(formula))
}

/// A few conjunctions of boxes that lead to one another. The last always holds again.
fn part(rng: &mut Rng, formula: &mut Modal, condition: tribunal_ir::TermId) -> usize {
    const BOXES: usize = 3;
    let (count, first) = (rng.usize(2..5), formula.nodes.len());
    let conjunction = |number: usize| first + number * (BOXES + 2) + BOXES + 1;
    let any = || vec![Event { kind: EventKind::Any, from: None, to: None }];
    for number in 0..count {
        let is_root = number + 1 == count;
        let mut parts = Vec::new();
        for position in 0..BOXES {
            let reach = pick(rng, &[Reach::Free, Reach::Inside, Reach::Inside, Reach::Open, Reach::Open, Reach::Over]);
            let (events, reach, next) = match position {
                0 if is_root => (any(), Reach::Free, conjunction(number)),
                0 if rng.bool() => (any(), Reach::Inside, conjunction(number)),
                1 if !is_root => (vec![event(rng), event(rng), event(rng)], reach, rng.usize(..3) / 2),
                1 => (any(), pick(rng, &[Reach::Free, Reach::Open, Reach::Over]), conjunction(rng.usize(..number))),
                _ => (vec![event(rng), event(rng)], reach, conjunction(rng.usize(..count))),
            };
            parts.push(formula.push(ModalNode::Box { events, reach, next }));
        }
        parts[BOXES - 1] = formula.push(ModalNode::Implies(pick(rng, &[condition, Terms::TRUE]), parts[BOXES - 1]));
        formula.push(ModalNode::And(parts));
    }
    formula.root()
}

fn event(rng: &mut Rng) -> Event {
    let kind = match rng.u8(..6) {
        0 => EventKind::Any,
        1 => EventKind::Internal,
        2 | 3 => EventKind::Call,
        _ => EventKind::Return {
            exceptional: pick(rng, &[None, None, Some(true), Some(false)]),
            result: pick(rng, &[None, None, None, Some(Value::Bool(true)), Some(Value::int(0))]),
        },
    };
    let mut end = || one_in(rng, 3).then(|| rng.usize(..GROUPS));
    Event { kind, from: end(), to: end() }
}
