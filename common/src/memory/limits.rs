//! What the system lets this process use, and what it has used.

use rustix::process::{Resource, getrlimit};

use super::cgroup;
use crate::size::Size;

/// The machine's memory, or the limit of this process's cgroups if that is less.
pub fn machine_memory_bytes() -> usize {
    let total_bytes = field_bytes("/proc/meminfo", "MemTotal:");
    cgroup::memory_limit_bytes().unwrap_or(u64::MAX).min(total_bytes) as usize
}

/// The most memory that a running process has had resident; 0 where the system does not say.
pub fn peak_memory_bytes(process: u32) -> u64 {
    field_bytes(&format!("/proc/{process}/status"), "VmHWM:")
}

/// The memory that this process has resident now; 0 where the system does not say.
pub fn resident_memory_bytes() -> u64 {
    field_bytes("/proc/self/status", "VmRSS:")
}

/// How much more memory this process may map, if that is limited.
pub(super) fn spare_address_bytes() -> Option<usize> {
    let spare = |(resource, field)| {
        let limit = getrlimit(resource).current?;
        usize::try_from(limit.saturating_sub(field_bytes("/proc/self/status", field))).ok()
    };
    [(Resource::As, "VmSize:"), (Resource::Data, "VmData:")].into_iter().filter_map(spare).min()
}

/// How many more files this process may open.
pub(super) fn spare_descriptors() -> usize {
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| usize::try_from(limit).ok());
    let open = std::fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
    limit.unwrap_or(usize::MAX).saturating_sub(open)
}

/// The size that a `file` of `/proc` gives for `field`, or else 0.
fn field_bytes(file: &str, field: &str) -> u64 {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let line = text.lines().find_map(|line| line.strip_prefix(field));
    line.and_then(|line| line.parse::<Size>().ok()).map_or(0, |size| size.0)
}
