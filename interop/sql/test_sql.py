"""Rowhouse must answer seeded statements as PostgreSQL does, whatever the designs of its tables."""

import csv
import datetime
import json
import math
import os
import re
import subprocess
from dataclasses import dataclass
from decimal import Decimal
from random import Random

import psycopg
import pytest
from statements import Generator, spelled
from tables import KINDS, ZONE, draw_table

SEEDS = range(*map(int, os.environ.get("ROWHOUSE_SEEDS", "0..4").split("..")))
ROUNDS = 6
QUERIES_PER_ROUND = 20
END = '{"end_of_answer":1}\n'


@dataclass
class Step:
    statement: str
    ordered: bool = False
    # After a mismatch here the tables may differ, so later answers say nothing.
    decisive: bool = False


def rowhouse(folder, *arguments):
    command = [os.environ["ROWHOUSE"], *arguments, "--db", "db"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def load(folder, postgres, table):
    (folder / "design.toml").write_text(table.design)
    with open(folder / "records.csv", "w", newline="") as file:
        csv.writer(file).writerows([list(KINDS), *table.records])
    done = rowhouse(folder, "load", "records.csv", "--design", "design.toml")
    assert done.returncode == 0, f"{table.design}\n{done.stderr}"
    postgres.execute(table.create())
    with postgres.cursor().copy(f"COPY {table.name} FROM STDIN") as copy:
        for record in table.records:
            copy.write_row(record)


def draw_steps(generator):
    for _ in range(ROUNDS):
        for _ in range(QUERIES_PER_ROUND):
            yield Step(*generator.query())
        for _ in range(2):
            write, table = generator.write()
            yield Step(write, decisive=True)
            yield Step(f"SELECT * FROM {table.name} /* after {write} */", decisive=True)


def answers(folder, steps):
    """Each step's rows, or its error as text. A process runs until a statement fails."""
    while steps:
        script = "".join(f"{spelled(step.statement, postgres=False)}; SELECT 1 AS end_of_answer;\n" for step in steps)
        (folder / "script.sql").write_text(script)
        done = rowhouse(folder, "query", "--file", "script.sql", "--format", "jsonl")
        *outputs, _ = done.stdout.split(END)
        for output in outputs:
            yield [list(json.loads(line, parse_float=Decimal).values()) for line in output.splitlines()]
        if len(outputs) < len(steps):
            yield f"exit {done.returncode}: " + " ".join(re.findall("(?:^error: |panicked at .*\n).*", done.stderr, re.M))[:300]
        steps = steps[len(outputs) + 1:]


def comparable(value):
    if isinstance(value, datetime.datetime):
        return value.astimezone(datetime.UTC)
    if isinstance(value, datetime.date):
        return value.isoformat()
    return Decimal(str(value)) if isinstance(value, float) else value


def same_value(ours, theirs, inexact):
    if inexact and isinstance(ours, Decimal) and isinstance(theirs, Decimal):
        return math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-9)
    # True equals 1 here, which is how a plain query gives it.
    return ours == theirs


def sort_key(row):
    return [(value is not None, isinstance(value, str), value) for value in row]


def difference(step, ours, cursor):
    """What is wrong with Rowhouse's answer, if anything."""
    if isinstance(ours, str):
        return ours
    columns = cursor.description or []
    theirs = [list(map(comparable, row)) for row in cursor.fetchall()] if columns else []
    for i, column in enumerate(columns):
        for row in ours:
            if column.type_display == "timestamptz" and row[i] is not None:
                row[i] = comparable(datetime.datetime.fromisoformat(row[i]))
    if not step.ordered:
        ours.sort(key=sort_key)
        theirs.sort(key=sort_key)
    # Rowhouse's `avg` and `/` give floats where PostgreSQL's give decimals.
    divides = "avg(" in step.statement or ") / 3 AS c3" in step.statement
    inexact = [column.type_display == "float8" or (divides and column.name == "c3") for column in columns]
    counts = f"Rowhouse has {len(ours)} rows and PostgreSQL {len(theirs)}"
    for our, their in zip(ours, theirs, strict=False):
        if len(our) != len(their) or not all(map(same_value, our, their, inexact)):
            return f"{counts}, first ({', '.join(map(str, our))}) against ({', '.join(map(str, their))})"
    return counts if len(ours) != len(theirs) else None


@pytest.mark.parametrize("seed", SEEDS)
def test_answers_are_those_of_postgresql(seed, tmp_path):
    rng = Random(seed)
    tables = [draw_table(rng, name) for name in ["ta", "tb", "tc"][: rng.randint(2, 3)]]
    steps = list(draw_steps(Generator(rng, tables)))
    mismatches = []
    with psycopg.connect(os.environ["POSTGRES"], autocommit=True, options=f"-c timezone={ZONE} -c jit=off") as postgres:
        for table in tables:
            load(tmp_path, postgres, table)
        for step, ours in zip(steps, answers(tmp_path, steps), strict=True):
            try:
                cursor = postgres.execute(spelled(step.statement, postgres=True))
            except psycopg.errors.FeatureNotSupported:
                # PostgreSQL cannot plan every FULL JOIN, and then has no answer to compare.
                assert "FULL JOIN" in step.statement
                continue
            if wrong := difference(step, ours, cursor):
                mismatches.append(f"{spelled(step.statement, postgres=False)}\n  => {wrong}")
                if step.decisive:
                    break
    if mismatches:
        pytest.fail("\n\n".join([*mismatches, *(table.design for table in tables)]), pytrace=False)
