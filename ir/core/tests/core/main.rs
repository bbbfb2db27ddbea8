//! The tests of the IR, in one binary so that they link once.

mod display;
mod files;
mod text_form;
