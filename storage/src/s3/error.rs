//! Why a request failed, whether that may pass, and one line about it for the user.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};
use std::iter;

use object_store::Error;
use object_store::client::{HttpError, HttpErrorKind};
use tokio::time::error::Elapsed;

pub(super) const UNUSABLE_KEY: &str = "a key must have 1 to 1,024 bytes, no control characters, \
    and no empty, '.' or '..' part between slashes; rename the object";

const MAX_DETAIL_CHARS: usize = 160;

/// How one attempt at a request ended.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("no answer in time")]
    Silence,
    /// The connection could not be made, or broke, for this reason.
    #[error("{0}")]
    Connection(String),
    #[error("{0}")]
    Refusal(Refusal),
    /// A page of a listing came with a status of success, but is not whole, for this reason.
    #[error("{0}")]
    Listing(String),
}

impl Failure {
    /// The failure behind `error`, unless the error arose elsewhere than in a request.
    pub fn behind(error: &Error) -> Option<Self> {
        let own = causes(error).find_map(|cause| cause.downcast_ref::<Self>()).cloned();
        own.or_else(|| causes(error).find_map(|cause| cause.downcast_ref()).map(Self::of_http))
    }

    /// Whether the same request may succeed later.
    pub fn may_pass(&self) -> bool {
        let Self::Refusal(Refusal { status, code, .. }) = self else { return true };
        matches!(status, 408 | 429 | 500 | 502..=504)
            || matches!(
                code.as_str(),
                "RequestTimeout" | "IncompleteBody" | "SlowDown" | "InternalError"
            )
    }

    fn of_http(error: &HttpError) -> Self {
        match error.kind() {
            HttpErrorKind::Timeout => Self::Silence,
            _ => Self::Connection(root_cause(error)),
        }
    }
}

impl From<HttpError> for Failure {
    fn from(error: HttpError) -> Self {
        Self::of_http(&error)
    }
}

impl From<Elapsed> for Failure {
    fn from(_: Elapsed) -> Self {
        Self::Silence
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        let kind = match &failure {
            Failure::Refusal(refusal) => return refusal.explain(),
            Failure::Listing(reason) => {
                return Self::other(format!(
                    "S3 keeps giving an incomplete listing ({reason}); check the store and any proxy, and try again"
                ));
            }
            Failure::Silence => ErrorKind::TimedOut,
            Failure::Connection(_) => ErrorKind::Other,
        };
        Self::new(
            kind,
            format!("cannot reach S3 ({failure}); check AWS_ENDPOINT_URL and the network"),
        )
    }
}

/// A server's answer that it will not do something.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", format!("{} {}", .status, .code).trim_end())]
pub(super) struct Refusal {
    pub status: u16,
    /// S3's name for the cause. An answer to HEAD has none.
    pub code: String,
    message: Option<String>,
}

impl Refusal {
    pub fn new(status: u16, xml: &str) -> Self {
        let element = |name| {
            let content = xml.split_once(&format!("<{name}>"))?.1.split('<').next()?;
            Some(brief(content))
        };
        Self { status, code: element("Code").unwrap_or_default(), message: element("Message") }
    }

    /// Whether the server refused with one of `statuses`.
    pub fn has_status(error: &Error, statuses: &[u16]) -> bool {
        matches!(Failure::behind(error), Some(Failure::Refusal(it)) if statuses.contains(&it.status))
    }

    /// Whether the bucket exists and the object does not.
    fn is_absence(&self) -> bool {
        matches!((self.status, self.code.as_str()), (404, "") | (_, "NoSuchKey" | "NotFound"))
    }

