//! Finds the counters that run freely, and groups those that are compared with or copied into one another.

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::{IBig, Id, Model, Op, Scope, Sort, TermId, Terms, Value, VarId};

/// A narrower word soon wraps, so its states can be listed as they are.
const LEAST_WIDTH: u32 = 16;
const MAX_CELLS: u32 = 64;
const MAX_PERIOD: u64 = 64;
/// A counter that is compared with a greater constant is taken to stop there.
const MAX_CONSTANT: u64 = 32;

pub struct Family {
    pub vars: Vec<VarId>,
    /// `int` or a word.
    pub sort: Sort,
    /// The model takes remainders only of divisors of this.
    pub period: u64,
    /// A multiple of the period, and no less than a step adds.
    pub stride: i64,
}

/// The model keeps its data in globals.
pub fn families(model: &Model) -> Vec<Family> {
    let terms = &model.terms;
    let started = model.initial_values.iter().filter(|set| set.scope == Scope::Shared).map(|set| set.var);
    let wide: FxHashSet<VarId> = started.filter(|var| cell_count(&terms.variable(*var).sort).is_some()).collect();
    let (mut groups, mut carried) = (UnionFind::new(terms.variables().len()), FxHashMap::<TermId, usize>::default());
    let (mut rising, mut limited, mut periods) = (Vec::new(), Vec::new(), Vec::new());
    for term in terms.subterms(model.rules.values().flat_map(|rule| rule.terms())) {
        let (op, operands) = (terms.op(term), terms.operands(term));
        let members = operands.iter().filter_map(|operand| carried.get(operand).copied()).collect_vec();
        let mut constants = operands.iter().filter_map(|operand| number(terms, *operand));
        match (op, members.first().copied()) {
            (Op::Var(_, var), _) if wide.contains(var) => _ = carried.insert(term, var.index()),
            (_, Some(first)) if keeps_base(op) || compares(op) => {
                members.iter().for_each(|member| _ = groups.union(first, *member));
                let is_difference = matches!(op, Op::Sub | Op::BvSub) && members.len() == 2;
                if compares(op) {
                    limited.extend(constants.any(|it| it > MAX_CONSTANT.into()).then_some(first));
                } else if !is_difference {
                    carried.insert(term, first);
                    let added =
                        constants.find_map(|it| u64::try_from(it).ok().filter(|it| (1..=MAX_CONSTANT).contains(it)));
                    rising.extend(added.filter(|_| matches!(op, Op::Add | Op::BvAdd)).map(|added| (first, added)));
                }
            }
            (_, Some(first)) => periods.extend(period(terms, op, operands).map(|period| (first, period))),
            _ => {}
        }
    }
    for set in model.rules.values().flat_map(|rule| &rule.assignments).filter(|set| wide.contains(&set.var)) {
        carried.get(&set.value).into_iter().for_each(|member| _ = groups.union(set.var.index(), *member));
        if let (Op::Sub | Op::BvSub, &[old, _]) = (terms.op(set.value), terms.operands(set.value)) {
            limited.extend((terms.as_var(old) == Some((set.scope, set.var))).then_some(set.var.index()));
        }
    }
    let roots = rising.into_iter().map(|(member, added)| (groups.find(member), added)).into_grouping_map().max();
    let family = |(root, added): (usize, u64)| {
        let vars = wide.iter().copied().filter(|var| groups.equiv(root, var.index())).sorted().collect_vec();
        let sorts = vars.iter().map(|var| &terms.variable(*var).sort);
        let own = periods.iter().filter(|(member, _)| groups.equiv(root, *member));
        let common = |so_far: u64, period: u64| (1..=MAX_PERIOD).find(|it| it % so_far == 0 && it % period == 0);
        let period = own.map(|(_, period)| *period).try_fold(1, common)?;
        let sort = sorts.clone().map(Sort::scalar).all_equal_value().ok()?.clone();
        let stride = added.next_multiple_of(period) as i64;
        let is_free = !limited.iter().any(|member| groups.equiv(root, *member));
        (is_free && sorts.filter_map(cell_count).sum::<u32>() <= MAX_CELLS).then_some(Family {
            vars,
            sort,
            period,
            stride,
        })
    };
    roots.into_iter().sorted().filter_map(family).collect()
}

/// For a sort that can hold counters.
fn cell_count(sort: &Sort) -> Option<u32> {
    let (count, cell) = if let Sort::Vector { len, element } = sort { (*len, &**element) } else { (1, sort) };
    matches!(cell, Sort::Int | Sort::BitVec(LEAST_WIDTH..)).then_some(count)
}

fn keeps_base(op: &Op) -> bool {
    use Op::*;
    matches!(op, Add | BvAdd | Sub | BvSub | Ite | Select | Store | Vector | Fill(_))
}

fn compares(op: &Op) -> bool {
    use Op::*;
    matches!(op, Eq | Lt | Le | BvUlt | BvUle | BvSlt | BvSle)
}

fn number(terms: &Terms, term: TermId) -> Option<IBig> {
    match terms.as_const(term)? {
        Value::Bits(bits) => Some(bits.signed()),
        other => other.as_int().cloned(),
    }
}

/// The number whose multiples can be added to the first operand with no effect. For `Rem`, only above zero.
pub fn period(terms: &Terms, op: &Op, operands: &[TermId]) -> Option<u64> {
    let second = || u64::try_from(number(terms, *operands.get(1)?)?).ok();
    match op {
        Op::Mod | Op::Rem => second().filter(|divisor| *divisor > 0),
        Op::BvUrem => second().filter(|divisor| divisor.is_power_of_two()),
        Op::BvAnd => second()?.checked_add(1)?.checked_next_power_of_two(),
        Op::Extract { high, .. } => 2u64.checked_pow(high + 1),
        _ => None,
    }
}
