//! A sequent proof, written out with the names of the rules that it uses.

use std::collections::BTreeSet;

use itertools::Itertools;
use tribunal_ir::evidence::{Duty, Sequent, SequentProof};
use tribunal_ir::{Action, Modal, ModalNode, Model, Rule, RuleId, Task, Terms, VarId};
use tribunal_kernel::{Exhibit, Limits, Note};
use tribunal_protocol::witness::Derivation;

/// No one reads a longer proof, so only its size is told.
const MAX_WRITTEN_SEQUENTS: usize = 5000;
const IMPOSSIBLE: &str = "impossible: BoxL makes an assumption false";

/// How one sequent follows from others.
#[derive(Default)]
struct Inference {
    is_impossible: bool,
    premises: Vec<Premise>,
}

/// What one next state needs.
struct Premise {
    rule: RuleId,
    /// The lemma for the procedure that the step calls.
    lemma: Option<usize>,
    /// Positions in the sequent's own lemma.
    sequents: Vec<usize>,
}

struct Writer<'a> {
    model: &'a Model,
    formula: Option<&'a Modal>,
    proof: &'a SequentProof,
    /// For each lemma, how each of its sequents follows.
    inferences: Vec<Vec<Inference>>,
}

/// The kernel must have accepted the proof for this task.
pub fn derivation(task: &Task, proof: &SequentProof) -> Derivation {
    let sequents = proof.lemmas.iter().map(Vec::len).sum();
    let inferences = (sequents <= MAX_WRITTEN_SEQUENTS).then(|| inferences(task, proof));
    let lines = inferences.flatten().map(|inferences| {
        let mut rest = inferences.into_iter();
        let inferences = proof.lemmas.iter().map(|lemma| rest.by_ref().take(lemma.len()).collect()).collect();
        let formula = task.property.claim.modal();
        Writer { model: &task.model, formula, proof, inferences }.lines()
    });
    Derivation { sequents, lemmas: proof.lemmas.len(), lines: lines.unwrap_or_default() }
}

/// For each sequent in order, as the kernel tells it.
fn inferences(task: &Task, proof: &SequentProof) -> Option<Vec<Inference>> {
    let mut all: Vec<Inference> = Vec::new();
    let reader = &mut |note| match (note, all.last_mut()) {
        (Note::Sequent, _) => all.push(Inference::default()),
        (Note::Impossible, Some(last)) => last.is_impossible = true,
        (Note::Step(rule, lemma), Some(last)) => last.premises.push(Premise { rule, lemma, sequents: Vec::new() }),
        (Note::Premise(at), Some(last)) => last.premises.last_mut().into_iter().for_each(|it| it.sequents.push(at)),
        // The initial states come before any sequent.
        (_, None) => {}
    };
    let exhibit = Exhibit::Sequents(proof, reader);
    tribunal_kernel::check(task, exhibit, &[], Limits::default(), &mut tribunal_elaborate::Plain).ok().map(|_| all)
}

