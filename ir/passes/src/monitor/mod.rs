//! `monitor`: turns the properties that a finite run can violate into bad states. Rules correspond one to one.

pub mod deadlock;
pub mod modal;
pub mod prefix;
mod tableau;
