"""Flink CDC pipelines on real servers: the target equals the same query on the source."""

import contextlib
import random
import threading

import pytest

PAIRS = [("mysql", "postgres"), ("postgres", "mysql")]


@pytest.fixture
def pipeline(mirror):
    """A Mirror whose job is a pipeline. `$.` stands for what comes before a table's name in its id."""

    def make(source, target, rules, behavior="evolve", routed="<>"):
        m = mirror(source, target)
        m.file = m.folder / "pipeline.yaml"
        schema = "public" if m.from_postgres else m.name
        text = rf"""
source:
  type: {"postgres" if m.from_postgres else "mysql"}
  hostname: 127.0.0.1
  port: {m.source_server.port}
  username: {m.source_server.user}
  password: ${{DB_PASSWORD}}
  tables: {m.name + "." if m.from_postgres else ""}$.\.*
  schema-change.enabled: true
  {"slot.name: " + m.name if m.from_postgres else ""}
sink:
  type: jdbc
  url: {m.target_server.url(m.target_name if target == "sqlite" else "")}
  user: {m.target_server.user}
  password: ${{DB_PASSWORD}}
route:
  - source-table: $.\.*
    sink-table: {m.target_name}.{"public." if target == "postgres" else ""}{routed}
    replace-symbol: <>
pipeline:
  name: {m.name}
  state.url: {m.state_server.url()}
  schema.change.behavior: {behavior}
transform: {rules or "[]"}
"""
        m.file.write_text(text.replace("$.", schema + "."))
        return m

    return make


def wait_rows(m, query, expected):
    m.wait_for(lambda: sorted(m.target_sql(query)) == sorted(expected), lambda: f"{m.target_sql(query)} != {expected}")


def wait_same(m, on_source, on_target):
    wait_rows(m, on_target, m.source.sql(on_source))


@contextlib.contextmanager
def traffic(m, tables):
    """Inserts, deletes, moves keys, and moves salaries across 5000. Gives a count of its statements."""
    stop, done, dice = threading.Event(), [0], random.Random(5)

    def work():
        with m.source_server.database(m.name) as source:
            while not stop.wait(0.002):
                table, key, salary = dice.choice(tables), dice.randrange(60), dice.randrange(10000)
                free = not source.sql(f"SELECT 1 FROM {table} WHERE id = {key}")
                choices = [f"UPDATE {table} SET salary = {salary} WHERE id = {key}"] * 2
                choices += [f"DELETE FROM {table} WHERE id = {key}"]
                if free:
                    choices = [f"INSERT INTO {table} (id, name, salary) VALUES ({key}, 'n{salary}', {salary}.25)"] * 2
                    choices += [f"UPDATE {table} SET id = {key} WHERE id = {dice.randrange(60)}"]
                source.sql(dice.choice(choices))
                done[0] += 1

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield lambda: done[0]
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize("source, target", PAIRS)
def test_merged_shards_equal_the_query_under_traffic_ddl_and_crashes(pipeline, source, target):
    rules = r"""
  - source-table: $.shard_\d+
    projection: \*, salary * 1.1 AS adjusted, __table_name__ AS shard, __data_event_type__ AS op
    filter: salary > 5000
    primary-keys: shard, id
    converter-after-transform: SOFT_DELETE
"""
    m = pipeline(source, target, rules, "lenient", "staff")
    shards = ["shard_1", "shard_2", "shard_3"]

    def create(shard, more=""):
        m.source.sql(f"CREATE TABLE {shard} (id int PRIMARY KEY, name varchar(20), salary decimal(10,2){more})")
        if m.from_postgres:
            m.source.sql(f"ALTER TABLE {shard} REPLICA IDENTITY FULL")
        m.source.sql(f"INSERT INTO {shard} (id, name, salary) VALUES (100, 'stays', 9000), (101, 'goes', 9000)")

    create(shards[0])
    create(shards[1])
    with traffic(m, shards[:2]) as count:

        def go_on():
            goal = count() + 100
            m.wait_for(lambda: count() > goal)

        m.start()
        wait_rows(m, "SELECT shard FROM staff WHERE id = 101", [("shard_1",), ("shard_2",)])
        for shard in shards[:2]:
            m.source.sql(f"ALTER TABLE {shard} ADD COLUMN grade int DEFAULT 3")
            go_on()
            m.kill()
            m.start()
            go_on()
        create(shards[2], ", grade int")
        m.source.sql("UPDATE shard_2 SET grade = 4 WHERE id < 30")
        go_on()
    query = "SELECT '{0}', id, name, salary * 1.1, grade FROM {0} WHERE salary > 5000"
    live = "SELECT shard, id, name, adjusted, grade FROM staff WHERE op IN ('+I', '+U')"
    wait_same(m, " UNION ALL ".join(query.format(shard) for shard in shards), live)
    m.source.sql("DELETE FROM shard_1 WHERE id = 101")
    wait_rows(m, "SELECT shard, name FROM staff WHERE op = '-D' AND id = 101", [("shard_1", "goes")])
    m.stop()


