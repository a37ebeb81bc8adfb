//! Turns `--s3-auth` and the `AWS_*` variables into a client's settings, without any I/O.
//!
//! Left to itself, object_store asks the cloud's metadata address whenever it has no keys, and
//! panics on text that does not fit into a URL or a header. Both are ruled out here.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::{ClientConfigKey, ClientOptions, RetryConfig};
use serde::{Deserialize, Serialize};

use super::retry::Server;
use super::transport::Connector;

/// How many connections are kept for later requests.
const IDLE_CONNECTIONS: usize = 16;
const CREDENTIALS_PATIENCE: Duration = Duration::from_secs(15);

/// Where the credentials for S3 come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum S3Auth {
    /// `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and, if set, `AWS_SESSION_TOKEN`.
    #[default]
    Env,
    /// The role of this machine, container or pod.
    Instance,
    /// None: requests are not signed.
    Anonymous,
}

impl S3Auth {
    /// What `--s3-auth` calls each.
    pub const NAMES: [(&str, Self); 3] =
        [("env", Self::Env), ("instance", Self::Instance), ("anonymous", Self::Anonymous)];
}

/// Checked settings, in which the source of credentials is the one that the user chose.
pub(super) struct Settings(HashMap<Key, String>);

impl Settings {
    pub(super) fn choose(
        bucket: &str,
        auth: S3Auth,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> io::Result<Self> {
        if !is_name(bucket) {
            return Err(invalid("a bucket's name has only letters, digits, '.', '-' and '_'"));
        }
        let mut values = HashMap::new();
        for (name, value) in variables {
            if !name.starts_with("AWS_") || value.is_empty() {
                continue;
            }
            let Ok(key) = name.to_ascii_lowercase().parse() else { continue };
            if applies(key, auth) {
                check(key, &value).map_err(|rule| invalid(format!("{name} must {rule}")))?;
                values.insert(key, value);
            }
        }
        values.insert(Key::Bucket, bucket.to_owned());
        if values.contains_key(&Key::Region) {
            values.remove(&Key::DefaultRegion);
        }
        let mut settings = Self(values);
        settings.settle_credentials(auth)?;
        settings.check_addressing(bucket)?;
        settings.settle_transport(auth)?;
        Ok(settings)
    }

    /// A client whose requests go through a transport to `server`, which times them and tries them again.
    pub(super) fn client(&self, server: &Arc<Server>) -> object_store::Result<AmazonS3> {
        let options = ClientOptions::new().with_timeout_disabled();
        let mut builder = self
            .builder(options.with_pool_max_idle_per_host(IDLE_CONNECTIONS))
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            .with_http_connector(Connector(Arc::clone(server)));
        if !self.0.contains_key(&Key::AccessKeyId) {
            // A role's credentials come from another server, with object_store's own retries.
            let retry =
                RetryConfig { retry_timeout: CREDENTIALS_PATIENCE, ..RetryConfig::default() };
            let plain = self.builder(ClientOptions::new()).with_retry(retry).build()?;
            builder = builder.with_credentials(Arc::clone(plain.credentials()));
        }
        builder.build()
    }

    fn builder(&self, options: ClientOptions) -> AmazonS3Builder {
        let defaults = AmazonS3Builder::new().with_client_options(options);
        self.0.iter().fold(defaults, |builder, (key, value)| builder.with_config(*key, value))
    }

    fn settle_credentials(&mut self, auth: S3Auth) -> io::Result<()> {
        let keys = [Key::AccessKeyId, Key::SecretAccessKey];
        match auth {
            S3Auth::Env if !keys.iter().all(|key| self.0.contains_key(key)) => {
                return Err(invalid(
                    "no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
                     or give --s3-auth instance or --s3-auth anonymous",
                ));
            }
            S3Auth::Env => {}
            S3Auth::Instance => self.check_role()?,
            S3Auth::Anonymous => {
                // Blank keys are never sent, and leave the client no reason to look for others.
                self.0.extend(keys.map(|key| (key, String::new())));
                self.0.insert(Key::SkipSignature, true.to_string());
            }
        }
        Ok(())
    }

    /// object_store passes over a role that is only half described, and takes the machine's instead.
    fn check_role(&self) -> io::Result<()> {
        let is_set = |name: &str| {
            name.to_ascii_lowercase().parse().is_ok_and(|key: Key| self.0.contains_key(&key))
        };
        let Some(names) = ROLES.iter().find(|names| names.iter().any(|name| is_set(name))) else {
            return Ok(());
        };
        match names.iter().partition::<Vec<&str>, _>(|name| is_set(name)) {
            (set, unset) if !unset.is_empty() => Err(invalid(format!(
                "{0} is set without {1}, so that role cannot be used; set {1}, \
                 or unset {0} to use the machine's role",
                set[0], unset[0]
            ))),
            _ => Ok(()),
        }
    }

    /// The endpoint, if requests go to it as it is, without the bucket's name being added.
    pub(super) fn bucket_url(&self) -> Option<reqwest::Url> {
        let style = self.0.get(&Key::VirtualHostedStyleRequest)?.to_ascii_lowercase();
        let is_virtual = !["0", "false", "off", "no", "n"].contains(&style.as_str());
        self.endpoint().filter(|_| is_virtual)?.parse().ok()
    }

    /// Such an endpoint leads to one bucket, whichever the user has named.
    fn check_addressing(&self, bucket: &str) -> io::Result<()> {
        let Some(url) = self.bucket_url() else { return Ok(()) };
        let names_bucket = match url.path().trim_matches('/') {
            "" => url.domain().is_some_and(|host| host.starts_with(&format!("{bucket}."))),
            path => path.rsplit('/').next() == Some(bucket),
        };
        if names_bucket {
            return Ok(());
        }
        Err(invalid(format!(
            "under AWS_VIRTUAL_HOSTED_STYLE_REQUEST, AWS_ENDPOINT_URL must be this bucket's own \
             address, such as https://{bucket}.HOST; for several buckets, unset the first and \
             give the store's address"
        )))
    }

    fn endpoint(&self) -> Option<&String> {
        self.0.get(&Key::S3Endpoint).or(self.0.get(&Key::Endpoint))
    }

    fn settle_transport(&mut self, auth: S3Auth) -> io::Result<()> {
        if !self.endpoint().is_some_and(|url| url.starts_with("http://")) {
            return Ok(());
        }
        if !self.0.contains_key(&Key::Client(ClientConfigKey::AllowHttp)) {
            return Err(invalid(PLAIN_HTTP));
        }
        // Roots of trust are then of no use, and a small container may have none to load.
        if auth != S3Auth::Instance {
            self.0.insert(Key::Client(ClientConfigKey::NoSystemCertificates), true.to_string());
        }
        Ok(())
    }
}

/// The variables that describe each role but the machine's, in the order in which object_store tries them.
const ROLES: [&[&str]; 3] = [
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
];

const PLAIN_HTTP: &str =
    "the S3 endpoint is not encrypted: use https://, or set AWS_ALLOW_HTTP=true";

/// Whether the environment has a say in `key`.
fn applies(key: Key, auth: S3Auth) -> bool {
    match key {
        Key::AccessKeyId | Key::SecretAccessKey | Key::Token => auth == S3Auth::Env,
        Key::SkipSignature | Key::ConditionalPut => false,
        _ => true,
    }
}

/// On failure, gives the rule that was broken. The value may be secret, so it is never shown.
fn check(key: Key, value: &str) -> Result<(), &'static str> {
    let (valid, rule) = match key {
        Key::AccessKeyId | Key::SecretAccessKey | Key::Token => {
            (!value.chars().any(char::is_control), "hold no line ends or other control characters")
        }
        Key::Region | Key::DefaultRegion => (is_name(value), "be a name such as eu-west-1"),
        Key::Endpoint | Key::S3Endpoint | Key::StsEndpoint | Key::MetadataEndpoint => {
            (is_endpoint(value), "be a URL such as https://HOST:PORT")
        }
        _ => return Ok(()),
    };
    if valid { Ok(()) } else { Err(rule) }
}

