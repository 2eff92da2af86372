"""The Clickhouse sink, on a real server."""

import json
import random

import pytest
from harness.clickhouse import Clickhouse
from harness.jobs import fake_job, listed, redirect
from test_mirror import EVERYDAY


@pytest.fixture
def house(lab):
    return lab.server(Clickhouse)


def sink(house, table, database="default", options=""):
    return f"""Clickhouse {{ host = "127.0.0.1:{house.port}", username = mirror, password = ${{DB_PASSWORD}}
      database = "{database}", table = "{table}", {options} }}"""


@pytest.fixture
def into_house(mirror, house):
    def make(source, options=""):
        m = mirror(source, "sqlite", env="checkpoint.interval = 20")
        redirect(m, sink(house, "${table_name}", m.name, options))
        return m

    return make


def assert_equal(m, house, *tables):
    for table in tables:
        assert sorted(house.sql(f"SELECT * FROM {m.name}.{table} FINAL"), key=str) == sorted(
            (tuple(row) for row in m.source.sql(f"SELECT * FROM {table}")), key=str
        )


def test_filtered_rows_arrive_from_hocon_and_json(agent, house):
    source = {"row.num": 100, "schema": {"fields": {"name": "string", "age": "int", "card": "int"}}}
    target = {"host": f"127.0.0.1:{house.port}", "database": "default", "table": "cards"}
    job = {
        "source": [{"plugin_name": "FakeSource", "result_table_name": "all", **source}],
        "transform": [{"plugin_name": "Filter", "result_table_name": "some", "fields": ["name", "card"]}],
        "sink": [{"plugin_name": "Clickhouse", "source_table_name": "some", **target}],
    }
    agent(json.dumps(job), "job.json").command("run")
    fake = json.dumps(source)[1:-1]
    agent(fake_job(fake, sink(house, "cards"), "Filter { fields = [name, card] }")).command("run")
    rows = house.sql("SELECT * FROM cards FINAL")
    assert len(rows) == 200 and len(rows[0]) == 2
    agent(fake_job(fake, sink(house, "unwired", options="source_table_name = nothing"))).command("run")
    assert house.sql("SELECT count() FROM unwired") == [(100,)]


def test_users_table_takes_changes_and_refuses_what_it_cannot_hold(agent, house):
    house.sql(
        "CREATE TABLE own (id Int8, day Date, at DateTime('UTC'), price Decimal(9, 2), ratio Float64, "
        "size Enum8('s' = 1, 'l' = 2), tags Array(String), ref UUID, extra Int8 DEFAULT 7) "
        "ENGINE = MergeTree ORDER BY (id, day, at, price, ref)"
    )
    fields = 'id = int, day = date, at = timestamp, price = "decimal(9,2)", ratio = double, size = string, '
    fields += "tags = array<string>, ref = string"
    ref = "6f1e0c1a-0000-4000-8000-00000000beef"
    rest = f'"2031-02-03", "2031-02-03 04:05:06", -1.5, 0.1, l, ["it\'s"], "{ref}"'
    target = sink(house, "own", options='primary_key = "id, day, at, price, ref"')
    agent(fake_job(listed(fields, f"1, {rest}", f"2, {rest}", f"3, {rest}"), target)).command("run")
    changes = listed(fields, f"DELETE 1, {rest}", f"UPDATE_BEFORE 2, {rest}", f"UPDATE_AFTER 3, {rest}")
    agent(fake_job(changes, target)).command("run")
    assert house.sql("SELECT * FROM own") == [
        (3, "2031-02-03", "2031-02-03 04:05:06", -1.5, 0.1, "l", ["it's"], ref, 7)
    ]
    assert "cannot hold" in agent(fake_job(listed(fields, f"128, {rest}"), target)).command("run", status=1).stderr


def test_template_creates_the_table(agent, house):
    template = "CREATE TABLE `${database}`.`${table}` (${rowtype_primary_key}, ${rowtype_fields}) "
    template += "ENGINE = MergeTree() ORDER BY (${rowtype_primary_key})"
    source = listed("s = string, id = int", "a, 1", schema="primaryKey { name = k, columnNames = [id] }")
    agent(fake_job(source, sink(house, "shaped", options=f'save_mode_create_template = "{template}"'))).command("run")
    assert house.sql("SELECT * FROM shaped") == [(1, "a")]


