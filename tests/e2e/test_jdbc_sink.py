"""The Jdbc sink: its options, a user's own tables, and the paths that only large sets take."""

import pytest

TARGETS = ["postgres", "mariadb", "sqlite"]
ITEMS = ("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 10), (2, 20)")


def rows(m, query):
    return [tuple(None if cell is None else str(cell) for cell in row) for row in m.target_sql(query)]


def pairs(m, table="t", columns="id, n"):
    return {int(key): value and int(value) for key, value in rows(m, f"SELECT {columns} FROM {table}")}


def prepare_target(m, *statements):
    server = m.target_server
    if server.engine == "sqlite":
        (server.data / f"{m.target_name}.db").touch()
    else:
        server.sql(f"CREATE DATABASE {m.target_name}")
    m.target_sql(*statements)


@pytest.mark.parametrize("target", TARGETS)
def test_rows_of_others_are_kept_unless_a_save_mode_says_otherwise(mirror, target):
    m = mirror("postgres", target)
    m.source.sql(*ITEMS)
    prepare_target(m, ITEMS[0], "INSERT INTO t VALUES (2, 0), (7, 70)")
    assert "data_save_mode" in m.once(status=1).stderr
    m.configure(sink_options="data_save_mode = ERROR_WHEN_DATA_EXISTS")
    m.once(status=1)
    assert pairs(m) == {2: 0, 7: 70}
    m.configure(sink_options="data_save_mode = APPEND_DATA")
    m.once()
    assert pairs(m) == {1: 10, 2: 20, 7: 70}
    m.source.sql("INSERT INTO t VALUES (7, 71)", "DELETE FROM t WHERE id = 1")
    m.once()
    assert pairs(m) == {2: 20, 7: 71}
    m.source.sql("TRUNCATE t")
    assert "TRUNCATE held back" in m.once().stderr
    assert 7 in pairs(m)


@pytest.mark.parametrize("target", TARGETS)
def test_save_modes_prepare_the_target(mirror, target):
    cases = {
        "data_save_mode = DROP_DATA": {1: 10, 2: 20},
        "schema_save_mode = RECREATE_SCHEMA": {1: 10, 2: 20},
        'data_save_mode = CUSTOM_PROCESSING, custom_sql = "DELETE FROM {}${{table_name}} WHERE id = 7"': {
            1: 10,
            2: 20,
            8: 80,
        },
    }
    for options, expected in cases.items():
        m = mirror("mariadb", target)
        m.configure(sink_options=options.format(f"{m.target_name}." if target == "mariadb" else ""))
        m.source.sql(*ITEMS)
        prepare_target(m, ITEMS[0], "INSERT INTO t VALUES (7, 70), (8, 80)")
        m.once()
        assert pairs(m) == expected, options


def test_a_missing_table_is_not_made_against_the_save_mode(mirror):
    m = mirror("mariadb", "sqlite", sink_options="schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST")
    m.source.sql(*ITEMS)
    assert "schema_save_mode forbids" in m.once(status=1).stderr


@pytest.mark.parametrize("target", TARGETS)
def test_a_users_table_keeps_its_columns_and_views_through_a_second_copy(mirror, target):
    m = mirror("mariadb", target)
    m.source.sql(*ITEMS)
    prepare_target(
        m,
        "CREATE TABLE t (n bigint UNIQUE, id bigint PRIMARY KEY, mine int DEFAULT 5)",
        "CREATE VIEW v AS SELECT id, n FROM t",
    )
    m.once()
    m.target_sql("UPDATE t SET mine = 6")
    m.source.sql(
        "UPDATE t SET n = 0 WHERE id = 1", "UPDATE t SET n = 10 WHERE id = 2", "UPDATE t SET n = 20 WHERE id = 1"
    )
    m.once()
    assert pairs(m, "v") == {1: 20, 2: 10}
    assert pairs(m, columns="id, mine") == {1: 6, 2: 6}
    m.target_sql("DELETE FROM t WHERE id = 1")
    m.command("resync", m.path("t"))
    m.once()
    assert pairs(m, "v") == {1: 20, 2: 10}


