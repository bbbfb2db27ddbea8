//! Declarations: that their ids exist, and that each variable plays one role.

use itertools::Itertools;

use super::{Check, Checker, NOWHERE, find};
use crate::{Sort, VarId};

/// As messages name it.
pub(super) type Role = &'static str;
pub(super) const GLOBAL: Role = "a global";
pub(super) const LOCAL: Role = "a local";
const CHOICE: Role = "a choice";
const RESULT: Role = "a result";

impl Checker<'_> {
    pub(super) fn declarations(&mut self) {
        let model = self.model;
        for (slot, &var) in model.globals.iter().enumerate() {
            // One that is listed twice has the slot of its last mention.
            let mentions = if self.slots[&(None, var)] == slot { &[var][..] } else { &[var, var] };
            self.item("the model", "", *self.declared.get(&var).unwrap_or(&NOWHERE), |it| it.cast(mentions, GLOBAL));
        }
        for own in model.procedures.values() {
            self.item("procedure", &own.name, own.span, |it| {
                ensure!(own.parameter_count as usize <= own.locals.len(), "it has more parameters than locals");
                own.component.map(|component| find(&model.components, component)).transpose()?;
                it.cast(&own.locals, LOCAL).and_then(|()| it.cast(&own.results, RESULT))
            });
        }
        let locations = model.locations.values().map(|it| ("location", &it.name, it.span, it.procedure));
        let threads = model.threads.values().map(|it| ("thread", &it.name, NOWHERE, it.procedure));
        for (kind, name, span, procedure) in locations.chain(threads) {
            self.item(kind, name, span, |_| find(&model.procedures, procedure).map(drop));
        }
        for rule in model.rules.values() {
            self.item("rule", &rule.label, rule.span, |it| it.cast(&rule.choices, CHOICE));
        }
        for (var, span) in model.legend.hidden.iter().map(|var| (*var, NOWHERE)).chain(model.declarations.clone()) {
            self.item("the model", "", span, |_| find(model.terms.variables(), var).map(drop));
        }
    }

    /// Gives variables a role, which must be their only one.
    pub(super) fn cast(&mut self, vars: &[VarId], role: Role) -> Check {
        let twice = vars.iter().duplicates().next();
        for var in vars {
            let (variable, first) = (find(self.terms.variables(), *var)?, *self.roles.entry(*var).or_insert(role));
            ensure!(twice != Some(var), "`{}` is listed twice", variable.name);
            ensure!(first == role, "`{}` is both {first} and {role}", variable.name);
            // Names may be renamed in any way that keeps their order, and nothing tells their values from reals.
            let fits = !self.has_names || *variable.sort.scalar() != Sort::Real;
            ensure!(fits, "`{}` holds reals, which a model with names cannot have", variable.name);
        }
        Ok(())
    }
}
