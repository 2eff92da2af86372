"""The Kafka sink and source, on a real broker, and beside real Debezium."""

import json
import random
import signal
import subprocess

import pytest
from harness import PASSWORD, Agent, wait_until
from harness.agent import PROGRAM
from harness.debezium import kafka_worker, sink_settings, source_settings
from harness.jobs import fake_job, listed, redirect
from harness.kafka import Kafka

JAVA = ["setpriv", "--pdeathsig=KILL", "java", "-Xmx500m", "-XX:TieredStopAtLevel=1", "-Duser.timezone=UTC"]


@pytest.fixture
def kafka(lab):
    return lab.server(Kafka)


def into_kafka(job, kafka, options, prefix="${database_name}"):
    topic = prefix + ".${table_name}"
    redirect(job, f'Kafka {{ bootstrap.servers = "{kafka.address}", topic = "{topic}", {options} }}')


@pytest.fixture
def reader(closing, kafka):
    """An agent, with a state of its own, from the topics of a mirror's database to that mirror's target."""

    def make(job, options="format = debezium_json", number=0, prefix=None, table="${table_name}"):
        text = f"""
        env {{ job.name = {job.name}_reader, job.mode = STREAMING }}
        source {{ Kafka {{
          bootstrap.servers = "{kafka.address}", topic = "{prefix or job.name}[.].*", pattern = true, {options}
          kafka.config {{ session.timeout.ms = 3000, heartbeat.interval.ms = 300 }}
        }} }}
        sink {{ Jdbc {{
          url = "{job.target_server.url()}", user = mirror, password = ${{DB_PASSWORD}}
          database = "${{database_name}}_copy", table = "{table}"
        }} }}"""
        return closing(Agent(job.folder / f"reader{number}", text))

    return make


def bodies(kafka, topic):
    return [json.loads(m.value()) for m in kafka.read(topic) if "st_agent.event" not in dict(m.headers() or [])]


def test_each_format_has_its_tools_shape(kafka, agent):
    rows = listed(
        "id = int, name = string",
        "1, tea",
        "DELETE 1, tea",
        schema="table = shop.t, primaryKey { name = k, columnNames = [id] }",
    )
    options = "debezium_record_include_schema = false"
    sinks = [
        f'Kafka {{ bootstrap.servers = "{kafka.address}", topic = shape_{name}, format = {name}, {options} }}'
        for name in ("json", "text", "debezium_json", "canal_json", "maxwell_json")
    ]
    for sink in sinks:
        agent(fake_job(rows, sink)).once()
    row = {"id": 1, "name": "tea"}
    assert [(m.key(), m.value()) for m in kafka.read("shape_text")] == [(b"1", b"1,tea")] * 2
    assert [(m.key(), json.loads(m.value())) for m in kafka.read("shape_json")] == [(b'{"id":1}', row)] * 2
    found = [(m["op"], m["before"], m["after"], m["source"]["table"]) for m in bodies(kafka, "shape_debezium_json")]
    assert found == [("c", None, row, "t"), ("d", row, None, "t")]
    found = [(m["type"], m["data"], m["pkNames"], m["sqlType"]) for m in bodies(kafka, "shape_canal_json")]
    assert found == [
        (kind, [{"id": "1", "name": "tea"}], ["id"], {"id": 4, "name": 12}) for kind in ("INSERT", "DELETE")
    ]
    found = [(m["type"], m["database"], m["data"]) for m in bodies(kafka, "shape_maxwell_json")]
    assert found == [("insert", "shop", row), ("delete", "shop", row)]


def test_a_flink_pipeline_writes_flinks_envelope(kafka, mirror, agent):
    job = mirror("mariadb", "sqlite")
    job.source.sql("CREATE TABLE t (id int PRIMARY KEY, v text)", "INSERT INTO t VALUES (1, 'a')")
    source = {"type": "mysql", "hostname": "127.0.0.1", "port": job.source_server.port, "tables": f"{job.name}.t"}
    sink = {"type": "kafka", "properties.bootstrap.servers": kafka.address, "sink.custom-header": "a:b"}
    agent(json.dumps({"source": source | {"username": "cdc", "password": PASSWORD}, "sink": sink}), "job.yaml").once()
    [message] = kafka.read(f"{job.name}.t")
    assert (json.loads(message.key()), message.headers()) == ({"TableId": f"{job.name}.t", "id": 1}, [("a", b"b")])
    envelope = {"before": None, "after": {"id": 1, "v": "a"}, "op": "c", "source": {"db": job.name, "table": "t"}}
    assert json.loads(message.value()) == envelope


