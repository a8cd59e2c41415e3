"""What the suites share: the scale, the binary, and one HBase."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from .commands import say
from .figures import Figures
from .servers import HBASE_HEAP, LIKE_HBASE, Server

T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    rounds: int = 3
    rows: int = 200_000
    rekey_rows: int = 5_000_000
    seconds: float = 2
    long_seconds: float = 30
    # HBase's JIT compiler needs over a minute under load.
    jit_seconds: float = 72
    series_seconds: float = 600
    # How much of the other suites' data is used.
    share: float = 1
    peers: bool = True

    @property
    def in_rounds(self) -> str:
        return "1 round" if self.rounds == 1 else f"{self.rounds} rounds"


QUICK = Settings(
    rounds=1, rows=2000, rekey_rows=20_000, seconds=0.2, long_seconds=0.2, jit_seconds=1, series_seconds=1, share=0.01
)


class Rig:
    def __init__(self, settings: Settings, binary: Path) -> None:
        self.settings, self.binary = settings, binary
        self.running: Server | None = None
        self.is_hbase_warm = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_hbase()

    def hbase(self, figures: Figures, *settings: str, heap: str = HBASE_HEAP) -> Server:
        """The settings count only if none is running."""
        if not self.running:
            say("starting HBase")
            self.running = Server.hbase(*settings, heap=heap)
        version = self.running.ask(r"sed -n 's:.*<hbase>\(.*\)</hbase>.*:\1:p' interop/pom.xml | head -n 1")
        java = self.running.ask("java --version | awk 'NR == 1 { print $2 }'")
        figures.facts.versions.append(f"HBase {version} on Java {java}")
        return self.running

    def stop_hbase(self) -> None:
        if self.running:
            self.running.__exit__()
        self.running, self.is_hbase_warm = None, False

    @contextmanager
    def servers(self, figures: Figures) -> Iterator[list[Server]]:
        """A new Rowhouse and the one HBase. Both acknowledge a write once the system has it."""
        with Server.rowhouse(*LIKE_HBASE) as rowhouse:
            yield [rowhouse, self.hbase(figures)] if self.settings.peers else [rowhouse]

    def warm_up_seconds(self, server: Server) -> float:
        """For all the workloads together."""
        if server is not self.running:
            return 2 * self.settings.seconds
        was_warm, self.is_hbase_warm = self.is_hbase_warm, True
        return self.settings.jit_seconds / (4 if was_warm else 1)

    def rounds(self, players: Sequence[T]) -> Iterator[Sequence[T]]:
        """The players of each round, in opposite orders by turns."""
        for number in range(self.settings.rounds):
            say(f"round {number + 1}")
            yield players[::-1] if number % 2 else players
