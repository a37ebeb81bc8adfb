//! What a scheduler has set aside for a task, as its variables tell.

use std::env;
use std::path::PathBuf;

use dupmill_common::files::is_on_disk;
use dupmill_common::memory::{MIN_MEMORY_BYTES, machine_memory_bytes};
use dupmill_common::size::{MIB, Size};

use crate::options::ResourceOptions;

/// Each lists folders for a Spark executor's temp files: under YARN, a standalone master, and any other.
const SPARK_FOLDERS: [&str; 3] = ["LOCAL_DIRS", "SPARK_EXECUTOR_DIRS", "SPARK_LOCAL_DIRS"];

/// Fills in what the task with `index` was not told.
pub fn within_allocation(options: &ResourceOptions, index: usize) -> ResourceOptions {
    let number = |name| env::var(name).ok()?.parse::<usize>().ok().filter(|&number| number > 0);
    let cores = number("SLURM_CPUS_ON_NODE");
    let for_cores = || number("SLURM_MEM_PER_CPU")?.checked_mul(cores?);
    // Either may be left over from the job that submitted this one, and no cgroup may enforce them.
    let mebibytes = number("SLURM_MEM_PER_NODE").into_iter().chain(for_cores()).min();
    let memory = mebibytes.map(|mebibytes| {
        let bytes = mebibytes.saturating_mul(MIB).min(machine_memory_bytes());
        Size::of((bytes / 2).max(MIN_MEMORY_BYTES))
    });
    ResourceOptions {
        memory: options.memory.or(memory),
        threads: options.threads.or(cores),
        temp_dir: options.temp_dir.clone().or_else(|| spark_folder(index)),
        ..options.clone()
    }
}

/// Tasks take turns among the folders, since each is usually a disk of its own.
fn spark_folder(index: usize) -> Option<PathBuf> {
    SPARK_FOLDERS.iter().find_map(|name| {
        let list = env::var(name).ok()?;
        let folders = list.split([',', ':']).map(PathBuf::from);
        let folders: Vec<_> = folders.filter(|folder| is_on_disk(folder)).collect();
        folders.get(index.checked_rem(folders.len())?).cloned()
    })
}
