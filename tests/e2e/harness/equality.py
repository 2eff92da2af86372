"""Does a target table hold what its source table does? The source column's type says how to read both."""

import json
import re
import struct
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from harness.database import Columns, Database


def plain_time(value: str) -> str | None:
    """Without a zone of UTC, or zeros that end a fraction. MySQL's zero dates have no value on other engines."""
    if re.match(r"\d{4}-(00|\d\d-00)", value):
        return None
    value = re.sub(r"(Z|\+00(:00)?)$", "", value.replace("T", " "))
    return value.rstrip("0").rstrip(".") if "." in value else value


def json_value(value: str) -> str:
    def number(text: str) -> str:
        return "#" + str(Decimal(text).normalize())

    return json.dumps(json.loads(value, parse_int=number, parse_float=number), sort_keys=True)


def exact_number(value: Any) -> Any:
    return "NaN" if value == "NaN" else Decimal(value)


def bits(value: Any, width: int) -> int:
    return int(value, 2) if isinstance(value, str) and len(value) == width and not value.strip("01") else int(value)


READERS: list[tuple[str, Callable[[Any], Any]]] = [
    (r".*\[\]|interval", str),
    (r"(tiny|small|medium|big)?int|numeric|decimal|year|bool", exact_number),
    (r"real|float", lambda value: struct.pack("f", float(value) + 0.0)),
    (r"double", lambda value: repr(float(value) + 0.0)),
    (r"date|time", plain_time),
    (r"json", json_value),
    (r"char(acter)?\(", lambda value: value.rstrip(" ")),
]


def reader_for(spelling: str) -> Callable[[Any], Any]:
    if width := re.match(r"bit\((\d+)\)", spelling):
        count = int(width[1])
        return lambda value: bits(value, count)
    return next((reader for pattern, reader in READERS if re.match(pattern, spelling)), lambda value: value)


def read_bag(database: Database, table: str, columns: Columns, readers: list[Callable[[Any], Any]]) -> Counter[tuple]:
    def read(value: Any, reader: Callable[[Any], Any]) -> Any:
        return None if value is None else reader(bytes(value) if isinstance(value, memoryview) else value)

    return Counter(tuple(map(read, row, readers)) for row in database.exact_rows(table, columns))


def difference(source: Database, target: Database, same_engine: bool, skip: tuple[str, ...] = ()) -> str:
    """The first difference between each source table and the target's table of the same name, or nothing."""
    mirrored = target.tables()
    for table, columns in source.tables().items():
        if table in skip:
            continue
        if mirrored.get(table, {}).keys() != columns.keys():
            return f"{table}: the target has the columns {list(mirrored.get(table, {}))}, not {list(columns)}"
        held = {name: mirrored[table][name] for name in columns}
        if same_engine and held != columns:
            return f"{table}: the target has the types {held}, not {columns}"
        readers = [reader_for("" if same_engine else spelling) for spelling in columns.values()]
        wanted = read_bag(source, table, columns, readers)
        try:
            found = read_bag(target, table, held, readers)
        except (ValueError, ArithmeticError) as error:  # The target may not have followed a change of type yet.
            return f"{table}: the target's {held} cannot be read as {columns}: {error!r}"
        if wanted != found:
            lacking, extra = (
                f"{rows.total()} {str(list(rows)[:3])[:600]}" for rows in (wanted - found, found - wanted)
            )
            return f"{table} {list(columns)}: the target lacks {lacking} and has in excess {extra}"
    return ""
