"""What a PostgreSQL source must get right although its log holds no DDL, and the harm that it must not do."""

import os
import shutil
import subprocess

import pytest
from harness.agent import wait_until
from harness.database import PASSWORD
from harness.servers import Postgres, find_program

PLAIN = (
    "CREATE TABLE t (id int PRIMARY KEY, a int, b int NOT NULL DEFAULT 0); INSERT INTO t VALUES (1, 1, 1), (2, 2, 2)"
)
PARTED = """CREATE TABLE t (id int PRIMARY KEY, a int) PARTITION BY RANGE (id);
    CREATE TABLE t_low PARTITION OF t FOR VALUES FROM (0) TO (10); INSERT INTO t VALUES (1, 1)"""
LONG = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n)"
MANY = "INSERT INTO t (id) SELECT generate_series({0}, {0} + 45000)"

# Each is the table's first state, and then transactions, one to a line.
IN_PLACE = {
    "many_migrations": (
        PLAIN,
        """INSERT INTO t VALUES (3, 3, 3)
        ALTER TABLE t ADD c varchar(5) NOT NULL DEFAULT 'old'
        UPDATE t SET c = 'new' WHERE id = 1
        ALTER TABLE t RENAME a TO x
        ALTER TABLE t ADD passing int
        INSERT INTO t VALUES (4, 4, 4, 'four', 4)
        ALTER TABLE t DROP passing, ALTER c TYPE text, ALTER c SET DEFAULT 'later'
        ALTER TABLE t RENAME x TO y
        ALTER TABLE t DROP b
        ALTER TABLE t ADD d int DEFAULT 9
        INSERT INTO t VALUES (5, 5, 'much longer', 5)
        CREATE INDEX ON t (y DESC)""",
    ),
    "columns_trade_names": (
        PLAIN,
        """UPDATE t SET a = 10 WHERE id = 1
        ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b
        UPDATE t SET a = 20 WHERE id = 2""",
    ),
    "column_replaced_by_its_twin": (
        PLAIN,
        """ALTER TABLE t ADD fresh int
        UPDATE t SET fresh = b * 10
        ALTER TABLE t DROP b
        ALTER TABLE t RENAME fresh TO b
        INSERT INTO t VALUES (3, 3, 3)""",
    ),
    "shape_changes_inside_a_transaction": (
        PLAIN,
        """UPDATE t SET a = 7; ALTER TABLE t ADD c bool DEFAULT true; INSERT INTO t VALUES (3, 3, 3, false)
        DELETE FROM t WHERE id = 1; ALTER TABLE t DROP a; UPDATE t SET c = NULL WHERE id = 2""",
    ),
    "shape_changes_inside_a_huge_transaction": (
        PLAIN,
        f"{MANY.format(10)}; ALTER TABLE t ADD c int DEFAULT 5; UPDATE t SET c = 6 WHERE id < 20",
    ),
    "constraints_wait_for_their_rows": (
        PLAIN,
        """INSERT INTO t VALUES (3, NULL, 2)
        UPDATE t SET a = 3, b = 3 WHERE id = 3
        ALTER TABLE t ALTER a SET NOT NULL, ADD UNIQUE (b)
        INSERT INTO t VALUES (4, 4, 4)""",
    ),
    "constraints_are_off_for_a_while": (
        PLAIN + "; CREATE UNIQUE INDEX one_a ON t (a)",
        """DROP INDEX one_a; ALTER TABLE t ALTER b DROP NOT NULL
        INSERT INTO t VALUES (3, 1, NULL)
        UPDATE t SET a = 3, b = 3 WHERE id = 3
        CREATE UNIQUE INDEX one_a ON t (a); ALTER TABLE t ALTER b SET NOT NULL""",
    ),
    "key_goes_and_comes_back": (
        PLAIN,
        """ALTER TABLE t REPLICA IDENTITY FULL, DROP CONSTRAINT t_pkey
        INSERT INTO t VALUES (1, 5, 5)
        DELETE FROM t WHERE a = 1
        ALTER TABLE t ADD PRIMARY KEY (b), REPLICA IDENTITY DEFAULT
        UPDATE t SET id = 2""",
    ),
    "truncate_among_migrations": (
        PLAIN,
        """ALTER TABLE t ADD c int
        TRUNCATE t
        INSERT INTO t VALUES (3, 3, 3, 3)
        ALTER TABLE t RENAME a TO x""",
    ),
    "truncate_and_new_column_without_an_index": (
        "CREATE TABLE t (a int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1)",
        "TRUNCATE t\nINSERT INTO t VALUES (2)\nALTER TABLE t ADD c int DEFAULT 4\nDELETE FROM t WHERE a = 0",
    ),
    "vacuum_full_and_cluster": (PLAIN, "VACUUM FULL t\nUPDATE t SET a = 5\nCLUSTER t USING t_pkey\nREINDEX TABLE t"),
    "partitions_added_and_all_truncated": (
        PARTED,
        """CREATE TABLE t_high PARTITION OF t FOR VALUES FROM (10) TO (20)
        INSERT INTO t VALUES (11, 1)
        TRUNCATE t
        INSERT INTO t VALUES (2, 2), (12, 2)
        ALTER TABLE t ADD c text DEFAULT 'filled'""",
    ),
    "keyless_partitions": (
        """CREATE TABLE t (id int, a int) PARTITION BY LIST (id); CREATE TABLE t_all PARTITION OF t DEFAULT;
        ALTER TABLE t_all REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, NULL), (1, NULL), (2, 2)""",
        "UPDATE t SET a = 1 WHERE ctid = '(0,1)'\nDELETE FROM t WHERE id = 2",
    ),
    "enum_label_without_a_relation_message": (
        """CREATE TYPE size AS ENUM ('s'); CREATE TABLE t (id int PRIMARY KEY, one size, many size[]);
        INSERT INTO t VALUES (1, 's', '{s}')""",
        """INSERT INTO t VALUES (2, 's', NULL)
        ALTER TYPE size ADD VALUE 'x "l"' BEFORE 's'
        INSERT INTO t VALUES (3, 'x "l"', ARRAY['x "l"', NULL]::size[])""",
    ),
    "generated_from_unchanged_toast": (
        f"""CREATE TABLE t (id int PRIMARY KEY, body text, n int, size int GENERATED ALWAYS AS (length(body)) STORED,
        tag text NOT NULL GENERATED ALWAYS AS (left(body, n)) STORED); INSERT INTO t VALUES (1, {LONG}, 1)""",
        f"""INSERT INTO t VALUES (2, {LONG}, 2), (3, 'it''s', 3)
        UPDATE t SET n = n + 1
        UPDATE t SET id = 10 WHERE id = 1
        ALTER TABLE t RENAME n TO m
        UPDATE t SET m = 9 WHERE id = 2""",
    ),
    "generated_key_and_dropped_expression": (
        """CREATE TABLE t (a int, raw bytea, id int GENERATED ALWAYS AS (a + length(raw)) STORED PRIMARY KEY);
        ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, '\\x00'), (5, '')""",
        """UPDATE t SET a = 10 WHERE a = 1
        DELETE FROM t WHERE a = 5
        ALTER TABLE t ALTER id DROP EXPRESSION
        INSERT INTO t VALUES (0, '', 99)""",
    ),
}

