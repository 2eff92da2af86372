"""The MySQL source as an operator meets it: where it starts and stops, busy copies, logins, and changed servers."""

import contextlib
import subprocess
import threading
import time

import pytest
from harness import PASSWORD, wait_until
from harness.agent import PROGRAM
from test_mysql_source import ENGINES, numbers

pytestmark = pytest.mark.parametrize("engine", ENGINES)


def log_end(database, engine):
    return database.sql("SHOW BINARY LOG STATUS" if engine == "mysql" else "SHOW MASTER STATUS")[0][:2]


def ids(m):
    return sorted(row[0] for row in m.target_sql("SELECT id FROM t"))


@contextlib.contextmanager
def writers(m, count, *statements):
    """Each repeats the statements, with {n} counting up, until the block ends."""
    done = threading.Event()

    def write(first):
        with m.source_server.database(m.name) as database:
            for n in range(first, 10**9, count):
                database.sql(*(statement.format(n=n) for statement in statements))
                if done.is_set():
                    return

    threads = [threading.Thread(target=write, args=(first,)) for first in range(count)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


def test_specific_start_and_stop(mirror, engine):
    m = mirror(engine, "sqlite")
    m.source.sql("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    start = log_end(m.source, engine)
    m.source.sql("INSERT INTO t VALUES (2)", "FLUSH BINARY LOGS", "INSERT INTO t VALUES (3)")
    stop = log_end(m.source, engine)
    m.source.sql("INSERT INTO t VALUES (4)")
    m.configure(
        source_options="\n".join(
            f'{side}.mode = specific, {side}.specific-offset.file = "{file}", {side}.specific-offset.pos = {offset}'
            for side, (file, offset) in [("startup", start), ("stop", stop)]
        )
    )
    m.command("run")
    assert ids(m) == [2, 3]


def test_start_at_the_latest_a_time_and_the_earliest(mirror, engine):
    m = mirror(engine, "sqlite")
    future = int(time.time()) + 3600
    m.source.sql("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)", "ALTER TABLE t ADD n INT")
    m.source.sql("FLUSH BINARY LOGS", "INSERT INTO t VALUES (2, 2)")
    modes = {
        "latest": [],
        f"timestamp, startup.timestamp = {future}000": [],
        "timestamp, startup.timestamp = 1": [1, 2],
    }
    for mode, expected in (modes | {"earliest": [1, 2]}).items():
        m.configure(source_options=f"stop.mode = latest, startup.mode = {mode}")
        m.command("run")
        assert ids(m) == expected, mode
        m.command("remove", "--yes")
        m.target_server.drop_database(m.target_name)


def test_flink_pipeline_copies_what_its_patterns_match(mirror, agent, engine):
    m = mirror(engine, "sqlite")
    m.source.sql("CREATE TABLE t (id INT PRIMARY KEY, live BOOL)", "CREATE TABLE t_old (id INT)")
    m.source.sql("INSERT INTO t VALUES (41, TRUE), (42, FALSE)", "INSERT INTO t_old VALUES (43)")
    pipeline = f"""
source:
  type: mysql
  hostname: 127.0.0.1
  port: {m.source_server.port}
  username: cdc
  password: {PASSWORD}
  tables: {m.name}.\\.*
  tables.exclude: \\.*.\\.*_old
  server-id: 5400-5404
  scan.startup.mode: snapshot
transform:
  - source-table: {m.name}.t
    filter: live
sink:
  type: values
"""
    printed = agent(pipeline, "job.yaml").command("run").stdout
    assert "[41, true]" in printed and "[42," not in printed and "t_old" not in printed


def test_a_copy_under_traffic_is_exact(mirror, engine):
    m = mirror(engine, "postgres")
    m.source.sql(
        "CREATE TABLE keyed (id INT PRIMARY KEY, n INT, u INT UNIQUE)",
        f"INSERT INTO keyed SELECT i, 0, -i FROM {numbers(260_000)}",
        "CREATE TABLE bag (n INT)",
        "CREATE TABLE plain (id INT PRIMARY KEY, n INT) ENGINE = MyISAM",
        "ANALYZE TABLE keyed",
    )
    moves = "UPDATE keyed SET id = id + 1000000, n = n + 1, u = {n} WHERE id = 1 + {n} * 7 % 260000"
    with writers(m, 6, "BEGIN", moves, "INSERT INTO bag VALUES (1)", "COMMIT", "REPLACE plain VALUES ({n} % 9, {n})"):
        wait_until(lambda: m.source.value("SELECT COUNT(*) > 50 FROM bag"))
        m.once()
    m.once()
    sums = "SELECT COUNT(*), SUM(id), SUM(n), SUM(u) FROM keyed"
    assert m.target_sql(sums) == m.source.sql(sums)
    m.assert_equal("keyed")


def test_a_stalled_copy_gives_way_to_an_alter(mirror, engine):
    m = mirror(engine, "sqlite")
    m.source.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, filler TEXT)",
        f"INSERT INTO t SELECT i, REPEAT('f', 9000) FROM {numbers(5000)}",
    )
    m.file.write_text(m.file.read_text().split("transform {")[0] + "sink { Console {} }")
    reading = "SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'cdc' AND info LIKE 'SELECT `id`%'"
    with subprocess.Popen(
        [PROGRAM, "run", m.file], env=m.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as stalled:
        try:
            wait_until(lambda: m.source.value(reading))
            m.source.sql("SET lock_wait_timeout = 20", "ALTER TABLE t DROP filler")
        finally:
            stalled.terminate()
            log = stalled.communicate()[1].decode()
            print(log)
        assert "gives way" in log


def test_a_server_without_gtids_and_with_folded_names(mirror, lab, engine):
    options = ["--lower-case-table-names=1", "--binlog-row-metadata=FULL"] if engine == "mariadb" else []
    server = lab.server(engine, "source-plain", options or ["--gtid-mode=OFF", "--binlog-row-image=MINIMAL"])
    m = mirror(server, "sqlite")
    m.source.sql("CREATE TABLE Bag (N INT)", "CREATE TABLE Keyed (id INT PRIMARY KEY, n INT, m INT DEFAULT 3)")
    with writers(
        m, 3, "INSERT INTO Bag VALUES (1)", "INSERT INTO Keyed (id) VALUES ({n} % 5) ON DUPLICATE KEY UPDATE n = {n}"
    ):
        m.once()
    m.source.sql("ALTER TABLE Bag ADD Later INT DEFAULT 1", "RENAME TABLE Bag TO Sack", "DELETE FROM Sack LIMIT 1")
    seen = len(m.log)
    m.sync()
    assert "copying" not in m.log[seen:]
    lab.discard(server)


def test_check_names_each_setting_and_grant(mirror, engine):
    m = mirror(engine, "sqlite")
    m.source.sql(f"CREATE USER weak IDENTIFIED BY '{PASSWORD}'", "SET GLOBAL binlog_format = MIXED")
    try:
        m.configure(source_options="username = weak")
        done = m.command("check", status=1)
    finally:
        m.source.sql("SET GLOBAL binlog_format = ROW", "DROP USER weak")
    for cure in "binlog_format = 'ROW'", "GRANT REPLICATION SLAVE", "GRANT REPLICATION CLIENT", "GRANT SELECT":
        assert cure in done.stdout + done.stderr


def test_a_purged_log_stops_the_job_until_a_resync(mirror, engine):
    m = mirror(engine, "sqlite")
    m.source.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    m.sync()
    m.source.sql("INSERT INTO t VALUES (1)", "FLUSH BINARY LOGS")
    purge = f"PURGE BINARY LOGS TO '{log_end(m.source, engine)[0]}'"
    wait_until(lambda: len(m.source.sql(purge, "SHOW BINARY LOGS")) == 1)
    refusal = m.once(status=1).stderr
    assert "purged" in refusal and "resync" in refusal
    m.command("resync", "--all")
    m.sync()


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    for name, more in {"ca": "", "stranger": "", "localhost": signed, "client": signed}.items():
        request = (
            f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        )
        subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def second_server(lab, engine, certificates):
    files = {"ca": "ca.pem", "cert": "localhost.pem", "key": "localhost.key"}
    options = [f"--ssl-{kind}={certificates / file}" for kind, file in files.items()]
    return lab.server(engine, "source-second", [*options, "--log-slave-updates"])


def point_at(m, server, host="127.0.0.1", parameters=""):
    m.configure(source_options=f'url = "jdbc:mysql://{host}:{server.port}/?{parameters}"')


def test_tls_is_checked_as_the_url_asks(mirror, engine, second_server, certificates):
    m = mirror(second_server, "sqlite")
    m.source.sql("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)", "ALTER USER cdc REQUIRE X509")
    ours = f"sslCert={certificates}/client.pem&sslKey={certificates}/client.key"
    try:
        for host, parameters, status in [
            ("localhost", f"sslMode=VERIFY_IDENTITY&sslCa={certificates}/ca.pem&{ours}", 0),
            ("127.0.0.1", f"sslMode=VERIFY_CA&sslCa={certificates}/ca.pem&{ours}", 0),
            ("127.0.0.1", f"useSSL=true&verifyServerCertificate=false&{ours}", 0),
            ("127.0.0.1", f"sslMode=VERIFY_IDENTITY&sslCa={certificates}/ca.pem&{ours}", 1),
            ("localhost", f"sslMode=VERIFY_CA&sslCa={certificates}/stranger.pem&{ours}", 1),
            ("localhost", f"sslMode=VERIFY_CA&{ours}", 1),
            ("localhost", "sslMode=REQUIRED", 1),
            ("localhost", "sslMode=DISABLED", 1),
        ]:
            point_at(m, second_server, host, parameters)
            m.once(status=status, timeout=30)
    finally:
        m.source.sql("ALTER USER cdc REQUIRE NONE")
    m.assert_equal()


def test_plain_logins_work_but_never_in_place_of_tls(mirror, engine):
    m = mirror(engine, "sqlite")
    m.source.sql("CREATE TABLE t (id INT PRIMARY KEY)", "FLUSH PRIVILEGES")
    for parameters in "sslMode=DISABLED", f"socket={m.source_server.folder}/socket":
        point_at(m, m.source_server, parameters=parameters)
        m.sync()
    if engine == "mariadb":  # MySQL makes itself a certificate.
        point_at(m, m.source_server, parameters="useSSL=true")
        assert "does not offer" in m.once(status=1).stderr


def test_a_promoted_replica_is_followed_and_a_stranger_is_not(mirror, engine, second_server):
    m = mirror(engine, "sqlite")
    m.source.sql("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)")
    m.sync()
    point_at(m, second_server)
    assert "different server" in m.once(status=1).stderr

    variable = "@@gtid_executed" if engine == "mysql" else "@@gtid_binlog_pos"
    applied, port = m.source.value(f"SELECT {variable}"), m.source_server.port
    second_server.sql(
        "RESET BINARY LOGS AND GTIDS" if engine == "mysql" else "RESET MASTER",
        "SET sql_log_bin = 0",
        f"CREATE DATABASE {m.name}",
        f"CREATE TABLE {m.name}.t (id INT)",
        f"INSERT INTO {m.name}.t VALUES (1)",
        f"SET GLOBAL {'gtid_purged' if engine == 'mysql' else 'gtid_binlog_state'} = '{applied}'",
        f"SET GLOBAL gtid_slave_pos = '{applied}'" if engine == "mariadb" else "DO 0",
        f"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {port}, SOURCE_USER = 'cdc', "
        f"SOURCE_PASSWORD = '{PASSWORD}', SOURCE_SSL = 1, SOURCE_AUTO_POSITION = 1"
        if engine == "mysql"
        else f"CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {port}, MASTER_USER = 'cdc', "
        f"MASTER_PASSWORD = '{PASSWORD}', MASTER_USE_GTID = slave_pos",
        "START REPLICA",
    )
    m.source.sql("INSERT INTO t VALUES (2)")
    m.configure()
    m.sync()
    m.source.sql("INSERT INTO t VALUES (3)")
    wait_until(lambda: second_server.sql(f"SELECT COUNT(*) FROM {m.name}.t") == [(3,)])
    second_server.sql("STOP REPLICA", "RESET REPLICA ALL")
    point_at(m, second_server)
    for new in 4, 5:
        second_server.sql(f"INSERT INTO {m.name}.t VALUES ({new})")
        m.once()
    assert ids(m) == [1, 2, 3, 4, 5]
    assert m.report("t")["copies"] == 1


def test_restart_opens_only_the_tables_that_it_does_not_know(mirror, engine):
    m = mirror(engine, "sqlite")

    def opened_by_a_run():
        count = "SHOW GLOBAL STATUS LIKE 'Com_show_create_table'"
        before = int(m.source.sql(count)[0][1])
        m.once()
        return int(m.source.sql(count)[0][1]) - before

    m.source.sql(*(f"CREATE TABLE t{number} (id int PRIMARY KEY)" for number in range(30)))
    m.sync()
    m.source.sql("ALTER TABLE t0 ADD n int", "INSERT INTO t0 VALUES (1, 2)")
    assert opened_by_a_run() == 0
    m.source.sql("SET sql_log_bin = 0", "CREATE TABLE unlogged SELECT 1 AS id", "SET sql_log_bin = 1")
    assert 0 < opened_by_a_run() < 30
    m.assert_equal()
