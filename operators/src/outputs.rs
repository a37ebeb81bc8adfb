//! Takes a stage's entries into this process: into the stores of later stages, the collector and the report.

use std::sync::{Arc, Mutex};

use dupmill_common::entries::{Batcher, Entry, KeyStats, partition_of};
use dupmill_common::error::Result;
use dupmill_common::observer::Observer;
use dupmill_common::threads::{WriteSlot, lock};
use dupmill_dataflow::{
    Exchange, Inbox, Output, PartitionSummary, Store, Target, ThreadOutputs, Workspace,
};
use dupmill_formats::print::OutputLayout;

use crate::plan::Stage;
use crate::print::{Collector, CollectorInput, Outlet};
use crate::report_notes::ReportNotes;

/// The outputs of one stage.
pub struct StageOutputs<'a> {
    pub workspace: &'a Arc<Workspace>,
    /// The store of each later stage that it sends to, with that stage's number.
    pub stores: Vec<(usize, Arc<Store>)>,
    /// There is one if the stage prints.
    pub collector: Option<&'a Collector>,
    /// Where entries that need no order are printed at once.
    pub main_output: Option<(&'a OutputLayout<'a>, Outlet<'a>)>,
    pub notes: &'a Mutex<ReportNotes>,
}

impl StageOutputs<'_> {
    /// Runs a task of `stage` in this process. It is not generic, so each operator is compiled once for that.
    pub fn run_here(
        &self,
        stage: &Stage,
        inbox: Inbox,
        observer: &dyn Observer,
    ) -> Result<KeyStats> {
        stage.op.run(&mut LocalExchange { inbox, outputs: self }, self.workspace, observer)
    }

    /// One thread's way in.
    pub fn for_thread(&self) -> LocalOutputs<'_> {
        let mut lanes = Vec::new();
        for (number, store) in &self.stores {
            let batcher = store.batcher(self.workspace.layout().share_bytes / 3);
            lanes.resize_with(lanes.len().max(number + 1), || None);
            lanes[*number] = Some((&**store, batcher));
        }
        let collector = self.collector.map(|collector| collector.input(self.main_output));
        LocalOutputs { lanes, collector, notes: self.notes }
    }
}

/// The exchange of a task whose entries are in this process already, and whose results stay there.
pub struct LocalExchange<'e, 'a> {
    pub inbox: Inbox,
    pub outputs: &'e StageOutputs<'a>,
}

impl Exchange for LocalExchange<'_, '_> {
    fn receive(&mut self) -> Result<Inbox> {
        Ok(self.inbox.clone())
    }

    fn outputs(&self) -> impl ThreadOutputs {
        self.outputs.for_thread()
    }
}

/// One thread's way into [`StageOutputs`].
pub struct LocalOutputs<'a> {
    /// By the number of a later stage: its store, and the way there.
    lanes: Vec<Option<(&'a Store, Batcher<'a>)>>,
    collector: Option<CollectorInput<'a>>,
    notes: &'a Mutex<ReportNotes>,
}

impl ThreadOutputs for LocalOutputs<'_> {
    fn start_partition<'p>(&'p mut self, slot: &'p WriteSlot) -> impl Output + 'p {
        PartitionOutput(self, slot)
    }

    fn end_partition(&mut self, _: usize, _: &PartitionSummary, slot: WriteSlot) -> Result<()> {
        self.collector.iter_mut().try_for_each(|collector| collector.end_partition(&slot))?;
        slot.end()
    }

    fn finish(mut self) -> Result<()> {
        self.lanes.iter_mut().flatten().try_for_each(|(.., batcher)| batcher.flush())?;
        self.collector.map_or(Ok(()), CollectorInput::finish)
    }
}

struct PartitionOutput<'p, 'a>(&'p mut LocalOutputs<'a>, &'p WriteSlot<'p>);

impl Output for PartitionOutput<'_, '_> {
    #[inline(always)]
    fn push(&mut self, target: Target, entry: &Entry<'_>) -> Result<()> {
        let Self(outputs, slot) = self;
        match target {
            Target::Print => {
                outputs.collector.as_mut().expect("the stage prints").push(entry, slot)
            }
            Target::Report => lock(outputs.notes).absorb_entry(entry),
            Target::Stage(number) => {
                let (store, batcher) =
                    outputs.lanes[number].as_mut().expect("the stage sends there");
                batcher.push(partition_of(store.order().rank(entry, 0), store.partitions()), entry)
            }
        }
    }
}
