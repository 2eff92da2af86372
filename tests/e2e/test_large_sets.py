"""The ways that only large sets of rows take into a database: in bulk, and through a backlog on disk."""

import contextlib
import os
import re

import pytest
from test_jdbc_sink import prepare_target

EDGES = {
    "tinyint": ["-128", "127"],
    "bigint": ["-9223372036854775808", "9223372036854775807"],
    "bigint unsigned": ["18446744073709551615", "0"],
    "int(6) zerofill": ["42"],
    "decimal(65,30)": ["-" + "9" * 35 + "." + "9" * 30, "0." + "0" * 29 + "1"],
    "float": ["3.4028234e38", "1e-38", "16777217", "0.1"],
    "double": ["1.7976931348623157e308", "5e-324", "-0.1", "1e-70"],
    "date": ["'0000-00-00'", "'2031-02-31'", "'2031-00-07'", "'9999-12-31'", "'0001-01-01'"],
    "datetime(6)": ["'0000-00-00 00:00:00'", "'2031-02-31 01:02:03.000004'", "'9999-12-31 23:59:59.999999'"],
    "timestamp(3) NULL": ["'0000-00-00 00:00:00'", "'2038-01-19 03:14:07.999'"],
    "time(6)": ["'-838:59:59'", "'-00:00:00.000001'", "'24:00:00'"],
    "char(4)": ["''", "' é'", "'😀😀😀😀'"],
    "varchar(9) CHARACTER SET utf8mb3": ["'✓  '", r"'a\0\\\n\t'", r"'\\N'", "'NULL'"],
    "text CHARACTER SET ascii": ["'?'", "'''\"'"],
}
BYTES = {"binary(3)": ["x'00'", "x'ff0020'"], "blob": ["''", "x'5c4e00fffe'"]}
CONVERTED = {
    "varchar(5) CHARACTER SET latin1": ["'é€'"],
    "text CHARACTER SET utf16": ["'😀a'"],
    "set('é','b')": ["'é,b'", "''"],
    "enum('2','1','é','')": ["'1'", "'2'", "'é'", "''"],
    "json": ["""'{"é": [1, null]}'""", "'null'"],
}
LONG = {"json": ["json_array(repeat('é', 40000))", *["'1'"] * 50], "longtext CHARACTER SET latin1": ["'é'"]}
LITERAL = {"year": ["0", "2155"], "bit(9)": ["b'100110001'"]}


def fill_with_edges(m, table, edges):
    columns = ", ".join(f"`é{number}` {name}" for number, name in enumerate(edges))
    rows = (
        ", ".join([str(key), *([*values, "NULL"][key % (len(values) + 1)] for values in edges.values())])
        for key in range(1, 1200)
    )
    m.source.sql(
        "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'",
        f"CREATE TABLE {table} (id int PRIMARY KEY, {columns})",
        f"INSERT INTO {table} VALUES ({'), ('.join(rows)})",
    )


@contextlib.contextmanager
def setting(server, name, value):
    ((before,),) = server.sql(f"SELECT @@{name}")
    server.sql(f"SET GLOBAL {name} = {value}")
    try:
        yield
    finally:
        server.sql(f"SET GLOBAL {name} = {before}")


def executions(server):
    return int(server.sql("SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'")[0][1])


@pytest.mark.parametrize("engine", ["mysql", "mariadb"])
@pytest.mark.parametrize("local_infile", [0, 1])
def test_values_at_the_edges_arrive_unchanged_in_bulk(mirror, engine, local_infile):
    m = mirror(engine, engine)
    tables = {"plain": {}, "raw": BYTES | CONVERTED, "converted": CONVERTED, "lengthy": LONG, "literal": LITERAL}
    for table, edges in tables.items():
        fill_with_edges(m, table, EDGES | edges)
    before = executions(m.target_server)
    with setting(m.target_server, "local_infile", local_infile):
        m.sync()
        m.source.sql(
            *(f"UPDATE {t} SET id = id + 1200 ORDER BY id DESC LIMIT 300" for t in tables),
            *(f"UPDATE {t} SET `é0` = 1" for t in tables),
        )
        m.sync()
    assert executions(m.target_server) > before
    assert [m.report(table)["copies"] for table in tables] == [1] * len(tables)


