//! A task over natural-number counters.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Rewrite, Rewriting};
use crate::cover::{Bounds, Region, UNBOUNDED};
use crate::{Claim, Id, LocationId, Op, Rule, RuleId, Sort, Task, TermId, Terms, VarId};

/// With [`MAX_FACTOR`] and [`MAX_SUMMANDS`], this keeps every sum of bounds within 64 bits.
pub const MAX_CONSTANT: i64 = 1 << 30;
const MAX_FACTOR: i64 = 1 << 8;
const MAX_SUMMANDS: usize = 1 << 20;

/// Counters are numbered as the model's globals are. No step makes one negative.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Net {
    /// One for each counter. Every marking within these bounds is initial.
    pub initial: Vec<Bounds>,
    pub transitions: Vec<Transition>,
    pub bad: Vec<Region>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sum {
    /// Counters, in order, each with a positive factor.
    pub summands: Vec<(u32, i64)>,
    pub constant: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transition {
    pub rule: RuleId,
    pub guard: Region,
    /// The rest of the guard: none of these is negative.
    pub sums: Vec<Sum>,
    /// Simultaneous, and in order of counter.
    pub updates: Vec<(u32, Sum)>,
}

/// A step adds `shift` to the marking, and some multiple, zero or more, of each slope.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    /// The change at the guard's lower bounds.
    pub shift: Vec<(u32, i64)>,
    /// The further change for each token above such a bound.
    pub slopes: Vec<Vec<(u32, i64)>>,
}

impl Sum {
    /// Its value at the region's lower bounds.
    pub fn least(&self, region: &[Bounds]) -> i64 {
        self.summands
            .iter()
            .fold(self.constant, |sum, (counter, factor)| sum + factor * Bounds::of(*counter, region).least)
    }
}

impl Transition {
    pub fn update(&self, counter: u32) -> Option<&Sum> {
        self.updates.binary_search_by_key(&counter, |update| update.0).ok().map(|position| &self.updates[position].1)
    }

    pub fn effect(&self) -> Effect {
        let (mut shift, mut entries) = (Vec::new(), Vec::new());
        for (target, sum) in &self.updates {
            shift.push((*target, sum.least(&self.guard) - Bounds::of(*target, &self.guard).least));
            if sum.summands != [(*target, 1)] {
                entries.extend(sum.summands.iter().map(|(source, factor)| ((*source, *target), *factor)));
                entries.push(((*target, *target), -1));
            }
        }
        shift.retain(|(_, change)| *change != 0);
        let varies = |counter| matches!(Bounds::of(counter, &self.guard), Bounds { least, most, .. } if least < most);
        let entries = gathered(entries);
        let by_source = entries.chunk_by(|a, b| a.0.0 == b.0.0).filter(|entries| varies(entries[0].0.0));
        let slopes = by_source.map(|entries| entries.iter().map(|((_, target), change)| (*target, *change)).collect());
        Effect { shift, slopes: slopes.collect() }
    }
}

impl Net {
    /// The net with a counter for each location and a transition for each rewrite. It ignores
    /// all data, so it has at least the runs of the task. It has no bad region.
    pub fn skeleton(view: &Rewriting) -> Net {
        let tokens = |location: &LocationId, count| (location.index() as u32, count);
        let mut initial =
            (0..view.model.locations.len() as u32).map(|counter| Bounds { counter, least: 0, most: 0 }).collect_vec();
        for (_, atom) in &view.initial_atoms {
            let bounds = &mut initial[atom.location.index()];
            (bounds.least, bounds.most) = (bounds.least + 1, bounds.most + 1);
        }
        let transition = |rewrite: &Rewrite| {
            let needed = gathered(rewrite.consumed.iter().map(|at| tokens(at, 1)).collect());
            let made = rewrite.produced.iter().map(|(_, atom)| tokens(&atom.location, 1));
            let changes = gathered(made.chain(rewrite.consumed.iter().map(|at| tokens(at, -1))).collect());
            Transition {
                rule: rewrite.rule,
                guard: needed.into_iter().map(|(counter, least)| Bounds { counter, least, most: UNBOUNDED }).collect(),
                sums: Vec::new(),
                updates: changes
                    .into_iter()
                    .map(|(at, constant)| (at, Sum { summands: vec![(at, 1)], constant }))
                    .collect(),
            }
        };
        Net { initial, transitions: view.rewrites.iter().map(transition).collect(), bad: Vec::new() }
    }

