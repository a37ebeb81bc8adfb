"""The module, as it is installed from a wheel."""

import base64
import hashlib
import html
import inspect
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

import dupmill
import nbclient
import nbformat
import pyarrow.parquet as pq
import pytest
from dupmill import _job


@pytest.mark.parametrize("job", ["dups", "uniq", "count", "filter", "strip", "mark"])
def test_the_keywords_are_the_long_options(job):
    text = subprocess.check_output([_job._program(), job, "--help"], text=True)
    rows = re.findall(r"^ {2,6}(?:-\w, )?--([\w-]+)( <)?", text, re.MULTILINE)
    takes_value = {name.replace("-", "_"): bool(value) for name, value in rows}
    takes_value["progress"] = takes_value.pop("help")
    _, *keywords = inspect.signature(getattr(dupmill, job)).parameters.values()
    assert {it.name: it.annotation is not bool for it in keywords} == takes_value
    assert takes_value.keys() <= inspect.signature(dupmill.records).parameters.keys()


def test_mypy_knows_the_keywords_and_what_each_job_returns():
    Path("program.py").write_text("""\
from typing import assert_type
import dupmill, polars
frame = polars.DataFrame()
assert_type(dupmill.uniq(frame, key="text", exclude=[frame, "a"]), polars.DataFrame)
assert_type(dupmill.count(["in"], top=3, progress=True), dupmill.Report)
dupmill.count("in", similar=0.8)
dupmill.uniq("in", order="random")
""")
    mypy = [sys.executable, "-m", "mypy", "--strict", "--cache-dir=/dev/null"]
    ran = subprocess.run([*mypy, "program.py"], capture_output=True, check=False)
    assert set(re.findall(rb"^(.*): error", ran.stdout, re.MULTILINE)) == {
        b"program.py:6",
        b"program.py:7",
    }


def test_progress_draws_a_bar_for_each_phase_and_then_clears_it(capsys):
    assert dupmill.count("in", output="out", progress=True).printed == 3
    *bars, blank, end = capsys.readouterr().err.split("\r")
    assert re.fullmatch(r"reading +\[ +\] +0%", bars[1]) and "counting" in "".join(bars)
    assert (blank, end) == (" " * len(bars[-1]), "")


