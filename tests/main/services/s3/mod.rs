//! MinIO, standing in for S3. The tests look at it through curl, which shares no code with dupmill.

mod mirror;
mod rivals;
mod troubles;

use serde_json::Value;

use crate::sandbox::{Ran, Sandbox, assert_within_cap};
use crate::staged::fault::{Held, kill_at};
use crate::staged::lines;

/// A sandbox, and a prefix of its own in the bucket. In arguments, `@` stands for that prefix.
struct Remote {
    sandbox: Sandbox,
    prefix: String,
}

impl Remote {
    fn new() -> Self {
        Self { sandbox: super::sandbox("s3"), prefix: format!("{:016x}", rand::random::<u64>()) }
    }

    fn spell(&self, arguments: &str) -> String {
        arguments.replace('@', &format!("s3://test/{}/", self.prefix))
    }

    fn run(&self, arguments: &str) -> Ran {
        self.sandbox.run(&self.spell(arguments))
    }

    /// Sends a signed request for `path` in the bucket.
    fn curl(&self, options: &str, path: &str) -> Ran {
        self.sandbox.shell(&format!(
            r#"curl --silent --show-error --fail --aws-sigv4 "aws:amz:$AWS_REGION:s3" \
                --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
                --header x-amz-content-sha256:UNSIGNED-PAYLOAD {options} "$AWS_ENDPOINT_URL/test{path}""#
        ))
    }

    /// Writes an object, and a file of the same name.
    fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        self.sandbox.write(name, bytes);
        self.curl(&format!("--upload-file {name}"), &format!("/{}/{name}", self.prefix)).ok();
    }

    fn get(&self, name: &str) -> Vec<u8> {
        self.curl("", &format!("/{}/{name}", self.prefix)).ok()
    }

    /// The text of each element called `tag` in the answer to `query`.
    fn ask(&self, query: &str, tag: &str) -> Vec<String> {
        let answer = self.curl("", &format!("?{query}")).text();
        let text = |rest: &str| rest.split('<').next().unwrap().to_owned();
        answer.split(&format!("<{tag}>")).skip(1).map(text).collect()
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let keys = self.ask(&format!("list-type=2&prefix={}%2F{folder}%2F", self.prefix), "Key");
        keys.iter().map(|key| key[self.prefix.len() + folder.len() + 2..].into()).collect()
    }

    /// The text of an output folder, if it is committed.
    fn parts(&self, folder: &str) -> Option<Vec<u8>> {
        let mut names = self.names(folder);
        // A killed job leaves its lock.
        names.retain(|name| !name.starts_with(".dupmill-lock-"));
        let (_, parts) = names.split_first().filter(|(first, _)| *first == "_SUCCESS")?;
        Some(parts.iter().flat_map(|part| self.get(&format!("{folder}/{part}"))).collect())
    }

    fn peak_bytes(&self) -> u64 {
        let report: Value = serde_json::from_slice(&self.sandbox.read("report")).unwrap();
        report["peak_memory_bytes"].as_u64().unwrap()
    }
}

const MODES: [&str; 3] = ["", "--workers 2", "--job-dir @job --split-size 20K"];

