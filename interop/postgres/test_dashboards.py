"""Queries in the shapes that the PostgreSQL sources of Grafana and Metabase send."""

from datetime import UTC, date, datetime

import pytest

NOON = 1_709_294_400  # Of Friday, 1 March 2024.
DAY = 86_400
# The host, the seconds after that noon, and the watts.
READINGS = [("a", 0, 1), ("a", 90, 3), ("b", 299, 5), ("a", 300, 7), ("b", 3 * DAY, None), ("Web-1", 40 * DAY, 9)]


@pytest.fixture(autouse=True)
def readings(db):
    db.execute(
        "CREATE TABLE readings (host text, taken timestamptz, epoch bigint, nanos bigint, watts double precision,"
        " PRIMARY KEY (host, taken))"
    )
    db.execute("CREATE INDEX by_epoch ON readings (epoch)")
    rows = [(host, at(after), NOON + after, (NOON + after) * 10**9, watts) for host, after, watts in READINGS]
    db.cursor().executemany("INSERT INTO readings VALUES (%s, %s, %s, %s, %s)", rows)
    db.execute('CREATE TABLE "Hosts" (id integer PRIMARY KEY, name text NOT NULL, rent numeric(8, 2), since date)')
    db.execute("""INSERT INTO "Hosts" VALUES (1, 'a', 12.50, '2023-12-31'), (2, 'b', 30, '2024-02-29')""")


def at(after):
    return datetime.fromtimestamp(NOON + after, UTC)


def midnight(month, day):
    return datetime(2024, month, day, tzinfo=UTC)


def cases(queries):
    return pytest.mark.parametrize(("query", "expected"), queries.values(), ids=queries)


PATH = "string_to_array(current_setting('search_path'), ',')"
ON_THE_PATH = f"""quote_ident(table_schema) IN (
    SELECT CASE WHEN trim(path[n]) = '"$user"' THEN user ELSE trim(path[n]) END
    FROM generate_series(array_lower({PATH}, 1), array_upper({PATH}, 1)) AS n, {PATH} path)"""
TIME_FILTER = "taken BETWEEN '2024-03-01T12:00:00Z' AND '2024-03-01T12:05:00.123Z'"


def grafana_columns(name):
    parts = f"parse_ident('{name}')"
    return f"""SELECT quote_ident(column_name) AS "column", data_type AS "type" FROM information_schema.columns
        WHERE CASE WHEN array_length({parts}, 1) = 2
            THEN quote_ident(table_schema) = ({parts})[1] AND quote_ident(table_name) = ({parts})[2]
            ELSE quote_ident(table_name) = '{name}' AND {ON_THE_PATH} END"""


COLUMNS = [
    ("host", "text"),
    ("taken", "timestamp with time zone"),
    ("epoch", "bigint"),
    ("nanos", "bigint"),
    ("watts", "double precision"),
]
GRAFANA = {
    "version": ("SELECT current_setting('server_version_num')::int/100 >= 1000 AS recent", [(True,)]),
    "timescale": ("SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'", []),
    "schemas": (
        """SELECT schema_name AS "name" FROM information_schema.schemata
        WHERE schema_name NOT IN ('information_schema', 'pg_catalog', 'pg_toast') ORDER BY schema_name""",
        [("public",)],
    ),
    "tables": (
        f"""SELECT CASE WHEN {ON_THE_PATH} THEN quote_ident(table_name)
            ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
        FROM information_schema.tables WHERE quote_ident(table_schema) NOT IN ('information_schema', 'pg_catalog')
        ORDER BY CASE WHEN {ON_THE_PATH} THEN 0 ELSE 1 END, 1""",
        [('"Hosts"',), ("readings",)],
    ),
    "columns": (grafana_columns("readings"), COLUMNS),
    "columns_in_schema": (grafana_columns("public.readings"), COLUMNS),
    "time": (
        f"""SELECT taken AS "time", watts FROM readings WHERE {TIME_FILTER} AND host IN ('b','c') ORDER BY 1 LIMIT 50 """,
        [(at(299), 5)],
    ),
    "timeEpoch": (
        """SELECT extract(epoch from taken) as "time", host AS metric FROM readings WHERE taken > '2024-04-01T00:00:00.5Z'""",
        [(NOON + 40 * DAY, "Web-1")],
    ),
    "timeGroup": (
        f"""SELECT floor(extract(epoch from taken)/300)*300 AS "time", host AS metric, avg(watts) AS "watts"
        FROM readings WHERE {TIME_FILTER} GROUP BY 1, 2 ORDER BY 1, 2""",
        [(NOON, "a", 2), (NOON, "b", 5), (NOON + 300, "a", 7)],
    ),
    "timeGroup_below_a_second": (
        """SELECT floor(extract(epoch from taken)/0.5)*0.5 AS "time", count(*) FROM readings
        WHERE watts = 3 GROUP BY "time" ORDER BY "time" """,
        [(NOON + 90, 1)],
    ),
    # Go prints 30 days so.
    "timeGroup_of_a_month": (
        """SELECT floor(extract(epoch from taken)/2.592e+06)*2.592e+06 AS "time", max(watts) FROM readings GROUP BY 1 ORDER BY 1""",
        [(659 * 30 * DAY, 7), (660 * 30 * DAY, 9)],
    ),
    "timeGroup_in_a_window": (
        f"""SELECT floor(extract(epoch from taken)/300)*300 AS "time",
            max(watts) - lag(max(watts)) OVER (ORDER BY floor(extract(epoch from taken)/300)*300) AS rise
        FROM readings WHERE {TIME_FILTER} GROUP BY 1 ORDER BY 1""",
        [(NOON, None), (NOON + 300, 2)],
    ),
    "unixEpochGroup": (
        f"""SELECT floor((epoch)/120)*120 AS "time", sum(watts) FROM readings
        WHERE epoch >= {NOON} AND epoch <= {NOON + 300} GROUP BY 1 ORDER BY 1""",
        [(NOON, 4), (NOON + 240, 12)],
    ),
    "unixEpochNanoFilter": (
        f"SELECT host FROM readings WHERE nanos >= {(NOON + 90) * 10**9 + 1} AND nanos <= {(NOON + 300) * 10**9 - 1}",
        [("b",)],
    ),
    "variable": ("SELECT DISTINCT host AS __text, host AS __value FROM readings WHERE host ~ '^[ab]$' ORDER BY 1", [("a", "a"), ("b", "b")]),
}


