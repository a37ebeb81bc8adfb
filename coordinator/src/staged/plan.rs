//! A staged job's plan: what is asked, of which inputs, and how the work is cut into tasks.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::time::SystemTime;

use dupmill_common::error::{Error, Result};
use dupmill_common::hash::{HashKey, HashKind};
use dupmill_common::size::Size;
use serde::{Deserialize, Serialize};

use crate::input::{Corpus, Found};
use crate::options::OutputOrder;
use crate::output::Destination;
use crate::request::Request;
use crate::spec::Spec;
use crate::storage::S3Auth;

/// The most tasks in a stage, unless `--split-size` asks for more. Every reduce task reads from every map task.
const DEFAULT_MAX_TASKS: u64 = 4096;
const MAX_MAP_TASKS: u64 = 100_000;
/// Less than this is not worth a task.
const MIN_TASK_BYTES: u64 = 256 << 20;
/// As many reduce and write tasks as this are always worth having, given as many map tasks.
const FEW_TASKS: u64 = 8;
/// So that a reduce task has work for several threads.
pub const PARTITIONS_PER_TASK: usize = 8;

/// The stages of a job. Each starts when the one before is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Scans and counts some splits, and publishes one run.
    Map,
    /// Merges some partitions of all map runs, selects, and publishes one run in output order.
    Reduce,
    /// Merges one range of all reduce runs into a part of the output.
    Write,
    /// Checks the books, makes the output visible, and cleans up.
    Publish,
}

impl Stage {
    /// All of them, in order.
    pub const ALL: [Self; 4] = [Self::Map, Self::Reduce, Self::Write, Self::Publish];

    /// What commands and files call it.
    pub fn name(self) -> &'static str {
        ["map", "reduce", "write", "publish"][self as usize]
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Stage {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let stage = Self::ALL.into_iter().find(|stage| stage.name().eq_ignore_ascii_case(name));
        stage.ok_or("the stages are map, reduce, write and publish")
    }
}

/// The options that a job may not change when it is resumed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub spec: Spec,
    pub output: Destination,
    pub removed: Option<Destination>,
    pub hash: HashKind,
    pub max_line_bytes: Option<u64>,
    pub split_bytes: Option<u64>,
}

impl Question {
    /// Refuses what a staged job cannot do. The paths in `found` are resolved.
    pub fn new(request: &Request, found: &Found) -> Result<Self> {
        let usage = |message: String| Err(Error::Usage(message));
        let Some(output) = &request.output else {
            return usage("a staged job needs -o or --output-dir".into());
        };
        if let Some(device) = request.destinations().find_map(Destination::device) {
            return usage(format!(
                "a staged job cannot write to {}; name a file",
                device.display()
            ));
        }
        if let Some(pipe) = found.inputs.iter().find(|input| input.stamp.is_none()) {
            return usage(format!(
                "a staged job cannot read {}, which is a pipe; save it to a file first",
                pipe.title()
            ));
        }
        let (output, removed) =
            (output.clone().resolved(), request.removed.clone().map(Destination::resolved));
        for written in removed.iter().chain([&output]).map(Destination::location) {
            if let Some(input) = found.inputs.iter().find(|input| input.location.is_within(written))
            {
                return usage(format!(
                    "a staged job cannot replace its input {}; write elsewhere",
                    input.title()
                ));
            }
        }
        let mut spec = request.spec.clone();
        if spec.order == OutputOrder::Any {
            // Runs need some order, and this one needs no sampled bounds.
            spec.order = OutputOrder::Input;
        }
        let options = request.options;
        let [max_line_bytes, split_bytes] =
            [options.read.max_line, options.split_size].map(|size| Some(size?.0));
        Ok(Self { spec, output, removed, hash: options.hash, max_line_bytes, split_bytes })
    }

    /// The files and folders that the job publishes.
    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        self.removed.iter().chain([&self.output])
    }
}

/// All that any task needs to know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// Random, so that a task of an earlier plan cannot touch this one's files.
    pub id: String,
    /// In seconds since 1970.
    pub planned_at: f64,
    pub question: Question,
    pub corpus: Corpus,
    pub hash: HashKey,
    pub s3_auth: S3Auth,
    /// The first split of each map task.
    map_starts: Vec<usize>,
    /// The number of reduce tasks, and of write tasks.
    ranges: usize,
}

impl Plan {
    /// Cuts the work into tasks.
    pub fn new(question: Question, found: Found, request: &Request) -> Result<Self> {
        let total_bytes = found.stored_bytes().unwrap_or(0);
        let default_bytes = total_bytes.div_ceil(DEFAULT_MAX_TASKS).max(MIN_TASK_BYTES);
        let split_bytes = question.split_bytes.unwrap_or(default_bytes).max(4);
        let max_maps = total_bytes.div_ceil(split_bytes).max(1);
        if max_maps > MAX_MAP_TASKS {
            let least = Size(total_bytes.div_ceil(MAX_MAP_TASKS));
            let message = format!(
                "that makes {max_maps} map tasks, and {MAX_MAP_TASKS} is the most; raise --split-size to {least}"
            );
            return Err(Error::Usage(message));
        }
        let corpus =
            Corpus::new(found, question.spec.rules.clone(), 0, split_bytes, &request.storage)?;
        let (mut map_starts, mut passed_bytes, mut last_task) = (vec![0], 0, 0);
        for split in 0..corpus.splits.len() {
            let task = (passed_bytes / split_bytes).min(max_maps - 1);
            if std::mem::replace(&mut last_task, task) != task {
                map_starts.push(split);
            }
            let bytes = corpus.stored_bytes(split..split + 1).unwrap_or(0);
            if bytes / 2 > split_bytes && bytes > total_bytes / 16 {
                request.observer.warn(&format!(
                    "{} ({}) is compressed, UTF-16 or CSV, so one task must read all of it; cut it into several files",
                    corpus.input(split).title(),
                    Size(bytes)
                ));
            }
            passed_bytes += bytes;
        }
        let ranges = total_bytes.div_ceil(MIN_TASK_BYTES).clamp(FEW_TASKS, DEFAULT_MAX_TASKS);
        Ok(Self {
            id: format!("{:016x}", rand::random::<u64>()),
            planned_at: now(),
            hash: HashKey::random(question.hash),
            s3_auth: request.options.read.s3_auth,
            ranges: map_starts.len().min(ranges as usize),
            question,
            corpus,
            map_starts,
        })
    }

    /// How many tasks a stage has.
    pub fn tasks(&self, stage: Stage) -> usize {
        match stage {
            Stage::Map => self.map_starts.len(),
            Stage::Reduce | Stage::Write => self.ranges,
            Stage::Publish => 1,
        }
    }

    /// The splits that a map task scans.
    pub fn map_splits(&self, task: usize) -> Range<usize> {
        self.first_split(task)..self.first_split(task + 1)
    }

    /// The splits whose records a write task prints, where it prints in input order.
    pub fn write_splits(&self, task: usize) -> Range<usize> {
        let first_map = |task: usize| task * self.map_starts.len() / self.ranges;
        self.first_split(first_map(task))..self.first_split(first_map(task + 1))
    }

    fn first_split(&self, map: usize) -> usize {
        self.map_starts.get(map).copied().unwrap_or(self.corpus.splits.len())
    }
}

/// Seconds since 1970.
pub fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0.0, |time| time.as_secs_f64())
}
