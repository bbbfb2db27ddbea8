//! Sorts: the sets that variables range over.

use std::fmt;
use std::sync::Arc;

use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;

use crate::{ArrayValue, Bits, Value};

pub const MAX_BIT_WIDTH: u32 = 1 << 16;
/// The most scalar cells in one vector, nested vectors included.
pub const MAX_CELLS: u64 = 1 << 20;
/// How deep vectors and arrays may nest.
pub const MAX_SORT_DEPTH: usize = 16;

/// `Range` and `Name` only restrict what a variable may hold. A term's sort is always a
/// [carrier](Sort::carrier), in which they appear as `Int` and `Real`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Sort {
    Bool,
    Int,
    /// The integers from `lo` to `hi`, both included.
    Range {
        lo: i64,
        hi: i64,
    },
    BitVec(u32),
    /// A dense order with a least element: the rationals from zero (`bot`) up.
    Name,
    /// The rationals. A model that has names has no reals, since their values look alike.
    Real,
    /// Cells indexed by the integers below `len`. Elsewhere a read gives the default of the
    /// element's carrier, and a write does nothing.
    Vector {
        len: u32,
        element: Arc<Sort>,
    },
    /// An SMT-LIB array, indexed by `Bool`, `Int`, `BitVec` or an array of those over an endless index. Its element is a carrier.
    Array {
        index: Arc<Sort>,
        element: Arc<Sort>,
    },
    /// Finite trees, with uninterpreted function symbols at the nodes and names at the leaves.
    Term,
}

impl Sort {
    pub fn vector(len: u32, element: Sort) -> Sort {
        Sort::Vector { len, element: Arc::new(element) }
    }

    pub fn array(index: Sort, element: Sort) -> Sort {
        Sort::Array { index: Arc::new(index), element: Arc::new(element) }
    }

    /// The sort of a term that reads a variable of this sort.
    pub fn carrier(&self) -> Sort {
        match self {
            Sort::Range { .. } => Sort::Int,
            Sort::Name => Sort::Real,
            Sort::Vector { len, element } => Sort::vector(*len, element.carrier()),
            other => other.clone(),
        }
    }

    /// The index and element sorts of a vector or an array.
    pub fn index_and_element(&self) -> Option<(&Sort, &Sort)> {
        match self {
            Sort::Vector { element, .. } => Some((&Sort::Int, element)),
            Sort::Array { index, element } => Some((index, element)),
            _ => None,
        }
    }

    /// The sort itself, or that of the innermost cells of a vector or an array.
    pub fn scalar(&self) -> &Sort {
        self.index_and_element().map_or(self, |(_, element)| element.scalar())
    }

    /// Says why this sort is empty, too large or ill formed.
    pub fn check(&self) -> Result<(), String> {
        let (mut sort, mut cells) = (self, 1u64);
        for depth_left in (0..=MAX_SORT_DEPTH).rev() {
            sort = match sort {
                Sort::Term if sort != self => return Err("an array cannot hold terms".into()),
                Sort::Range { lo, hi } if lo > hi => return Err(format!("the range {lo}..{hi} is empty")),
                Sort::BitVec(width) if !(1..=MAX_BIT_WIDTH).contains(width) => {
                    return Err(format!("a bit-vector has from 1 to {MAX_BIT_WIDTH} bits, not {width}"));
                }
                Sort::Vector { len, element } => {
                    cells *= u64::from(*len);
                    if !(1..=MAX_CELLS).contains(&cells) {
                        return Err(format!("a vector has from 1 to {MAX_CELLS} cells, not {cells}"));
                    }
                    element
                }
                Sort::Array { index, element } => {
                    if !index.can_index(depth_left.saturating_sub(1)) {
                        return Err(format!("an array cannot be indexed by {index}"));
                    }
                    if element.carrier() != **element {
                        return Err(format!("an unbounded array cannot hold {element}"));
                    }
                    element
                }
                _ => return Ok(()),
            };
        }
        Err(format!("sorts nest at most {MAX_SORT_DEPTH} deep"))
    }

