"""The same SQL in Rowhouse and in DuckDB, warm and without the start of either."""

import json
import math
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from statistics import median

import duckdb

from .commands import require, say
from .figures import OURS, Figures
from .markdown import by_engine, spread, times
from .rig import Rig

DUCKDB, MS = "DuckDB", "ms"
# Rowhouse takes a thread for each core that it may use.
THREADS = len(os.sched_getaffinity(0))
FLOAT_TOLERANCE = 1e-9
PATIENCE_SECONDS = 600

# Rowhouse's values are kept as it prints them, so that decimals stay exact.
Printed = Sequence[str | None]
Row = Sequence[object]


def is_same(got: str | None, expected: object) -> bool:
    if got is None or expected is None:
        return got is expected
    if isinstance(expected, float):
        return math.isclose(float(got), expected, rel_tol=FLOAT_TOLERANCE)
    if isinstance(expected, int | Decimal):
        return Decimal(got) == expected
    if isinstance(expected, datetime):
        return datetime.fromisoformat(got) == expected.replace(tzinfo=UTC)
    return got == str(expected)


def check(name: str, got: Sequence[Printed], expected: Sequence[Row]) -> None:
    require(len(got) == len(expected), f"{name}: its runs gave {len(got)} rows in all, not {len(expected)}")
    for ours, theirs in zip(got, expected, strict=True):
        is_right = len(ours) == len(theirs) and all(map(is_same, ours, theirs))
        require(is_right, f"{name}: Rowhouse gave {ours}, and DuckDB {theirs}")


def in_rowhouse(rig: Rig, folder: Path, sql: str, repeats: int) -> tuple[float, list[Printed]]:
    """The seconds of a warm run, and the rows of all runs. Each run ends with a line of `--stats`."""
    with tempfile.NamedTemporaryFile("w") as script, tempfile.TemporaryFile("w+") as output:
        script.write(f"{sql};\n" * (1 + repeats))
        script.flush()
        query = [str(rig.binary), "--db", str(folder), "query", "--stats", "--format=jsonl", "--file", script.name]
        command = ["timeout", "--foreground", "--verbose", str(PATIENCE_SECONDS), *query]
        with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True) as process:
            lines = [(time.perf_counter(), line) for line in process.stderr or ()]
        ends = [at for at, line in lines if line.startswith("rows_read=")]
        errors = "".join(line for _, line in lines)
        require(process.returncode == 0 and len(ends) == 1 + repeats, f"{sql} failed:\n{errors}")
        output.seek(0)
        rows: list[Printed] = [list(json.loads(line, parse_int=str, parse_float=str).values()) for line in output]
    return (ends[-1] - ends[0]) / repeats, rows


def in_duckdb(peer: duckdb.DuckDBPyConnection, sql: str, repeats: int) -> float:
    """The seconds of a warm run."""
    peer.execute(sql).fetchall()
    start = time.perf_counter()
    for _ in range(repeats):
        peer.execute(sql).fetchall()
    return (time.perf_counter() - start) / repeats


def race(rig: Rig, figures: Figures, folder: Path, duckdb_file: Path, queries: dict[str, str], repeats: int) -> None:
    """Without peers, DuckDB still gives the right answers."""
    figures.facts.versions.append(f"DuckDB {duckdb.__version__}")
    figures.facts.scale += f", {THREADS} threads, {rig.settings.in_rounds}"
    with duckdb.connect(duckdb_file, read_only=True, config={"threads": THREADS}) as peer:
        answers = {name: peer.execute(sql).fetchall() for name, sql in queries.items()}
        for order in rig.rounds([OURS, DUCKDB] if rig.settings.peers else [OURS]):
            for name, sql in queries.items():
                for engine in order:
                    if engine == OURS:
                        seconds, rows = in_rowhouse(rig, folder, sql, repeats)
                        check(name, rows, answers[name] * (1 + repeats))
                    else:
                        seconds = in_duckdb(peer, sql, repeats)
                    figures.add(MS, name, engine, seconds * 1000)
                    say(f"{name}: {engine} took {seconds * 1000:.1f} ms")


def show(figures: Figures) -> str:
    table = by_engine(figures, [MS])
    ratios = [1 / lead for lead in figures.mean_lead(MS, DUCKDB)]
    if not ratios:
        return table
    mean = f"{times(median(ratios))}×{spread(ratios)}"
    return f"{table}\n\nAs the geometric mean of the ratios, Rowhouse takes {mean} DuckDB's time."
