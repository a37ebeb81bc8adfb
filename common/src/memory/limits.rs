//! What the system lets this process use, and what it has used.

use rustix::process::{Resource, getrlimit};
use sysinfo::{MemoryRefreshKind, System};

use super::cgroup;
use crate::size::{MIB, Size};

/// The memory that a machine is assumed to have if the system does not say.
const FALLBACK_MEMORY_BYTES: usize = 64 * MIB;

/// The machine's memory, or the limit of this process's cgroups if that is less.
pub fn machine_memory_bytes() -> usize {
    let Ok(mut system) = System::new() else { return FALLBACK_MEMORY_BYTES };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    cgroup::memory_limit_bytes().unwrap_or(u64::MAX).min(system.total_memory()) as usize
}

/// The most memory that a running process has had resident; 0 where the system does not say.
pub fn peak_memory_bytes(process: u32) -> u64 {
    status_bytes(process, "VmHWM:")
}

/// How much more memory this process may map, if that is limited.
pub(super) fn spare_address_bytes() -> Option<usize> {
    let spare = |(resource, field)| {
        let limit = getrlimit(resource).current?;
        usize::try_from(limit.saturating_sub(status_bytes(std::process::id(), field))).ok()
    };
    [(Resource::As, "VmSize:"), (Resource::Data, "VmData:")].into_iter().filter_map(spare).min()
}

/// How many more files this process may open.
pub(super) fn spare_descriptors() -> usize {
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| usize::try_from(limit).ok());
    let open = std::fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
    limit.unwrap_or(usize::MAX).saturating_sub(open)
}

fn status_bytes(process: u32, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    line.and_then(|line| line.parse::<Size>().ok()).map_or(0, |size| size.0)
}
