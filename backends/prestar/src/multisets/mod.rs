//! What the domains over multisets of threads share: configurations, their constraints, and concrete states.

pub mod configuration;
pub mod constraints;
pub mod general;
mod glance;
pub mod sightings;
pub mod states;
