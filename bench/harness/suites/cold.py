"""YCSB on ten times as much data as the servers have memory for, against HBase"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from statistics import geometric_mean

from ..figures import Comparison, Figures
from ..markdown import by_measure
from ..mixes import CLIENTS, CPU, LOAD, MIXES, P99, RATE, take_turn
from ..rig import Rig
from ..servers import HBASE, Server
from .native import NativeClient

USES_HBASE = False  # It starts one of its own.
MEMORY_MIB = 256
# Its block cache and its memstores get an eighth of the heap each.
HBASE_HEAP = f"{4 * MEMORY_MIB}m"
HBASE_SETTINGS = ("hfile.block.cache.size=0.125", "hbase.regionserver.global.memstore.size=0.125")
ROW_BYTES = 1000
EVICTION_SECONDS = 0.5


@contextmanager
def uncached(server: Server) -> Iterator[None]:
    """Keeps dropping the server's files from the system's cache, which would otherwise hold them all."""
    has_ended = threading.Event()

    def evict() -> None:
        while not has_ended.is_set():
            for folder, _, names in os.walk(server.folder):
                for name in names:
                    with suppress(OSError), open(os.path.join(folder, name), "rb") as file:
                        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            has_ended.wait(EVICTION_SECONDS)

    thread = threading.Thread(target=evict)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()


def measure(rig: Rig, figures: Figures) -> None:
    rows = round(10 * (MEMORY_MIB << 20) / ROW_BYTES * rig.settings.share)
    seconds = rig.settings.long_seconds / 3
    figures.facts.scale = f"{rows:,} rows, {CLIENTS} clients, {rig.settings.in_rounds} of {seconds:g} s after one load"
    client = NativeClient(rig, lambda _: rows)
    rig.stop_hbase()
    with Server.rowhouse("--sync=os", f"--memory={MEMORY_MIB}MiB") as ours:
        servers = [ours, rig.hbase(figures, *HBASE_SETTINGS, heap=HBASE_HEAP)] if rig.settings.peers else [ours]
        for server in servers:
            take_turn(figures, client, server, LOAD, seconds)
            client.verify(server)
            for mix in MIXES:  # For the JIT compiler, and for the compactions that the load has left.
                client.run(server, mix, seconds / 2)
        for order in rig.rounds(servers):
            for mix in sorted(MIXES):
                for server in order:
                    with uncached(server):
                        take_turn(figures, client, server, mix, seconds)
    rig.stop_hbase()


def show(figures: Figures) -> str:
    return by_measure(figures, [RATE, CPU, P99], HBASE)


def compare(figures: Figures) -> list[Comparison]:
    leads = [figures.lead(RATE, mix, HBASE) for mix in MIXES]
    return [Comparison("YCSB beyond memory: throughput", HBASE, [geometric_mean(it) for it in zip(*leads, strict=True)])]
