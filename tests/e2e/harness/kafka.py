"""Apache Kafka from Maven Central, as one process in KRaft mode."""

import functools
import json
import signal
import socket
from typing import Any

from harness.agent import wait_until
from harness.database import PASSWORD
from harness.maven import fetch_jars
from harness.servers import MissingServer, Server, find_program, free_port

KAFKA = "4.1.2"


def client() -> Any:
    try:
        import confluent_kafka.admin
    except ImportError as error:
        raise MissingServer("python3-confluent-kafka is not installed; tests/run installs it") from error
    return confluent_kafka


class Kafka(Server):
    """`sasl_port` takes the user `agent`. Unless `durable`, the JVM is tuned to start fast."""

    engine, stop_signal = "kafka", signal.SIGKILL

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    def java(self, *words: str) -> list[str]:
        program = find_program("java")
        jars = fetch_jars("kafka", [f"org.apache.kafka:kafka_2.13:{KAFKA}", "org.slf4j:slf4j-simple:1.7.36"])
        tuning = ["-Xmx1g"] if self.durable else ["-Xmx400m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        return [program, *tuning, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{jars}/*", *words]

    def command(self) -> list[str]:
        return self.java("kafka.Kafka", "server.properties")

    def create(self) -> None:
        client()
        controller, self.sasl_port = f"127.0.0.1:{free_port()}", free_port()
        served = f"PLAINTEXT://{self.address},SASL_PLAINTEXT://127.0.0.1:{self.sasl_port}"
        login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_agent="{PASSWORD}";'
        settings = f"""
            process.roles=broker,controller
            node.id=1
            controller.quorum.voters=1@{controller}
            controller.listener.names=CONTROLLER
            listeners={served},CONTROLLER://{controller}
            advertised.listeners={served}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
            sasl.enabled.mechanisms=PLAIN
            listener.name.sasl_plaintext.plain.sasl.jaas.config={login}
            log.dirs={self.data}
            log.index.size.max.bytes=262144
            log.cleaner.dedupe.buffer.size=4194304
            offsets.topic.replication.factor=1
            offsets.topic.num.partitions=1
            transaction.state.log.replication.factor=1
            transaction.state.log.min.isr=1
            transaction.state.log.num.partitions=1
            group.initial.rebalance.delay.ms=0
            group.min.session.timeout.ms=1000
            broker.heartbeat.interval.ms=500
            broker.session.timeout.ms=3000
        """
        (self.folder / "server.properties").write_text(settings)
        identity = ["--cluster-id", "c3QtYWdlbnQtdGVzdHMhIQ", "--config", "server.properties"]
        self.run_tool(self.java("kafka.tools.StorageTool", "format", *identity))
        self.start()

    def settings(self, **more: Any) -> dict[str, Any]:
        return {"bootstrap.servers": self.address, "log_level": 0} | {k.replace("_", "."): v for k, v in more.items()}

    def is_ready(self) -> bool:
        try:
            socket.create_connection(("127.0.0.1", self.port), 1).close()
            return bool(client().Producer(self.settings()).list_topics(timeout=1).brokers)
        except (OSError, client().KafkaException):
            return False

    def topics(self) -> dict[str, Any]:
        return dict(client().Producer(self.settings()).list_topics(timeout=30).topics)

    def create_topic(self, name: str, partitions: int = 1) -> None:
        admin = client().admin.AdminClient(self.settings())
        admin.create_topics([client().admin.NewTopic(name, partitions, 1)])[name].result()
        wait_until(lambda: name in self.topics())

    def drop_database(self, name: str) -> None:
        """The topics that start with the name and a dot."""
        admin = client().admin.AdminClient(self.settings())
        if doomed := [topic for topic in self.topics() if topic.startswith(f"{name}.")]:
            for deletion in admin.delete_topics(doomed).values():
                deletion.result()
            wait_until(lambda: not self.topics().keys() & set(doomed))

    def send(self, topic: str, *values: Any, headers: dict[str, str] | None = None) -> None:
        """Each value is text, a message that read() gave, or anything else as JSON."""
        producer = client().Producer(self.settings())
        for value in values:
            if isinstance(value, client().Message):
                producer.produce(topic, value.value(), value.key(), value.partition(), headers=value.headers() or [])
            else:
                producer.produce(topic, value if isinstance(value, str) else json.dumps(value), headers=headers or {})
        assert producer.flush(30) == 0

    def read(self, topic: str) -> list[Any]:
        """All that is committed in the topic now."""
        if (found := self.topics().get(topic)) is None:
            return []
        options = {"group_id": "test", "enable_auto_commit": False, "fetch_wait_max_ms": 10}
        consumer = client().Consumer(self.settings(enable_partition_eof=True, **options))
        consumer.assign([client().TopicPartition(topic, n, client().OFFSET_BEGINNING) for n in found.partitions])
        messages, unfinished = [], set(found.partitions)
        while unfinished:
            assert (message := consumer.poll(30)) is not None
            if message.error():
                unfinished.discard(message.partition())
            else:
                messages.append(message)
        consumer.close()
        return messages

    @functools.cached_property
    def watcher(self) -> Any:
        return client().Consumer(self.settings(group_id="test", isolation_level="read_uncommitted"))

    def end(self, topic: str) -> int:
        """The offset after the first partition's last message, committed or not; 0 without the topic."""
        try:
            if topic not in self.watcher.list_topics(timeout=30).topics:
                return 0
            return int(self.watcher.get_watermark_offsets(client().TopicPartition(topic, 0), 30)[1])
        except client().KafkaException:
            return 0
