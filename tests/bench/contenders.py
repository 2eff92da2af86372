"""Whatever can copy a database, and perhaps follow it. Each writes a database of its own."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from distance import far_port
from harness import DATABASE_ERRORS, PASSWORD, Agent, Lab, Server
from harness.agent import PROGRAM
from harness.servers import Mysql, Postgres
from shapes import Shape

SOURCE = "bench"
PATIENCE = 3600


@dataclass
class Track:
    lab: Lab
    source: Server
    target: Server
    shape: Shape
    folder: Path
    rounds: int = 0  # The rows of the table `finish`, the last thing that each backlog writes.

    @property
    def postgres(self) -> bool:
        return self.source.engine == "postgres"

    def port_across(self, server: Server) -> int:
        """By which the other side of the link reaches this server."""
        return far_port(server.port) if self.shape.distant else server.port


def peak_mb(pid: int) -> float:
    found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


class Contender:
    name = database = ""
    follows = True

    def __init__(self, track: Track) -> None:
        self.track, self.server = track, track.target
        self.peak_mb = self.cpu_seconds = 0.0

    def prepare(self) -> None:
        """Clears the ground for a copy. Not timed."""
        self.close()
        self.server.drop_database(self.database)

    def copy(self) -> None:
        raise NotImplementedError

    def pause(self) -> None:
        """Stops following, so that a backlog builds up."""

    def resume(self) -> None:
        """What comes before the clock starts on a catch-up."""

    def catch_up(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Lets go of the source."""

    def poll(self, query: str, done: Callable[[object], bool], alive: Callable[[], bool] = lambda: True) -> None:
        deadline = time.monotonic() + PATIENCE
        while alive() and time.monotonic() < deadline:
            try:
                with self.server.database(self.database) as database:
                    while alive() and time.monotonic() < deadline:
                        if done(database.value(query)):
                            return
                        time.sleep(0.02)
            except DATABASE_ERRORS:
                time.sleep(0.1)
        raise RuntimeError(f"{self.name} did not finish; see {self.track.folder}")

    def await_finish(self) -> None:
        self.poll("SELECT count(*) FROM finish", lambda rows: rows == self.track.rounds)

    def create_tables(self) -> None:
        self.server.sql(f"CREATE DATABASE {self.database}")
        with self.server.database(self.database) as database:
            database.sql(*self.track.shape.schema(self.server.engine == "postgres"))


def mirror_job(track: Track, name: str, sink: str, transform: str = "") -> str:
    """In the words that SeaTunnel 2.3.8 knows too."""
    prefix = f"{SOURCE}.public" if track.postgres else SOURCE
    tables = ", ".join(f'"{prefix}.{table}"' for table in [*track.shape.names, "finish"])
    return f"""
env {{ job.name = {name}, job.mode = STREAMING, parallelism = 2, checkpoint.interval = 2000 }}
source {{ {"Postgres-CDC" if track.postgres else "MySQL-CDC"} {{
  base-url = "{track.source.url(SOURCE)}", username = cdc, password = "{PASSWORD}", server-time-zone = UTC
  table-names = [{tables}]
}} }}
transform {{ {transform} }}
sink {{ {sink} }}
"""


def jdbc_sink(server: Server, database: str) -> str:
    postgres = server.engine == "postgres"
    driver, schema = ("org.postgresql.Driver", "public.") if postgres else ("com.mysql.cj.jdbc.Driver", "")
    batching = "?rewriteBatchedStatements=true" * (server.engine == "mysql")
    return f"""Jdbc {{
  url = "{server.url(database)}{batching}", driver = {driver}, user = mirror, password = "{PASSWORD}"
  generate_sink_sql = true, batch_size = 10000, database = {database}, table = "{schema}${{table_name}}"
}}"""


