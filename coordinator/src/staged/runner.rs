//! Runs the tasks of a plan in this process, and again those whose files turn out to be damaged.

use std::collections::HashMap;

use dupmill_common::error::{Error, Result};
use dupmill_common::observer::Phase;
use dupmill_formats::output::Output;
use tracing::info;

use super::attempt::recorded;
use super::directory::Completion;
use super::repair::Repair;
use super::stage::Stage;
use super::task::{Task, TaskSetting};
use super::{map, publish, reduce, write};

/// How often the files of one task may be found damaged. After that, the storage is at fault.
const MAX_REPAIRS: usize = 3;

/// Runs one task after another, each with all threads and all memory.
pub struct Runner<'a> {
    setting: TaskSetting<'a>,
    /// The file for the report, until a publish task takes it.
    pub report_file: Option<Output<'static>>,
    /// Whether that task wrote it.
    pub wrote_report: bool,
    /// Set once this process has made the output visible. From then on nothing may fail the command.
    pub published: Option<Completion>,
    /// How often the files of each task have been found damaged.
    damages: HashMap<(Stage, usize), usize>,
}

impl<'a> Runner<'a> {
    pub fn new(setting: TaskSetting<'a>, report_file: Option<Output<'static>>) -> Self {
        Self { setting, report_file, wrote_report: false, published: None, damages: HashMap::new() }
    }

    /// The local engine: runs every task that is not done.
    pub fn run_all(&mut self) -> Result<()> {
        let TaskSetting { directory, plan, observer, .. } = self.setting;
        for (stage, pending) in directory.pending(plan)? {
            let tasks = plan.tasks(stage);
            observer.start(Phase::Stage(stage.name()), Some(tasks as u64));
            observer.advance((tasks - pending.len()) as u64);
            for index in pending {
                self.run(stage, index)?;
                observer.advance(1);
            }
        }
        Ok(())
    }

    /// Runs a task, unless it is done or its plan is no longer open.
    pub fn run(&mut self, stage: Stage, index: usize) -> Result<()> {
        let setting = self.setting;
        let is_wanted = || setting.is_wanted(stage, index);
        if !is_wanted()? {
            return Ok(());
        }
        recorded(setting, (stage, index), || {
            setting.resources.temp_dir.check()?;
            // A twin, a restart or the job's end may have taken its files away. Then nothing is wrong.
            self.run_with_repairs(stage, index, None)
                .or_else(|error| if is_wanted().unwrap_or(true) { Err(error) } else { Ok(()) })
        })
    }

    /// Makes attempts at a task until one finds all files of earlier tasks whole.
    fn run_with_repairs(
        &mut self,
        stage: Stage,
        index: usize,
        repair: Option<Repair<'a>>,
    ) -> Result<()> {
        loop {
            info!("{stage} task {index} starts");
            let mut task = Task::new(self.setting, stage, index);
            task.repair = repair;
            // Once anything has been repaired, a manifest may name the old files.
            task.trusts_manifests = self.damages.is_empty();
            let outcome = self.attempt(&mut task);
            task.discard();
            let Err(error) = outcome else { return Ok(()) };
            let Some(remedy) = task.remedy_for(&error) else { return Err(error) };
            // Its memory is the repair's now.
            drop(task);
            self.repair(remedy, error)?;
        }
    }

    fn attempt(&mut self, task: &mut Task) -> Result<()> {
        match task.stage {
            Stage::Map => map::run(task).and_then(|result| task.commit(result)),
            Stage::Planned(_) => reduce::run(task).and_then(|result| task.commit(result)),
            Stage::Write => write::run(task).and_then(|result| task.commit(result)),
            Stage::Publish => {
                let has_report_file = self.report_file.is_some();
                self.published = publish::run(task, &mut self.report_file)?;
                self.wrote_report = has_report_file && self.published.is_some();
                Ok(())
            }
        }
    }

    /// Runs the task whose file caused `error` again, unless another process has done so.
    fn repair(&mut self, repair: Repair<'a>, error: Error) -> Result<()> {
        let TaskSetting { directory, plan, observer, .. } = self.setting;
        let (stage, index) = (repair.records.stage, repair.task);
        let damages = self.damages.entry((stage, index)).or_default();
        *damages += 1;
        let Error::DamagedRun { place, problem } = &error else { return Err(error) };
        if *damages > MAX_REPAIRS || !directory.is_open(plan)? {
            return Err(error);
        }
        if repair.is_made_elsewhere()? {
            return Ok(());
        }
        observer.warn(&format!("{place}: {problem}, so {stage} task {index} is run again"));
        self.run_with_repairs(stage, index, Some(repair))
    }
}
