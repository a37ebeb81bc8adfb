//! `--report NAME.html`.

use super::lines;
use super::texts::{LATIN, families};
use crate::jobs::check::MODES;
use crate::jobs::with;
use crate::sandbox::Sandbox;

const MARKUP: &str =
    "</pre><script>document.title='run'</script><img src=x onerror=\"document.title='run'\">&lt;";

/// The page, without the figures that differ from run to run.
fn page(sandbox: &Sandbox, job: &str) -> String {
    sandbox.run(&format!("{job} -o out --report report.html")).ok();
    let varies = |line: &&str| {
        ["spilled", "peak memory", "seconds"]
            .iter()
            .any(|name| line.contains(&format!("<dt>{name}")))
    };
    lines(
        str::from_utf8(&sandbox.read("report.html")).unwrap().lines().filter(|line| !varies(line)),
    )
}

/// The names and figures of the chart with this `title`.
fn chart(page: &str, title: &str) -> Vec<String> {
    let Some((_, rest)) = page.split_once(title) else { return Vec::new() };
    let rows = rest.split_once("</table>").unwrap().0.split("<bdi>").skip(1);
    let row = |row: &str| {
        format!(
            "{}: {}",
            row.split_once('<').unwrap().0,
            row.lines().next().unwrap().rsplit('>').next().unwrap()
        )
    };
    rows.map(row).collect()
}

#[test]
fn any_job_charts_its_keys_and_inputs_in_every_mode() {
    let sandbox = with(&[("in/a", b"x\ny\nx\n"), ("in/b", b""), ("in/c", b"x\nz\ny\nw\n")]);
    for (job, inputs) in [
        ("uniq", &["in/a: 1 of 3", "in/b: 0 of 0", "in/c: 2 of 4"][..]),
        ("count", &["in/a: 2 of 3", "in/b: 0 of 0", "in/c: 2 of 4"]),
        ("dups --all", &["in/a: 3 of 3", "in/b: 0 of 0", "in/c: 2 of 4"]),
        ("filter --max-count 2", &["in/a: 2 of 3", "in/b: 0 of 0", "in/c: 1 of 4"]),
        ("count --top 1", &[]),
    ] {
        for mode in MODES {
            let page = page(&sandbox, &format!("{job} in {mode}"));
            assert_eq!(chart(&page, "What each input"), inputs, "{job} {mode}");
            assert_eq!(chart(&page, "How often keys repeat"), ["1: 2", "2: 1", "3-4: 1"]);
            assert_eq!(chart(&page, "The most repeated keys"), ["x: 3", "y: 2"]);
            assert_eq!(sandbox.read("out"), sandbox.run(&format!("{job} in")).ok());
        }
    }
    assert!(!page(&sandbox, "uniq in --digest").contains("The most repeated keys"));
}

#[test]
fn many_inputs_share_bars() {
    let sandbox = with(&[("in", b"x\n")]);
    let bars =
        chart(&page(&sandbox, &format!("uniq {}", "in ".repeat(401))), "What each input lost");
    assert_eq!(
        (bars.len(), &*bars[0], &*bars[133]),
        (134, "in and the next 2: 2 of 3", "in and the next 1: 2 of 2")
    );
}

#[test]
fn samples_are_from_each_tenth_and_the_same_in_every_mode() {
    let sandbox = with(&[("in", lines(families(9, 150, 200, LATIN)).as_bytes())]);
    let (job, staged) = ("uniq in --similar 0.6", "--job-dir job --split-size 50K");
    let own = page(&sandbox, job);
    assert_eq!((own.matches("<details").count(), own.matches("<article").count()), (10, 30));
    // The second staged run finds the job finished.
    for mode in ["-j 1", staged, staged] {
        assert!(page(&sandbox, &format!("{job} {mode}")) == own, "{mode}");
    }
}

fn sandbox_with_markup() -> Sandbox {
    let text = format!("{MARKUP} one\n{MARKUP} two\n{MARKUP} two\n");
    with(&[("in/<i>\"", text.as_bytes())])
}

#[test]
fn the_words_that_differ_are_marked_and_markup_is_escaped() {
    let page = page(&sandbox_with_markup(), "uniq in --similar 0.7");
    assert!(
        page.contains("&amp;lt; <mark>one</mark></pre>") && page.contains("<mark>two</mark></pre>")
    );
    assert!(["<script", "<img", "<i>"].iter().all(|tag| !page.contains(tag)));
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_without_a_network_shows_markup_as_text() {
    let sandbox = sandbox_with_markup();
    page(&sandbox, "uniq in --similar 0.7");
    let browser = "unshare --map-root-user --net chromium --headless --no-sandbox --disable-gpu --user-data-dir=profile";
    let ran = sandbox.shell(&format!("{browser} --dump-dom \"file://$PWD/report.html\""));
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    let parsed = String::from_utf8(ran.stdout).unwrap();
    let as_text = MARKUP.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    for shown in [
        "<title>dupmill report</title>".into(),
        format!("<pre>{as_text} <mark>one</mark></pre>"),
        format!("<bdi>{as_text} two</bdi>"),
        "<bdi>in/&lt;i&gt;\"</bdi>".into(),
    ] {
        assert!(parsed.contains(&shown), "no {shown} in {parsed}");
    }
    assert!(!parsed.contains("<script") && !parsed.contains("<img"));
}
