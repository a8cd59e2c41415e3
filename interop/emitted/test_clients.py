"""Holds the emitted clients to what `rowhouse query` answers, on Rowhouse and on Apache HBase."""

import itertools
import os
import random
from contextlib import contextmanager
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pytest

ON_HBASE = os.environ["DB"].startswith("hbase://")
only_rowhouse = pytest.mark.skipif(ON_HBASE, reason="needs rowhouse serve")
LANGUAGES = ["python", "java"]

FIELDS = """
[fields]
u = "text"
k = "int32"
t = { type = "datetime", zone = "America/New_York" }
d = "date"
o = "text?"
m = "decimal(2)"
c = { type = "text", values = ["red", "green"] }
f = "float"
b = "bytes"
n = "digits(3)"
"""
TEXT = "layout = 'text'\nseparator = '|'\n"
FAMILIES = "families.x.fields = ['m']\n"

# The settings, the identity, and scans as `[COPY:] PREFIX FIELDS / RANGE FIELD / ORDER BY`.
CASES = {
    "salted": (
        "key = 'salt(4), u, desc(t), k'\n" + FAMILIES,
        "u t k",
        ["/ u / u, t DESC, k", "u / t / t DESC, k", "u t / k / k", "u t k / /"],
    ),
    "daily": (
        "key = 'bucket(20, u, day(t)), u, desc(minute(t)), k'",
        "u t k",
        ["u / t / t DESC, k", "u t / k / k", "/ /"],
    ),
    "labels": (TEXT + "key = 'random(3), u, minute(t), desc(o), k'", "u t o k", ["u / t /", "u t / o / o DESC, k"]),
    "wide": (
        "key = 'bucket(3, k), u | desc(d), o, k'\n" + FAMILIES,
        "u d o k",
        ["/ u / u, d DESC, o, k", "u / d / d DESC, o, k", "u d / o / o, k", "u k / d / d DESC, o"],
    ),
    "series": (TEXT + "key = 'md5_16(u), u, day(t) | t, o'", "u t o", ["u / t / t, o", "u t / / o", "/ /"]),
    "javas": ("key = 'text(bucket(12, u)), java(k), max_minus(t)'", "u k t", ["/ k /", "k / t / t DESC", "u k / t / t DESC"]),
    "typed": ("key = 'desc(f), n, desc(b)'", "f n b", ["/ f / f DESC, n, b DESC", "f / n / n, b DESC", "f n / b / b DESC"]),
    "logged": ("key = 'salt(3), d, unique()'", None, ["/ d / d", "d / /"]),
    "bagged": (TEXT + "key = 'u | unique()'", None, ["/ u / u", "u / /"]),
    "copied": (
        "key = 'u, k'\ncopies.by_t = 'salt(2), desc(t)'\ncopies.by_o = { key = 'o | d', fields = [] }",
        "u k",
        ["u / k / k", "by_t: / t / t DESC, u, k", "by_o: o / d / d, u, k", "by_o: / o / o, d, u, k"],
    ),
    "periods": (
        "key = 'u, t, k'\ntable_per = 'day(t)'\ncopies.by_k = 'k, desc(t)'",
        "u t k",
        ["u / t / t, k", "/ u / u, t, k", "by_k: k / t / t DESC, u"],
    ),
    "traced": (
        "key = 'bucket(9, u, day(t)), u, minute(t), k'\ncopies.by_k = 'salt(2), k, desc(minute(t))'",
        "u t k",
        ["by_k: k / t / t DESC", "by_k: k t / /", "by_k: k t u / /"],
    ),
    "hidden": ("client_key = 't, u, k'\nkey = 'salt(4), t, u, k'", "t u k", ["/ t / t, u, k", "t / u / u, k"]),
    "cycled": (
        "key = 'cycle(60, year(t)), u, t'\nttl = '18000d'\ntime_field = 't'",
        "u t",
        ["u / t / t", "/ u / u, t"],
    ),
}
NEED_ROWHOUSE = ["copied", "periods", "traced", "hidden", "cycled"]
PLAIN = "key = 'u, k'\n"
ODD = r""""naï\"ve's = {x.y}" = { type = "datetime", from = "a, b = 'c'", format = "%F", stored = "text" }"""
COPY = "copies.by_d = 'd'\n"
DESIGNS = {name: settings + FIELDS for name, (settings, _, _) in CASES.items()} | {
    "changed": PLAIN + COPY + FIELDS,
    "plain": PLAIN + FIELDS + ODD,
    "unnamed": "key = 'u | o'\n[fields]\nu = 'text'\no = 'text'\nk = { type = 'int32', column = 'd:' }\n",
}

