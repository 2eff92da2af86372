"""
Nothing is lost or doubled, and the source is unharmed, under faults.

ST_FAULTS=1000 sets the number of faults in the seeded test, and lets in the slow kinds. ST_SEED picks another run.
"""

import collections
import contextlib
import json
import os
import random
import signal
import subprocess
import time

import pytest
from harness import SOURCES, Agent, wait_until
from harness.bank import Auditor, Bank, Worker
from harness.faults import QUICK, SLOW, Faults, request_copy
from harness.jobs import redirect
from harness.proxy import DOWN, UP, Proxy

PAIRS = [("postgres", "mariadb"), ("mariadb", "postgres"), ("mysql", "postgres")]
SEED = os.environ.get("ST_SEED", "0")
TABLE = ["CREATE TABLE t (id int PRIMARY KEY, filler text)", "INSERT INTO t VALUES (0, 'first')"]


@contextlib.contextmanager
def banking(m, ddl_every=60):
    """Gives the faults of a job that is under way. Afterwards, the target must come to equal the source."""
    bank = Bank(m, SEED, ddl_every)
    auditor = Auditor(bank, per_second=15)
    with contextlib.closing(Faults(m, auditor, SEED)) as faults, auditor:
        with bank.traffic(per_second=20):
            m.start()
            faults.recover()
            yield faults
            faults.recover()
        m.wait_equal()
        m.wait_for(lambda: auditor.full_audits)
        m.stop()
    assert "blocked" not in m.log


def inject(faults, names):
    """Some faults fall into the recovery from the last."""
    seconds = collections.defaultdict(list)
    for number, name in enumerate(names, 1):
        began = time.monotonic()
        with faults.mirror.log_file.open("a") as log:
            log.write(f"--- fault {number}: {name}\n")
        getattr(faults, name)()
        if faults.rng.random() < 0.7:
            faults.recover()
        faults.linger(0.1)
        seconds[name].append(time.monotonic() - began)
    for name, taken in seconds.items():
        print(f"{name}: {len(taken)} times, {sum(taken) / len(taken):.1f} s on average, {max(taken):.1f} s at most")
    print(f"{len(names)} faults, {faults.auditor.steps} audits, {faults.auditor.full_audits} of both tables")


@pytest.fixture
def fragile(lab, mirror):
    """A mirror between servers that no other file's tests use."""
    return lambda source, target: mirror(lab.server(source, "source-faults"), lab.server(target, "target-faults"))


@pytest.mark.parametrize("source, target", PAIRS)
def test_books_balance_under_random_faults(fragile, source, target):
    count = int(os.environ.get("ST_FAULTS", 0))
    with banking(fragile(source, target)) as faults:
        inject(faults, faults.choose(QUICK | SLOW, count) if count else faults.choose(QUICK, 25))


@pytest.mark.slow
@pytest.mark.parametrize("source, target", [*PAIRS[:2], ("mysql", "mysql")])
def test_books_balance_under_every_kind_of_fault(fragile, source, target):
    with banking(fragile(source, target)) as faults:
        inject(faults, [*SLOW, *QUICK])


def add_rows(m, first, count, width=10):
    numbers = ", ".join(f"({n}, repeat('x', {width}))" for n in range(first, first + count))
    m.source.sql(f"INSERT INTO t VALUES {numbers}")


def streaming(m):
    m.source.sql(*TABLE)
    m.start()
    m.wait_equal()
    return m


@pytest.mark.slow
@pytest.mark.parametrize("side", ["source", "target"])
@pytest.mark.parametrize("source, target", [*PAIRS[:2], ("mysql", "mysql")])
def test_connection_cut_in_any_packet_of_a_copy_is_ridden_out(fragile, source, target, side):
    m, rng = fragile(source, target), random.Random(SEED)
    m.source.sql(*TABLE)
    add_rows(m, 1, 300)
    with contextlib.closing(Proxy(getattr(m, f"{side}_server"))) as proxy:
        if side == "source":
            m.configure(source_options=f'url = "{proxy.url(m.name)}"')
        else:
            m.configure(sink_options=f'url = "{proxy.url()}"')
        m.sync()
        proxy.packets.clear()

        def run_with_copy():
            m.source.sql(f"UPDATE t SET filler = '{rng.random()}'")
            request_copy(m, "t")
            m.sync()

        run_with_copy()
        sizes = list(proxy.packets)
        for packet in rng.sample(range(len(sizes)), min(len(sizes), int(os.environ.get("ST_FAULTS", 10)))):
            proxy.cut_after(sum(sizes[:packet]) + rng.randrange(sizes[packet]), strand=False)
            run_with_copy()
    print(f"{len(sizes)} packets")
    assert "interrupted" in m.log and "blocked" not in m.log


def session_count(server):
    where = (
        "pg_stat_activity WHERE usename" if server.engine == "postgres" else "information_schema.processlist WHERE user"
    )
    return server.sql(f"SELECT count(*) FROM {where} = '{server.user}'")[0][0]


