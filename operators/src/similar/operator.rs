//! Makes an operator of each step.

use std::sync::Arc;

use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;
use dupmill_dataflow::{Operator, Output, PartitionSummary, Store, Workspace};
use dupmill_keys::similarity::Bands;

use super::assign::Assigner;
use super::bucket::Buckets;
use super::compare::Comparisons;
use super::decide::decide_partition;
use super::group::Groups;
use super::message::Message;
use super::offer::Offers;
use super::pairs::Pairs;
use super::reader::{Reader, Sender};
use super::sign::sign_partition;
use super::step::{SimilarOp, Step};
use super::stored::StoredDocuments;

/// One thread's part in a step.
pub struct StepOperator<'a> {
    op: &'a SimilarOp,
    workspace: &'a Arc<Workspace>,
    bands: Bands,
    /// The best samples of the matches in the thread's earlier partitions.
    earlier_pairs: Pairs,
    stored: Option<Box<dyn StoredDocuments + 'a>>,
}

impl<'a> StepOperator<'a> {
    pub fn new(op: &'a SimilarOp, workspace: &'a Arc<Workspace>) -> Self {
        // The stores of several steps fill at once, and the largest is the best to spill.
        workspace.budget.prefer_largest_holder();
        let bands = Bands::for_threshold(op.similar.threshold());
        Self { op, workspace, bands, earlier_pairs: Pairs::default(), stored: None }
    }

    /// Has it drop the records that are like `stored` documents too, and add those that it keeps.
    pub fn with_store(self, stored: impl StoredDocuments + 'a) -> Self {
        Self { stored: Some(Box::new(stored)), ..self }
    }

    /// This is not generic, so that the steps are compiled once for all modes.
    fn run_step(
        &mut self,
        store: &Store,
        partition: usize,
        sender: &mut Sender,
    ) -> Result<PartitionSummary> {
        let Self { op, workspace, .. } = *self;
        let stored = self.stored.as_deref_mut().map(|it| it as &mut dyn StoredDocuments);
        match op.step {
            Step::Sign => sign_partition(op, self.bands, stored, (store, partition), sender),
            Step::Bucket => Buckets::new(op, stored).run(store, partition, sender),
            Step::Offer => Offers::new(op, workspace).run(store, partition, sender),
            Step::Compare => {
                let mut comparisons = Comparisons::new(op, workspace, stored);
                let summary = comparisons.run(store, partition, sender)?;
                // The next step has one task, and so can gather the pairs of all.
                let pairs = comparisons.comparer.pairs.without_hopeless(&mut self.earlier_pairs);
                for part in pairs.into_json_parts() {
                    sender.send(Step::Decide, &[], Message::Pairs(&part))?;
                }
                Ok(summary)
            }
            Step::Decide => decide_partition(op, workspace, store, partition, sender),
            Step::Assign => Assigner::new(op).run(store, partition, sender),
            Step::Group => {
                let mut groups = Groups::new(op, stored);
                let summary = groups.run(store, partition, sender)?;
                Ok(PartitionSummary { key_stats: groups.key_stats, ..summary })
            }
        }
    }
}

impl Operator for StepOperator<'_> {
    fn run(
        &mut self,
        store: &Store,
        partition: usize,
        slot: &WriteSlot,
        output: &mut impl Output,
    ) -> Result<PartitionSummary> {
        let sender = &mut Sender::new(output, slot, &self.workspace.cancellation);
        let summary = self.run_step(store, partition, sender)?;
        self.stored.iter_mut().try_for_each(|stored| stored.end_partition()).map(|()| summary)
    }
}
