"""Runs the command, and makes a report, warnings or an error of what it says."""

import base64
import fcntl
import hashlib
import json
import os
import signal
import stat
import subprocess
import sys
import termios
import threading
import traceback
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from itertools import takewhile
from pathlib import Path
from typing import IO

from ._options import arguments
from ._progress import Bar
from ._report import Report, parse_report


class Error(Exception):
    """A job has failed. The message names the cause and the place."""


class JobWarning(UserWarning):
    """Something that may not be as you meant, though the job went on."""


@dataclass
class Command:
    """A job and its options."""

    job: str
    options: dict[str, object]
    # What messages call each temp file that stands for a frame, by its path.
    frame_names: dict[str, str] = field(default_factory=dict)

    def with_frame_names(self, message: str) -> str:
        for path, name in self.frame_names.items():
            message = message.replace(f"{path}, line ", f"{name}, row ")
            message = message.replace(path, name)
        return message


def run(command: Command, inputs: object) -> Report:
    if sys.stdout:
        sys.stdout.flush()  # What was printed earlier comes before the job's output.
    with _started(command, inputs, stdout=None) as (process, messages):
        return messages.outcome(process.wait())


def stream(command: Command, inputs: object) -> Generator[bytes, None, Report]:
    options = command.options
    line_end = b"\0" if options.get("zero_terminated") else b"\n"
    # A seen store commits once the pipe is empty, so little may be read ahead of the caller.
    piece_bytes = 256 if options.get("seen") else 1 << 16
    with _started(command, inputs, subprocess.PIPE) as (process, messages):
        assert process.stdout
        unfinished: list[bytes] = []
        while piece := _read_all_but_last_byte(process.stdout.fileno(), piece_bytes):
            *lines, rest = piece.split(line_end)
            if lines:
                lines[0], unfinished = b"".join([*unfinished, lines[0]]), []
                yield from lines
            unfinished.append(rest)
        return messages.outcome(process.wait())


def _read_all_but_last_byte(pipe: int, limit: int) -> bytes:
    """A seen store treats an empty pipe as proof of delivery, so the last byte comes alone."""
    waiting = fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))
    return os.read(pipe, max(1, min(limit, int.from_bytes(waiting, sys.byteorder) - 1)))


@cache
def _program() -> str:
    """The command that was installed with this module, whatever PATH says."""
    site = Path(__file__).parents[1]
    for package in metadata.distributions(name="dupmill", path=[str(site)]):
        for file in package.files or []:
            if file.name == "dupmill" and _is_as_installed(file):
                return str(file.locate())
    # `pip install --target` puts it here, and records another place.
    beside = site / "bin" / "dupmill"
    if beside.is_file() and not site.stat().st_mode & stat.S_IWOTH:
        return str(beside)
    raise Error(
        "the dupmill command was not installed with this module; install the wheel again"
    )


def _is_as_installed(file: metadata.PackagePath) -> bool:
    """The installer's path is relative, so from a copy it may lead to anyone's file."""
    path = Path(file.locate())
    if file.hash is None or not path.is_file():
        return False
    with path.open("rb") as content:
        digest = hashlib.file_digest(content, file.hash.mode).digest()
    return base64.urlsafe_b64encode(digest).rstrip(b"=").decode() == file.hash.value


class _Messages(threading.Thread):
    """Reads the command's standard error. The log and `--stats` are passed on."""

    def __init__(self, stderr: IO[bytes], command: Command) -> None:
        super().__init__(daemon=True)
        self.stderr, self.command, self.bar = stderr, command, Bar()
        self.warned: list[str] = []
        self.error = ""
        self.report: Report | None = None

    def run(self) -> None:
        with self.stderr:
            for raw_line in self.stderr:
                line = raw_line.decode(errors="replace").rstrip("\n")
                self._take(self.command.with_frame_names(line))
        self.bar.clear()

    def _take(self, line: str) -> None:
        match line.split(": ", 2):
            case ["dupmill", "warning", warning]:
                self.warned.append(warning)
            case ["report", *_]:
                self.report = parse_report(line.removeprefix("report: "))
            case ["progress", *_]:
                self.bar.draw(**json.loads(line.removeprefix("progress: ")))
            case ["dupmill", *_]:
                self.error = line.removeprefix("dupmill: ")
            case ["error", *_]:
                # A bad argument gets several lines, of which the last are for a shell.
                rest = self.stderr.read().decode(errors="replace")
                advice = rest.split("Usage:")[0].split("For more information")[0]
                self.error = " ".join(
                    f"{line.removeprefix('error: ')} {advice}".split()
                )
            case _:
                self.bar.clear()
                print(line, file=sys.stderr)

    def outcome(self, status: int) -> Report:
        """Gives the warnings of a job that has ended, and its report."""
        self.join()
        for warning in self.warned:
            warn(warning)
        if self.report is not None and status in (0, 1):
            return self.report
        if status < 0:
            raise Error(f"the job was ended by a signal: {signal.strsignal(-status)}")
        if status < 2:
            raise Error("the reader of the job's output went away")
        raise Error(self.error or f"the job ended with status {status}")


def warn(message: str) -> None:
    """Gives a warning that names the caller's line, and not one in this package."""
    stack = (frame.f_globals for frame, _ in traceback.walk_stack(sys._getframe()))
    own = takewhile(lambda names: names.get("__package__") == __package__, stack)
    warnings.warn(message, JobWarning, stacklevel=1 + len(list(own)))


@contextmanager
def _started(
    command: Command, inputs: object, stdout: int | None
) -> Iterator[tuple[subprocess.Popen[bytes], _Messages]]:
    """However the caller leaves, the job has ended and cleaned up after itself."""
    words = [command.job, "--report-to-stderr", *arguments(inputs, command.options)]
    process = subprocess.Popen(
        [_program(), *words], stdout=stdout, stderr=subprocess.PIPE
    )
    try:
        assert process.stderr
        messages = _Messages(process.stderr, command)
        messages.start()
        yield process, messages
    finally:
        # Closed first, so that a seen store does not learn what was never yielded.
        if process.stdout:
            process.stdout.close()
        process.terminate()
        process.wait()
