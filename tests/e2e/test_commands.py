"""What an operator types, and what comes back."""

import json
import os
import signal
import socket
import subprocess
import urllib.error
import urllib.request

import pytest
from harness import PASSWORD, Agent, wait_until
from harness.servers import free_port

ITEMS = ["CREATE TABLE items (id int PRIMARY KEY, name varchar(20))", "INSERT INTO items VALUES (1, 'a'), (2, 'b')"]
BOTH = pytest.mark.parametrize("source", ["postgres", "mariadb"])


def status(m):
    return json.loads(m.command("status", "--json").stdout)


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "no command given"),
        (["stauts", "job.conf"], 'Did you mean "status"?'),
        (["run", "job.conf", "--onec"], 'Did you mean "--once"?'),
        (["check", "job.conf", "--once"], '"check" does not take --once'),
        (["run"], "Usage: st-agent run JOB"),
        (["run", "absent.conf"], 'cannot read "absent.conf"'),
    ],
)
def test_wrong_command_line_is_explained(agent, words, message):
    assert message in agent().call(*words, status=2).stderr


@BOTH
def test_init_writes_a_job_that_works(mirror, source):
    m = mirror(source, "sqlite")
    m.source.sql(*ITEMS)
    url = m.source_server.url(m.name).removeprefix("jdbc:").replace("//", "//cdc@")
    m.file.write_text(m.call("init", url, m.target_server.url(m.target_name)).stdout)
    m.env["SOURCE_PASSWORD"] = PASSWORD
    m.sync()
    assert "source.position" in m.command("offsets").stdout


def test_check_shows_the_plan_and_every_problem_and_changes_nothing(mirror):
    m = mirror("postgres", "postgres")
    m.source.sql(*ITEMS, "CREATE TABLE loose (n int)", "CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY)")
    shown = m.command("check", status=1).stdout
    assert f'database = "{m.target_name}"' in shown and "CREATE TABLE" in shown and "key: id" in shown
    assert "REPLICA IDENTITY FULL" in shown and "SET LOGGED" in shown
    assert m.source.sql("SELECT count(*) FROM pg_publication") == [(0,)]
    assert not m.target_server.sql(f"SELECT 1 FROM pg_database WHERE datname = '{m.target_name}'")


def test_unresolved_placeholder_is_a_fault_of_the_job(mirror):
    m = mirror("mariadb", "sqlite", sink_options='table = "${schema_name}_${table_name}"')
    m.source.sql(*ITEMS)
    assert f"{m.file}:" in m.command("check", status=2).stdout
    assert "schema_name" in m.once(status=2).stderr


@BOTH
def test_status_follows_the_job(mirror, source):
    m = mirror(source, "sqlite")
    m.source.sql(*ITEMS)
    assert "not running" in m.command("status").stdout
    m.start()
    m.wait_for(lambda: m.report("items").get("phase") == "streaming")
    running = status(m)
    assert running["running"] and running["pid"] == m.process.pid
    assert running["tables"][m.path("items")]["rows"] == 2
    m.stop()
    m.source.sql("INSERT INTO items VALUES (3, 'c')")
    stopped = status(m)
    assert not stopped["running"] and stopped["sources"][0]["lag_bytes"] > 0
    assert m.name in json.loads(m.call("offsets", "--json", "--state", m.state_server.url()).stdout)


@BOTH
@pytest.mark.parametrize("running", [False, True])
def test_resync_mends_a_table(mirror, source, running):
    m = mirror(source, "postgres")
    m.source.sql(*ITEMS, "CREATE TABLE other (id int PRIMARY KEY)")
    m.sync()
    m.target_sql("DELETE FROM items")
    if running:
        m.start()
        m.wait_for(lambda: status(m)["running"])
    assert "no table" in m.command("resync", "itmes", status=2).stderr
    m.command("resync", "items")
    m.assert_equal()
    assert (m.report("items")["copies"], m.report("other")["copies"]) == (2, 1)


@BOTH
def test_set_skips_what_it_says_and_asks_first(mirror, source):
    m = mirror(source, "sqlite")
    m.source.sql(*ITEMS)
    m.sync()
    m.source.sql("INSERT INTO items VALUES (3, 'skipped')")
    if m.from_postgres:
        position = m.source.value("SELECT pg_current_wal_lsn()::text")
    else:
        position = "{}:{}".format(*m.source.sql("SHOW MASTER STATUS")[0])
    m.source.sql("INSERT INTO items VALUES (4, 'kept')")
    assert "nothing was changed" in m.command("offsets", "--set", position, status=1).stderr
    assert "will be skipped" in m.command("offsets", "--set", position, "--yes").stdout
    m.once()
    assert m.target_sql("SELECT id FROM items ORDER BY id") == [(1,), (2,), (4,)]


def test_remove_refuses_a_running_job_and_leaves_only_the_tables(mirror):
    m = mirror("postgres", "postgres")
    m.source.sql(*ITEMS)
    m.start()
    m.wait_equal()
    assert "is running" in m.command("remove", "--yes", status=1).stderr
    m.stop()
    m.command("remove", "--yes")
    assert not m.source.sql("SELECT 1 FROM pg_publication")
    assert not m.source.sql(f"SELECT 1 FROM pg_replication_slots WHERE database = '{m.name}'")
    assert not m.state_server.client.keys(f"st-agent:{m.name}:*")
    assert not m.target_sql("SELECT 1 FROM st_agent_marks")
    m.assert_equal()


