//! Most guards and literals compare a few cells, and are decided sooner than an evaluator is set up.

use tribunal_ir::{Op, TermId, Terms, Value};

/// Shared parts are visited each time, so only this many are.
const MAX_VISITS: u32 = 64;

struct Reader<'v, Leaf> {
    terms: &'v Terms,
    leaf: Leaf,
    visits: u32,
}

/// The term's value, if it is that simple.
pub fn glance<'v>(terms: &'v Terms, term: TermId, leaf: impl Fn(&Op) -> Option<&'v Value>) -> Option<Value> {
    Reader { terms, leaf, visits: 0 }.value(term).cloned()
}

impl<'v, Leaf: Fn(&Op) -> Option<&'v Value>> Reader<'v, Leaf> {
    fn value(&mut self, term: TermId) -> Option<&'v Value> {
        self.visits = Some(self.visits + 1).filter(|visits| *visits <= MAX_VISITS)?;
        let truth = match (self.terms.op(term), self.terms.operands(term)) {
            (Op::Const(value), _) => return Some(value),
            (leaf @ Op::Var(..), _) => return (self.leaf)(leaf),
            (Op::Select, &[array, index]) => {
                let Value::Array(array) = self.value(array)? else { return None };
                return Some(array.get(self.value(index)?));
            }
            (Op::Ite, &[test, then, otherwise]) => {
                let holds = self.value(test)?.is_true();
                return self.value(if holds { then } else { otherwise });
            }
            (Op::Not, &[inner]) => !self.value(inner)?.is_true(),
            (Op::And, parts) => !self.any_is(parts, false)?,
            (Op::Or, parts) => self.any_is(parts, true)?,
            (Op::Eq, &[a, b]) => {
                let a = self.value(a).filter(|it| !matches!(it, Value::Array(_) | Value::Vector(_)))?;
                a == self.value(b)?
            }
            (Op::Lt, &[a, b]) => self.value(a)?.as_int()? < self.value(b)?.as_int()?,
            (Op::Le, &[a, b]) => self.value(a)?.as_int()? <= self.value(b)?.as_int()?,
            _ => return None,
        };
        Some(if truth { &Value::Bool(true) } else { &Value::Bool(false) })
    }

    fn any_is(&mut self, parts: &[TermId], truth: bool) -> Option<bool> {
        parts.iter().try_fold(false, |found, part| Some(found || self.value(*part)?.is_true() == truth))
    }
}
