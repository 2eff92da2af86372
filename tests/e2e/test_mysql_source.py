"""What MySQL and MariaDB can put in their logs, and when that costs a copy."""

import re

import pytest

ENGINES = ["mysql", "mariadb"]
pytestmark = pytest.mark.parametrize("engine", ENGINES)


def statements(script):
    return [statement for statement in map(str.strip, script.split(";\n")) if statement]


def copied_by(m, script):
    """Runs the script while the agent is stopped, and gives the tables that catching up had to copy."""
    seen = len(m.log)
    m.source.sql(*statements(script))
    m.sync()
    return set(re.findall(r"copying table=\w+\.(\S+)", m.log[seen:]))


def started(m, script):
    copied_by(m, script)
    return m


def only(engine, wanted):
    if engine != wanted:
        pytest.skip(f"only {wanted} has this")


def numbers(count):
    digits = " UNION ALL ".join(f"SELECT {n} AS d" for n in range(10))
    places = range(len(str(count - 1)))
    total = " + ".join(f"{10**p} * p{p}.d" for p in places)
    tables = ", ".join(f"({digits}) p{p}" for p in places)
    return f"(SELECT i FROM (SELECT 1 + {total} AS i FROM {tables}) every WHERE i <= {count}) numbers"


@pytest.mark.parametrize("target", [None, "sqlite", "postgres"])
def test_ddl_that_keeps_values_costs_no_copy(mirror, engine, target):
    m = started(
        mirror(engine, target or engine),
        """
        CREATE TABLE t (id INT PRIMARY KEY, a SMALLINT UNSIGNED, b VARCHAR(5) CHARSET latin1, c DECIMAL(6,2),
          d DATETIME, e ENUM('x','y'), f SET('p','q'), g TEXT CHARSET utf8mb3, h CHAR(3), k INT, v INT AS (k + 1),
          whole INT DEFAULT 7, label ENUM('l') DEFAULT 'l');
        INSERT INTO t (id, a, b, c, d, e, f, g, h, k) VALUES (1, 9, 'né', 1.5, '2030-01-02', 'y', 'p,q', 'ß', 'h', 1);
        """,
    )
    assert not copied_by(
        m,
        """
        ALTER TABLE t MODIFY a INT, MODIFY id BIGINT, MODIFY c DECIMAL(12,4), MODIFY d DATETIME(3);
        ALTER TABLE t MODIFY e ENUM('w','x','y','z'), MODIFY f SET('o','p','q'), MODIFY h VARCHAR(9);
        ALTER TABLE t MODIFY whole DECIMAL(14,2), MODIFY label VARCHAR(3);
        ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4;
        ALTER TABLE t CHANGE b h2 TEXT, CHANGE h b VARCHAR(20) NOT NULL, MODIFY v INT AS (k + 1) COMMENT 'same';
        ALTER TABLE t ADD UNIQUE (a), ADD INDEX (b(3), a DESC), ADD FULLTEXT (g), ENGINE = InnoDB, COMMENT 'c';
        ALTER TABLE t RENAME INDEX a TO one_a, ALGORITHM = INPLACE;
        DROP INDEX one_a ON t;
        OPTIMIZE TABLE t;
        INSERT INTO t (id, a, b, c, d, e, f, k) VALUES (9e9, 9, 'b', 0.0001, '2030-01-02 03:04:05.678', 'w', 'o,q', 2);
        """,
    )


