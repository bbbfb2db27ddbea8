//! The check of a model that has numbers in the place of names.
//!
//! Terms can only compare names, so numbers that lie in the same order behave alike. The output must
//! be the input word for word, but for keeping a gap above each number: one wide enough for all that
//! a step may choose there.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::{successors, zip};
use std::mem::discriminant;

use itertools::Itertools;
use tribunal_core::{
    Action, Assignment, Claim, Id, Model, Op, RBig, Rewriter, Rule, Scope, Sort, Task, TermId, Terms, Value, VarId,
};

use super::{Numbering, Result, beyond, extends};
use crate::{named, require};

type Place = (Scope, VarId);

struct Image<'a> {
    numbering: &'a Numbering,
    constants: Vec<RBig>,
    terms: Terms,
    rewriter: Rewriter,
}

pub fn check(input: &Task, output: &Task, numbering: &Numbering) -> Result {
    let (old, new) = (&input.model, &output.model);
    let cells = |sort| successors(Some(sort), |it: &&Sort| Some(it.index_and_element()?.1)).skip(1);
    let sorts = old.terms.ids().map(|it| old.terms.sort(it)).chain(old.terms.variables().values().map(|it| &it.sort));
    let are_scalars = sorts.flat_map(cells).all(|cell| cell.carrier() != Sort::Real);
    let is_plain = old.is_sequential() && !old.has_calls() && !matches!(input.property.claim, Claim::Modal(_));
    if !is_plain || !are_scalars || old.terms.has_reals() || !extends(&new.terms, &old.terms) {
        return beyond("these names cannot be numbered");
    }
    let written = old.terms.ids().filter_map(|term| old.terms.as_const(term));
    let written = written.filter_map(|value| if let Value::Real(name) = value { Some(name.clone()) } else { None });
    let constants = written.chain([RBig::ZERO]).sorted().dedup().collect();
    let mut image = Image { numbering, constants, terms: new.terms.clone(), rewriter: Rewriter::default() };
    let (thread, procedure) = (Id::new(0), old.threads[Id::new(0)].procedure);
    let holders = |scope| {
        let locals = old.procedures[procedure].locals.iter().map(move |var| (scope, var));
        let all = old.globals.iter().map(|var| (Scope::Shared, var)).chain(locals);
        all.filter_map(|(scope, var)| Some((scope, *numbering.numbers.get(var)?))).collect_vec()
    };
    let (at_start, in_steps) = (holders(Scope::Thread(thread)), holders(Scope::Mover(0)));
    require(image.has_room(old, new, in_steps.len()), "the numbers have no room for the names")?;
    require(image.has_same_frames(old, new), "a procedure is changed")?;

    let mut claim = input.property.claim.clone();
    claim.terms_mut().into_iter().for_each(|term| *term = image.of(*term));
    require(claim == output.property.claim, "the property is changed")?;
    let mut allowed = vec![image.of(old.initial_constraint)];
    for ((scope, var), spread) in image.spread(&at_start, &BTreeMap::new()) {
        let value = image.terms.read(scope, var);
        allowed.push(image.terms.equal(value, spread));
    }
    let allowed = BTreeSet::from_iter(allowed.into_iter().flat_map(|it| image.terms.conjuncts(it)));
    let starts_alike = image.assigned(&old.initial_values) == by_place(&new.initial_values)
        && new.terms.conjuncts(new.initial_constraint).iter().all(|it| allowed.contains(it));
    require(starts_alike, "an initial state is lost")?;
    for ((id, rule), copy) in zip(old.rules.iter(), new.rules.values()) {
        // The one thread never comes to another procedure.
        let is_idle = old.locations[rule.movers[0].at].procedure != procedure && rule.movers == copy.movers;
        let fault = format!("the step {} is changed", named::rule(old, id));
        require(is_idle || image.is_same_rule(rule, copy, &in_steps), &fault)?;
    }
    Ok(())
}

fn by_place(sets: &[Assignment]) -> BTreeMap<Place, TermId> {
    sets.iter().map(|set| ((set.scope, set.var), set.value)).collect()
}