def test_sighup_takes_a_sound_file_and_survives_a_wrong_one(mirror):
    m = mirror("mariadb", "sqlite")
    m.configure(source_options=f'table-names = ["{m.name}.items"]')
    m.source.sql(*ITEMS, "CREATE TABLE more (id int PRIMARY KEY)")
    m.start()
    m.wait_equal("more")
    for attempt, spoil in enumerate(
        [lambda: m.file.write_text("source {"), lambda: m.configure(sink_options='table = "${schema_name}"')], 1
    ):
        spoil()
        m.send(signal.SIGHUP)
        m.wait_for(lambda attempt=attempt: m.log.count("was not reloaded") == attempt)
        m.source.sql(f"INSERT INTO items VALUES ({10 + attempt}, 'c')")
        m.wait_equal("more")
    m.configure()
    m.send(signal.SIGHUP)
    m.wait_equal()
    m.stop()
    assert m.report("items")["copies"] == 1


def fetch(port, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://127.0.0.1:{port}{path}", timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""


@pytest.fixture
def listening(mirror):
    m, port = mirror("postgres", "sqlite"), free_port()
    m.source.sql(*ITEMS, 'CREATE TABLE "<b>""odd\\" (n int)')
    m.start("--listen", str(port))
    m.wait_for(lambda: '"streaming"' in fetch(port, "/status")[1] and fetch(port, "/healthz")[0] == 200)
    return m, port


def test_metrics_and_alerts_pass_promtool(listening, request):
    m, port = listening
    metrics = fetch(port, "/metrics")[1]
    assert f'st_agent_tables{{name="{m.name}",source="source",phase="blocked"}} 1' in metrics
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)
    subprocess.run(["promtool", "check", "rules", request.config.rootpath / "etc/alerts.yml"], check=True)


@pytest.mark.slow
def test_page_shows_tables_and_problems_as_text(listening, tmp_path):
    m, port = listening
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += [
        "--disable-component-update",
        "--disable-sync",
        "--no-proxy-server",
        f"--user-data-dir={tmp_path}/browser",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *flags, "--virtual-time-budget=1500", "--dump-dom", f"http://127.0.0.1:{port}/"]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert f"<td>{m.path('items')}</td>" in page and "<polyline" in page
    assert '&lt;b&gt;"odd\\ is blocked' in page and "REPLICA IDENTITY FULL" in page


def test_health_fails_while_the_source_is_away(mirror):
    m, port = mirror("postgres", "sqlite"), free_port()
    m.configure(source_options=f'url = "jdbc:postgresql://127.0.0.1:{free_port()}/{m.name}"')
    m.start("--listen", str(port))
    m.wait_for(lambda: "retrying" in fetch(port, "/healthz")[1])
    assert fetch(port, "/healthz")[0] == 503
    m.stop()


def test_systemd_hears_of_readiness_status_and_watchdog_and_lends_credentials(mirror, tmp_path):
    m = mirror("postgres", "sqlite")
    m.source.sql(*ITEMS)
    (tmp_path / "credentials").mkdir()
    (tmp_path / "credentials" / "DB_PASSWORD").write_text(m.env.pop("DB_PASSWORD") + "\n")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(30)
        m.env |= {
            "NOTIFY_SOCKET": str(tmp_path / "notify"),
            "WATCHDOG_USEC": "600000",
            "CREDENTIALS_DIRECTORY": str(tmp_path / "credentials"),
        }
        m.start()
        assert manager.recv(999) == b"READY=1"
        wait_until(lambda: manager.recv(999).startswith(b"WATCHDOG=1\nSTATUS=1 tables streaming"))
        m.send(signal.SIGTERM)
        wait_until(lambda: manager.recv(999) == b"STOPPING=1")
        assert m.wait_exit() == 0


def test_standby_takes_over_and_a_woken_agent_stands_down(mirror, closing):
    m = mirror("mariadb", "postgres")
    m.source.sql(*ITEMS, "CREATE TABLE visits (n int)")
    m.start()
    m.wait_equal()
    second = closing(Agent(m.folder / "second", m.file.read_text()))
    second.start()
    second.wait_for(lambda: "standing by" in second.log)
    assert "is running" in second.once(status=1).stderr
    m.send(signal.SIGSTOP)
    m.source.sql("INSERT INTO visits VALUES (1)")
    m.wait_equal()
    m.send(signal.SIGCONT)
    m.wait_for(lambda: "standing by" in m.log)
    m.source.sql("INSERT INTO visits VALUES (2)")
    m.wait_equal()


def test_damaged_state_folder_costs_no_copy(mirror):
    m = mirror("mariadb", "sqlite", env="state.url = null")
    m.source.sql(*ITEMS)
    m.sync()
    (m.folder / "state/st-agent/state.db").write_bytes(b"not a database" * 500)
    m.source.sql("DELETE FROM items WHERE id = 1")
    m.sync()
    assert status(m)["tables"][m.path("items")]["copies"] == 1
