"""The same calls of the Java client on a table with some feature and on a plain one, in turns."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

from .commands import ROOT, timed
from .figures import OURS, Figures
from .markdown import figure, spread, table, verdict
from .mixes import CLIENTS, CPU, RATE
from .rig import Rig
from .servers import LIKE_HBASE, Dialogue, Server

SOURCE = ROOT / "bench" / "harness" / "java" / "Records.java"
PLAIN = "Plain"
# By whom their figures are filed under.
TABLES = {OURS: "featured", PLAIN: "plain"}
BATCHES = {1: "one a call", 100: "100 a call"}


@dataclass
class Records:
    rig: Rig
    figures: Figures
    server: Server
    client: Dialogue

    def rowhouse(self, *words: object) -> str:
        """A command on the served folder."""
        return timed(self.rig.binary, "--db", self.server.folder / "db", *words).output

    def turn(self, title: str, player: str, work: str, operations: int, batch: int) -> None:
        """It ends with a flush, so that it pays for its own writes and the next does not."""
        with self.server.turn() as usage:
            seconds = float(self.client.ask(f"{work} {TABLES[player]} {operations} {batch}"))
            self.client.ask("flush")
        title = f"{title}, {BATCHES[batch]}"
        self.figures.add(CPU, title, player, usage.cpu_seconds / operations * 1e6)
        self.figures.add(RATE, title, player, operations / seconds)


@contextmanager
def served(rig: Rig, figures: Figures) -> Iterator[Records]:
    rows = rig.settings.rows
    figures.facts.scale = f"{rows:,} rows, {CLIENTS} threads, {rig.settings.in_rounds}"
    with Server.rowhouse(*LIKE_HBASE) as server:
        with Dialogue(*server.java(SOURCE), "-Xmx2g", "Records", server.zookeeper(), str(rows), str(CLIENTS)) as client:
            yield Records(rig, figures, server, client)


def costs(figures: Figures, most: float) -> str:
    """The target is for the server's CPU time, since the client caps the throughput."""

    def row(work: str) -> list[str]:
        ratios = [1 / lead for lead in figures.lead(CPU, work, PLAIN)]
        measured = (figure(figures.get(measure, work, player)) for measure in (CPU, RATE) for player in TABLES)
        return [work, *measured, f"{median(ratios):.2f}×{spread(ratios)}", verdict(median(ratios) <= most)]

    header = ["", "Server CPU, µs", PLAIN, "Rows a second", PLAIN, "CPU against plain", f"At most {most:g}×"]
    return table(header, map(row, figures.works(CPU)))
