//! From the invariants of the automaton to a small proof about the model.

use std::collections::BTreeMap;

use itertools::Itertools;
use tribunal_ir::evidence::{Invariant, Summary};
use tribunal_ir::logic::step::fresh;
use tribunal_ir::{Id, Model, Op, ProcedureId, Rewriter, Scope, Sort, TermId, Terms};
use tribunal_symbolic::{Constraint, Relation, conjuncts, free_variables, project};

use crate::automaton::{Automaton, ERROR, EdgeId};
use crate::blocks::{BlockId, Case, Graph, Role, Sliced};
use crate::context::{Context, Result, Stop};
use crate::lower::Vocabulary;
use crate::session::Session;

/// For each point, what the proof says of it.
pub fn labels(
    cx: &mut Context,
    automaton: &Automaton,
    reachable: &[bool],
    lemmas: Vec<Vec<TermId>>,
) -> Result<Vec<TermId>> {
    let needed = match needed_lemmas(cx, automaton, &lemmas) {
        Err(Stop::Undecided(_)) => lemmas,
        other => other?,
    };
    let label =
        |(lemmas, reachable): (Vec<TermId>, &bool)| if *reachable { cx.terms.and(lemmas) } else { Terms::FALSE };
    Ok(needed.into_iter().zip(reachable).map(label).collect())
}

/// The lemmas that exclude the error, those that keep these true, and so on.
fn needed_lemmas(cx: &mut Context, automaton: &Automaton, lemmas: &[Vec<TermId>]) -> Result<Vec<Vec<TermId>>> {
    let mut session = Session::open(cx)?;
    let (mut needed, mut justified) = (vec![Vec::new(); lemmas.len()], vec![0; lemmas.len()]);
    needed[ERROR].push(Terms::FALSE);
    let mut pending = vec![ERROR];
    while let Some(point) = pending.pop() {
        let new = needed[point][justified[point]..].to_vec();
        justified[point] = needed[point].len();
        for &edge in automaton.incoming[point].iter().filter(|_| !new.is_empty()) {
            for (source, lemma) in support(cx, &mut session, automaton, edge, &new, (&needed, lemmas))? {
                if !needed[source].contains(&lemma) {
                    needed[source].push(lemma);
                    pending.push(source);
                }
            }
        }
    }
    Ok(needed)
}

/// Further lemmas of an edge's sources, with which it keeps the `goals` true.
fn support(
    cx: &mut Context,
    session: &mut Session,
    automaton: &Automaton,
    edge: EdgeId,
    goals: &[TermId],
    (needed, lemmas): (&[Vec<TermId>], &[Vec<TermId>]),
) -> Result<Vec<(usize, TermId)>> {
    /// Cores up to this size are made minimal.
    const SMALL_CORE: usize = 12;
    let after = automaton.before(cx, edge, goals);
    let (mut premises, mut spare) = (vec![automaton.edges[edge].guard, cx.negation(&after)], BTreeMap::new());
    for (copy, &source) in automaton.edges[edge].sources.iter().enumerate() {
        premises.extend(cx.shift(&needed[source], &automaton.variables[source], 0, copy));
        let others = lemmas[source].iter().copied().filter(|lemma| !needed[source].contains(lemma)).collect_vec();
        let shifted = cx.shift(&others, &automaton.variables[source], 0, copy);
        spare.extend(shifted.into_iter().zip(others).map(|(shifted, lemma)| ((shifted, copy), (source, lemma))));
    }
    if spare.is_empty() {
        return Ok(Vec::new());
    }
    session.clear()?;
    let premise = cx.terms.and(premises);
    session.assert(cx, premise)?;
    if session.satisfiable(cx, &spare.keys().map(|(shifted, _)| *shifted).collect_vec())? {
        return Err(Stop::Failed("the invariants that it found are not inductive".into()));
    }
    let mut core = session.core()?;
    let doubtful = if core.len() <= SMALL_CORE { core.clone() } else { Vec::new() };
    for lemma in doubtful.into_iter().rev() {
        let rest = core.iter().copied().filter(|other| *other != lemma).collect_vec();
        if rest.len() < core.len() && !session.satisfiable(cx, &rest)? {
            core = session.core()?;
        }
    }
    Ok(spare.into_iter().filter(|((shifted, _), _)| core.contains(shifted)).map(|(_, lemma)| lemma).collect())
}

/// The labels of the whole automaton, from those of the cases that it was split into. `None` if that needs more work.
pub fn join_cases(
    cx: &mut Context,
    graph: &Graph,
    whole: &Sliced,
    cases: &[Case],
    mut labels: Vec<TermId>,
    work: u64,
) -> Result<Option<Vec<TermId>>> {
    let (mut session, until) = (Session::open(cx)?, cx.work + work);
    for (point, blocks) in
        graph.eliminated.iter().rev().take_while(|(point, _)| graph.points[*point].role == Role::Case)
    {
        let conditions =
            blocks.iter().map(|block| weakest_precondition(cx, &mut session, graph, *block, &labels, until));
        let Some(conditions) = conditions.collect::<Result<Option<Vec<TermId>>>>()? else { return Ok(None) };
        labels[*point] = cx.terms.and(conditions);
    }
    let mut joined = whole.reachable.iter().map(|reachable| Terms::bool(*reachable)).collect_vec();
    for &point in whole.automaton.points.iter().filter(|point| **point != ERROR) {
        let own = cases.iter().filter(|case| case.original == point);
        let own = own.map(|case| cx.terms.and([case.condition, labels[case.point]])).collect_vec();
        joined[point] = cx.terms.or(own);
    }
    Ok(Some(joined))
}

