//! Programs are lowered, validated and then run by the IR's interpreter.

mod arithmetic;
mod generated;
mod input;
mod search;
mod semantics;
mod threads;
