"""The agent's process, and a job that mirrors one fresh database."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.database import DATABASE_ERRORS, PASSWORD, Database
from harness.equality import difference
from harness.servers import Lab, Redis, Server

PROGRAM = Path(os.environ.get("ST_AGENT", Path(__file__).parents[3] / "agent" / "st-agent")).absolute()
PATIENCE = float(os.environ.get("ST_PATIENCE", 60))
SANITIZER_WORDS = ("AddressSanitizer", "LeakSanitizer", "runtime error:")


def wait_until(check: Callable[[], Any], what: str | Callable[[], str] = "", timeout: float = PATIENCE) -> Any:
    """Polls until `check` gives something true, and returns that. A database error counts as "not yet"."""
    began, last = time.monotonic(), None
    while True:
        try:
            if last := check():
                return last
        except DATABASE_ERRORS as error:
            last = error
        waited = time.monotonic() - began
        assert waited < timeout, f"waited in vain: {what() if callable(what) else what or repr(last)}"
        time.sleep(min(0.02 + waited / 10, 0.5))


class Agent:
    """Runs commands on one job file, in a folder of its own, which also holds the default state."""

    def __init__(self, folder: Path, text: str = "", name: str = "job.conf") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.file, self.log_file = folder, folder / name, folder / f"{name}.log"
        self.env = os.environ | {"XDG_STATE_HOME": str(folder / "state"), "DB_PASSWORD": PASSWORD}
        self.process: subprocess.Popen[bytes] | None = None
        self.file.write_text(text)
        self.log_file.touch()

    @property
    def log(self) -> str:
        """Standard output and error of every start(), and standard error of every command()."""
        return self.log_file.read_text(errors="replace")

    def call(
        self, *words: str, status: int | None = 0, timeout: float = 2 * PATIENCE
    ) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [PROGRAM, *words],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
        with self.log_file.open("a") as log:
            log.write(done.stderr)
        assert status in (None, done.returncode), f"{words} exited with {done.returncode}:\n{done.stderr[-3000:]}"
        return done

    def command(self, name: str, *words: str, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.call(name, str(self.file), *words, **options)

    def once(self, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.command("run", "--once", **options)

    def start(self, *words: str) -> None:
        assert not self.is_running()
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", PROGRAM, "run", self.file, *words],
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def wait_exit(self, timeout: float = PATIENCE) -> int:
        assert self.process
        return self.process.wait(timeout)

    def send(self, number: int) -> None:
        assert self.process and self.is_running(), f"the agent has exited:\n{self.log[-3000:]}"
        self.process.send_signal(number)

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        self.wait_exit()

    def stop(self) -> None:
        self.send(signal.SIGTERM)
        assert self.wait_exit() == 0, self.log[-3000:]

    def wait_for(self, check: Callable[[], Any], what: str | Callable[[], str] = "", timeout: float = PATIENCE) -> Any:
        """Like wait_until(), while the agent must keep running."""

        def guarded() -> Any:
            assert self.is_running(), f"the agent has exited with {self.wait_exit()}:\n{self.log[-3000:]}"
            return check()

        return wait_until(guarded, what, timeout)

    def close(self) -> None:
        """Ends the process, and fails if its log shows a password or a sanitizer's report."""
        if self.is_running():
            self.kill()
        log = self.log
        assert PASSWORD not in log, "the log shows a password"
        assert not any(word in log for word in SANITIZER_WORDS), log[-6000:]


class Mirror(Agent):
    """
    A job from the new database `name` of a source to `name`_copy on a target, with the tables' own names and its state
    in Redis. Each keyword of configure() adds lines to a section, where a later option replaces an earlier one.
    """

    def __init__(
        self, lab: Lab, folder: Path, name: str, source: str | Server, target: str | Server, **parts: str
    ) -> None:
        super().__init__(folder)
        self.lab, self.name, self.target_name = lab, name, f"{name}_copy"
        self.source_server = lab.server(source, "source") if isinstance(source, str) else source
        self.target_server = lab.server(target, "target") if isinstance(target, str) else target
        state = lab.server("redis", "state")
        assert isinstance(state, Redis)
        self.state_server = state
        self.from_postgres = self.source_server.engine == "postgres"
        self.source_server.sql(f"CREATE DATABASE {name}" + ("" if self.from_postgres else " CHARACTER SET utf8mb4"))
        self.source = self.source_server.database(name)
        self.configure(**parts)

    def configure(
        self, env: str = "", source_options: str = "", transform: str = "", sink_options: str = "", more_sinks: str = ""
    ) -> None:
        plugin, schema = ("Postgres-CDC", "[.]public") if self.from_postgres else ("MySQL-CDC", "")
        tables = "" if "table-names =" in source_options else f'table-pattern = "{self.name}{schema}[.].*"'
        target = self.target_server
        self.file.write_text(f"""
env {{
  job.name = {self.name}, job.mode = STREAMING, state.url = "{self.state_server.url()}"
  {env}
}}
source {{ {plugin} {{
  url = "{self.source_server.url(self.name).replace("jdbc:mariadb:", "jdbc:mysql:")}"
  username = {self.source_server.user}, password = ${{DB_PASSWORD}}
  {tables}
  {source_options}
}} }}
transform {{ {transform} }}
sink {{ Jdbc {{
  url = "{target.url(self.target_name if target.engine == "sqlite" else "")}"
  user = {target.user}, password = ${{DB_PASSWORD}}
  database = "${{database_name}}_copy", table = "${{table_name}}"
  {sink_options}
}}
{more_sinks} }}
""")

    def target(self) -> Database:
        """A new connection, to use in a `with`."""
        return self.target_server.database(self.target_name)

    def target_sql(self, *statements: str) -> list[tuple]:
        with self.target() as database:
            return database.sql(*statements)

    def difference(self, *skip: str) -> str:
        same_engine = self.source_server.engine == self.target_server.engine
        try:
            with self.source_server.database(self.name) as source, self.target() as target:
                return difference(source, target, same_engine, skip)
        except DATABASE_ERRORS as error:
            return f"cannot compare: {error}"

    def assert_equal(self, *skip: str) -> None:
        found = self.difference(*skip)
        assert not found, found

    def wait_equal(self, *skip: str, timeout: float = PATIENCE) -> None:
        self.wait_for(lambda: not self.difference(*skip), lambda: self.difference(*skip), timeout)

    def sync(self) -> None:
        """Runs once, and requires an equal target."""
        self.once()
        self.assert_equal()

    def path(self, table: str) -> str:
        return f"{self.name}.public.{table}" if self.from_postgres else f"{self.name}.{table}"

    def report(self, table: str) -> dict[str, Any]:
        """What Redis says of the table: phase, copies, error and so on. It can be a few seconds old."""
        text: Any = self.state_server.client.hget(f"st-agent:{self.name}:tables", self.path(table))
        return dict(json.loads(text or "{}"))

    def close(self) -> None:
        try:
            super().close()
        finally:
            self.source.close()
            for server, name in (self.source_server, self.name), (self.target_server, self.target_name):
                if server.engine == "sqlite" or server.is_ready():
                    server.drop_database(name)
