//! Terms, models and properties, the validator that says which are well formed, and the interpreter
//! that says what they mean. Part of the trusted base; others use it through `tribunal-ir`.

mod delta_proof;
pub mod evidence;
mod fairness;
mod id;
pub mod interpreter;
mod modal;
mod model;
mod property;
mod reach;
mod sequents;
mod sort;
mod state_set;
mod term;
mod validate;
mod value;

pub use dashu_int::{IBig, UBig, ops as number_ops};
pub use dashu_ratio::RBig;

pub use fairness::{Fairness, Whose};
pub use id::{ComponentId, FormatId, Id, LocationId, ProcedureId, RuleId, Table, TermId, ThreadId, VarId};
pub use modal::{Abbreviation, Event, EventKind, Modal, ModalNode, Reach};
pub use model::*;
pub use property::*;
#[doc(hidden)]
pub use reach::{Set, reach};
pub use sort::{MAX_BIT_WIDTH, MAX_CELLS, MAX_SORT_DEPTH, Sort};
pub use term::*;
pub use validate::{Invalid, validate, validate_invariant, validate_system, validate_task};
pub use value::{ArrayValue, Bits, Value};
