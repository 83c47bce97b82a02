//! Failed requests in plain words.
//!
//! The client's own messages quote the request's URL and the server's reply, and either may hold a signature or a key.
//! So a message takes only the status and the error's code from them, and keeps no source.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};

use object_store::Error;
use object_store::client::{HttpError, HttpErrorKind};

pub(super) fn explain(error: &Error, secrets: &[String]) -> io::Error {
    let (kind, message) = classify(error);
    io::Error::new(kind, secrets.iter().fold(message, |message, secret| message.replace(secret, "…")))
}

/// Whether a range was refused because it starts past the object's end.
pub(super) fn is_past_end(error: &Error) -> bool {
    let text = error.to_string();
    status(&text).is_some_and(|status| status.starts_with("416")) || text.contains("Wanted range starting at")
}

/// Whether the client made the request more than once. The error then says nothing of what the earlier tries did.
pub(crate) fn was_sent_again(error: &Error) -> bool {
    error.to_string().contains(" retries, max_retries: ")
}

fn classify(error: &Error) -> (ErrorKind, String) {
    let text = error.to_string();
    let code =
        between(&text, "<Code>", "</Code>").filter(|code| code.len() < 64 && code.chars().all(char::is_alphanumeric));
    let reply = [status(&text), code].into_iter().flatten().collect::<Vec<_>>().join(", ");
    let with_reply = |words: &str| if reply.is_empty() { words.to_owned() } else { format!("{words} ({reply})") };
    let causes = || std::iter::successors(Some(error as &dyn StdError), |error| (*error).source());
    let root_cause = causes().last().map(ToString::to_string).unwrap_or_default();
    // These are long, since the text holds the object's key too.
    let role_paths = ["/latest/api/token", "/computeMetadata/v1/instance/", "/metadata/identity/oauth2/token"];
    let asks_for_keys = role_paths.iter().any(|path| text.contains(path));
    match error {
        _ if asks_for_keys => (
            ErrorKind::PermissionDenied,
            "there are no keys in the storage options or the environment, and this machine has no role; \
             for a public bucket, set the storage option skip_signature to true"
                .into(),
        ),
        _ if matches!(code, Some("NoSuchBucket" | "ContainerNotFound")) => {
            (ErrorKind::NotFound, "the bucket does not exist".into())
        }
        Error::NotFound { .. } => (ErrorKind::NotFound, "no such object".into()),
        Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => (
            ErrorKind::PermissionDenied,
            with_reply("the request was denied") + "; check the keys and what they may do",
        ),
        Error::Precondition { .. } => (ErrorKind::StaleNetworkFileHandle, "the object was replaced meanwhile".into()),
        Error::AlreadyExists { .. } => (ErrorKind::AlreadyExists, with_reply("the object exists already")),
        _ if text.contains("Range request not supported") || text.contains("non-partial response") => {
            (ErrorKind::Unsupported, "the server does not serve ranges of bytes; download the file first".into())
        }
        _ if text.contains("redirect without LOCATION") => {
            (ErrorKind::InvalidInput, "the bucket is in another region; set the storage option aws_region".into())
        }
        _ if !reply.is_empty() => (ErrorKind::Other, with_reply("the server failed the request")),
        Error::NotImplemented { .. } | Error::NotSupported { .. } => (ErrorKind::Unsupported, text),
        _ => match causes().find_map(|cause| cause.downcast_ref::<HttpError>()).map(HttpError::kind) {
            Some(HttpErrorKind::Timeout) => (ErrorKind::TimedOut, "the server did not answer in time".into()),
            Some(HttpErrorKind::Connect) => (ErrorKind::NotConnected, format!("cannot reach the server: {root_cause}")),
            Some(_) => (ErrorKind::ConnectionAborted, format!("the connection failed: {root_cause}")),
            None => (ErrorKind::Other, root_cause),
        },
    }
}

/// Such as `403 Forbidden`. The client's type that holds it is private.
fn status(text: &str) -> Option<&str> {
    between(text, "non-2xx status code: ", ":")
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}
