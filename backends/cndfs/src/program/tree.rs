//! Decision trees, which test once what many actions' guards have in common.

use rustc_hash::FxHashMap;

use super::{Expr, Op, Program};

/// Bounds the recursion of everything that walks a tree.
const MAX_DEPTH: usize = 6;

/// All the nodes of a list are tried.
pub enum Node<'p> {
    /// The cases are in ascending order.
    Switch {
        on: Expr,
        cases: Vec<(i64, Vec<Node<'p>>)>,
    },
    Leaf(Leaf<'p>),
}

#[derive(Clone, Copy)]
pub struct Leaf<'p> {
    pub action: usize,
    /// Those that the path to the leaf has not tested.
    pub guards: &'p [Expr],
}

pub fn build(program: &Program, actions: impl IntoIterator<Item = usize>) -> Vec<Node<'_>> {
    let leaves = actions.into_iter().map(|action| Leaf { action, guards: &program.actions[action].guards });
    branch(program, leaves.collect(), 0)
}

/// The most leaves that one state can reach.
pub fn breadth(nodes: &[Node]) -> usize {
    let of_node = |node: &Node| match node {
        Node::Switch { cases, .. } => cases.iter().map(|case| breadth(&case.1)).max().unwrap_or(0),
        Node::Leaf(_) => 1,
    };
    nodes.iter().map(of_node).sum()
}

fn branch<'p>(program: &'p Program, leaves: Vec<Leaf<'p>>, depth: usize) -> Vec<Node<'p>> {
    let mut groups: Vec<(Option<Expr>, Vec<Leaf>)> = Vec::new();
    let mut positions = FxHashMap::default();
    for leaf in leaves {
        let on = leaf.guards.first().filter(|_| depth < MAX_DEPTH).map(|guard| as_case(program, *guard).0);
        let position = on.map_or(groups.len(), |on| *positions.entry(on).or_insert(groups.len()));
        if position == groups.len() {
            groups.push((on, Vec::new()));
        }
        groups[position].1.push(leaf);
    }
    let node = |(on, mut group): (Option<Expr>, Vec<Leaf<'p>>)| {
        let Some(on) = on.filter(|_| group.len() > 1) else { return Node::Leaf(group[0]) };
        let value = |leaf: &Leaf| as_case(program, leaf.guards[0]).1;
        group.sort_by_key(value);
        let cases = group.chunk_by(|a, b| value(a) == value(b)).map(|case| {
            let rest = case.iter().map(|leaf| Leaf { guards: &leaf.guards[1..], ..*leaf });
            (value(&case[0]), branch(program, rest.collect(), depth + 1))
        });
        Node::Switch { on, cases: cases.collect() }
    };
    groups.into_iter().map(node).collect()
}

/// The guard as an expression and the value that it must have.
pub fn as_case(program: &Program, guard: Expr) -> (Expr, i64) {
    match *program.exprs.node(guard) {
        (Op::Eq, [on, case, _]) if let Some(value) = program.exprs.as_constant(case) => (on, value),
        _ => (guard, 1),
    }
}
