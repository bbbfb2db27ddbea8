//! The order in which ways to treat loops and calls are tried, and what they share.

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::evidence::{DeltaProof, Derivation, Evidence, Inference};
use tribunal_ir::lemmas::Lemma;
use tribunal_ir::symbolic::{Machine, State, Transfer, normal_form, substitute};
use tribunal_ir::{Claim, Fact, Model, ProcedureId, Task, Terms};
use tribunal_plugin::{Host, Unknown};

use crate::aims::Aims;
use crate::exact::Cautions;
use crate::explain::Losses;
use crate::flow::Flow;
use crate::prover::{Need, Prover};
use crate::script::{Origin, Script};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Induction, except over loops without hints that end within so many rounds. At first it
    /// takes hints and contracts at their word; if `is_thorough`, it guesses more and enters every call.
    Induct { rounds: usize, is_thorough: bool },
    /// Follows every loop for so many rounds. All states are real, so a failure is a violation.
    Unroll { rounds: usize },
    /// Induction over all the cases that each loop's head can be in.
    Cover,
    /// One pass over a loop's body, to see what it does. Nothing is proved.
    Survey,
}

const FIRST: Policy = Policy::Induct { rounds: 1, is_thorough: false };
const THOROUGH: Policy = Policy::Induct { rounds: 65, is_thorough: true };
const FOR_DELTAS: [Policy; 5] =
    [FIRST, Policy::Unroll { rounds: 4 }, THOROUGH, Policy::Unroll { rounds: 40 }, Policy::Unroll { rounds: 260 }];
const FOR_UNREACHABILITY: [Policy; 5] =
    [FIRST, Policy::Unroll { rounds: 4 }, Policy::Cover, THOROUGH, Policy::Unroll { rounds: 40 }];

/// Why an attempt ends early.
pub enum Stop {
    Refuted(Box<Evidence>),
    Stuck(String),
    Ended(Unknown),
}

impl From<Unknown> for Stop {
    fn from(unknown: Unknown) -> Stop {
        Stop::Ended(unknown)
    }
}

pub type Outcome<T = ()> = Result<T, Stop>;

/// The derivation in progress.
pub struct Attempt {
    pub script: Script,
    pub start: State,
    /// The contract that it proves, if not the claim.
    pub contract: Option<(ProcedureId, usize)>,
    /// Why it can be no proof, while it still looks for a violation.
    pub gap: Option<String>,
    pub losses: Losses,
    pub nesting: usize,
    pub aims: Aims,
}

pub struct Search<'m, 'h> {
    pub task: &'m Task,
    pub model: &'m Model,
    pub flow: Flow<'m>,
    pub machine: Machine<'m>,
    pub prover: Prover<'h>,
    pub host: &'h Host<'h>,
    /// Lemmas from other backends, and those sent to them.
    pub offered: Vec<Lemma>,
    pub published: FxHashSet<Lemma>,
    pub policy: Policy,
    pub attempt: Attempt,
    /// Whether another policy could make a difference.
    pub has_choice: bool,
    pub has_sampled: bool,
    pub cautions: Cautions,
    /// A run that misses the goal but breaks one of those.
    pub inexact: Option<Evidence>,
    pub derivations: Vec<Derivation>,
    /// For each contract that was tried, the derivation that proves it.
    pub contracts: FxHashMap<(ProcedureId, usize), Option<usize>>,
}

pub fn decide(task: &Task, host: &Host) -> Result<Evidence, Unknown> {
    let lemmas = match &task.property.claim {
        Claim::Delta { lemmas, .. } => &lemmas[..],
        Claim::Unreachable(_) => &[],
        _ => return Err(Unknown::Unsupported("this backend decides only state deltas and unreachability".into())),
    };
    let model = &task.model;
    let mut machine =
        Machine::new(model).ok_or_else(|| Unknown::Unsupported("this backend takes one thread".into()))?;
    machine.simplifier = normal_form;
    let mut search = Search {
        task,
        model,
        flow: Flow::new(model),
        attempt: Attempt::new(machine.start(), None),
        machine,
        prover: Prover::new(host),
        host,
        offered: Vec::new(),
        published: FxHashSet::default(),
        policy: FIRST,
        has_choice: false,
        has_sampled: false,
        cautions: Cautions::of(model),
        inexact: None,
        derivations: Vec::new(),
        contracts: FxHashMap::default(),
    };
    let result = search.run(lemmas);
    search.prover.report();
    result
}

