//! How this process was started and may be stopped: its ranks, its threads and its signals.

use std::io::{IsTerminal, stderr, stdin};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::error::ErrorKind;
use markov_trainer::{Result, Transport};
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

/// Starts the threads that are `wanted`, or one for each CPU of this process's share.
pub fn start_threads(wanted: Option<NonZeroUsize>, transport: Option<&dyn Transport>) {
    // Every rank takes part in the count, whether or not it was given a number.
    let sharers = transport.map_or(1, ranks_on_these_processors);
    let processors = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let threads = wanted.map_or((processors / sharers).max(1), NonZeroUsize::get);
    // The main thread joins the pool, so that one thread means no other and no hand-overs.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread();
    if let Err(error) = pool.build_global() {
        usage(ErrorKind::InvalidValue, &format!("cannot start {threads} threads: {error}"));
    }
}

/// How many ranks have this one's machine and affinity, itself included. A launcher's count of
/// local ranks would not say whether it has bound them to CPUs of their own.
fn ranks_on_these_processors(transport: &dyn Transport) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let affinity = status.lines().find(|line| line.starts_with("Cpus_allowed_list:"));
    let place = format!("{:?}", (sysinfo::System::host_name(), affinity)).into_bytes();
    transport.gather(&place).iter().filter(|other| **other == place).count()
}

/// A rank that failed alone would wait in MPI's shutdown while the others wait for its sums.
pub fn agree<T>(transport: Option<Arc<dyn Transport>>, outcome: Result<T>) -> Result<T> {
    match transport {
        Some(transport) => transport.agree(outcome),
        None => outcome,
    }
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
