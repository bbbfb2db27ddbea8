//! The infinite runs that violate a claim, as an automaton whose edges are made when they are asked for.
//!
//! A run counts if each *duty* that it is asked again and again, it meets again and again. Duties are
//! acceptance, the formula's eventualities, its assumptions of fairness, and the claim's fairness.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_core::{Claim, Ltl, LtlNode, Model, RuleId, TermId, ThreadId, Whose, reach};

use crate::formula::{Signed, is_least, ways};
use crate::{Beyond, Map};

const MAX_COVERS: usize = 1 << 12;
const ACCEPT: Duties = 1;

/// One bit for each.
pub type Duties = u128;
/// A Büchi automaton's state, or what the rest of the run must satisfy.
pub type Mode = Vec<u32>;
/// What is left for the next state, and the eventualities that are put off.
type Cover = (BTreeSet<u32>, Duties);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Label {
    pub asks: Duties,
    pub meets: Duties,
}

pub struct Automaton<'c> {
    claim: &'c Claim,
    nodes: &'c [LtlNode],
    pub atoms: Vec<TermId>,
    pub initial: Mode,
    duties: u32,
    eventualities: Map<Signed, Duties>,
    /// Each is `F G a || G F b || G F c || ...` of conditions on a state, with at most one `a`.
    assumptions: Vec<(Duties, Option<Signed>, Vec<Signed>)>,
    constraints: Vec<(Duties, Option<ThreadId>, FxHashSet<RuleId>)>,
    weak: Duties,
}

