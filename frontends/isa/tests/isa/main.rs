//! The frontend, judged by running what it makes in the interpreter.

mod assumptions;
mod compiled;
mod elf;
mod errors;
mod examples;
mod flow;
mod gnu;
mod language;
mod privileged;
mod programs;
mod qemu;
mod simh;
mod support;
