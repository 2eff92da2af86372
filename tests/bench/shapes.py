"""Workloads. In their SQL, {t} is a table, {n} its first number of rows, and i counts rows or transactions."""

from dataclasses import dataclass, replace

from harness import Database


@dataclass(frozen=True)
class Shape:
    name: str
    columns: str
    row: str
    transaction: tuple[str, ...]
    tables: int = 2
    rows: int = 100_000  # In each table.
    transactions: int = 10_000  # On each table, in one backlog.
    indexes: tuple[str, ...] = ()
    distant: bool = False  # The target is 20 ms from the source, and st-agent runs beside the source.

    def scaled(self, factor: float) -> "Shape":
        return replace(
            self, rows=max(10, int(self.rows * factor)), transactions=max(5, int(self.transactions * factor))
        )

    @property
    def names(self) -> list[str]:
        return [f"t{number}" for number in range(self.tables)]

    @property
    def changes(self) -> int:
        return self.tables * self.transactions * len(self.transaction)

    def schema(self, postgres: bool) -> list[str]:
        types = (
            {"json": "jsonb", "blob": "bytea", "uuid": "uuid"}
            if postgres
            else {"json": "json", "blob": "longblob", "uuid": "char(32)"}
        )
        statements = ["CREATE TABLE finish (id int PRIMARY KEY)"]
        for table in self.names:
            statements.append(f"CREATE TABLE {table} ({self.columns.format(**types)})")
            statements += [f"CREATE INDEX {table}_{column} ON {table} ({column})" for column in self.indexes]
            statements += [f"ALTER TABLE {table} REPLICA IDENTITY FULL"] * (postgres and "KEY" not in self.columns)
        return statements

    def spell(self, sql: str, table: str, postgres: bool) -> str:
        casts = {
            name: f"::{cast}" * postgres for name, cast in (("json", "jsonb"), ("blob", "bytea"), ("uuid", "uuid"))
        }
        return sql.replace("{row}", self.row).format(t=table, n=self.rows, **casts)

    def fill(self, database: Database, postgres: bool) -> None:
        numbers = f"generate_series(1::bigint, {self.rows}) i" if postgres else "numbers"
        counting = f"WITH RECURSIVE numbers (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < {self.rows})"
        database.sql(*self.schema(postgres), *[] if postgres else [f"SET cte_max_recursion_depth = {self.rows + 1}"])
        for table in self.names:
            select = f"{'' if postgres else counting} SELECT {{row}} FROM {numbers}"
            database.sql(self.spell(f"INSERT INTO {{t}} {select}", table, postgres))

    def write_backlog(self, database: Database, postgres: bool, number: int) -> None:
        """Inside the server, and without waiting for the disk, since only the reading of it is timed."""
        first = self.rows + number * self.transactions
        body = "".join(
            f"{self.spell(sql, table, postgres)}; " for table in self.names for sql in (*self.transaction, "COMMIT")
        )
        opening = "LOOP" if postgres else "DO SET"
        loop = f"WHILE i < {first + self.transactions} {opening} i := i + 1; {body}"
        if postgres:
            database.sql(
                "SET synchronous_commit = off",
                f"DO $$ DECLARE i bigint := {first}; BEGIN {loop} END LOOP; END $$",
                "RESET synchronous_commit",
            )
            return
        database.sql(
            "SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 0, SESSION sql_log_bin = 0",
            "DROP PROCEDURE IF EXISTS backlog",
            f"CREATE PROCEDURE backlog() BEGIN DECLARE i bigint DEFAULT {first}; {loop} END WHILE; END",
            "SET sql_log_bin = 1, autocommit = 0",
            "CALL backlog()",
            "SET autocommit = 1, GLOBAL sync_binlog = 1, GLOBAL innodb_flush_log_at_trx_commit = 1",
        )


def some_row(prime: int) -> str:
    return f"1 + (i * {prime}) % {{n}}"


def text(tag: object, times: int = 1) -> str:
    return f"repeat(md5(concat(i, '{tag}')), {times})"


