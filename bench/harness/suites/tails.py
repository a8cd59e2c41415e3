"""Latencies at a fixed arrival rate, through ten minutes of flushes and compactions, against HBase"""

from concurrent.futures import ThreadPoolExecutor

from ..commands import require
from ..figures import Comparison, Figures
from ..markdown import by_measure
from ..mixes import CLIENTS, LOAD, P99, bench, drop, warm_up
from ..rig import Rig
from ..servers import HBASE
from .native import NativeClient

USES_HBASE = True
P999, LONGEST = "p99.9, ms", "longest, ms"
# By title: the workload, its operations a second, and its connections. HBase keeps up with both at once.
STREAMS = {"Workload A": ("a", 4000, CLIENTS), "Batches of 100 new rows": ("series", 4000, 4)}


def measure(rig: Rig, figures: Figures) -> None:
    rows, seconds = rig.settings.rows, rig.settings.series_seconds
    figures.facts.scale = f"{rows:,} rows, one run of {seconds:g} s for each server"
    client = NativeClient(rig, lambda _: rows)
    with rig.servers(figures) as servers, ThreadPoolExecutor() as pool:
        warm_up(rig, client, servers)
        for server in servers:
            client.empty(server)
            client.run(server, LOAD, seconds)
            server.settle()
            running = {
                title: pool.submit(bench, rig, server, work, seconds=seconds, rate=rate, clients=count, connections=count)
                for title, (work, rate, count) in STREAMS.items()
            }
            for title, (_, rate, _) in STREAMS.items():
                done = running[title].result()
                require(done.operations >= 0.9 * rate * seconds, f"{server.name} did not keep up with {title}")
                for name, micros in ((P99, done.p99_us), (P999, done.p999_us), (LONGEST, done.max_us)):
                    figures.add(name, title, server.name, (micros or 0) / 1000)
            client.empty(server)
            drop(rig, server, "rowhouse_bench_series")


def show(figures: Figures) -> str:
    return by_measure(figures, [P99, P999, LONGEST], HBASE)


def compare(figures: Figures) -> list[Comparison]:
    named = (("p99", P99), ("p99.9", P999))
    return [Comparison(f"At a fixed rate: {name}, at worst", HBASE, figures.least_lead(it, HBASE), 1) for name, it in named]
