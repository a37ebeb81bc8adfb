//! What a process may use, and how its memory is shared out.

use std::num::NonZero;
use std::path::PathBuf;

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::entry::MAX_HEAD_BYTES;
use crate::error::{Error, Result};
use crate::huge::HUGE_PAGE_BYTES;
use crate::run::BLOCK_HEAD_BYTES;
use crate::size::{KIB, MIB, Size};

/// The least memory that a process works in.
pub const MIN_MEMORY_BYTES: usize = 32 * MIB;
/// The greatest `--max-line`, which keeps an entry's length within 32 bits.
pub const MAX_LINE_LIMIT_BYTES: usize = 1024 * MIB;
/// The most partitions that a job has.
pub const MAX_PARTITIONS: usize = 4096;

/// The program's own code, stacks and small allocations.
const RUNTIME_BYTES: usize = 7 * MIB;
/// Small enough to stay in cache. Digests depend on it, so it is the same for every budget.
const CHUNK_BYTES: usize = 128 * KIB;
/// The bounds of a share, of which each thread has eight.
const SHARE_BYTES: (usize, usize) = (384 * KIB, 128 * MIB);

/// The memory, threads and temp folder of one process.
#[derive(Clone, Debug)]
pub struct Resources {
    /// The cap on peak resident memory.
    pub memory_bytes: usize,
    /// The most threads to work with.
    pub threads: usize,
    /// Where to spill.
    pub temp_dir: PathBuf,
    /// Sizes that replace the plan's.
    pub squeeze: Option<Squeeze>,
}

/// Sizes far below any real plan's, so that a test spills and splits within a few lines.
#[derive(Clone, Copy, Debug)]
pub struct Squeeze {
    /// See [`MemoryPlan::share_bytes`]. At least 16 KiB.
    pub share_bytes: usize,
    /// See [`MemoryPlan::pool_bytes`].
    pub pool_bytes: usize,
    /// See [`MemoryPlan::chunk_bytes`].
    pub chunk_bytes: usize,
}

impl Resources {
    /// Fills in the defaults for what is not given.
    pub fn new(
        memory: Option<Size>,
        threads: Option<usize>,
        temp_dir: Option<PathBuf>,
    ) -> Result<Self> {
        let memory_bytes = match memory {
            Some(memory) => usize::try_from(memory.0).unwrap_or(usize::MAX),
            None => (machine_memory_bytes() / 2).max(MIN_MEMORY_BYTES),
        };
        if memory_bytes < MIN_MEMORY_BYTES {
            let need = "one process".into();
            return Err(Error::Memory { need, memory: Size::of(MIN_MEMORY_BYTES) });
        }
        if threads == Some(0) {
            return Err(Error::Usage("--threads must be at least 1".into()));
        }
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        let from_environment = || std::env::var_os("TMPDIR").filter(|dir| !dir.is_empty());
        // Not /tmp, which is often memory.
        let default_dir = || from_environment().unwrap_or("/var/tmp".into()).into();
        let temp_dir = temp_dir.unwrap_or_else(default_dir);
        Ok(Self { memory_bytes, threads: threads.unwrap_or_else(cores), temp_dir, squeeze: None })
    }

    /// Fails if the temp folder is not there. A job may not need it until the night when the data has grown.
    pub fn check_temp_dir(&self) -> Result<()> {
        let folder = self.temp_dir.display().to_string();
        self.temp_dir.join(".").metadata().map(drop).map_err(|cause| Error::Temp { folder, cause })
    }
}

/// The machine's memory, or the limit of this process's cgroup if that is less.
pub fn machine_memory_bytes() -> usize {
    let Ok(mut system) = System::new() else { return 2 * MIN_MEMORY_BYTES };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let limit = sysinfo::get_current_pid().ok().and_then(|pid| {
        let only_this = ProcessesToUpdate::Some(&[pid]);
        system.refresh_processes_specifics(only_this, false, ProcessRefreshKind::nothing());
        system.process(pid)?.cgroup_limits()
    });
    limit.map_or(u64::MAX, |limit| limit.total_memory).min(system.total_memory()) as usize
}

