"""Contenders that fill Kafka with Debezium's messages, schemas included, compressed with LZ4."""

import time
from pathlib import Path

from contenders import PATIENCE, SOURCE, Contender, StAgent, Track, peak_mb
from harness.debezium import kafka_worker, source_settings
from harness.kafka import Kafka
from java_peers import JAVA, Debezium
from race import Race


def broker(track: Track) -> Kafka:
    assert isinstance(track.target, Kafka)
    return track.target


class StAgentIntoKafka(StAgent):
    def __init__(self, track: Track) -> None:
        topic = f"{self.database}.${{table_name}}"
        options = f'bootstrap.servers = "{broker(track).address}", topic = "{topic}", format = debezium_json'
        super().__init__(track, f"Kafka {{ {options} }}")

    def prepare(self) -> None:
        self.close()
        self.server.drop_database(self.database)


class DebeziumIntoKafka(Debezium):
    def create_tables(self) -> None:
        """The broker makes the topics."""

    def command(self, folder: Path) -> list[str]:
        settings = source_settings(self.track.source, SOURCE, self.database) | {"tombstones.on.delete": "false"}
        return [*JAVA, *kafka_worker(folder, settings), "produce", broker(self.track).address]

    def await_rows(self, query: str, wanted: int) -> None:
        """Each query ends with its table's name, and a topic holds a message for each row."""
        assert self.process
        topic = f"{self.database}.{'public' if self.track.postgres else SOURCE}.{query.split()[-1]}"
        deadline = time.monotonic() + PATIENCE
        while broker(self.track).end(topic) < wanted:
            assert self.process.poll() is None and time.monotonic() < deadline, f"see {self.folder}"
            time.sleep(0.02)
        self.peak_mb = peak_mb(self.process.pid)


class KafkaRace(Race):
    def check(self, contender: Contender) -> None:
        """A message for each row and each change. st-agent adds two events to each table's topic."""
        kafka, shape = broker(self.track), self.track.shape
        ours = [topic for topic in kafka.topics() if topic.startswith(f"{contender.database}.")]
        found = sum(kafka.end(topic) for topic in ours if topic.split(".")[-1] in shape.names)
        events = 2 * isinstance(contender, StAgent)
        wanted = (shape.rows + events) * shape.tables + (self.track.rounds - 1) * shape.changes
        assert found == wanted, f"{contender.name} wrote {found} messages, not {wanted}"
        contender.pause()
