"""A keyed get's latency alone, and beside two endless GROUP BYs"""

import subprocess
import time
from contextlib import ExitStack
from statistics import median

from ..commands import require
from ..figures import OURS, Comparison, Figures
from ..markdown import by_measure, times, verdict
from ..mixes import P99, bench
from ..rig import Rig
from ..servers import Server
from .cap import ORDERS, load_orders, psql

USES_HBASE = False
ALONE, BESIDE = "Alone", "Beside two `GROUP BY`s"
P999 = "p99.9, ms"
RATE = 2000
GROUP_BY = "SELECT a.customer, count(*), max(a.note) FROM generate_series(1, 100000), orders a GROUP BY 1"


def measure(rig: Rig, figures: Figures) -> None:
    rows, seconds = rig.settings.rows, 5 * rig.settings.seconds
    figures.facts.scale = f"{rows:,} rows, {RATE:,} gets a second, {rig.settings.in_rounds} of {seconds:g} s"
    with Server.rowhouse("--sync=os") as server:
        load_orders(rig, server, round(ORDERS * rig.settings.share))
        bench(rig, server, "load", rows=rows)
        bench(rig, server, "c", seconds=rig.settings.seconds)
        for order in rig.rounds([ALONE, BESIDE]):
            for work in order:
                server.settle()
                with ExitStack() as stack:
                    command = psql(server, f"SET statement_timeout = {round(1000 * seconds) + 3000}", GROUP_BY)
                    queries = [
                        stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
                        for _ in range(2 * (work == BESIDE))
                    ]
                    time.sleep(1)
                    done = bench(rig, server, "c", seconds=seconds, rate=RATE, clients=4, connections=4)
                    require(all(query.poll() is None for query in queries), "a GROUP BY has ended early")
                figures.add(P99, work, OURS, (done.p99_us or 0) / 1000)
                figures.add(P999, work, OURS, (done.p999_us or 0) / 1000)


def show(figures: Figures) -> str:
    growth = median(figures.get(P99, BESIDE)) / median(figures.get(P99, ALONE))
    return f"{by_measure(figures, [P99, P999])}\n\nThe p99 is {times(growth)} times its own. At most five: {verdict(growth <= 5)}."


def compare(figures: Figures) -> list[Comparison]:
    return []
