//! The stated limits, and inputs that once broke a reader.
