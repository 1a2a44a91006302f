//! How much memory this process may use.

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// The machine's memory in bytes, or the limit of this process's control group, which is how batch
/// schedulers and containers confine a job. Unlimited where neither is known.
pub(crate) fn limit() -> u64 {
    let known = System::new().ok().and_then(|mut system| {
        let own = sysinfo::get_current_pid().ok()?;
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&[own]),
            false,
            ProcessRefreshKind::nothing().without_tasks(),
        );
        let group = system.process(own).and_then(|process| process.cgroup_limits());
        Some(group.map_or(system.total_memory(), |limits| limits.total_memory))
    });
    known.filter(|&bytes| bytes > 0).unwrap_or(u64::MAX)
}
