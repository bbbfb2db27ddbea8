//! Where a mover's frame goes next.

use crate::{Action, CallSite, LocationId, Model, Mover, ProcedureId};

/// The call that the mover makes, if it makes one.
pub fn site_of<'m>(model: &'m Model, mover: &Mover) -> Option<&'m CallSite> {
    let Action::Call { site, .. } = mover.action else { return None };
    model.call_site(site)
}

pub fn callee(model: &Model, mover: &Mover) -> Option<ProcedureId> {
    Some(site_of(model, mover)?.callee)
}

/// Where the frame may be next. After a call, that is where it resumes, and then its handler.
pub fn targets(model: &Model, mover: &Mover) -> impl Iterator<Item = LocationId> + use<> {
    let targets = match mover.action {
        Action::Goto(target) => [Some(target), None],
        Action::Call { site, .. } => model.call_site(site).map_or([None; 2], |site| [Some(site.resume), site.handler]),
        Action::Return { .. } | Action::Exit => [None; 2],
    };
    targets.into_iter().flatten()
}
