//! Multisets of atoms whose arguments are terms with variables, under constraints on the order of names.
//!
//! A [`Problem`] unifies, and gives a [`Shape`]. One shape includes another if it matches it.

mod matching;
mod problem;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use self::matching::find_match;
pub use self::problem::Problem;
use crate::{LocationId, Model, Op, Pattern, RBig, Scope, Sort, TermId, Terms, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Tree {
    /// A variable for any term.
    Any(u32),
    /// A variable for a name. Both kinds are numbered together.
    Name(u32),
    Constant(Rc<RBig>),
    Node(Arc<str>, Rc<[Tree]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Less,
    AtMost,
    Unequal,
}

pub type Atom = (LocationId, Vec<Tree>);
pub type Fact = (Relation, Tree, Tree);

/// The states that have such atoms, among any others, for some values of the variables that meet the facts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    pub atoms: Vec<Atom>,
    /// What they say of order is transitively closed.
    pub facts: Vec<Fact>,
    /// Each variable's number is below this.
    pub variables: u32,
}

impl Tree {
    /// `None` unless it is a name or a term.
    pub fn of(value: &Value) -> Option<Tree> {
        Some(match value {
            Value::Real(name) | Value::Leaf(name) => Tree::Constant(Rc::new(name.clone())),
            Value::Node(node) => Tree::Node(node.0.clone(), node.1.iter().map(Tree::of).collect::<Option<_>>()?),
            _ => return None,
        })
    }

    /// As a member of the sort, if it has no variables and is one.
    pub fn value(&self, sort: &Sort) -> Option<Value> {
        match (self, sort) {
            (Tree::Constant(name), Sort::Term) => Some(Value::Leaf(RBig::clone(name))),
            (Tree::Constant(name), _) => Some(Value::Real(RBig::clone(name))),
            (Tree::Node(symbol, parts), Sort::Term) => {
                Op::Node(symbol.clone()).compute(&parts.iter().map(|it| it.value(sort)).collect::<Option<Vec<_>>>()?)
            }
            _ => None,
        }
    }

    pub fn variable(&self) -> Option<u32> {
        if let Tree::Any(number) | Tree::Name(number) = self { Some(*number) } else { None }
    }

    pub fn parts(&self) -> &[Tree] {
        if let Tree::Node(_, parts) = self { parts } else { &[] }
    }

    /// Replaces each variable.
    pub fn map(&self, replace: &mut impl FnMut(&Tree) -> Tree) -> Tree {
        match self {
            Tree::Constant(_) => self.clone(),
            Tree::Node(symbol, parts) => {
                Tree::Node(symbol.clone(), parts.iter().map(|part| part.map(replace)).collect())
            }
            _ => replace(self),
        }
    }

    pub fn all_variables(&self, test: &mut impl FnMut(u32) -> bool) -> bool {
        self.variable().is_none_or(&mut *test) && self.parts().iter().all(|part| part.all_variables(test))
    }

    /// A variable of the same kind.
    pub fn renumbered(&self, number: u32) -> Tree {
        if let Tree::Name(_) = self { Tree::Name(number) } else { Tree::Any(number) }
    }

    /// The term that it is, given the terms of its variables. The first occurrence of one is named by its `path`.
    fn term(&self, terms: &mut Terms, path: Option<TermId>, known: &mut FxHashMap<u32, TermId>) -> TermId {
        match self {
            Tree::Any(number) => *known.entry(*number).or_insert_with(|| path.expect("facts have no new variable")),
            Tree::Name(number) => *known.entry(*number).or_insert_with(|| {
                let name = terms.apply(Op::NameOf, &[path.expect("facts have no new variable")]);
                terms.apply(Op::Leaf, &[name])
            }),
            Tree::Constant(name) => {
                let name = terms.constant(Value::Real(RBig::clone(name)));
                terms.apply(Op::Leaf, &[name])
            }
            Tree::Node(symbol, parts) => {
                let argument = |(part, selector): (&Tree, Op)| {
                    let path = path.map(|path| terms.apply(selector, &[path]));
                    part.term(terms, path, known)
                };
                let arguments = Vec::from_iter(parts.iter().zip([Op::First, Op::Second]).map(argument));
                terms.apply(Op::Node(symbol.clone()), &arguments)
            }
        }
    }
}

impl Shape {
    /// What the formula says of threads at these locations, or more, and whether it is exactly that. `None` if it is
    /// false.
    pub fn read(model: &Model, terms: &Terms, threads: &[LocationId], formula: TermId) -> Option<(Shape, bool)> {
        let mut problem = Problem::default();
        let atoms = problem.threads(model, threads);
        problem.assume(terms, formula).then_some(())?;
        Some((problem.solve(&atoms)?, problem.is_exact()))
    }

    /// `terms` has the model's variables.
    pub fn pattern(&self, model: &Model, terms: &mut Terms) -> Pattern {
        let (mut known, mut literals) = (FxHashMap::default(), Vec::new());
        for (position, (at, arguments)) in (0..).zip(&self.atoms) {
            for (var, argument) in model.procedure_at(*at).locals.iter().zip(arguments) {
                let local = terms.read(Scope::Mover(position), *var);
                let local = as_term(terms, local);
                let value = argument.term(terms, Some(local), &mut known);
                literals.push(equal(terms, local, value));
            }
        }
        for (relation, left, right) in &self.facts {
            let sides = [left, right].map(|side| side.term(terms, None, &mut known));
            literals.push(if *relation == Relation::Unequal {
                let same = equal(terms, sides[0], sides[1]);
                terms.not(same)
            } else {
                let names = sides.map(|side| terms.apply(Op::NameOf, &[side]));
                terms.apply(if *relation == Relation::Less { Op::Lt } else { Op::Le }, &names)
            });
        }
        Pattern { threads: self.atoms.iter().map(|atom| atom.0).collect(), constraint: terms.and(literals) }
    }

    /// Renumbers the variables in order of appearance, and drops the facts about those that no atom has.
    pub fn tidied(atoms: &[Atom], facts: &[Fact]) -> Shape {
        let mut numbers = Vec::new();
        let rename = |tree: &Tree, numbers: &mut Vec<u32>| {
            tree.map(&mut |variable| {
                let old = variable.variable().expect("only variables are replaced");
                let new = numbers.iter().position(|it| *it == old).unwrap_or(numbers.len());
                numbers.extend((new == numbers.len()).then_some(old));
                variable.renumbered(new as u32)
            })
        };
        let atoms = atoms.iter().map(|(at, trees)| (*at, trees.iter().map(|it| rename(it, &mut numbers)).collect()));
        let (atoms, mut kept) = (atoms.collect(), Vec::new());
        for (relation, left, right) in facts {
            if [left, right].iter().all(|side| side.all_variables(&mut |it| numbers.contains(&it))) {
                kept.push((*relation, rename(left, &mut numbers), rename(right, &mut numbers)));
            }
        }
        Shape { atoms, facts: kept, variables: numbers.len() as u32 }
    }

    /// Adds to the number of each variable.
    pub fn shifted(&self, by: u32) -> Shape {
        let shift = |tree: &Tree| tree.map(&mut |it| it.renumbered(it.variable().unwrap_or(0) + by));
        Shape {
            atoms: self.atoms.iter().map(|(at, trees)| (*at, trees.iter().map(shift).collect())).collect(),
            facts: self.facts.iter().map(|(relation, a, b)| (*relation, shift(a), shift(b))).collect(),
            variables: self.variables + by,
        }
    }
}

/// A name as a leaf, and a term as it is.
pub fn as_term(terms: &mut Terms, value: TermId) -> TermId {
    if *terms.sort(value) == Sort::Term { value } else { terms.apply(Op::Leaf, &[value]) }
}

/// Of two terms. Two leaves are compared as names.
pub fn equal(terms: &mut Terms, a: TermId, b: TermId) -> TermId {
    match (terms.op(a), terms.op(b)) {
        (Op::Leaf, Op::Leaf) => terms.equal(terms.operands(a)[0], terms.operands(b)[0]),
        _ => terms.equal(a, b),
    }
}
