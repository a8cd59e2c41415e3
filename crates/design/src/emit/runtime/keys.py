"""Reads and writes the records of one Rowhouse design. Written by `rowhouse emit`.

A record is a dict from field names to values: `str` for text and digits, `bytes`, `int`, `float`,
`Decimal`, `bool`, `date`, and `datetime` with a zone. A `datetime(9)` is an `int` of nanoseconds
since 1970, since Python's `datetime` ends at microseconds. `None` is a missing value.

    client = Client(happybase.Connection("localhost"))
    client.put(record)
    client.get({"id": 7, "time": noon})
    client.delete({"id": 7, "time": noon})
    records, token = client.scan({"id": 7}).range("time", start, stop).page(100)

`TABLE` and each of `COPIES` give the bytes, for any other client:

    row = TABLE.row_key(record)
    cells = TABLE.cells(record)           # {(family, qualifier): value}
    records = TABLE.read(row, cells)
    ranges = TABLE.ranges({"id": 7})      # [(start, stop)], for a prefix of the key

Without `rowhouse serve`, such a client must also write to each of `COPIES`, and set the expiry that
`DESIGN.expires_at` gives. The design is at the end of this file.
"""

from __future__ import annotations

import hashlib
import heapq
import math
import re
import secrets
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from fractions import Fraction
from itertools import islice, takewhile
from time import sleep
from typing import Any, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

Record = Mapping[str, Any]
Cells = Mapping[tuple[bytes, bytes], bytes]
# What a part of the key computes: a number, some bytes, or None if its field is missing.
Scalar = Any
T = TypeVar("T")

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
MICROSECOND = timedelta(microseconds=1)
SECOND_NS = 10**9
DAY_NS = 86_400 * SECOND_NS
# The years 1 to 9999, in days since 1970.
FIRST_DAY, LAST_DAY = -719_162, 2_932_896
UNIX_DIGITS = {"unix": 0, "unix_ms": 3, "unix_us": 6, "unix_ns": 9}
UNITS = ["year", "month", "day", "hour", "minute", "second"]
OWN_END, TRAILER_END = -1, -2


def zone_of(name: str) -> tzinfo:
    if name == "UTC":
        return timezone.utc
    if name[0] in "+-":
        offset = timedelta(hours=int(name[1:3]), minutes=int(name[4:6]))
        return timezone(-offset if name[0] == "-" else offset)
    return ZoneInfo(name)


def nanos_of(time: datetime) -> int:
    return (time - EPOCH) // MICROSECOND * 1000


