//! Where one write task's range of the output ends and the next begins. Every reduce task must use the same.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use dupmill_common::entries::{Entry, Order};
use dupmill_common::error::{Error, Result};
use dupmill_dataflow::Workspace;
use dupmill_operators::order::{Bounds, Sorter};
use dupmill_storage::Location;

use super::directory::{Directory, VISIBILITY_LAG};
use super::plan::StagedPlan;
use super::stage::Stage;
use super::task::Task;

const BOUNDS: &str = "bounds.json";
/// Keys that agree this far go to one write task.
const BOUND_KEY_BYTES: usize = 256;
const POLL: Duration = Duration::from_millis(250);

/// One reduce task's means to cut its entries into the write tasks' ranges.
pub struct WriteRanges<'a> {
    plan: &'a StagedPlan,
    agreement: Arc<Agreement>,
}

struct Agreement {
    directory: Directory,
    file: Location,
    /// A task that is run again must find the bounds that the others have used.
    may_propose: bool,
    checksum: OnceLock<u32>,
}

impl<'a> WriteRanges<'a> {
    pub fn new(task: &Task<'a>) -> Self {
        let agreement = Agreement {
            directory: task.setting.directory.clone(),
            file: task.work().join(BOUNDS),
            may_propose: task.repair.is_none(),
            checksum: OnceLock::new(),
        };
        Self { plan: task.setting.plan, agreement: agreement.into() }
    }

    /// A sorter that only shares entries out among the write tasks, in about this many `partitions`.
    pub fn sorter(&self, workspace: &Arc<Workspace>, order: Order, partitions: usize) -> Sorter {
        let (plan, tasks) = (self.plan, self.plan.tasks(Stage::Write));
        let mut sorter = Sorter::for_shuffle(workspace, order, tasks, partitions);
        if let Order::Position = order {
            let first_splits = (1..tasks)
                .filter_map(|task| plan.dataset.splits.get(plan.write_splits(task).start));
            let firsts = first_splits.map(|split| Entry::new(&[], split.base + split.start));
            sorter.set_bounds(Bounds::new(&order, firsts));
        } else if plan.definition.job.top().is_some() {
            // Only one task can know which keys are the top ones.
            sorter.set_bounds(Bounds::default());
        } else {
            let agreement = Arc::clone(&self.agreement);
            sorter.agree_on_bounds(move |own| {
                agreement.reach(&own.shortened(&order, BOUND_KEY_BYTES))
            });
        }
        sorter
    }

    /// The checksum of the bounds, if they had to be agreed on.
    pub fn checksum(&self) -> Option<u32> {
        self.agreement.checksum.get().copied()
    }
}

impl Agreement {
    /// Each task's keys are a fair sample of all, so the first to get here decides.
    fn reach(&self, own: &Bounds) -> Result<Bounds> {
        let Self { directory, file, .. } = self;
        let deadline = Instant::now() + VISIBILITY_LAG;
        let mut agreed = directory.read(file)?;
        if agreed.is_none() && self.may_propose {
            agreed = match directory.write_new(file, own)? {
                true => Some(own.clone()),
                false => directory.read(file)?,
            };
            // NFS may go on saying that the rival's file is absent.
            while agreed.is_none() && Instant::now() < deadline {
                std::thread::sleep(POLL);
                agreed = directory.read(file)?;
            }
        }
        let problem = "it cannot be found, though another task has written it; run the job again, with --restart if it is gone";
        let agreed: Bounds = agreed.ok_or_else(|| Error::data(file, problem))?;
        let text = serde_json::to_vec(&agreed).expect("it is plain data");
        self.checksum.get_or_init(|| crc32fast::hash(&text));
        Ok(agreed)
    }
}