@pytest.mark.slow
@pytest.mark.parametrize("source, target", PAIRS[:2])
def test_black_hole_that_takes_new_connections_too_is_left_with_no_session_behind(fragile, source, target):
    m = fragile(source, target)
    with banking(m, ddl_every=10**9) as faults:
        faults.target.swallows_new = True
        faults.target.swallow(UP, DOWN)
        m.wait_for(lambda: "gets no answer either" in m.log)
        faults.target.swallows_new = False
        faults.recover()
        faults.source.swallow(UP, DOWN)
        faults.recover()
    wait_until(lambda: session_count(m.source_server) == 0, "the end of the sessions that were abandoned")


@contextlib.contextmanager
def stalled(m):
    """The target waits for a lock, with more behind it than the agent and the sockets can hold."""
    with m.target() as holder:
        holder.sql("BEGIN", "SELECT 1 FROM st_agent_marks FOR UPDATE")
        for first in range(1, 2001, 100):
            add_rows(m, first, 100, width=30000)
        yield


@pytest.mark.slow
@pytest.mark.parametrize("source, target", PAIRS)
def test_stalled_target_outlasts_the_timeouts_of_the_source_and_is_not_taken_for_dead(fragile, source, target):
    m = fragile(source, target)
    if m.from_postgres:
        timeouts = ["wal_sender_timeout", "idle_session_timeout", "idle_in_transaction_session_timeout"]
        m.source.sql(*(f"ALTER ROLE cdc IN DATABASE {m.name} SET {name} = '1s'" for name in timeouts))
    else:
        m.source.sql("SET GLOBAL net_write_timeout = 1, GLOBAL net_read_timeout = 1, GLOBAL wait_timeout = 3")
    try:
        with stalled(streaming(m)):
            time.sleep(12)  # Past each timeout, and past two probes of the target's silence.
    finally:
        if not m.from_postgres:
            m.source_server.sql(*(f"SET GLOBAL {n}_timeout = DEFAULT" for n in ("net_write", "net_read", "wait")))
    m.wait_for(lambda: m.target_sql("SELECT 1 FROM t WHERE id = 2000"))
    assert "interrupted" not in m.log


@pytest.mark.parametrize("source", ["mariadb", pytest.param("mysql", marks=pytest.mark.slow)])
def test_stalled_target_does_not_hold_up_a_shutdown_of_the_source(fragile, source):
    m = streaming(fragile(source, "postgres"))
    with stalled(m):
        m.source_server.restart()
        assert m.target_sql("SELECT count(*) FROM t") == [(1,)]
    m.wait_for(lambda: m.target_sql("SELECT count(*) FROM t") == [(2001,)])


@pytest.mark.slow
@pytest.mark.parametrize("source", SOURCES)
def test_copy_never_queues_the_application_for_a_second(fragile, source):
    """DDL waits for the copy's lock, and the application behind the DDL, until the copy gives way."""
    m = fragile(source, "postgres")
    m.configure(env="read_limit.rows_per_second = 20")
    m.source.sql(*TABLE)
    add_rows(m, 1, 2000, width=30000)
    waits = []

    def write(application):
        began = time.monotonic()
        application.sql(f"UPDATE t SET filler = '{began}' WHERE id = 0")
        waits.append(time.monotonic() - began)

    where = "pg_stat_activity WHERE state = 'active' AND query LIKE 'COPY%'"
    where = where if m.from_postgres else "information_schema.processlist WHERE info LIKE 'SELECT `id`%'"
    with Worker(lambda: m.source_server.database(m.name), write, per_second=50):
        m.start()
        m.wait_for(lambda: m.source.sql(f"SELECT 1 FROM {where}"))
        m.source.sql("ALTER TABLE t ALTER filler SET DEFAULT 'x'" if m.from_postgres else "ALTER TABLE t ADD n int")
        count = len(waits)
        wait_until(lambda: len(waits) > count + 1)
    print(f"the longest wait was {max(waits):.2f} s")
    assert max(waits) < 1


@pytest.mark.slow
def test_paused_agent_goes_on_after_a_standby_has_come_and_gone(fragile, closing):
    m = streaming(fragile("postgres", "postgres"))
    m.send(signal.SIGSTOP)
    add_rows(m, 1, 1)
    closing(Agent(m.folder / "standby", m.file.read_text())).once()
    m.assert_equal()
    m.send(signal.SIGCONT)
    add_rows(m, 2, 1)
    m.wait_equal()


def test_slot_moves_on_while_only_another_database_is_busy(fragile):
    m = streaming(fragile("postgres", "postgres"))
    m.source_server.sql("CREATE TABLE busy AS SELECT generate_series(1, 10000)", "DROP TABLE busy")
    end = m.source.value("SELECT pg_current_wal_lsn()")
    moved = f"SELECT 1 FROM pg_replication_slots WHERE database = '{m.name}' AND confirmed_flush_lsn >= '{end}'"
    m.wait_for(lambda: m.source.sql(moved))


