//! Rewrites as atoms with variables, and how they unify with a shape that they lead into.

use tribunal_ir::symbolic::shapes::{Atom, Problem, Shape, find_match};
use tribunal_ir::view::{self, Rewrite, Rewriting};
use tribunal_ir::{Id, LocationId, RBig, TermId, Terms, Value};
use tribunal_plugin::Unknown;

/// For each atom of a shape, the produced atom that it is, unless it only stands by.
pub type Overlap = Vec<Option<usize>>;

pub struct Rule {
    /// The consumed atoms, the produced ones, and one more whose arguments are the choices.
    shape: Shape,
    consumed: usize,
}

impl Rule {
    /// `None` if it is never enabled.
    pub fn of(view: &Rewriting, rewrite: &Rewrite) -> Result<Option<Rule>, Unknown> {
        Rule::new(view, &rewrite.consumed, rewrite.produced.iter().map(|it| &it.1), &rewrite.choices, rewrite.guard)
    }

    pub fn start(view: &Rewriting) -> Result<Option<Rule>, Unknown> {
        Rule::new(view, &[], view.initial_atoms.iter().map(|it| &it.1), &view.unknowns, view.initial_constraint)
    }

    fn new<'v>(
        Rewriting { model, terms, .. }: &Rewriting,
        consumed: &[LocationId],
        produced: impl Iterator<Item = &'v view::Atom>,
        choices: &'v [TermId],
        guard: TermId,
    ) -> Result<Option<Rule>, Unknown> {
        let mut problem = Problem::default();
        let mut atoms = problem.threads(model, consumed);
        for (at, values) in
            produced.map(|atom| (atom.location, &atom.values[..])).chain([(LocationId::new(0), choices)])
        {
            atoms.push((at, values.iter().map(|value| problem.tree(terms, *value)).collect()));
        }
        let Some(shape) = problem.assume(terms, guard).then(|| problem.solve(&atoms)).flatten() else {
            return Ok(None);
        };
        problem.is_exact().then_some(Some(Rule { shape, consumed: consumed.len() })).ok_or_else(super::unsupported)
    }

    pub fn variables(&self) -> u32 {
        self.shape.variables
    }

    fn produced(&self) -> &[Atom] {
        &self.shape.atoms[self.consumed..self.shape.atoms.len() - 1]
    }

    /// Every way to unify some of the atoms, or with `is_total` all, with distinct produced ones. The shape's
    /// variables are not the rule's.
    pub fn overlaps(&self, after: &Shape, is_total: bool) -> Vec<(Overlap, Problem)> {
        let mut found = Vec::new();
        let is_produced = |atom: &Atom| self.produced().iter().any(|it| it.0 == atom.0);
        if if is_total { after.atoms.iter().all(is_produced) } else { after.atoms.iter().any(is_produced) } {
            found.push((Overlap::new(), Problem::of(&[&self.shape, after])));
        }
        for (at, wanted) in &after.atoms {
            for (overlap, problem) in std::mem::take(&mut found) {
                for (position, (_, offered)) in self.produced().iter().enumerate().filter(|it| it.1.0 == *at) {
                    let mut unified = problem.clone();
                    if !overlap.contains(&Some(position))
                        && wanted.iter().zip(offered).all(|(a, b)| unified.unify(a, b))
                    {
                        found.push(([&overlap[..], &[Some(position)]].concat(), unified));
                    }
                }
                found.extend((!is_total).then(|| ([&overlap[..], &[None]].concat(), problem)));
            }
        }
        // A step that gives back all that it has of the shape starts inside it.
        let is_new = |position: &usize| {
            let copies = |atoms: &[Atom]| atoms.iter().filter(|it| **it == self.produced()[*position]).count();
            copies(self.produced()) > copies(&self.shape.atoms[..self.consumed])
        };
        found.retain(|(overlap, _)| is_total || overlap.iter().flatten().any(is_new));
        found
    }

    /// The consumed atoms, and then those that stand by.
    pub fn before(&self, after: &Shape, overlap: &Overlap) -> Vec<Atom> {
        let bystanders = after.atoms.iter().zip(overlap).filter(|it| it.1.is_none()).map(|it| it.0);
        self.shape.atoms[..self.consumed].iter().chain(bystanders).cloned().collect()
    }

    /// The atoms of a state with which the step leads into the shape, and what is left to choose.
    pub fn applied(&self, after: &Shape, overlap: &Overlap, state: &[Atom]) -> Option<(Vec<usize>, Problem)> {
        let (_, mut problem) = self.overlaps(after, false).into_iter().find(|it| it.0 == *overlap)?;
        let before = self.before(after, overlap);
        let picks = find_match(&problem.solve(&before)?, (state, &[]), |_, _| true)?;
        let mut arguments = before.iter().zip(&picks).flat_map(|(atom, pick)| atom.1.iter().zip(&state[*pick].1));
        arguments.all(|(a, b)| problem.unify(a, b)).then_some((picks, problem))
    }

    /// Values of the choices that solve the problem. Free names lie above `greatest`.
    pub fn choose(
        &self,
        terms: &Terms,
        choices: &[TermId],
        mut problem: Problem,
        greatest: RBig,
    ) -> Option<Vec<Value>> {
        let (_, trees) = self.shape.atoms.last().filter(|_| problem.ground(greatest))?;
        trees.iter().zip(choices).map(|(tree, choice)| problem.resolved(tree).value(terms.sort(*choice))).collect()
    }
}
