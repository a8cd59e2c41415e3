"""The drivers of Java, Node.js and Rust. Each program asserts its own values."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("orders")
HERE = Path(__file__).parent


@pytest.mark.parametrize("method", ["tables", "columns", "keys", "values", "batches", "portals", "settings"])
def test_jdbc(server, method):
    # The driver makes the JVM's zone that of the session.
    server.java("-Duser.timezone=Europe/Oslo", "Jdbc", method)


def test_node_postgres(server):
    server.client("node", HERE / "node" / "client.test.js")


@pytest.mark.timeout(600)  # The first run compiles it.
def test_tokio_postgres(server):
    server.client("cargo", "test", "--quiet", "--locked", cwd=HERE / "tokio")
