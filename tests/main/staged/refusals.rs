//! What a staged job will not do, and what it warns of.

use super::{STAGED, files, lines, sandbox};

#[test]
fn what_cannot_be_staged_is_refused_before_anything_is_written() {
    let sandbox = sandbox();
    for (arguments, words) in [
        ("in --job-dir job", "needs -o or --output-dir"),
        ("in --job-dir job -o in", "cannot replace its input"),
        ("in --job-dir job -o /dev/null", "cannot write to /dev/null"),
        ("in --job-dir job -o job/out", "a place outside the other"),
        ("in --job-dir job -o absent/out", "absent/out"),
        ("in --job-dir job -o out --workers 2", "tasks, not workers"),
        ("in --job-dir job -o out --engine-arg=x", "--engine slurm or spark"),
        ("in -o out --restart", "need --job-dir"),
    ] {
        sandbox.run(&format!("dups {arguments}")).fails(words);
    }
    sandbox.pipe("dups --job-dir job -o out", "a\n").fails("is a pipe");
    assert_eq!(sandbox.names("."), ["in"]);
}

#[test]
fn a_folder_that_holds_other_files_is_never_emptied() {
    for foreign in ["job/notes", "job/plan.json", "job/report.json", "job/work-1/a", "out/notes"] {
        let sandbox = sandbox();
        sandbox.write(foreign, "{}");
        let before = files(&sandbox, ".");
        for restart in ["", "--restart"] {
            sandbox.run(&format!("dups {STAGED} --output-dir out {restart}")).fails("; name an");
        }
        assert_eq!(files(&sandbox, "."), before);
    }
}

#[test]
fn planning_warns_of_a_large_file_that_cannot_be_split() {
    let sandbox = sandbox();
    sandbox.write("big.zst", zstd::encode_all(lines(20_000).as_bytes(), 1).unwrap());
    let job = format!("dups big.zst {STAGED} -o out");
    sandbox.run(&job).warns("one task must read all of it");
    assert_eq!(sandbox.read("out"), sandbox.run("dups big.zst in").ok());
}
