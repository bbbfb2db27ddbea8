//! The frontend for IMP programs.