# An hour before New York's clocks went back, in a minute's steps around it and in days further off.
CHANGE = datetime(2018, 11, 4, 5, tzinfo=timezone.utc)
VALUES = {
    "u": ["a", "ab", "b'", "é", "😀", "\uffef"],
    "k": [-70000, -1, 0, 1, 39, 256],
    "t": [CHANGE + timedelta(minutes=n) for n in (-3000, -61, -60, 0, 10, 59, 60, 65, 130, 1380, 4000)],
    "d": [date(2018, 6, n) for n in (1, 2, 3, 30)],
    "o": [None, "x", "x'y", "y"],
    "m": [None, Decimal("-0.50"), Decimal("12.00")],
    "c": [None, "red", "green"],
    "f": [-2.5, 0.0, 1e-3, 7.0],
    "b": [b"\0", b"\0\1", b"\1", b"\xff", b"\xff\xff"],
    "n": ["000", "007", "999"],
}
ONE = {name: values[1] for name, values in VALUES.items()}


def literal(value):
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    text = value.isoformat() if isinstance(value, date) else str(value).replace("'", "''")
    return text if isinstance(value, int | float) else f"'{text}'"


def answer(lab, table, conditions=(), order=""):
    where = " WHERE " + " AND ".join(conditions) if conditions else ""
    rows = lab.query(f"SELECT * FROM {table}{where}{' ORDER BY ' + order if order else ''}")
    readers = {"t": datetime.fromisoformat, "d": date.fromisoformat, "m": lambda m: Decimal(str(m))}
    readers["b"] = lambda text: text.encode().decode("unicode_escape").encode("latin-1")
    return [
        {name: None if row.get(name) is None else readers.get(name, lambda v: v)(row[name]) for name in VALUES}
        for row in rows
    ]


def plain(records, names=VALUES):
    """Python finds no time in a repeated hour equal to one in another zone."""
    rows = [[record[name] for name in names] for record in records]
    return [tuple(v.timestamp() if isinstance(v, datetime) else v for v in row) for row in rows]


def bag(records, names=VALUES):
    return sorted(plain(records, names), key=lambda row: [(v is None, v) for v in row])


@contextmanager
def refused(words, kind="ValueError"):
    with pytest.raises(Exception, match=words) as caught:
        yield
    assert caught.typename == kind


@pytest.mark.parametrize("name", [name for name in CASES if not (ON_HBASE and name in NEED_ROWHOUSE)])
def test_writes_and_scans_agree_with_query(lab, name):
    _, identity, scans = CASES[name]
    lab.apply(name, DESIGNS[name])
    clients = [lab.client(language, name) for language in LANGUAGES]
    draw = random.Random(name)
    names = identity.split() if identity else list(VALUES)
    records = []
    for _ in range(120):
        record = {field: draw.choice(values) for field, values in VALUES.items()}
        if records and draw.random() < 0.4:
            record |= {field: value for field, value in draw.choice(records).items() if field in names}
        same = [each for each in records if plain([each], names) == plain([record], names)]
        client = draw.choice(clients)
        found = client.get(record)
        assert plain([found] if found else []) == plain(same[:1])
        deletes = draw.random() < 0.15
        if deletes or identity:
            records = [each for each in records if each not in same]
        if deletes:
            assert client.delete(record) == bool(same)
            continue
        try:
            client.put(record)
            records.append(record)
        except ValueError as error:
            # Two times with one label, or two users in one bucket.
            assert name in ("labels", "javas") and "another record has the key" in str(error)
    assert bag(answer(lab, name)) == bag(records) and len(records) > 15
    for scan, _ in itertools.product(scans, range(2 if ON_HBASE else 4)):
        check_scan(lab, name, clients, scan, draw.choice(records), draw)
    lab.run("verify", name)


