"""What staged jobs cost beside time: space, requests and round trips; and what they outlast."""

import json
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rig import BenchmarkError, Command, Rig, log
from store import SERVICES, Store

LINES_IN_62_MIB = 1_008_000


def split_size(path: Path, tasks: int) -> str:
    return f"{path.stat().st_size // tasks // 1024 + 1}K"


def held_share(rig: Rig, question: str, path: Path) -> float:
    """The most that the job directory holds, as a share of the input.

    Nothing leaves the directory before the job is published, so that is when it is fullest.
    """
    with tempfile.TemporaryDirectory(dir=rig.scratch) as name:
        job = Path(name, "job")
        places: Command = ["--job-dir", job, "--output-dir", Path(name, "out")]
        size = ["--split-size", split_size(path, 128), "--engine", "external"]
        _run(rig.dupmill, *question.split(), path, *places, *size)
        for stage in _stages(_run, rig, job)[:-1]:
            for index in range(stage["tasks"]):
                _run(rig.dupmill, "job", "task", job, stage["name"], str(index))
        files = [file for file in job.rglob("*") if file.is_file()]
        return sum(file.stat().st_size for file in files) / path.stat().st_size


def count_requests(store: Store) -> list[list[str]]:
    """Runs jobs of 62 small splits, each task as a process. Each reduce task's requests take 100 ms."""
    rig, rows = store.rig, []
    store.upload("small", rig.sample("urls", LINES_IN_62_MIB))
    for number, question in enumerate(("uniq", "dups", "count")):
        job, out = f"s3://test/requests-{number}", f"requests-out-{number}"
        options = (
            f"--job-dir {job} --output-dir s3://test/{out} --split-size 1M -S 256M"
        )
        store.steer()
        store.run(
            rig.dupmill,
            question,
            "s3://test/small/",
            *options.split(),
            "--engine=external",
        )
        requests, round_trips = store.steer().requests, []
        stages = _stages(store.run, rig, job)
        for stage in stages:
            for index in range(stage["tasks"]):
                store.steer(f"delay {100 if stage['name'] == 'reduce' else 0}")
                store.run(
                    rig.dupmill,
                    "job",
                    "task",
                    job,
                    stage["name"],
                    str(index),
                    "-S",
                    "256M",
                )
                traffic = store.steer("delay 0")
                requests += traffic.requests
                round_trips += [traffic.round_trips] * (stage["name"] == "reduce")
        maps, reduces, writes, _ = (stage["tasks"] for stage in stages)
        _check(store, question, "small", store.take_digest(out, writes))
        budget = 4 * maps * reduces + 20 * (maps + reduces + writes + 1)
        rows.append(
            [question, *map(str, (maps, reduces, requests, budget, max(round_trips)))]
        )
    return rows


def outlast_troubles(store: Store) -> list[list[str]]:
    """Runs a job in each mode while 5% of requests fail, and all of them for a minute."""
    rig, rows = store.rig, []
    store.upload("troubled", rig.sample("urls", 2_000_000))
    modes = ("", "--workers 2", "--job-dir s3://test/troubled-job --split-size 16M")
    for mode, parts in zip(modes, (1, 1, 8), strict=True):
        options = f"uniq s3://test/troubled/ --output-dir s3://test/troubled-out -S 128M -q {mode}"
        store.steer("trouble 5")
        started = time.perf_counter()
        with subprocess.Popen(
            [rig.dupmill, *options.split()], env=store.relayed
        ) as job:
            requests = 0
            while requests < (40 if parts > 1 else 6) and job.poll() is None:
                time.sleep(0.01)
                requests += store.steer().requests
            requests += store.steer("busy 60").requests
        seconds = time.perf_counter() - started
        if job.returncode != 0 or seconds < 60:
            raise BenchmarkError(
                f"{options} exited with {job.returncode} after {seconds:.0f} s"
            )
        requests += store.steer("trouble 0").requests
        _check(store, "uniq", "troubled", store.take_digest("troubled-out", parts))
        rows.append(
            [mode.partition(" ")[0] or "one process", f"{seconds:.0f}", str(requests)]
        )
    return rows


def run_on_clusters(store: Store, copies: int) -> list[list[str]]:
    """Runs dups of so many copies of urls on Slurm and on Spark, while every seventh task is killed."""
    rig, rows, name = store.rig, [], f"urls-{copies}"
    gigabytes = copies * rig.workload("urls").stat().st_size / 1e9
    log(f"uploading {gigabytes:.1f} GB")
    store.upload(name, rig.workload("urls"), copies)
    expected = store.digest_of(rig.dupmill, "dups", f"s3://test/{name}/", "-S", "2G")
    for engine in ("slurm", "spark"):
        job = f"s3://test/job-{os.urandom(8).hex()}"
        options = (
            f"--job-dir {job} --output-dir s3://test/out --engine {engine} -S 256M -j 1"
        )
        # Slurm's socket must lie in a folder that everyone can reach.
        settings = ["TMPDIR=/var/tmp", "SLURM_TEST_ARRAY_SIZE=1001"]
        cluster: Command = ["env", *settings, SERVICES / f"{engine}.sh"]
        store.steer()
        started, busy_before = time.perf_counter(), _busy_seconds()
        with _killing(job) as killed:
            store.run(
                *cluster, rig.dupmill, "dups", f"s3://test/{name}/", *options.split()
            )
        seconds, busy = time.perf_counter() - started, _busy_seconds() - busy_before
        requests, stages = store.steer().requests, _stages(store.run, rig, job)
        if store.take_digest("out", stages[2]["tasks"]) != expected or not killed:
            raise BenchmarkError(f"WRONG ANSWER, or no task was killed, on {engine}")
        task_seconds = sum(stage["task_seconds"] for stage in stages)
        costs = (
            f"{cost / gigabytes:.1f}"
            for cost in (seconds, busy, task_seconds, requests)
        )
        rows.append([f"{engine}, {gigabytes:.1f} GB", str(len(killed)), *costs])
        log(f"  {rows[-1]}\n{store.run(rig.dupmill, 'job', 'status', job)}")
    return rows


@contextmanager
def _killing(job: str) -> Iterator[set[tuple[bytes, bytes]]]:
    """Kills one attempt at every seventh task of each stage, a moment after its start. The job's name is random."""
    killed: set[tuple[bytes, bytes]] = set()
    has_ended = threading.Event()

    def watch() -> None:
        while not has_ended.wait(0.5):
            for file in Path("/proc").glob("[0-9]*/cmdline"):
                with suppress(OSError, ValueError):
                    *command, stage, index = file.read_bytes().split(b"\0")[1:6]
                    is_ours = command == [b"job", b"task", job.encode()]
                    if is_ours and int(index) % 7 == 3 and (stage, index) not in killed:
                        os.kill(int(file.parent.name), signal.SIGKILL)
                        killed.add((stage, index))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield killed
    finally:
        has_ended.set()
        watcher.join()


def _busy_seconds() -> float:
    """The processor time that the whole machine has spent."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def _check(store: Store, question: str, prefix: str, digest: str) -> None:
    if digest != store.digest_of(store.rig.dupmill, question, f"s3://test/{prefix}/"):
        raise BenchmarkError(f"WRONG ANSWER of {question} on {prefix}")


def _stages(run: Callable[..., str], rig: Rig, job: str | Path) -> list[dict[str, Any]]:
    return list(json.loads(run(rig.dupmill, "job", "status", job, "--json"))["stages"])


def _run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)
