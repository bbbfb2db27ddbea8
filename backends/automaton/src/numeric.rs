//! The automaton over integers, for one whose bit-vectors are only computed with as numbers.
//!
//! Each word becomes the integer that it stands for, and wrapping is spelt out, so both automata have
//! the same runs. Projection, interpolation and acceleration then apply, and no solver sees a circuit.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::logic::step::fresh;
use tribunal_ir::number_ops::{BitTest, DivEuclid};
use tribunal_ir::{Bits, IBig, Op, Rewriter, Sort, TermId, Terms, Value};
use tribunal_symbolic::{Linear, gcd, normalise};

use crate::automaton::{Automaton, Derivation, Edge};
use crate::context::Context;

/// A sum that may wrap more often than this is reduced by `mod`, and any other case by case.
const MAX_WRAPS: i8 = 3;

pub struct Numeric {
    /// Has the same points, edges and choices.
    pub automaton: Automaton,
    /// For each integer that stands for a word, that word, and whether it is read as signed.
    words: FxHashMap<TermId, (TermId, bool)>,
}

/// An integer term with its least and its greatest value.
#[derive(Clone)]
struct Bounded {
    term: TermId,
    low: IBig,
    high: IBig,
}

struct Translation {
    /// For each width, how many more operators read words as signed than as unsigned.
    votes: FxHashMap<u32, i64>,
    /// For each term of another sort, its counterpart.
    others: FxHashMap<TermId, TermId>,
    /// For each word that is no sum, an integer that is congruent to it.
    atoms: FxHashMap<TermId, Bounded>,
    words: FxHashMap<TermId, (TermId, bool)>,
}

impl Numeric {
    /// `None` if there are no words, or some are taken apart bit by bit.
    pub fn of(cx: &mut Context, automaton: &Automaton) -> Option<Numeric> {
        let variables = automaton.points.iter().flat_map(|point| &automaton.variables[*point]).copied().collect_vec();
        let inputs = automaton.inputs.iter().flatten().chain(&variables).copied();
        let parts = cx.terms.subterms(automaton.edges.iter().flat_map(Edge::terms).chain(inputs));
        parts.iter().find(|part| width(&cx.terms, **part).is_some())?;
        let (others, atoms, words) = Default::default();
        let mut it = Translation { votes: votes(&cx.terms, &parts), others, atoms, words };
        let variables = variables.into_iter().unique().filter(|it| width(&cx.terms, *it).is_some()).collect_vec();
        let numbers = variables.iter().map(|variable| it.declare(&mut cx.terms, *variable)).collect_vec();
        for copy in 1..automaton.edges.iter().map(|edge| edge.sources.len()).max()? {
            for (word, number) in cx.copies(&variables, copy).into_iter().zip(cx.copies(&numbers, copy)) {
                it.pair(&cx.terms, word, number);
            }
        }
        let terms = &mut cx.terms;
        parts.into_iter().try_for_each(|part| it.add(terms, part))?;
        let edges = automaton.edges.iter().zip(&automaton.inputs).map(|(edge, inputs)| {
            let mut guards = vec![it.others[&edge.guard]];
            for Bounded { term, low, high } in inputs.iter().filter_map(|input| it.atoms.get(input)).cloned() {
                guards.push(terms.between(term, low, high));
            }
            let (guard, updates) = (terms.and(guards), it.values(terms, &edge.updates));
            let guard = Rewriter::default().rewrite(terms, guard, normalise);
            Edge { guard, updates, choices: it.values(terms, &edge.choices), ..edge.clone() }
        });
        let edges = edges.collect();
        let mut variables = vec![Vec::new(); automaton.variables.len()];
        automaton.points.iter().for_each(|point| variables[*point] = it.values(terms, &automaton.variables[*point]));
        let hints = vec![Vec::new(); variables.len()];
        Some(Numeric { automaton: Automaton::new(cx, variables, hints, edges), words: it.words })
    }

    /// Labels of this automaton, said of the words.
    pub fn labels(&self, cx: &mut Context, labels: &[TermId]) -> Vec<TermId> {
        let mut rewriter = Rewriter::default();
        for (number, &(word, is_signed)) in self.words.iter().sorted() {
            rewriter.set(*number, cx.terms.apply(if is_signed { Op::SignedToInt } else { Op::UnsignedToInt }, &[word]));
        }
        cx.rewrite(labels, &mut rewriter)
    }

    /// Makes words of the choices that stand for words.
    pub fn restore(&self, terms: &Terms, derivation: &mut Derivation) {
        for firing in derivation {
            for (choice, value) in self.automaton.edges[firing.edge].choices.iter().zip(&mut firing.choices) {
                let width = self.words.get(choice).and_then(|(word, _)| width(terms, *word));
                if let Some((width, number)) = width.zip(value.as_int()) {
                    *value = Value::Bits(Bits::new(width, number.clone()));
                }
            }
        }
    }
}

