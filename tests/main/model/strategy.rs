//! Random choices of how a job runs. None may change its output.

use std::path::Path;
use std::sync::LazyLock;

use dupmill_common::entries::HashKind;
use dupmill_common::memory::Squeeze;
use dupmill_common::size::{KIB, MIB, Size};
use dupmill_coordinator::options::{Kind, Options, OutputOrder, Prefilter, ResourceOptions};
use dupmill_formats::options::Compression;
use dupmill_worker::Server;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::question::Question;
use crate::jobs::archives::{gzip, zstd};
use crate::sandbox::Sandbox;
use crate::seeds::pick;

#[derive(Clone, Copy)]
pub enum Mode {
    Local,
    /// A local job of the kind that keeps its keys in one table.
    KeyTable,
    Fleet,
    /// A fleet whose messages go astray.
    Simulated,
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

pub fn resources(threads: usize, squeeze: Option<Squeeze>, temp_dir: &Path) -> ResourceOptions {
    let (memory, temp_dir) = (Some(Size::of(256 * MIB)), Some(temp_dir.into()));
    ResourceOptions { memory, threads: Some(threads), temp_dir, squeeze }
}

/// Writes the files of `question`, and sets all that `options` leave open. Returns whether any file is compressed.
pub fn choose(
    mode: Mode,
    question: &Question,
    options: &mut Options,
    random: &mut StdRng,
    sandbox: &Sandbox,
) -> bool {
    let (bytes, has_archives) = (
        question.files().map(|file| file.text.len()).sum::<usize>(),
        !question.is_parquet() && random.random_bool(0.2),
    );
    for file in question.files() {
        let pack =
            if has_archives { pick(random, &[gzip, zstd, <[u8]>::to_vec]) } else { <[u8]>::to_vec };
        std::fs::write(&file.path, pack(&file.text)).unwrap();
    }
    let squeeze = Squeeze {
        share_bytes: pick(random, &[16 * KIB, 16 * KIB, 64 * KIB]),
        // In the smallest of these, a prefilter is saturated. One decoder, but not two, fits 2 MiB.
        pool_bytes: pick(
            random,
            if question.is_parquet() {
                &[8 * MIB, 64 * MIB]
            } else if has_archives {
                &[2 * MIB, 8 * MIB]
            } else {
                &[64, 16 * KIB, 40 * KIB, 200 * KIB, 8 * MIB]
            },
        ),
        chunk_bytes: pick(random, &[1, 2, 3, 7, 64, 1000, 8 * KIB]).max(bytes / 2000),
    };
    let squeeze = random.random_bool(0.9).then_some(squeeze);
    options.resources =
        resources(pick(random, &[1, 2, 2, 3, 4, 7, 16]), squeeze, sandbox.temp.path());
    options.hash = pick(random, &[HashKind::Fast, HashKind::Sip, HashKind::EightBits]);
    options.prefilter =
        pick(random, &[Prefilter::Auto, Prefilter::On, Prefilter::On, Prefilter::Off]);
    let prints_in_place = question.top.is_none()
        && matches!(question.order, None | Some(OutputOrder::Input | OutputOrder::Any));
    options.digest = question.kind != Kind::Count && prints_in_place && random.random_bool(0.2);
    options.hash_seed = Some(random.random());
    let compression =
        pick(random, &[None, None, None, Some(Compression::Gzip), Some(Compression::Zstd)]);
    let ending = match question.may_write_parquet() && random.random() {
        true => ".parquet",
        false => compression.map_or("", Compression::extension),
    };
    let parts_are_parquet = question.is_parquet() && question.kind != Kind::Count;
    let names_output = matches!(mode, Mode::Staged | Mode::KeyTable);
    match random.random_range(if names_output { 0..2 } else { 0..4 }) {
        _ if question.mirror => {}
        1 if !parts_are_parquet || question.may_write_parquet() => {
            options.write.output_dir = Some(sandbox.path("parts"));
            options.write.compress = compression.filter(|_| !parts_are_parquet);
        }
        0 | 1 => options.write.output = Some(sandbox.path(&format!("output{ending}"))),
        _ => {}
    }
    choose_place(mode, bytes, options, random, sandbox);
    options.ignores_key_figures = !question.audit && random.random();
    has_archives
}

/// Sets the options of `mode`, for inputs of this many `bytes`.
pub fn choose_place(
    mode: Mode,
    bytes: usize,
    options: &mut Options,
    random: &mut StdRng,
    sandbox: &Sandbox,
) {
    match mode {
        Mode::Local | Mode::Simulated => {}
        Mode::KeyTable => {
            options.prefilter = pick(random, &[Prefilter::Auto, Prefilter::Auto, Prefilter::On]);
            if let Some(squeeze) =
                options.resources.squeeze.as_mut().filter(|_| random.random_bool(0.7))
            {
                squeeze.pool_bytes = 64 * MIB;
            }
        }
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
        }
    }
}