COPIED_AGAIN = {
    "last_column_dropped_and_added": (PLAIN, "UPDATE t SET b = 5\nALTER TABLE t DROP b, ADD b int\nUPDATE t SET a = 0"),
    "added_under_a_dropped_name_then_renamed": (
        PLAIN,
        "ALTER TABLE t DROP b\nALTER TABLE t ADD b int\nUPDATE t SET b = 8 WHERE id = 1\nALTER TABLE t RENAME b TO c",
    ),
    "rewrite_after_truncate": (
        PLAIN,
        "TRUNCATE t\nINSERT INTO t VALUES (1, 1, 1)\nALTER TABLE t ALTER a TYPE int USING a * 100",
    ),
    "rewrite_hidden_by_vacuum_full": (PLAIN, "ALTER TABLE t ALTER a TYPE int USING -a\nVACUUM FULL t"),
    "fill_erased_by_vacuum_full": (
        "CREATE TABLE t (id int PRIMARY KEY, body text); INSERT INTO t VALUES (1, 'x')",
        "ALTER TABLE t ADD c int DEFAULT 3\nALTER TABLE t ALTER c DROP DEFAULT\nVACUUM FULL t",
    ),
    "partition_came_and_went": (
        PARTED,
        "CREATE TABLE t_high PARTITION OF t DEFAULT\nINSERT INTO t VALUES (11, 1)\nDROP TABLE t_high",
    ),
    "partition_filled_and_attached_at_once": (
        PARTED,
        "CREATE TABLE x (LIKE t); INSERT INTO x VALUES (11, 1); ALTER TABLE t ATTACH PARTITION x DEFAULT",
    ),
    "label_added_used_and_renamed": (
        "CREATE TYPE size AS ENUM ('s'); CREATE TABLE t (id int PRIMARY KEY, many size[])",
        "ALTER TYPE size ADD VALUE 'm'\nINSERT INTO t VALUES (1, '{m}')\nALTER TYPE size RENAME VALUE 'm' TO 'l'",
    ),
    "composite_gains_a_field": (
        """CREATE SCHEMA "Own"; CREATE DOMAIN "Own".code AS varchar(3); CREATE TYPE span AS RANGE (subtype = float8);
        CREATE TYPE pair AS (c "Own".code, s span); CREATE TABLE t (id int PRIMARY KEY, p pair, m span_multirange);
        INSERT INTO t VALUES (1, ('x', '[1,2)'), '{[1,2)}')""",
        "ALTER TYPE pair ADD ATTRIBUTE n int\nINSERT INTO t VALUES (2, ('y', NULL, 3))",
    ),
    "key_changes_between_two_updates": (
        PLAIN,
        "UPDATE t SET a = 5; ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (b); UPDATE t SET id = 0",
    ),
    "unpublished_for_a_while": (
        PLAIN,
        """ALTER PUBLICATION st_agent_{name} DROP TABLE t
        UPDATE t SET a = 0
        ALTER PUBLICATION st_agent_{name} ADD TABLE t""",
    ),
}


