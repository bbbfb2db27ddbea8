//! Whether one shape matches the atoms of another.

use super::{Atom, Fact, Relation, Shape, Tree};

/// For each variable of the general shape, what it matches.
pub type Bindings<'s> = Vec<Option<&'s Tree>>;

struct Search<'s, 'g, Accepts> {
    general: &'g Shape,
    atoms: &'s [Atom],
    facts: &'s [Fact],
    bindings: Bindings<'s>,
    trail: Vec<u32>,
    picks: Vec<usize>,
    accepts: Accepts,
}

/// The first way to match the general atoms with distinct ones of these, such that these facts imply the general
/// ones and `accepts` takes every beginning of it.
pub fn find_match<'s>(
    general: &Shape,
    (atoms, facts): (&'s [Atom], &'s [Fact]),
    accepts: impl FnMut(&[usize], &Bindings<'s>) -> bool,
) -> Option<Vec<usize>> {
    let (bindings, trail, picks) = (vec![None; general.variables as usize], Vec::new(), Vec::new());
    let mut search = Search { general, atoms, facts, bindings, trail, picks, accepts };
    search.extend().then_some(search.picks)
}

impl<'s, Accepts: FnMut(&[usize], &Bindings<'s>) -> bool> Search<'s, '_, Accepts> {
    fn extend(&mut self) -> bool {
        let Some((at, wanted)) = self.general.atoms.get(self.picks.len()) else { return true };
        for (position, (_, offered)) in self.atoms.iter().enumerate().filter(|(_, atom)| atom.0 == *at) {
            let mark = self.trail.len();
            if !self.picks.contains(&position) && wanted.iter().zip(offered).all(|(a, b)| self.matches(a, b)) {
                self.picks.push(position);
                if self.new_facts_hold(mark) && (self.accepts)(&self.picks, &self.bindings) && self.extend() {
                    return true;
                }
                self.picks.pop();
            }
            self.trail.drain(mark..).for_each(|variable| self.bindings[variable as usize] = None);
        }
        false
    }

    fn matches(&mut self, general: &Tree, special: &'s Tree) -> bool {
        match (general, special) {
            (Tree::Name(_), Tree::Any(_) | Tree::Node(..)) => false,
            (Tree::Any(number) | Tree::Name(number), _) => match self.bindings[*number as usize] {
                Some(bound) => bound == special,
                None => {
                    self.bindings[*number as usize] = Some(special);
                    self.trail.push(*number);
                    true
                }
            },
            (Tree::Node(f, left), Tree::Node(g, right)) => {
                f == g && left.len() == right.len() && left.iter().zip(right.iter()).all(|(a, b)| self.matches(a, b))
            }
            _ => general == special,
        }
    }

    /// Those whose last variable was bound after this point of the trail.
    fn new_facts_hold(&self, mark: usize) -> bool {
        self.general.facts.iter().all(|(relation, left, right)| {
            let both = |test: &dyn Fn(u32) -> bool| [left, right].iter().all(|it| it.all_variables(&mut |it| test(it)));
            let value = |tree: &Tree| tree.map(&mut |it| self.value(it).expect("it is bound").clone());
            !both(&|it| self.bindings[it as usize].is_some())
                || both(&|it| !self.trail[mark..].contains(&it))
                || implies(self.facts, *relation, &value(left), &value(right))
        })
    }

    fn value(&self, variable: &Tree) -> Option<&'s Tree> {
        self.bindings[variable.variable()? as usize]
    }
}

pub(super) fn implies(facts: &[Fact], wanted: Relation, a: &Tree, b: &Tree) -> bool {
    use Relation::*;
    match (wanted, a, b) {
        (Less, Tree::Constant(a), Tree::Constant(b)) => a < b,
        (AtMost, Tree::Constant(a), Tree::Constant(b)) => a <= b,
        (Unequal, Tree::Constant(a), Tree::Constant(b)) => a != b,
        _ if a == b => wanted == AtMost,
        (Less | AtMost, ..) => facts.iter().filter(|fact| fact.0 != Unequal).any(|(known, low, high)| {
            let gap = |outer: &Tree, inner: &Tree| match (outer, inner) {
                (Tree::Constant(outer), Tree::Constant(inner)) => (outer <= inner).then(|| outer < inner),
                _ => (outer == inner).then_some(false),
            };
            let gaps = gap(a, low).and_then(|below| Some(gap(high, b)? || below));
            gaps.is_some_and(|is_strict| is_strict || *known == Less || wanted == AtMost)
        }),
        _ if facts.iter().any(|it| it.0 == Unequal && [(a, b), (b, a)].contains(&(&it.1, &it.2))) => true,
        (_, Tree::Any(_), _) | (_, _, Tree::Any(_)) => false,
        (_, Tree::Node(f, left), Tree::Node(g, right)) => {
            f != g
                || left.len() != right.len()
                || left.iter().zip(right.iter()).any(|(a, b)| implies(facts, wanted, a, b))
        }
        (_, Tree::Node(..), _) | (_, _, Tree::Node(..)) => true,
        _ => implies(facts, Less, a, b) || implies(facts, Less, b, a),
    }
}
