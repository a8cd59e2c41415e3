"""Emits the clients of test_clients.py, and gives the Java ones the interface of the Python ones."""

import importlib
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import happybase
import pytest
from driver import EPOCH, READERS, WRITERS

FOLDER = Path(os.environ["CLIENTS_FOLDER"])


def rowhouse(*arguments: str | Path) -> str:
    command = [os.environ["ROWHOUSE"], "--db", os.environ["DB"], *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def word(value: Any) -> str:
    return WRITERS[type(value)](value)


def words(record: dict[str, Any]) -> str:
    return ",".join(f"{name}={word(value)}" for name, value in record.items())


def value_of(text: str) -> Any:
    if "=" in text:
        return {name: value_of(each) for name, each in (pair.split("=") for pair in text.split(","))}
    value = READERS[text[0]](text[1:])
    return EPOCH + timedelta(microseconds=value // 1000) if text[0] == "t" else value


class DesignError(Exception):
    """Stands for Java's DesignException."""


@dataclass
class JavaClient:
    driver: "subprocess.Popen[str]"
    name: str

    def ask(self, *request: str) -> str:
        assert self.driver.stdin and self.driver.stdout
        print(self.name, *request, file=self.driver.stdin, flush=True)
        kind, _, answer = self.driver.stdout.readline().rstrip("\n").partition(" ")
        if kind != "ok":
            errors = {"IllegalArgumentException": ValueError, "DesignException": DesignError}
            raise errors.get(kind, OSError)(f"{kind}: {answer}")
        return answer

    def put(self, record: dict[str, Any]) -> None:
        self.ask("put", words(record))

    def get(self, identity: dict[str, Any]) -> Any:
        return value_of(self.ask("get", words(identity)))

    def delete(self, identity: dict[str, Any]) -> Any:
        return value_of(self.ask("delete", words(identity)))

    def scan(self, prefix: dict[str, Any], copy: str | None = None) -> "JavaScan":
        return JavaScan(self, (words(prefix), copy or "-"))


@dataclass
class JavaScan:
    client: JavaClient
    prefix: tuple[str, ...]
    bounds: tuple[str, ...] = ("-", "-", "-")

    def range(self, name: str, start: Any = None, stop: Any = None) -> "JavaScan":
        return replace(self, bounds=(name, word(start), word(stop)))

    def page(self, limit: int | str, token: str | None = None) -> tuple[list[Any], str | None]:
        answer = self.client.ask("scan", *self.prefix, *self.bounds, str(limit), token or "-")
        token, *records = answer.split(" ")
        return list(map(value_of, records)), None if token == "-" else token

    def lanes(self) -> list[bytes]:
        return list(map(value_of, self.client.ask("lanes", *self.prefix, *self.bounds).split()))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.page("-")[0])


@dataclass
class Lab:
    driver: "subprocess.Popen[str]"
    pool: Any

    def apply(self, name: str, design: str, command: str = "apply") -> None:
        (FOLDER / "next.toml").write_text(f"table = '{name}'\n{design}")
        rowhouse(command, "--yes", FOLDER / "next.toml")

    def drop(self, name: str) -> None:
        with self.pool.connection() as connection:
            if name.encode() in connection.tables():
                connection.delete_table(name, disable=True)

    def run(self, *arguments: str) -> str:
        return rowhouse(*arguments)

    def query(self, sql: str) -> list[dict[str, Any]]:
        return list(map(json.loads, rowhouse("query", "--format", "jsonl", sql).splitlines()))

    def client(self, language: str, name: str) -> Any:
        if language == "python":
            return importlib.import_module(name).Client(self.pool)
        client = JavaClient(self.driver, name.title())
        client.ask("open")
        return client


def emit(designs: dict[str, str]) -> None:
    FOLDER.mkdir()
    for name, design in designs.items():
        path = FOLDER / f"{name}.toml"
        path.write_text(f"table = '{name}'\n{design}")
        (FOLDER / f"{name}.py").write_text(rowhouse("emit", path, "--as", "python"))
        java = rowhouse("emit", path, "--as", "java-client", "--class", name.title())
        (FOLDER / f"{name.title()}.java").write_text(java)
    javac = ["javac", "--release", "8", "-proc:none", "-Xlint:all,-classfile,-path,-options", "-Werror"]
    places = ["-cp", os.environ["JARS"], "-d", str(FOLDER.parent)]
    subprocess.run([*javac, *places, *FOLDER.glob("*.java")], check=True)


@pytest.fixture(scope="module")
def lab(request: pytest.FixtureRequest) -> Iterator[Lab]:
    if not FOLDER.exists():
        emit(request.module.DESIGNS)
    sys.path.append(str(FOLDER))
    host, port = os.environ["THRIFT"].split(":")
    command = [*shlex.split(os.environ["JVM"]), "ClientDriver"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:
        yield Lab(driver, happybase.ConnectionPool(1, host=host, port=int(port)))