    /// `None` unless the model has no thread and only integer globals, which start within bounds,
    /// are tested against constants, are assigned sums, and plainly never become negative.
    pub fn of(task: &Task) -> Option<Net> {
        let (model, Claim::Unreachable(patterns)) = (&task.model, &task.property.claim) else { return None };
        let terms = &model.terms;
        if !model.threads.is_empty() || model.globals.iter().any(|var| terms.variable(*var).sort != Sort::Int) {
            return None;
        }
        let reader = Reader { terms, counters: model.globals.iter().copied().zip(0..).collect() };
        let mut transitions = Vec::new();
        for (id, rule) in model.rules.iter() {
            transitions.extend(reader.transition(id, rule)?);
        }
        let mut bad = Vec::new();
        for pattern in patterns {
            let (bounds, sums) = reader.conjunction(pattern.constraint)?;
            (pattern.threads.is_empty() && sums.is_empty()).then(|| bad.extend(region(bounds)))?;
        }
        Some(Net { initial: reader.initial(task)?, transitions, bad })
    }
}

struct Reader<'a> {
    terms: &'a Terms,
    counters: FxHashMap<VarId, u32>,
}

/// Stands for `false` among bounds.
const IMPOSSIBLE: Bounds = Bounds { counter: 0, least: 1, most: 0 };

