//! The limit that control groups put on this process's memory.

use std::fs;
use std::path::Path;

/// The least limit of this process's cgroup and of the cgroups above it, if any has one.
pub(super) fn memory_limit_bytes() -> Option<u64> {
    let read = |name| fs::read(name).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).ok();
    least_limit(&read("/proc/self/cgroup")?, &read("/proc/self/mountinfo")?)
}

/// Looks at all ancestors, since a cgroup without the memory controller has no limit file but obeys its parent's limit.
fn least_limit(cgroups: &str, mounts: &str) -> Option<u64> {
    let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let mut limits = Vec::new();
    for cgroup in cgroups.lines() {
        let [_, controllers, path] = cgroup.splitn(3, ':').collect::<Vec<_>>()[..] else {
            continue;
        };
        for mount in mounts.lines() {
            let fields: Vec<_> = mount.split(' ').collect();
            let [_, _, _, root, top, .., "-", system, _, options] = fields[..] else { continue };
            let file = match system {
                "cgroup2" if controllers.is_empty() => "memory.max",
                "cgroup" if has_memory(controllers) && has_memory(options) => {
                    "memory.limit_in_bytes"
                }
                _ => continue,
            };
            let limit = |folder: &Path| {
                let text = fs::read_to_string(Path::new(top).join(folder).join(file)).ok()?;
                text.trim().parse::<u64>().ok()
            };
            let below = Path::new(path).strip_prefix(root).into_iter();
            limits.extend(below.flat_map(Path::ancestors).filter_map(limit));
        }
    }
    limits.into_iter().min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_at_or_above_the_cgroup_counts_even_if_its_own_has_none() {
        let top = tempfile::tempdir().unwrap();
        fs::create_dir_all(top.path().join("job/step/task")).unwrap();
        for (file, limit) in [
            ("memory.max", "9000"),
            ("job/memory.max", "5000"),
            ("job/step/memory.max", "max"),
            ("job/step/memory.limit_in_bytes", "7000"),
        ] {
            fs::write(top.path().join(file), format!("{limit}\n")).unwrap();
        }
        for (cgroup, root, system, expected) in [
            ("0::/job/step/task", "/", "cgroup2 cgroup2 rw", Some(5000)),
            ("0::/", "/", "cgroup2 cgroup2 rw", Some(9000)),
            ("0::/pod/job/step", "/pod", "cgroup2 cgroup2 rw", Some(5000)),
            ("0::/elsewhere", "/pod", "cgroup2 cgroup2 rw", None),
            ("4:cpu,memory:/job/step/task\n0::/", "/", "cgroup cgroup rw,cpu,memory", Some(7000)),
            ("4:memory:/job/step", "/", "cgroup cgroup rw,pids", None),
        ] {
            let mount =
                format!("35 24 0:30 {root} {} rw shared:9 - {system}", top.path().display());
            assert_eq!(least_limit(cgroup, &mount), expected, "{cgroup}");
        }
    }
}
