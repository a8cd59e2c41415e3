"""Every resource of REST in each of its formats, on HBase and on Rowhouse."""

import base64
import gzip
import http.client
import json
import re
from urllib.parse import quote
from xml.etree import ElementTree

from transcript import address, compare, plain

JSON, XML, PROTOBUF = "application/json", "text/xml", "application/x-protobuf"
RAW, TEXT = "application/octet-stream", "text/plain"
FORMATS = (JSON, XML, PROTOBUF)
T = "/rest:table"
EVERY_BYTE = bytes(range(256))


def b64(text):
    return base64.b64encode(text if isinstance(text, bytes) else text.encode()).decode()


def in_path(key):
    return base64.urlsafe_b64encode(key).decode().rstrip("=")


def field(tag, content):
    """Of protobuf, for numbers and lengths under 128."""
    return bytes([tag << 3, content]) if isinstance(content, int) else bytes([tag << 3 | 2, len(content)]) + content


def cells(key, *columns):
    def cell(column, value, timestamp=None):
        return {"column": b64(column), "$": b64(value)} | ({"timestamp": timestamp} if timestamp else {})

    return {"Row": [{"key": b64(key), "Cell": [cell(*column) for column in columns]}]}


def joined(body):
    """Protobuf comes in sets of any number of rows, each after its length."""
    if not isinstance(body, bytes) or not body:
        return body
    end = 2 + int.from_bytes(body[:2])
    return body[2:end] + joined(body[end:])


def from_xml(element):
    return [element.tag, element.attrib, element.text, [from_xml(child) for child in element]]


class Client:
    """Notes each status and, unless it is an error's, the body. All on one connection."""

    def __init__(self, server):
        self.connection, self.notes = http.client.HTTPConnection(*address(server), timeout=120), []

    def __call__(self, method, path, body=None, kind=JSON, accept=JSON, note=lambda body: body, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()} | {"Accept": accept}
        if body is not None:
            headers["Content-Type"] = kind
        self.connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
        response = self.connection.getresponse()
        content, kind = response.read(), response.getheader("Content-Type")
        noted = [response.status]
        if response.status == 200 and content and note:
            parse = {JSON: json.loads, XML: lambda text: from_xml(ElementTree.fromstring(text))}.get(kind, bytes)
            noted += [kind, note(parse(content)), response.getheader("X-Timestamp")]
            noted += [response.getheader(name) for name in ("X-Row", "X-Column") if "/scanner/" in path]
        self.notes.append((f"{method} {re.sub('(?<=/scanner/)[^?]*', '', path)} {accept}", plain(noted)))
        return response

    def scan(self, scanner, kind=JSON, query="", accept=JSON, table=T):
        location = self("POST", f"{table}/scanner", scanner, kind).getheader("Location")
        if location:
            path = location[location.index(table) :]
            while self("GET", path + query, accept=accept).status == 200:
                pass
            self("DELETE", path)
            self("GET", path)


def schema(c):
    for method in ("PUT", "POST", "POST"):
        c(method, "/namespaces/rest", {"properties": {"a": "1"}})
    entry = "<entry><key>b</key><value>&lt;2&gt;</value></entry>"
    c("PUT", "/namespaces/rest", f"<NamespaceProperties><properties>{entry}</properties></NamespaceProperties>", XML, note=None)
    for accept in (*FORMATS, TEXT):
        c("GET", "/namespaces/rest", accept=accept)
    c("PUT", "/namespaces/rest", field(1, field(1, b"c") + field(2, b"3")), PROTOBUF, note=None)
    c("GET", "/namespaces/rest")
    c("PUT", f"{T}/schema", {"name": "ignored", "team": "a", "ColumnSchema": [{"name": "f", "VERSIONS": 5}]})
    c("POST", f"{T}/schema", '<TableSchema><ColumnSchema name="g" TTL="86400"/></TableSchema>', XML)
    c("GET", f"{T}/schema")
    c("GET", f"{T}/schema", accept=XML)
    families = field(3, field(1, b"f") + field(4, 5)) + field(3, field(1, b"g"))
    c("PUT", f"{T}/schema", field(1, b"rest:table") + families, PROTOBUF)
    c("GET", f"{T}/schema")
    c("PUT", "/rest:other/schema", {"ColumnSchema": []})
    c("PUT", "/nowhere:t/schema", {"ColumnSchema": [{"name": "f"}]})
    for accept in (*FORMATS, TEXT):
        c("GET", "/", accept=accept, note=lambda body: "rest:table" in str(body))
        c("GET", "/namespaces", accept=accept, note=lambda body: "rest" in str(body))
        c("GET", "/namespaces/rest/tables", accept=accept)
        c("GET", f"{T}/schema", accept=accept, note=lambda body: "VERSIONS" in str(body))
        c("GET", f"{T}/regions", accept=accept, note=bool if accept == PROTOBUF else lambda body: body)
        c("GET", "/version", accept=accept, note=lambda body: "0.0.3" in str(body))
        c("GET", "/version/cluster", accept=accept, note=lambda body: "2.6." in str(body))
        c("GET", "/status/cluster", accept=accept, note=lambda body: re.findall("LiveNodes|live servers", str(body)))
    for path in (T, f"{T}/exists", "/missing/exists", "/missing/schema", "/missing/regions"):
        c("GET", path)
    c("GET", f"{T}/schema", accept="image/png")
    c("POST", f"{T}/exists", {})