def test_triggers_on_the_target_see_every_change_in_order(mirror):
    m = mirror("mariadb", "sqlite")
    m.source.sql(*ITEMS)
    m.once()
    m.target_sql(
        "CREATE TABLE seen (n int)", "CREATE TRIGGER watch AFTER UPDATE ON t BEGIN INSERT INTO seen VALUES (new.n); END"
    )
    m.source.sql(*(f"UPDATE t SET n = {n} WHERE id = {n % 2 + 1}" for n in (3, 4, 5, 6)))
    m.once()
    assert rows(m, "SELECT n FROM seen ORDER BY rowid") == [("3",), ("4",), ("5",), ("6",)]


@pytest.mark.parametrize("target", ["postgres", "mariadb"])
def test_foreign_keys_on_the_target_hold(mirror, target):
    m = mirror("postgres", target)
    schema = [
        "CREATE TABLE parent (id int PRIMARY KEY)",
        "CREATE TABLE child (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES parent (id))",
    ]
    m.source.sql(*schema, "INSERT INTO parent VALUES (1)", "INSERT INTO child VALUES (1, 1)")
    prepare_target(m, *schema)
    m.sync()
    m.source.sql("INSERT INTO parent VALUES (2)", "UPDATE child SET parent = 2", "DELETE FROM parent WHERE id = 1")
    m.sync()


@pytest.mark.parametrize("target", TARGETS)
def test_a_key_of_the_jobs_own_leaves_no_stale_row(mirror, target):
    m = mirror("postgres", target, sink_options='primary_keys = ["n"]')
    m.source.sql(*ITEMS, "INSERT INTO t VALUES (3, 30)")
    m.sync()
    m.source.sql("UPDATE t SET n = 11 WHERE id = 1", "UPDATE t SET id = 5 WHERE id = 2", "DELETE FROM t WHERE id = 3")
    m.sync()
    m.source.sql("INSERT INTO t VALUES (6, 11)")
    m.once()
    assert pairs(m) == {5: 20, 6: 11}


def test_names_follow_field_ide_and_the_prefixes(mirror):
    options = 'table = "lake.${table_name}", tablePrefix = "a_", tableSuffix = "_z", field_ide = UPPERCASE'
    m = mirror("mariadb", "postgres", sink_options=options)
    m.source.sql("CREATE TABLE `v1.2` (id int PRIMARY KEY, né int)", "INSERT INTO `v1.2` VALUES (1, 10)")
    m.once()
    assert pairs(m, 'lake."A_V1.2_Z"', '"ID", "NÉ"') == {1: 10}


def test_names_that_the_target_cannot_hold_stay_apart(mirror):
    m = mirror("mariadb", "postgres")
    for number, ending in enumerate("甲乙"):
        table = "长" * 30 + ending
        m.source.sql(
            f"CREATE TABLE {table} (id int PRIMARY KEY, xmin int)", f"INSERT INTO {table} VALUES ({number}, 0)"
        )
    m.once()
    tables = rows(m, "SELECT tablename FROM pg_tables WHERE tablename LIKE '长%'")
    assert sorted(rows(m, f'SELECT id FROM "{table}"') for (table,) in tables) == [[("0",)], [("1",)]]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("values", ["?, '?:id', ?", ":id, '?:id', :n"])
def test_a_query_runs_for_every_row(mirror, target, values):
    m = mirror("mariadb", target)
    table = f"{m.target_name}.log" if target == "mariadb" else "log"
    m.configure(sink_options=f'query = "INSERT INTO {table} VALUES ({values});"')
    prepare_target(m, "CREATE TABLE log (id int, mark text, n int)")
    m.source.sql(*ITEMS)
    m.once()
    m.source.sql("INSERT INTO t VALUES (3, NULL)")
    m.once()
    assert rows(m, "SELECT * FROM log ORDER BY id") == [("1", "?:id", "10"), ("2", "?:id", "20"), ("3", "?:id", None)]


