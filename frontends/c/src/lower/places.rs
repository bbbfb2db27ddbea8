//! From a place to the cells that it may be, and loads and stores through those.

use tribunal_ir::{TermId, Terms};

use super::Lowering;
use super::arithmetic::Scalar;
use super::expressions::Value;
use super::knowledge::{Part, Root, Size, Target};
use super::pointers::Pointer;
use crate::code::{Storage, VariableId};
use crate::expr::{Expr, Operator, Place, Route};
use crate::types::{Integer, Type};

const OUT_OF_BOUNDS: &str = "an access out of bounds";

#[derive(Clone)]
pub struct Cell {
    pub when: TermId,
    pub root: Root,
    pub path: Vec<usize>,
    /// Counts the cells at the end of the path, through all the arrays on the way.
    pub offset: Scalar,
    /// Whether the offset may be outside the object.
    is_doubtful: bool,
}

impl Lowering<'_> {
    pub(super) fn root(&self, id: VariableId) -> Root {
        let (variable, context) = (&self.code.variables[id], self.step.point.context);
        let owner = match variable.storage {
            Storage::Static | Storage::External => 0,
            // What a pointer may hold is worked out for each call apart.
            _ if variable.escapes || variable.ty.cell().integer().is_none() => context,
            _ => self.known.host(context),
        };
        Root::Variable(owner, id)
    }

    pub(super) fn type_at(&self, root: Root, path: &[usize]) -> Type {
        let whole = match root {
            Root::Variable(_, id) | Root::Heap(_, id, _) => self.code.variables[id].ty.clone(),
            Root::Stage(_) => Type::Integer(super::threads::STAGE),
            Root::Argument(_) | Root::Result(_) => Type::Void.pointer(),
            Root::Atomic => Type::Integer(Integer::BOOL),
        };
        path.iter().fold(whole, |ty, member| self.code.fields(ty.cell())[*member].1.clone())
    }

    pub(super) fn size(&self, root: Root) -> Size {
        match root {
            Root::Heap(.., size) => size,
            _ => self.type_at(root, &[]).cells().map_or(Size::Variable, Size::Fixed),
        }
    }

    /// How many cells the path leads to in each cell of the object.
    pub(super) fn spread(&self, root: Root, path: &[usize]) -> u64 {
        (1..=path.len())
            .map(|length| self.type_at(root, &path[..length]).cells().unwrap_or(1))
            .fold(1, u64::saturating_mul)
    }

    /// Whether cells with neighbouring offsets may lie apart in memory.
    pub(super) fn is_scattered(&self, root: Root, path: &[usize]) -> bool {
        match path.split_last() {
            Some((_, outer)) => self.size(root) != Size::Fixed(1) || self.spread(root, outer) != 1,
            None => self.size(root) == Size::Pool,
        }
    }

    pub(super) fn cells(&mut self, ty: &Type) -> Scalar {
        let cells = Expr::cells(ty).unwrap_or_else(|| {
            self.cut("an array whose length is not given");
            Expr::int(1)
        });
        self.offset(&cells)
    }

    pub(super) fn whole(&mut self, root: Root) -> Cell {
        Cell {
            when: Terms::TRUE,
            root,
            path: Vec::new(),
            offset: self.constant(Integer::OFFSET, 0),
            is_doubtful: false,
        }
    }

    /// With `may_be_end`, the place may be just past the end of an array.
    pub(super) fn locate(&mut self, place: &Place, may_be_end: bool) -> Vec<Cell> {
        match &*place.route {
            Route::Variable(id) => vec![self.whole(self.root(*id))],
            Route::Pointee(pointer) => {
                let pointer = self.pointer(pointer);
                let cases = self.followed(&pointer).into_iter();
                cases.filter_map(|(when, target)| self.viewed_as(when, target, pointer.offset, &place.ty)).collect()
            }
            Route::Member(whole, member) => {
                let cells = self.locate(whole, false).into_iter();
                cells.map(|cell| self.member(cell, *member)).collect()
            }
            Route::Element(array, index) => self.element(array, index, may_be_end),
        }
    }

    fn member(&mut self, mut cell: Cell, member: usize) -> Cell {
        cell.path.push(member);
        let cells = self.type_at(cell.root, &cell.path).cells().filter(|cells| *cells > 0).unwrap_or_else(|| {
            self.cut_if(cell.when, "a member whose length is not given");
            1
        });
        let cells = self.constant(Integer::OFFSET, cells);
        Cell { offset: self.exact(Operator::Multiply, cell.offset, cells), ..cell }
    }

    /// A pointer to a struct also points to its first member.
    fn viewed_as(&mut self, when: TermId, target: Target, offset: Scalar, ty: &Type) -> Option<Cell> {
        if let Target::Object(root, path) = target {
            let mut cell = Cell { when, root, path, offset, is_doubtful: true };
            loop {
                let own = self.type_at(root, &cell.path);
                let is_wider = matches!(ty, Type::Array(..)) && own != *ty && self.is_scattered(root, &cell.path);
                if own.cell().is_alike(ty.cell()) && !is_wider {
                    return Some(cell);
                } else if self.code.fields(own.cell()).is_empty() || matches!(ty, Type::Array(..)) {
                    break;
                }
                cell = self.member(cell, 0);
            }
        }
        self.cut_if(when, "the use of an object as one of another type");
        None
    }

    fn element(&mut self, array: &Place, index: &Expr, may_be_end: bool) -> Vec<Cell> {
        let Type::Array(element, length) = &array.ty else { unreachable!("only arrays have elements") };
        let (mut cells, index, stride) = (self.locate(array, false), self.offset(index), self.cells(element));
        let length = Expr::length(*length).map(|length| self.offset(&length));
        if let Some(length) = length {
            let is_inside = self.is_below(Integer::OFFSET, index, length);
            let is_end = if may_be_end { index.equal(&mut self.model.terms, length) } else { Terms::FALSE };
            let is_allowed = self.model.terms.or([is_inside, is_end]);
            self.require(is_allowed, OUT_OF_BOUNDS);
            if cells.iter().any(|cell| self.is_scattered(cell.root, &cell.path)) {
                self.cut_if(is_end, "the end of an array within an array");
            }
        } else if cells.iter().any(|cell| self.is_scattered(cell.root, &cell.path)) {
            self.cut("an array whose length is not given");
        }
        let distance = self.exact(Operator::Multiply, index, stride);
        for cell in &mut cells {
            cell.offset = self.exact(Operator::Add, cell.offset, distance);
            cell.is_doubtful |= length.is_none();
        }
        cells
    }

    pub(super) fn address(&mut self, place: &Place) -> Pointer {
        let (cells, mut found) = (self.locate(place, true), None);
        for Cell { when, root, path, offset, .. } in cells {
            let target = self.known.target_id(Target::Object(root, path));
            let own = Pointer { offset, ..self.pointer_to(target) };
            found = Some(found.map_or(own.clone(), |other| Pointer::choose(&mut self.model.terms, when, own, other)));
        }
        found.unwrap_or_else(|| Pointer { targets: [].into(), ..self.pointer_to(0) })
    }

    /// A thread stops unless the cell exists.
    pub(super) fn accessed(&mut self, place: &Place) -> Vec<Cell> {
        let cells = self.locate(place, false);
        for cell in cells.iter().filter(|cell| cell.is_doubtful) {
            self.only_if(cell.when, |this| {
                let spread = this.constant(Integer::OFFSET, this.spread(cell.root, &cell.path));
                let length = this.length(cell.root);
                let end = this.exact(Operator::Multiply, length, spread);
                let is_inside = this.is_below(Integer::OFFSET, cell.offset, end);
                this.require(is_inside, OUT_OF_BOUNDS);
                if this.known.has(cell.root, &Part::IsFreed) {
                    let block = this.exact(Operator::Divide, cell.offset, spread);
                    this.require_allocated(cell.root, block, "the use of memory that was freed");
                }
            });
        }
        cells
    }

    fn length(&mut self, root: Root) -> Scalar {
        match (self.size(root), root) {
            (Size::Fixed(cells), _) => return self.constant(Integer::OFFSET, cells),
            (_, Root::Variable(_, id)) if self.code.variables[id].storage != Storage::Automatic => {
                self.cut("an array whose length is not given");
            }
            _ => {}
        }
        self.read_number(root, &Part::Length)
    }

    pub(super) fn load(&mut self, place: &Place) -> Value {
        if self.step.is_initial {
            self.cut("an initial value that reads a variable");
            return self.zero(&place.ty);
        }
        let cells = self.accessed(place);
        self.load_from(&cells).unwrap_or_else(|| match self.zero(&place.ty) {
            Value::Pointer(null) => Value::Pointer(Pointer { targets: [].into(), ..null }),
            zero => zero,
        })
    }

    pub(super) fn load_from(&mut self, cells: &[Cell]) -> Option<Value> {
        cells.iter().fold(None, |other, Cell { when, root, path, offset, .. }| {
            let own = self.only_if(*when, |this| {
                if let Some(flag) = this.unset_flag(*root, path)
                    && let Value::Number(is_unset) = this.read(*root, &flag, *offset)
                {
                    let is_unset = is_unset.truth(&mut this.model.terms);
                    this.cut_if(is_unset, "in a program with threads, a read of memory that was never written");
                }
                this.read(*root, &Part::Member(path.clone()), *offset)
            });
            Some(other.map_or(own.clone(), |other| self.choose(*when, own, other)))
        })
    }

    fn unset_flag(&self, root: Root, path: &[usize]) -> Option<Part> {
        Some(Part::IsUnset(path.to_vec())).filter(|flag| self.known.has(root, flag))
    }

    pub(super) fn assign(&mut self, place: &Place, value: Value) {
        let cells = self.accessed(place);
        self.store_in(&cells, &value);
    }

    pub(super) fn store_in(&mut self, cells: &[Cell], value: &Value) {
        for Cell { when, root, path, offset, .. } in cells {
            self.write(*root, &Part::Member(path.clone()), *offset, *when, value);
            if let Some(flag) = self.unset_flag(*root, path) {
                let no = Value::Number(self.constant(Integer::BOOL, 0));
                self.write(*root, &flag, *offset, *when, &no);
            }
        }
    }
}
