"""Results, and the conditions they were measured in, as Markdown."""

import math
import os
import platform
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from race import Match, Result
from rig import Rig, output_of


def race_table(title: str, results: Sequence[Result]) -> str:
    baseline, *_ = results
    header = ["", "Seconds", "Ratio", "MB/s", "Cores", "Peak MiB", "Lines", "Notes"]
    rows = [
        [
            result.contender.name,
            _number(result.seconds, ".3f"),
            "baseline" if result is baseline else _ratio(result, baseline),
            _number(_input_bytes(result) / 1e6 / result.seconds, ",.0f"),
            f"{result.busy_cores:.2f}",
            f"{result.peak_mib:,.1f}",
            f"{result.runs[0].answer.lines:,}" if result.contender.job else "",
            "; ".join(_notes(result)),
        ]
        for result in results
    ]
    return f"### {title}\n\n{_table(header, rows)}"


def titled(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return f"### {title}\n\n{_table(header, rows)}"


def growth(small: Result, large: Result) -> str:
    """How many times the processor time the larger job takes."""
    return f"{large.processor_seconds / small.processor_seconds:.1f}"


def summary_table(races: Mapping[str, Sequence[Result]], subject: str) -> str:
    """Each contender's time over the subject's, by workload."""
    ratios: dict[str, list[float]] = {}
    for results in races.values():
        seconds = {result.contender.name: result.seconds for result in results}
        subject_seconds = seconds.pop(subject)
        for name, taken in seconds.items():
            ratios.setdefault(name, []).append(taken / subject_seconds)
    rows = [
        [name, *(_number(r, ".2f") for r in [*row, statistics.geometric_mean(row)])]
        for name, row in ratios.items()
    ]
    table = _table(["", *races, "Geometric mean"], rows)
    return f"### Time as a multiple of `{subject}`\n\n{table}"


def matches_table(matches: Sequence[Match]) -> str:
    """Each cell has seconds, with the peak MiB in brackets."""
    if not matches:
        return ""
    peers = list(dict.fromkeys(name for m in matches for name in _peers(m)))
    rows = []
    for match in matches:
        capped = [result for result in match.results if result.contender.cap_mib]
        results = [match.ours, next(iter(capped), None), *map(_peers(match).get, peers)]
        cells = [f"{r.seconds:.2f} ({r.peak_mib:,.0f})" if r else "" for r in results]
        figures = f"{match.ratio:.2f}", f"{match.ours.serial_share:.0%}"
        rows.append([match.title, *cells, *figures])
    header = ["", "dupmill", "Capped", *peers, "Times as fast", "Serial"]
    table = _table(header, rows)
    mean = statistics.geometric_mean(match.ratio for match in matches)
    return f"## Against the fastest peer\n\n{table}\nGeometric mean: {mean:.2f}\n"


def _peers(match: Match) -> dict[str, Result]:
    return {r.contender.name: r for r in match.results if r.contender.peer}


def hardware() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    cpu = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {cpu}"


def conditions(rig: Rig, runs: int, results: Iterable[Result]) -> str:
    versions = [output_of(rig.dupmill, "--version")]
    versions += [f"{package} {version}" for package, version in rig.versions.items()]
    if "chdb" in rig.versions:
        program = "import chdb; print(chdb.engine_version)"
        versions.append(f"ClickHouse {output_of(rig.python, '-c', program)}")
    if any(result.contender.peer == "sort" for result in results):
        versions.append(output_of("sort", "--version").splitlines()[0])
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        "## Conditions\n\n"
        f"- {hardware()}, {memory_gib:.0f} GiB of memory, Linux {platform.release()}.\n"
        f"- {', '.join(versions)}.\n"
        f"- Scale {rig.scale:g}; warm page cache; output to a file; answers compared.\n"
        f"- Times are medians of up to {runs} alternating runs, less the start-up of "
        "Python.\n"
        "- Peak memory is that of the command's largest process, in its worst run; "
        "workers reached by `--connect` and Spark's executors are not counted."
    )


def _notes(result: Result) -> Iterable[str]:
    if result.over_cap:
        yield "**over the cap**"
    if len(result.runs) == 1:
        yield "one run"
    report = result.runs[0].report
    if report.get("spilled_bytes"):
        yield f"spilled {report['spilled_bytes'] / 1e6:,.1f} MB"
    if workers := report.get("workers"):
        yield f"sent {sum(worker['sent_bytes'] for worker in workers) / 1e6:,.1f} MB"
        lines = [worker["lines"] for worker in workers]
        if lost := sum(worker["lost"] for worker in workers):
            yield f"{lost} lost"
        elif len(lines) > 1 and any(lines):
            shares = [f"{count / sum(lines):.2%}" for count in sorted(lines)]
            span = f"{shares[0]} to {shares[-1]}"
            yield f"shares {', '.join(shares) if len(shares) <= 3 else span}"


def _ratio(result: Result, baseline: Result) -> str:
    ratio = result.seconds / baseline.seconds
    if math.isnan(ratio):
        return "n/a"
    return f"{ratio:.2f}x as long" if ratio >= 1 else f"{1 / ratio:.2f}x as fast"


def _input_bytes(result: Result) -> int:
    return sum(path.stat().st_size for path in result.contender.inputs)


def _number(value: float, form: str) -> str:
    return "n/a" if math.isnan(value) else format(value, form)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Padded, to be read in a terminal too. Columns with no entries are left out."""
    columns = []
    for title, *cells in zip(header, *rows, strict=True):
        if any(cells):
            width = max(map(len, [title, *cells]))
            prose = title in ("", "Notes")
            rule = "-" * (width - 1) + ("-" if prose else ":")
            pad = str.ljust if prose else str.rjust
            columns.append([pad(cell, width) for cell in [title, rule, *cells]])
    return "".join(f"| {' | '.join(row)} |\n" for row in zip(*columns, strict=True))
