"""verify finds what differs, and only that."""

import threading

import pytest
from harness import PAIRS
from test_mirror import EVERYDAY


@pytest.mark.parametrize("source, target", PAIRS)
def test_rows_changed_by_hand_are_named_and_repaired(mirror, source, target):
    m = mirror(source, target)
    columns, values = EVERYDAY["postgres" if m.from_postgres else "mysql"]
    m.source.sql(f"CREATE TABLE t ({columns})", *(f"INSERT INTO t VALUES ({n}, {values})" for n in (1, 2, 3)))
    m.source.sql("INSERT INTO t (id) VALUES (4)", "CREATE TABLE bag (n int, c char(5), f real)")
    m.source.sql(
        *["ALTER TABLE bag REPLICA IDENTITY FULL"] * m.from_postgres,
        "INSERT INTO bag VALUES (1, 'a', 0.1), (1, 'a', 0.1)",
    )
    m.sync()
    assert "2 equal, 0 not" in m.command("verify").stdout
    m.target_sql("UPDATE t SET name = 'by hand' WHERE id = 1", "UPDATE t SET id = 9 WHERE id = 2")
    m.target_sql("INSERT INTO bag SELECT * FROM bag LIMIT 1")
    found = m.command("verify", status=3).stdout
    for line in "differs  id = 1", "lacking  id = 2", "extra    id = 9", "(2 on the source, 3 on the target)":
        assert line in found
    assert "id = 3" not in found
    m.command("verify", "t", "--repair")
    m.assert_equal("bag")
    m.command("verify", "bag", status=3)


@pytest.mark.parametrize("source", ["postgres", "mysql"])
def test_live_traffic_through_a_transform_raises_no_false_alarm(mirror, source):
    query = "SELECT id, n * 2 AS twice, now() AS seen FROM t WHERE n % 5 <> 0"
    m = mirror(source, "postgres", transform=f'Sql {{ query = "{query}" }}')
    m.source.sql(
        "CREATE TABLE t (id int PRIMARY KEY, n int)",
        "INSERT INTO t VALUES " + ", ".join(f"({i}, 1)" for i in range(500)),
    )
    m.start()
    m.wait_for(lambda: m.target_sql("SELECT count(*) FROM t") == [(500,)])
    stop = threading.Event()

    def write():
        number = 0
        while not stop.wait(0.002):
            number += 1
            m.source.sql(
                f"UPDATE t SET n = n + 1 WHERE id = {1 + number * 7 % 499}",
                f"INSERT INTO t VALUES ({1000 + number}, 2)",
            )

    writer = threading.Thread(target=write)
    writer.start()
    try:
        m.command("verify")
        m.target_sql("UPDATE t SET twice = -1 WHERE id = 0")
        assert "1 differ, 0 lacking and 0 extra" in m.command("verify", status=3).stdout
        m.command("verify", "--repair")
        m.command("verify")
    finally:
        stop.set()
        writer.join()
