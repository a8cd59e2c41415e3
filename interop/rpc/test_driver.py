"""The Python `hbase-driver`, which takes no cell blocks and finds regions in its own way."""

import os
import re
import time

import pytest
from hbasedriver.client.client import Client
from hbasedriver.operations.column_family_builder import ColumnFamilyDescriptorBuilder
from hbasedriver.operations.delete import Delete
from hbasedriver.operations.get import Get
from hbasedriver.operations.increment import Increment
from hbasedriver.operations.put import Put
from hbasedriver.operations.scan import Scan
from hbasedriver.table_name import TableName

ROWS = [b"a", b"b", b"m", b"z\xff"]


@pytest.fixture
def client():
    with Client({"hbase.zookeeper.quorum": os.environ["ZOOKEEPER"]}) as client:
        yield client


@pytest.fixture
def table(client, request):
    name = TableName.value_of(b"default", re.sub(r"\W", "_", request.node.name).encode())
    admin = client.get_admin()
    # The driver sends a row that equals a split point to the wrong region, on HBase too.
    admin.create_table(name, [ColumnFamilyDescriptorBuilder(b"f").build()], [b"k"])
    table = client.get_table(name.ns, name.tb)
    for row in ROWS:
        assert table.put(Put(row).add_column(b"f", b"q", row * 2))
    yield table
    admin.disable_table(name)
    admin.delete_table(name)
    assert not admin.table_exists(name)


def test_get_and_delete(table):
    assert table.get(Get(b"z\xff")).get(b"f", b"q") == b"z\xffz\xff"
    assert table.delete(Delete(b"z\xff"))
    assert table.get(Get(b"z\xff")) is None


@pytest.mark.parametrize("length", [200, 5000, 100_000])
def test_a_request_whose_length_takes_several_bytes(table, length):
    assert table.put(Put(b"long").add_column(b"f", b"q", b"v" * length))
    assert table.get(Get(b"long")).get(b"f", b"q") == b"v" * length


def test_scan(table):
    # The driver does not go on from one region to the next, on HBase either.
    assert [row.rowkey for row in table.scan(Scan(b"a"))] == ROWS[:2]
    assert [row.rowkey for row in table.scan(Scan(b"l"))] == ROWS[2:]
    assert [row.rowkey for row in table.scan(Scan(b"l", b"n"))] == [b"m"]


def test_increment(table):
    assert [table.increment(Increment(b"c").add_column(b"f", b"n", 5)) for _ in range(2)] == [5, 10]


def soon(holds):
    """The driver does not wait for HBase's procedures to end."""
    return any(holds() or time.sleep(0.1) for _ in range(300))


def test_namespaces(client):
    admin = client.get_admin()
    admin.create_namespace("python")
    assert soon(lambda: "python" in admin.list_namespaces())
    admin.delete_namespace("python")
    assert soon(lambda: "python" not in admin.list_namespaces())
