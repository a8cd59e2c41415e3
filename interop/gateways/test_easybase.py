"""A Thrift 2 client that someone else wrote."""

import easybase
from transcript import address


def test_easybase_works_unchanged():
    connection = easybase.Connection(*address("ROWHOUSE_THRIFT2"))
    connection.create_table("easy", {"f": {"max_versions": 3}})
    assert b"easy" in connection.tables()
    table = connection.table("easy")
    table.put("a", {"f:x": "1", "f:y": "2"})
    with table.batch() as batch:
        for number in range(30):
            batch.put(f"b{number:02}", {"f:x": str(number)})
    assert table.row("a") == {"f:x": "1", "f:y": "2"}
    scanned = list(table.scan(row_start="b10", row_stop="b25", batch_size=4))
    assert [cells["f:x"] for _, cells in scanned] == [str(number) for number in range(10, 25)]
    table.delete("a", columns=["f:x"])
    assert table.row("a") == {"f:y": "2"}
    connection.delete_table("easy", disable=True)
    assert not connection.exist_table("easy")
