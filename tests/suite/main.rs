//! The product as its users meet it, through the library and the `trainer` binary.

mod commands;
mod comparison;
mod crf_inference;
mod crf_sampling;
mod crf_training;
mod errors;
mod hard_cases;
mod jobs;
mod known_answers;
mod language;
mod most_probable;
mod oracle;
mod random_programs;
mod ranks;
mod reading;
mod real_data;
mod real_networks;
mod resuming;
mod roles;
mod support;
mod sweeps;
mod tables;
mod training;
