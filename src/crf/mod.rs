//! Conditional random fields: chains, graphs and logistic regression.

// The job layer does not reach this module yet.
#![allow(dead_code)]

mod corpus;
mod input;
mod names;
