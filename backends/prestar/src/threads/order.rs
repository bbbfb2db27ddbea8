//! Truth values and the dense order of names, with no solver.
//!
//! A cube is kept transitively closed and `≠` is split into `<` and `>`. So a variable is projected
//! out by dropping its literals, and a literal is implied only if it is there.

use tribunal_ir::symbolic::Graph;
use tribunal_ir::view::Rewriting;
use tribunal_ir::{Op, RBig, Sort, TermId, Terms, Value};
use tribunal_plugin::Unknown;

use super::graph::{literals, point, values, with_bot};
use super::terms_of;
use crate::multisets::constraints::{Constraints, Cube, MAX_CUBES, too_many_cubes};

pub struct Order {
    /// The graph that has only `bot`.
    empty: Graph,
    assumed: Cube,
    /// The graph of `assumed`, once it has been needed.
    premises: Option<Graph>,
    effort: u64,
}

/// A graph, and the formulas that are still to be made true or false in it.
type Branch = (Graph, Vec<(TermId, bool)>);

impl Order {
    /// `None` unless the view has only truth values and names, and only compares names.
    pub fn new(view: &mut Rewriting) -> Option<Order> {
        let terms = &view.terms;
        let fits = |term: TermId| match (terms.op(term), terms.sort(term)) {
            (Op::Var(..) | Op::Const(_), sort) => matches!(sort, Sort::Bool | Sort::Real),
            (op, sort) => {
                *sort == Sort::Bool && matches!(op, Op::Not | Op::And | Op::Or | Op::Ite | Op::Eq | Op::Lt | Op::Le)
            }
        };
        let applies = terms.subterms(terms_of(view)).into_iter().all(fits);
        let bot = view.terms.constant(Value::Real(RBig::ZERO));
        applies.then(|| Order { empty: with_bot(&view.terms, bot), assumed: Vec::new(), premises: None, effort: 0 })
    }

    /// The next consistent graph that satisfies a branch's formulas.
    fn next_graph(&mut self, terms: &Terms, branches: &mut Vec<Branch>) -> Result<Option<Graph>, Unknown> {
        for _ in 0..64 * MAX_CUBES {
            let Some((mut graph, mut goals)) = branches.pop() else { return Ok(None) };
            let mut is_consistent = true;
            while is_consistent && let Some(goal) = goals.pop() {
                self.effort += 20;
                is_consistent = pursue(terms, goal, &mut graph, &mut goals, branches)?;
            }
            if is_consistent {
                return Ok(Some(graph));
            }
        }
        Err(too_many_cubes())
    }

    fn start(&self, formulas: &[TermId]) -> Vec<Branch> {
        vec![(self.empty.clone(), formulas.iter().map(|formula| (*formula, true)).collect())]
    }
}

/// Follows one way to meet the goal and leaves the others as branches. Says whether it is consistent.
fn pursue(
    terms: &Terms,
    (term, truth): (TermId, bool),
    graph: &mut Graph,
    goals: &mut Vec<(TermId, bool)>,
    branches: &mut Vec<Branch>,
) -> Result<bool, Unknown> {
    if let Some(value) = terms.as_const(term) {
        return Ok(value.is_true() == truth);
    }
    let (op, operands) = (terms.op(term), terms.operands(term));
    let compares_names = operands.first().is_some_and(|operand| *terms.sort(*operand) == Sort::Real);
    if !compares_names && let Some(known) = graph.truths.insert(term, truth) {
        return Ok(known == truth);
    }
    let ways = match (op, operands) {
        (Op::Not, &[a]) => vec![vec![(a, !truth)]],
        (Op::And | Op::Or, _) if truth == (*op == Op::And) => {
            vec![operands.iter().map(|part| (*part, truth)).collect()]
        }
        (Op::And | Op::Or, _) => operands.iter().map(|part| vec![(*part, truth)]).collect(),
        (Op::Ite, &[test, a, b]) => vec![vec![(a, truth), (test, true)], vec![(b, truth), (test, false)]],
        (Op::Eq, &[a, b]) if !compares_names => vec![vec![(a, true), (b, truth)], vec![(a, false), (b, !truth)]],
        (Op::Eq | Op::Lt | Op::Le, &[a, b]) => {
            let (a, b) = (point(graph, terms, a)?, point(graph, terms, b)?);
            return Ok(match (op, truth) {
                (Op::Eq, true) => graph.order(a, b, false) && graph.order(b, a, false),
                (Op::Eq, false) => {
                    let mut mirrored = graph.clone();
                    branches.extend(mirrored.order(b, a, true).then(|| (mirrored, goals.clone())));
                    graph.order(a, b, true)
                }
                (_, true) => graph.order(a, b, *op == Op::Lt),
                (_, false) => graph.order(b, a, *op == Op::Le),
            });
        }
        _ => return Ok(true),
    };
    branches.extend(ways[1..].iter().map(|way| (graph.clone(), [&goals[..], way].concat())));
    goals.extend(&ways[0]);
    Ok(true)
}

impl Constraints for Order {
    fn project(&mut self, terms: &mut Terms, formula: TermId, hidden: &[TermId]) -> Result<Vec<Cube>, Unknown> {
        let (mut branches, mut cubes) = (self.start(&[formula]), Vec::new());
        while let Some(graph) = self.next_graph(terms, &mut branches)? {
            let cube = literals(&graph, terms, hidden);
            self.effort += 100 + 40 * cube.len() as u64;
            cubes.push(cube);
            if cubes.len() > MAX_CUBES {
                return Err(too_many_cubes());
            }
        }
        Ok(cubes)
    }

    fn assume(&mut self, _: &mut Terms, cube: &[TermId]) {
        if self.assumed != cube {
            (self.assumed, self.premises) = (cube.to_vec(), None);
        }
    }

    fn implies(&mut self, terms: &mut Terms, literal: TermId) -> Result<bool, Unknown> {
        if self.premises.is_none() {
            self.premises = self.next_graph(terms, &mut self.start(&self.assumed))?;
        }
        self.effort += 15;
        let graph = self.premises.as_mut().expect("the cube is satisfiable");
        Ok(match (terms.op(literal), terms.operands(literal)) {
            (Op::Not, [variable]) => graph.truths.get(variable) == Some(&false),
            (op, &[a, b]) => {
                let (a, b) = (point(graph, terms, a)?, point(graph, terms, b)?);
                graph.is_ordered(a, b, *op == Op::Lt) && (*op != Op::Eq || graph.is_ordered(b, a, false))
            }
            _ => graph.truths.get(&literal) == Some(&true),
        })
    }

    fn solve(
        &mut self,
        terms: &mut Terms,
        formula: TermId,
        unknowns: &[TermId],
    ) -> Result<Option<Vec<Value>>, Unknown> {
        self.effort += 300;
        self.next_graph(terms, &mut self.start(&[formula]))?.map(|graph| values(graph, terms, unknowns)).transpose()
    }

    fn is_order(&self) -> bool {
        true
    }

    fn effort(&self) -> u64 {
        self.effort
    }
}
