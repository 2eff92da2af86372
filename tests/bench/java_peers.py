"""SeaTunnel and Debezium's engine, from Maven Central. Each keeps running, so its catch-up is timed on a warm JVM."""

import json
import os
import signal
import subprocess
import zipfile
from pathlib import Path

from contenders import PATIENCE, SOURCE, Contender, jdbc_sink, mirror_job, peak_mb
from harness.debezium import DRIVERS, compile_java, debezium_jars, sink_settings, source_settings
from harness.maven import fetch_jars

SEATUNNEL = "2.3.8"
HADOOP = [f"org.apache.hadoop:hadoop-client-{part}:3.3.6" for part in ("api", "runtime")]  # For its checkpoints.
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


class Debezium(JavaPeer):
    name, database = "Debezium", "by_debezium"

    def source_settings(self) -> dict[str, object]:
        # It may be paused in the middle of a flush.
        patient = {"tombstones.on.delete": "false", "offset.flush.timeout.ms": 1000 * PATIENCE}
        return source_settings(self.track.source, SOURCE, self.database) | patient

    def command(self, folder: Path) -> list[str]:
        for name, settings in ("source", self.source_settings()), ("sink", sink_settings(self.server, self.database)):
            (folder / f"{name}.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        jars = f"{debezium_jars()}/*"
        compile_java(Path(__file__).with_name("DebeziumMirror.java"), folder)
        return [*JAVA, "-cp", f"{jars}:.", "DebeziumMirror"]

    def close(self) -> None:
        super().close()
        if self.track.postgres:
            ours = f"FROM pg_replication_slots WHERE slot_name = '{self.database}'"
            self.track.source.sql(
                f"SELECT pg_terminate_backend(active_pid, 9000) {ours}",
                f"SELECT pg_drop_replication_slot(slot_name) {ours}",
            )


def respell_for_mysql_84(jar: Path, folder: Path) -> None:
    """Copies the classes that say SHOW MASTER STATUS, with that one constant in the words that MySQL 8.4 knows."""
    old, new = (len(text).to_bytes(2) + text for text in (b"SHOW MASTER STATUS", b"SHOW BINARY LOG STATUS"))
    with zipfile.ZipFile(jar) as classes:
        for name in classes.namelist():
            if old in (code := classes.read(name)):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(code.replace(old, new))


class SeaTunnel(JavaPeer):
    """Runs the very job file that st-agent does. Maven Central has no PostgreSQL source for this release."""

    name, database = "SeaTunnel", "by_seatunnel"

    def command(self, folder: Path) -> list[str]:
        parts = ["seatunnel-starter", "seatunnel-transforms-v2", "connector-jdbc", "connector-cdc-mysql"]
        jars = fetch_jars(
            "seatunnel",
            [*(f"org.apache.seatunnel:{part}:{SEATUNNEL}" for part in parts), *HADOOP, *DRIVERS],
            without=("*:*",),
        )
        member = {"join": {"multicast": {"enabled": False}, "tcp-ip": {"enabled": True, "member-list": ["127.0.0.1"]}}}
        member["join"]["auto-detection"] = {"enabled": False}
        member["interfaces"] = {"enabled": True, "interfaces": ["127.0.0.1"]}
        properties = {"hazelcast.phone.home.enabled": "false", "hazelcast.socket.bind.any": "false"}
        # As it ships. With one for each core, it deadlocks.
        properties["hazelcast.operation.generic.thread.count"] = "50"
        storage = {"type": "localfile", "plugin-config": {"namespace": f"{folder}/checkpoints/"}}
        settings = {
            "hazelcast": {"hazelcast": {"cluster-name": "bench", "network": member, "properties": properties}},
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
        respell_for_mysql_84(jars / f"connector-cdc-mysql-{SEATUNNEL}.jar", folder / "respelt")
        main = "org.apache.seatunnel.core.starter.seatunnel.SeaTunnelClient"
        return [
            *JAVA,
            f"-DSEATUNNEL_HOME={folder}",
            *files,
            "-cp",
            os.pathsep.join(map(str, [folder / "respelt", *order])),
            main,
            "--config",
            "job.conf",
            "-m",
            "local",
        ]
