"""Latency, the idle agent, and many tables."""

import re
import statistics
import threading
import time
from pathlib import Path

from contenders import SOURCE, Contender, StAgent, Track

RATE = 500  # Transactions a second.


def latencies_ms(track: Track, contender: Contender, seconds: float) -> list[float]:
    """From the return of each commit to the first poll of the target that shows it. Polls are 0.5 ms apart."""
    with track.source.database(SOURCE) as source:
        first = int(source.value("SELECT max(id) FROM finish")) + 1
        count, committed, seen = int(RATE * seconds), [], []

        def write() -> None:
            began = time.monotonic()
            for number in range(count):
                time.sleep(max(0, began + number / RATE - time.monotonic()))
                source.sql(f"INSERT INTO finish VALUES ({first + number})")
                committed.append(time.monotonic())

        writer = threading.Thread(target=write)
        writer.start()
        with contender.server.database(contender.database) as target:
            deadline = time.monotonic() + seconds + 60
            while len(seen) < count and time.monotonic() < deadline:
                visible = int(target.value("SELECT max(id) FROM finish")) - first + 1
                seen += [time.monotonic()] * (visible - len(seen))
                time.sleep(0.0005)
        writer.join()
    track.rounds += count
    return [1000 * max(0, shown - made) for made, shown in zip(committed, seen, strict=True)][RATE:]


def percentiles(samples: list[float]) -> tuple[float, float]:
    cuts = statistics.quantiles(samples, n=100)
    return cuts[49], cuts[98]


def cpu_seconds(pid: int) -> float:
    """To the nanosecond, which the ticks of /proc/PID/stat are not."""
    return sum(int(stat.read_text().split()[0]) for stat in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def idle_cost(agent: StAgent, seconds: float) -> tuple[float, float]:
    """Resident megabytes, and percent of a core."""
    assert (process := agent.agent.process)
    time.sleep(5)
    before = cpu_seconds(process.pid)
    time.sleep(seconds)
    resident = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]
    return int(resident) / 1024, 100 * (cpu_seconds(process.pid) - before) / seconds
