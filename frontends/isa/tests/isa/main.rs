//! The frontend, judged by running what it makes in the interpreter.

mod elf;
mod errors;
mod examples;
mod flow;
mod gnu;
mod language;
mod qemu;
mod simh;
mod support;