    fn can_index(&self, depth_left: usize) -> bool {
        match self {
            // Z3 misjudges whether two arrays over a finite index are one index, and no other solver takes them.
            Sort::Array { index, element } if depth_left > 0 && !matches!(**index, Sort::Bool | Sort::BitVec(_)) => {
                index.can_index(depth_left - 1) && element.can_index(depth_left - 1)
            }
            other => matches!(other, Sort::Bool | Sort::Int | Sort::BitVec(1..=MAX_BIT_WIDTH)),
        }
    }

    /// The member nearest to zero. New locals start with it.
    pub fn default_value(&self) -> Value {
        match self {
            Sort::Bool => Value::Bool(false),
            Sort::Int => Value::int(0),
            Sort::Range { lo, hi } => Value::int(0.clamp(*lo, *hi)),
            Sort::BitVec(width) => Value::Bits(Bits::new(*width, 0)),
            Sort::Name | Sort::Real => Value::Real(RBig::ZERO),
            Sort::Term => Value::Leaf(RBig::ZERO),
            Sort::Vector { len, element } => Value::Vector(vec![element.default_value(); *len as usize].into()),
            Sort::Array { index, element } => ArrayValue::filled(Sort::clone(index), element.default_value()).into(),
        }
    }

    pub fn contains(&self, value: &Value) -> bool {
        match (self, value) {
            (Sort::Bool, Value::Bool(_)) | (Sort::Int, Value::Int(_)) | (Sort::Real, Value::Real(_)) => true,
            (Sort::Term, Value::Leaf(_)) => true,
            (Sort::Term, Value::Node(node)) => {
                matches!(node.1.len(), 1 | 2) && node.1.iter().all(|it| self.contains(it))
            }
            (Sort::Range { lo, hi }, Value::Int(n)) => i64::try_from(n).is_ok_and(|n| (*lo..=*hi).contains(&n)),
            (Sort::BitVec(width), Value::Bits(bits)) => bits.width() == *width,
            (Sort::Name, Value::Real(name)) => *name >= RBig::ZERO,
            (Sort::Vector { len, element }, Value::Vector(cells)) => {
                cells.len() == *len as usize && cells.iter().all(|cell| element.contains(cell))
            }
            (Sort::Array { index, element }, Value::Array(array)) => {
                array.index_sort() == &**index && element.contains(array.default())
            }
            _ => false,
        }
    }

    /// The number of members, if it is finite and fits in 64 bits. Arrays never count as finite.
    pub fn size(&self) -> Option<u64> {
        match self {
            Sort::Bool => Some(2),
            Sort::Range { lo, hi } => hi.abs_diff(*lo).checked_add(1),
            Sort::BitVec(width) => 1u64.checked_shl(*width),
            Sort::Vector { len, element } => element.size()?.checked_pow(*len),
            Sort::Int | Sort::Name | Sort::Real | Sort::Array { .. } | Sort::Term => None,
        }
    }

    /// The member at a position below [`size`](Sort::size), in a fixed order.
    ///
    /// # Panics
    /// If the sort has no size.
    pub fn member(&self, position: u64) -> Value {
        match self {
            Sort::Bool => Value::Bool(position != 0),
            Sort::Range { lo, .. } => Value::Int(IBig::from(*lo) + UBig::from(position)),
            Sort::BitVec(width) => Value::Bits(Bits::new(*width, position)),
            Sort::Vector { len, element } => {
                let base = element.size().expect("the sort has a size");
                Value::Vector((0..*len).map(|cell| element.member(position / base.pow(cell) % base)).collect())
            }
            Sort::Int | Sort::Name | Sort::Real | Sort::Array { .. } | Sort::Term => panic!("{self} has no size"),
        }
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Sort::Bool => write!(f, "bool"),
            Sort::Int => write!(f, "int"),
            Sort::Range { lo, hi } => write!(f, "{lo}..{hi}"),
            Sort::BitVec(width) => write!(f, "bv{width}"),
            Sort::Name => write!(f, "name"),
            Sort::Term => write!(f, "term"),
            Sort::Real => write!(f, "real"),
            Sort::Vector { len, element } => write!(f, "[{element}; {len}]"),
            Sort::Array { index, element } => write!(f, "[{index} -> {element}]"),
        }
    }
}
