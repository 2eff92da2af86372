"""A target that the marks no longer vouch for is copied again, while a history of its table goes on whole."""

import itertools
import random
import time

import pytest

HISTORY = 'Csv { plugin_input = rows, path = "${table_name}.csv" }'
TABLE = "CREATE TABLE {} (id int PRIMARY KEY, n int NOT NULL)"


def with_history(mirror, source, options=""):
    options = f"plugin_input = rows\n{options}"
    return mirror(source, "mariadb", source_options="plugin_output = rows", sink_options=options, more_sinks=HISTORY)


def history(m, table):
    return (m.folder / f"{table}.csv").read_text().split()


def tables_of(m):
    return {name for (name,) in m.target_sql("SHOW TABLES")} - {"st_agent_marks"}


def loosen(m, table):
    return f"ALTER TABLE {table} " + ("ALTER n DROP NOT NULL" if m.from_postgres else "MODIFY n int NULL")


def die_inside(m, ddl, target):
    with m.target() as reader:
        reader.sql("BEGIN", f"SELECT * FROM {target}")
        m.source.sql(ddl)
        m.start()
        m.wait_for(lambda: m.target_sql("SELECT 1 FROM information_schema.processlist WHERE state LIKE '%data lock'"))
        m.kill()


def make_chain(m):
    child = "CREATE TABLE {0} (id int PRIMARY KEY, n int NOT NULL, up int, CONSTRAINT {0}_up FOREIGN KEY (up) {1})"
    m.source.sql(
        TABLE.format("top"),
        child.format("middle", "REFERENCES top (id) ON DELETE CASCADE"),
        child.format("leaf", "REFERENCES middle (id) ON DELETE CASCADE"),
        "INSERT INTO top VALUES (1, 0), (2, 0)",
        *(f"INSERT INTO {table} VALUES (1, 0, 1), (2, 0, 2)" for table in ("middle", "leaf")),
    )
    m.sync()


@pytest.mark.parametrize("source", ["postgres", "mariadb"])
def test_history_stays_whole_when_the_agent_dies_inside_ddl_on_another_sink(mirror, source):
    m = with_history(mirror, source)
    m.source.sql(TABLE.format("t"), *["ALTER TABLE t REPLICA IDENTITY FULL"] * m.from_postgres)
    m.source.sql("INSERT INTO t VALUES (1, 1)")
    m.sync()
    die_inside(m, loosen(m, "t"), "t")
    m.source.sql("INSERT INTO t VALUES (2, 2)", "DELETE FROM t WHERE id = 2")
    m.sync()
    m.source.sql("INSERT INTO t VALUES (3, 3)")
    m.sync()
    assert history(m, "t") == ["+I,1,1", "+I,2,2", "-D,2,2", "+I,3,3"]
    assert tables_of(m) == {"t"}


@pytest.mark.parametrize("source", ["postgres", "mariadb"])
def test_history_stays_whole_when_the_agent_dies_inside_a_rename(mirror, source):
    m = with_history(mirror, source)
    m.source.sql(TABLE.format("t"), "INSERT INTO t VALUES (1, 1)")
    m.sync()
    die_inside(m, "ALTER TABLE t RENAME TO u", "t")
    m.source.sql("INSERT INTO u VALUES (2, 2)")
    m.sync()
    assert history(m, "t") + history(m, "u") == ["+I,1,1", "+I,2,2"]
    assert tables_of(m) <= {"t", "u"}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["postgres", "mariadb"])
def test_history_stays_whole_through_kills_among_ddl(mirror, source):
    m = with_history(mirror, source)
    m.source.sql(TABLE.format("a"), TABLE.format("b"))
    m.sync()
    chance, keys = random.Random(1), itertools.count(1)
    for _ in range(12):
        for _ in range(3):
            table, key = chance.choice("ab"), next(keys)
            m.source.sql(f"INSERT INTO {table} VALUES ({key}, 0)", f"CREATE INDEX by_{key} ON {table} (n)")
        m.start()
        time.sleep(chance.uniform(0.02, 0.15))
        m.kill()
    m.sync()
    assert sorted(history(m, "a") + history(m, "b")) == sorted(f"+I,{key},0" for key in range(1, next(keys)))
    assert tables_of(m) == {"a", "b"}


def test_history_stays_whole_when_the_transform_of_another_sink_changes(mirror):
    m = mirror("mariadb", "mariadb")

    def keep(number):
        query = f"SELECT * FROM t WHERE n = {number}"
        m.configure(
            source_options="plugin_output = rows",
            transform=f'Sql {{ plugin_input = rows, plugin_output = some, query = "{query}" }}',
            sink_options="plugin_input = some",
            more_sinks=HISTORY,
        )
        m.once()
        assert m.target_sql("SELECT n FROM t") == [(number,)]

    m.source.sql("CREATE TABLE t (n int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
    keep(1)
    m.source.sql("DELETE FROM t WHERE n = 2", "INSERT INTO t VALUES (3)")
    keep(3)
    assert history(m, "t") == ["+I,1", "+I,2", "-D,2", "+I,3"]
    assert tables_of(m) == {"t"}


def test_merged_target_of_the_user_is_mended_in_place_though_a_new_table_joins_it(mirror):
    m = with_history(mirror, "mariadb", "table = merged")
    m.source.sql(TABLE.format("a"), TABLE.format("b"), "INSERT INTO a VALUES (1, 1)", "INSERT INTO b VALUES (2, 2)")
    m.target_server.sql(f"CREATE DATABASE {m.target_name}")
    m.target_sql("CREATE TABLE merged (id int PRIMARY KEY, n int NOT NULL, own int DEFAULT 7)")
    m.once()
    die_inside(m, "ALTER TABLE a ADD more int", "merged")
    m.source.sql("DELETE FROM b", "CREATE TABLE c LIKE a", "INSERT INTO c VALUES (3, 3, 3)")
    m.once()
    assert m.target_sql("SELECT id, own FROM merged ORDER BY id") == [(1, 7), (3, 7)]
    assert history(m, "b") == ["+I,2,2", "-D,2,2"]
    assert tables_of(m) == {"merged"}


def test_stale_mirror_of_a_dropped_table_is_kept(mirror):
    m = with_history(mirror, "postgres")
    m.source.sql(TABLE.format("t"), TABLE.format("other"), "INSERT INTO t VALUES (1, 1)")
    m.sync()
    die_inside(m, loosen(m, "t"), "t")
    m.source.sql("DROP TABLE t")
    m.once()
    m.source.sql(TABLE.format("t"))
    m.once()
    (kept,) = tables_of(m) - {"t", "other"}
    assert m.target_sql(f"SELECT * FROM {kept}") == [(1, 1)]


def test_cascade_through_a_stale_target_reaches_the_tables_below(mirror):
    m = with_history(mirror, "mariadb")
    make_chain(m)
    die_inside(m, loosen(m, "middle"), "middle")
    m.source.sql("DELETE FROM top WHERE id = 1", "ALTER TABLE leaf DROP FOREIGN KEY leaf_up")
    m.sync()


@pytest.mark.parametrize("has_history", [True, False])
@pytest.mark.parametrize("change", ["RENAME TO twig", "RENAME COLUMN up TO above"])
def test_cascade_passes_by_a_target_that_was_left_half_altered(mirror, has_history, change):
    m = with_history(mirror, "mariadb") if has_history else mirror("mariadb", "mariadb")
    make_chain(m)
    die_inside(m, f"ALTER TABLE leaf {change}", "leaf")
    for key in 1, 2:
        m.source.sql(f"DELETE FROM top WHERE id = {key}")
        m.sync()
