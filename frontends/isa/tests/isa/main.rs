//! The frontend, judged by running what it makes in the interpreter.

mod elf;
mod examples;
mod support;
