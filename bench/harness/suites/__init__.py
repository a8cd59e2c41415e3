"""Each suite is a module with the members of `Suite`."""

from typing import Protocol

from ..figures import Comparison, Figures
from ..rig import Rig
from . import (
    analytics,
    cap,
    cluster,
    cold,
    embedded,
    flights,
    front,
    growth,
    isolation,
    keys,
    live_gets,
    live_puts,
    live_rekey,
    native,
    postgres,
    scale,
    series,
    spill,
    sync,
    tails,
    thrift,
    tpch,
    ycsb,
)


class Suite(Protocol):
    USES_HBASE: bool

    def measure(self, rig: Rig, figures: Figures) -> None: ...

    def show(self, figures: Figures) -> str:
        """Its tables."""

    def compare(self, figures: Figures) -> list[Comparison]:
        """Its lines of the summary."""


# In the order in which they run, so that HBase starts once and is gone for the rest.
SUITES: dict[str, Suite] = {
    "ycsb": ycsb,
    "native": native,
    "tails": tails,
    "thrift": thrift,
    "cluster": cluster,
    "front": front,
    "cold": cold,
    "embedded": embedded,
    "flights": flights,
    "analytics": analytics,
    "tpch": tpch,
    "spill": spill,
    "postgres": postgres,
    "sync": sync,
    "scale": scale,
    "growth": growth,
    "isolation": isolation,
    "cap": cap,
    "keys": keys,
    "live_puts": live_puts,
    "live_gets": live_gets,
    "live_rekey": live_rekey,
    "series": series,
}
