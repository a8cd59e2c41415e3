"""pgbench's prepared statements and COPY of the flights, against PostgreSQL"""

import math
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from .. import flights_file
from ..commands import Done, require, timed
from ..figures import Comparison, Figures
from ..markdown import by_engine
from ..rig import Rig
from ..servers import Server
from . import flights

USES_HBASE = False
POSTGRES = "PostgreSQL"
STATEMENTS, RECORDS = "statements a second", "records a second"
KEYED, NEWEST, INSERT, COPY = "A keyed select", "The newest 20 of a customer", "An insert with an index", "COPY of the flights"
LEAST_LEAD, LEAST_COPY_LEAD = 1.5, 3
CLIENTS = 8
ORDERS_EACH = 100
MEMORY_GIB = 3
UNSYNCED, SYNCED = "not synced", "synced"
# Rowhouse's `--sync`, and PostgreSQL's `synchronous_commit`.
DURABILITIES = {UNSYNCED: ("os", "off"), SYNCED: ("disk", "on")}

CREATE_ORDERS = (
    "CREATE TABLE orders (id bigint PRIMARY KEY, customer bigint NOT NULL, placed timestamptz NOT NULL,"
    " total numeric(10, 2), note text)",
    # With INCLUDE both indexes hold the same, and both answer without the table.
    "CREATE INDEX by_customer ON orders (customer, placed DESC) INCLUDE (id, total)",
)
CREATE_FLIGHTS = flights.create_table(
    {"int": "bigint", "text": "text", "datetime": "timestamptz"}, f", PRIMARY KEY ({flights.KEY})"
)
# Each script, and the id in the last row of its answer.
READS = {
    KEYED: ("\\set wanted random(0, :orders - 1)\nSELECT * FROM orders WHERE id = :wanted", ":wanted"),
    NEWEST: (
        "\\set wanted random(0, :customers - 1)\n"
        "SELECT id, placed, total FROM orders WHERE customer = :wanted ORDER BY placed DESC LIMIT 20",
        ":orders - 20 * :customers + :wanted",
    ),
}
INSERTS = rf"""
\set n :n + 1
\set id :orders + :n * {CLIENTS} + :client_id
\set customer random(0, :customers - 1)
\set total random(1, 500)
INSERT INTO orders VALUES (:id, :customer, now(), :total, 'Leave it with the neighbour on the left')
"""


@dataclass
class Player:
    server: Server
    port: str
    customers: int

    @property
    def orders(self) -> int:
        return self.customers * ORDERS_EACH

    @property
    def address(self) -> str:
        return f"host=127.0.0.1 port={self.port} user=postgres dbname=postgres sslmode=disable"

    def psql(self, *commands: str) -> Done:
        return timed("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", *(f"--command={it}" for it in commands), self.address)

    def pgbench(self, script: str, seconds: int) -> tuple[int, float]:
        """How many statements ran, and how many a second."""
        file = self.server.folder / "script.sql"
        file.write_text(f"{script}\n")
        variables = [f"-Dorders={self.orders}", f"-Dcustomers={self.customers}", "-Dn=0"]
        output = timed("pgbench", "-n", "-Mprepared", f"-c{CLIENTS}", f"-T{seconds}", *variables, "-f", file, self.address).output
        require(not re.search(r"failed transactions: [1-9]", output), f"statements failed:\n{output}")
        return int(re.findall(r"processed: (\d+)", output)[0]), float(re.findall(r"tps = ([\d.]+)", output)[0])

    def settle(self) -> None:
        """So that what it has put off falls in no one's turn."""
        if self.server.name == POSTGRES:
            self.psql("VACUUM ANALYZE", "CHECKPOINT")
        self.server.settle()

    def load_orders(self, data: Path) -> None:
        self.psql(*CREATE_ORDERS, rf"\copy orders FROM '{data}' CSV")
        self.settle()

    def drop(self, table: str) -> None:
        self.psql(f"DROP TABLE {table}")
        self.settle()


@contextmanager
def players(rig: Rig, durability: str, customers: int) -> Iterator[list[Player]]:
    sync, synchronous_commit = DURABILITIES[durability]
    with ExitStack() as stack:
        ours = stack.enter_context(Server.rowhouse("--pg-port=0", f"--sync={sync}", f"--memory={MEMORY_GIB}GiB"))
        found = [Player(ours, ours.ask("address_of postgres").split(":")[1], customers)]
        if rig.settings.peers:
            peer = stack.enter_context(Server(POSTGRES))
            port = peer.ask("free_port")
            syncing = ["--fsync=on", f"--synchronous_commit={synchronous_commit}"]
            room = [f"--shared_buffers={MEMORY_GIB}GB", "--max_wal_size=8GB"]
            peer.do("start_postgres", "--listen_addresses=127.0.0.1", f"--port={port}", *syncing, *room)
            stack.callback(peer.do, "stop", "postgres", "INT")
            found.append(Player(peer, port, customers))
        yield found


