//! Unification, under constraints on the order of names.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::matching::implies;
use super::{Atom, Fact, Relation, Shape, Tree};
use crate::{LocationId, Model, Op, RBig, Scope, Sort, TermId, Terms};

#[derive(Clone, Default)]
pub struct Problem {
    bindings: Vec<Option<Tree>>,
    facts: Vec<Fact>,
    /// The tree of each variable of the IR, and of each selection.
    leaves: FxHashMap<Op, Tree>,
    selections: FxHashMap<TermId, Tree>,
    /// A selector, its operand and its result, until the operand's form is known.
    pending: Vec<(Op, Tree, Tree)>,
    has_left_out: bool,
}

/// For each two points, whether the first is below the second, and whether strictly.
type Order = Vec<Vec<Option<bool>>>;

impl Problem {
    /// With the variables and facts of shapes whose numbers do not overlap.
    pub fn of(shapes: &[&Shape]) -> Problem {
        let bindings = vec![None; shapes.iter().map(|shape| shape.variables as usize).max().unwrap_or(0)];
        Problem {
            bindings,
            facts: shapes.iter().flat_map(|it| it.facts.iter().cloned()).collect(),
            ..Problem::default()
        }
    }

    /// Whether all that it was told has been taken into account.
    pub fn is_exact(&self) -> bool {
        !self.has_left_out && self.pending.is_empty()
    }

    fn fresh(&mut self, sort: &Sort) -> Tree {
        self.bindings.push(None);
        self.has_left_out |= ![Sort::Term, Sort::Real].contains(&sort.carrier());
        let number = self.bindings.len() as u32 - 1;
        if sort.carrier() == Sort::Real { Tree::Name(number) } else { Tree::Any(number) }
    }

    fn leaf(&mut self, leaf: Op, sort: &Sort) -> Tree {
        let tree = self.leaves.get(&leaf).cloned().unwrap_or_else(|| self.fresh(sort));
        self.leaves.entry(leaf).or_insert(tree).clone()
    }

    /// Threads whose locals are read as those of movers.
    pub fn threads(&mut self, model: &Model, locations: &[LocationId]) -> Vec<Atom> {
        let atom = |(position, at): (u32, &LocationId)| {
            let local = |var: &_| self.leaf(Op::Var(Scope::Mover(position), *var), &model.terms.variable(*var).sort);
            (*at, model.procedure_at(*at).locals.iter().map(local).collect())
        };
        (0..).zip(locations).map(atom).collect()
    }

    pub fn tree(&mut self, terms: &Terms, term: TermId) -> Tree {
        match (terms.op(term), terms.operands(term)) {
            (Op::Const(value), _) if let Some(tree) = Tree::of(value) => tree,
            (leaf @ Op::Var(..), _) => self.leaf(leaf.clone(), terms.sort(term)),
            (Op::Leaf, &[name]) => self.tree(terms, name),
            (Op::Node(symbol), parts) => {
                Tree::Node(symbol.clone(), parts.iter().map(|it| self.tree(terms, *it)).collect())
            }
            _ if let Some(known) = self.selections.get(&term) => known.clone(),
            (selector @ (Op::NameOf | Op::First | Op::Second), &[whole]) => {
                let (whole, part) = (self.tree(terms, whole), self.fresh(terms.sort(term)));
                self.pending.push((selector.clone(), whole, part.clone()));
                self.selections.entry(term).or_insert(part).clone()
            }
            _ => {
                self.has_left_out = true;
                self.fresh(terms.sort(term))
            }
        }
    }

