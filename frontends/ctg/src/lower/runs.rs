//! Reads a run of a model as calls of the graphs' methods.

use tribunal_graphs::Graphs;
use tribunal_ir::evidence::Trace;
use tribunal_ir::flow::callee;
use tribunal_ir::{Action, Claim, LocationId, Model, Rule};

use super::cast::{Cast, Part};
use super::{Lowering, Statement, logic, model};
use crate::name;
use crate::site::{MethodName, Site};

/// Of a rule that calls one of these methods.
fn site(graphs: &Graphs, cast: &Cast, model: &Model, rule: &Rule, callees: &[usize]) -> Option<Site> {
    let callee =
        model::part(cast, callee(model, &rule.movers[0])?).filter(|it| callees.binary_search(&it.role).is_ok())?;
    let caller = model::part(cast, model.locations[rule.movers[0].at].procedure).filter(|it| !it.is_made_up);
    let method = caller.map(|caller| MethodName::of(graphs, caller.role));
    Some(Site { method, callee: MethodName::of(graphs, callee.role), span: rule.span })
}

fn places(graphs: &Graphs, cast: &Cast, model: &Model, callees: &[usize], sites: &[Site]) -> Vec<LocationId> {
    let near = model.rules.values().filter(|rule| sites.iter().any(|site| site.span == rule.span));
    let found = near.filter(|rule| site(graphs, cast, model, rule, callees).is_some_and(|it| sites.contains(&it)));
    found.map(|rule| rule.movers[0].at).collect()
}

impl Lowering<'_> {
    pub fn claim_without(&self, rule: &str, model: &Model, sites: &[Site]) -> Option<Claim> {
        let ((plan, goal), formula) = (self.plan_of(rule)?, &self.linked.property(rule)?.formula);
        let cast = plan.cast().ok()?;
        let exempt = places(plan.graphs, &cast, model, &formula.sets[formula.sites?].methods, sites);
        let goal = Statement { exempt, ..goal };
        Some(Claim::Modal(logic::compile(plan.graphs, &cast, model, &goal, &plan.assumed()).ok()?.modal))
    }

    /// The run ends with the call, or else the call begins the transaction that the run leaves open.
    pub fn site_of(&self, rule: &str, model: &Model, sites: &[Site], run: &Trace) -> Option<Site> {
        let (plan, formula) = (self.plan_of(rule)?.0, &self.linked.property(rule)?.formula);
        let (cast, callees) = (plan.cast().ok()?, &formula.sets[formula.sites?].methods);
        let exempt = places(plan.graphs, &cast, model, callees, sites);
        let rule = |step: usize| run.steps.get(step).map(|step| &model.rules[step.rule]);
        let fails = |step| {
            rule(step + 1).is_some_and(|it| matches!(it.movers[0].action, Action::Return { exceptional: true, .. }))
        };
        let calls = (0..run.steps.len()).rev().filter(|step| !fails(*step)).filter_map(rule);
        calls
            .filter(|rule| !exempt.contains(&rule.movers[0].at))
            .find_map(|rule| site(plan.graphs, &cast, model, rule, callees))
    }

    pub fn last_call_by(&self, applet: &str, property: &str, model: &Model, run: &Trace) -> Option<(String, String)> {
        let plan = self.plan_of(property)?.0;
        let (graphs, cast, applet) = (plan.graphs, plan.cast().ok()?, plan.graphs.applet_named(applet)?);
        let (mut stack, mut last) = (Vec::new(), None);
        for rule in run.steps.iter().map(|step| &model.rules[step.rule]) {
            if let Action::Return { .. } = rule.movers[0].action {
                stack.pop();
            } else if let Some(callee) = callee(model, &rule.movers[0]) {
                let callee = model::part(&cast, callee);
                let own = stack.iter().rev().map_while(|part: &Option<&Part>| part.filter(|it| it.applet == applet));
                let call = own.last().zip(callee.filter(|it| it.applet != applet && it.role < graphs.methods.len()));
                last = call.map(|(entry, callee)| (entry.role, callee.role)).or(last);
                stack.push(callee);
            }
        }
        last.map(|(entry, callee)| (name::written(graphs, entry), name::written(graphs, callee)))
    }
}
