"""psql's descriptions of tables, and its \\copy."""

import pytest

pytestmark = pytest.mark.usefixtures("orders")
AS_CSV = """\
id,customer,placed,total,paid
1,ann,2024-03-01 10:00:00+00,9.50,t
2,bob,2024-03-02 11:30:00+00,20.00,f
3,ann,2024-03-03 12:00:00.25+00,,
"""


@pytest.fixture
def psql(server, tmp_path):
    return lambda script: server.client("psql", "-X", "-v", "ON_ERROR_STOP=1", input=script, cwd=tmp_path)


def cells(output):
    """The rows of a printed table, without its header."""
    return [[cell.strip() for cell in line.split("|")] for line in output.splitlines() if "|" in line][1:]


def test_numbers_are_printed_to_the_right(psql):
    assert psql("SELECT customer, sum(total) AS spent FROM orders GROUP BY customer ORDER BY customer;").splitlines() == [
        " customer | spent ",
        "----------+-------",
        " ann      |  9.50",
        " bob      | 20.00",
        "(2 rows)",
        "",
    ]


def test_tables_indexes_and_schemas_are_listed(psql):
    psql("CREATE TABLE notes (note text);")
    assert [row[:3] for row in cells(psql(r"\dt"))] == [["public", "notes", "table"], ["public", "orders", "table"]]
    assert [row[1] for row in cells(psql(r"\dt ord*"))] == ["orders"]
    assert [(row[1], row[4]) for row in cells(psql(r"\di *by*"))] == [("by_customer", "orders")]
    assert [row[0] for row in cells(psql(r"\dn"))] == ["public"]


def test_a_table_is_described(psql):
    output = psql(r"\d orders")
    assert 'Table "public.orders"' in output
    # Rowhouse keeps a decimal's scale, and always has 38 digits.
    assert [(row[0], row[1].replace("(38,", "(10,"), row[3]) for row in cells(output)] == [
        ("id", "bigint", "not null"),
        ("customer", "text", "not null"),
        ("placed", "timestamp with time zone", "not null"),
        ("total", "numeric(10,2)", ""),
        ("paid", "boolean", ""),
    ]
    primary, secondary = output.partition("Indexes:\n")[2].strip().splitlines()
    assert primary.startswith('"orders_pkey" PRIMARY KEY,') and primary.endswith("(id)")
    assert secondary.strip().startswith('"by_customer"') and "(customer, placed DESC" in secondary


def test_copy_writes_a_file(psql, tmp_path):
    assert psql(r"\copy (SELECT * FROM orders ORDER BY id) TO 'out.csv' CSV HEADER") == "COPY 3\n"
    assert (tmp_path / "out.csv").read_text() == AS_CSV
    assert sorted(psql(r"\copy orders (id, total) TO stdout").splitlines()) == ["1\t9.50", "2\t20.00", "3\t\\N"]


def test_copy_reads_a_file(psql, db, tmp_path):
    (tmp_path / "in.csv").write_text('who;id;when;paid\n"c;""y""\n";4;2024-04-01T00:00:00Z;NA\n"NA";5;2024-04-02;true\n')
    options = "FORMAT csv, HEADER, DELIMITER ';', NULL 'NA'"
    assert psql(rf"\copy orders (customer, id, placed, paid) FROM 'in.csv' WITH ({options})") == "COPY 2\n"
    stored = db.execute("SELECT id, customer, total, paid FROM orders WHERE id > 3 ORDER BY id").fetchall()
    assert stored == [(4, 'c;"y"\n', None, None), (5, "NA", None, True)]


def test_a_script_holds_its_own_rows_as_a_dump_does(psql, db):
    assert psql("COPY public.orders (id, customer, placed) FROM stdin;\n4\tc\\ty\t2024-04-01 00:00:00+00\n\\.\n") == "COPY 1\n"
    assert db.execute("SELECT id FROM orders WHERE customer = %s", ["c\ty"]).fetchall() == [(4,)]
