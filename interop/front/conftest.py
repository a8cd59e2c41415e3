"""Two fronts of the cluster at ROWHOUSE_CLUSTER."""

import os
import subprocess
from collections.abc import Iterator
from typing import Any

import happybase
import psycopg
import pytest

COMMAND = [os.environ["ROWHOUSE"], "--db", os.environ["ROWHOUSE_CLUSTER"]]


class Front:
    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen([*COMMAND, "serve", "--free-ports", "--log=error"], stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        lines = iter(self.process.stdout.readline, "ready\n")
        self.addresses = {name: address for name, address in map(str.split, lines)}

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def sql(self) -> psycopg.Connection[Any]:
        return psycopg.connect(f"postgresql://{self.addresses['postgres']}/any", autocommit=True)

    def thrift(self) -> Any:
        host, port = self.addresses["thrift"].split(":")
        return happybase.Connection(host, int(port))

    @staticmethod
    def command(*words: str) -> None:
        subprocess.run([*COMMAND, *words], check=True)


@pytest.fixture
def fronts() -> Iterator[list[Front]]:
    both = [Front(), Front()]
    yield both
    for front in both:
        front.kill()
