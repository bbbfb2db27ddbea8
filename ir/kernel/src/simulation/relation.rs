//! The certificate's relation, as a premise about a pair of windows and as a goal.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_core::{LocationId, Op, Scope, TermId, Terms, VarId};
use tribunal_logic::reduction::counterexample;

use super::window::{Frame, GLOBALS, Window};
use super::{Checker, INPUT, OUTPUT, Partner, Result, beyond};
use crate::Obligation;

pub type Pair = [Window; 2];

/// A frame of the output, with the frames of the input that it stands for.
#[derive(Clone)]
pub struct Level<'a> {
    pub frame: Frame,
    pub partner: &'a Partner,
    inputs: Vec<Frame>,
}

/// What is known of the pair of related states that the current obligations start from.
#[derive(Default)]
pub struct Open<'a> {
    pub levels: Vec<Vec<Level<'a>>>,
    premise: Vec<TermId>,
    /// Values that were read from it, each within the sort that a variable has in one model.
    pub members: BTreeSet<(TermId, usize, VarId)>,
    pub scopes: u32,
    /// Whether the windows have all the threads, and whether they have the initial states.
    pub knows_places: bool,
    pub is_start: bool,
}

impl<'a> Checker<'a> {
    /// Any related states in which threads of the output have these top frames, all with partners.
    pub fn open(&mut self, stacks: &[Vec<LocationId>]) -> Result<Pair> {
        self.deadline.left()?;
        self.open = Open { knows_places: self.counts_down() && stacks.len() == 1, ..Open::default() };
        let (mut pair, certificate) = (Pair::default(), self.certificate);
        for stack in stacks {
            let inputs = stack.iter().flat_map(|at| &certificate.locations[at].stack).collect_vec();
            for (window, places) in pair.iter_mut().zip([inputs, stack.iter().collect()]) {
                window.stacks.push(places.into_iter().map(|&at| Frame { at, scope: self.fresh_scope() }).collect());
            }
        }
        self.open.levels = self.levels(&pair).expect("the frames were made from their partners");
        self.open.premise = self.invariants(&pair, &self.open.levels.clone())?;
        Ok(pair)
    }

