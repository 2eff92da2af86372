"""Real Debezium, from Maven Central: its engine, two of its sources and its JDBC sink."""

import subprocess
from pathlib import Path

from harness.database import PASSWORD
from harness.maven import fetch_jars
from harness.servers import Server, find_program

DEBEZIUM, DEBEZIUM_SINK, HIBERNATE = "3.6.1.Final", "3.6.0.Final", "7.4.17.Final"
DRIVERS = ["com.mysql:mysql-connector-j:8.4.0", "org.postgresql:postgresql:42.7.8"]
POOL = "org.hibernate.c3p0.internal.C3P0ConnectionProvider"


def debezium_jars() -> Path:
    parts = [f"io.debezium:debezium-{p}:{DEBEZIUM}" for p in ("embedded", "connector-mysql", "connector-postgres")]
    parts += [f"io.debezium:debezium-connector-jdbc:{DEBEZIUM_SINK}", *DRIVERS]
    parts += [f"org.hibernate.orm:hibernate-{part}:{HIBERNATE}" for part in ("core", "c3p0")]
    parts += ["org.slf4j:slf4j-simple:1.7.36"]
    return fetch_jars("debezium", parts, without=("org.hibernate:*", "org.hibernate.orm:*"))


def compile_java(source: Path, folder: Path) -> None:
    """The sink takes the name of its default pool from that pool's class, so with POOL an empty one stands in."""
    unused_pool = folder / "AgroalConnectionProvider.java"
    unused_pool.write_text("package org.hibernate.agroal.internal; public class AgroalConnectionProvider {}")
    words: list[str | Path] = ["-proc:none", "-cp", f"{debezium_jars()}/*", "-d", folder, source, unused_pool]
    subprocess.run([find_program("javac"), *words], check=True)


def source_settings(server: Server, database: str, name: str) -> dict[str, object]:
    connector = "postgresql.PostgresConnector" if server.engine == "postgres" else "mysql.MySqlConnector"
    return {
        "name": "bench",
        "topic.prefix": name,
        "connector.class": f"io.debezium.connector.{connector}",
        "database.hostname": "127.0.0.1",
        "database.port": server.port,
        "database.user": "cdc",
        "database.password": PASSWORD,
        "database.dbname" if server.engine == "postgres" else "database.include.list": database,
        "database.server.id": 5400,
        "plugin.name": "pgoutput",
        "slot.name": name,
        "offset.storage": "org.apache.kafka.connect.storage.FileOffsetBackingStore",
        "offset.storage.file.filename": "offsets",
        "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
        "schema.history.internal.file.filename": "history",
        "include.schema.changes": "false",
        "snapshot.max.threads": 2,
        "max.batch.size": 16384,
        "max.queue.size": 65536,
        "poll.interval.ms": 10,
    }


def sink_settings(server: Server, database: str) -> dict[str, object]:
    batching = "reWriteBatchedInserts" if server.engine == "postgres" else "rewriteBatchedStatements"
    return {
        "name": "bench",
        "connection.url": f"{server.url(database)}?{batching}=true",
        "connection.username": "mirror",
        "connection.password": PASSWORD,
        "connection.provider": POOL,
        "insert.mode": "upsert",
        "delete.enabled": "true",
        "primary.key.mode": "record_key",
        "collection.name.format": "${source.table}",
        "batch.size": 16384,
        "use.reduction.buffer": "true",
    }


def kafka_worker(folder: Path, settings: dict[str, object]) -> list[str]:
    """Java's arguments for DebeziumKafka.java, to run in `folder`."""
    (folder / "debezium.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    compile_java(Path(__file__).with_name("DebeziumKafka.java"), folder)
    return ["-cp", f"{debezium_jars()}/*:.", "DebeziumKafka"]
