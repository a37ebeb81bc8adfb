//! `--stream` on pipes that stay open.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver};

use dupmill_common::size::Size;
use rustix::process::Signal;

use super::{info, night};
use crate::fleet::rig::{PATIENCE, eventually, signal};
use crate::sandbox::{Running, Sandbox, assert_within_cap};

/// A command between two open pipes.
struct Live {
    process: Running,
    lines: Receiver<String>,
}

impl Live {
    fn start(mut command: std::process::Command) -> Self {
        let mut process = Running(command.stdin(Stdio::piped()).spawn().unwrap());
        let (stdout, (sender, lines)) = (process.0.stdout.take().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            BufReader::new(stdout).lines().try_for_each(|line| sender.send(line.unwrap()))
        });
        Self { process, lines }
    }

    /// Sends `text`, and waits for the `expected` lines.
    #[track_caller]
    fn answers(&mut self, text: &str, expected: &[&str]) {
        self.process.0.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
        for line in expected {
            assert_eq!(self.lines.recv_timeout(PATIENCE).as_deref(), Ok(*line));
        }
    }
}

#[test]
fn a_new_record_is_printed_before_the_next_arrives_in_every_format() {
    let sandbox = Sandbox::new();
    sandbox.write("list", "town,id\nGraz,3\n");
    let steps = |options: &str, steps: [(&str, &[&str]); 2]| {
        let mut live = Live::start(sandbox.command(&format!("uniq --stream {options}")));
        steps.into_iter().for_each(|(text, expected)| live.answers(text, expected));
    };
    steps("", [("B\n", &["B"]), ("B\r\n\nb", &[""])]);
    steps("-i --locate", [("a\n", &["-:1\ta"]), ("A\nb\n", &["-:3\tb"])]);
    steps("--jsonl -k a --digest", [("{\"a\":1}\n", &["{\"a\":1}"]), ("{\"a\": 1}\n[\n", &["["])]);
    steps("--csv -k id", [("id\n1\n", &["id", "1"]), ("1\n2\n", &["2"])]);
    steps(
        "--csv --exclude list",
        [("id;town\n1;Köln\n", &["id;town", "1;Köln"]), ("3;Graz\n2;Bern\n", &["2;Bern"])],
    );
}

#[test]
fn a_stream_prints_what_a_job_does() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "\u{feff}id,town\n1,Köln\n,\"no\nid\"\n1,Köln\n");
    sandbox.write("b.csv", "Town;ID\r\nKöln;1\r\n\r\nA,B;2\r\n");
    sandbox.write("header.csv", "id,town\n");
    sandbox.shell("printf 'b\\0a\\0b' > zeros; seq 9 | gzip > packed; : > empty").ok();
    for job in [
        "--csv a.csv b.csv",
        "--csv -k id --locate a.csv b.csv",
        "--csv -k id --missing skip a.csv --exclude b.csv",
        "--csv -k id a.csv --intersect b.csv",
        "--csv header.csv",
        "--csv empty b.csv",
        "-z zeros",
        "packed packed --comment 3",
        "packed --intersect empty",
        "--skip-empty b.csv",
    ] {
        let [stream, whole] =
            ["--stream", ""].map(|mode| sandbox.run(&format!("uniq {mode} {job}")));
        assert_eq!(
            (stream.status, stream.stdout, stream.stderr),
            (Some(0), whole.stdout, whole.stderr),
            "{job}"
        );
    }
    sandbox.run("uniq --stream --csv a.csv packed").fails("cannot be printed as one table");
}

#[test]
#[ignore = "slow"]
fn a_stream_commits_while_it_runs_and_on_a_signal() {
    let sandbox = Sandbox::new();
    for (stop, line) in [(Signal::KILL, "a"), (Signal::TERM, "b"), (Signal::INT, "c")] {
        let mut live = Live::start(sandbox.command("uniq --stream --seen store"));
        live.answers(&format!("a\n{line}\n"), &[line]);
        if stop == Signal::KILL {
            eventually("it has committed", || info(&sandbox)["keys"] == 1);
        }
        signal(live.process.0.id(), stop);
        // Waiting would close its input, and so end it in another way.
        let _input = live.process.0.stdin.take();
        assert_eq!(live.process.0.wait().unwrap().signal(), Some(stop.as_raw()));
    }
    assert_eq!(night(&sandbox, "", "a\nb\nc\nd\n"), "d\n");
}

