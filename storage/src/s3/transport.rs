//! Sends the requests that object_store has signed, and tries again while a failure may pass.
//!
//! object_store's own retries are off: they miss some failures, and keep what the server said as text.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use reqwest::Method;
use reqwest::header::RANGE;
use tokio::time::timeout;

use super::error::{Failure, Refusal};
use super::listing;
use super::retry::{ANSWER_WAIT, Attempts, Server};

/// Joining the parts of an upload takes a healthy server a while.
const COMPLETION_WAIT: Duration = Duration::from_secs(30);

/// Makes a [`Transport`].
#[derive(Debug)]
pub(super) struct Connector(pub Arc<Server>);

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Transport { client, server: Arc::clone(&self.0) }))
    }
}

/// Gives a successful response, or an error that holds a [`Failure`].
///
/// Any request may be sent twice. A conditional write and the completion of an upload then fail
/// because the first attempt has succeeded, so they look for their own token afterwards.
#[derive(Debug)]
struct Transport {
    client: HttpClient,
    server: Arc<Server>,
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let completes_upload = request.method() == Method::POST
            && request.uri().query().is_some_and(|query| query.starts_with("uploadId="));
        let answer_wait = if completes_upload { COMPLETION_WAIT } else { ANSWER_WAIT };
        let first_wait = answer_wait + self.server.sending_time(request.body().content_length());
        let mut attempts = Attempts::new(&self.server);
        loop {
            let failure = match self.send(&request, attempts.wait(first_wait)).await {
                Ok(response) => return Ok(response),
                Err(failure) => failure,
            };
            let last = attempts.pause_after(failure).await;
            last.map_err(|failure| HttpError::new(HttpErrorKind::Unknown, failure))?;
        }
    }
}

impl Transport {
    /// One attempt, in which the server may be silent for as long as `wait`.
    async fn send(&self, request: &HttpRequest, wait: Duration) -> Result<HttpResponse, Failure> {
        let started = Instant::now();
        let response = timeout(wait, self.client.execute(request.clone())).await??;
        self.server.note_answer();
        let status = response.status();
        if status.is_success() {
            self.server.note_delivery(request.body().content_length(), started.elapsed());
            // A range may be too large to hold. Its reader takes it up where it breaks off.
            if request.headers().contains_key(RANGE) {
                return Ok(response);
            }
        }
        let (head, body) = response.into_parts();
        let (mut pieces, mut body) = (body.bytes_stream(), Vec::new());
        while let Some(piece) = timeout(wait, pieces.try_next()).await?? {
            body.extend_from_slice(&piece);
        }
        if status.is_success() && request.method() == Method::GET {
            let is_listing = request.uri().query().is_some_and(|it| it.contains("list-type=2"));
            let body = if is_listing { listing::checked_page(&body)? } else { body };
            return Ok(HttpResponse::from_parts(head, body.into()));
        }
        // A write may be answered with 200 before its outcome is known.
        let text = String::from_utf8_lossy(&body);
        if !status.is_success() || text.contains("<Error>") {
            return Err(Failure::Refusal(Refusal::new(status.as_u16(), &text)));
        }
        // object_store takes these words for errors wherever they stand, even in a key. As XML, this is the same.
        let text = text.replace("SlowDown", "Slow&#68;own");
        Ok(HttpResponse::from_parts(
            head,
            text.replace("InternalError", "Internal&#69;rror").into(),
        ))
    }
}
