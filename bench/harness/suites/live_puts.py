"""Puts into a table with a copy, against a plain table"""

from ..commands import require
from ..figures import OURS, Comparison, Figures
from ..records import BATCHES, PLAIN, TABLES, Records, costs, served
from ..rig import Rig

USES_HBASE = False
MOST_COST = 2.5
# In this order. Each update gives its record another owner, and so moves it in the copy.
WORKS = {"A new record": "put", "An update of all fields": "put", "An update of the copy's key alone": "own"}
FIELDS = ["id", "owner", *(f"field{number}" for number in range(10))]
DESIGN = f"""
table = "{TABLES[OURS]}"
key = "id"
layout = "text"
fields = {{ {", ".join(f'{name} = "text"' for name in FIELDS)} }}
families.d.compression = "none"
copies.by_owner = "owner, id"
"""


def renew_tables(records: Records) -> None:
    for name in TABLES.values():
        if f"\n{name}," in records.rowhouse("tables", "--format=csv"):
            records.rowhouse("drop", name)
    design = records.server.folder / "design.toml"
    design.write_text(DESIGN)
    records.rowhouse("apply", design)
    records.client.ask(f"create {TABLES[PLAIN]}")


def measure(rig: Rig, figures: Figures) -> None:
    rows = rig.settings.rows
    with served(rig, figures) as records:
        renew_tables(records)
        for name in TABLES.values():  # For the client's JIT compiler.
            for batch in BATCHES:
                records.client.ask(f"put {name} {rows // 2} {batch}")
        for order in rig.rounds(list(TABLES)):
            for batch in BATCHES:
                renew_tables(records)
                records.server.settle()
                for title, work in WORKS.items():
                    for player in order:
                        records.turn(title, player, work, rows, batch)
                counted = records.rowhouse("query", f"SELECT count(field9) FROM {TABLES[OURS]}", "--format=csv")
                require(counted.split()[-1] == str(rows), f"there should be {rows} records, but: {counted}")
                # It fails if the copy differs from the table.
                records.rowhouse("verify", TABLES[OURS])


def show(figures: Figures) -> str:
    return costs(figures, MOST_COST)


def compare(figures: Figures) -> list[Comparison]:
    return []
