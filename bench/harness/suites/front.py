"""Two fronts of an HBase with two region servers, against HBase's Java client alone"""

import time
from statistics import median

from ..commands import require, timed
from ..figures import OURS, Comparison, Figures
from ..markdown import figure, spread, table, verdict
from ..mixes import CLIENTS, RATE
from ..records import BATCHES, SOURCE
from ..rig import Rig
from ..servers import HBASE, Dialogue, Server
from .live_puts import DESIGN
from .ycsb import SOURCES

USES_HBASE = False  # It starts one of its own.
GET, MILLISECONDS = "A get", "ms"
SALTING, SHARE, LONGEST, ERRORS = "rekey --salt", "share of the busiest server", "longest call, s", "errors"
BEFORE, DURING, AFTER = "Before", "During", "After"
TICKS_A_SECOND = 10
LEAST_RATE, MOST_ADDED_MS, MOST_SHARE = 0.4, 0.3, 0.6


def measure(rig: Rig, figures: Figures) -> None:
    rows = rig.settings.rows // 4
    figures.facts.scale = f"{rows:,} rows, {CLIENTS} threads, {rig.settings.in_rounds}"
    hbase = rig.hbase(figures)
    try:
        hbase.do("export", "JIT_LEVEL=4", "HBASE_HEAP=2g")
        hbase.do("start_second_server")
        with Server.front(hbase) as one, Server.front(hbase) as other:
            puts_and_gets(rig, figures, hbase, f"{one.zookeeper()}+{other.zookeeper()}", rows)
            with Dialogue(*one.java(*SOURCES), "-Xmx1g", "Ycsb", "1", str(CLIENTS)) as client:
                for _ in rig.rounds([OURS]):
                    salting(rig, figures, hbase, one, client)
    finally:
        rig.stop_hbase()


def puts_and_gets(rig: Rig, figures: Figures, hbase: Server, fronts: str, rows: int) -> None:
    java = [*hbase.java(SOURCE), "-Xmx1g", "Records"]
    design = hbase.folder / "design.toml"
    design.write_text(DESIGN)
    scale = (str(rows), str(CLIENTS))
    with Dialogue(*java, fronts, *scale) as through, Dialogue(*java, hbase.zookeeper(), *scale) as direct:
        players = {OURS: (through, "featured"), HBASE: (direct, "plain")}

        def one_round(order: list[str], figures: Figures) -> None:
            for batch, title in BATCHES.items():
                timed(rig.binary, hbase.db(), "apply", design)
                direct.ask("create plain")
                for player in order:
                    client, name = players[player]
                    hbase.settle()
                    figures.add(RATE, title, player, rows / float(client.ask(f"put {name} {rows} {batch}")))
                for player in order if batch == 1 else []:
                    seconds = float(players[player][0].ask(f"get plain {rows // 2} 1 1"))
                    figures.add(MILLISECONDS, GET, player, seconds / (rows // 2) * 1e3)
                counted = timed(rig.binary, hbase.db(), "query", "SELECT count(field9) FROM featured", "--format=csv")
                require(counted.output.split()[-1] == str(rows), f"there should be {rows} records: {counted.output}")
                # It fails if the copy differs from the table.
                timed(rig.binary, hbase.db(), "verify", "featured")
                for _, name in players.values():
                    timed(rig.binary, hbase.db(), "drop", name)

        one_round(list(players), Figures(figures.facts))  # For the JIT compilers.
        for order in rig.rounds(list(players)):
            one_round(list(order), figures)


def salting(rig: Rig, figures: Figures, hbase: Server, front: Server, client: Dialogue) -> None:
    def ask(words: str, server: Server = front) -> str:
        return client.ask(f"{server.zookeeper()} {words}")

    def watch(phase: str) -> tuple[int, int]:
        start, before = int(ask("tick")), ask("writes", hbase).split()
        time.sleep(max(5 * rig.settings.seconds, 1))
        writes = [int(now) - int(then) for now, then in zip(ask("writes", hbase).split(), before, strict=True)]
        figures.add(SHARE, phase, OURS, max(writes) / sum(writes))
        return start, int(ask("tick"))

    ask("create")
    ask("begin Ordered")
    spans = {BEFORE: watch(BEFORE)}
    timed(rig.binary, hbase.db(), "rekey", "--table=usertable", "--salt=16")
    spans[AFTER] = watch(AFTER)
    spans[DURING] = spans[BEFORE][1], spans[AFTER][0]
    ticks = [[int(number) for number in word.split(",")] for word in ask("end").split()]
    for phase, (start, stop) in spans.items():
        figures.add(SALTING, phase, OURS, (stop - start) / TICKS_A_SECOND)
        figures.add(RATE, phase, OURS, sum(tick[0] for tick in ticks[start:stop]) / (stop - start) * TICKS_A_SECOND)
        figures.add(LONGEST, phase, OURS, max(tick[2] for tick in ticks[start:stop]) / 1e9)
    figures.add(ERRORS, SALTING, OURS, sum(tick[1] for tick in ticks))

    inserted, script = sum(tick[0] for tick in ticks), front.folder / "count"
    script.write_text(f"count 'usertable', INTERVAL => {2 * inserted}, CACHE => 1000")
    told = timed(rig.binary, front.db(), "shell", script).output
    require(f"{inserted} row(s)" in told.splitlines(), f"there should be {inserted} rows, but: {told}")


def show(figures: Figures) -> str:
    def puts(title: str) -> list[str]:
        shares = figures.lead(RATE, title, HBASE)
        rates = (figure(figures.get(RATE, title, player)) for player in (OURS, HBASE))
        measured = f"{median(shares):.0%}{spread(shares)}"
        return [f"Puts a second, {title}", *rates, measured, f"{LEAST_RATE:.0%}", verdict(median(shares) >= LEAST_RATE)]

    def phase(name: str) -> list[str]:
        shares = figures.get(SHARE, name)
        measured = (figure(figures.get(measure, name)) for measure in (SALTING, RATE))
        return [name, *measured, figure([max(figures.get(LONGEST, name))]), f"{max(shares):.0%}" if shares else ""]

    gets = [figures.get(MILLISECONDS, GET, player) for player in (OURS, HBASE)]
    added = median(ours - theirs for ours, theirs in zip(*gets, strict=True))
    get = ["A get, ms", *map(figure, gets), f"{added:+.2f}", f"+{MOST_ADDED_MS}", verdict(added <= MOST_ADDED_MS)]
    calls = table(["", "Through fronts", "Directly", "Against that", "Target", "Met"], [*map(puts, BATCHES.values()), get])
    header = ["`rekey --salt 16`", "Seconds", "Inserts a second", "Longest call, s", "The busier server's share"]
    errors = sum(figures.get(ERRORS, SALTING))
    is_cured = not errors and max(figures.get(SHARE, AFTER)) <= MOST_SHARE
    target = f"There were {errors:.0f} errors. None, and at most {MOST_SHARE:.0%} afterwards: {verdict(is_cured)}."
    return f"{calls}\n\n{table(header, map(phase, (BEFORE, DURING, AFTER)))}\n\n{target}"


def compare(figures: Figures) -> list[Comparison]:
    return []
