"""The faults that a running job must ride out by itself. Each method does one, and undoes what would last."""

import contextlib
import random
import signal
import time
from collections.abc import Callable

from harness.agent import Agent, Mirror, wait_until
from harness.bank import Auditor
from harness.database import DATABASE_ERRORS, Database
from harness.proxy import DOWN, UP, Proxy
from harness.servers import Server

# In a thousand. Those that take many seconds are rare.
QUICK = {
    "kill": 170,
    "terminate": 80,
    "cut_source": 150,
    "cut_target": 150,
    "lose_commit_reply": 130,
    "end_source_session": 80,
    "end_target_session": 80,
    "wipe_redis": 25,
    "restart_redis": 10,
    "crash_redis": 10,
    "lock_wait": 25,
    "deadlock": 20,
    "read_only": 20,
    "resync": 15,
}
SLOW = {
    "restart_source": 5,
    "crash_source": 6,
    "restart_target": 5,
    "crash_target": 8,
    "pause_beside_standby": 4,
    "swallow_source": 3,
    "swallow_target": 4,
}


def end_session(server: Server, rng: random.Random) -> None:
    is_postgres = server.engine == "postgres"
    listing = (
        "pid FROM pg_stat_activity WHERE usename"
        if is_postgres
        else "id FROM information_schema.processlist WHERE user"
    )
    with server.database() as admin:

        def end() -> bool:
            sessions = admin.sql(f"SELECT {listing} = '{server.user}'")
            for (session,) in rng.sample(sessions, min(len(sessions), 1)):
                admin.sql(f"SELECT pg_terminate_backend({session})" if is_postgres else f"KILL {session}")
            return bool(sessions)

        wait_until(end, "a session of the agent")


def set_read_only(server: Server, on: bool) -> None:
    if server.engine == "postgres":
        setting = f"ALTER SYSTEM SET default_transaction_read_only = {on}"
        server.sql("SET default_transaction_read_only = off", setting, "SELECT pg_reload_conf()")
    elif server.engine == "mariadb":
        server.sql(f"REVOKE READ_ONLY ADMIN ON *.* FROM {server.user}", f"SET GLOBAL read_only = {on}")
    else:
        server.sql(f"SET GLOBAL super_read_only = {on}", f"SET GLOBAL read_only = {on}")


def request_copy(mirror: Mirror, table: str) -> None:
    """What `resync` asks for, without its wait, so that the next faults fall into the copy."""
    mirror.state_server.client.hset(f"st-agent:{mirror.name}:requests", mirror.path(table), str(time.time_ns()))


