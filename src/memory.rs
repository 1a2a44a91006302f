//! How much memory this process may use.

use sysinfo::{MemoryRefreshKind, System};

/// The machine's memory in bytes, or its control group's limit. Unlimited where neither is known.
pub(crate) fn limit() -> u64 {
    let known = System::new().ok().map(|mut system| {
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
    });
    known.filter(|&bytes| bytes > 0).unwrap_or(u64::MAX)
}
