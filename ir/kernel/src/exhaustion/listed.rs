//! The check of a [`StateSet`]: it has the initial states and no bad one, every step that counts stays
//! in it, and the ranks fall so that no cycle meets its duties. Each state is looked at once, on its own.

use std::cell::LazyCell;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_core::evidence::{StateSet, Stubborn};
use tribunal_core::interpreter::Interpreter;
use tribunal_core::{Claim, Task};
use tribunal_ground::{Automaton, Dependence, Duties, Ground, Label, Mode, allows_stubborn_sets, rows};

use super::batch::{Batch, Node, Stage, tree};
use crate::{Deadline, Result, rejected, require, undecided};

const BATCH: usize = 2048;
const LEFT_OUT: &str = "a reachable state is left out";

/// Proposes a position in the set for each of some rows. It is not trusted.
pub type Finder<'a> = dyn Fn(&[u64]) -> Option<Vec<usize>> + Sync + 'a;

enum Effect {
    /// The cells that it writes, their values, and the fairness that it serves.
    Step(Vec<usize>, Stage, Duties),
    Fault(&'static str),
}

type Tree = Vec<Node<Effect>>;

struct Checker<'a> {
    set: &'a StateSet,
    finder: &'a Finder<'a>,
    automaton: Option<Automaton<'a>>,
    modes: FxHashMap<&'a Mode, i64>,
    atoms: Stage,
    may_rest: Stage,
    bad: Tree,
    /// For each section.
    actions: Vec<Tree>,
}

/// The automaton's, each with the mode that it leads to.
type Edges = Vec<(i64, Label)>;
/// By a mode and the atoms' values.
type Readings = FxHashMap<(i64, Vec<bool>), Edges>;
/// What a thread keeps from batch to batch: room for values and for successors, and its readings.
type Kept = (Vec<i64>, Vec<u64>, Readings);

pub fn check(task: &Task, set: &StateSet, finder: &Finder, threads: usize, deadline: Deadline) -> Result {
    let (model, claim) = (&task.model, &task.property.claim);
    require(!matches!(claim, Claim::Modal(_)), "a set of states proves no modal formula")?;
    let automaton = Automaton::new(model, claim).map_err(undecided)?;
    let mut ground = Ground::new(model, claim, automaton.as_ref().map_or(&[], |it| &it.atoms)).map_err(undecided)?;
    require(is_well_formed(set, ground.cells.len(), automaton.is_some()), "the set of states is malformed")?;
    let is_fair = !claim.fairness(model).is_empty();
    let is_symmetric = set.swaps.iter().all(|swap| !is_fair && ground.is_symmetry(swap, &set.heights));
    require(is_symmetric, "a swap is no symmetry of the model and the property")?;
    let (circuit, modes) = (&ground.circuit, set.modes.iter().zip(0..).collect());
    let faults = ground.bad.iter().map(|it| (it.clone(), Effect::Fault("a state is bad, or leaves what is modelled")));
    let (atoms, may_rest) = (Stage::new(circuit, &ground.atoms), Stage::new(circuit, &[ground.may_rest]));
    let (bad, actions) = (tree(circuit, faults.collect(), 0), actions(&ground, claim, automaton.as_ref(), set)?);
    let checker = Checker { set, finder, automaton, modes, atoms, may_rest, bad, actions };
    let (mut batches, mut first) = (Vec::new(), 0);
    for (section, end) in set.sections.iter().enumerate().map(|(at, it)| (at, it.states)) {
        batches.extend((0..end).step_by(BATCH).map(|start| (section, first + start..first + end.min(start + BATCH))));
        first += end;
    }
    for (_, state) in Interpreter::new(model).initial_states()? {
        let mode = checker.automaton.iter().map(|it| checker.modes.get(&it.initial).copied().unwrap_or(-1));
        let cells = ground.cells_in(&state).ok_or(undecided("a number outgrows 64 bits"))?.into_iter().chain(mode);
        let mut row = vec![0; set.words];
        let fits = set.fields.iter().zip(cells).all(|(field, value)| rows::put(field, &mut row, value));
        let fits = fits && rows::settle(&set.fields, &set.swaps, &mut row, drop).is_ok();
        require(fits && checker.find(&row).is_ok(), "an initial state is left out")?;
    }
    let next = AtomicUsize::new(0);
    let work = || {
        let (mut kept, mut own) = (Kept::default(), std::iter::from_fn(|| batches.get(next.fetch_add(1, Relaxed))));
        let outcome = own.try_for_each(|it| deadline.left().and_then(|_| checker.check(it.0, &it.1, &mut kept)));
        outcome.inspect_err(|_| next.store(batches.len(), Relaxed))
    };
    std::thread::scope(|scope| {
        let helpers = (1..threads.min(batches.len())).map(|_| scope.spawn(work)).collect_vec();
        helpers.into_iter().fold(work(), |all, helper| all.and(helper.join().expect("no check panics")))
    })
}

