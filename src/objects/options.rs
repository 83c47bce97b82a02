//! What a caller says of how to reach object storage.

use std::collections::BTreeMap;
use std::fmt;

/// Keys, endpoints and other settings for URLs, under the names that the `object_store` crate gives them.
///
/// They win over the `AWS_*`, `GOOGLE_*` and `AZURE_*` variables of the environment. A name that no service
/// knows is an error when the URL is opened. No value is ever printed or stored.
///
/// ```
/// let storage = newchunk::StorageOptions::new().set("aws_region", "eu-west-1").set("aws_secret_access_key", "…");
/// assert_eq!(format!("{storage:?}"), r#"StorageOptions["aws_region", "aws_secret_access_key"]"#);
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct StorageOptions {
    pub(super) settings: BTreeMap<String, String>,
    #[cfg(feature = "object-store-0_14")]
    pub(super) client: Option<std::sync::Arc<dyn object_store::ObjectStore>>,
}

impl StorageOptions {
    /// No settings but those of the environment.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets one option, such as `aws_endpoint`. The case of its name does not matter.
    pub fn set(mut self, key: impl AsRef<str>, value: impl Into<String>) -> Self {
        self.settings.insert(key.as_ref().to_ascii_lowercase(), value.into());
        self
    }

    /// Serves every URL from this client, whatever its scheme and bucket, in place of one made from the settings.
    #[cfg(feature = "object-store-0_14")]
    pub fn client(self, client: std::sync::Arc<dyn object_store::ObjectStore>) -> Self {
        Self { client: Some(client), ..self }
    }
}

impl<K: AsRef<str>, V: Into<String>> FromIterator<(K, V)> for StorageOptions {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(settings: I) -> Self {
        settings.into_iter().fold(Self::new(), |options, (key, value)| options.set(key, value))
    }
}

impl fmt::Debug for StorageOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("StorageOptions")?;
        f.debug_list().entries(self.settings.keys()).finish()
    }
}
