//! Exit 0 means that every output is new, and exit 2 that the old one, and all that was read, are as they were.

use super::check::MODES;
use super::with;

#[test]
fn an_output_folder_never_replaces_a_list() {
    for mode in MODES {
        let sandbox = with(&[("a", b"1\n"), ("b", b"1\n2\n")]);
        sandbox.run("uniq a --output-dir seen/").ok();
        sandbox.shell("ln -s seen latest; mkdir links; ln -s ../seen/part-00000 links/part").ok();
        for flag in ["--exclude", "--intersect"] {
            for list in ["seen/", "seen/part-00000", "latest", "links"] {
                sandbox
                    .run(&format!("uniq b {flag} {list} --output-dir seen/ {mode}"))
                    .fails("would replace");
                assert_eq!(sandbox.read("seen/part-00000"), b"1\n");
            }
        }
    }
}

#[test]
fn an_output_may_be_made_in_a_lists_folder_but_replaces_no_file_there() {
    for mode in MODES {
        for output in
            ["-o l/new", "--output-dir l/new", "-o out --removed l/new", "-o out --audit l/new"]
        {
            let sandbox = with(&[("in", b"1\n2\n"), ("l/optout", b"1\n")]);
            let job = format!("uniq in --exclude l/ {output} {mode}");
            sandbox.run(&job).ok();
            let before = crate::staged::files(&sandbox, "l");
            sandbox.run(&job).fails("which is part of the list l/");
            sandbox
                .run(&format!("uniq in --intersect l -o l/optout {mode}"))
                .fails("would replace");
            assert_eq!(crate::staged::files(&sandbox, "l"), before);
        }
    }
    let sandbox = with(&[("in", b"1\n2\n"), ("l/optout", b"1\n"), ("l/parts/_SUCCESS", b"")]);
    sandbox.run("uniq in --exclude l --output-dir l/parts --job-dir l/job --engine external").ok();
    sandbox.run("uniq in --exclude l --output-dir l/parts --job-dir l/job").ok();
    assert_eq!(sandbox.read("l/parts/part-00000"), b"2\n");
}

#[test]
fn a_way_through_a_folder_that_is_not_there_yet_hides_nothing() {
    let sandbox = with(&[("in", b"2\n"), ("seen/part-00000", b"1\n"), ("own/notes", b"")]);
    sandbox.run("uniq in --exclude seen --output-dir new/../seen").fails("would replace");
    sandbox.run("uniq in --output-dir new/../own").fails("it holds notes");
    assert_eq!(sandbox.read("seen/part-00000"), b"1\n");
}

#[test]
fn a_list_is_not_replaced_through_a_link_or_standard_input() {
    let sandbox = with(&[("in", b"1\n2\n"), ("list", b"1\n")]);
    sandbox
        .shell("mkdir links parts; ln -s ../list links/list; ln -s ../list parts/part-00000")
        .ok();
    sandbox.run("uniq in --exclude links -o list").fails("would replace");
    sandbox.shell("dupmill uniq in --exclude - -o list < list").fails("would replace");
    sandbox.run("uniq in --exclude list --output-dir parts").ok();
    assert_eq!(
        (sandbox.read("list"), sandbox.read("parts/part-00000")),
        (b"1\n".into(), b"2\n".into())
    );
}

#[test]
fn an_input_that_grows_while_the_job_runs_is_not_replaced() {
    for job in [
        "log -o log",
        "log -o log --workers 2",
        "-o link < log",
        "parts/part-00000 --output-dir parts",
    ] {
        let sandbox = with(&[("log", b"a\na\n"), ("parts/part-00000", b"a\na\n")]);
        // The job opens the list after it has listed its input, and the writer's open waits for that.
        let writer = "{ echo b | tee -a log parts/part-00000; } > gate &";
        let script = format!(
            "mkfifo gate; ln -s log link; {writer} dupmill uniq --exclude gate --removed rest {job}"
        );
        sandbox.shell(&script).fails("it changed while the job ran");
        assert_eq!(
            [sandbox.read("log"), sandbox.read("parts/part-00000")],
            [b"a\na\nb\n"; 2],
            "{job}"
        );
        assert!(!sandbox.path("rest").exists());
    }
}

#[test]
fn only_the_reader_of_the_main_output_may_go_away() {
    for mode in MODES {
        let (sandbox, (_, unread)) =
            (with(&[("in", b"a\na\n"), ("out", b"old\n")]), std::io::pipe().unwrap());
        let mut command = sandbox.command(&format!("uniq in -o out --report /dev/fd/1 {mode}"));
        crate::sandbox::Ran::from(command.stdout(unread).output().unwrap()).fails("Broken pipe");
        assert_eq!(sandbox.read("out"), b"old\n");
    }
}

#[test]
fn a_report_that_the_end_of_the_pipe_has_cost_is_missed_aloud() {
    let (sandbox, (_, unread)) = (with(&[("in", b"a\n")]), std::io::pipe().unwrap());
    let ended = sandbox.command("uniq in --report report").stdout(unread).output().unwrap();
    crate::sandbox::Ran::from(ended).warns("--report was not written");
}

#[test]
fn a_folder_that_cannot_be_listed_takes_an_output() {
    // Root may list any folder, unless it gives that right up.
    let is_root = rustix::process::geteuid().is_root();
    let confined =
        if is_root { "setpriv --bounding-set -dac_override,-dac_read_search" } else { "" };
    for mode in MODES {
        let sandbox = with(&[("in", b"a\na\n"), ("drop/out", b"old\n")]);
        let job = format!("{confined} dupmill uniq in -o drop/out {mode}");
        sandbox
            .shell(&format!("chmod 333 drop; {job}; status=$?; chmod 755 drop; exit $status"))
            .ok();
        assert_eq!(sandbox.read("drop/out"), b"a\n");
    }
}