class Faults:
    """Sends the mirror's job through a proxy to each server."""

    def __init__(self, mirror: Mirror, auditor: Auditor, seed: object) -> None:
        self.mirror, self.auditor, self.rng = mirror, auditor, random.Random(str(seed))
        self.source, self.target = Proxy(mirror.source_server), Proxy(mirror.target_server)
        readable = "" if mirror.target_server.engine == "postgres" else "?sslMode=DISABLED"
        mirror.configure(
            source_options=f'url = "{self.source.url(mirror.name)}"',
            sink_options=f'url = "{self.target.url()}{readable}"',
        )
        if mirror.target_server.engine == "mariadb":
            set_read_only(mirror.target_server, False)  # The right to write all the same goes only at a login.

    def close(self) -> None:
        self.source.close()
        self.target.close()

    def choose(self, weights: dict[str, int], count: int) -> list[str]:
        return self.rng.choices(list(weights), list(weights.values()), k=count)

    def linger(self, most: float) -> None:
        time.sleep(self.rng.uniform(0, most))

    def recover(self) -> None:
        self.auditor.wait_for_news(self.mirror)

    def interrupt(self, begin: Callable[[], object]) -> None:
        """Returns once the agent has met the fault."""
        self.recover()
        seen = self.mirror.log_file.stat().st_size
        begin()
        self.mirror.wait_for(lambda: self.mirror.log_file.stat().st_size > seen, "a line in the log")

    def kill(self) -> None:
        self.mirror.kill()
        self.mirror.start()

    def terminate(self) -> None:
        self.mirror.send(signal.SIGTERM)
        assert self.mirror.wait_exit() in (0, -signal.SIGTERM)  # It may only just have been started.
        self.mirror.start()

    def cut(self, proxy: Proxy) -> None:
        # A stranded connection costs seconds if it cannot be told from another agent's.
        proxy.cut_after(self.rng.randrange(3000), strand=self.rng.random() < 0.05)
        self.mirror.wait_for(lambda: not proxy.is_armed(), "the cut")

    def cut_source(self) -> None:
        self.cut(self.source)

    def cut_target(self) -> None:
        self.cut(self.target)

    def lose_commit_reply(self) -> None:
        self.target.lose_reply_to(b"COMMIT;")
        self.mirror.wait_for(lambda: not self.target.is_armed(), "a commit")

    def end_source_session(self) -> None:
        end_session(self.mirror.source_server, self.rng)

    def end_target_session(self) -> None:
        end_session(self.mirror.target_server, self.rng)

    def wipe_redis(self) -> None:
        self.mirror.state_server.client.flushall()

    def restart_redis(self) -> None:
        self.mirror.state_server.restart()

    def crash_redis(self) -> None:
        self.mirror.state_server.restart(crash=True)

    def restart_source(self) -> None:
        self.mirror.source_server.restart()

    def crash_source(self) -> None:
        self.mirror.source_server.restart(crash=True)

    def restart_target(self) -> None:
        self.mirror.target_server.restart()

    def crash_target(self) -> None:
        self.mirror.target_server.restart(crash=True)

    def resync(self) -> None:
        request_copy(self.mirror, self.rng.choice(["account", "journal"]))

    def hold_marks(self, holder: Database) -> None:
        holder.sql("SELECT 1 FROM st_agent_marks FOR UPDATE")
        self.linger(0.1)
        time.sleep(0.15)  # For the next transfer to come and wait.

    def lock_wait(self) -> None:
        with self.mirror.target() as holder, contextlib.suppress(*DATABASE_ERRORS):
            holder.sql("BEGIN")
            self.hold_marks(holder)

    def deadlock(self) -> None:
        """The agent writes rows and then its mark; this goes the other way. InnoDB spares whoever has written more."""
        self.recover()
        with self.mirror.target() as holder, contextlib.suppress(*DATABASE_ERRORS):
            rows = ", ".join(["(0)"] * 200)
            holder.sql("CREATE TABLE IF NOT EXISTS ballast (n int)", "BEGIN", f"INSERT INTO ballast VALUES {rows}")
            self.hold_marks(holder)
            holder.sql("SELECT 1 FROM account FOR UPDATE")

    def read_only(self) -> None:
        self.interrupt(lambda: set_read_only(self.mirror.target_server, True))
        self.linger(0.2)
        set_read_only(self.mirror.target_server, False)

    def swallow(self, proxy: Proxy) -> None:
        self.recover()
        proxy.swallow(*self.rng.choice([[UP, DOWN], [UP, DOWN], [DOWN]]))
        self.recover()

    def swallow_source(self) -> None:
        self.swallow(self.source)

    def swallow_target(self) -> None:
        self.swallow(self.target)

    def pause_beside_standby(self) -> None:
        """The standby takes over. The first agent wakes up, stands by, and takes the job back when it is free."""
        first = self.mirror
        self.recover()
        first.wait_for(lambda: first.state_server.client.exists(f"st-agent:{first.name}:lease"))
        with contextlib.closing(Agent(first.folder / "standby", first.file.read_text())) as second:
            second.log_file.write_text("")
            second.start()
            second.wait_for(lambda: "standing by" in second.log)
            stood_by = first.log.count("standing by")
            first.send(signal.SIGSTOP)
            self.auditor.wait_for_news(second)
            first.send(signal.SIGCONT)
            first.wait_for(lambda: first.log.count("standing by") > stood_by)
            self.auditor.wait_for_news(second)
            second.stop()
        self.recover()