@pytest.mark.parametrize("source, target", PAIRS)
@pytest.mark.parametrize(
    "behavior, columns, rows",
    [
        ("evolve", "id, title, extra", [(2, "b", 7)]),
        ("try_evolve", "id, title, extra", [(2, "b", 7)]),
        ("lenient", "id, name, age, title, extra", [(1, "a", 30, None, None), (2, None, None, "b", 7)]),
        ("ignore", "id, name, age", [(1, "a", 30), (2, None, None)]),
        ("exception", "id, name, age", [(1, "a", 30)]),
    ],
)
def test_the_behavior_decides_what_reaches_the_target(pipeline, source, target, behavior, columns, rows):
    m = pipeline(source, target, "", behavior)
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY, name varchar(9), age int)", "INSERT INTO t VALUES (1, 'a', 30)")
    m.once()
    m.source.sql(
        "ALTER TABLE t RENAME COLUMN name TO title",
        "ALTER TABLE t DROP COLUMN age",
        "ALTER TABLE t ADD COLUMN extra int",
        "TRUNCATE t",
        "INSERT INTO t VALUES (2, 'b', 7)",
    )
    m.once(status=1 if behavior == "exception" else 0)
    with m.target() as database:
        assert set(database.tables()["t"]) == set(columns.split(", "))
        assert database.sql(f"SELECT {columns} FROM t ORDER BY id") == rows
    if behavior in ("lenient", "ignore"):
        assert "TRUNCATE" in m.log and "TRUNCATE" in m.command("status").stdout


def test_a_route_of_two_names_is_a_schema_on_postgres(pipeline):
    m = pipeline("postgres", "postgres", "[{source-table: $.t, projection: 'id, database_name, __namespace_name__'}]")
    text = m.file.read_text().replace(f"{m.target_name}.public.", "ods.")
    m.file.write_text(text.replace(m.target_server.url(), m.target_server.url(m.target_name)))
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    m.once()
    assert m.target_sql("SELECT * FROM ods.t") == [(1, m.name, None)]


def test_a_filter_needs_no_old_rows_from_postgres(pipeline):
    m = pipeline("postgres", "postgres", "[{source-table: $.t, projection: 'id, n * 2 AS twice', filter: n > 5}]")
    m.source.sql(
        "CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t SELECT g, g FROM generate_series(1, 10) g"
    )
    m.once()
    m.source.sql(
        "UPDATE t SET n = 11 - n", "UPDATE t SET id = id + 20 WHERE id % 2 = 0", "DELETE FROM t WHERE id IN (1, 9)"
    )
    m.once()
    assert sorted(m.target_sql("SELECT * FROM t")) == sorted(m.source.sql("SELECT id, n * 2 FROM t WHERE n > 5"))


