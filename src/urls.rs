//! URLs, which travel wherever a path does.

use std::borrow::Cow;
use std::path::Path;

const SCHEMES: [&str; 5] = ["s3", "gs", "az", "http", "https"];

/// Whether a path is a URL of object storage: one that starts with `s3://`, `gs://`, `az://`, `http://` or `https://`.
pub fn is_url(path: impl AsRef<Path>) -> bool {
    split(path.as_ref()).is_some()
}

/// The scheme of a URL, and all that follows its `://`.
pub(crate) fn split(path: &Path) -> Option<(&'static str, &str)> {
    let (scheme, rest) = path.to_str()?.split_once("://")?;
    Some((SCHEMES.into_iter().find(|known| known.eq_ignore_ascii_case(scheme))?, rest))
}

/// Where the host starts in what follows a URL's `://`: past any user and password.
pub(crate) fn host_start(rest: &str) -> usize {
    let authority_at = |start: usize| rest[start..].split(['/', '?', '#']).next().unwrap_or_default();
    let authority = authority_at(0);
    // A secret key may hold a slash, and then looks like a port that is no number.
    let has_password =
        !authority.starts_with('[') && authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let start = rest.find('@').filter(|_| has_password).unwrap_or(0);
    authority_at(start).rfind('@').map_or(0, |at| start + at + 1)
}

/// A path as messages may show it. A URL loses its user, password and query, where a signature may be.
pub(crate) fn without_secrets(path: &Path) -> Cow<'_, Path> {
    let Some((scheme, rest)) = split(path) else { return path.into() };
    let rest = rest[host_start(rest)..].split('?').next().unwrap_or_default();
    Cow::Owned(format!("{scheme}://{rest}").into())
}

/// As [`without_secrets`], as text.
#[cfg(feature = "arrow-60")]
pub(crate) fn shown(path: &Path) -> String {
    without_secrets(path).to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_urls_lose_their_secrets() {
        for (given, shown) in [
            ("s3://bucket/a@b/c:d.nck", "s3://bucket/a@b/c:d.nck"),
            ("s3://key:se/cr+et@bucket/t.nck", "s3://bucket/t.nck"),
            ("HTTPS://me:word@host:8443/t.nck?signature=a@b", "https://host:8443/t.nck"),
            ("https://me:w/o?r@d@host/t.nck?signature=a@b", "https://host/t.nck"),
            ("http://[::1]:80/a@b", "http://[::1]:80/a@b"),
            ("folder/a:b@c?.nck", "folder/a:b@c?.nck"),
        ] {
            assert_eq!(without_secrets(Path::new(given)).to_str(), Some(shown));
        }
    }
}
