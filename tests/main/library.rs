//! `Job`, as another program uses it.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::mpsc;

use dupmill::{Canceller, Job, Missing, Order};

use crate::sandbox::Sandbox;

fn records(job: &Job) -> Vec<(Vec<u8>, u64)> {
    let mut records = Vec::new();
    job.for_each(|record, count| {
        records.push((record.to_vec(), count));
        Ok(())
    })
    .unwrap();
    records
}

#[test]
fn a_job_writes_what_the_command_with_the_same_options_prints() {
    let sandbox = Sandbox::new();
    sandbox.write("lines", "b:1\nﬁ:2\nB:1\n\n b:3\nfi:2\nb:1\r\nb:1\n\n");
    sandbox.write("table", "id,v\n1,x\n2,x\n,y\n1,z\n");
    sandbox.write("json", "{\"id\":1}\n{\"id\":2}\n{\"id\":1,\"v\":0}\n");
    sandbox.write("list", "1\n");
    let (list, worker) = (sandbox.path("list"), sandbox.worker("-q"));
    let connect = format!("dups --connect {}", worker.address);
    let cases = [
        ("lines", "dups --all -c", Job::dups().all(true).with_count(true)),
        ("lines", "dups --min-count 3", Job::dups().min_count(3)),
        ("lines", "uniq --raw --order bytes", Job::uniq().raw(true).order(Order::Bytes)),
        ("lines", "uniq --max-count 1", Job::uniq().max_count(1)),
        ("lines", "uniq -z", Job::uniq().zero_terminated(true)),
        ("lines", "count --top 2 -i", Job::count().top(2).ignore_case(true)),
        ("lines", "count --trim --normalize", Job::count().trim(true).normalize(true)),
        ("lines", "uniq --skip-empty", Job::uniq().skip_empty(true)),
        ("lines", "count -t : -k 2", Job::count().separator(':').key("2")),
        ("lines", "count --regex [0-9]", Job::count().regex("[0-9]")),
        ("lines", &connect, Job::dups().connect(&worker.address)),
        ("table", "count --csv --no-header", Job::count().csv(true).no_header(true)),
        (
            "table",
            "uniq --csv -k id --missing skip",
            Job::uniq().csv(true).key("id").missing(Missing::Skip),
        ),
        (
            "json",
            "uniq --jsonl -k id --exclude list --plain-lists",
            Job::uniq().jsonl(true).key("id").exclude(&list).plain_lists(true),
        ),
        ("list", "count --intersect list", Job::count().intersect(&list)),
    ];
    for (input, arguments, job) in cases {
        let mut written = Vec::new();
        job.input(sandbox.path(input)).write_to(&mut written).unwrap();
        assert!(!written.is_empty(), "{arguments}");
        assert_eq!(written, sandbox.run(&format!("{arguments} -q {input}")).ok(), "{arguments}");
    }
}

#[test]
fn a_callback_gets_whole_records_and_their_counts_without_the_header() {
    let sandbox = Sandbox::new();
    let long = format!("2,{}", "x".repeat(300_000));
    sandbox.write("table", format!("id,v\r\n1,\"a\nb\"\r\n{long}\r\n1,c\r\n"));
    let table = |job: Job| records(&job.input(sandbox.path("table")).csv(true).key("id"));
    assert_eq!(table(Job::uniq()), [(b"1,\"a\nb\"".into(), 2), (long.into(), 1)]);
    assert_eq!(table(Job::dups().all(true)), [(b"1,\"a\nb\"".into(), 2), (b"1,c".into(), 2)]);
    assert_eq!(table(Job::count()), [(b"1".into(), 2), (b"2".into(), 1)]);
}

