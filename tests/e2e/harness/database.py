"""One connection in autocommit, with the same few calls on every engine."""

import sqlite3
from pathlib import Path
from typing import Any, Self

import psycopg2
import pymysql

PASSWORD = "Tr0ub4dor-3"
DATABASE_ERRORS = (psycopg2.Error, pymysql.Error, sqlite3.Error)
Columns = dict[str, str]  # Name, and the type as the engine spells it.


class Database:
    connection: Any
    quote_mark = '"'

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    def sql(self, *statements: str) -> list[tuple]:
        """Runs each statement in turn, and gives the rows of the last, as the driver converts them."""
        cursor = self.connection.cursor()
        for statement in statements:
            cursor.execute(statement)
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def value(self, query: str) -> Any:
        return self.sql(query)[0][0]

    def quote(self, name: str) -> str:
        return self.quote_mark + name.replace(self.quote_mark, 2 * self.quote_mark) + self.quote_mark

    def column_rows(self) -> list[tuple]:
        raise NotImplementedError

    def tables(self) -> dict[str, Columns]:
        found: dict[str, Columns] = {}
        for table, column, spelling in self.column_rows():
            found.setdefault(table, {})[column] = spelling
        return found

    def exact(self, column: str, spelling: str) -> str:
        """SQL for the column's value as text or bytes, with nothing rounded."""
        return self.quote(column)

    def table_source(self, table: str) -> str:
        return self.quote(table)

    def exact_rows(self, table: str, columns: Columns) -> list[tuple]:
        return self.sql(f"SELECT {', '.join(self.exact(*c) for c in columns.items())} FROM {self.table_source(table)}")


class PostgresDatabase(Database):
    def __init__(self, port: int, name: str) -> None:
        options = "-c TimeZone=UTC -c lock_timeout=60s"
        self.connection = psycopg2.connect(
            host="127.0.0.1", port=port, dbname=name, user="postgres", password=PASSWORD, options=options
        )
        self.connection.autocommit = True

    def column_rows(self) -> list[tuple]:
        return self.sql(
            "SELECT c.relname, a.attname, format_type(a.atttypid, a.atttypmod) FROM pg_class c "
            "JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped "
            "WHERE c.relnamespace = current_schema()::regnamespace AND c.relkind IN ('r', 'p') "
            "AND NOT c.relispartition ORDER BY a.attnum"
        )

    def exact(self, column: str, spelling: str) -> str:
        return self.quote(column) + ("" if spelling in ("bytea", "boolean") else "::text")


class MysqlDatabase(Database):
    quote_mark = "`"

    def __init__(self, socket: Path, name: str | None) -> None:
        start = "SET time_zone = '+00:00', lock_wait_timeout = 60"
        self.connection = pymysql.connect(
            unix_socket=str(socket), user="root", database=name, charset="utf8mb4", autocommit=True, init_command=start
        )

    def close(self) -> None:
        if self.connection.open:
            self.connection.close()

    def column_rows(self) -> list[tuple]:
        bases = {name for name, kind in self.sql("SHOW FULL TABLES") if kind not in ("VIEW", "SEQUENCE")}
        columns = self.sql(
            "SELECT table_name, column_name, CAST(column_type AS CHAR) FROM information_schema.columns "
            "WHERE table_schema = DATABASE() ORDER BY ordinal_position"
        )
        return [row for row in columns if row[0] in bases]

    def exact(self, column: str, spelling: str) -> str:
        if any(word in spelling.split("(")[0] for word in ("blob", "binary", "geom", "point", "polygon", "linestring")):
            return self.quote(column)
        widened = {"flo": " + 0e0", "dou": " + 0e0", "bit": " + 0"}.get(spelling[:3], "")
        return f"CAST({self.quote(column)}{widened} AS CHAR)"


class SqliteDatabase(Database):
    def __init__(self, file: Path) -> None:
        self.connection = sqlite3.connect(
            f"file:{file}?mode=rw", uri=True, isolation_level=None, timeout=60, check_same_thread=False
        )

    def column_rows(self) -> list[tuple]:
        return self.sql(
            "SELECT m.name, c.name, c.type FROM sqlite_schema m JOIN pragma_table_info(m.name) c WHERE m.type = 'table'"
        )
