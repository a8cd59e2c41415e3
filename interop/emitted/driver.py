"""Answers the requests that main.rs describes, with the emitted modules."""

import importlib
import struct
import sys
from collections.abc import Callable
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)

READERS: dict[str, Callable[[str], Any]] = {
    "-": lambda _: None,
    "s": lambda text: bytes.fromhex(text).decode(),
    "x": bytes.fromhex,
    "i": int,
    "f": lambda text: struct.unpack("d", struct.pack("q", int(text)))[0],
    "m": Decimal,
    "y": lambda text: text == "true",
    "d": lambda text: EPOCH.date() + timedelta(days=int(text)),
    "t": int,
}

WRITERS: dict[type, Callable[[Any], str]] = {
    type(None): lambda _: "-",
    str: lambda value: f"s{value.encode().hex()}",
    bytes: lambda value: f"x{value.hex()}",
    int: lambda value: f"i{value}",
    float: lambda value: f"f{struct.unpack('q', struct.pack('d', value))[0]}",
    Decimal: lambda value: f"m{value:f}",
    bool: lambda value: f"y{str(value).lower()}",
    date: lambda value: f"d{(value - EPOCH.date()).days}",
    datetime: lambda value: f"t{(value - EPOCH) // timedelta(microseconds=1) * 1000}",
}


def value_of(field: Any, word: str) -> Any:
    value = READERS[word[0]](word[1:])
    if word[0] != "t" or field.size == 9:
        return value
    # West of Greenwich, since the last hours of New York's year 9999 are beyond that of UTC.
    west = timedelta(hours=-12)
    return (EPOCH + (timedelta(microseconds=value // 1000) + west)).replace(tzinfo=timezone(west))


def word_of(field: Any, value: Any) -> str:
    is_nanos = field.kind == "datetime" and isinstance(value, int)
    return f"t{value}" if is_nanos else WRITERS[type(value)](value)


def record_of(module: Any, words: list[str]) -> dict[str, Any]:
    pairs = zip(module.FIELDS, words, strict=True)
    return {field.name: value_of(field, word) for field, word in pairs if word != "?"}


def put(order: Any, record: dict[str, Any], number: int) -> str:
    try:
        row, cells = order.row_key(record, number), order.cells(record, number)
    except ValueError:
        return "refused"
    [read] = order.read(row, cells)
    words = [order.table_name(record), row.hex()]
    words += [f"{family.hex()}:{name.hex()}={value.hex()}" for (family, name), value in cells.items()]
    return " ".join(words + [word_of(field, read[field.name]) for field in order.design.fields])


def answer(kind: str, design: str, *words: str) -> str:
    module = importlib.import_module(f"design{design}")
    if kind == "scan":
        ranges = module.TABLE.ranges(record_of(module, list(words)))
        return " ".join(f"{start.hex()}..{stop.hex()}" for start, stop in ranges)
    copy, number, *values = words
    return put(module.COPIES.get(copy, module.TABLE), record_of(module, values), int(number))


if __name__ == "__main__":
    for line in sys.stdin:
        print(answer(*line.split()))
