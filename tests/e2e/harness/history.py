"""A seeded, random history of a few tables: their schemas, rows and migrations. The server judges each statement."""

import json
import random
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.database import DATABASE_ERRORS, Database

WORDS = ["", "a", "A", "a ", "ß", "it's", "x\\y", "tab\t", "line\nfeed", "é", "日本", "🙂", "NULL", "\\N", "007", "1e3"]


@dataclass(frozen=True)
class Kind:
    postgres: str
    mysql: str
    value: Callable[[random.Random], object]
    wider: str = ""  # A kind that holds every value of this one.
    keyable: bool = False


def moment(rng: random.Random) -> str:
    return f"{rng.randint(1971, 2037)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02} {clock(rng)}"


def clock(rng: random.Random) -> str:
    return f"{rng.randint(0, 23):02}:{rng.randint(0, 59):02}:{rng.randint(0, 59):02}.{rng.choice([0, 5, 120, 999999])}"


def document(rng: random.Random) -> str:
    return json.dumps(rng.choice([{"k": rng.choice(WORDS), "n": [rng.randint(-9, 9), None]}, [], [1.5, True], "s"]))


def long_text(rng: random.Random) -> str:
    """Now and then long, and random enough that PostgreSQL stores it out of line."""
    return rng.randbytes(3000).hex() if rng.random() < 0.2 else rng.choice(WORDS)


KINDS = {
    "small": Kind("smallint", "smallint", lambda r: r.randint(-20, 20), "int", keyable=True),
    "int": Kind("integer", "int", lambda r: r.choice([r.randint(1, 30), 2**31 - 1, -(2**31)]), "big", keyable=True),
    "big": Kind("bigint", "bigint", lambda r: r.choice([r.randint(1, 30), 2**63 - 1]), keyable=True),
    "natural": Kind("bigint", "int unsigned", lambda r: r.choice([0, 7, 2**32 - 1])),
    "price": Kind("numeric(8,2)", "decimal(8,2)", lambda r: f"{r.uniform(-9999, 9999):.2f}", "sum"),
    "sum": Kind("numeric(30,2)", "decimal(30,2)", lambda r: f"{r.randint(-(10**25), 10**25)}.{r.randint(0, 99):02}"),
    "single": Kind("real", "float", lambda r: r.choice([0.1, -2.5, 16777216.0, r.uniform(-1e9, 1e9)])),
    "double": Kind("double precision", "double", lambda r: r.choice([0.1, 1e-300, r.uniform(-1e15, 1e15)])),
    "word": Kind("varchar(12)", "varchar(12)", lambda r: r.choice(WORDS), "phrase", keyable=True),
    "phrase": Kind("varchar(80)", "varchar(80)", lambda r: r.choice(WORDS) + r.choice(WORDS), keyable=True),
    "code": Kind("char(4)", "char(4)", lambda r: r.choice(["", "ab", "é", "wxyz"])),
    "text": Kind("text", "mediumtext", long_text),
    "bytes": Kind("bytea", "blob", lambda r: r.randbytes(r.choice([0, 1, 9, 4000]))),
    "day": Kind("date", "date", lambda r: moment(r)[:10], keyable=True),
    "clock": Kind("time", "time(6)", clock),
    "local": Kind("timestamp", "datetime(6)", moment),
    "instant": Kind("timestamptz", "timestamp(6) NULL", moment),
    "json": Kind("jsonb", "json", document),
    "flag": Kind("boolean", "tinyint(1)", lambda r: r.choice("01")),
    "uuid": Kind("uuid", "char(36)", lambda r: str(uuid.UUID(int=r.randint(1, 20) << 100)), keyable=True),
    "size": Kind("varchar(6)", "enum('s','m','x l')", lambda r: r.choice(["s", "m", "x l"])),
}


@dataclass
class Table:
    name: str
    columns: dict[str, Kind]
    key: list[str]
    indexes: list[str] = field(default_factory=list)
    may_be_copied: bool = False  # Something was done to it that a log need not be able to tell.