def test_new_columns_are_filled_as_the_server_filled_them(mirror, engine):
    m = started(mirror(engine, engine), "CREATE TABLE t (id INT PRIMARY KEY);\nINSERT INTO t VALUES (1);\n")
    columns = [
        "INT DEFAULT '-007'", "BOOL DEFAULT TRUE", "DECIMAL(6,3) DEFAULT .5", "FLOAT DEFAULT 1.1",
        "DOUBLE DEFAULT -1e22", "BIT(9) DEFAULT b'101'", "BIT(3) DEFAULT 5", "YEAR DEFAULT 2030", "YEAR NOT NULL",
        "DATE DEFAULT '2030-02-03'", "TIME(2) DEFAULT '01:02:03.4'", "DATETIME(1) DEFAULT '2030-01-02'",
        "TIMESTAMP NULL DEFAULT '2030-01-02 03:04:05'", "TIMESTAMP(3) NOT NULL DEFAULT NOW(3)",
        "DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP", "CHAR(4) DEFAULT 'a  '", "VARCHAR(9) DEFAULT 'it''s' ' 😀'",
        "VARCHAR(4) DEFAULT 12", "BINARY(3) DEFAULT 'a'", "VARBINARY(3) DEFAULT 0xFF00", "TEXT DEFAULT ('long')",
        "ENUM('a','B') DEFAULT 'b'", "SET('a','b','c') DEFAULT 'c,a'", "JSON DEFAULT (JSON_ARRAY())",
        "DECIMAL(4,1) NOT NULL", "BINARY(2) NOT NULL", "BLOB NOT NULL", "TIME(1) NOT NULL", "BIT(2) NOT NULL",
        "NATIONAL CHAR VARYING(3) BINARY", "TEXT(70000) CHARSET latin1", "CHAR(2) CHARACTER SET binary DEFAULT 'z'",
        "INT(4) ZEROFILL DEFAULT 3", "FLOAT(30) DEFAULT 0.1", "LONG VARBINARY", "DOUBLE(5,2) DEFAULT 1.1",
    ]  # fmt: skip
    alters = "".join(f"ALTER TABLE t ADD c{n} {column};\n" for n, column in enumerate(columns))
    rows = "SET sql_mode = '';\nINSERT INTO t (id) VALUES (2);\nSET binlog_row_image = MINIMAL;\n"
    assert not copied_by(m, f"SET time_zone = '+05:30';\n{alters}{rows}INSERT INTO t (id) VALUES (3);\n")


@pytest.mark.parametrize(
    "change",
    [
        "SET sql_mode = '';\nALTER TABLE t MODIFY n INT NOT NULL",
        "ALTER TABLE t ADD u VARCHAR(40) DEFAULT (CONCAT(id, 'x'))",
        "SET binlog_format = STATEMENT;\nUPDATE other, t SET t.n = 7",
        "SET sql_log_bin = 0;\nALTER TABLE t MODIFY n BIGINT;\nSET sql_log_bin = 1;\nINSERT INTO t VALUES (3, 9e9)",
        "CREATE TABLE st_agent_x LIKE t;\nRENAME TABLE t TO st_agent_old, st_agent_x TO t;\nDROP TABLE st_agent_old",
    ],
    ids=["nulls-replaced", "computed-default", "statement-format", "unlogged-ddl", "renamed-in"],
)
def test_what_the_log_cannot_tell_is_copied(mirror, engine, change):
    m = started(
        mirror(engine, "sqlite"),
        """
        CREATE TABLE t (id INT PRIMARY KEY, n INT);
        CREATE TABLE other (id INT PRIMARY KEY);
        CREATE TABLE bystander (id INT PRIMARY KEY);
        INSERT INTO t VALUES (1, NULL), (2, 2);
        INSERT INTO other VALUES (1);
        """,
    )
    copied = copied_by(m, f"{change};\nSET binlog_format = ROW;\nINSERT INTO bystander VALUES (1);\n")
    assert "t" in copied and "bystander" not in copied


def test_every_character_set_reads_as_the_server_converts_it(mirror, engine):
    m = mirror(engine, "sqlite")
    names = [row[0] for row in m.source.sql("SHOW CHARACTER SET") if row[0] not in ("binary", "filename")]
    columns = ", ".join(f"c_{name} TEXT CHARSET {name}" for name in names)
    started(m, f"CREATE TABLE t (id INT PRIMARY KEY, {columns}, padded CHAR(5) CHARSET utf16);\n")
    sample = "".join(
        map(chr, [*range(1, 0x600), *range(0x2000, 0x2700), *range(0x3000, 0x3100), *range(0x4E00, 0x5100)])
    )
    text = f"_utf8mb4 0x{sample.encode().hex()}"
    values = ", ".join(f"CONVERT({text} USING {name})" for name in names)
    assert not copied_by(m, f"SET sql_mode = '';\nINSERT INTO t VALUES (1, {values}, 'é ');\n")


