"""Ten minutes of every heavy kind of work at once, under a hard cap of 1.25 times --memory"""

import base64
import http.client
import json
import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import happybase

from ..commands import Failure, require, say, timed
from ..figures import OURS, Comparison, Figures
from ..markdown import table
from ..mixes import MEMORY, bench
from ..rig import Rig
from ..servers import Server

USES_HBASE = False
MIB = 1 << 20
BUDGET, CAP = 512 * MIB, 640 * MIB
# With its keys and framing, a request of this much is just under the limit.
LARGEST = 63 * MIB
ORDERS = 2_000_000
DONE, REFUSED = "done", "told to try again"
DESIGN = 'table = "orders"\nkey = "{}"\nfields = {{ id = "int", customer = "int", note = "text" }}\n'
KEYS = ("salt(4), id", "salt(8), id")


class TryAgain(Exception):
    """The server has no memory for it now."""


def psql(server: Server, *commands: str) -> list[str]:
    address = f"postgresql://postgres@{server.ask('address_of postgres')}/postgres?sslmode=disable"
    return ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", *(f"--command={it}" for it in commands), address]


def load_orders(rig: Rig, server: Server, count: int) -> None:
    design, data = server.folder / "orders.toml", server.folder / "orders.csv"
    design.write_text(DESIGN.format(KEYS[0]))
    with data.open("w") as out:
        out.write("id,customer,note\n")
        out.writelines(f"{id},{id * 7919 % 1000},{os.urandom(40).hex()}\n" for id in range(count))
    timed(rig.binary, "--db", server.folder / "db", "load", data, "--design", design)


@contextmanager
def control_group() -> Iterator[Path]:
    """Within that of this process, which takes root. The kernel kills what outgrows it."""
    groups = Path("/proc/self/cgroup").read_text()
    older = re.search(r":memory:/(.*)", groups)
    parent = Path("/sys/fs/cgroup/memory", older[1]) if older else Path("/sys/fs/cgroup")
    group = parent / f"rowhouse-{os.getpid()}"
    group.mkdir()
    try:
        (group / ("memory.limit_in_bytes" if older else "memory.max")).write_text(str(CAP))
        (group / ("memory.swappiness" if older else "memory.swap.max")).write_text("0")
        yield group
    finally:
        group.rmdir()