def test_server_that_is_out_of_prepared_statements_gets_literals(mirror, agent):
    m = mirror("mariadb", "mariadb")
    fill_with_edges(m, "t", EDGES | BYTES)
    with setting(m.target_server, "max_prepared_stmt_count", 0):
        m.sync()
        source = f"""Jdbc {{ url = "{m.source_server.url(m.name)}", user = cdc, password = ${{DB_PASSWORD}}
          query = "SELECT seq AS id, CAST(seq AS BINARY) AS b FROM seq_1_to_5000" }}"""
        sink = f"""Jdbc {{ url = "{m.target_server.url(m.target_name)}", user = mirror, password = ${{DB_PASSWORD}}
          table = batch, primary_keys = [id] }}"""
        batch = agent(f"env {{ job.mode = BATCH }}\nsource {{ {source} }}\nsink {{ {sink} }}")
        batch.command("run")
    assert all("prepared statements are given up" in job.log for job in (m, batch))
    assert m.target_sql("SELECT count(*) FROM batch") == [(5000,)]


@pytest.mark.parametrize("engine", ["mysql", "mariadb"])
def test_refusal_of_a_prepared_set_names_its_cause(mirror, engine):
    m = mirror("mariadb", engine)
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY, b blob)", "INSERT INTO t VALUES (0, '')")
    m.sync()
    m.target_sql("INSERT INTO t VALUES (77, '')")
    m.source.sql("INSERT INTO t SELECT seq, 'b' FROM seq_1_to_3000")
    m.once(status=None)
    assert "Duplicate entry '77'" in m.log


PORTABLE = {
    "boolean": ["true"],
    "bytea": [r"'\x'", r"'\x5047434f50590aff0d0a00'", "repeat('ab', 200000)::bytea"],
    "bigint": ["-9223372036854775808"],
    "numeric": ["'NaN'", "'-Infinity'", "1.500", "1e-300"],
    "real": ["'-0'", "'NaN'", "1e-45"],
    "char(3)": ["'é'", r"E'\t\\'"],
    "jsonb": ["""'{"é": [1.0, null]}'"""],
    "date": ["'infinity'", "'4713-01-01 BC'"],
    "timetz": ["'24:00+15:59'"],
    "timestamptz(3)": ["'-infinity'", "'2031-02-03 04:05:06.789+01'"],
    "interval": ["'-1 mon 2 days -00:00:00.000001'"],
    "varbit": ["B''", "B'101'"],
    "int[]": ["'{}'", "'[-1:0][2:2]={{1},{NULL}}'"],
}


def test_rows_pass_unparsed_between_postgres_servers_where_their_types_allow(mirror):
    m = mirror("postgres", "postgres")
    columns = ", ".join(f"c{number} {name}" for number, name in enumerate(PORTABLE))
    m.source.sql(
        f"ALTER DATABASE {m.name} SET log_statement = 'all'",
        "CREATE TYPE mood AS ENUM ('calm')",
        f"CREATE TABLE portable (id int PRIMARY KEY, {columns})",
        "CREATE TABLE vacant (id int PRIMARY KEY)",
        "CREATE TABLE peculiar (id int PRIMARY KEY, moods mood[], class regclass)",
        "INSERT INTO peculiar VALUES (1, '{calm}', 'pg_class')",
    )
    for key in range(5):
        row = ", ".join([*values, "NULL"][key % (len(values) + 1)] for values in PORTABLE.values())
        m.source.sql(f"INSERT INTO portable VALUES ({key}, {row})")
    m.sync()
    m.command("resync", m.path("portable"))
    m.sync()
    log = m.source_server.log.read_text(errors="replace")
    packed = re.findall(r'COPY "public"."(portable|vacant|peculiar)" .* \(FORMAT binary\)', log)
    assert sorted(packed) == ["portable", "portable", "vacant"]


def test_tables_of_different_widths_that_share_a_target_keep_their_values(mirror):
    m = mirror("postgres", "postgres", sink_options="table = t")
    m.source.sql(
        "CREATE TABLE a (id int PRIMARY KEY, n real)",
        "CREATE TABLE b (id bigint PRIMARY KEY, n float8)",
        "INSERT INTO a VALUES (1, 0.5)",
        "INSERT INTO b VALUES (9000000000, 0.25)",
    )
    m.once()
    assert m.target_sql("SELECT id, n FROM t ORDER BY id") == [(1, 0.5), (9000000000, 0.25)]


@pytest.mark.parametrize("own_table", [True, False])
def test_value_with_no_binary_form_sends_the_rest_of_its_set_as_text(mirror, own_table):
    m = mirror("postgres", "postgres", transform='Sql { query = "SELECT * FROM t" }')  # Or its copy is packed.
    create = "CREATE TABLE t (id int PRIMARY KEY, body text, day date, n numeric)"
    m.source.sql(
        create,
        "INSERT INTO t SELECT i, CASE WHEN i % 500 = 0 THEN repeat('x', 200000) END, "
        "CASE i WHEN 1000 THEN 'infinity' ELSE date '2031-01-01' + i END, i FROM generate_series(1, 3000) i",
    )
    if not own_table:
        prepare_target(m, create)
    m.sync()
    m.source.sql("UPDATE t SET n = CASE id WHEN 700 THEN 'NaN' ELSE n / 7 END")
    m.sync()
    assert m.report("t")["copies"] == 1


