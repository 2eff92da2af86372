"""A backlog that goes into its target through two connections at once."""

import contextlib
import random
import signal

import pytest
from harness.bank import Worker

ALIKE = [("postgres", "postgres"), ("mysql", "mysql"), ("mariadb", "mariadb")]
FALLS_BACK = "writing through one connection"
STEPS = 20


def write_heavy_backlog(m, first="SELECT 1", rest="SELECT 1"):
    """Each transaction is enough for a turn. All of them change the one row of `tally`, and add one to `steps`."""
    m.source.sql(
        "CREATE TABLE tally (id int PRIMARY KEY, n int)",
        "CREATE TABLE steps (id int PRIMARY KEY)",
        f"CREATE TABLE ballast (id int PRIMARY KEY, body {'text' if m.from_postgres else 'mediumtext'})",
        "INSERT INTO tally VALUES (1, 0)",
    )
    m.sync()
    for step in range(STEPS):
        rows = ", ".join(f"({10 * step + row}, repeat('x', 500000))" for row in range(5))
        m.source.sql(
            "BEGIN",
            f"UPDATE tally SET n = {step + 1}",
            f"INSERT INTO steps VALUES ({step})",
            rest.format(step=step) if step else first,
            f"INSERT INTO ballast VALUES {rows}",
            "COMMIT",
        )
    m.source.sql("TRUNCATE ballast")


@contextlib.contextmanager
def locked_tally(m):
    with m.target() as holder:
        holder.sql("BEGIN", "SELECT n FROM tally FOR UPDATE")
        yield
        holder.sql("ROLLBACK")


def wait_for_second_turn(m):
    if m.target_server.engine == "postgres":
        writers = """SELECT pid FROM pg_locks WHERE relation = 'steps'::regclass AND mode = 'RowExclusiveLock'
                     AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
        m.wait_for(lambda: m.target_sql(writers))
    else:
        dirty = "SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED"
        m.wait_for(lambda: m.target_sql(dirty, "SELECT id FROM steps"))


@pytest.mark.parametrize("source, target", ALIKE)
def test_later_transactions_are_written_early_but_never_show_early(mirror, source, target):
    m = mirror(source, target)
    write_heavy_backlog(m)
    with locked_tally(m):
        m.start()
        wait_for_second_turn(m)
        assert m.target_sql("SELECT id FROM steps") == []
    m.wait_equal()
    assert FALLS_BACK not in m.log


@pytest.mark.parametrize("source, target", ALIKE)
def test_next_agent_ends_both_connections_of_a_paused_one(mirror, agent, source, target):
    m = mirror(source, target)
    write_heavy_backlog(m)
    with locked_tally(m):
        m.start()
        wait_for_second_turn(m)
        m.send(signal.SIGSTOP)
    successor = agent(m.file.read_text().replace(f', state.url = "{m.state_server.url()}"', ""))
    successor.once()
    m.assert_equal()
    assert FALLS_BACK not in successor.log


def test_turn_that_waits_with_locks_gives_way(mirror):
    m = mirror("postgres", "postgres")
    write_heavy_backlog(m)
    with locked_tally(m):
        m.start()
        m.wait_for(lambda: FALLS_BACK in m.log)
    m.wait_equal()


def test_keys_that_only_the_target_takes_for_one_cost_no_copy(mirror):
    m = mirror("mariadb", "mariadb")
    names = ", ".join(f"('name {step}')" for step in range(STEPS))
    m.source.sql("CREATE TABLE named (id varchar(9) PRIMARY KEY)", f"INSERT INTO named VALUES {names}")
    write_heavy_backlog(m, "DELETE FROM named", "INSERT INTO named VALUES ('NAME {step}')")
    with locked_tally(m):
        m.start()
        m.wait_for(lambda: "Duplicate entry" in m.log)
    m.wait_equal()
    m.stop()
    assert FALLS_BACK in m.log and m.report("named")["copies"] == 1


def tangled_transaction(rng, number):
    """Rows move between keys and trade unique values, and money moves between rows."""
    one, other, amount = *rng.sample(range(1, 2001), 2), rng.randrange(100)
    statements = [
        f"UPDATE accounts SET balance = balance - {amount} WHERE id IN ({one}, -{one})",
        f"UPDATE accounts SET id = -id, balance = balance + {amount} WHERE id IN ({other}, -{other})",
        f"INSERT INTO steps VALUES ({number}, repeat('x', 30000))",
        f"UPDATE seats SET seat = -seat WHERE id = {one % 50}",
        f"INSERT INTO bag VALUES ({one % 20})" if amount % 4 else f"DELETE FROM bag WHERE n = {one % 20}",
    ]
    return ["BEGIN", *statements, "COMMIT"]


def audit(target):
    query = "SELECT (SELECT sum(balance) FROM accounts), count(*), coalesce(max(id), 0) FROM steps"
    ((total, steps, last),) = target.sql(query)
    assert total == 0 and steps == last


@pytest.mark.parametrize("source", ["postgres", "mariadb"])
def test_readers_see_whole_transactions_in_order_through_a_tangled_backlog(mirror, source):
    m, rng = mirror(source, "postgres"), random.Random(source)
    numbers = "generate_series(1, 2000) g (seq)" if m.from_postgres else "seq_1_to_2000"
    m.source.sql(
        "CREATE TABLE accounts (id int PRIMARY KEY, balance int)",
        "CREATE TABLE steps (id int PRIMARY KEY, ballast text)",
        "CREATE TABLE seats (id int PRIMARY KEY, seat int UNIQUE)",
        "CREATE TABLE bag (n int)",
        *["ALTER TABLE bag REPLICA IDENTITY FULL"] * m.from_postgres,
        f"INSERT INTO accounts SELECT seq, 0 FROM {numbers}",
        f"INSERT INTO seats SELECT seq, seq FROM {numbers}",
    )
    m.sync()
    m.source.sql(*(statement for number in range(1, 1501) for statement in tangled_transaction(rng, number)))
    with Worker(m.target, audit, 200):
        m.once()
    m.assert_equal()
    assert FALLS_BACK not in m.log
