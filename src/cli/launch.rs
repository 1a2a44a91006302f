//! How this process was started and may be stopped: as one of several ranks, and by signals.

use std::io::{IsTerminal, stderr, stdin};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::error::ErrorKind;
use markov_trainer::Transport;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::arguments::usage;

/// The variables in which Open MPI, MPICH's launcher and `srun` say how many processes they started.
/// `SLURM_NTASKS` is not among them: it describes the allocation, whatever runs in it.
const RANK_COUNTS: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];
/// The status of a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// How many ranks the launcher started.
pub fn ranks() -> usize {
    // The shell of `srun -n 8 --pty bash` has srun's variables, and what is typed there runs alone.
    // Its real ranks have pipes on these streams.
    let is_typed = stdin().is_terminal() || stderr().is_terminal();
    let names = if is_typed { &RANK_COUNTS[..1] } else { &RANK_COUNTS[..] };
    names.iter().find_map(|name| std::env::var(name).ok()?.parse().ok()).unwrap_or(1)
}

/// A flag that SIGTERM, SIGUSR1 and Ctrl-C set. A second Ctrl-C ends the process at once.
pub fn stop_on_signals() -> Arc<AtomicBool> {
    let (stop, pressed) = (Arc::default(), Arc::<AtomicBool>::default());
    // Where a signal cannot be caught it ends the process, and the last checkpoint stands.
    _ = flag::register_conditional_shutdown(SIGINT, INTERRUPTED, pressed.clone());
    _ = flag::register(SIGINT, pressed);
    #[cfg(unix)]
    let signals = [SIGINT, SIGTERM, signal_hook::consts::SIGUSR1];
    #[cfg(not(unix))]
    let signals = [SIGINT, SIGTERM];
    for signal in signals {
        _ = flag::register(signal, Arc::clone(&stop));
    }
    stop
}

/// The other ranks. MPI is shut down when the last handle is dropped.
#[cfg(feature = "mpi")]
pub fn join(ranks: usize) -> Arc<dyn Transport> {
    let transport = super::mpi::Mpi::start();
    if transport.size() != ranks {
        let message = format!(
            "{ranks} processes were started, but MPI joined {}; start them with mpirun, or with srun --mpi=pmix",
            transport.size()
        );
        usage(ErrorKind::InvalidValue, &message);
    }
    Arc::new(transport)
}

#[cfg(not(feature = "mpi"))]
pub fn join(ranks: usize) -> Arc<dyn Transport> {
    let message = format!(
        "{ranks} ranks were started, but this build has no MPI, so each would train into the same folder; start one, or install with `cargo install --path . --features mpi`"
    );
    usage(ErrorKind::InvalidValue, &message)
}