fn width(terms: &Terms, term: TermId) -> Option<u32> {
    if let Sort::BitVec(width) = terms.sort(term) { Some(*width) } else { None }
}

fn power(bits: u32) -> IBig {
    IBig::ONE << bits as usize
}

fn least(width: u32, is_signed: bool) -> IBig {
    if is_signed { -power(width - 1) } else { IBig::ZERO }
}

/// Whether the operator reads its first operand as signed, if that matters to it.
fn signedness(op: &Op) -> Option<bool> {
    match op {
        Op::BvSlt | Op::BvSle | Op::BvSdiv | Op::BvSrem | Op::BvAshr | Op::SignExtend(_) | Op::SignedToInt => {
            Some(true)
        }
        Op::BvUlt | Op::BvUle | Op::BvUdiv | Op::BvUrem | Op::BvLshr | Op::ZeroExtend(_) | Op::UnsignedToInt => {
            Some(false)
        }
        _ => None,
    }
}

fn votes(terms: &Terms, parts: &[TermId]) -> FxHashMap<u32, i64> {
    let vote = |part: &TermId| {
        let vote = if signedness(terms.op(*part))? { 1 } else { -1 };
        Some((width(terms, terms.operands(*part)[0])?, vote))
    };
    parts.iter().filter_map(vote).into_grouping_map().sum().into_iter().collect()
}

fn apply(terms: &mut Terms, op: Op, operands: &[TermId]) -> TermId {
    normalise(terms, &op, operands).unwrap_or_else(|| terms.apply(op, operands))
}

impl Bounded {
    /// Divides by a positive constant.
    fn divided(self, terms: &mut Terms, op: Op, divisor: IBig) -> Bounded {
        let (low, high) = match op {
            Op::Div => (self.low.div_euclid(&divisor), self.high.div_euclid(&divisor)),
            Op::Quot => (self.low / &divisor, self.high / &divisor),
            Op::Mod => (IBig::ZERO, &divisor - 1),
            _ => (1 - &divisor, &divisor - 1),
        };
        let divisor = terms.int(divisor);
        Bounded { term: apply(terms, op, &[self.term, divisor]), low, high }
    }

    /// The congruent number that a word of this width stands for.
    fn wrapped(self, terms: &mut Terms, width: u32, is_signed: bool) -> Bounded {
        let (low, size, form) = (least(width, is_signed), power(width), Linear::of(terms, self.term));
        let [first, last] = [&self.low, &self.high].map(|end| (end - &low).div_euclid(&size));
        let less = |terms: &mut Terms, wraps: &IBig| form.clone().offset(-wraps * &size).term(terms);
        if first == last {
            return Bounded {
                term: less(terms, &first),
                low: self.low - &first * &size,
                high: self.high - first * size,
            };
        }
        let term = if &last - &first >= MAX_WRAPS.into() {
            let operands = [form.clone().offset(-&low).term(terms), terms.int(size.clone())];
            let rest = apply(terms, Op::Mod, &operands);
            Linear::of(terms, rest).offset(low.clone()).term(terms)
        } else {
            let (mut term, mut wraps) = (less(terms, &first), first);
            while wraps < last {
                wraps += 1;
                let (limit, above) = (terms.int(&low + &wraps * &size), less(terms, &wraps));
                let is_below = apply(terms, Op::Lt, &[self.term, limit]);
                term = terms.ite(is_below, term, above);
            }
            term
        };
        Bounded { term, high: &low + size - 1, low }
    }
}

impl Translation {
    fn is_signed(&self, width: u32) -> bool {
        self.votes.get(&width).is_some_and(|votes| *votes > 0)
    }

    fn declare(&mut self, terms: &mut Terms, word: TermId) -> TermId {
        let name = terms.variable(terms.as_var(word).expect("it is a variable").1).name.clone();
        let number = fresh(terms, &name, Sort::Int);
        self.pair(terms, word, number);
        number
    }

    fn pair(&mut self, terms: &Terms, word: TermId, number: TermId) {
        let width = width(terms, word).expect("it is a word");
        let low = least(width, self.is_signed(width));
        self.atoms.insert(word, Bounded { term: number, high: &low + power(width) - 1, low });
        self.words.insert(number, (word, self.is_signed(width)));
    }

