//! Formulas that may be invariants, in a form that fits any model with the same names.
//!
//! A lemma is only a hint: evidence that uses one proves it again. So it may be matched loosely,
//! across different routes from one task and across edits of the source.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::evidence::Evidence;
use crate::symbolic::Transfer;
use crate::wire::{self, V1};
use crate::{Action, LocationId, Model, Op, Procedure, ProcedureId, Rewriter, Scope, Sort, TermId, Terms, VarId};

/// Where a lemma should hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Site {
    /// In every state. It reads only globals.
    Everywhere,
    /// It reads what an [invariant](crate::evidence::Invariant::locations) there may.
    At(LocationId),
    /// It reads what a [summary](crate::evidence::Summary::returns) may.
    Returns(ProcedureId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lemma {
    pub site: Site,
    pub formula: TermId,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum NamedSite {
    Everywhere,
    At { procedure: String, location: String },
    Returns { procedure: String },
}

/// Lemmas that know variables, locations and procedures by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lemmas {
    #[serde(with = "wire")]
    terms: Terms,
    formulas: Vec<(NamedSite, V1<TermId>)>,
}

impl Lemmas {
    /// `terms` has the model's variables under their own ids. Each conjunct becomes a lemma of its own.
    pub fn new(model: &Model, terms: &Terms, lemmas: impl IntoIterator<Item = Lemma>) -> Lemmas {
        let (mut named, mut transfer) = (Lemmas::default(), Transfer::new(terms, 0));
        for Lemma { site, formula } in lemmas {
            let Some(site) = name(model, site).filter(|_| terms.contains(formula)) else { continue };
            for conjunct in terms.conjuncts(formula) {
                named.formulas.push((site.clone(), V1(transfer.term(&mut named.terms, conjunct))));
            }
        }
        // Lemmas go to every backend, whatever sorts it can decode.
        if crate::shape::has_array_index(&named.terms) { Lemmas::default() } else { named }
    }

    /// The invariants and summaries that a proof of `model` states, if it is an inductive one.
    pub fn of_proof(model: &Model, evidence: &Evidence) -> Lemmas {
        let Evidence::Invariant(proof) = evidence else { return Lemmas::default() };
        let located = proof.locations.iter().map(|&(at, formula)| Lemma { site: Site::At(at), formula });
        let summaries = (proof.summaries.iter())
            .filter_map(|summary| Some(Lemma { site: Site::Returns(summary.procedure), formula: summary.returns? }));
        Lemmas::new(model, &proof.terms, located.chain(summaries))
    }

    pub fn len(&self) -> usize {
        self.formulas.len()
    }

    pub fn is_empty(&self) -> bool {
        self.formulas.is_empty()
    }

    /// Those that make sense of `model`, in `terms`, which has its variables under their own ids.
    pub fn restate(&self, model: &Model, terms: &mut Terms) -> Vec<Lemma> {
        let (heads, mut restated) = (heads(model), Vec::new());
        let is_formula = |term: TermId| self.terms.contains(term) && *self.terms.sort(term) == Sort::Bool;
        for (site, V1(formula)) in self.formulas.iter().filter(|(_, formula)| is_formula(formula.0)) {
            let owner = match site {
                NamedSite::Everywhere => None,
                NamedSite::At { procedure, .. } | NamedSite::Returns { procedure } => {
                    model.procedures.iter().find(|(_, known)| known.name == *procedure)
                }
            };
            let sites = match (site, owner) {
                (NamedSite::Everywhere, _) => vec![Site::Everywhere],
                (NamedSite::Returns { .. }, Some((id, _))) => vec![Site::Returns(id)],
                (NamedSite::At { location, .. }, Some((id, _))) => {
                    // An edit may have renamed the location, since many are named by their line.
                    let own = heads.get(&id).into_iter().flatten().copied();
                    let same = own.clone().find(|head| model.locations[*head].name == *location);
                    own.filter(|head| same.is_none_or(|same| same == *head)).map(Site::At).collect()
                }
                (_, None) => continue,
            };
            let is_exit = matches!(site, NamedSite::Returns { .. });
            if let Some(formula) = self.translate(model, owner.map(|owner| owner.1), is_exit, *formula, terms) {
                restated.extend(sites.into_iter().map(|site| Lemma { site, formula }));
            }
        }
        restated
    }

    fn translate(
        &self,
        model: &Model,
        procedure: Option<&Procedure>,
        is_exit: bool,
        formula: TermId,
        into: &mut Terms,
    ) -> Option<TermId> {
        let ops = self.terms.subterms([formula]).into_iter().map(|term| self.terms.op(term)).collect_vec();
        let binders = ops.iter().filter(|op| matches!(op, Op::Forall(_) | Op::ForallIn(_)));
        let bound: FxHashSet<VarId> = binders.filter_map(|op| op.variable()).collect();
        let mut free = FxHashMap::default();
        for op in ops {
            let (scope, var) = match *op {
                Op::At(..) => return None,
                Op::Var(Scope::Shared, var) if bound.contains(&var) => continue,
                Op::Var(scope, var) => (scope, var),
                _ => continue,
            };
            let (own, globals): (&[VarId], &[VarId]) = match (scope, procedure) {
                (Scope::Shared, Some(procedure)) if is_exit => (&procedure.results, &model.globals),
                (Scope::Shared, _) => (&[], &model.globals),
                (Scope::Mover(0), Some(procedure)) if !is_exit => (&procedure.locals, &[]),
                (Scope::Entry, Some(procedure)) => (procedure.parameters(), &model.globals),
                _ => return None,
            };
            let wanted = self.terms.variable(var);
            let fits = |known: &&VarId| {
                let known = model.terms.variable(**known);
                known.name == wanted.name && known.sort.carrier() == wanted.sort.carrier()
            };
            free.insert((scope, var), *own.iter().chain(globals).find(fits)?);
        }
        let bound = bound.into_iter().sorted().map(|var| {
            let variable = self.terms.variable(var);
            (var, into.declare(&variable.name, variable.sort.clone()))
        });
        let bound: FxHashMap<VarId, VarId> = bound.collect();
        Some(Rewriter::default().copy(&self.terms, into, formula, |into, op, operands| {
            let op = match *op {
                Op::Var(scope, var) => Op::Var(scope, *free.get(&(scope, var)).or(bound.get(&var))?),
                Op::Forall(var) => Op::Forall(bound[&var]),
                Op::ForallIn(var) => Op::ForallIn(bound[&var]),
                _ => return None,
            };
            Some(into.apply(op, operands))
        }))
    }
}

fn name(model: &Model, site: Site) -> Option<NamedSite> {
    Some(match site {
        Site::Everywhere => NamedSite::Everywhere,
        Site::At(at) => {
            let location = model.locations.get(at)?.name.clone();
            NamedSite::At { procedure: model.procedure_at(at).name.clone(), location }
        }
        Site::Returns(procedure) => NamedSite::Returns { procedure: model.procedures.get(procedure)?.name.clone() },
    })
}

/// For each procedure, the locations where control joins, among which are the heads of its loops.
fn heads(model: &Model) -> FxHashMap<ProcedureId, Vec<LocationId>> {
    let targets = model.rules.values().flat_map(|rule| &rule.movers).filter_map(|mover| match mover.action {
        Action::Goto(target) => Some(target),
        Action::Call { site, .. } => Some(model.call_site(site)?.resume),
        Action::Return { .. } | Action::Exit => None,
    });
    let mut heads: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for head in targets.chain(model.procedures.values().map(|procedure| procedure.entry)).duplicates().sorted() {
        heads.entry(model.locations[head].procedure).or_default().push(head);
    }
    heads
}
