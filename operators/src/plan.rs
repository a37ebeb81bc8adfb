//! The operators that a stage can run, and the plan of each job. A new operator is named here, and nowhere in a mode.

use std::sync::Arc;

use dupmill_common::entries::{DuplicatePositions, HashKey, KeyHasher, KeyStats, Order, Selection};
use dupmill_common::error::Result;
use dupmill_common::observer::Observer;
use dupmill_dataflow::{Edge, Exchange, Route, Target, Workspace, run_task};
use serde::{Deserialize, Serialize};

use crate::passages::{CutOp, FindCuts};
use crate::select::Select;
use crate::similar::{SimilarOp, Step, StepOperator};
use crate::spec::{Action, JobSpec, Matching};

pub type Plan = dupmill_dataflow::Plan<Op>;
pub type Stage = dupmill_dataflow::Stage<Op>;

/// The name of every plan's first stage, which reads the entries of the scan.
pub const FIRST_STAGE: &str = "reduce";

/// What the tasks of a stage do. A worker is sent this, and knows nothing else of the job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    Select(Selection),
    Similar(Box<SimilarOp>),
    Cut(CutOp),
}

/// The plan that prints the `selection` of `job`, whose keys have this `hash`.
pub fn plan_of(job: &JobSpec, selection: Selection, hash: HashKey) -> Plan {
    let ops = match (job.matching, job.action) {
        (Matching::Passages(passages), Action::Strip { rule, .. }) => {
            let (has_audit, gathers_costs) = (job.has_audit(), job.html_report);
            vec![Op::Cut(CutOp { passage: passages.passage, rule, has_audit, gathers_costs })]
        }
        (Matching::Exact | Matching::Digest | Matching::Passages(_), _) => {
            vec![Op::Select(selection)]
        }
        (Matching::Similar(similar), _) => {
            let (key, terminator) = (&job.rules.key, job.rules.terminator);
            let compares_only_lists = job.goes_by_lists_alone();
            let op = |step| SimilarOp {
                step,
                selection,
                similar,
                compares_only_lists,
                terminator,
                key: key.clone(),
            };
            Step::ALL.map(|step| Op::Similar(op(step).into())).into()
        }
    };
    Plan { stages: ops.into_iter().map(|op| op.into_stage(hash)).collect() }
}

/// The names that the stages of any plan can have.
pub fn stage_names() -> impl Iterator<Item = &'static str> {
    [FIRST_STAGE].into_iter().chain(Step::ALL.into_iter().filter_map(Step::name))
}

impl Op {
    /// The stage that runs this operator.
    pub fn into_stage(self, hash: HashKey) -> Stage {
        let by_hash = |duplicates| Edge {
            route: Route::ByHash,
            order: Order::Hash(KeyHasher::new(hash), duplicates),
        };
        let counted = |selection: Selection| by_hash(selection.duplicate_positions());
        let (name, input, outputs) = match &self {
            Self::Cut(_) => {
                (None, by_hash(DuplicatePositions::Keep), &[Target::Print, Target::Report][..])
            }
            Self::Select(selection) => (None, counted(*selection), &[Target::Print][..]),
            Self::Similar(op) => (
                op.step.name(),
                op.step.input().unwrap_or(counted(op.selection)),
                op.step.outputs(),
            ),
        };
        Stage { name: name.unwrap_or(FIRST_STAGE), op: self, input, outputs }
    }

    /// Whether it can be run. Only a peer can send an operator that cannot.
    pub fn is_valid(&self) -> bool {
        match self {
            Self::Select(_) => true,
            Self::Similar(op) => op.similar.is_valid(),
            Self::Cut(op) => op.passage.is_valid() && op.rule.min_count > 1,
        }
    }

    /// Runs one task, which gets its entries from `exchange`.
    pub fn run(
        &self,
        exchange: &mut impl Exchange,
        workspace: &Arc<Workspace>,
        observer: &dyn Observer,
    ) -> Result<KeyStats> {
        match self {
            Self::Select(selection) => {
                run_task(exchange, workspace, observer, &|| Select(*selection))
            }
            Self::Similar(op) => {
                run_task(exchange, workspace, observer, &|| StepOperator::new(op, workspace))
            }
            Self::Cut(op) => {
                run_task(exchange, workspace, observer, &|| FindCuts::new(*op, workspace))
            }
        }
    }
}
