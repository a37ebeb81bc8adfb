//! Random choices of how a job runs. None may change its output.

use std::path::Path;
use std::sync::LazyLock;

use dupmill_common::entries::HashKind;
use dupmill_common::memory::Squeeze;
use dupmill_common::size::{KIB, MIB, Size};
use dupmill_coordinator::options::{Options, Prefilter, ResourceOptions};
use dupmill_worker::Server;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::text::pick;
use crate::sandbox::Sandbox;

#[derive(Clone, Copy)]
pub enum Mode {
    Local,
    Fleet,
    Staged,
}

/// The addresses of workers that serve until the tests end, with pools from none to plenty.
static WORKERS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let start = |(threads, pool_bytes)| {
        let squeeze = Squeeze { share_bytes: 16 * KIB, pool_bytes, chunk_bytes: KIB };
        let resources = resources(threads, Some(squeeze), env!("CARGO_TARGET_TMPDIR").as_ref());
        let server = Server::bind("127.0.0.1:0", resources.resolve().unwrap(), None).unwrap();
        let address = server.address().to_string();
        std::thread::spawn(move || server.run());
        address
    };
    [(1, 16 * KIB), (3, 40 * KIB), (2, 300 * KIB), (2, 16 * MIB)].map(start).into()
});

fn resources(threads: usize, squeeze: Option<Squeeze>, temp_dir: &Path) -> ResourceOptions {
    let (memory, temp_dir) = (Some(Size::of(128 * MIB)), Some(temp_dir.into()));
    ResourceOptions { memory, threads: Some(threads), temp_dir, squeeze }
}

/// Sets all that `options` leave open. The job's files hold `bytes`.
pub fn choose(
    mode: Mode,
    bytes: usize,
    options: &mut Options,
    random: &mut StdRng,
    sandbox: &Sandbox,
) {
    let squeeze = Squeeze {
        share_bytes: pick(random, &[16 * KIB, 16 * KIB, 64 * KIB]),
        // In the smallest of these, a prefilter is saturated.
        pool_bytes: pick(random, &[64, 16 * KIB, 40 * KIB, 200 * KIB, 8 * MIB]),
        chunk_bytes: pick(random, &[1, 2, 3, 7, 64, 1000, 8 * KIB]).max(bytes / 2000),
    };
    let squeeze = random.random_bool(0.9).then_some(squeeze);
    options.resources = resources(random.random_range(1..=4), squeeze, sandbox.temp.path());
    options.hash = pick(random, &[HashKind::Fast, HashKind::Sip, HashKind::EightBits]);
    options.prefilter = pick(random, &[Prefilter::Auto, Prefilter::On, Prefilter::Off]);
    match mode {
        Mode::Local => {}
        Mode::Fleet => {
            let mut workers = WORKERS.clone();
            workers.shuffle(random);
            workers.truncate(random.random_range(1..=4));
            let weighted = |address| format!("{address}={}", pick(random, &[1, 1, 3]));
            options.connect = workers.iter().map(weighted).collect();
        }
        Mode::Staged => {
            options.job_dir = Some(sandbox.path("job"));
            options.split_size = Some(Size::of((bytes / random.random_range(1..12)).max(4)));
            match random.random() {
                true => options.write.output = Some(sandbox.path("output")),
                false => options.write.output_dir = Some(sandbox.path("parts")),
            }
        }
    }
}