def writes(c):
    for time in (10, 20, 30):
        c("PUT", f"{T}/a", cells("a", ("f:x", f"x{time}", time), ("f:y", "y", time + 1)))
    many = [cells(f"r{n}", *[(f"f:{q}", f"v{q}", 40) for q in range(n)])["Row"][0] for n in range(1, 9)]
    c("POST", f"{T}/fakerow", gzip.compress(json.dumps({"Row": many}).encode()), Content_Encoding="gzip")
    c("PUT", f"{T}/any", cells(EVERY_BYTE, (b"f:" + EVERY_BYTE, EVERY_BYTE, 50)))
    c("PUT", f"{T}/b/f:p", '<CellSet><Row key="Yg=="><Cell timestamp="7">\n dg==</Cell></Row></CellSet>', XML)
    cell = field(2, b"f:q") + field(3, 8) + field(4, b"proto")
    c("PUT", f"{T}/b", field(1, field(1, b"b") + field(2, cell)), PROTOBUF)
    c("PUT", f"{T}/{quote('é /,+%', safe='')}/f:a+b", EVERY_BYTE, RAW, X_Timestamp="9")
    c("POST", f"{T}/unused/f:unused", iter([b"in ", b"chunks"]), RAW, X_Row="b", X_Column="f:r", X_Timestamp="9")
    c("PUT", f"{T}/b/f:", b"", RAW, X_Timestamp="9")
    for expected in ("", "", "other", "1"):
        c("PUT", f"{T}/c?check=put", cells("c", ("f:q", "1", 60), ("f:p", "2", 60), ("f:q", expected)))
    c("PUT", f"{T}/c?check=put", cells("c", ("f:p", "2"), ("f:q", "1")))
    c("PUT", f"{T}/c?check=delete", cells("c", ("f:q", "other")))
    c("PUT", f"{T}/c?check=delete", cells("c", ("f:p", ""), ("f:q", "1")))
    c("GET", f"{T}/c")
    c("PUT", f"{T}/c?check=delete", cells("c", ("f:q", "1")))
    for amount in ("5", "-7", "seven"):
        c("PUT", f"{T}/n?check=increment", cells("n", ("g:n", amount)))
    c("PUT", f"{T}/n?check=append", cells("n", ("g:s", "a")))
    c("PUT", f"{T}/n?check=append&rr=true", cells("n", ("g:s", "b")))

    c("PUT", f"{T}/n?check=increment", cells("n", ("g:s", "1")))
    c("PUT", f"{T}/n?check=other", cells("n", ("g:s", "1")))
    c("PUT", f"{T}/a", cells("a", ("f", "v")))
    c("PUT", f"{T}/a", cells("a", ("h:q", "v")))
    c("PUT", f"{T}/a", cells("a"))
    c("PUT", "/missing/a", cells("a", ("f:q", "v")))
    c("PUT", f"{T}/a/f:q", "v", "text/csv")
    c("PUT", f"{T}/a", "<CellSet><Row>", XML)


def gets(c):
    for accept in FORMATS:
        for path in ("a", "b", "a/f:x?v=2", "a/f:y,f:x/21?v=5", "a/f/11,30?v=5", "r2,r4", "r*/f:6", "r*?limit=2"):
            c("GET", f"{T}/{path}", accept=accept, note=joined if "*?" in path else lambda body: body)
        c("GET", f"{T}/multiget/f:1?row=r3&row=none&row=r2", accept=accept)
    for path in ("a/f:x", "a/f:x/30", "a/f", "a", "none/f:x", f"{quote('é /,+%', safe='')}/f:a%20b"):
        c("GET", f"{T}/{path}", accept=RAW)
    c("GET", f"{T}/a/f:x", accept="*/*")
    c("GET", f"{T}/b", accept="text/html, application/json;q=0.5, text/xml;q=0.4")
    c("GET", f"{T}/{in_path(EVERY_BYTE)}/{in_path(b'f:' + EVERY_BYTE)}?e=b64")
    c("GET", f"{T}/{in_path(EVERY_BYTE)}", Encoding="b64")
    c("HEAD", f"{T}/a")
    for path in ("c", "n", "none", "a/h", "a/f:x/10", "x,y", "r%2A", "a//11", "a/"):
        c("GET", f"{T}/{path}")
    c("GET", "/missing/a")
    keys_only = quote("KeyOnlyFilter()")
    for query in ("row=a&v=2", "row=a/f:y&row=b", f"row=a&filter={keys_only}", "row=none", "row=YQ&e=b64"):
        c("GET", f"{T}/multiget?{query}")