@pytest.mark.parametrize("target", TARGETS)
def test_a_batch_job_appends_on_every_run(lab, agent, target):
    server = lab.server(target, "target")
    job = agent(f"""
        source {{ FakeSource {{ row.num = 300, schema {{ fields {{
          s = string, b = boolean, i = bigint, f = float, d = "decimal(20, 4)", raw = bytes, day = date,
          at = timestamp, list = "array<int>", m = "map<string, int>" }} }} }} }}
        sink {{ Jdbc {{ url = "{server.url("batch" if target == "sqlite" else "")}"
          user = {server.user}, password = ${{DB_PASSWORD}}, database = batch, table = fake }} }}""")
    try:
        job.command("run")
        job.command("run")
        with server.database("batch") as database:
            assert int(database.sql("SELECT count(*) FROM fake")[0][0]) == 600
    finally:
        server.drop_database("batch")


@pytest.mark.parametrize(
    "source, target", [("mariadb", t) for t in [*TARGETS, "mysql"]] + [("postgres", t) for t in TARGETS]
)
def test_large_sets_of_every_kind_end_equal(mirror, source, target):
    m = mirror(source, target)
    numbers = "generate_series(1, 6000) g (seq)" if source == "postgres" else "seq_1_to_6000"
    m.source.sql(
        "CREATE TABLE plain (id int PRIMARY KEY, s text, f float4)",
        "CREATE TABLE two (a varchar(9), b int, u int UNIQUE, PRIMARY KEY (a, b))",
        "CREATE TABLE bag (n int, s varchar(9), f float4)",
        *["ALTER TABLE bag REPLICA IDENTITY FULL"] * (source == "postgres"),
        f"INSERT INTO plain SELECT seq, concat('a\tb', seq), seq / 7.0 FROM {numbers}",
        f"INSERT INTO two SELECT concat('k', seq % 5), seq, seq FROM {numbers}",
        f"INSERT INTO bag SELECT nullif(seq % 50, 0), CASE WHEN seq % 3 = 0 THEN 'a' ELSE 'A' END, 0.1 FROM {numbers}",
    )
    m.sync()
    some = "ctid IN (SELECT ctid FROM bag LIMIT 700)" if source == "postgres" else "true LIMIT 700"
    m.source.sql(
        "BEGIN",
        "UPDATE plain SET s = NULL WHERE id % 2 = 0",
        "DELETE FROM plain WHERE id > 3000",
        "UPDATE plain SET id = -id WHERE id < 500",
        "UPDATE two SET u = -u",
        "UPDATE two SET u = 6001 + u",
        "DELETE FROM two WHERE b % 4 = 0",
        f"DELETE FROM bag WHERE {some}",
        "UPDATE bag SET s = 'b' WHERE n = 7",
        "COMMIT",
    )
    m.sync()
    m.source.sql("UPDATE plain SET s = 'few', f = 2.5 WHERE id BETWEEN 600 AND 620")
    m.sync()
    assert [m.report(table)["copies"] for table in ("plain", "two", "bag")] == [1, 1, 1]
    m.command("verify")


