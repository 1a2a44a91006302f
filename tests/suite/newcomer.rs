//! What someone with only the binary can do.