class History:
    """All its tables have the seed in their names, so that many histories can share one database and one agent."""

    def __init__(self, seed: int, database: Database, postgres: bool) -> None:
        self.rng, self.seed, self.database, self.postgres = random.Random(seed), seed, database, postgres
        self.tables: list[Table] = []
        self.names = 0
        self.script: list[str] = []  # What the server accepted.

    def run(self, *statements: str) -> bool:
        try:
            self.database.sql(*statements)
        except DATABASE_ERRORS:
            self.database.sql("ROLLBACK")
            return False
        self.script += statements
        return True

    def new_name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def new_table_name(self) -> str:
        return self.new_name(f"s{self.seed}_t")

    def spell(self, kind: Kind) -> str:
        return kind.postgres if self.postgres else kind.mysql

    def literal(self, kind: Kind, nullable: bool = True) -> str:
        if nullable and self.rng.random() < 0.15:
            return "NULL"
        value = kind.value(self.rng)
        if isinstance(value, bytes):
            return f"'\\x{value.hex()}'" if self.postgres else f"x'{value.hex()}'"
        text = str(value).replace("'", "''")
        return f"'{text}'" if self.postgres else "'" + text.replace("\\", "\\\\") + "'"

    def any_kind(self, keyable: bool = False) -> Kind:
        return self.rng.choice([kind for kind in KINDS.values() if kind.keyable or not keyable])

    def plain_column(self, table: Table) -> str | None:
        """One that may be changed at will: in no key, and not the one that picks rows."""
        names = [name for name in table.columns if name not in table.key and name != "pick"]
        return self.rng.choice(names) if names else None

    def create_table(self, name: str = "") -> None:
        key = {self.new_name("k"): self.any_kind(keyable=True) for _ in range(self.rng.choice([0, 1, 1, 1, 2]))}
        rest = {self.new_name("c"): self.any_kind() for _ in range(self.rng.randint(1, 5))}
        table = Table(name or self.new_table_name(), {**key, "pick": KINDS["small"], **rest}, list(key))
        parts = [f"{column} {self.spell(kind)}" for column, kind in table.columns.items()]
        parts += [f"PRIMARY KEY ({', '.join(key)})"] if key else []
        statements = [f"CREATE TABLE {table.name} ({', '.join(parts)})"]
        if self.postgres and (not key or self.rng.random() < 0.2):
            statements = ["BEGIN", *statements, f"ALTER TABLE {table.name} REPLICA IDENTITY FULL", "COMMIT"]
        table.may_be_copied = bool(name)
        if self.run(*statements):
            self.tables.append(table)

    def row_change(self, table: Table) -> str:
        rng, columns = self.rng, table.columns
        some = f"abs(pick) % 4 = {rng.randrange(4)}"
        what = rng.choices(["insert", "update", "delete"], [5, 4, 1])[0]
        if what == "delete":
            return f"DELETE FROM {table.name} WHERE {some}" + rng.choice(["", "" if self.postgres else " LIMIT 1"])
        if what == "update":
            names = rng.sample(list(columns), min(len(columns), rng.randint(1, 2)))
            values = ", ".join(f"{name} = {self.literal(columns[name], name not in table.key)}" for name in names)
            return f"UPDATE {table.name} SET {values} WHERE {some}"
        row = ", ".join(self.literal(kind, name not in table.key) for name, kind in columns.items())
        rows = ", ".join([f"({row})"] * (1 if table.key else rng.randint(1, 3)))
        return f"INSERT INTO {table.name} ({', '.join(columns)}) VALUES {rows}"

    def change_rows(self, table: Table) -> None:
        for _ in range(self.rng.randint(1, 4)):
            self.run(self.row_change(table))

    def transact(self, _: Table) -> None:
        changes = [self.row_change(self.rng.choice(self.tables)) for _ in range(self.rng.randint(2, 5))]
        if self.rng.random() < 0.3:
            changes[1:2] = ["SAVEPOINT s", changes[1], "ROLLBACK TO SAVEPOINT s"]
        self.run("BEGIN", *changes, self.rng.choices(["COMMIT", "ROLLBACK"], [6, 1])[0])

    def alter(self, table: Table, clause: str) -> bool:
        statement = f"ALTER TABLE {table.name} {clause}"
        if self.postgres and self.rng.random() < 0.25:
            return self.run("BEGIN", self.row_change(table), statement, "COMMIT")
        return self.run(statement)

    def add_column(self, table: Table) -> None:
        name, kind = self.new_name("c"), self.any_kind()
        clause = f"ADD {name} {self.spell(kind)}"
        if kind.keyable or kind.mysql[:3] in ("dec", "enu", "dat"):
            clause += self.rng.choice(["", " DEFAULT {}", " NOT NULL DEFAULT {}"]).format(self.literal(kind, False))
        if not self.postgres:
            clause += self.rng.choice(["", " FIRST", f" AFTER {self.rng.choice(list(table.columns))}"])
        if self.alter(table, clause):
            table.columns[name] = kind

    def add_volatile_column(self, table: Table) -> None:
        name, kind = self.new_name("c"), KINDS["local"]
        now = "clock_timestamp()" if self.postgres else "CURRENT_TIMESTAMP(6)"
        if self.alter(table, f"ADD {name} {self.spell(kind)} DEFAULT {now}"):
            table.columns[name], table.may_be_copied = kind, True

    def drop_column(self, table: Table) -> None:
        if (name := self.plain_column(table)) and self.alter(table, f"DROP COLUMN {name}"):
            del table.columns[name]
            # PostgreSQL's log shows only names, so two changes to the columns can be read in two ways.
            table.may_be_copied |= self.postgres

    def rename_column(self, table: Table) -> None:
        old, new = self.rng.choice(list(table.columns)), self.new_name("c")
        if old != "pick" and self.alter(table, f"RENAME COLUMN {old} TO {new}"):
            table.columns = {new if name == old else name: kind for name, kind in table.columns.items()}
            table.key = [new if name == old else name for name in table.key]
            table.may_be_copied |= self.postgres

    def retype(self, table: Table, name: str, kind: Kind, using: str = "") -> bool:
        place = self.rng.choice(["", " FIRST"])
        mysql = f"MODIFY {name} {kind.mysql}{' NOT NULL' * (name in table.key)}{place}"
        postgres = f"ALTER {name} DROP DEFAULT, ALTER {name} TYPE {kind.postgres}{using}"
        if done := self.alter(table, postgres if self.postgres else mysql):
            table.columns[name] = kind
        return done

    def widen_column(self, table: Table) -> None:
        names = [name for name, kind in table.columns.items() if kind.wider and name != "pick"]
        if names:
            name = self.rng.choice(names)
            kind = KINDS[table.columns[name].wider]
            # To PostgreSQL, a wider integer is a rewrite like any other.
            table.may_be_copied |= self.retype(table, name, kind) and self.postgres and "int" in kind.postgres

    def convert_column(self, table: Table) -> None:
        if (name := self.plain_column(table)) and table.columns[name] is not KINDS["bytes"]:
            kind = self.rng.choice([KINDS["text"], KINDS["phrase"], KINDS["big"]])
            table.may_be_copied |= self.retype(table, name, kind, f" USING {name}::{kind.postgres}")

    def change_index(self, table: Table) -> None:
        names = [name for name, kind in table.columns.items() if kind.keyable]
        if table.indexes and self.rng.random() < 0.4:
            self.run(f"DROP INDEX {table.indexes.pop()}" + ("" if self.postgres else f" ON {table.name}"))
            return
        index, unique = self.new_name(f"s{self.seed}_i"), self.rng.choice(["", "UNIQUE "])
        if self.run(f"CREATE {unique}INDEX {index} ON {table.name} ({self.rng.choice(names)})"):
            table.indexes.append(index)

    def change_key(self, table: Table) -> None:
        names = [name for name, kind in table.columns.items() if kind.keyable and name != "pick"]
        key = self.rng.sample(names, min(len(names), self.rng.randint(0, 2)))
        clauses = ["REPLICA IDENTITY FULL"] if self.postgres else []
        if table.key and self.postgres:
            query = f"SELECT conname FROM pg_constraint WHERE conrelid = '{table.name}'::regclass AND contype = 'p'"
            clauses.append(f"DROP CONSTRAINT {self.database.value(query)}")
        elif table.key:
            clauses.append("DROP PRIMARY KEY")
        clauses += [f"ADD PRIMARY KEY ({', '.join(key)})"] if key else []
        if clauses and self.alter(table, ", ".join(clauses)):
            table.key, table.may_be_copied = key, True

    def rename_table(self, table: Table) -> None:
        name = self.new_table_name()
        if self.alter(table, f"RENAME TO {name}"):
            table.name = name

    def swap_tables(self, table: Table) -> None:
        other, spare = self.rng.choice(self.tables), self.new_table_name()
        moves = [(table.name, spare), (other.name, table.name), (spare, other.name)]
        postgres = ["BEGIN", *(f"ALTER TABLE {old} RENAME TO {new}" for old, new in moves), "COMMIT"]
        mysql = ["RENAME TABLE " + ", ".join(f"{old} TO {new}" for old, new in moves)]
        if other is not table and self.run(*(postgres if self.postgres else mysql)):
            table.name, other.name = other.name, table.name
            table.may_be_copied = other.may_be_copied = table.may_be_copied or other.may_be_copied

    def truncate(self, table: Table) -> None:
        self.run(f"TRUNCATE TABLE {table.name}")
        # Without an index, PostgreSQL's catalogs may not tell this from a rewrite once a column changes too.
        table.may_be_copied |= self.postgres and not table.key

    def recreate(self, table: Table) -> None:
        if self.run(f"DROP TABLE {table.name}"):
            self.tables.remove(table)
            self.create_table(table.name)

    def clone(self, table: Table) -> None:
        twin = Table(self.new_table_name(), dict(table.columns), [], may_be_copied=True)
        statements = [f"CREATE TABLE {twin.name} AS SELECT * FROM {table.name}"]
        if self.postgres:
            statements = ["BEGIN", *statements, f"ALTER TABLE {twin.name} REPLICA IDENTITY FULL", "COMMIT"]
        elif self.rng.random() < 0.5:
            twin.key = list(table.key)
            statements = [f"CREATE TABLE {twin.name} LIKE {table.name}"]
        if self.run(*statements):
            self.tables.append(twin)

    def begin(self) -> None:
        for _ in range(self.rng.randint(1, 2)):
            self.create_table()
        for table in 2 * self.tables:
            self.change_rows(table)

    def step(self) -> None:
        steps: dict[Callable[[Table], None], float] = {
            self.change_rows: 10,
            self.transact: 4,
            self.add_column: 2,
            self.add_volatile_column: 0.3,
            self.drop_column: 1,
            self.rename_column: 1,
            self.widen_column: 1,
            self.convert_column: 0.5,
            self.change_index: 1,
            self.change_key: 0.7,
            self.rename_table: 0.5,
            self.swap_tables: 0.5,
            self.truncate: 0.4,
            self.recreate: 0.3,
            self.clone: 0.3,
            lambda _: self.create_table(): 0.3,
        }
        self.rng.choices(list(steps), list(steps.values()))[0](self.rng.choice(self.tables))
