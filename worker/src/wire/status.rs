//! A worker's answer to `worker status`: one frame after the handshake.

use dupmill_common::error::{Error, Result};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::frame::Frame;
use super::handshake::{Greeted, describe};
use super::message::{encoding, unexpected};

/// What a worker is doing. `worker status --json` prints these fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerStatus {
    /// The worker's release of dupmill.
    pub version: String,
    /// `None` if the worker is idle.
    pub job: Option<JobStatus>,
    /// How many other jobs have a place in its queue.
    pub waiting_jobs: usize,
    /// Its resident memory.
    pub memory_bytes: u64,
    /// Its `--memory`.
    pub memory_cap_bytes: u64,
    /// Its temp folder.
    pub temp_dir: String,
    /// `None` if the temp folder is missing or does not answer.
    pub temp_free_bytes: Option<u64>,
}

/// The job that a worker is running.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobStatus {
    /// The coordinator's address.
    pub coordinator: String,
    /// How long the job has had the worker.
    pub seconds: f64,
    /// The stage of the latest round, if one has begun.
    pub stage: Option<String>,
    /// The entries that the coordinator has sent.
    pub received_bytes: u64,
    /// What the job has written to the temp folder.
    pub spilled_bytes: u64,
}

impl WorkerStatus {
    /// The worker's side.
    pub async fn send(&self, Greeted { mut stream, mut codec, .. }: Greeted) -> Result<()> {
        let body = bincode::serde::encode_to_vec(self, encoding()).expect("it is plain data");
        let mut sealed = Vec::new();
        codec.seal(Frame::Data(body), &mut sealed);
        stream.write_all(&sealed).await.map_err(|cause| Error::Link(describe(&cause)))
    }

    /// The caller's side.
    pub async fn receive(Greeted { mut stream, mut codec, .. }: Greeted) -> Result<Self> {
        let failed = |cause| Error::Link(describe(&cause));
        let mut sealed = vec![0; stream.read_u16_le().await.map_err(failed)?.into()];
        stream.read_exact(&mut sealed).await.map_err(failed)?;
        let Frame::Data(body) = codec.open(&sealed, Vec::new())? else { return Err(unexpected()) };
        let decoded = bincode::serde::decode_from_slice(&body, encoding());
        decoded.map(|(status, _)| status).map_err(|_| unexpected())
    }
}