def play(mirror, history, live):
    first, transactions = history
    m = mirror("postgres", "postgres")
    m.source.sql(first)
    if live:
        m.start()
        m.wait_equal()
    else:
        m.sync()
    m.source.sql(*(line.strip().replace("{name}", m.name) for line in transactions.splitlines()))
    if live:
        m.wait_equal()
        m.stop()
    m.sync()
    return m


@pytest.mark.parametrize("live", [False, True], ids=["behind", "live"])
@pytest.mark.parametrize("name", IN_PLACE)
def test_ddl_that_keeps_values_needs_no_copy(mirror, name, live):
    assert play(mirror, IN_PLACE[name], live).report("t")["copies"] == 1


@pytest.mark.parametrize("name", COPIED_AGAIN)
def test_what_the_log_cannot_tell_is_copied_again(mirror, name):
    assert play(mirror, COPIED_AGAIN[name], live=False).report("t")["copies"] == 2


def test_database_settings_do_not_change_values(mirror):
    m = mirror("postgres", "sqlite")
    settings = [
        "DateStyle = 'German'",
        "TimeZone = 'Asia/Kathmandu'",
        "bytea_output = escape",
        "extra_float_digits = 0",
    ]
    row = "INSERT INTO t VALUES ({}, '2030-02-03 04:05:06+07', '\\x5c00', 0.1::float8 + 0.2)"
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY, at timestamptz, raw bytea, f float8)", row.format(1))
    m.source.sql(*(f"ALTER DATABASE {m.name} SET {setting}" for setting in settings))
    m.once()
    m.source.sql(row.format(2))
    m.once()
    m.source.sql(f"ALTER DATABASE {m.name} RESET ALL")
    m.assert_equal()


def test_table_that_loses_its_key_is_unpublished_and_joins_when_mended(mirror):
    m = mirror("postgres", "postgres")
    m.source.sql(PLAIN)
    m.start()
    m.wait_equal()
    m.source.sql("ALTER TABLE t DROP CONSTRAINT t_pkey")
    m.wait_for(lambda: m.source.sql("UPDATE t SET a = 9 RETURNING a"), "the application can update again")
    m.wait_for(lambda: "REPLICA IDENTITY FULL" in m.report("t").get("hint", ""))
    m.source.sql("ALTER TABLE t REPLICA IDENTITY FULL")
    m.wait_equal()


def test_copy_gives_way_to_a_waiting_lock(mirror):
    m = mirror("postgres", "postgres", env="read_limit.rows_per_second = 2000")
    m.source.sql("CREATE TABLE t AS SELECT n, repeat('x', 500) FROM generate_series(1, 100000) n")
    m.source.sql("ALTER TABLE t REPLICA IDENTITY FULL")
    m.start()
    m.wait_for(lambda: m.source.sql("SELECT 1 FROM pg_stat_progress_copy WHERE relid = 't'::regclass"))
    m.source.sql("SET lock_timeout = '20s'", "TRUNCATE t", "INSERT INTO t VALUES (1, 'after')")
    m.wait_equal()