#[test]
#[ignore = "needs MinIO"]
fn the_three_jobs_give_the_local_answer_in_every_mode() {
    let remote = Remote::new();
    remote.put("in/a", lines(5000));
    remote.put("in/b/c.zst", zstd::encode_all(lines(3000).as_bytes(), 1).unwrap());
    remote.put("in/empty", "");
    remote.put("in/_SUCCESS", "left out\n");
    remote.put("list", lines(700));
    for mode in MODES {
        for question in ["dups @in/", "uniq @in/ --exclude @list", "count @in/a --intersect @list"]
        {
            let answer = remote.run(&question.replace('@', "")).ok();
            remote.run(&format!("{question} {mode} -o @file")).ok();
            assert!(remote.get("file") == answer, "{question} {mode}");
            remote.run(&format!("{question} {mode} --output-dir @out")).ok();
            assert!(remote.parts("out") == Some(answer), "{question} {mode}");
        }
        let answer = remote.run("uniq -k 1 in --removed removed").ok();
        remote.run(&format!("uniq -k 1 @in/ {mode} -o @file --removed @removed")).ok();
        assert!(remote.get("file") == answer, "{mode}");
        assert!(remote.get("removed") == remote.sandbox.read("removed"), "{mode}");
    }
    assert_eq!(remote.names("job"), ["plan.json", "report.json"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_job_killed_before_any_of_its_writes_ends_exact() {
    let job = "count @in --job-dir @job --split-size 1K --output-dir @out";
    for step in 1.. {
        let remote = Remote::new();
        remote.put("in", lines(200));
        if !kill_at(step, remote.sandbox.command(&remote.spell(job))) {
            break;
        }
        let answer = remote.run("count in").ok();
        assert!(remote.parts("out").is_none_or(|seen| seen == answer), "step {step}");
        // A kill can cut off the server while it completes another part, which is then written again.
        let Ran { status, stderr, .. } = remote.run(job);
        let is_repair = |line: &str| line.contains("the upload of") && line.ends_with("run again");
        assert!(status == Some(0) && stderr.lines().all(is_repair), "step {step}: {stderr}");
        assert!(remote.parts("out") == Some(answer), "step {step}");
        assert_eq!(remote.names("job"), ["plan.json", "report.json"], "step {step}");
    }
}

#[test]
#[ignore = "needs MinIO"]
fn a_task_may_be_overtaken_by_its_twin() {
    let remote = Remote::new();
    remote.put("in", lines(100));
    remote.run("uniq @in --job-dir @job --output-dir @out --engine external").ok();
    for (stage, step) in [("map", 2), ("reduce", 2), ("write", 3), ("publish", 3)] {
        let task = remote.spell(&format!("job task @job {stage} 0"));
        let held = Held::at(step, remote.sandbox.command(&task)).unwrap();
        remote.sandbox.run(&task).ok();
        held.release().ok();
    }
    assert_eq!(remote.parts("out"), Some(remote.run("uniq in").ok()));
    assert_eq!(remote.names("job"), ["plan.json", "report.json"]);
}

#[test]
#[ignore = "needs MinIO"]
fn an_old_part_does_not_pass_for_an_upload_that_was_aborted() {
    let remote = Remote::new();
    let job = "uniq @in --job-dir @job --output-dir @out";
    remote.put("in", "new\n");
    remote.put("out/part-00000", "old\n");
    remote.run(&format!("{job} --engine external")).ok();
    for stage in ["map", "reduce", "write"] {
        remote.run(&format!("job task @job {stage} 0")).ok();
    }
    let query = format!("prefix={}%2Fout%2Fpart-00000&uploads=", remote.prefix);
    let upload = &remote.ask(&query, "UploadId")[0];
    let path = format!("/{}/out/part-00000?uploadId={upload}", remote.prefix);
    remote.curl("--request DELETE", &path).ok();
    remote.run(job).warns("write task 0 is run again");
    assert_eq!(remote.parts("out").unwrap(), b"new\n");
}

#[test]
#[ignore = "needs MinIO"]
fn large_objects_travel_in_parts_within_the_memory() {
    let remote = Remote::new();
    let text: String = (0..700_000).map(|index| format!("{index:0100}\n")).collect();
    remote.put("in", &text);
    for (options, mebibytes) in [
        ("", 64),
        ("", 32),
        ("-k 1 --removed @removed", 64),
        ("--workers 2", 128),
        ("--job-dir @job --restart --split-size 20M", 64),
        ("--job-dir @job --restart", 32),
    ] {
        remote.run(&format!("uniq @in -o @out {options} -S {mebibytes}M --report report")).ok();
        assert!(remote.get("out") == text.as_bytes(), "{options}");
        println!("{options}: {} bytes of {mebibytes} MiB", remote.peak_bytes());
        assert_within_cap(remote.peak_bytes(), mebibytes << 20);
    }
    let head = remote.curl("--head", &format!("/{}/out", remote.prefix)).text();
    assert!(head.contains("-14\""), "its tag should count 14 parts: {head}");
    remote.run("uniq @in -o @out --removed @removed -S 32M --report report").ok();
    assert_within_cap(remote.peak_bytes(), 32 << 20);
    remote
        .run("uniq @in -o @out.zst --removed @removed.zst -S 32M")
        .fails("raise --memory to at least");
}

#[test]
#[ignore = "needs MinIO"]
fn an_object_that_is_replaced_between_reads_is_an_error() {
    let remote = Remote::new();
    let replace = |letter| remote.put("in", lines(200).replace('k', letter));
    replace("a");
    // Opening the pipe for writing returns once the object has been looked at.
    remote.sandbox.shell("mkfifo pipe").ok();
    let child = remote.sandbox.command(&remote.spell("count pipe @in -j 1")).spawn().unwrap();
    let pipe = std::fs::File::create(remote.sandbox.path("pipe")).unwrap();
    replace("b");
    drop(pipe);
    Ran::from(child.wait_with_output().unwrap()).fails("input changed");

    let job = "count @in --job-dir @job --split-size 1K -o @out";
    remote.run(&format!("{job} --engine external")).ok();
    remote.run("job task @job map 0").ok();
    replace("c");
    remote.run("job task @job map 1").fails("input changed");
    remote.run(job).fails("has changed; add --restart");
}

#[test]
#[ignore = "needs MinIO"]
fn a_prefix_of_more_objects_than_a_page_is_read_whole() {
    let remote = Remote::new();
    let text: String = (1000..2100).map(|number| format!("{number}\n")).collect();
    text.lines().for_each(|name| remote.sandbox.write(name, name));
    remote.curl("--upload-file [1000-2099]", &format!("/{}/in/", remote.prefix)).ok();
    assert!(remote.run("uniq @in/").text() == text);
}

#[test]
#[ignore = "needs MinIO"]
fn what_s3_refuses_is_told_in_one_line() {
    let remote = Remote::new();
    remote.put("in", "line\n");
    remote.put("foreign/notes", "line\n");
    for (arguments, words) in [
        ("@absent", "absent"),
        ("@absent/", "absent"),
        ("s3://absent/in/", "no such bucket"),
        ("in -o s3://absent/out", "no such bucket"),
        ("@in --s3-auth anonymous", "access denied"),
        ("@in --output-dir @foreign", "it holds notes"),
        ("@in --job-dir @foreign -o @out --restart", "not a job directory"),
    ] {
        remote.run(&format!("dups {arguments}")).fails(words);
    }
    assert_eq!(remote.names("foreign"), ["notes"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_wrong_bucket_for_the_output_is_found_before_anything_is_published() {
    let remote = Remote::new();
    remote.sandbox.write("in", "a\na\n");
    remote.run("uniq in -o s3://no-such-bucket/out --removed removed").fails("no-such-bucket");
    assert!(!remote.sandbox.path("removed").exists());
}

#[test]
#[ignore = "needs MinIO"]
fn a_report_whose_upload_fails_leaves_the_old_output() {
    let remote = Remote::new();
    remote.sandbox.write("out", "old\n");
    // curl's path is relative to the test bucket, so this names another.
    let bucket =
        |method| remote.curl(&format!("--request {method}"), &format!("-{}", remote.prefix)).ok();
    bucket("PUT");
    remote.sandbox.shell("mkfifo pipe").ok();
    let job = format!("uniq pipe -o out --report s3://test-{}/report", remote.prefix);
    let child = remote.sandbox.command(&job).spawn().unwrap();
    // Opening the pipe for writing returns once the outputs have been tested.
    let pipe = std::fs::File::create(remote.sandbox.path("pipe")).unwrap();
    bucket("DELETE");
    drop(pipe);
    Ran::from(child.wait_with_output().unwrap()).fails("no such bucket");
    assert_eq!(remote.sandbox.read("out"), b"old\n");
}

#[test]
#[ignore = "needs MinIO"]
fn a_job_reads_and_writes_objects_inside_an_async_task() {
    let remote = Remote::new();
    remote.put("in", "a\nb\na\n");
    let (job, output) = (dupmill::Job::uniq().input(remote.spell("@in")), remote.spell("@out"));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(runtime.spawn(async move { job.write_file(output) })).unwrap().unwrap();
    assert_eq!(remote.get("out"), b"a\nb\n");
}

#[test]
#[ignore = "needs MinIO"]
fn a_prefix_is_sifted_as_a_folder_is_and_may_be_spelled_s3a() {
    let remote = Remote::new();
    for name in ["_temporary/0/a.csv", "_committed_1", "old/a.csv", "notes.txt"] {
        remote.put(&format!("in/{name}"), "id,v\n9,z\n");
    }
    remote.put("in/_day/a.csv", "id,v\n1,a\n");
    remote.put("in/b.csv", "v;id\ra;1\rb;2\r");
    for mode in MODES {
        let job = remote
            .spell(&format!("uniq --csv @in --glob *.csv --glob !old --output-dir @out {mode}"));
        remote.sandbox.run(&job.replace("s3://", "s3a://")).ok();
        assert_eq!(remote.parts("out").unwrap(), b"id,v\n1,a\n2,b\n");
    }
    remote.put("in/_delta_log/0.json", "{}");
    remote.run("uniq @in").fails("Delta table");
}
