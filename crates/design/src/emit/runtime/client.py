class DesignError(Exception):
    """The table's design is not this module's, or asks for something that the server does not do."""


class Page(NamedTuple):
    """`token` leads to the next page, and is None after the last."""

    records: list[dict[str, Any]]
    token: str | None


class Client:
    """Reads and writes records through a happybase `Connection` or `ConnectionPool`.

    Making one checks the table's design, so keep it. With a pool, threads may share it.
    """

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._main = VIEWS[0]
        self._own = settings_of("\n".join(SOURCE))
        with self._table(TABLE) as table:
            # Rowhouse answers this attribute with a column that no real row can have.
            ask = b"rowhouse.design"
            rows = table.connection.client.getRowWithColumns(table.name, ask, None, {ask: b""})
            stored = rows[0].columns[ask].value if rows and ask in rows[0].columns else b""
            self._is_live = bool(stored)
            self._stored = settings_of(stored.decode()) if stored else self._inspect(table)
        self._check(self._main)
        has_time = "time_field" in self._stored or DESIGN.time_field is not None
        self._need_rowhouse(has_time and "ttl" in self._stored, "a `ttl` that counts from a field")
        for name in ("table_per", "client_key"):
            self._need_rowhouse(name in self._stored, f"`{name}`")

    def put(self, record: Record) -> None:
        """Replaces the record with the same identity. Under `unique()`, adds one."""
        self._check_writable()
        check_values(self._main, record)
        for source in self._main.required:
            if source.get(record) is None:
                raise ValueError(f"{source.name} needs a value")
        for source, allowed in () if self._is_live else CLOSED_LISTS:
            if source.get(record) is not None and source.to_java(source.get(record)) not in allowed:
                raise ValueError(f"{source.name} is not one of its `values`")
        # Thrift cannot claim the lowest free number atomically, and any free number will do.
        number = secrets.randbits(31)
        prefix = b"".join(build_key(TABLE.column_parts, record, number))
        row = self._row_to_replace(record, prefix) or TABLE.row_key(record, number)
        plain = TABLE.cells(record, number)
        markers = {(family.encode(), prefix): b"" for family in self._stored["stored.markers."]}
        cells = (markers | {at: value for at, value in plain.items() if value}) or plain
        is_new = self._main.has_role("unique")
        self._write(row, cells, set() if is_new else field_columns(prefix) - cells.keys())

    def get(self, identity: Record) -> dict[str, Any] | None:
        """The record that has these values in the key's fields. Other fields are not compared."""
        return next(iter(self._find(identity)), None)

    def delete(self, identity: Record) -> bool:
        """Deletes what `get` would find, with any identical records. False if there was none."""
        self._check_writable()
        entries = list(self._find(identity)._entries())
        for entry in entries:
            if TABLE.column_parts:
                self._write(entry.row, {}, field_columns(entry.column) | entry.cells.keys())
            else:
                with self._table(TABLE) as table:
                    table.delete(entry.row)
                self._outlast_tombstones()
        return bool(entries)

    def scan(self, prefix: Record | None = None, copy: str | None = None) -> Scan:
        """The records with these values in the first fields of the table's key, or of a copy's."""
        views = [each for each in VIEWS if each.order.name == (copy or "")]
        if not views:
            raise ValueError(f"there is no copy {copy}")
        if copy:
            self._need_rowhouse(True, "a copy")
            self._check(views[0])
        check_values(views[0], prefix or {})
        return Scan(self, views[0], dict(prefix or {}))

    def _find(self, identity: Record) -> Scan:
        for source in self._main.identity:
            if source.name not in identity:
                raise ValueError(f"the identity needs {source.name}, or None if it is missing")
        return self.scan({source.name: identity[source.name] for source in self._main.identity})

    def _row_to_replace(self, record: Record, prefix: bytes) -> bytes | None:
        """Reads first if the record may be in another bucket, or another record under its key."""
        main = self._main
        whole = {each.term.fields[0].name for each in main.parts if each.term.undo}
        is_plain = all(each.name in whole for each in main.identity) and not main.has_role("random")
        if is_plain or main.has_role("unique"):
            return None
        scan = self.scan({source.name: record.get(source.name) for source in main.identity})
        for entry in scan._candidates(None, 1):
            if entry.column == prefix:
                if not scan._matches(entry.record):
                    raise ValueError(f"another record has the key {escape(entry.row + prefix)}")
                return entry.row
        return None

    def _write(self, row: bytes, cells: Cells, gone: set[tuple[bytes, bytes]]) -> None:
        with self._table(TABLE) as table, table.batch(transaction=True) as batch:
            batch.put(row, {b":".join(at): value for at, value in cells.items()})
            batch.delete(row, [b":".join(at) for at in gone])
        if gone:
            self._outlast_tombstones()

    def _outlast_tombstones(self) -> None:
        """In HBase a delete also hides what is put later in the same millisecond."""
        if not self._is_live:
            sleep(0.001)

    @contextmanager
    def _table(self, of: KeyOrder) -> Iterator[Any]:
        given = self._connection
        with nullcontext(given) if hasattr(given, "table") else given.connection() as connection:
            yield connection.table(of.table)

    def _check(self, of: View) -> None:
        fields = [name.removesuffix("type") for name in self._own if name.endswith(".type")]
        forms = [at + what for at in fields for what in ("type", "column", "family", "stored")]
        for name in [*of.settings, *forms]:
            stored, own = (setting(each, name) for each in (self._stored, self._own))
            if stored != own:
                raise stale(f"{name} is `{stored}` there and `{own}` here")
        is_unnamed = {each.qualifier for each in of.order.columns if each.source} == {b""}
        if of.order.column_parts and is_unnamed and self._has_more_fields():
            raise stale("it has more fields, so its qualifiers end in their names")

    def _inspect(self, table: Any) -> Settings:
        """With no stored design to read, sees whether the table looks like this module's."""
        for family in {each.family for each in TABLE.columns} - table.families().keys():
            raise stale(f"it has no family {escape(family)}")
        self._stored = settings = dict(self._own)
        for name in map(bytes.decode, table.connection.tables()):
            if name.startswith(f"{TABLE.table}__"):
                rest = name.removeprefix(f"{TABLE.table}__")
                settings["table_per" if rest.isdigit() else f"copies.{rest}.key"] = []
        for row, data in [] if "client_key" in settings else list(table.scan(limit=5)):
            try:
                for entry in self._main.entries(b"", row, data)[:1]:
                    lanes = self._find(entry.record)._plan().lanes
                    if not any(each.start <= row and (row < each.stop or not each.stop) for each in lanes):
                        raise ValueError("its values give another key")
            except (ValueError, ArithmeticError, LookupError, struct.error) as error:
                raise stale(f"the row {escape(row)} does not fit: {error}") from None
        return settings

    def _check_writable(self) -> None:
        has_copies = any(name.startswith("copies.") for name in self._stored)
        self._need_rowhouse(has_copies, "a write to a table with copies")

    def _need_rowhouse(self, is_needed: bool, what: str) -> None:
        if is_needed and not self._is_live:
            raise DesignError(f"{TABLE.table}: {what} needs `rowhouse serve`, with the design applied")

    def _has_more_fields(self) -> bool:
        return any(name.endswith(".type") for name in self._stored.keys() - self._own.keys())


