//! Instances built in memory.
