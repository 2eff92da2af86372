"""Marks, several targets, blocked tables and changes to the job."""

import shutil

import pytest
from harness import PASSWORD

ITEMS = ["CREATE TABLE items (id int PRIMARY KEY, name varchar(20))", "INSERT INTO items VALUES (1, 'a'), (2, 'b')"]
VISITS = ["CREATE TABLE visits (n int)", "INSERT INTO visits VALUES (1), (1)"]


def second_file(m):
    """A second sink, into the SQLite file NAME_second.db."""
    sqlite = m.lab.server("sqlite")
    return sqlite, f'Jdbc {{ url = "{sqlite.url(m.name + "_second")}", plugin_input = all }}'


def two_sinks(m):
    sqlite, sink = second_file(m)
    m.configure(source_options="plugin_output = all", sink_options="plugin_input = all", more_sinks=sink)
    return sqlite.data / f"{m.name}_second.db", lambda query: rows_of(sqlite, m.name + "_second", query)


def rows_of(server, name, query):
    with server.database(name) as database:
        return database.sql(query)


def test_target_restored_from_a_backup_is_brought_forward_without_repeats_elsewhere(mirror):
    m = mirror("mariadb", "postgres")
    file, second = two_sinks(m)
    m.source.sql(*VISITS)
    m.sync()
    second(f"VACUUM INTO '{file}.backup'")
    m.source.sql("INSERT INTO visits VALUES (2)")
    m.sync()
    for leftover in "-wal", "-shm":
        file.with_name(file.name + leftover).unlink(missing_ok=True)
    shutil.move(f"{file}.backup", file)
    m.source.sql("INSERT INTO visits VALUES (3)")
    m.sync()
    assert second("SELECT n FROM visits ORDER BY n") == [(1,), (1,), (2,), (3,)]
    assert m.report("visits")["copies"] == 1


def test_sink_added_later_gets_a_copy(mirror):
    m = mirror("postgres", "postgres")
    m.source.sql(*ITEMS)
    m.sync()
    _, second = two_sinks(m)
    m.source.sql("DELETE FROM items WHERE id = 1")
    m.sync()
    assert second("SELECT * FROM items") == [(2, "b")]


def test_wiped_state_costs_no_copy(mirror):
    m = mirror("postgres", "mariadb")
    m.source.sql(*ITEMS)
    m.sync()
    m.state_server.client.delete(*m.state_server.client.keys(f"st-agent:{m.name}:*"))
    m.source.sql("UPDATE items SET name = 'c'")
    m.sync()
    assert m.report("items")["copies"] == 1


def test_value_that_the_target_cannot_hold_blocks_only_its_table_until_it_is_mended(mirror):
    m = mirror("mariadb", "postgres")
    m.source.sql(*ITEMS, *VISITS)
    m.start()
    m.wait_equal()
    m.source.sql(r"INSERT INTO items VALUES (3, 'a\0b')", "INSERT INTO visits VALUES (2)")
    m.wait_for(lambda: m.report("items").get("phase") == "blocked")
    assert '"name"' in m.report("items")["error"] and "id = " in m.report("items")["error"]
    m.wait_equal("items")
    assert m.target_sql("SELECT count(*) FROM items") == [(2,)]
    m.source.sql("UPDATE items SET name = 'ab' WHERE id = 3")
    m.wait_equal()


@pytest.mark.parametrize("target", ["postgres", "mariadb", "sqlite"])
def test_rows_of_others_are_never_destroyed(mirror, target):
    m = mirror("mariadb", target)
    m.source.sql(*VISITS, "CREATE TABLE draft (id int PRIMARY KEY)")
    m.sync()
    m.target_sql(*ITEMS, "CREATE TABLE final (id int)", "INSERT INTO final VALUES (7)")
    m.source.sql(
        ITEMS[0], "INSERT INTO items VALUES (9, 'z')", "RENAME TABLE draft TO final", "DELETE FROM visits LIMIT 1"
    )
    for _ in range(2):
        assert "blocked" in m.once(status=1).stderr
        assert m.target_sql("SELECT id FROM items ORDER BY id") == [(1,), (2,)]
        assert m.target_sql("SELECT id FROM final") == [(7,)]
    m.assert_equal("items", "final")
    m.target_sql("DROP TABLE items", "DROP TABLE final")
    m.sync()


