"""YCSB's load and six mixes on some servers in turns, from either load generator."""

import json
from dataclasses import dataclass
from typing import Protocol

from .commands import say, timed
from .figures import Figures
from .rig import Rig
from .servers import Server

LOAD = "Load"
# In YCSB's order, with those that insert last.
MIXES = "ABCFDE"
CLIENTS = 16
RATE, CPU, P99, MEMORY = "operations a second", "server CPU, µs", "p99, ms", "peak MiB"


@dataclass
class Outcome:
    operations: int
    seconds: float
    p99_us: float | None
    max_us: float | None = None
    p999_us: float | None = None


class Generator(Protocol):
    """It fails on a wrong answer."""

    def empty(self, server: Server) -> None: ...

    def run(self, server: Server, work: str, seconds: float) -> Outcome: ...

    def verify(self, server: Server) -> None:
        """Right after a load. It reads the whole table."""


def bench(rig: Rig, server: Server, workload: str, **flags: object) -> Outcome:
    """One workload of `rowhouse bench`."""
    given = (f"--{name}={value}" for name, value in flags.items())
    done = timed(rig.binary, "bench", workload, server.db(), "--warm-up=0", "--format=jsonl", *given)
    row = json.loads(done.output)
    return Outcome(row["operations"], row["seconds"], row["p99_us"], row["max_us"], row["p999_us"])


def warm_up(rig: Rig, generator: Generator, servers: list[Server]) -> None:
    """For the JIT compilers of a server and of a client. No figure comes from the table that it leaves."""
    for server in servers:
        say(f"warming {server.name} up")
        generator.empty(server)
        generator.run(server, LOAD, rig.settings.seconds)
        # Twice, since a new mix makes a JIT compiler throw away code of the earlier ones.
        each = rig.warm_up_seconds(server) / len(MIXES * 2)
        for mix in MIXES * 2:
            generator.run(server, mix, each)
        server.settle()


def take_turn(figures: Figures, generator: Generator, server: Server, work: str, seconds: float) -> None:
    with server.turn() as usage:
        outcome = generator.run(server, work, seconds)
    figures.add(RATE, work, server.name, outcome.operations / outcome.seconds)
    figures.add(CPU, work, server.name, usage.cpu_seconds / outcome.operations * 1e6)
    figures.add(MEMORY, work, server.name, usage.peak_mib)
    if outcome.p99_us is not None:
        figures.add(P99, work, server.name, outcome.p99_us / 1000)


def race(rig: Rig, figures: Figures, generator: Generator, servers: list[Server], seconds: float) -> None:
    """Each round loads new tables, so that no server carries the updates and inserts of earlier turns."""
    for order in rig.rounds(servers):
        for server in order:
            generator.empty(server)
            server.settle()
            take_turn(figures, generator, server, LOAD, seconds)
            generator.verify(server)
            generator.run(server, "C", min(seconds / 2, 1))
            server.settle()
        for mix in MIXES:
            for server in order:
                take_turn(figures, generator, server, mix, seconds)
    for name in (RATE, CPU, MEMORY, P99):
        figures.values[name] = dict(sorted(figures.values[name].items(), key=lambda it: (it[0] != LOAD, it[0])))


def drop(rig: Rig, server: Server, table: str) -> None:
    if f"\n{table}," in timed(rig.binary, server.db(), "tables", "--format=csv").output:
        timed(rig.binary, server.db(), "drop", table)
