//! `worker status`: asks workers what they are doing, all at once.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use dupmill_common::error::{Error, Result, refuse};
use dupmill_worker::wire::handshake::Purpose;
use dupmill_worker::wire::secret::Secret;
use dupmill_worker::wire::status::WorkerStatus;
use tokio::runtime;
use tokio::sync::Semaphore;

use super::connection::{dial, within};
use super::options::{Address, addresses_in};

/// This many sockets stay well under the usual limit on open files.
const MAX_CONNECTIONS: usize = 256;

/// The address of each worker in `lists`, with its status or the reason why it gave none.
pub fn ask_workers(
    lists: &[String],
    secret_file: Option<&Path>,
    timeout: Duration,
) -> Result<Vec<(String, Result<WorkerStatus>)>> {
    let (addresses, secret) = (addresses_in(lists)?, secret_file.map(Secret::read).transpose()?);
    refuse(&[(addresses.is_empty(), "no worker is named; give HOST:PORT, or a file of those")])?;
    let runtime = runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(Error::io("start", "the thread for sockets"))?;
    let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let ask = |Address { name, .. }| {
        let (secret, connections) = (secret.clone(), Arc::clone(&connections));
        runtime.spawn(async move {
            let _connection = connections.acquire().await;
            let status = async {
                let greeted = dial(name.clone(), secret, Purpose::Status, timeout).await?;
                WorkerStatus::receive(greeted).await
            };
            let status = within(timeout, status).await;
            (name, status)
        })
    };
    let questions = Vec::from_iter(addresses.into_iter().map(ask));
    let answers = questions.into_iter().map(|question| runtime.block_on(question));
    let answers = answers.map(|answer| answer.expect("asking does not panic")).collect();
    // The lookup of a name may still hang.
    runtime.shutdown_background();
    Ok(answers)
}
