"""st-agent into the sinks that native replication cannot fill."""

import shutil

from contenders import Contender, StAgent, Track, jdbc_sink
from harness.clickhouse import Clickhouse
from race import Race


class IntoSqlite(StAgent):
    name, database = "SQLite", "into_sqlite"

    def __init__(self, track: Track) -> None:
        server = track.lab.server("sqlite")
        super().__init__(track, jdbc_sink(server, self.database))
        self.server = server


class IntoClickhouse(StAgent):
    name, database = "ClickHouse", "into_clickhouse"

    def __init__(self, track: Track) -> None:
        server = track.lab.server(Clickhouse)
        place = f'host = "127.0.0.1:{server.port}", database = {self.database}, table = "${{table_name}}"'
        super().__init__(track, f"Clickhouse {{ {place} }}")
        self.server = server

    def checksum(self, table: str, columns: list[str]) -> tuple[int, ...]:
        """The same as race.checksums() gives: the first 28 bits of each row's MD5."""
        text = ", '|', ".join(f"toString(assumeNotNull({column}))" for column in columns)
        digest = f"intDiv(reinterpretAsUInt32(reverse(substring(MD5(concat('', {text})), 1, 4))), 16)"
        return self.server.sql(f"SELECT count(), sum({digest}) FROM {self.database}.{table} FINAL")[0]


class IntoFiles(StAgent):
    name, database = "LocalFile, csv", "into_files"

    def __init__(self, track: Track) -> None:
        self.out = track.folder / "files"
        super().__init__(track, f'LocalFile {{ path = "{self.out}/${{table_name}}" }}')

    def prepare(self) -> None:
        self.close()
        shutil.rmtree(self.out, ignore_errors=True)

    def lines(self, table: str) -> int:
        return sum(file.read_bytes().count(b"\n") + 1 for file in (self.out / table).glob("*.csv"))


class SinkRace(Race):
    def check(self, contender: Contender) -> None:
        shape = self.track.shape
        if isinstance(contender, IntoClickhouse):
            assert [contender.checksum(*table) for table in self.tables.items()] == self.wanted
        elif isinstance(contender, IntoFiles):
            wanted = shape.rows + (self.track.rounds - 1) * shape.transactions * len(shape.transaction)
            assert [contender.lines(table) for table in shape.names] == [wanted] * shape.tables
        else:
            super().check(contender)
