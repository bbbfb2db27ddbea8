//! The `tribunal` binary, used as people and scripts use it.

mod applets;
mod bytecode;
mod commands;
mod compare;
mod deltas;
mod evidence;
mod examples;
mod input;
mod layout;
mod nets;
mod plugins;
mod random_imp;
mod routes;
mod support;
mod symbolic;
mod tdl;
