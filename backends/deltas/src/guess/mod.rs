//! Candidate invariants and measures for loops that count or step pointers. None is trusted.

mod aimed;
mod arithmetic;
mod memory;

use std::collections::BTreeMap;

use itertools::Itertools;
use tribunal_ir::evidence::Anchor;
use tribunal_ir::number_ops::Abs;
use tribunal_ir::symbolic::{Linear, Machine, State, substitute};
use tribunal_ir::{IBig, Op, Sort, TermId, Terms, VarId};

use crate::aims::Aims;

const MAX_GUESSES: usize = 64;

/// What one round of a loop does.
pub struct Round<'a> {
    /// Each global and local, with its slot.
    pub places: Vec<(VarId, usize)>,
    pub anchors: &'a [Anchor],
    /// The state before the first round.
    pub first: &'a State,
    /// Each place holds the term that reads it.
    pub before: &'a State,
    pub after: &'a State,
    pub aims: &'a Aims,
}

#[derive(Default)]
pub struct Guesses {
    /// Cheap to prove, and worth having even beside a user's invariants.
    pub equations: Vec<TermId>,
    pub others: Vec<TermId>,
    /// What the claim says of a range, as far as the loop has come, and what it says of all cells.
    pub aimed: Vec<TermId>,
    pub frames: Vec<TermId>,
    /// What the rounds so far did to arrays. It is not needed where one of the aimed holds.
    pub history: Vec<TermId>,
    pub measures: Vec<TermId>,
}

/// A place that the loop writes.
#[derive(Clone, Copy)]
struct Variable {
    now: TermId,
    next: TermId,
    anchor: TermId,
    first: TermId,
}

/// How far the loop has come, by the place with the shortest constant stride.
struct Progress {
    distance: TermId,
    stride: IBig,
    /// The places that move in step with it, each with what it gains for one unit of distance.
    followers: Vec<(Variable, TermId)>,
}

struct Guesser<'a> {
    terms: &'a mut Terms,
    variables: Vec<Variable>,
    guesses: Guesses,
}

pub fn place_term(terms: &mut Terms, var: VarId, is_global: bool) -> TermId {
    if is_global { terms.var(var) } else { terms.local(var) }
}

pub fn guess(machine: &mut Machine, round: &Round) -> Guesses {
    let slots: BTreeMap<VarId, usize> = round.places.iter().copied().collect();
    let variable = |anchor: &Anchor| {
        let [first, now, next] =
            [round.first, round.before, round.after].map(|state| state.values[slots[&anchor.place]]);
        Variable { now, next, anchor: machine.terms.var(anchor.name), first }
    };
    let variables = round.anchors.iter().map(variable).collect_vec();
    let mut guesser = Guesser { terms: &mut machine.terms, variables, guesses: Guesses::default() };
    guesser.run(round);
    let mut guesses = guesser.guesses;
    // Data seldom measures a loop, and is dear to reason about.
    guesses.measures.sort_by_cached_key(|it| {
        machine.terms.subterms([*it]).iter().any(|part| *machine.terms.op(*part) == Op::Select)
    });
    let Guesses { equations, others, aimed, frames, history, measures } = &mut guesses;
    for list in [equations, others, aimed, frames, history, measures] {
        let is_over_places =
            |term: &TermId| machine.terms.reads([*term]).iter().all(|(_, var)| !machine.is_symbol(*var));
        let useful = list.iter().copied().filter(|term| machine.terms.as_const(*term).is_none());
        *list = useful.filter(is_over_places).unique().take(MAX_GUESSES).collect();
    }
    guesses
}