def test_database_defaults_and_client_sets_are_those_of_their_time(mirror, engine):
    m = started(mirror(engine, engine), "CREATE TABLE first (id INT PRIMARY KEY);\n")
    m.source.sql(
        f"CREATE DATABASE IF NOT EXISTS {m.name} CHARSET cp1251",
        "CREATE TABLE a (v TEXT)",
        f"ALTER DATABASE {m.name} CHARSET latin1",
        "CREATE TABLE b (v TEXT)",
        f"ALTER DATABASE {m.name} CHARSET cp1251",
        "SET NAMES latin1",
        b"ALTER TABLE b ADD `gr\xf6\xdfe` ENUM('\xe4') NOT NULL",
        "SET NAMES utf8mb4",
    )
    assert not copied_by(m, "INSERT INTO a VALUES ('Ã©😀');\nINSERT INTO b (v) VALUES ('Ã©');\n")


def test_labels_that_the_server_hides_are_learnt(mirror, engine):
    m = started(
        mirror(engine, "sqlite"),
        """
        CREATE TABLE t (id INT PRIMARY KEY, e ENUM('a','x😀','y😁','sure?'), s SET('a','b😀','c😁'));
        INSERT INTO t VALUES (1, 'x😀', 'a,b😀');
        """,
    )
    assert not copied_by(m, "INSERT INTO t VALUES (2, 'x😀', 'b😀');\n")
    copied_by(m, "INSERT INTO t VALUES (3, 'y😁', 'c😁'), (4, 'sure?', '');\n")


def test_binary_json_prints_as_select_does(mirror, engine):
    only(engine, "mysql")
    m = started(mirror(engine, "sqlite"), "CREATE TABLE t (id SERIAL, doc JSON);\n")
    doubles = "1e14, 1e15, 1e16, 123456789012345678e0, 1234567890123456.7e0, 1e-14, 1e-15, 1e-16, -0e0, 1.5e300"
    m.source.sql(
        f"INSERT INTO t (doc) VALUES (JSON_ARRAY({doubles}, 0.10, CAST(0 AS DECIMAL(3,0))))",
        r"""INSERT INTO t (doc) VALUES ('{"\\u0001\\b\\f/\\u007f\\u001f": "\\u2028"}')""",
        "INSERT INTO t (doc) VALUES (JSON_ARRAY(TIME '-100:02:03.4', 0xCAFE, b'1', CAST(REPEAT('x', 120) AS BINARY)))",
        "SET binlog_row_value_options = PARTIAL_JSON",
        "UPDATE t SET doc = JSON_SET(JSON_REMOVE(doc, '$[last]'), '$[last - 1]', 1) WHERE id = 1",
    )
    m.once()
    assert m.report("t")["copies"] == 1
    assert m.target_sql("SELECT doc FROM t ORDER BY id + 0") == m.source.sql("SELECT doc FROM t ORDER BY id")


def test_edits_without_their_document_cost_a_copy(mirror, engine):
    only(engine, "mysql")
    m = started(
        mirror(engine, "sqlite"),
        """
        CREATE TABLE t (id INT PRIMARY KEY, doc JSON);
        INSERT INTO t VALUES (1, JSON_OBJECT('filler', REPEAT('f', 300), 'n', 1));
        """,
    )
    script = "SET binlog_row_value_options = PARTIAL_JSON, binlog_row_image = MINIMAL;\n"
    assert copied_by(m, script + "UPDATE t SET doc = JSON_SET(doc, '$.n', 2);\n") == {"t"}