    /// `None` if the frames do not correspond.
    pub fn levels(&self, [input, output]: &Pair) -> Option<Vec<Vec<Level<'a>>>> {
        let inputs = if self.certificate.counters.is_some() { &[Vec::new()][..] } else { &input.stacks };
        let thread = |(inputs, outputs): (&Vec<Frame>, &Vec<Frame>)| {
            let mut rest = inputs.iter().copied();
            let levels = outputs.iter().map(|&frame| {
                let partner = self.certificate.locations.get(&frame.at)?;
                let inputs = rest.by_ref().take(partner.stack.len()).collect_vec();
                inputs.iter().map(|it| &it.at).eq(&partner.stack).then_some(Level { frame, partner, inputs })
            });
            let levels: Vec<_> = levels.collect::<Option<_>>()?;
            (rest.next().is_none() && (self.certificate.counters.is_none() || levels.len() == 1)).then_some(levels)
        };
        (inputs.len() == output.stacks.len()).then(|| inputs.iter().zip(&output.stacks).map(thread).collect())?
    }

    /// The value that the relation gives a global of the output, or a local at this level.
    pub fn equal_of(&mut self, input: &Window, level: Option<&Level>, var: VarId) -> Option<TermId> {
        let (scope, equal) = self.certificate.equals.get(&var).copied().unwrap_or((Scope::Shared, var));
        match (level, scope) {
            (None, Scope::Shared) if self.sides[INPUT].globals.contains(&equal) => {
                Some(self.value(INPUT, input, GLOBALS[INPUT], equal))
            }
            (None, Scope::Thread(_)) if self.certificate.counters.is_some() => {
                Some(self.value(INPUT, input, scope, equal))
            }
            (Some(level), _) if !level.partner.dead.contains(&var) && self.locals.contains(&equal) => {
                Some(self.local(INPUT, input, &level.inputs, equal).unwrap_or_else(|| self.default_of(INPUT, equal)))
            }
            _ => None,
        }
    }

    fn local(&mut self, side: usize, window: &Window, frames: &[Frame], var: VarId) -> Option<TermId> {
        let own = &self.sides[side];
        let frame = frames.iter().rfind(|frame| own.has(own.model.locations[frame.at].procedure, var))?;
        Some(self.value(side, window, frame.scope, var))
    }

    /// A global, or a local at this level, of the input or else of the output.
    fn either(&mut self, pair: &Pair, level: Option<&Level>, var: VarId) -> Option<TermId> {
        let Some(Level { frame, inputs, .. }) = level else {
            let side = self.sides.iter().position(|side| side.globals.contains(&var))?;
            return Some(self.value(side, &pair[side], GLOBALS[side], var));
        };
        self.local(INPUT, &pair[INPUT], inputs, var).or_else(|| self.local(OUTPUT, &pair[OUTPUT], &[*frame], var))
    }

    pub fn on_entry(&mut self, pair: &Pair, level: &Level, var: VarId) -> Option<TermId> {
        let is_old = self.open.levels.iter().flatten().any(|old| old.frame.scope == level.frame.scope);
        match level.frame.scope {
            Scope::Mover(scope) if is_old => Some(self.terms.read(Scope::Mover(scope + 1), var)),
            _ => self.either(pair, None, var).or_else(|| self.either(pair, Some(level), var)),
        }
    }

    /// Terms of the certificate, read at the first of these levels. What must outlast the steps of
    /// other frames may read no global.
    pub fn stated(&mut self, pair: &Pair, at: &[Level], roots: &[TermId]) -> Result<Vec<TermId>> {
        let sees_globals = at.is_empty() || self.is_alone && at.len() == 1;
        self.substitute(roots, |this, op| {
            let value = match (op, at) {
                (Op::Var(Scope::Shared, var), _) if sees_globals => return Ok(this.either(pair, None, var)),
                (Op::Var(Scope::Mover(0), var), [own, ..]) => this.either(pair, Some(own), var),
                (Op::Var(Scope::Entry, var), [level, ..]) | (Op::Var(Scope::Mover(1), var), [_, level, ..]) => {
                    this.on_entry(pair, level, var)
                }
                _ => None,
            };
            if value.is_some() { Ok(value) } else { beyond("the certificate reads what it may not") }
        })
    }

    fn invariants(&mut self, pair: &Pair, levels: &[Vec<Level>]) -> Result<Vec<TermId>> {
        let frames = levels.iter().flat_map(|levels| (0..levels.len()).map(|depth| &levels[depth..]));
        frames.map(|at| self.stated(pair, at, &at[0].partner.invariants)).flatten_ok().collect()
    }

    /// The invariants of the globals that read one of these.
    fn concerning(&mut self, pair: &Pair, vars: impl IntoIterator<Item = VarId>) -> Result<Vec<TermId>> {
        let readers = vars.into_iter().filter_map(|var| self.readers.get(&var)).flatten().copied();
        let roots = if self.open.is_start { self.certificate.invariants.clone() } else { readers.collect() };
        self.stated(pair, &[], &roots)
    }

    /// Says that the windows are related, or that the output is at a cut. Only what changed is looked at.
    pub fn related(&mut self, pair: &Pair) -> Result<TermId> {
        let [input, output] = pair;
        let model = self.sides[OUTPUT].model;
        if self.is_cut(output) {
            return Ok(Terms::TRUE);
        }
        let Some(levels) = self.levels(pair) else { return Ok(Terms::FALSE) };
        let mut changed: BTreeSet<VarId> = pair.iter().flat_map(|it| it.written.keys()).map(|key| key.1).collect();
        changed.extend(input.written.keys().filter_map(|(_, var)| self.renamed.get(var)).flatten());
        changed.extend(self.open.levels.iter().flatten().flat_map(|level| &level.partner.dead));
        let mut goals = self.invariants(pair, &levels)?;
        for &var in &changed {
            let own = &self.sides[OUTPUT];
            let has = |level: &&Level| own.has(model.locations[level.frame.at].procedure, var);
            let holders =
                levels.iter().flatten().filter(has).map(Some).chain(own.globals.contains(&var).then_some(None));
            for level in holders.collect_vec() {
                let value = self.value(OUTPUT, output, level.map_or(GLOBALS[OUTPUT], |it| it.frame.scope), var);
                goals.extend(self.equal_of(input, level, var).map(|equal| self.terms.equal(value, equal)));
            }
        }
        goals.extend(self.concerning(pair, changed)?);
        Ok(self.terms.and(goals))
    }

    /// The goal must follow from the premise in the open states. Most goals are among its conjuncts.
    pub fn require(&mut self, premise: &[TermId], goal: TermId, fault: impl FnOnce() -> String) -> Result {
        let premise = self.terms.and(self.open.premise.iter().chain(premise).copied());
        let known: FxHashSet<TermId> = self.terms.conjuncts(premise).into_iter().collect();
        let left = self.terms.conjuncts(goal).into_iter().filter(|goal| !known.contains(goal)).collect_vec();
        let goal = self.terms.and(left);
        if counterexample(&mut self.terms, premise, goal) == Terms::FALSE {
            return Ok(());
        }
        let vars = self.terms.reads([premise, goal]).into_iter().map(|(_, var)| var);
        let mut parts = if self.open.is_start { Vec::new() } else { self.concerning(&Pair::default(), vars)? };
        parts.push(premise);
        let used: FxHashSet<TermId> = self.terms.subterms(parts.iter().copied().chain([goal])).into_iter().collect();
        for (value, side, var) in self.open.members.clone() {
            if used.contains(&value) && self.sides[side].model.terms.variables().get(var).is_some() {
                parts.push(self.fits(side, var, value));
            }
        }
        let premise = self.terms.and(parts);
        self.obligations.entry([premise, goal]).or_insert_with(|| Obligation::new(premise, goal, fault()));
        Ok(())
    }
}
