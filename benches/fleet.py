"""Worker processes that last for one run."""

import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from rig import THREADS, BenchmarkError, Command, Rig, output_of


@contextmanager
def workers(
    rig: Rig, weights: Sequence[int], secret: bool, kill_after_seconds: float | None
) -> Iterator[Command]:
    """Starts a worker for each weight, and gives the arguments that connect to them."""
    with ExitStack() as stack:
        credentials: Command = []
        if secret:
            key = rig.scratch / "secret"
            output_of(rig.dupmill, "secret", key)
            stack.callback(key.unlink)
            credentials = ["--secret-file", key]

        command: Command = [rig.dupmill, "worker", "--listen", "127.0.0.1:0"]
        command = [*command, "-j", str(THREADS), "-T", rig.scratch, *credentials]
        processes = [stack.enter_context(_running(command)) for _ in weights]
        addresses = [
            f"{_address(process)}={weight}"
            for process, weight in zip(processes, weights, strict=True)
        ]

        if kill_after_seconds is not None:
            timer = threading.Timer(kill_after_seconds, processes[0].kill)
            timer.start()
            stack.callback(timer.cancel)
        yield ["--connect", ",".join(addresses), *credentials]


@contextmanager
def _running(command: Command) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def _address(worker: subprocess.Popen[str]) -> str:
    assert worker.stdout
    greeting = worker.stdout.readline().strip()
    if not greeting.startswith("listening on "):
        raise BenchmarkError(f"a worker did not start; it printed {greeting!r}")
    return greeting.removeprefix("listening on ")