def test_source_stops_while_the_target_is_stalled(lab, mirror):
    m = mirror(lab.server("postgres", "source-restarted"), "postgres")
    m.source.sql(PLAIN)
    m.start()
    m.wait_equal()
    with m.target() as holder:
        holder.sql("BEGIN", "LOCK TABLE t")
        m.source.sql(MANY.format(10))
        wait_until(lambda: m.target_sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        m.source_server.restart()
    m.wait_equal()


def test_dropped_slot_stops_the_job_until_it_is_copied_again(mirror):
    m = mirror("postgres", "postgres")
    m.source.sql(PLAIN)
    m.sync()
    m.source.sql(f"SELECT pg_drop_replication_slot('st_agent_{m.name}')", "DELETE FROM t WHERE id = 1")
    assert "resync" in m.once(status=1).stderr
    m.command("resync", "--all")
    m.sync()


def test_invalidated_slot_is_named(lab, mirror):
    m = mirror(lab.server("postgres", "source-restarted"), "postgres")
    m.source.sql(PLAIN)
    m.sync()
    m.source.sql("ALTER SYSTEM SET max_slot_wal_keep_size = 0", "SELECT pg_reload_conf()")
    try:
        waste = ["UPDATE t SET a = a + 1", "SELECT pg_switch_wal()", "CHECKPOINT"]
        wait_until(lambda: m.source.sql(*waste, "SELECT 1 FROM pg_replication_slots WHERE wal_status = 'lost'"))
    finally:
        m.source.sql("ALTER SYSTEM RESET max_slot_wal_keep_size", "SELECT pg_reload_conf()")
    assert "invalidated" in m.once(status=1).stderr
    m.command("resync", "--all")
    m.sync()


def test_another_server_is_refused(lab, mirror):
    m = mirror("postgres", "postgres")
    m.source.sql(PLAIN)
    m.sync()
    other = lab.server("postgres", "source-restarted")
    other.sql(f"CREATE DATABASE {m.name}")
    try:
        m.file.write_text(m.file.read_text().replace(f":{m.source_server.port}/", f":{other.port}/"))
        assert "not the server that this job followed" in m.once(status=1).stderr
    finally:
        other.drop_database(m.name)


def test_least_grants_with_the_publication_of_a_dba(mirror):
    m = mirror("postgres", "postgres")
    user = f"reader_{m.name}"
    m.configure(source_options=f"username = {user}, publication.name = handmade")
    m.source.sql(PLAIN, f"CREATE ROLE {user} LOGIN PASSWORD '{PASSWORD}'")
    found = m.command("check", status=1)
    for cure in f"ALTER ROLE {user} REPLICATION", "GRANT CREATE ON DATABASE":
        assert cure in found.stdout + found.stderr
    m.source.sql(
        f"ALTER ROLE {user} REPLICATION", f"GRANT SELECT ON t TO {user}", "CREATE PUBLICATION handmade FOR TABLE t"
    )
    m.sync()
    m.source.sql("UPDATE t SET a = 7")
    m.sync()
    m.command("remove", "--yes")
    assert m.source.sql("SELECT pubname FROM pg_publication") == [("handmade",)]
    assert not m.source.sql(f"SELECT 1 FROM pg_replication_slots WHERE database = '{m.name}'")


def test_latest_streams_without_a_copy_under_the_key_of_the_job(mirror):
    m = mirror("postgres", "postgres")
    keys = f'table-names-config = [{{ table = "{m.path("t")}", primaryKeys = [a] }}]'
    m.configure(source_options=f"startup.mode = latest, {keys}")
    m.source.sql(PLAIN, "ALTER TABLE t REPLICA IDENTITY FULL")
    m.once()
    m.source.sql("INSERT INTO t VALUES (3, 30, 3)", "UPDATE t SET a = 31 WHERE id = 3")
    m.once()
    assert m.target_sql("SELECT a::text FROM t") == [("31",)]


def test_asking_for_tls_never_falls_back(mirror):
    m = mirror("postgres", "postgres")
    m.configure(source_options=f'url = "{m.source_server.url(m.name)}?sslmode=require"')
    assert "does not support SSL" in m.once(status=1).stderr


def test_tls_checks_the_server_and_presents_a_certificate(lab, mirror, tmp_path):
    server = lab.server("postgres", "source-tls")
    for name, subject in ("server", "localhost"), ("client", "cdc"):
        request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={subject}".split()
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run(["openssl", *request, *files], cwd=tmp_path, check=True, capture_output=True)
    for name in "server.key", "server.crt", "client.crt":
        shutil.chown(shutil.copy(tmp_path / name, server.data), server.data.owner())
    rules = server.data / "pg_hba.conf"
    rules.write_text("hostssl all cdc all cert\nhost all cdc all reject\n" + rules.read_text())
    server.sql("ALTER SYSTEM SET ssl = on", "ALTER SYSTEM SET ssl_ca_file = 'client.crt'")
    server.restart()
    m = mirror(server, "postgres")
    m.source.sql(PLAIN)

    def connect_to(host):
        files = f"sslrootcert={tmp_path}/server.crt&sslcert={tmp_path}/client.crt&sslkey={tmp_path}/client.key"
        m.configure(source_options=f'url = "jdbc:postgresql://{host}:{server.port}/{m.name}?ssl=true&{files}"')

    connect_to("127.0.0.1")
    assert "does not match host name" in m.once(status=1).stderr
    connect_to("localhost")
    m.sync()
    m.source.sql(MANY.format(10))
    m.sync()


def test_snapshot_pipeline_leaves_no_slot_and_copies_on_every_run(mirror, agent):
    m = mirror("postgres", "postgres")
    m.source.sql(PLAIN)
    login = f"password: '{PASSWORD}'"
    job = agent(
        f"""
source: {{type: postgres, hostname: 127.0.0.1, port: {m.source_server.port}, username: cdc, {login},
  tables: {m.name}.public.t, scan.startup.mode: snapshot}}
sink: {{type: jdbc, url: '{m.target_server.url()}', user: mirror, {login}, database: {m.target_name}}}
""",
        "pipeline.yaml",
    )
    for _ in range(2):
        m.source.sql("UPDATE t SET a = a + 1")
        job.command("run")
        m.assert_equal()
        assert not m.source.sql(f"SELECT 1 FROM pg_replication_slots WHERE database = '{m.name}'")


class Postgres17(Postgres):
    @staticmethod
    def program(name):
        return find_program(name, os.environ["PG17_BIN"]) if "PG17_BIN" in os.environ else Postgres.program(name)


class Standby(Postgres17):
    primary: Postgres

    def create(self):
        login = f"host=127.0.0.1 port={self.primary.port} user=postgres password={PASSWORD} dbname=postgres"
        flags = ["--write-recovery-conf", "--create-slot", "--slot=standby", "--checkpoint=fast", "--no-sync"]
        self.run_tool([self.program("pg_basebackup"), "-D", str(self.data), "-d", login, *flags])
        self.start()


def test_job_follows_a_failover_slot_to_the_promoted_standby(lab, mirror):
    primary = Standby.primary = lab.server(Postgres17, "source-primary")
    if int(primary.sql("SHOW server_version_num")[0][0]) < 170000:
        pytest.skip("failover slots need PostgreSQL 17; PG17_BIN names its programs")
    m = mirror(primary, "postgres")
    standby = lab.server(Standby, "source-standby", ["--hot_standby_feedback=on", "--sync_replication_slots=on"])
    m.source.sql(PLAIN)
    m.start()
    m.wait_equal()

    def slot_is_synced():
        m.source.sql("UPDATE t SET a = a + 1", "SELECT pg_log_standby_snapshot()")
        return standby.sql("SELECT 1 FROM pg_replication_slots WHERE NOT temporary")

    m.wait_for(slot_is_synced)
    m.stop()
    m.source.sql("INSERT INTO t VALUES (3, 3, 3)")
    primary.stop()
    standby.sql("SELECT pg_promote()")
    m.source_server, m.source = standby, standby.database(m.name)
    m.configure()
    m.source.sql("INSERT INTO t VALUES (4, 4, 4)")
    m.sync()
    assert m.report("t")["copies"] == 1


def test_ddl_that_overtakes_a_reading_of_the_catalog_does_not_stop_the_job(mirror):
    m = mirror("postgres", "sqlite")
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY, a text)", "INSERT INTO t VALUES (1, 'a')")
    m.sync()
    m.source.sql("CREATE INDEX ON t (lower(a))")
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 't'::regclass"
    m.source.sql("BEGIN", "LOCK t")
    m.start()
    m.wait_for(lambda: m.source.sql(waiting))
    m.source.sql("ALTER TABLE t DROP a", "COMMIT", "INSERT INTO t VALUES (2)")
    m.wait_equal()
    assert m.report("t")["copies"] == 1