def test_a_value_that_the_log_leaves_out_blocks_the_table_until_it_is_mended(pipeline):
    m = pipeline("postgres", "postgres", "[{source-table: $.t, projection: 'id, CHAR_LENGTH(body) + n AS size'}]")
    m.source.sql(
        "CREATE TABLE t (id int PRIMARY KEY, n int, body text)",
        "ALTER TABLE t ALTER body SET STORAGE EXTERNAL",
        "INSERT INTO t VALUES (1, 0, repeat('x', 50000))",
    )
    m.start()
    wait_rows(m, "SELECT size FROM t", [(50000,)])
    m.source.sql("UPDATE t SET n = 1")
    m.wait_for(lambda: "REPLICA IDENTITY FULL" in m.log)
    m.stop()
    m.source.sql("ALTER TABLE t REPLICA IDENTITY FULL")
    m.once()
    m.source.sql("UPDATE t SET n = 2")
    m.once()
    assert m.target_sql("SELECT size FROM t") == [(50002,)]


def test_a_changed_output_key_removes_the_old_row(pipeline):
    m = pipeline("mysql", "postgres", "[{source-table: $.t, projection: 'UPPER(code) AS k, n', primary-keys: k}]")
    m.source.sql(
        "CREATE TABLE t (id int PRIMARY KEY, code char(3), n int)", "INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)"
    )
    m.once()
    m.source.sql("UPDATE t SET code = 'c' WHERE id = 1", "UPDATE t SET code = 'a', n = 5 WHERE id = 2")
    m.once()
    assert sorted(m.target_sql("SELECT * FROM t")) == [("A", 5), ("C", 1)]


def test_ddl_that_changes_what_a_rule_computes_brings_a_new_copy(pipeline):
    rules = r"[{source-table: '$.\.*', projection: 'id, a + 1 AS next, __table_name__ AS origin'}]"
    m = pipeline("mysql", "postgres", rules, routed="kept")
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY, a int, b int)", "INSERT INTO t VALUES (1, 10, 20)")
    m.once()
    for ddl, row in [
        ("ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a", (1, 21, "t")),
        ("RENAME TABLE t TO u", (1, 21, "u")),
    ]:
        m.source.sql(ddl)
        m.once()
        assert m.target_sql("SELECT * FROM kept") == [row]


def test_cascades_reach_routed_and_transformed_tables(pipeline):
    m = pipeline("mysql", "postgres", r"[{source-table: $.b, projection: '\*, id + 1 AS next'}]", routed="ods_<>")
    m.source.sql("CREATE TABLE a (id int PRIMARY KEY)", "INSERT INTO a VALUES (1), (2)")
    for child, parent in "ba", "cb":
        m.source.sql(
            f"CREATE TABLE {child} (id int PRIMARY KEY, up int)",
            f"ALTER TABLE {child} ADD FOREIGN KEY (up) REFERENCES {parent} (id) ON DELETE CASCADE",
            f"INSERT INTO {child} VALUES (1, 1), (2, 2)",
        )
    m.once()
    m.source.sql("DELETE FROM a WHERE id = 1")
    m.once()
    assert m.target_sql("SELECT * FROM ods_b") == [(2, 2, 3)] and m.target_sql("SELECT * FROM ods_c") == [(2, 2)]


ANY_TYPE = {
    "mysql": {
        "bigint unsigned": ("18446744073709551615", "18446744073709551615"),
        "decimal(65,30)": ("1.5", "1.5" + "0" * 29),
        "bit(1)": ("1", "true"),
        "float": ("7.7", "7.7"),
        "year": ("2024", "2024"),
        "time(3)": ("'-100:00:01.5'", "-100:00:01.500"),
        "datetime": ("'2024-05-06 07:08:00'", "2024-05-06T07:08"),
        "set('a','b')": ("'a,b'", "[a, b]"),
        "enum('x')": ("'x'", "x"),
        "varbinary(3)": ("'abc'", "abc"),
    },
    "postgres": {
        "numeric": ("'NaN'", "NaN"),
        "boolean": ("true", "true"),
        "float8": ("1e300", "1.0E300"),
        "timestamptz": ("'2024-05-06 07:08:09.5+02'", "2024-05-06T05:08:09.500"),
        "date": ("'infinity'", "infinity"),
        "interval": ("'1 day'", "1 day"),
        "text[]": ("""'{a,"b c",NULL}'""", "[a, b c, null]"),
        "inet": ("'10.0.0.1'", "10.0.0.1"),
        "jsonb": ("'[1]'", "[1]"),
    },
}


