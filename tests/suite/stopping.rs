//! Ways to stop a run part of the way.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

/// A budget that is always spent, so that each run takes one step.
pub const ONE_STEP: &str = "train.max_seconds=1e-9";

/// Starts a run that would go on for ever, and waits until it is training.
pub fn endless(mut command: Command) -> Child {
    command.args(
        "--set train.optimizer=sgd --set train.max_iterations=1e12 --set train.tolerance=0"
            .split(' '),
    );
    command.args(
        "--set inference.method=gibbs --set train.learning_rate=1e-7 --set train.schedule=constant"
            .split(' '),
    );
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("fitting")));
    child
}

#[cfg(unix)]
pub fn signal(process: u32, name: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -s {name} {process}")])
            .status()
            .unwrap()
            .success()
    );
}