def test_target_is_fed_while_redis_is_down(fragile):
    m = streaming(fragile("postgres", "postgres"))
    m.state_server.stop(crash=True)
    try:
        m.wait_for(lambda: "state store unreachable" in m.log)
        add_rows(m, 1, 1)
        m.wait_equal()
        m.kill()
        add_rows(m, 2, 1)
        m.start()
        m.wait_equal()
    finally:
        m.state_server.start()
    assert m.wait_for(lambda: m.report("t"))["copies"] == 1


@pytest.fixture
def small_disk(tmp_path):
    """Ask for it before the agent, so that it is unmounted after."""
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "small", folder], capture_output=True).returncode:
        pytest.skip("this user may not mount a small file system")
    yield folder
    subprocess.run(["umount", folder], check=True)


@contextlib.contextmanager
def full(disk):
    with (disk / "ballast").open("wb", buffering=0) as ballast, pytest.raises(OSError, match="No space"):
        while True:
            ballast.write(bytes(4096))
    yield
    (disk / "ballast").unlink()


def test_target_is_fed_while_the_disk_of_the_state_is_full(small_disk, fragile):
    m = fragile("postgres", "postgres")
    m.configure(env="state.url = null")
    m.env["XDG_STATE_HOME"] = str(small_disk)
    with full(small_disk):
        streaming(m).wait_for(lambda: "state store unreachable" in m.log)
    m.wait_for(lambda: "state store is back" in m.log)
    with full(small_disk):
        m.wait_for(lambda: m.log.count("state store unreachable") == 2)
        m.kill()
        add_rows(m, 1, 1)
        m.start()
        m.wait_equal()
    m.wait_for(lambda: m.log.count("state store is back") == 2)


@pytest.mark.parametrize("sink", ["LocalFile", "Csv"])
def test_full_disk_under_a_file_sink_neither_repeats_nor_loses_a_row(small_disk, fragile, sink):
    m, out = fragile("postgres", "sqlite"), small_disk / "out"
    m.configure(env="checkpoint.interval = 100")
    redirect(
        m,
        f'Csv {{ path = "{out}/t.csv" }}'
        if sink == "Csv"
        else f'LocalFile {{ path = "{out}", file_format_type = json }}',
    )

    def ids():
        lines = [line for file in out.glob("[!.]*") for line in file.read_text().splitlines()]
        return sorted(int(line.split(",")[1]) if sink == "Csv" else json.loads(line)["id"] for line in lines)

    m.source.sql(*TABLE)
    m.start()
    m.wait_for(ids)
    with full(small_disk):
        add_rows(m, 1, 999, width=100)
        m.wait_for(lambda: "No space left" in m.log)
        m.kill()
        add_rows(m, 1000, 1)
        seen = len(m.log)
        m.start()
        m.wait_for(lambda: "No space left" in m.log[seen:])
    m.wait_for(lambda: 1000 in ids())
    m.stop()
    assert ids() == list(range(1001))


@pytest.mark.parametrize("source", ["postgres", "mariadb"])
def test_another_source_behind_the_address_stops_the_job_until_a_resync(lab, fragile, source):
    m, stranger = fragile(source, "sqlite"), lab.server(source, "source")
    with contextlib.closing(Proxy(m.source_server)) as proxy:
        m.configure(source_options=f'url = "{proxy.url(m.name)}"')
        streaming(m)
        stranger.sql(f"CREATE DATABASE {m.name}")
        try:
            with stranger.database(m.name) as other:
                other.sql(TABLE[0], "INSERT INTO t VALUES (7, 'other')")
            proxy.switch_to(stranger)
            assert m.wait_exit() == 1
            assert "resync" in m.log
            m.assert_equal()
            m.command("resync", "--all")
            assert m.target_sql("SELECT * FROM t") == [(7, "other")]
        finally:
            stranger.drop_database(m.name)


def test_another_target_behind_the_address_gets_a_copy(lab, fragile):
    m, stranger = fragile("postgres", "mariadb"), lab.server("mariadb", "target")
    with contextlib.closing(Proxy(m.target_server)) as proxy:
        m.configure(sink_options=f'url = "{proxy.url()}"')
        streaming(m)
        m.target_server.drop_database(m.target_name)
        proxy.switch_to(stranger)
        m.target_server = stranger
        add_rows(m, 1, 1)
        m.wait_equal()


@pytest.mark.parametrize("source", ["postgres", "mariadb"])
def test_job_that_now_points_at_another_database_mixes_no_rows(fragile, source):
    before, after = fragile(source, "postgres"), fragile(source, "postgres")
    before.source.sql(*TABLE)
    after.source.sql(TABLE[0], "INSERT INTO t VALUES (7, 'other')")
    before.sync()
    after.configure(env=f"job.name = {before.name}", sink_options=f"database = {before.target_name}")
    if before.from_postgres:
        assert "belongs to another database" in after.once(status=1).stderr
        before.assert_equal()
    else:
        assert "moved aside" in after.once().stderr
        assert before.target_sql("SELECT * FROM t") == [(7, "other")]
