//! The checker that turns evidence into verdicts.
