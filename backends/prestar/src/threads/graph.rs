//! Graphs of names in which `bot` is the least, as cubes and as values.

use itertools::Itertools;
use tribunal_ir::symbolic::Graph;
use tribunal_ir::{Op, RBig, Sort, TermId, Terms, Value};
use tribunal_plugin::Unknown;

use crate::multisets::constraints::Cube;

const BOT: usize = 0;

pub fn with_bot(terms: &Terms, bot: TermId) -> Graph {
    let mut graph = Graph::default();
    graph.point(terms, bot);
    graph
}

/// The position of a name, which is added if it is new.
pub fn point(graph: &mut Graph, terms: &Terms, name: TermId) -> Result<usize, Unknown> {
    let too_many = || Unknown::gave_up(format!("a configuration relates more than {} names", Graph::MAX_POINTS));
    let point = graph.point(terms, name).ok_or_else(too_many)?;
    if terms.as_const(name).is_none() {
        graph.order(BOT, point, false);
    }
    Ok(point)
}

/// All that the graph says of the variables that are not hidden.
pub fn literals(graph: &Graph, terms: &mut Terms, hidden: &[TermId]) -> Cube {
    let mut cube = Vec::new();
    for (&term, &truth) in graph.truths.iter().sorted() {
        if terms.as_var(term).is_some() && !hidden.contains(&term) {
            cube.push(if truth { term } else { terms.not(term) });
        }
    }
    let shown = (0..graph.points().len()).filter(|point| !hidden.contains(&graph.points()[*point])).collect_vec();
    for (&low, &high) in shown.iter().cartesian_product(&shown).filter(|(a, b)| a != b) {
        let (a, b) = (graph.points()[low], graph.points()[high]);
        let op = match (graph.is_ordered(low, high, false), graph.is_ordered(high, low, false)) {
            _ if terms.as_const(a).and(terms.as_const(b)).is_some() => continue,
            (true, true) if a < b => Op::Eq,
            (true, false) if graph.is_ordered(low, high, true) => Op::Lt,
            (true, false) if !graph.is_ordered(low, BOT, false) => Op::Le,
            _ => continue,
        };
        cube.push(terms.intern(op, &[a, b]).expect("both are names"));
    }
    cube
}

/// A solution, in which names differ unless they must be equal.
pub fn values(mut graph: Graph, terms: &Terms, unknowns: &[TermId]) -> Result<Vec<Value>, Unknown> {
    let constant = |(point, name): (usize, &TermId)| match terms.as_const(*name) {
        Some(Value::Real(value)) => Some((point, value.clone())),
        _ => None,
    };
    let mut fixed = graph.points().iter().enumerate().filter_map(constant).collect_vec();
    let value = |unknown: &TermId| {
        if *terms.sort(*unknown) == Sort::Bool {
            return Ok(Value::Bool(graph.truths.get(unknown) == Some(&true)));
        }
        let point = point(&mut graph, terms, *unknown)?;
        let below = fixed.iter().filter(|(other, _)| graph.is_ordered(*other, point, false)).map(|(_, value)| value);
        let above = fixed.iter().filter(|(other, _)| graph.is_ordered(point, *other, false)).map(|(_, value)| value);
        let low = below.max().expect("bot is below every name");
        let next = RBig::from(low.floor()) + RBig::ONE;
        let value = above.min().filter(|high| **high <= next).map_or(next, |high| (low + high) / RBig::from(2));
        fixed.push((point, value.clone()));
        Ok(Value::Real(value))
    };
    unknowns.iter().map(value).collect()
}
