"""Copies that are interrupted, or that run beside the stream."""

import os
import random
import re
import time

import pytest
from harness import SOURCES

ROWS = 500_000


def fill_big(m):
    """Large enough to be read in parts. On PostgreSQL a few rows, spread over it, have a value stored out of line."""
    m.source.sql("CREATE TABLE big (id int PRIMARY KEY, u int NOT NULL UNIQUE, pad varchar(300), body text)")
    if m.from_postgres:
        body = "CASE WHEN i % 5000 = 0 THEN repeat(md5(i::text), 300) END"
        m.source.sql(
            "ALTER TABLE big ALTER body SET STORAGE EXTERNAL",
            f"INSERT INTO big SELECT i, i, repeat('p', 250), {body} FROM generate_series(1, {ROWS}) i",
        )
    else:
        m.source.sql(f"INSERT INTO big SELECT seq, seq, 'p', md5(seq) FROM seq_1_to_{ROWS}")
    m.source.sql("ANALYZE big" if m.from_postgres else "ANALYZE TABLE big")


def summary(database):
    return [
        int(n)
        for n in database.sql("SELECT count(*), sum(id), sum(u % 1000 * (id % 7)), sum(length(body)) FROM big")[0]
    ]


@pytest.mark.slow
@pytest.mark.parametrize("source, target", [("postgres", "postgres"), ("mariadb", "sqlite"), ("postgres", "mariadb")])
def test_interrupted_copy_resumes_while_keys_move_between_its_parts(mirror, source, target):
    m = mirror(source, target, env="copy.connections = 2")
    fill_big(m)
    m.start()
    m.wait_for(lambda: any(key.startswith("part:") for (key,) in m.target_sql("SELECT m.key FROM st_agent_marks m")))
    m.kill()
    m.source.sql(
        f"UPDATE big SET id = id + {ROWS} WHERE id = 5000",
        f"UPDATE big SET id = -id WHERE id = {ROWS}",
        f"UPDATE big SET id = 5000 WHERE id = {ROWS - 5000}",
        "UPDATE big SET pad = 'changed' WHERE id % 10000 = 0",
        "DELETE FROM big WHERE id % 99991 = 7",
        f"UPDATE big SET u = {ROWS + 1} WHERE id = 1",
        f"UPDATE big SET u = 1 WHERE id = {ROWS - 1}",
    )
    m.once()
    assert int(re.search(r"copy resumed table=\S+big rows=(\d+)", m.log)[1]) > 0 and "starts over" not in m.log
    assert "equal" in m.command("verify", "big").stdout
    with m.target() as mirrored:
        assert summary(mirrored) == summary(m.source)
        assert not [
            key for (key,) in mirrored.sql("SELECT m.key FROM st_agent_marks m") if key[:5] in ("load:", "part:")
        ]
    assert "UNIQUE" in str(
        m.target_sql(
            {
                "postgres": "SELECT indexdef FROM pg_indexes WHERE tablename = 'big' AND indexdef LIKE '%(u)'",
                "mariadb": "SHOW CREATE TABLE big",
                "sqlite": "SELECT sql FROM sqlite_schema WHERE type = 'index' AND tbl_name = 'big'",
            }[target]
        )
    )


@pytest.mark.parametrize("source", SOURCES)
def test_stop_at_any_moment_of_a_copy_exits_cleanly(mirror, source):
    m, rng = mirror(source, "postgres"), random.Random(1)
    for number in range(int(os.environ.get("ST_STOPS", 12))):
        m.source.sql(f"CREATE TABLE t{number} (id int PRIMARY KEY)", f"INSERT INTO t{number} VALUES (1)")
        m.state_server.client.hset(f"st-agent:{m.name}:requests", m.path("t0"), number)
        moment, logged = rng.choice(["copy started", "copying table", "copy finished"]), len(m.log)
        m.start()
        while m.is_running() and moment not in m.log[logged:]:
            time.sleep(0.0005)
        time.sleep(rng.random() ** 3 / 20)
        m.stop()
    m.sync()


def test_want_of_a_spare_slot_blocks_only_the_new_table(mirror):
    m = mirror("postgres", "sqlite")
    m.source.sql("CREATE TABLE early (id int PRIMARY KEY)")
    m.start()
    m.wait_equal()
    m.wait_for(lambda: not m.source.sql("SELECT 1 FROM pg_replication_slots WHERE temporary"))
    spare = "current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots)"
    with m.source_server.database(m.name) as hoarder:
        hoarder.sql(
            f"SELECT pg_create_physical_replication_slot('hoard' || n, false, true) FROM generate_series(1, {spare}) n"
        )
        m.source.sql("CREATE TABLE late (id int PRIMARY KEY)", "INSERT INTO early VALUES (1)")
        m.wait_for(lambda: "slots" in m.report("late").get("error", ""))
        m.wait_equal("late")
    m.wait_equal()
