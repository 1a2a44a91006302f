//! How much memory this process may use.

use std::sync::LazyLock;

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// In bytes: the machine's memory, or less if a batch scheduler or a container confines the job.
/// Unlimited where nothing is known.
pub(crate) fn limit() -> u64 {
    static LIMIT: LazyLock<u64> = LazyLock::new(|| {
        let known = [resident(), address_space()].into_iter().flatten();
        known.filter(|&bytes| bytes > 0).min().unwrap_or(u64::MAX)
    });
    *LIMIT
}

/// The limit of this process's control group, or else the machine's memory.
fn resident() -> Option<u64> {
    let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[own]),
        false,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    let group = system.process(own).and_then(|process| process.cgroup_limits());
    Some(group.map_or(system.total_memory(), |limits| limits.total_memory))
}

/// What `ulimit -v` sets.
#[cfg(unix)]
fn address_space() -> Option<u64> {
    rlimit::Resource::AS.get_soft().ok()
}

#[cfg(not(unix))]
fn address_space() -> Option<u64> {
    None
}
