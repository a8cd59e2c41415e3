"""The same workloads from `rowhouse bench`, against HBase"""

from collections.abc import Callable
from dataclasses import dataclass

from ..commands import require, timed
from ..figures import Comparison, Figures
from ..markdown import by_measure
from ..mixes import CLIENTS, CPU, LOAD, P99, RATE, Outcome, bench, drop, race, warm_up
from ..rig import Rig
from ..servers import HBASE, Server

USES_HBASE = True
CONNECTIONS = 2
TABLE = "rowhouse_bench"


@dataclass
class NativeClient:
    rig: Rig
    rows: Callable[[Server], int]

    def empty(self, server: Server) -> None:
        drop(self.rig, server, TABLE)

    def run(self, server: Server, work: str, seconds: float) -> Outcome:
        extent = {"rows": self.rows(server)} if work == LOAD else {"seconds": seconds}
        return bench(self.rig, server, work, clients=CLIENTS, connections=CONNECTIONS, **extent)

    def verify(self, server: Server) -> None:
        """`rowhouse bench` checks the values that it reads. One more row holds its count of the others."""
        script, rows = server.folder / "count", self.rows(server) + 1
        script.write_text(f"count '{TABLE}', INTERVAL => {2 * rows}, CACHE => 1000, CACHE_BLOCKS => true")
        told = timed(self.rig.binary, server.db(), "shell", script).output
        require(f"{rows} row(s)" in told.splitlines(), f"{server.name} should have {rows} rows, but: {told}")


def measure(rig: Rig, figures: Figures) -> None:
    rows, seconds = rig.settings.rows, rig.settings.long_seconds
    figures.facts.scale = (
        f"{rows:,} rows, {CLIENTS} clients on {CONNECTIONS} connections, {rig.settings.in_rounds} of {seconds:g} s"
    )
    client = NativeClient(rig, lambda _: rows)
    with rig.servers(figures) as servers:
        warm_up(rig, client, servers)
        race(rig, figures, client, servers, seconds)
        for server in servers:
            client.empty(server)


def show(figures: Figures) -> str:
    return by_measure(figures, [RATE, CPU, P99], HBASE)


def compare(figures: Figures) -> list[Comparison]:
    headline = "Under the same workloads from a native client, Rowhouse has {} times HBase's throughput."
    return [
        Comparison("YCSB, native client: throughput", HBASE, figures.mean_lead(RATE, HBASE), 8, headline=headline),
        Comparison("YCSB, native client: short scans", HBASE, figures.lead(RATE, "E", HBASE), 5),
    ]