@pytest.mark.parametrize("target", TARGETS)
def test_cascades_go_through_every_level(mirror, target):
    m = mirror("mariadb", target)
    both = "ON DELETE CASCADE ON UPDATE CASCADE"
    m.source.sql(
        "CREATE TABLE a (id varchar(5) PRIMARY KEY)",
        f"CREATE TABLE b (a varchar(5), n int, PRIMARY KEY (a, n), FOREIGN KEY (a) REFERENCES a (id) {both})",
        f"CREATE TABLE c (id int PRIMARY KEY, a varchar(5), n int, FOREIGN KEY (a, n) REFERENCES b (a, n) {both})",
        "CREATE TABLE d (c int, FOREIGN KEY (c) REFERENCES c (id) ON DELETE SET NULL)",
        "CREATE TABLE tree (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE)",
        "INSERT INTO a VALUES ('x'), ('y'), ('z''')",
        "INSERT INTO b VALUES ('X', 1), ('x', 2), ('y', 1), ('z''', 1)",
        "INSERT INTO c VALUES (1, 'x', 1), (2, 'x', 2), (3, 'y', 1), (4, 'z''', 1)",
        "INSERT INTO d VALUES (1), (2), (3), (4)",
        "INSERT INTO tree VALUES (1, NULL), (2, 1), (3, 2), (4, 3), (5, NULL)",
    )
    m.sync()
    m.source.sql("DELETE FROM a WHERE id <> 'y'", "UPDATE a SET id = 'w'", "DELETE FROM tree WHERE id = 1")
    m.sync()
    assert [m.report(table)["copies"] for table in "bcd"] == [1, 1, 1]


@pytest.mark.parametrize(
    "source, target, column, value",
    [
        ("postgres", "mariadb", "float8", "'NaN'"),
        ("postgres", "mariadb", "date", "'infinity'"),
        ("mariadb", "postgres", "date", "'0000-01-01'"),
        ("mariadb", "postgres", "text", "'a\\0'"),
    ],
)
def test_a_value_that_the_target_cannot_hold_blocks_only_its_table(mirror, source, target, column, value):
    m = mirror(source, target)
    m.source.sql(*ITEMS, f"CREATE TABLE odd (id int PRIMARY KEY, v {column})")
    m.sync()
    m.source.sql(f"INSERT INTO odd VALUES (42, {value})", "DELETE FROM t WHERE id = 1")
    said = m.once(status=1).stderr
    assert 'column "v" cannot hold' in said and "id = '42'" in said
    m.assert_equal("odd")
    m.source.sql("UPDATE odd SET v = NULL")
    m.sync()


@pytest.mark.parametrize("target", ["postgres", "mariadb"])
def test_a_users_column_never_rounds(mirror, target):
    m = mirror("mariadb", target)
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY, n decimal(8, 3))", "INSERT INTO t VALUES (1, 1.005)")
    prepare_target(m, "CREATE TABLE t (id int PRIMARY KEY, n decimal(8, 2))")
    assert "so many digits" in m.once(status=1).stderr
    m.source.sql("UPDATE t SET n = 1.5")
    m.once()
    m.source.sql("UPDATE t SET n = 2.001")
    assert "so many digits" in m.once(status=1).stderr


@pytest.mark.parametrize("target", TARGETS)
def test_the_target_counts_on_from_the_sources_counter(mirror, target):
    m = mirror("mariadb", target)
    m.source.sql(
        "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, n int DEFAULT 7, s text)",
        "INSERT INTO t (n) VALUES (1), (2), (3)",
        "DELETE FROM t WHERE id > 1",
    )
    m.sync()
    m.target_sql("INSERT INTO t (s) VALUES ('new')")
    assert pairs(m) == {1: 1, 4: 7}


@pytest.mark.parametrize("target", TARGETS)
def test_an_agent_whose_marks_were_claimed_writes_no_more(mirror, target):
    m = mirror("mariadb", target)
    m.source.sql(*ITEMS)
    m.start()
    m.wait_equal()
    m.target_sql("UPDATE st_agent_marks SET claim_epoch = claim_epoch + 1")
    m.source.sql("DELETE FROM t")
    assert m.wait_exit() == 1
    assert "another agent has taken this job over" in m.log
    assert pairs(m) == {1: 10, 2: 20}


