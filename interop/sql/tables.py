"""Seeded tables: the same fields in each, under another design and with other records."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from random import Random

ZONE = "America/New_York"
# The fields of each kind. Keys name only the REQUIRED ones, and `id` alone tells records apart.
FIELDS = {
    "int": ["id", "k", "n"],
    "text": ["s", "w"],
    "time": ["t", "u"],
    "decimal": ["m"],
    "float": ["f"],
    "bool": ["b"],
    "date": ["d"],
}
KINDS = {field: kind for kind, fields in FIELDS.items() for field in fields}
REQUIRED = ["id", "k", "s", "t"]
POSTGRES_TYPES = {"int": "bigint", "time": "timestamptz", "decimal": "numeric(38, 2)"}
DESIGN_TYPES = {"time": f'{{ type = "datetime", zone = "{ZONE}" }}', "decimal": '"decimal(2)"'}
WORDS = ["a", "ab", "abc", "Ab", "b", "b c", " b", "ba", "a%", "a_c", "o'k", "é", "東京", "z-1"]
# The clocks go forward, the clocks go back, and a year ends.
MOMENTS = [datetime(*hour, tzinfo=UTC) for hour in [(2024, 3, 10, 7), (2024, 11, 3, 6), (2024, 1, 1, 5)]]
# Each key, and the fields that it names.
KEYS = {
    "id": "id",
    "salt(4), desc(id)": "id",
    "k, id": "k, id",
    "desc(k), s, id": "k, s, id",
    "bucket(3, s), s, desc(t), id": "s, t, id",
    "salt(3), t, id": "t, id",
    "day(t), k, id": "t, k, id",
    "k, desc(hour(t)), id": "k, t, id",
    "s, month(t) | t, id": "s, t, id",
    "k | desc(id)": "k, id",
    "reverse(s), id": "s, id",
    "md5(k), t, id": "k, t, id",
    "s, desc(t), unique()": "s, t",
    "bucket(4, k), k, unique()": "k",
}
COPIES = ['"s, k"', '"desc(t)"', '"salt(2), k, t"', '{ key = "id", fields = [] }', '{ key = "k", fields = ["m"] }']


def value(rng: Random, kind: str) -> str:
    """Values repeat, so that joins match. Floats are quarters, so that their sums are exact."""
    match kind:
        case "int":
            return str(rng.randint(-3, 12))
        case "text":
            return rng.choice(WORDS)
        case "decimal":
            return f"{rng.randint(-20, 60) * 0.35:.2f}"
        case "float":
            return str(rng.randint(-20, 60) / 4)
        case "bool":
            return rng.choice(["true", "false"])
    step = rng.choice([timedelta(minutes=30), timedelta(hours=6), timedelta(days=1), timedelta(seconds=1000.25)])
    time = rng.choice(MOMENTS) + rng.randint(-5, 5) * step
    return str(time.date() if kind == "date" else time)


def record(rng: Random, number: int) -> list[str | None]:
    rest = list(KINDS.items())[1:]
    return [str(number), *(value(rng, kind) if name in REQUIRED or rng.random() < 0.8 else None for name, kind in rest)]


@dataclass
class Table:
    name: str
    design: str
    # None under unique(), where no record conflicts with another.
    identity: str | None
    records: list[list[str | None]]

    def create(self) -> str:
        """The same table in PostgreSQL."""
        columns = [f"{name} {POSTGRES_TYPES.get(kind, kind)}" for name, kind in KINDS.items()]
        if self.identity:
            columns.append(f"PRIMARY KEY ({self.identity})")
        return f"CREATE TEMPORARY TABLE {self.name} ({', '.join(columns)})"


def draw_table(rng: Random, name: str) -> Table:
    key, named = rng.choice(list(KEYS.items()))
    lines = [f'table = "{name}"', f'key = "{key}"']
    if "t" in named and rng.random() < 0.4:
        lines.append(f'table_per = "{rng.choice(["year", "month"])}(t)"')
    lines.append("[fields]")
    lines += [f"{field} = " + DESIGN_TYPES.get(kind, f'"{kind}"') for field, kind in KINDS.items()]
    lines.append("[copies]")
    lines += [f"copy{i} = {copy}" for i, copy in enumerate(rng.sample(COPIES, rng.randint(0, 2)))]
    records = [record(rng, number) for number in range(rng.choice([12, 100, 250]))]
    return Table(name, "\n".join(lines), None if "unique" in key else named, records)