@dataclass(frozen=True)
class Scan:
    """Records in key order, merged across buckets. Iterate over it, or take a `page`."""

    _client: Client
    _view: View
    _known: Record
    _ranged: Field | None = None
    _start: Any = None
    _stop: Any = None

    def range(self, name: str, start: Any = None, stop: Any = None) -> Scan:
        """Only those with `start <= value < stop` in the key's next field. None is no bound."""
        if self._ranged:
            raise ValueError("a scan has one range")
        source = self._view.field(name)
        return replace(self, _ranged=source, _start=bound(source, start), _stop=bound(source, stop))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (entry.record for entry in self._entries())

    def page(self, limit: int, token: str | None = None) -> Page:
        """At most `limit` records, after the page of the same scan that gave `token`."""
        if limit < 1:
            raise ValueError("a page needs a limit of at least 1")
        seal = self._seal()
        if token is not None and not re.fullmatch(seal + r"(-([0-9a-f]{2})*){3}", token):
            raise ValueError("the token is not from this scan")
        after = None if token is None else tuple(map(bytes.fromhex, token.split("-")[1:]))
        entries = list(islice(self._entries(after, limit + 1), limit + 1))
        records = [entry.record for entry in entries[:limit]]
        if len(entries) <= limit:
            return Page(records, None)
        return Page(records, "-".join([seal, *(each.hex() for each in entries[limit - 1].position)]))

    def _seal(self) -> str:
        """Ties a token to its scan."""
        pairs = [(each, self._known[each.name]) for each in FIELDS if each.name in self._known]
        if self._ranged:
            pairs += [(self._ranged, self._start), (self._ranged, self._stop)]
        pieces = [self._view.order.table.encode()]
        for source, given in pairs:
            value = source.get({source.name: given})
            pieces += [source.name.encode(), b"" if value is None else source.to_java(value)]
        return f"{murmur3(bytes(1).join(pieces)):08x}"

    def _matches(self, record: Record) -> bool:
        fields = map(self._view.field, self._known)
        if any(rank(f, f.get(record)) != rank(f, f.get(self._known)) for f in fields):
            return False
        source = self._ranged
        if source is None or (self._start is None and self._stop is None):
            return True
        value, start, stop = (rank(source, v) for v in (source.get(record), self._start, self._stop))
        return value is not None and (start is None or start <= value) and (stop is None or value < stop)

    def _entries(self, after: Position | None = None, wanted: int = 100) -> Iterator[Entry]:
        return (entry for entry in self._candidates(after, wanted) if self._matches(entry.record))

    def _candidates(self, after: Position | None, wanted: int) -> Iterator[Entry]:
        plan = self._plan()
        lanes = [self._read(plan, lane, after, wanted) for lane in plan.lanes]
        return heapq.merge(*lanes, key=lambda entry: entry.position)

    def _read(self, plan: Plan, lane: Lane, after: Position | None, wanted: int) -> Iterator[Entry]:
        """Reads a lane in growing chunks, so that no scanner is left open between them."""
        start = max(lane.start, lane.head + after[0]) if after else lane.start
        first = max(plan.first_column, after[1]) if after and plan.is_exact else plan.first_column
        quoted = tuple(each.replace(b"'", b"''") for each in (first, plan.stop_column))
        columns = b"ColumnRangeFilter('%s', true, '%s', false)" % quoted if any(quoted) else None
        size = 1 if self._view.order.column_parts else wanted // len(plan.lanes) + 2
        while not lane.stop or start < lane.stop:
            size = min(size, 1000, 10 + 10_000 // len(plan.lanes))
            with self._client._table(self._view.order) as table:
                if plan.is_exact and not columns:
                    rows = [(start, data) for data in [table.row(start)] if data]
                else:
                    rows = list(table.scan(start, lane.stop, filter=columns, limit=size, batch_size=size))
            for row, data in rows:
                # A part with no terminator may be the start of a longer one.
                if read_key(plan.fixed, row, {}) == len(lane.head):
                    entries = self._view.entries(lane.head, row, data)
                    yield from (entry for entry in entries if not after or entry.position > after)
            if len(rows) < size:
                return
            start = rows[-1][0] + b"\0"
            size *= 4

    def _plan(self) -> Plan:
        """The key's first parts are fixed, by the prefix or bucket by bucket. The next is bounded."""
        view, known = self._view, self._known
        is_whole = all(f.name in known for f in FIELDS if f.stored != "timestamp")
        if is_whole and view.has_role("unique") and self._client._has_more_fields():
            raise stale("it has more fields, which count in the identity under unique()")
        heads = [b""]
        fixed: list[Part] = []
        served: set[str] = set(known) if is_whole else set()
        for guide in view.guides[: len(view.order.row_parts)]:
            choices = self._choices(guide, is_whole, served)
            if not choices:
                break
            heads = [head + choice for head in heads for choice in choices]
            fixed.append(guide.part)
        open_row = view.guides[len(fixed) : len(view.order.row_parts)]
        in_column = view.guides[len(view.order.row_parts) :]
        given = list(takewhile(lambda guide: is_known(guide.part, known), in_column))
        open_column = in_column[len(given) :]
        if not open_row:
            served.update(f.name for guide in given for f in guide.part.term.fields)
        upcoming = next(iter(open_row or open_column), None)
        if upcoming and upcoming.direction and upcoming.part.term.fields[0] is self._ranged:
            served.add(upcoming.part.term.fields[0].name)
        for name in [*known, *([self._ranged.name] if self._ranged else [])]:
            if name not in served:
                key = ", ".join(each.label for each in view.parts)
                raise ValueError(f"the key `{key}` does not serve this scan by {name}")
        low, high = self._edges(open_row, is_whole)
        lanes = [Lane(h, h + low, after_prefix(h + high) if open_row else h + b"\0") for h in heads]
        head = b"".join(guide.part.encode(known, 0) for guide in given)
        low, high = self._edges(open_column, is_whole)
        stop = after_prefix(head + high)
        is_empty = stop and head + low >= stop
        return Plan(fixed, not open_row, [] if is_empty else lanes, head + low, stop)

    def _choices(self, guide: Guide, is_whole: bool, served: set[str]) -> list[bytes]:
        """The bytes that a part of the row key can have, or none if they are too many to list."""
        part, known, parts = guide.part, self._known, self._view.order.row_parts
        names = {source.name for source in part.term.fields}
        if part.term.role == "salt":
            if is_whole or all(is_known(each, known) for each in parts):
                return [build_key(parts, known, 0)[parts.index(part)]]
        elif part.term.role != "random" and is_known(part, known):
            served.update(names)
            return [part.encode(known, 0)]
        source = guide.periodic
        if source and source is self._ranged and names - known.keys() == {source.name}:
            served.update(names)
            first, last = (rank(source, each) for each in self._extremes())
            step = max(guide.step_ms * 10**6 // source.step, 1)
            if first is not None and last is not None and last - first < 2000 * step:
                times = map(source.value_at, [*range(first, last, step), last])
                return sorted({part.encode({**known, source.name: each}, 0) for each in times})
        numbers = range(guide.spread)
        return [part.write(str(n).encode() if part.term.role == "spelled" else n) for n in numbers]

    def _extremes(self) -> list[Any]:
        """The range's first and last value. Near a change of the clocks, periods can repeat."""
        source, ends = self._ranged, [self._start, self._stop]
        if source is None or source.kind not in ("date", "datetime"):
            return ends
        for at, value in enumerate(ends):
            if value is not None:
                nanos = source.nanos(value)
                change = offset_at(nanos - DAY_NS, source.zone) - offset_at(nanos + DAY_NS, source.zone)
                slack = max(change, 0) // source.step
                number = source.ordinal(value) + (slack - 1 if at else -slack)
                is_inside = FIRST_DAY <= number * source.step // DAY_NS <= LAST_DAY
                ends[at] = source.value_at(number) if is_inside else None
        return ends

    def _edges(self, guides: Sequence[Guide], is_whole: bool) -> list[bytes]:
        """What the first and the last wanted key start with, in these parts."""
        if guides and is_whole and guides[0].part.term.role == "unique":
            return [guides[0].part.encode(self._known, number) for number in (0, 2**32 - 1)]
        source, edges = self._ranged, [b"", b""]
        if source is None or not guides:
            return edges
        ends = [{source.name: value} for value in self._extremes()]
        run: list[Part] = []
        for guide in guides:
            if guide.direction * guides[0].direction != 1 or guide.part.term.fields[0] is not source:
                break
            # In Java's numbers, the negative ones come after the others.
            if guide.part.codec.kind == "signed":
                lowest = guide.part.term.compute(ends[0], 0)
                if lowest is None or lowest < 0:
                    break
            run.append(guide.part)
        for at, end in enumerate(ends):
            # A bound that no key can hold leaves its side open.
            with suppress(ValueError):
                if source.get(end) is not None:
                    edges[at] = b"".join(part.encode(end, 0) for part in run)
        return edges if guides[0].direction > 0 else edges[::-1]


# A record's place in a scan: its row key after the lane's head, its column key, and that head.
Position = tuple[bytes, ...]
Settings = dict[str, list[str]]


class Entry(NamedTuple):
    position: Position
    row: bytes
    column: bytes
    cells: Cells
    record: dict[str, Any]


class Lane(NamedTuple):
    """A range of rows that all start with `head`."""

    head: bytes
    start: bytes
    stop: bytes


class Plan(NamedTuple):
    """The heads of the lanes are made of the `fixed` parts. If `is_exact`, each is a whole row key."""

    fixed: Sequence[Part]
    is_exact: bool
    lanes: Sequence[Lane]
    first_column: bytes
    stop_column: bytes


class Guide(NamedTuple):
    """What a part does for a scan.

    Its bytes rise with its field if `direction` is 1, and fall if it is -1. A bucket or cycle has
    `spread` values. If it reads only periods of `periodic`, a look every `step_ms` finds them all.
    """

    part: Part
    direction: int
    spread: int
    periodic: Field | None
    step_ms: int


@dataclass(frozen=True)
class View:
    """A key order, with the fields that it gives and the settings that its bytes depend on."""

    order: KeyOrder
    held: Sequence[Field]
    required: Sequence[Field]
    guides: Sequence[Guide]
    settings: Sequence[str]

    @property
    def parts(self) -> list[Part]:
        return [guide.part for guide in self.guides]

    @property
    def identity(self) -> list[Field]:
        return [source for part in self.parts for source in part.term.fields]

    def has_role(self, role: str) -> bool:
        return any(part.term.role == role for part in self.parts)

    def field(self, name: str) -> Field:
        for source in self.held:
            if source.name == name:
                return source
        raise ValueError(f"{self.order.table} stores no field {name}")

    def entries(self, head: bytes, row: bytes, data: Mapping[bytes, bytes]) -> list[Entry]:
        groups: dict[bytes, dict[tuple[bytes, bytes], bytes]] = {}
        for name, value in data.items():
            family, _, qualifier = name.partition(b":")
            try:
                prefix = qualifier[: read_key(self.order.column_parts, qualifier, {})]
                groups.setdefault(prefix, {})[family, qualifier] = value
            except ValueError:
                if any(each.family == family for each in self.order.columns):
                    raise
        entries = []
        for prefix, cells in sorted(groups.items()):
            for read in self.order.read(row, cells):
                for source in self.required:
                    if read[source.name] is None:
                        raise ValueError(f"no cell of {escape(row)} holds {source.name}")
                record = {source.name: read[source.name] for source in self.held}
                entries.append(Entry((row[len(head) :], prefix, head), row, prefix, cells, record))
        return entries


def is_known(part: Part, known: Record) -> bool:
    return part.term.role != "unique" and all(source.name in known for source in part.term.fields)


def field_columns(prefix: bytes) -> set[tuple[bytes, bytes]]:
    return {(each.family, prefix + each.qualifier) for each in TABLE.columns if each.source}


def rank(source: Field, value: Any) -> Any:
    """Something that compares as the value does in Rowhouse."""
    if value is None:
        return None
    return source.to_java(value) if source.kind in ("text", "bytes") else source.ordinal(value)


def bound(source: Field, value: Any) -> Any:
    """A time that is finer than its field is rounded up, which selects the same records."""
    if source.kind == "datetime" and isinstance(value, datetime) and value.tzinfo:
        value = source.value_at(-(-nanos_of(value) // source.step))
    check_value(source, value)
    return value + 0.0 if source.kind == "float" and value is not None else value


def check_values(view: View, record: Record) -> None:
    for name, value in record.items():
        check_value(view.field(name), value)


def check_value(source: Field, value: Any) -> None:
    kinds: dict[str, tuple[type, ...]] = {
        "bytes": (bytes,),
        "int": (int,),
        "float": (float, int),
        "decimal": (Decimal, int),
        "bool": (bool,),
        "date": (date,),
        "datetime": (datetime, int) if source.size == 9 else (datetime,),
    }
    types = kinds.get(source.kind, (str,))
    if value is None:
        return
    if not isinstance(value, types) or (type(value) in (bool, datetime) and type(value) not in types):
        raise ValueError(f"{source.name} takes {types[0].__name__}, not {type(value).__name__}")
    try:
        if source.get({source.name: value}) is not None:
            source.to_java(value)
        if source.kind == "decimal" and abs(source.ordinal(value)) >= 10**38:
            raise OverflowError
        if source.kind == "datetime":
            time_at(source.nanos(value), source.zone)
    except (OverflowError, struct.error):
        raise ValueError(f"{source.name} is out of range") from None


def stale(difference: str) -> DesignError:
    advice = "run `rowhouse emit` on the table's design again"
    return DesignError(f"{TABLE.table} has another design than this module: {difference}; {advice}")


def settings_of(text: str) -> Settings:
    """Flattens a design in the form that Rowhouse stores, to names such as `fields.id.type`."""
    string = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
    word = rf"{string}|[\w-]+"

    def words(data: str) -> list[str]:
        return [each[1:-1] if each[0] in "\"'" else each for each in re.findall(word, data)]

    settings: Settings = {}
    section = ""
    for line in text.split("\n"):
        if line.startswith("["):
            section = ".".join(words(line)) + "."
            continue
        place = section
        for name, value in re.findall(rf"""({word}) = ({word}|\[(?:{string}|[^]"'])*]|{{)""", line):
            path = place + words(name)[0]
            if value == "{":
                place = path + "."
            else:
                settings[path + {"fields.": ".type", "copies.": ".key"}.get(place, "")] = words(value)
    for name, values in list(settings.items()):
        if name.startswith("families.") and name.endswith(".fields"):
            settings.update({f"fields.{each}.family": [name[9:-7]] for each in values})
        elif name.startswith("fields.") and name.endswith(".type"):
            settings[name.removesuffix("type") + "optional"] = [str("?" in values[0]).lower()]
    return settings


def setting(settings: Settings, name: str) -> str:
    """In one spelling. `row` is the key that clients see, and `key` has no salt in front."""
    last = name.rpartition(".")[2]
    path = name if name != "row" else "client_key" if "client_key" in settings else "key"
    usual = {"layout": "binary", "separator": "-", "zone": "UTC", "family": "d"}.get(last, "none")
    text = ",".join(sorted(settings.get(path, [usual])))
    if last in ("row", "key", "type"):
        text = re.sub(r"""('[^']*'|"[^"]*")|[\s?]""", r"\1", text)
        text = re.sub(r'["\\]', "", text)
    return re.sub(r"^salt\(\d+\),", "", text) if name == "key" else text


def guide(of: KeyOrder, at: int, direction: int, spread: int, periodic: Field | None, step_ms: int) -> Guide:
    return Guide([*of.row_parts, *of.column_parts][at], direction, spread, periodic, step_ms)


def closed(source: Field, allowed: Sequence[bytes]) -> tuple[Field, Sequence[bytes]]:
    return source, allowed


view = View
