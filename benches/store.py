"""MinIO behind a relay that counts, delays and breaks requests."""

import os
import string
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rig import BENCHES, REPOSITORY, BenchmarkError, Command, Rig, output_of

SERVICES = REPOSITORY / "tests" / "services"

_CURL = (
    'curl --silent --show-error --fail --aws-sigv4 "aws:amz:$AWS_REGION:s3" '
    '--user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" '
    "--header x-amz-content-sha256:UNSIGNED-PAYLOAD"
)


class Traffic(NamedTuple):
    requests: int
    round_trips: int
    """The longest chain of requests of which each came after the answer to the last."""


@dataclass
class Store:
    """The bucket s3://test."""

    rig: Rig
    relay: "subprocess.Popen[str]"
    direct: dict[str, str]
    """An environment that leads to MinIO itself."""
    relayed: dict[str, str]

    def steer(self, order: str = "") -> Traffic:
        """Gives the relay an order, and returns what it has seen since the last."""
        assert self.relay.stdin and self.relay.stdout
        print(order, file=self.relay.stdin, flush=True)
        return Traffic(*map(int, self.relay.stdout.readline().split()))

    def run(self, *command: str | Path) -> str:
        """Runs a command whose requests go through the relay."""
        return subprocess.check_output(command, env=self.relayed, text=True)

    def upload(self, prefix: str, urls: Path, copies: int = 1) -> None:
        """Uploads copies that share no line, since each has another letter for the w of www."""
        script = (
            f'tr w "$1" <"$0" >"$PIECE"; {_CURL} -T "$PIECE" "$AWS_ENDPOINT_URL/$2"'
        )
        for letter in string.ascii_uppercase[:copies]:
            self._shell(script, urls, letter, f"test/{prefix}/{letter}")

    def digest_of(self, *command: str | Path) -> str:
        """That of what a command prints."""
        return self._shell(
            '"$@" | "$0" digest /dev/stdin', self.rig.generator, *command
        )

    def take_digest(self, prefix: str, parts: int) -> str:
        """That of an output folder, whose parts are then deleted."""
        url = f"{self.direct['AWS_ENDPOINT_URL']}/test/{prefix}/part-[00000-{parts - 1:05}]"
        digest = self.digest_of("sh", "-c", f'{_CURL} "$0"', url)
        self._shell(f'{_CURL} --request DELETE "$0"', url)
        return digest

    def _shell(self, script: str, *arguments: str | Path) -> str:
        command: Command = ["bash", "-o", "pipefail", "-c", script, *arguments]
        piece = {"PIECE": str(self.rig.scratch / "piece")}
        return subprocess.check_output(command, env=self.direct | piece, text=True)


@contextmanager
def store(rig: Rig) -> Iterator[Store]:
    """Starts both. MinIO must be on PATH."""
    program = rig.scratch / "relay"
    output_of("rustc", "-O", "--edition=2024", "-o", program, BENCHES / "relay.rs")
    path = f"{rig.python.parent}{os.pathsep}{os.environ['PATH']}"
    outer = {k: v for k, v in os.environ.items() if not k.startswith("AWS_")}
    outer |= {"TMPDIR": str(rig.scratch), "PATH": path}
    script = 'env | grep -i -e ^AWS_ -e ^no_proxy=; echo; exec "$0"'
    command: Command = [SERVICES / "s3.sh", "sh", "-c", script, program]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, env=outer, text=True
    ) as relay:
        assert relay.stdout
        direct = dict(outer)
        while line := relay.stdout.readline().strip():
            name, _, value = line.partition("=")
            direct[name] = value
        if not (url := relay.stdout.readline().strip()):
            raise BenchmarkError("MinIO did not start")
        yield Store(rig, relay, direct, direct | {"AWS_ENDPOINT_URL": url})
