"""SQLAlchemy's reflection and ORM, and pandas on top of it."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pytest
import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship


class Base(DeclarativeBase):
    pass


class Author(Base):
    __tablename__ = "authors"
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    name: Mapped[str] = mapped_column(sa.String(40), index=True)
    born: Mapped[date | None]
    books: Mapped[list["Book"]] = relationship(
        primaryjoin="Author.id == foreign(Book.author_id)", order_by="Book.title", cascade="all, delete-orphan"
    )


class Book(Base):
    __tablename__ = "books"
    author_id: Mapped[int] = mapped_column(primary_key=True)
    title: Mapped[str] = mapped_column(primary_key=True)
    price: Mapped[Decimal] = mapped_column(sa.Numeric(6, 2))


@pytest.fixture
def engine(server):
    engine = sa.create_engine("postgresql+psycopg://", creator=lambda: server.connect(autocommit=False), pool_pre_ping=True)
    yield engine
    engine.dispose()


def test_the_inspector_finds_tables_keys_and_indexes(engine, orders):
    inspector = sa.inspect(engine)
    assert inspector.default_schema_name == "public"
    assert inspector.get_table_names() == ["orders"]
    assert inspector.get_view_names() == []
    assert inspector.has_table("orders") and not inspector.has_table("nowhere")
    assert inspector.get_pk_constraint("orders")["constrained_columns"] == ["id"]
    assert inspector.get_foreign_keys("orders") == []
    [index] = inspector.get_indexes("orders")
    assert (index["name"], index["column_names"], index["unique"]) == ("by_customer", ["customer", "placed"], False)


def test_a_reflected_table_has_its_types_and_can_be_queried(engine, orders):
    metadata = sa.MetaData()
    metadata.reflect(engine)
    table = metadata.tables["orders"]
    assert [(column.name, type(column.type).__name__, column.nullable) for column in table.columns] == [
        ("id", "BIGINT", False),
        ("customer", "TEXT", False),
        ("placed", "TIMESTAMP", False),
        ("total", "NUMERIC", True),
        ("paid", "BOOLEAN", True),
    ]
    assert table.c.placed.type.timezone and table.c.total.type.scale == 2
    with engine.connect() as connection:
        found = connection.execute(table.select().where(table.c.customer == "ann", table.c.paid.is_(True))).all()
    assert found == [(1, "ann", datetime(2024, 3, 1, 10, tzinfo=UTC), Decimal("9.50"), True)]


def test_an_orm_session(engine, db):
    Base.metadata.create_all(engine)
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        books = [Book(title="Rivers", price=Decimal("12.50")), Book(title="Oars", price=Decimal("8.25"))]
        session.add_all([Author(id=1, name="ann", born=date(1970, 5, 6), books=books), Author(id=2, name="bob")])
        session.commit()

        ann = session.scalars(sa.select(Author).where(Author.name.in_(["ann", "cy"])).limit(5)).one()
        assert (ann.born, [book.title for book in ann.books]) == (date(1970, 5, 6), ["Oars", "Rivers"])
        ann.books[0].price += 1
        with pytest.raises(sa.exc.IntegrityError), session.begin_nested():
            session.add(Author(id=2, name="a second bob"))
        totals = sa.select(Author.name, sa.func.sum(Book.price)).outerjoin(Author.books).group_by(Author.name)
        assert session.execute(totals.order_by(Author.name)).all() == [("ann", Decimal("21.75")), ("bob", None)]
        del ann.books[1]
        session.commit()

        session.delete(ann)
        session.flush()
        assert session.scalar(sa.select(sa.func.count()).select_from(Book)) == 0
        session.rollback()
    assert db.execute("SELECT * FROM books").fetchall() == [(1, "Oars", Decimal("9.25"))]
    Base.metadata.drop_all(engine)
    assert sa.inspect(engine).get_table_names() == []


def test_pandas_reads_a_query_and_a_table(engine, orders):
    query = sa.text("SELECT id, placed, total FROM orders WHERE customer = :who ORDER BY id")
    frame = pd.read_sql(query, engine, params={"who": "ann"})
    placed = pd.to_datetime(["2024-03-01T10:00:00.00Z", "2024-03-03T12:00:00.25Z"])
    pd.testing.assert_frame_equal(frame, pd.DataFrame({"id": [1, 3], "placed": placed, "total": [9.5, None]}))
    assert pd.read_sql("orders", engine, index_col="id")["customer"].to_dict() == {1: "ann", 2: "bob", 3: "ann"}


@pytest.mark.parametrize("method", [None, "multi"])
def test_pandas_writes_appends_and_replaces(engine, method):
    frame = pd.DataFrame(
        {
            "n": range(300),
            "Mean speed": [0.1, None, -2.5] * 100,
            "name": ["ann", "Åse's", None] * 100,
            "ok": [True, False, True] * 100,
            "seen": pd.date_range("2024-03-01", periods=300, freq="90min", tz="UTC", unit="us"),
        }
    )

    def stored():
        return pd.read_sql_table("frames", engine, index_col="index").sort_index().rename_axis(None)

    frame[:200].to_sql("frames", engine, method=method, chunksize=64)
    frame[200:].to_sql("frames", engine, method=method, if_exists="append")
    pd.testing.assert_frame_equal(stored(), frame)
    with pytest.raises(ValueError, match="already exists"):
        frame.to_sql("frames", engine)
    frame[["name"]][:2].to_sql("frames", engine, method=method, if_exists="replace")
    pd.testing.assert_frame_equal(stored(), frame[["name"]][:2])
