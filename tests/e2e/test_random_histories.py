"""Random schemas, rows and migrations end equal. ST_SEEDS=FIRST:END runs other seeds than the few of every run."""

import os
import random

import pytest
from harness import SOURCES
from harness.history import History

FIRST, END = map(int, os.environ.get("ST_SEEDS", "0:18").split(":"))
TOGETHER = 25 if END - FIRST > 100 else 6  # Histories that share a database and an agent.
STEPS = 16


def live(m, step):
    m.start()
    for _ in range(STEPS):
        step()


def behind(m, step):
    for number in range(STEPS):
        step()
        if number == STEPS // 3:
            m.once()
    m.start()


def killed(m, step):
    m.start()
    for _ in range(STEPS):
        step()
        if random.random() < 0.3:
            m.kill()
            m.start()


@pytest.mark.parametrize("first", range(FIRST, END, TOGETHER))
@pytest.mark.parametrize("source", SOURCES)
def test_target_ends_equal(mirror, source, first):
    group = first // TOGETHER
    target = [source, "sqlite", "mariadb" if source == "postgres" else "postgres"][group % 3]
    play = [live, behind, killed][(group + group // 3 + SOURCES.index(source)) % 3]
    m = mirror(source, target)
    histories = [History(seed, m.source, m.from_postgres) for seed in range(first, min(first + TOGETHER, END))]
    random.seed(first)
    for history in histories:
        history.begin()
    m.sync()

    def step():
        for history in histories:
            history.step()

    try:
        play(m, step)
        m.wait_equal()
        m.stop()
        m.assert_equal()
        needless = [
            t.name for h in histories for t in h.tables if not t.may_be_copied and m.report(t.name)["copies"] > 1
        ]
        assert play is killed or not needless
    finally:
        (m.folder / "histories.sql").write_text("".join(f"{line};\n" for h in histories for line in h.script))
