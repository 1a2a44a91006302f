//! What a model holds.