impl Reader<'_> {
    fn initial(&self, task: &Task) -> Option<Vec<Bounds>> {
        let (mut bounds, sums) = self.conjunction(task.model.initial_constraint)?;
        for set in &task.model.initial_values {
            let value = self.constant(set.value)?;
            bounds.push(Bounds { counter: *self.counters.get(&set.var)?, least: value, most: value });
        }
        let bounds = intersected(bounds);
        let are_natural = bounds.iter().all(|bounds| (0..=bounds.most).contains(&bounds.least));
        (are_natural && sums.is_empty() && bounds.len() == self.counters.len()).then_some(bounds)
    }

    /// The inner `None` is a rule whose guard no marking meets.
    fn transition(&self, id: RuleId, rule: &Rule) -> Option<Option<Transition>> {
        (rule.movers.is_empty() && rule.choices.is_empty() && rule.spawns.is_empty()).then_some(())?;
        let (bounds, sums) = self.conjunction(rule.guard)?;
        let Some(guard) = region(bounds) else { return Some(None) };
        let mut updates = Vec::with_capacity(rule.assignments.len());
        for set in &rule.assignments {
            let sum = self.linear(&[(set.value, 1)]).filter(is_increasing)?;
            (sum.least(&guard) >= 0 || sums.contains(&sum)).then_some(())?;
            updates.push((*self.counters.get(&set.var)?, sum));
        }
        updates.sort_unstable_by_key(|update| update.0);
        Some(Some(Transition { rule: id, guard, sums, updates }))
    }

    /// Bounds on single integers, and sums that are not negative.
    fn conjunction(&self, term: TermId) -> Option<(Vec<Bounds>, Vec<Sum>)> {
        let (mut bounds, mut sums) = (Vec::new(), Vec::new());
        for test in self.terms.conjuncts(term) {
            let (sum, is_equation) = match (self.terms.op(test), self.terms.operands(test)) {
                _ if test == Terms::FALSE => (Sum { summands: Vec::new(), constant: -1 }, false),
                (op @ (Op::Le | Op::Lt | Op::Eq), &[low, high]) => {
                    let sum = self.linear(&[(high, 1), (low, -1)])?;
                    (Sum { constant: sum.constant - i64::from(*op == Op::Lt), ..sum }, *op == Op::Eq)
                }
                _ => return None,
            };
            match sum.summands[..] {
                [] if sum.constant == 0 || sum.constant > 0 && !is_equation => {}
                [] => bounds.push(IMPOSSIBLE),
                [(counter, sign @ (1 | -1))] => {
                    let limit = -sum.constant * sign;
                    let least = if sign > 0 || is_equation { limit } else { i64::MIN };
                    bounds.push(Bounds {
                        counter,
                        least,
                        most: if sign < 0 || is_equation { limit } else { UNBOUNDED },
                    });
                }
                _ if is_increasing(&sum) && !is_equation => sums.push(sum),
                _ => return None,
            }
        }
        Some((bounds, sums))
    }

    /// The sum of these multiples, with factors of either sign.
    fn linear(&self, multiples: &[(TermId, i64)]) -> Option<Sum> {
        let (mut pending, mut summands, mut constant) = (multiples.to_vec(), Vec::new(), 0);
        for _ in 0..MAX_SUMMANDS {
            let Some((term, factor)) = pending.pop() else {
                let summands = gathered(summands);
                let is_small = summands.iter().all(|(_, factor): &(u32, i64)| factor.abs() <= MAX_FACTOR);
                return (is_small && i64::abs(constant) <= MAX_CONSTANT).then_some(Sum { summands, constant });
            };
            (factor.abs() <= MAX_FACTOR).then_some(())?;
            match (self.terms.op(term), self.terms.operands(term)) {
                (Op::Const(_), _) => constant += factor * self.constant(term)?,
                (Op::Var(_, var), _) => summands.push((*self.counters.get(var)?, factor)),
                (Op::Add, operands) => pending.extend(operands.iter().map(|operand| (*operand, factor))),
                (Op::Sub, &[a, b]) => pending.extend([(a, factor), (b, -factor)]),
                (Op::Mul, &[scale, a]) => pending.push((a, factor * self.constant(scale)?)),
                _ => return None,
            }
        }
        None
    }

    fn constant(&self, term: TermId) -> Option<i64> {
        let value = i64::try_from(self.terms.as_const(term)?.as_int()?).ok()?;
        (-MAX_CONSTANT..=MAX_CONSTANT).contains(&value).then_some(value)
    }
}

fn is_increasing(sum: &Sum) -> bool {
    sum.summands.iter().all(|(_, factor)| *factor > 0)
}

/// In order of key, with the amounts of each added up, and without zeros.
fn gathered<K: Ord + Copy>(mut amounts: Vec<(K, i64)>) -> Vec<(K, i64)> {
    amounts.sort_unstable();
    let added = amounts.into_iter().coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) });
    added.filter(|(_, amount)| *amount != 0).collect()
}

fn intersected(mut bounds: Vec<Bounds>) -> Vec<Bounds> {
    bounds.sort_unstable_by_key(|bounds| bounds.counter);
    let meet = |a: Bounds, b: Bounds| Bounds { least: a.least.max(b.least), most: a.most.min(b.most), ..a };
    bounds.into_iter().coalesce(|a, b| if a.counter == b.counter { Ok(meet(a, b)) } else { Err((a, b)) }).collect()
}

/// `None` if no natural numbers are within the bounds.
fn region(bounds: Vec<Bounds>) -> Option<Region> {
    let mut region = intersected(bounds);
    region.iter_mut().for_each(|bounds| bounds.least = bounds.least.max(0));
    region.retain(|bounds| bounds.least > 0 || bounds.most < UNBOUNDED);
    region.iter().all(|bounds| bounds.least <= bounds.most).then_some(region)
}

/// The markings with at least these threads, where each location is a counter.
#[doc(hidden)]
pub fn thread_counts(threads: &[LocationId]) -> Region {
    let counted = threads.iter().sorted_unstable().dedup_with_count();
    counted.map(|(count, at)| Bounds { counter: at.index() as u32, least: count as i64, most: UNBOUNDED }).collect()
}