def scans(c):
    for query in (
        "*", "z*", "r*?startrow=r3&endrow=r5&column=f:0&column=f:3", "*?endtime=21&starttime=11&maxversions=3",
        "*?startrow=r3&reversed=true&limit=2", "r*?batchsize=2&limit=4", "*?limit=0",
        "*?filter=" + quote("ValueFilter(=, 'binary:v6')"), "*?filter_b64=" + in_path(b"PrefixFilter('b')"),
    ):
        c("GET", f"{T}/{query}")
    c.scan({})
    c.scan({"batch": 7, "startRow": b64("r"), "endRow": b64("r6"), "caching": 2}, accept=XML)
    c.scan(f'<Scanner startTime="11" endTime="31" maxVersions="1"><column>{b64("f:y")}</column></Scanner>', XML)
    c.scan(field(1, b"r2") + field(2, b"r4") + field(4, 2), PROTOBUF, accept=PROTOBUF)
    c.scan({"startRow": b64("r")}, query="?n=3")
    c.scan({"startRow": b64("r"), "batch": 1}, query="?c=10")
    c.scan({"startRow": b64("a"), "endRow": b64("a")}, accept=RAW)
    c.scan({"startRow": b64("r2"), "endRow": b64("r2")}, accept="*/*")
    c.scan({}, table="/missing")
    c("GET", f"{T}/scanner")

    def test(op, kind, value):
        return {"op": op, "comparator": {"type": f"{kind}Comparator", "value": value}}

    value = {"type": "ValueFilter", **test("NOT_EQUAL", "Binary", b64("v2"))}
    column = {"family": b64("f"), "qualifier": b64("6"), **test("EQUAL", "BinaryPrefix", b64("v"))}
    page = {"type": "PageFilter", "value": "2"}
    for model in (
        value, page,
        {"type": "RowFilter", **test("EQUAL", "RegexString", "[24]$")},
        {"type": "QualifierFilter", **test("EQUAL", "Substring", "7")},
        {"type": "FamilyFilter", **test("GREATER", "Binary", b64("f"))},
        {"type": "ValueFilter", "op": "EQUAL", "comparator": {"type": "BitComparator", "op": "AND", "value": "AAQ="}},
        {"type": "PrefixFilter", "value": b64("r2")},
        {"type": "InclusiveStopFilter", "value": b64("r2")},
        {"type": "ColumnPrefixFilter", "value": b64("5")},
        {"type": "MultipleColumnPrefixFilter", "prefixes": [b64("5"), b64("7")]},
        {"type": "ColumnRangeFilter", "minColumn": b64("4"), "minColumnInclusive": False,
         "maxColumn": b64("6"), "maxColumnInclusive": True},
        {"type": "ColumnCountGetFilter", "limit": 2},
        {"type": "ColumnPaginationFilter", "limit": 1, "offset": 5},
        {"type": "TimestampsFilter", "timestamps": [1, 2]},
        {"type": "RandomRowFilter", "chance": 0},
        {"type": "SingleColumnValueFilter", "ifMissing": True, **column},
        {"type": "SingleColumnValueExcludeFilter", **column},
        {"type": "DependentColumnFilter", "dropDependentColumn": True, **column},
        {"type": "MultiRowRangeFilter", "ranges": [{"startRow": b64("r2"), "stopRow": b64("r3")}]},
        {"type": "FuzzyRowFilter", "fuzzyKeys": [{"key": b64("?3"), "mask": "AQA="}]},
        {"type": "FilterList", "op": "MUST_PASS_ALL", "filters": [{"type": "KeyOnlyFilter"}, page]},
        {"type": "FilterList", "op": "MUST_PASS_ONE", "filters": [{"type": "FirstKeyOnlyFilter"}]},
        {"type": "SkipFilter", "filters": [value]},
        {"type": "WhileMatchFilter", "filters": [value]},
        {"type": "NoSuchFilter"},
        {"type": "PrefixFilter"},
    ):
        c.scan({"startRow": b64("r"), "endRow": b64("s"), "filter": json.dumps(model)})


def deletes(c):
    for path in ("a/f:x/20", "a/f:y", "b/f:", "r1", "r2/f/39", "r3/f/40", "a/h"):
        c("DELETE", f"{T}/{path}")
    c("DELETE", f"{T}/{in_path(EVERY_BYTE)}?e=b64")
    c("GET", f"{T}/*?endrow=r4&maxversions=5")
    c("DELETE", "/namespaces/rest")
    for path in (f"{T}/schema", "/namespaces/rest"):
        c("DELETE", path)
        c("DELETE", path)


def converse(server):
    client = Client(server)
    for part in (schema, writes, gets, scans, deletes):
        part(client)
    return client.notes


def test_every_resource_gives_what_hbase_gives():
    compare(converse("HBASE_REST"), converse("ROWHOUSE_REST"))
