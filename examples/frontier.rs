//! A crawler's frontier, over a made-up web; nothing touches the network.
//!
//! A Bloom filter remembers the URLs seen, a hash ring gives each host to one fetcher, and each
//! fetcher picks its next host from a random pool, so that no host is hit many times in a row.
//!
//! `cargo run --example frontier`

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::error::Error;

use dupmill::{BloomFilter, HashRing, RandomPool};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const HOSTS: u64 = 500;
const PAGES_PER_HOST: u64 = 100;
const LINKS_PER_PAGE: usize = 8;

#[derive(Clone, Copy)]
struct Page {
    host: u64,
    number: u64,
}

impl Page {
    fn host_name(self) -> String {
        format!("site{}.example", self.host)
    }

    fn url(self) -> String {
        format!("https://{}/page/{}", self.host_name(), self.number)
    }

    /// Stands in for a download: a page always has the same links, half of them to its own host.
    fn fetch_links(self) -> Vec<Page> {
        let mut rng = StdRng::seed_from_u64(self.host * PAGES_PER_HOST + self.number);
        let link = |_| Page {
            host: if rng.random() { self.host } else { rng.random_range(0..HOSTS) },
            number: rng.random_range(0..PAGES_PER_HOST),
        };
        (0..LINKS_PER_PAGE).map(link).collect()
    }
}

#[derive(Default)]
struct Fetcher {
    /// The hosts whose queues are not empty.
    waiting_hosts: RandomPool<u64>,
    queues: HashMap<u64, VecDeque<Page>>,
    fetched: u64,
}

impl Fetcher {
    fn enqueue(&mut self, page: Page) {
        self.waiting_hosts.insert(page.host);
        self.queues.entry(page.host).or_default().push_back(page);
    }

    /// Fetches the oldest waiting page of a random host, and returns its links.
    fn fetch_next(&mut self, rng: &mut StdRng) -> Option<Vec<Page>> {
        let host = *self.waiting_hosts.pick_with(|| rng.random())?;
        let queue = self.queues.get_mut(&host)?;
        let page = queue.pop_front()?;
        if queue.is_empty() {
            self.waiting_hosts.remove(&host);
        }
        self.fetched += 1;
        Some(page.fetch_links())
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut seen = BloomFilter::new(HOSTS * PAGES_PER_HOST, 0.0001)?;
    let ring = HashRing::from_nodes([("large", 1.5), ("medium", 1.0), ("small", 0.5)])?;
    let mut fetchers = BTreeMap::<&str, Fetcher>::new();
    let mut rng = StdRng::seed_from_u64(1);

    let mut links = vec![Page { host: 0, number: 0 }];
    let mut links_found = 0;
    while !links.is_empty() {
        links_found += links.len();
        for page in links.drain(..) {
            // A false positive skips a page, but no page is ever fetched twice.
            if seen.insert(page.url())? {
                let owner = ring.node_for(page.host_name()).ok_or("there are no fetchers")?;
                fetchers.entry(owner).or_default().enqueue(page);
            }
        }
        for fetcher in fetchers.values_mut() {
            links.extend(fetcher.fetch_next(&mut rng).unwrap_or_default());
        }
    }

    for (name, fetcher) in &fetchers {
        println!(
            "{name:6} fetched {:5} pages of {:3} hosts",
            fetcher.fetched,
            fetcher.queues.len()
        );
    }
    println!(
        "{links_found} links led to about {} pages, remembered in {} KB",
        seen.estimated_items(),
        seen.spec().bytes() / 1000
    );
    Ok(())
}