fn is_name(text: &str) -> bool {
    text.len() <= 255
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

fn is_endpoint(text: &str) -> bool {
    let rest = text.strip_prefix("https://").or(text.strip_prefix("http://"));
    rest.is_some_and(|rest| !rest.starts_with('/') && rest.len() <= 1024)
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_~:/[]".contains(&byte))
        && reqwest::Url::parse(text).is_ok()
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: (&str, &str) = ("AWS_ACCESS_KEY_ID", "id");
    const SECRET: (&str, &str) = ("AWS_SECRET_ACCESS_KEY", "hush");

    fn choose(auth: S3Auth, variables: &[(&str, &str)]) -> Result<HashMap<Key, String>, String> {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        Settings::choose("bucket", auth, variables).map(|it| it.0).map_err(|it| it.to_string())
    }

    #[test]
    fn env_without_both_keys_is_an_error() {
        let role = [("AWS_ROLE_ARN", "role"), ("AWS_WEB_IDENTITY_TOKEN_FILE", "token")];
        let cases: [&[_]; 5] = [&[], &[ID], &[SECRET], &[ID, (SECRET.0, "")], &role];
        for variables in cases {
            assert!(choose(S3Auth::Env, variables).unwrap_err().contains("--s3-auth"));
        }
    }

    #[test]
    fn only_env_uses_the_keys_and_only_anonymous_goes_unsigned() {
        for (auth, id, unsigned) in [
            (S3Auth::Env, Some("id"), false),
            (S3Auth::Instance, None, false),
            (S3Auth::Anonymous, Some(""), true),
        ] {
            let values = choose(auth, &[ID, SECRET, ("AWS_SKIP_SIGNATURE", "true")]).unwrap();
            assert_eq!(values.get(&Key::AccessKeyId).map(String::as_str), id);
            assert_eq!(values.contains_key(&Key::SkipSignature), unsigned);
        }
    }

    #[test]
    fn a_role_that_is_half_described_never_falls_through_to_the_machines() {
        let choose = |names: &[&str]| {
            choose(S3Auth::Instance, &Vec::from_iter(names.iter().map(|&name| (name, "value"))))
        };
        for names in ROLES {
            assert!(choose(names).is_ok(), "{names:?}");
            if let [one, other] = *names {
                for (set, unset) in [(one, other), (other, one)] {
                    let message = choose(&[set]).unwrap_err();
                    assert!(message.starts_with(&format!("{set} is set without {unset}")));
                }
            }
        }
    }

    #[test]
    fn a_virtual_hosted_endpoint_serves_only_the_bucket_that_it_names() {
        for (style, endpoint, is_accepted) in [
            ("true", "https://bucket.store.example", true),
            ("true", "https://store.example/bucket/", true),
            ("FALSE", "https://store.example", true),
            ("true", "https://store.example", false),
            ("1", "https://bucket2.store.example", false),
            ("Yes", "https://bucket.store.example/other", false),
        ] {
            let variables =
                [("AWS_VIRTUAL_HOSTED_STYLE_REQUEST", style), ("AWS_ENDPOINT_URL_S3", endpoint)];
            assert_eq!(choose(S3Auth::Anonymous, &variables).is_ok(), is_accepted, "{endpoint}");
        }
    }

    #[test]
    fn a_malformed_variable_is_named_but_not_shown() {
        for (name, value) in [
            ("AWS_SESSION_TOKEN", "hush\r"),
            ("AWS_REGION", "hush hush"),
            ("AWS_ENDPOINT_URL", "hush:9000"),
            ("AWS_ENDPOINT_URL", "https://me:hush@127.0.0.1"),
            ("AWS_ENDPOINT_URL_S3", "https://127.0.0.1:hush"),
        ] {
            let message = choose(S3Auth::Env, &[ID, SECRET, (name, value)]).unwrap_err();
            assert!(message.starts_with(name) && !message.contains("hush"), "{message}");
        }
    }

    #[test]
    fn plain_http_must_be_asked_for() {
        let endpoint = ("AWS_ENDPOINT_URL", "http://127.0.0.1:9000");
        assert_eq!(choose(S3Auth::Anonymous, &[endpoint]).unwrap_err(), PLAIN_HTTP);
        assert!(choose(S3Auth::Anonymous, &[endpoint, ("AWS_ALLOW_HTTP", "true")]).is_ok());
    }

    #[test]
    fn a_bucket_name_cannot_alter_the_url() {
        for name in ["", "..", "a b", "a?b", "a@b", "größe"] {
            assert!(Settings::choose(name, S3Auth::Anonymous, []).is_err(), "{name:?}");
        }
    }
}