    /// Takes in the conjuncts that it understands. Says whether they may be true.
    pub fn assume(&mut self, terms: &Terms, formula: TermId) -> bool {
        for literal in terms.conjuncts(formula) {
            let is_true = *terms.op(literal) != Op::Not;
            let atom = if is_true { literal } else { terms.operands(literal)[0] };
            match (terms.op(atom), terms.operands(atom)) {
                _ if literal == Terms::FALSE => return false,
                (op @ (Op::Eq | Op::Lt | Op::Le), &[a, b]) if matches!(terms.sort(a), Sort::Real | Sort::Term) => {
                    let (a, b) = (self.tree(terms, a), self.tree(terms, b));
                    let relation = if (*op == Op::Lt) == is_true { Relation::Less } else { Relation::AtMost };
                    match (op, is_true) {
                        (Op::Eq, true) if self.unify(&a, &b) => {}
                        (Op::Eq, true) => return false,
                        (Op::Eq, false) => self.facts.push((Relation::Unequal, a, b)),
                        (_, true) => self.facts.push((relation, a, b)),
                        (_, false) => self.facts.push((relation, b, a)),
                    }
                }
                _ => self.has_left_out = true,
            }
        }
        true
    }

    fn head<'t>(&'t self, mut tree: &'t Tree) -> &'t Tree {
        while let Some(bound) = tree.variable().and_then(|number| self.bindings[number as usize].as_ref()) {
            tree = bound;
        }
        tree
    }

    pub fn resolved(&self, tree: &Tree) -> Tree {
        tree.map(&mut |variable| match self.head(variable) {
            node @ Tree::Node(..) => self.resolved(node),
            other => other.clone(),
        })
    }

    pub fn unify(&mut self, a: &Tree, b: &Tree) -> bool {
        let (number, value) = match (self.head(a).clone(), self.head(b).clone()) {
            (Tree::Node(f, left), Tree::Node(g, right)) => {
                return f == g
                    && left.len() == right.len()
                    && left.iter().zip(right.iter()).all(|(a, b)| self.unify(a, b));
            }
            (a, b) if a == b => return true,
            (Tree::Any(number), other) | (other, Tree::Any(number)) => (number, other),
            (Tree::Name(number), other) | (other, Tree::Name(number)) if other.parts().is_empty() => (number, other),
            _ => return false,
        };
        let is_finite = value.parts().is_empty() || self.resolved(&value).all_variables(&mut |it| it != number);
        self.bindings[number as usize] = is_finite.then_some(value);
        is_finite
    }

    /// The atoms, with all that follows for their variables. `None` if there is no solution.
    pub fn solve(&mut self, atoms: &[Atom]) -> Option<Shape> {
        let facts = self.consequences()?;
        let atoms = atoms.iter().map(|(at, trees)| (*at, trees.iter().map(|it| self.resolved(it)).collect()));
        Some(Shape::tidied(&Vec::from_iter(atoms), &facts))
    }

    /// Gives each variable a name, a new one where it can, and says whether that is a solution.
    pub fn ground(&mut self, mut greatest: RBig) -> bool {
        for number in 0..self.bindings.len() {
            let Some(facts) = self.consequences() else { return false };
            let (mut least, mut most) = (RBig::ZERO, None::<RBig>);
            for fact in facts.iter().filter(|fact| fact.0 != Relation::Unequal) {
                match (&fact.1, &fact.2) {
                    (Tree::Constant(low), Tree::Name(it)) if *it as usize == number => {
                        least = least.max(RBig::clone(low))
                    }
                    (Tree::Name(it), Tree::Constant(high)) if *it as usize == number => {
                        most = most.into_iter().chain([RBig::clone(high)]).min();
                    }
                    _ => {}
                }
            }
            if self.bindings[number].is_none() {
                // What lies below others comes first, or it would be squeezed beneath them.
                let below = facts.iter().filter(|it| it.0 != Relation::Unequal && it.2 == Tree::Name(number as u32));
                let room = RBig::from(below.filter(|fact| fact.1.variable().is_some()).count() + 1);
                let name =
                    if let Some(most) = most { between(least, most) } else { greatest.clone().max(least) + room };
                greatest = greatest.max(name.clone());
                self.bindings[number] = Some(Tree::Constant(Rc::new(name)));
            }
        }
        self.consequences().is_some()
    }