    /// An integer that is congruent to the word.
    fn sum(&self, terms: &mut Terms, word: TermId) -> Bounded {
        let width = width(terms, word).expect("it is a word");
        let form = Linear::of(terms, word).map(|number| Bits::new(width, number.clone()).signed());
        let mut sum = Linear::constant(form.constant.clone());
        let (mut low, mut high) = (form.constant.clone(), form.constant.clone());
        for (atom, weight) in form.parts() {
            let part = &self.atoms[atom];
            let ends = [&part.low * weight, &part.high * weight];
            low += ends.iter().min().expect("there are two");
            high += ends.iter().max().expect("there are two");
            sum = sum.plus(weight, &Linear::of(terms, part.term));
        }
        Bounded { term: sum.term(terms), low, high }
    }

    /// The word's value, read as variables of its width are unless `is_signed` says how.
    fn number(&self, terms: &mut Terms, word: TermId, is_signed: Option<bool>) -> Bounded {
        let width = width(terms, word).expect("it is a word");
        self.sum(terms, word).wrapped(terms, width, is_signed.unwrap_or(self.is_signed(width)))
    }

    fn values(&self, terms: &mut Terms, parts: &[TermId]) -> Vec<TermId> {
        let value =
            |part: &TermId| self.others.get(part).copied().unwrap_or_else(|| self.number(terms, *part, None).term);
        parts.iter().map(value).collect()
    }

    /// Translates a term whose operands have been.
    fn add(&mut self, terms: &mut Terms, part: TermId) -> Option<()> {
        let (op, operands) = (terms.op(part).clone(), terms.operands(part).to_vec());
        if width(terms, part).is_some() {
            if self.atoms.contains_key(&part) || Linear::of(terms, part) != Linear::atom(part) {
                return Some(());
            }
            if operands.is_empty() {
                self.declare(terms, part);
            } else {
                self.atoms.insert(part, self.atom(terms, &op, &operands)?);
            }
            return Some(());
        }
        let reads_words = operands.iter().any(|operand| width(terms, *operand).is_some());
        let mut numbers = || operands.iter().map(|word| self.number(terms, *word, signedness(&op)).term).collect_vec();
        let (op, operands) = match op {
            Op::BvUlt | Op::BvSlt => (Op::Lt, numbers()),
            Op::BvUle | Op::BvSle => (Op::Le, numbers()),
            Op::Eq if reads_words => (Op::Eq, numbers()),
            Op::UnsignedToInt | Op::SignedToInt => (Op::Add, [numbers(), vec![terms.int(0)]].concat()),
            _ if reads_words || matches!(terms.sort(part).scalar(), Sort::BitVec(_)) => return None,
            _ => (op, self.values(terms, &operands)),
        };
        self.others.insert(part, if operands.is_empty() { part } else { apply(terms, op, &operands) });
        Some(())
    }

    /// The sum of two words, if the first is zero in all the bits that the second can have.
    fn packed(&self, terms: &mut Terms, upper: TermId, lower: TermId) -> Option<Bounded> {
        let (form, lower) = (Linear::of(terms, upper), self.number(terms, lower, Some(false)));
        (gcd(&form.content(), &form.constant).trailing_zeros()? >= lower.high.bit_len()).then_some(())?;
        let upper = self.sum(terms, upper);
        Some(Bounded {
            term: terms.sum([upper.term, lower.term]),
            low: upper.low + lower.low,
            high: upper.high + lower.high,
        })
    }

    fn atom(&self, terms: &mut Terms, op: &Op, operands: &[TermId]) -> Option<Bounded> {
        let constant = match operands.last().and_then(|last| terms.as_const(*last)) {
            Some(Value::Bits(bits)) if signedness(op) == Some(true) && *op != Op::BvAshr => Some(bits.signed()),
            Some(Value::Bits(bits)) => Some(bits.unsigned()),
            _ => None,
        };
        let (word, divisor) = (operands[0], constant.clone().filter(|divisor| *divisor > IBig::ZERO));
        let (division, divisor) = match (op, operands) {
            (Op::Ite, &[condition, then, otherwise]) => {
                let [a, b] = [then, otherwise].map(|branch| self.number(terms, branch, None));
                let term = terms.ite(self.others[&condition], a.term, b.term);
                return Some(Bounded { term, low: a.low.min(b.low), high: a.high.max(b.high) });
            }
            (Op::ZeroExtend(_) | Op::SignExtend(_), _) => return Some(self.number(terms, word, signedness(op))),
            (Op::Concat, &[_, lower]) => {
                let (upper, scale) = (self.sum(terms, word), power(width(terms, lower)?));
                let lower = self.number(terms, lower, Some(false));
                let term = Linear::of(terms, lower.term).plus(&scale, &Linear::of(terms, upper.term)).term(terms);
                return Some(Bounded {
                    term,
                    low: upper.low * &scale + lower.low,
                    high: upper.high * scale + lower.high,
                });
            }
            (Op::BvOr | Op::BvXor, &[a, b]) => return self.packed(terms, a, b).or_else(|| self.packed(terms, b, a)),
            (Op::BvNot, _) => {
                let Bounded { term, low, high } = self.sum(terms, word);
                let term = Linear::of(terms, term).negated().offset(-1).term(terms);
                return Some(Bounded { term, low: -high - 1, high: -low - 1 });
            }
            (Op::Extract { low, .. }, _) => return Some(self.sum(terms, word).divided(terms, Op::Div, power(*low))),
            (Op::BvLshr | Op::BvAshr, _) => {
                (Op::Div, power(constant?.min(width(terms, word)?.into()).try_into().ok()?))
            }
            (Op::BvUdiv, _) => (Op::Div, divisor?),
            (Op::BvUrem, _) => (Op::Mod, divisor?),
            (Op::BvSdiv, _) => (Op::Quot, divisor?),
            (Op::BvSrem, _) => (Op::Rem, divisor?),
            (Op::BvAnd, _) => {
                (Op::Mod, Some(divisor? + 1).filter(|size: &IBig| *size == IBig::ONE << (size.bit_len() - 1))?)
            }
            _ => return None,
        };
        Some(self.number(terms, word, signedness(op)).divided(terms, division, divisor))
    }
}