class StAgent(Contender):
    name, database = "st-agent", "by_agent"

    def __init__(self, track: Track, sink: str = "", transform: str = "") -> None:
        super().__init__(track)
        if not sink:
            sink = jdbc_sink(self.server, self.database)
            sink = sink.replace(f":{self.server.port}/", f":{track.port_across(self.server)}/")
        self.agent = Agent(track.folder / self.database, mirror_job(track, self.database, sink, transform))
        self.has_run = False

    def prepare(self) -> None:
        super().prepare()
        if self.server.engine != "sqlite":
            self.server.sql(f"CREATE DATABASE {self.database}")

    def copy(self) -> None:
        """A process's own peak is read from /proc, since the one that wait4() gives starts at its parent's."""
        self.has_run, self.peak_mb = True, 0
        with self.agent.log_file.open("ab") as log:
            process = subprocess.Popen(
                [PROGRAM, "run", self.agent.file, "--once"], env=self.agent.env, stdout=subprocess.DEVNULL, stderr=log
            )
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            self.peak_mb = max(self.peak_mb, peak_mb(process.pid))
            time.sleep(0.005)
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        assert process.returncode == 0, self.agent.log[-2000:]
        self.cpu_seconds = ended[2].ru_utime + ended[2].ru_stime

    catch_up = copy

    def close(self) -> None:
        if self.has_run:
            self.agent.command("remove", "--yes")
        self.has_run = False


class TransformingAgent(StAgent):
    """Computes a column, to the same value, and filters every row, to keep them all."""

    name, database = "st-agent with Sql", "by_transform"

    def __init__(self, track: Track) -> None:
        query = "SELECT id, k + 0 AS k, c, pad FROM t WHERE id > 0"
        super().__init__(track, transform=f'Sql {{ query = "{query}", table_match_regex = ".*t[0-9]+" }}')


@contextmanager
def local_infile(server: Server) -> Iterator[None]:
    """MySQL has it off by default, and other servers have no such setting."""
    allow = ["SET GLOBAL local_infile = {}"] * (server.engine == "mysql")
    server.sql("SELECT 1", *(statement.format(1) for statement in allow))
    yield
    server.sql("SELECT 1", *(statement.format(0) for statement in allow))


class LoadingAgent(StAgent):
    """On a target that allows LOAD DATA LOCAL, as it does for the bare loads."""

    name, database, follows = "st-agent, local_infile on", "by_loading", False

    def copy(self) -> None:
        with local_infile(self.server):
            super().copy()


class Subscription(Contender):
    name, database = "native subscription", "by_native"
    subscribed = False

    def sql(self, *statements: str) -> None:
        with self.server.database(self.database) as database:
            database.sql(*statements)

    def await_worker(self, running: bool) -> None:
        self.poll("SELECT count(pid) FROM pg_stat_subscription", lambda workers: bool(workers) == running)

    def prepare(self) -> None:
        super().prepare()
        self.create_tables()
        with self.track.source.database(SOURCE) as source:
            source.sql("DROP PUBLICATION IF EXISTS native", "CREATE PUBLICATION native FOR ALL TABLES")
        # Or the launcher sleeps for seconds before it starts a worker.
        self.server.sql("ALTER SYSTEM SET wal_retrieve_retry_interval = '20ms'", "SELECT pg_reload_conf()")

    def copy(self) -> None:
        port = self.track.port_across(self.track.source)
        address = f"host=127.0.0.1 port={port} dbname={SOURCE} user=cdc password={PASSWORD}"
        self.sql(f"CREATE SUBSCRIPTION native CONNECTION '{address}' PUBLICATION native")
        self.subscribed = True
        self.poll("SELECT count(*) FROM pg_subscription_rel WHERE srsubstate NOT IN ('s', 'r')", lambda left: not left)

    def pause(self) -> None:
        self.sql("ALTER SUBSCRIPTION native DISABLE")
        self.await_worker(running=False)

    def resume(self) -> None:
        self.sql("ALTER SUBSCRIPTION native ENABLE")
        self.await_worker(running=True)

    def catch_up(self) -> None:
        self.await_finish()

    def close(self) -> None:
        if self.subscribed:
            self.sql("DROP SUBSCRIPTION native")
        self.subscribed = False


def pipe(producer: list[str], consumer: list[str]) -> None:
    env = os.environ | {"PGPASSWORD": PASSWORD}
    with subprocess.Popen(producer, stdout=subprocess.PIPE, env=env) as first:
        subprocess.run(consumer, stdin=first.stdout, stdout=subprocess.DEVNULL, env=env, check=True)
    assert first.returncode == 0


def client(server: Server, name: str, *words: str) -> list[str]:
    if server.engine == "postgres":
        return [Postgres.program(name), "-h", "127.0.0.1", "-p", str(server.port), "-U", "postgres", *words]
    return [Mysql.program(name), "--no-defaults", "-uroot", f"--socket={server.folder}/socket", *words]


