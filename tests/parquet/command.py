"""Runs dupmill for the tests in this folder."""

import subprocess
import sys
from pathlib import Path

OLD_POLARS = Path(sys.prefix).parent / "old-polars"


def run(arguments):
    command = ["dupmill", *arguments.split()]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def dupmill(arguments):
    ran = run(arguments)
    assert (ran.returncode, ran.stderr) == (0, "")
    return ran.stdout


def refusal(arguments):
    ran = run(arguments)
    assert ran.returncode == 2
    return ran.stderr