def test_mariadb_types_history_and_compression(mirror, engine):
    only(engine, "mariadb")
    m = started(
        mirror(engine, "sqlite"),
        """
        CREATE TABLE t (id UUID PRIMARY KEY, six INET6, four INET4, big TEXT COMPRESSED, v VARCHAR(300) COMPRESSED);
        CREATE TABLE hidden (id INT PRIMARY KEY, n INT) WITH SYSTEM VERSIONING;
        INSERT INTO hidden VALUES (1, 1), (2, 2);
        """,
    )
    addresses = ["::", "::1", "1:0:2:3:4:5:6:7", "::9.8.7.6", "::ffff:9.8.7.0", "1:0:0:2:0:0:0:0", "1:2:3:4:5:6:7:0"]
    rows = ", ".join(f"(UUID(), '{address}', '9.0.0.0', REPEAT('é', 500), 'v')" for address in addresses)
    try:
        assert not copied_by(
            m,
            f"""
            SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10;
            INSERT INTO t VALUES {rows}, ('0a0b0c0d-0e0f-4011-8213-141516170000', NULL, NULL, '', REPEAT('w', 300));
            UPDATE hidden SET n = 10 WHERE id = 1;
            DELETE FROM hidden WHERE id = 2;
            DELETE HISTORY FROM hidden;
            CREATE OR REPLACE TABLE made (id INT PRIMARY KEY);
            CREATE OR REPLACE TABLE made AS SELECT 'other' AS shape;
            SET binlog_alter_two_phase = ON;
            SET STATEMENT lock_wait_timeout = 9 FOR ALTER TABLE t WAIT 5 ADD n INT DEFAULT 4;
            """,
        )
    finally:
        m.source.sql("SET GLOBAL log_bin_compress = OFF")


def test_tagged_gtids_and_changing_checksums(mirror, engine):
    m = started(mirror(engine, "sqlite"), "CREATE TABLE t (id INT PRIMARY KEY);\n")
    other_origin = "SET gtid_next = 'AUTOMATIC:batch_7'" if engine == "mysql" else "SET gtid_domain_id = 7"
    try:
        assert not copied_by(m, f"{other_origin};\nINSERT INTO t VALUES (1);\nSET GLOBAL binlog_checksum = NONE;\n")
        assert not copied_by(
            m, "INSERT INTO t VALUES (2);\nSET GLOBAL binlog_checksum = CRC32;\nDELETE FROM t LIMIT 1;\n"
        )
    finally:
        m.source.sql("SET GLOBAL binlog_checksum = CRC32")


def test_cascades_from_a_parent_outside_the_job(mirror, engine):
    m = mirror(engine, "sqlite")
    m.configure(source_options=f'table-names = ["{m.name}.child", "{m.name}.leaf"]')
    m.source.sql(
        "CREATE TABLE top (note TEXT, id INT UNSIGNED PRIMARY KEY)",
        """CREATE TABLE child (id INT PRIMARY KEY, top INT UNSIGNED,
             FOREIGN KEY (top) REFERENCES top (id) ON DELETE CASCADE ON UPDATE CASCADE)""",
        "CREATE TABLE leaf (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES child (id) ON DELETE SET NULL)",
        "INSERT INTO top VALUES ('a', 1), ('b', 4000000000), ('c', 3), ('d', 4)",
        "INSERT INTO child VALUES (1, 1), (2, 4000000000), (3, 3), (4, NULL), (5, 4)",
        "INSERT INTO leaf VALUES (1, 1), (2, 2), (3, 3)",
    )
    m.once()
    m.source.sql(
        "DELETE FROM top WHERE id = 4000000000",
        "ALTER TABLE top RENAME COLUMN id TO code",
        "ALTER TABLE top ADD first_of_all INT FIRST",
        "RENAME TABLE top TO summit",
        "UPDATE summit SET code = 30 WHERE code = 3",
    )
    m.once()
    m.source.sql("DELETE FROM summit WHERE code = 1", "ALTER TABLE child DROP FOREIGN KEY child_ibfk_1")
    m.source.sql("DELETE FROM summit")
    m.once()
    m.assert_equal("summit")
    assert m.report("child")["copies"] == m.report("leaf")["copies"] == 1