#[test]
fn a_job_that_spills_calls_back_in_input_order_and_reports_its_figures() {
    let sandbox = Sandbox::new();
    let line = |number: u64| format!("{number:0200}");
    sandbox.write("in", (0..120_000).map(|number| line(number) + "\n").collect::<String>());
    let job = Job::uniq().inputs([sandbox.path("in"), sandbox.path("in")]).threads(2);
    let mut numbers = 0..;
    let report = (job.memory_bytes(32 << 20).temp_dir(sandbox.temp.path()))
        .for_each(|record, count| {
            assert_eq!((record, count), (line(numbers.next().unwrap()).as_bytes(), 2));
            Ok(())
        })
        .unwrap();
    assert_eq!(numbers.next(), Some(120_000));
    assert_eq!((report.lines, report.repeated, report.printed), (240_000, 120_000, 120_000));
    assert!(report.spilled_bytes > 0);
}

#[test]
fn an_error_of_the_callback_or_the_writer_stops_the_job_and_comes_back() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\nb\nc\n");
    let (job, mut calls) = (Job::uniq().input(sandbox.path("in")), 0);
    let refused = job.for_each(|_, _| {
        calls += 1;
        Err(ErrorKind::QuotaExceeded.into())
    });
    let kind = |error: dupmill::Error| error.io_error().map(io::Error::kind);
    assert_eq!((kind(refused.unwrap_err()), calls), (Some(ErrorKind::QuotaExceeded), 1));
    assert_eq!(kind(job.write_to(&mut [0; 3][..]).unwrap_err()), Some(ErrorKind::WriteZero));
}

#[test]
fn a_file_is_replaced_only_by_a_job_that_succeeds() {
    let sandbox = Sandbox::new();
    let (file, text) = (sandbox.path("f"), format!("a\na\n{}\n", "x".repeat(2000)));
    sandbox.write("f", &text);
    let job = Job::uniq().input(&file);
    let error = job.clone().max_line_bytes(1024).write_file(&file).unwrap_err();
    assert!(error.to_string().contains("--max-line"), "{error}");
    assert_eq!((sandbox.read("f"), sandbox.names("")), (text.clone().into(), vec!["f".into()]));
    assert_eq!(job.write_file(&file).unwrap().printed, 2);
    assert_eq!(sandbox.read("f"), text.as_bytes()[2..]);
}

#[test]
fn warnings_go_to_their_callback() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a 1\nb\n");
    let (sender, warnings) = mpsc::channel();
    let job = Job::uniq().input(sandbox.path("in")).key("2");
    records(&job.on_warning(move |warning| sender.send(warning.to_owned()).unwrap()));
    let warnings: Vec<_> = warnings.try_iter().collect();
    assert!(matches!(&warnings[..], [only] if only.contains("had no key")), "{warnings:?}");
}

#[test]
fn options_that_make_no_sense_are_refused_before_the_inputs_are_looked_for() {
    for (job, words) in [
        (Job::uniq().all(true), "--all is for dups"),
        (Job::count().with_count(true), "always prints counts"),
        (Job::dups().csv(true).jsonl(true), "different formats"),
        (Job::dups().threads(0), "at least 1"),
        (Job::dups().memory_bytes(1), "32M"),
    ] {
        let error = job.input("no/such/file").write_to(io::sink()).unwrap_err();
        assert!(error.to_string().contains(words) && error.io_error().is_none(), "{error}");
    }
}

#[test]
fn a_callback_that_says_it_was_interrupted_is_not_called_again() {
    let (sandbox, mut calls) = (Sandbox::new(), 0);
    sandbox.write("in", "a\nb\n");
    let ended = Job::uniq().input(sandbox.path("in")).for_each(|_, _| {
        calls += 1;
        if calls == 1 { Err(ErrorKind::Interrupted.into()) } else { Ok(()) }
    });
    assert_eq!((ended.unwrap_err().io_error().unwrap().kind(), calls), (ErrorKind::Interrupted, 1));
}

#[test]
fn a_job_on_a_fleet_runs_inside_an_async_task() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\nb\na\n");
    let worker = sandbox.worker("-q");
    let job = Job::dups().input(sandbox.path("in")).connect(&worker.address);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let task = runtime.spawn(async move { records(&job) });
    assert_eq!(runtime.block_on(task).unwrap(), [(b"a".into(), 2)]);
}