class BarePipes(Contender):
    """What the servers allow: two bulk loads at once, with no snapshot, and indexes built afterwards."""

    database, follows = "by_pipes", False

    def __init__(self, track: Track) -> None:
        super().__init__(track)
        self.name = "bare COPY pipes" if track.postgres else "bare LOAD DATA"

    def prepare(self) -> None:
        super().prepare()
        self.server.sql(f"CREATE DATABASE {self.database}")

    def copy_table(self, table: str) -> None:
        track = self.track
        create, *rest = (s for s in track.shape.schema(track.postgres) if re.search(rf"(TABLE|ON) {table} ", s))
        if track.postgres:
            load = [create.replace(" PRIMARY KEY", ""), f"COPY {table} FROM STDIN (FREEZE)"]
            load += [f"ALTER TABLE {table} ADD PRIMARY KEY (id)"] * ("PRIMARY KEY" in create) + rest
            reader = client(track.source, "psql", SOURCE, "-c", f"COPY {table} TO STDOUT")
            pipe(reader, client(self.server, "psql", self.database, "-1", *(f"--command={step}" for step in load)))
        else:
            load = [create, f"LOAD DATA LOCAL INFILE '/dev/stdin' INTO TABLE {table}", *rest]
            reader = client(track.source, "mysql", "--quick", "-BN", "-e", f"SELECT * FROM {table}", SOURCE)
            pipe(reader, client(self.server, "mysql", "--local-infile", "-e", ";".join(load), self.database))

    def copy(self) -> None:
        with local_infile(self.server), ThreadPoolExecutor(2) as workers:
            list(workers.map(self.copy_table, [*self.track.shape.names, "finish"]))


class DumpAndReplica(Contender):
    """mysqldump into mysql, and then a replica with four workers that never syncs to the disk."""

    name, database = "mysqldump, native replica", SOURCE

    def __init__(self, track: Track) -> None:
        super().__init__(track)
        self.server = track.lab.server("mysql", "replica")

    def executed(self) -> str:
        return str(self.track.source.sql("SELECT @@gtid_executed")[0][0])

    def prepare(self) -> None:
        super().prepare()
        self.server.sql(
            "SET GLOBAL sync_binlog = 1, GLOBAL innodb_flush_log_at_trx_commit = 1", f"CREATE DATABASE {SOURCE}"
        )

    def copy(self) -> None:
        dump = client(self.track.source, "mysqldump", "--single-transaction", "--set-gtid-purged=OFF", SOURCE)
        across = ["--protocol=TCP", f"--port={self.track.port_across(self.server)}"] * self.track.shape.distant
        pipe(dump, client(self.server, "mysql", *across, SOURCE))
        self.server.sql("RESET BINARY LOGS AND GTIDS", f"SET GLOBAL gtid_purged = '{self.executed()}'")

    def pause(self) -> None:
        self.server.sql("STOP REPLICA")

    def resume(self) -> None:
        port = self.track.port_across(self.track.source)
        self.server.sql(
            "SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 0",
            "SET GLOBAL replica_parallel_workers = 4",
            f"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {port}, "
            f"SOURCE_USER = 'cdc', SOURCE_PASSWORD = '{PASSWORD}', SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1",
            "START REPLICA",
        )

    def catch_up(self) -> None:
        self.poll(f"SELECT gtid_subset('{self.executed()}', @@gtid_executed)", bool)

    def close(self) -> None:
        self.server.sql("STOP REPLICA", "RESET REPLICA ALL")


class Mydumper(Contender):
    name, database, follows = "mydumper and myloader", "by_mydumper", False

    def copy(self) -> None:
        dump = self.track.folder / "dump"
        subprocess.run(["rm", "-rf", dump], check=True)
        # This release asks for SHOW MASTER STATUS and its kin, which MySQL 8.4 has dropped, unless it takes no locks.
        for program, server, words in (
            (
                "mydumper",
                self.track.source,
                ["--no-locks", "--no-backup-locks", "--database", SOURCE, "--outputdir", str(dump)],
            ),
            ("myloader", self.server, ["--enable-binlog", "--database", self.database, "--directory", str(dump)]),
        ):
            subprocess.run(
                [program, "--user=root", f"--socket={server.folder}/socket", "--threads=2", *words],
                check=True,
                capture_output=True,
            )
