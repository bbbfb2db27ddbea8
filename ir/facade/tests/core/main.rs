//! The tests of the IR, in one binary so that they link once.

mod display;
mod files;
mod operators;
mod payloads;
mod reals;
mod runs;
mod simplification;
mod sorts;
mod text_form;
mod validator;