impl Writer<'_> {
    fn lines(&self) -> Vec<String> {
        let mut lines = self.legend();
        for (lemma, sequents) in self.proof.lemmas.iter().enumerate() {
            let Some(head) = sequents.first().filter(|_| lemma == 0 || !self.inferences[lemma][0].is_impossible) else {
                continue;
            };
            let name = &self.model.procedure_at(head.location).name;
            lines.push(String::new());
            lines.push(if lemma == 0 {
                format!("Lemma 0: {name}, from the start")
            } else {
                format!("Lemma {lemma}: a call of {name}")
            });
            for (position, (sequent, inference)) in sequents.iter().zip(&self.inferences[lemma]).enumerate() {
                lines.push(format!("{lemma}.{}  {}", position + 1, self.sequent(*sequent, lemma == 0)));
                let reasons = match &inference.premises[..] {
                    _ if inference.is_impossible => vec![IMPOSSIBLE.into()],
                    [] => vec!["BoxR: no next state is in question".into()],
                    premises => {
                        premises.iter().map(|premise| self.premise(premise, lemma, position)).unique().collect()
                    }
                };
                lines.extend(reasons.into_iter().map(|reason| format!("      {reason}")));
            }
        }
        lines
    }

    fn legend(&self) -> Vec<String> {
        let Some(formula) = self.formula else {
            return vec!["safe ≜ no state from here on violates the property".into()];
        };
        let sides = self.proof.lemmas.iter().flatten().map(|sequent| &self.proof.sides[sequent.sides as usize]);
        let used: BTreeSet<_> =
            sides.flat_map(|sides| sides.assumed.iter().chain(&sides.goal)).map(|duty| duty.node).collect();
        let defined = formula.abbreviations.iter().filter(|short| used.contains(&(short.node as u32)));
        let mut lines = defined.map(|short| format!("{} ≜ {}", short.symbol, short.meaning)).collect_vec();
        lines.push(
            "A formula marked ↑ lasts until the top frame returns, and one marked ↑n until frame n of π does.".into(),
        );
        lines
    }

    fn sequent(&self, sequent: Sequent, is_outermost: bool) -> String {
        let (sides, procedure) = (&self.proof.sides[sequent.sides as usize], self.model.procedure_at(sequent.location));
        let facts =
            self.values(&self.model.globals, sequent.globals).chain(self.values(&procedure.locals, sequent.locals));
        let left = sides.assumed.iter().map(|duty| self.duty(*duty, sides.depth)).sorted().chain(facts).join(", ");
        let right = sides.goal.map_or("safe".into(), |goal| self.duty(goal, sides.depth));
        let (below, point) = (if is_outermost { "" } else { "π·" }, &self.model.locations[sequent.location].name);
        format!("{left} ⊢ {below}⟨{} at {point}⟩ : {right}", procedure.name).trim_start().into()
    }

    fn values(&self, vars: &[VarId], store: u32) -> impl Iterator<Item = String> {
        let values = vars.iter().zip(&self.proof.stores[store as usize]);
        values.map(|(var, value)| format!("{} = {value}", self.model.terms.variable(*var).name))
    }

    fn duty(&self, Duty { node, scope }: Duty, depth: u32) -> String {
        let formula = self.formula.expect("duties come from a formula");
        let symbol = match formula.abbreviations.iter().find(|short| short.node == node as usize) {
            Some(short) => short.symbol.clone(),
            None if formula.nodes[node as usize] == ModalNode::Atom(Terms::FALSE) => "false".into(),
            None => format!("n{node}"),
        };
        match scope {
            0 => symbol,
            _ if scope == depth => symbol + "↑",
            _ => format!("{symbol}↑{scope}"),
        }
    }

    fn premise(&self, premise: &Premise, lemma: usize, position: usize) -> String {
        let rule = &self.model.rules[premise.rule];
        let cite = |next: &usize| {
            if self.inferences[lemma][*next].is_impossible {
                format!("{lemma}.{} (impossible)", next + 1)
            } else if *next <= position {
                format!("discharge by {lemma}.{}", next + 1)
            } else {
                format!("{lemma}.{}", next + 1)
            }
        };
        let nexts = premise.sequents.iter().unique().map(cite).join(" and ");
        let outcome = match (premise.lemma, &rule.movers[0].action) {
            (Some(callee), _) if self.inferences[callee][0].is_impossible => IMPOSSIBLE.into(),
            (Some(callee), _) if nexts.is_empty() => format!("lemma {callee}"),
            (Some(callee), _) => format!("lemma {callee}, then {nexts}"),
            (None, Action::Return { .. }) if lemma > 0 => "left to the caller".into(),
            (None, _) if nexts.is_empty() => "nothing to show".into(),
            (None, _) => nexts,
        };
        format!("BoxR, {} [{}]: {outcome}", self.transition_rule(rule), rule.label)
    }

    fn transition_rule(&self, rule: &Rule) -> &'static str {
        match rule.movers[0].action {
            Action::Goto(_) | Action::Exit => "LocTransfer",
            Action::Return { .. } => "Return",
            Action::Call { site, .. } => {
                let callee = self.model.call_site(site).map(|call| self.model.procedures[call.callee].component);
                match (self.model.procedure_at(site).component, callee.flatten()) {
                    (caller, callee) if caller == callee => "LocCall",
                    (None, _) => "ReceiveCall",
                    (_, None) => "SendCall",
                    _ => "Synchro",
                }
            }
        }
    }
}
