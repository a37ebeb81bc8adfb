//! Turns object_store's errors, with their URLs and XML, into one line for the user.

use std::error::Error as _;
use std::io::{self, ErrorKind};
use std::iter;

use object_store::Error;
use object_store::client::{HttpError, HttpErrorKind};

pub(super) const UNUSABLE_KEY: &str = "a key must have 1 to 1,024 bytes, no control characters, \
    and no empty, '.' or '..' part between slashes; rename the object";

const NO_OBJECT: &str = "no such object";
const MAX_DETAIL_CHARS: usize = 160;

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
    match result.map_err(explain) {
        Err(error) if error.to_string() == NO_OBJECT => Ok(None),
        other => other.map(Some),
    }
}

/// Says what went wrong, and what to do about it.
pub(super) fn explain(error: Error) -> io::Error {
    let causes = || iter::successors(error.source(), |&cause| cause.source());
    let root = causes().last().map_or_else(|| error.to_string(), ToString::to_string);
    if let Some(http) = causes().find_map(|cause| cause.downcast_ref::<HttpError>()) {
        let (kind, cause) = match http.kind() {
            HttpErrorKind::Timeout => (ErrorKind::TimedOut, "no answer in time".to_owned()),
            _ => (ErrorKind::Other, brief(&root)),
        };
        let message = format!("cannot reach S3 ({cause}); check AWS_ENDPOINT_URL and the network");
        return io::Error::new(kind, message);
    }
    match error {
        Error::InvalidPath { .. } => {
            io::Error::new(ErrorKind::InvalidInput, format!("{}: {UNUSABLE_KEY}", brief(&root)))
        }
        Error::Precondition { .. } => changed(),
        _ => refusal(&root),
    }
}

/// Explains a server's answer. object_store keeps its status and body private, except as text.
fn refusal(text: &str) -> io::Error {
    let status = between(text, "status code: ", " ").unwrap_or_default();
    let code = between(text, "<Code>", "</Code>").unwrap_or_default();
    let wrong_region = (ErrorKind::Other, "the bucket is in another region; set AWS_REGION");
    let (kind, message) = match (status, code) {
        ("412", _) => return changed(),
        ("416", _) => return too_short(),
        (_, "NoSuchBucket") => {
            (ErrorKind::NotFound, "no such bucket; check its name and AWS_ENDPOINT_URL")
        }
        (_, "NoSuchUpload") => {
            (ErrorKind::NotFound, "the upload was aborted on the server; run the command again")
        }
        ("404", _) => (ErrorKind::NotFound, NO_OBJECT),
        (_, "InvalidAccessKeyId" | "SignatureDoesNotMatch") => (
            ErrorKind::PermissionDenied,
            "S3 rejected the credentials; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        ),
        (_, "ExpiredToken" | "InvalidToken") => {
            (ErrorKind::PermissionDenied, "S3 rejected the session token; renew the credentials")
        }
        (_, "RequestTimeTooSkewed") => {
            (ErrorKind::Other, "this machine's clock is too far from S3's; set it right")
        }
        ("401" | "403", _) => (
            ErrorKind::PermissionDenied,
            "access denied; check the credentials, --s3-auth and the bucket's policy",
        ),
        ("301", _) | (_, "AuthorizationHeaderMalformed") => wrong_region,
        ("429" | "503", _) => (ErrorKind::Other, "S3 is busy or unavailable; try again later"),
        ("", "") if text.starts_with("Received redirect") => wrong_region,
        ("", "") => return io::Error::other(format!("S3: {}", brief(text))),
        _ => {
            let reason = between(text, "<Message>", "</Message>")
                .unwrap_or("check AWS_ENDPOINT_URL and AWS_REGION");
            let answer = brief(&format!("{status} {code}"));
            return io::Error::other(format!("S3 answered {answer}: {}", brief(reason)));
        }
    };
    io::Error::new(kind, message)
}

fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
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
            ("404 Not Found", "NoSuchKey", NO_OBJECT),
            ("404 Not Found", "NoSuchBucket", "no such bucket"),
            ("403 Forbidden", "SignatureDoesNotMatch", "S3 rejected the credentials"),
            ("403 Forbidden", "AccessDenied", "access denied"),
            ("412 Precondition Failed", "PreconditionFailed", "input changed"),
            ("507 Insufficient Storage", "Full", "S3 answered 507 Full: two lines"),
        ] {
            let text = format!(
                "Server returned non-2xx status code: {status}: <Error><Code>{code}</Code>\
                 <Message>two\nlines</Message><AWSAccessKeyId>hush</AWSAccessKeyId></Error>"
            );
            let message = refusal(&text).to_string();
            assert!(message.starts_with(expected), "{message}");
            assert!(!message.contains(['<', '\n']) && !message.contains("hush"), "{message}");
        }
    }
}