def test_sasl_settings_keep_their_java_names(kafka, agent):
    def job(password):
        login = f'PlainLoginModule required username="agent" password="{password}";'
        java = json.dumps({"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.jaas.config": login})
        sink = f'Kafka {{ bootstrap.servers = "127.0.0.1:{kafka.sasl_port}", topic = guarded, kafka.config = {java} }}'
        return agent(fake_job(listed("id = int", "1"), sink))

    assert "Authentication" in job("wrong").once(status=1).stderr
    job(PASSWORD).once()
    assert bodies(kafka, "guarded") == [{"id": 1}]


KINDS = {
    "mysql": (
        "u bigint unsigned, d decimal(30, 4), f double, s varchar(20), b blob, day date, t time(3), at datetime(6), "
        "z timestamp NULL, j json, e enum('a', 'b'), some_of set('x', 'y'), bits bit(10)",
        "18446744073709551615, -12.5, 1e300, 'é\"\\\\', x'00ff80', '1969-07-20', '08:59:58.5', "
        "'1000-01-01 00:00:00.000001', '2024-05-06 07:08:09', '{\"a\": [1]}', 'b', 'x,y', b'1000000011'",
    ),
    "postgres": (
        "d numeric, n numeric(5, 2), f float8, yes bool, day date, z timestamptz, u uuid, j jsonb, a int[], aa text[]",
        "0.00120, 'NaN', '-Infinity', true, 'infinity', '2024-05-06 07:08:09.5+02', md5('')::uuid, 'null', "
        "'{1,NULL}', '{{a},{\"b c\"}}'",
    ),
}


@pytest.mark.parametrize("source", KINDS)
@pytest.mark.parametrize(
    "form", ["debezium_json", "debezium_json, debezium_record_include_schema = false", "canal_json", "maxwell_json"]
)
def test_values_and_ddl_cross_kafka_unchanged(kafka, mirror, reader, source, form):
    job = mirror(source, "postgres")
    into_kafka(job, kafka, f"format = {form}")
    columns, values = KINDS[source]
    job.source.sql(f"CREATE TABLE t (id int PRIMARY KEY, {columns})", f"INSERT INTO t VALUES (1, {values})")
    job.once()
    job.source.sql(
        f"INSERT INTO t VALUES (2, {values}), (3, {values})",
        "UPDATE t SET d = 7 WHERE id = 1",
        "UPDATE t SET id = 9 WHERE id = 2",
        "DELETE FROM t WHERE id = 3",
    )
    job.once()
    job.source.sql("ALTER TABLE t ADD COLUMN later int DEFAULT 5", "ALTER TABLE t RENAME COLUMN d TO dd")
    job.once()
    reader(job, f"format = {form}").once()
    job.assert_equal()


def test_repeats_are_dropped_and_a_bad_message_stops_the_job(kafka, mirror, reader):
    job = mirror("mysql", "postgres")
    into_kafka(job, kafka, "format = debezium_json")
    job.source.sql("CREATE TABLE bag (v int)")
    job.once()
    job.source.sql("INSERT INTO bag VALUES (1), (1)", "INSERT INTO bag VALUES (2)")
    job.once()
    topic, follower = f"{job.name}.bag", reader(job)
    follower.once()
    kafka.send(topic, *kafka.read(topic)[-3:])
    follower.once()
    job.assert_equal()
    kafka.send(topic, "{")
    assert f'topic "{topic}", partition 0, offset 8' in follower.once(status=1).stderr


def test_topic_of_a_newer_agent_stops_the_job(kafka, mirror, reader):
    job = mirror("mariadb", "postgres")
    into_kafka(job, kafka, "format = debezium_json")
    job.source.sql("CREATE TABLE bag (v int)")
    job.once()
    topic = f"{job.name}.bag"
    event = json.loads(dict(kafka.read(topic)[0].headers())["st_agent.event"])
    assert event["version"] == 1
    kafka.send(topic, "", headers={"st_agent.event": json.dumps(event | {"version": 2})})
    assert "newer st-agent" in reader(job).once(status=1).stderr


