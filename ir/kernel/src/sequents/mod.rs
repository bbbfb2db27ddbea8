//! The check of a sequent proof: every premise of every sequent is in the proof.
//!
//! By induction over a run, each state and each duty that it has reached is covered by a sequent
//! of the lemma for its top frame. Sequents that no run reaches only add to what must be checked.

mod frames;
mod sides;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_core::evidence::{Sequent, SequentProof};
use tribunal_core::{Claim, LocationId, Modal, RuleId, Task};

use self::frames::{Change, Frames, Next, Returned};
use self::sides::{Met, Rules};
use crate::modal::{Act, Label};
use crate::{Deadline, Failure, Result, rejected, require};

/// How the sequents follow, told in their order.
pub enum Note {
    /// The notes up to the next such are about one sequent.
    Sequent,
    /// An assumption is false there, so it needs no premise.
    Impossible,
    /// A next state, by this rule, with the lemma for the procedure that the step calls.
    Step(RuleId, Option<usize>),
    /// A position in the sequent's own lemma: after that step, or after its callee has returned.
    Premise(usize),
}

/// A way in which a lemma's procedure returns.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Exit {
    boxes: usize,
    from: Option<u32>,
    globals: u32,
    returned: Returned,
}

struct Checker<'a> {
    task: &'a Task,
    frames: Frames<'a>,
    rules: Rules<'a>,
    heads: FxHashMap<Sequent, usize>,
    /// The sequents of the lemma at hand, with their positions.
    members: FxHashMap<Sequent, usize>,
    reader: &'a mut dyn FnMut(Note),
    deadline: Deadline,
    visits: u64,
}

pub fn check(task: &Task, proof: &SequentProof, deadline: Deadline, reader: &mut dyn FnMut(Note)) -> Result {
    let (formula, no_formula) = (task.property.claim.modal(), Modal::default());
    let applies = matches!(task.property.claim, Claim::Modal(_) | Claim::Unreachable(_));
    require(applies, "sequents prove only modal formulas and unreachability")?;
    let heads = proof.lemmas.iter().enumerate().skip(1).filter_map(|(number, lemma)| Some((*lemma.first()?, number)));
    let (frames, members) = (Frames::new(task, &proof.stores)?, FxHashMap::default());
    let rules = Rules::new(&task.model, formula.unwrap_or(&no_formula), &proof.sides)?;
    let mut checker = Checker { task, frames, rules, heads: heads.collect(), members, reader, deadline, visits: 0 };
    let exits: Vec<_> = proof.lemmas.iter().map(|lemma| checker.exits(lemma)).try_collect()?;
    require(!proof.lemmas.is_empty(), "it has no lemma")?;
    for (number, lemma) in proof.lemmas.iter().enumerate() {
        checker.members = lemma.iter().copied().zip(0..).collect();
        if number == 0 {
            checker.initial(formula)?;
        }
        for (position, sequent) in lemma.iter().enumerate() {
            (checker.reader)(Note::Sequent);
            checker.sequent(*sequent, number == 0, &exits).map_err(|failure| match failure {
                Failure::Rejected(reason) => {
                    let at = &task.model.locations[sequent.location].name;
                    rejected(format!("sequent {number}.{}, at `{at}`: {reason}", position + 1))
                }
                undecided => undecided,
            })?;
        }
    }
    Ok(())
}