@cases(GRAFANA)
def test_grafana(db, query, expected):
    assert db.execute(query).fetchall() == expected


TABLE = '"public"."readings"'
HOST, TAKEN, WATTS = (f'{TABLE}."{name}"' for name in ("host", "taken", "watts"))
NOT_SYSTEM = "!~ '^information_schema|catalog_history|pg_'"
QUOTED = """'"' || replace(o.schemaname, '"', '""') || '"' || '.' || '"' || replace(o.name, '"', '""') || '"'"""


def counted_by(group):
    return f'SELECT {group} AS "taken", COUNT(*) AS "count" FROM {TABLE} GROUP BY {group} ORDER BY {group} ASC'


METABASE = {
    "zone": ("show timezone;", [("UTC",)]),
    "probe": (f'SELECT TRUE AS "_" FROM {TABLE} WHERE 1 <> 1 LIMIT 0', []),
    "enums": (
        """SELECT nspname, typname FROM pg_type t JOIN pg_namespace s ON s.oid = t.typnamespace
        WHERE t.oid IN (SELECT DISTINCT enumtypid FROM pg_enum e)""",
        [],
    ),
    "tables": (
        """SELECT "s"."nspname" AS "schema", "r"."relname" AS "name",
            CASE "r"."relkind" WHEN 'r' THEN 'TABLE' WHEN 'v' THEN 'VIEW' ELSE NULL END AS "type",
            coalesce("note"."description", 'key: ') LIKE 'key: %' AS "has_no_other_note",
            coalesce(NULLIF("use"."n_live_tup", 0), 1) > 0 AS "has_rows"
        FROM "pg_catalog"."pg_class" AS "r" INNER JOIN "pg_catalog"."pg_namespace" AS "s" ON "r"."relnamespace" = "s"."oid"
        LEFT JOIN "pg_catalog"."pg_description" AS "note"
            ON ("r"."oid" = "note"."objoid") AND ("note"."objsubid" = 0) AND ("note"."classoid" = 'pg_class'::regclass)
        LEFT JOIN "pg_stat_user_tables" AS "use" ON ("s"."nspname" = "use"."schemaname") AND ("r"."relname" = "use"."relname")
        WHERE ("s"."nspname" !~ '^pg_') AND r.relkind in ('r', 'p', 'v', 'f', 'm') AND ("s"."nspname" IN ('public'))
        ORDER BY "type" ASC, "schema" ASC, "name" ASC""",
        [("public", "Hosts", "TABLE", True, True), ("public", "readings", "TABLE", True, True)],
    ),
    "privileges": (
        f"""with rights as (
            select NULL as role, o.name as table,
                pg_catalog.has_any_column_privilege(current_user, {QUOTED}, 'select') as select,
                pg_catalog.has_table_privilege(current_user, {QUOTED}, 'delete') as delete
            from (select schemaname, tablename as name from pg_catalog.pg_tables
                union select schemaname, viewname from pg_catalog.pg_views
                union select schemaname, matviewname from pg_catalog.pg_matviews) o
            where o.schemaname !~ '^pg_' and o.schemaname <> 'information_schema'
                and pg_catalog.has_schema_privilege(current_user, o.schemaname, 'usage'))
        select r.* from rights r order by 2""",
        [(None, "Hosts", True, True), (None, "readings", True, True)],
    ),
    "fields": (
        f"""SELECT c.column_name AS "name",
            CASE WHEN c.udt_schema IN ('public', 'pg_catalog') THEN FORMAT('%s', c.udt_name)
                ELSE FORMAT('"%s"."%s"', c.udt_schema, c.udt_name) END AS "database-type",
            c.ordinal_position - 1 AS "database-position", k.column_name IS NOT NULL AS "pk?",
            COL_DESCRIPTION(CAST(CAST(FORMAT('%I.%I', CAST(c.table_schema AS TEXT), CAST(c.table_name AS TEXT))
                AS REGCLASS) AS OID), c.ordinal_position) AS "field-comment",
            (column_default IS NULL OR LOWER(column_default) = 'null') AND is_nullable = 'NO'
                AND NOT (is_identity <> 'NO' OR is_generated = 'ALWAYS') AS "database-required"
        FROM information_schema.columns AS c LEFT JOIN (
            SELECT t.table_schema, t.table_name, u.column_name FROM information_schema.table_constraints AS t
            INNER JOIN information_schema.key_column_usage AS u
                ON t.constraint_name = u.constraint_name AND t.table_schema = u.table_schema AND t.table_name = u.table_name
            WHERE t.constraint_type = 'PRIMARY KEY') AS k
            ON c.table_schema = k.table_schema AND c.table_name = k.table_name AND c.column_name = k.column_name
        WHERE c.table_schema {NOT_SYSTEM} AND c.table_name IN ('Hosts')
        UNION ALL SELECT a.attname, FORMAT('%s', t.typname), a.attnum - 1, FALSE, COL_DESCRIPTION(r.oid, a.attnum), FALSE
        FROM pg_catalog.pg_class AS r INNER JOIN pg_catalog.pg_attribute AS a ON a.attrelid = r.oid
        INNER JOIN pg_catalog.pg_type AS t ON t.oid = a.atttypid WHERE r.relkind = 'm' AND a.attnum >= 1
        ORDER BY "database-position" ASC""",
        [
            ("id", "int4", 0, True, None, True),
            ("name", "text", 1, False, None, True),
            ("rent", "numeric", 2, False, None, False),
            ("since", "date", 3, False, None, False),
        ],
    ),
    "foreign_keys": (
        f"""SELECT s.nspname AS "fk-table-schema", here.attname, there.attname AS "pk-column-name" FROM pg_constraint AS k
        INNER JOIN pg_namespace AS s ON k.connamespace = s.oid INNER JOIN pg_attribute AS here ON k.conrelid = here.attrelid
        INNER JOIN pg_attribute AS there ON k.confrelid = there.attrelid
        WHERE s.nspname {NOT_SYSTEM} AND k.contype = 'f'::char AND here.attnum = ANY(k.conkey) AND there.attnum = ANY(k.confkey)""",
        [],
    ),
    "indexes": (
        f"""SELECT TRIM(BOTH '"' FROM pg_catalog.pg_get_indexdef(part.index, part.place, FALSE)) AS "field-name" FROM (
            SELECT i.indexrelid AS index, (information_schema._pg_expandarray(i.indkey)).n AS place
            FROM pg_catalog.pg_class AS r INNER JOIN pg_catalog.pg_namespace AS s ON r.relnamespace = s.oid
            INNER JOIN pg_catalog.pg_index AS i ON r.oid = i.indrelid
            WHERE pg_catalog.pg_get_expr(i.indpred, i.indrelid) IS NULL AND s.nspname {NOT_SYSTEM}) AS part
        WHERE part.place = 1 ORDER BY 1""",
        [("epoch",), ("host",), ("id",)],
    ),
    "fingerprint": (
        f"""SELECT "source"."part" AS "part" FROM (SELECT {WATTS} AS "watts", SUBSTRING({HOST}, 1, 3) AS "part" FROM {TABLE})
        AS "source" WHERE "source"."watts" > 8 LIMIT 10000""",
        [("Web",)],
    ),
    "field_values": (
        f'SELECT {HOST} AS "host" FROM {TABLE} GROUP BY {HOST} ORDER BY {HOST} ASC LIMIT 1000',
        [("Web-1",), ("a",), ("b",)],
    ),
    "by_hour": (counted_by(f"DATE_TRUNC('hour', {TAKEN})"), [(at(0), 4), (at(3 * DAY), 1), (at(40 * DAY), 1)]),
    "by_day": (counted_by(f"CAST({TAKEN} AS date)"), [(date(2024, 3, 1), 4), (date(2024, 3, 4), 1), (date(2024, 4, 10), 1)]),
    "by_day_as_a_time": (
        counted_by(f"CAST(CAST({TAKEN} AS date) AS timestamptz)"),
        [(midnight(3, 1), 4), (midnight(3, 4), 1), (midnight(4, 10), 1)],
    ),
    "by_week_from_sunday": (
        counted_by(f"(DATE_TRUNC('week', ({TAKEN} + INTERVAL '1 day')) + INTERVAL '-1 day')"),
        [(midnight(2, 25), 4), (midnight(3, 3), 1), (midnight(4, 7), 1)],
    ),
    "by_quarter": (counted_by(f"DATE_TRUNC('quarter', {TAKEN})"), [(midnight(1, 1), 5), (midnight(4, 1), 1)]),
    "by_weekday": (counted_by(f"(CAST(extract(dow from {TAKEN}) AS integer) + 1)"), [(2, 1), (4, 1), (6, 4)]),
    "by_bin": (counted_by(f"FLOOR(({WATTS} / 5.0)) * 5.0").replace("GROUP", f"WHERE {WATTS} IS NOT NULL GROUP"), [(0, 2), (5, 3)]),
    "month_of_a_date": (
        """SELECT CAST(DATE_TRUNC('month', "public"."Hosts"."since") AS date) AS "since" FROM "public"."Hosts" ORDER BY 1""",
        [(date(2023, 12, 1),), (date(2024, 2, 1),)],
    ),
    "between_times": (
        f"""SELECT COUNT(*) AS "count" FROM {TABLE} WHERE ({TAKEN} >= timestamp with time zone '2024-03-01 13:01:00.000 +01:00')
        AND ({TAKEN} < date '2024-03-05')""",
        [(4,)],
    ),
    "before_last_month": (
        f"""SELECT COUNT(*) AS "count" FROM {TABLE} WHERE ({TAKEN} < DATE_TRUNC('month', (NOW() + INTERVAL '-1 month')))
        AND NOT ({TAKEN} >= CAST((NOW() + INTERVAL '-30 day') AS date))""",
        [(6,)],
    ),
    "contains": (f"""SELECT {WATTS} AS "watts" FROM {TABLE} WHERE LOWER({HOST}) LIKE '%web%' LIMIT 2000""", [(9,)]),
    "summaries": (
        f"""SELECT count(distinct {HOST}) AS "count", PERCENTILE_CONT(0.5) within group (order by {WATTS}) AS "median",
            VAR_POP({WATTS}) AS "var", CAST(SUM(CASE WHEN {WATTS} > 4 THEN 1 ELSE 0.0 END) AS DOUBLE PRECISION)
            / NULLIF(CAST(COUNT(*) AS DOUBLE PRECISION), 0.0) AS "share" FROM {TABLE}""",
        [(3, 5, pytest.approx(8), 0.5)],
    ),
    "join": (
        f"""SELECT "Hosts - Host"."rent" AS "Hosts - Host__rent", SUM({WATTS}) AS "sum" FROM {TABLE}
        LEFT JOIN "public"."Hosts" AS "Hosts - Host" ON {HOST} = "Hosts - Host"."name" WHERE {HOST} <> 'Web-1'
        GROUP BY "Hosts - Host"."rent" ORDER BY "sum" DESC, "Hosts - Host"."rent" ASC""",
        [(12.5, 11), (30, 5)],
    ),
    "days_between": (
        f"""SELECT CAST({TAKEN} AS DATE) - CAST("h"."since" AS DATE) AS "age" FROM {TABLE}
        INNER JOIN "public"."Hosts" AS "h" ON {HOST} = "h"."name" WHERE {WATTS} IS NULL""",
        [(4,)],
    ),
}


@cases(METABASE)
def test_metabase(db, query, expected):
    db.execute("SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
    db.execute("SET SESSION TIMEZONE TO 'UTC';")
    db.execute("BEGIN READ ONLY")
    remark = "-- Metabase:: userID: 1 queryType: MBQL queryHash: 5f0c\n"
    assert db.execute(remark + query, prepare=True).fetchall() == expected
