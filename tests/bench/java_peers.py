"""SeaTunnel and Debezium's engine, from Maven Central. Each keeps running, so its catch-up is timed on a warm JVM."""

import json
import os
import signal
import subprocess
from pathlib import Path

from contenders import SOURCE, Contender, jdbc_sink, mirror_job, peak_mb
from harness import PASSWORD
from harness.maven import fetch_jars

DEBEZIUM, DEBEZIUM_SINK, SEATUNNEL = "3.6.1.Final", "3.6.0.Final", "2.3.8"
HADOOP = [f"org.apache.hadoop:hadoop-client-{part}:3.3.6" for part in ("api", "runtime")]  # For its checkpoints.
DRIVERS = ["com.mysql:mysql-connector-j:8.4.0", "org.postgresql:postgresql:42.7.8"]
JAVA = ["java", "-Xmx4g", "-XX:+UseParallelGC", "-Duser.timezone=UTC"]


class JavaPeer(Contender):
    process: subprocess.Popen[bytes] | None = None

    def command(self, folder: Path) -> list[str]:
        raise NotImplementedError

    def prepare(self) -> None:
        super().prepare()
        self.create_tables()
        self.folder = self.track.folder / self.database
        subprocess.run(["rm", "-rf", self.folder], check=True)
        self.folder.mkdir()
        self.words = self.command(self.folder)

    def await_rows(self, query: str, wanted: int) -> None:
        assert (process := self.process)
        self.poll(query, lambda found: found == wanted, lambda: process.poll() is None)
        self.peak_mb = peak_mb(process.pid)

    def copy(self) -> None:
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", *self.words], cwd=self.folder, stdout=log, stderr=log
            )
        # A count scans the table, so the cheap question comes first.
        for query in "SELECT max(id) FROM {}", "SELECT count(*) FROM {}":
            for table in self.track.shape.names:
                self.await_rows(query.format(table), self.track.shape.rows)
        self.await_rows("SELECT count(*) FROM finish", self.track.rounds)

    def send(self, number: int) -> None:
        if self.process:
            self.process.send_signal(number)

    def pause(self) -> None:
        self.send(signal.SIGSTOP)

    def resume(self) -> None:
        self.send(signal.SIGCONT)

    def catch_up(self) -> None:
        self.await_rows("SELECT count(*) FROM finish", self.track.rounds)

    def close(self) -> None:
        self.send(signal.SIGKILL)
        if self.process:
            self.process.wait()
        self.process = None


def debezium_jars() -> Path:
    parts = [
        f"io.debezium:debezium-{part}:{DEBEZIUM}" for part in ("embedded", "connector-mysql", "connector-postgres")
    ]
    return fetch_jars("debezium", [*parts, f"io.debezium:debezium-connector-jdbc:{DEBEZIUM_SINK}", *DRIVERS])


class Debezium(JavaPeer):
    name, database = "Debezium", "by_debezium"

    def source_settings(self) -> dict[str, object]:
        track = self.track
        connector = "postgresql.PostgresConnector" if track.postgres else "mysql.MySqlConnector"
        return {
            "name": "bench",
            "topic.prefix": "bench",
            "connector.class": f"io.debezium.connector.{connector}",
            "database.hostname": "127.0.0.1",
            "database.port": track.source.port,
            "database.user": "cdc",
            "database.password": PASSWORD,
            "database.dbname": SOURCE,
            "database.include.list": SOURCE,
            "database.server.id": 5400,
            "plugin.name": "pgoutput",
            "slot.name": self.database,
            "offset.storage": "org.apache.kafka.connect.storage.FileOffsetBackingStore",
            "offset.storage.file.filename": "offsets",
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": "history",
            "include.schema.changes": "false",
            "tombstones.on.delete": "false",
            "snapshot.max.threads": 2,
            "max.batch.size": 16384,
            "max.queue.size": 65536,
            "poll.interval.ms": 10,
        }

    def sink_settings(self) -> dict[str, object]:
        batching = "reWriteBatchedInserts" if self.server.engine == "postgres" else "rewriteBatchedStatements"
        return {
            "name": "bench",
            "connection.url": f"{self.server.url(self.database)}?{batching}=true",
            "connection.username": "mirror",
            "connection.password": PASSWORD,
            "insert.mode": "upsert",
            "delete.enabled": "true",
            "primary.key.mode": "record_key",
            "collection.name.format": "${source.table}",
            "batch.size": 16384,
            "use.reduction.buffer": "true",
        }

    def command(self, folder: Path) -> list[str]:
        for name, settings in ("source", self.source_settings()), ("sink", self.sink_settings()):
            (folder / f"{name}.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        jars = f"{debezium_jars()}/*"
        subprocess.run(
            ["javac", "-cp", jars, "-d", folder, Path(__file__).with_name("DebeziumMirror.java")], check=True
        )
        return [*JAVA, "-cp", f"{jars}:.", "DebeziumMirror"]

    def close(self) -> None:
        super().close()
        if self.track.postgres:
            ours = f"FROM pg_replication_slots WHERE slot_name = '{self.database}'"
            self.track.source.sql(
                f"SELECT pg_terminate_backend(active_pid, 9000) {ours}",
                f"SELECT pg_drop_replication_slot(slot_name) {ours}",
            )


class SeaTunnel(JavaPeer):
    """Runs the very job file that st-agent does. Maven Central has no PostgreSQL source for this release."""

    name, database = "SeaTunnel", "by_seatunnel"

    def command(self, folder: Path) -> list[str]:
        parts = ["seatunnel-starter", "seatunnel-transforms-v2", "connector-jdbc", "connector-cdc-mysql"]
        jars = fetch_jars(
            "seatunnel",
            [*(f"org.apache.seatunnel:{part}:{SEATUNNEL}" for part in parts), *HADOOP, *DRIVERS],
            alone=True,
        )
        member = {"join": {"multicast": {"enabled": False}, "tcp-ip": {"enabled": True, "member-list": ["127.0.0.1"]}}}
        member["join"]["auto-detection"] = {"enabled": False}
        member["interfaces"] = {"enabled": True, "interfaces": ["127.0.0.1"]}
        quiet = {"hazelcast.phone.home.enabled": "false", "hazelcast.socket.bind.any": "false"}
        storage = {"type": "localfile", "plugin-config": {"namespace": f"{folder}/checkpoints/"}}
        settings = {
            "hazelcast": {"hazelcast": {"cluster-name": "bench", "network": member, "properties": quiet}},
            "hazelcast-client": {"hazelcast-client": {"cluster-name": "bench"}},
            "seatunnel": {"seatunnel": {"engine": {"checkpoint": {"timeout": 3600000, "storage": storage}}}},
        }
        for name, tree in settings.items():
            (folder / f"{name}.yaml").write_text(json.dumps(tree))
        (folder / "connectors").mkdir()
        (folder / "connectors/plugin-mapping.properties").touch()
        (folder / "job.conf").write_text(mirror_job(self.track, self.database, jdbc_sink(self.server, self.database)))
        files = [f"-D{name.replace('-', '.')}.config={folder}/{name}.yaml" for name in settings]
        order = sorted(jars.glob("*.jar"), key=lambda jar: not jar.name.startswith("seatunnel-starter"))
        main = "org.apache.seatunnel.core.starter.seatunnel.SeaTunnelClient"
        return [
            *JAVA,
            f"-DSEATUNNEL_HOME={folder}",
            *files,
            "-cp",
            os.pathsep.join(map(str, order)),
            main,
            "--config",
            "job.conf",
            "-m",
            "local",
        ]
