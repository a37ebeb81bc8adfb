//! What a coordinator and a worker say to each other.

use std::io::{Read, Write};

use dupmill_common::entries::{Batch, HashKey, MAX_HEAD_BYTES, MAX_LANE_BYTES};
use dupmill_common::error::{Error, Result};
use dupmill_dataflow::{PartitionSummary, Target};
use dupmill_operators::plan::Op;
use serde::{Deserialize, Serialize};

const HEAD_BYTES: usize = 8;
const MAX_CONTROL_BYTES: usize = 16 << 10;

/// What holds for all stages of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobSettings {
    /// The job's hash.
    pub hash: HashKey,
    /// How many partitions the job has, on all workers together.
    pub partitions: usize,
    /// The greatest length of an entry's key and record together, which follows from `--max-line`.
    pub entry_bytes: usize,
}

/// A message other than entries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Control {
    /// Worker: its random name, and its memory cap.
    Hello { id: u64, memory_bytes: usize },
    /// Coordinator: asks for the worker, and waits while it is busy.
    Start(JobSettings),
    /// Worker: it is this coordinator's until the connection ends.
    Ready,
    /// Coordinator: a round's entries have all been sent; these partitions are wanted back.
    Reduce { partitions: Vec<u16> },
    /// Worker: ends the results of one partition.
    Reduced(Box<Reduced>),
    /// Coordinator: the job needs nothing more.
    Done,
    /// Coordinator: starts a round, in which this operator is run.
    Round(Op),
}

/// What a worker says of a partition that it has finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "a field's name says enough")]
pub struct Reduced {
    pub partition: usize,
    pub summary: PartitionSummary,
    pub received_entries: u64,
    /// The CRC-32 of the bodies of the partition's batches of results. A batch does not name its partition, so this ties the two together.
    pub results_checksum: u32,
    /// How much the worker has spilled in this job.
    pub spilled_bytes: u64,
}

/// The number that a batch of results for `target` has in place of a partition.
pub fn lane_of(target: Target) -> usize {
    match target {
        Target::Print => 0,
        Target::Report => 1,
        Target::Stage(number) => 2 + number,
    }
}

/// The start of what was received next.
#[derive(Debug, PartialEq)]
pub enum Message {
    /// A whole control message.
    Control(Control),
    /// A batch, whose bytes must be read next.
    Batch(BatchHead),
}

/// Says what a batch holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchHead {
    /// Its partition.
    pub partition: usize,
    /// The number of entries.
    pub entries: usize,
    /// Their length.
    pub bytes: usize,
}

impl BatchHead {
    /// Refuses a batch that no honest peer sends under `settings`, before room is made for it.
    pub fn check(self, settings: &JobSettings) -> Result<Self> {
        let most_bytes = match self.entries {
            1 => settings.entry_bytes + MAX_HEAD_BYTES,
            _ => MAX_LANE_BYTES,
        };
        let sound = (2 * self.entries..=most_bytes).contains(&self.bytes);
        if sound && self.partition < settings.partitions { Ok(self) } else { Err(unexpected()) }
    }

    /// Appends the batch's bytes to `out`.
    pub fn read_body(&self, stream: &mut impl Read, out: &mut Vec<u8>) -> Result<()> {
        let at = out.len();
        out.resize(at + self.bytes, 0);
        stream.read_exact(&mut out[at..]).map_err(link_error)
    }
}

/// Writes a batch. It leaves with the frame that it ends in.
#[inline]
pub fn write_batch(stream: &mut impl Write, batch: Batch<'_>) -> Result<()> {
    let head = batch.bytes() as u64 | (batch.entries as u64) << 32 | (batch.partition as u64) << 48;
    stream.write_all(&head.to_le_bytes()).map_err(link_error)?;
    batch.pieces.iter().try_for_each(|piece| stream.write_all(piece)).map_err(link_error)
}

/// Writes a control message, which has a batch's head with no entries, and flushes.
pub fn write_control(stream: &mut impl Write, control: &Control) -> Result<()> {
    let body = bincode::serde::encode_to_vec(control, encoding()).expect("it is plain data");
    write_batch(stream, Batch { partition: 0, entries: 0, pieces: &[&body] })?;
    stream.flush().map_err(link_error)
}

/// Reads the next message.
#[inline]
pub fn read_message(stream: &mut impl Read) -> Result<Message> {
    let mut head = [0; HEAD_BYTES];
    stream.read_exact(&mut head).map_err(link_error)?;
    let head = u64::from_le_bytes(head);
    let (entries, partition) = (((head >> 32) as u16).into(), (head >> 48) as usize);
    let head = BatchHead { partition, entries, bytes: head as u32 as usize };
    if head.entries > 0 {
        return Ok(Message::Batch(head));
    }
    if head.bytes > MAX_CONTROL_BYTES {
        return Err(unexpected());
    }
    let mut body = Vec::new();
    head.read_body(stream, &mut body)?;
    let (control, _) =
        bincode::serde::decode_from_slice(&body, encoding()).map_err(|_| unexpected())?;
    Ok(Message::Control(control))
}

/// The error for a message that is malformed or out of place.
pub fn unexpected() -> Error {
    Error::Link("a message broke the protocol".into())
}

/// Without a limit, a bad length would abort the process.
pub(super) fn encoding() -> impl bincode::config::Config {
    bincode::config::standard().with_limit::<MAX_CONTROL_BYTES>()
}

fn link_error(cause: std::io::Error) -> Error {
    Error::io("use", "the connection")(cause)
}
