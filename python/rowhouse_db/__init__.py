"""Finds the `rowhouse` binary that this package installed, and runs it as a server."""

import shutil
import subprocess
from importlib.metadata import PackageNotFoundError, files
from pathlib import Path

__all__ = ["Server", "binary"]


def binary() -> Path:
    """The path of `rowhouse`: that which came with this package, or else the one on `PATH`."""
    try:
        installed = files("rowhouse-db") or []
    except PackageNotFoundError:
        installed = []
    for file in installed:
        if file.name == "rowhouse":
            return Path(str(file.locate())).resolve()
    if found := shutil.which("rowhouse"):
        return Path(found)
    raise FileNotFoundError("there is no rowhouse binary: install rowhouse-db, or put one on PATH")


class Server:
    """An empty server on free loopback ports, which keeps nothing. Close it, or use `with`.

    `flags` go to `rowhouse serve`, and its log goes to standard error.
    """

    def __init__(self, *flags: str) -> None:
        command = [str(binary()), "serve", "--ephemeral", "--free-ports", *flags]
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        self._addresses: dict[str, tuple[str, int]] = {}
        try:
            for line in self._process.stdout or []:
                if line.startswith("ready"):
                    return
                protocol, address = line.split()[:2]
                host, port = address.rsplit(":", 1)
                self._addresses[protocol] = (host, int(port))
            raise RuntimeError(f"rowhouse ended with status {self._process.wait()}: see its standard error")
        except BaseException:
            self.close()
            raise

    def address(self, protocol: str) -> tuple[str, int]:
        """The host and port of `zookeeper`, `rpc`, `thrift`, `thrift2`, `rest`, `console` or `postgres`."""
        return self._addresses[protocol]

    @property
    def db(self) -> str:
        """What `rowhouse --db` takes to reach this server."""
        return "hbase://{}:{}".format(*self.address("zookeeper"))

    def close(self) -> None:
        """Stops the server. Its tables are gone."""
        with self._process:
            self._process.kill()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
