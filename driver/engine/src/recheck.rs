//! Has the kernel check saved evidence, with no search.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use tribunal_ir::Claim;
use tribunal_ir::evidence::Evidence;
use tribunal_protocol::{Job, Outcome, Status, Stop, Trial};

use crate::assumptions::Assumptions;
use crate::error::Error;
use crate::finding::{Answer, Finding, Run, Support};
use crate::input::Input;
use crate::pool::Order;
use crate::portfolio::Portfolio;
use crate::question::Question;
use crate::saved::{self, Entry};
use crate::session::{Decided, Session};
use crate::{doubts, trust};

pub struct Validation {
    /// For each property that the file has evidence for. Its one run says what became of that.
    pub decided: Decided,
    /// The names in the file that the model lacks.
    pub strangers: Vec<String>,
    /// The model's properties that the file has no evidence for.
    pub missing: Vec<String>,
}

impl Session<'_> {
    pub fn validate(&self, input: &Input, file: &Path) -> Result<Validation, Error> {
        let (mut entries, wanted) = (saved::read(file)?, &input.options.properties);
        let known: HashSet<_> = input.asked.iter().chain(&input.unasked).map(|it| &it.property.name).collect();
        entries.retain(|entry| !entry.is_leftover || entry.properties.iter().all(|name| known.contains(name)));
        let named: HashSet<_> = entries.iter().flat_map(|entry| &entry.properties).collect();
        let (covered, missing): (Vec<_>, Vec<_>) =
            input.asked.iter().cloned().partition(|it| named.contains(&it.property.name));
        let strangers = named.iter().filter(|name| wanted.is_empty() && !known.contains(**name));
        let strangers = strangers.map(|name| name.to_string()).sorted().collect_vec();
        let lacking = missing.first().filter(|_| !wanted.is_empty());
        if entries.is_empty() || lacking.is_some() {
            let subject = lacking.map(|question| format!(" for `{}`", question.name())).unwrap_or_default();
            return Err(Error::Usage(format!("{} holds no evidence{subject}", file.display())));
        }
        let mut findings = self.recheck(input, &covered, &entries)?;
        let misfits = findings.iter_mut().filter(|finding| finding.answer.winner.is_none()).collect_vec();
        if let Some(plain) = misfits.first().and_then(|_| input.plain(&self.limits)) {
            let twin =
                |finding: &&mut Finding| plain.asked.iter().find(|it| it.name() == finding.question.name()).cloned();
            let again = self.recheck(&plain, &misfits.iter().filter_map(twin).collect_vec(), &entries)?;
            misfits
                .into_iter()
                .zip(again)
                .filter(|(_, new)| new.answer.winner.is_some())
                .for_each(|(old, new)| *old = new);
        }
        let missing = missing.iter().map(|question| question.name().into()).collect();
        Ok(Validation { decided: self.conclude(input, findings), strangers, missing })
    }

    /// Post-issuance loading: one component is checked against its spec, and the saved proofs of the
    /// properties that rest on specs alone are checked again.
    pub fn admit(&self, input: &Input, applet: &str, proof: &Path) -> Result<Decided, Error> {
        let Some(spec) = input.asked.iter().find(|it| it.name().strip_prefix("spec.") == Some(applet)) else {
            return Err(Error::Usage(format!("{} has no applet `{applet}` with both code and a spec", input.name)));
        };
        let mut entries = saved::read(proof)?;
        entries.retain(|entry| entry.claimed.evidence.is_proof());
        let has_proof = |question: &&Question| entries.iter().any(|entry| entry.properties == [question.name()]);
        let decompositions =
            input.asked.iter().filter(|it| rests_on_specs(it)).filter(has_proof).cloned().collect_vec();
        if decompositions.is_empty() {
            return Err(Error::Usage(format!("{} has no proof of a decomposition in {}", proof.display(), input.name)));
        }
        let mut findings = self.decide(input, std::slice::from_ref(spec))?;
        for mut finding in self.recheck(input, &decompositions, &entries)? {
            let misfit =
                finding.answer.runs[0].reason.as_ref().map(|it| format!("the proof does not fit this file: {it}"));
            finding.withheld = finding.withheld.or(misfit);
            findings.push(finding);
        }
        Ok(self.conclude(input, findings))
    }

    /// Each question must have an entry.
    fn recheck(&self, input: &Input, questions: &[Question], entries: &[Entry]) -> Result<Vec<Finding>, Error> {
        let first = self.registry.solver(self.options.solver_name())?.description.name();
        let mut assumptions = Assumptions::examine(&self.crew, &self.registry, self.limits, questions);
        let by_name: HashMap<_, _> = input.asked.iter().chain(&input.unasked).map(|it| (it.name(), it)).collect();
        let entry_of =
            entries.iter().enumerate().flat_map(|(at, it)| it.properties.iter().map(move |name| (&name[..], at)));
        let entry_of: HashMap<_, _> = entry_of.collect();
        let needed = questions.iter().map(|question| entry_of[question.name()]).unique();
        let orders = needed.filter_map(|at| {
            let (question, claimed) = (subject(&entries[at], &by_name)?, entries[at].claimed.clone());
            let (solvers, wants_queries) =
                (trust::kernel_solvers(&self.registry, |it| it != first), self.options.queries.is_some());
            let threads = if let Evidence::States(_) = claimed.evidence { self.limits.threads } else { 1 };
            let trial = Trial {
                property: (*question.property).clone(),
                narration: question.narration_of(&claimed.evidence),
                claimed,
                may_shorten: false,
                solvers,
                states: None,
                time: None,
                wants_queries,
                wants_states: false,
                threads,
            };
            let order =
                Order::new(format!("checking {}", question.name()), Job::Judge(trial.into()), Some(&question.system));
            Some((at, Order { threads, ..order }))
        });
        let (positions, orders): (Vec<_>, Vec<_>) = orders.unzip();
        let answers = positions.into_iter().zip(self.crew.run_all(orders, self.limits)).map(|(at, finished)| {
            let ending = finished.outcome.and_then(|outcome| match outcome {
                Outcome::Judged(judgement) => Ok(Support::Checked(judgement.into())),
                _ => Err(Stop::confused()),
            });
            let shared = |stop: Stop| match entries[at].properties.len() {
                1 => stop,
                count => {
                    Stop::new(stop.status, format!("for {count} properties that were proved as one, {}", stop.reason))
                }
            };
            (at, answer(ending.map_err(shared)))
        });
        let answers: HashMap<_, _> = answers.collect();
        let misfit =
            answer(Err(Stop::new(Status::Rejected, "it was proved together with a property that the model lacks")));
        let findings =
            questions.iter().map(|it| Finding::new(it, answers.get(&entry_of[it.name()]).unwrap_or(&misfit).clone()));
        let mut findings = findings.collect_vec();
        assumptions.judge(&mut findings);
        let nobody = Portfolio { backends: Vec::new(), ..self.portfolio(Vec::new())? };
        doubts::raise(&nobody, &assumptions, &input.unasked, &mut findings);
        Ok(findings)
    }
}

/// The question that an entry answers. A run that violates a joint question says nothing of any one member.
fn subject(entry: &Entry, by_name: &HashMap<&str, &Question>) -> Option<Question> {
    let members: Vec<_> = entry.properties.iter().map(|name| by_name.get(&name[..]).copied()).collect::<Option<_>>()?;
    match members[..] {
        [only] => Some(only.clone()),
        _ => Question::joint(members).filter(|_| entry.claimed.evidence.is_proof()),
    }
}

fn answer(ending: Result<Support, Stop>) -> Arc<Answer> {
    let (mut run, winner) = (Run::new("saved"), ending.is_ok().then_some(0));
    run.end(ending);
    Arc::new(Answer { runs: vec![run], winner, jointly: Vec::new() })
}

/// Whether the property holds of any code, because its model has none.
fn rests_on_specs(question: &Question) -> bool {
    let model = question.model();
    let mut owners = model.procedures.values().filter_map(|procedure| procedure.component);
    matches!(question.property.claim, Claim::Modal(_)) && owners.all(|owner| model.components[owner].open)
}