@pytest.mark.parametrize("target", [*TARGETS, "mysql"])
def test_widened_columns_still_find_their_rows(mirror, target):
    m = mirror("mariadb", target)
    m.source.sql(
        "CREATE TABLE bag (d decimal(6, 1), at datetime(2), t time, f float, i int, b binary(2), bits bit(3))",
        "CREATE TABLE keyed (at datetime, d decimal(4, 0), PRIMARY KEY (at, d))",
        "INSERT INTO bag SELECT 1.5, '2030-01-02 03:04:05.60', '07:08:09', 0.1, seq, 'a', 5 FROM seq_1_to_3",
        "INSERT INTO keyed VALUES ('2030-01-02 03:04:05', 1), ('2030-01-02 03:04:05', 2)",
    )
    m.sync()
    m.source.sql(
        "ALTER TABLE bag MODIFY d decimal(9, 3), MODIFY at datetime(5), MODIFY t time(3), MODIFY f double, "
        "MODIFY i bigint, MODIFY bits bit(9)",
        "ALTER TABLE keyed MODIFY at datetime(3), MODIFY d decimal(8, 2)",
        "DELETE FROM bag WHERE i = 1",
        "DELETE FROM keyed WHERE d = 1",
    )
    m.sync()
    m.command("verify")
    assert "blocked" not in m.log


@pytest.mark.parametrize("target", TARGETS)
def test_a_table_that_joins_a_shared_target_widens_it(mirror, target):
    m = mirror("postgres", target, sink_options="table = every")
    m.source.sql(
        "CREATE TABLE a (id int PRIMARY KEY, n numeric(6, 1), u int UNIQUE)", "INSERT INTO a VALUES (1, 1.5, 1)"
    )
    m.once()
    m.source.sql(
        "CREATE TABLE b (id int PRIMARY KEY, n numeric(9, 3), u int UNIQUE, more int)",
        "INSERT INTO b VALUES (2, 1.005, 1, 7)",
    )
    m.once()
    assert rows(m, "SELECT n, more FROM every ORDER BY id") == [("1.500", None), ("1.005", "7")]


@pytest.mark.parametrize("target", TARGETS)
def test_a_made_table_with_a_trigger_follows_a_rewrite_in_place(mirror, target):
    m = mirror("postgres", target)
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY, n text UNIQUE)", "INSERT INTO t VALUES (1, 'ab'), (2, 'abc')")
    m.sync()
    triggers = {
        "postgres": "BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
        "mariadb": "AFTER DELETE ON t FOR EACH ROW SET @seen = 1",
        "sqlite": "AFTER DELETE ON t BEGIN SELECT 1; END",
    }
    m.target_sql(f"CREATE TRIGGER mine {triggers[target]}")
    m.source.sql("ALTER TABLE t ALTER n TYPE int USING length(n), ADD token float8 DEFAULT random()")
    m.sync()
    m.target_sql("DROP TRIGGER mine" + " ON t" * (target == "postgres"))


def test_a_row_that_the_server_refuses_is_laid_on_its_own_table(mirror):
    m = mirror("mariadb", "postgres")
    m.source.sql(*ITEMS, "CREATE TABLE u (id int PRIMARY KEY)", "CREATE TABLE v (id int PRIMARY KEY)")
    prepare_target(m, "CREATE TABLE u (id int PRIMARY KEY CHECK (id < 5))")
    m.sync()
    m.source.sql("BEGIN", "DELETE FROM t", "INSERT INTO u VALUES (9)", "INSERT INTO v VALUES (9)", "COMMIT")
    assert f'"{m.path("u")}" is blocked' in m.once(status=1).stderr
    m.assert_equal("u")


@pytest.mark.parametrize("target", [*TARGETS[::2], "mysql"])
def test_a_cascade_on_text_costs_a_copy_only_where_the_collation_must_judge(mirror, target):
    m = mirror("mariadb", target)
    m.source.sql(
        "CREATE TABLE p (k varchar(9) PRIMARY KEY)",
        "CREATE TABLE c (k varchar(9), FOREIGN KEY (k) REFERENCES p (k) ON DELETE CASCADE ON UPDATE CASCADE)",
        "INSERT INTO p VALUES ('x'), ('茶'), ('米'), ('é'), ('cafe')",
        "INSERT INTO c VALUES ('X '), ('茶'), ('米'), ('é')",
    )
    m.sync()
    m.source.sql("DELETE FROM p WHERE k IN ('x', '茶')", "UPDATE p SET k = 'ü' WHERE k = 'é'")
    m.sync()
    assert m.report("c")["copies"] == 1
    m.source.sql("INSERT INTO c VALUES ('CAFÉ')", "DELETE FROM p WHERE k = 'cafe'")
    m.sync()
    assert m.report("c")["copies"] == 2