/// The most memory that a running process has had resident; 0 where the system does not say.
pub fn peak_memory_bytes(process: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    line.and_then(|line| line.parse::<Size>().ok()).map_or(0, |size| size.0)
}

/// How one process's memory is shared out. The parts add up to no more than its cap.
///
/// A thread has eight shares, and uses them differently in each phase:
///
/// | Phase | Shares |
/// |---|---|
/// | scan | text 1, key 1, hot keys 2, lanes 1, a table 3 |
/// | reduce | a table 3, the ordering's table 3, its sample and lanes 2 |
/// | write | two tables 6, output 2 |
#[derive(Clone, Copy, Debug)]
pub struct MemoryPlan {
    /// The cap.
    pub memory_bytes: usize,
    /// How many threads fit.
    pub threads: usize,
    /// One share of one thread.
    pub share_bytes: usize,
    /// The allowance for long records: two entries of the greatest size. One thread has it at a time.
    pub long_bytes: usize,
    /// What is left for pages, and for what must be reserved in their place.
    pub pool_bytes: usize,
    /// How much text is read at once.
    pub chunk_bytes: usize,
}

impl MemoryPlan {
    /// Plans for keys and records of `entry_bytes` together, beside `buffer_bytes` for sockets and encoders.
    pub fn new(resources: &Resources, entry_bytes: usize, buffer_bytes: usize) -> Result<Self> {
        let long_bytes = 2 * (entry_bytes + MAX_HEAD_BYTES + BLOCK_HEAD_BYTES);
        let fixed_bytes = RUNTIME_BYTES + HUGE_PAGE_BYTES + long_bytes + buffer_bytes;
        let least_bytes = fixed_bytes + 8 * SHARE_BYTES.0 + MIB;
        if resources.memory_bytes < least_bytes {
            let need = match buffer_bytes > long_bytes {
                true => "this job's list of inputs, connections and output buffers",
                false => "records as long as --max-line allows",
            };
            // The default --max-line grows with the memory, so leave it room to.
            let memory = Size::of((least_bytes + buffer_bytes).next_multiple_of(MIB));
            return Err(Error::Memory { need: need.into(), memory });
        }
        let rest = resources.memory_bytes - fixed_bytes;
        let threads = resources.threads.min(rest / 2 / (8 * SHARE_BYTES.0)).max(1);
        let share_bytes = (rest / 4 / threads / 8).clamp(SHARE_BYTES.0, SHARE_BYTES.1);
        // A thirty-second is kept for the lists of pages and runs.
        let pool_bytes = rest - rest / 32 - threads * 8 * share_bytes;
        let Squeeze { share_bytes, pool_bytes, chunk_bytes } = resources
            .squeeze
            .unwrap_or(Squeeze { share_bytes, pool_bytes, chunk_bytes: CHUNK_BYTES });
        let memory_bytes = resources.memory_bytes;
        Ok(Self { memory_bytes, threads, share_bytes, long_bytes, pool_bytes, chunk_bytes })
    }

    /// How many partitions suit an input of `bytes`, if its size is known.
    ///
    /// Each should fit the cache when it is counted, but each also costs a lane in every thread and a
    /// half-filled page. Past a thousand, the lanes leave the cache, so only large jobs have more.
    pub fn partitions(&self, bytes: Option<u64>) -> usize {
        let bytes = bytes.map_or(1024 * MIB, |bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        let in_memory = bytes.min(self.pool_bytes);
        let wanted =
            (bytes / (128 * KIB)).min(1024.max(in_memory / (8 * MIB)).max(128 * self.threads));
        let affordable = (self.share_bytes / KIB).min(self.pool_bytes / (64 * KIB)).max(64);
        1 << wanted.min(affordable).clamp(16, MAX_PARTITIONS).ilog2()
    }
}
