//! Lowered terms as cvc5's, and its values as the IR's.

use std::collections::BTreeMap;
use std::ffi::CString;

use cvc5_sys::{self as sys, Kind, Term};
use tribunal_adapter::{Result, array, error, number, tree};
use tribunal_ir::smtlib::{Lowering, trees};
use tribunal_ir::{Op, Sort, TermId, Terms, Value, VarId};

use crate::{checked, checked_text};

/// Owns every term that is made through it, until it is dropped.
pub struct Manager {
    pub raw: *mut sys::TermManager,
    pub theories: Theories,
    /// Definitions of the arrays that are filled with something other than a value.
    pub axioms: Vec<Term>,
    bound: BTreeMap<VarId, Term>,
    /// The datatype of terms with function symbols.
    tree: Option<sys::Sort>,
}

/// What the terms use so far. cvc5 is much quicker in a logic that has no more.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Theories {
    quantifiers: bool,
    arrays: bool,
    bit_vectors: bool,
    datatypes: bool,
    reals: bool,
    nonlinear: bool,
    conversions: bool,
}

impl Theories {
    pub fn logic(self) -> String {
        let when = |used, part| if used { part } else { "" };
        [
            when(!self.quantifiers, "QF_"),
            when(self.arrays, "A"),
            when(self.conversions || self.nonlinear, "UF"),
            when(self.bit_vectors, "BV"),
            when(self.datatypes, "DT"),
            if self.nonlinear { "N" } else { "L" },
            if self.reals { "IRA" } else { "IA" },
        ]
        .concat()
    }

    fn note(&mut self, terms: &Terms, term: TermId) {
        let varies = |operand: &&TermId| terms.as_const(**operand).is_none();
        let operands = terms.operands(term);
        match terms.op(term) {
            Op::Mul => self.nonlinear |= operands.iter().filter(varies).count() > 1,
            Op::Div | Op::Mod => self.nonlinear |= varies(&&operands[1]),
            Op::IntToBv(_) | Op::UnsignedToInt => self.conversions = true,
            _ => {}
        }
    }
}

impl Manager {
    pub fn new() -> Result<Manager> {
        // SAFETY: the call has no precondition.
        let raw = checked(unsafe { sys::term_manager_new() })?;
        Ok(Manager { raw, theories: Theories::default(), axioms: Vec::new(), bound: BTreeMap::new(), tree: None })
    }

    pub fn build(&mut self, lowering: &Lowering, term: TermId, operands: &[Term]) -> Result<Term> {
        let terms = lowering.terms();
        self.theories.note(terms, term);
        match terms.op(term) {
            Op::Const(value) => self.constant(value),
            Op::Var(_, var) if lowering.is_bound(*var) => self.bound_variable(terms, *var),
            Op::Var(..) => self.fresh(terms.sort(term)),
            Op::Forall(var) => {
                let bound = self.bound_variable(terms, *var)?;
                self.for_all(bound, operands[0])
            }
            Op::Fill(sort) => self.fill(sort, operands[0]),
            Op::Extract { high, low } => self.indexed(Kind::BitvectorExtract, &[*high, *low], operands[0]),
            Op::ZeroExtend(more) => self.indexed(Kind::BitvectorZeroExtend, &[*more], operands[0]),
            Op::SignExtend(more) => self.indexed(Kind::BitvectorSignExtend, &[*more], operands[0]),
            Op::IntToBv(width) => {
                self.theories.bit_vectors = true;
                self.indexed(Kind::IntToBitvector, &[*width], operands[0])
            }
            op @ (Op::Leaf | Op::NameOf | Op::Node(_) | Op::First | Op::Second) => self.on_trees(op, operands),
            op => self.apply(kind(op).ok_or_else(|| error(format!("{op:?} was not lowered")))?, operands),
        }
    }

    fn apply(&self, kind: Kind, operands: &[Term]) -> Result<Term> {
        // SAFETY: the operands belong to this manager, which is alive.
        checked(unsafe { sys::mk_term(self.raw, kind, operands.len(), operands.as_ptr()) })
    }

    fn on_trees(&mut self, op: &Op, operands: &[Term]) -> Result<Term> {
        let (sort, mut operands) = (self.sort(&Sort::Term)?, operands.to_vec());
        if let Op::Node(symbol) = op {
            let (code, bot) = (trees::code(symbol, operands.len()), self.constant(&Sort::Name.default_value())?);
            operands.resize(2, self.on_trees(&Op::Leaf, &[bot])?);
            operands.insert(0, self.constant(&Value::Int(code))?);
        }
        let (constructor, selector) = match op {
            Op::Leaf => (0, None),
            Op::NameOf => (0, Some(0)),
            Op::First => (1, Some(1)),
            Op::Second => (1, Some(2)),
            _ => (1, None),
        };
        // SAFETY: the sort is this manager's datatype, and has these constructors and selectors.
        let head = checked(unsafe {
            let constructor = sys::dt_get_constructor(sys::sort_get_datatype(sort), constructor);
            match selector {
                Some(selector) => sys::dt_sel_get_term(sys::dt_cons_get_selector(constructor, selector)),
                None => sys::dt_cons_get_term(constructor),
            }
        })?;
        let kind = if selector.is_some() { Kind::ApplySelector } else { Kind::ApplyConstructor };
        self.apply(kind, &[&[head], &operands[..]].concat())
    }

