"""
A bank on the source. A transfer is one transaction: it moves money between two rows of `account`, and appends a row
to `journal`, which has no key. So whoever sees whole transactions, each once, finds that the books balance.
"""

import random
import threading
import time
from collections.abc import Callable
from typing import Self

from harness.agent import Agent, Mirror
from harness.database import DATABASE_ERRORS, Database

ACCOUNTS, OPENING_BALANCE = 200, 1000
TOTAL = ACCOUNTS * OPENING_BALANCE


class Worker:
    """Repeats `step` on a connection, in a thread, from the start of a `with` to its end. It outlasts the server."""

    def __init__(self, connect: Callable[[], Database], step: Callable[[Database], None], per_second: float) -> None:
        self.connect, self.step, self.pause = connect, step, 1 / per_second
        self.steps = 0
        self.failure: Exception | None = None
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.work)

    def __enter__(self) -> Self:
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self.thread.join()
        self.check()

    def check(self) -> None:
        if self.failure:
            raise self.failure

    def work(self) -> None:
        while not self.stopping.wait(0.05):
            try:
                with self.connect() as database:
                    due = time.monotonic()
                    while not self.stopping.wait(due - time.monotonic()):
                        due = time.monotonic() + self.pause
                        self.step(database)
                        self.steps += 1
            except DATABASE_ERRORS:
                continue
            except Exception as failure:
                self.failure = failure
                return


class Bank:
    """About one step in `ddl_every` is no transfer. Most of those change a definition."""

    def __init__(self, mirror: Mirror, seed: object, ddl_every: int) -> None:
        self.mirror, self.rng, self.ddl_every = mirror, random.Random(str(seed)), ddl_every
        self.names = self.stamp = 0
        rows = ", ".join(f"({n}, {OPENING_BALANCE}, 0, 0)" for n in range(ACCOUNTS))
        mirror.source.sql(
            "CREATE TABLE account (id int PRIMARY KEY, balance bigint NOT NULL, payments int NOT NULL, stamp int)",
            f"INSERT INTO account VALUES {rows}",
            "CREATE TABLE journal (payer int, amount int, memo varchar(40))",
            *(["ALTER TABLE journal REPLICA IDENTITY FULL"] if mirror.from_postgres else []),
        )
        self.branches: list[str] = []  # Tables that come and go.

    def traffic(self, per_second: float) -> Worker:
        return Worker(lambda: self.mirror.source_server.database(self.mirror.name), self.step, per_second)

    def step(self, source: Database) -> None:
        if self.rng.randrange(self.ddl_every):
            self.transfer(source)
        else:
            self.rng.choice([self.change_column, self.change_column, self.change_branch, self.archive])(source)

    def transfer(self, source: Database) -> None:
        payer, payee = self.rng.sample(range(ACCOUNTS), 2)
        amount = self.rng.randint(1, 9)
        self.stamp += 1
        source.sql(
            "BEGIN",
            f"UPDATE account SET balance = balance - {amount}, payments = payments + 1 WHERE id = {payer}",
            f"INSERT INTO journal (payer, amount, memo) VALUES ({payer}, {amount}, 'transfer')",
            f"UPDATE account SET balance = balance + {amount}, stamp = {self.stamp} WHERE id = {payee}",
            *(f"UPDATE {branch} SET takings = takings + {amount} WHERE id = {amount}" for branch in self.branches[:1]),
            "COMMIT",
        )

    def archive(self, source: Database) -> None:
        source.sql("BEGIN", "DELETE FROM journal", "UPDATE account SET payments = 0", "COMMIT")

    def new_name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}_{self.names}"

    def change_column(self, source: Database) -> None:
        table = self.rng.choice(["account", "journal"])
        extras = [name for name in source.tables()[table] if name.startswith("extra")]
        if len(extras) > self.rng.randrange(3):
            source.sql(f"ALTER TABLE {table} DROP COLUMN {self.rng.choice(extras)}")
        else:
            kind = self.rng.choice(["int DEFAULT 7", "varchar(20)", "decimal(8, 2) NOT NULL DEFAULT 1.5"])
            source.sql(f"ALTER TABLE {table} ADD COLUMN {self.new_name('extra')} {kind}")

    def change_branch(self, source: Database) -> None:
        self.branches = []
        branches = [name for name in source.tables() if name.startswith("branch")]
        name = self.new_name("branch")
        if len(branches) <= self.rng.randrange(3):
            rows = ", ".join(f"({n}, 0)" for n in range(10))
            source.sql(f"CREATE TABLE {name} (id int PRIMARY KEY, takings bigint)", f"INSERT INTO {name} VALUES {rows}")
            self.branches = [name]
        elif self.rng.randrange(3):
            source.sql(f"DROP TABLE {self.rng.choice(branches)}")
        else:
            source.sql(f"ALTER TABLE {self.rng.choice(branches)} RENAME TO {name}")
            self.branches = [name]


class Auditor(Worker):
    """Reads the target again and again. The money must always add up, and the journal too while both tables stream."""

    # One statement has one snapshot, so the marks speak for the very rows that it sees.
    QUERY = """
        SELECT sum(balance), max(stamp), sum(payments) - (SELECT count(*) FROM journal), (
            SELECT count(*) FROM st_agent_marks m WHERE m.key LIKE 'table:%' AND m.value LIKE '{"streaming":true%'
            AND (m.value LIKE '%"account"%' OR m.value LIKE '%"journal"%')
        ) FROM account"""

    def __init__(self, bank: Bank, per_second: float) -> None:
        super().__init__(bank.mirror.target, self.audit, per_second)
        self.bank = bank
        self.stamp = self.full_audits = 0

    def audit(self, target: Database) -> None:
        total, stamp, unrecorded, streaming = target.sql(self.QUERY)[0]
        assert total == TOTAL, f"a reader saw a total of {total}"
        assert stamp >= self.stamp, f"a reader saw transfer {self.stamp}, and then only {stamp}"
        self.stamp = stamp
        if streaming == 2:
            assert unrecorded == 0, f"a reader saw {unrecorded} more payments than rows in the journal"
            self.full_audits += 1

    def wait_for_news(self, agent: Agent) -> None:
        """Until the target has a transfer that is yet to be made."""
        made = self.bank.stamp
        agent.wait_for(lambda: self.failure or self.stamp > made, f"transfer {made + 1}, after {self.stamp}")
        self.check()
