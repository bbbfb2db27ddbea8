//! Recursive definitions. For each choice of its other arguments, one is a table over its measure: an array that no
//! rule writes, with an assumption that says what each entry holds.

use std::cell::RefCell;

use itertools::Itertools;
use tribunal_ir::{Op, Rewriter, Sort, TermId, Terms};

use super::{Elaborator, Name, Recursion};
use crate::Result;
use crate::evaluated::wherever;
use crate::words::Words;

#[derive(Default)]
pub struct Tables {
    all: RefCell<Vec<Table>>,
    /// The table whose entries are being defined.
    open: RefCell<Option<Table>>,
}

#[derive(Clone)]
struct Table {
    name: Name,
    /// The table's own measure is among them, as zero.
    arguments: Vec<TermId>,
    array: TermId,
}

/// What makes a table stand for its definition.
pub struct Defined {
    pub name: Name,
    /// A variable that the claim holds for whatever it is.
    pub entry: TermId,
    pub assumption: TermId,
    /// Says that the calls for `entry` have smaller measures.
    pub decreases: TermId,
}

impl Tables {
    pub fn arrays(&self) -> Vec<TermId> {
        self.all.borrow().iter().map(|table| table.array).collect()
    }
}

impl Elaborator<'_> {
    pub(super) fn look_up(&mut self, name: &Name, recursion: &Recursion, mut arguments: Vec<TermId>) -> Result<TermId> {
        let tables = self.names.tables().ok_or_else(|| name.error("a recursive definition needs a machine"))?;
        let bits = self.names.word_width();
        let measure = std::mem::replace(&mut arguments[recursion.measure], self.terms.bits(bits, 0));
        let measure = self.coerce(measure, &Sort::BitVec(bits), &name.extent)?;
        if let Some(open) = &*tables.open.borrow() {
            let position = |name: &Name| self.definitions[&name.text].body.extent.start;
            if open.name.text == name.text && open.arguments != arguments {
                return Err(name.error("a recursive call may change only the parameter that decreases"));
            } else if position(name) > position(&open.name) {
                return Err(name.error("a recursive definition may use only itself and earlier ones"));
            }
        }
        let mut all = tables.all.borrow_mut();
        let known = all.iter().find(|it| it.name.text == name.text && it.arguments == arguments).map(|it| it.array);
        let array = known.unwrap_or_else(|| {
            let title = format!("{} {}", name.text, all.len() + 1);
            let var = self.terms.declare(title, Sort::array(Sort::BitVec(bits), recursion.sort.clone()));
            all.push(Table { name: name.clone(), arguments, array: self.terms.var(var) });
            self.terms.var(var)
        });
        Ok(self.terms.select(array, measure))
    }

    /// Defines each table as far as `roots` read it. `is_fixed` says whether a term is known at the start.
    pub fn define_tables(
        &mut self,
        mut roots: Vec<TermId>,
        is_fixed: impl Fn(&Terms, TermId) -> bool,
    ) -> Result<Vec<Defined>> {
        let (tables, mut defined) = (self.names.tables().expect("there is a machine"), Vec::new());
        let (definitions, mut done) = (self.definitions, Vec::new());
        // A table is read only by those that are defined after it.
        while let Some(table) = {
            let all = tables.all.borrow();
            let undone = all.iter().filter(|table| !done.contains(&table.array));
            undone.max_by_key(|table| definitions[&table.name.text].body.extent.start).cloned()
        } {
            if !table.arguments.iter().all(|argument| is_fixed(self.terms, *argument)) {
                return Err(table.name.error("but for its measure, the arguments of this must be known at the start"));
            }
            let last = self.last_entry(&table, &roots, &is_fixed);
            tables.open.replace(Some(table.clone()));
            defined.push(self.define(&table, last)?);
            tables.open.take();
            roots.extend(defined.last().map(|it: &Defined| it.assumption));
            done.push(table.array);
        }
        Ok(defined)
    }

    fn last_entry(&mut self, table: &Table, roots: &[TermId], is_fixed: impl Fn(&Terms, TermId) -> bool) -> TermId {
        let (terms, bits) = (&mut *self.terms, self.names.word_width());
        let reads = terms.subterms(roots.iter().copied()).into_iter().filter(|it| *terms.op(*it) == Op::Select);
        let entries =
            reads.filter(|it| terms.operands(*it)[0] == table.array).map(|it| terms.operands(it)[1]).collect_vec();
        if !entries.iter().all(|entry| is_fixed(terms, *entry)) {
            return terms.bits(bits, -1);
        }
        let greatest = entries.into_iter().reduce(|a, b| {
            let is_less = terms.word(Op::BvUlt, a, b);
            terms.ite(is_less, b, a)
        });
        greatest.unwrap_or_else(|| terms.bits(bits, 0))
    }

    fn define(&mut self, table: &Table, last: TermId) -> Result<Defined> {
        let (definition, bits) = (&self.definitions[&table.name.text], self.names.word_width());
        let Recursion { sort, measure } = definition.recursion.as_ref().expect("only those have tables");
        let [before, entry] = ["k", "entry"].map(|name| {
            let var = self.terms.declare(
                format!("{} {name}", self.terms.variable(self.terms.as_var(table.array).expect("it is one").1).name),
                Sort::BitVec(bits),
            );
            (var, self.terms.var(var))
        });
        let mut arguments = table.arguments.clone();
        arguments[*measure] = entry.1;
        let body = self.expand(definition, arguments)?;
        let (body, terms) = (self.coerce(body, sort, &definition.body.extent)?, &mut *self.terms);
        let is_own = |op: &Op, operands: &[TermId]| *op == Op::Select && operands[0] == table.array;
        let goes_on = wherever(terms, &[body], |terms, op, operands| {
            is_own(op, operands).then(|| terms.word(Op::BvUle, entry.1, operands[1]))
        });
        // A call that does not decrease gets a constant, so that the assumption can always be met.
        let total = Rewriter::default().rewrite(terms, body, |terms, op, operands| {
            is_own(op, operands).then(|| {
                let (is_smaller, value) =
                    (terms.word(Op::BvUlt, operands[1], entry.1), terms.apply(Op::Select, operands));
                let nothing = terms.constant(sort.default_value());
                terms.ite(is_smaller, value, nothing)
            })
        });
        let (zero, next) = (terms.bits(bits, 0), terms.offset(before.1, 1));
        let [first, step] = [zero, next].map(|index| {
            let (content, value) =
                (terms.select(table.array, index), tribunal_ir::symbolic::substitute(terms, total, [(entry.1, index)]));
            terms.equal(content, value)
        });
        let rest = terms.apply(Op::ForallIn(before.0), &[zero, last, step]);
        Ok(Defined {
            name: table.name.clone(),
            entry: entry.1,
            assumption: terms.and([first, rest]),
            decreases: terms.not(goes_on),
        })
    }
}