    fn declare_trees(&mut self) -> Result<sys::Sort> {
        let (name, symbol) = (self.sort(&Sort::Real)?, self.sort(&Sort::Int)?);
        self.theories.datatypes = true;
        // SAFETY: the manager is alive, and the sorts and declarations are its own.
        let sort = checked(unsafe {
            let datatype = sys::mk_dt_decl(self.raw, c"Term".as_ptr(), false);
            let [leaf, node] = [c"leaf", c"node"].map(|name| sys::mk_dt_cons_decl(self.raw, name.as_ptr()));
            sys::dt_cons_decl_add_selector(leaf, c"name".as_ptr(), name);
            sys::dt_cons_decl_add_selector(node, c"symbol".as_ptr(), symbol);
            sys::dt_cons_decl_add_selector_self(node, c"first".as_ptr());
            sys::dt_cons_decl_add_selector_self(node, c"second".as_ptr());
            sys::dt_decl_add_constructor(datatype, leaf);
            sys::dt_decl_add_constructor(datatype, node);
            sys::mk_dt_sort(self.raw, datatype)
        })?;
        Ok(*self.tree.insert(sort))
    }

    fn indexed(&self, kind: Kind, indices: &[u32], operand: Term) -> Result<Term> {
        // SAFETY: the operand and the operator belong to this manager, which is alive.
        unsafe {
            let op = checked(sys::mk_op(self.raw, kind, indices.len(), indices.as_ptr()))?;
            checked(sys::mk_term_from_op(self.raw, op, 1, &operand))
        }
    }

    fn for_all(&mut self, bound: Term, body: Term) -> Result<Term> {
        self.theories.quantifiers = true;
        self.apply(Kind::Forall, &[self.apply(Kind::VariableList, &[bound])?, body])
    }

    fn fresh(&mut self, sort: &Sort) -> Result<Term> {
        let sort = self.sort(sort)?;
        // SAFETY: the sort belongs to this manager, which is alive. Each call makes a new constant.
        checked(unsafe { sys::mk_const(self.raw, sort, c"v".as_ptr()) })
    }

    fn fresh_bound(&mut self, sort: &Sort) -> Result<Term> {
        let sort = self.sort(sort)?;
        // SAFETY: the sort belongs to this manager, which is alive. Each call makes a new variable.
        checked(unsafe { sys::mk_var(self.raw, sort, c"b".as_ptr()) })
    }

    fn bound_variable(&mut self, terms: &Terms, var: VarId) -> Result<Term> {
        if !self.bound.contains_key(&var) {
            let bound = self.fresh_bound(&terms.variable(var).sort)?;
            self.bound.insert(var, bound);
        }
        Ok(self.bound[&var])
    }

    /// If the cell reads a bound variable, the axiom is not closed and cvc5 refuses it.
    fn fill(&mut self, sort: &Sort, cell: Term) -> Result<Term> {
        let (index, _) = sort.index_and_element().expect("only arrays are filled");
        let array_sort = self.sort(sort)?;
        // SAFETY: the sort and the cell belong to this manager, which is alive.
        checked(unsafe { sys::mk_const_array(self.raw, array_sort, cell) }).or_else(|_not_a_value| {
            let (array, index) = (self.fresh(sort)?, self.fresh_bound(index)?);
            let holds_cell = self.apply(Kind::Equal, &[self.apply(Kind::Select, &[array, index])?, cell])?;
            let axiom = self.for_all(index, holds_cell)?;
            self.axioms.push(axiom);
            Ok(array)
        })
    }

    fn constant(&mut self, value: &Value) -> Result<Term> {
        let digits = CString::new(value.to_string()).map_err(error)?;
        self.sort(&value.sort())?;
        // SAFETY: the manager is alive and the digits outlive the call.
        checked(unsafe {
            match value {
                Value::Bool(truth) => sys::mk_boolean(self.raw, *truth),
                Value::Int(_) => sys::mk_integer(self.raw, digits.as_ptr()),
                Value::Real(_) => sys::mk_real(self.raw, digits.as_ptr()),
                Value::Bits(bits) => sys::mk_bv(self.raw, bits.width(), digits.as_ptr(), 10),
                _ => return Err(error("a constant was not lowered")),
            }
        })
    }

