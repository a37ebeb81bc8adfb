//! A program that uses all of the public library as it was released. It must always compile and pass,
//! so add to it, and never change what it has.

use std::fmt::{Debug, Display};
use std::io;
use std::path::PathBuf;

use dupmill::{
    BloomError, BloomFilter, BloomSpec, Canceller, Error, HashRing, Job, Missing, Order,
    RandomPool, Report, RingError, UnseenKeys, WorkerReport,
};

fn shareable<T: Send + Sync + Unpin + Debug>() {}
fn value<T: Clone + PartialEq + std::panic::UnwindSafe + std::panic::RefUnwindSafe>() {}
fn choice<T: Copy + Eq>() {}
fn error<T: std::error::Error + Display + Send + Sync + 'static>() {}

#[test]
fn the_types_have_their_traits() {
    let _ = [
        shareable::<Job>,
        shareable::<Report>,
        shareable::<WorkerReport>,
        shareable::<Order>,
        shareable::<Missing>,
    ];
    let _ = [
        shareable::<BloomFilter>,
        shareable::<BloomSpec>,
        shareable::<UnseenKeys>,
        shareable::<HashRing>,
        shareable::<RandomPool<u8>>,
    ];
    let _ = [
        value::<Report>,
        value::<WorkerReport>,
        value::<BloomSpec>,
        value::<RingError>,
        choice::<Order>,
        choice::<Missing>,
    ];
    let _ = [error::<Error>, error::<BloomError>, error::<RingError>];
    let stored = (Report::default(), WorkerReport::default(), Order::Bytes, Missing::default());
    let json = serde_json::to_string(&stored).unwrap();
    assert!(json.ends_with(r#""bytes","keep"]"#), "{json}");
    assert_eq!(
        serde_json::from_str::<(Report, WorkerReport, Order, Missing)>(&json).unwrap(),
        stored
    );
}

#[test]
fn a_job_has_its_options_its_ways_to_run_and_its_report() {
    let folder = tempfile::tempdir().unwrap();
    let (input, list, output) =
        (folder.path().join("in"), folder.path().join("list"), folder.path().join("out"));
    std::fs::write(&input, "a:1\nb:2\nA:3\n").unwrap();
    std::fs::write(&list, "b\n").unwrap();
    assert!(Job::uniq().input(&input).ignore("loaded_at").write_to(std::io::sink()).is_err());
    let job = (Job::uniq()
        .input(&input)
        .inputs(Vec::<PathBuf>::new())
        .raw(false)
        .zero_terminated(false)
        .skip_empty(true))
    .max_line_bytes(1u64 << 20)
    .key("1")
    .separator(':')
    .csv(false)
    .no_header(false)
    .jsonl(false)
    .lines(false)
    .as_written(false)
    .ignore_case(true)
    .trim(true)
    .normalize(true)
    .missing(Missing::Error)
    .exclude(&list)
    .plain_lists(true)
    .min_count(1u64)
    .max_count(9u64)
    .top(5u64)
    .all(false)
    .with_count(true)
    .order(Order::Count)
    .memory_bytes(64u64 << 20)
    .threads(2usize)
    .temp_dir(folder.path())
    .on_warning(|warning: &str| panic!("{warning}"));

    let mut text = Vec::new();
    let report: Report = job.write_to(&mut text).unwrap();
    job.clone().write_file(&output).unwrap();
    assert_eq!([text, std::fs::read(output).unwrap()], [b"2\ta:1\n"; 2]);
    let stopped: Error =
        job.for_each(|_: &[u8], _: u64| Err(io::ErrorKind::BrokenPipe.into())).unwrap_err();
    assert_eq!(stopped.io_error().map(io::Error::kind), Some(io::ErrorKind::BrokenPipe));

    let Report {
        complete, lines, bytes, distinct, repeated, printed, missing, keys_by_count, ..
    } = report;
    assert_eq!(
        (complete, [lines, bytes, distinct, repeated, printed, missing], keys_by_count),
        (true, [3u64, 12, 2, 1, 1, 0], vec![1u64, 1])
    );
    let _: (u64, u64, f64, Vec<WorkerReport>) =
        (report.spilled_bytes, report.peak_memory_bytes, report.seconds, report.workers);
    let _ = |worker: WorkerReport| -> (String, u64, u64, bool) {
        (worker.address, worker.lines, worker.sent_bytes, worker.lost)
    };
    let _ = [Order::Input, Order::Any];
    let _ = [Missing::Keep, Missing::Skip, Missing::Empty];
    let _ = Job::count().regex("a").intersect(&list).connect("127.0.0.1:1").secret_file(&list);
    assert_eq!(Job::dups().input(&list).print().unwrap().printed, 0);
}

#[test]
fn a_job_keeps_filters_audits_and_mirrors() {
    let folder = tempfile::tempdir().unwrap();
    let [input, audit, mirror] = ["in", "audit", "mirror"].map(|name| folder.path().join(name));
    std::fs::write(&input, "a\nb\na\n").unwrap();
    let report =
        Job::uniq().input(&input).keep("last").audit(&audit).write_mirror(&mirror).unwrap();
    assert_eq!(report.dropped["duplicate"], 1u64);
    assert_eq!(std::fs::read(mirror.join("in")).unwrap(), b"b\na\n");
    assert_eq!(std::fs::read_to_string(audit).unwrap().lines().count(), 1);
    assert_eq!(Job::filter().input(&input).min_count(2).write_to(Vec::new()).unwrap().printed, 2);
}

#[test]
fn a_job_drops_near_duplicates() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "Ann Lee\nann leee\n").unwrap();
    let report = Job::uniq().input(file.path()).similar(0.8).shingle("3c").write_to(Vec::new());
    assert_eq!(report.unwrap().dropped["similar"], 1);
}

