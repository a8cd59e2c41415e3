"""Gives each test an empty database."""

import os
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pytest
from servers import POSTGRES_BIN, Postgres, Rowhouse, Server


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "rowhouse_only: of behaviour that PostgreSQL does not have")
    # They would send the clients elsewhere, or change what they ask for.
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]


def pytest_runtest_setup(item: pytest.Item) -> None:
    if POSTGRES_BIN and item.get_closest_marker("rowhouse_only"):
        pytest.skip("only Rowhouse has this")


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with Postgres() as server:
        yield server


@pytest.fixture
def server(request: pytest.FixtureRequest) -> Iterator[Server]:
    if POSTGRES_BIN:
        # It starts too slowly for each test to have its own.
        shared = request.getfixturevalue("postgres")
        with shared.connect() as db:
            db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        yield shared
    else:
        with Rowhouse("--sync", "os") as own:
            yield own


@pytest.fixture
def db(server: Server) -> Iterator[Any]:
    """A connection on which each statement commits."""
    with closing(server.connect()) as connection:
        yield connection


@pytest.fixture
def other(server: Server) -> Iterator[Any]:
    """A second one."""
    with closing(server.connect()) as connection:
        yield connection


@pytest.fixture
def orders(db: Any) -> None:
    db.execute(
        "CREATE TABLE orders (id bigint PRIMARY KEY, customer text NOT NULL, placed timestamptz NOT NULL,"
        " total numeric(10, 2), paid boolean)"
    )
    db.execute("CREATE INDEX by_customer ON orders (customer, placed DESC)")
    db.execute(
        "INSERT INTO orders VALUES (1, 'ann', '2024-03-01T10:00:00Z', 9.50, true),"
        " (2, 'bob', '2024-03-02T11:30:00Z', 20.00, false), (3, 'ann', '2024-03-03T12:00:00.25Z', NULL, NULL)"
    )
