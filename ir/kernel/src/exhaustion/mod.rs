//! The check of an exhaustion. One that lists its states takes a single pass over them. One that
//! does not is checked by searching again, with the interpreter.

mod batch;
pub mod listed;
pub mod search;
