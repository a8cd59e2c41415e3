"""What drivers and their users write for PostgreSQL, and Rowhouse's own SQL spells otherwise."""

from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import pytest

pytestmark = pytest.mark.usefixtures("orders")


@pytest.mark.parametrize(
    ("condition", "parameters", "ids"),
    [
        ("id = ANY(ARRAY[1, 3]) AND id <> ALL(ARRAY[1])", None, [3]),
        ("id = ANY('{1,2}'::bigint[])", None, [1, 2]),
        ("id = ANY(%s::bigint[])", [[2, 9]], [2]),
        ("customer || '_' LIKE %s", [r"ann\_"], [1, 3]),
        ("customer LIKE %s", [r"an\_"], []),
        ("placed > timestamptz '2024-03-03T13:00:00Z' - %s", [timedelta(days=1, hours=2)], [2, 3]),
        ("id ^ 2 = 4", None, [2]),
    ],
)
def test_conditions(db, condition, parameters, ids):
    assert [row[0] for row in db.execute(f"SELECT id FROM orders WHERE {condition} ORDER BY id", parameters)] == ids


def test_a_time_at_a_zone_is_a_wall_clock(db):
    row = db.execute("SELECT placed AT TIME ZONE 'Asia/Tokyo', placed FROM orders WHERE id = 1").fetchone()
    assert row == (datetime.fromisoformat("2024-03-01T19:00"), datetime(2024, 3, 1, 10, tzinfo=UTC))


def test_a_conflict_may_be_named_by_its_constraint(db):
    insert = "INSERT INTO orders VALUES (1, 'cy', now()) ON CONFLICT ON CONSTRAINT orders_pkey DO NOTHING"
    assert db.execute(insert).rowcount == 0


def test_copies_that_wait_for_their_clients_hold_up_no_other_call(server, db):
    with ExitStack() as stack:
        for _ in range(45):
            connection = stack.enter_context(closing(server.connect()))
            stack.enter_context(connection.cursor().copy("COPY orders FROM STDIN"))
        assert db.execute("SELECT count(*) FROM orders").fetchone() == (3,)
