//! A derivation as it is being written, with the means to take its end back.

use tribunal_ir::evidence::Inference;
use tribunal_ir::symbolic::State;
use tribunal_ir::{LocationId, RuleId, TermId};

/// An open state, under its number in the derivation.
#[derive(Clone)]
pub struct Node {
    pub id: usize,
    pub state: State,
}

/// How a state came about.
pub enum Origin {
    Start,
    Fired {
        parent: usize,
        rule: RuleId,
        choices: Vec<TermId>,
    },
    /// The selector is true in the part that comes from `left`.
    Joined {
        selector: TermId,
        left: usize,
        right: usize,
    },
    /// It stands for states that may not be reachable.
    Summarised {
        parent: usize,
    },
}

/// Something that must follow from the facts of a state.
pub struct Duty {
    pub node: usize,
    pub at: Option<LocationId>,
    pub reached: TermId,
    pub goal: TermId,
    /// What the goal says, to follow "cannot show".
    pub meaning: String,
}

#[derive(Default)]
pub struct Script {
    pub inferences: Vec<Inference>,
    /// One for each state so far.
    pub origins: Vec<Origin>,
    /// Put off until no trial can take them back.
    pub duties: Vec<Duty>,
    /// What keeps a run through the states so far exact.
    pub cautions: Vec<TermId>,
    trials: usize,
}

#[derive(Clone, Copy)]
pub struct Trial {
    pub inferences: usize,
    origins: usize,
    pub duties: usize,
    cautions: usize,
}

impl Script {
    pub fn add(&mut self, origin: Origin, state: State) -> Node {
        self.origins.push(origin);
        Node { id: self.origins.len() - 1, state }
    }

    pub fn begin_trial(&mut self) -> Trial {
        self.trials += 1;
        Trial {
            inferences: self.inferences.len(),
            origins: self.origins.len(),
            duties: self.duties.len(),
            cautions: self.cautions.len(),
        }
    }

    pub fn keep(&mut self, _: Trial) {
        self.trials -= 1;
    }

    pub fn take_back(&mut self, trial: Trial) {
        self.trials -= 1;
        self.inferences.truncate(trial.inferences);
        self.origins.truncate(trial.origins);
        self.duties.truncate(trial.duties);
        self.cautions.truncate(trial.cautions);
    }

    pub fn is_on_trial(&self) -> bool {
        self.trials > 0
    }
}