def offset_at(nanos: int, zone: tzinfo) -> int:
    """In nanoseconds. No zone changes its clocks in the calendar's first or last days."""
    within = min(max(nanos, (FIRST_DAY + 2) * DAY_NS), (LAST_DAY - 2) * DAY_NS)
    offset = (EPOCH + within // 1000 * MICROSECOND).astimezone(zone).utcoffset()
    return (offset or timedelta()) // MICROSECOND * 1000


def time_at(nanos: int, zone: tzinfo) -> datetime:
    """Rounded down, and with another offset if the zone's would leave the years 1 to 9999."""
    if FIRST_DAY + 2 < nanos // DAY_NS < LAST_DAY - 2:
        return (EPOCH + nanos // 1000 * MICROSECOND).astimezone(zone)
    for other in (zone, timezone.utc, zone_of("+18:00"), zone_of("-18:00")):
        local = nanos + offset_at(nanos, other)
        if FIRST_DAY <= local // DAY_NS <= LAST_DAY:
            return (EPOCH + local // 1000 * MICROSECOND).replace(tzinfo=other)
    raise ValueError("a time must be in the years 1 to 9999")


def label_of(nanos: int) -> str:
    """yyyyMMddHHmmss and nine more digits. After the year 9999, the hours go on from 24."""
    day = min(nanos // DAY_NS, LAST_DAY)
    seconds, fraction = divmod(nanos - day * DAY_NS, SECOND_NS)
    text = "0000-12-31" if day < FIRST_DAY else str(EPOCH.date() + timedelta(days=day))
    clock = f"{seconds // 3600:02}{seconds // 60 % 60:02}{seconds % 60:02}"
    return f"{text.replace('-', '')}{clock}{fraction:09}"


def from_label(label: str) -> int:
    year, month, day = int(label[:4]), int(label[4:6]), int(label[6:8])
    days = (date(year, month, day) - EPOCH.date()).days if year else FIRST_DAY - 1
    seconds = int(label[8:10]) * 3600 + int(label[10:12]) * 60 + int(label[12:14])
    return days * DAY_NS + seconds * SECOND_NS + int(label[14:])


def exactly(number: Fraction, name: str) -> int:
    if number.denominator != 1:
        raise ValueError(f"{name} would have to be rounded")
    return number.numerator


def escape(data: bytes) -> str:
    return "".join(chr(b) if 32 <= b < 127 and b != 92 else f"\\x{b:02X}" for b in data)


def unescape(text: bytes) -> bytes:
    return re.sub(rb"\\x(..)", lambda found: bytes([int(found[1], 16)]), text)


def murmur3(data: bytes) -> int:
    """For x86, 32 bits, seed 0, unsigned."""

    def times(a: int, b: int) -> int:
        return a * b & 0xFFFFFFFF

    def rotate(a: int, bits: int) -> int:
        return (a << bits | a >> 32 - bits) & 0xFFFFFFFF

    state = 0
    for at in range(0, len(data), 4):
        word = int.from_bytes(data[at : at + 4], "little")
        state ^= times(rotate(times(word, 0xCC9E2D51), 15), 0x1B873593)
        if at + 4 <= len(data):
            state = rotate(state, 13) * 5 + 0xE6546B64 & 0xFFFFFFFF
    state ^= len(data)
    state = times(state ^ state >> 16, 0x85EBCA6B)
    state = times(state ^ state >> 13, 0xC2B2AE35)
    return state ^ state >> 16


@dataclass(frozen=True)
class Field:
    """`size` is an int's bytes, or the number of digits: in all, or after the point or second."""

    name: str
    kind: str
    size: int
    stored: str
    zone: tzinfo
    later: bool

    def get(self, record: Record) -> Any:
        value = record.get(self.name)
        if value is None or (self.kind in ("text", "bytes") and len(value) == 0):
            return None
        if self.kind == "digits" and not re.fullmatch(f"[0-9]{{{self.size}}}", value):
            raise ValueError(f"{self.name} must have exactly {self.size} digits")
        if self.kind == "float" and math.isnan(value):
            raise ValueError(f"{self.name} must not be NaN")
        if isinstance(value, datetime) and value.tzinfo is None:
            raise ValueError(f"{self.name} must be a datetime with a zone")
        return value + 0.0 if self.kind == "float" else value

    def ordinal(self, value: Any) -> int:
        """The value's place in the order of its type."""
        if self.kind == "datetime":
            nanos = value if self.size == 9 and isinstance(value, int) else nanos_of(value)
            return exactly(Fraction(nanos, self.step), self.name)
        if self.kind == "date":
            return int((value - EPOCH.date()).days)
        if self.kind == "float":
            bits = int.from_bytes(struct.pack(">d", value), "big")
            return bits ^ (2**64 - 1 if bits >> 63 else 2**63)
        scale = self.size if self.kind == "decimal" else 0
        return exactly(Fraction(value) * 10**scale, self.name)

    def value_at(self, ordinal: int) -> Any:
        if self.kind == "datetime":
            return ordinal if self.size == 9 else time_at(ordinal * self.step, self.zone)
        if self.kind == "date":
            return EPOCH.date() + timedelta(days=ordinal)
        if self.kind == "float":
            bits = ordinal ^ (2**63 if ordinal >> 63 else 2**64 - 1)
            return struct.unpack(">d", bits.to_bytes(8, "big"))[0]
        if self.kind == "decimal":
            return Decimal(f"{ordinal}e-{self.size}")
        if self.kind == "digits":
            return str(ordinal).zfill(self.size)
        return bool(ordinal) if self.kind == "bool" else ordinal

    @property
    def step(self) -> int:
        """The nanoseconds in one ordinal of a date or time."""
        return DAY_NS if self.kind == "date" else int(10 ** (9 - self.size))

    def nanos(self, value: Any) -> int:
        """Since 1970. A date stands for the start of its day in UTC."""
        return self.ordinal(value) * self.step

    def from_nanos(self, nanos: int) -> Any:
        return self.value_at(exactly(Fraction(nanos, self.step), self.name))

    def to_java(self, value: Any) -> bytes:
        """As HBase's `Bytes.toBytes` gives it."""
        if self.kind in ("text", "digits"):
            return str(value).encode()
        if self.kind == "bytes":
            return bytes(value)
        if self.kind == "float":
            return struct.pack(">d", value)
        if self.kind == "bool":
            return b"\xff" if value else b"\0"
        number = self.ordinal(value)
        if self.kind == "decimal":
            length = max(number, ~number).bit_length() // 8 + 1
            return self.size.to_bytes(4, "big") + number.to_bytes(length, "big", signed=True)
        if self.kind == "datetime" and self.size == 9:
            return struct.pack(">qi", *divmod(number, 10**6))
        length = {"date": 4, "datetime": 8}.get(self.kind, self.size)
        return number.to_bytes(length, "big", signed=True)

    def from_java(self, data: bytes) -> Any:
        if self.kind in ("text", "digits"):
            return data.decode()
        if self.kind == "bytes":
            return data
        if self.kind == "float":
            return struct.unpack(">f" if len(data) == 4 else ">d", data)[0]
        if self.kind == "decimal":
            scale, units = (int.from_bytes(b, "big", signed=True) for b in (data[:4], data[4:]))
            return Decimal(f"{units}e{-scale}")
        if self.kind == "datetime" and self.size == 9:
            millis, nanos = struct.unpack(">qi", data)
            return millis * 10**6 + nanos
        return self.value_at(int.from_bytes(data, "big", signed=True))

    def to_text(self, value: Any, zone: tzinfo) -> bytes:
        """As `rowhouse query` prints it."""
        if self.kind == "datetime":
            text = time_at(self.nanos(value), zone).isoformat(timespec="seconds")
            units = self.ordinal(value) % 10**self.size
            fraction = f".{units:0{self.size}}" if units else ""
            return (text[:19] + fraction + re.sub(r"^\+00:00$", "Z", text[19:])).encode()
        if self.kind == "float":
            return re.sub(r"e\+?(-?)0?", r"e\1", repr(value)).replace("inf", "Inf").encode()
        if self.kind == "decimal":
            return f"{self.value_at(self.ordinal(value)):f}".encode()
        if self.kind == "bool":
            return b"true" if value else b"false"
        if self.kind == "int":
            return str(self.ordinal(value)).encode()
        return (escape(value) if self.kind == "bytes" else str(value)).encode()

    def from_text(self, data: bytes) -> Any:
        text = data.decode()
        if self.kind == "datetime":
            time = datetime.fromisoformat(re.sub(r"\.\d+", "", text).replace("Z", "+00:00"))
            time = time if time.tzinfo else time.replace(tzinfo=self.zone, fold=self.later)
            fraction = Fraction("0" + "".join(re.findall(r"\.\d+", text)))
            return self.from_nanos(nanos_of(time) + exactly(fraction * SECOND_NS, self.name))
        if self.kind == "bytes":
            return unescape(data)
        if self.kind == "bool":
            return text.lower() in ("true", "t", "yes", "y", "1")
        readers: dict[str, Callable[[str], Any]] = {"int": int, "float": float, "decimal": Decimal}
        return date.fromisoformat(text) if self.kind == "date" else readers.get(self.kind, str)(text)

    def to_cell(self, value: Any) -> bytes:
        if self.stored in ("java", "text"):
            return self.to_java(value) if self.stored == "java" else self.to_text(value, self.zone)
        if self.kind == "date":
            local = datetime(value.year, value.month, value.day, tzinfo=self.zone)
        else:
            local = time_at(self.nanos(value), self.zone)
        if self.stored in UNIX_DIGITS:
            nanos = nanos_of(local) if self.kind == "date" else self.nanos(value)
            text = f"{Decimal(nanos).scaleb(UNIX_DIGITS[self.stored] - 9).normalize():f}"
        else:
            text = local.strftime(self.stored.replace("%Y", f"{local.year:04}"))
        if self.ordinal(self.from_cell(text.encode())) != self.ordinal(value):
            raise ValueError(f"the format of {self.name} cannot hold {value}")
        return text.encode()

    def from_cell(self, data: bytes) -> Any:
        if not data:
            return None
        if self.stored in ("java", "text"):
            return self.from_java(data) if self.stored == "java" else self.from_text(data)
        if self.stored in UNIX_DIGITS:
            count = Fraction(data.decode())
            nanos = exactly(count * 10 ** (9 - UNIX_DIGITS[self.stored]), self.name)
        else:
            time = datetime.strptime(data.decode(), self.stored)
            nanos = nanos_of(time.replace(tzinfo=self.zone, fold=self.later))
        return time_at(nanos, self.zone).date() if self.kind == "date" else self.from_nanos(nanos)


@dataclass(frozen=True)
class Term:
    """A function of a record and its `unique()` number. `undo` gives a field and its value."""

    fields: Sequence[Field]
    compute: Callable[[Record, int], Scalar]
    undo: Callable[[Scalar], tuple[str, Any]] | None = None
    buckets: int = 0
    role: str = ""


def of_field(
    source: Field, forward: Callable[[Any], Scalar], back: Callable[[Scalar], Any] | None = None
) -> Term:
    def compute(record: Record, _: int) -> Scalar:
        value = source.get(record)
        return None if value is None else forward(value)

    if back is None:
        return Term([source], compute)
    return Term([source], compute, lambda s: (source.name, None if s is None else back(s)))


def of_term(
    inner: Term, forward: Callable[[Scalar], Scalar], back: Callable[[Scalar], Scalar] | None = None
) -> Term:
    def compute(record: Record, number: int) -> Scalar:
        scalar = inner.compute(record, number)
        return None if scalar is None else forward(scalar)

    undo = inner.undo
    if back is None or undo is None:
        return Term(inner.fields, compute)
    return Term(inner.fields, compute, lambda s: undo(None if s is None else back(s)))


def of_terms(terms: Sequence[Term], digest: Callable[[bytes], Scalar], buckets: int = 0) -> Term:
    def compute(record: Record, number: int) -> Scalar:
        return digest(b"".join(term.compute(record, number) or b"" for term in terms))

    return Term([source for term in terms for source in term.fields], compute, None, buckets)


def literal(data: bytes) -> Term:
    return Term([], lambda _record, _number: data)


def ordinal(source: Field) -> Term:
    return of_field(source, source.ordinal, source.value_at)


def java(source: Field) -> Term:
    return of_field(source, source.to_java, source.from_java)


def printed(source: Field, zone: str) -> Term:
    rules = zone_of(zone)
    return of_field(source, lambda value: source.to_text(value, rules), source.from_text)


def calendar(source: Field) -> Term:
    width = 8 if source.kind == "date" else 14 + source.size

    def back(label: int) -> Any:
        return source.from_nanos(from_label(str(label).zfill(width).ljust(23, "0")))

    return of_field(source, lambda value: int(label_of(source.nanos(value))[:width]), back)


def period(source: Field, unit: str, zone: str, elapsed: bool, numbering: str, cycle: int) -> Term:
    rules, depth = zone_of("UTC" if source.kind == "date" else zone), UNITS.index(unit)

    def forward(value: Any) -> Scalar:
        offset = offset_at(source.nanos(value), rules)
        nanos = source.nanos(value) + (offset % (3600 * SECOND_NS) if elapsed else offset)
        nanos = min(max(nanos, FIRST_DAY * DAY_NS), (LAST_DAY + 1) * DAY_NS - 1)
        local = time_at(nanos, timezone.utc)
        if numbering in ("label", "month day"):
            return int(label_of(nanos)[4 if numbering == "month day" else 0 : 4 + 2 * depth])
        if numbering == "printed":
            return local.isoformat()[: 4 + 3 * depth].encode()
        if depth >= 2:
            count = (local - EPOCH) // timedelta(seconds=[86_400, 3600, 60, 1][depth - 2])
        else:
            count = (local.year - 1970) * 12**depth + (local.month - 1) * depth
        return count % cycle if cycle else count

    return of_field(source, forward)


def complement(inner: Term) -> Term:
    return of_term(inner, lambda n: 2**63 - 1 - n, lambda n: 2**63 - 1 - n)


def mirrored(width: int, inner: Term) -> Term:
    def mirror(number: int) -> int:
        return int(str(number).zfill(width)[::-1])

    return of_term(inner, mirror, mirror)


def backwards(by_character: bool, inner: Term) -> Term:
    def turn(data: bytes) -> bytes:
        return data.decode()[::-1].encode() if by_character else data[::-1]

    return of_term(inner, turn, turn)


def spelled(inner: Term) -> Term:
    term = of_term(inner, lambda number: str(number).encode(), int)
    return Term(term.fields, term.compute, term.undo, inner.buckets, "spelled")


def encoded(inner: Part) -> Term:
    return of_term(inner.term, inner.write, inner.read)


def sliced(first: int, length: int, padded: bool, inner: Term) -> Term:
    width = length if padded else 0
    return of_term(inner, lambda data: data[first : first + length].ljust(width, b"\0"))


def md5(first: int, length: int, in_hex: bool, terms: Sequence[Term]) -> Term:
    def digest(data: bytes) -> bytes:
        kept = hashlib.md5(data, usedforsecurity=False).digest()[first : first + length]
        return kept.hex().encode() if in_hex else kept

    return of_terms(terms, digest)


def bucket(count: int, parts: Sequence[Part]) -> Term:
    terms = [Term(part.term.fields, part.encode) for part in parts]
    return of_terms(terms, lambda data: murmur3(data) % count, count)


def hashcode(count: int, kind: str, terms: Sequence[Term]) -> Term:
    def digest(data: bytes) -> int:
        if kind == "string":
            data = data.decode(errors="replace").encode("utf-16-be")
        width = {"string": 2, "array": 1}.get(kind, 4)
        code = 1 if kind == "array" and data else 0
        for at in range(0, len(data), width):
            unit = int.from_bytes(data[at : at + width], "big", signed=kind != "string")
            code = code ^ unit if kind == "boxed" else 31 * code + unit
        if kind == "boxed" and len(data) == 1:
            code = 1231 if data[0] else 1237
        return abs((code + 2**31) % 2**32 - 2**31) % count

    return of_terms(terms, digest, count)


def salt(count: int, is_random: bool) -> Term:
    """The key fills it in, from its other parts."""
    return Term([], lambda _record, _number: 0, None, count, "random" if is_random else "salt")


def unique(shared: Design, in_hex: bool) -> Term:
    fields = [source for source in shared.fields if source.stored != "timestamp"]
    fields.sort(key=lambda source: source.name.encode())

    def compute(record: Record, number: int) -> bytes:
        digest = hashlib.md5(usedforsecurity=False)
        for source in fields:
            if (value := source.get(record)) is not None:
                for data in (source.name.encode(), source.to_java(value)):
                    digest.update(len(data).to_bytes(4, "big") + data)
        both = digest.digest()[:8] + number.to_bytes(4, "big")
        return both.hex().encode() if in_hex else both

    return Term(fields, compute, role="unique")


@dataclass(frozen=True)
class Codec:
    kind: str
    width: int = 0
    low: int = 0
    high: int = 0


def unsigned(low: int, high: int) -> Codec:
    return Codec("unsigned", (max(high - low, 1).bit_length() + 7) // 8, low, high)


def signed(width: int) -> Codec:
    return Codec("signed", width, -(1 << 8 * width - 1), (1 << 8 * width - 1) - 1)


def digits(width: int) -> Codec:
    return Codec("digits", width, 0, 10**width - 1)


def fixed(width: int) -> Codec:
    return Codec("fixed", width)


def terminated() -> Codec:
    return Codec("terminated")


def bare() -> Codec:
    return Codec("bare")


@dataclass(frozen=True)
class Part:
    """One part of a key: a flag if its field may be missing, a body, and a trailer."""

    label: str
    term: Term
    codec: Codec
    absence: str
    descending: bool
    in_hex: bool
    end: int
    trailer: bytes

    def encode(self, record: Record, number: int) -> bytes:
        return self.write(self.term.compute(record, number))

    def write(self, scalar: Scalar) -> bytes:
        if scalar is None and self.absence == "never":
            raise ValueError(f"{self.label} needs a value")
        if self.absence != "flag":
            data = self.body(scalar)
        elif scalar is None:
            data = self.directed(b"\0")
        else:
            data = self.directed(b"\1") + self.body(scalar)
        data = data.hex().encode() if self.in_hex else data
        if self.end == TRAILER_END and (data + self.trailer).find(self.trailer) != len(data):
            raise ValueError(f"{self.label} must not hold {self.trailer!r}")
        return data + self.trailer

    def body(self, scalar: Scalar) -> bytes:
        codec = self.codec
        if not isinstance(scalar, int):
            data: bytes = scalar or b""
            if codec.kind == "terminated":
                data = data.replace(b"\1", b"\1\2").replace(b"\0", b"\1\1") + b"\0"
            return self.directed(data)
        if not codec.low <= scalar <= codec.high:
            raise ValueError(f"{self.label} is out of range")
        if codec.kind == "digits":
            return str(codec.high - scalar if self.descending else scalar).zfill(codec.width).encode()
        bits = scalar % 256**codec.width if codec.kind == "signed" else scalar - codec.low
        return self.directed(int(bits).to_bytes(codec.width, "big"))

    def directed(self, data: bytes) -> bytes:
        return bytes(255 - byte for byte in data) if self.descending else data

    def measure(self, rest: bytes) -> int:
        """The length of the flag and body at the start of `rest`."""
        if self.end != OWN_END:
            return rest.index(self.trailer) if self.end == TRAILER_END else len(rest) - self.end
        zero = self.directed(b"\0").hex().encode() if self.in_hex else self.directed(b"\0")
        step = len(zero)
        if not self.codec.width:
            return ([rest[at : at + step] for at in range(0, len(rest), step)].index(zero) + 1) * step
        if self.absence == "flag":
            return step if rest.startswith(zero) else (self.codec.width + 1) * step
        return self.codec.width * step

    def read(self, data: bytes) -> Scalar:
        data, codec = bytes.fromhex(data.decode()) if self.in_hex else data, self.codec
        if self.absence == "flag":
            if self.directed(data[:1]) == b"\0":
                return None
            data = data[1:]
        if codec.kind == "digits" and data:
            return codec.high - int(data) if self.descending else int(data)
        data = self.directed(data)
        if codec.kind in ("unsigned", "signed"):
            number = int.from_bytes(data, "big", signed=codec.kind == "signed")
            return number if codec.kind == "signed" else number + codec.low
        if codec.kind == "terminated":
            data = re.sub(b"\1([\1\2])", lambda found: bytes([found[1][0] - 1]), data[:-1])
        return data or None


def build_key(parts: Sequence[Part], record: Record, number: int) -> list[bytes]:
    pieces = [part.encode(record, number) for part in parts]
    for at, part in enumerate(parts):
        if part.term.role in ("salt", "random"):
            others = b"".join(other.encode(record, 0) for other in parts if other is not part)
            pieces[at] = part.write(murmur3(others) % part.term.buckets)
    return pieces


def read_key(parts: Sequence[Part], data: bytes, record: dict[str, Any]) -> int:
    """Puts what the key at the start of `data` holds into `record`, and returns its length."""
    at = 0
    for part in parts:
        end = at + part.measure(data[at:])
        if not at <= end <= len(data) or not data.startswith(part.trailer, end):
            raise ValueError(f"{escape(data)} has no valid {part.label}")
        if part.term.undo:
            record.update([part.term.undo(part.read(data[at:end]))])
        at = end + len(part.trailer)
    return at


@dataclass(frozen=True)
class Column:
    family: bytes
    qualifier: bytes
    source: Field | None
    presence: str


@dataclass(frozen=True)
class Design:
    """What the table and its copies share."""

    fields: Sequence[Field]
    table_per: Term | None
    time_field: Field | None
    ttl_ms: int

    def expires_at(self, record: Record, written: datetime) -> datetime | None:
        """When a record expires. If the design has a time field, set that TTL on its cells."""
        time = self.time_field.get(record) if self.time_field else None
        start = self.time_field.nanos(time) if self.time_field and time is not None else None
        millis = (nanos_of(written) if start is None else start) // 10**6 + self.ttl_ms
        return time_at(millis * 10**6, timezone.utc) if self.ttl_ms else None


@dataclass(frozen=True)
class KeyOrder:
    """The records under one key: the table itself, or a copy."""

    design: Design
    name: str
    table: str
    row_parts: Sequence[Part]
    column_parts: Sequence[Part]
    columns: Sequence[Column]

    def table_name(self, record: Record) -> str:
        """The physical table, which under `table_per` depends on the record."""
        per = self.design.table_per
        if per is None:
            return self.table
        label = str(per.compute(record, 0))
        return f"{self.table}__{label.zfill(len(label) + len(label) % 2)}"

    def row_key(self, record: Record, number: int = 0) -> bytes:
        """`number` tells identical records apart under `unique()`."""
        row = b"".join(build_key(self.row_parts, record, number))
        if not 1 <= len(row) <= 32_767:
            raise ValueError(f"a row key cannot have {len(row)} bytes")
        return row

    def cells(self, record: Record, number: int = 0) -> dict[tuple[bytes, bytes], bytes]:
        """The values to put, by family and qualifier."""
        prefix = b"".join(build_key(self.column_parts, record, number))
        values = [each.source.get(record) if each.source else None for each in self.columns]
        alone = all(value is None for value in values)
        cells = {}
        for each, value in zip(self.columns, values, strict=True):
            if each.source and value is not None:
                cells[each.family, prefix + each.qualifier] = each.source.to_cell(value)
            elif each.presence == "always" or (each.presence == "when alone" and alone):
                cells[each.family, prefix + each.qualifier] = b""
        return cells

    def read(self, row: bytes, cells: Cells) -> list[dict[str, Any]]:
        """The records of a row, from the newest version of its cells. A wide row has many."""
        shared: dict[str, Any] = {source.name: None for source in self.design.fields}
        if read_key(self.row_parts, row, shared) != len(row):
            raise ValueError(f"{escape(row)} is longer than the key")
        sources = {(each.family, each.qualifier): each.source for each in self.columns}
        records = {} if self.column_parts else {b"": shared}
        for (family, qualifier), value in cells.items():
            if any(each.family == family for each in self.columns):
                own = dict(shared)
                length = read_key(self.column_parts, qualifier, own)
                record = records.setdefault(qualifier[:length], own)
                if source := sources.get((family, qualifier[length:])):
                    record[source.name] = source.from_cell(value)
        return [records[prefix] for prefix in sorted(records)]

    def ranges(self, known: Record, parts: int | None = None) -> list[tuple[bytes, bytes]]:
        """The scans, as start and stop, for the rows that start with the `known` fields.

        It uses as many parts of the key as those fields give, or at most `parts`, and tries every
        value of a bucket that they leave open. An empty stop is the end of the table.
        """
        for name in known.keys() - {source.name for source in self.design.fields}:
            raise ValueError(f"there is no field {name}")

        def is_known(part: Part) -> bool:
            return part.term.role != "unique" and all(f.name in known for f in part.term.fields)

        used: list[Part] = []
        for part in self.row_parts[:parts]:
            if not is_known(part) and not part.term.buckets:
                break
            used.append(part)
        whole = len(used) == len(self.row_parts) and all(map(is_known, used))
        pieces = build_key(used, known, 0) if whole else None
        prefixes = [b""]
        for at, part in enumerate(used):
            role = part.term.role
            if is_known(part) and role != "random" and (whole or role != "salt"):
                choices = [pieces[at] if pieces else part.encode(known, 0)]
            else:
                every = range(part.term.buckets)
                choices = [part.write(str(n).encode() if role == "spelled" else n) for n in every]
            prefixes = [prefix + choice for prefix in prefixes for choice in choices]
        exact = len(used) == len(self.row_parts)
        return merged((p, p + b"\0" if exact else after_prefix(p)) for p in sorted(prefixes))


def after_prefix(prefix: bytes) -> bytes:
    kept = prefix.rstrip(b"\xff")
    return kept[:-1] + bytes([kept[-1] + 1]) if kept else b""


def merged(ranges: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    result: list[tuple[bytes, bytes]] = []
    for start, stop in ranges:
        touches = result and result[-1][1] == start
        result.append((result.pop()[0] if touches else start, stop))
    return result


def field(name: str, kind: str, size: int, stored: str, zone: str, later: bool) -> Field:
    return Field(name, kind, size, stored, zone_of(zone), later)


def listed(*items: T) -> list[T]:
    return list(items)


def named(*copies: KeyOrder) -> dict[str, KeyOrder]:
    return {copy.name: copy for copy in copies}


part, column, design, order = Part, Column, Design, KeyOrder
