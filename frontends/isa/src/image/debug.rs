//! What the compiler says of a program's source: lines, variables and structs.

use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use tribunal_ir::Op;

#[derive(Default)]
pub struct Debug {
    pub files: IndexSet<String>,
    /// From each address on, a position among `files` and a line. The line is zero where the code has none.
    pub(super) lines: BTreeMap<u64, (usize, u32)>,
    /// By the address of their entry.
    pub functions: BTreeMap<u64, Function>,
    /// By each name of a struct or union. Several files may mean different ones by it.
    pub(super) structs: FxHashMap<String, Vec<Struct>>,
}

pub struct Function {
    pub end: u64,
    /// The leading parameters that are integers or pointers, each with its size in bytes.
    pub parameters: Vec<(String, u64, Scalar)>,
    /// Those of inner scopes come last.
    pub variables: Vec<Variable>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Signed,
    Unsigned,
    Boolean,
}

pub struct Variable {
    pub name: String,
    pub size: u64,
    /// For each range of instructions, how to find it there.
    pub locations: Vec<(Range<u64>, Vec<Operation>)>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Operation {
    /// Pushes a register's content, by its position in the machine's description.
    Register(usize),
    /// The same, when the function was entered.
    EntryRegister(usize),
    /// Pushes the stack pointer that the function was entered with, plus this.
    Frame(i64),
    Constant(i64),
    Unary(Op),
    Binary(Op),
    /// The top of the stack is the variable's value, and not its address.
    IsValue,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Struct {
    pub size: u64,
    /// By a path such as `header.length`, each with its offset and size. Bit-fields are left out.
    pub fields: BTreeMap<String, (u64, u64)>,
}

impl Debug {
    pub fn line_at(&self, address: u64) -> Option<(usize, u32)> {
        self.lines.range(..=address).next_back().map(|(_, line)| *line).filter(|(_, line)| *line > 0)
    }

    /// The variables of the function around an address, each with how to find it there, if it can be found.
    pub fn variables_at(&self, address: u64) -> impl Iterator<Item = (&Variable, Option<&[Operation]>)> {
        let function = self.functions.range(..=address).next_back().filter(|(_, function)| address < function.end);
        function.into_iter().flat_map(|(_, function)| function.variables.iter().rev()).map(move |variable| {
            let location = variable.locations.iter().find(|(range, _)| range.contains(&address));
            (variable, location.map(|(_, operations)| &operations[..]))
        })
    }

    /// The offset and the size of a struct, or of a field such as `ring.head`.
    pub fn field(&self, path: &str) -> Result<(u64, u64), String> {
        let (name, field) = path.split_once('.').unwrap_or((path, ""));
        match self.structs.get(name).map(Vec::as_slice) {
            None if self.files.is_empty() => Err(format!("`{path}` is not defined; to name a struct, compile with -g")),
            None => Err(format!("the program has no struct `{name}`")),
            Some([only]) if field.is_empty() => Ok((0, only.size)),
            Some([only]) => {
                only.fields.get(field).copied().ok_or(format!("`{name}` has no field `{field}` of whole bytes"))
            }
            Some(_) => Err(format!("several structs have the name `{name}`")),
        }
    }
}
