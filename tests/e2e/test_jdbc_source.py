"""The bounded Jdbc source reads tables and queries of every engine."""

import sqlite3
from contextlib import closing

import pytest

COLUMNS = {
    "postgres": (
        "id int PRIMARY KEY, r real, d numeric(20,3), raw bytea, bits bit(3), t text, seen timestamptz, y int",
        r"16777215, -12345678901234567.891, '\x00ff', B'101', E'a\tb\\', '2030-01-02 03:04:05+00', 7",
    ),
    "mysql": (
        "id int PRIMARY KEY, r float, d decimal(20,3), raw blob, bits bit(3), t text, seen timestamp NULL,"
        " y int(5) zerofill",
        r"16777215, -12345678901234567.891, x'00ff', b'101', 'a\tb\\', '2030-01-02 03:04:05', 7",
    ),
}


def job(url, user, options, sink):
    return f"""
env {{ job.mode = BATCH }}
source {{ Jdbc {{ url = "{url}", user = {user}, password = ${{DB_PASSWORD}}
  {options}
}} }}
sink {{ Jdbc {{ {sink} }} }}
"""


def into(m, table="${table_name}"):
    server = m.target_server
    return (
        f'url = "{server.url()}", user = {server.user}, password = ${{DB_PASSWORD}}, '
        f'database = {m.target_name}, table = "{table}"'
    )


@pytest.mark.parametrize("engine", ["postgres", "mariadb", "mysql"])
@pytest.mark.parametrize("as_query", [False, True])
def test_tables_and_queries_keep_their_values(mirror, engine, as_query):
    m = mirror(engine, "postgres")
    columns, values = COLUMNS["postgres" if engine == "postgres" else "mysql"]
    m.source.sql(f"CREATE TABLE t ({columns})", f"INSERT INTO t VALUES (1, {values})", "INSERT INTO t (id) VALUES (2)")
    m.source.sql("CREATE TABLE u (n int)", "INSERT INTO u VALUES (1), (1)")
    query = ', query = "SELECT * FROM t;"' if as_query else ""
    items = f'table_list = [{{ table_path = "{m.path("t")}"{query} }}, {{ table_path = "{m.path("u")}" }}]'
    m.file.write_text(job(m.source_server.url(m.name), "cdc", items, into(m)))
    m.command("run")
    m.assert_equal()
    assert m.target_sql("SELECT count(*)::text FROM pg_index WHERE indrelid = 't'::regclass AND indisprimary") == [
        ("1",)
    ]


def test_condition_and_bounds_choose_the_rows(mirror):
    m = mirror("postgres", "postgres")
    options = """query = "SELECT n, n * 2 AS twice FROM generate_series(1, 100000) n"
      where_condition = "where n % 2 = 0"
      partition_column = n, partition_lower_bound = 11, partition_upper_bound = 90000"""
    m.file.write_text(job(m.source_server.url(m.name), "cdc", options, into(m, "picked")))
    m.command("run")
    assert m.target_sql("SELECT concat_ws(' ', count(*), min(n), max(twice)) FROM picked") == [("44995 12 180000",)]


def test_sqlite_columns_get_the_type_that_holds_their_values(agent, tmp_path):
    with closing(sqlite3.connect(tmp_path / "in.db")) as db, db:
        db.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, mixed INT, ratio, raw BLOB)")
        db.execute("INSERT INTO t VALUES (1, 5, 0.1, x'00ff'), (2, 'five', 2, NULL)")
    sink = f'url = "jdbc:sqlite:{tmp_path}/out.db", table = t'
    agent(job(f"jdbc:sqlite:{tmp_path}/in.db", "nobody", "table_path = t", sink)).command("run")
    with closing(sqlite3.connect(tmp_path / "out.db")) as db:
        assert db.execute("SELECT * FROM t ORDER BY id").fetchall() == [
            (1, "5", 0.1, b"\0\xff"),
            (2, "five", 2.0, None),
        ]


def test_missing_sqlite_file_is_not_created(agent, tmp_path):
    sink = f'url = "jdbc:sqlite:{tmp_path}/out.db", table = t'
    done = agent(job(f"jdbc:sqlite:{tmp_path}/none.db", "nobody", "table_path = t", sink)).command("run", status=1)
    assert "none.db" in done.stderr
    assert not (tmp_path / "none.db").exists()