impl Image<'_> {
    fn var(&self, var: &VarId) -> VarId {
        self.numbering.numbers.get(var).copied().unwrap_or(*var)
    }

    fn of(&mut self, term: TermId) -> TermId {
        let (Numbering { numbers, stride, .. }, constants) = (self.numbering, &self.constants);
        self.rewriter.rewrite(&mut self.terms, term, |terms, op, _| match op {
            Op::Var(scope, var) => Some(terms.read(*scope, *numbers.get(var)?)),
            Op::Const(Value::Real(name)) => Some(terms.int(stride * constants.binary_search(name).ok()? as i64)),
            _ => None,
        })
    }

    fn assigned(&mut self, sets: &[Assignment]) -> BTreeMap<Place, TermId> {
        sets.iter().map(|set| ((set.scope, self.var(&set.var)), self.of(set.value))).collect()
    }

    /// Just the names have new variables, whose range has a gap for each holder after each constant.
    fn has_room(&self, old: &Model, new: &Model, holders: usize) -> bool {
        let Numbering { numbers, spacing, stride } = self.numbering;
        let range = Sort::Range { lo: 0, hi: stride * self.constants.len() as i64 - 1 };
        let chosen = old.rules.values().map(|rule| rule.choices.iter().filter(|var| numbers.contains_key(var)).count());
        let is_numbered = |(var, sort): (VarId, &Sort)| {
            let expected = if *sort == Sort::Name { &range } else { sort };
            numbers.contains_key(&var) == (*sort == Sort::Name) && new.terms.variable(self.var(&var)).sort == *expected
        };
        old.terms.variables().iter().map(|(var, it)| (var, &it.sort)).all(is_numbered)
            && numbers.values().all_unique()
            && numbers.values().all(|var| old.terms.variables().get(*var).is_none())
            && *spacing > chosen.max().unwrap_or(0) as i64
            && *stride >= spacing * (holders as i64 + 1)
    }

    fn has_same_frames(&self, old: &Model, new: &Model) -> bool {
        let same = |old: &[VarId], new: &[VarId]| old.iter().map(|var| self.var(var)).eq(new.iter().copied());
        let kinds = |model: &Model| model.locations.map(|location| discriminant(&location.kind));
        let heads = |model: &Model| model.procedures.map(|it| (it.entry, it.parameter_count));
        let mut procedures = zip(old.procedures.values(), new.procedures.values());
        (&old.threads, old.rules.len(), kinds(old), heads(old))
            == (&new.threads, new.rules.len(), kinds(new), heads(new))
            && same(&old.globals, &new.globals)
            && procedures.all(|(a, b)| same(&a.locals, &b.locals) && same(&a.results, &b.results))
    }

    /// A step that chooses a name spreads the numbers of all the holders that outlast it.
    fn is_same_rule(&mut self, rule: &Rule, copy: &Rule, holders: &[Place]) -> bool {
        let mut assigned = self.assigned(&rule.assignments);
        let choices = rule.choices.iter().map(|var| self.var(var)).collect_vec();
        if choices != rule.choices {
            let stays = matches!(rule.movers[0].action, Action::Goto(_));
            let places = holders.iter().copied().filter(|(scope, _)| stays || *scope == Scope::Shared).collect_vec();
            assigned.extend(self.spread(&places, &assigned));
        }
        let mut rule = Rule { choices, ..rule.clone() };
        rule.terms_mut().for_each(|term| *term = self.of(*term));
        assigned == by_place(&copy.assignments) && Rule { assignments: copy.assignments.clone(), ..rule } == *copy
    }

    /// A constant keeps its number. Any other value lies one gap above the constant below it, and one more
    /// for each lesser value. That keeps their order, and leaves a gap below the next constant.
    fn spread(&mut self, places: &[Place], assigned: &BTreeMap<Place, TermId>) -> Vec<(Place, TermId)> {
        let terms = &mut self.terms;
        let values = places.iter().map(|it| assigned.get(it).copied().unwrap_or(terms.read(it.0, it.1))).collect_vec();
        let [none, gap] = [0, self.numbering.spacing].map(|number| terms.int(number));
        let spread = values.iter().map(|&value| {
            let is_lesser = values.iter().map(|other| terms.less(*other, value)).collect_vec();
            let gaps = is_lesser.into_iter().chain([Terms::TRUE]).map(|it| terms.ite(it, gap, none)).collect_vec();
            let gaps = terms.sum(gaps);
            (0..self.constants.len() as i64).fold(none, |lower, position| {
                let constant = terms.int(position * self.numbering.stride);
                let [is_above, is_it] = [terms.less(constant, value), terms.equal(value, constant)];
                let [above, otherwise] = [terms.sum([constant, gaps]), terms.ite(is_it, constant, lower)];
                terms.ite(is_above, above, otherwise)
            })
        });
        zip(places.iter().copied(), spread).collect()
    }
}
