//! Multi-core explicit-state search with compiled successors.
