"""The main job, on each of the nine pairs."""

import pytest
from harness import PAIRS

EVERYDAY = {
    "postgres": (
        "id bigint PRIMARY KEY, price numeric(30,8), ratio float8, name text, raw bytea, day date, "
        "seen timestamptz, doc jsonb, paid boolean, ref uuid",
        r"""1234567890123456789012.12345678, 0.1, E'tab\t''q'' \\ ✓', '\x00ff5c', '2031-07-09',
        '2031-07-09 01:02:03.000456+09', '{"a": [1, null]}', true, '6f1e0c1a-0000-4000-8000-00000000beef'""",
    ),
    "mysql": (
        "id bigint PRIMARY KEY, price decimal(30,8), ratio double, name text, raw blob, day date, "
        "seen timestamp(6) NULL, big bigint unsigned, size enum('s','m','l'), span time(3)",
        r"""1234567890123456789012.12345678, 0.1, 'tab\t''q'' \\ ✓', x'00ff5c', '2031-07-09',
        '2031-07-09 01:02:03.000456', 18446744073709551615, 'm', '13:14:15.160'""",
    ),
}


@pytest.mark.parametrize("source, target", PAIRS)
def test_copied_and_streamed_rows_equal_the_source(mirror, source, target):
    m = mirror(source, target)
    columns, values = EVERYDAY["postgres" if source == "postgres" else "mysql"]
    m.source.sql(f"CREATE TABLE t ({columns})", f"INSERT INTO t VALUES (1, {values})", "INSERT INTO t (id) VALUES (2)")
    m.start()
    m.wait_equal()
    m.source.sql(
        f"INSERT INTO t VALUES (3, {values})",
        "UPDATE t SET id = 10, name = 'moved' WHERE id = 1",
        "DELETE FROM t WHERE id = 2",
        "CREATE TABLE late (a int, b int, PRIMARY KEY (b, a))",
        "INSERT INTO late VALUES (1, 2), (2, 1)",
    )
    m.wait_equal()
    m.stop()
    assert m.report("t")["copies"] == 1