    fn explain(&self) -> io::Error {
        use ErrorKind::{NotFound, Other, PermissionDenied};
        let (kind, message) = match (self.status, self.code.as_str()) {
            _ if self.is_absence() => (NotFound, "no such object"),
            (412, _) => return changed(),
            (416, _) => return too_short(),
            (_, "NoSuchBucket") => (Other, "no such bucket; check its name and AWS_ENDPOINT_URL"),
            (_, "NoSuchUpload") => {
                (NotFound, "the upload was aborted on the server; run the command again")
            }
            // A server that is cut off while it completes an upload may have moved some parts already.
            (_, "InvalidPart") => {
                (NotFound, "the server has lost a part of the upload; run the command again")
            }
            (_, "InvalidObjectState") => {
                (Other, "the object is archived, in Glacier or the like; restore it first")
            }
            (_, "InvalidAccessKeyId" | "SignatureDoesNotMatch") => (
                PermissionDenied,
                "S3 rejected the credentials; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            ),
            (_, "ExpiredToken" | "TokenRefreshRequired") => {
                (PermissionDenied, "the session token has expired; renew the credentials")
            }
            (_, "InvalidToken" | "InvalidTokenId") => {
                (PermissionDenied, "S3 rejected the session token; renew the credentials")
            }
            (_, "RequestTimeTooSkewed") => {
                (Other, "this machine's clock is too far from S3's; set it right")
            }
            (401 | 403, _) | (_, "AccessDenied") => (
                PermissionDenied,
                "access denied; check the credentials, --s3-auth and the bucket's policy",
            ),
            (301 | 307, _) | (_, "AuthorizationHeaderMalformed") => {
                (Other, "the bucket is in another region; set AWS_REGION")
            }
            (429 | 503, _) | (_, "SlowDown") => {
                (Other, "S3 is busy or unavailable; try again later")
            }
            _ => {
                let reason =
                    self.message.as_deref().unwrap_or("check AWS_ENDPOINT_URL and AWS_REGION");
                return io::Error::other(format!("S3 answered {self}: {reason}"));
            }
        };
        io::Error::new(kind, message)
    }
}

/// The object is no longer the version that the job began with.
pub(super) fn changed() -> io::Error {
    io::Error::other("input changed while it was being read; run again once nothing writes to it")
}

/// The object lacks some of the bytes asked for.
pub(super) fn too_short() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "the object is shorter than expected")
}

/// Takes a missing object as `None`. A missing bucket stays an error.
pub(super) fn unless_absent<T>(result: Result<T, Error>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(Failure::behind(&error), Some(Failure::Refusal(it)) if it.is_absence()) => {
            Ok(None)
        }
        result => result.map(Some).map_err(explain),
    }
}

/// Says what went wrong, and what to do about it.
pub(super) fn explain(error: Error) -> io::Error {
    let cause = root_cause(&error);
    match (Failure::behind(&error), error) {
        (Some(failure), _) => failure.into(),
        (None, Error::InvalidPath { .. }) => {
            io::Error::new(ErrorKind::InvalidInput, format!("{cause}: {UNUSABLE_KEY}"))
        }
        (None, _) => io::Error::other(format!("S3: {cause}")),
    }
}

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    iter::successors(Some(error), |&cause| cause.source())
}

fn root_cause(error: &(dyn StdError + 'static)) -> String {
    brief(&causes(error).last().unwrap_or(error).to_string())
}

/// The start of someone else's text, on one line and without any markup that follows it.
fn brief(text: &str) -> String {
    let printable = |it: char| if it.is_control() { ' ' } else { it };
    let start = text.chars().take_while(|&it| it != '<').take(MAX_DETAIL_CHARS);
    start.map(printable).collect::<String>().trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_becomes_one_line_without_the_body() {
        for (status, code, expected) in [
            (404, "NoSuchKey", "no such object"),
            (404, "NoSuchBucket", "no such bucket"),
            (403, "SignatureDoesNotMatch", "S3 rejected the credentials"),
            (403, "AccessDenied", "access denied"),
            (412, "PreconditionFailed", "input changed"),
            (507, "Full", "S3 answered 507 Full: two lines"),
        ] {
            let xml = format!(
                "<Error><Code>{code}</Code>\
                 <Message>two\nlines</Message><AWSAccessKeyId>hush</AWSAccessKeyId></Error>"
            );
            let message = Refusal::new(status, &xml).explain().to_string();
            assert!(message.starts_with(expected), "{message}");
            assert!(!message.contains(['<', '\n']) && !message.contains("hush"), "{message}");
        }
    }
}
