//! Which workers a job is to use.

use std::time::Duration;

use dupmill_common::error::{Error, Result};
use dupmill_worker::wire::secret::Secret;

use crate::options::Options;

const DEFAULT_PORT: u16 = 7411;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// Each worker has a thread in the coordinator, and should have several partitions.
const MAX_WORKERS: usize = 1024;

/// A worker that is already listening.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// `HOST:PORT`.
    pub name: String,
    pub weight: f64,
}

/// Where the workers come from.
pub enum Origin {
    /// This many workers are started on this machine.
    Children(usize),
    /// These workers are running already.
    Listening(Vec<Address>, Option<Secret>),
}

/// The checked options of a fleet.
pub struct FleetOptions {
    pub origin: Origin,
    pub timeout: Duration,
}

impl FleetOptions {
    /// `None` if the job has no workers.
    pub fn new(options: &Options) -> Result<Option<Self>> {
        let (count, origin) = match (options.workers, &options.connect[..]) {
            (Some(count), _) => (count, Origin::Children(count)),
            (None, []) => return Ok(None),
            (None, lists) => {
                let addresses = addresses_in(lists)?;
                let secret = options.secret_file.as_deref().map(Secret::read).transpose()?;
                (addresses.len(), Origin::Listening(addresses, secret))
            }
        };
        let timeout = options.worker_timeout.unwrap_or(DEFAULT_TIMEOUT);
        if !(1..=MAX_WORKERS).contains(&count) {
            return Err(Error::Usage(format!(
                "a fleet has 1 to {MAX_WORKERS} workers, not {count}"
            )));
        }
        if !(0.1..=86_400.0).contains(&timeout.as_secs_f64()) {
            return Err(Error::Usage("--worker-timeout must be from 0.1 to 86400 seconds".into()));
        }
        Ok(Some(Self { origin, timeout }))
    }
}

/// The workers that some `lists` name. A list may be `@FILE`.
pub fn addresses_in(lists: &[String]) -> Result<Vec<Address>> {
    let lists = lists.iter().map(|list| expand(list)).collect::<Result<Vec<_>>>()?;
    parse(&lists.join("\n"))
}

/// The text of `@FILE`, or else `list` itself.
fn expand(list: &str) -> Result<String> {
    let Some(path) = list.strip_prefix('@') else { return Ok(list.into()) };
    let bytes = std::fs::read(path).map_err(Error::io("read", path))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}

/// Reads `HOST[:PORT][=WEIGHT]` items, separated by commas or lines. `#` starts a comment.
fn parse(list: &str) -> Result<Vec<Address>> {
    let lines = list.split(['\n', '\r']).map(|line| line.split('#').next().unwrap_or_default());
    let items =
        lines.flat_map(|line| line.split(',')).map(str::trim).filter(|item| !item.is_empty());
    items.map(|item| parse_one(item).ok_or_else(|| {
        Error::Usage(format!(
            "cannot read the worker's address {item:?}; write HOST:PORT or [IPV6]:PORT, and for a weight add =NUMBER"
        ))
    })).collect()
}

fn parse_one(item: &str) -> Option<Address> {
    let (name, weight) = item.split_once('=').unwrap_or((item, "1"));
    let weight =
        weight.trim().parse().ok().filter(|weight: &f64| weight.is_normal() && *weight > 0.0)?;
    let name = name.trim();
    let (host, port) = match name.rsplit_once(':').filter(|_| !name.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok()?),
        None => (name, DEFAULT_PORT),
    };
    let is_bracketed = host.starts_with('[') && host.ends_with(']');
    let is_name = !host.is_empty()
        && host.chars().all(|letter| letter.is_alphanumeric() || "-._".contains(letter));
    (is_bracketed || is_name).then(|| Address { name: format!("{host}:{port}"), weight })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_however_it_is_laid_out() {
        let expected = [("a:1", 1.0), ("b:7411", 2.5), ("[::1]:7411", 1.0), ("[::1]:9", 3.0)]
            .map(|(name, weight)| Address { name: name.into(), weight });
        for list in [
            "a:1,b=2.5,[::1],[::1]:9=3",
            "# rack 1\r\n a:1 \r\n\r\nb = 2.5 # big\n[::1], [::1]:9=3,\n",
        ] {
            assert_eq!(parse(list).unwrap(), expected);
        }
    }

    #[test]
    fn an_item_that_could_be_misread_is_refused() {
        for list in
            ["::1:7411", "a:x", "a:70000", "a=0", "a=-1", "a=nan", "a:1 b:2", "a:1;b:2", ":1", "=2"]
        {
            assert!(parse(list).is_err(), "{list}");
        }
    }
}
