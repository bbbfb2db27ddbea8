//! The `tribunal` binary, used as people and scripts use it.

mod applets;
mod bytecode;
mod cache;
mod commands;
mod compare;
mod deltas;
mod endings;
mod evidence;
mod examples;
mod forgery;
mod input;
mod layout;
mod loading;
mod manual;
mod nets;
mod plugin_support;
mod plugins;
mod random_imp;
mod routes;
mod sdk;
mod smtlib;
mod stored;
mod suite;
mod support;
mod symbolic;
mod tdl;