def write_orders(file: Path, customers: int) -> None:
    """The customers take turns, a second apart."""
    with file.open("w") as out:
        for id in range(customers * ORDERS_EACH):
            placed = datetime.fromtimestamp(1_700_000_000 + id, UTC).isoformat()
            print(id, id % customers, placed, f"{id * 7919 % 50_000 / 100:.2f}", f"Order {id:033}", sep=",", file=out)


def turn_seconds(rig: Rig) -> int:
    """pgbench takes only whole ones."""
    return math.ceil(2.5 * rig.settings.seconds)


def time_reads(rig: Rig, figures: Figures, both: list[Player], orders: Path) -> None:
    for player in both:
        player.load_orders(orders)
        for script, last in READS.values():
            # A wrong answer divides by zero, which ends pgbench. This also warms the server up.
            player.pgbench(f"\\set id -1\n{script} \\aset\n\\set right 1 / CASE WHEN :id = {last} THEN 1 ELSE 0 END", 1)
    for order in rig.rounds(both):
        for work, (script, _) in READS.items():
            for player in order:
                figures.add(STATEMENTS, work, player.server.name, player.pgbench(script, turn_seconds(rig))[1])
    for player in both:
        player.drop("orders")


def time_inserts(rig: Rig, figures: Figures, both: list[Player], work: str, orders: Path) -> None:
    for order in rig.rounds(both):
        for player in order:
            player.load_orders(orders)
            inserted, rate = player.pgbench(INSERTS, turn_seconds(rig))
            figures.add(STATEMENTS, work, player.server.name, rate)
            counted = player.psql("SELECT count(note) FROM orders", "SELECT count(*) FROM orders WHERE customer >= 0")
            expected = str(player.orders + inserted)
            require(counted.output.split() == [expected] * 2, f"there should be {expected} orders, but: {counted.output}")
            player.drop("orders")


def time_copies(rig: Rig, figures: Figures, both: list[Player], work: str, data: Path, records: int) -> None:
    answers = set()
    for order in rig.rounds(both):
        for player in order:
            player.psql(CREATE_FLIGHTS)
            done = player.psql(rf"\copy flights FROM '{data}' (FORMAT csv, HEADER, NULL 'NA')")
            figures.add(RECORDS, work, player.server.name, records / done.seconds)
            answers.add(player.psql(flights.CONTENT_SQL, flights.GROUPED_SQL, flights.KEYED_SQL).output)
            player.drop("flights")
    require(len(answers) == 1, f"the answers differ: {answers}")
    require(min(answers).startswith(f"{records}|"), f"{records} records were not stored: {answers}")


def measure(rig: Rig, figures: Figures) -> None:
    customers = math.ceil(rig.settings.rows / ORDERS_EACH)
    with tempfile.TemporaryDirectory() as name:
        orders, data = Path(name, "orders.csv"), Path(name, "flights.csv")
        write_orders(orders, customers)
        records = flights_file.write(data, 1, rig.settings.share)
        sizes = f"{customers * ORDERS_EACH:,} orders and {records:,} flights"
        figures.facts.scale = f"{sizes}, {CLIENTS} connections, {rig.settings.in_rounds} of {turn_seconds(rig)} s"
        for durability in DURABILITIES:
            with players(rig, durability, customers) as both:
                if durability == UNSYNCED:  # Neither the version nor the reads depend on it.
                    for peer in both[1:]:
                        figures.facts.versions.append(f"{POSTGRES} {peer.psql('SHOW server_version').output.split()[0]}")
                    time_reads(rig, figures, both, orders)
                time_inserts(rig, figures, both, f"{INSERT}, {durability}", orders)
                time_copies(rig, figures, both, f"{COPY}, {durability}", data, records)


def show(figures: Figures) -> str:
    return by_engine(figures, [STATEMENTS, RECORDS])


def compare(figures: Figures) -> list[Comparison]:
    return [
        Comparison(work, POSTGRES, figures.lead(measure, work, POSTGRES), target)
        for measure, target in ((STATEMENTS, LEAST_LEAD), (RECORDS, LEAST_COPY_LEAD))
        for work in figures.works(measure)
    ]
