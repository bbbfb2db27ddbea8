//! Model transformations and the planner that chains them.
