"""
Nothing is lost or doubled, and the source is unharmed, under faults.

ST_FAULTS=1000 sets the number of faults in the seeded test, and lets in the slow kinds. ST_SEED picks another run.
"""

import collections
import contextlib
import os
import time

import pytest
from harness.bank import Auditor, Bank
from harness.faults import QUICK, SLOW, Faults

PAIRS = [("postgres", "mariadb"), ("mariadb", "postgres"), ("mysql", "postgres")]
SEED = os.environ.get("ST_SEED", "0")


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
        inject(faults, faults.choose(QUICK | SLOW, count) if count else faults.choose(QUICK, 15))


@pytest.mark.slow
@pytest.mark.parametrize("source, target", [*PAIRS[:2], ("mysql", "mysql")])
def test_books_balance_under_every_kind_of_fault(fragile, source, target):
    with banking(fragile(source, target)) as faults:
        inject(faults, [*SLOW, *QUICK])
