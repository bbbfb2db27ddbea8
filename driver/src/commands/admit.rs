//! Post-issuance loading: one component is checked against its spec, and the saved proofs of the
//! properties that rest on specs alone are checked again, with no search.

use std::time::Instant;

use itertools::Itertools;
use tribunal_ir::{Claim, Model, Property};

use super::{check, validate};
use crate::cli::Admit;
use crate::error::{Error, Exit};
use crate::input::Input;
use crate::limits::Limits;
use crate::portfolio::{Decision, Results, Run};
use crate::registry::Registry;
use crate::report::{self, Report, text};
use crate::worker::Status;
use crate::{files, saved};

/// Whether the property holds of any code, because its model has none.
fn rests_on_specs(model: &Model, property: &Property) -> bool {
    let mut owners = model.procedures.values().filter_map(|procedure| procedure.component);
    matches!(property.claim, Claim::Modal(_)) && owners.all(|owner| model.components[owner].open)
}

pub fn run(args: &Admit, started: Instant) -> Result<Exit, Error> {
    let options = &args.check;
    let limits = Limits::new(&options.limits, started);
    let input = Input::load(&options.model, Some(&limits))?;
    let spec = format!("spec.{}", args.applet);
    let Some(spec) = input.properties().find(|(_, property)| property.name == spec) else {
        return Err(Error::Usage(format!("{} has no applet `{}` with both code and a spec", input.name, args.applet)));
    };
    let mut saved = saved::read(&args.proof)?;
    let proofs = input.properties().filter(|(model, property)| rests_on_specs(model, property)).filter_map(
        |(model, property)| {
            let position =
                saved.iter().position(|(name, claimed)| *name == property.name && claimed.evidence.is_proof())?;
            Some(((model, property), saved.swap_remove(position).1))
        },
    );
    let (decompositions, proofs): (Vec<_>, Vec<_>) = proofs.unzip();
    if proofs.is_empty() {
        return Err(Error::Usage(format!(
            "{} has no proof of a decomposition in {}",
            args.proof.display(),
            input.name
        )));
    }

    let registry = Registry::discover(&options.common.plugin, limits.time_left())?;
    let mut results = check::portfolio(options, &registry, limits)?.decide(&[spec]);
    let names = decompositions.iter().map(|(_, property)| &property.name);
    for judged in validate::judge_all(&input, names.zip(proofs), &registry, &options.solver, false, limits)? {
        let judged = judged.map_err(|stop| (stop.status, format!("the proof does not fit this file: {}", stop.reason)));
        let (status, reason) =
            judged.as_ref().map_or_else(|(status, why)| (*status, Some(why.clone())), |_| (Status::Holds, None));
        let Results { decisions, runs, .. } = &mut results;
        runs.push(Run { status, reason, ..Run::new(decisions.len(), "saved".into()) });
        decisions.push(judged.ok().map(|support| Decision { run: runs.len() - 1, support }));
    }
    let asked = [spec].into_iter().chain(decompositions).collect_vec();
    let saving = check::save(options, &asked, &results);
    let report =
        Report::new(input.name.clone(), &asked, results, vec![None; asked.len()], report::seconds(started.elapsed()));
    if options.common.json {
        report::print_json(&report)
    } else {
        let ruling = if report.verdict == report::Verdict::Holds { "is admitted" } else { "is not admitted" };
        let ruling = text::table(&[vec![], vec![format!("{} {ruling}.", args.applet)]]);
        files::print(&(text::check(&report, options.proofs.explain) + &ruling))
    }?;
    saving.map(|()| report.verdict.exit())
}
