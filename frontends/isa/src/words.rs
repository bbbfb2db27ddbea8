//! Building bit-vector terms without the clutter that decoding leaves, such as `x + 0`.

use rustc_hash::FxHashMap;
use tribunal_ir::logic::linear::number;
use tribunal_ir::{IBig, Op, Sort, TermId, Terms, Value};

pub trait Words {
    fn width(&self, term: TermId) -> Option<u32>;
    fn small(&self, term: TermId) -> Option<u64>;
    /// A binary operator on two words of one width.
    fn word(&mut self, op: Op, a: TermId, b: TermId) -> TermId;
    fn offset(&mut self, base: TermId, distance: u64) -> TermId;
    fn extract(&mut self, word: TermId, high: u32, low: u32) -> TermId;
    /// Truncates, or extends with zeros.
    fn resize(&mut self, word: TermId, width: u32) -> TermId;
    /// Whether `address` is one of the `length` addresses from `start`.
    fn in_range(&mut self, address: TermId, start: TermId, length: TermId) -> TermId;
    /// `alignment` is a power of two.
    fn is_aligned(&mut self, word: TermId, alignment: u64) -> TermId;
    /// An integer term that is made of literals, as a word.
    fn adopt(&mut self, term: TermId, width: u32) -> Result<TermId, String>;
}

impl Words for Terms {
    fn width(&self, term: TermId) -> Option<u32> {
        if let Sort::BitVec(width) = self.sort(term) { Some(*width) } else { None }
    }

    fn small(&self, term: TermId) -> Option<u64> {
        number(self, term)?.try_into().ok()
    }

    fn word(&mut self, op: Op, a: TermId, b: TermId) -> TermId {
        let commutes = matches!(op, Op::BvAdd | Op::BvMul | Op::BvAnd | Op::BvOr | Op::BvXor);
        let (a, b) = if commutes && self.as_const(a).is_some() { (b, a) } else { (a, b) };
        let is_ones = matches!(self.as_const(b), Some(Value::Bits(bits)) if bits.signed() == IBig::NEG_ONE);
        match (&op, self.small(b)) {
            (Op::BvAdd | Op::BvSub | Op::BvOr | Op::BvXor | Op::BvShl | Op::BvLshr | Op::BvAshr, Some(0)) => a,
            (Op::BvAnd | Op::BvMul, Some(0)) => b,
            (Op::BvUlt, Some(0)) => Terms::FALSE,
            (Op::BvUle, _) if self.small(a) == Some(0) => Terms::TRUE,
            (Op::BvSub, _) if self.small(a) == Some(0) => self.apply(Op::BvNeg, &[b]),
            (Op::BvXor, _) if is_ones => self.apply(Op::BvNot, &[a]),
            (Op::BvAnd, _) if is_ones => a,
            (Op::BvAdd, Some(_)) if *self.op(a) == op && self.as_const(self.operands(a)[1]).is_some() => {
                let (base, earlier) = (self.operands(a)[0], self.operands(a)[1]);
                let total = self.apply(Op::BvAdd, &[earlier, b]);
                if self.small(total) == Some(0) { base } else { self.apply(op, &[base, total]) }
            }
            _ => self.apply(op, &[a, b]),
        }
    }

    fn offset(&mut self, base: TermId, distance: u64) -> TermId {
        let distance = self.bits(self.width(base).expect("addresses are words"), distance);
        self.word(Op::BvAdd, base, distance)
    }

    fn extract(&mut self, word: TermId, high: u32, low: u32) -> TermId {
        if self.width(word) == Some(high - low + 1) { word } else { self.apply(Op::Extract { high, low }, &[word]) }
    }

    fn resize(&mut self, word: TermId, width: u32) -> TermId {
        match width.checked_sub(self.width(word).expect("only words are resized")) {
            Some(more) => self.apply(Op::ZeroExtend(more), &[word]),
            None => self.extract(word, width - 1, 0),
        }
    }

    fn in_range(&mut self, address: TermId, start: TermId, length: TermId) -> TermId {
        let distance = self.word(Op::BvSub, address, start);
        self.word(Op::BvUlt, distance, length)
    }

    fn is_aligned(&mut self, word: TermId, alignment: u64) -> TermId {
        let bits @ 1.. = alignment.ilog2() else { return Terms::TRUE };
        let (low, zero) = (self.extract(word, bits - 1, 0), self.bits(bits, 0));
        self.equal(low, zero)
    }

    fn adopt(&mut self, term: TermId, width: u32) -> Result<TermId, String> {
        let (mut done, mut pending) = (FxHashMap::default(), vec![term]);
        while let Some(&next) = pending.last() {
            let (op, operands) = (self.op(next).clone(), self.operands(next).to_vec());
            let numbers = match op {
                Op::Ite => &operands[1..],
                Op::Const(Value::Int(_)) | Op::Add | Op::Sub | Op::Mul | Op::Neg => &operands[..],
                _ => return Err(format!("expected u{width}, found {}", spell(self.sort(term)))),
            };
            let Some(words) = numbers.iter().map(|it| done.get(it).copied()).collect::<Option<Vec<_>>>() else {
                pending.extend(numbers.iter().filter(|it| !done.contains_key(*it)));
                continue;
            };
            let word = match op {
                Op::Const(Value::Int(value)) => {
                    if value >= IBig::ONE << width as usize || value < IBig::NEG_ONE << (width as usize - 1) {
                        return Err(format!("{:.40} does not fit in {width} bits", value.to_string()));
                    }
                    self.bits(width, value)
                }
                Op::Ite => self.ite(operands[0], words[0], words[1]),
                Op::Neg => self.apply(Op::BvNeg, &words),
                _ => {
                    let op = [(Op::Add, Op::BvAdd), (Op::Sub, Op::BvSub)].into_iter().find(|pair| pair.0 == op);
                    let op = op.map_or(Op::BvMul, |pair| pair.1);
                    words[1..].iter().fold(words[0], |total, next| self.word(op.clone(), total, *next))
                }
            };
            done.insert(next, word);
            pending.pop();
        }
        Ok(done[&term])
    }
}

/// A sort as the source writes it.
pub fn spell(sort: &Sort) -> String {
    if let Sort::BitVec(width) = sort { format!("u{width}") } else { sort.to_string() }
}
