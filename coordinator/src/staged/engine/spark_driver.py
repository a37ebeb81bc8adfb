"""The Spark application behind `dupmill --engine spark`.

It runs the tasks listed in the plan.json beside it, stage by stage, one Spark task for each. No
data passes through Spark: it only ships the binary, places the tasks and retries them.
"""

from __future__ import annotations

import ctypes
import functools
import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

from pyspark import SparkConf, SparkContext, SparkFiles

# spark.rs looks for this in the log, followed by [stage, index, message] in JSON.
FAILURE_PREFIX = "dupmill-task-failed:"
SHIPPED_NAME = "dupmill-program"
LOCAL_ATTEMPTS = 3
PR_SET_PDEATHSIG = 1


def stop_with_parent() -> None:
    """Spark cancels a task by killing its Python worker, which would leave dupmill running."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def run_task(
    index: int,
    *,
    job_dir: bytes,
    stage: str,
    task_args: list[bytes],
    variables: dict[str, str],
    attempts: int,
) -> None:
    """Runs on an executor. Raising is what makes Spark try again."""
    program = SparkFiles.get(SHIPPED_NAME)
    for _ in range(attempts):
        result = subprocess.run(
            [program, "job", "task", job_dir, stage, str(index), *task_args],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env={**os.environ, **variables},
            # Out of reach of the SIGHUP with which Spark's workers end, so that it can tidy up.
            start_new_session=True,
            preexec_fn=stop_with_parent,
            check=False,
        )
        if result.returncode == 0:
            return
    if result.returncode < 0:
        message = f"killed by signal {-result.returncode}"
    else:
        lines = result.stderr.decode(errors="replace").splitlines()
        message = "\n".join(lines[-5:]) or f"exit status {result.returncode}"
    raise RuntimeError(FAILURE_PREFIX + json.dumps([stage, index, message]))


def s3_variables() -> dict[str, str]:
    """The submitter's settings for S3, less those that give one machine its role."""
    role = ("AWS_CONTAINER_", "AWS_WEB_IDENTITY_", "AWS_ROLE_")
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith("AWS_") and not name.startswith(role)
    }


def executor_cores(conf: SparkConf) -> int | None:
    """The cores of one executor, where the master or the user has fixed them."""
    master = conf.get("spark.master") or ""
    if fixed := re.match(r"local(?:-cluster\[\s*\d+\s*,\s*|\[)(\d+)", master):
        return int(fixed[1])
    if master.startswith("local"):
        return 1 if master == "local" else os.cpu_count()
    cores = conf.get("spark.executor.cores")
    return int(cores) if cores else None


def own_overhead_mib(conf: SparkConf) -> int:
    """What Spark would set aside beside the heap, for its own use."""
    java_conf = conf._jconf
    heap_mib: int = java_conf.getSizeAsMb("spark.executor.memory", "1g")
    least_mib: int = java_conf.getSizeAsMb("spark.executor.minMemoryOverhead", "384m")
    factor = float(conf.get("spark.executor.memoryOverheadFactor") or 0.1)
    return max(int(heap_mib * factor), least_mib)


def ask_for_resources(
    conf: SparkConf,
    threads: int | None,
    memory_mib: int | None,
) -> None:
    """Fills in only what neither the user nor the site has set."""
    cores = executor_cores(conf)
    if threads:
        # A task that wants more cores than an executor has would never be placed.
        conf.setIfMissing("spark.task.cpus", str(min(threads, cores or threads)))
    # It may be a fraction, and a float would find room for nine tasks of 0.1 on a core.
    task_cpus = Decimal(conf.get("spark.task.cpus") or 1)
    least_cores = math.ceil(task_cpus)
    if cores is None and least_cores > 1:
        conf.set("spark.executor.cores", str(least_cores))
    if memory_mib:
        # dupmill runs outside the JVM's heap, once for each task that fits on the executor.
        tasks = max(1, int((cores or least_cores) // task_cpus))
        overhead_mib = tasks * memory_mib + own_overhead_mib(conf)
        conf.setIfMissing("spark.executor.memoryOverhead", f"{overhead_mib}m")


def ship(context: SparkContext, program: bytes) -> None:
    """Ships a copy under a plain name, as Spark takes paths for URLs. Spark deletes the copy."""
    copy = Path(tempfile.mkdtemp(dir=SparkFiles.getRootDirectory()), SHIPPED_NAME)
    shutil.copy(os.fsdecode(program), copy)
    context.addFile(str(copy))


def main() -> None:
    plan = json.loads(Path(__file__).with_name("plan.json").read_bytes())

    # Until the JVM is attached, a SparkConf does not show what spark-submit was given.
    SparkContext._ensure_initialized()
    conf = SparkConf()
    if conf.get("spark.app.name") in (None, Path(__file__).name):
        conf.setAppName("dupmill")
    ask_for_resources(conf, plan["threads"], plan["memory_mib"])

    with SparkContext(conf=conf) as context:
        ship(context, bytes(plan["program"]))
        # Without a cluster, Spark gives up on a task at its first failure.
        spark_retries = not re.fullmatch(r"local(\[[^,]*\])?", context.master or "")
        for stage, tasks in plan["stages"]:
            task = functools.partial(
                run_task,
                job_dir=bytes(plan["job_dir"]),
                stage=stage,
                task_args=[bytes(arg) for arg in plan["task_args"]],
                variables=s3_variables(),
                attempts=1 if spark_retries else LOCAL_ATTEMPTS,
            )
            context.setJobDescription(f"dupmill {stage}")
            context.parallelize(tasks, len(tasks)).foreach(task)


if __name__ == "__main__":
    main()
