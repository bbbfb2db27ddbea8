//! A program as lists of instructions, whose expressions have no side effects and no implicit conversions.

use rustc_hash::FxHashSet;

use crate::Extent;
use crate::expr::{Expr, Place};
use crate::types::{Integer, Record, Type};

pub type VariableId = usize;
pub type FunctionId = usize;
/// Numbered within one function.
pub type Label = usize;

#[derive(Default)]
pub struct Code {
    pub variables: Vec<Variable>,
    pub records: Vec<Record>,
    pub functions: Vec<Function>,
    /// Gives static objects their values, and calls `main`.
    pub start: Body,
    /// Those that variables of more than one function, or the file and a function, have.
    pub repeated_names: FxHashSet<String>,
    pub pointer_bits: u32,
    pub has_threads: bool,
    pub has_error_function: bool,
}

pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub storage: Storage,
    pub extent: Extent,
    /// Whose body declares it.
    pub function: Option<FunctionId>,
    /// Whether its address is taken.
    pub escapes: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Temporary,
    Automatic,
    /// It starts at zero.
    Static,
    /// It is defined elsewhere, and starts at any value.
    External,
    /// What one call of `malloc`, `calloc` or `alloca` gives.
    Heap {
        is_zeroed: bool,
        is_on_stack: bool,
    },
}

pub struct Function {
    pub name: String,
    pub extent: Extent,
    pub result: Type,
    /// `None` unless it is defined and may be called.
    pub body: Option<Body>,
    pub is_defined: bool,
    /// Whether a call of it is taken to give any result.
    pub is_input: bool,
}

#[derive(Default)]
pub struct Body {
    /// The scalars of the parameters, and those of the result.
    pub parameters: Vec<Place>,
    pub results: Vec<Place>,
    pub lines: Vec<Line>,
}

pub struct Line {
    pub instruction: Instruction,
    /// Of the statement or the condition that it is part of.
    pub extent: Extent,
    pub may_repeat: bool,
}

pub enum Instruction {
    /// To an integer or a pointer.
    Assign(Place, Expr),
    /// Gives all of it any value, or zero.
    Declare {
        variable: VariableId,
        is_zeroed: bool,
    },
    /// The result of a function with no body. With `is_tested`, all that matters is whether it is zero.
    Input {
        target: Place,
        function: FunctionId,
        is_tested: bool,
    },
    /// The callee is a pointer.
    Call {
        callee: Expr,
        arguments: Vec<Expr>,
        results: Vec<Place>,
    },
    Label(Label),
    Jump(Label),
    Branch(Expr, [Label; 2]),
    Assume(Expr),
    Stop(Stop),
    Allocate {
        target: Place,
        object: VariableId,
        cells: Expr,
    },
    Free(Expr),
    Thread(Box<Threading>),
}

pub enum Stop {
    Exit,
    ReachError,
    Assertion,
    Error(&'static str),
    Cut(String),
}

pub enum Threading {
    Create {
        handle: Place,
        function: Expr,
        argument: Expr,
    },
    Join {
        handle: Expr,
        result: Place,
    },
    Finish(Expr),
    Identify(Place),
    /// Without a place for whether it was held, it waits until it is not.
    Lock(Place, Option<Place>),
    /// Enters an atomic section, or leaves one.
    Atomic(bool),
}

impl Code {
    /// The integer type of a pointer's width.
    pub fn address(&self, signed: bool) -> Integer {
        Integer::new(self.pointer_bits, signed)
    }

    /// A local that has a namesake is told from it by its function, as in `f::x`.
    pub fn distinct_name(&self, id: VariableId) -> String {
        let Variable { name, function, .. } = &self.variables[id];
        match function.map(|function| &self.functions[function].name) {
            Some(function) if function != "main" && self.repeated_names.contains(name) => format!("{function}::{name}"),
            _ => name.clone(),
        }
    }

    /// The fields of a struct. A union has none that are modelled.
    pub fn fields(&self, ty: &Type) -> &[(String, Type)] {
        match ty {
            Type::Record(id) if !self.records[*id].is_union => &self.records[*id].fields,
            _ => &[],
        }
    }
}