def test_a_cascade_through_a_table_outside_the_job_costs_a_copy(mirror, engine):
    m = mirror(engine, "sqlite")
    m.configure(source_options=f'table-names = ["{m.name}.c"]')
    m.source.sql(
        "CREATE TABLE a (id INT PRIMARY KEY)",
        "CREATE TABLE b (id INT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE)",
        "CREATE TABLE c (id INT PRIMARY KEY, b INT, FOREIGN KEY (b) REFERENCES b (id) ON DELETE CASCADE)",
        *(f"INSERT INTO {table} VALUES {rows}" for table, rows in [("a", "(1)"), ("b", "(2, 1)"), ("c", "(3, 2)")]),
    )
    m.once()
    m.source.sql("DELETE FROM a")
    m.once()
    m.assert_equal("a", "b")


def test_xa_prepared_before_the_copy_and_before_a_restart(mirror, engine):
    m = mirror(engine, "sqlite")
    m.source.sql("CREATE TABLE t (id INT, filler TEXT)")
    with m.source_server.database(m.name) as early, m.source_server.database(m.name) as large:
        early.sql("XA START 'early'", "INSERT INTO t VALUES (0, '')", "XA END 'early'", "XA PREPARE 'early'")
        m.source.sql("FLUSH BINARY LOGS")
        m.sync()
        large.sql("XA START 'large'", f"INSERT INTO t SELECT i, REPEAT('f', 9000) FROM {numbers(1500)}")
        large.sql("XA END 'large'", "XA PREPARE 'large'")
        m.sync()
        large.sql("XA COMMIT 'large'")
        early.sql("XA COMMIT 'early'")
    assert not copied_by(m, "")


def test_a_rollback_reaches_rows_of_earlier_batches(mirror, engine):
    only(engine, "mariadb")
    m = started(
        mirror(engine, "sqlite"), "CREATE TABLE t (id INT, filler TEXT);\nCREATE TABLE a (n INT) ENGINE=Aria;\n"
    )
    assert not copied_by(
        m,
        f"""
        BEGIN;
        INSERT INTO t VALUES (-1, 'stays');
        SAVEPOINT `Far Back`;
        INSERT INTO a VALUES (1);
        INSERT INTO t SELECT i, REPEAT('f', 9000) FROM {numbers(1500)};
        ROLLBACK TO `far back`;
        INSERT INTO t VALUES (-2, 'stays');
        COMMIT;
        """,
    )


def test_a_large_compressed_transaction_spans_batches(mirror, engine):
    only(engine, "mysql")
    m = started(mirror(engine, "sqlite"), "CREATE TABLE t (id INT PRIMARY KEY, filler MEDIUMTEXT);\n")
    rows = f"INSERT INTO t SELECT i, REPEAT(MD5(i), IF(i = 7, 40000, 200)) FROM {numbers(2000)}"
    assert not copied_by(m, f"SET binlog_transaction_compression = ON;\n{rows};\n")


def test_a_cascade_leaves_no_generated_column_stale(mirror, engine):
    m = mirror(engine, "sqlite")
    m.source.sql(
        "CREATE TABLE a (id int PRIMARY KEY)",
        "CREATE TABLE b (id int PRIMARY KEY, a int, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE)",
        "CREATE TABLE c (b int, alone int AS (b IS NULL), FOREIGN KEY (b) REFERENCES b (id) ON DELETE SET NULL)",
        "INSERT INTO a VALUES (1), (2)",
        "INSERT INTO b VALUES (1, 1), (2, 2)",
        "INSERT INTO c (b) VALUES (1), (2)",
    )
    m.sync()
    for statement in "DELETE FROM a WHERE id = 1", "DELETE FROM b":
        m.source.sql(statement)
        m.sync()
