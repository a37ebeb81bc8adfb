//! What operators gather for the report, beside their figures. The notes of threads and tasks add up.

use dupmill_common::entries::Entry;
use dupmill_common::error::Result;
use dupmill_common::stored::is_default;
use serde::{Deserialize, Serialize};

use crate::contain::Findings;
use crate::passages::Costs;
use crate::similar::Pairs;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReportNotes {
    pub pairs: Pairs,
    #[serde(default, skip_serializing_if = "is_default")]
    pub costs: Costs,
    #[serde(default, skip_serializing_if = "is_default")]
    pub findings: Findings,
}

impl ReportNotes {
    /// Adds an `entry` that a stage has sent to the report.
    pub fn absorb_entry(&mut self, entry: &Entry<'_>) -> Result<()> {
        match entry.key {
            Costs::KEY => self.costs.absorb_json(entry.record),
            _ => self.pairs.absorb_json(entry.record),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.pairs.absorb(other.pairs);
        self.costs.absorb(other.costs);
        self.findings.absorb(other.findings);
    }
}
