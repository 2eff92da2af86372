"""Writes the fuzzers' seeds into a folder: the texts of our unit tests, and what servers log for random histories."""

import contextlib
import hashlib
import random
import re
import struct
import sys
from pathlib import Path

from harness import SOURCES, Lab, Mirror
from harness.history import History, document
from harness.servers import MissingServer

TOP, OUT = Path(__file__).parents[2], Path(sys.argv[1])
HISTORIES, STEPS = 12, 12
WRITE_ROWS, FILE_MAGIC_LEN = 30, 4


def save(fuzzer: str, seed: bytes) -> None:
    (OUT / fuzzer).mkdir(parents=True, exist_ok=True)
    (OUT / fuzzer / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def literals(test: str) -> list[bytes]:
    """The strings of a unit test. Those that stand side by side are one."""
    one = rb'"((?:[^"\\\n]|\\.)*)"'
    runs = [found[0] for found in re.finditer(rb"(?:%s\s*)+" % one, (TOP / "tests/unit" / test).read_bytes())]
    return [b"".join(p.decode("unicode_escape").encode("latin1", "replace") for p in re.findall(one, r)) for r in runs]


def from_unit_tests() -> None:
    for text in literals("hocon_test.c") + [path.read_bytes() for path in TOP.glob("etc/examples/*.conf")]:
        save("hocon", text)
    for text in literals("expr_test.c"):
        save("expr", text)
    table = b"CREATE TABLE t (id INT KEY, n INT, e ENUM('a','b'), s SET('a','b'), v VARCHAR(9))"
    for text in literals("mysql_test.c"):
        save("binary_json", text)
        for start in b"", b"ALTER TABLE t ":
            save("ddl", b"\0%s\0%s%s" % (table, start, text))


def play(m: Mirror, seed: int) -> list[str]:
    history = History(seed, m.source, m.from_postgres)
    history.begin()
    for _ in range(STEPS):
        history.step()
    return history.script


def take_log(m: Mirror) -> list[bytes]:
    """The events since the last call."""
    name = m.source.sql("SHOW BINARY LOGS")[-1][0]
    m.source.sql("FLUSH BINARY LOGS")
    rest, events = (m.source_server.data / name).read_bytes()[FILE_MAGIC_LEN:], []
    while rest:
        size = struct.unpack_from("<I", rest, 9)[0]
        events.append(rest[:size])
        rest = rest[size:]
    return events


def from_mysql(m: Mirror) -> None:
    is_mariadb = m.source_server.engine == "mariadb"
    compress = "GLOBAL log_bin_compress" if is_mariadb else "binlog_transaction_compression"
    m.source.sql("SET GLOBAL binlog_checksum = NONE")
    for seed in range(HISTORIES):
        m.source.sql(f"SET {compress} = {seed % 4 == 1}")
        definitions = [line.encode() for line in play(m, seed) if not re.match("INSERT|UPDATE|DELETE", line)]
        save("ddl", bytes([is_mariadb]) + b"\0".join(definitions))
        save("binlog", bytes([is_mariadb]) + b"".join(event for event in take_log(m) if len(event) < 2000))
    if not is_mariadb:
        m.source.sql("CREATE TABLE documents (d JSON NOT NULL)")
        typed = "JSON_OBJECT('a', JSON_ARRAY(1.50, NOW(6), CURDATE(), CURTIME(), 1e300, ~0, x'00ff', -70000))"
        for value in [typed, *(m.source.connection.escape(document(random.Random(n))) for n in range(20))]:
            m.source.sql(f"INSERT INTO documents VALUES ({value})")
        for event in take_log(m):
            if event[4] == WRITE_ROWS:
                save("binary_json", event[36:])  # After the headers, two bitmaps and the length.


def from_postgres(m: Mirror) -> None:
    m.source.sql(
        "CREATE PUBLICATION everything FOR ALL TABLES", "SELECT pg_create_logical_replication_slot('seeds', 'pgoutput')"
    )
    changes = (
        "pg_logical_slot_get_binary_changes('seeds', NULL, NULL, 'proto_version', '1', 'publication_names', "
        "'everything')"
    )
    for seed in range(HISTORIES):
        play(m, seed)
        messages = [b"w" + bytes(24) + bytes(data) for (data,) in m.source.sql(f"SELECT data FROM {changes}")]
        save("pgoutput", b"".join(struct.pack(">H", len(text)) + text for text in messages if len(text) < 2000))
    m.source.sql("DROP PUBLICATION everything")


def from_servers() -> None:
    with contextlib.closing(Lab()) as lab:
        for source in SOURCES:
            with contextlib.suppress(MissingServer):
                m = Mirror(lab, lab.folder / source, "db", source, "sqlite", env=f"job.name = {source}")
                with contextlib.closing(m):
                    (from_postgres if m.from_postgres else from_mysql)(m)
                    m.once()
                    for (record,) in m.target_sql("SELECT value FROM st_agent_marks"):
                        save("state", record.encode())


from_unit_tests()
from_servers()