@pytest.mark.parametrize("semantics", ["AT_LEAST_ONCE", "EXACTLY_ONCE"])
def test_a_second_copy_under_traffic_and_cascades_cross_kafka(kafka, mirror, reader, semantics):
    job = mirror("mysql", "postgres")
    into_kafka(job, kafka, f"format = debezium_json, semantics = {semantics}")
    job.source.sql(
        "CREATE TABLE bag (v int)",
        "CREATE TABLE parent (id int PRIMARY KEY)",
        "CREATE TABLE child (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE)",
        "INSERT INTO parent VALUES (1), (2)",
        "INSERT INTO child VALUES (1, 1), (2, 2)",
    )
    job.start()
    job.wait_for(lambda: "copy finished" in job.log)
    job.source.sql("DELETE FROM parent WHERE id = 1")
    with subprocess.Popen([PROGRAM, "resync", job.file, "bag"], env=job.env):
        job.wait_for(lambda: job.source.sql("INSERT INTO bag VALUES (1)") or job.log.count("copy finished") == 2)
    job.stop()
    job.once()
    follower = reader(job)
    follower.command("check")
    follower.once()
    job.assert_equal()
    assert "reads Kafka" in follower.command("verify", status=2).stderr
    follower.command("status")
    follower.command("remove", "--yes")


@pytest.mark.slow
def test_exactly_once_holds_across_kills(kafka, mirror):
    job = mirror("postgres", "sqlite")
    into_kafka(job, kafka, "format = json, semantics = EXACTLY_ONCE")
    topic, rows = f"{job.name}.t", 150_000
    job.source.sql("CREATE TABLE t (id int PRIMARY KEY)", f"INSERT INTO t SELECT generate_series(1, {rows})")
    job.start()
    job.wait_for(lambda: kafka.end(topic) > 0)
    for _ in range(3):
        job.kill()
        job.source.sql(f"INSERT INTO t SELECT generate_series({rows + 1}, {rows + 40_000})")
        rows += 40_000
        before = kafka.end(topic)
        job.start()
        job.wait_for(lambda before=before: kafka.end(topic) > before + 1000)
        if rows == 190_000:
            job.wait_for(lambda: "copy finished" in job.log)
    job.kill()
    job.once()
    assert sorted(row["id"] for row in bodies(kafka, topic)) == list(range(1, rows + 1))


@pytest.mark.slow
def test_three_agents_end_equal_while_they_and_the_broker_are_killed(kafka, mirror, reader):
    job, dice = mirror("mysql", "postgres"), random.Random(1)
    into_kafka(job, kafka, "format = debezium_json")
    kafka.create_topic(f"{job.name}.t0", 3)
    tables = [f"t{number}" for number in range(4)]
    job.source.sql("CREATE TABLE bag (v int)", *(f"CREATE TABLE {t} (id int PRIMARY KEY, v int)" for t in tables))

    def traffic():
        for table in tables * 25:
            key, value = dice.randrange(200), dice.randrange(1000)
            job.source.sql(
                f"REPLACE INTO {table} (id, v) VALUES ({key}, {value})",
                f"UPDATE IGNORE {table} SET id = {dice.randrange(200)} WHERE id = {dice.randrange(200)}",
                f"DELETE FROM {table} WHERE id = {dice.randrange(200)}",
                f"INSERT INTO bag VALUES ({value % 7})",
            )

    agents = [reader(job, number=number) for number in range(3)]
    traffic()
    for process in job, *agents:
        process.start()
    job.wait_equal()
    wait_until(lambda: sum("share taken" in process.log for process in agents) > 1)
    blows = [
        ("ALTER TABLE t0 ADD COLUMN a int DEFAULT 3", agents[0]),
        ("TRUNCATE t0", job),
        ("ALTER TABLE t1 ADD COLUMN b int DEFAULT 4", kafka),
        ("ALTER TABLE t0 RENAME COLUMN a TO c", agents[1]),
        ("CREATE TABLE late SELECT * FROM t2", job),
        ("RENAME TABLE late TO later", agents[2]),
    ]
    for statement, victim in blows:
        traffic()
        job.source.sql(statement)
        traffic()
        if victim is kafka:
            kafka.restart(crash=True)
        else:
            victim.kill()
            victim.start()
    job.wait_equal()
    agents[0].send(signal.SIGSTOP)
    traffic()
    job.wait_equal()
    agents[0].send(signal.SIGCONT)
    traffic()
    job.wait_equal()
    for process in agents:
        process.stop()
    job.assert_equal()