    fn consequences(&mut self) -> Option<Vec<Fact>> {
        loop {
            self.select()?;
            let resolve = |(relation, a, b): &Fact| (*relation, self.resolved(a), self.resolved(b));
            let (apart, ordered): (Vec<_>, Vec<_>) =
                self.facts.iter().map(resolve).partition(|it| it.0 == Relation::Unequal);
            let (points, order) = closure(&ordered);
            let pairs = (0..points.len()).flat_map(|a| (0..points.len()).map(move |b| (a, b)));
            let mut pairs = pairs.filter_map(|(a, b)| Some((a, b, order[a][b]?)));
            if pairs.clone().any(|(a, b, is_strict)| a == b && is_strict) {
                return None;
            } else if let Some((a, b, _)) = pairs.clone().find(|&(a, b, _)| a != b && order[b][a].is_some()) {
                self.unify(&points[a], &points[b]).then_some(())?;
                continue;
            }
            let mut facts = Vec::new();
            for (a, b, is_strict) in &mut pairs {
                let relation = if is_strict { Relation::Less } else { Relation::AtMost };
                // No name that a run holds is below `bot`.
                let is_idle = !is_strict && matches!(&points[a], Tree::Constant(name) if name.is_zero());
                if !is_idle && !implies(&[], relation, &points[a], &points[b]) {
                    facts.push((relation, points[a].clone(), points[b].clone()));
                }
            }
            for fact in apart {
                (fact.1 != fact.2).then_some(())?;
                facts.extend((!implies(&facts, fact.0, &fact.1, &fact.2)).then_some(fact));
            }
            return Some(facts);
        }
    }

    /// Settles each selection from a term whose form is known.
    fn select(&mut self) -> Option<()> {
        while let Some(ready) = self.pending.iter().position(|it| !matches!(self.head(&it.1), Tree::Any(_))) {
            let (selector, whole, part) = self.pending.remove(ready);
            let value = match (selector, self.head(&whole)) {
                (Op::NameOf, leaf) => Some(leaf).filter(|leaf| leaf.parts().is_empty()),
                (selector, node) => node.parts().get(usize::from(selector == Op::Second)),
            };
            let value = value.cloned().unwrap_or_else(|| Tree::Constant(Rc::new(RBig::ZERO)));
            self.unify(&part, &value).then_some(())?;
        }
        Some(())
    }
}

/// A whole number if there is room for one.
fn between(least: RBig, most: RBig) -> RBig {
    let whole = RBig::from(most.ceil() - 1);
    if whole > least { whole } else { (least + most) / RBig::from(2) }
}

fn closure(facts: &[Fact]) -> (Vec<Tree>, Order) {
    let mut points: Vec<Tree> = Vec::new();
    let mut place = |point: &Tree| {
        let position = points.iter().position(|it| it == point).unwrap_or(points.len());
        points.extend((position == points.len()).then(|| point.clone()));
        position
    };
    let edges = Vec::from_iter(facts.iter().map(|(relation, a, b)| (place(a), place(b), *relation == Relation::Less)));
    let below = |a: &Tree, b: &Tree| matches!((a, b), (Tree::Constant(a), Tree::Constant(b)) if a < b).then_some(true);
    let mut order: Order = points.iter().map(|a| points.iter().map(|b| below(a, b)).collect()).collect();
    edges.into_iter().for_each(|(a, b, is_strict)| order[a][b] = order[a][b].max(Some(is_strict)));
    for via in 0..points.len() {
        let onwards = order[via].clone();
        for row in &mut order {
            let Some(first) = row[via] else { continue };
            row.iter_mut().zip(&onwards).for_each(|(cell, second)| *cell = (*cell).max(second.map(|it| it || first)));
        }
    }
    (points, order)
}
