"""Single puts under the default `--sync disk`, from 1, 16 and 256 writers"""

import os
import time
from pathlib import Path
from statistics import median

from ..figures import OURS, Comparison, Figures
from ..markdown import by_measure, verdict
from ..mixes import P99, bench
from ..rig import Rig
from ..servers import Server

USES_HBASE = False
RATE = "writes a second"
BARE, MANY, UNSYNCED = "A loop of `write` and `fdatasync`", "256 writers", "256 writers, `--sync os`"


def bare_syncs_a_second(file: Path, seconds: float) -> float:
    count, start = 0, time.perf_counter()
    with file.open("wb", buffering=0) as out:
        while time.perf_counter() - start < seconds:
            out.write(bytes(1100))
            os.fdatasync(out.fileno())
            count += 1
    return count / (time.perf_counter() - start)


def measure(rig: Rig, figures: Figures) -> None:
    seconds = 2.5 * rig.settings.seconds
    figures.facts.scale = f"A connection for each writer, {rig.settings.in_rounds} of {seconds:g} s"
    with Server.rowhouse() as synced, Server.rowhouse("--sync=os") as unsynced:
        turns = [(synced, "1 writer", 1), (synced, "16 writers", 16), (synced, MANY, 256), (unsynced, UNSYNCED, 256)]
        for order in rig.rounds(turns):
            bare = bare_syncs_a_second(synced.folder / "bare", seconds / 2)
            figures.add(RATE, BARE, OURS, bare)
            for server, work, writers in order:
                done = bench(rig, server, "series", seconds=seconds, batch=1, clients=writers, connections=writers)
                figures.add(RATE, work, OURS, done.operations / done.seconds)
                figures.add(P99, work, OURS, (done.p99_us or 0) / 1000)
                server.settle()


def show(figures: Figures) -> str:
    bare, many, unsynced = (median(figures.get(RATE, work)) for work in (BARE, MANY, UNSYNCED))
    syncs = median(figures.get(P99, MANY)) / 1000 * bare
    return (
        f"{by_measure(figures, [RATE, P99])}\n\n"
        f"256 writers have {many / unsynced:.0%} of their rate under `--sync os`. At least half: {verdict(2 * many >= unsynced)}. "
        f"Their p99 is that of {syncs:.0f} syncs. Under ten: {verdict(syncs < 10)}."
    )


def compare(figures: Figures) -> list[Comparison]:
    return []
