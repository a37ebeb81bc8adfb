//! Which of a folder's files are read.

use super::check_uniq;
use crate::jobs::check::Outcome::{Fails, Prints};
use crate::sandbox::Sandbox;

/// A folder `d`, each of whose files holds its own name.
fn folder(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    names.iter().for_each(|name| sandbox.write(&format!("d/{name}"), format!("{name}\n")));
    sandbox
}

#[test]
fn the_bookkeeping_of_spark_and_hadoop_is_passed_over() {
    let sandbox = folder(&[
        "_temporary/0/part-00000",
        "_spark_metadata/0",
        "_metadata",
        "_common_metadata",
        "_committed_1",
        "_started_1",
        "part-1._COPYING_",
        "_day=1/_committed_2",
        "_day=1/part-0",
        "_notes",
    ]);
    check_uniq(&sandbox, "d", Prints(b"_day=1/part-0\n_notes\n"));
    check_uniq(&sandbox, "d/_temporary", Prints(b"_temporary/0/part-00000\n"));
}

#[test]
fn a_delta_table_is_refused() {
    let sandbox = folder(&["t/_delta_log/0.json", "t/part-0"]);
    check_uniq(&sandbox, "d", Fails("d/t: it is a Delta table"));
    check_uniq(&sandbox, "d/t/part-0", Prints(b"t/part-0\n"));
}

#[test]
fn globs_choose_files_as_in_ripgrep() {
    let sandbox = folder(&[".h.log", "a.log", "b.txt", "old/c.log", "old/new/d.log"]);
    for (globs, expected) in [
        ("*.log", "a.log old/c.log old/new/d.log"),
        ("!*.log", "b.txt"),
        ("*.log --glob !old", "a.log"),
        ("!a.* --glob *.{log,txt} --glob !**/new/**", "a.log b.txt old/c.log"),
        ("old/*.log", "old/c.log"),
        ("d/old/**", "old/c.log old/new/d.log"),
        ("/*.log", "a.log"),
        ("!./old --glob #* --glob *.log", "a.log"),
    ] {
        let printed = sandbox.run(&format!("uniq d --glob {globs}")).text();
        assert_eq!(printed.trim().replace('\n', " "), expected, "{globs}");
    }
    check_uniq(&sandbox, "d/b.txt d --glob a.*", Prints(b"b.txt\na.log\n"));
    check_uniq(&sandbox, "d --glob *.csv", Fails("no file in this folder that matches --glob"));
    check_uniq(&sandbox, "d --glob [a", Fails("--glob: "));
}