@pytest.mark.parametrize(
    "transform",
    [
        'Sql { table_match_regex = ".*[.]b", query = "SELECT * FROM b WHERE id > 1" }',
        'Sql { table_match_regex = ".*[.]b", query = "SELECT id, up FROM b" }',
        'TableFilter { table_pattern = "[ac]" }',
    ],
)
def test_a_cascade_through_what_a_transform_hides_leaves_no_stale_row(mirror, transform):
    m = mirror("mariadb", "sqlite", transform=transform)
    m.source.sql(
        "CREATE TABLE a (id int PRIMARY KEY)",
        "CREATE TABLE b (id int PRIMARY KEY, u int UNIQUE, up int REFERENCES a (id) ON DELETE CASCADE)",
        "CREATE TABLE c (id int PRIMARY KEY, n int REFERENCES b (u) ON DELETE CASCADE)",
        "INSERT INTO a VALUES (1), (2)",
        "INSERT INTO b VALUES (1, 1, 1), (2, 2, 2)",
        "INSERT INTO c VALUES (1, 1), (2, 2)",
    )
    m.once()
    m.source.sql("DELETE FROM a WHERE id = 1")
    m.once()
    assert pairs(m, "c") == {2: 2}


def test_decimals_in_mysqls_json_keep_their_digits(mirror):
    m = mirror("mysql", "mysql")
    document = "JSON_OBJECT('a\"b', JSON_ARRAY(19.90, '1.50', 0.1e0), 'long', 12345678901234567890.123456789)"
    m.source.sql("CREATE TABLE t (j json)", f"INSERT INTO t VALUES ({document}), (CAST(1.50 AS json))")
    m.sync()
    m.source.sql("INSERT INTO t SELECT * FROM t", "DELETE FROM t LIMIT 1")
    m.sync()
    assert m.target_sql("SELECT DISTINCT j->>'$.long' FROM t WHERE j->'$.long'") == [
        ("12345678901234567890.123456789",)
    ]


def test_arrays_become_json_that_can_be_queried(mirror):
    m = mirror("postgres", "sqlite")
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY, j jsonb[], b bytea[])")
    m.source.sql("""INSERT INTO t VALUES (1, ARRAY['{"a": 1}'::jsonb], ARRAY['\\x00ff'::bytea])""")
    m.once()
    assert rows(m, "SELECT json_extract(j, '$[0].a'), json_extract(b, '$[0]') FROM t") == [("1", "\\x00ff")]
    m.command("verify")


def test_a_renamed_type_costs_no_copy(mirror):
    m = mirror("postgres", "postgres")
    m.source.sql("CREATE TYPE mood AS ENUM ('a')", "CREATE TABLE t (m mood PRIMARY KEY)", "INSERT INTO t VALUES ('a')")
    m.sync()
    m.source.sql("ALTER TYPE mood RENAME TO feeling", "ALTER TYPE feeling ADD VALUE 'b'", "INSERT INTO t VALUES ('b')")
    m.sync()
    assert m.report("t")["copies"] == 1


@pytest.mark.parametrize("target, count, column", [("mariadb", 300, "text"), ("sqlite", 1100, "int")])
def test_a_wide_table_is_mirrored(mirror, target, count, column):
    m = mirror("postgres", target)
    m.source.sql(
        f"CREATE TABLE t (id int, {', '.join(f'c{i} {column}' for i in range(count))})",
        "ALTER TABLE t REPLICA IDENTITY FULL",
        "INSERT INTO t SELECT generate_series(1, 20)",
    )
    for doomed in "id = 1", "id < 15", "false":
        m.sync()
        m.source.sql(f"DELETE FROM t WHERE {doomed}")
    assert m.report("t")["copies"] == 1


