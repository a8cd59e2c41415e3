"""YCSB through HBase's Java client, against HBase"""

from ..commands import ROOT
from ..figures import Comparison, Figures
from ..markdown import by_measure
from ..mixes import CLIENTS, CPU, LOAD, P99, RATE, Outcome, drop, race, warm_up
from ..rig import Rig
from ..servers import HBASE, Dialogue, Lab, Server

USES_HBASE = True
SOURCES = [ROOT / "bench" / "harness" / "java" / name for name in ("Ycsb.java", "Binding.java", "Timeline.java")]


class JavaClient(Dialogue):
    def empty(self, server: Server) -> None:
        self.ask(f"{server.zookeeper()} create")

    def run(self, server: Server, work: str, seconds: float) -> Outcome:
        operations, took, p99_us = self.ask(f"{server.zookeeper()} {work} {seconds}").split()
        # A buffered put mostly returns before any server has seen it.
        return Outcome(int(operations), float(took), None if work == LOAD else float(p99_us))

    def verify(self, server: Server) -> None:
        self.ask(f"{server.zookeeper()} verify")


def measure(rig: Rig, figures: Figures) -> None:
    rows, seconds = rig.settings.rows, rig.settings.seconds
    figures.facts.scale = f"{rows:,} rows, {CLIENTS} threads, {rig.settings.in_rounds} of {seconds:g} s"
    with rig.servers(figures) as servers, Lab() as lab:
        with JavaClient(*lab.java(*SOURCES), "-Xmx2g", "Ycsb", str(rows), str(CLIENTS)) as client:
            warm_up(rig, client, servers)
            race(rig, figures, client, servers, seconds)
        for server in servers:
            drop(rig, server, "usertable")


def show(figures: Figures) -> str:
    return by_measure(figures, [CPU, RATE, P99], HBASE)


def compare(figures: Figures) -> list[Comparison]:
    cpu = "Under YCSB through the Java client, HBase takes {} times Rowhouse's server CPU."
    return [
        Comparison("YCSB, Java client: server CPU", HBASE, figures.mean_lead(CPU, HBASE), 10, headline=cpu),
        Comparison("YCSB, Java client: server CPU, at worst", HBASE, figures.least_lead(CPU, HBASE), 6),
        Comparison("YCSB, Java client: throughput", HBASE, figures.mean_lead(RATE, HBASE), 1.6),
        Comparison("YCSB, Java client: p99, at worst", HBASE, figures.least_lead(P99, HBASE), 1),
    ]