/// The states from which the block leads only into its target's label.
fn weakest_precondition(
    cx: &mut Context,
    session: &mut Session,
    graph: &Graph,
    block: BlockId,
    labels: &[TermId],
    until: u64,
) -> Result<Option<TermId>> {
    const MAX_CUBES: usize = 200;
    let edge = graph.edge(block);
    let after = cx.substitute(&[labels[edge.target]], &graph.variables[edge.target], &edge.updates)[0];
    if after == Terms::TRUE {
        return Ok(Some(after));
    }
    let broken = cx.terms.not(after);
    let is_chosen = |variable: TermId| edge.choices.contains(&variable);
    let (open, mut closed): (Vec<_>, Vec<_>) = conjuncts(&mut cx.terms, &[edge.guard, broken])
        .into_iter()
        .partition(|part| free_variables(&cx.terms, [*part]).into_iter().any(is_chosen));
    if !open.is_empty() {
        let (variables, mut query, mut cubes) =
            (free_variables(&cx.terms, open.iter().copied()), open.clone(), Vec::new());
        while session.satisfiable(cx, &query)? {
            if cubes.len() == MAX_CUBES {
                return Err(Stop::Failed("its proof is too large to state".into()));
            } else if cx.work > until {
                return Ok(None);
            }
            let mut model = session.model(cx, &variables)?;
            let cube = project(&mut cx.terms, &mut model, &open, |variable| !is_chosen(variable))?;
            query.push(cx.negation(&cube));
            cubes.push(cx.terms.and(cube));
        }
        closed.push(cx.terms.or(cubes));
    }
    Ok(Some(cx.negation(&closed)))
}

/// The labels of the points that were not eliminated, in the words of the model.
pub fn state(
    cx: &Context,
    model: &Model,
    graph: &Graph,
    vocabulary: &Vocabulary,
    labels: &[TermId],
    index: Option<TermId>,
) -> Invariant {
    let mut proof = Invariant { terms: Terms::with_variables_of(&model.terms), ..Invariant::default() };
    let terms = &mut proof.terms;
    let mut rewriter = Rewriter::default();
    let bound = index.map(|_| fresh(terms, "k", Sort::Int));
    for cell in free_variables(&cx.terms, labels.iter().copied()) {
        let meaning = if index == Some(cell) { bound } else { vocabulary.cells.meaning(terms, cell) };
        rewriter.set(cell, meaning.expect("labels read only the variables of points"));
    }
    let mut kept = vec![true; graph.points.len()];
    graph.eliminated.iter().for_each(|(point, _)| kept[*point] = false);
    let mut summaries = BTreeMap::new();
    for ((point, label), _) in graph.points.iter().zip(labels).zip(kept).filter(|(_, kept)| *kept) {
        let label = rewriter.copy(&cx.terms, terms, *label, readable);
        let label = bound.map_or(label, |bound| for_all(terms, bound, label));
        let mut framed = |procedure: ProcedureId, with_locals: bool| {
            let unchanged =
                vocabulary.unchanged[procedure].iter().filter(|(scope, _)| with_locals || *scope == Scope::Shared);
            let frame = unchanged.map(|&(scope, var)| {
                let (now, before) = (terms.read(scope, var), terms.read(Scope::Entry, var));
                terms.equal(now, before)
            });
            let frame = frame.collect_vec();
            terms.and(frame.into_iter().chain([label]))
        };
        let blank = |procedure| Summary { procedure, requires: Terms::TRUE, returns: None, throws: None };
        match point.role {
            Role::At(location) if model.call_site(location).is_none() => {
                proof.locations.push((location, framed(model.locations[location].procedure, true)));
            }
            Role::Requires(id) if label != Terms::TRUE => {
                summaries.entry(id.index()).or_insert(blank(id)).requires = label
            }
            Role::Returns(id) => summaries.entry(id.index()).or_insert(blank(id)).returns = Some(framed(id, false)),
            Role::Throws(id) => summaries.entry(id.index()).or_insert(blank(id)).throws = Some(framed(id, false)),
            _ => {}
        }
    }
    proof.summaries = summaries.into_values().collect();
    proof
}

/// Quantifies each lemma that reads the variable.
fn for_all(terms: &mut Terms, variable: TermId, label: TermId) -> TermId {
    let (_, var) = terms.as_var(variable).expect("it is a variable");
    let lemmas = terms.conjuncts(label).into_iter().map(|lemma| match terms.subterms([lemma]).contains(&variable) {
        true => terms.apply(Op::Forall(var), &[lemma]),
        false => lemma,
    });
    let lemmas = lemmas.collect_vec();
    terms.and(lemmas)
}

/// Spells comparisons with no negative number on either side.
pub fn readable(terms: &mut Terms, op: &Op, operands: &[TermId]) -> Option<TermId> {
    if !matches!(op, Op::Le | Op::Eq | Op::Not) || operands.iter().all(|operand| terms.as_const(*operand).is_some()) {
        return None;
    }
    let literal = terms.apply(op.clone(), operands);
    let Constraint { form, relation } = Constraint::of(terms, literal)?;
    let strict = relation == Relation::AtMostZero && form.constant.is_one();
    let (left, right) = form.offset(-i8::from(strict)).sides();
    let sides = [left.term(terms), right.term(terms)];
    match relation {
        Relation::AtMostZero => Some(terms.apply(if strict { Op::Lt } else { Op::Le }, &sides)),
        Relation::Zero => Some(terms.apply(Op::Eq, &sides)),
        Relation::MultipleOf(_) => None,
    }
}
