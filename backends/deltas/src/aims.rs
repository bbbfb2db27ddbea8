//! The parts of a claim that suggest invariants: what it says of a whole range may hold of the range so far.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::symbolic::{Linear, outer_quantifiers, substitute, sum_term};
use tribunal_ir::{IBig, Model, Op, Scope, TermId, Terms, VarId};

#[derive(Clone, Default)]
pub struct Aims {
    pub sweeps: Vec<Sweep>,
    /// What the goal says of every cell.
    pub frames: Vec<TermId>,
    /// The arrays that the claim reads and no rule writes.
    pub tables: Vec<TermId>,
    /// The variables of the frames that no rule writes and no sweep starts from, such as the first stack pointer.
    pub landmarks: Vec<VarId>,
}

/// A bounded quantifier that reads the cells `base + scale * i`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sweep {
    pub base: TermId,
    pub scale: u32,
    /// Whether it reads an array that some rule writes.
    pub is_written: bool,
    /// Its upper bound, if no rule can change that.
    pub bound: Option<TermId>,
    /// The quantifier, if it is part of the goal and reads no result.
    pub goal: Option<TermId>,
}

struct Reader<'t> {
    terms: &'t mut Terms,
    written: FxHashSet<VarId>,
}

impl Aims {
    /// `assumed` reads the places at the start, and `goal` those at the end.
    pub fn of(model: &Model, terms: &mut Terms, assumed: TermId, goal: &[TermId]) -> Aims {
        let written = model.rules.values().flat_map(|rule| &rule.assignments).map(|it| it.var).collect();
        let (mut reader, mut aims) = (Reader { terms, written }, Aims::default());
        let constrained = reader.terms.subterms([assumed]);
        let assumed = reader.at_start(assumed);
        for fact in goal.iter().flat_map(|fact| reader.terms.conjuncts(*fact)).collect_vec() {
            aims.sweeps.extend(reader.sweeps(fact, true));
            aims.frames.extend(reader.frame(fact, &constrained));
        }
        for (quantifier, _) in outer_quantifiers(reader.terms, assumed) {
            aims.sweeps.extend(reader.sweeps(quantifier, false));
        }
        let is_of_goal = |it: &Sweep| {
            aims.sweeps.iter().any(|other| other.goal.is_some() && (other.base, other.bound) == (it.base, it.bound))
        };
        aims.sweeps = aims.sweeps.iter().copied().filter(|it| it.goal.is_some() || !is_of_goal(it)).unique().collect();
        let arrays = reader.selects(goal.iter().copied().chain([assumed])).into_iter().map(|[array, _]| array);
        aims.tables =
            arrays.filter(|array| reader.terms.as_var(*array).is_some() && reader.is_fixed(*array)).unique().collect();
        let bases = reader.terms.reads(aims.sweeps.iter().map(|sweep| sweep.base));
        let is_landmark = |var: &VarId| !reader.written.contains(var) && bases.iter().all(|(_, base)| base != var);
        aims.landmarks =
            reader.terms.reads(aims.frames.clone()).into_iter().map(|(_, var)| var).filter(is_landmark).collect();
        aims
    }
}

impl Reader<'_> {
    fn changing(&self, term: TermId) -> impl Iterator<Item = VarId> {
        let reads = self.terms.reads([term]).into_iter();
        reads.filter(|(scope, var)| *scope != Scope::Entry && self.written.contains(var)).map(|(_, var)| var)
    }

    fn is_fixed(&self, term: TermId) -> bool {
        self.changing(term).next().is_none()
    }

    fn selects(&self, roots: impl IntoIterator<Item = TermId>) -> Vec<[TermId; 2]> {
        let selects = self.terms.subterms(roots).into_iter().filter(|part| *self.terms.op(*part) == Op::Select);
        selects.map(|select| [0, 1].map(|position| self.terms.operands(select)[position])).collect()
    }

    /// Reads each place through a variable that keeps its start value, or else as it was on entry.
    fn at_start(&mut self, assumed: TermId) -> TermId {
        let facts = self.terms.conjuncts(assumed);
        let changing = facts.iter().flat_map(|fact| self.changing(*fact)).unique().collect_vec();
        let start = |var: VarId| {
            let place = self.terms.var(var);
            let copy = facts.iter().find_map(|fact| match (self.terms.op(*fact), self.terms.operands(*fact)) {
                (Op::Eq, &[a, b] | &[b, a])
                    if a == place && self.terms.as_var(b).is_some_and(|(_, it)| !self.written.contains(&it)) =>
                {
                    Some(b)
                }
                _ => None,
            });
            (place, copy.unwrap_or_else(|| self.terms.read(Scope::Entry, var)))
        };
        let pairs = changing.into_iter().map(start).collect_vec();
        substitute(self.terms, assumed, pairs)
    }

    fn sweeps(&mut self, quantifier: TermId, is_goal: bool) -> Vec<Sweep> {
        let (&Op::ForallIn(var), &[_, hi, body]) = (self.terms.op(quantifier), self.terms.operands(quantifier)) else {
            return Vec::new();
        };
        let reads_no_result =
            self.changing(body).all(|var| self.terms.variable(var).sort.index_and_element().is_some());
        let (bound, goal) =
            (Some(hi).filter(|hi| self.is_fixed(*hi)), (is_goal && reads_no_result).then_some(quantifier));
        let variable = self.terms.var(var);
        let indices = self.selects([body]).into_iter().filter(|[_, it]| self.terms.sort(*it) == self.terms.sort(hi));
        let bases = indices.filter_map(|[array, index]| {
            let mut base = Linear::of(self.terms, &[(index, IBig::ONE)]);
            let scale = u32::try_from(base.parts.remove(&variable)?).ok().filter(|scale| scale.is_power_of_two())?;
            base.parts
                .keys()
                .all(|part| self.is_fixed(*part) && !self.terms.subterms([*part]).contains(&variable))
                .then_some((base, scale, !self.is_fixed(array)))
        });
        let bases = bases
            .sorted_by(|a, b| a.0.constant.cmp(&b.0.constant))
            .unique_by(|(base, _, is_written)| (base.parts.clone(), *is_written))
            .collect_vec();
        bases
            .into_iter()
            .map(|(base, scale, is_written)| Sweep {
                base: sum_term(&base, self.terms),
                scale,
                is_written,
                bound,
                goal,
            })
            .collect()
    }

    /// A fact about the cell at an address that may be anything is one about all cells.
    fn frame(&mut self, fact: TermId, constrained: &[TermId]) -> Option<TermId> {
        if matches!(self.terms.op(fact), Op::Forall(_)) {
            return Some(fact);
        }
        let is_free =
            |index| self.terms.as_var(index).is_some() && self.is_fixed(index) && !constrained.contains(&index);
        let [_, any] =
            self.selects([fact]).into_iter().find(|[array, index]| !self.is_fixed(*array) && is_free(*index))?;
        let var = self.terms.declare("cell", self.terms.sort(any).clone());
        let cell = self.terms.var(var);
        let body = substitute(self.terms, fact, [(any, cell)]);
        Some(self.terms.apply(Op::Forall(var), &[body]))
    }
}