    /// Also notes the sort's theory.
    fn sort(&mut self, sort: &Sort) -> Result<sys::Sort> {
        // SAFETY: the manager is alive, and the sorts that are passed are its own.
        checked(unsafe {
            match sort {
                Sort::Bool => sys::get_boolean_sort(self.raw),
                Sort::Int | Sort::Range { .. } => sys::get_integer_sort(self.raw),
                Sort::Name | Sort::Real => {
                    self.theories.reals = true;
                    sys::get_real_sort(self.raw)
                }
                Sort::BitVec(width) => {
                    self.theories.bit_vectors = true;
                    sys::mk_bv_sort(self.raw, *width)
                }
                Sort::Array { index, element } => {
                    self.theories.arrays = true;
                    sys::mk_array_sort(self.raw, self.sort(index)?, self.sort(element)?)
                }
                Sort::Term => return self.tree.map_or_else(|| self.declare_trees(), Ok),
                Sort::Vector { .. } => return Err(error("a vector was not lowered")),
            }
        })
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        // SAFETY: the manager is alive, and nothing of it is used afterwards.
        unsafe { sys::term_manager_delete(self.raw) };
    }
}

/// # Safety
/// The term's manager is alive.
pub unsafe fn value(mut term: Term, sort: &Sort) -> Result<Value> {
    // SAFETY: the term and its children are alive. cvc5 reports a term of another form as an error.
    unsafe {
        match sort {
            Sort::Bool => checked(sys::term_get_boolean_value(term)).map(Value::Bool),
            Sort::Int => number(&checked_text(sys::term_get_integer_value(term))?, sort),
            Sort::BitVec(_) => number(&checked_text(sys::term_get_bv_value(term, 10))?, sort),
            Sort::Array { index, element } => {
                let mut writes = Vec::new();
                while !checked(sys::term_is_const_array(term))? {
                    if sys::term_get_kind(term) != Kind::Store {
                        return Err(error("the model has an array that is no default with exceptions"));
                    }
                    let child = |position| checked(sys::term_get_child(term, position));
                    writes.push((value(child(1)?, index)?, value(child(2)?, element)?));
                    term = child(0)?;
                }
                Ok(array(index, value(checked(sys::term_get_const_array_base(term))?, element)?, writes))
            }
            Sort::Term => {
                // The first child is the constructor.
                let is_leaf = checked(sys::term_get_num_children(term))? == 2;
                let sorts: &[Sort] = if is_leaf { &[Sort::Real] } else { &[Sort::Int, Sort::Term, Sort::Term] };
                let parts = (1..).zip(sorts).map(|(at, sort)| value(checked(sys::term_get_child(term, at))?, sort));
                tree(&parts.collect::<Result<Vec<_>>>()?)
            }
            _ => number(&checked_text(sys::term_get_real_value(term))?, sort),
        }
    }
}

fn kind(op: &Op) -> Option<Kind> {
    Some(match op {
        Op::Not => Kind::Not,
        Op::And => Kind::And,
        Op::Or => Kind::Or,
        Op::Ite => Kind::Ite,
        Op::Eq => Kind::Equal,
        Op::Lt => Kind::Lt,
        Op::Le => Kind::Leq,
        Op::Neg => Kind::Neg,
        Op::Add => Kind::Add,
        Op::Sub => Kind::Sub,
        Op::Mul => Kind::Mult,
        Op::Div => Kind::IntsDivisionTotal,
        Op::Mod => Kind::IntsModulusTotal,
        Op::BvNot => Kind::BitvectorNot,
        Op::BvNeg => Kind::BitvectorNeg,
        Op::BvAnd => Kind::BitvectorAnd,
        Op::BvOr => Kind::BitvectorOr,
        Op::BvXor => Kind::BitvectorXor,
        Op::BvAdd => Kind::BitvectorAdd,
        Op::BvSub => Kind::BitvectorSub,
        Op::BvMul => Kind::BitvectorMult,
        Op::BvUdiv => Kind::BitvectorUdiv,
        Op::BvUrem => Kind::BitvectorUrem,
        Op::BvSdiv => Kind::BitvectorSdiv,
        Op::BvSrem => Kind::BitvectorSrem,
        Op::BvShl => Kind::BitvectorShl,
        Op::BvLshr => Kind::BitvectorLshr,
        Op::BvAshr => Kind::BitvectorAshr,
        Op::BvUlt => Kind::BitvectorUlt,
        Op::BvUle => Kind::BitvectorUle,
        Op::BvSlt => Kind::BitvectorSlt,
        Op::BvSle => Kind::BitvectorSle,
        Op::Concat => Kind::BitvectorConcat,
        Op::UnsignedToInt => Kind::BitvectorUbvToInt,
        Op::Select => Kind::Select,
        Op::Store => Kind::Store,
        _ => return None,
    })
}