#[test]
fn a_bloom_filter_has_its_methods_and_errors() -> Result<(), BloomError> {
    let folder = tempfile::tempdir().unwrap();
    let (path, spec) =
        (folder.path().join("filter"), BloomSpec::new(100u64, 0.001)?.with_tag(7u32));
    assert_eq!((spec.tag(), spec.capacity(), spec.error_rate()), (7, 100, 0.001));
    let _: (u64, u64, u32) = (spec.bits(), spec.bytes(), spec.hashes());

    let mut filter = BloomFilter::in_memory(spec)?;
    assert!(filter.insert("a")? && filter.insert_batch(["a", "b"])? == 1u64);
    let unseen: UnseenKeys = filter.unseen([b"b", b"c"])?;
    assert_eq!(unseen.indexes(), [1usize]);
    unseen.commit()?;
    drop(BloomFilter::create(&path, spec)?);
    let mut stored = BloomFilter::open_writable(&path)?;
    stored.merge(&filter)?;
    stored.sync()?;
    let read = BloomFilter::open(&path)?;
    assert!(
        read.contains("c")
            && read.contains_batch(["a", "z"]) == [true, false]
            && read.spec() == spec
    );
    assert!(
        read.estimated_items() == 3u64
            && read.estimated_error_rate() < 0.001
            && !read.is_over_capacity()
    );

    assert!(matches!(BloomFilter::new(0, 0.1), Err(BloomError::ZeroCapacity)));
    let _ = |error| -> Option<PathBuf> {
        use BloomError::*;
        match error {
            Exists(path) | Locked(path) | ReadOnly(path) | NotAFilter(path) => Some(path),
            UnknownVersion { path, version: 0u32.., .. }
            | Damaged { path, reason: String { .. }, .. } => Some(path),
            Io { path, error: io::Error { .. }, .. } => Some(path),
            BadErrorRate(0.0f64)
            | TooLarge
            | OutOfMemory(0u64)
            | Unlike(BloomSpec { .. }, BloomSpec { .. }) => None,
            _ => unreachable!(),
        }
    };
    Ok(())
}

#[test]
fn a_ring_and_a_pool_have_their_methods() -> Result<(), RingError> {
    let mut ring = HashRing::from_nodes([("a", 1.0)])?.clone();
    ring.add("b", 1.0)?;
    ring.set_weight("b", 2.0)?;
    assert!(ring.remove("a") && ring.node_for(b"key") == Some("b") && ring.nodes().len() == 1);
    assert_eq!(
        (HashRing::new().node_for("key"), HashRing::default().nodes().next()),
        (None, None::<(&str, f64)>)
    );
    assert_eq!(ring.add("b", 1.0), Err(RingError::RepeatedNode("b".into())));
    assert_eq!(ring.set_weight("c", 1.0), Err(RingError::UnknownNode("c".into())));
    assert!(matches!(
        ring.add("c", -1.0),
        Err(RingError::BadWeight { name: String { .. }, weight: -1.0, .. })
    ));
    let _ = [RingError::EmptyName, RingError::TooHeavy];

    let mut pool: RandomPool<String> = ["a".to_owned()].into_iter().collect();
    pool.extend(RandomPool::new().clone().iter().cloned());
    assert!(pool.insert("b".into()) && pool.contains("a") && pool.remove("a").is_some());
    assert!(pool.len() == 1 && pool.iter().len() == 1 && RandomPool::<u8>::default().is_empty());
    assert_eq!([pool.pick(), pool.pick_with(|| 0u64)], [Some(&"b".to_owned()); 2]);
    Ok(())
}

#[test]
fn a_job_strips_passages_and_finds_items() {
    let folder = tempfile::tempdir().unwrap();
    let [input, list, removed, figures] =
        ["in", "list.csv", "removed", "report.json"].map(|name| folder.path().join(name));
    std::fs::write(&input, "a b c d e\na b c d e x\na b c d e 1 2 3 4 5\n").unwrap();
    std::fs::write(&list, "id,question\n7,1 2 3 4\n").unwrap();
    let job = Job::strip().input(&input).passage("5").drop_above(0.6).removed(&removed);
    let report = job.report(&figures).write_to(Vec::new()).unwrap();
    assert_eq!([report.changed, report.dropped["stripped"], report.bytes_cut], [1u64, 1, 20]);
    assert_eq!(std::fs::read(removed).unwrap(), b"a b c d e x\n");
    assert!(figures.exists());

    let job = Job::filter().input(&input).exclude(&list).list_key("question").contains(1.0);
    let report = job.write_to(Vec::new()).unwrap();
    let dupmill::ListReport { items, found, .. } = report.lists[0];
    assert_eq!([report.printed, items, found], [2u64, 1, 1]);
}

#[test]
fn a_job_marks_groups_within_scopes() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("visits");
    std::fs::write(&input, "a x\nb x\na x\n").unwrap();
    let mut marked = Vec::new();
    let take = |record: &[u8], count| {
        marked.push(format!("{} {count}", String::from_utf8_lossy(record)));
        Ok(())
    };
    Job::mark().input(&input).key("2").within("1").for_each(take).unwrap();
    assert_eq!(marked, ["1\t2\ttrue\ta x 2", "2\t1\ttrue\tb x 1", "1\t2\tfalse\ta x 2"]);
}

#[test]
fn a_job_takes_a_reader_and_a_canceller() {
    shareable::<Canceller>();
    let canceller = Canceller::new();
    canceller.clone().cancel();
    let error = Job::uniq().reader(io::empty()).canceller(&canceller).write_to(io::sink());
    assert!(error.unwrap_err().is_cancelled());
}
