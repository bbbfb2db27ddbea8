//! Where a formula takes its word variables apart.

use std::collections::BTreeSet;

use dashu_int::IBig;
use dashu_int::ops::BitTest;
use rustc_hash::FxHashMap;

use crate::symbolic::normal::{number, width};
use crate::{Op, Sort, TermId, Terms};

/// The runs of ones in a mask, each from its lowest bit up to the next zero.
pub fn runs(mask: &IBig, width: u32) -> Vec<(u32, u32)> {
    let is_set = |bit: u32| bit < width && mask.bit(bit as usize);
    let edges: Vec<u32> = (0..=width).filter(|bit| is_set(*bit) != (*bit > 0 && is_set(bit - 1))).collect();
    edges.chunks(2).map(|pair| (pair[0], pair[1])).collect()
}

/// A constant distance, or the width if it is more.
pub fn distance(terms: &Terms, shift: TermId) -> Option<u32> {
    let width = width(terms, shift);
    Some(u32::try_from(number(terms, shift)?).map_or(width, |distance| distance.min(width)))
}

/// For each variable, the bits at which a field starts or ends. Any choice is sound.
pub fn edges(terms: &Terms, parts: &[TermId]) -> FxHashMap<TermId, BTreeSet<u32>> {
    let mut edges: FxHashMap<TermId, BTreeSet<u32>> = FxHashMap::default();
    // The variable and the position that a term's lowest bit comes from.
    let mut sources: FxHashMap<TermId, (TermId, u32)> = FxHashMap::default();
    for &term in parts {
        let (operand, skipped, cuts) = match (terms.op(term), terms.operands(term)) {
            (Op::Var(..), _) if matches!(terms.sort(term), Sort::BitVec(_)) => {
                sources.insert(term, (term, 0));
                continue;
            }
            (Op::BvLshr | Op::BvAshr, &[word, by]) if let Some(by) = distance(terms, by) => (word, by, vec![by]),
            (Op::Extract { high, low }, &[word]) => (word, *low, vec![*low, high + 1]),
            (Op::ZeroExtend(_), &[word]) => (word, 0, Vec::new()),
            (Op::BvAnd | Op::BvOr | Op::BvXor, &[a, b]) if let Some(mask) = number(terms, a).or(number(terms, b)) => {
                let cuts = runs(&mask, width(terms, a)).into_iter().flat_map(|(lo, hi)| [lo, hi]).collect();
                (if number(terms, a).is_some() { b } else { a }, 0, cuts)
            }
            _ => continue,
        };
        if let Some(&(variable, offset)) = sources.get(&operand) {
            let inside =
                cuts.into_iter().map(|cut| cut + offset).filter(|cut| (1..width(terms, variable)).contains(cut));
            edges.entry(variable).or_default().extend(inside);
            sources.insert(term, (variable, (offset + skipped).min(width(terms, variable))));
        }
    }
    edges
}
