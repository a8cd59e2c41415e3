"""Puts and scans rows through happybase, and measures the CPU time of the server's processes."""

import argparse
import json
import os
import random
import time
from collections.abc import Callable
from pathlib import Path

import happybase

COLUMNS = [f"d:field{number}".encode() for number in range(10)]
VALUE_BYTES = 100
BATCH_ROWS = 1000


def cpu_seconds(pids: list[int]) -> float:
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


def put(table: happybase.Table, rows: int) -> None:
    draw = random.Random(1)
    with table.batch(batch_size=BATCH_ROWS * len(COLUMNS)) as batch:
        for _ in range(rows):
            batch.put(draw.randbytes(16), {column: draw.randbytes(VALUE_BYTES) for column in COLUMNS})


def scan(table: happybase.Table, rows: int) -> None:
    cells = sum(len(row) for _, row in table.scan(batch_size=BATCH_ROWS))
    assert cells == rows * len(COLUMNS), f"the scan found {cells} cells"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", help="of Thrift 1")
    parser.add_argument("pids", type=int, nargs="+", help="the server's processes")
    parser.add_argument("--rows", type=int, default=60_000)
    parser.add_argument("--save", type=Path, help="write the figures here")
    parser.add_argument("--beside", type=Path, help="print the figures beside HBase's, from this file")
    args = parser.parse_args()
    host, port = args.address.split(":")
    connection = happybase.Connection(host, int(port))

    def measure(work: Callable[[happybase.Table, int], None], table: str, rows: int) -> list[float]:
        cpu, start = cpu_seconds(args.pids), time.monotonic()
        work(connection.table(table), rows)
        return [(cpu_seconds(args.pids) - cpu) / rows * 1e6, rows / (time.monotonic() - start)]

    # The first round is not counted: it lets the server's JIT compiler finish.
    for table, rows in (("warm", args.rows // 2), ("measured", args.rows)):
        connection.create_table(table, {"d": {}})
        figures = {"Batched puts": measure(put, table, rows), "Scan": measure(scan, table, rows)}
    if args.save:
        args.save.write_text(json.dumps(figures))
    if args.beside:
        print("| | Rowhouse, CPU µs a row | HBase and gateway | Share | Rowhouse, rows a second | HBase |")
        print("|---|---|---|---|---|---|")
        for name, (cpu, speed) in json.loads(args.beside.read_text()).items():
            own_cpu, own_speed = figures[name]
            print(f"| {name} | {own_cpu:.1f} | {cpu:.1f} | {own_cpu / cpu:.0%} | {own_speed:,.0f} | {speed:,.0f} |")


if __name__ == "__main__":
    main()
