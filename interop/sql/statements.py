"""Seeded statements, from templates in which `{kind}` stands for an expression of that kind.

`«ours¦theirs»` is spelled one way for Rowhouse and another for PostgreSQL. It is only for the
differences that docs/sql.md lists.
"""

import re
from collections.abc import Callable
from random import Random

from tables import FIELDS, KINDS, Table, record, value

ORDERED = ["int", "text", "time", "decimal", "float", "date"]
# Missing values sort first.
DIRECTIONS = ["«¦ NULLS FIRST»", " DESC«¦ NULLS LAST»", " NULLS LAST", " DESC NULLS FIRST"]
CHOICES = {
    "op": ["=", "<>", "<", "<=", ">", ">="],
    "not": ["", "NOT "],
    "small": ["1", "2", "3", "5"],
    "unit": ["year", "quarter", "month", "week", "day", "hour", "minute"],
    "part": ["year", "quarter", "month", "week", "day", "hour", "minute", "dow", "doy"],
    "span": ["1 day", "24 hours", "90 minutes", "1 month", "7 days", "1 day 2 hours"],
    "stride": ["15 minutes", "1 hour"],
    "local": ["2024-03-10", "2024-03-11", "2024-11-03", "2024-11-04", "2024-01-01", "2024-03-10 03:00"],
    "pattern": ["a%", "%b", "_b%", "%c", "ab", "%", "a_c"],
    "join": ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"],
    "setop": ["UNION", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"],
    "direction": DIRECTIONS,
    "frame": [
        "",
        "ROWS BETWEEN 2 PRECEDING AND CURRENT ROW",
        "ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING",
        "ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
        "GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING",
    ],
}
EXPRESSIONS = {
    "int": [
        "({int} + {int})", "({int} - {int})", "({int} * {small})", "({int} / {small})", "({int} % {small})",
        "({int} / «{=int}¦nullif({=int}, 0)»)", "abs({int})", "length({text})", "position('b' IN {text})",
        "CAST({decimal} AS bigint)", "CAST({float} AS bigint)", "CAST({bool} AS int)", "({date} - {date})",
        "CAST(extract({part} FROM {time}) AS bigint)", "CAST(extract(doy FROM {date}) AS bigint)",
    ],
    "text": [
        "({text} || {text})", "({text} || {int})", "substr({text}, {small}, 2)", "left({text}, {small})",
        "right({text}, -1)", "trim({text})", "replace({text}, 'a', 'xy')", "lpad({text}, {small}, '*')",
        "split_part({text}, 'b', 1)", "concat({text}, {int})", "CAST({int} AS text)", "CAST({date} AS text)",
        "regexp_replace({text}, '[ab]', '_', 'g')", "to_char({time}, 'YYYY-MM-DD HH24:MI')",
    ],
    "decimal": [
        "({decimal} + {decimal})", "({decimal} - {int})", "({decimal} * {small})", "abs({decimal})",
        "round({decimal}, 1)", "floor({decimal})", "ceil({decimal})", "CAST({int} AS numeric(12, 2))",
    ],
    "float": [
        "({float} + {float})", "({float} * {int})", "({float} / 4)", "abs({float})", "floor({float})",
        "ceil({float})", "trunc({float})", "round({float} + 0.001)", "CAST({int} AS float)",
        "CAST(extract(second FROM {time}) AS float)", "CAST(extract(epoch FROM {time} - {time}) AS float)",
        "CAST(extract(second FROM {time} - {time}) AS float)", "CAST(extract(hour FROM {time} - {time}) AS float)",
    ],
    "time": [
        "date_trunc('{unit}', {time})", "({time} + interval '{span}')", "({time} - interval '{span}')",
        "({time} + {int} * interval '1 minute')",
        "date_bin(interval '{stride}', {time}, TIMESTAMPTZ '2001-01-01 00:00:00+00')", "CAST({date} AS timestamptz)",
    ],
    "date": ["CAST({time} AS date)", "({date} + {small})", "({date} - {small})"],
    "bool": [
        "({bool} AND {bool})", "({bool} OR {bool})", "(NOT {bool})", "({same} {op} {same})",
        "({same} {op} {literal})", "({same} IS {not}NULL)", "({same} IS {not}DISTINCT FROM {same})",
        "({same} {not}BETWEEN {literal} AND {literal})", "({same} {not}IN ({literal}, {literal}, {same}))",
        "({same} {not}IN ({literal}, NULL))", "({text} {not}LIKE '{pattern}')", "({text} ~ '^a.')",
        "({text} SIMILAR TO '{pattern}')",
        "(({int}, {same}) {op} ({int}, {same}))", "({int} {op} {decimal})", "({int} {op} {float})",
        "({date} {op} {time})", "({bool} IS {not}TRUE)", "starts_with({text}, 'a')",
    ],
}
ANY_KIND = [
    "CASE WHEN {bool} THEN {same} ELSE {same} END", "CASE {int} WHEN 1 THEN {same} WHEN 2 THEN {same} END",
    "coalesce({same}, {same})", "nullif({same}, {same})", "greatest({same}, {same})", "least({same}, {same})",
]
# Conditions by which a key can narrow a scan. `@` is the table's alias.
NARROW = [
    "@.k = {int!}", "@.k {op} {int!}", "@.k {op} {float!}", "@.k {not}IN ({int!}, {int!}, {int!})", "@.id {op} {int!}",
    "@.id BETWEEN {int!} AND 40", "@.s = {text!}", "@.s {op} {text!}", "@.s LIKE '{pattern}'", "@.t {op} {time!}",
    "@.t {op} '{local}'", "@.t {op} {date!}", "@.t BETWEEN {time!} AND {time!}",
    "@.t {op} {time!} - interval '{span}'", "@.t + interval '{span}' {op} {time!}",
    "date_trunc('{unit}', @.t) {op} '{local}'", "CAST(@.t AS date) {op} {date!}", "extract(year FROM @.t) {op} 2024",
    "(@.k, @.id) {op} ({int!}, {int!})", "(@.s, @.t) {op} ({text!}, {time!})",
    "(@.k, @.s) IN (({int!}, {text!}), ({int!}, {text!}))",
]
AGGREGATES = [
    "count(*)", "count({any})", "count(DISTINCT {any})", "sum({int})", "sum({decimal})", "sum({float})",
    "sum(DISTINCT {int})", "min({same})", "max({same})", "bool_and({bool})", "bool_or({bool})",
    "count(*) FILTER (WHERE {bool})", "sum({decimal}) FILTER (WHERE {bool})",
]
# These may differ in their last digits, so nothing sorts by them.
INEXACT = [
    "avg({int})", "avg({decimal})", "stddev({float})", "percentile_cont(0.5) WITHIN GROUP (ORDER BY {float})",
    "sum({decimal}) / 3",
]
WINDOWS = [
    *(f"{call} OVER (PARTITION BY {{any}} ORDER BY {{any}}{{direction}}, x.id {{frame}})" for call in [
        "row_number()", "ntile({small})", "lag({any})", "lead({same}, 2, {literal})", "first_value({any})",
        "last_value({any})", "sum({int})", "sum({decimal})", "min({same})", "count({any})", "avg({float})",
    ]),
    "rank() OVER (ORDER BY {any}{direction})", "dense_rank() OVER (PARTITION BY x.k ORDER BY {any}{direction})",
    "sum({int}) OVER (ORDER BY x.n{direction} RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING)",
    "count(*) OVER (ORDER BY x.t{direction} RANGE BETWEEN interval '{span}' PRECEDING AND CURRENT ROW)",
]
LINKS = [
    "x.id = y.id", "x.n = y.id", "x.k = y.k AND x.s = y.s", "x.w = y.s AND x.n = y.k", "x.t = y.t", "x.u = y.t",
    "x.id = y.id + 1", "x.m = y.k", "x.f = y.id", "x.d = y.t", "x.k = y.k AND x.t < y.t",
]
SUBQUERIES = [
    "{same:x} {not}IN (SELECT {same:y} FROM {table} y WHERE {where:y})",
    "x.id {not}IN (SELECT y.n FROM {table} y WHERE {where:y})",
    "(x.k, x.s) IN (SELECT y.n, y.w FROM {table} y WHERE {where:y})",
    "{not}EXISTS (SELECT 1 FROM {table} y WHERE {link} AND {where:y})",
    "({where:x} OR {not}EXISTS (SELECT 1 FROM {table} y WHERE {link}))",
    "({where:x} OR x.id {not}IN (SELECT y.n FROM {table} y WHERE {where:y}))",
    "x.k {not}IN (SELECT y.n FROM {table} y WHERE {link})",
    "{int!} {not}IN (SELECT y.n FROM {table} y WHERE {where:y})",
    "{same:x} {op} (SELECT {same:y} FROM {table} y WHERE y.id = x.n)",
    "x.id {op} (SELECT y.id FROM {table} y WHERE {link} ORDER BY y.t DESC, y.id LIMIT 1)",
    "{same:x} {op} (SELECT max({same:y}) FROM {table} y WHERE {where:y})",
    "x.k {op} (SELECT count(*) FROM {table} y WHERE {link})",
    "{same:x} {op} ANY (SELECT {same:y} FROM {table} y WHERE {where:y})",
    "{same:x} {op} ALL (SELECT {same:y} FROM {table} y WHERE {where:y})",
]
# Each has the columns c1 and c2, which are exact, and perhaps a c3.
QUERIES = [
    "SELECT x.id AS c1, {any} AS c2, {any} AS c3 FROM {table} x WHERE {where}",
    "SELECT x.t AS c1, x.id AS c2 FROM {table} x WHERE {where}",
    "SELECT DISTINCT x.k AS c1, x.w AS c2 FROM {table} x WHERE {where}",
    "SELECT DISTINCT {any} AS c1, {any} AS c2 FROM {table} x WHERE {where}",
    "SELECT {any:x} AS c1, {any:xy} AS c2 FROM {table} x {join} {table} y ON {link} WHERE {where:xy}",
    "SELECT x.id AS c1, y.id AS c2 FROM {table} x {join} {table} y ON {link} AND {where:xy}",
    "SELECT y.id AS c1, z.id AS c2 FROM {table} x {join} {table} y ON {link} {join} {table} z ON z.id = y.n"
    " WHERE {where:xyz}",
    "SELECT id AS c1, {any:xy} AS c2 FROM {table} x {join} {table} y USING (id) WHERE {where:xy}",
    "SELECT count(*) AS c1, {aggregate:xy} AS c2 FROM {table} x CROSS JOIN {table} y WHERE x.id < 9 AND {where:xy}",
    "SELECT x.id AS c1, x.s AS c2 FROM {table} x WHERE {subquery}",
    "SELECT x.id AS c1, x.s AS c2 FROM {table} x WHERE {where} AND {subquery}",
    "SELECT x.id AS c1, (SELECT {aggregate:y} FROM {table} y WHERE {link}) AS c2 FROM {table} x WHERE {where}",
    "SELECT x.id AS c1, {subquery} AS c2 FROM {table} x WHERE {where}",
    "SELECT {aggregate} AS c1, {aggregate} AS c2, {inexact} AS c3 FROM {table} x WHERE {where}",
    "SELECT {any} AS c1, {aggregate} AS c2, {inexact} AS c3 FROM {table} x WHERE {where} GROUP BY 1",
    "SELECT {any} AS c1, {aggregate} AS c2 FROM {table} x GROUP BY 1 HAVING sum({int}) {op} {int!}",
    "SELECT x.k AS c1, x.w AS c2, {aggregate} AS c3 FROM {table} x WHERE {where} GROUP BY ROLLUP (x.k, x.w)",
    "SELECT x.id AS c1, x.k AS c2, {window} AS c3 FROM {table} x WHERE {where}",
    "SELECT x.n AS c1, {same} AS c2 FROM {table} x WHERE {where} {setop} SELECT x.k, {same} FROM {table} x",
    "WITH y AS (SELECT * FROM {table} x WHERE {where} ORDER BY x.t{direction}, x.id LIMIT {small})"
    " SELECT x.id AS c1, {any:y} AS c2 FROM y {join} {table} x ON {link}",
    "WITH g AS (SELECT x.k, {aggregate} AS a FROM {table} x WHERE {where} GROUP BY x.k)"
    " SELECT y.id AS c1, g.a AS c2 FROM g {join} {table} y ON y.k = g.k WHERE {where:y}",
    "WITH RECURSIVE r AS (SELECT x.id, x.n, 0 AS hops FROM {table} x WHERE {where} UNION ALL"
    " SELECT y.id, y.n, r.hops + 1 FROM r JOIN {table} y ON y.id = r.n WHERE r.hops < 3)"
    " SELECT id AS c1, hops AS c2 FROM r",
]
CHANGES = [
    "n = {int} % 20", "m = {decimal}", "f = {float}, b = {bool}", "u = {time}, d = {date}", "k = x.k + 1",
    "t = x.t + interval '{span}'", "s = {text!}, n = NULL",
    # Empty text is stored as a missing value.
    "w = «substr(x.s, 2)¦nullif(substr(x.s, 2), '')»",
]
WRITES = [
    "UPDATE {target} AS x SET {change} WHERE {where}",
    "UPDATE {target} AS x SET {change} WHERE {subquery} RETURNING id, k, t, m",
    "UPDATE {target} AS x SET m = y.m, k = y.k FROM {table} y WHERE x.n = y.id AND {where:xy}",
    "DELETE FROM {target} AS x WHERE x.id % 5 = 0 AND {where} RETURNING id, w",
    "DELETE FROM {target} AS x USING {table} y WHERE x.id % 7 = 1 AND {link} AND {where:y}",
    "INSERT INTO {target} VALUES {fresh}, {fresh} RETURNING *",
]
CONFLICTS = ["DO NOTHING", "DO UPDATE SET n = excluded.n, m = {target}.m + excluded.m",
             "DO UPDATE SET w = excluded.w WHERE {target}.f {op} excluded.n"]
TEMPLATES = {"aggregate": AGGREGATES, "inexact": INEXACT, "window": WINDOWS, "link": LINKS, "subquery": SUBQUERIES,
             "change": CHANGES} | CHOICES


def spelled(statement: str, *, postgres: bool) -> str:
    return re.sub("«([^«»]*)¦([^«»]*)»", r"\2" if postgres else r"\1", statement)


def literal(kind: str, text: str | None) -> str:
    if text is None:
        return "NULL"
    quoted = "'" + text.replace("'", "''") + "'"
    return {"text": quoted, "time": f"TIMESTAMPTZ {quoted}", "date": f"DATE {quoted}"}.get(kind, text)


class Generator:
    def __init__(self, rng: Random, tables: list[Table]) -> None:
        self.rng = rng
        self.tables = tables
        self.target = tables[0]
        self.last_id = 1000

    def query(self) -> tuple[str, bool]:
        """A query, and whether the order of its rows is promised."""
        query = self.fill(self.rng.choice(QUERIES))
        # Rows that tie in c1 and c2 may differ in c3 only under ROLLUP.
        if "ROLLUP" in query or self.rng.random() < 0.6:
            return query, False
        limit = self.rng.choice(["", " LIMIT {small}", " LIMIT 20 OFFSET {small}"])
        return query + self.fill(" ORDER BY c1{direction}, c2{direction}" + limit), True

    def write(self) -> tuple[str, Table]:
        self.target = self.rng.choice(self.tables)
        if not self.target.identity or self.rng.random() < 0.75:
            return self.fill(self.rng.choice(WRITES)), self.target
        # Odd records conflict, and even ones are new.
        self.last_id += 1000
        insert = (
            f"INSERT INTO {{target}} SELECT CASE WHEN id % 2 = 0 THEN id + {self.last_id} ELSE id END,"
            " k, k + 1, s, s, t, u, m, f, b, d FROM {target} x WHERE id < 40 AND {where}"
            f" ON CONFLICT ({self.target.identity}) {self.rng.choice(CONFLICTS)}"
        )
        self.last_id += 1000
        return self.fill(insert), self.target

    def fill(self, template: str, aliases: str = "x", depth: int = 2, same: str | None = None) -> str:
        """`{name:xy}` may use those aliases, `{kind!}` is a literal, and each `{=kind}` is the same."""
        kind = same or self.rng.choice(ORDERED)
        shared: dict[str, str] = {}

        def hole(match: re.Match[str]) -> str:
            name, _, scope = match[1].partition(":")
            if name.startswith("="):
                return shared.setdefault(name, self.expression(name[1:], aliases, 0))
            return self.part(name, scope or aliases, depth, kind)

        return re.sub(r"\{(.+?)\}", hole, template)

    def part(self, name: str, aliases: str, depth: int, same: str) -> str:
        rng = self.rng
        if name in TEMPLATES:
            return self.fill(rng.choice(TEMPLATES[name]), aliases, min(depth, 1))
        if name.endswith("!"):
            return literal(name[:-1], value(rng, name[:-1]))
        special: dict[str, Callable[[], str]] = {
            "any": lambda: self.expression(rng.choice(list(FIELDS)), aliases, depth),
            "same": lambda: self.expression(same, aliases, depth),
            "literal": lambda: literal(same, value(rng, same)),
            "table": lambda: rng.choice(self.tables).name,
            "target": lambda: self.target.name,
            "where": lambda: self.condition(aliases),
            "fresh": self.fresh_record,
        }
        return special[name]() if name in special else self.expression(name, aliases, depth)

    def expression(self, kind: str, aliases: str, depth: int) -> str:
        if depth == 0 or self.rng.random() < 0.4:
            return f"{self.rng.choice(aliases)}.{self.rng.choice(FIELDS[kind])}"
        if kind != "bool" and self.rng.random() < 0.2:
            return self.fill(self.rng.choice(ANY_KIND), aliases, depth - 1, kind)
        return self.fill(self.rng.choice(EXPRESSIONS[kind]), aliases, depth - 1)

    def condition(self, aliases: str) -> str:
        rng = self.rng
        templates = [rng.choice(NARROW) if rng.random() < 0.7 else "{bool}" for _ in range(rng.choice([1, 1, 2]))]
        terms = [self.fill(template.replace("@", rng.choice(aliases)), aliases) for template in templates]
        return "(" + rng.choice([" AND ", " AND ", " OR "]).join(terms) + ")"

    def fresh_record(self) -> str:
        self.last_id += 1
        return "(" + ", ".join(map(literal, KINDS.values(), record(self.rng, self.last_id))) + ")"
