//! Takes the quantifiers out of obligations about arrays of processes: each is tried at every index.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::logic::reduction::{Reduction, counterexample};
use tribunal_ir::symbolic::{FALSE_MATTERS, TRUE_MATTERS, hide, outer_quantifiers};
use tribunal_ir::{Op, Sort, TermId, Terms};
use tribunal_kernel::{Failure, Judge, Obligation};

use crate::batches::Batches;

pub fn discharge(
    batches: &mut Batches,
    judge: &mut Judge,
    terms: &mut Terms,
    list: &[Obligation],
) -> Result<(), Failure> {
    let (mut reductions, mut ground) = (Vec::new(), Vec::new());
    for obligation in list {
        let formula = counterexample(terms, obligation.premise, obligation.goal);
        let mut reduction = Reduction::new(terms, formula);
        drop_unrelated(terms, &mut reduction);
        instantiate(terms, &mut reduction);
        ground.push(Obligation::new(reduction.formula(), Terms::FALSE, obligation.fault.clone()));
        reductions.push(reduction);
    }
    // They share little, and a solver is quicker on each than on their disjunction.
    let outcome = ground.chunks(1).try_for_each(|one| batches.discharge(judge, terms, one));
    reductions.iter().for_each(|reduction| judge.conclude(terms, reduction));
    // The instances may be too few, so only the obligations themselves can be found at fault.
    outcome.or_else(|_| batches.discharge(judge, terms, list))
}

/// Drops the bounds on each variable that no other conjunct reads.
fn drop_unrelated(terms: &mut Terms, reduction: &mut Reduction) {
    let bounded = |fact: &TermId| match (terms.op(*fact), terms.operands(*fact)) {
        (Op::Le, &[a, b]) => {
            [(a, b), (b, a)].into_iter().find(|it| terms.as_const(it.0).is_some()).and_then(|it| terms.as_var(it.1))
        }
        _ => None,
    };
    let (bounds, mut kept): (Vec<_>, Vec<_>) =
        terms.conjuncts(reduction.formula()).into_iter().partition(|it| bounded(it).is_some());
    let read = terms.reads(kept.iter().copied());
    kept.extend(bounds.into_iter().filter(|it| bounded(it).is_some_and(|var| read.contains(&var))));
    reduction.keep(terms, &kept);
}

/// What the formula uses as indices, but for those with a bound variable.
pub fn indices(terms: &Terms, formula: TermId) -> Vec<TermId> {
    let parts = terms.subterms([formula]);
    let bound = FxHashSet::from_iter(parts.iter().filter_map(|part| terms.op(*part).binder()));
    let accesses = parts.iter().filter(|part| matches!(terms.op(**part), Op::Select | Op::Store));
    let found = accesses.map(|access| terms.operands(*access)[1]).unique();
    found.filter(|index| terms.reads([*index]).iter().all(|(_, var)| !bound.contains(var))).collect()
}

fn instantiate(terms: &mut Terms, reduction: &mut Reduction) {
    let mut pending = vec![reduction.formula()];
    let (mut values, mut known, mut hidden) = (Vec::new(), FxHashSet::default(), Vec::new());
    for round in 0.. {
        let mut assumed = Vec::new();
        while let Some(formula) = pending.pop() {
            for (quantifier, matters) in outer_quantifiers(terms, formula) {
                hidden.push(quantifier);
                assumed.extend((matters & TRUE_MATTERS != 0 && known.insert((quantifier, true))).then_some(quantifier));
                if matters & FALSE_MATTERS != 0
                    && known.insert((quantifier, false))
                    && let Some((body, witness)) = reduction.instantiate(terms, quantifier, None, |_, _, _| None)
                {
                    // The witnesses of instances could feed further instances for ever.
                    values.extend((round == 0).then_some(witness));
                    pending.push(terms.not(body));
                }
            }
        }
        if assumed.is_empty() {
            break;
        } else if round == 0 {
            values.extend(indices(terms, reduction.formula()).into_iter().chain(bounded(terms, reduction.formula())));
            values = values.into_iter().unique().collect();
        }
        for (quantifier, value) in assumed.into_iter().cartesian_product(&values) {
            pending.extend(reduction.instantiate(terms, quantifier, Some(*value), |_, _, _| None).map(|it| it.0));
        }
    }
    if !hidden.is_empty() {
        hide(terms, reduction, &hidden.into_iter().unique().collect_vec());
    }
}

/// The integers that a conjunct puts below the end of a quantifier's range.
pub fn bounded(terms: &Terms, formula: TermId) -> Vec<TermId> {
    let quantifiers = terms.subterms([formula]).into_iter().filter(|part| matches!(terms.op(*part), Op::ForallIn(_)));
    let ends = quantifiers.map(|quantifier| terms.operands(quantifier)[1]).collect_vec();
    let below = terms.conjuncts(formula).into_iter().filter_map(|fact| match (terms.op(fact), terms.operands(fact)) {
        (Op::Lt, &[low, high]) if ends.contains(&high) && *terms.sort(low) == Sort::Int => Some(low),
        _ => None,
    });
    below.collect()
}
