"""The engine in a program, against RocksDB and fjall"""

import json
import os
import tomllib
from collections.abc import Iterator

from ..commands import ROOT, timed
from ..figures import OURS, Comparison, Figures
from ..markdown import by_engine
from ..rig import Rig

USES_HBASE = False
PACKAGE = ROOT / "bench" / "embedded"
ROWS = 150_000
RATE = "a second"
TARGETS = {"RocksDB, a key a cell": 2, "RocksDB, a key a row": 1}
MEAN_TARGETS = {"RocksDB, a key a row": 2, "fjall, a key a row": 1.3}


def rates(rows: int, rounds: int, peers: bool) -> Iterator[tuple[str, str, str, float]]:
    """Each work, what it counts, the engine, and how many a second. A wrong answer fails it."""
    only = [] if peers else ["--only", OURS]
    for line in timed(PACKAGE / "run", "--rows", rows, "--rounds", rounds, *only).output.splitlines():
        it = json.loads(line)
        yield it["work"], it["unit"].removesuffix("/s"), it["engine"], it["value"]


def measure(rig: Rig, figures: Figures) -> None:
    rows = round(ROWS * rig.settings.share)
    figures.facts.scale = f"{rows:,} rows, {rig.settings.in_rounds}"
    for work, unit, engine, rate in rates(rows, rig.settings.rounds, rig.settings.peers):
        figures.add(RATE, f"{work.capitalize()}, {unit}", engine, rate)
    locked = {it["name"]: it["version"] for it in tomllib.loads((PACKAGE / "Cargo.lock").read_text())["package"]}
    if rig.settings.peers:
        # The version of the crate ends in that of the library.
        rocksdb = next(version for name, version in locked.items() if name.endswith("librocksdb-sys"))
        build = "a prebuilt library" if os.environ.get("ROCKSDB_LIB_DIR") else "compiled with the benchmark"
        figures.facts.versions += [f"RocksDB {rocksdb.rpartition('+')[2]} ({build})", f"fjall {locked['fjall']}"]


def show(figures: Figures) -> str:
    return by_engine(figures, [RATE]).replace(f", {RATE}", f" {RATE}")


def compare(figures: Figures) -> list[Comparison]:
    embedded = "Embedded, it is on average {} times as fast as "
    headlines = {peer: embedded + peer.replace(", ", " with ") + "." for peer in TARGETS}
    return [
        comparison
        for peer in figures.engines(RATE)
        if peer != OURS
        for comparison in (
            Comparison(
                "Embedded, on average", peer, figures.mean_lead(RATE, peer), MEAN_TARGETS.get(peer), "", headlines.get(peer, "")
            ),
            Comparison("Embedded, at worst", peer, figures.least_lead(RATE, peer), TARGETS.get(peer)),
        )
    ]