impl<'c> Automaton<'c> {
    /// `None` for a claim that does not speak of infinite runs. Fairness covers only named threads.
    pub fn new(model: &Model, claim: &'c Claim) -> Result<Option<Automaton<'c>>, Beyond> {
        let (atoms, initial) = match claim {
            Claim::Unreachable(_) | Claim::DeadlockFree | Claim::Modal(_) => return Ok(None),
            Claim::Terminates(_) => return Err("termination is not proved by listing states"),
            Claim::Delta { goal, .. } => (goal.iter().map(|fact| fact.term).collect(), Vec::new()),
            Claim::Never(buchi) => (claim.terms(), vec![buchi.initial as u32]),
            Claim::Ltl { .. } | Claim::Fair { .. } => (claim.terms(), Vec::new()),
        };
        let (atoms, duties) = (atoms.into_iter().sorted().dedup().collect(), 1);
        let nodes = claim.formula().map_or(&[][..], |it| &it.nodes);
        let (eventualities, assumptions, constraints, weak) = Default::default();
        let mut it = Automaton { claim, nodes, atoms, initial, duties, eventualities, assumptions, constraints, weak };
        claim.formula().map_or(Ok(()), |formula| it.negate(formula))?;
        for constraint in claim.fairness(model) {
            let threads = match constraint.threads {
                Whose::Any => vec![None],
                Whose::Only(thread) => vec![Some(thread)],
                Whose::Each if model.rules.values().all(|rule| rule.spawns.is_empty()) => {
                    model.threads.ids().map(Some).collect()
                }
                Whose::Each => return Err("spawned threads must be fair"),
            };
            for thread in threads {
                let duty = it.duty()?;
                it.weak |= if constraint.strong { 0 } else { duty };
                it.constraints.push((duty, thread, constraint.rules.iter().copied().collect()));
            }
        }
        Ok(Some(it))
    }

    /// Whether some duty is not asked of every run.
    pub fn has_strong_fairness(&self) -> bool {
        self.constraints.iter().any(|it| it.0 & self.weak == 0)
            || self.assumptions.iter().any(|it| it.1.is_some() && !it.2.is_empty())
    }

    /// The duties of all constraints of fairness.
    pub fn fairness(&self) -> Duties {
        self.constraints.iter().map(|it| it.0).sum()
    }

    /// The constraints of fairness that such a step serves.
    pub fn served(&self, rule: RuleId, threads: &[ThreadId]) -> Duties {
        let serving =
            self.constraints.iter().filter(|it| it.1.is_none_or(|own| threads.contains(&own)) && it.2.contains(&rule));
        serving.map(|it| it.0).sum()
    }

    /// An edge's label, together with a step's. Some step from its state serves each of `enabled`.
    #[inline]
    pub fn label(&self, edge: Label, enabled: Duties, served: Duties) -> Label {
        Label { asks: edge.asks | self.weak | enabled, meets: edge.meets | served | self.weak & !enabled }
    }

    /// The edges on reading a state in which the atoms have these values.
    pub fn read(&self, mode: &[u32], letter: &[bool]) -> Result<Vec<(Mode, Label)>, Beyond> {
        let holds = |atom: TermId| self.atoms.binary_search(&atom).is_ok_and(|at| letter[at]);
        let accepting = |accepts: bool| Label { asks: ACCEPT, meets: accepts.into() };
        Ok(match self.claim {
            Claim::Never(buchi) => {
                let edges = buchi.edges.iter().filter(|edge| mode == [edge.from as u32] && holds(edge.guard));
                edges.map(|edge| (vec![edge.to as u32], accepting(buchi.states[edge.from].accepting))).collect()
            }
            Claim::Delta { .. } => Vec::from_iter(letter.contains(&false).then(|| (Vec::new(), accepting(true)))),
            _ => self.expand(mode, holds)?,
        })
    }

    fn duty(&mut self) -> Result<Duties, Beyond> {
        self.duties += 1;
        ACCEPT.checked_shl(self.duties - 1).ok_or("there are more than 127 eventualities and conditions of fairness")
    }

    /// Sorts the conjuncts of the formula's negation into assumptions and the initial mode.
    fn negate(&mut self, formula: &Ltl) -> Result<(), Beyond> {
        let mut is_plain: Vec<bool> = Vec::new();
        for node in 0..formula.nodes.len() {
            let own = ways(self.nodes, 2 * node);
            is_plain.push(own.iter().all(|(now, next)| next.is_none() && now.iter().all(|it| is_plain[it / 2])));
        }
        for conjunct in self.split(2 * (formula.nodes.len() - 1), true) {
            let limit = |part| {
                let (is_always, inner) = self.unary(part)?;
                self.unary(inner).filter(|(other, condition)| *other != is_always && is_plain[condition / 2])
            };
            let limits: Option<Vec<_>> = self.split(conjunct, false).into_iter().map(limit).collect();
            let (lasting, recurring): (Vec<_>, Vec<_>) = limits.iter().flatten().partition(|(is_always, _)| *is_always);
            if limits.is_some() && lasting.len() <= 1 {
                let conditions = |limits: Vec<(bool, Signed)>| limits.into_iter().map(|it| it.1).collect_vec();
                let duty = self.duty()?;
                self.assumptions.push((duty, conditions(lasting).pop(), conditions(recurring)));
            } else {
                self.initial.push(conjunct as u32);
            }
        }
        for signed in self.below(self.initial.iter().map(|it| *it as usize), true) {
            if is_least(self.nodes, signed) == Some(true) {
                let duty = self.duty()?;
                self.eventualities.insert(signed, duty);
            }
        }
        Ok(())
    }

    /// The conjuncts, or else the disjuncts.
    fn split(&self, root: Signed, is_and: bool) -> BTreeSet<Signed> {
        let is_whole = |signed: &Signed| {
            let node = (self.nodes[signed / 2], (signed % 2 == 1) == is_and);
            !matches!(node, (LtlNode::Not(_), _) | (LtlNode::And(..), true) | (LtlNode::Or(..), false))
        };
        let parts =
            |signed| ways(self.nodes, signed).into_iter().filter(move |_| !is_whole(&signed)).flat_map(|way| way.0);
        reach([root], parts).into_iter().filter(is_whole).collect()
    }

    /// Whether it says "always" rather than "eventually", and of what, if it says either.
    fn unary(&self, signed: Signed) -> Option<(bool, Signed)> {
        let signed = self.split(signed, true).into_iter().exactly_one().ok()?;
        let node @ (LtlNode::Always(a) | LtlNode::Eventually(a)) = self.nodes[signed / 2] else { return None };
        Some((matches!(node, LtlNode::Always(_)) == (signed % 2 == 1), 2 * a + signed % 2))
    }

    /// All that these need of the present state, and with `later` of any, operands first.
    fn below(&self, roots: impl Iterator<Item = Signed>, later: bool) -> BTreeSet<Signed> {
        let needs = |(now, next): (Vec<Signed>, Option<Signed>)| now.into_iter().chain(next.filter(|_| later));
        reach(roots, |signed| ways(self.nodes, signed).into_iter().flat_map(needs)).into_iter().collect()
    }

    fn expand(&self, mode: &[u32], holds: impl Fn(TermId) -> bool) -> Result<Vec<(Mode, Label)>, Beyond> {
        let mode = mode.iter().map(|signed| *signed as usize).collect_vec();
        if mode.iter().any(|signed| signed / 2 >= self.nodes.len()) {
            return Err("a mode is no part of the formula");
        }
        let conditions = self.assumptions.iter().flat_map(|it| it.1.iter().chain(&it.2));
        let mut covers: Map<Signed, Vec<Cover>> = Map::default();
        let all = |covers: &Map<Signed, Vec<Cover>>, first: Cover, parts: &[Signed]| {
            parts.iter().try_fold(vec![first], |so_far, part| {
                least(so_far.iter().cartesian_product(&covers[part]).map(|(a, b)| (&a.0 | &b.0, a.1 | b.1)))
            })
        };
        for signed in self.below(mode.iter().chain(conditions).copied(), false) {
            let is_false = matches!(self.nodes[signed / 2], LtlNode::Atom(atom) if holds(atom) != (signed % 2 == 1));
            let ways = ways(self.nodes, signed).into_iter().filter(|_| !is_false).map(|(now, next)| {
                let put_off = next.and(self.eventualities.get(&signed)).copied().unwrap_or(0);
                all(&covers, (next.into_iter().map(|it| it as u32).collect(), put_off), &now)
            });
            let own = least(ways.collect::<Result<Vec<_>, _>>()?.into_iter().flatten())?;
            covers.insert(signed, own);
        }
        let (owed, is_true) = (self.eventualities.values().sum::<Duties>(), |it: &Signed| !covers[it].is_empty());
        let asks = self.assumptions.iter().filter(|it| !it.1.iter().any(is_true)).fold(owed, |sum, it| sum | it.0);
        let meets = self.assumptions.iter().filter(|it| it.2.iter().any(is_true)).fold(owed, |sum, it| sum | it.0);
        let edge = |(next, put_off): Cover| (Vec::from_iter(next), Label { asks, meets: meets & !put_off });
        Ok(all(&covers, Cover::default(), &mode)?.into_iter().map(edge).collect())
    }
}

/// Those that ask more than no other does.
fn least(covers: impl Iterator<Item = Cover>) -> Result<Vec<Cover>, Beyond> {
    let (asks_less, mut kept) = (|a: &Cover, b: &Cover| a.1 & !b.1 == 0 && a.0.is_subset(&b.0), Vec::new());
    for cover in covers {
        if !kept.iter().any(|old| asks_less(old, &cover)) {
            kept.retain(|old| !asks_less(&cover, old));
            kept.push(cover);
        }
        if kept.len() > MAX_COVERS {
            return Err("the formula leaves too many ways open in one state");
        }
    }
    Ok(kept)
}
