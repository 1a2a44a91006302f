//! Progress on standard error: bars on a terminal, and plain lines in a log.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use markov_trainer::{Event, Iteration};

use super::printable;

/// A log gets at most one line of a stage's progress in this time.
const LOG_EVERY: Duration = Duration::from_secs(1);
const BAR_STEPS: u64 = 1000;

pub struct Display {
    quiet: bool,
    /// Shows not even warnings and errors.
    is_silent: bool,
    /// Only on a terminal.
    bar: Option<ProgressBar>,
    started: Instant,
    stage: Mutex<Stage>,
}

struct Stage {
    sampled: f64,
    logged: Instant,
}

impl Display {
    pub fn new(quiet: bool, is_silent: bool) -> Self {
        let quiet = quiet || is_silent;
        let bar = (!quiet && io::stderr().is_terminal()).then(|| ProgressBar::new(BAR_STEPS));
        let started = Instant::now();
        Self {
            quiet,
            is_silent,
            bar,
            started,
            stage: Mutex::new(Stage { sampled: 0.0, logged: started }),
        }
    }

    pub fn show(&self, event: Event) {
        let Ok(mut stage) = self.stage.lock() else { return };
        let status = match event {
            Event::Warning(text) => return self.line(&format!("warning: {text}")),
            _ if self.quiet => return,
            Event::Stage(name) => {
                *stage = Stage { sampled: 0.0, logged: Instant::now() };
                return self.begin(name);
            }
            Event::Notice(text) => return self.line(text),
            Event::Chains(diagnostics) => return self.line(&format!("chains {diagnostics}")),
            Event::Iteration(iteration) => describe(iteration),
            Event::Sampled(share) => {
                if let Some(bar) = self.bar.as_ref().filter(|_| stage.sampled == 0.0) {
                    bar.set_style(style("{spinner} {prefix} [{bar:30}] {percent}%, {eta} left"));
                }
                stage.sampled += share;
                format!("{:.0}% sampled", 100.0 * stage.sampled)
            }
            _ => return,
        };
        if let Some(bar) = &self.bar {
            bar.set_position((stage.sampled * BAR_STEPS as f64) as u64);
            bar.set_message(status);
        } else if stage.logged.elapsed() >= LOG_EVERY {
            stage.logged = Instant::now();
            self.log(&status);
        }
    }

    fn begin(&self, name: &str) {
        let Some(bar) = &self.bar else { return self.log(name) };
        bar.set_style(style("{spinner} {prefix} ({elapsed})\n  {wide_msg}"));
        bar.set_prefix(printable::name(name));
        bar.set_message("");
        bar.reset();
        bar.enable_steady_tick(Duration::from_millis(100));
    }

    fn log(&self, text: &str) {
        self.line(&format!("[{:7.2}s] {text}", self.started.elapsed().as_secs_f64()));
    }

    /// Prints a line above any bar. A closed standard error must not stop the job.
    pub fn line(&self, text: &str) {
        let write = || _ = writeln!(io::stderr(), "{}", printable::message(text));
        match &self.bar {
            _ if self.is_silent => {}
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    pub fn finish(&self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ")
}

fn describe(Iteration { number, objective, gradient_norm, step, .. }: Iteration) -> String {
    let objective = objective.map(|value| format!("objective {value:.4}, ")).unwrap_or_default();
    let slope =
        gradient_norm.map_or(format!("step {step:.1e}"), |norm| format!("gradient {norm:.1e}"));
    format!("iteration {number}: {objective}{slope}")
}
