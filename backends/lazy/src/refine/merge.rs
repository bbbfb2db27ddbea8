//! Merging of lemmas that differ only in constants. Left alone, such a family grows by one member
//! for each depth and never covers anything.

use itertools::{Either, Itertools};
use rustc_hash::FxHashMap;
use tribunal_ir::number_ops::Abs;
use tribunal_ir::{IBig, TermId, Terms};
use tribunal_symbolic::{Constraint, Linear, Relation, gcd};

use super::Goal;
use crate::automaton::PointId;

/// How many of a family's latest members are merged.
const WINDOW: usize = 4;
const MAX_INEQUALITIES: usize = 24;

/// A cube without the constants of its inequalities.
#[derive(PartialEq, Eq, Hash)]
struct Shape {
    point: PointId,
    sums: Vec<Linear>,
    others: Vec<TermId>,
}

#[derive(Default)]
pub struct Merger {
    /// For each member of a family, the constant of each inequality.
    families: FxHashMap<Shape, Vec<Vec<IBig>>>,
}

/// `form + weights · t <= 0`, for parameters `t` that pick a member of the family.
#[derive(Clone)]
struct Row {
    form: Linear,
    weights: Vec<IBig>,
}

impl Merger {
    /// Notes the lemma that excluded a goal, and may give a larger cube that is worth trying to exclude.
    pub fn suggest(&mut self, terms: &mut Terms, goal: &Goal, lemma: &Goal) -> Option<Vec<TermId>> {
        let (mut forms, others): (Vec<Linear>, Vec<TermId>) =
            lemma.cube.iter().partition_map(|literal| match Constraint::of(terms, *literal) {
                Some(Constraint { form, relation: Relation::AtMostZero }) => Either::Left(form),
                _ => Either::Right(*literal),
            });
        forms.sort();
        let shape = Shape {
            point: lemma.point,
            sums: forms.iter().map(Linear::without_constant).collect(),
            others: others.clone(),
        };
        let (family, member) =
            (self.families.entry(shape).or_default(), forms.iter().map(|form| form.constant.clone()).collect());
        if family.contains(&member) {
            return None;
        }
        family.push(member);
        // A family that goes on growing has not been helped, and is tried ever more rarely.
        if family.len() < 2 || family.len() > 8 && family.len() % family.len().isqrt() != 0 {
            return None;
        }
        let latest = &family[family.len().saturating_sub(WINDOW)..];
        let varying = (0..forms.len()).filter(|at| !latest.iter().map(|member| &member[*at]).all_equal()).collect_vec();
        let cube = match varying[..] {
            [only] if family.len() > 2 => without_bound(terms, &goal.cube, &forms[only])?,
            [_] => return None,
            _ => {
                let mut hull = hull(&forms, latest).or_else(|| hull(&forms, &latest[latest.len() - 2..]))?;
                hull.extend(strides(&forms, family));
                others.into_iter().chain(hull.iter().map(|constraint| constraint.term(terms))).collect()
            }
        };
        Some(cube.into_iter().filter(|literal| *literal != Terms::TRUE).sorted().dedup().collect())
    }
}

/// Where lemmas only move one bound, the goal had better be excluded for another reason.
fn without_bound(terms: &Terms, cube: &[TermId], bound: &Linear) -> Option<Vec<TermId>> {
    let sum = bound.without_constant();
    let differs =
        |literal: &TermId| Constraint::of(terms, *literal).is_none_or(|own| own.form.without_constant() != sum);
    Some(cube.iter().copied().filter(differs).collect_vec()).filter(|rest| (1..cube.len()).contains(&rest.len()))
}

/// The inequalities that all members share once their constants may be anywhere in the affine
/// space that they span, and the loosest of their own. `None` if the first kind relate nothing.
fn hull(forms: &[Linear], members: &[Vec<IBig>]) -> Option<Vec<Constraint>> {
    let (last, earlier) = members.split_last()?;
    let row = |(at, form): (usize, &Linear)| Row {
        form: form.clone(),
        weights: earlier.iter().map(|member| &member[at] - &last[at]).collect(),
    };
    let mut rows = forms.iter().enumerate().map(row).collect_vec();
    for parameter in 0..earlier.len() {
        rows = eliminate(rows, parameter);
        rows.truncate(MAX_INEQUALITIES);
    }
    let mut hull = rows.into_iter().map(|row| row.form).filter(|form| !form.is_constant()).collect_vec();
    if hull.iter().all(|form| forms.contains(form)) {
        return None;
    }
    for (at, form) in forms.iter().enumerate() {
        hull.push(form.without_constant().offset(members.iter().map(|member| &member[at]).min()?.clone()));
    }
    Some(hull.into_iter().map(Constraint::at_most_zero).collect())
}

/// One round of Fourier and Motzkin's elimination.
fn eliminate(rows: Vec<Row>, parameter: usize) -> Vec<Row> {
    let (mut kept, tied): (Vec<Row>, Vec<Row>) = rows.into_iter().partition(|row| row.weights[parameter].is_zero());
    let (above, below): (Vec<Row>, Vec<Row>) = tied.into_iter().partition(|row| row.weights[parameter] > IBig::ZERO);
    for (a, b) in above.iter().cartesian_product(&below) {
        let (for_a, for_b) = ((&b.weights[parameter]).abs(), &a.weights[parameter]);
        let weights = a.weights.iter().zip(&b.weights).map(|(a, b)| a * &for_a + b * for_b).collect();
        kept.push(Row { form: a.form.times(&for_a).plus(for_b, &b.form), weights });
    }
    kept
}

/// For each sum that every member fixes, the congruence that its values share.
fn strides(forms: &[Linear], members: &[Vec<IBig>]) -> Vec<Constraint> {
    let fixed = (0..forms.len())
        .array_combinations()
        .filter(|&[a, b]| forms[a] == forms[b].negated() && members.iter().all(|member| member[a] == -&member[b]));
    let stride = |at: usize| {
        members.iter().fold(IBig::ZERO, |stride, member| gcd(&stride, &(&member[at] - &forms[at].constant)))
    };
    let strided = fixed.map(|[at, _]| (at, stride(at))).filter(|(_, stride)| *stride > IBig::ONE);
    strided.map(|(at, stride)| Constraint::multiple(forms[at].clone(), stride)).collect()
}
