"""A plugin for pytest that points happybase's own tests at Rowhouse, in the mix that MIX names."""

import builtins
import os

import pytest

# The tests use this without importing it.
vars(builtins)["assert_raises"] = pytest.raises


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    assert len(items) == 25, f"happybase has 25 tests, and {len(items)} were found"
    host, port = os.environ["ROWHOUSE_THRIFT"].split(":")
    transport, protocol = os.environ["MIX"].split("-")
    settings = {"host": host, "port": int(port), "transport": transport, "protocol": protocol}
    items[0].module.connection_kwargs.update(settings)