@pytest.mark.parametrize("source", ANY_TYPE)
def test_expressions_read_the_types_of_the_source(pipeline, source):
    types = ANY_TYPE[source]
    items = ", ".join(f"CAST(COALESCE(c{n}, c{n}) AS STRING) AS c{n}" for n in range(len(types)))
    m = pipeline(source, "postgres", f"[{{source-table: $.t, projection: 'id, {items}'}}]")
    m.source.sql(f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(f'c{n} {name}' for n, name in enumerate(types))})")
    for key in 1, 2:
        m.source.sql(f"INSERT INTO t VALUES ({key}, {', '.join(value for value, _ in types.values())})")
        m.once()
    assert m.target_sql("SELECT * FROM t ORDER BY id") == [
        (key, *(text for _, text in types.values())) for key in (1, 2)
    ]


@pytest.mark.parametrize("source, target", PAIRS)
def test_keys_are_used_again_after_a_truncate_or_a_drop_that_was_held_back(pipeline, source, target):
    m = pipeline(source, target, "", "lenient")
    create = "CREATE TABLE t (id int PRIMARY KEY, code int UNIQUE)"
    m.source.sql(create, "INSERT INTO t VALUES (1, 10), (2, 20), (3, 30)")
    m.once()
    m.source.sql("TRUNCATE t", "INSERT INTO t VALUES (1, 11), (4, 20)")
    m.once()
    assert sorted(m.target_sql("SELECT * FROM t")) == [(1, 11), (2, 20), (3, 30), (4, 20)]
    assert "equal, 2 rows; 2 more are kept" in m.command("verify").stdout
    m.source.sql("DROP TABLE t", create, "INSERT INTO t VALUES (1, 12)")
    m.once()
    assert (1, 12) in m.target_sql("SELECT * FROM t")


@pytest.mark.parametrize("source, target", PAIRS)
def test_shards_widen_and_empty_one_by_one(pipeline, source, target):
    m = pipeline(source, target, "", routed="merged")
    for shard, key in ("a", 1), ("b", 2):
        m.source.sql(f"CREATE TABLE {shard} (id int PRIMARY KEY, n int UNIQUE, s varchar(2) NOT NULL)")
        m.source.sql(f"INSERT INTO {shard} VALUES ({key}, 5, 'x')")
    union, merged = "SELECT * FROM a UNION ALL SELECT * FROM b", "SELECT * FROM merged"
    retype = "ALTER {} TYPE {}" if m.from_postgres else "MODIFY {} {}"
    for statements in (
        [],
        [f"ALTER TABLE a {retype.format('n', 'bigint')}", f"INSERT INTO a VALUES (3, {2**40}, 'y')"],
        [f"ALTER TABLE b {retype.format('s', 'varchar(9)')}", "INSERT INTO b VALUES (4, 6, 'longer')"],
        ["TRUNCATE a", "INSERT INTO a VALUES (5, 7, 'z')"],
        ["ALTER TABLE a ADD c int DEFAULT 1", "ALTER TABLE b ADD c int DEFAULT 2"],
    ):
        m.source.sql(*statements or ["SELECT 1"])
        m.once()
        assert sorted(m.target_sql(merged)) == sorted(m.source.sql(union))