@pytest.mark.parametrize("target", ["postgres", "mariadb", "sqlite"])
def test_large_values_outlast_updates_of_the_others(mirror, target):
    m = mirror("mariadb", target)
    m.source.sql(
        "CREATE TABLE t (id int PRIMARY KEY, n int, u int UNIQUE, a text, b blob)",
        "INSERT INTO t SELECT seq, 0, seq, repeat(seq, 5000), repeat('b', 5000) FROM seq_1_to_400",
    )
    m.sync()
    m.source.sql(
        "UPDATE t SET n = 1",
        "UPDATE t SET a = repeat('a', 6000) WHERE id % 2 = 0",
        "UPDATE t SET u = -u WHERE id % 3 = 0",
        "UPDATE t SET id = -id WHERE id % 5 = 0",
        "UPDATE t SET n = 2 WHERE id % 7 = 0",
    )
    m.sync()
    assert m.report("t")["copies"] == 1


def test_wide_rows_keep_what_only_the_target_has(mirror):
    m = mirror("postgres", "postgres")
    columns = ", ".join(f"c{number} int DEFAULT 0" for number in range(40))
    m.source.sql(f"CREATE TABLE t (id int PRIMARY KEY, {columns})", "INSERT INTO t SELECT generate_series(1, 3000)")
    m.sync()
    m.source.sql("UPDATE t SET c1 = id")
    m.sync()
    m.target_sql("ALTER TABLE t ADD remark int", "UPDATE t SET remark = 1")
    m.source.sql("UPDATE t SET c2 = 2")
    m.once()
    assert m.target_sql("SELECT sum(c2), sum(remark) FROM t") == [(6000, 3000)]


def write_long_backlog(m):
    """
    Rows of many columns weigh much in the agent's memory, so this fills its budget several times. It begins with
    narrow ones, which even a busy machine reads fast enough for the agent to put them off.
    """
    numbers = "generate_series(1, 6000) g (seq)" if m.from_postgres else "seq_1_to_6000"
    filler = ", ".join(f"c{number} int" for number in range(300))
    m.source.sql(
        f"CREATE TABLE numbered (id int PRIMARY KEY, n int, body text, {filler})",
        f"CREATE TABLE named (id varchar(9) PRIMARY KEY, u int UNIQUE, {filler})",
        "CREATE TABLE emptied (id int PRIMARY KEY, n int)",
        *["ALTER TABLE numbered ALTER body SET STORAGE EXTERNAL"] * m.from_postgres,
        f"INSERT INTO numbered (id, n, body) SELECT seq, 0, repeat('x', seq % 9 * 300) FROM {numbers}",
        f"INSERT INTO named (id, u) SELECT concat('k', seq), seq FROM {numbers}",
        f"INSERT INTO emptied SELECT seq * 7919 % 120001, 0 FROM {numbers.replace('6000', '120000')}",
    )
    m.sync()
    m.source.sql(
        "UPDATE emptied SET n = 1",
        "UPDATE numbered SET n = id",
        "UPDATE named SET u = -u",
        "DELETE FROM numbered WHERE id % 5 = 0",
        "UPDATE numbered SET id = -id, body = 'moved' WHERE id % 7 = 0",
        "UPDATE named SET id = upper(id), u = 6001 + u",
        "TRUNCATE emptied" if m.from_postgres else "DELETE FROM emptied",
        f"INSERT INTO numbered (id, n) SELECT seq, 2 FROM {numbers} WHERE seq % 10 = 0",
        "UPDATE numbered SET c9 = n + 1",
        "DELETE FROM named WHERE u % 3 = 0",
        "UPDATE named SET c9 = u",
    )


@pytest.mark.parametrize("source, target", [("mariadb", "mariadb"), ("postgres", "mysql")])
def test_long_backlog_goes_through_a_file_that_leaves_no_trace(mirror, tmp_path, source, target):
    m = mirror(source, target)
    write_long_backlog(m)
    (folder := tmp_path / "scratch").mkdir()
    os.utime(folder, (0, 0))
    m.env["TMPDIR"] = str(folder)
    m.sync()
    assert folder.stat().st_mtime > 0 and not list(folder.iterdir())
    assert [m.report(table)["copies"] for table in ("numbered", "named", "emptied")] == [1, 1, 1]


def test_long_backlog_needs_no_file(mirror, tmp_path):
    m = mirror("mariadb", "mariadb")
    write_long_backlog(m)
    m.env["TMPDIR"] = str(tmp_path / "absent")
    m.sync()
    assert m.log.count("no room for a backlog") == 1
