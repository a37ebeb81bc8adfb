//! Many runs on one store, each a job or a stream, against a map from keys to times.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use dupmill_common::entries::HashKind;
use dupmill_common::memory::Squeeze;
use dupmill_coordinator::options::{Kind, Options, OutputOrder};
use dupmill_coordinator::{Delivery, run};
use dupmill_seen::{Moment, StoreInfo, change_store};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::sandbox::Sandbox;
use crate::seeds::{Clue, for_each_seed, is_replay, pick};

/// How a record holds its key.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Line,
    Field,
    Csv,
    Json,
}

impl Form {
    fn ask_for(self, options: &mut Options) {
        let key = &mut options.read.key;
        key.key =
            (self != Self::Line).then(|| if self == Self::Field { "2" } else { "key" }.into());
        key.separator = (self == Self::Field).then(|| ";".into());
        (key.csv, key.jsonl) = (self == Self::Csv, self == Self::Json);
    }

    fn header(self) -> &'static str {
        if self == Self::Csv { "number,key\n" } else { "" }
    }

    fn record(self, number: usize, key: &str) -> String {
        match self {
            Self::Line => format!("{key}\n"),
            Self::Field => format!("{number};{key}\n"),
            Self::Csv => format!("{number},\"{key}\"\n"),
            Self::Json => format!("{{\"number\":{number},\"key\":\"{key}\"}}\n"),
        }
    }
}

/// One of `keys`, in any case and with any padding. A few are longer than a block, or than a probe's buffer.
fn draw_key(random: &mut StdRng, keys: usize, usual_bytes: usize) -> String {
    let number = random.random_range(0..keys);
    let bytes = match number % 200 {
        7 => 20_000,
        107 => 40_000,
        _ => number % usual_bytes,
    };
    format!(
        "{}{number}{}{}",
        pick(random, &["k", "k", "k", "K"]),
        "-".repeat(bytes),
        pick(random, &["", "", "", " "])
    )
}

