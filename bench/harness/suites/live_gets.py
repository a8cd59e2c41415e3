"""Gets from a table with a salt that its clients do not see, against a plain table"""

from ..figures import OURS, Comparison, Figures
from ..records import BATCHES, TABLES, costs, served
from ..rig import Rig

USES_HBASE = False
MOST_COST = 1.1
# How often a turn reads each row. CPU time is counted in ticks of 10 ms, and the target is close.
LAPS = {1: 2, 100: 10}


def measure(rig: Rig, figures: Figures) -> None:
    rows = rig.settings.rows
    with served(rig, figures) as records:
        for name in TABLES.values():
            records.client.ask(f"create {name}")
            records.client.ask(f"put {name} {rows} 100")
        records.rowhouse("rekey", "--table", TABLES[OURS], "--salt", 16)
        for name in TABLES.values():
            records.rowhouse("compact", name)
            for batch in BATCHES:  # For the cache, and the client's JIT compiler.
                records.client.ask(f"get {name} {rows} {batch}")
        records.server.settle()
        for order in rig.rounds(list(TABLES)):
            for batch in BATCHES:
                for player in order:
                    records.turn("A get", player, "get", LAPS[batch] * rows, batch)


def show(figures: Figures) -> str:
    return costs(figures, MOST_COST)


def compare(figures: Figures) -> list[Comparison]:
    return []