def test_an_agent_does_not_empty_a_target_that_another_agent_writes(kafka, mirror, reader):
    job = mirror("mysql", "postgres")
    into_kafka(job, kafka, "format = debezium_json", prefix="shards")
    tables = ["east", "west"]  # Their topics fall into different shares.
    for table in tables:
        kafka.create_topic(f"shards.{table}", 1)
    agents = [reader(job, "format = debezium_json, shares = 2", number, "shards", "merged") for number in range(2)]
    for process in job, *agents:
        process.start()
    wait_until(lambda: all("share taken" in process.log for process in agents))
    for table in tables:
        job.source.sql(f"CREATE TABLE {table} (id int PRIMARY KEY)")
        wait_until(lambda name=table: any(f"table={job.name}.{name}" in process.log for process in agents))
    job.source.sql("INSERT INTO east VALUES (1)", "INSERT INTO west VALUES (2)")
    wait_until(lambda: job.target_sql("SELECT count(*) FROM merged") == [(2,)])
    job.source.sql("TRUNCATE east")
    wait_until(lambda: any("another source writes" in process.log for process in agents))
    assert job.target_sql("SELECT count(*) FROM merged") == [(2,)]


PLAIN_COLUMNS = "id int PRIMARY KEY, d decimal(12, 3), s varchar(20), b blob, day date, at datetime(6), f double"
PLAIN_ROW = "-12.5, 'é', x'00ff', '1969-07-20', '2024-05-06 07:08:09.000123', 0.1"
PLAIN_CHANGES = [
    f"INSERT INTO t VALUES (2, {PLAIN_ROW}), (3, {PLAIN_ROW})",
    "UPDATE t SET s = NULL WHERE id = 1",
    "UPDATE t SET id = 9 WHERE id = 2",
    "DELETE FROM t WHERE id = 3",
]


@pytest.mark.slow
def test_debeziums_sink_builds_a_table_from_our_topic(kafka, mirror):
    job = mirror("mysql", "postgres")
    into_kafka(job, kafka, "format = debezium_json")
    job.source.sql(f"CREATE TABLE t ({PLAIN_COLUMNS})", f"INSERT INTO t VALUES (1, {PLAIN_ROW})")
    job.once()
    job.source.sql(*PLAIN_CHANGES, "ALTER TABLE t ADD COLUMN later int", "UPDATE t SET later = id")
    job.once()
    job.target_server.sql(f"CREATE DATABASE {job.target_name}")
    settings = sink_settings(job.target_server, job.target_name) | {"schema.evolution": "basic"}
    words = [*JAVA, *kafka_worker(job.folder, settings), "consume", kafka.address, f"{job.name}.t"]
    subprocess.run(words, cwd=job.folder, check=True, timeout=120)
    job.assert_equal()


@pytest.mark.slow
def test_we_build_a_table_from_debeziums_topic(kafka, mirror, reader):
    job = mirror("mysql", "postgres")
    job.source.sql(f"CREATE TABLE t ({PLAIN_COLUMNS})", f"INSERT INTO t VALUES (1, {PLAIN_ROW})")
    settings = source_settings(job.source_server, job.name, "real")
    follower = reader(job, prefix=f"real[.]{job.name}")
    with subprocess.Popen(
        [*JAVA, *kafka_worker(job.folder, settings), "produce", kafka.address], cwd=job.folder
    ) as real:
        try:
            follower.start()
            follower.wait_for(lambda: not job.difference(), job.difference)
            job.source.sql(*PLAIN_CHANGES, "ALTER TABLE t ADD later int DEFAULT 5", "UPDATE t SET f = 2 WHERE id = 1")
            follower.wait_for(lambda: not job.difference(), job.difference)
        finally:
            real.kill()