/// Runs the nights of one seed, and returns what they came upon.
fn check_nights(seed: u64) -> BTreeSet<&'static str> {
    let (random, sandbox) = (&mut StdRng::seed_from_u64(seed), Sandbox::in_memory());
    let mut shared =
        Options { kind: Kind::Uniq, digest: random.random_bool(0.3), ..Options::default() };
    let [ignores_case, trims] = [(); 2].map(|()| random.random_bool(0.4));
    (shared.read.key.fold.ignore_case, shared.read.key.fold.trim) = (ignores_case, trims);
    shared.hash =
        pick(random, &[HashKind::Fast, HashKind::Fast, HashKind::Sip, HashKind::EightBits]);
    shared.hash_seed = Some([seed, 1]);
    shared.read.inputs = vec![sandbox.path("in")];
    shared.write.seen = Some(sandbox.path("store"));
    shared.resources.temp_dir = Some(sandbox.temp.path().into());
    let fold = |key: &str| {
        let key = if trims { key.trim() } else { key };
        if ignores_case { key.to_lowercase() } else { key.to_owned() }
    };
    let (keys, usual_bytes) = (pick(random, &[5, 300, 5000, 50_000]), pick(random, &[1, 60, 300]));

    let (mut last_met, mut reached) = (BTreeMap::<String, u64>::new(), BTreeSet::new());
    let (mut latest, mut runs) = (1000, 0);
    for night in 0..16 {
        latest += random.random_range(0..4);
        let now = latest - if random.random_bool(0.15) { random.random_range(0..40) } else { 0 };
        let limit = random.random_bool(0.5).then(|| pick(random, &[1, 5, 12, 30]));
        let renews = limit.is_none() || random.random_bool(0.7);
        let time = limit.map(Duration::from_secs);
        if night > 0 {
            change_store(&sandbox.path("store"), time.map(Into::into), None, Moment::default())
                .unwrap();
        }
        let form = pick(random, &[Form::Line, Form::Line, Form::Field, Form::Csv, Form::Json]);
        let mut options = Options {
            stream: random.random_bool(0.4),
            as_of: Some(SystemTime::UNIX_EPOCH + Duration::from_secs(now)),
            forget_after: time.filter(|_| renews),
            once_per: time.filter(|_| !renews),
            ..shared.clone()
        };
        form.ask_for(&mut options);
        options.order = random.random_bool(0.2).then_some(OutputOrder::Any);
        options.resources.threads = Some(random.random_range(1..4));
        let chunk_bytes = pick(random, &[512, 8192]);
        let squeeze = Squeeze { share_bytes: 16 << 10, pool_bytes: 64 << 10, chunk_bytes };
        options.resources.squeeze = random.random_bool(0.5).then_some(squeeze);

        let mut file = |name, counts: &[usize]| {
            let drawn: Vec<_> =
                (0..pick(random, counts)).map(|_| draw_key(random, keys, usual_bytes)).collect();
            let records = drawn.iter().enumerate().map(|(number, key)| form.record(number, key));
            sandbox.write(name, form.header().to_owned() + &records.collect::<String>());
            drawn
        };
        let input = file("in", &[0, 3, 200, 1500, 1500]);
        let [excluded, intersected] =
            [("exclude", &[0, 0, 0, 300]), ("intersect", &[0, 0, 0, 900])].map(|(name, counts)| {
                BTreeSet::from_iter(file(name, counts).iter().map(|key| fold(key)))
            });
        options.exclude.extend((!excluded.is_empty()).then(|| sandbox.path("exclude")));
        options.intersect.extend((!intersected.is_empty()).then(|| sandbox.path("intersect")));

        let known = last_met.len();
        last_met.retain(|_, met| limit.is_none_or(|limit| *met + limit + u64::from(renews) > now));
        let (stored, mut seen) = (last_met.clone(), 0);
        reached.extend((last_met.len() < known).then_some("expiry"));
        let mut expected = String::from(form.header());
        for (number, typed) in input.iter().enumerate() {
            let key = fold(typed);
            let passes_lists =
                !excluded.contains(&key) && (intersected.is_empty() || intersected.contains(&key));
            seen += u64::from(passes_lists && stored.contains_key(&key));
            if let Some(met) = last_met.get_mut(&key) {
                reached.extend((*met > now).then_some("a key from a later time"));
                *met = if renews { now.max(*met) } else { *met };
            } else if passes_lists {
                expected += &form.record(number, typed);
                last_met.insert(key, now);
            }
        }

        let (_clue, mut printed) = (Clue(format!("night {night}: {options:?}")), Vec::new());
        let silent = Arc::new(|warning: &str| panic!("{warning}"));
        let report = run(&options, Delivery::Text(&mut printed, "a buffer"), silent).unwrap();
        let [printed, expected] = [str::from_utf8(&printed).unwrap(), &expected].map(|text| {
            let mut lines: Vec<_> = text.lines().collect();
            options.order.inspect(|_| lines.sort_unstable());
            lines
        });
        assert!(printed == expected, "{} lines for {}", printed.len(), expected.len());
        assert_eq!(report.dropped["seen"], seen);
        assert_eq!(report.printed + report.dropped.values().sum::<u64>(), report.lines);

        let info = StoreInfo::read(&sandbox.path("store")).unwrap();
        let clock = |met: &u64| format!("1970-01-01T00:{:02}:{:02}Z", met / 60, met % 60);
        let times = [last_met.values().min(), last_met.values().max()].map(|met| met.map(clock));
        assert_eq!((info.keys, [info.oldest, info.newest]), (last_met.len() as u64, times));
        assert_eq!(sandbox.names("store").len(), info.files + 2);
        reached.extend((info.files > 3).then_some("several runs"));
        reached.extend((info.files < runs && last_met.len() > known).then_some("a merge"));
        reached.extend((report.spilled_bytes > 0 && !options.stream).then_some("a spill"));
        reached.extend((report.spilled_bytes > 0 && options.stream).then_some("a stream's list"));
        runs = info.files;
    }
    reached
}

#[test]
fn runs_on_one_store_print_what_a_map_of_times_says() {
    let reached = for_each_seed(0..20, check_nights);
    let all: BTreeSet<_> = reached.iter().flatten().collect();
    assert!(all.len() == 6 || is_replay(&reached), "only {all:?}");
}
