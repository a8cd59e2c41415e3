"""Servers on free loopback ports, started by interop/lab.sh, and what their processes use."""

import os
import re
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from .commands import ROOT, require
from .figures import OURS

HBASE = "HBase"
HBASE_HEAP = "4g"
# As much as HBase gives its cache and memstores of that heap.
LIKE_HBASE = ("--sync", "os", "--memory", "3GiB")


class Dialogue:
    """A process that answers lines, and ends with its input."""

    def __init__(self, *command: str) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=ROOT)

    def ask(self, line: str) -> str:
        assert self.process.stdin and self.process.stdout
        print(line, file=self.process.stdin, flush=True)
        answer: str = self.process.stdout.readline()
        require(answer, f"no answer to: {line}")
        return answer.rstrip("\n")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()


class Lab(Dialogue):
    """A shell with lab.sh. Its folder and whatever it has launched go when it ends."""

    def __init__(self) -> None:
        # The last step keeps the shell from telling of each process that it ends.
        script = 'source interop/lab.sh; while read -r line; do eval "$line"; done; exec 2> /dev/null'
        super().__init__("bash", "-c", script)
        self.folder = Path(self.ask('echo "$work"'))

    def do(self, *words: object) -> None:
        self.ask(f"{shlex.join(map(str, words))} >&2 < /dev/null; echo")

    def java(self, *sources: Path) -> list[str]:
        """Compiles the sources, and returns the command that runs them or any class of HBase."""
        self.do("use_java", *sources)
        return self.ask(r"""printf '%s\t' "${jvm[@]}"; echo""").split("\t")[:-1]


@dataclass
class Usage:
    cpu_seconds: float = 0
    peak_mib: float = 0


class Server(Lab):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    @classmethod
    def rowhouse(cls, *flags: str, name: str = OURS) -> Self:
        server = cls(name)
        server.do("start_rowhouse", *flags)
        return server

    @classmethod
    def hbase(cls, *settings: str, heap: str = HBASE_HEAP) -> Self:
        server = cls(HBASE)
        server.java()
        server.do("export", f"HBASE_HEAP={heap}")
        server.do("start_hbase", "hbase.thrift.info.port=-1", *settings)
        return server

    @classmethod
    def front(cls, cluster: "Server") -> Self:
        server = cls(OURS)
        server.do("export", f"SERVED=hbase://{cluster.zookeeper()}")
        server.do("start_rowhouse")
        return server

    def zookeeper(self) -> str:
        return self.ask('echo "$zookeeper"')

    def db(self) -> str:
        return f"--db=hbase://{self.zookeeper()}"

    def processes(self) -> list[Path]:
        return [Path("/proc", pid) for pid in self.ask('echo "${pids[@]}"').split()]

    def counter(self, file: str, name: str) -> int:
        """The sum over its processes of a line of /proc/PID/FILE."""
        texts = ((process / file).read_text() for process in self.processes())
        return sum(int(re.findall(rf"^{name}:\s*(\d+)", text, re.M)[0]) for text in texts)

    def cpu_seconds(self) -> float:
        stats = ((process / "stat").read_text().rpartition(")")[2].split() for process in self.processes())
        return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")

    def settle(self) -> float:
        """Waits a little for its flushes, compactions and collections, and returns its CPU time."""
        now = self.cpu_seconds()
        for _ in range(100):
            time.sleep(0.1)
            before, now = now, self.cpu_seconds()
            if now - before < 0.025:
                break
        return now

    @contextmanager
    def turn(self) -> Iterator[Usage]:
        """The work that a turn leaves behind counts towards its CPU time, and not against the next."""
        for process in self.processes():
            (process / "clear_refs").write_text("5")  # Resets the peak of its memory.
        usage, before = Usage(), self.cpu_seconds()
        yield usage
        usage.cpu_seconds = max(self.settle() - before, 1 / os.sysconf("SC_CLK_TCK"))
        usage.peak_mib = self.counter("status", "VmHWM") / 1024
