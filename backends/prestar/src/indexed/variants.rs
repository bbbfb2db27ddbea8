//! Rewrites with their small choices made, and their broadcasts recognised.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::view::{Rewrite, Rewriting};
use tribunal_ir::{Op, Rewriter, Scope, Sort, TermId, Terms, Value, VarId};

use super::cells::{Definition, Definitions, plain, with_witnesses};

/// The most variants of one rewrite.
const MAX_VARIANTS: u64 = 256;

pub struct Variant {
    /// Its guard lacks the definitions, and reads cells through them.
    pub rewrite: Rewrite,
    /// For each choice, its value if that is made or does not matter.
    pub made: Vec<Option<Value>>,
    pub definitions: Definitions,
    /// The guard again, with a variable for each index that it says exists.
    pub condition: TermId,
    /// Those variables, and the choices that are left.
    pub hidden: Vec<TermId>,
    /// The choices that it keeps below the number of processes.
    pub processes: Vec<TermId>,
    /// Whether it chooses a number that may lie beyond the processes.
    pub has_data: bool,
    /// Whether its universal guards are kept whole, since a spurious run took it.
    pub is_exact: bool,
}

impl Variant {
    pub fn all(terms: &mut Terms, rewrite: &Rewrite, extent: Option<TermId>) -> Vec<Variant> {
        let mut room = MAX_VARIANTS;
        let options = rewrite.choices.iter().map(|choice| {
            let sort = &terms.variable(terms.as_var(*choice).expect("it is a variable").1).sort;
            let Some(size) = sort.size().filter(|size| *size <= room) else { return vec![None] };
            room /= size;
            (0..size).map(|position| Some(sort.member(position))).collect()
        });
        let combinations = options.collect_vec().into_iter().multi_cartesian_product();
        combinations.filter_map(|made| Variant::new(terms, rewrite.clone(), made, extent)).collect()
    }

    fn new(
        terms: &mut Terms,
        mut rewrite: Rewrite,
        mut made: Vec<Option<Value>>,
        extent: Option<TermId>,
    ) -> Option<Variant> {
        let given =
            rewrite.choices.iter().zip(&made).filter_map(|(it, value)| Some((*it, terms.constant(value.clone()?))));
        let mut rewriter = Rewriter::from_iter(given);
        let (guard, mut definitions) = (rewriter.substitute(terms, rewrite.guard), Definitions::default());
        let mut rest = terms.conjuncts(guard);
        rest.retain(|conjunct| {
            let is_chosen = |array| rewrite.choices.contains(&array) && !definitions.contains_key(&array);
            let Some((array, mut definition)) = Definition::of(terms, *conjunct, is_chosen) else { return true };
            definition.cell = plain(terms, &definitions, definition.cell);
            definitions.insert(array, definition).is_some()
        });
        let rest = terms.and(rest);
        rewrite.guard = Some(plain(terms, &definitions, rest)).filter(|guard| *guard != Terms::FALSE)?;
        let produced = rewrite.produced.iter_mut().flat_map(|(_, atom)| &mut atom.values);
        let mut roots = definitions.values().map(|definition| definition.cell).chain([rewrite.guard]).collect_vec();
        for value in rewrite.updates.iter_mut().map(|(_, value)| value).chain(produced) {
            let chosen = rewriter.substitute(terms, *value);
            *value = plain(terms, &definitions, chosen);
            roots.push(*value);
        }
        rewrite.updates.retain(|(variable, value)| variable != value);
        let (used, mut hidden) = (terms.subterms(roots), Vec::new());
        for (choice, value) in rewrite.choices.iter().zip(&mut made).filter(|(_, value)| value.is_none()) {
            if used.contains(choice) || definitions.contains_key(choice) {
                hidden.push(*choice);
            } else {
                *value = Some(terms.variable(terms.as_var(*choice)?.1).sort.default_value());
            }
        }
        let (conjuncts, mut numbers) = (terms.conjuncts(rewrite.guard), hidden.clone());
        numbers.retain(|choice| matches!(terms.sort(*choice), Sort::Int | Sort::Real));
        let is_process =
            |it: &TermId| conjuncts.iter().any(|test| extent.is_some_and(|end| terms.operands(*test) == [*it, end]));
        let (processes, data): (Vec<_>, Vec<_>) = numbers.into_iter().partition(is_process);
        let condition = with_witnesses(terms, rewrite.guard, &mut hidden);
        Some(Variant {
            rewrite,
            made,
            definitions,
            condition,
            hidden,
            processes,
            has_data: !data.is_empty(),
            is_exact: false,
        })
    }

