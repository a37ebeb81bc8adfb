"""One invocation of the benchmark: what was chosen, and what has been measured."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

import tables
from race import Contender, Match, Result, race
from rig import Rig, log
from shapes import SHAPES, Shape


@dataclass
class Bench:
    """What the user chose to run, and the results so far."""

    rig: Rig
    runs: int
    workloads: Collection[str]
    peers: Collection[str]
    results: list[Result] = field(default_factory=list)
    matches: list[Match] = field(default_factory=list)
    """What the chart shows."""

    def chosen(self, *workloads: str) -> list[str]:
        return [name for name in workloads if name in self.workloads]

    def shapes(self) -> list[Shape]:
        return [shape for shape in SHAPES if shape.workload in self.workloads]

    def race(
        self, title: str, *contenders: Contender, drops_slow: bool = False
    ) -> list[Result]:
        """Races those that were not left out, and prints their table."""
        entered = [c for c in contenders if c.peer is None or c.peer in self.peers]
        if not entered:
            return []
        log(title)
        results = race(self.rig, entered, self.runs, drops_slow)
        print(tables.race_table(title, results), flush=True)
        self.results += results
        return results

    def match(
        self, title: str, *contenders: Contender, drops_slow: bool = False
    ) -> list[Result]:
        """A race for the chart, which sets its first dupmill against its fastest peer."""
        results = self.race(title, *contenders, drops_slow=drops_slow)
        peers = [result for result in results if result.contender.is_rival]
        if peers and not any(math.isnan(result.seconds) for result in results):
            ours = next(result for result in results if not result.contender.peer)
            fastest = min(peers, key=lambda peer: peer.seconds)
            self.matches.append(Match(title, ours, fastest, results))
        return results