#[test]
fn a_job_reads_other_encodings_dialects_and_parts_of_folders() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.tsv", b"; note\nid\tv\n1\t\"\xe9\n1\t\"\xe9\n");
    sandbox.write("in/b.json", "{\"b\":1,\"a\":2}\n{\"a\":2,\"b\":1}\n");
    let job = Job::count().input(sandbox.path("in"));
    let table = job.clone().glob("*.tsv").csv(true).quoting(dupmill::Quoting::None).comment(";");
    for (job, expected) in [
        (table.encoding("latin1"), "2\t1\t\"é\n"),
        (job.glob("!*.tsv").jsonl(true).by_value(true), "2\t{\"a\":2,\"b\":1}\n"),
    ] {
        let mut printed = Vec::new();
        job.write_to(&mut printed).unwrap();
        assert_eq!(printed, expected.as_bytes());
    }
}

#[test]
fn readers_and_files_are_one_sequence_and_a_reader_serves_one_run() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "id\n2\n3\n");
    let packed = io::Cursor::new(sandbox.shell("printf 'id\\n1\\n4\\n' | gzip").ok());
    let job = Job::uniq().csv(true).keep("last").reader(&b"id\n1\n2\n"[..]);
    let (job, mut printed) = (job.input(sandbox.path("file")).reader(packed), Vec::new());
    job.write_to(&mut printed).unwrap();
    assert_eq!(printed, b"id\n2\n3\n1\n4\n");
    let error = job.write_file(sandbox.path("out")).unwrap_err();
    assert!(error.to_string().contains("reader 1: an earlier run has read it"), "{error}");
    assert!(!sandbox.path("out").exists());
}

/// Calls its function when it is read, and then ends, unless that fails.
struct Tripwire<F>(F);

impl<F: FnMut() -> io::Result<()>> Read for Tripwire<F> {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0().map(|()| 0)
    }
}

#[test]
fn the_error_of_a_reader_is_the_error_of_the_job() {
    let reader = b"a\n".chain(Tripwire(|| Err(ErrorKind::ConnectionReset.into())));
    let error = Job::uniq().reader(reader).write_to(io::sink()).unwrap_err();
    assert_eq!(error.io_error().map(io::Error::kind), Some(ErrorKind::ConnectionReset));
    assert!(!error.is_cancelled());
}

#[test]
fn a_cancelled_job_ends_though_its_input_does_not_and_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("out", "old");
    let worker = sandbox.worker("-q");
    let jobs = [
        Job::count(),
        Job::uniq().seen(sandbox.path("store")),
        Job::uniq().similar(0.8),
        Job::dups().connect(&worker.address),
    ];
    for (job, is_endless) in jobs.iter().flat_map(|job| [(job, true), (job, false)]) {
        let (canceller, (reached, has_reached)) = (Canceller::new(), mpsc::channel());
        let (go_on, may_go_on) = mpsc::channel::<()>();
        let tripwire = Tripwire(move || {
            let _ = (reached.send(()), may_go_on.recv());
            Ok(())
        });
        let rest = io::repeat(b'\n').take(if is_endless { u64::MAX } else { 0 });
        let job = job.clone().reader(b"a\na\n".chain(tripwire).chain(rest)).canceller(&canceller);
        let error = std::thread::scope(|scope| {
            let running = scope.spawn(|| job.write_file(sandbox.path("out")));
            has_reached.recv().unwrap();
            canceller.cancel();
            drop(go_on);
            running.join().unwrap().unwrap_err()
        });
        assert!(error.is_cancelled() && error.to_string() == "the job was cancelled", "{error}");
        assert_eq!(sandbox.read("out"), b"old");
    }
    assert_eq!(sandbox.pipe("uniq --seen store", "a\n").ok(), b"a\n");
}

#[test]
fn a_stream_is_cancelled_while_its_input_is_silent() {
    let (canceller, (reader, mut writer)) = (Canceller::new(), io::pipe().unwrap());
    writer.write_all(b"first line\n").unwrap();
    let job = Job::uniq().stream(true).reader(reader).canceller(&canceller);
    let error = job.for_each(|_, _| {
        canceller.cancel();
        Ok(())
    });
    assert!(error.unwrap_err().is_cancelled());
}