#[cfg(test)]
mod tests {
    use tribunal_symbolic::Valuation;

    use super::*;

    fn word(terms: &mut Terms, rng: &mut fastrand::Rng, leaves: [TermId; 2], depth: u8) -> TermId {
        use Op::*;
        if depth == 0 {
            return leaves[rng.usize(..2)];
        }
        let [a, b] = [(); 2].map(|()| word(terms, rng, leaves, depth - 1));
        let constant = terms.bits(4, rng.u8(..16));
        match rng.u8(..6) {
            0 => terms.apply(rng.choice([BvAdd, BvSub, BvOr, BvXor]).unwrap(), &[a, b]),
            1 => terms.apply(rng.choice([BvNot, BvNeg]).unwrap(), &[a]),
            2 => {
                let test = terms.apply(rng.choice([Eq, BvUlt, BvUle, BvSlt, BvSle]).unwrap(), &[a, b]);
                terms.ite(test, constant, b)
            }
            3 => {
                let (op, low) = (rng.choice([ZeroExtend(4), SignExtend(4), Concat]).unwrap(), rng.u32(..5));
                let wide = terms.apply(op.clone(), &[a, b][..if op == Concat { 2 } else { 1 }]);
                terms.apply(Extract { high: low + 3, low }, &[wide])
            }
            _ => {
                let op = rng.choice([BvAdd, BvMul, BvShl, BvLshr, BvAshr, BvUdiv, BvUrem, BvSdiv, BvSrem, BvAnd]);
                terms.apply(op.unwrap(), &[a, constant])
            }
        }
    }

    #[test]
    fn a_word_and_its_number_have_the_same_value() {
        let mut translated = 0;
        for seed in 0..600 {
            let (terms, rng, is_signed) = (&mut Terms::default(), &mut fastrand::Rng::with_seed(seed), seed % 2 == 0);
            let leaves = ["x", "y"].map(|name| fresh(terms, name, Sort::BitVec(4)));
            let (root, (others, atoms, words)) = (word(terms, rng, leaves, 2), Default::default());
            let mut it = Translation { votes: [(4, i64::from(is_signed))].into_iter().collect(), others, atoms, words };
            let parts = terms.subterms([root, leaves[0], leaves[1]]);
            let Some(()) = parts.into_iter().try_for_each(|part| it.add(terms, part)) else { continue };
            let (number, unknowns) = (it.number(terms, root, None), it.values(terms, &leaves));
            let read = |bits: &Bits| if is_signed { bits.signed() } else { bits.unsigned() };
            for (x, y) in (0..16).cartesian_product(0..16) {
                let given = [Bits::new(4, x), Bits::new(4, y)];
                let numbers = unknowns.iter().copied().zip(given.iter().map(|bits| Value::Int(read(bits))));
                let mut model: Valuation =
                    leaves.into_iter().zip(given.clone().map(Value::Bits)).chain(numbers).collect();
                let Ok(Value::Bits(expected)) = model.value(terms, root) else { panic!() };
                assert_eq!(model.number(terms, number.term), Ok(read(&expected)), "seed {seed} at {x}, {y}");
                assert!(number.low <= read(&expected) && read(&expected) <= number.high, "seed {seed}");
            }
            translated += 1;
        }
        assert!(translated > 250, "{translated}");
    }
}