    /// Whether keeping its universal guards whole would change anything.
    pub fn can_refine(&self, terms: &Terms) -> bool {
        !self.is_exact && terms.subterms([self.condition]).iter().any(|it| matches!(terms.op(*it), Op::ForallIn(_)))
    }
}

/// The number of processes: the shared variable that most often ends a quantifier's range, or bounds a chosen index.
pub fn extent(view: &Rewriting) -> Option<TermId> {
    let terms = &view.terms;
    let roots = view.rewrites.iter().map(|it| it.guard).chain(view.bad.iter().map(|it| it.constraint));
    let parts = terms.subterms(roots);
    let reads = parts.iter().filter(|part| *terms.op(**part) == Op::Select).map(|read| terms.operands(*read)[1]);
    let chosen: FxHashSet<_> = view.rewrites.iter().flat_map(|rewrite| &rewrite.choices).collect();
    let indices: FxHashSet<_> = reads.filter(|index| chosen.contains(index)).collect();
    let ends = parts.iter().filter_map(|term| match (terms.op(*term), terms.operands(*term)) {
        (Op::ForallIn(_), &[_, end, _]) => Some(end),
        (Op::Lt, &[index, end]) if indices.contains(&index) => Some(end),
        _ => None,
    });
    ends.filter(|end| view.shared.contains(end)).sorted().dedup_with_count().max().map(|(_, end)| end)
}

/// The locals that are used as indices.
pub fn identities(view: &Rewriting) -> FxHashSet<VarId> {
    let terms = &view.terms;
    let accesses = terms.ids().filter(|term| matches!(terms.op(*term), Op::Select | Op::Store));
    let indices = accesses.filter_map(|access| terms.as_var(terms.operands(access)[1]));
    indices
        .filter(|(scope, var)| *scope != Scope::Shared && terms.variable(*var).sort.carrier() == Sort::Int)
        .map(|it| it.1)
        .collect()
}

/// The variables that hold what arithmetic makes, as tickets and clocks do, and not labels.
pub fn counting(view: &Rewriting, variants: &[Variant]) -> FxHashSet<VarId> {
    let (terms, mut flows, mut counting) = (&view.terms, Vec::new(), FxHashSet::default());
    for Variant { rewrite, definitions, .. } in variants {
        let whole = rewrite.updates.iter().copied().chain(definitions.iter().map(|(array, it)| (*array, it.cell)));
        let whole = whole.filter_map(|(variable, value)| Some((terms.as_var(variable)?.1, value)));
        let locals =
            rewrite.produced.iter().flat_map(|(_, it)| view.locals(it.location).iter().copied().zip(it.values.clone()));
        flows.extend(whole.chain(locals).map(|(var, value)| (var, terms.subterms([value]))));
    }
    loop {
        let counts = |part: &TermId| match terms.op(*part) {
            Op::Var(_, var) => counting.contains(var),
            op => matches!(op, Op::Add | Op::Sub),
        };
        let new = flows.iter().filter(|(var, parts)| !counting.contains(var) && parts.iter().any(counts)).collect_vec();
        if new.is_empty() {
            return counting;
        }
        counting.extend(new.into_iter().map(|(var, _)| *var));
    }
}