def test_equal_keys_of_merged_tables_do_not_overwrite_each_other(pipeline):
    m = pipeline("mysql", "postgres", "", "lenient", routed="merged")
    for shard in "ab":
        m.source.sql(f"CREATE TABLE {shard} (id int PRIMARY KEY, s text)", f"INSERT INTO {shard} VALUES (1, '{shard}')")
    assert "add the table's name to its key" in m.once(status=1).stderr


def test_soft_delete_needs_only_the_key_from_postgres(pipeline):
    rule = r"{source-table: $.t, projection: '\*, __data_event_type__ AS op', converter-after-transform: SOFT_DELETE}"
    m = pipeline("postgres", "postgres", f"[{rule}]")
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY, s text UNIQUE)", "INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    m.once()
    m.source.sql("DELETE FROM t", "INSERT INTO t VALUES (2, 'a'), (3, 'c')", "DELETE FROM t WHERE id = 3")
    m.once()
    assert sorted(m.target_sql("SELECT * FROM t")) == [(1, "a", "-D"), (2, "a", "+I"), (3, "c", "-D")]
    assert "equal, 1 rows; 2 more are kept" in m.command("verify").stdout


def test_the_values_sink_prints_a_live_table(pipeline):
    m = pipeline("mysql", "sqlite", "", "lenient")
    text = m.file.read_text()
    m.file.write_text(text[: text.index("sink:")] + "sink: {type: values}\n")
    m.source.sql("CREATE TABLE t (id bigint PRIMARY KEY, name varchar(17))", "INSERT INTO t VALUES (1, 'Ann')")
    first = m.once().stdout
    m.source.sql("ALTER TABLE t ADD ratio double", "UPDATE t SET ratio = 42")
    create = "CreateTableEvent{T, schema=columns={`id` BIGINT NOT NULL,`name` VARCHAR(17)}, primaryKeys=id, options=()}"
    assert (first + m.once().stdout).replace(f"tableId={m.name}.t", "T").splitlines() == [
        create,
        "DataChangeEvent{T, before=[], after=[1, Ann], op=INSERT, meta=()}",
        create,
        "AddColumnEvent{T, addedColumns=[ColumnWithPosition{column=`ratio` DOUBLE, position=LAST, "
        "existedColumnName=null}]}",
        "DataChangeEvent{T, before=[1, Ann, null], after=[1, Ann, 42.0], op=UPDATE, meta=()}",
    ]


@pytest.mark.parametrize("source, target", PAIRS)
def test_sql_follows_updates_and_ddl(mirror, source, target):
    m = mirror(source, target, transform='Sql { query = "select *, upper(s) as big from dual where n > 5" }')
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY, n int, s text)", "INSERT INTO t VALUES (1, 1, 'a'), (2, 9, 'b')")
    m.once()
    m.source.sql(
        "UPDATE t SET n = 10 - n", "ALTER TABLE t ADD more int DEFAULT 4", "INSERT INTO t VALUES (3, 7, 'c', 5)"
    )
    m.once()
    assert sorted(m.target_sql("SELECT id, more, big FROM t")) == [(1, 4, "A"), (3, 5, "C")]
    assert m.report("t")["copies"] == 1


@pytest.mark.parametrize(
    "target, option, query, shown",
    [
        ("postgres", "fillfactor=70", "SELECT reloptions::text FROM pg_class WHERE relname = 't'", ["fillfactor=70"]),
        ("mysql", "row_format=COMPACT", "SHOW CREATE TABLE t", ["ROW_FORMAT=COMPACT", "PARTITION BY KEY (id)"]),
    ],
)
def test_table_options_and_partition_keys_reach_the_target(pipeline, target, option, query, shown):
    m = pipeline("mysql", target, f"[{{source-table: $.t, partition-keys: id, table-options: '{option},odd=1'}}]")
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 1), (2, 1)")
    assert 'setting="odd"' in m.once().stderr
    m.source.sql("ALTER TABLE t ADD v int", "UPDATE t SET n = id", "CREATE UNIQUE INDEX u ON t (n)")
    m.sync()
    assert all(words in m.target_sql(query)[0][-1] for words in shown)