def test_the_notebook_runs_and_shows_its_report_inline():
    examples = Path(__file__).parents[2] / "examples"
    shutil.copytree(examples, ".", dirs_exist_ok=True)
    notebook = nbformat.read("clean_a_corpus.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=120).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    [report] = re.findall(r'<iframe sandbox srcdoc="([^"<]*)"', shown)
    assert html.unescape(report) == Path("report.html").read_text()
    assert any("\rreading" in output.get("text", "") for output in outputs)
    assert pq.read_table("clean.parquet")["id"].to_pylist() == [1, 2, 7]


def test_each_job_writes_its_output_and_returns_its_report(capfd):
    report = dupmill.dups(["in"], workers=2, count=True, output="out", memory="256M")
    assert Path("out").read_text() == "3\tb\n2\ta\n"
    assert (report.lines, report.distinct, report.printed) == (6, 3, 2)
    assert sum(worker.lines for worker in report.workers) == 6

    assert dupmill.uniq("in", keep="last", top=None).dropped["duplicate"] == 3
    dupmill.count([Path("in")], top=1, ignore_case=False)
    Path("a").write_text("a\n")
    Path("b").write_text("b\n")
    dupmill.filter(iter(["in"]), exclude=["a", Path("b")])
    assert capfd.readouterr() == ("c\nb\na\n" + "3\tb\n" + "c\n", "")


@pytest.mark.parametrize(
    "name", ["two words", 'it\'s "so"', "-", "--help", "-o", "$(x)\n;", "caf\udce9"]
)
def test_any_file_name_stays_a_name(name):
    Path(name).write_text("a\na\n")
    assert list(dupmill.records("uniq", [name])) == [b"a"]
    assert list(dupmill.records("uniq", ["in"], exclude=name)) == [b"b", b"c"]
    dupmill.dups(["in"], output=name)
    assert Path(name).read_text() == "b\na\n"


def test_a_job_without_inputs_is_an_error_and_leaves_its_output() -> None:
    with pytest.raises(ValueError, match="needs an input"):
        dupmill.uniq(Path().glob("*.absent"), output="in")
    assert Path("in").read_text() == "b\na\nb\nc\nb\na\n"


@pytest.mark.parametrize("keyword", ["exclude", "intersect", "key", "glob", "connect"])
def test_an_empty_list_does_not_switch_its_option_off(keyword: str) -> None:
    for empty in ([], (), Path().glob("*.absent")):
        with pytest.raises(ValueError, match=f"^{keyword} is empty"):
            dupmill.uniq(["in"], output="out", **{keyword: empty})
    with pytest.raises(TypeError, match="cannot take None"):
        dupmill.uniq(["in"], output="out", **{keyword: [None]})
    assert not Path("out").exists()
    assert dupmill.uniq(["in"], output="out", **{keyword: None}).printed == 3


def test_what_a_check_finds_is_in_the_report():
    assert dupmill.dups(["in"], check=True, output=os.devnull).printed == 2


def test_a_report_file_is_written_beside_the_one_that_is_returned():
    for name in ("report.json", "report.html"):
        assert dupmill.uniq(["in"], output=os.devnull, report=name).printed == 3
    assert json.loads(Path("report.json").read_text())["printed"] == 3
    assert "<html" in Path("report.html").read_text()


def test_a_failure_raises_its_message():
    with pytest.raises(dupmill.Error, match="^cannot read absent: "):
        dupmill.uniq(["absent"])
    with pytest.raises(dupmill.Error, match="^invalid value '2' .* as in 512M$"):
        dupmill.uniq(["in"], memory=2)
    with pytest.raises(dupmill.Error, match="only uniq remembers keys"):
        list(dupmill.records("count", ["in"], seen="store"))
    with pytest.raises(TypeError, match="cannot take"):
        dupmill.uniq(["in"], output=["a", "b"])


def test_warnings_go_to_warnings_and_the_summary_to_standard_error(capsys):
    Path("in").write_text("a 1\nb\n")
    with pytest.warns(dupmill.JobWarning, match="^1 record .* had no key") as caught:
        dupmill.uniq(["in"], key=2, output="out", stats=True)
    assert [warning.filename for warning in caught] == [__file__]
    assert capsys.readouterr().err.startswith("lines ")


def test_records_are_the_lines_of_the_output_however_long():
    lines = [b"%d\r\xff" % (n * n % 5003) for n in range(50_000)] + [b"", b"x" * 10**6]
    Path("in").write_bytes(b"\n".join(lines))
    counted = (line.split(b"\t") for line in dupmill.records("count", ["in"]))
    assert {key: int(count) for count, key in counted} == Counter(lines)
    Path("in").write_bytes(b"a\nb\0a\nb\0")
    assert list(dupmill.records("uniq", ["in"], zero_terminated=True)) == [b"a\nb"]


def test_records_of_a_stream_come_while_its_input_is_open():
    os.mkfifo("pipe")
    with open("pipe", "r+b", buffering=0) as pipe:
        pipe.write(b"a\na\nb\n")
        records = dupmill.records("uniq", ["pipe"], stream=True)
        assert (next(records), next(records)) == (b"a", b"b")
        records.close()


def test_a_store_learns_only_what_was_yielded():
    def night(day):
        times = {"as_of": date(2026, 3, day), "forget_after": timedelta(days=2)}
        return dupmill.records("uniq", ["in"], seen="store", **times)

    left_early = night(1)
    assert next(left_early) == b"b"
    left_early.close()
    assert [len(list(night(day))) for day in (1, 2, 5)] == [3, 0, 3]


def test_an_interrupt_ends_the_job():
    os.mkfifo("pipe")
    # A shell starts a background job with SIGINT ignored, and Python would inherit that.
    program = (
        "import dupmill, signal;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "dupmill.uniq(['pipe'], output='out')"
    )
    python = subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE)
    with open("pipe", "wb", buffering=0) as pipe:
        pipe.write(b"a\n")
        python.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in python.communicate(timeout=60)[1]
        with pytest.raises(BrokenPipeError):
            pipe.write(b"b\n")
    assert sorted(os.listdir()) == ["in", "pipe"]


def program_of_a_copy(site: str) -> str:
    """The command that a copy of the module in `site` would run, or its error."""
    shutil.copytree(Path(_job.__file__).parent, f"{site}/dupmill", dirs_exist_ok=True)
    script = "from dupmill import _job; print(_job._program())"
    ran = subprocess.run(
        [sys.executable, "-c", script],
        env={"PYTHONPATH": site},
        capture_output=True,
        text=True,
        check=False,
    )
    return os.path.relpath(ran.stdout.strip()) if ran.stdout else ran.stderr


def test_only_the_command_of_the_same_installation_is_run() -> None:
    refusal = "was not installed with this module"
    Path("open/bin").mkdir(parents=True)
    Path("open").chmod(0o1777)
    Path("open/bin/dupmill").write_bytes(b"a stranger's")
    for site in ("open", "open/project", "open/lib/site"):
        assert refusal in program_of_a_copy(site)

    digest = base64.urlsafe_b64encode(hashlib.sha256(b"ours").digest()).rstrip(b"=")
    record = Path("open/lib/site/dupmill-1.dist-info/RECORD")
    record.parent.mkdir()
    record.write_bytes(b"../../bin/dupmill,sha256=%s,4\n" % digest)
    assert refusal in program_of_a_copy("open/lib/site")
    Path("open/bin/dupmill").write_bytes(b"ours")
    assert program_of_a_copy("open/lib/site") == "open/bin/dupmill"


def test_the_examples_of_the_manual_print_what_it_shows():
    source = Path(__file__).parents[2]
    subprocess.run(["cp", "-r", f"{source}/examples/.", "."], check=True)
    for page in ("README.md", "docs/guide.md", "docs/python.md"):
        text = (source / page).read_text()
        blocks = re.findall(r"```pycon\n(.*?)```", text, re.DOTALL)
        Path("examples.txt").write_text("\n".join(blocks))
        assert blocks
        subprocess.run([sys.executable, "-m", "doctest", "examples.txt"], check=True)


def test_keep_takes_several_rules():
    Path("rows.csv").write_text("id,time,step\n1,5,1\n1,5,2\n1,4,3\n")
    rules = ["max:time", "max:step"]
    assert list(dupmill.records("uniq", "rows.csv", key="id", keep=rules)) == [
        b"id,time,step",
        b"1,5,2",
    ]


def test_mark_gives_each_record_its_group_within_its_scope():
    Path("visits").write_text("a x\nb x\na x\n")
    marked = dupmill.records("mark", ["visits"], key=2, within=1)
    assert [line.split()[0] for line in marked] == [b"1", b"2", b"1"]
    assert dupmill.mark(["visits"], output="out").printed == 3


def test_strip_cuts_passages_and_contains_finds_items():
    Path("pages").write_text("a b c d e x\na b c d e y\n")
    report = dupmill.strip(["pages"], passage=5, output="out")
    assert Path("out").read_text() == "a b c d e x\ny\n"
    assert (report.changed, report.bytes_cut) == (1, 10)
    Path("items").write_text("c d e x\n1 2 3 4\n")
    report = dupmill.filter(["pages"], exclude=["items"], contains=0.5, output="out")
    assert Path("out").read_text() == "a b c d e y\n"
    assert [(found.items, found.found) for found in report.lists] == [(2, 1)]