fn is_well_formed(set: &StateSet, cells: usize, is_temporal: bool) -> bool {
    let count = set.sections.iter().fold(0usize, |sum, section| sum.saturating_add(section.states));
    let mut used = FxHashMap::default();
    let are_apart = set.fields.iter().all(|field| {
        let (bits, used) = (field.mask.unbounded_shl(field.shift), used.entry(field.word).or_insert(0));
        let is_whole = field.word < set.words && field.shift < 64 && bits >> field.shift == field.mask;
        is_whole && std::mem::replace(used, *used | bits) & bits == 0
    });
    let is_sized = count < 1 << 30 && (1..1 << 22).contains(&set.words) && set.rows.0.len() == 8 * count * set.words;
    let ranked = usize::from(is_temporal);
    are_apart && is_sized && set.fields.len() == cells + ranked && set.ranks.0.len() == 8 * count * ranked
}

/// For each section, the steps that its states must take, and the tests that they must fail.
fn actions(ground: &Ground, claim: &Claim, automaton: Option<&Automaton>, set: &StateSet) -> Result<Vec<Tree>> {
    let (dependence, all) = (LazyCell::new(|| Dependence::new(ground)), (0..ground.moves.len()).collect_vec());
    let of_section = |stubborn: Option<&Stubborn>| {
        require(stubborn.is_none() || allows_stubborn_sets(claim), "this property allows no stubborn set")?;
        let barred = stubborn.map_or(Ok(Vec::new()), |it| dependence.check(it, &set.heights));
        let barred = barred.map_err(|fault| rejected(format!("a stubborn set {fault}")))?;
        let mut actions = barred.iter().map(|test| (vec![*test], Effect::Fault("a barred test holds"))).collect_vec();
        for it in stubborn.map_or(&all, |it| &it.taken).iter().map(|id| &ground.moves[*id]) {
            let served = automaton.map_or(0, |automaton| automaton.served(it.rule, &it.threads));
            actions.extend(it.steps.iter().map(|step| {
                let values = Stage::new(&ground.circuit, &step.writes.values().copied().collect_vec());
                let guards = it.tests.iter().chain(&step.guards).filter(|it| ground.circuit.value(**it) != Some(1));
                (guards.copied().collect(), Effect::Step(step.writes.keys().copied().collect(), values, served))
            }));
        }
        Ok(tree(&ground.circuit, actions, 0))
    };
    set.sections.iter().map(|section| of_section(section.stubborn.as_ref())).collect()
}

