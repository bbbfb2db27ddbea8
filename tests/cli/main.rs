//! The `tribunal` binary, used as people and scripts use it.

mod applets;
mod bytecode;
mod cache;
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
mod suite;
mod support;
mod symbolic;
mod tdl;