impl Checker<'_> {
    fn keep_time(&mut self) -> Result {
        self.visits += 1;
        if self.visits.is_multiple_of(256) { self.deadline.left().map(drop) } else { Ok(()) }
    }

    /// Also checks that the lemma's sequents are well formed.
    fn exits(&mut self, lemma: &[Sequent]) -> Result<Vec<Exit>> {
        let mut exits = Vec::new();
        for &sequent in lemma {
            self.keep_time()?;
            let Sequent { location, globals, locals, sides } = sequent;
            require(self.frames.fits(sequent) && self.rules.has(sides), "a sequent does not fit the model")?;
            if self.frames.may_return[location]
                && let Met::Boxes(boxes) = self.meet(globals, Some((location, locals)), sides)?
            {
                for Next { globals, change, .. } in self.frames.successors(sequent)? {
                    if let Change::Return(returned) = change {
                        exits.push(Exit { boxes, from: self.rules.group(sequent.location), globals, returned });
                    }
                }
            }
        }
        Ok(if exits.len() > 1 { exits.into_iter().unique().collect() } else { exits })
    }

    fn initial(&mut self, formula: Option<&Modal>) -> Result {
        // A goal is silent on some runs, and no run may reach a cut.
        let safety = (!self.task.model.cuts().is_empty() || formula.is_none()).then_some(None);
        let goals = formula.map(|formula| Some(formula.root())).into_iter().chain(safety);
        let sides = goals.map(|goal| self.rules.initial(goal)).collect_vec();
        for (globals, frame) in self.frames.initial()? {
            self.require(globals, frame, &sides).map_err(|_| rejected("it leaves out an initial state"))?;
        }
        Ok(())
    }

    fn meet(&mut self, globals: u32, frame: Option<(LocationId, u32)>, sides: u32) -> Result<Met> {
        self.rules.meet(sides, |term| self.frames.holds(globals, frame, term))
    }

    /// The boxes that are left once the state itself is known to be good, unless it is impossible.
    fn state(&mut self, globals: u32, frame: Option<(LocationId, u32)>, sides: u32) -> Result<Option<usize>> {
        match self.meet(globals, frame, sides)? {
            Met::Impossible => Ok(None),
            Met::False => Err(rejected("the goal is false")),
            Met::Boxes(boxes) => self.frames.require_good(globals, frame).map(|()| Some(boxes)),
        }
    }

    fn sequent(&mut self, sequent: Sequent, is_outermost: bool, exits: &[Vec<Exit>]) -> Result {
        self.keep_time()?;
        let Some(boxes) = self.state(sequent.globals, Some((sequent.location, sequent.locals)), sequent.sides)? else {
            (self.reader)(Note::Impossible);
            return Ok(());
        };
        if self.rules.asks_nothing(boxes) {
            return Ok(());
        }
        let from = self.rules.group(sequent.location);
        for Next { rule, globals, change } in self.frames.successors(sequent)? {
            let (act, frame) = match change {
                Change::Goto(frame) => (Act::Internal, frame),
                Change::Return(returned) if is_outermost => (self.frames.act(returned), None),
                // Each caller answers for what follows.
                Change::Return(_) => {
                    (self.reader)(Note::Step(rule, None));
                    continue;
                }
                Change::Call(caller, (location, locals)) => {
                    let label = Label { act: Act::Call, from, to: self.rules.group(location) };
                    for &(sides, waiting) in self.rules.call(boxes, label).iter() {
                        let lemma = self.heads.get(&Sequent { location, globals, locals, sides }).copied();
                        let lemma = lemma.ok_or_else(|| self.missing("no lemma is about the call of", location))?;
                        (self.reader)(Note::Step(rule, Some(lemma)));
                        exits[lemma].iter().try_for_each(|exit| self.resume(caller, waiting, exit))?;
                    }
                    continue;
                }
            };
            let label = Label { act, from, to: frame.and_then(|(location, _)| self.rules.group(location)) };
            let sides = self.rules.step(boxes, label, frame.is_none());
            (self.reader)(Note::Step(rule, None));
            self.require(globals, frame, &sides)?;
        }
        Ok(())
    }

    fn resume(&mut self, caller: (LocationId, u32), waiting: usize, exit: &Exit) -> Result {
        self.keep_time()?;
        let Some(frame) = self.frames.resume(caller, exit.returned) else { return Ok(()) };
        let label = Label { act: self.frames.act(exit.returned), from: exit.from, to: self.rules.group(caller.0) };
        let sides = self.rules.resume(exit.boxes, label, waiting)?;
        self.require(exit.globals, Some(frame), &sides)
    }

    /// A state in which the thread has ended has no next state, and so needs no sequent.
    fn require(&mut self, globals: u32, frame: Option<(LocationId, u32)>, sides: &[u32]) -> Result {
        for &sides in sides {
            let Some((location, locals)) = frame else {
                self.state(globals, None, sides)?;
                continue;
            };
            let position = self.members.get(&Sequent { location, globals, locals, sides });
            let position = *position.ok_or_else(|| self.missing("no sequent covers the next state in", location))?;
            (self.reader)(Note::Premise(position));
        }
        Ok(())
    }

    fn missing(&self, problem: &str, location: LocationId) -> Failure {
        let model = &self.task.model;
        rejected(format!("{problem} `{}`, at `{}`", model.procedure_at(location).name, model.locations[location].name))
    }
}
