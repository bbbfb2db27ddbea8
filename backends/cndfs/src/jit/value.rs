//! Expressions and fields as Cranelift values.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use cranelift_frontend::FunctionBuilder;
use rustc_hash::FxHashMap;

use crate::layout::{Field, Layout};
use crate::program::{Expr, Op, Program};

pub const TRUSTED: MemFlagsData = MemFlagsData::trusted();

pub struct Values<'a> {
    pub builder: FunctionBuilder<'a>,
    pub program: &'a Program,
    pub layout: &'a Layout,
    pub state: Value,
    /// What has been computed on every path to the current block, and in which order.
    known: FxHashMap<Known, Value>,
    history: Vec<Known>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Known {
    Expr(Expr),
    Word(usize),
}

impl<'a> Values<'a> {
    pub fn new(builder: FunctionBuilder<'a>, program: &'a Program, layout: &'a Layout, state: Value) -> Values<'a> {
        Values { builder, program, layout, state, known: FxHashMap::default(), history: Vec::new() }
    }

    pub fn checkpoint(&self) -> usize {
        self.history.len()
    }

    /// Forgets what a branch computed.
    pub fn restore(&mut self, checkpoint: usize) {
        self.history.drain(checkpoint..).for_each(|known| _ = self.known.remove(&known));
    }

    pub fn constant(&mut self, value: u64) -> Value {
        self.builder.ins().iconst(I64, value as i64)
    }

    /// A binary operator whose second operand is a constant.
    pub fn with(&mut self, op: Op, a: Value, constant: u64) -> Value {
        match (op, constant) {
            (Op::Add | Op::Sub | Op::Or | Op::Shl | Op::Lshr, 0) | (Op::And, u64::MAX) | (Op::Mul, 1) => a,
            _ => {
                let b = self.constant(constant);
                self.binary(op, a, b)
            }
        }
    }

    pub fn word(&mut self, word: usize) -> Value {
        self.known.get(&Known::Word(word)).copied().unwrap_or_else(|| {
            let value = self.builder.ins().load(I64, TRUSTED, self.state, word as i32 * 8);
            self.remember(Known::Word(word), value)
        })
    }

    pub fn of(&mut self, root: Expr) -> Value {
        let (exprs, mut pending) = (&self.program.exprs, vec![root]);
        while let Some(&expr) = pending.last() {
            if !self.known.contains_key(&Known::Expr(expr)) && exprs.as_constant(expr).is_none() {
                let is_missing = |operand: &&Expr| {
                    exprs.as_constant(**operand).is_none() && !self.known.contains_key(&Known::Expr(**operand))
                };
                if let Some(missing) = exprs.operands(expr).iter().find(is_missing) {
                    pending.push(*missing);
                    continue;
                }
                let value = self.compute(expr);
                self.remember(Known::Expr(expr), value);
            }
            pending.pop();
        }
        self.ready(root)
    }

    /// The byte offset of a cell's word from the field's first, and the cell's shift within that word.
    pub fn locate(&mut self, field: &Field, index: Value) -> (Option<Value>, Value) {
        let (offset, within) = if field.is_in_one_word {
            (None, index)
        } else {
            let word = self.with(Op::Lshr, index, field.per_word_log.into());
            (Some(self.with(Op::Shl, word, 3)), self.with(Op::And, index, (1 << field.per_word_log) - 1))
        };
        let scaled = self.with(Op::Mul, within, field.window.bits.into());
        (offset, self.with(Op::Add, scaled, field.shift.into()))
    }

    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        let ins = self.builder.ins();
        let condition = match op {
            Op::Add => return ins.iadd(a, b),
            Op::Sub => return ins.isub(a, b),
            Op::Mul => return ins.imul(a, b),
            Op::MulHigh => return ins.smulhi(a, b),
            Op::Quot => return ins.sdiv(a, b),
            Op::Rem => return ins.srem(a, b),
            Op::Udiv => return ins.udiv(a, b),
            Op::Urem => return ins.urem(a, b),
            Op::And => return ins.band(a, b),
            Op::Or => return ins.bor(a, b),
            Op::Xor => return ins.bxor(a, b),
            Op::Shl => return ins.ishl(a, b),
            Op::Lshr => return ins.ushr(a, b),
            Op::Ashr => return ins.sshr(a, b),
            Op::Umin => return ins.umin(a, b),
            Op::Eq => IntCC::Equal,
            Op::Ne => IntCC::NotEqual,
            Op::Lt => IntCC::SignedLessThan,
            Op::Le => IntCC::SignedLessThanOrEqual,
            Op::Ult => IntCC::UnsignedLessThan,
            Op::Ule => IntCC::UnsignedLessThanOrEqual,
            Op::Const(_) | Op::Read(_) | Op::Choice(..) | Op::Ite => unreachable!("{op:?} is not binary"),
        };
        let truth = ins.icmp(condition, a, b);
        self.builder.ins().uextend(I64, truth)
    }

    /// Constants are made afresh, since holding one in a register costs more than loading it.
    fn ready(&mut self, expr: Expr) -> Value {
        match self.program.exprs.as_constant(expr) {
            Some(value) => self.constant(value as u64),
            None => self.known[&Known::Expr(expr)],
        }
    }

    fn compute(&mut self, expr: Expr) -> Value {
        let (op, [a, b, c]) = *self.program.exprs.node(expr);
        match op {
            Op::Read(variable) => self.read(&self.layout.fields[variable], a),
            Op::Ite => {
                let [condition, then, otherwise] = [a, b, c].map(|operand| self.ready(operand));
                self.builder.ins().select(condition, then, otherwise)
            }
            _ => {
                let [a, b] = [a, b].map(|operand| self.ready(operand));
                self.binary(op, a, b)
            }
        }
    }

    fn read(&mut self, field: &Field, index: Expr) -> Value {
        if field.window.bits == 0 {
            return self.constant(field.window.first as u64);
        }
        let shifted = if let Some(index) = self.program.exprs.as_constant(index) {
            let (word, shift) = field.locate(index as usize);
            let word = self.word(word);
            self.with(Op::Lshr, word, shift.into())
        } else {
            let index = self.ready(index);
            let (offset, shift) = self.locate(field, index);
            let word = match offset {
                Some(offset) => {
                    let address = self.binary(Op::Add, self.state, offset);
                    self.builder.ins().load(I64, TRUSTED, address, field.word as i32 * 8)
                }
                None => self.word(field.word),
            };
            self.binary(Op::Lshr, word, shift)
        };
        let code = self.with(Op::And, shifted, field.window.mask());
        if field.interval().is_some() {
            return self.with(Op::Add, code, field.window.first as u64);
        }
        let turned = self.with(Op::Add, code, field.window.first.wrapping_sub(field.declared.first) as u64);
        let offset = self.with(Op::And, turned, field.declared.mask());
        self.with(Op::Add, offset, field.declared.first as u64)
    }

    fn remember(&mut self, known: Known, value: Value) -> Value {
        self.known.insert(known, value);
        self.history.push(known);
        value
    }
}