impl Guesser<'_> {
    fn run(&mut self, round: &Round) {
        let (numbers, others): (Vec<Variable>, Vec<Variable>) =
            self.variables.iter().partition(|it| self.is_number(it.now));
        for variable in self.variables.clone() {
            if variable.next == variable.now || variable.next == variable.first {
                self.guesses.equations.push(self.terms.equal(variable.now, variable.anchor));
            }
        }
        let sorts = numbers.iter().map(|number| self.terms.sort(number.now).clone()).unique().collect_vec();
        let progress = sorts.iter().filter_map(|sort| self.progress(sort, &numbers)).collect_vec();
        progress.iter().for_each(|progress| self.whole_rounds(progress, round));
        for guard in self.terms.conjuncts(round.after.reached) {
            self.comparisons(guard);
            self.at_the_head(guard);
            progress.iter().for_each(|progress| self.past_guards(progress, guard));
        }
        self.aim(round, &progress);
        for array in others {
            self.saved_cells(array, round);
            self.stores(array, &progress);
        }
        self.plain_numbers(&numbers, &progress);
    }

    fn progress(&mut self, sort: &Sort, numbers: &[Variable]) -> Option<Progress> {
        let alike = numbers.iter().copied().filter(|number| self.terms.sort(number.now) == sort).collect_vec();
        let strides = alike.iter().filter_map(|number| Some((*number, self.stride(number.now)?)));
        let (leader, step) = strides.min_by_key(|(_, step)| step.clone().abs())?;
        let (sign, stride) = (step.signum(), step.abs());
        let distance = self.sum(&[(leader.now, sign.clone()), (leader.anchor, -sign)]);
        let (zero, mut followers) = (self.constant(distance, 0), Vec::new());
        for number in alike {
            let step = self.minus(number.next, number.now);
            let rate = match self.stride(number.now) {
                Some(step) if (&step % &stride).is_zero() => self.constant(distance, step / &stride),
                Some(_) => {
                    let gain = self.sum(&[(number.now, stride.clone()), (number.anchor, -&stride)]);
                    let expected = self.times(step, distance);
                    self.guesses.equations.push(self.terms.equal(gain, expected));
                    continue;
                }
                None if stride.is_one() && self.is_fixed(step) => step,
                None => continue,
            };
            followers.push((number, rate));
            let value = self.value_at(number, rate, distance);
            let equation = self.terms.equal(number.now, value);
            let is_linear = self.terms.as_const(rate).is_some();
            if is_linear { &mut self.guesses.equations } else { &mut self.guesses.others }.push(equation);
        }
        let progress = Progress { distance, stride, followers };
        let is_natural = self.at_most(zero, distance);
        self.guesses.others.push(is_natural);
        Some(progress)
    }

    /// An odd stride costs a solver dearly on words, and seldom matters unless the loop has to hit its end exactly.
    fn whole_rounds(&mut self, progress: &Progress, round: &Round) {
        let equations =
            self.terms.subterms([round.after.reached]).into_iter().filter(|part| *self.terms.op(*part) == Op::Eq);
        let sides = equations
            .flat_map(|equation| self.terms.operands(equation).to_vec())
            .filter(|side| self.is_number(*side))
            .collect_vec();
        let is_cheap = *self.terms.sort(progress.distance) == Sort::Int
            || u64::try_from(&progress.stride).is_ok_and(u64::is_power_of_two);
        let is_wanted = is_cheap || sides.into_iter().any(|side| self.stride(side).is_some());
        let is_whole = self.is_whole(progress, progress.distance);
        if is_wanted { &mut self.guesses.others } else { &mut self.guesses.history }.push(is_whole);
        let stride = IBig::ONE << progress.stride.trailing_zeros().unwrap_or(0);
        let is_aligned = self.is_whole(&Progress { stride, followers: Vec::new(), ..*progress }, progress.distance);
        self.guesses.others.push(is_aligned);
    }

    /// A loop that tests at its bottom what it has loaded starts each round with that test passed.
    fn at_the_head(&mut self, guard: TermId) {
        let is_loaded =
            |it: &Variable| self.is_number(it.now) && matches!(self.terms.op(it.next), Op::Select | Op::Concat);
        for variable in self.variables.iter().copied().filter(is_loaded).collect_vec() {
            let restated = substitute(self.terms, guard, [(variable.next, variable.now)]);
            let reads_memory = self.terms.subterms([restated]).iter().any(|part| *self.terms.op(*part) == Op::Select);
            self.guesses.equations.extend((restated != guard && !reads_memory).then_some(restated));
        }
    }

    /// A guard that bounds a moving value gives a gap that shrinks.
    fn comparisons(&mut self, guard: TermId) {
        for atom in self.terms.subterms([guard]) {
            let op = self.terms.op(atom).clone();
            let (Op::Eq | Op::Lt | Op::Le | Op::BvUlt | Op::BvUle | Op::BvSlt | Op::BvSle, &[a, b]) =
                (&op, self.terms.operands(atom))
            else {
                continue;
            };
            if !self.is_number(a) || self.is_fixed(atom) {
                continue;
            }
            let (up, down) = (self.minus(b, a), self.minus(a, b));
            let Some(step) = self.stride(up) else {
                self.guesses.measures.extend([up, down]);
                continue;
            };
            let (gap, low, high) = if step < IBig::ZERO { (up, a, b) } else { (down, b, a) };
            self.guesses.measures.insert(0, gap);
            let [first_gap, first_low, first_high] = [gap, low, high].map(|term| self.at_first(term));
            let order = match op {
                Op::BvSlt | Op::BvSle => Op::BvSle,
                Op::BvUlt | Op::BvUle => Op::BvUle,
                _ if *self.terms.sort(a) == Sort::Int => Op::Le,
                _ => {
                    let shrinks = self.at_most(gap, first_gap);
                    self.guesses.others.push(shrinks);
                    continue;
                }
            };
            for pair in [[low, high], [first_low, low], [high, first_high]] {
                self.guesses.others.push(self.terms.apply(order.clone(), &pair));
            }
        }
    }

    /// The guard held in the last round, or in every round so far.
    fn past_guards(&mut self, progress: &Progress, guard: TermId) {
        if self.terms.subterms([guard]).iter().any(|part| *self.terms.op(*part) == Op::Select) {
            let always = self.in_every_round(progress, guard, |_, guard| guard);
            return self.guesses.history.extend(always);
        }
        let (zero, stride) =
            (self.constant(progress.distance, 0), self.constant(progress.distance, progress.stride.clone()));
        let earlier = self.minus(progress.distance, stride);
        if let Some(held) = self.at_distance(progress, guard, earlier).filter(|_| !self.is_fixed(guard)) {
            let is_first = self.terms.equal(progress.distance, zero);
            self.guesses.others.push(self.terms.or([is_first, held]));
        }
    }

    fn plain_numbers(&mut self, numbers: &[Variable], progress: &[Progress]) {
        let moving = numbers.iter().filter(|number| number.next != number.now).collect_vec();
        let (integers, words): (Vec<&Variable>, Vec<_>) =
            moving.into_iter().partition(|it| *self.terms.sort(it.now) == Sort::Int);
        for number in &integers {
            let [zero, one] = [0, 1].map(|bound| self.terms.int(bound));
            let pairs =
                [(zero, number.now), (one, number.now), (number.anchor, number.now), (number.now, number.anchor)];
            self.guesses.others.extend(pairs.map(|(low, high)| self.terms.at_most(low, high)));
        }
        self.guesses.measures.extend(integers.iter().chain(&words).map(|number| number.now));
        self.guesses.measures.push(self.terms.sum(integers.iter().map(|number| number.now)));
        for rising in progress.iter().map(|progress| progress.distance).chain(words.iter().map(|word| word.now)) {
            if *self.terms.sort(rising) != Sort::Int {
                self.guesses.measures.push(self.terms.apply(Op::BvNot, &[rising]));
            }
        }
    }

    fn in_every_round(
        &mut self,
        progress: &Progress,
        fact: TermId,
        finish: impl Fn(&mut Terms, TermId) -> TermId,
    ) -> Option<TermId> {
        let var = self.terms.declare("k", self.terms.sort(progress.distance).clone());
        let (offset, zero) = (self.terms.var(var), self.constant(progress.distance, 0));
        let then = self.at_distance(progress, fact, offset)?;
        self.terms.subterms([then]).contains(&offset).then_some(())?;
        let (is_round, then) = (self.is_whole(progress, offset), finish(self.terms, then));
        let body = self.terms.implies(is_round, then);
        Some(self.terms.apply(Op::ForallIn(var), &[zero, progress.distance, body]))
    }

    /// The term at another distance, with arrays as they first were, if it reads nothing else that changes.
    fn at_distance(&mut self, progress: &Progress, term: TermId, distance: TermId) -> Option<TermId> {
        let arrays = self.variables.iter().filter(|it| self.terms.sort(it.now).index_and_element().is_some());
        let mut pairs = arrays.map(|array| (array.now, array.anchor)).collect_vec();
        pairs.extend(
            progress.followers.iter().map(|(number, rate)| (number.now, self.value_at(*number, *rate, distance))),
        );
        let parts = self.terms.subterms([term]);
        let mut read = self.variables.iter().filter(|it| it.next != it.now && parts.contains(&it.now));
        read.all(|it| pairs.iter().any(|(known, _)| *known == it.now)).then(|| substitute(self.terms, term, pairs))
    }

    fn value_at(&mut self, number: Variable, rate: TermId, distance: TermId) -> TermId {
        let gain = self.times(rate, distance);
        self.sum(&[(number.anchor, IBig::ONE), (gain, IBig::ONE)])
    }

    /// Says that a distance is that of a whole number of rounds.
    fn is_whole(&mut self, progress: &Progress, distance: TermId) -> TermId {
        if progress.stride.is_one() {
            return Terms::TRUE;
        }
        let (stride, zero) = (self.constant(distance, progress.stride.clone()), self.constant(distance, 0));
        let rest = self.terms.apply(self.pick(distance, Op::Mod, Op::BvUrem), &[distance, stride]);
        self.terms.equal(rest, zero)
    }

    /// What a round adds to the term, if that is a constant other than zero.
    fn stride(&mut self, term: TermId) -> Option<IBig> {
        let next = substitute(self.terms, term, self.variables.iter().map(|it| (it.now, it.next)));
        Linear::difference(self.terms, next, term).as_constant().filter(|step| !step.is_zero()).cloned()
    }

    fn at_first(&mut self, term: TermId) -> TermId {
        substitute(self.terms, term, self.variables.iter().map(|it| (it.now, it.anchor)))
    }

    fn is_fixed(&self, term: TermId) -> bool {
        let parts = self.terms.subterms([term]);
        self.variables.iter().all(|it| it.next == it.now || parts.binary_search(&it.now).is_err())
    }
}
