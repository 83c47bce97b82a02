//! Clients made from settings, and kept so that their connections serve again.

use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::http::HttpBuilder;
use object_store::{BackoffConfig, ClientConfigKey, ClientOptions, ObjectStore, RetryConfig};

use super::StorageOptions;
use super::runtime::PerProcess;
use crate::limits::DEFAULT_RETRIES;
use crate::{Error, Result};

/// The one option that is not the `object_store` crate's.
const RETRIES: &str = "max_retries";

const KEPT_CLIENTS: usize = 16;

/// All that a client is made from.
#[derive(Clone, PartialEq)]
pub(super) struct Settings {
    scheme: &'static str,
    /// The URL of the bucket, or that of a web server's root with any query.
    root: String,
    /// By the chief name of each.
    values: BTreeMap<String, String>,
    pub retries: usize,
}

impl Settings {
    pub fn new(scheme: &'static str, root: String, options: &StorageOptions) -> Result<Self> {
        let mut given = options.settings.clone();
        let retries = given.remove(RETRIES).map_or(Ok(DEFAULT_RETRIES), |retries| retries.parse());
        let retries = retries.map_err(|_| Error::invalid("the storage option max_retries must be a whole number"))?;
        let mut values = match scheme {
            "s3" => gather::<AmazonS3ConfigKey>(Some("AWS_"), given),
            "gs" => gather::<GoogleConfigKey>(Some("GOOGLE_"), given),
            "az" => gather::<AzureConfigKey>(Some("AZURE_"), given),
            _ => gather::<ClientConfigKey>(None, given),
        }?;
        if scheme == "http" {
            values.insert("allow_http".into(), "true".into());
        }
        let is_true = |value: &String| ["1", "true", "on", "yes", "y"].contains(&&*value.to_ascii_lowercase());
        let allows_http = values.get("allow_http").is_some_and(is_true);
        values.iter().try_for_each(|(key, value)| check(key, value, allows_http))?;
        Ok(Self { scheme, root, values, retries })
    }

    /// The values that no message may show.
    pub fn secrets(&self) -> Vec<String> {
        let is_secret = |key: &str| ["key", "secret", "token", "proxy_url"].iter().any(|word| key.contains(word));
        let values = self.values.iter().filter(|(key, _)| is_secret(key)).map(|(_, value)| &**value);
        let query = self.root.split_once('?').map(|(_, query)| query);
        values.chain(query).filter(|secret| !secret.is_empty()).map(str::to_owned).collect()
    }

    pub fn client(&self) -> object_store::Result<Arc<dyn ObjectStore>> {
        type Clients = VecDeque<(Settings, Arc<dyn ObjectStore>)>;
        static KEPT: PerProcess<Mutex<Clients>> = PerProcess::new();
        let Ok(kept) = KEPT.get_or_make(|| Ok::<_, Infallible>(Mutex::default()));
        let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, client)) = kept.iter().find(|(settings, _)| settings == self) {
            return Ok(client.clone());
        }
        let client = self.build()?;
        kept.truncate(KEPT_CLIENTS - 1);
        kept.push_front((self.clone(), client.clone()));
        Ok(client)
    }

    fn build(&self) -> object_store::Result<Arc<dyn ObjectStore>> {
        // This fails if the program has chosen a provider already, which then serves.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange; a program that wants it installs aws-lc")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let backoff = BackoffConfig { max_backoff: Duration::from_secs(5), ..BackoffConfig::default() };
        let retry = RetryConfig { max_retries: self.retries, backoff, ..RetryConfig::default() };
        macro_rules! build {
            ($builder:expr) => {{
                let mut builder = $builder.with_url(&self.root).with_retry(retry).with_http_connector(Connector);
                for (key, value) in &self.values {
                    builder = builder.with_config(key.parse()?, value);
                }
                Ok(Arc::new(builder.build()?))
            }};
        }
        match self.scheme {
            "s3" => build!(AmazonS3Builder::new()),
            // These two read variables without their prefix as well.
            "gs" => build!(GoogleCloudStorageBuilder::from_env()),
            "az" => build!(MicrosoftAzureBuilder::from_env()),
            _ => build!(HttpBuilder::new()),
        }
    }
}

