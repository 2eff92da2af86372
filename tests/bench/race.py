"""Contenders on one source, one after another: a first copy, and then backlogs. Every result is checked."""

import hashlib
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from contenders import SOURCE, Contender, Track
from harness import Lab, Server, wait_until
from shapes import Shape


@dataclass
class Result:
    seconds: list[float] = field(default_factory=list)
    peak_mb: float = 0
    cpu_seconds: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def __str__(self) -> str:
        spread = f" ({min(self.seconds):.2f}–{max(self.seconds):.2f})" if len(self.seconds) > 1 else ""
        return f"{self.median:.2f}{spread}"


Results = dict[str, Result]  # By contender.


def checksums(server: Server, name: str, tables: dict[str, list[str]]) -> list[tuple[int, ...]]:
    found = []
    with server.database(name) as database:
        if server.engine == "sqlite":
            database.connection.create_function(
                "digest", -1, lambda *row: int(hashlib.md5("|".join(map(str, row)).encode()).hexdigest()[:7], 16)
            )
        for table, columns in tables.items():
            start = f"left(md5(concat_ws('|', {', '.join(columns)})), 7)"
            if len(columns) > 90 and server.engine == "postgres":
                start = f"left(md5({table}::text), 7)"
            digest = {"postgres": f"('x' || {start})::bit(28)::int", "sqlite": f"digest({', '.join(columns)})"}
            total = digest.get(server.engine, f"CAST(conv({start}, 16, 10) AS UNSIGNED)")
            found.append(tuple(int(n or 0) for n in database.sql(f"SELECT count(*), sum({total}) FROM {table}")[0]))
    return found


def settle(server: Server, name: str) -> None:
    """Leaves no vacuum or flushing behind, to slow whoever runs next."""
    with server.database(name) as database:
        if server.engine == "postgres":
            database.sql("VACUUM ANALYZE", "CHECKPOINT")
        elif server.engine != "sqlite":
            database.sql(f"FLUSH TABLES {', '.join(database.tables())} FOR EXPORT", "UNLOCK TABLES")


class Race:
    def __init__(self, track: Track, contenders: list[Contender]) -> None:
        self.track, self.contenders = track, contenders
        self.wanted: list[tuple[int, ...]] = []
        with track.source.database(SOURCE) as source:
            self.tables = {name: list(columns) for name, columns in source.tables().items()}

    def end_round(self) -> None:
        self.track.rounds += 1
        with self.track.source.database(SOURCE) as source:
            source.sql(f"INSERT INTO finish VALUES ({self.track.rounds})")
        self.wanted = checksums(self.track.source, SOURCE, self.tables)
        settle(self.track.source, SOURCE)

    def time(self, contender: Contender, work: Callable[[], None], results: Results) -> None:
        began = time.monotonic()
        work()
        result = results.setdefault(contender.name, Result())
        result.seconds.append(time.monotonic() - began)
        result.peak_mb = max(result.peak_mb, contender.peak_mb)
        result.cpu_seconds.append(contender.cpu_seconds)
        self.check(contender)

    def check(self, contender: Contender) -> None:
        # A peer that writes each table by itself may show the last row of one before those of another.
        wait_until(
            lambda: checksums(contender.server, contender.database, self.tables) == self.wanted,
            f"{contender.name} ended with other rows than the source",
        )
        contender.pause()
        settle(contender.server, contender.database)

    def in_turn(self, number: int) -> list[Contender]:
        """Every other round runs backwards, since whoever goes first warms the servers for the rest."""
        return self.contenders[:: -1 if number % 2 else 1]

    def copies(self, repeats: int) -> Results:
        results: Results = {}
        self.end_round()
        for number in range(repeats):
            for contender in self.in_turn(number):
                contender.prepare()
                self.time(contender, contender.copy, results)
        return results

    def catch_ups(self, repeats: int) -> Results:
        results: Results = {}
        for number in range(repeats):
            with self.track.source.database(SOURCE) as source:
                self.track.shape.write_backlog(source, self.track.postgres, number)
            self.end_round()
            for contender in (contender for contender in self.in_turn(number) if contender.follows):
                contender.resume()
                self.time(contender, contender.catch_up, results)
        return results


@contextmanager
def new_track(lab: Lab, source: str, target: str | type[Server], shape: Shape) -> Iterator[Track]:
    # A peer that is paused must not be dropped by the source.
    patient = ["--wal_sender_timeout=0"] if source == "postgres" else ["--net-write-timeout=3600"]
    track = Track(
        lab, lab.server(source, "source", patient), lab.server(target), shape, Path(tempfile.mkdtemp(dir=lab.folder))
    )
    track.source.sql(f"CREATE DATABASE {SOURCE}")
    with track.source.database(SOURCE) as database:
        shape.fill(database, track.postgres)
    yield track
    track.source.drop_database(SOURCE)


@contextmanager
def new_race(track: Track, kinds: list[Callable[[Track], Contender]], race: type[Race] = Race) -> Iterator[Race]:
    contenders = [kind(track) for kind in kinds]
    yield race(track, contenders)
    for contender in contenders:
        contender.close()
        contender.server.drop_database(contender.database)