#[test]
fn a_signal_commits_no_record_that_a_stalled_reader_has_not_been_given() {
    let sandbox = Sandbox::new();
    let input: String = (0..200_000).map(|number| format!("{number}\n")).collect();
    sandbox.write("in", &input);
    let mut stream = Running(sandbox.command("uniq --stream --seen store in").spawn().unwrap());
    let mut printed = vec![0; 200_000];
    stream.0.stdout.as_mut().unwrap().read_exact(&mut printed).unwrap();
    signal(stream.0.id(), Signal::TERM);
    assert_eq!(stream.0.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    stream.0.stdout.as_mut().unwrap().read_to_end(&mut printed).unwrap();

    let rest = sandbox.run("uniq --seen store in").text();
    assert!(input.as_bytes().starts_with(&printed) && input.ends_with(&rest));
    assert!(printed.len() < input.len() && printed.len() + rest.len() >= input.len());
}

#[test]
fn a_stream_forgets_by_the_clock() {
    let sandbox = Sandbox::new();
    let mut live = Live::start(sandbox.command("uniq --stream --forget-after 1s"));
    live.answers("a\n", &["a"]);
    std::thread::sleep(std::time::Duration::from_millis(1100));
    live.answers("a\na\nb\n", &["a", "b"]);
}

#[test]
fn under_once_per_a_stream_prints_a_key_that_keeps_coming_again() {
    let sandbox = Sandbox::new();
    for store in ["", "--seen store"] {
        let mut live =
            Live::start(sandbox.command(&format!("uniq --stream --once-per 1s {store}")));
        live.answers("disk full\ndisk full\nup\n", &["disk full", "up"]);
        eventually("it comes again", || {
            live.answers("disk full\n", &[]);
            live.lines.try_recv().is_ok()
        });
    }
}

#[test]
fn a_key_that_the_first_records_of_a_pipe_lack_is_an_error_while_it_is_open() {
    let sandbox = Sandbox::new();
    let first = "{\"a\":1}\n".repeat(20);
    for key in ["--jsonl -k b", "-k 2", "--regex b"] {
        let mut live = Live::start(sandbox.command(&format!("uniq --stream {key}")));
        live.answers(&first, &[]);
        eventually("it has failed", || live.process.0.try_wait().unwrap().is_some());
        let message = std::io::read_to_string(live.process.0.stderr.take().unwrap()).unwrap();
        assert!(message.contains("no record") && message.contains("give --missing"), "{message}");
        assert_eq!(live.process.0.wait().unwrap().code(), Some(2));

        let mut live = Live::start(sandbox.command(&format!("uniq --stream {key} --missing skip")));
        live.answers(&(first.clone() + "{\"b\": 1}\n"), &["{\"b\": 1}"]);
    }
}

#[test]
#[ignore = "slow"]
fn a_line_over_the_limit_passes_as_a_record_without_a_key() {
    let sandbox = Sandbox::new();
    sandbox.write("list", "a\n");
    // Within one read, over several, and more than the memory.
    for bytes in [2000, 3_000_000, 40_000_000] {
        let long = format!("\"{}\"", "é".repeat(bytes / 2));
        sandbox.write("in", format!("1\n{long}\r\n1\n2\n{long}\n{long}"));
        let kept = format!("1\n{long}\n2\n{long}\n{long}\n");
        let run = |rest: &str| {
            sandbox.shell(&format!("cat in | dupmill uniq --stream --max-line 1K -S 32M {rest}"))
        };
        for rest in ["", "in", "--jsonl", "--csv --no-header", "-k 1 --seen store$$"] {
            assert!(
                run(rest).warns("line 2: the line is longer") == kept.as_bytes(),
                "{bytes} {rest}"
            );
        }
        let located = format!("-:1\t1\n-:2\t{long}\n-:4\t2\n-:5\t{long}\n-:6\t{long}\n");
        assert!(run("--locate").warns("is printed") == located.as_bytes());
        assert_eq!(run("-k 1 --missing skip").warns("is dropped"), b"1\n2\n");
        assert_eq!(run("--intersect list").warns("is dropped"), b"");
        assert_eq!(run("--comment '\"'").text(), "1\n2\n");
        for rest in ["--exclude list", "-k 1 --missing error", "list --intersect in"] {
            run(rest).fails("line 2: the record is longer than --max-line");
        }
        let unclosed = format!("id\n\"{}\n1\n1\n", "x".repeat(bytes));
        sandbox.pipe("uniq --stream --csv --max-line 1K -q", unclosed).fails("unclosed quote");
    }
}

#[test]
fn the_lines_after_a_long_one_do_not_wait_for_more() {
    let (sandbox, long) = (Sandbox::new(), "x".repeat(300_000));
    let mut live = Live::start(sandbox.command("uniq --stream --max-line 1K"));
    live.answers(&long, &[]);
    live.answers("\na\na\nb\n", &[&long, "a", "b"]);
}

#[test]
#[ignore = "slow"]
fn a_stream_and_a_store_larger_than_the_cap_stay_under_it() {
    let sandbox = Sandbox::new();
    let short = (0..120_000).map(|number| format!("{number:0300}\n"));
    let input: String =
        short.chain((0..12).map(|number| format!("{number}{}\n", "x".repeat(1_000_000)))).collect();
    sandbox.write("in", &input);
    for (options, expected) in [
        ("--stream", &*input),
        ("--seen store", &input),
        ("--seen store --stream", ""),
        ("--seen store", ""),
    ] {
        let ran =
            sandbox.shell(&format!("ulimit -n 40; dupmill uniq in in {options} -S 32M --stats"));
        assert!(
            ran.status == Some(0) && ran.stdout == expected.as_bytes(),
            "{options}: {}",
            ran.stderr
        );
        let peak = ran.stderr.lines().find_map(|line| line.strip_prefix("peak memory")).unwrap();
        assert_within_cap(peak.parse::<Size>().unwrap().0, 32 << 20);
    }
}

#[test]
#[ignore = "slow"]
fn on_a_terminal_a_plain_uniq_that_waits_on_a_pipe_names_the_stream() {
    use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    unlockpt(&screen).unwrap();
    let name = ptsname(&screen, Vec::new()).unwrap().into_string().unwrap();
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("uniq");
    command.stderr(std::fs::File::options().write(true).open(name).unwrap());
    let _live = Live::start(command);
    let (sender, shown) = mpsc::channel();
    std::thread::spawn(move || {
        sender.send(BufReader::new(std::fs::File::from(screen)).lines().next())
    });
    assert!(shown.recv_timeout(PATIENCE).unwrap().unwrap().unwrap().contains("add --stream"));
}