def test_unchanged_toast_survives_updates_and_key_changes(into_house, house):
    m = into_house("postgres")
    m.source.sql(
        "CREATE TABLE t (id int PRIMARY KEY, n int, big text)",
        "ALTER TABLE t ALTER big SET STORAGE EXTERNAL",
        "INSERT INTO t SELECT i, 0, repeat(i::text, 9000) FROM generate_series(1, 4) i",
    )
    m.once()
    m.source.sql(
        "UPDATE t SET n = 1",
        "UPDATE t SET id = 9 WHERE id = 1",
        "UPDATE t SET id = 1 WHERE id = 2",
        "DELETE FROM t WHERE id = 3",
    )
    m.once()
    assert_equal(m, house, "t")


def test_ddl_and_cascades_are_followed(into_house, house):
    m = into_house("mariadb")
    m.source.sql(
        "CREATE TABLE a (id int PRIMARY KEY, x int, y varchar(9))",
        "CREATE TABLE b (id int PRIMARY KEY, a int, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE)",
        "CREATE TABLE c (id int PRIMARY KEY, b int, FOREIGN KEY (b) REFERENCES b (id) ON DELETE SET NULL)",
        "CREATE TABLE bag (n int, f double)",
        "INSERT INTO a VALUES (1, 1, 'p'), (2, 2, 'q')",
        "INSERT INTO b VALUES (1, 1), (2, 2)",
        "INSERT INTO c VALUES (1, 1), (2, 2)",
        "INSERT INTO bag VALUES (1, 0.1), (1, 0.1), (NULL, NULL), (2, NULL)",
    )
    m.once()
    m.source.sql(
        "DELETE FROM a WHERE id = 1",
        "ALTER TABLE a ADD z int NOT NULL DEFAULT 7, DROP y",
        "ALTER TABLE a CHANGE x wide bigint",
        "DELETE FROM bag WHERE n = 1 LIMIT 1",
        "UPDATE bag SET f = 3 WHERE n IS NULL",
        "RENAME TABLE bag TO sack",
        "ALTER TABLE sack CHANGE n m int, ADD o int DEFAULT 4",
        "CREATE TABLE late (id int PRIMARY KEY)",
        "INSERT INTO late VALUES (1)",
        "TRUNCATE late",
        "INSERT INTO late VALUES (2)",
    )
    m.once()
    assert_equal(m, house, "a", "b", "c", "sack", "late")
    assert m.report("a")["copies"] == 1


@pytest.mark.parametrize("source", ["postgres", "mariadb"])
def test_verify_finds_every_type_equal_until_a_row_differs(into_house, house, source):
    m = into_house(source)
    columns, values = EVERYDAY["postgres" if source == "postgres" else "mysql"]
    if source == "postgres":
        columns, values = f"{columns}, days date[]", f"{values}, '{{2031-01-02,NULL}}'"
    m.source.sql(f"CREATE TABLE t ({columns})", f"INSERT INTO t VALUES (1, {values})", "INSERT INTO t (id) VALUES (2)")
    m.once()
    m.command("verify")
    house.sql(f"INSERT INTO {m.name}.t (id, ratio) VALUES (2, 0.5)")
    assert "id = 2" in m.command("verify", status=3).stdout


def test_rows_that_are_not_ours_block_the_table(into_house, house):
    m = into_house("mariadb")
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    table = f"{m.name}.t"
    house.sql(f"CREATE DATABASE {m.name}", f"CREATE TABLE {table} (id Int64) ENGINE = MergeTree ORDER BY id")
    house.sql(f"INSERT INTO {table} VALUES (5)")
    assert "data_save_mode" in m.once(status=1).stderr
    redirect(m, sink(house, "t", m.name, "data_save_mode = DROP_DATA"))
    m.once()
    assert house.sql(f"SELECT * FROM {table}") == [(1,)]


@pytest.mark.parametrize("source", ["postgres", "mariadb"])
def test_kill_leaves_the_tables_equal(into_house, house, source):
    m, dice = into_house(source), random.Random(7)
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY, n int)", "CREATE TABLE bag (n int)")
    if source == "postgres":
        m.source.sql("ALTER TABLE bag REPLICA IDENTITY FULL")
    m.once()
    written = 0

    def churn():
        nonlocal written
        written += 1
        m.source.sql(
            f"INSERT INTO t VALUES ({written}, 0)",
            f"UPDATE t SET id = -id, n = n + 1 WHERE id = {dice.randint(1, written)}",
            f"DELETE FROM t WHERE id = {dice.randint(-written, written)}",
            f"INSERT INTO bag VALUES ({dice.randint(1, 9)})",
            f"DELETE FROM bag WHERE n = {dice.randint(1, 40)}",
        )
        return house.sql(f"SELECT max(id) FROM {m.name}.t")[0][0]

    for _ in range(4):
        goal = written + 5
        m.start()
        m.wait_for(lambda goal=goal: churn() >= goal)
        m.kill()
    m.once()
    assert_equal(m, house, "t", "bag")
