"""YCSB A through the Java client before, during and after a `rekey` of its table"""

import time
from itertools import pairwise
from statistics import median

from ..commands import require, timed
from ..figures import OURS, Comparison, Figures
from ..markdown import figure, spread, table, verdict
from ..mixes import CLIENTS, LOAD, RATE
from ..rig import Rig
from ..servers import LIKE_HBASE, Server
from .ycsb import SOURCES, JavaClient

USES_HBASE = False
TABLE = "usertable"
BEFORE, DURING, AFTER = PHASES = ("Before", "During", "After")
SECONDS, WORST, LONGEST, ERRORS = "seconds", "in the worst second", "longest call, ms", "errors"
TICKS_A_SECOND = 10
MOST_CALL_MS = 200
LEAST_SHARE = 0.5


def measure(rig: Rig, figures: Figures) -> None:
    rows = rig.settings.rekey_rows
    figures.facts.scale = f"{rows:,} rows, {CLIENTS} threads, {rig.settings.in_rounds}"
    for _ in rig.rounds([OURS]):
        with Server.rowhouse(*LIKE_HBASE) as server:
            with JavaClient(*server.java(*SOURCES), "-Xmx2g", "Ycsb", str(rows), str(CLIENTS)) as client:
                client.empty(server)
                client.run(server, LOAD, 0)
                wait_for_compactions(server)
                across_rekey(rig, figures, server, client)
            script = server.folder / "count"
            script.write_text(f"count '{TABLE}', INTERVAL => {2 * rows}, CACHE => 1000")
            told = timed(rig.binary, server.db(), "shell", script).output
            require(f"{rows} row(s)" in told.splitlines(), f"there should be {rows} rows, but: {told}")


def wait_for_compactions(server: Server) -> None:
    """Those of a large load outlast one `settle`, and would lower the baseline."""
    before = server.cpu_seconds()
    while (now := server.settle()) - before > 0.5:
        before = now


def across_rekey(rig: Rig, figures: Figures, server: Server, client: JavaClient) -> None:
    def ask(word: str) -> str:
        return client.ask(f"{server.zookeeper()} {word}")

    def tick_after(seconds: float) -> int:
        time.sleep(seconds)
        return int(ask("tick"))

    calm = max(10 * rig.settings.seconds, 1)
    ask("begin A")
    # The first stretch only warms up.
    marks = [tick_after(calm), tick_after(calm)]
    rekey = timed(rig.binary, "--db", server.folder / "db", "rekey", "--table", TABLE, "--salt", 16)
    marks += [tick_after(0) + 1, tick_after(calm)]
    ticks = [[int(number) for number in word.split(",")] for word in ask("end").split()]

    for phase, (start, stop) in zip(PHASES, pairwise(marks), strict=True):
        calls = [tick[0] for tick in ticks[start:stop]]
        width = min(TICKS_A_SECOND, len(calls))
        worst = min(sum(calls[at : at + width]) for at in range(len(calls) - width + 1))
        # A call that is still under way at the end counts too.
        ended = ticks[start:] if phase == AFTER else ticks[start:stop]
        figures.add(SECONDS, phase, OURS, rekey.seconds if phase == DURING else len(calls) / TICKS_A_SECOND)
        figures.add(RATE, phase, OURS, sum(calls) / len(calls) * TICKS_A_SECOND)
        figures.add(WORST, phase, OURS, worst / width * TICKS_A_SECOND)
        figures.add(LONGEST, phase, OURS, max(tick[2] for tick in ended) / 1e6)
        figures.add(ERRORS, phase, OURS, sum(tick[1] for tick in ended))


def show(figures: Figures) -> str:
    def longest(*phases: str) -> float:
        return max(value for phase in phases for value in figures.get(LONGEST, phase))

    def errors(*phases: str) -> float:
        return sum(value for phase in phases for value in figures.get(ERRORS, phase))

    def row(phase: str) -> list[str]:
        medians = (figure(figures.get(measure, phase)) for measure in (SECONDS, RATE, WORST))
        return [phase, *medians, figure([longest(phase)]), f"{errors(phase):,.0f}"]

    def share(title: str, measure: str) -> list[str]:
        pairs = zip(figures.get(measure, DURING), figures.get(RATE, BEFORE), strict=True)
        shares = [during / before for during, before in pairs]
        return [title, f"{median(shares):.0%}{spread(shares)}", verdict(median(shares) > LEAST_SHARE)]

    header = ["", "Seconds", "Operations a second", "In the worst second", "Longest call, ms", "Errors"]
    # A call that the last step holds up may end after it.
    held = longest(DURING, AFTER)
    targets = [
        ["No error", f"{errors(*PHASES):,.0f}", verdict(not errors(*PHASES))],
        [f"No call over {MOST_CALL_MS} ms, during or after", f"{figure([held])} ms", verdict(held <= MOST_CALL_MS)],
        share(f"Over {LEAST_SHARE:.0%} of the throughput before", RATE),
        share("The same in the worst second", WORST),
    ]
    return f"{table(header, map(row, PHASES))}\n\n{table(['Target', 'Measured', 'Met'], targets)}"


def compare(figures: Figures) -> list[Comparison]:
    return []