impl Attempt {
    pub fn new(start: State, contract: Option<(ProcedureId, usize)>) -> Attempt {
        Attempt {
            script: Script::default(),
            start,
            contract,
            gap: None,
            losses: Losses::default(),
            nesting: 0,
            aims: Aims::default(),
        }
    }
}

impl Search<'_, '_> {
    fn run(&mut self, lemmas: &[Fact]) -> Result<Evidence, Unknown> {
        let (mut proved, mut remarks) = (Vec::new(), String::new());
        for (position, lemma) in lemmas.iter().enumerate() {
            let statement = substitute(&mut self.machine.terms, lemma.term, []);
            if self.prover.proves(&mut self.machine.terms, Terms::TRUE, statement, Need::Proof)? {
                self.prover.lemmas.push(statement);
                proved.push(position);
            } else {
                remarks += &format!("; the lemma `{}` was not proved, and is not used", lemma.name);
            }
        }
        let (start, mut first_reason) = (self.attempt.start.clone(), None);
        for policy in if self.needs_termination() { FOR_DELTAS } else { FOR_UNREACHABILITY } {
            (self.policy, self.attempt) = (policy, Attempt::new(start.clone(), None));
            match self.derive() {
                Ok(_) => return Ok(Evidence::DeltaProof(self.proof(proved))),
                Err(Stop::Refuted(evidence)) => return Ok(*evidence),
                Err(Stop::Stuck(reason)) => {
                    tracing::debug!(?policy, reason);
                    first_reason.get_or_insert(reason);
                    if let Err(Stop::Refuted(evidence)) = self.sample() {
                        return Ok(*evidence);
                    }
                }
                Err(Stop::Ended(Unknown::Timeout)) if first_reason.is_some() => break,
                Err(Stop::Ended(unknown)) => return Err(unknown),
            }
            if !self.has_choice {
                break;
            }
        }
        // The kernel will say what is wrong with it.
        self.inexact.take().ok_or(Unknown::GaveUp(first_reason.unwrap_or_default() + &remarks))
    }

    /// Completes the attempt, and gives the position of its derivation.
    pub fn derive(&mut self) -> Outcome<usize> {
        let (model, terms) = (self.model, &mut self.machine.terms);
        self.attempt.aims = match (self.attempt.contract, &self.task.property.claim) {
            (Some((id, position)), _) => {
                let contract = &model.procedures[id].contracts[position];
                Aims::of(model, terms, contract.requires, &contract.ensures)
            }
            (None, Claim::Delta { goal, .. }) => {
                Aims::of(model, terms, model.initial_constraint, &Vec::from_iter(goal.iter().map(|fact| fact.term)))
            }
            _ => Aims::default(),
        };
        let start = self.attempt.script.add(Origin::Start, self.attempt.start.clone());
        self.run_frame(start)?;
        if let Some(gap) = self.attempt.gap.take() {
            return Err(Stop::Stuck(gap));
        }
        let inferences = std::mem::take(&mut self.attempt.script.inferences);
        self.derivations.push(Derivation { contract: self.attempt.contract, inferences });
        Ok(self.derivations.len() - 1)
    }

    fn proof(&mut self, lemmas: Vec<usize>) -> DeltaProof {
        let (mut terms, mut derivations) = (Terms::with_variables_of(&self.model.terms), self.derivations.clone());
        let mut transfer = Transfer::new(&self.machine.terms, terms.variables().len());
        for inference in derivations.iter_mut().flat_map(|derivation| &mut derivation.inferences) {
            let Inference::Induct { induction, .. } = inference else { continue };
            for term in induction.invariants.iter_mut().chain(&mut induction.measure) {
                *term = transfer.term(&mut terms, *term);
            }
            for anchor in &mut induction.anchors {
                anchor.name = transfer.variable(&mut terms, anchor.name);
            }
        }
        DeltaProof { terms, lemmas, derivations }
    }

    pub fn needs_termination(&self) -> bool {
        matches!(self.task.property.claim, Claim::Delta { .. })
    }
}