class Work:
    """Each kind of work does its step of a number, and remembers what was acknowledged."""

    def __init__(self, rig: Rig, server: Server) -> None:
        self.command = (rig.binary, "--db", server.folder / "db")
        self.design = server.folder / "orders.toml"
        self.orders = round(ORDERS * rig.settings.share)
        self.inserted = 0
        self.rest, self.thrift = (server.ask(f"address_of {name}") for name in ("rest", "thrift"))
        self.psql = psql(server)
        self.value = os.urandom(MIB)
        # By row: the last step that wrote it.
        self.written: dict[str, int] = {}
        script = server.folder / "script"
        script.write_text("create 'large', 'f'")
        timed(*self.command, "shell", script)
        load_orders(rig, server, self.orders)

    def http(self, method: str, path: str, body: str | None = None) -> bytes:
        connection = http.client.HTTPConnection(self.rest)
        connection.request(method, path, body, {"Content-Type": "application/json", "Accept": "application/json"})
        with connection.getresponse() as reply:
            said = reply.read()
        if reply.status == 503:
            raise TryAgain
        require(reply.status == 200, f"{method} {path}: {reply.status} {said[:300]!r}")
        return said

    def put_json(self, row: str, step: int, cells: dict[str, bytes]) -> None:
        def coded(raw: bytes) -> str:
            return base64.b64encode(raw).decode()

        listed = [{"column": coded(f"f:{name}".encode()), "$": coded(value)} for name, value in cells.items()]
        listed.append({"column": coded(b"f:step"), "$": coded(str(step).encode())})
        self.http("PUT", "/large/rows", json.dumps({"Row": [{"key": coded(row.encode()), "Cell": listed}]}))
        self.written[row] = step

    def sql(self, text: str) -> int:
        """The lines of its answer. They go to a file, since this process pauses for longer than a client may."""
        with tempfile.TemporaryFile() as out:
            psql = subprocess.run([*self.psql, f"--command={text}"], stdout=out, stderr=subprocess.PIPE, check=False)
            out.seek(0)
            lines, said = sum(1 for _ in out), psql.stderr.decode()
        if "try again" in said:
            raise TryAgain
        require(psql.returncode == 0, f"{text[:80]}: {said}")
        return lines

    def largest_json(self, step: int) -> None:
        self.put_json("json", step, {str(n): self.value for n in range(LARGEST // MIB * 3 // 4)})

    def largest_thrift(self, step: int) -> None:
        host, port = self.thrift.split(":")
        cells = {f"f:{n}".encode(): self.value for n in range(LARGEST // MIB)}
        connection = happybase.Connection(host, int(port))
        try:
            connection.table("large").put(b"thrift", {**cells, b"f:step": str(step).encode()})
        except Exception as error:
            raise TryAgain if "try again" in str(error) else error from error
        finally:
            connection.close()
        self.written["thrift"] = step

    def wide_row(self, step: int) -> None:
        first = step % 4 * 100_000
        self.put_json("wide", step, {str(n): self.value[n : n + 50] for n in range(first, first + 100_000)})
        cells = self.http("GET", "/large/wide").count(b'"column"')
        require(cells > first + 100_000, f"the wide row has {cells} cells")

    def large_get(self, _: int) -> None:
        if "json" in self.written:
            require(len(self.http("GET", "/large/json")) > LARGEST * 0.9, "the large row is cut short")

    def sort(self, _: int) -> None:
        lines = self.sql(f"COPY (SELECT * FROM orders WHERE id < {self.orders} ORDER BY note) TO STDOUT")
        require(lines == self.orders, f"a sort gave {lines} rows")

    def insert(self, _: int) -> None:
        self.sql(f"INSERT INTO orders VALUES ({self.orders + self.inserted}, 0, 'late')")
        self.inserted += 1

    def rekey(self, step: int) -> None:
        self.design.write_text(DESIGN.format(KEYS[(step + 1) % 2]))
        try:
            timed(*self.command, "rekey", self.design, "--yes")
        except Failure as failure:
            raise TryAgain if "try again" in str(failure) else failure from failure

    def verify(self) -> None:
        count = timed(*self.command, "query", "SELECT count(note) FROM orders", "--format=csv").output.split()[-1]
        require(int(count) == self.orders + self.inserted, f"{count} orders are left of {self.orders + self.inserted}")
        for row, step in self.written.items():
            self.design.write_text(f"get 'large', '{row}', 'f:step'")
            said = timed(*self.command, "shell", self.design).output
            require(f"value={step}\n" in said, f"step {step} of {row} is lost: {said}")


def troubles(server: Server) -> str:
    lines = (server.folder / "rowhouse.log").read_text().splitlines()
    return "\n".join([line for line in lines if not re.search(r" INFO | slow \w+ call", line)][-20:])


def measure(rig: Rig, figures: Figures) -> None:
    seconds, connections = rig.settings.series_seconds, round(2000 * rig.settings.share)
    figures.facts.scale = f"One run of {seconds:g} s, with {connections:,} connections"
    has_ended = threading.Event()

    def repeat(title: str, do: Callable[[int], None]) -> None:
        done = refused = 0
        while not has_ended.wait(1) or not done:
            try:
                do(done)
                done += 1
            except TryAgain:
                refused += 1
            except Exception as error:
                # The client of YCSB goes on trying for minutes after a server's death.
                say(f"{title}: {error}\n{troubles(server)}")
                raise
        figures.add(DONE, title, OURS, done)
        figures.add(REFUSED, title, OURS, refused)

    with control_group() as group, Server.rowhouse(f"--memory={BUDGET}") as server, ThreadPoolExecutor(16) as pool:
        (group / "cgroup.procs").write_text(server.processes()[0].name)
        work = Work(rig, server)
        bench(rig, server, "load", rows=rig.settings.rows)
        kinds = [
            ("The largest put, in JSON", work.largest_json),
            ("The largest put, in Thrift", work.largest_thrift),
            ("A get of 47 MiB, in JSON", work.large_get),
            ("A put of 100,000 columns, and a get of 400,000", work.wide_row),
            *[("A sort of all orders", work.sort)] * 4,
            ("An insert of an order", work.insert),
            ("A rekey of the orders", work.rekey),
        ]
        running = [pool.submit(repeat, *kind) for kind in kinds]
        try:
            done = bench(rig, server, "a", seconds=seconds, rate=1000, clients=connections, connections=connections)
        except Failure as failure:
            raise Failure(f"{failure}\n{troubles(server)}") from None
        finally:
            has_ended.set()
        for kind in running:
            kind.result()
        figures.add(DONE, "A get or an update of YCSB", OURS, done.operations)
        figures.add(MEMORY, "All", OURS, server.counter("status", "VmHWM") / 1024)
        server.do("stop", "rowhouse", "KILL")
        time.sleep(1)
        work.verify()


def show(figures: Figures) -> str:
    rows = ([work, *(f"{sum(figures.get(it, work)):,.0f}" for it in (DONE, REFUSED))] for work in figures.works(DONE))
    return (
        f"{table(['', 'Done', 'Told to try again'], rows)}\n\n"
        f"At most {figures.get(MEMORY, 'All')[0]:.0f} MiB were resident, and nothing that was acknowledged was lost."
    )


def compare(figures: Figures) -> list[Comparison]:
    return []
