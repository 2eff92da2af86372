"""Standard load generators write during the first copy and after it, while the agent is killed again and again."""

import random
import subprocess
import time

import pytest
from harness import PAIRS, PASSWORD
from harness.servers import Postgres

KILLS = 20


def pgbench(m):
    command = [Postgres.program("pgbench"), "-h", "127.0.0.1", "-p", str(m.source_server.port), "-U", "postgres"]
    subprocess.run([*command, "--initialize", "--quiet", m.name], env=m.env, check=True, capture_output=True)
    m.source.sql("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
    return [*command, "--client=2", "--rate=400", "--time=600", "--no-vacuum", m.name]


def sysbench(m):
    command = ["sysbench", "oltp_write_only", f"--mysql-socket={m.source_server.folder}/socket", "--mysql-user=root"]
    command += [f"--mysql-db={m.name}", "--tables=3", "--table-size=15000"]
    subprocess.run([*command, "prepare"], check=True, capture_output=True)
    return [*command, "--threads=2", "--rate=200", "--time=600", "run"]


@pytest.mark.slow
@pytest.mark.parametrize("source, target", PAIRS)
def test_twenty_kills_under_load_lose_and_repeat_nothing(mirror, source, target):
    m, rng = mirror(source, target), random.Random(f"{source}{target}")
    m.env["PGPASSWORD"] = PASSWORD
    table = "pgbench_history" if m.from_postgres else "sbtest1"
    command = (pgbench if m.from_postgres else sysbench)(m)
    with subprocess.Popen(command, env=m.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as load:
        try:
            m.start()
            for kill in range(KILLS):
                if kill == KILLS // 3:
                    m.wait_for(lambda: m.target_sql(f"SELECT 1 FROM {table} LIMIT 1"))
                time.sleep(rng.uniform(0.02, 0.5))
                m.kill()
                m.start()
            assert load.poll() is None
        finally:
            load.kill()
    m.wait_equal()
    m.stop()
    assert "resuming" in m.log
