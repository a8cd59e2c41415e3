"""The server under test: Rowhouse, or a real PostgreSQL on which the tests prove themselves."""

import os
import pwd
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

import psycopg

POSTGRES_BIN = os.environ.get("POSTGRES_BIN")
HOST = "127.0.0.1"


def run(*command: str | Path, **options: Any) -> str:
    """The output of a command that must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
    return str(done.stdout)


class Server(ABC):
    """An empty database, which is served on a free port within `with`."""

    process: "subprocess.Popen[str]"
    port: int

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp())

    @abstractmethod
    def start(self) -> None:
        """Returns when it takes connections. The port may have changed."""

    @abstractmethod
    def kill(self) -> None:
        """Ends it with no chance to write anything."""

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.folder)

    def connect(self, **options: Any) -> Any:
        usual: dict[str, Any] = {"host": HOST, "port": self.port, "user": "tester", "dbname": "shop", "autocommit": True}
        return psycopg.connect(**usual | options)

    def client(self, *command: str | Path, **options: Any) -> str:
        """Runs a program that finds the server by libpq's variables."""
        found_by = {"PGHOST": HOST, "PGPORT": str(self.port), "PGUSER": "tester", "PGDATABASE": "shop"}
        return run(*command, env=os.environ | found_by, **options)

    def java(self, *arguments: str) -> str:
        return self.client(*shlex.split(os.environ["JVM"]), *arguments)


class Rowhouse(Server):
    def __init__(self, *flags: str | Path) -> None:
        super().__init__()
        self.command: list[str | Path] = [os.environ["ROWHOUSE"], "--db", self.folder / "db"]
        self.flags = flags
        self.ports: dict[str, int] = {}

    def start(self) -> None:
        command = [*self.command, "serve", "--free-ports", "--pg-port", "0", *self.flags]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        try:
            assert self.process.stdout
            while (line := self.process.stdout.readline()) != "ready\n":
                assert line, "the server ended before it was ready"
                protocol, address = line.split()[:2]
                self.ports[protocol] = int(address.rpartition(":")[2])
            self.port = self.ports["postgres"]
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        with self.process:
            self.process.kill()

    def cli(self, *arguments: str | Path) -> str:
        return run(*self.command, *arguments)


class Postgres(Server):
    def __init__(self) -> None:
        super().__init__()
        self.programs = Path(POSTGRES_BIN or "")
        # PostgreSQL does not run as root.
        self.owner = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
        self.as_owner: dict[str, Any] = {"user": self.owner.pw_uid, "cwd": self.folder}
        self.settings = ["fsync=off", "jit=off", "timezone=UTC", f"listen_addresses={HOST}", "unix_socket_directories="]
        os.chown(self.folder, self.owner.pw_uid, -1)
        run(self.programs / "initdb", "-NA", "trust", "-U", "tester", "--locale=C", "-E", "UTF8", ".", **self.as_owner)
        self.alone("CREATE DATABASE shop")

    def alone(self, statement: str) -> None:
        """Runs it before the server starts."""
        run(self.programs / "postgres", "--single", "-FD", ".", "postgres", input=statement, **self.as_owner)

    def put(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text)
        (self.folder / name).chmod(0o600)
        os.chown(self.folder / name, self.owner.pw_uid, -1)

    def start(self) -> None:
        with socket.create_server((HOST, 0)) as free:
            self.port = free.getsockname()[1]
        settings = [f"--{setting}" for setting in (*self.settings, f"port={self.port}")]
        self.process = subprocess.Popen([self.programs / "postgres", "-D", ".", *settings], text=True, **self.as_owner)
        status = self.folder / "postmaster.pid"
        while not (status.exists() and "\nready" in status.read_text()):
            assert self.process.poll() is None, "the server ended before it was ready"
            time.sleep(0.02)

    def kill(self) -> None:
        # SIGKILL would leave its other processes running.
        with self.process:
            self.process.send_signal(signal.SIGQUIT)
