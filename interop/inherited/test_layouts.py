"""Compares what Rowhouse reads with the records that Tables.java has left in RECORDS."""

import csv
import operator
import os
import random
import re
import subprocess
import tomllib
from decimal import Decimal
from pathlib import Path

import pytest

RECORDS = Path(os.environ["RECORDS"])
TESTS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def rowhouse(*words):
    return subprocess.run([os.environ["ROWHOUSE"], *words], capture_output=True, text=True, check=False)


def comparable(text, kind):
    if not text:
        return None
    if kind.startswith("datetime"):
        whole, _, fraction = text.rstrip("Z").partition(".")
        return whole + "." + fraction.ljust(9, "0")
    if kind.startswith("float"):
        return float(text)
    return Decimal(text) if kind.startswith(("int", "decimal")) else text


class Table:
    def __init__(self, name):
        self.name, self.file = name, RECORDS / f"{name}.toml"
        described = rowhouse("describe", name, "--out", self.file)
        assert described.returncode == 0 and "Not explained" not in described.stdout, described
        self.design = tomllib.loads(self.file.read_text())
        self.kinds = {name: it if isinstance(it, str) else it["type"] for name, it in self.design["fields"].items()}
        self.records = self.parse(line.split("\t") for line in (RECORDS / f"{name}.tsv").read_text().splitlines())
        self.key = [name for name in re.findall(r"\w+", self.design["key"]) if name in self.kinds]

    def parse(self, rows):
        return [{name: comparable(text, self.kinds[name]) for name, text in zip(self.kinds, row, strict=True)} for row in rows]

    def query(self, tail):
        done = rowhouse("query", "--design", self.file, "--format=csv", "--stats", f'SELECT * FROM "{self.name}" {tail}')
        assert done.returncode == 0, done.stderr
        self.stats = done.stderr
        return self.parse(list(csv.reader(done.stdout.splitlines()))[1:])

    def condition(self, name, sign, value):
        if value is None:
            return f'"{name}" IS NULL', lambda record: record[name] is None
        literal = f"'{value}'" if isinstance(value, str) and self.kinds[name] != "bool" else f"{value:f}" if isinstance(value, Decimal) else value
        return f'"{name}" {sign} {literal}', lambda record: record[name] is not None and TESTS[sign](record[name], value)


def unordered(records):
    return sorted(repr([it.normalize() if isinstance(it, Decimal) else it for it in record.values()]) for record in records)


@pytest.mark.parametrize("name", ["METRICS", "SHOP.GAPS", "BACKWARDS", "FIXED", "ordered_ascending", "ordered_descending"])
def test_any_condition_on_the_key_gives_the_librarys_records(name):
    table, draw = Table(name), random.Random(1)
    assert unordered(table.query("")) == unordered(table.records)
    for _ in range(40):
        like, fields = draw.choice(table.records), table.key[draw.choice([0, 0, 0, 1]) : draw.randint(1, len(table.key))]
        signs = ["="] * (len(fields) - 1) + [draw.choice(["=", *TESTS])]
        tests = [table.condition(field, sign, like[field]) for field, sign in zip(fields, signs, strict=False)]
        where = " AND ".join(["true", *(text for text, _ in tests)])
        by, falls = draw.choice(table.key), draw.random() < 0.5
        found = table.query(f'WHERE {where} ORDER BY "{by}" {"DESC NULLS LAST" if falls else "NULLS FIRST"}')
        assert unordered(found) == unordered(it for it in table.records if all(test(it) for _, test in tests)), where
        values = [(it[by] is not None, it[by]) for it in found]
        assert values == sorted(values, key=lambda it: it if it[0] else (False,), reverse=falls), (where, by)


def test_a_range_of_the_key_reads_only_its_rows():
    table = Table("METRICS")
    found = table.query("WHERE HOST = 'bc' AND \"AT\" >= '2023-11-17'")
    assert found and re.search(rf"\b{len(found)} rows? read|rows_read\W+{len(found)}\b|[Rr]ead {len(found)} ", table.stats), table.stats


def test_what_cannot_be_done_is_refused():
    assert "one cell" in rowhouse("describe", "PACKED").stderr
    table = Table("METRICS")
    assert rowhouse("apply", table.file).returncode == 0
    assert "only reads" in rowhouse("query", "DELETE FROM METRICS").stderr
    assert unordered(table.query("")) == unordered(table.records)