def test_a_key_too_long_for_a_btree_is_mirrored(mirror):
    m = mirror("mariadb", "postgres")
    m.source.sql(
        "CREATE TABLE t (g int, k text, n int, PRIMARY KEY (g, k(10)))",
        "INSERT INTO t SELECT 1, GROUP_CONCAT(MD5(seq)), 0 FROM seq_1_to_600 GROUP BY seq % 2",
    )
    m.sync()
    m.source.sql("UPDATE t SET n = 1", "DELETE FROM t LIMIT 1")
    m.sync()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("option", ["enable_upsert = false", "create_index = false"])
def test_a_target_stays_equal_without_upserts_or_indexes(mirror, target, option):
    m = mirror("mariadb", target, sink_options=option)
    m.source.sql(
        "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, n int UNIQUE)",
        "INSERT INTO t SELECT seq, seq FROM seq_1_to_99",
    )
    m.sync()
    m.source.sql("UPDATE t SET n = -n", "UPDATE t SET id = id + 100 WHERE id < 9", "DELETE FROM t WHERE id % 3 = 0")
    m.source.sql("ALTER TABLE t ADD v int DEFAULT 1", "REPLACE INTO t VALUES (10, 10, 2)")
    m.sync()
    assert m.report("t")["copies"] == 1
    if option.startswith("create_index"):
        m.target_sql("INSERT INTO t SELECT * FROM t")
        assert rows(m, "SELECT count(*) FROM t WHERE id = 10") == [("2",)]


@pytest.mark.parametrize("target", TARGETS)
def test_updates_can_be_kept_as_new_rows(mirror, target):
    m = mirror("postgres", target, sink_options="support_upsert_by_insert_only = true")
    m.source.sql(*ITEMS)
    m.sync()
    m.source.sql("UPDATE t SET n = n + 1", "DELETE FROM t WHERE id = 2")
    m.once()
    assert rows(m, "SELECT id, n FROM t ORDER BY n") == [("1", "10"), ("1", "11")]


def test_a_postgresql_target_that_runs_out_of_locks_names_the_cure(lab, mirror):
    m = mirror("postgres", lab.server("postgres", "locks"))
    m.source.sql(*ITEMS)
    m.sync()
    m.target_sql(
        "CREATE FUNCTION hog() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN PERFORM pg_advisory_xact_lock(generate_series(1, 999999)); RETURN NULL; END'",
        "CREATE TRIGGER hog AFTER DELETE ON t EXECUTE FUNCTION hog()",
    )
    m.source.sql("DELETE FROM t WHERE id = 1")
    m.start()
    m.wait_for(lambda: "ALTER SYSTEM SET max_locks_per_transaction" in m.log)
    m.target_sql("DROP TRIGGER hog ON t")
    m.wait_equal()


def test_a_default_that_its_column_cannot_hold_blocks_nothing(mirror):
    m = mirror("postgres", "mariadb")
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY, v varchar(2) DEFAULT 'long')", "INSERT INTO t VALUES (1, 'a')")
    m.sync()


@pytest.mark.parametrize("target", TARGETS)
def test_odd_constants_and_a_wider_float_cost_no_copy(mirror, target):
    m = mirror("mariadb", target)
    m.source.sql(
        "CREATE TABLE t (id int PRIMARY KEY, f float, c text COMPRESSED)", "INSERT INTO t VALUES (1, 0.1, 'c')"
    )
    m.sync()
    m.source.sql("ALTER TABLE t MODIFY f double, ADD d decimal(3, 1) DEFAULT -1.25, ADD s time(1) DEFAULT '-100:02:03'")
    m.sync()
    assert m.report("t")["copies"] == 1