def check_scan(lab, name, clients, text, sample, draw):
    copy, _, text = text.rpartition(":")
    fields, ranged, order = map(str.strip, text.split("/"))
    prefix = {field: sample[field] for field in fields.split()}
    conditions = [f"{f} IS NULL" if v is None else f"{f} = {literal(v)}" for f, v in prefix.items()]
    scans = [client.scan(prefix, copy or None) for client in clients]
    if ranged:
        bounds = sorted(draw.sample([each for each in VALUES[ranged] if each is not None], 2))
        bounds = [None if draw.random() < 0.25 else each for each in bounds]
        signs = zip((">=", "<"), bounds, strict=True)
        conditions += [f"{ranged} {sign} {literal(each)}" for sign, each in signs if each is not None]
        scans = [scan.range(ranged, *bounds) for scan in scans]
    expected = answer(lab, name, conditions, order)
    held = ["u", "k", "d", "o"] if copy == "by_o" else list(VALUES)
    assert sorted(scans[1].lanes()) == sorted(end for lane in scans[0]._plan().lanes for end in lane[1:])
    found, in_java = map(list, scans)
    assert all(list(record) == held for record in found + in_java)
    assert plain(found, held) == plain(in_java, held), conditions
    assert bag(found, held) == bag(expected, held), conditions
    ordered = [term.split()[0] for term in order.split(",") if term]
    assert plain(found, ordered) == plain(expected, ordered), conditions
    # The languages take turns, so each must understand the other's token.
    paged, token, limit = [], None, draw.randint(1, 2 + len(found) // 3)
    for scan in itertools.cycle(scans):
        records, token = scan.page(limit, token)
        paged += records
        if token is None:
            break
        assert len(records) == limit and len(paged) < len(found)
    assert plain(paged, held) == plain(found, held), conditions


@pytest.mark.parametrize("language", LANGUAGES)
def test_wrong_use_is_refused(lab, language):
    lab.apply("daily", DESIGNS["daily"])
    client = lab.client(language, "daily")
    for record, words in [
        (ONE | {"z": 1}, "no field z"),
        (ONE | {"k": "1"}, "k takes"),
        (ONE | {"d": CHANGE}, "d takes"),
        (ONE | {"k": 2**31}, "k is out of range"),
        (ONE | {"m": Decimal("0.001")}, "m (would have to be rounded|cannot hold)"),
        (ONE | {"u": None}, "u needs a value"),
    ]:
        with refused(words):
            client.put(record)
    with pytest.raises(Exception, match="values"):
        client.put(ONE | {"c": "blue"})
    client.put(ONE)
    client.put(ONE | {"k": 2})
    later = ONE | {"t": ONE["t"] + timedelta(seconds=1)}
    with refused("another record has the key"):
        client.put(later)
    assert client.get(later) is None and not client.delete(later)
    with refused("the identity needs"):
        client.get({"u": "a"})
    with refused("does not serve this scan by k"):
        list(client.scan({"k": 1}))
    with refused("does not serve this scan by k"):
        list(client.scan({"u": "a"}).range("k", 1))
    with refused("no copy"):
        list(client.scan({}, "by_nothing"))
    with refused("at least 1"):
        client.scan({}).page(0)
    scan = client.scan({"u": ONE["u"]})
    _, token = scan.page(1)
    for wrong in (token + "0", "x"):
        with refused("not from this scan"):
            scan.page(1, wrong)
    with refused("not from this scan"):
        client.scan({"u": "other"}).page(1, token)
    # A bound may be finer than its field, or beyond what the key holds.
    tick = timedelta(microseconds=1)
    assert len(list(scan.range("t", ONE["t"] - tick, ONE["t"] + tick))) >= 2
    assert not list(scan.range("t", ONE["t"] + tick, ONE["t"] + 2 * tick))
    assert not list(scan.range("t", CHANGE + timedelta(days=9), CHANGE))
    assert len(list(scan.range("t", CHANGE.replace(year=1500)))) == len(list(scan))


def test_a_range_reads_only_its_own_rows(lab):
    lab.apply("daily", DESIGNS["daily"])
    scan = lab.client("python", "daily").scan({"u": "a"})
    assert len(scan._plan().lanes) == 20
    noon = datetime(2018, 6, 12, 16, tzinfo=timezone.utc)
    [lane] = scan.range("t", noon, noon + timedelta(minutes=10))._plan().lanes
    assert int.from_bytes(lane.stop) - int.from_bytes(lane.start) == 10
    if not ON_HBASE:
        lab.apply("traced", DESIGNS["traced"])
        assert len(lab.client("python", "traced").scan({"k": 1, "t": noon}, "by_k")._plan().lanes) == 2


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_table_with_no_stored_design_is_judged_by_its_rows(lab, language):
    lab.drop("plain")
    with lab.pool.connection() as connection:
        connection.create_table("plain", {"d": {}})
        lab.client(language, "plain").put(ONE)
        assert lab.client(language, "plain").delete(ONE)
        connection.table("plain").put(b"someone else's", {b"d:x": b"1"})
    with refused("the row someone else's does not fit", "DesignError"):
        lab.client(language, "plain")


@only_rowhouse
def test_a_second_field_changes_qualifiers_that_named_none(lab):
    lab.apply("unnamed", DESIGNS["unnamed"])
    for language, other in zip(LANGUAGES, ("x", "xy"), strict=True):
        lab.client(language, "unnamed").put({"u": "a", "o": other, "k": 1})
    for language, other in zip(LANGUAGES, ("x", "xy"), strict=True):
        assert lab.client(language, "unnamed").delete({"u": "a", "o": other})
    lab.apply("unnamed", DESIGNS["unnamed"] + "extra = 'int'", "rekey")
    for language in LANGUAGES:
        with refused("more fields", "DesignError"):
            lab.client(language, "unnamed")


@only_rowhouse
def test_clients_outlive_compatible_changes(lab):
    lab.apply("changed", DESIGNS["changed"])
    lab.client("python", "changed").put(ONE)
    more = FIELDS.replace('"decimal(2)"', '"decimal(2)?"') + "extra = 'int'\n"
    lab.apply("changed", "key = 'u,k'\nlayout = 'binary'\ncopies.by_m = 'm'\nfamilies.y.fields = ['extra']\n" + COPY + more)
    lab.run("rekey", "--table", "changed", "--salt", "4")
    for number, language in enumerate(LANGUAGES):
        client = lab.client(language, "changed")
        client.put(ONE | {"k": number})
        assert len(list(client.scan({"d": ONE["d"]}, "by_d"))) == number + 2
    assert len(lab.query("SELECT extra FROM changed")) == 3
    lab.apply("changed", PLAIN + "copies.by_d = 'desc(d)'\n" + FIELDS, "rekey")
    for language in LANGUAGES:
        client = lab.client(language, "changed")
        assert client.get(ONE)
        with refused(r"copies.by_d.key is `desc\(d\)` there and `d` here", "DesignError"):
            list(client.scan({}, "by_d"))


@pytest.mark.parametrize(
    ("design", "words"),
    [
        ("key = 'k, u'" + FIELDS + ODD, "row is `k,u` there and `u,k` here"),
        (PLAIN + TEXT + FIELDS + ODD, "layout is `text`"),
        (PLAIN + FIELDS.replace("int32", "int") + ODD, "fields.k.type is `int`"),
        (PLAIN + FAMILIES + FIELDS + ODD, "fields.m.family is `x`"),
        (PLAIN + FIELDS + ODD.replace("%F", "%Y%m%d"), "format is `%Y%m%d`"),
        (PLAIN + FIELDS.replace('f = "float"', "") + ODD, "fields.f.type is `none`"),
    ][: 1 if ON_HBASE else None],
    ids=lambda text: text[:6],
)
def test_another_design_fails_at_once(lab, design, words):
    lab.drop("plain")
    lab.apply("plain", design)
    lab.run("query", "INSERT INTO plain (u, k, t) VALUES ('abcde', 1, '2018-06-12')")
    for language in LANGUAGES:
        seen = "does not fit" if ON_HBASE and language == "python" else words
        with refused(f"plain has another design .*{seen}.*rowhouse emit", "DesignError"):
            lab.client(language, "plain")


@only_rowhouse
def test_a_new_field_is_part_of_the_identity_under_unique(lab):
    lab.apply("logged", DESIGNS["logged"] + "extra = 'int'")
    for language in LANGUAGES:
        client = lab.client(language, "logged")
        client.put(ONE)
        with refused("more fields", "DesignError"):
            client.delete(ONE)


@only_rowhouse
def test_a_delete_takes_new_fields_out_of_a_wide_row(lab):
    lab.apply("wide", DESIGNS["wide"] + "extra = 'int'")
    for language in LANGUAGES:
        lab.run("query", "INSERT INTO wide (u, d, o, k, extra) VALUES ('new', '2018-06-01', 'x', 1, 7)")
        assert lab.client(language, "wide").delete({"u": "new", "d": date(2018, 6, 1), "o": "x", "k": 1})
        assert not lab.query("SELECT * FROM wide WHERE u = 'new'")


@pytest.mark.skipif(not ON_HBASE, reason="is about Apache HBase")
@pytest.mark.parametrize("name", NEED_ROWHOUSE)
def test_what_hbase_does_not_keep_is_refused(lab, name):
    lab.apply(name, DESIGNS[name])
    for language in LANGUAGES:
        with refused("needs `rowhouse serve`", "DesignError"):
            lab.client(language, name).put(ONE)
