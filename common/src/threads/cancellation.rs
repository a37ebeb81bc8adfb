//! The one signal by which all parts of a job learn that it has failed.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};

/// A cancellation token, with the reason for which it was first cancelled. Clones share both.
#[derive(Clone, Debug, Default)]
pub struct Cancellation {
    /// For waiting. It takes a lock to answer, so the many threads that only ask use `state`.
    token: CancellationToken,
    state: Arc<State>,
}

#[derive(Debug, Default)]
struct State {
    reason: OnceLock<String>,
    parent: Option<Arc<State>>,
}

impl Cancellation {
    /// The token of a part of the job, such as a connection, that may also end on its own.
    pub fn child(&self) -> Self {
        let state = State { reason: OnceLock::new(), parent: Some(Arc::clone(&self.state)) };
        Self { token: self.token.child_token(), state: state.into() }
    }

    /// Cancels this token and its children.
    pub fn cancel(&self, reason: impl ToString) {
        if !self.is_cancelled() {
            self.state.reason.get_or_init(|| reason.to_string());
            self.token.cancel();
        }
    }

    /// Whether this token, or its parent, has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        std::iter::successors(Some(&*self.state), |state| state.parent.as_deref())
            .any(|state| state.reason.get().is_some())
    }

    /// Waits until the token is cancelled.
    pub async fn cancelled(&self) {
        self.token.cancelled().await;
    }

    /// Fails if the token has been cancelled.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled(self.reason())) } else { Ok(()) }
    }

    /// Why the token was cancelled. A child is not told its parent's reason, which may name the user's files.
    pub fn reason(&self) -> String {
        self.state.reason.get().map_or("the job was stopped", String::as_str).into()
    }
}
