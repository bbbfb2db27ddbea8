//! What a step says of all the threads that take no part in it: `no` and `all`.

use itertools::Itertools;
use tribunal_ir::{LocationId, Scope, TermId};
use tribunal_syntax::Token;

use crate::Result;
use crate::builder::Builder;
use crate::matching::Matching;
use crate::syntax::{Atom, Clause};

/// How a clause reads the locals of the thread that it speaks of.
pub const OTHER: Scope = Scope::Mover(u32::MAX);

/// The threads at a location that meet a condition, and what is to become of them.
#[derive(Clone)]
pub struct Others {
    pub at: LocationId,
    pub condition: TermId,
    pub fate: Fate,
}

#[derive(Clone)]
pub enum Fate {
    /// The step waits until there is none.
    Blocks,
    Ends,
    /// With a value for each local there.
    Moves(LocationId, Vec<TermId>),
}

impl Others {
    /// A variable that `matching` lacks is the clause's own.
    pub fn resolve<'b: 's, 's>(
        builder: &mut Builder<'b>,
        clause: &Clause<'s>,
        mut matching: Matching<'s>,
        locate: impl Fn(&Builder, &Atom) -> Result<LocationId>,
    ) -> Result<Others> {
        let at = locate(builder, &clause.atom)?;
        matching.bind(builder, clause.atom.arguments(), OTHER, at);
        matching.constrain(builder, &clause.constraint, Matching::refuse_loose)?;
        let fate = match &clause.target {
            None if clause.is_guard => Fate::Blocks,
            None => Fate::Ends,
            Some(target) => {
                let (to, model) = (locate(builder, target)?, &builder.model);
                let value = |builder: &mut Builder, argument: &Token| {
                    matching.value(builder, *argument).map_or_else(|| Matching::refuse_loose(builder, *argument), Ok)
                };
                let locals = model.procedure_at(to).locals.clone();
                let values = if target.arguments.is_some() || locals.is_empty() {
                    target.arguments().iter().map(|argument| value(builder, argument)).try_collect()?
                } else if model.locations[to].procedure == model.locations[at].procedure {
                    locals.into_iter().map(|var| builder.model.terms.read(OTHER, var)).collect()
                } else {
                    return Err(target.name.error("a thread of another kind needs a value for each local"));
                };
                Fate::Moves(to, values)
            }
        };
        Ok(Others { at, condition: matching.condition(builder), fate })
    }

    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut TermId> {
        let values = if let Fate::Moves(_, values) = &mut self.fate { &mut values[..] } else { &mut [] };
        values.iter_mut().chain([&mut self.condition])
    }
}