impl Checker<'_> {
    /// The position in the set of each of these rows.
    fn find(&self, rows: &[u64]) -> Result<Vec<usize>> {
        let (words, listed) = (self.set.words, self.set.rows.0.as_chunks().0);
        let is_at = |(row, at): (&[u64], &usize)| {
            let own = listed.chunks_exact(words).nth(*at);
            own.is_some_and(|own| own.iter().zip(row).all(|(bytes, word)| u64::from_le_bytes(*bytes) == *word))
        };
        let found = (self.finder)(rows).filter(|found| found.len() * words == rows.len());
        found.filter(|found| rows.chunks_exact(words).zip(found).all(is_at)).ok_or_else(|| rejected(LEFT_OUT))
    }

    fn check(&self, section: usize, states: &Range<usize>, kept: &mut Kept) -> Result {
        let (StateSet { fields, words, swaps, .. }, (values, after, readings)) = (self.set, kept);
        let rows = &self.set.rows.0.as_chunks().0[states.start * words..states.end * words];
        let rows = rows.iter().map(|word| u64::from_le_bytes(*word)).collect();
        let mut batch = Batch { fields, words: *words, rows, values: std::mem::take(values) };
        let lanes = (0..states.len() as u32).collect_vec();
        // Each step's lane, and what it serves. Its successor is in `after`.
        let (mut steps, mut has_step) = (Vec::new(), vec![false; lanes.len()]);
        after.clear();
        for nodes in [&self.bad, &self.actions[section]] {
            batch.walk(nodes, &lanes, &mut |batch, effect, lanes| {
                let (cells, stage, served) = match effect {
                    Effect::Step(cells, stage, served) => (cells, stage, *served),
                    Effect::Fault(fault) => return Err(rejected(*fault)),
                };
                let (first, mut fits) = (after.len(), true);
                lanes.iter().for_each(|lane| has_step[*lane as usize] = true);
                lanes.iter().for_each(|lane| after.extend(batch.row(*lane).iter().copied()));
                steps.extend(self.automaton.iter().flat_map(|_| lanes).map(|lane| (*lane as usize, served)));
                batch.evaluate(stage, lanes, |(output, at), column| {
                    let (field, rows) = (fields[cells[output]], after[first + at * words..].chunks_exact_mut(*words));
                    fits &= rows.zip(column).fold(true, |fits, (row, value)| fits & rows::put(&field, row, *value));
                })?;
                require(fits, LEFT_OUT)
            })?;
        }
        let stuck = lanes.iter().copied().filter(|lane| !has_step[*lane as usize]).collect_vec();
        require(stuck.is_empty() || self.set.sections[section].stubborn.is_none(), "a stubborn set has no step")?;
        require(batch.filter(&self.may_rest, &stuck)? == stuck, "a state is a deadlock")?;
        for row in after.chunks_exact_mut(*words).filter(|_| !swaps.is_empty()) {
            require(rows::settle(fields, swaps, row, drop).is_ok(), LEFT_OUT)?;
        }
        if self.automaton.is_some() {
            after.extend(stuck.iter().flat_map(|lane| batch.row(*lane)));
            steps.extend(stuck.iter().map(|lane| (*lane as usize, 0)));
            let edges = self.read(&mut batch, &lanes, readings)?;
            self.check_ranks(states.start, &edges, &steps, after)?;
        } else {
            after.chunks(256 * words).try_for_each(|rows| self.find(rows).map(drop))?;
        }
        *values = batch.values;
        Ok(())
    }

    /// The automaton's edges in each lane.
    fn read<'r>(&self, batch: &mut Batch, lanes: &[u32], readings: &'r mut Readings) -> Result<Vec<&'r Edges>> {
        let (automaton, fields) = (self.automaton.as_ref().expect("the claim is temporal"), batch.fields);
        let mode = |row| (rows::get(&fields[fields.len() - 1], row), vec![false; automaton.atoms.len()]);
        let mut keys = batch.rows.chunks_exact(batch.words).map(mode).collect_vec();
        batch.evaluate(&self.atoms, lanes, |(atom, start), column| {
            keys[start..].iter_mut().zip(column).for_each(|(key, value)| key.1[atom] = *value != 0);
        })?;
        for key in keys.iter().dedup() {
            let Entry::Vacant(unknown) = readings.entry(key.clone()) else { continue };
            let mode = self.set.modes.get(key.0 as usize).ok_or(rejected("a state has no mode"))?;
            let edges = automaton.read(mode, &key.1).map_err(undecided)?;
            let edges = edges.iter().map(|(to, label)| Some((*self.modes.get(to)?, *label))).collect::<Option<_>>();
            unknown.insert(edges.ok_or(rejected(LEFT_OUT))?);
        }
        Ok(keys.iter().map(|key| &readings[key]).collect())
    }

    fn check_ranks(&self, first: usize, edges: &[&Edges], steps: &[(usize, Duties)], after: &[u64]) -> Result {
        let automaton = self.automaton.as_ref().expect("the claim is temporal");
        let (StateSet { fields, words, .. }, mut enabled) = (self.set, vec![0; edges.len()]);
        steps.iter().for_each(|(lane, served)| enabled[*lane] |= served);
        let rank = |state: usize| u64::from_le_bytes(self.set.ranks.0.as_chunks().0[state]);
        for (steps, after) in steps.chunks(256).zip(after.chunks(256 * words)) {
            let (mut targets, mut labels) = (Vec::new(), Vec::new());
            for (&(lane, served), row) in steps.iter().zip(after.chunks_exact(*words)) {
                for (mode, label) in edges[lane] {
                    targets.extend(row.iter().copied());
                    let fits = rows::put(&fields[fields.len() - 1], &mut targets[labels.len() * words..], *mode);
                    require(fits, LEFT_OUT)?;
                    labels.push((lane, automaton.label(*label, enabled[lane], served)));
                }
            }
            let ranks = self.find(&targets)?.into_iter().map(rank).collect_vec();
            let fall =
                labels.iter().zip(ranks).all(|(it, to)| self.falls([rank(first + it.0), to], it.1) == Some(true));
            require(fall, "a rank does not fall, so a violating cycle is not ruled out")?;
        }
        Ok(())
    }

    /// A run stays at one height in the end. From then on it never meets that height's duty, so to count
    /// it must stop being asked that. Then the same holds of the next height, and a rank has only so many.
    fn falls(&self, ranks: [u64; 2], label: Label) -> Option<bool> {
        let mut heights = ranks.map(|rank| (rank >> 32) as u32);
        let [mut from, mut to] = ranks.map(|rank| self.set.tails.get(rank as u32 as usize).into_iter().flatten());
        while heights[0] == heights[1] {
            let duty = Duties::checked_shl(1, *from.next().filter(|duty| to.next() == Some(duty))?)?;
            if (label.asks | label.meets) & duty != 0 {
                return Some(label.meets & duty == 0);
            }
            heights = [*from.next()?, *to.next()?];
        }
        Some(heights[0] > heights[1])
    }
}
