//! A verification workbench whose answers are checked.
