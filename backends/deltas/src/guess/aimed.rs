//! Candidates that come from the claim. They speak of the start, so a run of loops needs only the last one's.

use itertools::Itertools;
use tribunal_ir::symbolic::{Linear, sum_term};
use tribunal_ir::{IBig, Op, TermId};

use super::memory::writes;
use super::{Guesser, Progress, Round, Variable};
use crate::aims::Sweep;

/// For a pointer that moves, the address between the cells that earlier rounds reached and the rest.
#[derive(Clone, Copy)]
struct Edge {
    address: TermId,
    is_rising: bool,
    is_written: bool,
}

impl Guesser<'_> {
    pub(super) fn aim(&mut self, round: &Round, progress: &[Progress]) {
        let pairs = self.edges(round).into_iter().cartesian_product(&round.aims.sweeps);
        let fits = |(edge, sweep): &(Edge, &Sweep)| {
            self.terms.sort(edge.address) == self.terms.sort(sweep.base) && edge.is_written == sweep.is_written
        };
        let pairs = pairs.filter(fits).collect_vec();
        pairs.iter().array_combinations().for_each(|[leader, follower]| self.in_step(*leader, *follower));
        let rank = |sweep: &Sweep| (sweep.goal.is_some(), sweep.is_written);
        let best = pairs.iter().map(|(_, sweep)| rank(sweep)).max();
        for (edge, sweep) in pairs.iter().filter(|(_, sweep)| sweep.goal.is_none() || Some(rank(sweep)) == best) {
            let fact = self.swept(edge.address, edge.is_rising, sweep);
            if Some(rank(sweep)) == best { &mut self.guesses.aimed } else { &mut self.guesses.others }.extend(fact);
        }
        let frames = round.aims.frames.iter().copied().filter(|frame| !self.is_fixed(*frame)).collect_vec();
        self.guesses.frames.extend(frames);
        progress.iter().for_each(|progress| self.follow_tables(round, progress));
    }

    fn edges(&mut self, round: &Round) -> Vec<Edge> {
        let results = self.variables.iter().map(|it| it.next).chain([round.after.reached]);
        let selects = self.terms.subterms(results).into_iter().filter(|part| *self.terms.op(*part) == Op::Select);
        let stored =
            self.variables.iter().flat_map(|it| writes(self.terms, it.next)).map(|(address, _)| (address, true));
        let addresses = stored.chain(selects.map(|select| (self.terms.operands(select)[1], false)));
        let sums = addresses
            .filter(|(it, _)| self.is_number(*it))
            .map(|(it, is_written)| (Linear::of(self.terms, &[(it, IBig::ONE)]), is_written));
        let (sums, mut edges) = (sums.collect_vec(), Vec::new());
        for &(ref sum, is_written) in sums.iter().unique_by(|(sum, _)| sum.parts.clone()) {
            let offsets =
                sums.iter().filter(|(other, _)| other.parts == sum.parts).map(|(other, _)| other.constant.clone());
            let (Some((least, most)), address) = (offsets.minmax().into_option(), sum_term(sum, self.terms)) else {
                continue;
            };
            let Some(is_rising) = self.stride(address).map(|step| step > IBig::ZERO) else { continue };
            let edge = Linear { constant: if is_rising { least } else { most + 1 }, ..sum.clone() };
            edges.push(Edge { address: sum_term(&edge, self.terms), is_rising, is_written });
        }
        edges
    }

    /// Two pointers are equally far into their ranges.
    fn in_step(&mut self, (leader, first): (Edge, &Sweep), (follower, second): (Edge, &Sweep)) {
        let sort = self.terms.sort(leader.address);
        if leader.address == follower.address || first.base == second.base || self.terms.sort(follower.address) != sort
        {
            return;
        }
        let mut pointers = self.variables.iter().map(|it| it.now).filter(|it| self.terms.sort(*it) == sort);
        if let Some(pointer) =
            pointers.find(|it| Linear::difference(self.terms, follower.address, *it).as_constant().is_some())
        {
            let parts = [(pointer, 1), (follower.address, -1), (leader.address, 1), (first.base, -1), (second.base, 1)];
            let value = self.sum(&parts.map(|(term, factor)| (term, IBig::from(factor))));
            self.guesses.equations.insert(0, self.terms.equal(pointer, value));
        }
    }

    /// The edge is within the range, and the goal holds of the part that is behind it.
    fn swept(&mut self, edge: TermId, is_rising: bool, sweep: &Sweep) -> Option<TermId> {
        let (mut reach, mut facts) = (self.minus(edge, sweep.base), Vec::new());
        if sweep.scale > 1 {
            let scale = self.constant(reach, sweep.scale);
            reach = self.terms.apply(self.pick(reach, Op::Div, Op::BvUdiv), &[reach, scale]);
        }
        facts.extend(sweep.bound.map(|bound| self.at_most(reach, bound)));
        let end = sweep.bound.unwrap_or_else(|| self.constant(reach, -1));
        let measure = if is_rising { self.minus(end, reach) } else { reach };
        self.guesses.measures.push(measure);
        if let Some(goal) = sweep.goal {
            let &[lo, _, body] = self.terms.operands(goal) else { return None };
            let range = if is_rising { [lo, reach] } else { [reach, sweep.bound?] };
            facts.push(self.terms.apply(self.terms.op(goal).clone(), &[range[0], range[1], body]));
        }
        Some(self.terms.and(facts))
    }

    /// A place that follows no stride may take the entries of a table in turn, as a sum or a list's node does.
    fn follow_tables(&mut self, round: &Round, progress: &Progress) {
        let is_loose =
            |it: &Variable| it.next != it.now && progress.followers.iter().all(|(other, _)| other.now != it.now);
        let loose = self.variables.iter().copied().filter(is_loose).collect_vec();
        let rounds = match progress.stride.is_one() {
            true => progress.distance,
            false => {
                let stride = self.constant(progress.distance, progress.stride.clone());
                self.terms.apply(self.pick(stride, Op::Div, Op::BvUdiv), &[progress.distance, stride])
            }
        };
        for (variable, &table) in loose.into_iter().cartesian_product(&round.aims.tables) {
            let Ok(entry) = self.terms.try_apply(Op::Select, &[table, rounds]) else { continue };
            if self.terms.sort(entry) != self.terms.sort(variable.now)
                || self.terms.subterms([variable.next]).len() == 1
            {
                continue;
            }
            self.guesses.others.push(self.terms.equal(variable.now, entry));
            for bound in round.aims.sweeps.iter().filter_map(|sweep| sweep.bound).unique() {
                if self.terms.sort(bound) == self.terms.sort(rounds) {
                    let (is_within, left) = (self.at_most(rounds, bound), self.minus(bound, rounds));
                    self.guesses.others.push(is_within);
                    self.guesses.measures.push(left);
                }
            }
        }
    }
}