def test_two_tables_do_not_share_a_target_by_accident(mirror):
    m = mirror("mariadb", "sqlite")
    m.source.sql(*ITEMS, "CREATE TABLE ITEMS (id int PRIMARY KEY)", "INSERT INTO ITEMS VALUES (5)")
    assert "is that of table" in m.once(status=1).stderr
    assert len(m.target_sql("SELECT * FROM items")) in (1, 2)


@pytest.mark.parametrize("source", ["postgres", "mariadb"])
def test_narrowed_and_widened_pattern_keeps_the_mirror_and_then_copies_it(mirror, source):
    m = mirror(source, "postgres")
    m.source.sql(*ITEMS, "CREATE TABLE other (id int PRIMARY KEY)")
    m.sync()
    m.configure(source_options=f'table-names = ["{m.path("other")}"]')
    m.once()
    m.source.sql("DELETE FROM items WHERE id = 1")
    m.once()
    assert m.target_sql("SELECT count(*) FROM items") == [(2,)] and not m.report("items")
    m.configure()
    m.sync()
    assert m.report("other")["copies"] == 1


def test_changed_transform_copies_again(mirror):
    m = mirror("mariadb", "sqlite", transform='Sql { query = "SELECT * FROM t WHERE id = 1" }')
    m.source.sql(*ITEMS)
    m.once()
    m.configure(transform='Sql { query = "SELECT * FROM t WHERE id = 2" }')
    assert "transforms have changed" in m.once().stderr
    assert m.target_sql("SELECT id FROM items") == [(2,)]


def test_each_source_database_gets_its_own_target_database_and_mark(mirror):
    m = mirror("mariadb", "postgres")
    other = f"{m.name}_b"
    m.configure(source_options=f'table-pattern = "{m.name}(_b)?[.].*"')
    m.source.sql(*ITEMS)
    m.start()
    m.wait_equal()
    m.source.sql(
        f"CREATE DATABASE {other}", f"CREATE TABLE {other}.visits (n int)", f"INSERT INTO {other}.visits VALUES (1)"
    )
    m.wait_for(lambda: rows_of(m.target_server, f"{other}_copy", "SELECT n FROM visits") == [(1,)])
    m.kill()
    m.source.sql(
        f"INSERT INTO {other}.visits VALUES (2)", "ALTER TABLE items ADD n int DEFAULT 4", f"DROP DATABASE {other}"
    )
    m.sync()
    assert rows_of(m.target_server, f"{other}_copy", "SELECT n FROM visits ORDER BY n") == [(1,), (2,)]
    assert m.report("items")["copies"] == 1


@pytest.mark.parametrize("source", ["postgres", "mariadb"])
def test_stream_goes_on_and_readers_keep_the_old_rows_during_a_copy(mirror, source):
    m = mirror(source, "postgres")
    m.source.sql(
        *ITEMS,
        "CREATE TABLE slow (id int PRIMARY KEY)",
        "INSERT INTO slow VALUES " + ", ".join(f"({n})" for n in range(300)),
    )
    m.sync()
    m.configure(env="read_limit.rows_per_second = 60")
    m.start()
    m.wait_for(lambda: "resuming" in m.log)
    m.state_server.client.hset(f"st-agent:{m.name}:requests", m.path("slow"), "now")
    m.wait_for(lambda: "an operator asked" in m.log)
    m.source.sql("INSERT INTO items VALUES (3, 'c')", "DELETE FROM slow WHERE id = 5")
    m.wait_equal()
    assert m.log.count("copy finished") == 1
    m.wait_for(lambda: m.report("slow")["copies"] == 2)
    m.assert_equal()


def test_two_sources_feed_one_table(mirror):
    m, other = mirror("mariadb", "postgres"), mirror("postgres", "sqlite")
    m.source.sql(*ITEMS)
    other.source.sql(ITEMS[0], "INSERT INTO items VALUES (10, 'x')")
    m.configure(
        source_options=f"""plugin_output = one }}
        Postgres-CDC {{ url = "{other.source_server.url(other.name)}", username = cdc, password = "{PASSWORD}"
        table-pattern = "{other.path("items")}", plugin_output = two""",
        sink_options=f"plugin_input = [one, two], database = {m.target_name}",
    )
    m.once()
    other.source.sql("INSERT INTO items VALUES (11, 'y')")
    m.source.sql("DELETE FROM items WHERE id = 1")
    m.once()
    assert m.target_sql("SELECT id FROM items ORDER BY id") == [(2,), (10,), (11,)]
    m.source.sql("TRUNCATE items")
    assert "another source writes" in m.once(status=1).stderr