/// The variables of the environment that start with `prefix`, and over them the `given` options.
fn gather<Key: FromStr + AsRef<str>>(
    prefix: Option<&str>,
    given: BTreeMap<String, String>,
) -> Result<BTreeMap<String, String>> {
    let chief_name = |key: &str| Some(key.to_ascii_lowercase().parse::<Key>().ok()?.as_ref().to_owned());
    let named = |(key, value): (String, String)| match chief_name(&key) {
        Some(key) => Some(Ok((key, value))),
        // One set of options may serve URLs of several services.
        None if is_of_any_service(&key) => None,
        // A mistyped `KEY=VALUE` can leave a secret in the name.
        None if key.len() > 48 || !key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)) => {
            Some(Err(Error::invalid("the name of a storage option is not a name")))
        }
        None => Some(Err(Error::invalid(format_args!("there is no storage option {key:?}")))),
    };
    let given: BTreeMap<_, _> = given.into_iter().filter_map(named).collect::<Result<_>>()?;
    let mut values: BTreeMap<_, _> = std::env::vars_os()
        .filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(key, value)| !value.is_empty() && prefix.is_some_and(|prefix| key.starts_with(prefix)))
        .filter_map(|(key, value)| Some((chief_name(&key)?, value)))
        .collect();
    // Each of these variables would spoil or outrank an option of another name.
    for (option, variable) in [
        ("aws_access_key_id", "aws_session_token"),
        ("aws_endpoint", "aws_endpoint_url_s3"),
        ("aws_default_region", "aws_region"),
    ] {
        if given.contains_key(option) {
            values.remove(variable);
        }
    }
    values.extend(given);
    Ok(values)
}

fn is_of_any_service(key: &str) -> bool {
    key.parse::<AmazonS3ConfigKey>().is_ok()
        || key.parse::<GoogleConfigKey>().is_ok()
        || key.parse::<AzureConfigKey>().is_ok()
}

/// Refuses values on which the client would panic, or fail without saying why.
fn check(key: &str, value: &str, allows_http: bool) -> Result<()> {
    let refuse = |fault| Err(Error::invalid(format_args!("the storage option {key} {fault}")));
    let may_have_lines = ["google_service_account_key", "proxy_ca_certificate"].contains(&key);
    if !may_have_lines && value.contains(char::is_control) {
        return refuse("holds a line break or another control character");
    }
    if key.contains("region") && !is_host_name(value) {
        return refuse("is not the name of a region");
    }
    if ["aws_endpoint", "aws_endpoint_url_s3", "azure_storage_endpoint", "google_base_url"].contains(&key) {
        let is_plain = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":/.-_~%[]".contains(&byte));
        match url::Url::parse(value).as_ref().map(url::Url::scheme) {
            _ if !is_plain || !value.contains("://") => return refuse("must be like https://host:port"),
            Ok("http") if !allows_http => return refuse("is not encrypted; set allow_http to true to use it"),
            Ok("http" | "https") => {}
            _ => return refuse("must be like https://host:port"),
        }
    }
    Ok(())
}

pub(super) fn is_host_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

#[derive(Debug)]
struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let connections = Connections { options: options.clone(), pool: PerProcess::new() };
        connections.pool()?;
        Ok(HttpClient::new(connections))
    }
}

/// Gives a forked child connections of its own, so that the handles that it inherits go on working.
struct Connections {
    options: ClientOptions,
    pool: PerProcess<HttpClient>,
}

impl Connections {
    fn pool(&self) -> object_store::Result<Arc<HttpClient>> {
        self.pool.get_or_make(|| ReqwestConnector::default().connect(&self.options))
    }
}

#[async_trait::async_trait]
impl HttpService for Connections {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.pool().map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))?.execute(request).await
    }
}

impl std::fmt::Debug for Connections {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Connections")
    }
}