NARROW = "k int NOT NULL, c varchar(120) NOT NULL, pad varchar(60)"
NARROW_VALUES = f"(i * 6007) % {{n}}, {text('c', 3)}, {text('p')}"
INSERT = "INSERT INTO {t} VALUES ({row})"
UPDATE = f"UPDATE {{t}} SET k = k + 1 WHERE id = {some_row(7727)}"

OLTP = Shape(
    "oltp",
    f"id int PRIMARY KEY, {NARROW}",
    f"i, {NARROW_VALUES}",
    (
        UPDATE,
        f"UPDATE {{t}} SET c = {text('u', 3)} WHERE id = {some_row(99991)}",
        f"DELETE FROM {{t}} WHERE id = {some_row(500009)}",
        f"INSERT INTO {{t}} VALUES ({some_row(500009)}, {NARROW_VALUES})",
    ),
    tables=4,
    rows=250_000,
    transactions=15_000,
    indexes=("k",),
)
PLAIN = replace(OLTP, tables=2, rows=100_000, transactions=10_000, indexes=())
WIDE = [
    replace(
        PLAIN,
        name="insert-only",
        transactions=20_000,
        transaction=(INSERT, f"INSERT INTO {{t}} VALUES (-i, {NARROW_VALUES})"),
    ),
    replace(
        PLAIN,
        name="hot rows",
        transaction=tuple(f"UPDATE {{t}} SET k = k + 1 WHERE id = 1 + (i * {p}) % 50" for p in (1, 3, 7, 11)),
    ),
    replace(
        PLAIN,
        name="delete-heavy",
        transactions=5_000,
        transaction=tuple(f"DELETE FROM {{t}} WHERE id = 1 + ((4 * i + {d}) * 7727) % {{n}}" for d in range(4)),
    ),
    replace(PLAIN, name="one-row transactions", transactions=25_000, transaction=(UPDATE,)),
    Shape(
        "200 columns",
        "id int PRIMARY KEY, k int, " + ", ".join(f"c{n} {'bigint' if n % 2 else 'varchar(16)'}" for n in range(198)),
        "i, 0, " + ", ".join(f"i * {n}" if n % 2 else f"concat('v', i % {n + 7})" for n in range(198)),
        (INSERT, UPDATE),
        rows=15_000,
        transactions=4_000,
    ),
    Shape(
        "large JSON and blobs",
        "id int PRIMARY KEY, k int, doc {json}, image {blob}",
        f"""i, 0, concat('[', i, ', "', {text("j", 200)}, '"]'){{json}}, {text("b", 1000)}{{blob}}""",
        (INSERT, UPDATE),
        rows=2_500,
        transactions=800,
    ),
    Shape(
        "UUID keys",
        f"id {{uuid}} PRIMARY KEY, {NARROW}",
        f"md5(concat(i)){{uuid}}, {NARROW_VALUES}",
        (INSERT, f"UPDATE {{t}} SET k = k + 1 WHERE id = md5(concat({some_row(7727)})){{uuid}}"),
    ),
    Shape(
        "text keys",
        f"id varchar(80) PRIMARY KEY, {NARROW}",
        f"concat('customer/', md5(concat(i))), {NARROW_VALUES}",
        (INSERT, f"UPDATE {{t}} SET k = k + 1 WHERE id = concat('customer/', md5(concat({some_row(7727)})))"),
    ),
    replace(
        PLAIN,
        name="keyless",
        columns=f"id int, {NARROW}",
        transaction=(INSERT, UPDATE),
        rows=20_000,
        transactions=1_000,
        indexes=("id",),
    ),
    Shape(
        "six indexes",
        "id int PRIMARY KEY, k int, a int, b int, c varchar(32), d varchar(32), e bigint",
        f"i, (i * 6007) % {{n}}, i % 97, -i, {text('c')}, {text('d')}, i * 1000003",
        (INSERT, UPDATE),
        indexes=tuple("kabcde"),
    ),
    replace(OLTP, name="1,000 small tables", tables=1_000, rows=100, transactions=10, indexes=()),
    replace(OLTP, name="one huge table", tables=1, rows=2_000_000, transactions=25_000),
    replace(OLTP, name="a target 20 ms away", distant=True),
]
