//! Runs the tasks of a schedule in this process.

use dupmill_common::error::{Error, Result};
use dupmill_records::observer::Phase;
use dupmill_records::output::Output;
use tracing::info;

use super::directory::Completion;
use super::stage::Stage;
use super::task::{Task, TaskSetting};
use super::{map, publish, reduce, write};

/// Runs one task after another, each with all threads and all memory.
pub struct Runner<'a> {
    setting: TaskSetting<'a>,
    /// Set once this process has made the output visible. From then on nothing may fail the command.
    pub published: Option<Completion>,
}

impl<'a> Runner<'a> {
    pub fn new(setting: TaskSetting<'a>) -> Self {
        Self { setting, published: None }
    }

    /// The local engine: runs every task that is not done.
    pub fn run_all(&mut self, report_file: &mut Option<Output<'static>>) -> Result<()> {
        let TaskSetting { directory, schedule, observer, .. } = self.setting;
        for (stage, pending) in Stage::ALL.into_iter().zip(directory.pending(schedule)?) {
            let tasks = schedule.tasks(stage);
            observer.start(Phase::Stage(stage.name()), Some(tasks as u64));
            observer.advance((tasks - pending.len()) as u64);
            for index in pending {
                self.run(stage, index, report_file)?;
                observer.advance(1);
            }
        }
        Ok(())
    }

    /// Runs a task, unless it is done or its schedule is no longer open. The publish task takes `report_file`.
    pub fn run(
        &mut self,
        stage: Stage,
        index: usize,
        report_file: &mut Option<Output<'static>>,
    ) -> Result<()> {
        let TaskSetting { directory, schedule, resources, .. } = self.setting;
        let is_wanted = || {
            Ok::<_, Error>(
                directory.is_open(schedule)? && !directory.is_done(schedule, stage, index)?,
            )
        };
        if !is_wanted()? {
            return Ok(());
        }
        resources.temp_dir.check()?;
        info!("{stage} task {index} starts");
        let mut task = Task::new(self.setting, stage, index);
        let committed = match stage {
            Stage::Map => map::run(&mut task).and_then(|result| task.commit(result)),
            Stage::Reduce => reduce::run(&mut task).and_then(|result| task.commit(result)),
            Stage::Write => write::run(&mut task).and_then(|result| task.commit(result)),
            Stage::Publish => publish::run(&mut task, report_file.take())
                .map(|published| self.published = published),
        };
        task.discard();
        // A twin, a restart or the job's end may have taken its files away. Then nothing is amiss.
        committed.or_else(|error| if is_wanted().unwrap_or(true) { Err(error) } else { Ok(()) })
    }
}
