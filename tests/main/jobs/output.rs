//! Files and folders that a job writes.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::archives::all;
use super::check::{MODES, assert_same};
use super::{numbers, with};
use crate::failing_calls::act_as_network_file_system;
use crate::sandbox::Ran;

#[test]
fn the_output_may_be_the_input() {
    for script in [
        "dupmill uniq f -o f",
        "dupmill uniq -k 1 f -o ./f --workers 2",
        "cat f | dupmill uniq -o f",
        "dupmill uniq -o f < f",
    ] {
        let sandbox = with(&[("f", b"b\na\nb\n")]);
        sandbox.shell(script).ok();
        assert_eq!(sandbox.read("f"), b"b\na\n", "{script}");
        assert_eq!(sandbox.names(""), ["f"]);
    }
}

#[test]
fn a_replaced_file_keeps_its_permissions_and_the_links_to_it() {
    let sandbox = with(&[("in", b"a\na\n")]);
    symlink("out", sandbox.path("link")).unwrap();
    for mode in MODES {
        sandbox.write("out", "old\n");
        fs::set_permissions(sandbox.path("out"), Permissions::from_mode(0o640)).unwrap();
        sandbox.run(&format!("uniq in -o link {mode}")).ok();
        assert_eq!(sandbox.read("out"), b"a\n");
        assert_eq!(sandbox.path("out").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }
}

#[test]
fn a_new_file_has_the_permissions_that_the_umask_gives() {
    let sandbox = with(&[("in", b"a\n")]);
    sandbox.shell("umask 027; dupmill uniq in -o out").ok();
    assert_eq!(sandbox.path("out").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_device_or_pipe_is_written_in_place() {
    let sandbox = with(&[("in", b"a\na\n")]);
    assert_eq!(sandbox.run("uniq in -o /dev/stdout").text(), "a\n");
    assert_eq!(sandbox.run("uniq in -o -").text(), "a\n");
    assert_eq!(sandbox.shell("mkfifo p; cat p & dupmill uniq in -o p; wait").text(), "a\n");
}

#[test]
fn the_name_of_the_output_chooses_its_compression() {
    for text in [numbers(0..10_000, 1), String::new()] {
        let sandbox = with(&[("in", text.as_bytes())]);
        for mode in MODES {
            sandbox.run(&format!("uniq in in -o out.gz --removed rest.zst {mode}")).ok();
            let kept = all(flate2::read::MultiGzDecoder::new(&sandbox.read("out.gz")[..]));
            assert_same(&kept, text.as_bytes());
            assert_same(&zstd::decode_all(&sandbox.read("rest.zst")[..]).unwrap(), text.as_bytes());
        }
    }
}

#[test]
fn removed_holds_every_record_that_was_not_printed() {
    let sandbox = with(&[("in", b"id,v\n2,a\n1,b\n2,c\n3,d\n1,e\n"), ("list", b"id,v\n3,z\n")]);
    for mode in MODES {
        let job = "uniq --csv -k id -c --order bytes in --exclude list -o out --removed rest";
        sandbox.run(&format!("{job} {mode}")).ok();
        assert_same(&sandbox.read("out"), b"count,id,v\n2,1,b\n2,2,a\n");
        assert_same(&sandbox.read("rest"), b"id,v\n2,c\n3,d\n1,e\n");
    }
}

#[test]
fn an_output_folder_holds_parts_with_headers_and_then_a_mark_of_success() {
    let rows = numbers(0..10_000, 1);
    for mode in MODES {
        let sandbox = with(&[
            ("in", format!("id\n{rows}{rows}").as_bytes()),
            ("out/part-00999", b"stale\n"),
            ("out/_SUCCESS", b""),
        ]);
        let job = "uniq -q --csv -k id --order input in --output-dir out --compress zst";
        sandbox.run(&format!("{job} {mode}")).ok();
        let names = sandbox.names("out");
        assert_eq!((&*names[0], sandbox.read("out/_SUCCESS").len()), ("_SUCCESS", 0));
        let mut joined = Vec::new();
        for (index, name) in names[1..].iter().enumerate() {
            assert_eq!(*name, format!("part-{index:05}.zst"));
            let part = zstd::decode_all(&sandbox.read(&format!("out/{name}"))[..]).unwrap();
            joined.extend(part.strip_prefix(b"id\n").expect("each part has the header"));
        }
        assert_same(&joined, rows.as_bytes());
    }
}

#[test]
fn an_output_folder_that_holds_other_files_is_refused() {
    let sandbox = with(&[("in", b"a\n"), ("out/thesis.txt", b"precious\n")]);
    for mode in MODES {
        sandbox.run(&format!("uniq in --output-dir out {mode}")).fails("thesis.txt");
        assert_eq!(sandbox.names("out"), ["thesis.txt"]);
    }
}

#[test]
fn an_output_inside_an_input_folder_is_refused_unless_it_is_named_as_an_input() {
    let sandbox = with(&[("in/a", b"1\n1\n")]);
    for output in ["-o in/b", "-o in/a", "--output-dir in/parts", "--removed in/b"] {
        sandbox.run(&format!("uniq in {output}")).fails("inside the input folder");
    }
    sandbox.run("uniq in in/a -o in/a").ok();
    assert_eq!((sandbox.names("in"), sandbox.read("in/a")), (vec!["a".into()], b"1\n".into()));
}

#[test]
fn nothing_that_is_read_is_replaced_but_a_counted_input_by_the_output() {
    let sandbox = with(&[("in", b"a\n"), ("names", b"in\n"), ("list", b"b\n")]);
    for written in ["--report in", "--report names", "--removed in", "--removed list", "-o list"] {
        let ran = sandbox.run(&format!("uniq --files-from names --exclude list {written}"));
        ran.fails("would replace the input");
    }
}

#[test]
fn a_report_that_cannot_be_written_leaves_the_old_output() {
    let sandbox = with(&[("in", b"a\n"), ("out", b"old\n")]);
    sandbox.run("uniq in -o out --report /dev/full").fails("/dev/full");
    assert_eq!(sandbox.read("out"), b"old\n");
}

#[test]
fn a_header_that_nobody_reads_does_not_decide_a_check() {
    for (rows, status) in [("id\n1\n2\n", 0), ("id\n1\n1\n", 1)] {
        let (sandbox, (_, unread)) = (with(&[("in", rows.as_bytes())]), std::io::pipe().unwrap());
        let ended = sandbox.command("dups --csv --check in").stdout(unread).status().unwrap();
        assert_eq!(ended.code(), Some(status));
    }
}

#[test]
fn a_file_system_that_cannot_sync_folders_fails_no_job() {
    for mode in MODES {
        for output in ["-o out", "--output-dir out", "--output-dir out --mirror"] {
            let sandbox = with(&[("in", b"a\na\n")]);
            let mut command = sandbox.command(&format!("uniq in {output} --removed rest {mode}"));
            act_as_network_file_system(&mut command, &sandbox.path("proof"));
            Ran::from(command.output().unwrap()).ok();
            assert!(sandbox.path("proof").exists() && sandbox.read("rest") == b"a\n");
        }
    }
}
