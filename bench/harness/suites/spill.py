"""The time and memory of grouping and sorting 20 million records"""

import tempfile
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from ..commands import Failure, require, timed, with_peak
from ..figures import OURS, Comparison, Figures
from ..markdown import figure, table, verdict
from ..rig import Rig

USES_HBASE = False
RECORDS = 20_000_000
MOST_MIB = 1024
SECONDS, MEMORY = "s", "peak MiB"
# Primes, so that multiplying by one shuffles the ids and repeats none.
VISITOR_STEP, AMOUNT_STEP = 2_654_435_761, 2_246_822_519

CREATE_SQL = "CREATE TABLE visits (id bigint, visitor text, amount bigint, PRIMARY KEY (id))"
GROUPED_SQL = "SELECT sum(id), visitor, count(*) FROM visits GROUP BY visitor"
SORTED_SQL = "SELECT id, visitor, amount FROM visits ORDER BY amount"


def record(number: int, records: int) -> str:
    return f"{number},visitor-{number * VISITOR_STEP % records},{number * AMOUNT_STEP % records}\n"


def check_groups(lines: Iterator[str], records: int) -> None:
    seen = bytearray(records)
    for line in lines:
        number = int(line.partition(",")[0])
        is_new = 0 <= number < records and not seen[number]
        if not is_new or line != f"{number},visitor-{number * VISITOR_STEP % records},1\n":
            raise Failure(f"a group is wrong or repeated: {line!r}")
        seen[number] = 1
    require(all(seen), f"{seen.count(0)} groups are missing")


def check_order(lines: Iterator[str], records: int) -> None:
    inverse = pow(AMOUNT_STEP, -1, records)
    in_order = (record(amount * inverse % records, records) for amount in range(records))
    for got, expected in zip_longest(lines, in_order):
        if got != expected:
            raise Failure(f"the sort gave {got!r} in place of {expected!r}")


def measure(rig: Rig, figures: Figures) -> None:
    records = round(RECORDS * rig.settings.share)
    figures.facts.scale = f"{records:,} records, {rig.settings.in_rounds}"
    with tempfile.TemporaryDirectory() as name:
        data = Path(name, "visits.csv")
        answer = Path(name, "answer.csv")
        rowhouse = [rig.binary, "--db", Path(name, "rowhouse")]
        with data.open("w") as out:
            out.write("id,visitor,amount\n")
            out.writelines(record(number, records) for number in range(records))
        timed(*rowhouse, "query", CREATE_SQL)
        timed(*rowhouse, "load", data, "--table", "visits")
        # Not a pipe, through which the check would hold the query back.
        into_answer = ["sh", "-c", 'exec "$@" > "$0"', answer]
        for order in rig.rounds([("`GROUP BY`", GROUPED_SQL, check_groups), ("`ORDER BY`", SORTED_SQL, check_order)]):
            for work, sql, check in order:
                done, peak = with_peak(*into_answer, *rowhouse, "query", "--format=csv", sql)
                with answer.open() as lines:
                    lines.readline()  # The header.
                    check(lines, records)
                answer.unlink()
                figures.add(SECONDS, work, OURS, done.seconds)
                figures.add(MEMORY, work, OURS, peak)


def show(figures: Figures) -> str:
    def row(work: str) -> list[str]:
        peaks = figures.get(MEMORY, work)
        return [work, figure(figures.get(SECONDS, work)), figure(peaks), verdict(max(peaks) < MOST_MIB)]

    return table(["", "Seconds", "Peak MiB", f"Under {MOST_MIB / 1024:g} GiB"], map(row, figures.works(SECONDS)))


def compare(figures: Figures) -> list[Comparison]:
    return []
