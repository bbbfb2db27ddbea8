//! The transition-system IR that every frontend lowers to and every backend reads.
//!
//! A [`Model`] is a set of guarded [`Rule`]s over globals and threads, a [`Task`] pairs it with
//! one [`Property`], and the [`interpreter`] defines what both mean. [`validate`] checks a model
//! from any source. [`text::print`]`(&program)` and [`text::parse`]`(file_name, text)` convert to
//! and from `.tir` files.

pub mod cover;
mod delta_proof;
pub mod evidence;
mod id;
pub mod interpreter;
pub mod lemmas;
mod liveness;
mod modal;
mod model;
mod property;
mod sequents;
mod shape;
#[doc(hidden)]
pub mod smtlib;
pub mod solver;
mod sort;
#[doc(hidden)]
pub mod symbolic;
mod term;
pub mod text;
mod validate;
mod value;
pub mod view;
#[doc(hidden)]
pub mod wire;

pub use dashu_int::{IBig, UBig, ops as number_ops};
pub use dashu_ratio::RBig;

pub use id::{ComponentId, Id, LocationId, ProcedureId, RuleId, Table, TermId, ThreadId, VarId};
#[doc(hidden)]
pub use liveness::Liveness;
pub use modal::{Abbreviation, Event, EventKind, Modal, ModalNode, Reach};
pub use model::{
    Action, Assignment, CallSite, Component, Contract, Hints, Legend, Location, LocationKind, Model, Mover, Procedure,
    Rule, Span, Spawn, Thread,
};
pub use property::{Buchi, BuchiEdge, BuchiState, Claim, Fact, Ltl, LtlNode, Pattern, Program, Property, System, Task};
pub use shape::{Feature, Shape};
pub use sort::{MAX_BIT_WIDTH, MAX_CELLS, MAX_SORT_DEPTH, Sort};
pub use term::{
    EvalError, Evaluator, MAX_QUANTIFIER_DEPTH, MAX_QUANTIFIER_STEPS, Op, Rewriter, Scope, SortError, Terms, Variable,
};
pub use validate::{Invalid, validate, validate_invariant, validate_program, validate_task};
pub use value::{ArrayValue, Bits, Value};
