mod examples;
mod input;
mod search;
mod semantics;
