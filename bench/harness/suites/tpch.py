"""The 22 queries of TPC-H at scale 1, warm, against DuckDB"""

import json
import os
import sys
import tempfile
from pathlib import Path

import duckdb

from .. import warm_queries
from ..commands import ROOT, require, say, timed
from ..figures import Comparison, Figures
from ..rig import Rig
from ..warm_queries import DUCKDB, MS

USES_HBASE = False
PACKAGE = "duckdb-extension-tpch==1.5.5"
REPEATS = 1
KEYS = {
    "region": "r_regionkey",
    "nation": "n_nationkey",
    "supplier": "s_suppkey",
    "customer": "c_custkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey, ps_suppkey",
    "orders": "o_orderkey",
    "lineitem": "l_orderkey, l_linenumber",
}


def texts() -> tuple[dict[str, str], dict[str, str]]:
    """The columns of each table, and the queries. The package brings an older DuckDB, so it is kept apart."""
    folder = Path(os.environ["INTEROP_TOOLS"], PACKAGE.replace("==", "-"))
    if not (folder / "whole").exists():
        timed(sys.executable, "-m", "pip", "install", "--upgrade", "--target", folder, PACKAGE)
        (folder / "whole").touch()
    program = ROOT / "bench" / "harness" / "tpch_texts.py"
    columns, queries = json.loads(timed("env", f"PYTHONPATH={folder}", sys.executable, "-P", program).output)
    require(len(queries) == 22, f"{PACKAGE} has {len(queries)} queries, not 22")
    return columns, queries


def measure(rig: Rig, figures: Figures) -> None:
    columns, queries = texts()
    figures.facts.scale = f"Scale factor {rig.settings.share:g}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "rowhouse")
        duckdb_file = Path(name, "tpch.db")
        rowhouse = [rig.binary, "--db", folder]
        timed("tpchgen-cli", "csv", "--scale-factor", rig.settings.share, "--output-dir", name)
        with duckdb.connect(duckdb_file) as peer:
            for table, key in KEYS.items():
                say(f"loading {table}")
                data = Path(name, f"{table}.csv")
                timed(*rowhouse, "query", f"CREATE TABLE {table} ({columns[table]}, PRIMARY KEY ({key}))")
                timed(*rowhouse, "load", data, "--table", table)
                timed(*rowhouse, "compact", table)
                peer.execute(f"CREATE TABLE {table} ({columns[table]}); COPY {table} FROM '{data}' (HEADER)")
                data.unlink()
        warm_queries.race(rig, figures, folder, duckdb_file, queries, REPEATS)


def show(figures: Figures) -> str:
    return warm_queries.show(figures)


def compare(figures: Figures) -> list[Comparison]:
    return [Comparison("Derived from TPC-H, on average", DUCKDB, figures.mean_lead(MS, DUCKDB))]
